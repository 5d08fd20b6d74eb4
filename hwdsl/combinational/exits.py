"""Leaving by `return`, `break`, `continue` or an exception, each on the running path alone."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hwdsl.ir import Location, here
from hwdsl.ir.errors import (
    BoundsError,
    ControlFlowError,
    HardwareError,
    RangeError,
    UnknownNameError,
)
from hwdsl.lang.context import last_user_line
from hwdsl.lang.effects import add_assertion
from hwdsl.lang.paths import Target
from hwdsl.lang.scope import Scope

# The errors of ours that Python would raise on constants too. No handler catches any other.
_CATCHABLE = (BoundsError, UnknownNameError, RangeError)


class PathEnded(BaseException):
    """Every path through an operation has left, so the rest of its statement must not run."""


@dataclass(eq=False)
class Raised:
    """With no handler, a `fault` fails the simulation, and any other exception the build."""

    error: BaseException
    place: Location
    is_fault: bool
    is_users: bool = False  # whether the user's own `raise` made it
    handler: int = -1  # which of its `try` statement's


@dataclass(eq=False)
class Jump:
    target: Target
    result: object


class Catch(Target):
    """The body of a `try`. `handler` gives the position of the first that takes a class."""

    __slots__ = ("handler",)
    handler: Callable[[type[BaseException]], int | None]


class Finally(Target):
    """Every exit from it stops here, as a `Jump` or a `Raised`, until the clean-up has run."""

    __slots__ = ("may_swallow",)
    may_swallow: Callable[[type[BaseException]], bool]


class Exits:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.paths = scope, scope.paths
        self.generator_depth = 0  # where on the stack the running iterator's own regions start
        self.thrown: BaseException | None = None  # into a generator, by the user
        self.has_attempts = False  # until then, there is no need to look for one

    def jump(self, target: Target, result: object = None) -> None:
        for region in reversed(self.paths.stack) if self.has_attempts else ():
            if region is target:
                break
            if type(region) is Finally:
                return self.paths.leave(region, Jump(target, result))
        self.paths.leave(target, result)

    def catches(self, kind: type[BaseException]) -> bool:
        return self.has_attempts and any(
            region.may_swallow(kind)
            if isinstance(region, Finally)
            else region.handler(kind) is not None
            for region in self.paths.stack
            if isinstance(region, Catch | Finally)
        )

    def throw(self, raised: Raised) -> None:
        """Ends the running path. With no handler and no condition, Python's own error is raised."""
        if not self._delivers(raised):
            raise raised.error

    def absorbs(self, error: BaseException, are_lookups_faults: bool = False) -> bool:
        """Takes an exception that has come out of a block, if the other paths are to go on."""
        if type(error) is PathEnded:
            return True
        if not isinstance(error, Exception | SystemExit) and error is not self.thrown:
            return False
        if isinstance(error, RecursionError):
            return False
        if self.scope.refusal or (
            isinstance(error, HardwareError) and not isinstance(error, _CATCHABLE)
        ):
            return False
        is_fault = are_lookups_faults and type(error) in (IndexError, KeyError)
        return self._delivers(Raised(error, last_user_line(error) or here(), is_fault))

    def _delivers(self, raised: Raised) -> bool:
        scope, paths, error = self.scope, self.paths, raised.error
        for depth, region in reversed(list(enumerate(paths.stack))):
            if depth < self.generator_depth and isinstance(error, StopIteration):
                if scope.matters(paths.condition()):
                    what = (
                        "StopIteration may come out of a generator, or of what map or filter calls"
                    )
                    scope.refuse(ControlFlowError(what, "Give next() a default.", [raised.place]))
                break
            handler = region.handler(type(error)) if type(region) is Catch else None
            if handler is not None or type(region) is Finally:
                assert isinstance(region, Target)
                paths.leave(region, dataclasses.replace(raised, handler=handler or 0))
                return True
        if not paths.conditional:
            return False
        if raised.is_fault:
            self.fail_here(raised)
        elif scope.matters(paths.condition()):
            scope.refusal = error if isinstance(error, HardwareError) else _under_signal(raised)
            if scope.refusal is error:
                return False
            raise scope.refusal from error
        paths.leave(None)
        return True

    def fail_here(self, raised: Raised) -> None:
        """Has the simulation fail in the cycles that reach the running path."""
        scope, error = self.scope, raised.error
        scope.loc, reached = raised.place, self.paths.condition()
        scope.footprint.may_raise.add(type(error))
        if type(error) is AssertionError:
            add_assertion(scope, scope.not_(reached), str(error), raised.place)
        elif scope.matters(reached):
            text = ": ".join([type(error).__name__, *map(_as_text, error.args)])
            add_assertion(scope, scope.not_(reached), text, raised.place)


def _as_text(detail: object) -> str:
    return detail if isinstance(detail, str) else repr(detail)


def _under_signal(raised: Raised) -> HardwareError:
    """An error of ours that names the user's line, and that `except type(error)` still catches."""
    error = raised.error
    details = ", ".join(map(_as_text, error.args))
    what = f"{type(error).__name__} is raised under a condition on a signal: {details}"
    fix = "Catch it or, to stop a simulation that gets here, use assert."
    builtin: Any = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
    is_simple = issubclass(builtin, ValueError | LookupError | ArithmeticError | RuntimeError)
    is_simple |= builtin in (NameError, UnboundLocalError, AttributeError)
    kind = _also(builtin) if is_simple and not issubclass(builtin, UnicodeError) else None
    return (kind or ControlFlowError)(what, fix, [raised.place])


@functools.cache
def _also(builtin: type[Exception]) -> type[HardwareError]:
    return type("ControlFlowError", (ControlFlowError, builtin), {})
