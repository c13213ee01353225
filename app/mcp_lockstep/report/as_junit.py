"""JUnit XML: a test case for each rule, cause, saved case, fixture or step."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from lockstep_checker.finding import Finding
from mcp_lockstep.report import Style
from mcp_lockstep.report.as_text import finding_text
from mcp_lockstep.report.assemble import FailOn, fails
from mcp_lockstep.report.escape import markup_without_ci_commands, one_line, visible
from mcp_lockstep.report.model import Report
from mcp_lockstep.report.parts import parts

_COUNTS = {
    "tests": ".//testcase",
    "failures": ".//failure",
    "errors": ".//error",
    "skipped": ".//skipped",
}
_TAGS = {"fail": "failure", "skip": "skipped", "inconclusive": "skipped"}


def render(reports: Sequence[Report], style: Style) -> str:
    root = Element("testsuites", name="mcp-lockstep")
    # A run that never fails the build should still show its errors as failures.
    fail_on = "error" if style.fail_on == "never" else style.fail_on
    for report in reports:
        _suite(root, report, fail_on)
    for element in (root, *root):
        for name, path in _COUNTS.items():
            element.set(name, str(len(element.findall(path))))
    ElementTree.indent(root)
    document = ElementTree.tostring(root, encoding="unicode")
    return markup_without_ci_commands(f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n')


def _suite(root: Element, report: Report, fail_on: FailOn) -> None:
    suite = _add(
        root,
        "testsuite",
        name=f"{report.command} {report.target}",
        timestamp=report.started_at[:19],
        time=f"{report.duration_ms / 1000:.3f}",
    )

    def case(name: str, status: str = "pass", reason: str = "", detail: str = "") -> Element:
        group = f"mcp-lockstep.{report.command}.{report.transport}"
        element = _add(suite, "testcase", classname=group, name=name)
        if status in _TAGS:
            _add(element, _TAGS[status], detail, message=reason)
        return element

    for finding in report.findings:
        _judge(case(_name(finding)), finding, fail_on)
    for finding in report.flaky or ():
        case(f"{_name(finding)} (flaky)", "skip", f"did not repeat: {finding.observed}")
    found = {finding.rule_id for finding in report.findings}
    for result in report.results or ():
        if result.rule_id not in found:
            case(f"{result.rule_id} {result.name}", result.status, result.reason)
    failing = any(fails(finding, fail_on) for finding in report.findings)
    for saved in report.replayed or ():
        # A case that shows only excused or lesser findings must not turn a green run red.
        case(
            saved.path,
            "skip" if saved.status == "fail" and not failing else saved.status,
            saved.reason,
        )
    for part in parts(report):
        case(part.name, part.status, part.reason, part.detail)
    if report.problems:
        detail = "\n".join([*report.problems, report.stderr or ""])
        _add(case("run"), "error", detail, message=report.problems[0], type=report.verdict)
    elif not len(suite):
        case("run")


def _name(finding: Finding) -> str:
    return f"{finding.rule_id} {finding.name}" + (f" [{finding.cause}]" if finding.cause else "")


def _judge(case: Element, finding: Finding, fail_on: FailOn) -> None:
    if fails(finding, fail_on):
        _add(
            case, "failure", finding_text(finding), message=finding.observed, type=finding.severity
        )
    elif finding.baselined is not None:
        _add(case, "skipped", message=f"in the baseline: {finding.baselined or finding.title}")
    else:
        _add(case, "system-out", finding_text(finding))


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    safe = {name: one_line(value) for name, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, safe)
    element.text = visible(text) or None
    return element
