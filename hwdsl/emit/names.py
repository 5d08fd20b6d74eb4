"""Turns the user's names into distinct identifiers, for every format that ends up as Verilog."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from itertools import zip_longest

from hwdsl.ir import Module
from hwdsl.ir.errors import WiringError

from .keywords import KEYWORDS, UNESCAPABLE

_PRINTABLE = re.compile(r"[!-~]+")
_DEFINED_MODULE = re.compile(r"^\s*module\s+(\w+)", re.MULTILINE)
_DEFINED_MACRO = re.compile(r"`define\s+(\w+)")
_LONGEST_NAME = 200  # the standard promises 1,024 characters, and suffixes need room
_LONGEST_SUFFIX = 48


def _is_simple(name: str) -> bool:
    return name.isidentifier() and name.isascii()


def plain(name: str) -> str:
    """The nearest simple identifier: `größe` is `grosse`, and `regs[3].O` is `regs_3_O`."""
    if not _is_simple(name):
        letters = map(_ascii, unicodedata.normalize("NFKD", name))
        name = "_".join(re.findall(r"\w+", "".join(letters)))
        name = name if name.isidentifier() else f"_{name}"
    return name[:_LONGEST_NAME]


def _ascii(char: str) -> str:
    if char.isascii():
        return char
    if unicodedata.combining(char):
        return ""
    return char.casefold() if char.casefold().isascii() else f"u{ord(char):04x}"


def escaped(name: str) -> str:
    """The name as a Verilog identifier, escaped if need be."""
    return name if _is_simple(name) and name not in KEYWORDS else f"\\{name} "


class Namespace:
    """The names of one scope. No two differ only by case, which some tools and disks ignore."""

    def __init__(self, reserved: Iterable[str] = (), module: str = "") -> None:
        self._taken: set[str] = set()
        self._module = module  # Verilator refuses a signal that has the name of the top module
        self._counts: dict[str, int] = {}
        self.reserve(reserved)

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(map(str.lower, names))

    def is_taken(self, name: str) -> bool:
        return name.lower() in self._taken or name == self._module

    def claim(self, *preferred: str) -> str:
        """The first of the names that is free, or else the last one with a number."""
        for wanted in preferred:
            name = plain(wanted)
            name += "_" * (name in KEYWORDS)
            if not self.is_taken(name):
                self._taken.add(name.lower())
                return name
        return self.numbered(name.removesuffix("_"))

    def numbered(self, stem: str) -> str:
        count = self._counts.get(stem, 0) + 1
        while self.is_taken(name := f"{stem}_{count}"):
            count += 1
        self._counts[stem] = count
        self._taken.add(name.lower())
        return name


def port_names(module: Module) -> dict[str, str]:
    """What a module's ports are called, before escaping.

    They keep their names, unless those are more than printable ASCII, which Verilog cannot write.
    """
    preferred = [port.name for port in module.ports if port.width]
    scope = Namespace(preferred)
    return {
        wanted: wanted if module.foreign or _PRINTABLE.fullmatch(wanted) else scope.claim(wanted)
        for wanted in preferred
    }


def verilog_port_names(module: Module, name: str) -> dict[str, str]:
    """The same, with new names for those that tools would refuse in a module called `name`."""
    names = port_names(module)
    if module.foreign:
        return names
    scope = Namespace(names.values(), name)
    return names | {port: scope.claim(f"{names[port]}_port") for port, _ in _bad_ports(names, name)}


def check_top_ports(top: Module) -> None:
    """The top's ports are what other Verilog connects to, so they cannot be renamed."""
    for port, why in () if top.foreign else _bad_ports(port_names(top), top.name):
        what = f"the port {port} of {top.name} {why}"
        raise WiringError(what, "Rename the port.", [top.port_locs.get(port, top.loc)])


def _bad_ports(names: Mapping[str, str], module: str) -> Iterator[tuple[str, str]]:
    first: dict[str, str] = {}
    for port, name in names.items():
        if (other := first.setdefault(name.lower(), name)) != name:
            yield port, f"differs from {other} only by case, which some tools ignore"
        elif name == module:
            yield port, "has the name of its module, which Verilator refuses"
        elif name in UNESCAPABLE:
            yield port, "is a word of SystemVerilog's, which Verilator refuses even when escaped"


def parameter_names(module: Module) -> dict[str, str]:
    """What a module's parameters are called: they share a scope with its ports."""
    if module.foreign or not module.parameters:
        return {each.name: each.name for each in module.parameters}
    scope = Namespace(port_names(module).values())
    return {each.name: scope.claim(each.name) for each in module.parameters}


def module_names(modules: Sequence[Module], prefix: str = "") -> dict[Module, str]:
    """A name for each module of a hierarchy, the last being its top, before escaping."""
    top = modules[-1]
    names = {module: module.name for module in modules if module.foreign}
    texts = {module.foreign.text for module in modules if module.foreign}
    foreign = {*names.values(), *_DEFINED_MODULE.findall("\n".join(texts))}
    scope = Namespace(foreign)
    if not top.foreign:
        names[top] = top.name if _PRINTABLE.fullmatch(top.name) else plain(top.name)
        if names[top] in foreign:
            what = f"the top circuit and a foreign Verilog module are both named {top.name}"
            raise WiringError(what, "Rename the circuit.", [top.loc])
        scope.reserve([names[top]])

    by_name: dict[str, list[Module]] = defaultdict(list)
    for module in modules:
        if not module.foreign:
            by_name[module.name].append(module)
    # Modules with a unique name choose first, so that no suffixed name displaces one.
    for name, group in sorted(by_name.items(), key=lambda item: len(item[1]) > 1):
        for module, suffix in zip(group, _suffixes(group), strict=True):
            if module is not top:
                names[module] = scope.claim(prefix + name + suffix)
    return names


def check_foreign_names(modules: Sequence[Module]) -> None:
    """A tool has one module of each name, whatever each instance was read from."""
    seen: dict[str, tuple[object, Module]] = {}
    for module in modules:
        if (each := module.foreign) and each.has_source:
            read = set(each.sources), each.text.strip(), dict(each.defines), each.include_dirs
            first_read, first = seen.setdefault(module.name, (read, module))
            if first_read != read:
                raise WiringError(
                    f"two foreign modules are named {module.name}, and their sources, defines "
                    "or include_dirs differ",
                    "Give both the same, or rename one module in its Verilog.",
                    [first.loc, module.loc],
                )


def copied_texts(modules: Sequence[Module]) -> list[str]:
    """The text of each foreign module that has one. Its macros end with it, as when it was read."""
    texts = [
        *dict.fromkeys(m.foreign.text.strip() for m in modules if m.foreign and m.foreign.text)
    ]
    ends = ["".join(f"\n`undef {n}" for n in _DEFINED_MACRO.findall(text)) for text in texts[:-1]]
    return [text + end for text, end in zip_longest(texts, ends, fillvalue="")]


def module_symbols(modules: Sequence[Module]) -> dict[Module, str]:
    """Those names made distinct, for a format that declares a foreign module for each variant."""
    check_foreign_names(modules)
    for module in modules:
        for pin, bit in module.foreign.power if module.foreign else ():
            if bit is not None:
                what = f"only Verilog output can tie the inout {module.name}.{pin}"
                raise WiringError(what, "Leave it open, or write Verilog.", [module.loc])
    names = module_names(modules)
    scope = Namespace(name for module, name in names.items() if not module.foreign)
    return {module: scope.claim(name) if module.foreign else name for module, name in names.items()}


def _suffixes(group: Sequence[Module]) -> list[str]:
    """For modules of one name, the arguments that tell them apart: `_depth4`, `_depth16`."""
    if len(group) == 1:
        return [""]
    described: list[dict[str, str]] = [{} for _ in group]
    for each, origin in zip(described, (module.origin for module in group), strict=True):
        if origin:
            each |= {key: _describe(key, value) for key, value in origin.arguments.items()}
            each[""] = "held" * origin.held
    keys = dict.fromkeys(key for each in described for key in each)
    differing = [key for key in keys if len({each.get(key) for each in described}) > 1]
    suffixes = [
        "".join(f"_{each[key]}" for key in differing if each.get(key)) for each in described
    ]
    return [suffix[:_LONGEST_SUFFIX] for suffix in suffixes]


def _describe(key: str, value: object) -> str:
    """A few letters for an argument; none where its text might differ from run to run."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, bool) or value is None:
        return key if value else f"no_{key}"
    if isinstance(value, int | float):
        if abs(value) >= 1 << 64:
            return ""
        return key + str(value).replace("-", "m").replace(".", "p")
    if isinstance(value, tuple | list):
        numbers = [_describe("", item) for item in value if isinstance(item, int)]
        return key + "_".join(numbers) if len(numbers) == len(value) <= 8 else ""
    if hasattr(value, "flat_length") and " at 0x" not in str(value):
        return re.sub(r"\W", "", str(value))
    if isinstance(value, str):
        return value
    name = getattr(value, "__name__", "")
    return name if isinstance(name, str) and name.isidentifier() else ""
