"""The features of 2026-07-28, on the default catalogue."""

import asyncio
from dataclasses import replace

import pytest

from lockstep_servers.catalogue import Catalogue, Tool, prompt, tool
from lockstep_servers.config import Config, Limits
from lockstep_servers.fixtures import load
from lockstep_servers.protocol import LOG_LEVEL, SUBSCRIPTION_ID, TASKS
from tests.servers.harness import (
    EVERYTHING,
    LEGACY,
    WITH_TASKS,
    Http,
    Pipe,
    accept,
    answer_to,
    legacy_request,
    note,
    on_a_loop,
    request,
    until,
)
from tests.support import needs_published

ROUND = "test_input_required_result"
CATALOGUE = load("modern").catalogue
ARGUMENTS = {"text": "x", "a": 1, "b": 2.5, "name": "x", "prompt": "x", "region": "x"}
ARGUMENTS |= {"arg1": "x", "arg2": "y", "resourceUri": "not a uri"}
FAILING = ("test_error_handling", "failing_job", "protocol_error_job")


def words(result):
    return result["content"][0]["text"]


def every_use():
    for entry in CATALOGUE.tools:
        required = entry.listing["inputSchema"].get("required", ())
        arguments = {key: ARGUMENTS[key] for key in required}
        arguments |= {"seconds": 0} if entry.name.startswith("slow") else {}
        arguments |= {"email": "x"} if entry.name.startswith("json") else {}
        yield "tools/call", {"name": entry.name, "arguments": arguments}
    for entry in CATALOGUE.prompts:
        arguments = {key: ARGUMENTS[key] for key in entry.required}
        yield "prompts/get", {"name": entry.name, "arguments": arguments}
    for uri in (*CATALOGUE.resource_at, "test://template/a%20b/data"):
        yield "resources/read", {"uri": uri}
    for method in CATALOGUE.listed_by:
        yield method, {}


async def final_reply(pipe, message):
    inbox = pipe.send(message)
    while not (replies := [got for got in inbox if "method" not in got]):
        for asked in (got for got in inbox if "id" in got):
            pipe.inbox += pipe.send(
                {"jsonrpc": "2.0", "id": asked["id"], "result": answer_to(asked)}
            )
        inbox = await pipe.more()
    return replies[0].get("result", replies[0].get("error"))


def assert_ends_as_named(result, params):
    assert bool(result.get("isError") or "code" in result) == (params.get("name") in FAILING), (
        params
    )


@needs_published
@pytest.mark.parametrize("capabilities", [EVERYTHING, WITH_TASKS], ids=["plain", "tasks"])
@on_a_loop
async def test_all_that_is_offered_completes_within_the_published_schema(capabilities):
    pipe, meta = Pipe(), {LOG_LEVEL: "debug", "progressToken": 5}
    for method, params in every_use():
        result, retry = {}, {}
        while retry is not None:
            message = request(method, 1, capabilities, meta, **params, **retry)
            result, retry = await final_reply(pipe, message), None
            if result.get("resultType") == "input_required":
                answers = {key: answer_to(asked) for key, asked in result["inputRequests"].items()}
                retry = {"inputResponses": answers, "requestState": result["requestState"]}
        while task_id := result.get("taskId"):
            await asyncio.sleep(0)
            answers = {
                key: answer_to(asked) for key, asked in result.get("inputRequests", {}).items()
            }
            pipe.ask(
                request("tasks/update", 2, capabilities, taskId=task_id, inputResponses=answers)
            )
            result = pipe.ask(request("tasks/get", 3, capabilities, taskId=task_id))
            result = result.get("result") or result.get("error") or result
        assert_ends_as_named(result, params)


@needs_published
@on_a_loop
async def test_the_same_catalogue_serves_a_legacy_client():
    pipe = Pipe("legacy", LEGACY)
    for method, params in every_use():
        result = await final_reply(pipe, legacy_request(method, "x", **params))
        assert "resultType" not in result
        assert_ends_as_named(result, params)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {}),
        ("tools/call", {"name": "ECHO"}),
        ("tools/list", {"cursor": ""}),
        ("prompts/get", {"name": "nope"}),
        ("prompts/get", {"name": "test_prompt_with_arguments", "arguments": {"arg1": "x"}}),
        ("resources/read", {"uri": "file:///../../etc/passwd"}),
        ("resources/read", {"uri": "test://template/a b/data"}),
        (
            "completion/complete",
            {"ref": {"type": "ref/prompt", "name": "nope"}, "argument": {"name": "", "value": ""}},
        ),
        ("subscriptions/listen", {}),
        ("tasks/cancel", {"taskId": "nope"}),
    ],
)
def test_invalid_params(method, params):
    assert Pipe().ask(request(method, 1, WITH_TASKS, **params))["code"] == -32602


@pytest.mark.parametrize("arguments", [{"seconds": -1}, {"seconds": 10**400}, {"seconds": "1"}])
def test_a_senseless_duration_is_a_tool_error(arguments):
    assert Pipe().call("slow_compute", arguments=arguments)["isError"]


def test_an_undeclared_feature_is_an_unknown_method():
    assert Pipe(Config(capabilities={"tools": {}})).ask(request("prompts/list"))["code"] == -32601


def test_a_cursor_works_on_another_server_and_only_for_its_own_list():
    names, page = [], {}
    while not names or "nextCursor" in page:
        cursor = {"cursor": page["nextCursor"]} if page else {}
        page = Pipe("modern+pages-of-one").ask(request("prompts/list", **cursor))
        names += [item["name"] for item in page["prompts"]]
    assert names == list(CATALOGUE.prompt_named)
    assert Pipe("modern+pages-of-one").ask(request("tools/list", **cursor))["code"] == -32602


def test_completion_ranks_earlier_matches_first():
    config = Config(catalogue=Catalogue().plus(prompt("p", "", city=["Oslo", "Lisbon", "Rome"])))
    ref, argument = {"type": "ref/prompt", "name": "p"}, {"name": "city", "value": "l"}
    result = Pipe(config).ask(request("completion/complete", ref=ref, argument=argument))
    assert result["completion"]["values"] == ["Lisbon", "Oslo"]


def test_a_read_that_rests_on_answers_is_never_shared_or_kept():
    pipe = Pipe("modern+cached-for-a-day")

    def hints(uri, **params):
        read = pipe.ask(request("resources/read", 1, EVERYTHING, uri=uri, **params))
        return read["cacheScope"], read["ttlMs"]

    assert hints("test://static-text") == ("public", 86_400_000)
    answers = {"user_name": accept(name="Ada")}
    assert hints("test://input-required", inputResponses=answers) == ("private", 0)


def test_a_failing_handler_is_contained():
    remote = Tool({"name": "remote", "inputSchema": {"$ref": "http://127.0.0.1:9/schema"}})
    entries = (tool("t", "", lambda call: 1 / 0), prompt("p", "", lambda call: 1 / 0), remote)
    pipe = Pipe(Config(catalogue=Catalogue().plus(*entries)))
    assert pipe.call("t")["isError"]
    assert pipe.ask(request("prompts/get", name="p"))["code"] == -32603
    assert "unusable" in pipe.call("remote")["message"]


def test_logs_follow_the_level_of_each_request():
    def levels(meta):
        sent = pipe.send(request("tools/call", meta=meta, name="test_logging_tool"))
        return [message["params"]["level"] for message in sent[:-1]]

    pipe = Pipe()
    assert levels({LOG_LEVEL: "warning"}) == ["warning", "error"]
    assert levels({}) == []


@on_a_loop
async def test_a_cancelled_request_falls_silent_and_frees_its_place():
    pipe = Pipe(replace(load("modern"), limits=Limits(running=1)))
    slow = {"name": "slow_progress", "arguments": {"seconds": 60}}
    pipe.send(request("tools/call", 1, meta={"progressToken": "p"}, **slow))
    await pipe.more()
    pipe.send(note("cancelled", requestId="1"))
    assert "limit of 1 requests" in pipe.call("test_simple_text")["message"]
    pipe.send(note("cancelled", requestId=1))
    await asyncio.sleep(0.05)
    assert pipe.take() == []
    assert "content" in pipe.call("test_simple_text")


def test_subscriptions_get_only_what_they_asked_for_and_end_gracefully():
    def announced(trigger):
        sent = pipe.send(request("tools/call", 9, name=f"test_trigger_{trigger}"))
        return [(got["method"], got["params"]["_meta"][SUBSCRIPTION_ID]) for got in sent[:-1]]

    pipe = Pipe()
    watched = {"resourceSubscriptions": ["test://watched-resource"]}
    pipe.send(request("subscriptions/listen", "a", notifications={"toolsListChanged": True}))
    [ack] = pipe.send(request("subscriptions/listen", "b", notifications=watched))
    assert ack["params"]["notifications"] == watched
    assert announced("tool_change") == [("notifications/tools/list_changed", "a")]
    assert "content" in pipe.call("extra_tool")
    assert announced("resource_update") == [("notifications/resources/updated", "b")]
    assert announced("resource_change") == []
    pipe.send(note("cancelled", requestId="a"))
    assert announced("tool_change") == []
    assert pipe.call("extra_tool")["code"] == -32602
    pipe.connection.eof()
    result, cancelled = pipe.take()
    assert result["result"]["_meta"][SUBSCRIPTION_ID] == cancelled["params"]["requestId"] == "b"
    assert pipe.exits == [0]


@pytest.mark.parametrize(
    ("name", "declared", "required"),
    [
        ("elicitation", {}, {"elicitation": {"form": {}}}),
        ("elicitation", {"elicitation": {"url": {}}}, {"elicitation": {"form": {}}}),
        ("url_elicitation", {"elicitation": {}}, {"elicitation": {"url": {}}}),
        ("sampling_with_tools", {"sampling": {}}, {"sampling": {"tools": {}}}),
        ("multiple_inputs", {"elicitation": {}}, {"sampling": {}, "roots": {}}),
    ],
)
def test_nothing_undeclared_is_asked_for(name, declared, required):
    assert Pipe().call(f"{ROUND}_{name}", declared)["data"] == {"requiredCapabilities": required}


def test_answers_are_checked():
    def retry(answers):
        return Pipe().call(f"{ROUND}_elicitation", inputResponses=answers)

    assert words(retry({"user_name": accept(name="Ada"), "extra": 1})) == "Hello, Ada!"
    assert retry({"other": accept()})["resultType"] == "input_required"
    assert retry({"user_name": {"action": "decline"}})["isError"]
    assert retry({"user_name": accept(name=1)})["code"] == -32602
    assert retry({"user_name": 5})["code"] == -32602


@on_a_loop
async def test_state_is_bound_to_its_key_time_principal_and_request():
    config = replace(load("modern"), state_key="shared")

    async def ask(config=config, principal="ada", name=f"{ROUND}_multi_round", **params):
        message = request("tools/call", 1, EVERYTHING, name=name, **params)
        reply = (await Http(config).post(message, principal=principal)).json
        return reply.get("result") or reply["error"]["message"]

    first = {"inputResponses": {"step1": accept(name="Ada")}}
    state = (await ask(**first))["requestState"]
    second = {"inputResponses": {"step2": accept(color="red")}, "requestState": state}
    assert "Ada" in words(await ask(**second))
    assert "altered" in await ask(**{**second, "requestState": "A" + state[1:]})
    assert "not issued" in await ask(replace(config, state_key=None), **second)
    assert "someone else" in await ask(principal="eve", **second)
    assert "another request" in await ask(arguments={"x": 1}, **second)
    stale = (await ask(replace(config, state_ttl_ms=-1), **first))["requestState"]
    assert "expired" in await ask(**{**second, "requestState": stale})


@on_a_loop
async def test_a_task_takes_answers_one_at_a_time_and_tells_its_listener():
    def update(**answers):
        message = request("tasks/update", 2, WITH_TASKS, taskId=task, inputResponses=answers)
        return [sent["params"] for sent in pipe.send(message)[:-1]]

    pipe = Pipe()
    task = pipe.call("multi_input", WITH_TASKS)["taskId"]
    wanted = {"taskIds": [task, "unknown"]}
    refusal = pipe.ask(request("subscriptions/listen", notifications=wanted))
    assert refusal["data"]["requiredCapabilities"] == {"extensions": {TASKS: {}}}
    [ack] = pipe.send(request("subscriptions/listen", "l", WITH_TASKS, notifications=wanted))
    assert ack["params"]["notifications"] == {"taskIds": [task]}
    [waiting] = await pipe.more()
    assert list(waiting["params"]["inputRequests"]) == ["name", "confirm"]
    assert list(update(name=accept())[0]["inputRequests"]) == ["confirm"]
    assert update(name=accept()) == []
    assert update(confirm=accept())[0]["status"] == "working"
    [done] = await pipe.more()
    assert done["params"]["status"] == "completed"
    pipe.ask(request("tasks/cancel", 3, WITH_TASKS, taskId=task))
    assert pipe.ask(request("tasks/get", 4, WITH_TASKS, taskId=task))["status"] == "completed"


@on_a_loop
async def test_tasks_are_private_limited_and_expire():
    async def send(method, principal="ada", **params):
        reply = (
            await http.post(request(method, 1, WITH_TASKS, **params), principal=principal)
        ).json
        return reply.get("result") or reply["error"]

    http = Http(replace(load("modern"), limits=Limits(tasks=1)))
    slow = {"name": "slow_compute", "arguments": {"seconds": 60}}
    task = (await send("tools/call", **slow))["taskId"]
    assert "limit of 1 tasks" in (await send("tools/call", **slow))["message"]
    assert await send("tasks/cancel", "eve", taskId=task) == await send("tasks/get", taskId="no")
    await send("tasks/cancel", taskId=task)
    assert (await send("tasks/get", taskId=task))["status"] == "cancelled"
    await until(lambda: not http.app.server.task_runs)
    http.app.server.tasks.update(task, lambda record: replace(record, created=0))
    assert (await send("tasks/get", taskId=task))["code"] == -32602
    assert "taskId" in await send("tools/call", **slow)
