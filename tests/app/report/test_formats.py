import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import jsonschema_rs
import pytest
from hypothesis import given, settings, strategies
from markdown_it import MarkdownIt

from mcp_lockstep import Style, read_reports, render
from mcp_lockstep.report import FORMATS
from mcp_lockstep.report.as_json import schema
from mcp_lockstep.report.as_markdown import table
from tests.app import samples
from tests.support import ROOT

SCHEMA = ROOT / "docs" / "report.schema.json"
UNRULY = [
    "\x1b[2J\x1b]0;title\x07\x9b1m\r\x00\x7f\u202e\ud800\uffff",
    "\n::error::forged\n  ::stop-commands::x ##[error]forged ##vso[task.complete]",
    " ::error::forged" * 12,
    '"><script>alert(1)</script><img src=x onerror=alert(1)>]]></details>&lt;',
    "\n```\n# forged\n~~~\n|a|b|\n![x](https://forged.test) https://forged.test @forged",
    "`` `<img src=x>` ``` `[a](https://forged.test)`` \\`<img src=x>` `|<img src=x>`",
]


def unruly(text):
    return [samples.with_text(each, text) for each in samples.one_of_each()]


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.seen |= {tag, *(f"{tag}.{name}" for name, _ in attributes)}


def as_html(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def test_the_published_schema_is_current():
    assert SCHEMA.read_text() == schema(), "run `nox -s docs`"


@pytest.mark.parametrize("report", samples.one_of_each(), ids=lambda each: each.command)
def test_json_fits_the_schema_and_reads_back(report, tmp_path):
    document = render(report, "json")
    jsonschema_rs.validate(json.loads(SCHEMA.read_text()), json.loads(document))
    (tmp_path / "report.json").write_text(document)
    assert read_reports(tmp_path / "report.json") == [report]


@pytest.mark.parametrize("text", UNRULY)
def test_json_keeps_a_servers_text_exactly(text, tmp_path):
    (tmp_path / "reports.json").write_text(render(unruly(text), "json"))
    assert [each.findings for each in read_reports(tmp_path / "reports.json")] == [
        each.findings for each in unruly(text)
    ]


@pytest.mark.parametrize("text", UNRULY[:3])
@pytest.mark.parametrize("format", FORMATS)
def test_no_format_acts_on_a_terminal_or_a_ci_runner(format, text):
    document = render(unruly(text), format, Style(verbose=True))
    assert document.replace("\n", "").isprintable()
    assert not re.search(r"^\s*::|##(vso)?\[", document, re.MULTILINE)


@pytest.mark.parametrize("text", UNRULY)
def test_a_servers_text_makes_no_markup(text):
    plain = unruly("x")
    assert Tags(render(unruly(text), "html")).seen <= Tags(render(plain, "html")).seen
    page = as_html(render(unruly(text), "markdown"))
    assert Tags(page).seen <= Tags(as_html(render(plain, "markdown"))).seen
    assert 'href="https://forged' not in page
    assert page.count("</details>") == page.count("<details>")
    suites = ElementTree.fromstring(render(unruly(text), "junit"))
    assert len(suites) == len(plain)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_people_are_told_what_to_set_and_why_the_build_passes(format):
    excused = samples.finding(reproduce='check -H "A: ${MCP_A}"', baselined="")
    document = render(samples.report("check", excused), format)
    assert "Before you reproduce a finding, set MCP" in document
    assert "No error is new" in document


def test_text_fits_80_columns_but_for_what_is_copied():
    wordy = [samples.with_text(each, " and more words" * 9) for each in samples.one_of_each()]
    lines = render(wordy, "text", Style(verbose=True)).splitlines()
    assert {line.split()[0] for line in lines if len(line) > 80} == {"spec", "reproduce"}


def test_text_has_colour_only_when_asked():
    assert "\x1b[" not in render(samples.check_report())
    assert "\x1b[31m" in render(samples.check_report(), "text", Style(color=True))


def test_text_shows_traffic_for_check_only_when_verbose():
    assert "tools/list" not in render(samples.check_report())
    assert "tools/list" in render(samples.check_report(), "text", Style(verbose=True))


def test_text_sets_the_two_answers_side_by_side():
    text = render(samples.diff_report(samples.cause()))
    assert re.search(r"HTTP 400, error -32022 +\| HTTP 200, a result", text)
    assert re.search(r"allowed +Error -32601", text)


@pytest.mark.parametrize(("fail_on", "failures"), [("error", "1"), ("warning", "2")])
def test_junit_has_a_case_for_each_rule(fail_on, failures):
    root = ElementTree.fromstring(render(samples.check_report(), "junit", Style(fail_on=fail_on)))
    counts = {"tests": "5", "failures": failures, "errors": "0", "skipped": "1"}
    assert root.attrib == {"name": "mcp-lockstep", **counts}


def test_junit_calls_an_unreachable_server_an_error():
    error = ElementTree.fromstring(render(samples.one_of_each()[-1], "junit")).find(".//error")
    assert "boom" in error.text


def sarif_run(report):
    return json.loads(render(report, "sarif"))["runs"][0]


def test_sarif_points_at_the_servers_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my server.js").touch()
    run = sarif_run(samples.report("check", samples.finding(), target="node 'my server.js'"))
    [result] = run["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20server.js"
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"]
    assert "Remove the handler" in rule["help"]["text"]


def test_sarif_fingerprints_tell_causes_apart_and_survive_a_changed_port():
    def fingerprints(port):
        causes = samples.cause("a"), samples.cause("b")
        report = samples.diff_report(*causes, target=f"http://localhost:{port}/mcp")
        return [each["partialFingerprints"] for each in sarif_run(report)["results"]]

    first, second = fingerprints(3000)
    assert first != second
    assert fingerprints(4000) == [first, second]


def test_markdown_stays_within_a_step_summary():
    long = samples.with_text(samples.diff_report(samples.cause()), "x" * 20_000).findings[0]
    report = samples.report("diff", *[samples.cause(evidence=long.evidence)] * 1000)
    assert len(render(report, "markdown").encode()) < 2**20


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(strategies.lists(strategies.sampled_from([*"`\\|*_~[]()!& \na", "<b>", "``", "&lt;"])))
def test_any_text_in_a_markdown_table_stays_in_its_cell_as_text(pieces):
    page = as_html(table(["a", "b"], [["".join(pieces), "last"]]))
    assert Tags(page).seen <= {"table", "thead", "tbody", "tr", "th", "td", "code"}
    assert "<td>last</td>" in page
