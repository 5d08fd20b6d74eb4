"""The writer of LLVM IR: functions and control flow here, and values in `Instructions`.

It writes text, since `llvmlite.ir` builds an object for each instruction only to print the same
text, several times more slowly (`python -m benchmarks.llvm_text`), and users wait for this.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .instructions import Instructions
from .routines import routine_text

_LINES_PER_MODULE = 10_000


class _Function(NamedTuple):
    name: str
    is_entry: bool
    lines: list[str]
    calls: list[str]


class Assembly:
    """Points `code` at the function that is being written; `label` is its last block's."""

    def __init__(self, code: Instructions) -> None:
        self.code = code
        self.label = ""
        self.routines: set[str] = set()
        self._bodies: list[_Function] = []
        self._open: list[_Function] = []

    def text(self) -> str:
        return self._module(self._bodies, "internal")

    def texts(self) -> Iterator[str]:
        """The same as several modules, each of which compiles in well under a second."""
        batch: list[_Function] = []
        for function in self._bodies:
            batch.append(function)
            if (
                function is self._bodies[-1]
                or sum(len(each.lines) for each in batch) > _LINES_PER_MODULE
            ):
                yield self._module(batch, "internal" if len(batch) == len(self._bodies) else "")
                batch = []

    def _module(self, functions: Sequence[_Function], linkage: str) -> str:
        parameters = self.code.parameters
        elsewhere = {name for each in functions for name in each.calls}
        elsewhere -= {each.name for each in functions}
        lines = [f"declare void @{name}({parameters}) nounwind" for name in sorted(elsewhere)]
        for each in functions:
            if each.is_entry:
                header = f"i64 @{each.name}({parameters}, i64 %count)"
            else:
                header = f"{linkage} void @{each.name}({parameters})"
            lines += [f"define {header} noinline nounwind {{", *each.lines, "}"]
        lines += (routine_text(symbol, self.code) for symbol in sorted(self.routines))
        return "\n".join([*lines, ""])

    @contextmanager
    def function(self, name: str, is_entry: bool = False) -> Iterator[None]:
        """One that is opened inside another is taken to be called by it."""
        outer = self.code.lines, self.label
        function = _Function(name, is_entry, [], [])
        if self._open:
            self._open[-1].calls.append(name)
        self._bodies.append(function)
        self._open.append(function)
        self.code.lines = function.lines
        self.start_block(self.code.name())
        yield
        if not is_entry:
            function.lines.append("ret void")
        self._open.pop()
        self.code.lines, self.label = outer

    def start_block(self, label: str) -> None:
        self.code.lines.append(f"{label}:")
        self.label = label

    def jump(self, label: str) -> None:
        self.code.lines.append(f"br label %{label}")

    def branch(self, condition: str, if_one: str, if_zero: str, odds: float | None = None) -> None:
        """`odds` are those that the i1 is 1, if they are known."""
        line = f"br i1 {condition}, label %{if_one}, label %{if_zero}"
        if odds is not None:
            taken = 1 + round(2000 * odds)
            line += f', !prof !{{!"branch_weights", i32 {taken}, i32 {2002 - taken}}}'
        self.code.lines.append(line)

    def phi(self, kind: str, *incoming: tuple[str, str]) -> str:
        """`incoming` has a value and a label for each block that leads here."""
        return self.code.emit(f"phi {kind} {', '.join(f'[{v}, %{at}]' for v, at in incoming)}")

    def call(self, symbol: str, arguments: str) -> None:
        self.code.lines.append(f"call void @{symbol}({arguments})")

    def plain(self, op: str, bits: int, a: str | int, b: str | int) -> str:
        """A binary op for control flow: on plain integers, even where values are vectors."""
        return self.code.emit(f"{op} i{bits} {a}, {b}")

    def leave(self, steps: str = "0", inverted_if: str = "false") -> None:
        """Returns from an entry."""
        inverse = self.code.emit(f"sext i1 {inverted_if} to i64")
        self.code.lines.append(f"ret i64 {self.plain('xor', 64, steps, inverse)}")

    @contextmanager
    def loop(self) -> Iterator[tuple[str, list[str]]]:
        """Gives the number of this pass, from 1, and a list for the i1 that ends the loop."""
        code, before = self.code, self.label
        top, after, earlier = code.name(), code.name(), code.name()
        self.jump(top)
        self.start_block(top)
        position = len(code.lines)
        code.lines.append("")
        passes, leave_if = code.emit(f"add i64 %{earlier}, 1"), list[str]()
        yield passes, leave_if
        code.lines[position] = f"%{earlier} = phi i64 [0, %{before}], [{passes}, %{self.label}]"
        self.branch(leave_if[0], after, top)
        self.start_block(after)

    @contextmanager
    def only_if(self, condition: str) -> Iterator[None]:
        """What is emitted in the block is skipped unless the i1 is 1."""
        code = self.code
        inside, after = code.name(), code.name()
        self.branch(condition, inside, after)
        self.start_block(inside)
        yield
        self.jump(after)
        self.start_block(after)

    @contextmanager
    def inserting(self, lines: list[str], position: int) -> Iterator[None]:
        """Puts what is emitted in the block after one line of any function."""
        current, self.code.lines = self.code.lines, [lines[position]]
        yield
        lines[position] = "\n".join(self.code.lines)
        self.code.lines = current
