"""What a run tells its user. Everything here is already masked, and safe to write anywhere."""

from typing import Any, Literal

from msgspec import Struct

Severity = Literal["error", "warning", "note"]
Owner = Literal["sdk", "application", "auth-server"]
Status = Literal["pass", "fail", "skip", "inconclusive"]


class Record(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """A part of the JSON report. A field at its default is left out."""


class RequestRecord(Record, frozen=True, kw_only=True):
    body: str
    method: str | None = None
    url: str | None = None
    headers: list[tuple[str, str]] | None = None


class ResponseRecord(Record, frozen=True, kw_only=True):
    summary: str
    """The outcome in a few words, such as "HTTP 400, error -32020" or "no answer"."""
    body: str
    """The HTTP body, or the lines on stdout."""
    status: int | None = None
    headers: list[tuple[str, str]] | None = None


class Evidence(Record, frozen=True, kw_only=True):
    request: RequestRecord
    response: ResponseRecord


class Finding(Record, frozen=True, kw_only=True):
    rule_id: str
    name: str
    severity: Severity
    remediation: Owner
    title: str
    observed: str
    expected: str
    fix: str
    spec_ref: str
    requirements: list[str]
    evidence: list[Evidence]
    reproduce: str
    cause: str | None = None
    """Tells apart the findings of one rule in `diff`. It is the same from run to run."""
    count: int | None = None
    case: dict[str, Any] | None = None
    reference: list[Evidence] | None = None
    """The reference's side of `evidence`, step for step."""
    baselined: str | None = None
    """The reason in the baseline entry that excuses this finding; it may be empty."""


class RuleResult(Record, frozen=True, kw_only=True):
    rule_id: str
    name: str
    status: Status
    reason: str
    requirements: list[str]
