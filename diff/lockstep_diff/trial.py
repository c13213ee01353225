"""Sends the steps of a case on one conversation, and holds what came of them."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest

from lockstep_checker.client import Client
from lockstep_checker.draft import Draft
from lockstep_checker.request import Request
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_diff.case import Case, Step

_LARGE = 32 * 1024
_MOST_UNANSWERED = 16


@dataclass(slots=True)
class Trial:
    """A case as one server took it. It has fewer exchanges than steps if it was cut short."""

    case: Case
    exchanges: list[Exchange] = field(default_factory=list)
    has_stalled: bool = False
    """Whether we gave up on its last exchange early, so that the silence is only a suspicion."""

    @property
    def is_costly(self) -> bool:
        """Whether it took a restart, or a wait that no fence could shorten."""
        return self.has_stalled or any(
            e.ending.is_fatal
            or e.swallowed_fence
            or (e.ending is Ending.SILENT and e.request.is_http)
            for e in self.exchanges
        )

    def shed(self) -> None:
        """Let go of large answers, since a stdio conversation remembers its exchanges."""
        for exchange in self.exchanges:
            if exchange.size > _LARGE and exchange.response is not None:
                exchange.response = {"id": exchange.response.get("id")}
                exchange.frames, exchange.result = [], None

    @property
    def is_sent(self) -> bool:
        return bool(self.exchanges) and self.exchanges[0].ending is not Ending.UNSENT


def is_handshake(client: Client, step: Step) -> bool:
    """Whether the step opens this conversation's session, in place of our usual greeting."""
    is_due = step.is_sessionless and client.is_legacy and client.session is None
    return is_due and Request(step.sent, client.surface).method == "initialize"


def _without_session(client: Client, sent: Sent) -> Draft:
    """The same bytes as a draft, since the client adds its session's id to anything else."""
    draft = client.draft("ping")
    usual = (facts.SESSION_HEADER, *(name for name, _ in draft.render().headers))
    edits = (*((name, ABSENT) for name in usual), *sent.headers)
    return replace(draft, verb=sent.verb, header_edits=edits).spelled(lambda _: sent.body)


async def _let_progress_end(client: Client, exchange: Exchange) -> None:
    """On stdio, a slow call's progress would pass for that of the next request with its token."""
    request = exchange.request
    is_reporting = request.is_plain_call and "progressToken" in request.meta
    if is_reporting and not request.is_http and exchange.ending is Ending.SILENT:
        await exchange.until(lambda: exchange.response is not None, client.link.patience)


async def _is_id_free(client: Client, sent: Sent, earlier: list[Exchange]) -> bool:
    """On stdio we go on before a slow answer has come, and its id is taken until then."""
    unanswered = [e for e in earlier if e.ending is Ending.SILENT and e.request.is_owed]
    for exchange in unanswered[-_MOST_UNANSWERED:]:
        if exchange.request.id == Request(sent, client.surface).id and not exchange.abandoned:
            return await exchange.until(exchange.has_answer, client.link.patience)
    return True


def _is_fenced_by_next(client: Client, step: Step, sent: Sent, following: Step) -> bool:
    """On stdio no fence of ours may come between two steps, and take the harm of the first."""
    if client.surface.transport == "http" or following.uses:
        return False
    if not step.pace == following.pace == "wait" or Request(sent, client.surface).is_owed:
        return False
    request = Request(following.sent, client.surface)
    return request.is_owed and not request.may_be_unread and request.method != "initialize"


async def play_steps(client: Client, trial: Trial, sending: list[Sent]) -> None:
    """`sending` always holds what has gone out and has not been answered."""
    exchanges, steps = trial.exchanges, trial.case.steps
    for step, following in zip_longest(steps, steps[1:]):
        sent = step.filled(exchanges)
        if sent is None or not await _is_id_free(client, sent, exchanges):
            break
        sending.append(sent)
        if following and (
            step.pace == "overlap" or _is_fenced_by_next(client, step, sent, following)
        ):
            continue
        message = _without_session(client, sent) if step.is_sessionless else sent
        if len(sending) > 1:
            exchanges += await client.send_together(sending)
        elif step.pace == "cancel":
            exchanges.append(await client.begin(message))
            await client.cancel(exchanges[-1])
        elif is_handshake(client, step):
            exchanges.append(await client.send(sent))
            client.adopt(exchanges[-1])
        else:
            exchanges.append(await client.send(message, hasty=True))
        sending.clear()
        await _let_progress_end(client, exchanges[-1])
        if exchanges[-1].ending.is_fatal or exchanges[-1].ending is Ending.UNSENT:
            break
    for exchange in exchanges:
        if exchange.ending is Ending.OPEN and exchange.response is None and not exchange.abandoned:
            await client.cancel(exchange)
