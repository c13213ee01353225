"""What a conversation does on any transport: drafts, the handshake, and replies to the server."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from lockstep_checker.draft import CLIENT_INFO, Draft, legacy_draft, modern_draft
from lockstep_checker.link import Link
from lockstep_checker.request import Request, Session
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.footprint import MAX_RUN_WEIGHT

_MOST_REPLIES = 100


class Client(ABC):
    def __init__(self, link: Link, is_legacy: bool) -> None:
        self.link, self.surface, self.is_legacy = link, link.surface, is_legacy
        self.session: Session | None = None
        self.answer: Callable[[Json], Json | None] = lambda _: None
        """Gives the result for a request from the server, or None to refuse it."""
        self.is_recorded = True
        """Whether the rules get to see this conversation's traffic."""
        self._legacy_capabilities: Json = {}
        self._is_opened = False
        self.has_heard = False
        link.hold(self)

    def draft(
        self, method: str, params: Json | None = None, capabilities: Json | None = None
    ) -> Draft:
        """A valid request in this conversation's era, with an id of its own."""
        request_id = next(self.link.ids)
        if self.is_legacy:
            return legacy_draft(self.surface, request_id, method, params or {})
        return modern_draft(self.surface, request_id, method, params or {}, capabilities or {})

    async def call(
        self, method: str, params: Json | None = None, capabilities: Json | None = None
    ) -> Exchange:
        """Make a plain request. If it is served, its unusual twins are expected to be too."""
        exchange = await self.send(self.draft(method, params, capabilities))
        if exchange.is_served:
            self.surface.served.add(exchange.request.gist)
        return exchange

    async def open(self, capabilities: Json | None = None) -> Exchange | None:
        """Fix the era, now and after each restart. `capabilities` are for a legacy handshake."""
        self._is_opened, self._legacy_capabilities = True, capabilities or {}
        return await self._greet()

    def initialize_draft(self, version: str = facts.LEGACY_VERSION) -> Draft:
        params = {
            "protocolVersion": version,
            "capabilities": self._legacy_capabilities,
            "clientInfo": CLIENT_INFO,
        }
        return legacy_draft(self.surface, next(self.link.ids), "initialize", params)

    async def _greet(self) -> Exchange | None:
        if not self.is_legacy:
            return None
        self.session = None
        handshake = await self._send_now(self.initialize_draft())
        self.adopt(handshake)
        if self.session is not None:
            done = legacy_draft(self.surface, 0, "notifications/initialized", {})
            await self._notify(done.as_notification())
        return handshake

    def adopt(self, handshake: Exchange) -> None:
        """Go on in the session that this `initialize` opened, if it opened one."""
        result = handshake.result
        if result is None:
            return
        version = result.get("protocolVersion")
        self.session = Session(
            version if version in facts.LEGACY_VERSIONS else facts.LEGACY_VERSION,
            handshake.header(facts.SESSION_HEADER),
            as_object(handshake.request.params.get("capabilities")),
            as_object(result.get("capabilities")),
        )
        if self.surface.era is None:
            self.surface.legacy_version = self.session.version

    @abstractmethod
    async def send(self, message: Draft | Sent, *, hasty: bool = False) -> Exchange:
        """Send, and wait for a response or for a stream's first message.

        A hasty send gives up on stdio once a later request is answered. Its silence stands
        only after `drain`.
        """

    async def send_together(self, messages: Sequence[Draft | Sent]) -> list[Exchange]:
        """Send valid requests without waiting between them."""
        return list(await asyncio.gather(*map(self.send, messages)))

    @abstractmethod
    async def begin(self, message: Draft | Sent) -> Exchange:
        """Send without waiting. Follow it with `Exchange.until`, and `cancel` if it stays open."""

    @abstractmethod
    async def cancel(self, exchange: Exchange) -> None:
        """Close its stream, or send `notifications/cancelled`."""

    @abstractmethod
    async def drain(self, longest: float | None = None) -> None:
        """Give late answers and late stream ends their time, but no more than `longest`."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _send_now(self, message: Draft | Sent) -> Exchange:
        """Send while greeting, when the conversation is already ours."""

    @abstractmethod
    async def _notify(self, message: Draft) -> None:
        """Send a notification or a response, with no wait for what it may cause."""

    def _prepare(self, request: Request) -> Exchange:
        exchange = Exchange(request)
        exchange.on_message = self._reply_to_server
        if self.link.is_lost:
            exchange.end(Ending.UNSENT, "the run had stopped")
        elif objection := self.link.guard.objection(request):
            exchange.end(Ending.UNSENT, objection)
        elif self.is_recorded:
            self.link.record(exchange)
        return exchange

    def _timeout(self) -> float:
        settings = self.link.settings
        return settings.timeout if self.has_heard else settings.first_answer_timeout

    def _conclude(self, exchange: Exchange) -> Exchange:
        link = self.link
        if exchange.response is not None:
            if self.has_heard and exchange.request.method != "tools/call":
                link.time_answer(exchange.seconds)
            self.has_heard = True
        link.redactor.learn(exchange)
        if link.footprint is not None:
            link.footprint.add(exchange)
            if link.footprint.weight > MAX_RUN_WEIGHT:
                link.give_up(f"the answers take more than {MAX_RUN_WEIGHT >> 20} MiB to keep")
        if exchange.ending is Ending.OBSTRUCTED:
            # A resource or a result may really be that large.
            if not (exchange.is_oversized and exchange.request.method in facts.ROUND_TRIP_METHODS):
                link.complain(exchange.detail)
        elif exchange.ending.is_fatal:
            link.count_fatality(exchange.ending)
        return exchange

    def _time_out(self, exchange: Exchange, ending: Ending) -> None:
        """Silence counts only against a server that is known to answer well within the time."""
        link = self.link
        if link.surface.era is not None and not 0 < link.slowest < link.settings.timeout / 2:
            exchange.end(Ending.OBSTRUCTED, "the server is too slow for --timeout")
            if ending is Ending.HUNG:
                link.give_up(exchange.detail)
        else:
            exchange.end(ending)

    def _fence_draft(self) -> Draft:
        """A request that is sure to be answered by a server that is still there."""
        if self.session is not None or self.surface.era == "legacy":
            return legacy_draft(self.surface, next(self.link.ids), "ping", {})
        method = facts.DISCOVER if self.surface.serves(facts.DISCOVER) else self.surface.anchor
        return modern_draft(self.surface, next(self.link.ids), method, {}, {})

    def _reply_to_server(self, exchange: Exchange, message: Json) -> None:
        method, request_id = message.get("method"), message.get("id")
        if method is None or type(request_id) not in (str, int) or self.link.is_lost:
            return
        if str(method).startswith("notifications/") or len(exchange.others) > _MOST_REPLIES:
            return
        result = {} if method == "ping" else self.answer(message)
        refusal = {"code": facts.METHOD_NOT_FOUND, "message": "Method not found"}
        outcome = {"error": refusal} if result is None else {"result": result}
        reply = {"jsonrpc": "2.0", "id": request_id, **outcome}
        self.link.spawn(self._notify(Draft(reply, self.surface, self.surface.legacy_version)))


def rendered(message: Draft | Sent) -> Sent:
    return message.render() if isinstance(message, Draft) else message
