"""User-defined primitives (UDPs) as modules: a table becomes logic, a latch or a flip-flop."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import product

from pyslang import ast

from ..literals import escaped
from .walk import find

_SYMBOL = re.compile(r"\(..\)|.")
_EDGES = {"r": "(01)", "p": "(01)", "f": "(10)", "n": "(10)", "*": "(??)"}
_MOST_INPUTS = 10
_FLIPPED = {"0": "1", "1": "0"}


class Table:
    """A UDP on inputs of 0 and 1. A vector is a string with a digit for each input.

    `forced` gives the output at the vectors where the past does not matter. At the others it
    changes only at `clock`, an input's index and its new level. `notifiers` are the inputs whose
    change can give X, as a timing check's or a supply's does. `fits` says whether that is all.
    """

    def __init__(self, primitive: ast.PrimitiveSymbol) -> None:
        self.primitive, self.inputs = primitive, range(len(primitive.ports) - 1)
        self.clock: tuple[int, str] | None = None
        self.notifiers: list[int] = []
        self.fits = len(self.inputs) <= _MOST_INPUTS
        if not self.fits:
            return
        self._vectors = ["".join(each) for each in product("01", repeat=len(self.inputs))]
        rows = [
            ([_EDGES.get(s, s) for s in _SYMBOL.findall(row.inputs.lower())], row.state, row.output)
            for row in primitive.table
        ]
        self._rows = sorted(rows, key=lambda row: "(" in "".join(row[0]))  # levels override edges
        if primitive.isSequential:
            self._classify()
        else:
            self.forced = {vector: self._next(vector, 0, "") for vector in self._vectors}

    def _next(self, vector: str, changed: int, state: str) -> str:
        def matches(symbol: str, index: int) -> bool:
            if len(symbol) == 1:
                return symbol in (vector[index], "?", "b")
            was = symbol[1] in (_FLIPPED[vector[index]], "?", "b")
            return index == changed and was and matches(symbol[2], index)

        for symbols, current, output in self._rows:
            in_state = not state or current.lower() in (state, "?", "b")
            if in_state and all(map(matches, symbols, self.inputs)):
                return state if output == "-" else output.lower()
        return "x"

    def _classify(self) -> None:
        steps = list(product(self._vectors, self.inputs, "01"))
        after = {step: self._next(*step) for step in steps}
        # A level row may hide a notifier's change.
        moving = {i for v, i, s in steps if after[v, i, s] not in ("x", self._next(v, -1, s))}
        gives_x = {i for v, i, s in steps if after[v, i, s] == "x"}
        if any("(" in symbol for row in self._rows for symbol in row[0]):
            self.notifiers = sorted(gives_x - moving)
        steps = [step for step in steps if step[1] not in self.notifiers]
        outcomes: dict[str, set[str]] = {vector: set() for vector in self._vectors}
        for step in steps:
            outcomes[step[0]].add(after[step])
        self.forced = {vector: min(each) for vector, each in outcomes.items() if len(each) == 1}
        clocks = set()
        for vector, index, state in steps:
            before = vector[:index] + _FLIPPED[vector[index]] + vector[index + 1 :]
            is_possible = self.forced.get(before, "x") in ("x", state)
            if vector not in self.forced and is_possible and after[vector, index, state] != state:
                clocks.add((index, vector[index]))
                self.fits &= before not in self.forced  # the edge would race with the load's end
        self.fits &= len(clocks) < 2
        self.clock = min(clocks, default=None)

    def module(self) -> str:
        """Verilog for a module with the primitive's name, and its ports in order."""
        inputs = ", ".join(f"i{index}" for index in self.inputs)

        def lookup(value: Callable[[str], str]) -> str:
            digits = "".join(map(value, reversed(self._vectors)))
            if len(set(digits)) == 1:
                return f"1'b{digits[0]}"
            return f"1'({len(digits)}'b{digits} >> {{{inputs}}})"

        first = self.primitive.initVal
        start = f" = {first}" if first and not first.hasUnknown() else ""
        usual = min(self.forced.values(), default="0")
        value = lookup(lambda vector: self.forced.get(vector, usual))
        body = f"reg state{start}; assign q = state; "
        body += f"wire load = {lookup(lambda vector: str(int(vector in self.forced)))}; "
        if len(self.forced) == len(self._vectors):
            body = f"assign q = {value};"
        elif self.clock:
            index, level = self.clock

            def taken(state: str) -> str:
                return lookup(
                    lambda v: self._next(v[:index] + level + v[index + 1 :], index, state)
                )

            edge = f"{'posedge' if level == '1' else 'negedge'} i{index}"
            start = f"or posedge load) if (load) state <= {value}; else" if self.forced else ")"
            step = (
                taken("0") if taken("0") == taken("1") else f"state ? {taken('1')} : {taken('0')}"
            )
            body += f"always @({edge} {start} state <= {step};"
        else:
            body += f"always_latch if (load) state = {value};"
        return f"module {escaped(self.primitive.name)}(output q, input {inputs}); {body} endmodule"


def udp_instances(top: ast.InstanceSymbol) -> list[tuple[ast.PrimitiveInstanceSymbol, Table]]:
    """Each instance of a UDP, with its table."""
    tables: dict[str, Table] = {}
    found = []
    for instance in find(top, ast.PrimitiveInstanceSymbol):
        primitive = instance.primitiveType
        if primitive.primitiveKind == ast.PrimitiveSymbol.PrimitiveKind.UserDefined:
            if primitive.name not in tables:
                tables[primitive.name] = Table(primitive)
            found.append((instance, tables[primitive.name]))
    return found
