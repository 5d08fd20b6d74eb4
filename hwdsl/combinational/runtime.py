"""One run of a function on signals, and the one way in which an operation reaches code.

Each operation finds its special method as Python would, and hands it to `callee`. That gives the
rewritten version of the user's code, a model, or the check in `foreign.py`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    WrapperDescriptorType,
)
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError, HardwareError
from hwdsl.lang.enums import Enum
from hwdsl.lang.instance import Instance
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.limits import MAX_CASES
from hwdsl.lang.netlist import Operand
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.scope import Scope
from hwdsl.lang.value import Leaf, Value
from hwdsl.rewrite.syntax import ENTER

from .aliases import Aliases
from .choice import UNBOUND, Branching, Choice, Truth
from .exits import PathEnded, Raised
from .heap import ATOMS, Heap
from .origin import HELPER_CODE, is_users_function
from .registers import Registers
from .slots import HeapSlot

if TYPE_CHECKING:
    from .iteration import Cursor

T = TypeVar("T")
Function = Callable[..., object]
F = TypeVar("F", bound=Function)
C_METHODS = (MethodDescriptorType, WrapperDescriptorType)
_FUNCTIONS = (FunctionType, *C_METHODS)

# What stands for each function that cannot be rewritten. A model takes the runtime first.
MODELS: dict[object, Function] = {}
# For closures of one code, such as the wrappers of `singledispatch`: these take that next.
CLOSURE_MODELS: dict[CodeType, Function] = {}


def models(*functions: object, whole: bool = False) -> Callable[[F], F]:
    """Unless it takes arguments `whole`, a model is called for each option of a choice."""

    def register(model: F) -> F:
        MODELS.update(dict.fromkeys(functions, model if whole else for_each_option(model)))
        return model

    return register


def for_each_option(model: Function) -> Function:
    def call(runtime: Runtime, /, *args: object, **kwargs: object) -> object:
        for index, arg in enumerate(args):
            if type(arg) is Choice:
                before, after = args[:index], args[index + 1 :]
                return arg._map_(lambda one: call(runtime, *before, one, *after, **kwargs))
        for name, arg in kwargs.items():
            if type(arg) is Choice:
                return arg._map_(lambda one: call(runtime, *args, **kwargs | {name: one}))
        return model(runtime, *args, **kwargs)

    return call


class Runtime:
    """`owner` is the object whose `__call__` this is. `trace.py` supplies the abstract methods.

    A trial only finds a state machine's states, and leaves nothing changed.
    """

    def __init__(self, scope: Scope, owner: object, per_cycle: bool, is_trial: bool = False):
        self.scope, self.paths, self.is_trial = scope, scope.paths, is_trial
        self.branching = branching = Branching(scope)
        self.exits, self.each, self.resolved = branching.exits, branching.each, branching.resolved
        self.heap = Heap(branching, per_cycle)
        self.lookup = self.heap.lookup
        self.registers = Registers(self.heap, owner, self.for_language)
        self.aliases = Aliases(branching, self.registers)
        self.cursors: dict[int, Cursor] = {}
        self.memos: dict[object, dict[object, object]] = {}  # for functools' caches
        self.raised: dict[int, Raised] = {}  # the exceptions that handlers have seen
        self.iterations = 0
        self.compared: set[int] = set()  # in a trial: the likely bounds of its counts
        self.convert_result: Callable[[object], object] | None = None  # for the next frame to take
        self.activate: Callable[[Any], object] | None = None  # likewise, in a state machine
        # Results that Python would give as None, if an enum held no member's code.
        self.borrowed: dict[int, tuple[object, Location]] = {}
        self._callees: dict[object, Function] = {}
        self._special_names = self.heap.special_names

    def rewritten(self, function: FunctionType) -> Function:
        raise NotImplementedError

    def foreign(self, function: object) -> Function:
        raise NotImplementedError

    def for_language(self, value: object) -> object:
        raise NotImplementedError

    def read_register(self, register: Instance) -> Value | None:
        self.registers.has_second_names = True  # or the call would have met its value instead
        return self.registers.read(register)

    def write_register(self, register: Instance, value: Value) -> None:
        self.registers.write(register, value)

    def check_call(self, name: str, may_raise: Iterable[type[BaseException]]) -> None:
        for kind in filter(self.exits.catches, may_raise):
            what = f"{name} may raise {kind.__name__}, which cannot be caught outside its circuit"
            self.refuse(ControlFlowError(what, "Catch it inside, or move the call out of the try."))

    def refuse(self, error: HardwareError) -> NoReturn:
        self.scope.refuse(error)

    # Calls

    def call(self, function: object, /, *args: object, **kwargs: object) -> Any:
        return self.callee(function)(*args, **kwargs)

    def callee(self, function: Any) -> Function:
        """What to call in place of `function`."""
        kind = type(function)
        if kind in _FUNCTIONS:
            return self._callees.get(function) or self._first_call(function)
        if kind is MethodType:
            return MethodType(self.callee(function.__func__), function.__self__)
        if kind is BuiltinFunctionType or kind is MethodWrapperType:
            receiver, name = function.__self__, function.__name__
            for base in () if isinstance(receiver, type) else type(receiver).__mro__:
                if type(vars(base).get(name)) in C_METHODS:
                    return functools.partial(self.callee(vars(base)[name]), receiver)
            return self._callees.get(function) or self._first_call(function)
        if kind is Choice:
            return lambda *args, **kwargs: function._map_(
                lambda one: self.call(one, *args, **kwargs)
            )
        if kind is type and function in MODELS:
            return functools.partial(MODELS[function], self)
        return self.special(function, "__call__") or self._not_callable(kind)

    def _not_callable(self, kind: type) -> NoReturn:
        raise TypeError(f"{kind.__name__!r} object is not callable")

    def _first_call(self, function: Any) -> Function:
        code = getattr(function, "__code__", None)
        found: Function
        if function in MODELS:
            found = functools.partial(MODELS[function], self)
        elif code in HELPER_CODE:
            found = self.callee(function.__wrapped__)
        elif code in CLOSURE_MODELS:
            found = functools.partial(CLOSURE_MODELS[code], self, function)
        elif code and (ENTER in code.co_freevars or is_users_function(function)):
            found = self.rewritten(function)
        else:
            found = self.foreign(function)
        return self._callees.setdefault(function, found)

    def special(self, owner: object, name: str) -> Function | None:
        """A special method, bound and ready to call. As in Python, only the class is asked."""
        method = self.lookup(type(owner), name)
        if method is UNBOUND or method is None:
            return None
        if type(method) in _FUNCTIONS:
            return functools.partial(self.callee(method), owner)
        return self.callee(self.bind(self.resolved(method, name), owner, type(owner)))

    def bind(self, declared: Any, owner: object, kind: type) -> object:
        """A class attribute as `owner` has it, or as the class does if `owner` is UNBOUND."""
        instance = None if owner is UNBOUND else owner
        if type(declared) in (*_FUNCTIONS, ClassMethodDescriptorType):
            return declared.__get__(instance, kind)
        if type(declared) is Choice:
            return declared._map_(lambda one: self.bind(one, owner, kind))
        getter = self.lookup(type(declared), "__get__")
        return declared if getter is UNBOUND else self.call(getter, declared, instance, kind)

    def users_methods(self, kind: type) -> frozenset[str]:
        """The special methods of a class that are the user's, which no other code may run."""
        if kind not in self._special_names:
            self._special_names[kind] = frozenset(
                name
                for base in kind.__mro__
                for name, method in vars(base).items()
                if name.startswith("__") and name not in _NEVER_RUN_UNSEEN
                if is_users_function(self.heap.overrides.get((base, name), method))
                or (
                    type(method) in (staticmethod, classmethod, functools.partialmethod)
                    and is_users_function(getattr(method, "__func__", None) or method.func)
                )
            )
        return self._special_names[kind]

    def store(self, slot: HeapSlot, value: object, name: str) -> None:
        """The write barrier. Every assignment comes here, but to a running function's own names."""
        if not self.registers.store(slot, value, name):
            self.heap.store(slot, value, name)

    # Conditions

    def truth(self, value: object) -> Truth:
        if type(value) in ATOMS:
            return bool(value)
        if isinstance(value, Operand) and not self.users_methods(type(value)):
            if value._netlist is None:
                return bool(value)
            self.scope.loc = here()
            return self.scope.nonzero(self.scope.node_of(value))
        if type(value) is Choice:
            return self.truth(value._map_(self.to_bool))
        if isinstance(value, HoldsValue):
            return self.truth(value._value_now_())
        if isinstance(value, Operand) and "__bool__" not in self.users_methods(type(value)):
            return self.scope.nonzero(self.scope.node_of(value))
        method = self.special(value, "__bool__") or self.special(value, "__len__")
        return self.truth(method()) if method else True

    def to_bool(self, value: object) -> bool | IntSignal:
        return self.branching.as_bool(self.truth(value))

    def negate(self, value: object) -> bool | IntSignal:
        truth = self.truth(value)
        return self.branching.as_bool(
            self.scope.not_(truth) if isinstance(truth, Node) else not truth
        )

    def branch(
        self,
        condition: object,
        then: Callable[[], T],
        otherwise: Callable[[], T | None] = lambda: None,
    ) -> T:
        return self.branching.branch(self.truth(condition), then, otherwise)

    def fault(self, error: Exception) -> NoReturn:
        """Raises what Python would on this path. With no handler, the simulation fails here."""
        self.exits.throw(Raised(error, here(), is_fault=True))
        raise PathEnded

    def fault_where(self, condition: object, error: Exception) -> None:
        """The same where `condition` holds. With no handler, those paths go on all the same."""
        truth = self.truth(condition)
        if self.exits.catches(type(error)) or truth is True:
            if not isinstance(truth, Node) or self.scope.reachable(truth):
                self.branching.branch(truth, lambda: self.fault(error))
        elif isinstance(truth, Node):
            with self.paths.narrowed(truth):
                self.exits.fail_here(Raised(error, here(), is_fault=True))

    def cases(self, *values: object) -> tuple[object, ...] | None:
        """The values, with each signal as a choice among constants; None if they are too many."""
        signals = [each for each in values if isinstance(each, Operand) and each._netlist]
        ranges = [_values_of(each) for each in signals]
        if not signals or math.prod(each[1] - each[0] + 1 for each in ranges) > MAX_CASES:
            return None
        choices = {id(each): self._as_choice(each) for each in signals}
        return tuple(choices.get(id(each), each) for each in values)

    def _as_choice(self, signal: Operand) -> Choice:
        low, high = _values_of(signal)
        constants: list[object] = list(range(low, high + 1))
        if isinstance(signal, Leaf):
            is_enum = isinstance(signal, Enum)
            constants = list(type(signal)) if is_enum else [signal._constant(n) for n in constants]  # type: ignore[arg-type,call-overload]
        elif isinstance(signal, IntSignal) and (signal.limits or signal.may_be_bool):
            signal._not_a_number()
        elif isinstance(signal, IntSignal) and signal.is_bool:
            constants = [False, True]
        tests = [self.truth(signal.__eq__(each)) for each in constants]
        nodes = [each if isinstance(each, Node) else self.scope.const(1, each) for each in tests]
        return Choice(self.branching, list(zip(nodes, constants, strict=True)))


def _values_of(signal: Operand) -> tuple[int, int]:
    if isinstance(signal, IntSignal):
        return signal.low, signal.high
    assert isinstance(signal, Leaf)
    return (1, len(type(signal))) if isinstance(signal, Enum) else signal._range()


# Only the runtime itself calls these on an object that exists.
_NEVER_RUN_UNSEEN = frozenset(
    {
        "__init__",
        "__new__",
        "__post_init__",
        "__init_subclass__",
        "__annotate_func__",
        "__replace__",
    }
    | {"__class_getitem__", "__annotate__"}
)
