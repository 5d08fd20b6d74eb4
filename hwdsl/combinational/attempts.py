"""The hooks for `try`, `with`, `raise` and `assert`. A handler runs in the cycles that need it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, HardwareError
from hwdsl.ir.location import user_frame
from hwdsl.rewrite.source import may_return_a_value

from .exits import Catch, Finally, Jump, PathEnded, Raised
from .foreign import Shown
from .models.text import shown
from .origin import is_users_function
from .runtime import Runtime

Kind = type[BaseException]


@dataclass
class Manager:
    manager: object
    exit: object
    entered: object


class Attempts:
    runtime: Runtime
    is_model: bool

    def caught(self) -> type[BaseException] | tuple[()]:
        """Stands as the class of each `except` that the rewrite has added."""
        error = sys.exception()
        return BaseException if error and self.runtime.exits.absorbs(error) else ()

    def uncaught(self) -> tuple[()]:
        if self.runtime.exits.has_attempts or not isinstance(sys.exception(), Exception):
            what = "an exception is raised in a function whose blocks nest too deeply to follow it"
            self.runtime.refuse(ControlFlowError(what, "Split the function."))
        return ()

    def begin_try(self, *handlers: Callable[[], object]) -> None:
        def handler(kind: Kind) -> int | None:
            for position, classes in enumerate(handlers):
                taken: Any = classes()
                if taken is None or issubclass(kind, taken):
                    return position
            return None

        region = Catch(self.runtime.paths.tick())
        region.handler, self.runtime.exits.has_attempts = handler, True
        self.runtime.paths.open(region)

    def begin_finally(self, managed: Manager | None = None) -> None:
        runtime = self.runtime

        def may_swallow(kind: Kind) -> bool:
            options = getattr(managed and managed.manager, "_options", None)
            managers = [each for _, each in options] if options else [managed and managed.manager]
            return managed is not None and any(self._may_swallow(each, kind) for each in managers)

        region = Finally(runtime.paths.tick())
        region.may_swallow, runtime.exits.has_attempts = may_swallow, True
        runtime.paths.open(region)

    def _may_swallow(self, manager: object, kind: Kind) -> bool:
        if isinstance(manager, contextlib.suppress):
            return issubclass(kind, manager._exceptions)  # type: ignore[attr-defined]
        if isinstance(manager, contextlib._GeneratorContextManager):
            regions = self.runtime.cursors[id(manager.gen)].regions
            return any(type(each) is Catch and each.handler(kind) is not None for each in regions)
        method: Any = self.runtime.lookup(type(manager), "__exit__")
        return is_users_function(method) and may_return_a_value(method)

    def end_attempt(self) -> object:
        """How the body ended: None, a `Raised` or a `Jump`, on each path."""
        runtime = self.runtime
        runtime.scope.loc = here()
        return runtime.paths.arrive(runtime.branching.merge)

    def is_for(self, ending: object, handler: int) -> object:
        return self.runtime.each(ending, lambda one: one is not None and one.handler == handler)

    def exception(self, ending: object) -> object:
        def error_of(raised: Raised) -> object:
            error = raised.error
            if not raised.is_users and id(error) not in self.runtime.raised:
                self.runtime.heap.born(error)
                if type(error) not in (KeyError, StopIteration) and not isinstance(
                    error, HardwareError
                ):
                    error.args = tuple(Shown(each) for each in error.args)
            self.runtime.raised[id(error)] = raised
            return error

        return self.runtime.each(ending, error_of)

    def resume(self, ending: object) -> None:
        """After the clean-up, each path goes on as it was going."""
        exits = self.runtime.exits

        def go_on(one: Jump | Raised | None) -> None:
            if isinstance(one, Jump):
                exits.jump(one.target, one.result)
            elif one:
                exits.throw(one)

        self.runtime.each(ending, go_on)
        if self.runtime.paths.leaving:
            raise PathEnded

    def enter(self, manager: object) -> Manager:
        runtime = self.runtime

        def method(one: object, name: str) -> object:
            if not hasattr(type(one), name):
                raise TypeError(f"{type(one).__name__!r} object is not a context manager")
            return runtime.bind(runtime.lookup(type(one), name), one, type(one))

        enter, exit = (
            runtime.each(manager, lambda x: method(x, f"__{n}__")) for n in ("enter", "exit")
        )
        return Manager(manager, exit, runtime.call(enter))

    def entered(self, managed: Manager) -> object:
        return managed.entered

    def exit(self, managed: Manager, ending: object) -> None:
        runtime = self.runtime

        def leave(raised: Raised | None) -> object:
            if raised is None:
                runtime.call(managed.exit, None, None, None)
                return False
            error, traceback = self.exception(raised), TracebackType(None, user_frame(), 0, 0)
            return runtime.to_bool(runtime.call(managed.exit, type(error), error, traceback))

        raised = runtime.each(ending, lambda one: one if isinstance(one, Raised) else None)
        runtime.branch(runtime.each(raised, leave), lambda: None, lambda: self.resume(ending))

    def raise_(self, raised: object, cause: object) -> None:
        """No code may read the cause, so it is dropped."""
        runtime = self.runtime

        def throw(error: object) -> None:
            error = runtime.call(error) if isinstance(error, type) else error
            if not isinstance(error, BaseException):
                raise TypeError("exceptions must derive from BaseException")
            # Our own models raise what Python's containers would.
            first = Raised(error, here(), is_fault=self.is_model, is_users=not self.is_model)
            runtime.exits.throw(runtime.raised.get(id(error), first))

        runtime.each(raised, throw)

    def fail(self, source: str, *message: object) -> None:
        runtime = self.runtime
        is_handled = runtime.exits.catches(AssertionError)
        if runtime.paths.conditional and not is_handled:
            message = (str(shown(runtime, message[0])) if message else source,)
        runtime.exits.throw(Raised(AssertionError(*message), here(), is_fault=True, is_users=True))
