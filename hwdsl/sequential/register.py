"""`Register`: the primitive that holds a value from one cycle to the next."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, TypeVar, cast

from hwdsl import ir
from hwdsl.combinational.registers import Variable
from hwdsl.ir import Location, Node, Op
from hwdsl.ir.errors import KindError, RangeError, UnknownNameError, WiringError
from hwdsl.lang.attributes import GivenAttributes, checked_attributes
from hwdsl.lang.bits import Clock, Enable
from hwdsl.lang.context import building
from hwdsl.lang.definition import Definition
from hwdsl.lang.directions import Declared, Directed, In, Out, undirected
from hwdsl.lang.domains import inherited_type
from hwdsl.lang.finish import finish
from hwdsl.lang.functions import typed
from hwdsl.lang.integers import ARITHMETIC_NAMES, COMPARISON_NAMES
from hwdsl.lang.io import IO
from hwdsl.lang.scope import (
    STANDARD_PORTS,
    UNSPECIFIED,
    ResetType,
    Scope,
    Unspecified,
    check_reset_type,
)
from hwdsl.lang.select import mux
from hwdsl.lang.static import Word
from hwdsl.lang.value import Leaf, V, Value, convert, lift, zero
from hwdsl.passes.control import with_reset
from hwdsl.sequential.generator import Primitive

Setting = TypeVar("Setting")


class Register(Primitive[Word]):
    """Ports `I`, `O`, `CLK`, and `CE` and a reset if asked for.

    `init` is the power-up and the reset value. `reset_type`, `has_enable` and `reset_priority`, if
    left out, are as the enclosing class says, and else None, False and True. `attributes` are for
    synthesis tools.
    """

    def __init__(
        self,
        T: type[Word] | Directed | None = None,
        init: object = None,
        reset_type: ResetType | Unspecified = UNSPECIFIED,
        has_enable: bool | Unspecified = UNSPECIFIED,
        reset_priority: bool | Unspecified = UNSPECIFIED,
        attributes: GivenAttributes = None,
    ) -> None:
        self._attributes_ = checked_attributes(attributes)
        if T is None and init is None:
            raise KindError(
                "a register needs a type, or an init that has one", "Write m.Register(m.UInt[8])."
            )
        check_reset_type(reset_type)
        self.T = type(typed(init)) if T is None else undirected(T)
        self.has_init = init is not None
        is_zero = init is None or (type(init) is int and init == 0)
        self.init = zero(self.T) if is_zero else convert(init, self.T)
        for leaf in self.T._leaf_types() if is_zero else ():
            if leaf._shape.members and all(code for _, code in leaf._shape.members):
                first = leaf._shape.members[0][0]
                raise RangeError(
                    f"a register starts at 0, which is no member of {leaf!r}",
                    f"Give it an init, such as {leaf!r}.{first}.",
                )
        if any(leaf._node.op not in (Op.CONST, Op.PARAMETER) for leaf in self.init._leaves()):
            raise KindError("a register's init must be a constant or an m.Parameter, not a signal")
        self.reset_type, self.has_enable = reset_type, has_enable
        self.reset_priority = reset_priority

    if TYPE_CHECKING:  # `count: m.Register[m.UInt]` in a class: it takes an int, and gives a UInt

        def __get__(self, owner: object, kind: object = None) -> Word: ...
        def __set__(self, owner: object, value: Value | SupportsIndex) -> None: ...

    @classmethod
    def _build(
        cls, origin: ir.Origin, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> Definition:
        settings = object.__new__(cls)
        cls.__init__.__wrapped__(settings, *args, **kwargs)  # type: ignore[attr-defined]
        return _RegisterCircuit(settings, origin)


def _ports(T: type[Value], has_enable: bool, reset_type: ResetType) -> dict[str, Declared]:
    shared = [each for each in (Clock, Enable if has_enable else None, reset_type) if each]
    return {"I": In(T), "O": Out(T), **{STANDARD_PORTS[each]: In(each) for each in shared}}


def _first_specified(*settings: Setting | Unspecified) -> Setting:
    return next(each for each in settings if not isinstance(each, Unspecified))


class _RegisterCircuit(Definition):
    """Its instances are IR registers. It builds a module only if it is used as the top."""

    _call_inputs = ("I",)
    _call_outputs = ("O",)

    def __init__(self, settings: Register, origin: ir.Origin) -> None:
        ports = _ports(
            settings.T,
            _first_specified(settings.has_enable, False),
            _first_specified(settings.reset_type, None),
        )
        super().__init__("Register", ports, settings, RegisterInstance)
        self._origin = origin

    def _holds_state(self) -> bool:
        return True

    @functools.cached_property
    def _module_(self) -> ir.Module:  # type: ignore[override]
        with building(Scope(self.name)) as scope:
            io = IO(**self._declared)
            io.O @= self(name="value")(io.I)
            return finish(scope, io, None, self._origin)._module_


class RegisterInstance(Variable):
    """An instance of `Register`. It can be used wherever its value can."""

    _output_op = Op.STATE
    # Inside __call__: the cycles where a call gives CE=0, and those where any write is enabled.
    _disabled: Node | None = None
    _written: Node | None = None

    def _declared_ports(self) -> Mapping[str, Declared]:
        settings, options = self._definition._owner, self._scope.options
        self._settings = cast(Register, settings)
        inherited = inherited_type(self._scope, self._domain)
        self._reset_type = _first_specified(self._settings.reset_type, inherited, None)
        has_enable = _first_specified(self._settings.has_enable, options.has_enable)
        return _ports(self._settings.T, has_enable, self._reset_type)

    def _variable(self) -> Value | None:
        """Its value so far, if the running call holds it as a variable."""
        tracer = None if self._scope.closed else self._scope.tracing
        return tracer.read_register(self) if tracer else None

    def _value_now_(self) -> Any:
        value = self._variable()
        return self._ports["O"] if value is None else value

    def prev(self) -> Value:
        """The value at the start of the cycle, whatever has been written since."""
        return self._ports["O"]

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        """Gives the old value, and sets the next one."""
        old, tracer = self._variable(), self._scope.tracing
        if len(args) == 2 and "CE" in self._ports:  # as in magma
            kwargs["CE"], args = args[1], args[:1]
        inputs = self._bind(args, kwargs)
        if old is None or not tracer or "I" not in inputs:
            return super().__call__(*args, **kwargs)
        new = convert(inputs.pop("I"), self._settings.T)
        enable = convert(inputs.pop("CE", 1), Enable)
        if inputs:
            self._record("ports", inputs)
        self._disabled = self._or_here(self._disabled, ~enable)
        self._written = self._or_here(self._written, enable)
        tracer.write_register(self, mux([old, new], enable))
        return old

    def _or_here(self, earlier: Node | None, condition: Leaf) -> Node:
        scope = self._scope
        now = scope.and_(scope.paths.condition(), scope.node_of(condition))
        return scope.or_(earlier or now, now)

    def _note_assignment(self) -> None:
        if "CE" in self._ports:
            self._written = self._or_here(self._written, Enable(1))

    def _take(self, value: Value, place: Location | None) -> None:
        self._drive("I", self._nodes(value), place or self._loc)

    def _is_idle(self) -> bool:
        return False

    def _defaults(self) -> Mapping[str, object]:
        defaults = dict(super()._defaults())
        sometimes = any(sink.conditional for sink in self._sinks("I"))
        if self._scope.traced or sometimes:
            defaults["I"] = self._ports["O"]
        if "CE" in self._ports:
            if self._is_wired("CE"):
                defaults["CE"] = 0
            elif "I" in defaults:
                defaults.setdefault("CE", 1)
        return defaults

    def _cells(self, name: str) -> list[ir.Cell]:
        scope, settings = self._scope, self._settings
        self._connect(name)
        scope.loc = self._loc
        enable = self._driver("CE") if "CE" in self._ports else None
        if enable and scope.options.has_enable:
            enable = scope.and_(enable, scope.enable() or enable)
        if enable and self._disabled and self._written:
            enable = scope.and_(enable, scope.or_(scope.not_(self._disabled), self._written))
        clock = self._driver("CLK")
        inherits = settings.reset_type is inherited_type(scope, self._domain) is UNSPECIFIED
        priority = _first_specified(settings.reset_priority, scope.options.reset_priority)
        origin, cells = self._definition._origin, list[ir.Cell]()
        leaves = zip(
            ir.leaves(name, settings.T._shape),
            self._nodes(self._ports["O"]),
            self._sinks("I"),
            self._nodes(settings.init),
            strict=True,
        )
        for (flat_name, shape), state, sink, init in leaves:
            if not shape.width:
                continue
            cell = ir.Register(
                flat_name,
                shape,
                state,
                sink.driver(),
                clock,
                init,
                _unless_always(enable),
                origin=origin,
                loc=self._loc,
                inherits_reset=inherits or bool(self._reset_type),
                has_init=settings.has_init,
                attributes=self._attributes,
            )
            if self._reset_type:
                reset, kind = (
                    self._driver(STANDARD_PORTS[self._reset_type]),
                    self._reset_type._shape.kind,
                )
                cell = cast(ir.Register, with_reset(scope, cell, reset, kind, priority))
            if "call" in self._calls and _unless_always(self._reached("call")):
                cell = replace(cell, next=scope.mux(self._reached("call"), cell.next, state))
            cells.append(cell)
        return cells

    def _driver(self, port: str) -> Node:
        return self._sinks(port)[0].driver()

    def __getattr__(self, name: str) -> object:
        if name == "name" and hasattr(self._settings.T, name):  # an enum's, or a field
            return self._value_now_().name
        try:
            return super().__getattr__(name)
        except UnknownNameError:
            value = self._value_now_()._copy()
            if hasattr(value, name):
                return getattr(value, name)
            raise

    def __getitem__(self, key: object) -> object:
        return (
            self._ports[key]
            if isinstance(key, str) and key in self._ports
            else self._value_now_()[key]
        )

    def __imatmul__(self, source: object) -> NoReturn:
        raise WiringError("a register is driven through its port I", "Write reg.I @= value.")


def _of_type(T: type, is_reset: bool) -> Variable:
    made: Variable = (Register(T, init=0) if is_reset else Register(T, reset_type=None))()
    return made


Variable.of_type = _of_type


def _unless_always(condition: Node | None) -> Node | None:
    return None if condition and condition.op is Op.CONST and condition.attr else condition


def _on_value(function: Callable[..., object], reflected: bool = False) -> Callable[..., object]:
    def method(self: RegisterInstance, *others: object) -> object:
        value = self._value_now_()
        return function(*others, value) if reflected else function(value, *map(lift, others))

    return method


_UNARY_NAMES = ("neg", "pos", "invert", "abs", "index")
for _name in (*ARITHMETIC_NAMES, "truediv", *COMPARISON_NAMES, *_UNARY_NAMES):
    setattr(RegisterInstance, f"__{_name}__", _on_value(getattr(operator, f"__{_name}__")))
for _name in (*ARITHMETIC_NAMES, "truediv"):
    setattr(RegisterInstance, f"__r{_name}__", _on_value(getattr(operator, f"__{_name}__"), True))
for _function in (bool, len, iter, reversed, hash):
    setattr(RegisterInstance, f"__{_function.__name__}__", _on_value(_function))


def register(value: V, *, name: str | None = None, enable: object = None, **settings: Any) -> V:
    """`value`, one cycle later. The keywords are those of `Register`."""
    value = cast(V, typed(value))
    if enable is None:
        return cast(V, Register(type(value), **settings)(name=name)(value))
    Delay = Register(type(value), **{**settings, "has_enable": True})
    return cast(V, Delay(name=name)(value, CE=enable))
