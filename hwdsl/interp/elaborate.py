"""Flattens a design for the walker, keeping track of the instance that each node came from.

Nothing is folded or shared across instances, since two that look alike may have two semantics.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, Generic, TypeVar

from hwdsl.ir import Builder, Direction, Instance, Location, Module, Node, Op, Signal, module_of
from hwdsl.ir.errors import KindError, UnknownNameError, suggestion
from hwdsl.ir.module import is_circuit
from hwdsl.passes import flatten, link

from .listener import Listener
from .models import PythonModel
from .semantics import Semantics
from .two_state import TwoState
from .walker import Walker

T = TypeVar("T")
SemanticsChoice = Semantics[Any] | type[Semantics[Any]] | Mapping[Any, object]


def elaborate(
    top: Module,
    inputs: Mapping[str, int],
    semantics: SemanticsChoice | None,
    models: Mapping[Any, Callable[..., object]],
    listeners: Sequence[Listener],
    with_body: Callable[[Module], Module],
) -> Walker[Any]:
    """A walker for `top`. `with_body` imports the Verilog that one module holds, if any."""
    given = semantics if isinstance(semantics, Mapping) else {"": semantics or TwoState}
    chosen = _Choices({key: _semantics(each) for key, each in given.items()}, "semantics")
    if not isinstance(models, Mapping) or not all(map(callable, models.values())):
        raise KindError("models= maps each path, generator or circuit to a function or a class")
    for listener in listeners:
        if not isinstance(listener, Listener):
            raise KindError(f"{listener!r} is not a Listener", "Subclass hwdsl.interp.Listener.")
    modelled = _Choices(models, "model")
    parts = {"": chosen.find("", top) or TwoState()}
    found_models: dict[str, Callable[..., object]] = {}
    if top_model := modelled.find("", top):
        top, modelled = _wrapped(top), _Choices({top.name: top_model}, "model")
    else:
        body = with_body(top)
        top = _wrapped(top) if body.foreign else body

    # Each instance gets its own copy of its module, from the top down; they are joined afterwards.
    copies: list[tuple[str, Module]] = [("", top)]
    for path, module in copies:
        for instance in module.instances():
            inner, child = _dotted(path, instance.name), instance.module
            parts[inner] = chosen.find(inner, child) or parts[path]
            if model := modelled.find(inner, child):
                found_models[inner] = model
            else:
                copies.append((inner, with_body(child)))
    chosen.check_all_used(list(parts))
    modelled.check_all_used(list(parts))
    for path, part in parts.items():
        _check_alike(path, part, parts[""])
    tagged: dict[str, Module] = {}
    for path, module in reversed(copies):
        tagged[path] = _tagged(module, path, tagged)

    inlined = set(tagged.values())
    builder = _PathBuilder()
    flat = flatten(tagged[""], lambda instance: instance.module in inlined, builder)
    if flat is tagged[""]:
        flat = link(flat, {}, builder)
    blocks = {
        each.name: PythonModel(each, found_models[each.name])
        for each in flat.instances()
        if each.name in found_models
    }
    widths = {port.name: port.width for port in top.ports}
    return Walker(
        replace(flat, signals={**_port_signals(flat), **flat.signals}),
        parts[""],
        {name: parts[""].from_int(value, widths[name]) for name, value in inputs.items()},
        paths=builder.paths,
        parts=parts,
        blocks=blocks,
        listeners=listeners,
    )


class _Choices(Generic[T]):
    """Values keyed by instance path (with `*` and `?`), generator or circuit; the first wins."""

    def __init__(self, choices: Mapping[Any, T], noun: str) -> None:
        self._choices, self._noun = choices, noun
        self._unused = list(choices)

    def find(self, path: str, module: Module) -> T | None:
        keys = [key for key in self._choices if _matches(key, path, module)]
        self._unused = [key for key in self._unused if not any(key is each for each in keys)]
        return self._choices[keys[0]] if keys else None

    def check_all_used(self, paths: list[str]) -> None:
        for key in self._unused:
            raise UnknownNameError(
                f"a {self._noun} is given for {key!r}, and the design has no such instance",
                suggestion(key, filter(None, paths)) if isinstance(key, str) else "",
            )


def _matches(key: object, path: str, module: Module) -> bool:
    if isinstance(key, str):
        return key == path or (bool(path) and fnmatchcase(path, key.replace("[", "[[]")))
    origin = module.origin
    if origin and origin.generator is key:
        return True
    circuit = getattr(key, "circuit_definition", key)
    if not isinstance(circuit, Module) and not is_circuit(circuit):
        return False
    wanted = module_of(circuit)
    if wanted is module or not (origin and wanted.origin):
        return wanted is module
    # A copy, such as the one that a call under a condition makes.
    return (
        origin.generator is wanted.origin.generator and origin.arguments is wanted.origin.arguments
    )


def _semantics(given: object) -> Semantics[Any]:
    made = given() if isinstance(given, type) and issubclass(given, Semantics) else given
    if not isinstance(made, Semantics):
        raise KindError(f"{given!r} is not a semantics", "Subclass hwdsl.interp.TwoState.")
    return made


def _check_alike(path: str, part: object, whole: object) -> None:
    """Values pass from one to the other, so both must extend the class that defines them."""
    family = [base for base in type(whole).__mro__ if Semantics in base.__bases__][-1]
    if not isinstance(part, family):
        raise KindError(
            f"{type(part).__name__}, for {path}, has other values than {type(whole).__name__}",
            f"Make it a subclass of {family.__name__}.",
        )


def _dotted(path: str, name: str) -> str:
    return ".".join(filter(None, (path, name)))


class _Placed(Location):
    """Carries an instance's path through flattening, in place of a node's source line."""

    def __init__(self, path: str, loc: Location | None) -> None:
        super().__init__("", 0)
        self.path, self.loc = path, loc

    @property
    def file(self) -> str:
        return self.loc.file if self.loc else ""

    @property
    def line(self) -> int:
        return self.loc.line if self.loc else 0

    def __bool__(self) -> bool:
        return self.loc is not None


class _PathBuilder(Builder):
    """Gives nodes their source lines back, and notes their paths."""

    def __init__(self) -> None:
        super().__init__()
        self.paths: dict[Node, str] = {}

    def make(self, op: Op, width: int, args: tuple[Node, ...] = (), attr: object = None) -> Node:
        if op is Op.INPUT:
            return self._noted(super().make(op, width, args, attr))
        self.nodes.append(Node(op, width, args, attr, self.loc))
        return self._noted(self.nodes[-1])

    def source(self, op: Op, width: int, attr: object = None) -> Node:
        return self._noted(super().source(op, width, attr))

    def _noted(self, node: Node) -> Node:
        if isinstance(node.loc, _Placed):
            self.paths[node], node.loc = node.loc.path, node.loc.loc
        return node


def _tagged(module: Module, path: str, tagged: Mapping[str, Module]) -> Module:
    """A copy whose nodes carry `path`, and whose instances are of the copies in `tagged`."""
    defaults = {each.name: each.default for each in module.parameters}
    new: dict[Node, Node] = {}
    for node in module.nodes:
        op, attr = node.op, node.attr
        if op is Op.PARAMETER and not path:
            op, attr = Op.CONST, defaults[attr]
        args = tuple([new[arg] for arg in node.args])
        new[node] = Node(op, node.width, args, attr, _Placed(path, node.loc), node.hint)
    draft = module.remap(new.__getitem__)
    cells = tuple(
        replace(cell, module=tagged.get(_dotted(path, cell.name), cell.module))
        if isinstance(cell, Instance)
        else cell
        for cell in draft.cells
    )
    return replace(draft, nodes=tuple(new.values()), cells=cells)


def _wrapped(top: Module) -> Module:
    """A module that is one instance of `top`."""
    build = Builder()
    inputs, outputs = {}, {}
    for port in top.ports:
        if port.width and port.direction is Direction.OUTPUT:
            outputs[port.name] = build.source(Op.RESULT, port.width)
        elif port.width:
            inputs[port.name] = build.input(port.name, port.width)
    cells = (Instance(top.name, top, inputs, outputs, loc=top.loc),)
    return build.finish(
        Module(top.name, top.ports, outputs=outputs, cells=cells, bundles=top.bundles)
    )


def _port_signals(flat: Module) -> dict[str, Signal]:
    """The ports of the instances that are left, so that they can be peeked like any other's."""
    return {
        f"{each.name}.{port.name}": Signal(
            port.shape, ({**each.inputs, **each.outputs}[port.name],)
        )
        for each in flat.instances()
        for port in each.module.ports
        if port.width
    }
