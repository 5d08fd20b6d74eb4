"""The symbolic semantics: values are SMT bit vectors and memories are SMT arrays, in Bitwuzla."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from hwdsl.ir import Assertion, Display, Meaning, Memory, Node, Op, WritePort, ones
from hwdsl.ir.errors import KindError, ToolError
from hwdsl.ir.module import address_width

from .semantics import Semantics

_MEANING = Meaning()


class Sort(Protocol):
    def bv_size(self) -> int: ...


class Term(Protocol):
    """What we use of `bitwuzla.Term`, which comes with no types."""

    def is_value(self) -> bool: ...

    def value(self, base: int) -> str: ...

    def sort(self) -> Sort: ...


class _TermManager(Protocol):
    def mk_bv_sort(self, width: int) -> Sort: ...

    def mk_array_sort(self, index: Sort, element: Sort) -> Sort: ...

    def mk_fun_sort(self, domain: list[Sort], result: Sort) -> Sort: ...

    def mk_const(self, sort: Sort) -> Term: ...

    def mk_const_array(self, sort: Sort, element: Term) -> Term: ...

    def mk_bv_value(self, sort: Sort, digits: str, base: int) -> Term: ...

    def mk_term(self, kind: object, operands: list[Term], indices: list[int]) -> Term: ...


class SymbolicArray(NamedTuple):
    """A memory's contents: each word is its power-up value XOR an element of an SMT array.

    Solvers are slow on a long chain of stores, which is why `init` is not in the array.
    """

    changes: Term
    height: int
    init: tuple[int, ...] = ()


def _operator(kind: str) -> Callable[..., Term]:
    """The method for an op that means what one of Bitwuzla's does."""
    return lambda self, node, *operands: self.apply(kind, *operands)


class Symbolic(Semantics[Term]):
    """Runs a design on variables, so that each value is a formula that `solve` can be asked about.

    `failures` gains, for each check of an assertion, the bit that is 1 if it fails.
    """

    def __init__(self) -> None:
        try:
            import bitwuzla
        except ImportError:
            raise ToolError("proofs need Bitwuzla: pip install 'hwdsl[verify]'") from None
        self.failures: list[tuple[Assertion, Term]] = []
        self._api = bitwuzla
        self._terms: _TermManager = bitwuzla.TermManager()
        self._kinds = dict(bitwuzla.Kind.__members__)
        self._tables: dict[tuple[tuple[int, ...], Term, int], Term] = {}
        self._low, self._high = self.from_int(0, 1), self.from_int(1, 1)

    def variable(self, width: int) -> Term:
        """A new unknown."""
        return self._terms.mk_const(self._terms.mk_bv_sort(width))

    def function(self, width: int, arity: int) -> Term:
        """A new uninterpreted function on values of one width. Call it with `apply("APPLY")`."""
        sort = self._terms.mk_bv_sort(width)
        return self._terms.mk_const(self._terms.mk_fun_sort([sort] * arity, sort))

    def solve(self, *bits: Term, timeout: float = math.inf) -> Callable[[Term], int] | None:
        """If the bits can all be 1 at once, the value that each term then has; else None."""
        solver = Solver(self, time.monotonic() + timeout)
        solver.require(*bits)
        return solver.value if solver.possible() else None

    def apply(self, kind: str, *operands: Term, indices: Sequence[int] = ()) -> Term:
        """The term for any of Bitwuzla's operators, named as in `bitwuzla.Kind`."""
        return self._terms.mk_term(self._kinds[kind], list(operands), list(indices))

    # Values.

    def from_int(self, value: int, width: int) -> Term:
        return self._terms.mk_bv_value(self._terms.mk_bv_sort(width), f"{value:x}", 16)

    def to_int(self, value: Term) -> int:
        if not value.is_value():
            raise KindError("this value depends on a variable", "Ask `solve` what it can be.")
        return int(value.value(2), 2)

    def truth(self, bit: Term) -> bool | None:
        return bool(bit == self._high) if bit.is_value() else None

    def select(self, condition: Term, if_one: Term, if_zero: Term) -> Term:
        if condition.is_value() or if_one == if_zero:
            return if_one if condition == self._high else if_zero
        return self.apply("ITE", self.is_set(condition), if_one, if_zero)

    def is_set(self, bit: Term) -> Term:
        """A bit as an SMT Boolean."""
        return self.apply("EQUAL", bit, self._high)

    def bits(self, value: Term, low: int, width: int) -> Term:
        """`width` bits of a value, from bit `low` up."""
        if value.is_value():
            return self.from_int(self.to_int(value) >> low & ones(width), width)
        if width == _width(value):
            return value
        return self.apply("BV_EXTRACT", value, indices=(low + width - 1, low))

    def joined(self, parts: Sequence[Term]) -> Term:
        """The parts side by side, the first in the low bits."""
        return parts[0] if len(parts) == 1 else self.apply("BV_CONCAT", *reversed(parts))

    def less(self, a: Term, b: Term) -> Term:
        """The bit for `a < b`, unsigned."""
        return self._as_bit("BV_ULT", a, b)

    def _resized(self, value: Term, width: int) -> Term:
        spare = width - _width(value)
        if spare > 0:
            return self.apply("BV_ZERO_EXTEND", value, indices=(spare,))
        return self.bits(value, 0, width)

    def _as_bit(self, kind: str, a: Term, b: Term) -> Term:
        return self.apply("ITE", self.apply(kind, a, b), self._high, self._low)

    # Ops.

    def operation(self, node: Node) -> Callable[..., Term]:
        """Constants are worked out at once, so that clocks and known state stay known."""
        build, name = super().operation(node), node.op.value
        overridden = getattr(type(self), name) is not getattr(Symbolic, name)
        if overridden or node.op in (Op.READ, Op.LATCH):
            return build
        compute = getattr(_MEANING, name)

        def folded(*operands: Term) -> Term:
            for operand in operands:
                if not operand.is_value():
                    return build(*operands)
            return self.from_int(compute(node, *map(self.to_int, operands)), node.width)

        return folded

    not_, xor, parity = _operator("BV_NOT"), _operator("BV_XOR"), _operator("BV_REDXOR")
    add, sub, mul = _operator("BV_ADD"), _operator("BV_SUB"), _operator("BV_MUL")
    udiv, urem, srem = _operator("BV_UDIV"), _operator("BV_UREM"), _operator("BV_SREM")

    def and_(self, node: Node, a: Term, b: Term) -> Term:
        return self._low if self._low in (a, b) else self.apply("BV_AND", a, b)

    def or_(self, node: Node, a: Term, b: Term) -> Term:
        return self._high if self._high in (a, b) else self.apply("BV_OR", a, b)

    def sdiv(self, node: Node, a: Term, b: Term) -> Term:
        # SMT-LIB divides a negative number by 0 to give 1, where the IR gives all ones.
        by_zero = self.apply("BV_COMP", b, self.from_int(0, node.width))
        all_ones = self.from_int(ones(node.width), node.width)
        return self.select(by_zero, all_ones, self.apply("BV_SDIV", a, b))

    def shl(self, node: Node, a: Term, amount: Term) -> Term:
        return self._shifted("BV_SHL", a, amount, "BV_ZERO_EXTEND")

    def lshr(self, node: Node, a: Term, amount: Term) -> Term:
        return self._shifted("BV_SHR", a, amount, "BV_ZERO_EXTEND")

    def ashr(self, node: Node, a: Term, amount: Term) -> Term:
        return self._shifted("BV_ASHR", a, amount, "BV_SIGN_EXTEND")

    def _shifted(self, kind: str, a: Term, amount: Term, extension: str) -> Term:
        """SMT-LIB shifts by an amount as wide as the value."""
        width, spare = _width(a), max(0, _width(amount) - _width(a))
        wide = self.apply(extension, a, indices=(spare,)) if spare else a
        return self.bits(self.apply(kind, wide, self._resized(amount, width + spare)), 0, width)

    def eq(self, node: Node, a: Term, b: Term) -> Term:
        return self._high if a == b else self.apply("BV_COMP", a, b)

    def ult(self, node: Node, a: Term, b: Term) -> Term:
        return self.less(a, b)

    def slt(self, node: Node, a: Term, b: Term) -> Term:
        return self._as_bit("BV_SLT", a, b)

    def mux(self, node: Node, select: Term, if_one: Term, if_zero: Term) -> Term:
        return self.select(select, if_one, if_zero)

    def concat(self, node: Node, *parts: Term) -> Term:
        return self.joined(parts)

    def slice(self, node: Node, a: Term) -> Term:
        return self.bits(a, node.attr, node.width)

    def sext(self, node: Node, a: Term) -> Term:
        return self.apply("BV_SIGN_EXTEND", a, indices=(node.width - _width(a),))

    # Memories.

    def array(self, memory: Memory) -> SymbolicArray:
        zero = self.from_int(0, memory.array.width)
        changes = self._terms.mk_const_array(self._array_sort(memory), zero)
        return SymbolicArray(changes, memory.height, memory.init if any(memory.init) else ())

    def unknown_array(self, memory: Memory) -> SymbolicArray:
        """Contents that may be anything."""
        return SymbolicArray(self._terms.mk_const(self._array_sort(memory)), memory.height)

    def read(self, node: Node, array: SymbolicArray, address: Term) -> Term:
        index = self._index(array, address)
        word = self._against_init(array, index, self.apply("ARRAY_SELECT", array.changes, index))
        return self.select(self._in_range(array, address), word, self.from_int(0, node.width))

    def write(
        self,
        memory: Memory,
        port: WritePort,
        array: SymbolicArray,
        enable: Term,
        address: Term,
        data: Term,
    ) -> SymbolicArray:
        if self.truth(enable) is False:
            return array
        index, top = self._index(array, address), port.low + port.data.width
        old = self._against_init(array, index, self.apply("ARRAY_SELECT", array.changes, index))
        below = [self.bits(old, 0, port.low)] if port.low else []
        above = [self.bits(old, top, _width(old) - top)] if top < _width(old) else []
        happens = self.select(self._in_range(array, address), enable, self._low)
        word = self.select(happens, self.joined([*below, data, *above]), old)
        change = self._against_init(array, index, word)
        return array._replace(changes=self.apply("ARRAY_STORE", array.changes, index, change))

    def _against_init(self, array: SymbolicArray, index: Term, word: Term) -> Term:
        """`word` XOR the power-up word at `index`, which a tree of muxes picks."""
        if not array.init:
            return word
        width = _width(word)
        key = array.init, index, width
        if key not in self._tables:
            zero = self.from_int(0, width)
            words = [self.from_int(each, width) for each in array.init]
            for place in range(_width(index)):
                bit, pairs = (
                    self.bits(index, place, 1),
                    zip([*words[1::2], zero], words[::2], strict=False),
                )
                words = [self.select(bit, *pair) for pair in pairs]
            self._tables[key] = words[0]
        return self.apply("BV_XOR", word, self._tables[key])

    def _array_sort(self, memory: Memory) -> Sort:
        widths = (address_width(memory.height), memory.array.width)
        return self._terms.mk_array_sort(*map(self._terms.mk_bv_sort, widths))

    def _index(self, array: SymbolicArray, address: Term) -> Term:
        return self._resized(address, address_width(array.height))

    def _in_range(self, array: SymbolicArray, address: Term) -> Term:
        if array.height >> _width(address):
            return self._high
        return self.less(address, self.from_int(array.height, _width(address)))

    # Effects.

    def fails(self, assertion: Assertion, when: Term, holds: Term) -> bool:
        self.failures.append((assertion, self.select(holds, self._low, when)))
        return False

    def line(self, display: Display, when: Term, enable: Term, *values: Term) -> None:
        return None


class Solver:
    """Answers a series of questions about terms. Past `deadline` it raises TimeoutError."""

    def __init__(self, symbolic: Symbolic, deadline: float = math.inf) -> None:
        api = symbolic._api
        options = api.Options()
        options.set(api.Option.PRODUCE_MODELS, True)
        self._symbolic, self.deadline = symbolic, deadline
        self._engine = api.Bitwuzla(symbolic._terms, options)

    def require(self, *bits: Term) -> None:
        """These bits are 1 in every later question."""
        self._engine.assert_formula(*map(self._symbolic.is_set, bits))

    def possible(self, *bits: Term) -> bool:
        """Whether these bits, and those required, can all be 1 at once."""
        deadline, results = self.deadline, self._symbolic._api.Result
        result = results.UNKNOWN
        if time.monotonic() < deadline:
            with _interrupts_held() as held:
                self._engine.configure_terminator(lambda: bool(held) or time.monotonic() > deadline)
                result = self._engine.check_sat(*map(self._symbolic.is_set, bits))
        if result == results.UNKNOWN:
            raise TimeoutError("the solver ran out of time")
        return bool(result == results.SAT)

    def __str__(self) -> str:
        """What is required, in SMT-LIB."""
        return str(self._engine.print_formula())

    def value(self, term: Term) -> int:
        """A term's value in the answer to the last question, which must have been possible."""
        return self._symbolic.to_int(self._engine.get_value(term))


def _width(term: Term) -> int:
    return term.sort().bv_size()


@contextmanager
def _interrupts_held() -> Iterator[list[int]]:
    """Bitwuzla swallows what its callback raises, so Ctrl-C is noted and delivered afterwards."""
    held: list[int] = []
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield held
        return
    signal.signal(signal.SIGINT, lambda number, frame: held.append(number))
    try:
        yield held
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(signal.SIGINT, None)
