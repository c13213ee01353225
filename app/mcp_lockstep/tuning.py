"""Settings for a process that is wholly ours. The library leaves its caller's alone."""

import gc


def collect_seldom(objects: int = 20_000) -> None:
    """Traffic is many small objects in few cycles; the default spends a fifth of a run on them."""
    gc.set_threshold(objects, 10, 5)
