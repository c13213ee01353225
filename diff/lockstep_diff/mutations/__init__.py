"""Every mutation. Whether one leaves a request valid is for the judge to read off the bytes."""

from lockstep_diff.mutations import envelope, framing, headers, meta, params

MUTATIONS = (
    *envelope.MUTATIONS,
    *meta.MUTATIONS,
    *params.MUTATIONS,
    *headers.MUTATIONS,
    *framing.MUTATIONS,
)
