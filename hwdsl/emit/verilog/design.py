"""Writes a whole hierarchy as Verilog: one text, or one for each module."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from hwdsl.ir import Assertion, Module, hierarchy, map_hierarchy, module_of
from hwdsl.ir.errors import KindError, RangeError, suggestion
from hwdsl.passes import for_output, for_verilog
from hwdsl.support import collector

from ..names import (
    Namespace,
    check_foreign_names,
    check_top_ports,
    copied_texts,
    module_names,
    parameter_names,
    plain,
    verilog_port_names,
)
from .checks import preamble
from .clocks import derived_clocks
from .module import ModuleNames, ModuleWriter
from .style import Style

Dialect = Literal["verilog", "sv"]
SUFFIXES = {"verilog": ".v", "sv": ".sv"}


@dataclass(frozen=True)
class Verilog:
    """A design's text, and what its modules and their parts are called there."""

    top: Module
    interfaces: Mapping[Module, ModuleNames]
    writers: Mapping[Module, ModuleWriter]
    texts: Mapping[Module, str]
    foreign_texts: list[str]

    @property
    def text(self) -> str:
        # Foreign text goes last, where its directives and macros cannot reach our modules.
        return "\n".join([*self.texts.values(), *self.foreign_texts])


def to_verilog(
    design: object,
    *,
    source_lines: bool = False,
    dialect: Dialect = "verilog",
    power_up: bool = True,
    prefix: str | None = None,
) -> str:
    """A whole design as Verilog-2005, or with `dialect="sv"` as SystemVerilog.

    `power_up=False` writes no power-up values, as for a chip. `prefix` begins the name of every
    module but the top, and is by default the top's name and `_`. `source_lines` adds the Python
    lines as comments.
    """
    style = style_of(dialect, power_up, source_lines)
    written = written_design(module_of(design), style, prefix)
    return _preamble(written.texts, style) + written.text


def to_verilog_files(top: Module, style: Style, prefix: str | None) -> dict[str, str]:
    """The text of each module by its file's name, in an order in which tools can read them."""
    written, stems = written_design(top, style, prefix), Namespace()
    suffix = SUFFIXES["sv" if style.sv else "verilog"]
    files = {
        stems.claim(written.interfaces[module].name) + suffix: _preamble([module], style) + text
        for module, text in written.texts.items()
    }
    for text in written.foreign_texts:
        defined = re.search(r"^\s*module\s+(\w+)", text, re.MULTILINE)
        files[stems.claim(defined[1] if defined else "foreign") + suffix] = text
    return files


def style_of(dialect: str, power_up: bool, source_lines: bool) -> Style:
    if dialect not in SUFFIXES:
        raise RangeError(f"there is no dialect {dialect!r}", suggestion(str(dialect), SUFFIXES))
    if not isinstance(power_up, bool):
        raise KindError(f"power_up is True or False, not {power_up!r}")
    return Style(dialect == "sv", power_up, source_lines, dialect == "verilog" and power_up)


def _preamble(modules: Iterable[Module], style: Style) -> str:
    return preamble([cell for module in modules for cell in module.cells_of(Assertion)], style)


def written_design(source: Module, style: Style, prefix: str | None) -> Verilog:
    if prefix is None:
        prefix = f"{plain(source.name)[:100]}_"
    if not isinstance(prefix, str) or not re.fullmatch(r"([A-Za-z_]\w{0,100})?", prefix, re.ASCII):
        what = f"a prefix is the start of a name, and {prefix!r} is not"
        raise RangeError(what, "Use up to 100 letters, digits and _, with no digit first.")
    check_top_ports(source)
    top = for_output(source)
    if not style.power_up:
        from ..power_up import warn_of_unknown_outputs, without_power_up  # loads the interpreter

        top = map_hierarchy(top, without_power_up)
        warn_of_unknown_outputs(top)
    top = for_verilog(top)
    derived = derived_clocks(hierarchy(top))
    return write_design(
        top, lambda module, names: ModuleWriter(module, names, style, derived[module]), prefix
    )


@collector.slowed()
def write_design(
    top: Module,
    writer: Callable[[Module, Mapping[Module, ModuleNames]], ModuleWriter],
    prefix: str = "",
) -> Verilog:
    """Writes a hierarchy that has been through `for_output`, each module after those it uses."""
    modules = hierarchy(top)
    check_foreign_names(modules)
    interfaces = {}
    for module, name in module_names(modules, prefix).items():
        ports, parameters = verilog_port_names(module, name), parameter_names(module)
        scope = Namespace([*ports.values(), *parameters.values()], name)
        interfaces[module] = ModuleNames(name, ports, parameters, scope)
    writers = {module: writer(module, interfaces) for module in modules if not module.foreign}
    texts = {module: each.write() for module, each in writers.items()}
    return Verilog(top, interfaces, writers, texts, [f"{text}\n" for text in copied_texts(modules)])
