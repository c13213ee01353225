import json

import pytest

from mcp_lockstep import FileError, exit_code, write_baseline
from mcp_lockstep.baseline import Entry, apply_baseline, read_baseline
from tests.app.samples import cause, check_report, diff_report, finding, report, result


def test_only_new_findings_fail(tmp_path):
    entries = write_baseline(tmp_path / "known.json", check_report())
    assert [entry.rule_id for entry in entries] == ["MCP005", "MCP006"]
    excused = apply_baseline(check_report(), entries)
    assert (exit_code(excused, "warning"), excused.ready) == (0, False)
    assert exit_code(apply_baseline(report("check", finding("MCP007")), entries)) == 1


@pytest.mark.parametrize(
    ("fields", "is_stale"),
    [
        ({"results": [result("MCP006", "pass")]}, True),
        ({"results": [result("MCP006", "skip")]}, False),
        ({"results": [result("MCP007", "pass")]}, False),
        ({"results": [result("MCP006", "pass")], "transport": "http"}, False),
        ({"results": [result("MCP006", "pass")], "problems": ["cut short"]}, False),
    ],
)
def test_an_entry_is_stale_only_when_its_rule_passed(fields, is_stale):
    judged = apply_baseline(report(**fields), [Entry(rule_id="mcp006", transport="stdio")])
    assert bool(judged.stale) == is_stale == (exit_code(judged) == 1)


def test_a_rule_that_passes_in_the_other_revision_is_not_fixed(tmp_path):
    other = report(results=[result("MCP006", "pass")], revision="2025-11-25")
    entries = write_baseline(tmp_path / "known.json", report("check", finding()))
    assert apply_baseline(other, entries).stale is None
    assert write_baseline(tmp_path / "known.json", other) == entries


def test_rewriting_keeps_the_files_mode_and_a_reason_that_one_run_still_needs(tmp_path):
    path = tmp_path / "known.json"
    path.write_text('{"schemaVersion": 1, "entries": [{"ruleId": "MCP006", "reason": "ours"}]}')
    path.chmod(0o600)
    runs = report(results=[result("MCP006", "pass")]), report("check", finding(), transport="http")
    assert write_baseline(path, *runs) == [Entry(rule_id="MCP006", reason="ours")]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "known.json").write_text('{"schemaVersion": 2}')
    with pytest.raises(FileError, match="upgrade mcp-lockstep"):
        read_baseline(tmp_path / "known.json")


def test_an_entry_excuses_one_cause_of_diff():
    entries = [Entry(rule_id="MCP101", cause="a", reason="upstream"), Entry(rule_id="MCP101")]
    judged = apply_baseline(diff_report(cause("a"), cause("b")), entries)
    assert [each.baselined for each in judged.findings] == ["upstream", None]


def test_a_cause_is_stale_only_when_its_case_was_cleared():
    entries = [Entry(rule_id="MCP101", cause="a")]
    assert apply_baseline(diff_report(), entries).stale is None
    assert apply_baseline(diff_report(cleared=["a"]), entries).stale == ["MCP101 (a)"]


def test_rewriting_keeps_reasons_and_unreached_entries_and_drops_fixed_ones(tmp_path):
    path = tmp_path / "known.json"
    entries = [{"ruleId": code, "reason": f"für {code}"} for code in ("MCP006", "MCP007", "MCP008")]
    path.write_text(json.dumps({"schemaVersion": 1, "entries": entries}))
    write_baseline(path, check_report())
    kept = {entry.rule_id: entry.reason for entry in read_baseline(path)}
    assert kept == {"MCP005": "", "MCP006": "für MCP006", "MCP008": "für MCP008"}
    assert "für" in path.read_text(encoding="utf-8")


def test_another_file_is_not_overwritten(tmp_path):
    path = tmp_path / "package.json"
    path.write_text('{"name": "mine"}')
    with pytest.raises(FileError, match="is not a baseline"):
        write_baseline(path, check_report())
    assert path.read_text() == '{"name": "mine"}'


def test_a_baseline_reads_as_editors_save_it(tmp_path):
    text = '\ufeff{"schemaVersion": 1, // why\r\n"entries": [{"ruleId": "MCP006",},],}\r\n'
    (tmp_path / "known.json").write_bytes(text.encode())
    assert read_baseline(tmp_path / "known.json") == [Entry(rule_id="MCP006")]


def test_a_mistyped_field_is_named(tmp_path):
    entry = {"ruleId": "MCP006", "reson": "upstream"}
    (tmp_path / "known.json").write_text(json.dumps({"schemaVersion": 1, "entries": [entry]}))
    with pytest.raises(FileError, match="reson"):
        read_baseline(tmp_path / "known.json")
