"""Values drawn by Hypothesis, in a process of its own.

There it cannot hold up the search, write to the user's folder, or pick up the constants of the
user's modules, which `st.text()` would then send to the target.
"""

import asyncio
import itertools
import json
import os
import sys
import tempfile
from subprocess import PIPE
from typing import Any

Drawn = dict[str, list[Any]]

_EXAMPLES_A_BATCH = 20
_ROWS_AN_EXAMPLE = 8
_LONGEST_BATCH = 2**18


class Draws:
    def __init__(self, seed: str) -> None:
        self._seed = seed
        self._process: asyncio.subprocess.Process | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    async def start(self) -> asyncio.StreamReader:
        if self._process is None:
            self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, self._seed),
                stdin=PIPE,
                stdout=PIPE,
                env={**os.environ, "HYPOTHESIS_STORAGE_DIRECTORY": self._folder.name},
                limit=_LONGEST_BATCH,
                start_new_session=True,
            )
        assert self._process.stdout is not None
        return self._process.stdout

    async def take(self) -> Drawn:
        """The next values of each domain."""
        line = await (await self.start()).readline()
        if not line:
            raise RuntimeError("the process that runs Hypothesis has ended")
        assert self._process is not None and self._process.stdin is not None
        self._process.stdin.write(b"\n")  # The next are drawn while these are used.
        drawn: Drawn = json.loads(line)
        return drawn

    async def close(self) -> None:
        if self._process is not None and self._process.returncode is None:
            self._process.kill()
            await self._process.communicate()
        if self._folder is not None:
            self._folder.cleanup()


def _draw(name: str) -> Drawn:
    from hypothesis import HealthCheck, Phase, given, seed, settings
    from hypothesis import strategies as st

    from lockstep_diff import strategies

    domains: dict[str, st.SearchStrategy[Any]] = {
        "text": strategies.texts(),
        "integer": strategies.integers(),
        "json": strategies.json_values(),
        "key": strategies.meta_keys(),
    }
    drawn: Drawn = {domain: [] for domain in domains}

    @seed(name)
    @settings(
        max_examples=_EXAMPLES_A_BATCH,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(st.fixed_dictionaries(domains), min_size=2, max_size=_ROWS_AN_EXAMPLE))
    def collect(rows: list[dict[str, Any]]) -> None:
        for row in rows:
            for domain, value in row.items():
                drawn[domain].append(value)

    collect()
    return drawn


def _serve(name: str) -> None:
    """One batch at once, and one more for each line of input."""
    try:
        for batch in itertools.count():
            if len(line := json.dumps(_draw(f"{name}/{batch}"))) < _LONGEST_BATCH:
                print(line, flush=True)
                if not sys.stdin.readline():
                    return
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1])
