"""`static`: the one way to run code in a call without rewriting it. `foreign.py` has its model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def static(function: Callable[..., T], /, *args: object, **kwargs: object) -> T:
    """Runs `function` once, as it is, while the circuit is built. It takes only Python values.

    It is for what a `__call__` cannot otherwise do, such as read a file.
    Every cycle shares the result.
    """
    return function(*args, **kwargs)
