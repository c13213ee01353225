"""No rule trusts the shape of what a server sends."""

import asyncio
import os
import random

import pytest

from lockstep_checker.rules import RULES
from lockstep_checker.runner import run_check
from lockstep_checker.settings import Settings
from lockstep_diff.reference import memory_target
from lockstep_servers.declaration import hostile
from lockstep_servers.fixtures import extend, load
from lockstep_servers.seams import on_send

JUNK = [None, True, 0, -1, 1.5, 10**400, "", "x", "\ud800", [], [None], [[]], [{}], {}, {"a": {}}]
ROUNDS = int(os.environ.get("MANGLED_ROUNDS", "1"))
SETUPS = [
    ("modern", "http", "2026-07-28"),
    ("modern", "stdio", "2026-07-28"),
    ("legacy", "http", "2026-07-28"),
    ("legacy", "http", "2025-11-25"),
]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mangler(seed):
    chance = random.Random(seed)

    def mangle(call, message):
        for part in ("result", "error", "params"):
            for holder, key in list(places(message.get(part, {}))):
                if chance.random() < 0.03:
                    holder[key] = chance.choice(JUNK)

    return hostile("mangler", "Puts junk in place of some values.", on_send(mangle))


@pytest.mark.parametrize(("base", "transport", "revision"), SETUPS)
def test_no_rule_crashes(base, transport, revision):
    async def problems(seed):
        settings = Settings(timeout=1, revision=revision, allow_tools=("*",))
        with memory_target(extend(load(base), mangler(seed)), transport) as target:
            return (await run_check(target, settings, RULES)).problems

    async def rounds():
        return [
            await asyncio.gather(*(problems(6 * r + n) for n in range(6))) for r in range(ROUNDS)
        ]

    found = {problem for batch in asyncio.run(rounds()) for run in batch for problem in run}
    assert [problem for problem in found if "crashed" in problem] == []
