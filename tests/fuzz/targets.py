"""What the fuzzer feeds. An input is a selector byte, a request and a reply, parted by 0x01."""

import asyncio
import contextlib
import json
from functools import cache

from lockstep_checker.judge import Judge
from lockstep_checker.link import Link
from lockstep_checker.request import Request
from lockstep_checker.rules import RULES
from lockstep_checker.settings import Settings
from lockstep_checker.spec import facts
from lockstep_checker.survey import survey
from lockstep_checker.wire.codec import decode_header_value
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.guard import Guard
from lockstep_checker.wire.lines import LineReader
from lockstep_checker.wire.redaction import Redactor
from lockstep_checker.wire.sse import SseParser
from lockstep_diff.case import Case, CaseError
from lockstep_diff.reference import memory_target
from lockstep_servers.fixtures import load
from lockstep_servers.stdio import StdioConnection
from tests.support import ROOT

CONFIG = load("modern+no-deprecated")
WORDS = [
    *(json.dumps(word).encode() for word in sorted(facts.KNOWN_METHODS)),
    *(json.dumps(value).encode() for key, value in vars(facts).items() if key.endswith("_KEY")),
    *(b"null", b"true", b"[]", b"{}", b"1e999", b"-0", b"1.5", b"\\ud800", b'""', b"=?base64?"),
    *(b'"cursor":', b'"name":', b'"uri":', b'"arguments":', b'"requestState":', b'"error":'),
]


@cache
def _loop():
    return asyncio.new_event_loop()


@cache
def _surveyed():
    async def look():
        exchanges = []
        with memory_target(CONFIG, "stdio") as target:
            async with Link(target, Settings(allow_tools=("*",))) as link:
                link.record = exchanges.append
                client = await survey(link)
                for name in link.surface.tools:
                    capabilities = {"elicitation": {}, "extensions": {facts.TASKS_EXTENSION: {}}}
                    await client.call("tools/call", {"name": name}, capabilities)
        return Judge(RULES, link.surface), link.surface, exchanges

    return _loop().run_until_complete(look())


def seeds():
    for exchange in _surveyed()[2]:
        reply = b"\n".join(frame.raw for frame in exchange.frames)
        if len(reply) < 3000:
            yield b"\x02" + exchange.request.sent.body + b"\x01" + reply
            yield b"\x03" + exchange.request.sent.body
    yield b'\x00event: message\r\nid: 1\r\ndata: {"jsonrpc":"2.0"}\r\n\r\n'
    for path in sorted((ROOT / "corpus").rglob("*.json"))[:10]:
        yield b"\x01" + path.read_bytes()


def _parsers(data):
    middle = len(data) // 2
    halves = SseParser()
    assert halves.feed(data[:middle]) + halves.feed(data[middle:]) == SseParser().feed(data)
    lines = LineReader()
    lines.feed(data)
    lines.flush()
    decode_header_value(data.decode("latin-1"))


def _case_file(data):
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return
    with contextlib.suppress(CaseError):
        case = Case.from_json(document)
        assert Case.unpack(case.packed()) == case


def _judged(body, reply):
    judge, surface, _ = _surveyed()
    exchange = Exchange(Request(Sent(body), surface))
    for frame in LineReader().feed(reply + b"\n"):
        exchange.receive(frame)
    exchange.end(Ending.DONE if exchange.response else Ending.SILENT)
    return exchange, judge.judge(exchange)


def _judge_of_any_reply(data):
    body, _, reply = data.partition(b"\x01")
    exchange, _ = _judged(body, reply)
    Redactor().evidence(exchange, None)
    Guard(["echo"]).objection(exchange.request)


def _server_before_the_judge(body):
    """Two independent readings of the specification have to agree on any bytes."""

    async def answer():
        written = []
        connection = StdioConnection(CONFIG, written.append, lambda code: None)
        connection.feed(body + b"\n")
        is_at_work = bool(connection.server.running or connection.server.listeners)
        reply = b"".join(written)
        connection.close()
        await asyncio.sleep(0)
        return reply, is_at_work

    reply, is_at_work = _loop().run_until_complete(answer())
    if not is_at_work and b"\n" not in body:
        broken = _judged(body, reply)[1].broken
        assert not broken, (body, reply, [(rule.code, found.observed) for rule, found in broken])


def exercise(data):
    parts = (_parsers, _case_file, _judge_of_any_reply, _server_before_the_judge)
    if data:
        parts[data[0] % len(parts)](data[1:])
