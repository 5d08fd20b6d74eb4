"""The bridge between the values that users hold and the nodes of the IR.

Constants and signals take one path: an operation asks `netlist_for` its operands where to build,
and constants alone get a scratch netlist, in which everything folds.
"""

from __future__ import annotations

from typing import NoReturn

from hwdsl.ir import Location, Node, Op, here
from hwdsl.ir.errors import ControlFlowError, HardwareError, KindError, WiringError
from hwdsl.passes import FoldingBuilder


class Netlist(FoldingBuilder):
    """The nodes of one circuit that is being built."""

    name = ""
    closed = False
    refusal: Exception | None = None

    def node_of(self, operand: Operand) -> Node:
        node = operand._node
        if operand._netlist is self:
            return node
        if operand._netlist is None:
            return self.make(Op.CONST, node.width, (), node.attr)
        raise _foreign_signal(operand._netlist, node.loc)

    def refuse(self, error: HardwareError) -> NoReturn:
        """Raises an error that Python would not raise in every cycle, so no handler may hide it."""
        self.refusal = error
        raise error

    def note_valid_codes(self, node: Node, codes: tuple[int, ...]) -> None:
        """Records that `node` is an enum, and so holds one of `codes` on the running path."""


def as_one_element(value: object, dtype: object = None, copy: object = None) -> object:
    """`__array__`, without which NumPy would take a vector for the sequence of its bits."""
    import numpy

    return numpy.fromiter([value], object).reshape(())


class Operand:
    """An IR node with Python's operators: a signal, or a constant if it has no netlist."""

    __slots__ = ("_netlist", "_node")
    _node: Node
    _netlist: Netlist | None

    # Makes NumPy's scalars leave mixed arithmetic to us.
    __array_ufunc__ = None
    __array__ = as_one_element

    def __bool__(self) -> bool:
        if self._netlist is None:
            return bool(self._node.attr)
        self._refuse(
            ControlFlowError,
            "a signal is used as a condition in code that was not rewritten",
            "Only __call__ and the Python that it reaches may branch on a signal. In wiring code, "
            "use m.when, m.mux, & and |, or call a function marked @m.helper.",
        )

    def __hash__(self) -> int:
        # By identity, `x in {1, 2}` would quietly be False.
        self._refuse(
            KindError,
            "a signal cannot be a set member or a dict key",
            "Look it up inside __call__ (table[x], x in table), or use m.dict_lookup.",
        )

    def _refuse(self, kind: type[HardwareError], what: str, fix: str) -> NoReturn:
        assert self._netlist
        self._netlist.refuse(kind(what, fix))

    def _not_a_text(self) -> NoReturn:
        self._refuse(
            KindError,
            "a signal has no Python value to format while the circuit is being built",
            "m.display prints it in simulation, and {x!r} gives its name and type.",
        )

    def _not_a_number(self) -> NoReturn:
        self._refuse(
            KindError,
            "a signal has no Python value while the circuit is being built",
            "Loop over a fixed range and test the signal inside; index with it inside __call__, "
            "or with m.mux and m.get_slice.",
        )


def netlist_for(*operands: Operand) -> Netlist:
    """Where an operation on these operands builds, set to the user's current line."""
    for operand in operands:
        netlist = operand._netlist
        if netlist is not None:
            if netlist.closed:
                raise _foreign_signal(netlist, operand._node.loc)
            netlist.loc = here()
            return netlist
    return Netlist()


def _foreign_signal(owner: Netlist, made_at: Location | None) -> WiringError:
    return WiringError(
        f"a signal of another circuit{f', {owner.name},' if owner.name else ''} is used here",
        "Signals cross between circuits only through the ports of an instance.",
        [here(), made_at],
    )
