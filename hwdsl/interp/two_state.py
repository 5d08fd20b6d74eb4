"""The reference semantics: every value is an unsigned int."""

from __future__ import annotations

import operator
from collections.abc import Callable

from hwdsl.ir import Meaning, Memory, Node, WritePort, ones
from hwdsl.ir.errors import RangeError

from .semantics import Semantics

_SparseArray = dict[int, int]  # sparse, so that a huge memory costs only what is written


class TwoState(Meaning, Semantics[int]):
    """The default semantics. To change an op, override it: `mul(self, node, a, b)`."""

    def from_int(self, value: int, width: int) -> int:
        return value

    def to_int(self, value: int) -> int:
        return value

    def truth(self, bit: int) -> bool:
        return bit != 0

    def select(self, condition: int, if_one: int, if_zero: int) -> int:
        return if_one if condition else if_zero

    def operation(self, node: Node) -> Callable[..., int]:
        function, name = super().operation(node), node.op.value
        if getattr(type(self), name) is getattr(TwoState, name):
            return function

        def checked(*operands: int) -> int:
            result = function(*operands)
            if not hasattr(result, "__index__") or not 0 <= result <= ones(node.width):
                raise RangeError(
                    f"{type(self).__name__}.{name} gave {result!r} for a node of {node.width} bits",
                    "Return an unsigned int that fits: result % 2**node.width",
                    [node.loc],
                )
            return operator.index(result)

        return checked

    def array(self, memory: Memory) -> _SparseArray:
        return dict(enumerate(memory.init))

    def read(self, node: Node, array: _SparseArray, address: int) -> int:
        return array.get(address, 0)

    def write(
        self,
        memory: Memory,
        port: WritePort,
        array: _SparseArray,
        enable: int,
        address: int,
        data: int,
    ) -> _SparseArray:
        if enable and address < memory.height:
            kept = array.get(address, 0) & ~(ones(port.data.width) << port.low)
            array[address] = kept | data << port.low
        return array

    def copy_array(self, array: _SparseArray) -> _SparseArray:
        return dict(array)
