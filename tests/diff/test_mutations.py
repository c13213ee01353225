import itertools
import os
import random

import pytest

from lockstep_checker.request import Request
from lockstep_checker.surface import Surface
from lockstep_diff.mutation import Edit
from lockstep_diff.mutations import MUTATIONS
from lockstep_diff.recipe import Base, Move

CALL = Base("tools/call", {"name": "echo", "arguments": {"text": 'é\n"\\'}})
COMBINATIONS = int(os.environ.get("COMBINATIONS", "1000"))


def edits_for(surface):
    suiting = [each for each in MUTATIONS if each.suits(surface) and each.fits(CALL.method)]
    return [[Edit(each, value) for value in each.values] for each in suiting]


def read(surface, *edits):
    return Request(Move(CALL, edits).step(surface, 1).sent, surface)


def test_any_spelling_can_follow_any_other():
    surface = Surface("stdio", "2026-07-28", era="modern")
    spellings = [edit for each in edits_for(surface) for edit in each if edit.mutation.is_last]
    small = [edit for edit in spellings if len(read(surface, edit).sent.body) < 2000]
    kinds = {read(surface, *pair).kind.name for pair in itertools.permutations(small, 2)}
    assert {"REQUEST", "NOT_JSON", "BLANK"} <= kinds


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_any_mutations_combine(transport):
    surface, chance = Surface(transport, "2026-07-28", era="modern"), random.Random(1)
    edits = edits_for(surface)
    kinds = {
        read(surface, *map(chance.choice, chance.sample(edits, 4))).kind.name
        for _ in range(COMBINATIONS)
    }
    assert {"REQUEST", "NOT_JSON", "INVALID"} <= kinds


def test_no_spelling_takes_a_body_past_the_stated_size():
    surface = Surface("stdio", "2026-07-28", era="modern")
    edits = [edit for each in edits_for(surface) for edit in each]
    largest = max(edits, key=lambda edit: len(edit.value) if isinstance(edit.value, str) else 0)
    spellings = [edit for edit in edits if edit.mutation.is_last]
    assert 1_200_000 < max(len(read(surface, largest, e).sent.body) for e in spellings) < 1_300_000
