import pytest

from mcp_lockstep import FileError, merge, read_reports
from tests.app.samples import cause, diff_report, exchange, report


def test_shards_become_one_report_without_duplicates():
    short = cause("a", evidence=[exchange()], count=2)
    [merged] = merge([diff_report(cause("a"), cause("b")), diff_report(short)])
    assert [(each.cause, each.count) for each in merged.findings] == [("a", 5), ("b", 3)]
    assert len(merged.findings[0].evidence) == 1
    assert (merged.cases, merged.summary.errors, merged.seed) == (200, 2, 1)
    assert merged.coverage.methods == {"tools/list": 18}
    assert [each.count for each in merged.differences] == [8]


def test_what_one_shard_confirms_is_neither_flaky_nor_cleared():
    [merged] = merge(
        [
            diff_report(flaky=[cause("a")], cleared=["a", "b"], stale=["MCP101 (a)"]),
            diff_report(cause("a")),
        ]
    )
    assert (merged.flaky, merged.cleared, merged.stale) == (None, ["b"], None)


def test_one_unreachable_shard_makes_the_whole_incomplete():
    lost = report("diff", problems=["it never answered"], unreachable=True)
    assert merge([diff_report(), lost])[0].verdict == "incomplete"
    assert merge([lost, lost])[0].verdict == "unreachable"


def test_other_targets_stay_apart_unless_told():
    reports = [diff_report(target="http://localhost:1"), diff_report(target="http://localhost:2")]
    assert len(merge(reports)) == 2
    assert len(merge(reports, same_target=True)) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ('{"schemaVersion": 1', "not valid JSON"),
        ("[]", "not a JSON report"),
        ('{"schemaVersion": 2}', "upgrade mcp-lockstep"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_a_file_that_is_no_report_is_named(content, message, tmp_path):
    (tmp_path / "odd.json").write_text(content)
    with pytest.raises(FileError, match=rf"odd\.json.*{message}"):
        read_reports(tmp_path / "odd.json")
