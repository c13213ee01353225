"""Settings for a process that is wholly ours. The library leaves its caller's alone."""

import gc


def collect_seldom() -> None:
    """Traffic is many small objects in few cycles; the default spends a fifth of a run on them."""
    gc.set_threshold(20_000, 10, 5)
