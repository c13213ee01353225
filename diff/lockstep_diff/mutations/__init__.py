"""Every mutation. Whether one leaves a request valid is for the judge to read off the bytes."""

from typing import Any

from lockstep_checker.wire.codec import ABSENT
from lockstep_diff.mutation import Edit
from lockstep_diff.mutations import envelope, framing, headers, meta, params

MUTATIONS = (
    *envelope.MUTATIONS,
    *meta.MUTATIONS,
    *params.MUTATIONS,
    *headers.MUTATIONS,
    *framing.MUTATIONS,
)
BY_NAME = {mutation.name: mutation for mutation in MUTATIONS}


def edit(name: str, value: Any = ABSENT) -> Edit:
    """With no value, the mutation's plainest."""
    mutation = BY_NAME[name]
    return Edit(mutation, mutation.values[0] if value is ABSENT else value)
