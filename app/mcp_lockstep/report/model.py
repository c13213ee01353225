"""The report of any command. Its JSON form is `schemaVersion` 1."""

from typing import Literal

from lockstep_checker.finding import Evidence, Finding, Owner, Record, RuleResult, Severity

SCHEMA_VERSION = 1

Command = Literal["check", "diff", "replay", "prove", "drill"]
Verdict = Literal["ready", "not-ready", "unreachable", "incomplete"]


class Tool(Record, frozen=True, kw_only=True):
    name: str
    version: str


class Summary(Record, frozen=True, kw_only=True):
    checks: int
    errors: int
    warnings: int
    notes: int
    sdk_errors: int
    application_errors: int
    auth_server_errors: int


class Difference(Record, frozen=True, kw_only=True):
    """One way in which the two servers differ, both within their rights."""

    name: str
    reason: str
    count: int
    target: Evidence
    reference: Evidence


class Coverage(Record, frozen=True, kw_only=True):
    """How many cases of a `diff` had each method, mutation and outcome."""

    methods: dict[str, int]
    mutations: dict[str, int]
    outcomes: dict[str, int]


class CaseResult(Record, frozen=True, kw_only=True):
    path: str
    status: Literal["pass", "fail", "skip"]
    reason: str


class MatrixRow(Record, frozen=True, kw_only=True):
    """One fixture of a `prove` run: the rules that it declares, and those that fired."""

    fixture: str
    kind: Literal["base", "fault", "variant"]
    transport: str
    expected: list[str]
    fired: list[str]
    status: Literal["pass", "fail", "skip"]
    reason: str


class Score(Record, frozen=True, kw_only=True):
    """How another checker did in `prove --checker`."""

    caught: int
    missed: int
    false_alarms: int
    quiet: int


class TimelineEntry(Record, frozen=True, kw_only=True):
    at_ms: int
    replica: str
    action: str
    outcome: str


class DrillStep(Record, frozen=True, kw_only=True):
    name: str
    status: Literal["pass", "fail", "skip"]
    basis: Literal["protocol", "design"]
    """Whether the specification asks for the property, or only good design does."""
    reason: str
    evidence: list[TimelineEntry]
    fix: str | None = None


class RuleEntry(Record, frozen=True, kw_only=True):
    """One row of `check --list-rules`."""

    rule_id: str
    name: str
    title: str
    severity: Severity
    remediation: Owner
    transports: list[str]
    requirements: list[str]
    proved_by: list[str]


class Report(Record, frozen=True, kw_only=True):
    schema_version: int
    tool: Tool
    command: Command
    target: str
    transport: str
    era: Literal["modern", "dual", "legacy"] | None
    target_revision: str
    started_at: str
    duration_ms: int
    ready: bool
    verdict: Verdict
    summary: Summary
    findings: list[Finding]
    problems: list[str] | None = None
    """Why the run is unreachable or incomplete."""
    stderr: str | None = None
    """The end of what an unreachable or dead server wrote there."""
    stale: list[str] | None = None
    """Baseline entries that this run shows to be fixed."""
    # check
    results: list[RuleResult] | None = None
    # diff
    seed: int | None = None
    cases: int | None = None
    differences: list[Difference] | None = None
    flaky: list[Finding] | None = None
    coverage: Coverage | None = None
    cleared: list[str] | None = None
    """Causes whose saved cases were run again and no longer fail."""
    # replay
    replayed: list[CaseResult] | None = None
    # prove
    matrix: list[MatrixRow] | None = None
    requirements_proved: list[str] | None = None
    score: Score | None = None
    # drill
    steps: list[DrillStep] | None = None
