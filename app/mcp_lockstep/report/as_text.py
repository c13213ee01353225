"""The report for a terminal. It ends with the verdict, which is what stays on the screen."""

from collections import defaultdict
from collections.abc import Sequence

from lockstep_checker.finding import Evidence, Finding, RequestRecord, ResponseRecord
from mcp_lockstep.report import Style, wording
from mcp_lockstep.report.compare import compare
from mcp_lockstep.report.escape import clip
from mcp_lockstep.report.model import Report
from mcp_lockstep.report.terminal import Page

_LONGEST_PROSE = 2000
_MOST_WITH_ONE_REASON = 3
_STEPS_SHOWN = 5
# Headers that every request has, with values that say nothing about a finding.
_ROUTINE_HEADERS = (
    "host:",
    "user-agent: mcp-lockstep",
    "content-length:",
    "accept-encoding:",
    "connection:",
)
_ROUTINE_LINES = ("content-type: application/json", "accept: application/json, text/event-stream")


def render(reports: Sequence[Report], style: Style) -> str:
    page = Page(style)
    for report in reports:
        page.heading(f"mcp-lockstep {report.command}")
        page.field("target", report.target)
        page.field("over", wording.setting(report))
        _findings(page, report)
        for section in (_differences, _coverage, _rules, _replayed, _matrix, _drill, _verdict):
            section(page, report)
    if len(reports) > 1:
        _comparison(page, reports)
    return str(page)


def finding_text(finding: Finding) -> str:
    """One finding with its traffic, for formats that hold plain text."""
    page = Page(Style())
    _finding(page, finding, finding.severity, with_traffic=True)
    return str(page)


def _findings(page: Page, report: Report) -> None:
    for finding in report.findings:
        if finding.baselined is None:
            _finding(page, finding, finding.severity)
    for finding in report.flaky or ():
        _finding(page, finding, "flaky")
    if hint := wording.placeholders(report):
        page.gap()
        page.prose(hint, indent=0)
    if known := [finding for finding in report.findings if finding.baselined is not None]:
        page.heading("In the baseline")
        for finding in known:
            reason = f" ({finding.baselined})" if finding.baselined else ""
            page.field(finding.rule_id, finding.title + reason)


def _finding(page: Page, finding: Finding, tag: str, with_traffic: bool = False) -> None:
    page.heading(wording.finding_title(finding), tag=tag, tone=tag)
    if tag == "note" and not page.style.verbose:
        page.prose(clip(finding.observed, _LONGEST_PROSE))
        return
    found, *rest = wording.labelled(finding)
    page.field(found[0], clip(found[1], _LONGEST_PROSE))
    if with_traffic or finding.case or finding.reference or page.style.verbose:
        _steps(page, finding.evidence, finding.reference or [])
    for label, text in rest:
        page.field(label, clip(text, _LONGEST_PROSE))
    page.field("rule", " ".join([finding.name, *_other_requirements(finding)]))
    page.unbroken("spec", finding.spec_ref)
    page.unbroken("reproduce", finding.reproduce)


def _other_requirements(finding: Finding) -> list[str]:
    others = [name for name in finding.requirements if name != finding.name]
    return [f"(breaks {', '.join(others)})"] if others else []


def _steps(page: Page, target: Sequence[Evidence], reference: Sequence[Evidence]) -> None:
    verbose = page.style.verbose
    first = 0 if verbose else max(len(target) - _STEPS_SHOWN, 0)
    if first:
        page.field("", f"({wording.counted(first, 'earlier step')}; --verbose shows them)")
    for index in range(first, len(target)):
        step = target[index]
        label = "sent" if len(target) == 1 else f"sent {index + 1}/{len(target)}"
        page.traffic(label, _request(step.request, verbose), 60 if verbose else 12)
        ours = reference[index].response if index < len(reference) else None
        agreed = ours is None or ours.summary == step.response.summary
        if agreed and index < len(target) - 1 and not verbose:
            page.field("both" if ours else "got", step.response.summary)
        elif ours:
            page.columns(
                ("reference", ours.summary, _response(ours, verbose)),
                ("target", step.response.summary, _response(step.response, verbose)),
                60 if verbose else 7,
            )
        else:
            answer = f"{step.response.summary}\n{_response(step.response, verbose)}"
            page.traffic("got", answer, 60 if verbose else 6)


def _request(request: RequestRecord, verbose: bool) -> str:
    head = [
        line
        for line in wording.head_lines(request)
        if verbose
        or not (line.lower().startswith(_ROUTINE_HEADERS) or line.lower() in _ROUTINE_LINES)
    ]
    return "\n".join([*head, request.body])


def _response(response: ResponseRecord, verbose: bool) -> str:
    return "\n".join([*(wording.head_lines(response) if verbose else []), response.body])


def _differences(page: Page, report: Report) -> None:
    if not report.differences:
        return
    page.heading("Allowed differences")
    for difference in sorted(report.differences, key=lambda each: -each.count):
        page.field(f"{difference.count:>7,}", f"{difference.name}: {difference.reason}")
        if page.style.verbose:
            _steps(page, [difference.target], [difference.reference])


def _coverage(page: Page, report: Report) -> None:
    if not report.coverage:
        return
    page.heading("Covered")
    for label in ("methods", "mutations", "outcomes"):
        counts: dict[str, int] = getattr(report.coverage, label)
        ranked = sorted(counts, key=lambda name: -counts[name])
        shown = ranked if page.style.verbose else ranked[:4]
        names = [f"{name} ({counts[name]:,})" for name in shown]
        more = f" and {len(ranked) - len(shown):,} more" if len(ranked) > len(shown) else ""
        page.field(label, ", ".join(names) + more or "none")


def _rules(page: Page, report: Report) -> None:
    statuses = ("inconclusive", "skip", "pass") if page.style.verbose else ("inconclusive",)
    for status in statuses:
        if results := [result for result in report.results or () if result.status == status]:
            page.heading(f"Rules: {wording.tally(result.status for result in results)}")
            by_reason = defaultdict(list)
            for result in results:
                by_reason[result.reason].append(result)
            for reason, alike in by_reason.items():
                if len(alike) > _MOST_WITH_ONE_REASON and not page.style.verbose:
                    page.field(f"{len(alike)} rules", reason)
                else:
                    for result in alike:
                        page.field(result.rule_id, _explained(result.name, reason))


def _explained(name: str, reason: str) -> str:
    return f"{name}: {reason}" if reason else name


def _status(page: Page, status: str, text: str) -> None:
    page.field(status.upper() if status == "fail" else status, text, width=6, tone=status)


def _replayed(page: Page, report: Report) -> None:
    if report.replayed:
        page.heading("Cases")
        for case in report.replayed:
            _status(page, case.status, _explained(case.path, case.reason))


def _matrix(page: Page, report: Report) -> None:
    """One line for each fixture whose transports agree."""
    if not report.matrix:
        return
    transports: dict[tuple[str, str, str], list[str]] = {}
    for row in report.matrix:
        key = row.fixture, row.status, wording.row_outcome(row)
        transports.setdefault(key, []).append(row.transport)
    width = min(max(len(row.fixture) for row in report.matrix), 42)
    page.heading(f"{'':8}{'fixture':{width}}  {'over':10}  fired")
    failures_last = sorted(transports, key=lambda key: key[1] == "fail")
    for fixture, status, outcome in failures_last:
        over = ",".join(transports[fixture, status, outcome])
        line = f"{fixture:{width}}  {over:10}  "
        fits = len(line) + len(outcome) + 8 <= page.style.width
        _status(page, status, line + ("" if fits else "\n") + outcome)


def _drill(page: Page, report: Report) -> None:
    for step in report.steps or ():
        basis = "the specification" if step.basis == "protocol" else "good design"
        tag = step.status.upper() if step.status == "fail" else step.status
        page.heading(f"{step.name} (asked for by {basis})", tag=tag, tone=step.status)
        page.prose(step.reason, indent=5)
        is_whole = step.status == "fail" or page.style.verbose
        entries = step.evidence if is_whole else step.evidence[:_STEPS_SHOWN]
        width = min(max((len(entry.replica) for entry in entries), default=0), 24) + 15
        for entry in entries:
            when = f"{entry.at_ms:>8,} ms  {entry.replica}"
            page.field(when, f"{entry.action} -> {entry.outcome}", width=width)
        if hidden := len(step.evidence) - len(entries):
            page.field("", f"({hidden:,} more; --verbose shows them)", width=width)
        if step.fix and step.status == "fail":
            page.field("   fix", step.fix, width=8)


def _verdict(page: Page, report: Report) -> None:
    if report.stale:
        page.heading("Fixed, so remove from the baseline")
        for entry in report.stale:
            page.prose(entry)
    if report.stderr:
        page.heading("The end of the server's stderr")
        for line in report.stderr.rstrip().split("\n"):
            page.field("|", clip(line.rstrip("\r"), _LONGEST_PROSE), width=2)
    detail = wording.verdict_detail(report)
    headline = wording.verdict_line(report).removesuffix(detail).rstrip()
    page.heading(detail, tag=headline, tone=report.verdict)
    for problem in report.problems or ():
        page.prose(clip(problem, _LONGEST_PROSE))
    if nothing_new := wording.nothing_new(report):
        page.prose(nothing_new)
    advice = wording.advice(report)
    for owner, text in advice:
        page.field(owner, text, width=max(len(name) for name, _ in advice) + 2, tone="")
    if report.verdict != "unreachable":
        page.prose(
            ". ".join(filter(None, [wording.score_line(report), wording.effort(report)])) + "."
        )
    if not page.style.verbose and any(result.status == "skip" for result in report.results or ()):
        page.prose("--verbose says what would let each skipped rule run.")


def _comparison(page: Page, reports: Sequence[Report]) -> None:
    page.heading("Comparison")
    for number, report in enumerate(reports, 1):
        about = f"{report.command}, {report.transport}: {wording.headline(report)}"
        page.field(f"#{number}", f"{report.target} ({about})", width=5)
    page.gap()
    page.field("", "".join(f"#{number:<7}" for number in range(1, len(reports) + 1)), width=8)
    for row in compare(reports):
        cells = "".join(f"{cell[:7]:8}" for cell in row.cells)
        page.field(row.rule_id, cells + row.name, width=8)
