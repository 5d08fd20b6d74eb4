"""A use of one circuit inside another: its ports, and calls of it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, NoReturn

from hwdsl import ir
from hwdsl.ir import Direction, Location, Node, Op, here
from hwdsl.ir.errors import ControlFlowError, KindError, UnknownNameError, WiringError, suggestion
from hwdsl.ir.location import is_users
from hwdsl.ir.module import Attributes
from hwdsl.ir.shape import ACTIVE_LOW_KINDS
from hwdsl.passes.control import gated, retyped_reset, wants_reset, with_reset, without_inheritance

from .bits import RESET_TYPES, AsyncResetN, Clock, Enable, Reset, ResetN
from .context import current_scope
from .directions import Declared, In, undirected
from .domains import inherited_type, library_reset_type, origin_with_reset, shared_driver
from .io import HasPorts
from .magma_names import ON_CIRCUITS
from .netlist import Operand
from .pins import drives_pins
from .scope import STANDARD_PORTS, UNSPECIFIED, port_leaves
from .sink import Sink
from .value import Leaf, Value, convert, describe, zero

if TYPE_CHECKING:
    from .definition import Definition

_SHARED_TYPES = (Clock, *RESET_TYPES)
_RESET_PORTS = {STANDARD_PORTS[T]: T for T in RESET_TYPES}


@dataclass(frozen=True, slots=True)
class Call:
    """A call of an instance or of one of its methods: the cycles that reach it, and its inputs."""

    condition: Node
    inputs: Mapping[str, Value]
    loc: Location


class Instance(HasPorts):
    """Its ports are attributes. Calling it drives its inputs and gives its outputs."""

    _output_op = Op.RESULT
    _attributes: Attributes = ()
    _named_port: Location | None = None
    _reset_port = ""  # the port of its inherited reset, once the user has named that
    _duplicate: Instance | None = None  # takes the calls that overlap with this one's

    def __init__(self, definition: Definition, name: str | None, parameters: Mapping[str, object]):
        self._scope = scope = current_scope(f"an instance of {definition.name}")
        scope.note_user_frame()
        if name is not None and (not isinstance(name, str) or not name or "." in name):
            raise KindError(f"{name!r} cannot name an instance", "Use a string with no dot in it.")
        if scope.tracing and definition._holds_state():
            raise ControlFlowError(
                f"{definition.name} holds state, and Python would make it anew in every cycle",
                "Make it once, in the __init__ of a generator or a sequential2 class.",
            )
        self._definition = definition
        self._name = name
        self._domain = scope.domain
        self._birth = scope.paths.time
        self._loc = scope.loc or here()
        self._parameters = {key: self._parameter(key, value) for key, value in parameters.items()}
        self._ports: dict[str, Value] = {}
        self._calls: dict[str, list[Call]] = {}
        self._any_call: dict[str, Node] = {}
        # Made under a condition, it is used only there.
        self._made_under = scope.paths.condition() if scope.tracing else None
        for port, declared in self._declared_ports().items():
            self._add_port(port, declared)
        scope.instances.append(self)

    def _declared_ports(self) -> Mapping[str, Declared]:
        return self._definition._declared

    def _add_port(self, name: str, declared: Declared) -> Value:
        scope = self._scope

        def leaf(T: type[Leaf], flat_name: str, direction: Direction) -> Leaf:
            if direction is not Direction.OUTPUT:
                sink = scope.sink(T, flat_name)
                assert isinstance(sink._sink, Sink)
                sink._sink.birth = self._birth  # a memory adds ports as it goes
                return sink
            width = T._shape.width
            return T._wrap(
                scope.source(self._output_op, width) if width else scope.const(0, 0), scope
            )

        leaves = (leaf(*each) for each in port_leaves(name, declared))
        self._ports[name] = undirected(declared)._assemble(leaves)
        return self._ports[name]

    def _parameter(self, name: str, source: object) -> Node:
        known = self._definition._parameter_types
        if name not in known:
            raise UnknownNameError(
                f"{self._definition.name} has no parameter {name!r}",
                suggestion(name, known)
                if known
                else "Arguments go in the first call, and inputs in the third: G(n)()(x).",
            )
        node = self._scope.node_of(convert(source, known[name]))
        if node.op not in (Op.CONST, Op.PARAMETER):
            raise KindError(
                f"the parameter {name} must be a constant, or a parameter", "Use a port."
            )
        return node

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._ports and name in _RESET_PORTS and self._inherits(_RESET_PORTS[name]):
            self._add_port(name, In(_RESET_PORTS[name]))
            self._reset_port = name
        if name in self._ports:
            self._named_port = here()
            return self._ports[name]
        if name == "name":
            return self._name
        if method := self._generators_method(name):
            return MethodType(method, self)
        methods = [each for each in dir(type(self)) if not each.startswith("_")]
        fix = ON_CIRCUITS.get(name) or suggestion(name, [*self._ports, *methods])
        raise UnknownNameError(f"{self._definition.name} has no port {name!r}", fix)

    def _inherits(self, T: type[Leaf]) -> bool:
        """Whether it will be given a reset of this type that its circuit does not declare."""
        scope, definition = self._scope, self._definition
        if scope.closed or self._output_op is Op.STATE or self._reset_port:
            return False
        if definition._default_resets and T is self._library_reset_type(repr(self)):
            return True
        wants = any(map(wants_reset, definition._module_.cells))
        return wants and T is inherited_type(scope, self._domain)

    def _library_reset_type(self, name: str) -> type[Leaf]:
        return library_reset_type(self._scope, self._domain, name, self._loc)

    def _inherited_reset(self, T: type[Leaf], name: str) -> Node:
        if self._reset_port == STANDARD_PORTS[T]:
            return self._sinks(self._reset_port)[0].driver()
        return shared_driver(self._scope, self._domain, T, name, self._loc)

    def _generators_method(self, name: str) -> FunctionType | None:
        """A function of `self` that the user's class, or its `__init__`, has given the circuit."""
        found = inspect.getattr_static(self._definition._owner, name, None)
        if not isinstance(found, FunctionType) or not is_users(found.__code__.co_filename):
            return None
        return found if found.__code__.co_varnames[:1] == ("self",) else None

    def __getitem__(self, name: object) -> Any:
        if not isinstance(name, str):
            raise KindError(
                f"{self!r} cannot be indexed with {describe(name)}", "Name a port first."
            )
        return self._ports[name] if name in self._ports else self.__getattr__(name)

    def __repr__(self) -> str:
        return f"an instance of {self._definition.name}"

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | Value | Operand):
            raise KindError(f"{self!r} cannot be compared with a value", "Name one of its ports.")
        return NotImplemented

    __hash__ = object.__hash__

    def __copy__(self, memo: object = None) -> NoReturn:
        fix = "Call the circuit again for another instance; for a memory's words, write list(mem)."
        raise KindError(f"{self!r} cannot be copied", fix)

    __deepcopy__ = __copy__

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if self._is_busy_and_stateless():
            return self._free_duplicate()(*args, **kwargs)
        self._record("call", self._bind(args, kwargs))
        if tracer := self._scope.tracing:
            tracer.check_call(self._definition.name, self._definition._footprint.may_raise)
        outputs = tuple(self._ports[name] for name in self._definition._call_outputs)
        if kind := self._definition._result_class:
            return getattr(kind, "_make", kind)(outputs)
        return outputs[0] if len(outputs) == 1 else outputs or None

    def _is_busy_and_stateless(self) -> bool:
        scope, definition = self._scope, self._definition
        return bool(
            "call" in self._calls
            and not scope.closed
            and scope.tracing
            and type(self) is Instance
            and self._overlapping_call("call", scope.reachable)
            and not definition._holds_state()
            and not any(module.foreign for module in ir.hierarchy(definition._module_))
        )

    def _free_duplicate(self) -> Instance:
        """With no state, a second call is a second copy of the logic."""
        last = self
        while last._duplicate and last._overlapping_call("call", self._scope.reachable):
            last = last._duplicate
        if last._overlapping_call("call", self._scope.reachable):
            last._duplicate = Instance(self._definition, None, {})
            last = last._duplicate
            last._parameters, last._made_under = self._parameters, self._made_under
        return last

    def _bind(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> dict[str, object]:
        names, circuit = self._definition._call_inputs, self._definition.name
        if len(args) > len(names):
            raise KindError(
                f"{circuit} takes {len(names)} inputs, and {len(args)} were given",
                f"Its inputs: {', '.join(names) or 'none'}",
            )
        inputs = dict(zip(names, args, strict=False))
        for name in kwargs:
            port = self._ports[name] if name in self._ports else self[name]
            if name in inputs or not all(leaf._sink for leaf in port._leaves()):
                raise KindError(f"{name} is given twice, or is not an input of {circuit}")
        return inputs | dict(kwargs)

    def _record(self, method: str, inputs: Mapping[str, object]) -> None:
        """Notes a call. Calls of one method share the ports, so no cycle may reach two."""
        scope, place = self._scope, here()
        scope.check_is_current(repr(self))
        is_between = scope.paths.paused and self._birth < scope.paths.paused.since
        if is_between and not method.startswith("read") and self._definition._holds_state():
            scope.end_when_chain()  # in the test of an `elsewhen`, it would act in every cycle
        values = {name: convert(each, type(self._ports[name])) for name, each in inputs.items()}
        for value in values.values():
            for leaf in value._leaves():
                scope.node_of(leaf)
        scope.loc = place
        earlier = self._overlapping_call(method, scope.matters_here)
        if earlier:
            what = self._definition.name + ("" if method == "call" else f".{method}")
            raise ControlFlowError(
                f"{what} is called twice in one cycle",
                "An instance serves one call a cycle. Make two, or call it in exclusive arms.",
                [earlier.loc, place],
            )
        self._any_call[method] = scope.or_(self._reached(method), self._condition())
        self._calls.setdefault(method, []).append(Call(self._condition(), values, place))
        if method == "call":
            for port in self._ports.keys() - values.keys():
                for sink in self._sinks(port):
                    sink.loc = place  # if it stays undriven, this call left it out

    def _forget_last_call(self, method: str) -> None:
        self._calls[method].pop()
        conditions = [call.condition for call in self._calls[method]]
        self._any_call[method] = functools.reduce(
            self._scope.or_, conditions, self._scope.const(1, 0)
        )

    def _condition(self) -> Node:
        """The condition of the running code, without the `when` blocks that it was made in."""
        return self._scope.paths.condition(after=-1 if self._scope.tracing else self._birth)

    def _overlapping_call(self, method: str, meets: Callable[[Node], bool]) -> Call | None:
        calls = self._calls.get(method, ())
        if not calls or not meets(self._reached(method)):
            return None
        return next((call for call in calls if meets(call.condition)), calls[-1])

    def _reached(self, method: str) -> Node:
        """1 in the cycles that call `method`."""
        return self._any_call.get(method) or self._scope.const(1, 0)

    def _sinks(self, port: str) -> list[Sink]:
        return [leaf._sink for leaf in self._ports[port]._leaves() if isinstance(leaf._sink, Sink)]

    def _is_wired(self, port: str) -> bool:
        return any(sink.places for sink in self._sinks(port))

    def _drive(self, port: str, nodes: list[Node], place: Location | None) -> None:
        for sink, node in zip(self._sinks(port), nodes, strict=True):
            sink.drive_always(node, place or self._scope.made_at)

    def _nodes(self, value: Value) -> list[Node]:
        return [self._scope.node_of(leaf) for leaf in value._leaves()]

    def _set_default(self, port: str, source: object) -> None:
        """Gives an input this value wherever nothing drives it."""
        nodes = self._nodes(convert(source, type(self._ports[port])))
        if not self._is_wired(port):
            self._drive(port, nodes, self._loc)
        for sink, node in zip(self._sinks(port), nodes, strict=True):
            if sink.conditional:
                sink.set_default(node)

    def _strobe(self, port: str, method: str) -> None:
        """Drives a one-bit input high in the cycles that call `method`."""
        if method in self._calls:
            self._drive(port, [self._reached(method)], self._calls[method][0].loc)

    def _idle_defaults(
        self, ports: Iterable[str], strobes: Iterable[str], by_methods: bool
    ) -> dict[str, object]:
        """Zeros for a group of inputs that work together, such as those of a write port.

        They are zero where a condition leaves them undriven, or if none of them is wired. One that
        is undriven while all the `strobes` are asserted would be used, and gets no default.
        """
        group = [port for port in ports if self._sinks(port)]
        is_free = by_methods and not any(map(self._is_wired, group))
        scope, strobes = self._scope, [port for port in strobes if port in group]

        def may_idle(port: str) -> bool:
            gaps = [sink.undriven() for sink in self._sinks(port) if sink.conditional]
            if not gaps or port in strobes or not strobes:
                return bool(gaps)
            acts = functools.reduce(scope.and_, map(self._is_asserted, strobes))
            return not any(scope.matters(scope.and_(acts, gap)) for gap in gaps)

        return {port: zero(type(self._ports[port])) for port in group if is_free or may_idle(port)}

    def _is_asserted(self, port: str) -> Node:
        """1 in the cycles in which a strobe may have a bit set."""
        (sink,) = self._sinks(port)
        return sink.nonzero() if sink.places else self._reached("call")

    def _defaults(self) -> Mapping[str, object]:
        """Values for the inputs that may be left out."""
        scope, given = self._scope, self._definition._defaults
        defaults = {port: value for port, value in given.items() if not self._is_wired(port)}
        if type(self._ports.get("CE")) is Enable and not any(
            s.conditional for s in self._sinks("CE")
        ):
            if type(scope.ports.get("CE")) is Enable and not self._is_wired("CE"):
                return {"CE": scope.ports["CE"], **defaults}
            if self._calls:
                return {"CE": 1, **defaults}
        return defaults

    def _connect_calls(self) -> None:
        scope, defaults = self._scope, self._defaults()
        for calls in self._calls.values():
            for port in dict.fromkeys(name for call in calls for name in call.inputs):
                # Data is a don't-care in cycles with no call, but these inputs act even then.
                T = type(self._ports[port])
                idle: object = int(T in (ResetN, AsyncResetN)) if T in RESET_TYPES else None
                idle = self._definition._idle_inputs.get(port, idle)
                nodes = [] if idle is None else self._nodes(convert(idle, T))
                for call in reversed(calls):
                    if port not in call.inputs and port not in defaults:
                        raise WiringError(
                            f"this call gives no {port}, and another does", where=[call.loc]
                        )
                    scope.loc = call.loc
                    source = call.inputs[port] if port in call.inputs else defaults[port]
                    given = self._nodes(convert(source, type(self._ports[port])))
                    pairs = zip(given, nodes or given, strict=True)
                    nodes = [scope.mux(call.condition, mine, later) for mine, later in pairs]
                self._drive(port, nodes, calls[0].loc)
        for port, source in defaults.items():
            self._set_default(port, source)

    def _is_idle(self) -> bool:
        """Whether it is a sub-circuit of a __call__ that never calls or wires it."""
        inputs = self._definition._call_inputs
        untouched = not self._calls and not any(map(self._is_wired, self._ports))
        return self._scope.traced and untouched and any(self._sinks(port) for port in inputs)

    def _connect(self, name: str) -> None:
        """Drives every input that calls, defaults or the circuit's clocks and resets stand for."""
        scope = self._scope
        for port, value in self._ports.items():
            flat_names = ir.leaves(port, value._shape)
            for leaf, (flat_name, _) in zip(value._leaves(), flat_names, strict=True):
                if isinstance(leaf._sink, Sink):
                    leaf._sink.name = f"{name}.{flat_name}"
                elif leaf._netlist:
                    leaf._node.hint = None
        self._connect_calls()
        self._retyped: dict[str, type[Leaf]] = {}
        for port, value in self._ports.items():
            for leaf in value._leaves():
                sink, T = leaf._sink, type(leaf)
                if not isinstance(sink, Sink) or sink.places or T not in _SHARED_TYPES:
                    continue
                if port not in self._definition._default_resets:
                    driver = shared_driver(scope, self._domain, T, sink.name, self._loc)
                elif (T := self._library_reset_type(name)) is not Reset:
                    self._retyped[port] = T
                    continue
                elif self._domain.reset_type is UNSPECIFIED:
                    is_default = scope.options.reset_type is not Reset
                    driver = scope.shared_input(T, sink.name, self._loc, is_default)
                else:
                    driver = shared_driver(scope, self._domain, T, sink.name, self._loc)
                is_inherited = port in self._definition._default_resets
                sink.drive_always(
                    self._by_priority(driver, T) if is_inherited else driver, self._loc
                )
        for port, T in self._retyped.items():  # after `_reset_port`, which may drive them
            reset = self._inherited_reset(T, name)
            is_low = T._shape.kind in ACTIVE_LOW_KINDS
            self._drive(port, [scope.not_(reset) if is_low else reset], self._loc)

    def _by_priority(self, reset: Node, T: type[Leaf]) -> Node:
        """With `reset_priority=False`, a synchronous reset waits for the circuit's CE."""
        scope = self._scope
        if scope.options.reset_priority or T not in (Reset, ResetN) or not (ce := scope.enable()):
            return reset
        return scope.and_(reset, ce) if T is Reset else scope.or_(reset, scope.not_(ce))

    def _cells(self, name: str) -> list[ir.Cell]:
        """The instance in the IR. Called once, when its circuit is finished."""
        scope = self._scope
        if self._duplicate and self._named_port:
            raise ControlFlowError(
                f"{name} is called twice in one cycle, so its ports are those of neither call",
                "Use what the calls give, or make two instances.",
                [self._named_port, self._duplicate._loc],
            )
        self._connect(name)
        inputs, outputs = {}, {}
        for port, value in self._ports.items():
            flat_names = ir.leaves(port, value._shape)
            for leaf, (flat_name, shape) in zip(value._leaves(), flat_names, strict=True):
                if isinstance(leaf._sink, Sink) and shape.width:
                    inputs[flat_name] = leaf._sink.driver()
                elif shape.width:
                    outputs[flat_name] = leaf._node
        inputs.pop(self._reset_port, None)
        calls = self._calls.get("call")
        place = calls[0].loc if calls else self._loc
        module = self._definition._module_
        cell: ir.Cell = ir.Instance(
            name, module, inputs, outputs, self._parameters, place, attributes=self._attributes
        )
        scope.loc = place
        for port, T in self._retyped.items():
            assert isinstance(cell, ir.Instance)
            origins = functools.partial(origin_with_reset, T=T)
            reset = self._by_priority(self._inherited_reset(T, name), T)
            cell = retyped_reset(cell, port, reset, T._shape.kind, origins)
        reset_type = inherited_type(scope, self._domain)
        if self._domain.reset_type is None:
            cell = without_inheritance(cell)
        elif isinstance(reset_type, type) and wants_reset(cell):
            reset = self._by_priority(self._inherited_reset(reset_type, name), reset_type)
            cell = with_reset(
                scope, cell, reset, reset_type._shape.kind, scope.options.reset_priority
            )
        active = self._reached("call") if calls else self._made_under or scope.const(1, 1)
        if drives_pins(module) and scope.possible(scope.not_(active)):
            raise ControlFlowError(
                f"{name} drives a pin, and is not called in every cycle",
                "Call it in every cycle, and give it the condition as an input.",
                [place],
            )
        active = scope.and_(active, scope.enable() or active)
        return [gated(scope, cell, active) if scope.possible(scope.not_(active)) else cell]
