"""The runtime, put together: it rewrites the user's functions as a call reaches them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import CodeType, FunctionType
from weakref import WeakKeyDictionary

from hwdsl.ir import Location
from hwdsl.ir.errors import ControlFlowError, HardwareError
from hwdsl.rewrite.options import RewriteOptions, Rewritten
from hwdsl.rewrite.source import definition_line
from hwdsl.rewrite.syntax import ENTER

from . import foreign
from .frame import Frame
from .iteration import adopt
from .models import functions, objects  # noqa: F401  # for its models
from .origin import GENERATED, library_of
from .runtime import Function, Runtime

_PLAIN = RewriteOptions()
_COROUTINE = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Code objects that differ only in their file compare equal, so the file is a second key.
_rewritten_code: WeakKeyDictionary[CodeType, dict[tuple[str, bool], Rewritten]] = (
    WeakKeyDictionary()
)


class Trace(Runtime):
    def rewritten(self, function: FunctionType) -> Function:
        flags = function.__code__.co_flags
        if function.__kwdefaults__:
            self.heap.read_all(function.__kwdefaults__)
        runnable = function if ENTER in function.__code__.co_freevars else _rewrite(function)
        if flags & inspect.CO_GENERATOR:
            return lambda *args, **kwargs: adopt(self, runnable(*args, **kwargs))
        return runnable

    def top(
        self, function: FunctionType, options: RewriteOptions, context: Mapping[str, object]
    ) -> Function:
        """The function that is the circuit. Only this one has the user's passes run on it."""
        code = function.__code__
        is_rewritten = ENTER in code.co_freevars
        self._callees[function] = function if is_rewritten else _rewrite(function, options, context)
        return self._callees[function]

    def foreign(self, function: object) -> Function:
        is_generated = type(function) is FunctionType and library_of(function) == GENERATED
        model = objects.generated(self, function) if is_generated else None  # type: ignore[arg-type]
        return model or foreign.foreign(self, function)

    def for_language(self, value: object) -> object:
        return foreign.for_language(self, value)

    @contextmanager
    def running(self) -> Iterator[None]:
        scope, has_failed = self.scope, True
        scope.end_when_chain()
        scope.tracing, scope.refusal, depth = self, None, len(scope.paths.stack)
        try:
            yield
            if scope.refusal:  # it was caught, and so a path that Python would not take was built
                raise scope.refusal
            self._check_generators()
            self.registers.check_spelling()
            scope.footprint.uses += self.heap.uses()
            has_failed = False
        except Exception as error:
            if scope.refusal and not isinstance(error, HardwareError):
                raise scope.refusal from None  # a library has caught it, and raised its own
            _name_the_caller(error)
            raise
        finally:
            del scope.paths.stack[depth:]  # a run that fails leaves its regions open
            scope.tracing = scope.paths.leaving = None
            self.heap.restore(has_failed or self.is_trial)

    def _check_generators(self) -> None:
        for cursor in self.cursors.values():
            if cursor.condition:
                raise cursor.abandoned()


def _name_the_caller(error: Exception) -> None:
    """An error inside an installed package also names the line that called into it."""
    if isinstance(error, HardwareError) and all("-packages" in x.file for x in error.where):
        entry, caller = error.__traceback__, None
        while entry:
            code = entry.tb_frame.f_code
            if ENTER in code.co_freevars and "-packages" not in code.co_filename:
                caller = Location(code, entry.tb_lasti)
            entry = entry.tb_next
        error.where = (*filter(None, [caller]), *error.where)


def as_machine(
    function: FunctionType,
    options: RewriteOptions = _PLAIN,
    context: Mapping[str, object] | None = None,
) -> FunctionType:
    """A generator, as a function that runs one cycle of it."""
    return _rewrite(function, options, context, is_machine=True)


def _rewrite(
    function: FunctionType,
    options: RewriteOptions = _PLAIN,
    context: Mapping[str, object] | None = None,
    is_machine: bool = False,
) -> FunctionType:
    from hwdsl.rewrite.hook import rewrite

    code = function.__code__
    if code.co_flags & _COROUTINE:
        what = f"{code.co_name} is a coroutine, and cannot become hardware"
        raise ControlFlowError(what, "Use a plain def.", [definition_line(code)])
    if options != _PLAIN:  # the user's passes may depend on this generator's arguments
        return rewrite(function, options, context or {}, is_machine).bind(function, Frame)
    by_file = _rewritten_code.setdefault(code, {})
    key = (code.co_filename, is_machine)
    if key not in by_file:
        by_file[key] = rewrite(function, options, {}, is_machine)
    return by_file[key].bind(function, Frame)
