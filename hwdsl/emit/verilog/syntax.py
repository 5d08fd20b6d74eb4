"""Verilog's literals and declarations, and the layout of lines."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from hwdsl.ir import Kind, Scalar, Sized, ones, signed
from hwdsl.ir.errors import UnsupportedError
from hwdsl.ir.module import Attributes

from ..names import escaped

INDENT = "  "
LINE = 80  # the longest expression that stays on one line
_WIDEST_LITERAL = 4096  # the tools' lexers limit the length of a token
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\\": "\\\\", '"': '\\"', "`": "\\140"}


def number(width: int, value: int, hexadecimal: bool = False) -> str:
    """An unsigned literal, in the base that a person would choose."""
    if width == 1:
        return f"1'b{value}"
    if width > _WIDEST_LITERAL and value >> _WIDEST_LITERAL:
        parts = [
            number(min(_WIDEST_LITERAL, width - low), value >> low & ones(_WIDEST_LITERAL))
            for low in range(0, width, _WIDEST_LITERAL)
        ]
        return "{" + ", ".join(reversed(parts)) + "}"
    is_round = value % 100 == 0 and len(str(value % 10**20).rstrip("0")) <= 5  # as 115200 is
    if not (hexadecimal or (value >= 4096 and not is_round) or value >> 64):
        return f"{width}'d{value}"
    return f"{width}'h{value:x}"


def signed_number(width: int, value: int) -> str:
    """A signed literal with these bits."""
    magnitude = abs(signed(value, width))
    if width > _WIDEST_LITERAL:
        return f"$signed({number(width, value)})"
    if magnitude >> min(width - 1, 64):
        return f"{width}'sh{value:x}"
    return f"{'' if magnitude == value else '-'}{width}'sd{magnitude}"


def string(text: str) -> str:
    """A string literal of the text's UTF-8 bytes."""
    chars = map(chr, text.encode(errors="replace"))
    spelt = (_ESCAPES.get(c, c if " " <= c <= "~" else f"\\{ord(c):03o}") for c in chars)
    return f'"{"".join(spelt)}"'


def attribute_lines(attributes: Attributes) -> list[str]:
    """The lines before a declaration: one for each attribute, since pyverilog takes no list."""
    # Some lexers end the attributes at a `*)` even in a string.
    pairs = (
        f"{escaped(name)} = {parameter_value(value)}".replace("*)", "*\\051")
        for name, value in attributes
    )
    return [f"{INDENT}(* {pair} *)" for pair in pairs]


def doc_comment(doc: str) -> list[str]:
    """A docstring as comments. The third slash keeps a line from reading as a tool's directive."""
    text = inspect.cleandoc(doc).encode("ascii", "backslashreplace").decode()
    lines = ("".join(filter(str.isprintable, line)) for line in text.splitlines())
    return [f"/// {line}".rstrip(" \\") for line in lines]


def parameter_value(value: int | float | str) -> str:
    """The value of a foreign module's parameter, whose type we do not know."""
    if isinstance(value, str):
        return string(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise UnsupportedError(f"Verilog has no literal for the parameter value {value}")
        return repr(value)
    sized = Sized.needed_for(value)
    if sized is None:
        return str(int(value))
    return (signed_number if sized.is_signed else number)(sized.width, sized & ones(sized.width))


def is_signed(shape: Scalar) -> bool:
    return shape.kind is Kind.SINT and shape.width > 1


@lru_cache(maxsize=256)
def vector(width: int, is_signed: bool = False) -> str:
    """What stands between `wire` or `reg` and the name."""
    return "" if width == 1 else f"{'signed ' * is_signed}[{width - 1}:0] "


def select(low: int, width: int) -> str:
    return f"[{low}]" if width == 1 else f"[{low + width - 1}:{low}]"


def filled(items: Sequence[str]) -> str:
    """Items with commas between, on as few lines as will hold them."""
    lines: list[list[str]] = []
    length = LINE
    for item in items:
        length += len(item) + 2
        if length > LINE:
            lines.append([])
            length = len(item)
        lines[-1].append(item)
    return ",\n".join(map(", ".join, lines))


def assignment(left: str, value: str, indent: str = INDENT) -> str:
    """`left value;`, where `left` ends in its operator. A value of several lines goes below it."""
    if "\n" not in value:
        return f"{indent}{left} {value};"
    inner = f"\n{indent}{INDENT}"
    if value.startswith("{\n"):
        return f"{indent}{left} {value[:-2].replace(chr(10), inner)}\n{indent}}};"
    return f"{indent}{left}{inner}{value.replace(chr(10), inner)};"


def listed(items: Iterable[str], indent: str) -> str:
    """A parenthesised list with an item on each line."""
    body = f",\n{indent}{INDENT}".join(items)
    return f"(\n{indent}{INDENT}{body}\n{indent})" if body else "()"
