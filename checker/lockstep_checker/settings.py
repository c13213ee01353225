"""How to talk to a target. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lockstep_checker.spec.facts import MODERN_VERSION


@dataclass(frozen=True)
class Tokens:
    """Bearer tokens for the rules that need more than the target's own credentials."""

    other_user: str | None = None
    """As good as the main token, but for another user."""
    expired: str | None = None
    wrong_audience: str | None = None
    """Good for another resource, from the same issuer."""
    low_scope: str | None = None
    """For the same user, with too little scope for some operation."""


@dataclass(frozen=True)
class Settings:
    timeout: float = 10.0
    start_timeout: float | None = None
    """For the first answer; three times `timeout` if not given."""
    revision: str = MODERN_VERSION
    allow_tools: tuple[str, ...] = ()
    """Globs for the tools that may run."""
    tool_arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Arguments by tool name, in place of those made from its schema."""
    reads: bool = True
    """Whether a few listed resources and prompts may be read."""
    rate: float | None = None
    """The most HTTP requests a second."""
    tokens: Tokens = Tokens()

    @property
    def first_answer_timeout(self) -> float:
        return 3 * self.timeout if self.start_timeout is None else self.start_timeout
