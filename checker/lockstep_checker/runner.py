"""`check`: survey the target, play each rule's scenarios, then judge all the traffic."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field

from lockstep_checker.client.base import rendered
from lockstep_checker.draft import Draft
from lockstep_checker.drift import excuse_drift
from lockstep_checker.finding import Finding, RuleResult
from lockstep_checker.judge import Judge, applies
from lockstep_checker.link import Link
from lockstep_checker.request import Kind, Request
from lockstep_checker.rule import Inconclusive, Rule, Skip, Stage, Witnesses
from lockstep_checker.rules import RULES
from lockstep_checker.rules.tool_traffic import SCENARIOS
from lockstep_checker.run import Run
from lockstep_checker.settings import Settings
from lockstep_checker.surface import ServerEra
from lockstep_checker.survey import UnreachableError, survey
from lockstep_checker.tally import Tally
from lockstep_checker.target import Target
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.footprint import Footprint

FATALITY_LIMITS = {Ending.HUNG: 3, Ending.DIED: 25}


@dataclass(frozen=True)
class CheckResult:
    label: str
    """The target's label, masked."""
    era: ServerEra | None = None
    findings: list[Finding] = field(default_factory=list)
    results: list[RuleResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why the run is incomplete, or the target unreachable."""
    is_unreachable: bool = False
    stderr: str = ""


async def run_check(target: Target, settings: Settings, rules: Sequence[Rule]) -> CheckResult:
    """Check a target by the given rules, which may include the caller's own."""
    link = Link(target, settings)
    link.fatality_limits, link.footprint = FATALITY_LIMITS, Footprint()
    link.look_back = 256
    exchanges: list[Exchange] = []
    link.record = exchanges.append
    tally = Tally()
    try:
        async with link:
            run = Run(link, await survey(link), exchanges)
            await _Check(run, rules, tally).play()
    except UnreachableError as error:
        problem = link.redactor.text(f"no MCP answer came: {error}")
        return CheckResult(link.label, problems=[problem], is_unreachable=True, stderr=link.stderr)
    finally:
        while exchanges:  # Or the traffic waits in cycles for the garbage collector.
            exchanges.pop().on_message = None
    return CheckResult(
        label=link.label,
        era=link.surface.era,
        findings=tally.findings(rules, link),
        results=[tally.result(rule, link) for rule in rules],
        problems=list(link.problems),
        stderr=link.stderr if link.fatalities or link.problems else "",
    )


class _Check:
    def __init__(self, run: Run, rules: Sequence[Rule], tally: Tally) -> None:
        self._run, self._tally = run, tally
        built_in = {rule.code for rule in RULES}
        self._all = [*RULES, *(rule for rule in rules if rule.code not in built_in)]
        self._rules = []
        for rule in rules:
            if reason := applies(rule, run.surface):
                tally.add(rule, Skip(reason))
            else:
                self._rules.append(rule)
        self._witnessed: set[Witnesses] = set()

    async def play(self) -> None:
        run = self._run
        # Gates run even when they are not selected, since they say whether the rest can.
        gates = [r for r in self._all if r.stage is Stage.GATE and not applies(r, run.surface)]
        await self._play_stage([] if run.link.is_lost else gates)
        await self._play_stage([rule for rule in self._rules if rule.stage is Stage.OUTSIDE])
        if reason := self._why_shut_out(gates):
            for rule in self._rules:
                if rule.stage >= Stage.PLAIN:
                    self._tally.add(rule, Inconclusive(reason))
            self._tally.drop_explained(self._rules)
            told = [rule for rule in gates if rule in self._rules and rule.severity == "error"]
            if not any(self._tally.breaches.get(rule.code) for rule in told):
                run.link.complain(reason)
            return
        for stage in (Stage.PLAIN, Stage.CALLS, Stage.LAST):
            playing = [self._play_stage([rule for rule in self._rules if rule.stage is stage])]
            if stage is Stage.CALLS:
                playing.append(self._guarded("a tool call", self._call_tools()))
            await asyncio.gather(*playing)
        await self._guarded("the second look", excuse_drift(run.client, list(run.exchanges)))
        await asyncio.gather(*(client.drain() for client in run.clients))
        await self._guarded("the judge", self._judge_traffic())
        self._tally.settle_doubts(self._all)
        self._tally.drop_explained(self._rules)

    def _why_shut_out(self, gates: list[Rule]) -> str | None:
        surface, link = self._run.surface, self._run.link
        if surface.challenge is not None:
            link.complain("not checked: the server wants credentials; give them with --header")
            return next(iter(link.problems))
        if link.is_lost and not surface.listings:
            return next(iter(link.problems))
        fired = [r for r in gates if r.severity == "error" and self._tally.breaches.get(r.code)]
        is_usable = surface.is_migrating or surface.serves_a_list
        is_spoilt = any(rule.name == "session-spoils-modern" for rule in fired)
        if fired and (surface.era is None or not is_usable or is_spoilt):
            return f"nothing else can be checked until {fired[0].code} is fixed"
        if surface.era is None:
            first = surface.discover
            return (
                f"the server serves neither era: server/discover got {first and first.describe()}"
            )
        return None

    async def _play_stage(self, rules: list[Rule]) -> None:
        await asyncio.gather(*(self._guarded(rule.code, self._play_rule(rule)) for rule in rules))

    async def _call_tools(self) -> None:
        """Any rule may find something in a tool's answers, so these run whatever is selected."""
        if self._run.allowed_tools and not self._run.surface.is_migrating:
            await asyncio.gather(*map(self._run.once, SCENARIOS))

    async def _guarded(self, name: str, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self._run.link.complain_of_crash(name, error)

    async def _play_rule(self, rule: Rule) -> None:
        run = self._run
        rows = () if run.surface.is_migrating else rule.rows
        named = dict.fromkeys([rule.witnesses, *(row.witnesses for row in rows)])
        makers = [maker for maker in named if maker and maker not in self._witnessed]
        self._witnessed.update(makers)
        await asyncio.gather(
            *(self._witness(message) for maker in makers for message in maker(run)),
            *(run.once(scenario) for scenario in rule.traffic),
        )
        if rule.probe is not None:
            async for verdict in rule.probe(run):
                self._tally.add(rule, verdict)

    async def _witness(self, message: Draft | Sent) -> None:
        client = self._run.client
        if Request(rendered(message), client.surface).kind in (Kind.NOT_JSON, Kind.INVALID):
            # Behind the other witnesses, for whose answers a late error with no id could pass.
            await asyncio.sleep(0)
        exchange = await client.send(message, hasty=True)
        if exchange.response is None and exchange.has_answer():
            await client.cancel(exchange)

    async def _judge_traffic(self) -> None:
        judge = Judge(self._all, self._run.surface)
        for exchange in self._run.exchanges:
            self._tally.add_judgement(judge.judge(exchange))
