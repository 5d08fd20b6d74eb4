"""Makes Python's cycle collector run less often while a netlist is built.

A netlist is millions of objects that all stay alive. At its usual pace the collector walks them
again and again, which costs a third of the time and more as the design grows.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_RUNS = 200_000
_lock = threading.Lock()
_earlier: list[int] = []  # a threshold for each request that is still open; the first is Python's


def slow_down() -> None:
    """Raises the collector's threshold until the matching `resume`."""
    with _lock:
        threshold = gc.get_threshold()[0]
        _earlier.append(threshold)
        if threshold:  # 0 means that the user has switched it off
            gc.set_threshold(max(threshold, _ALLOCATIONS_BETWEEN_RUNS))


def resume() -> None:
    with _lock:
        gc.set_threshold(_earlier.pop())


@contextmanager
def slowed() -> Iterator[None]:
    slow_down()
    try:
        yield
    finally:
        resume()
