"""GitHub-flavoured Markdown, for a step summary or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from lockstep_checker.finding import Finding, RequestRecord, ResponseRecord
from mcp_lockstep.report import Style, wording
from mcp_lockstep.report.compare import compare
from mcp_lockstep.report.escape import clip, one_line, visible, without_ci_commands
from mcp_lockstep.report.model import Report
from mcp_lockstep.report.parts import parts

# These keep a report well below the 1 MiB that a step summary may have.
_DETAILED_FINDINGS = 40
_STEPS_SHOWN = 3
_LONGEST_TEXT = 1500

# In a table a bar ends the cell even inside a code span, so such a span is left as plain text.
_CODE_SPAN = re.compile(r"(`[^`|]+`)(?!`)")
_MARKUP = re.compile(r"[\\`*_\[\]|~$#!]|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


def render(reports: Sequence[Report], style: Style) -> str:
    blocks = list(_comparison(reports)) if len(reports) > 1 else []
    for report in reports:
        blocks += [*_verdict(report), *_findings(report), *_sections(report)]
    return without_ci_commands("\n\n".join(blocks) + "\n")


def inline(text: str) -> str:
    """Text on one line that makes no link, image, tag or mention. Code spans stay."""
    pieces = _CODE_SPAN.split(one_line(clip(text, _LONGEST_TEXT)))
    pieces[::2] = [_MARKUP.sub(r"\\\g<0>", piece).translate(_ENTITIES) for piece in pieces[::2]]
    # After an escaped backtick, some parsers would not open the span.
    return "".join(piece + " " * piece.endswith("\\`") for piece in pieces)


def _fenced(text: str, language: str = "text") -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(longest + 1, 3)
    return f"{fence}{language}\n{visible(text).rstrip()}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[*map(inline, head)], ["---"] * len(head), *([*map(inline, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _folded(title: str, *blocks: str) -> Iterator[str]:
    yield f"<details><summary>{one_line(title).translate(_ENTITIES)}</summary>"
    yield from blocks
    yield "</details>"


def _verdict(report: Report) -> Iterator[str]:
    yield f"## mcp-lockstep {report.command}: {inline(wording.verdict_line(report))}"
    facts = [wording.score_line(report), wording.effort(report)]
    about = f"{inline(report.target)} ({inline(wording.setting(report))})"
    yield f"**Target:** {about}. {'. '.join(filter(None, facts))}."
    if nothing_new := wording.nothing_new(report):
        yield nothing_new
    lines = [f"- **Problem:** {inline(problem)}" for problem in report.problems or ()]
    lines += [f"- **For {owner}:** {text}" for owner, text in wording.advice(report)]
    if lines:
        yield "\n".join(lines)
    if report.stderr:
        yield "The end of the server's stderr:"
        yield _fenced(report.stderr)


def _findings(report: Report) -> Iterator[str]:
    shown = [(_standing(finding), finding) for finding in report.findings]
    shown += [("flaky", finding) for finding in report.flaky or ()]
    if not shown:
        return
    yield table(
        ["Severity", "Rule", "Finding", "Who fixes it"],
        ([tag, each.rule_id, each.title, wording.OWNERS[each.remediation]] for tag, each in shown),
    )
    if hint := wording.placeholders(report):
        yield inline(hint)
    for _, finding in shown[:_DETAILED_FINDINGS]:
        yield from _folded(wording.finding_title(finding), *_finding(finding))
    if len(shown) > _DETAILED_FINDINGS:
        yield "The JSON and HTML reports have the details of the rest."


def _standing(finding: Finding) -> str:
    return finding.severity + ("" if finding.baselined is None else " (in the baseline)")


def _finding(finding: Finding) -> Iterator[str]:
    lines = [
        f"- **{label.capitalize()}:** {inline(text)}" for label, text in wording.labelled(finding)
    ]
    if finding.baselined:
        lines.append(f"- **In the baseline:** {inline(finding.baselined)}")
    if finding.spec_ref.startswith("https://"):
        names = inline(", ".join(finding.requirements) or finding.name)
        lines.append(f"- **Spec:** [{names}]({quote(visible(finding.spec_ref), safe=':/#%')})")
    yield "\n".join(lines)
    traffic = []
    for index, step in list(enumerate(finding.evidence))[-_STEPS_SHOWN:]:
        traffic.append(_message("sent", step.request))
        for ours in (finding.reference or [])[index : index + 1]:
            traffic.append(_message(f"reference: {ours.response.summary}", ours.response))
        traffic.append(_message(f"target: {step.response.summary}", step.response))
    if traffic:
        yield _fenced("\n\n".join(traffic))
    yield _fenced(finding.reproduce, "sh")


def _message(title: str, message: RequestRecord | ResponseRecord) -> str:
    lines = [f"--- {title}", *wording.head_lines(message), message.body]
    return clip("\n".join(lines).rstrip(), _LONGEST_TEXT)


def _sections(report: Report) -> Iterator[str]:
    everything = parts(report)
    rows = [[part.status, part.name, part.reason] for part in everything]
    rows += [[case.status, case.path, case.reason] for case in report.replayed or ()]
    rows += [
        [result.status, f"{result.rule_id} {result.name}", result.reason]
        for result in report.results or ()
        if result.status != "fail"
    ]
    head = ["Result", "Of", "Detail"]
    if failed := [row for row in rows if row[0] == "fail"]:
        yield table(head, failed)
    for part in everything:
        if part.status == "fail" and part.detail:
            yield from _folded(f"Timeline of {part.name}", _fenced(part.detail))
    if others := [row for row in rows if row[0] != "fail"]:
        yield from _folded(wording.tally(row[0] for row in others), table(head, others))
    if report.differences:
        allowed = ([f"{each.count:,}", each.name, each.reason] for each in report.differences)
        yield from _folded("Allowed differences", table(["Cases", "Difference", "Why"], allowed))


def _comparison(reports: Sequence[Report]) -> Iterator[str]:
    yield "## Comparison"
    head = ["Rule", *(f"{each.target} ({each.command}, {each.transport})" for each in reports)]
    rows = [[f"{row.rule_id} {row.name}", *row.cells] for row in compare(reports)]
    yield table(head, [["Verdict", *map(wording.headline, reports)], *rows])
