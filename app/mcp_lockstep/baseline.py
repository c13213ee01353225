"""Baselines: the findings that a project knows of, so that only new ones fail its build."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, cast, get_args

import msgspec
from msgspec.structs import replace

from lockstep_checker.finding import Finding, Record
from mcp_lockstep.files import FileError, read_versioned, write_whole
from mcp_lockstep.report.model import Report

_Revision = Literal["2026-07-28", "2025-11-25"]


class Entry(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    rule_id: str
    """A rule's code or name, in any case."""
    cause: str | None = None
    transport: Literal["stdio", "http"] | None = None
    revision: _Revision | None = None
    """Without a transport or a revision, the entry holds for both."""
    title: str = ""
    reason: str | None = None


class _File(Record, frozen=True, kw_only=True):
    schema_version: Literal[1]
    entries: list[Entry]


_Key = tuple[str, str | None]


def read_baseline(path: str | os.PathLike[str]) -> list[Entry]:
    """Read a baseline file. Raises `FileError` if it is missing or is not one."""
    try:
        return msgspec.convert(read_versioned(Path(path), 1), _File).entries
    except msgspec.ValidationError as error:
        raise FileError(f"{path} is not a baseline: {error}") from None


def apply_baseline(report: Report, entries: Sequence[Entry]) -> Report:
    """Mark the findings that the entries excuse, and list the entries that are now fixed."""
    relevant = {_key(entry): entry for entry in entries if _holds_for(entry, report)}
    findings = []
    for finding in report.findings:
        entry = next((relevant[key] for key in _keys(finding) if key in relevant), None)
        findings.append(replace(finding, baselined=(entry.reason or "") if entry else None))
    stale = [
        " ".join(filter(None, [entry.rule_id, entry.title, entry.cause and f"({entry.cause})"]))
        for entry in _fixed(report, entries)
    ]
    return replace(report, findings=findings, stale=stale or None)


def write_baseline(path: str | os.PathLike[str], *reports: Report) -> list[Entry]:
    """Record the findings, keeping the file's reasons and the entries that no run reached."""
    path = Path(path)
    entries = existing_entries(path)
    fixed = {entry for report in reports for entry in _fixed(report, entries)}
    for report in reports:
        found = _found(report)
        fixed -= {entry for entry in fixed if _holds_for(entry, report) and _key(entry) in found}
    entries = [entry for entry in entries if entry not in fixed]
    for report in reports:
        entries += [
            _entry_for(finding, report)
            for finding in apply_baseline(report, entries).findings
            if finding.baselined is None and finding.severity != "note"
        ]
    entries = sorted(set(entries), key=lambda each: (each.rule_id, each.cause or "", repr(each)))
    content = msgspec.to_builtins(_File(schema_version=1, entries=entries))
    document = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    write_whole(path, document.encode(errors="backslashreplace"))
    return entries


def existing_entries(path: Path) -> list[Entry]:
    """What a file about to be rewritten holds. Anything but a baseline is refused, not lost."""
    if path.exists() and not path.is_file():
        raise FileError(f"cannot write {path}: it is not a regular file")
    return read_baseline(path) if path.exists() and path.stat().st_size else []


def _entry_for(finding: Finding, report: Report) -> Entry:
    # A rule that passes in one revision may fail in the other. A cause is cleared by its case.
    is_of_a_revision = finding.cause is None and report.target_revision in get_args(_Revision)
    return Entry(
        rule_id=finding.rule_id,
        cause=finding.cause,
        transport=_transport(report),
        revision=cast(_Revision, report.target_revision) if is_of_a_revision else None,
        title=finding.title,
        reason="",
    )


def _fixed(report: Report, entries: Sequence[Entry]) -> list[Entry]:
    """Only a rule that passed, or a cause whose case was run again, is known to be fixed."""
    if report.problems:
        return []
    found = _found(report)
    passed = {
        name.lower()
        for result in report.results or ()
        if result.status == "pass"
        for name in (result.rule_id, result.name)
    }
    cleared = set(report.cleared or ())
    return [
        entry
        for entry in entries
        if _holds_for(entry, report)
        and _key(entry) not in found
        and (entry.cause in cleared if entry.cause else _key(entry)[0] in passed)
    ]


def _holds_for(entry: Entry, report: Report) -> bool:
    is_over_it = entry.transport in (None, _transport(report))
    return is_over_it and entry.revision in (None, report.target_revision)


def _transport(report: Report) -> Literal["stdio", "http"]:
    return "stdio" if report.transport == "stdio" else "http"


def _found(report: Report) -> set[_Key]:
    return {key for finding in [*report.findings, *(report.flaky or ())] for key in _keys(finding)}


def _key(entry: Entry) -> _Key:
    return entry.rule_id.strip().lower(), entry.cause


def _keys(finding: Finding) -> list[_Key]:
    return [(finding.rule_id.lower(), finding.cause), (finding.name.lower(), finding.cause)]
