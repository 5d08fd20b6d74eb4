"""Writes a whole hierarchy as one Verilog file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from hwdsl.ir import Assertion, Module, hierarchy, module_of
from hwdsl.passes import for_output
from hwdsl.support import collector

from ..names import check_foreign_names, copied_texts, module_names, parameter_names, port_names
from .blocks import ASSERTION_MACROS, AT_REST_MODULE
from .module import ModuleNames, ModuleWriter


@dataclass(frozen=True)
class Verilog:
    """A design's text, and what its modules and their parts are called there."""

    text: str
    top: Module
    interfaces: Mapping[Module, ModuleNames]
    writers: Mapping[Module, ModuleWriter]


def to_verilog(design: object, *, source_lines: bool = False) -> str:
    """A whole design as Verilog-2005. `source_lines` adds the Python lines as comments."""
    writer = partial(ModuleWriter, source_lines=source_lines)
    written = write_design(for_output(module_of(design)), writer)
    checks = [cell for module in written.writers for cell in module.cells_of(Assertion)]
    at_rest = AT_REST_MODULE * any(not cell.clock for cell in checks)
    return ASSERTION_MACROS * bool(checks) + at_rest + written.text


@collector.slowed()
def write_design(
    top: Module, writer: Callable[[Module, Mapping[Module, ModuleNames]], ModuleWriter]
) -> Verilog:
    """Writes a hierarchy that has been through `for_output`, each module after those it uses."""
    modules = hierarchy(top)
    check_foreign_names(modules)
    interfaces = {
        module: ModuleNames(name, port_names(module), parameter_names(module))
        for module, name in module_names(modules).items()
    }
    writers = {module: writer(module, interfaces) for module in modules if not module.foreign}
    # Foreign text goes last, where its directives and macros cannot reach our modules.
    texts = [each.write() for each in writers.values()] + [
        f"{text}\n" for text in copied_texts(modules)
    ]
    return Verilog("\n".join(texts), top, interfaces, writers)
