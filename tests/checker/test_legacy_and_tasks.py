"""The facts behind the legacy and Tasks rules. The matrix proves the rules themselves."""

import json
import random
import uuid

import msgspec
import pytest

from lockstep_checker.spec.entropy import predictability
from lockstep_checker.spec.legacy import InitializeResult, is_no_version, link_in
from lockstep_checker.spec.tasks import RUNNING, TERMINAL, Error, Task, task_misfit
from tests.support import PUBLISHED, json_report, needs_published

TASK = {
    "taskId": "t",
    "status": "working",
    "createdAt": "2026-07-28T10:00:00Z",
    "lastUpdatedAt": "2026-07-28T10:00:00Z",
    "ttlMs": None,
}


def definitions(folder):
    return json.loads((PUBLISHED / folder / "schema.json").read_text())["$defs"]


@needs_published
@pytest.mark.parametrize(
    ("shape", "folder"), [(InitializeResult, "2025-11-25"), (Task, "tasks"), (Error, "tasks")]
)
def test_a_shape_has_the_members_of_the_published_one(shape, folder):
    published, fields = definitions(folder)[shape.__name__], msgspec.structs.fields(shape)
    untyped = {"_meta", "data"}
    assert {field.encode_name for field in fields} == published["properties"].keys() - untyped
    assert {field.encode_name for field in fields if field.required} == set(published["required"])


@needs_published
def test_the_statuses_are_the_published_ones():
    published = {choice["const"] for choice in definitions("tasks")["TaskStatus"]["anyOf"]}
    assert {*RUNNING, *TERMINAL} == published
    assert [task_misfit({**TASK, "status": status}) for status in published] == [None] * 5


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        ({"createdAt": "2026-07-28T10:00:00.123456789+05:30"}, True),
        ({"createdAt": "20260728T100000"}, True),
        ({"ttlMs": 5.0, "extra": None}, True),
        ({"createdAt": "1785232800"}, False),
        ({"lastUpdatedAt": 1785232800}, False),
        ({"ttlMs": 0.5}, False),
        ({"pollIntervalMs": None}, False),
    ],
)
def test_a_task_is_held_to_its_types(change, fits):
    assert (task_misfit(TASK | change) is None) is fits


@pytest.mark.parametrize(
    "ids",
    [
        ["9", "10", "11"],
        ["task-1", "task-2"],
        ["9-f3a9c2d47be10586", "8-f3a9c2d47be10586"],
        ["1785232800123", "1785232801997"],
    ],
)
def test_counters_and_clocks_are_predictable(ids):
    assert predictability(ids)


def test_two_random_ids_are_never_called_predictable():
    source = random.Random(1)
    makers = (
        lambda: str(uuid.UUID(int=source.getrandbits(128), version=4)),
        lambda: f"a-long-shared-prefix-{source.getrandbits(96):x}",
        lambda: str(source.getrandbits(128)),
    )
    assert not any(predictability([make(), make()]) for make in makers for _ in range(2000))


def test_a_future_or_draft_version_is_not_called_made_up():
    versions = ["1900-01-01", "latest", "1.0", "2024-10-07", "2031-01-01", "DRAFT-v1", "", None]
    assert list(filter(is_no_version, versions)) == ["1900-01-01", "latest", "1.0"]


@pytest.mark.parametrize(
    ("modern", "legacy"),
    [
        ("server/tools#error-handling", "server/tools#error-handling"),
        ("basic/transports/streamable-http#sending-messages", "basic/transports"),
        ("basic/patterns/progress#progress-flow", "basic/utilities/progress"),
        ("schema#calltoolresult", "schema#calltoolresult"),
        ("schema#parseerror", "basic#messages"),
    ],
)
def test_a_link_leads_to_the_legacy_page(modern, legacy):
    site = "https://modelcontextprotocol.io/specification"
    assert link_in(f"{site}/2026-07-28/{modern}", "2025-11-25") == f"{site}/2025-11-25/{legacy}"


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_without_the_extension_is_not_accused_of_lacking_it(transport):
    target = ("--fixture", "modern+no-tasks", "--transport", transport)
    _, report = json_report("check", *target, "--allow-tool", "*")
    statuses = {r["ruleId"]: r["status"] for r in report["results"] if r["ruleId"][3] == "5"}
    assert "fail" not in statuses.values()
    assert statuses["MCP500"] == statuses["MCP502"] == statuses["MCP540"] == "skip"
