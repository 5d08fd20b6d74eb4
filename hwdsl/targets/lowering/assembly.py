"""The text of an LLVM module as it is written: functions, and the blocks and loops in them."""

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
        self._open.pop()
        self.code.lines, self.label = outer

    def start_block(self, label: str) -> None:
        self.code.lines.append(f"{label}:")
        self.label = label

    @contextmanager
    def loop(self) -> Iterator[tuple[str, list[str]]]:
        """Gives the number of this pass, from 1, and a list for the i1 that ends the loop."""
        code, before = self.code, self.label
        top, after, earlier = code.name(), code.name(), code.name()
        code.lines.append(f"br label %{top}")
        self.start_block(top)
        position = len(code.lines)
        code.lines.append("")
        passes, leave_if = code.emit(f"add i64 %{earlier}, 1"), list[str]()
        yield passes, leave_if
        code.lines[position] = f"%{earlier} = phi i64 [0, %{before}], [{passes}, %{self.label}]"
        code.lines.append(f"br i1 {leave_if[0]}, label %{after}, label %{top}")
        self.start_block(after)

    @contextmanager
    def only_if(self, condition: str) -> Iterator[None]:
        """What is emitted in the block is skipped unless the i1 is 1."""
        code = self.code
        inside, after = code.name(), code.name()
        code.lines.append(f"br i1 {condition}, label %{inside}, label %{after}")
        self.start_block(inside)
        yield
        code.lines.append(f"br label %{after}")
        self.start_block(after)

    @contextmanager
    def inserting(self, lines: list[str], position: int) -> Iterator[None]:
        """Puts what is emitted in the block after one line of any function."""
        current, self.code.lines = self.code.lines, [lines[position]]
        yield
        lines[position] = "\n".join(self.code.lines)
        self.code.lines = current
