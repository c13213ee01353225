"""Clocks, and the barest clients that can be written in Python."""

import itertools
import json
import os
import re
import selectors
import socket
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

_IDS = itertools.count(1)
_BODY = (
    b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo",'
    b'"arguments":{"text":"call %d"},"_meta":{"io.modelcontextprotocol/protocolVersion":'
    b'"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}'
)
_HEAD = (
    b"POST /mcp HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n"
    b"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2026-07-28\r\n"
    b"Mcp-Method: tools/call\r\nMcp-Name: echo\r\nContent-Length: %d\r\n\r\n"
)
_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")


@dataclass(frozen=True)
class Ran:
    seconds: float
    megabytes: float
    stdout: bytes

    @property
    def report(self):
        return json.loads(self.stdout)


@dataclass(frozen=True)
class Load:
    rate: float
    cpu_microseconds: float  # The server's, for one request.


def run(*command, cwd=None):
    started = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=cwd
    ) as process:
        stdout = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return Ran(time.perf_counter() - started, usage.ru_maxrss / 1024, stdout)


def median_run(*command, times=5, cwd=None):
    return sorted((run(*command, cwd=cwd) for _ in range(times)), key=lambda r: r.seconds)[
        times // 2
    ]


def _body():
    """No two requests are alike, so that nothing can be cached."""
    number = next(_IDS)
    return _BODY % (number, number)


def _is_whole(reply):
    head, gap, body = reply.partition(b"\r\n\r\n")
    length = _LENGTH.search(head)
    return bool(gap) and (len(body) >= int(length[1]) if length else body.endswith(b"0\r\n\r\n"))


def http_rate(url, connections=1, seconds=3.0):
    """Calls of `echo` a second, with one in flight on each connection."""
    address = urlsplit(url)

    def ask(connection):
        body = _body()
        connection.sendall(_HEAD % (address.netloc.encode(), len(body)) + body)

    with selectors.DefaultSelector() as selector:
        for _ in range(connections):
            connection = socket.create_connection((address.hostname, address.port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(connection, selectors.EVENT_READ, bytearray())
            ask(connection)
        answers, warm = 0, time.perf_counter() + 1
        while (now := time.perf_counter()) < warm + seconds:
            for key, _ in selector.select(1):
                key.data.extend(key.fileobj.recv(65536))
                if _is_whole(key.data):
                    assert b"call " in key.data, bytes(key.data)
                    answers += now >= warm
                    key.data.clear()
                    ask(key.fileobj)
        for key in list(selector.get_map().values()):
            key.fileobj.close()
    return answers / seconds


def _piped(command):
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def _round_trip(process):
    os.write(process.stdin.fileno(), _body() + b"\n")
    line = process.stdout.readline()
    assert b"call " in line, line


def _keep_in_flight(process, count, seconds):
    """Sends a request for each answer until the time is up, and returns how many there were."""
    answers, unsent, partial, end = 0, count, b"", time.perf_counter() + seconds
    while (is_open := time.perf_counter() < end) or unsent < count:
        if is_open and unsent:
            os.write(process.stdin.fileno(), b"".join([_body() + b"\n" for _ in range(unsent)]))
            unsent = 0
        data = process.stdout.read1()
        assert data, "the server has exited"
        *lines, partial = (partial + data).split(b"\n")
        for line in lines:
            assert b"call " in line, line
        answers, unsent = answers + len(lines), unsent + len(lines)
    return answers


def _cpu_seconds(process):
    """User and system time, of all its threads."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stdio_load(command, in_flight=1, seconds=3.0):
    with _piped(command) as process:
        _round_trip(process)
        _keep_in_flight(process, in_flight, seconds=1)
        cpu, started = _cpu_seconds(process), time.perf_counter()
        answers = _keep_in_flight(process, in_flight, seconds)
        cpu, elapsed = _cpu_seconds(process) - cpu, time.perf_counter() - started
        process.kill()
    return Load(answers / elapsed, cpu / answers * 1e6)


def stdio_rate(command):
    return stdio_load(command).rate


def start_time(command, times=5):
    """From starting a stdio server to its first answer."""
    samples = []
    for _ in range(times):
        started = time.perf_counter()
        with _piped(command) as process:
            _round_trip(process)
            samples.append(time.perf_counter() - started)
            process.kill()
    return statistics.median(samples)
