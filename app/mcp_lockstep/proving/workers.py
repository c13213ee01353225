"""Spreads the built-in matrix over the cores. A worker is this module, run as a program."""

import asyncio
import sys
from collections.abc import Callable, Sequence

import msgspec

from lockstep_checker.target import StdioTarget
from lockstep_checker.wire.process import Process
from mcp_lockstep.proving.subjects import Library, Subject
from mcp_lockstep.report.model import MatrixRow
from mcp_lockstep.tuning import collect_seldom

_MORE_THAN_THE_ROWS_AT_WORK_HOLD = 600_000

Note = Callable[[int, tuple[MatrixRow, list[str]]], None]
_Line = tuple[int, tuple[MatrixRow, list[str]]]


async def in_workers(subjects: Sequence[Subject], count: int, note: Note) -> None:
    # Neighbours alternate between the transports, so they are dealt out in pairs.
    shares = [
        {place: subject for place, subject in enumerate(subjects) if place // 2 % count == turn}
        for turn in range(count)
    ]
    await asyncio.gather(*(_delegate(share, note) for share in shares))


async def _delegate(share: dict[int, Subject], note: Note) -> None:
    output, over = bytearray(), asyncio.Event()

    def read(chunk: bytes) -> None:
        *lines, rest = (output + chunk).split(b"\n")
        output[:] = rest
        for line in lines:
            note(*msgspec.json.decode(line, type=_Line))

    command = StdioTarget((sys.executable, "-P", "-m", __name__))
    worker = await Process.start(command, read, lambda _: over.set())
    try:
        worker.write(msgspec.json.encode(share))
        worker.close_input()
        await over.wait()
    finally:
        await worker.stop()


def _work() -> None:
    from lockstep_checker.rules import RULES
    from mcp_lockstep.loop import run
    from mcp_lockstep.proving.matrix import prove_each

    def note(place: int, proof: tuple[MatrixRow, list[str]]) -> None:
        sys.stdout.buffer.write(msgspec.json.encode((place, proof)) + b"\n")
        sys.stdout.flush()

    collect_seldom(_MORE_THAN_THE_ROWS_AT_WORK_HOLD)
    share = msgspec.json.decode(sys.stdin.buffer.read(), type=dict[int, Subject])
    run(prove_each(Library(RULES), share, note))


if __name__ == "__main__":
    _work()
