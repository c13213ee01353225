"""The server, with no I/O of its own: a call goes through the gates to its handler.

A plain request is answered before `receive` returns. Only a handler that waits needs a loop.
"""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property
from typing import Any

from lockstep_servers.call import Call, as_rpc_error
from lockstep_servers.codec import Json
from lockstep_servers.config import Config
from lockstep_servers.layout import lay_out
from lockstep_servers.methods import subscriptions
from lockstep_servers.plan import Handler, Outcome, Stage
from lockstep_servers.protocol import METHOD_NOT_FOUND, RpcError
from lockstep_servers.sessions import Session
from lockstep_servers.task_store import TaskStore


class Server:
    def __init__(self, config: Config, default_key: str | None = None) -> None:
        self._default_key = default_key
        self.plan = lay_out(config)
        self.config = self.plan.config
        self.catalogue = self.config.catalogue
        self.identity = {"name": self.config.name, "version": self.config.version}
        self.new_task_id: Callable[[], str] = lambda: secrets.token_urlsafe(18)
        self.new_session_id: Callable[[], str] = lambda: secrets.token_urlsafe(24)
        self.state: dict[str, Any] = {}
        self.running: dict[Call, None] = {}
        self.listeners: dict[Call, Json] = {}  # Each open subscription, with what it was granted.
        self.sessions: OrderedDict[str, Session] = OrderedDict()  # Least recently used first.
        self.task_runs: dict[str, asyncio.Task[None]] = {}
        self.sending: set[asyncio.Task[None]] = set()  # Deliveries that wait behind a delay.
        self._background: set[asyncio.Task[None]] = set()
        self._checks: dict[tuple[str, str, bool, str, bool], tuple[Handler, ...]] = {}
        for start in self.plan.on_start:
            start(self)

    @cached_property
    def tasks(self) -> TaskStore:
        return self.config.task_store()

    @cached_property
    def state_key(self) -> bytes:
        return (self.config.state_key or self._default_key or secrets.token_hex(32)).encode()

    @property
    def is_busy(self) -> bool:
        return bool(self._background)

    def receive(self, call: Call) -> None:
        try:
            outcome = self._route(call)
            if isinstance(outcome, dict):
                call.reply(outcome)
            elif outcome is not None:
                self.running[call] = None
                call.work = self.spawn(self._finish(call, outcome))
        except Exception as error:
            call.refuse(as_rpc_error(call, error))

    def count(self, what: str) -> int:
        """Count one more of something in `state`, and say how many that makes."""
        total: int = self.state.get(what, 0) + 1
        self.state[what] = total
        return total

    def react(self, event: str, call: Call) -> None:
        if reaction := self.plan.reactions.get(event):
            reaction(call)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run in the background until done, or until the server is closed."""
        task = asyncio.get_running_loop().create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    def end_streams(self) -> None:
        """End every subscription and standing stream gracefully."""
        for call in list(self.listeners):
            subscriptions.close(call)
        for session in self.sessions.values():
            if session.listener and session.listener.http:
                session.listener.end()

    def close(self) -> None:
        self.end_streams()
        for call in list(self.running):
            call.cancel()
        for task in self._background:
            if not task.get_loop().is_closed():
                task.get_loop().call_soon(task.cancel)

    def _route(self, call: Call) -> Outcome:
        if (early := self._pass("arrival", call)) is not None:
            return early
        verb = call.http.method if call.http else "POST"
        if verb == "POST" and (early := self._pass("message", call)) is not None:
            return early
        if call.era == "legacy" and (early := self._pass("session", call)) is not None:
            return early
        if call.done:
            return None
        if verb != "POST":
            return self.plan.verbs[call.era][verb](call)
        if "method" not in call.message or "id" not in call.message:
            return self._accept(call)
        handler = self.plan.methods[call.era].get(call.method)
        # Unknown methods share one list of checks, so that the cache stays bounded.
        if (early := self._pass("request", call, call.method if handler else "")) is not None:
            return early
        if handler is None:
            raise RpcError(METHOD_NOT_FOUND, "Method not found")
        return None if call.done else handler(call)

    def _accept(self, call: Call) -> Outcome:
        if "method" not in call.message:
            self.react("response", call)
        elif call.method.startswith("notifications/"):
            self.react(call.method, call)
        if not call.done:
            call.end(202)
        return None

    def _pass(self, stage: Stage, call: Call, method: str = "") -> Outcome:
        is_retry = "requestState" in call.params or "inputResponses" in call.params
        key = (stage, call.era, call.http is None, method, is_retry)
        checks = self._checks.get(key)
        if checks is None:
            checks = self._checks[key] = tuple(
                gate.check
                for gate in self.plan.gates
                if gate.stage == stage
                and gate.era in (None, call.era)
                and (call.http or not gate.http_only)
                and (method in gate.methods or not gate.methods)
                and (is_retry or not gate.retry_only)
            )
        for check in checks:
            if (early := check(call)) is not None:
                return early
        return None

    async def _finish(self, call: Call, outcome: Awaitable[Json]) -> None:
        try:
            call.reply(await outcome)
        except Exception as error:
            call.refuse(as_rpc_error(call, error))
