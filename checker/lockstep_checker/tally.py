"""Gathers verdicts, and turns them into one finding and one result for each rule."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from lockstep_checker.finding import Finding, RuleResult, Status
from lockstep_checker.judge import Judgement, completed
from lockstep_checker.link import Link
from lockstep_checker.rule import Breach, Inconclusive, Rule, Skip, Verdict
from lockstep_checker.settings import Settings
from lockstep_checker.spec.facts import MODERN_VERSION
from lockstep_checker.spec.legacy import link_in
from lockstep_checker.spec.requirements import SITE, requirements
from lockstep_checker.wire.codec import dump

_MOST_SHOWN = 3
_SEVERITY_ORDER = ("error", "warning", "note")


class Tally:
    def __init__(self) -> None:
        self.breaches: dict[str, list[Breach]] = defaultdict(list)
        self._doubtful: list[tuple[Rule, Breach, Judgement]] = []
        self._kept: set[str] = set()
        self._excuses: dict[str, Skip | Inconclusive] = {}

    def add(self, rule: Rule, verdict: Verdict) -> None:
        if verdict is None:
            self._kept.add(rule.code)
        elif isinstance(verdict, Skip | Inconclusive):
            self._excuses.setdefault(rule.code, verdict)
        else:
            self.breaches[rule.code].append(completed(rule, verdict))

    def add_judgement(self, judgement: Judgement) -> None:
        self._kept.update(rule.code for rule in judgement.kept)
        for rule, found in judgement.broken:
            is_by_row = any(row in judgement.defects for row in rule.rows)
            if is_by_row and len(judgement.defects) > 1:
                self._doubtful.append((rule, found, judgement))
            else:
                self.add(rule, found)

    def settle_doubts(self, rules: Sequence[Rule]) -> None:
        """A wrong answer to a request with several defects counts only if nothing explains it."""
        fired = [rule for rule in rules if self.breaches.get(rule.code)]
        for rule, found, judgement in self._doubtful:
            is_explained = any(
                other is not rule
                and (
                    any(row in judgement.defects for row in other.rows)
                    or any(other is also for also, _ in judgement.broken)
                )
                for other in fired
            )
            if not is_explained:
                self.add(rule, found)

    def drop_explained(self, rules: Sequence[Rule]) -> None:
        """One cause, one finding: a probe knows more than the rules that saw its symptoms."""
        fired = [rule for rule in rules if self.breaches.get(rule.code)]
        for rule in fired:
            for cause in fired:
                if cause is not rule and self.breaches[cause.code] and self.breaches[rule.code]:
                    self.breaches[rule.code] = self._not_explained(rule, cause)
                    if not self.breaches[rule.code]:
                        self._excuses[rule.code] = Inconclusive(f"explained by {cause.code}")

    def _not_explained(self, rule: Rule, cause: Rule) -> list[Breach]:
        names = {*rule.yields_to, *(rule.unless if cause.probe else ())}
        if cause.code in names or cause.name in names:
            return []
        cited = {name for found in self.breaches[cause.code] if cause.probe for name in found.cites}
        return [found for found in self.breaches[rule.code] if not set(found.cites) < cited]

    def result(self, rule: Rule, link: Link) -> RuleResult:
        excuse = self._excuses.get(rule.code)
        status: Status
        if breaches := self.breaches.get(rule.code):
            status, reason = "fail", breaches[0].observed
        elif isinstance(excuse, Inconclusive):
            status, reason = "inconclusive", excuse.reason
        elif rule.code in self._kept:
            status, reason = "pass", ""
        elif excuse is None and link.problems:
            status, reason = "inconclusive", "the run was incomplete"
        else:
            status, reason = "skip", excuse.reason if excuse else rule.needs
        return RuleResult(
            rule_id=rule.code,
            name=rule.name,
            status=status,
            reason=link.redactor.text(reason),
            requirements=list(rule.tests),
        )

    def findings(self, rules: Sequence[Rule], link: Link) -> list[Finding]:
        command = f"mcp-lockstep check {target_words(link)} --only"
        found = [
            finding_for(rule, breaches, link, f"{command} {rule.code}")
            for rule in rules
            if (breaches := self.breaches.get(rule.code))
        ]
        return sorted(found, key=lambda f: (_SEVERITY_ORDER.index(f.severity), f.rule_id))


def finding_for(rule: Rule, breaches: Sequence[Breach], link: Link, reproduce: str) -> Finding:
    by_cites = {found.cites: found for found in reversed(breaches)}
    distinct = {found.observed: found for found in (breaches[0], *by_cites.values(), *breaches)}
    shown = [
        next(f for f in breaches if f.observed == text) for text in list(distinct)[:_MOST_SHOWN]
    ]
    observed = " ".join(found.observed for found in shown)
    if len(distinct) > len(shown):
        observed += f" ({len(distinct) - len(shown)} more like these.)"
    cited = list(dict.fromkeys(name for found in breaches for name in found.cites))
    known = [requirements()[name] for name in cited if name in requirements()]
    expected = [row.text for row in known[:2]]
    if breaches[0].allowed:
        expected.append(f"Allowed here: {breaches[0].allowed}.")
    source = known[0].link if known else f"{SITE}/specification/{MODERN_VERSION}"
    if link.surface.revision != MODERN_VERSION:
        source = link_in(source, link.surface.legacy_version)
    exchanges = dict.fromkeys(exchange for found in shown for exchange in found.evidence)
    for exchange in exchanges:
        link.redactor.learn(exchange)
    return Finding(
        rule_id=rule.code,
        name=rule.name,
        severity=rule.severity,
        remediation=rule.owner,
        title=rule.title,
        observed=link.redactor.text(observed),
        expected=" ".join(expected),
        fix=rule.fix,
        spec_ref=source,
        requirements=[] if rule.severity == "note" else cited,
        evidence=[link.evidence(exchange) for exchange in exchanges],
        reproduce=reproduce,
    )


def target_words(link: Link) -> str:
    """The part of a reproduce command that reaches the same target in the same way."""
    settings, default = link.settings, Settings()
    words: list[str] = []
    if settings.revision != default.revision:
        words += ["--revision", settings.revision]
    if settings.timeout != default.timeout:
        words += ["--timeout", str(round(settings.timeout * 1000))]
    if settings.start_timeout is not None:
        words += ["--start-timeout", str(round(settings.start_timeout * 1000))]
    for glob in settings.allow_tools:
        words += ["--allow-tool", glob]
    for name, arguments in settings.tool_arguments.items():
        words += ["--tool-args", f"{name}={dump(dict(arguments)).decode()}"]
    if not settings.reads:
        words.append("--no-reads")
    for name in settings.tokens.private:
        words += ["--private", name]
    if settings.tokens.client:
        words += ["--oauth-client", *settings.tokens.client]
    return f"{link.target.arguments} {link.redactor.text(shlex.join(words))}".strip()
