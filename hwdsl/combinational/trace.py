"""One run of a function on signals, and the decision of what each call inside it really calls."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, HardwareError
from hwdsl.ir.location import user_frame
from hwdsl.lang.netlist import Operand
from hwdsl.lang.scope import Scope, last_user_line
from hwdsl.lang.value import Value
from hwdsl.rewrite.options import RewriteOptions, Rewritten
from hwdsl.rewrite.source import definition_line, nested_code

from .authors import has_hooks, is_generated, is_opaque, users_own
from .choice import UNBOUND, Branching, Choice
from .frame import Frame
from .heap import Heap
from .lasting import holds_signal, would_be_state
from .operators import Operators, python_type
from .places import load_attribute, store_attribute
from .snapshot import Record, Snapshot
from .tables import depends_on_signal, is_found_by_comparing, look_up
from .versions import Version, runnable

_PLAIN = RewriteOptions()
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_READ_THEIR_CALLERS_FRAME = (locals, globals, dir, eval, exec, breakpoint)
_MODULES_THAT_READ_FRAMES = ("pdb", "bdb", "inspect", "logging", "sys", "traceback", "_warnings")
_STORE_THEIR_LAST_ARGUMENT = ("append", "appendleft", "insert", "__setitem__")
_SINGLEDISPATCH = functools.singledispatch(len).__code__  # type: ignore[attr-defined]
_TAKE_FUNCTIONS = (map, filter, functools.reduce, functools.partial, itertools.starmap)
# Code objects that differ only in their file compare equal, so the file is a second key.
_rewritten_code: WeakKeyDictionary[CodeType, dict[str, Rewritten]] = WeakKeyDictionary()


class Trace:
    """`classes` are those whose methods, and the functions nested in those, are rewritten."""

    def __init__(self, scope: Scope, classes: Sequence[type] = ()) -> None:
        self.scope = scope
        self.branching = Branching(scope)
        self.heap = Heap(self.branching, self._is_watched)
        self.operators = Operators(self)
        self.iterations = 0
        self.suppressing = 0  # the open blocks of contextlib.suppress
        self.convert_result: Callable[[Any], Any] | None = None  # for the next frame to take
        self._prefixes = [(cls.__module__, cls.__qualname__ + ".") for cls in classes]
        self._methods = {
            id(function)
            for cls in classes
            for member in vars(cls).values()
            for function in (
                member,
                *(getattr(member, each, None) for each in ("__func__", "fget", "fset")),
            )
            if isinstance(function, FunctionType)
        }
        self._versions: dict[FunctionType, Version] = {}
        self._read_by_caches: dict[Any, list[Record]] = {}  # for those made in this call
        self._inner_code: set[int] = set()  # all that came out of a rewrite
        self._own_code: set[int] = set()  # the part of that which calls the hooks

    def rewrite(
        self,
        function: FunctionType,
        options: RewriteOptions = _PLAIN,
        context: Mapping[str, Any] | None = None,
    ) -> FunctionType:
        from hwdsl.rewrite.hook import rewrite

        code = function.__code__
        if code.co_flags & _SUSPENDS:
            raise ControlFlowError(
                f"{code.co_name} is a generator or a coroutine, and cannot become a circuit",
                "One call is one cycle: keep the state in registers.",
                [definition_line(code)],
            )
        if options != _PLAIN:  # the user's passes may depend on this generator's arguments
            rewritten = rewrite(function, options, context or {})
        else:
            by_file = _rewritten_code.setdefault(code, {})
            if code.co_filename not in by_file:
                by_file[code.co_filename] = rewrite(function, options, {})
            rewritten = by_file[code.co_filename]
        self._inner_code.update(map(id, nested_code(rewritten.code)))
        self._own_code.update(id(each) for each in nested_code(rewritten.code) if has_hooks(each))
        bound = rewritten.bind(function, Frame)
        self._versions[function] = Version(function, bound)
        self.heap.watch(function.__name__, function)
        return bound

    def _is_watched(self, function: FunctionType) -> bool:
        return function in self._versions or self._belongs(function)

    def _can_rewrite(self, function: FunctionType) -> bool:
        code = function.__code__
        if id(code) in self._inner_code or code.co_flags & _SUSPENDS or code.co_name == "__init__":
            return False
        return not is_generated(function) and not hasattr(function, "_minds_conditions_")

    def _belongs(self, function: FunctionType) -> bool:
        if not self._can_rewrite(function):
            return False
        code, module = function.__code__, function.__globals__.get("__name__")
        return id(function) in self._methods or any(
            module == owner and code.co_qualname.startswith(prefix)
            for owner, prefix in self._prefixes
        )

    def rewritten(self, value: Any, always: bool = False) -> Any:
        """The rewritten version of a function or method that should have one; else `value`."""
        if isinstance(value, MethodType):
            function = self.rewritten(value.__func__, always)
            return value if function is value.__func__ else MethodType(function, value.__self__)
        if type(value) is Version:
            return value
        if type(value) is functools.partial and self.rewritten(value.func) is not value.func:
            return functools.partial(self.rewritten(value.func), *value.args, **value.keywords)
        if isinstance(value, FunctionType):
            if value not in self._versions and (always or self._belongs(value)):
                self.rewrite(value)
            return self._versions.get(value, value)
        return value

    def callee(self, function: Any) -> Any:
        """What to call in place of `function`."""
        if isinstance(function, Choice):
            return lambda *args, **kwargs: function._map_(
                lambda each: self.callee(each)(*args, **kwargs)
            )
        if users_own(function, "__call__") and not isinstance(function, type):
            function = function.__call__
        function = runnable(self.rewritten(function))
        if isinstance(function, FunctionType | MethodType):
            code = getattr(function, "__code__", None)
            if id(code) in self._own_code or hasattr(function, "_minds_conditions_"):
                return function
        is_debugging = (
            getattr(function, "__module__", None) in _MODULES_THAT_READ_FRAMES
            or getattr(function, "__name__", None) == "set_trace"
        )
        if is_debugging or any(function is each for each in _READ_THEIR_CALLERS_FRAME):
            return function
        return functools.partial(self._call, function)

    def _call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        for index, arg in enumerate(args):
            if isinstance(arg, Choice) and not _takes_whole(function, index, len(args), arg):
                return arg._map_(
                    lambda each: self._call(
                        function, *args[:index], each, *args[index + 1 :], **kwargs
                    )
                )
        for name, arg in kwargs.items():
            if isinstance(arg, Choice):
                return arg._map_(lambda each: self._call(function, *args, **{**kwargs, name: each}))
        if type(function) is functools.partial and not is_opaque(function.func):
            return self.callee(function.func)(*function.args, *args, **function.keywords | kwargs)
        if args and getattr(function, "__code__", None) is _SINGLEDISPATCH:
            return self.callee(function.dispatch(python_type(args[0])))(*args, **kwargs)
        if function is dataclasses.replace and args:
            self.heap.blind_tests.check([type(args[0])], (*args, *kwargs.values()))
        if function is print:
            args = tuple(repr(each) if depends_on_signal(each) else each for each in args)
        elif any(function is each for each in _TAKE_FUNCTIONS) and args:
            args = (self.callee(args[0]) if args[0] else args[0], *args[1:])
        if function is vars:
            return load_attribute(self, args[0], "__dict__") if args else user_frame().f_locals
        if isinstance(function, type | BuiltinFunctionType):
            replacement = self._builtin(function, args, kwargs)
            if replacement:
                for arg in args:
                    self.heap.check_iterator(arg)
                return replacement(*map(self.heap.watched, args), **kwargs)
        receiver = (
            getattr(function, "__self__", None)
            if isinstance(function, MethodType | BuiltinFunctionType)
            else None
        )
        plain = getattr(function, "__func__", function)
        is_users = isinstance(plain, FunctionType) and not is_opaque(plain)
        if not is_users and (_is_language(function) or _is_language(receiver)):
            return function(*args, **kwargs)
        if is_users and self._can_rewrite(plain):
            heap, given = self.heap, (function, receiver, *args, *kwargs.values())
            # One that writes a register must then read back the register's type.
            if heap.homes.are_within(*given) or heap.blind_tests.is_at_risk(plain, given):
                return runnable(self.rewritten(function, always=True))(*args, **kwargs)
        if (
            isinstance(function, FunctionType)
            and not is_opaque(function)
            and not self.heap.is_known(function)
        ):
            if "<locals>" not in function.__qualname__:
                self.heap.watch(function.__name__, function)
        elif receiver is getattr(random.random, "__self__", UNBOUND):
            self.heap.watch("the state of the random module", receiver)
        if hasattr(function, "cache_info"):
            return self._call_cached(function, args, kwargs)
        mark = len(self.scope.paths.stack)
        result = self.heap.call(function, args, kwargs)
        Frame.unwind(self.scope, mark)  # it may have swallowed an exception of a rewritten callback
        return result

    def _call_cached(self, function: Any, args: Any, kwargs: Any) -> Any:
        """Which call fills a cache may depend on a signal, so only a pure function will do."""
        paths, heap = self.scope.paths, self.heap
        cache = getattr(function, "__func__", function)
        if any(record.changed() for record in self._read_by_caches.get(cache, ())):
            what = "a cached function was called under a signal, and what it reads has changed"
            raise ControlFlowError(what, "Drop the cache.")
        region = paths.begin()
        result = heap.call(function, args, kwargs)
        is_lasting = heap.lasting.holds(cache)
        if is_lasting and holds_signal(result):
            raise would_be_state(f"the cache of {function.__name__}", here())
        if paths.conditional and not is_lasting and cache not in self._read_by_caches:
            self._read_by_caches[cache] = Snapshot().add(("", cache.__wrapped__))
        if paths.conditional and any(slot.birth < region.opened for slot in region.journal):
            raise ControlFlowError(
                "a cached function changes something under a signal", "Drop the cache."
            )
        paths.end()
        return result

    def _builtin(self, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        receiver, operators = getattr(function, "__self__", None), self.operators
        if isinstance(receiver, Mapping) and function.__name__ == "get":
            if args and is_found_by_comparing(receiver, args[0]):
                return lambda key, default=None: look_up(self, receiver, key, default)
        elif isinstance(receiver, list | tuple) and function.__name__ in ("count", "index"):
            if len(args) == 1 and depends_on_signal((*receiver, *args)):
                return functools.partial(getattr(operators, function.__name__), receiver)
        elif function is getattr and len(args) == 2:
            return functools.partial(load_attribute, self)
        elif function in (getattr, hasattr) and len(args) > 1:
            self.heap.lasting.note_attribute_read(*args[:2])
            self.branching.resolved(inspect.getattr_static(args[0], args[1], None), args[1])
        elif function is setattr and args and not _is_language(args[0]):
            return lambda owner, name, value: store_attribute(self, owner, name, value, name)
        elif isinstance(function, type) or isinstance(receiver, ModuleType):
            first_type, replacement = operators.partial_builtins.get(function, ((), None))
            return (
                replacement
                if args and isinstance(args[0], first_type)
                else operators.builtins.get(function)
            )
        return None

    @contextmanager
    def running(self) -> Iterator[None]:
        scope = self.scope
        scope.end_when_chain()
        depth, outer = len(scope.paths.stack), scope.tracing
        scope.tracing, scope.refusal = self, None
        try:
            yield
            if scope.refusal:  # it was caught, and so a path that Python would not take was built
                raise scope.refusal
        except Exception as error:
            if scope.refusal and not isinstance(error, HardwareError):
                raise scope.refusal from None  # a library has caught it, and raised its own
            under_signal = any(region.guard for region in scope.paths.stack[depth:])
            if isinstance(error, HardwareError | RecursionError) or not under_signal:
                raise
            raise raised_under_signal(error) from error
        finally:
            scope.tracing = outer
            self.heap.homes.move_out()


def _takes_whole(function: Any, index: int, count: int, choice: Choice) -> bool:
    """Whether a builtin only stores or walks this argument, and need not see each option."""
    if isinstance(getattr(function, "__self__", None), list | deque | dict):
        return function.__name__ in _STORE_THEIR_LAST_ARGUMENT and index == count - 1
    walks = any(function is each for each in (enumerate, zip, reversed, len, iter, map, filter))
    walks = walks or getattr(function, "__module__", None) == "itertools"
    return function is print or (walks and choice._is_like_lists())


def raised_under_signal(error: Exception) -> HardwareError:
    """An error of ours that names the user's line, and that `except type(error)` still catches."""
    what = f"{type(error).__name__} is raised under a condition on a signal: {error}"
    fix = "Every arm on a signal is built. To stop a simulation that gets here, use assert."
    builtin = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
    simple = builtin in (
        ValueError,
        IndexError,
        KeyError,
        NameError,
        UnboundLocalError,
        ZeroDivisionError,
        AttributeError,
        RuntimeError,
        NotImplementedError,
    )
    kind = _also(builtin) if simple else ControlFlowError
    return kind(what, fix, [last_user_line(error)])


@functools.cache
def _also(builtin: type[Exception]) -> type[HardwareError]:
    return type("ControlFlowError", (ControlFlowError, builtin), {})


def _is_language(candidate: Any) -> bool:
    """Whether this is a function, class or object of ours, which minds conditions by itself."""
    if isinstance(candidate, Value | Operand):
        return True
    kind = candidate if isinstance(candidate, FunctionType) else type(candidate)
    return (
        kind.__module__.startswith("hwdsl.") and not hasattr(kind, "_holds_user_state_")
        if kind.__module__
        else False
    )
