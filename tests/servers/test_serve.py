"""`serve` and `fixtures`, as real processes."""

import contextlib
import json
import os
import socket
import subprocess
import zlib

import httpx
import pytest

from lockstep_servers.protocol import SUBSCRIPTION_ID
from tests.servers.harness import WITH_TASKS, initialize, request, routing_headers
from tests.support import LOCKSTEP, json_report, lockstep

DISCOVER = request("server/discover")


@contextlib.contextmanager
def serving(*arguments):
    command = [*LOCKSTEP, "serve", *map(str, arguments), "--http", "0"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with httpx.Client(
                base_url=url.removesuffix("mcp"), trust_env=False, timeout=60
            ) as http:
                yield http, process
        finally:
            process.terminate()
        assert process.stderr.read() == ""


@pytest.fixture(scope="module")
def library():
    with serving("--all") as (http, _):
        yield http


def post(http, path, message, **headers):
    return http.post(path, json=message, headers=routing_headers(message) | headers)


def stream(http, path, message):
    return http.stream("POST", path, json=message, headers=routing_headers(message))


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_stdio_answers_what_was_sent_before_the_input_ended(tmp_path, source):
    slow = request("tools/call", 2, name="slow_progress", arguments={"seconds": 0.02})
    path = tmp_path / "input"
    path.write_text(f"{json.dumps(slow)}\n{json.dumps(DISCOVER)}")
    with path.open() as file:
        given = {"stdin": file} if source == "file" else {"input": file.read()}
        done = lockstep("serve", "modern", "--stdio", **given)
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(json.loads(line)["id"] for line in done.stdout.splitlines()) == [1, 2]


def test_stdio_survives_pipes_that_were_left_non_blocking():
    (stdin, requests), (replies, stdout) = os.pipe(), os.pipe()
    os.set_blocking(stdin, False)
    os.set_blocking(stdout, False)
    words = "x" * 2**21  # Many times what a pipe holds.
    echo = request("tools/call", name="echo", arguments={"text": words})
    with subprocess.Popen([*LOCKSTEP, "serve", "modern", "--stdio"], stdin=stdin, stdout=stdout):
        os.close(stdin)
        os.close(stdout)
        with os.fdopen(requests, "w") as writer, os.fdopen(replies) as reader:
            for _ in range(2):
                print(json.dumps(echo), file=writer, flush=True)
                assert json.loads(reader.readline())["result"]["content"][0]["text"] == words


def test_a_signal_reaches_a_stdio_server_that_waits_for_input():
    listen = request("subscriptions/listen", "l", notifications={})
    with subprocess.Popen(
        [*LOCKSTEP, "serve", "modern", "--stdio"], stdin=-1, stdout=-1
    ) as process:
        os.write(process.stdin.fileno(), json.dumps(listen).encode() + b"\n")
        assert b"acknowledged" in process.stdout.readline()
        process.terminate()
        assert json.loads(process.stdout.readline())["id"] == "l"
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["modern"], "either --stdio or --http"),
        (["--all", "--stdio"], "--all needs --http"),
        (["modern+ping-serve", "--stdio"], "the nearest is 'ping-served'"),
        (["modern", "--stdio", "--record", "no/such/folder"], "cannot write"),
    ],
)
def test_wrong_usage(arguments, message):
    done = lockstep("serve", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_port_in_use_is_named(library):
    done = lockstep("serve", "modern", "--http", library.base_url.port)
    assert done.returncode == 2
    assert f"port {library.base_url.port}" in done.stderr


def test_fixtures_can_be_searched():
    _, listed = json_report("fixtures", "mcp006")
    assert "modern+ping-served" in [row["fixture"] for row in listed["fixtures"]]
    assert "modern+sse-replies (http only)" in lockstep("fixtures").stdout


def test_a_signal_ends_subscriptions_gracefully():
    listen = request("subscriptions/listen", "l", notifications={})
    with serving("modern") as (http, process), stream(http, "mcp", listen) as response:
        process.terminate()
        last = json.loads(response.read().rpartition(b"data: ")[2])
    assert last["result"]["_meta"][SUBSCRIPTION_ID] == "l"


def test_a_recording_has_the_traffic_and_no_secrets(tmp_path):
    path, token = tmp_path / "traffic.jsonl", "sesame-0123456789"
    with serving("dual", "--record", path) as (http, _):
        echo = request(
            "tools/call", name="echo", arguments={"text": f"is {token}", "password": 77123}
        )
        post(http, f"mcp?key={token}", echo, authorization=f"Bearer {token}")
        job = post(http, "mcp", request("tools/call", 2, WITH_TASKS, name="failing_job"))
        task = job.json()["result"]["taskId"]
        post(http, "mcp", request("tasks/get", 3, WITH_TASKS, taskId=task))
        session = http.post("mcp", json=initialize()).headers["mcp-session-id"]
        http.post("mcp", content="{never-parsed")
    text = path.read_text()
    assert not any(
        secret in text for secret in (token, '"password":77123', task, session, "never-parsed")
    )
    first = [line for line in map(json.loads, text.splitlines()) if line["exchange"] == 1]
    assert [line["direction"] for line in first] == ["in", "in", "out", "out"]
    fingerprint = first[0]["http"]["headers"]["authorization"]
    assert first[2]["message"]["result"]["content"][0]["text"] == f"is {fingerprint}"


def test_the_library_serves_what_its_index_lists(library, tmp_path):
    urls = {row["name"]: row["url"] for row in library.get("index.json").json()["fixtures"]}
    assert urls["ping-served"] in library.get("/").text
    assert post(library, urls["ping-served"], request("ping")).status_code == 200
    assert post(library, urls["modern"], request("ping")).status_code == 404
    assert "nearest is 'dual'" in post(library, "duel/mcp", DISCOVER).text
    assert library.get("pyproject.toml/mcp").text == "Not Found"


def test_an_offer_to_upgrade_is_ignored(library):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AA"}
    assert "result" in post(library, "modern/mcp", DISCOVER, **offer).json()


def test_headers_are_limited(library):
    with socket.create_connection(("127.0.0.1", library.base_url.port)) as connection:
        connection.sendall(b"POST /modern/mcp HTTP/1.1\r\nx: ".ljust(2**20 + 1, b"a"))
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_the_old_transport_answers_on_its_stream(library):
    with library.stream("GET", "modern+http-sse-transport/mcp") as response:
        data = (line[6:] for line in response.iter_lines() if line.startswith("data: "))
        assert library.post(next(data), json=initialize("2024-11-05")).status_code == 202
        assert json.loads(next(data))["result"]["protocolVersion"] == "2024-11-05"


def test_hostile_targets_do_their_worst_and_spare_the_library(library):
    with pytest.raises(httpx.ReadError):
        post(library, "modern+resets-connection/mcp", DISCOVER)
    with pytest.raises(httpx.RemoteProtocolError):
        post(library, "modern+exits-at-once/mcp", DISCOVER)
    with stream(library, "modern+compression-bomb/mcp", DISCOVER) as response:
        unpacker, chunks, size = zlib.decompressobj(31), response.iter_raw(1024), 0
        for _ in range(8):
            size += len(unpacker.decompress(next(chunks)))
    assert size > 5_000_000
    with pytest.raises(RecursionError):
        post(library, "modern+nests-deeply/mcp", DISCOVER).json()
    leaked = post(library, "modern+echoes-credentials/mcp", request("x"), authorization="made-up")
    assert "made-up" in leaked.json()["error"]["message"]
    statuses = [post(library, "modern+rate-limited/mcp", DISCOVER).status_code for _ in range(21)]
    assert statuses == [200] * 20 + [429]


def test_a_target_that_floods_a_full_pipe_still_ends_on_a_signal():
    command = [*LOCKSTEP, "serve", "modern+endless-reply", "--stdio"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, bufsize=0) as process:
        process.stdin.write(json.dumps(DISCOVER).encode() + b"\n")
        assert process.stdout.read(1) == b"{"
        process.terminate()
        assert process.wait(60) == 1
