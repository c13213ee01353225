"""How long a search goes on, and which part of the cases it takes."""

from dataclasses import dataclass, replace

DEFAULT_SECONDS = 20.0


@dataclass(frozen=True)
class Budget:
    """The search ends at whichever limit comes first."""

    examples: int | None = None
    seconds: float | None = None
    seed: int = 0
    shard: tuple[int, int] = (0, 1)
    """Which part of how many, counted from 0."""
    findings: int | None = None

    @property
    def longest(self) -> float:
        return self.seconds or (float("inf") if self.examples else DEFAULT_SECONDS)

    def less(self, cases: int, seconds: float) -> "Budget | None":
        """What is left after so much, if anything."""
        if seconds >= self.longest or (self.examples and cases >= self.examples):
            return None
        examples = self.examples and self.examples - cases
        return replace(self, examples=examples, seconds=self.longest - seconds)
