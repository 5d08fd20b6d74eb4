"""Declares memories with their first words, and ROMs as functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from hwdsl.ir import Memory
from hwdsl.ir.module import address_width

from .syntax import INDENT, attribute_lines, number, vector
from .wires import Wires

_BODY = INDENT * 2
# Yosys's time is quadratic in the words that one `initial` block writes. Verilator unrolls a
# generate loop at most 1,024 times, and any loop of up to 64 turns. Quartus stops at 5,000 turns.
_BLOCK = 128
_MOST_BLOCKS = 1024


def array(values: Wires, memory: Memory, name: str) -> list[str]:
    """The declaration, and the power-up values if the style has them."""
    lines = attribute_lines(memory.attributes)
    lines.append(
        f"{INDENT}{values.style.reg} {vector(memory.array.width)}{name} [0:{memory.height - 1}];"
        + values.comment(memory.loc)
    )
    if len({write.clock for write in memory.writes}) > 1:
        off, on = (f"{INDENT}// verilator lint_{each} MULTIDRIVEN" for each in ("off", "on"))
        lines = [off, *lines, on]
    return [*lines, *_contents(values, memory, name)] if values.style.power_up else lines


def _contents(values: Wires, memory: Memory, name: str) -> Iterator[str]:
    """No two blocks write one word, since they run in any order."""
    width, init, done = memory.array.width, memory.init, 0
    starts = range(0, len(init), _BLOCK)
    for has_words, run in groupby(starts, lambda start: any(init[start : start + _BLOCK])):
        for start in run if has_words else ():
            yield from _zeros(values, name, width, done, start)
            done = min(start + _BLOCK, len(init))
            yield f"{INDENT}initial begin"
            for at in range(start, done):
                yield f"{_BODY}{name}[{at}] = {number(width, init[at], hexadecimal=True)};"
            yield f"{INDENT}end"
    yield from _zeros(values, name, width, done, memory.height)


def _zeros(values: Wires, name: str, width: int, start: int, stop: int) -> Iterator[str]:
    def loop(indent: str, i: str, first: object, end: object) -> Iterator[str]:
        head = f"for ({i} = {first}; {i} < {end}; {i} = {i} + 1)"
        yield f"{indent}integer {i};"
        yield f"{indent}initial {head} {name}[{i}] = {number(width, 0)};"

    size = max(_BLOCK, -(-(stop - start) // _MOST_BLOCKS))
    if stop - start > 4 * size:
        block, label, i = (values.scope.claim(f"{name}_{each}") for each in ("block", "fill", "i"))
        end = stop - (stop - start) % size
        yield f"{INDENT}genvar {block};"
        yield (
            f"{INDENT}generate for ({block} = {start}; {block} < {end}; "
            f"{block} = {block} + {size}) begin : {label}"
        )
        yield from loop(_BODY, i, block, f"{block} + {size}")
        yield f"{INDENT}end endgenerate"
        start = end
    if start < stop:
        yield from loop(INDENT, values.scope.claim(f"{name}_i"), start, stop)


def rom(values: Wires, memory: Memory, name: str) -> list[str]:
    """A function of the address. It is logic, and so needs no power-up value."""
    width, bits = memory.array.width, address_width(memory.height)
    address = values.scope.claim(f"{name}_address")
    words = memory.init + (0,) * (len(memory.init) < memory.height)
    default = 0 if len(memory.init) < memory.height else Counter(words).most_common(1)[0][0]
    labels = {number(bits, at): word for at, word in enumerate(words) if word != default}
    return [
        f"{INDENT}function {'automatic ' * values.style.sv}{vector(width)}{name};"
        + values.comment(memory.loc),
        f"{_BODY}input {vector(bits)}{address};",
        *(INDENT + line for line in attribute_lines(memory.attributes)),
        f"{_BODY}case ({address})",
        *(
            f"{_BODY}{INDENT}{label}: {name} = {number(width, word, hexadecimal=True)};"
            for label, word in (labels | {"default": default}).items()
        ),
        f"{_BODY}endcase",
        f"{INDENT}endfunction",
    ]
