"""Makes a forgotten `await` an error. Python only warns, so checks that never ran would pass."""

from __future__ import annotations

import re
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hwdsl.ir import Location
from hwdsl.ir.errors import KindError
from hwdsl.ir.location import is_ours

from .errors import is_users_fault

__tracebackhide__ = is_users_fault

# Python's warning, as it reads for a coroutine that was made while origins were tracked.
_NEVER_AWAITED = r"coroutine '(.*)' was never awaited\nCoroutine created at"
_FRAME = re.compile(r'File "(.*)", line (\d+)')
# Threads share the warning filters: the first block to start swaps them, and the last puts back.
_lock, _swapped = threading.Lock(), ExitStack()
_dropped: dict[int, list[re.Match[str]]] = {}  # for each thread that is in a block


def _swap_filters() -> None:
    show = warnings.showwarning

    def note(message: Warning | str, *rest: Any, **options: Any) -> None:
        found = re.match(_NEVER_AWAITED, str(message))
        dropped = _dropped.get(threading.get_ident(), [])
        if not (found and dropped):  # the first is shown, since a loop with no await never ends
            dropped.extend([found] if found else [])
            show(message, *rest, **options)

    _swapped.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("always", _NEVER_AWAITED, RuntimeWarning)
    warnings.showwarning = note


@contextmanager
def all_awaited() -> Iterator[None]:
    """Raises at the end if a coroutine that was made inside the block was dropped unstarted."""
    thread, depth = threading.get_ident(), sys.get_coroutine_origin_tracking_depth()
    if thread in _dropped:  # a bench runs another simulator's
        yield
        return
    with _lock:
        if not _dropped:
            _swap_filters()
        _dropped[thread] = []
    sys.set_coroutine_origin_tracking_depth(2)  # the user's frame, and perhaps one of ours
    try:
        yield
    except KeyboardInterrupt:
        _dropped[thread].clear()  # it may have come between a call and its await
        raise
    finally:
        sys.set_coroutine_origin_tracking_depth(depth)
        with _lock:
            dropped = _dropped.pop(thread)
            if not _dropped:
                _swapped.close()
        for found in dropped:
            what = f"{found[1].rpartition('.')[2]}() was never awaited, so it did not run"
            frames = _FRAME.findall(found.string)
            places = [Location(file, int(line)) for file, line in frames if not is_ours(file)]
            raise KindError(what, "Put await before it.", places[-1:])


class UnawaitedWaits(list[tuple[weakref.ref[object], Location | None]]):
    """What `edge`, `until` and `delay` gave while no bench was running."""

    def check(self) -> None:
        for place in [place for wait, place in self if wait() is None]:
            self.clear()
            fix = "Outside a bench, pass time with sim.step() or sim.run_until()."
            raise KindError("this was never awaited, so no time passed", fix, [place])
