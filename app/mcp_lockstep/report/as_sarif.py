"""SARIF 2.1.0, in the form that GitHub code scanning accepts."""

import hashlib
import os.path
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lockstep_checker.finding import Finding
from mcp_lockstep.report import Style, wording
from mcp_lockstep.report.as_markdown import inline
from mcp_lockstep.report.escape import clip, json_document, visible
from mcp_lockstep.report.model import Report
from mcp_lockstep.report.parts import Part, parts

_Json = dict[str, Any]

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MANIFESTS = ("package.json", "pyproject.toml", "go.mod", "Cargo.toml", "pom.xml", "README.md")
_PART_RULES = {
    "fixture": "A fixture trips exactly the rules that it declares",
    "step": "A workflow survives the loss of a replica",
    "baseline": "A baseline holds only findings that still occur",
}
_LONGEST_MESSAGE = 4000


def render(reports: Sequence[Report], style: Style) -> str:
    runs = [_run(report) for report in reports]
    if len(runs) > 1:
        # Code scanning refuses two runs of one tool in one category.
        for number, run in enumerate(runs, 1):
            run["automationDetails"] = {"id": f"mcp-lockstep/{number}/"}
    return json_document({"$schema": _SCHEMA, "version": "2.1.0", "runs": runs})


def _run(report: Report) -> _Json:
    failed = [part for part in parts(report) if part.status == "fail"]
    rules = {finding.rule_id: _rule(finding) for finding in report.findings}
    rules |= {_part_rule(part)["id"]: _part_rule(part) for part in failed}
    results = [_finding_result(report, finding) for finding in report.findings]
    results += [
        _result(report, _part_rule(part)["id"], "error", f"{part.name}: {part.reason}", part.name)
        for part in failed
    ]
    indexes = {rule_id: index for index, rule_id in enumerate(rules)}
    place = {
        "artifactLocation": {"uri": quote(_file_for(report.target), errors="replace")},
        "region": {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2},
    }
    for result in results:
        result["ruleIndex"] = indexes[result["ruleId"]]
        result["locations"] = [{"physicalLocation": place}]
    driver = {"name": report.tool.name, "version": report.tool.version, "rules": [*rules.values()]}
    invocation = {
        "executionSuccessful": not report.problems,
        "startTimeUtc": report.started_at,
        "toolExecutionNotifications": [
            {"level": "error", "message": _message(problem)} for problem in report.problems or ()
        ],
    }
    return {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": results,
        "properties": {"target": visible(report.target), "verdict": report.verdict},
    }


def _rule(finding: Finding) -> _Json:
    return {
        "id": finding.rule_id,
        "name": finding.name,
        "shortDescription": _message(finding.title),
        "fullDescription": _message(clip(finding.expected, 900)),
        "helpUri": finding.spec_ref,
        "help": {
            **_message(f"{finding.fix}\n{finding.spec_ref}"),
            "markdown": f"{inline(finding.fix)}\n\n{inline(finding.spec_ref)}",
        },
        "defaultConfiguration": {"level": finding.severity},
        "properties": {"tags": ["mcp", finding.remediation]},
    }


def _part_rule(part: Part) -> _Json:
    description = _message(_PART_RULES[part.kind])
    return {
        "id": f"failed-{part.kind}",
        "shortDescription": description,
        "fullDescription": description,
        "help": description,
    }


def _finding_result(report: Report, finding: Finding) -> _Json:
    lines = [f"{label.capitalize()}: {text}" for label, text in wording.labelled(finding)]
    text = "\n".join([finding.title, *lines, f"Reproduce: {finding.reproduce}"])
    result = _result(report, finding.rule_id, finding.severity, text, finding.cause or "")
    result["properties"] = {"requirements": finding.requirements}
    if finding.baselined is not None:
        reason = visible(finding.baselined) or "in the baseline"
        result["suppressions"] = [{"kind": "external", "justification": reason}]
    return result


def _result(report: Report, rule_id: str, level: str, text: str, cause: str) -> _Json:
    # The target is left out, so that an alert survives a changed port or path.
    identity = visible(f"{rule_id} {report.transport} {cause}").encode()
    fingerprint = hashlib.sha256(identity).hexdigest()[:16]
    return {
        "ruleId": rule_id,
        "level": level,
        "message": _message(clip(text, _LONGEST_MESSAGE)),
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:1"},
    }


def _message(text: str) -> _Json:
    """Even plain text has links, as [text](target), and placeholders, as {0}."""
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", visible(text).replace("](", "] ("))}


def _file_for(target: str) -> str:
    """An alert needs a file of the repository: the server's script, or else a manifest."""
    here = Path.cwd()
    words = ["".join(groups) for groups in re.findall(r"\"([^\"]+)\"|'([^']+)'|(\S+)", target)]
    for word in [*words[1:], *words[:1], *_MANIFESTS]:
        path = Path(os.path.normpath(here / word))
        if path.is_relative_to(here) and os.path.isfile(path):  # noqa: PTH113 (it never raises)
            return path.relative_to(here).as_posix()
    return _MANIFESTS[-1]
