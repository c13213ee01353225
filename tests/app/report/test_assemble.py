import pytest

from mcp_lockstep import exit_code, render
from mcp_lockstep.report.wording import advice
from tests.app.samples import check_report, drill_report, finding, prove_report, report


def test_the_summary_counts_errors_by_owner():
    summary = report(
        "check",
        finding("MCP001"),
        finding("MCP013", remediation="application"),
        finding("MCP015", severity="warning", remediation="application"),
    ).summary
    assert (summary.errors, summary.warnings) == (2, 1)
    assert (summary.sdk_errors, summary.application_errors) == (1, 1)


@pytest.mark.parametrize(
    ("severity", "fail_on", "code"),
    [
        ("error", "error", 1),
        ("error", "never", 0),
        ("warning", "error", 0),
        ("warning", "warning", 1),
        ("note", "warning", 0),
    ],
)
def test_the_exit_code_follows_fail_on(severity, fail_on, code):
    assert exit_code(report("check", finding(severity=severity)), fail_on) == code


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_run_with_problems_is_never_ready(format):
    cut_short = report(problems=["a rule crashed"])
    assert (cut_short.ready, cut_short.verdict) == (False, "incomplete")
    assert exit_code(cut_short, "never") == 2
    assert "READY" not in render(cut_short, format)


@pytest.mark.parametrize("failed", [prove_report(), drill_report()])
def test_a_failed_row_or_step_fails_the_run(failed):
    assert (failed.verdict, exit_code(failed)) == ("not-ready", 1)


def test_findings_come_gravest_first():
    assert [each.severity for each in check_report().findings] == ["error", "warning", "note"]


def test_an_upgrade_is_promised_only_to_a_legacy_server():
    seven = [finding(f"MCP00{number}") for number in range(1, 8)]
    [(_, legacy)] = advice(report("check", *seven, era="legacy"))
    [(_, current)] = advice(report("check", *seven, era="dual"))
    assert legacy.startswith("7 findings, one SDK upgrade, no change to your code.")
    assert "upgrade" not in current
    assert "Report them to the SDK" in current


def test_an_upgrade_is_not_promised_to_fix_ones_own_rule():
    assert "upgrade" not in render(report("check", finding("ACME001"), era="legacy"))


def test_no_change_is_not_promised_when_the_application_has_a_finding():
    own = finding("MCP013", remediation="application")
    assert "no change" not in render(report("check", finding(), own, era="legacy"))


@pytest.mark.parametrize(
    ("url", "problem", "hint"),
    [
        ("http://localhost:1/mcp/", "HTTP 404", "try http://localhost:1/mcp"),
        ("http://localhost:1/", "HTTP 404", "use http://localhost:1/mcp"),
        ("https://localhost:1/mcp", "[SSL: WRONG_VERSION_NUMBER]", "with http://"),
        ("http://localhost:1/mcp", "HTTP 404", "HTTP 404"),
    ],
)
def test_a_url_that_led_nowhere_gets_the_likely_cause(url, problem, hint):
    assert report(target=url, problems=[problem], unreachable=True).problems[-1].endswith(hint)
