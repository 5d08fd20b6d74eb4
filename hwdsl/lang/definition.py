"""`Definition`: a finished circuit, which wraps an IR module."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from hwdsl import ir
from hwdsl.ir import Direction, Kind
from hwdsl.ir.errors import UnknownNameError, suggestion
from hwdsl.passes.control import holds_state

from .aggregates import AnonProduct, Array, Tuple
from .attributes import checked_attributes
from .bits import RESET_TYPES, Bit, Bits, Clock, Enable, SInt, UInt
from .directions import Declared, Directed, leaf_directions, undirected
from .enums import Enum, EnumMeta
from .fixed import fixed_type
from .footprint import Footprint
from .instance import Instance
from .io import IO
from .magma_names import ON_CIRCUITS, Missing
from .scope import STANDARD_PORTS
from .value import Leaf


class Definition:
    """A circuit. Calling it makes an instance; other attributes are those of what defined it."""

    _module_: ir.Module
    _footprint = Footprint()
    rename = Missing("rename", ON_CIRCUITS["rename"])  # magma's is reached through the class
    # The `Reset` inputs that are only a library part's default, and yield to an enclosing reset.
    _default_resets: tuple[str, ...] = ()
    _result_class: type | None = None  # the class of the tuple that its function returns, if any

    def __init__(
        self,
        name: str,
        declared: Mapping[str, Declared],
        owner: object = None,
        instance_class: type[Instance] = Instance,
    ) -> None:
        self.name = name
        self._declared = declared
        self._owner = owner
        self._instance_class = instance_class
        self._parameter_types: Mapping[str, type[Leaf]] = {}
        self._defaults: Mapping[str, object] = {}
        self._idle_inputs: Mapping[str, object] = {}  # what they are in cycles that reach no call

    def _ports_facing(self, direction: Direction) -> list[str]:
        return [
            name
            for name, declared in self._declared.items()
            if set(leaf_directions(declared)) <= {direction}
        ]

    @functools.cached_property
    def _call_inputs(self) -> Sequence[str]:
        """The ports that a call's positional arguments drive."""
        shared = {(T, name) for T, name in STANDARD_PORTS.items()}
        return [
            name
            for name in self._ports_facing(Direction.INPUT)
            if (T := undirected(self._declared[name])) not in (Clock, *RESET_TYPES)
            and (T, name) not in shared
        ]

    @functools.cached_property
    def _call_outputs(self) -> Sequence[str]:
        return self._ports_facing(Direction.OUTPUT)

    def _set_self_as_origin(self) -> None:
        """For a circuit that no generator made: externalize rules name it itself."""
        self._module_ = replace(self._module_, origin=ir.Origin(self))

    def _holds_state(self) -> bool:
        return holds_state(self._module_)

    def __call__(self, /, name: str | None = None, **parameters: object) -> Any:
        """An instance. The keywords are its parameters, and `attributes` for synthesis tools."""
        given = (
            None if "attributes" in self._parameter_types else parameters.pop("attributes", None)
        )
        instance = self._instance_class(self, name, parameters)
        attributes = (*getattr(self._owner, "_attributes_", ()), *checked_attributes(given))
        if attributes:
            instance._attributes = tuple(dict(attributes).items())
        return instance

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_owner", "_module_"):
            raise AttributeError(name)
        if hasattr(self._owner, name):
            return getattr(self._owner, name)
        if name in self._declared:
            return self._declared[name]
        attributes = [each for each in getattr(self._owner, "__dict__", ()) if each[0] != "_"]
        choices = [*self._declared, *attributes]
        if name == "io":
            return IO._detached(self._declared)
        fix = ON_CIRCUITS.get(name) or suggestion(name, choices)
        raise UnknownNameError(f"{self.name} has no attribute {name!r}", fix)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}: {T!r}' for name, T in self._declared.items())})"

    def _repr_svg_(self) -> str | None:
        """A diagram for notebooks; without Graphviz they fall back on the text."""
        from hwdsl.emit import to_svg
        from hwdsl.ir.errors import ToolError

        try:
            return to_svg(self)
        except ToolError:
            return None


def definition_of(module: ir.Module) -> Definition:
    """A circuit for a module that was made in the IR, such as a foreign one."""
    directions = {port.name: port.direction for port in module.ports}
    bundle_of = {
        flat_name: name
        for name, shape in module.bundles.items()
        for flat_name, _ in ir.leaves(name, shape)
    }

    def declare(name: str, shape: ir.Shape) -> Declared:
        if isinstance(shape, ir.Scalar):
            return Directed(_leaf_type(shape), directions[name])
        fields = {key: declare(flat, field) for key, flat, field in shape.flat_fields(name)}
        if shape.suffixes:
            spelling = dict(zip(fields, shape.suffixes, strict=True))
            return AnonProduct.from_fields(name, fields, spelling)
        if shape.kind == "product":
            return cast(Declared, AnonProduct[fields])
        if shape.kind == "array" and len(set(fields.values())) == 1:
            return cast(Declared, Array[len(fields), fields["0"]])
        return cast(Declared, Tuple[tuple(fields.values())])

    declared: dict[str, Declared] = {}
    for port in module.ports:
        name = bundle_of.get(port.name, port.name)
        if name not in declared:
            declared[name] = declare(name, module.bundles.get(name, port.shape))
    definition = Definition(module.name, declared)
    definition._module_ = module
    definition._parameter_types = {each.name: _leaf_type(each.shape) for each in module.parameters}
    return definition


def with_module(definition: Definition, module: ir.Module) -> Definition:
    """A circuit with the ports, types and calling convention of `definition`, and another body."""
    changed = object.__new__(Definition)
    vars(changed).update(vars(definition), _module_=module)
    return changed


@functools.cache
def _leaf_type(shape: ir.Scalar) -> type[Leaf]:
    if shape.kind is Kind.ENUM:
        return cast("type[Enum]", EnumMeta(shape.enum_name, (Enum,), dict(shape.members)))
    if shape.fraction is not None:
        return fixed_type(shape)
    vectors = {Kind.BITS: Bits, Kind.UINT: UInt, Kind.SINT: SInt}
    if shape.kind in vectors:
        return vectors[shape.kind][shape.width]
    return next(T for T in (Bit, Enable, Clock, *RESET_TYPES) if T._shape == shape)
