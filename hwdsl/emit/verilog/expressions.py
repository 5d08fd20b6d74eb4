"""Renders each op as a Verilog expression.

Operands always have exactly the width that their operator works at, so Verilog never extends
anything by itself. Only signedness needs care: see `SIGN_SENSITIVE`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from hwdsl.ir import Node, Op, ones
from hwdsl.ir.module import address_width
from hwdsl.passes.cases import compared

from ..names import Namespace
from .operands import Operands
from .style import Style
from .syntax import INDENT, LINE, filled, number, select, signed_number, vector
from .wires import (
    AND,
    BLOCK,
    COMPARE,
    LOGICAL_AND,
    LOGICAL_OR,
    NAME,
    OR,
    PRIMARY,
    PRODUCT,
    SHIFT,
    SIGN_SENSITIVE,
    SIGNED,
    SUM,
    TERNARY,
    UNARY,
    UNSIGNED,
    XOR,
    Text,
)

_CONST = Op.CONST
# The symbol, its binding, and the loosest operand that needs no parentheses. Where readers would
# have to look up Verilog's precedence (`a & b | c`, `a + b << c`), they get parentheses.
_INFIX = {
    Op.AND: ("&", AND, UNARY),
    Op.OR: ("|", OR, UNARY),
    Op.XOR: ("^", XOR, UNARY),
    Op.ADD: ("+", SUM, PRODUCT),
    Op.SUB: ("-", SUM, PRODUCT),
    Op.MUL: ("*", PRODUCT, UNARY),
}
_ONE_BIT_INFIX = _INFIX | {Op.AND: ("&&", LOGICAL_AND, COMPARE), Op.OR: ("||", LOGICAL_OR, COMPARE)}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">=": "<="}
_COMPARISONS = (Op.EQ, Op.ULT, Op.SLT)
_MAY_REPEAT = {Op.CONST, Op.NOT, Op.EQ, Op.SLICE}
_LONGEST_REPEATED_GUARD = 60  # characters
_ARITHMETIC = re.compile(r"[-+*/%^?]|<<|>>")
_MOST_ARMS = 32  # of one `?:` chain: parsers recurse on it
_MOST_PARTS = 256  # of one concatenation, likewise
_MACHINE_WORD = 64  # simulators switch to other code above it, with other faults
_WIDEST_SIGNED_PRODUCT = 512  # Verilator's limit


class ExpressionWriter(Operands):
    """Each op has a method here that gives a node's text from those of its operands."""

    def __init__(
        self,
        nodes: Sequence[Node],
        scope: Namespace,
        style: Style,
        latch: Callable[[str, str], list[str]],
    ) -> None:
        super().__init__(nodes, scope, style)
        self._latch_block = latch
        self.latches: list[Node] = []
        # For a bit, a value that must be one of some constants if the bit is to be 1.
        self._needs: dict[Node, tuple[Node, list[int]]] = {}

    def render(self, readers: Mapping[Node, int]) -> None:
        """Finds the text of each node that has readers and is not yet bound to a name."""
        texts, claimed = self.texts, self.claimed
        methods: dict[Op, Callable[[Node], Text]] = {
            **dict.fromkeys(_INFIX, self._infix),
            **dict.fromkeys(_COMPARISONS, self._compare),
            **dict.fromkeys((Op.SHL, Op.LSHR, Op.ASHR), self._shift),
            **dict.fromkeys((Op.UDIV, Op.UREM, Op.SDIV, Op.SREM), self._divide),
            Op.CONST: lambda node: (number(node.width, node.attr), PRIMARY, UNSIGNED),
            Op.MUL: self._multiply,
            Op.NOT: lambda node: self.negated(node.args[0]),
            Op.PARITY: lambda node: self._reduce("^", node.args[0]),
            Op.MUX: self._mux,
            Op.CONCAT: self._concat,
            Op.SLICE: lambda node: self._bits(node.args[0], node.attr, node.width),
            Op.SEXT: self._sext,
            Op.READ: self._read,
            Op.LATCH: self._latch,
        }
        products = (node for node in self.nodes if node.op is Op.MUL and readers.get(node))
        bypassed = Counter(a for p in products for a in p.args if self._is_extended_factor(a))
        for node in self.nodes:
            count = readers.get(node)
            if not count or node in texts:
                continue
            count -= bypassed.get(node, 0)
            method = methods[node.op]
            text = method(node)
            if len(text[0]) > LINE and BLOCK < text[1] < NAME:
                text = self._shortened(node, method, text)
            if node in claimed or (count > 1 and not self._is_trivial(node, text)):
                if node not in texts:  # some ops declare themselves
                    text = self.declare(node, text[0], text[2])
            texts[node] = text

    def _shortened(self, node: Node, method: Callable[[Node], Text], text: Text) -> Text:
        """Gives wires to the longest operands until the text fits a line."""
        for arg in sorted(node.args, key=lambda arg: -len(self.texts[arg][0])):
            if len(text[0]) <= LINE or len(self.texts[arg][0]) < LINE // 4:
                break
            if arg.op is not _CONST:
                self.name(arg)
                text = method(node)
        return text

    def _is_trivial(self, node: Node, text: Text) -> bool:
        """Whether repeating the text reads better than a made-up name: `!a`, `state == IDLE`."""
        op = node.op
        is_guard = text[1] in (LOGICAL_AND, LOGICAL_OR) and len(text[0]) <= _LONGEST_REPEATED_GUARD
        if op not in _MAY_REPEAT and not is_guard:
            return False
        if op is _CONST:
            return True
        if node in self.ports or (node.hint and not self.is_loop_variable(node)):
            return False
        if is_guard:
            return not _ARITHMETIC.search(text[0])
        if op is Op.NOT or (op is Op.EQ and node.args[1].op is _CONST):
            return node.args[0].op is Op.SLICE or self.texts[node.args[0]][1] == NAME
        return op is Op.SLICE

    def _infix(self, node: Node) -> Text:
        a, b = node.args
        symbol, binding, loosest = (_INFIX if node.width > 1 else _ONE_BIT_INFIX)[node.op]
        left, right, sign = self.texts[a], self.texts[b], UNSIGNED
        if left[1] == right[1] == NAME and not (left[2] or right[2]):  # by far the commonest
            return f"{left[0]} {symbol} {right[0]}", binding, UNSIGNED
        if not (left[1] and right[1]):
            left, right = self._inner(a), self._inner(b)
        if a.op is _CONST and a.attr == 0 and symbol == "-":
            return f"-{self._operand(b, PRIMARY)}", UNARY, right[2]
        if symbol == "*" and node.width > _WIDEST_SIGNED_PRODUCT:
            left, right = self._unsigned(a), self._unsigned(b)
        elif b.op is _CONST and binding < SUM:
            mask = number(b.width, b.attr, hexadecimal=True), PRIMARY, UNSIGNED
            left, right = self._beside(a, left, mask), mask
        elif left[2] or right[2]:
            left, right, sign = self._pair(a, b, left, right)
        if binding <= LOGICAL_AND:
            return _logical(binding, left, right)
        first = left[0] if left[1] >= loosest or left[1] == binding else f"({left[0]})"
        second = right[0] if right[1] >= loosest else f"({right[0]})"
        return f"{first} {symbol} {second}", binding, sign

    def _multiply(self, node: Node) -> Text:
        """Signed factors are left for Verilog to extend, so that synthesis sees their true size."""
        extended = [self._is_extended_factor(arg) for arg in node.args]
        if not any(extended):
            return self._infix(node)
        factors = [
            self._operand(arg, UNARY, self._signed(self._whole(arg.args[0]) if is_narrow else arg))
            for arg, is_narrow in zip(node.args, extended, strict=True)
        ]
        return self.declare(node, " * ".join(factors), SIGNED)  # the wire sets the width

    def _is_extended_factor(self, node: Node) -> bool:
        is_narrow = node.width <= _WIDEST_SIGNED_PRODUCT
        return node.op is Op.SEXT and is_narrow and node not in self.claimed

    def negated(self, a: Node) -> Text:
        if a.op in _COMPARISONS and self.texts[a][1] != NAME:
            return self._compare(a, negated=True)
        if a.op is Op.NOT and self.texts[a][1] != NAME:
            return self._inner(a.args[0])
        if a.op is Op.OR and a.width == 1 and self.texts[a][1] == LOGICAL_OR:
            if any(arg.op in (Op.NOT, Op.OR) for arg in a.args):  # saves a double negation
                return _logical(LOGICAL_AND, *map(self.negated, a.args))
        operand = self._operand(a, PRIMARY)
        if a.width == 1:
            return f"!{operand}", UNARY, UNSIGNED
        return f"~{operand}", UNARY, self.texts[a][2]

    def test(self, node: Node, negated: bool = False) -> str:
        """One bit as the condition of an `if`."""
        if self.is_enum(node):  # the comparison of a two-state enum has been folded away
            state = self.constant(1, int(not negated), self.shapes[node])[0]
            return f"{self._operand(node, SHIFT)} == {state}"
        return self.negated(node)[0] if negated else self.line(node)

    def both(self, enable: Node, test: str) -> str:
        """The condition that a bit is set and a comparison, if any, holds; empty if always."""
        if enable.op is _CONST and enable.attr:
            return test
        if not test:
            return self.line(enable)
        loosest = LOGICAL_AND if self.texts[enable][1] == LOGICAL_AND else COMPARE
        return f"{self._operand(enable, loosest)} && {test}"

    def printed(self, node: Node, form: str) -> str:
        """An argument of `$display`."""
        if form == "c":
            return self._bits(node, 0, 8)[0] if node.width > 8 else self.line(node)
        return (self._signed if form == "s" else self._unsigned)(node)[0]

    def _reduce(self, symbol: str, a: Node) -> Text:
        # As loose as a comparison, so that `a & &b` gets its parentheses.
        return symbol + self._operand(a, PRIMARY), COMPARE, UNSIGNED

    def _compare(self, node: Node, negated: bool = False) -> Text:
        a, b = node.args
        symbol = ("==", "!=")[negated] if node.op is Op.EQ else ("<", ">=")[negated]
        if a.op is _CONST:
            a, b, symbol = b, a, _MIRRORED[symbol]
        left, right = self._inner(a), self._inner(b)
        if node.op is Op.SLT:
            left, right = self._signed(a), self._signed(b)
        elif node.op is Op.ULT:
            left, right = self._unsigned(a), self._unsigned(b)
        elif b.op is _CONST and self.is_enum(a):
            right = self.constant(b.width, b.attr, self.shapes[a])
        elif left[2] or right[2]:
            left, right, _ = self._pair(a, b, left, right)
        elif self.is_number(a):
            pass
        elif b.op is _CONST and b.attr == 0 and negated:
            return self._reduce("|", a)
        elif b.op is _CONST and b.width > 3 and b.attr == ones(b.width) and not negated:
            if self._comparisons[a] == 1:  # and not one of a row of choices
                return self._reduce("&", a)
        first, second = self._operand(a, SHIFT, left), self._operand(b, SHIFT, right)
        return f"{first} {symbol} {second}", COMPARE, UNSIGNED

    @cached_property
    def _comparisons(self) -> Counter[Node]:
        return Counter(node.args[0] for node in self.nodes if node.op is Op.EQ)

    def _shift(self, node: Node) -> Text:
        a, amount = node.args
        if amount.op is _CONST:
            by = str(min(amount.attr, node.width))
        elif amount.width > 32:
            kept = node.width.bit_length()
            # Verilator 5.006 drops the high bits of such an amount.
            high, low = self._bits(amount, kept, amount.width - kept), self._bits(amount, 0, kept)
            by = f"{{|{high[0]}, {low[0]}}}"
        else:
            by = self._operand(amount, PRIMARY, self._unsigned(amount))
        if node.op is Op.ASHR:
            return f"{self._operand(a, UNARY, self._signed(a))} >>> {by}", SHIFT, SIGN_SENSITIVE
        shifted = f"{self._operand(a, UNARY)} {'<<' if node.op is Op.SHL else '>>'} {by}"
        return shifted, SHIFT, self.texts[a][2]

    def _divide(self, node: Node) -> Text:
        a, b = node.args
        width, is_quotient = node.width, node.op in (Op.UDIV, Op.SDIV)
        sign = SIGN_SENSITIVE if node.op in (Op.SDIV, Op.SREM) else UNSIGNED
        cast = self._signed if sign else self._unsigned
        # Divisors that need an arm of their own. Verilog gives X for 0. Icarus gets a wide number
        # over 1 wrong, and Verilator the least number over -1, where that fills a machine word.
        special = [0]
        if node.op is Op.UDIV and width > _MACHINE_WORD:
            special.append(1)
        elif node.op is Op.SDIV and width in (32, _MACHINE_WORD):
            special.append(ones(width))
        if b.op is _CONST:
            special = [divisor for divisor in special if divisor == b.attr]
        else:
            self.name(b)
        if special and (any(special) or not is_quotient) and a.op not in (_CONST, Op.SLICE):
            self.name(a)
        left, right = self._operand(a, PRIMARY, cast(a)), cast(b)[0]
        literal = signed_number if sign else number
        all_ones = signed_number(width, ones(width)) if sign else f"~{number(width, 0)}"
        results = {ones(width): f"-{left}", 1: left, 0: all_ones if is_quotient else left}
        arms = [f"{right} == {literal(width, each)} ? {results[each]} : " for each in special]
        text = f"{''.join(arms)}{left} {'/' if is_quotient else '%'} {right}"
        if width > _MACHINE_WORD:  # inside an `always` block, Icarus may never finish it
            return self.declare(node, text, sign)
        return text, TERNARY if arms else PRODUCT, sign

    def _mux(self, node: Node, is_in_chain: bool = False) -> Text:
        choice, a, b = node.args
        if node.width == 1 and _CONST in (a.op, b.op) and not self.is_enum(node):
            return self._gate(node)
        if self.texts[b][1] == BLOCK:
            if b.op is not Op.MUX or self.texts[b][0].count("\n") >= _MOST_ARMS:
                self.name(b)
        left, right, sign = self._inner(a), self.texts[b], UNSIGNED
        if b.op is Op.MUX and right[1] == TERNARY:
            right = self._mux(b, is_in_chain=True)
        if shape := self.shapes.get(node):
            left = self.constant(a.width, a.attr, shape) if a.op is _CONST else left
            right = self.constant(b.width, b.attr, shape) if b.op is _CONST else right
        if left[2] or right[2]:
            left, right, sign = self._pair(a, b, left, right)
        arm = f"{self._operand(choice, LOGICAL_OR)} ? {self._operand(a, LOGICAL_OR, left)} :"
        if right[1] > TERNARY and not is_in_chain:
            return f"{arm} {right[0]}", TERNARY, sign
        if len(arm) > LINE and (long := max(choice, a, key=lambda n: len(self.texts[n][0]))).args:
            if self.texts[long][1] != NAME:
                self.name(long)
                return self._mux(node, is_in_chain)
        return f"{arm}\n{right[0]}", BLOCK, sign

    def _gate(self, node: Node) -> Text:
        """A one-bit mux with a constant arm, as `&&` or `||`."""
        choice, a, b = node.args
        fixed, other = (b, a) if b.op is _CONST else (a, b)
        if not fixed.attr:
            found, needed = compared(choice), self._needs.get(other)
            if needs := (fixed is b and found) or needed:
                self._needs[node] = needs
            if fixed is not b and found and needed and self.texts[choice][1] != NAME:
                if found[0] is needed[0] and set(found[1]).isdisjoint(needed[1]):
                    return self._inner(other)  # `state != IDLE` adds nothing to `state == STOP`
        is_plain = (fixed is not b) == bool(fixed.attr)
        test = self._inner(choice) if is_plain else self.negated(choice)
        return _logical(LOGICAL_OR if fixed.attr else LOGICAL_AND, test, self._inner(other))

    def _concat(self, node: Node) -> Text:
        parts: list[tuple[str, int]] = []
        for part, run in groupby(reversed(node.args)):
            count, text = len(list(run)), self._inner(part)[0]
            parts.append((text if count == 1 else f"{{{count}{{{text}}}}}", count * part.width))
        if len(parts) == 1:
            return parts[0][0], PRIMARY, UNSIGNED
        while len(parts) > _MOST_PARTS:
            groups = [parts[at : at + _MOST_PARTS] for at in range(0, len(parts), _MOST_PARTS)]
            parts = []
            for group in groups:
                wire = Node(Op.CONCAT, sum(width for _, width in group), loc=node.loc)
                parts.append((self.declare(wire, _braced(group)[0], UNSIGNED)[0], wire.width))
        return _braced(parts)

    def _bits(self, a: Node, low: int, width: int) -> Text:
        if a.op is _CONST:
            return number(width, a.attr >> low & ones(width)), PRIMARY, UNSIGNED
        if width == a.width:
            return self.texts[a]
        while a.op is Op.SLICE and self.texts[a][1] != NAME:
            a, low = a.args[0], low + a.attr
        return self.name(a) + select(low, width), PRIMARY, UNSIGNED

    def _sext(self, node: Node) -> Text:
        (a,) = node.args
        if a.width == 1:
            return f"{{{node.width}{{{self._inner(a)[0]}}}}}", PRIMARY, UNSIGNED
        top, added = self._bits(a, a.width - 1, 1)[0], node.width - a.width
        fill = top if added == 1 else f"{{{added}{{{top}}}}}"
        return f"{{{fill}, {self._inner(a)[0]}}}", PRIMARY, UNSIGNED

    def word(self, array: Node, address: Node) -> tuple[str, str]:
        """A memory's word, and the test that it exists; that is empty if it always does."""
        height, name = array.attr, self.texts[array][0]
        form = "{}({})" if array in self.functions else "{}[{}]"
        if address.op is _CONST:
            exists = address.attr < height
            at = address.attr * exists
            index = number(address_width(height), at) if array in self.functions else str(at)
            return form.format(name, index), "" if exists else "1'b0"
        if address.op is not Op.SLICE or self.texts[address][1] < PRIMARY:
            self.name(address)  # tools disagree on the width of arithmetic in an index
        whole = self._unsigned(address)[0]
        missing = address_width(height) - address.width
        if missing < 0:
            index = self._bits(address, 0, address.width + missing)[0]
        else:
            index = f"{{{number(missing, 0)}, {whole}}}" if missing else whole
        may_miss = height.bit_length() <= address.width
        test = f"{whole} < {number(address.width, height)}" if may_miss else ""
        return form.format(name, index), test

    def _read(self, node: Node) -> Text:
        word, exists = self.word(*node.args)
        if exists:
            return f"{exists} ? {word} : {number(node.width, 0)}", TERNARY, UNSIGNED
        return word, PRIMARY, UNSIGNED

    def _latch(self, node: Node) -> Text:
        enable, data = map(self.line, node.args)
        name = self.new_name(node)
        if all(arg.op is _CONST for arg in node.args):  # `@*` would wait for ever
            value = data if node.args[0].attr else number(node.width, 0)
            self.lines.append(self.wire(vector(node.width), name, value))
        else:
            self.latches.append(node)
            declared = f"{INDENT}{self.style.reg} {vector(node.width)}{name}"
            if self.style.power_up:
                self.lines += [
                    "`ifdef SYNTHESIS  // some FPGAs cannot give a latch a power-up value",
                    f"{declared};",
                    "`else",
                    f"{declared} = {number(node.width, 0)};{self.comment(node.loc)}",
                    "`endif",
                ]
            else:
                self.lines.append(f"{declared};{self.comment(node.loc)}")
            self.lines += self._latch_block(enable, f"{name} = {data};")
        self.texts[node], self.named[name] = (name, NAME, UNSIGNED), node
        return self.texts[node]


def _logical(binding: int, *operands: Text) -> Text:
    texts = (text if own >= COMPARE or own == binding else f"({text})" for text, own, _ in operands)
    return (" && " if binding == LOGICAL_AND else " || ").join(texts), binding, UNSIGNED


def _braced(parts: list[tuple[str, int]]) -> Text:
    text = filled([text for text, _ in parts])
    if "\n" in text:
        return f"{{\n{text}\n}}", BLOCK, UNSIGNED
    return f"{{{text}}}", PRIMARY, UNSIGNED
