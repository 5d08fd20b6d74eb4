"""The LLVM instructions for each op, and for reaching a slot.

Everything about types and addresses is here, so a subclass can put a vector, or a thread's own
lane, in the place of each value. Nothing here branches, and no operands can make poison or a trap.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from hwdsl.ir import Node, Op, ones

from .layout import Slot

STATE, SCRATCH = "%state", "%scratch"
LINE = 64  # bytes that one vector instruction can copy

_BITWISE = {Op.AND: "and", Op.OR: "or", Op.XOR: "xor", Op.UDIV: "udiv", Op.UREM: "urem"}
_WRAPPING = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul"}


class Instructions:
    """Appends to `lines`. A value is the text of an LLVM operand.

    A node's value has `carrier(node.width)` bits. Those above its width are 0, unless the node is
    in `loose`: then nothing reads them, and they are left as they fall.
    """

    vector = 0  # how many elements each value has; 0 for a plain integer
    mask = "splat (i1 1)"  # of vectors, the lanes in which memories are read and written
    parameters = f"ptr noalias {STATE}, ptr noalias {SCRATCH}"
    arguments = f"ptr {STATE}, ptr {SCRATCH}"

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.loose: Collection[Node] = ()
        self._names = 0

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def emit(self, instruction: str) -> str:
        self._names += 1
        self.lines.append(f"%v{self._names} = {instruction}")
        return f"%v{self._names}"

    # Types.

    def carrier(self, width: int) -> int:
        return 1 if width == 1 else 8 if width <= 8 else 32 if width <= 32 else 64

    def type(self, bits: int) -> str:
        return f"<{self.vector} x i{bits}>" if self.vector else f"i{bits}"

    def constant(self, bits: int, value: int) -> str:
        return f"splat (i{bits} {value})" if self.vector else str(value)

    def cast(self, value: str, bits: int, new_bits: int) -> str:
        if bits == new_bits:
            return value
        op = "zext" if bits < new_bits else "trunc"
        return self.emit(f"{op} {self.type(bits)} {value} to {self.type(new_bits)}")

    def binary(self, op: str, bits: int, a: str, b: str | int) -> str:
        b = self.constant(bits, b) if isinstance(b, int) else b
        return self.emit(f"{op} {self.type(bits)} {a}, {b}")

    def select(self, condition: str, bits: int, if_one: str, if_zero: str) -> str:
        """Marked, or the x86 back end turns some into branches that random data would defeat."""
        kind = self.type(bits)
        return self.emit(
            f"select {self.type(1)} {condition}, {kind} {if_one}, {kind} {if_zero}"
            ", !unpredictable !{}"
        )

    def any(self, condition: str) -> str:
        """A plain i1 to branch on: whether a one-bit value is 1 anywhere."""
        if not self.vector:
            return condition
        return self.emit(f"call i1 @llvm.vector.reduce.or({self.type(1)} {condition})")

    # Memory. `base` is STATE or SCRATCH, and `bits` is the carrier of the value.

    def pointer(self, base: str, slot: Slot) -> str:
        return self.emit(f"getelementptr i8, ptr {base}, i64 {slot.offset}")

    def load(self, base: str, slot: Slot, bits: int) -> str:
        return self.load_at(self.pointer(base, slot), slot.size, bits)

    def store(self, base: str, slot: Slot, bits: int, value: str) -> None:
        self.store_at(self.pointer(base, slot), slot.size, bits, value)

    def load_at(self, pointer: str, size: int, bits: int) -> str:
        value = self.emit(f"load {self.type(8 * size)}, ptr {pointer}, align {size}")
        if bits < 8 * size:
            return self.emit(f"trunc nuw {self.type(8 * size)} {value} to {self.type(bits)}")
        return self.cast(value, 8 * size, bits)

    def store_at(self, pointer: str, size: int, bits: int, value: str) -> None:
        value = self.cast(value, bits, 8 * size)
        self.lines.append(f"store {self.type(8 * size)} {value}, ptr {pointer}, align {size}")

    def element(self, array: Slot, index: str) -> str:
        """Where a word of a memory is. The index has 64 bits, and is within the memory's field."""
        start = self.pointer(STATE, array)
        return self.emit(f"getelementptr [{array.stride} x i8], ptr {start}, i64 {index}")

    def load_element(self, element: str, size: int, bits: int) -> str:
        return self.load_at(element, size, bits)

    def store_element(self, element: str, size: int, bits: int, value: str) -> None:
        if not self.vector:
            return self.store_at(element, size, bits, value)
        data = f"{self.type(8 * size)} {self.cast(value, bits, 8 * size)}"
        self.lines.append(f"call void @llvm.masked.scatter({data}, {self._places(element, size)})")

    def gather(self, element: str, size: int, bits: int, elsewhere: str) -> str:
        kind, where = self.type(bits), self._places(element, size)
        return self.emit(f"call {kind} @llvm.masked.gather({where}, {kind} {elsewhere})")

    def _places(self, element: str, size: int) -> str:
        return f"<{self.vector} x ptr> align {size} {element}, {self.type(1)} {self.mask}"

    def copy_to_scratch(self, moves: Iterable[tuple[Slot, Slot]]) -> None:
        """Copies slots of the state. Each keeps its place in a LINE that is set aside for it."""
        lines: dict[int, list[tuple[Slot, Slot]]] = defaultdict(list)
        for move in moves:
            lines[move[0].offset // LINE].append(move)
        for line in lines.values():
            if len(line) > 2 and not self.vector:
                source, copy = (Slot(slot.offset // LINE * LINE, LINE) for slot in line[0])
                data = self.emit(f"load <8 x i64>, ptr {self.pointer(STATE, source)}, align 8")
                self.lines.append(
                    f"store <8 x i64> {data}, ptr {self.pointer(SCRATCH, copy)}, align 8"
                )
            else:
                for source, copy in line:
                    bits = 8 * source.size
                    self.store(SCRATCH, copy, bits, self.load(STATE, source, bits))

    # Ops.

    def compute(self, node: Node, values: Sequence[str]) -> str:
        """Any op that is neither a source nor a READ."""
        op, bits = node.op, self.carrier(node.width)
        if op in _BITWISE:
            return self.binary(_BITWISE[op], bits, *values)
        if op in _WRAPPING and bits == 1:
            return self.binary("and" if op is Op.MUL else "xor", 1, *values)
        if op in _WRAPPING:
            result = self.binary(_WRAPPING[op], bits, *values)
            is_wide_product = op is Op.MUL and bits == 64 and self.vector
            return self._masked(node, self._opaque(result) if is_wide_product else result)
        value: str = getattr(self, op.value)(node, bits, *values)
        return value

    def _opaque(self, value: str) -> str:
        """A vector of 64-bit words whose origin LLVM cannot see. It costs no instruction.

        LLVM 22 takes 16 bits of a product of small numbers with `pmulhw`, and so drops the sign
        above bit 31: https://github.com/llvm/llvm-project/pull/219996. Only floats have a fence.
        """
        ints, floats = self.type(64), f"<{self.vector} x double>"
        value = self.emit(f"bitcast {ints} {value} to {floats}")
        value = self.emit(f"call {floats} @llvm.arithmetic.fence({floats} {value})")
        return self.emit(f"bitcast {floats} {value} to {ints}")

    def not_(self, node: Node, bits: int, a: str) -> str:
        return self.binary("xor", bits, a, ones(bits if node in self.loose else node.width))

    def mux(self, node: Node, bits: int, select: str, if_one: str, if_zero: str) -> str:
        if bits > 1:
            return self.select(select, bits, if_one, if_zero)
        # Logic on one bit is quicker than a select, both to compile and to run.
        _, one, zero = node.args
        if one.op is not Op.CONST and zero.op is not Op.CONST:
            change = self.binary("and", 1, select, self.binary("xor", 1, if_one, if_zero))
            return self.binary("xor", 1, if_zero, change)
        fixed, other = (one, if_zero) if one.op is Op.CONST else (zero, if_one)
        if (fixed is one) != fixed.attr:
            select = self.binary("xor", 1, select, 1)
        return self.binary("or" if fixed.attr else "and", 1, select, other)

    def eq(self, node: Node, bits: int, a: str, b: str) -> str:
        bits = self.carrier(node.args[0].width)
        if bits == 1:
            return self.binary(
                "xor" if node.op is Op.EQ else "and", 1, self.binary("xor", 1, a, 1), b
            )
        return self.binary(f"icmp {node.op.value}", bits, a, b)

    ult = eq

    def slt(self, node: Node, bits: int, a: str, b: str) -> str:
        width = node.args[0].width
        bits = self.carrier(width)
        if width < bits:
            a, b = (self.binary("shl", bits, each, bits - width) for each in (a, b))
        return self.binary("icmp slt", bits, a, b)

    def parity(self, node: Node, bits: int, a: str) -> str:
        bits = self.carrier(node.args[0].width)
        kind = self.type(bits)
        return self.cast(self.emit(f"call {kind} @llvm.ctpop({kind} {a})"), bits, 1)

    def concat(self, node: Node, bits: int, *parts: str) -> str:
        total, low, fixed = "", 0, 0
        for arg, part in zip(node.args, parts, strict=True):
            if arg.op is Op.CONST:
                fixed |= arg.attr << low
            else:
                part = self.cast(part, self.carrier(arg.width), bits)
                part = self.binary("shl", bits, part, low) if low else part
                total = self.binary("or disjoint", bits, total, part) if total else part
            low += arg.width
        return self.binary("or disjoint", bits, total, fixed) if fixed else total

    def slice(self, node: Node, bits: int, a: str) -> str:
        (source,) = node.args
        source_bits = self.carrier(source.width)
        if bits == 1:  # a test, which folds into the select or branch that reads it
            bit = self.binary("and", source_bits, a, 1 << node.attr)
            return self.binary("icmp ne", source_bits, bit, 0)
        shifted = self.binary("lshr", source_bits, a, node.attr) if node.attr else a
        value = self.cast(shifted, source_bits, bits)
        is_top = node.attr + node.width == source.width
        exact = source.width == source_bits or source not in self.loose
        return value if is_top and exact else self._masked(node, value)

    def sext(self, node: Node, bits: int, a: str) -> str:
        return self._masked(node, self._sign_extended(a, node.args[0].width, bits))

    def shl(self, node: Node, bits: int, a: str, amount: str) -> str:
        op, by = node.op, node.args[1]
        if bits == 1:  # a shift by anything but 0 leaves only the sign
            unmoved = self.binary("icmp eq", self.carrier(by.width), amount, 0)
            return a if op is Op.ASHR else self.binary("and", 1, a, unmoved)
        if op is Op.ASHR:
            a = self._sign_extended(a, node.width, bits)
        most = by.attr if by.op is Op.CONST else ones(by.width)
        by_bits = self.carrier(by.width)
        if by.op is Op.CONST:
            value = self.binary(op.value, bits, a, min(most, bits - 1))
        elif most < bits:
            value = self.binary(op.value, bits, a, self.cast(amount, by_bits, bits))
        else:
            # A shift by too much is poison, which a select that does not choose it ignores.
            fits = self.binary("icmp ult", by_bits, amount, bits)
            amount = self.cast(amount, by_bits, bits)
            if op is Op.ASHR:
                amount = self.select(fits, bits, amount, self.constant(bits, bits - 1))
            value = self.binary(op.value, bits, a, amount)
            if op is not Op.ASHR:
                value = self.select(fits, bits, value, self.constant(bits, 0))
        return value if op is Op.LSHR else self._masked(node, value)

    lshr = ashr = shl

    def _masked(self, node: Node, value: str) -> str:
        bits = self.carrier(node.width)
        if node.width == bits or node in self.loose:
            return value
        return self.binary("and", bits, value, ones(node.width))

    def _sign_extended(self, value: str, width: int, bits: int) -> str:
        own = self.carrier(width)
        if width < own:
            value = self.binary(
                "ashr", own, self.binary("shl", own, value, own - width), own - width
            )
        if own < bits:
            value = self.emit(f"sext {self.type(own)} {value} to {self.type(bits)}")
        return value


_PASSING = frozenset({Op.NOT, Op.AND, Op.OR, Op.XOR, Op.MUX})
_IGNORING = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.SLICE, Op.SEXT, Op.SLT})


def loose_nodes(order: Sequence[Node], roots: Iterable[Node]) -> set[Node]:
    """The nodes whose carriers may hold anything above their width, given operands first."""
    exact, loose = set(roots), set()
    for node in reversed(order):
        op = node.op
        if node not in exact:
            loose.add(node)
        if op is Op.SHL or op is Op.ASHR:
            exact.add(node.args[1])
        elif op not in _IGNORING and (op not in _PASSING or node in exact):
            exact.update(node.args)
    return loose
