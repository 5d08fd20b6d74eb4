"""`Rule`: which instances become which foreign module, and how their ports correspond."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from hwdsl import ir
from hwdsl.ir.errors import HardwareError, KindError
from hwdsl.lang.definition import Definition
from hwdsl.lang.instance import Instance
from hwdsl.lang.io import IO
from hwdsl.verilog_import.circuits import flat_black_box, from_verilog
from hwdsl.verilog_import.file_list import Paths, each_path

from .arguments import Arguments, generator_name
from .port_map import Entry, PortMap
from .tiling import tile_of

T = TypeVar("T")
PerGroup: TypeAlias = T | Callable[[Arguments], T]


class Rule:
    """Swaps instances of `target`, a generator or a circuit (or its name), for a Verilog module.

    `module`, `source`, `parameters`, `ports` and `tie` may each be a function of the generator's
    arguments, as `when` is. With no `source`, the module is a black box. `ports` maps the circuit's
    ports to the module's: "name", "~name" to invert, a list of those, or None for no counterpart.
    `path` is a pattern, or several, for dotted instance paths. In `instance_name`, `{name}` stands
    for the instance's own. A target or a pattern that names nothing in the design is an error,
    unless the rule is `optional`. With `tile`, a macro's height and width, a memory is built from
    as many as it needs; all but `when` and `tile` then see the memory that one macro stands for.

    For more than that, subclass it and override `declare` or `connect`.
    """

    def __init__(
        self,
        target: object,
        module: PerGroup[str] | None = None,
        *,
        source: PerGroup[Paths] | None = None,
        parameters: PerGroup[Mapping[str, object]] | None = None,
        ports: PerGroup[Mapping[str, Entry]] | None = None,
        tie: PerGroup[Mapping[str, object]] | None = None,
        when: Callable[[Arguments], object] | None = None,
        path: str | Iterable[str] | None = None,
        instance_name: str | None = None,
        include_dirs: Paths = (),
        defines: Mapping[str, object] | None = None,
        optional: bool = False,
        tile: PerGroup[tuple[int, int]] | None = None,
    ) -> None:
        self._circuit = getattr(target, "_module_", None)
        if not (self._circuit or isinstance(target, str | type)):
            raise KindError(f"a rule's target is a generator, a circuit or a name, not {target!r}")
        if module is None and type(self).declare is Rule.declare:
            raise KindError("a rule needs module=, the name of the Verilog module")
        if when is not None and not callable(when):
            raise KindError(f"when is {when!r}", "Give a function: when=lambda c: c.depth >= 4")
        if not isinstance(instance_name, str | None):
            raise KindError(f"instance_name is {instance_name!r}", 'Give text: "u_{name}"')
        if not isinstance(optional, bool):
            raise KindError(f"optional is {optional!r}", "Give True or False.")
        self.target, self._optional = target, optional
        self._module, self._source, self._parameters = module, source, parameters
        self._ports, self._tie, self._when = ports, tie, when
        self._patterns = None if path is None else [path] if isinstance(path, str) else list(path)
        self._instance_name, self._tile = instance_name, tile
        self._include_dirs, self._defines = each_path(include_dirs), defines
        self._folder = Path.cwd()  # where relative paths start, whenever the rule is applied
        self._loc = ir.here()

    def declare(self, c: Arguments) -> Definition:
        """The circuit for the foreign module. Called once for each set of arguments, `c`."""
        name = self._setting("module", self._module, c, str)
        parameters = self._setting("parameters", self._parameters or {}, c, Mapping)
        source = self._source(c) if callable(self._source) else self._source
        ports = self._port_map(c).black_box_ports() if source is None else ()
        try:
            if source is None:
                return flat_black_box(name, ports, parameters, self._loc)
            return from_verilog(
                self._absolute(each_path(source)),
                name,
                parameters,
                include_dirs=self._absolute(self._include_dirs),
                defines=self._defines,
            )
        except HardwareError as error:
            running = str(ir.here())
            where = [self._loc, *(place for place in error.where if str(place) != running)]
            raise type(error)(f"in the rule for {c!r}: {error.what}", error.fix, where) from None

    def connect(self, c: Arguments, io: IO, cell: Instance, path: str) -> None:
        """Wires `cell`, the foreign instance, to `io`, the ports of the instance at `path`.

        An override is called once for each instance. It may wire some ports with logic of its own,
        and then call this to wire the rest by `ports` and `tie`.
        """
        self._port_map(c).wire(io, cell)

    def __repr__(self) -> str:
        return f"<the rule for {self._target_name()} at {self._loc}>"

    def _target_name(self) -> str:
        return self._circuit.name if self._circuit else generator_name(self.target)

    def _absolute(self, paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
        return [self._folder / Path(path).expanduser() for path in paths]

    def _setting(self, name: str, setting: object, c: Arguments, kind: type) -> Any:
        value = setting(c) if callable(setting) else setting
        if not isinstance(value, kind) or value == "":
            wanted = "a name" if kind is str else "a dict"
            what = f"in the rule for {c!r}: {name} must be {wanted}, not {value!r}"
            raise KindError(what, "", [self._loc])
        return value

    def _port_map(self, c: Arguments) -> PortMap:
        ports = self._setting("ports", self._ports or {}, c, Mapping)
        return PortMap(c, ports, self._setting("tie", self._tie or {}, c, Mapping), self._loc)

    def _unit(self, c: Arguments) -> Arguments:
        """What one foreign instance stands for: the circuit, or a tile of it."""
        size = self._tile(c) if callable(self._tile) else self._tile
        return c if size is None else tile_of(c, size, self._loc)

    def _targets(self, origin: ir.Origin) -> bool:
        """Whether the target is what made a module, or a register."""
        generator = origin.generator
        if self._circuit:
            own = self._circuit.origin
            if not own or own.generator is not generator:
                return False
            return generator is self.target or own.arguments is origin.arguments
        if not isinstance(self.target, str):
            return generator is self.target
        name = generator_name(generator)
        module = getattr(generator, "__module__", "")
        if module.startswith("hwdsl.") and self.target.startswith(("m.", "hwdsl.")):
            return self.target.endswith(f".{name}")  # whichever of our modules defines it
        return self.target in (name, f"{module}.{name}")

    def _accepts(self, c: Arguments) -> bool:
        return self._when is None or bool(self._when(c))

    def _covers(self, path: str) -> bool:
        return self._patterns is None or any(fnmatchcase(path, each) for each in self._patterns)

    @property
    def _wires_each_instance(self) -> bool:
        return type(self).connect is not Rule.connect

    def _renamed(self, name: str) -> str:
        return name if self._instance_name is None else self._instance_name.replace("{name}", name)
