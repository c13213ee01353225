"""The one judge: given an exchange, says which rules it kept and which it broke."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from lockstep_checker.latitude import Latitude, latitudes_of
from lockstep_checker.outcome import (
    ANYTHING,
    HANDLED,
    RESULT,
    Outcome,
    error,
    is_client_error,
    is_throttled,
)
from lockstep_checker.request import Kind, Request
from lockstep_checker.rule import (
    ANY_ROW,
    ASIDES,
    BODILESS,
    ERRORS,
    EXCHANGES,
    RESULTS,
    SEQUELS,
    STREAMS,
    Breach,
    Row,
    Rule,
    Verdict,
    Watch,
    asking,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import Era
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.oddities import Oddity

_REMEMBERED_RESULTS = 4
_MOST_BREACHES = 20
_LARGE = 2**18
_ASKING = {method: asking(method) for method in (*facts.KNOWN_METHODS, facts.CANCELLED)}
_ONLY_LARGE = frozenset({Oddity.LONG, Oddity.DEEP, Oddity.BIG_NUMBER})
_SERVED_OR_SHORT_OF_CAPABILITIES = RESULT | error(facts.MISSING_CAPABILITY)
_SERVED_OR_NOT_OFFERED = RESULT | error(facts.METHOD_NOT_FOUND)

Judged = list[tuple[Rule, Verdict]]
Rows = list[tuple[Rule, Row]]


@dataclass
class Judgement:
    kept: list[Rule] = field(default_factory=list)
    """The rules that it is the first exchange to keep."""
    broken: list[tuple[Rule, Breach]] = field(default_factory=list)
    defects: list[Row] = field(default_factory=list)
    """What was wrong with the request."""


def applies(rule: Rule, surface: Surface) -> str | None:
    """Why a rule is not for this server, if it is not."""
    if surface.is_migrating:
        if rule.migration is None:
            return f"the server is legacy; --revision {facts.LEGACY_VERSION} runs that revision"
    elif Era(surface.revision) not in rule.eras:
        return f"not a rule of {surface.revision}"
    elif surface.speaks_legacy and surface.legacy_version < rule.since:
        return f"not a rule of {surface.legacy_version}"
    transport = "http" if surface.transport == "sse" and rule.migration else surface.transport
    if transport not in rule.transports and len(rule.transports) == 1:
        return f"only for {rule.transports[0]}"
    return None


class Judge:
    """Give it every rule, whatever the user selected: one row's answer may excuse another's."""

    def __init__(self, rules: Sequence[Rule], surface: Surface, *, notes_kept: bool = True) -> None:
        """It is quicker if it need not say which rules were kept."""
        self._surface = surface
        self._rules = [rule for rule in rules if applies(rule, surface) is None]
        self._not_yet_kept = {rule.code for rule in self._rules if notes_kept}
        self._watches: dict[tuple[Era, str], list[Rule]] = defaultdict(list)
        for rule in self._rules:
            for era in {Era.LEGACY} if surface.is_migrating else rule.eras:
                for subject in rule.on:
                    self._watches[era, subject].append(rule)
        self._watches_of: dict[tuple[Era, tuple[str, ...]], list[tuple[Rule, Watch]]] = {}
        self._rows: dict[tuple[Era, str, bool], Rows] = {}
        self._results: dict[tuple[Era, str], list[tuple[Json, Judged]]] = defaultdict(list)

    def judge(self, exchange: Exchange) -> Judgement:
        judgement = Judgement()
        if not self._is_ours_to_judge(exchange):
            return judgement
        by_rows = [] if self._surface.is_migrating else self._judge_by_rows(exchange, judgement)
        for rule, verdict in by_rows + self._judge_by_watches(exchange):
            if verdict is None:
                if rule.code in self._not_yet_kept:
                    self._not_yet_kept.remove(rule.code)
                    judgement.kept.append(rule)
            elif isinstance(verdict, str | Breach):
                judgement.broken.append((rule, completed(rule, verdict, exchange)))
        if len(judgement.broken) > 1:
            blamed = next((rule for rule, verdict in by_rows if verdict is not None), None)
            judgement.broken = _one_for_each_cause(judgement.broken, blamed)
        return judgement

    def read(self, request: Request) -> tuple[list[Row], list[Latitude]]:
        """The defects of a request, and the freedoms that a server has in answering it."""
        rows = (row for _, row in self._rows_for(request) if row.allows and row.when(request))
        return list(rows), latitudes_of(request)

    def _is_ours_to_judge(self, exchange: Exchange) -> bool:
        surface, request = self._surface, exchange.request
        if not exchange.is_judged or request.surface is not surface or exchange.status == 401:
            return False
        if exchange.is_explained:
            return False
        if exchange.status == 403 and exchange.header("www-authenticate") is not None:
            return False
        if request.era is Era.UNSETTLED:
            # Over HTTP, a dual-era server gives such a message to its legacy side.
            return surface.speaks_legacy or not request.is_http
        return (request.era is Era.LEGACY) == surface.speaks_legacy

    def _judge_by_watches(self, exchange: Exchange) -> Judged:
        era = exchange.request.era
        verdicts = self._watch(exchange, tuple(_subjects(exchange)))
        result = exchange.result
        if result is None or not exchange.request.is_request:
            return verdicts
        if not exchange.request.oddities <= _ONLY_LARGE:
            return verdicts
        remembered = self._results[era, _known(exchange.request.method)]
        for earlier, of_result in remembered:
            if earlier == result:
                return verdicts + of_result
        is_complete = era is Era.LEGACY or result.get("resultType") not in (
            "input_required",
            "task",
        )
        of_result = self._watch(
            exchange, (RESULTS, _known(exchange.request.method))[: 1 + is_complete]
        )
        older = remembered[: _REMEMBERED_RESULTS - 1] if exchange.size < _LARGE else []
        remembered[:] = [(result, of_result), *older]
        return verdicts + of_result

    def _watch(self, exchange: Exchange, subjects: tuple[str, ...]) -> Judged:
        key = exchange.request.era, subjects
        if (watches := self._watches_of.get(key)) is None:
            rules = (rule for subject in subjects for rule in self._watches[key[0], subject])
            watches = self._watches_of[key] = [(rule, rule.watch) for rule in rules if rule.watch]
        verdicts: Judged = []
        for rule, watch in watches:
            breaches = 0
            for verdict in watch(exchange):
                if verdict is not None:
                    if (breaches := breaches + 1) <= _MOST_BREACHES:
                        verdicts.append((rule, verdict))
                elif rule.code in self._not_yet_kept:
                    verdicts.append((rule, None))
        return verdicts

    def _rows_for(self, request: Request) -> Rows:
        key = request.era, _known(request.method), request.is_request
        if key not in self._rows:
            rows = [
                (rule, row)
                for rule in self._rules
                for row in rule.rows
                if request.era in rule.eras
                and (not row.on or request.method in row.on)
                and (request.is_request or not row.requests_only)
            ]
            self._rows[key] = sorted(rows, key=lambda r: (r[1].blames is ANYTHING, r[1].rank))
        return self._rows[key]

    def _judge_by_rows(self, exchange: Exchange, judgement: Judgement) -> Judged:
        request = exchange.request
        rows = self._rows_for(request)
        defects = [pair for pair in rows if pair[1].allows is not None and pair[1].when(request)]
        judgement.defects = [row for _, row in defects]
        if not _has_reacted(exchange):
            return []
        allowed = [row.allows for row in judgement.defects if row.allows is not None]
        allowed = allowed or [_usual_answer(request)]
        if any(answer.fits(exchange) for answer in allowed):
            untried = [pair for pair in rows if pair[0].code in self._not_yet_kept]
            return [
                (rule, None)
                for rule, row in _present(untried, request, defects)
                if (row.allows.fits(exchange) if row.allows else _got_past(row, exchange, defects))
            ]
        allowed += [latitude.allows for latitude in latitudes_of(request)]
        if any(answer.fits(exchange) for answer in allowed):
            return []
        for rule, row in _suspects(exchange, _present(rows, request, defects), defects):
            names = dict.fromkeys(name for answer in allowed for name in answer.names)
            said = [name for name in names if request.is_http or "HTTP" not in name]
            observed = f"{row.what} got {exchange.describe()}."
            return [(rule, Breach(observed, cites=row.cites, allowed=" or ".join(said)))]
        return []


def completed(rule: Rule, verdict: str | Breach, exchange: Exchange | None = None) -> Breach:
    """The breach with its defaults filled in."""
    found = Breach(verdict) if isinstance(verdict, str) else verdict
    evidence = found.evidence or (() if exchange is None else (exchange,))
    return replace(found, evidence=evidence, cites=found.cites or rule.tests[:1])


def _one_for_each_cause(
    broken: list[tuple[Rule, Breach]], by_row: Rule | None
) -> list[tuple[Rule, Breach]]:
    """Fold each breach into the one that explains it, which then cites both."""
    rules = {rule.code: rule for rule, _ in broken}
    into: dict[str, str] = {}
    for rule in rules.values():
        named = (r.code for r in rules.values() if r.code in rule.unless or r.name in rule.unless)
        if code := next(named, None):
            into[rule.code] = code
    for rule in rules.values():
        if ANY_ROW in rule.unless and by_row is not None and rule.code not in into:
            outranks = rule.severity == "error" != by_row.severity and by_row.code not in into
            into.update({by_row.code: rule.code} if outranks else {rule.code: by_row.code})
    extra: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for rule, found in broken:
        if rule.code in into:
            extra[into.get(into[rule.code], into[rule.code])] += found.cites
    return [
        (rule, replace(found, cites=tuple(dict.fromkeys(found.cites + extra[rule.code]))))
        for rule, found in broken
        if rule.code not in into
    ]


def _subjects(exchange: Exchange) -> Iterator[str]:
    """Those that do not turn on what its result holds."""
    request = exchange.request
    yield EXCHANGES
    yield from _ASKING.get(request.method, ())
    if request.earlier:
        yield SEQUELS
    if request.kind is Kind.NOT_POST:
        yield BODILESS
    if exchange.is_stream:
        yield STREAMS
    if exchange.error is not None:
        yield ERRORS
    if exchange.others:
        yield ASIDES


def _known(method: str) -> str:
    return method if method in _ASKING else ""


def _has_reacted(exchange: Exchange) -> bool:
    """Rows judge what was said. A missing or mangled response is for the watches."""
    request = exchange.request
    if is_throttled(exchange):
        return False
    if exchange.response is not None:
        return not request.is_request or exchange.is_served or exchange.code is not None
    if request.is_owed:
        return exchange.is_served or is_client_error(exchange)
    return not exchange.abandoned or request.kind is Kind.NOT_POST


def _usual_answer(request: Request) -> Outcome:
    """What a request with no defect must get."""
    method = request.method
    if not request.is_request:
        return ANYTHING
    if request.is_listen:
        return RESULT if request.surface.announcements else _SERVED_OR_NOT_OFFERED
    if method == "resources/templates/list":
        return RESULT if request.has_served_twin else _SERVED_OR_NOT_OFFERED
    if method in facts.LIST_MEMBERS and not request.surface.declares(facts.CAPABILITY_OF[method]):
        return _SERVED_OR_NOT_OFFERED
    if method in facts.LIST_MEMBERS or method in (facts.DISCOVER, "ping"):
        return RESULT
    if (
        method in ("resources/read", "prompts/get", "completion/complete")
        and request.has_served_twin
    ):
        return _SERVED_OR_SHORT_OF_CAPABILITIES
    return HANDLED


def _present(rows: Rows, request: Request, defects: Rows) -> Rows:
    """Those of the rows whose defect or trait the request has."""
    found = {id(row) for _, row in defects}
    return [
        (rule, row) for rule, row in rows if (id(row) in found if row.allows else row.when(request))
    ]


def _got_past(trait: Row, exchange: Exchange, defects: Rows) -> bool:
    return not defects or (trait.blames is not ANYTHING and not trait.blames.fits(exchange))


def _suspects(exchange: Exchange, present: Rows, defects: Rows) -> Iterator[tuple[Rule, Row]]:
    """The rows that could explain a wrong answer, likeliest first."""
    blamed = [pair for pair in present if pair[1].blames.fits(exchange)]
    for rule, row in blamed:
        # An error code may show that the server stumbled on a trait, whatever the defects.
        if row.allows is None and (not defects or row.blames is not ANYTHING):
            yield rule, row
    # To serve the request is to miss every defect; a wrong error need be about only the mildest.
    worst_first = exchange.is_served
    yield from sorted(
        (pair for pair in blamed if pair[1].allows is not None),
        key=lambda pair: (pair[0].severity == "error") != worst_first,
    )
