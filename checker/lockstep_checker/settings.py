"""How to talk to a target. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lockstep_checker.spec.facts import MODERN_VERSION


@dataclass(frozen=True)
class Tokens:
    """What some authorization rules need, besides the target's own credentials."""

    other_user: str | None = None
    """As good as the main token, but for another user."""
    expired: str | None = None
    wrong_audience: str | None = None
    """Good for another resource, from the same issuer."""
    low_scope: str | None = None
    """For the same user, with too little scope for some operation."""
    mid_scope: str | None = None
    """With the scopes of `low_scope` and more, but still too little for some operation."""
    broad_scope: str | None = None
    """With only a broader scope, which implies those of the main token."""
    uppercase_audience: str | None = None
    """As good as the main token, but asked for with the resource's scheme and host in capitals."""
    private: tuple[str, ...] = ()
    """Tools, prompts and resource URIs that the main user may use, and `other_user` may not."""
    client: tuple[str, str] | None = None
    """The id and a redirect URI of a client that the authorization server knows."""

    @property
    def secrets(self) -> list[str]:
        return [value for value in vars(self).values() if isinstance(value, str) and value]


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
