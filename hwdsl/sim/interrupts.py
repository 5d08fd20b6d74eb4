"""Defers Ctrl-C, so that it cannot leave a design in the middle of a cycle."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

# Scripts give these Ctrl-C's handler, to stop a run at a time limit or when a job is cancelled.
_STAND_INS = [getattr(signal, name) for name in ("SIGTERM", "SIGALRM") if hasattr(signal, name)]


class _Thread(threading.local):
    is_deferring = False
    waiting: Callable[[], object] | None = None  # the handler of a signal that has come


_thread = _Thread()


def is_pending() -> bool:
    """Whether a loop over cycles should end now, to let Ctrl-C in."""
    return _thread.waiting is not None


@contextmanager
def deferred() -> Iterator[None]:
    """Ctrl-C takes effect after the block. A second one acts at once, in case the block hangs."""
    if _thread.is_deferring or threading.current_thread() is not threading.main_thread():
        yield
        return
    alike = (each for each in _STAND_INS if signal.getsignal(each) is signal.default_int_handler)
    found = {number: signal.getsignal(number) for number in (signal.SIGINT, *alike)}
    handlers = {number: handler for number, handler in found.items() if callable(handler)}

    def hear(number: int, frame: FrameType | None) -> None:
        if not _thread.is_deferring or _thread.waiting:
            _thread.waiting = None
            handlers[number](number, frame)
        else:
            _thread.waiting = partial(handlers[number], number, frame)

    try:
        _thread.is_deferring = True
        for number in handlers:
            signal.signal(number, hear)
        yield
    finally:
        try:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        finally:
            _thread.is_deferring = False
            waiting, _thread.waiting = _thread.waiting, None
        if waiting:
            waiting()
