"""Small reports of each command, for the tests of what reads and renders them."""

import msgspec
from msgspec.structs import replace

from lockstep_checker.finding import Evidence, Finding, RequestRecord, ResponseRecord, RuleResult
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import (
    CaseResult,
    Coverage,
    Difference,
    DrillStep,
    MatrixRow,
    Report,
    TimelineEntry,
)

REFUSED = '{"jsonrpc":"2.0","id":1,"error":{"code":-32022,"message":"Unsupported version"}}'
SERVED = '{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","tools":[],"ttlMs":0}}'


def exchange(summary="HTTP 200, a result", body=SERVED):
    return Evidence(
        request=RequestRecord(
            body='{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{"v":"1900"}}}',
            method="POST",
            url="http://127.0.0.1:8000/mcp",
            headers=[("Content-Type", "application/json"), ("Mcp-Method", "tools/list")],
        ),
        response=ResponseRecord(summary=summary, body=body, status=200, headers=[("a", "b")]),
    )


def finding(rule_id="MCP006", **changes):
    plain = Finding(
        rule_id=rule_id,
        name=f"name-of-{rule_id[3:]}",
        severity="error",
        remediation="sdk",
        title="A removed method is served",
        observed="`ping` got a result.",
        expected="Error -32601.",
        fix="Remove the handler.",
        spec_ref="https://modelcontextprotocol.io/specification/2026-07-28/changelog",
        requirements=["removed.ping"],
        evidence=[exchange()],
        reproduce=f"mcp-lockstep check --stdio 'node server.js' --only {rule_id}",
    )
    return replace(plain, **changes)


def cause(name="version", **changes):
    fields = {
        "cause": name,
        "count": 3,
        "case": {"schemaVersion": 1, "steps": []},
        "evidence": [exchange(), exchange()],
        "reference": [exchange(), exchange("HTTP 400, error -32022", REFUSED)],
    }
    return finding("MCP101", **fields | changes)


def result(rule_id, status, reason=""):
    name = f"name-of-{rule_id[3:]}"
    return RuleResult(
        rule_id=rule_id, name=name, status=status, reason=reason, requirements=["removed.ping"]
    )


def report(command="check", *findings, target="node server.js", transport="stdio", **fields):
    return assemble(
        command, Stopwatch(), target=target, transport=transport, findings=findings, **fields
    )


def check_report(**fields):
    results = [result(f"MCP00{number}", "fail") for number in (4, 5, 6)]
    return report(
        "check",
        finding("MCP004", severity="note"),
        finding("MCP005", severity="warning", remediation="application"),
        finding(),
        era="modern",
        results=[*results, result("MCP007", "pass"), result("MCP008", "skip", "no resources")],
        **fields,
    )


def diff_report(*causes, **fields):
    difference = Difference(
        name="precedence",
        reason="Either defect may be named.",
        count=4,
        target=exchange(),
        reference=exchange("HTTP 400, error -32022", REFUSED),
    )
    coverage = Coverage(methods={"tools/list": 9}, mutations={"id": 2}, outcomes={"result": 9})
    usual = {"seed": 1, "cases": 100, "differences": [difference], "coverage": coverage}
    return report("diff", *causes, era="dual", **usual | fields)


def prove_report():
    def row(name, transport, fired):
        return MatrixRow(
            fixture=f"modern+{name}",
            kind="fault",
            transport=transport,
            expected=["MCP006"],
            fired=fired,
            status="pass" if fired else "fail",
            reason="",
        )

    rows = [row("a", "stdio", ["MCP006"]), row("a", "http", ["MCP006"]), row("b", "http", [])]
    return report("prove", matrix=rows, requirements_proved=["removed.ping"])


def drill_report():
    timeline = [
        TimelineEntry(at_ms=3, replica="A", action="open a snapshot", outcome="got a handle"),
        TimelineEntry(at_ms=1200, replica="B", action="score it", outcome="unknown handle"),
    ]
    step = DrillStep(
        name="spread",
        status="fail",
        basis="design",
        reason="Replica B did not know the handle.",
        evidence=timeline,
        fix="Keep the state in a shared store.",
    )
    return report("drill", steps=[step, replace(step, name="revoked", status="pass", fix=None)])


def one_of_each():
    cases = [CaseResult(path="a.json", status="fail", reason="MCP101")]
    return [
        check_report(stale=["MCP009 An old finding"]),
        diff_report(cause(), cause("known", baselined="upstream"), flaky=[cause("rare")]),
        report("replay", cause(), replayed=cases),
        prove_report(),
        drill_report(),
        report(problems=["it never answered"], unreachable=True, stderr="Traceback\n  boom\n"),
    ]


def with_text(sample, text):
    """The report with `text` added to every string that is not one of a fixed few."""
    fixed = ("command", "era", "verdict", "severity", "remediation", "status", "kind", "basis")

    def visit(value, key=None):
        if isinstance(value, dict):
            is_counts = key in ("methods", "mutations", "outcomes")
            return {name + text * is_counts: visit(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [visit(each, key) for each in value]
        return value + text if isinstance(value, str) and key not in fixed else value

    return msgspec.convert(visit(msgspec.to_builtins(sample)), Report)
