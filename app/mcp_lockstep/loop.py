"""Runs a coroutine from ordinary code, so that a signal cancels it and its cleanup runs."""

import asyncio
import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Wrappers such as `timeout` deliver one signal twice, which must not cut cleanup short.
_CLEANUP_SECONDS = 3


def run(main: Coroutine[Any, Any, T], *, pass_on_signal: bool = False) -> T:
    """Run `main` on a loop of its own, even when called from a running one.

    Ctrl-C and SIGTERM cancel it. If it catches that and returns, so does this; if not, this raises
    KeyboardInterrupt. With `pass_on_signal` the program's own handler then gets the signal too.
    """
    loop = _new_loop()
    task = loop.create_task(main)
    received: list[int] = []
    cancelled_at = float("-inf")

    def cancel(number: int, _frame: object) -> None:
        nonlocal cancelled_at
        received.append(number)
        if time.monotonic() - cancelled_at > _CLEANUP_SECONDS and not task.done():
            cancelled_at = time.monotonic()
            loop.call_soon_threadsafe(task.cancel)

    def drive() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    try:
        with _signals_go_to(cancel):
            if not _in_running_loop():
                return drive()
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(drive).result()
    except asyncio.CancelledError:
        if received:
            raise KeyboardInterrupt from None
        raise
    finally:
        if received and pass_on_signal:
            signal.raise_signal(received[0])


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _in_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


@contextlib.contextmanager
def _signals_go_to(handler: Callable[[int, object], None]) -> Iterator[None]:
    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [signal.SIGINT, signal.SIGTERM]
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
            numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
