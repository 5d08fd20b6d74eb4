"""Which circuit is being built. This is the only global state, and a failed build drops it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING

from hwdsl.ir import Location
from hwdsl.ir.errors import LimitError, WiringError
from hwdsl.ir.location import is_users
from hwdsl.support import collector

from .limits import MAX_NESTED_BUILDS

if TYPE_CHECKING:
    from .scope import Scope

_current: ContextVar[Scope | None] = ContextVar("circuit being built", default=None)


def scope_if_any() -> Scope | None:
    scope = _current.get()
    while scope and scope.class_statement and not _is_running(*scope.class_statement):
        # Python has no hook for a class body that raised, so it is noticed here.
        leave(scope)
        scope = _current.get()
    return scope


def _is_running(wanted: FrameType, position: int) -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame is not wanted:
        frame = frame.f_back
    return frame is wanted and wanted.f_lasti == position


def current_scope(what: str) -> Scope:
    scope = scope_if_any()
    if scope is None:
        raise WiringError(
            f"{what} can be made only while a circuit is being built",
            "Move this into a generator's __init__, or the body of an m.Circuit class. "
            "To run a circuit, give it to m.Simulator.",
        )
    return scope


def enter(scope: Scope) -> None:
    scope.parent = scope_if_any()
    scope.depth = scope.parent.depth + 1 if scope.parent else 0
    scope.build = scope.parent.build if scope.parent else scope.build
    if scope.depth >= MAX_NESTED_BUILDS:
        raise LimitError(
            f"circuits are nested more than {MAX_NESTED_BUILDS} deep",
            f"Does {scope.name} make itself, with no case that ends the recursion?",
        )
    _current.set(scope)
    collector.slow_down()


def leave(scope: Scope) -> None:
    """Ends a build, whether it failed or not, and lets go of its working memory."""
    _current.set(scope.parent)
    collector.resume()
    name = scope.name
    vars(scope).clear()
    scope.name, scope.closed = name, True


@contextmanager
def building(scope: Scope) -> Iterator[Scope]:
    enter(scope)
    try:
        yield scope
    except RecursionError as error:
        raise LimitError(
            "recursion or nesting has passed Python's own limit",
            "Recursion must end on Python values; write a very long expression as a loop.",
            [last_user_line(error)],
        ) from None
    finally:
        leave(scope)


def last_user_line(error: BaseException) -> Location | None:
    """The innermost line of the user's in an exception's traceback."""
    place, entry = None, error.__traceback__
    while entry:
        if is_users(entry.tb_frame.f_code.co_filename):
            place = Location(entry.tb_frame.f_code, entry.tb_lasti)
        entry = entry.tb_next
    return place
