"""Keeps the text of each value of a module, and declares a wire for those that need a name."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from hwdsl.ir import Kind, Location, Node, Op, Scalar
from hwdsl.ir.module import Attributes
from hwdsl.ir.ops import SHIFTS

from ..names import Namespace, plain
from .style import Style
from .syntax import (
    INDENT,
    assignment,
    attribute_lines,
    is_signed,
    listed,
    number,
    signed_number,
    string,
    vector,
)

# Operator precedence. BLOCK is several lines, fit only for the right side of an assignment.
BLOCK, TERNARY, LOGICAL_OR, LOGICAL_AND, OR, XOR, AND = range(7)
COMPARE, SHIFT, SUM, PRODUCT, UNARY, PRIMARY, NAME = range(7, 14)
# One unsigned operand makes a whole Verilog expression unsigned, inner operators included. A signed
# text is SIGN_SENSITIVE if that would change its value, as with `>>>`.
UNSIGNED, SIGNED, SIGN_SENSITIVE = range(3)
# The text, its binding and its sign. Its own width in Verilog is always that of its node.
Text = tuple[str, int, int]

_STEMS = {
    **{Op.ADD: "sum", Op.SUB: "diff", Op.MUL: "prod"},
    **{Op.UDIV: "quot", Op.SDIV: "quot", Op.UREM: "rem", Op.SREM: "rem"},
    **dict.fromkeys(SHIFTS, "shifted"),
    **{Op.MUX: "mux", Op.READ: "word", Op.SEXT: "ext", Op.LATCH: "latch"},
}


class Wires:
    """The values of one module."""

    def __init__(self, nodes: Sequence[Node], scope: Namespace, style: Style) -> None:
        self.nodes = nodes
        self.scope = scope
        self.style = style
        self.texts: dict[Node, Text] = {}
        self.named: dict[str, Node] = {}  # the value that each identifier has
        self.shapes: dict[Node, Scalar] = {}  # where known: they choose `signed` and state names
        self.claimed: dict[Node, str] = {}  # names that the user gave
        self.preferred: dict[Node, str] = {}  # names to use if a wire is needed and has no hint
        self.ports: dict[Node, tuple[str, Scalar]] = {}  # an output that can stand for a wire
        self.attributes: dict[Node, Attributes] = {}  # of nodes that are claimed
        self.functions: set[Node] = set()  # the arrays of ROMs that are written as functions
        self.combinational: set[Node] = set()  # the variables that combinational blocks set
        self.lines: list[str] = []
        self._enum_types: dict[Scalar, str] = {}
        self._members: dict[Scalar, Mapping[int, str]] = {}
        self._localparams: dict[tuple[Scalar, int], str] = {}

    def bind(self, node: Node, name: str, shape: Scalar) -> None:
        """Records a name that is declared elsewhere."""
        self.texts[node] = (name, NAME, is_signed(shape))
        self.shapes[node], self.named[name] = shape, node

    def name(self, node: Node) -> str:
        """An identifier that has the node's value."""
        text, binding, sign = self.texts[node]
        return text if binding == NAME else self.declare(node, text, sign)[0]

    def name_with_sign(self, node: Node, signed: bool) -> str:
        """Like `name`, for text in which the declared sign matters."""
        name = self.name(node)
        if bool(self.texts[node][2]) == signed:
            return name
        alias = self.scope.claim(name.strip("\\ ") + ("_signed" if signed else "_unsigned"))
        self.lines.append(self.wire(f"{'signed ' * signed}[{node.width - 1}:0] ", alias, name))
        return alias

    def wire(self, bits: str, name: str, text: str) -> str:
        """Declares a wire and drives it. `bits` is its range, as `vector` gives it."""
        if self.style.sv:
            return f"{INDENT}logic {bits}{name};\n{assignment(f'assign {name} =', text)}"
        return assignment(f"wire {bits}{name} =", text)

    def declare(self, node: Node, text: str, sign: int) -> Text:
        """Gives a value a wire, which later readers use."""
        width = node.width
        if node in self.ports and node not in self.claimed:
            name, port = self.ports[node]
            sign = is_signed(port)
            line = assignment(f"assign {name} =", text)
        else:
            name = self.new_name(node)
            sign = is_signed(self.shapes[node]) if node in self.shapes else sign > 0 and width > 1
            line = self.wire(vector(width, sign), name, text)
            if node in self.attributes:
                self.lines += attribute_lines(self.attributes[node])
        self.lines.append(line + self.comment(node.loc) if self.style.source_lines else line)
        self.texts[node] = named = (name, NAME, sign)
        self.named[name] = node
        return named

    def new_name(self, node: Node) -> str:
        if node in self.claimed:
            return self.claimed[node]
        if node.hint or node in self.preferred:
            return self.scope.claim(*filter(None, (node.hint, self.preferred.get(node))))
        return self.scope.numbered("cond" if node.width == 1 else _STEMS.get(node.op, "bits"))

    def comment(self, loc: Location | None) -> str:
        # "from" keeps a file named verilator.py or synopsys.py from reading as a directive.
        return f"  // from {string(place(loc))[1:-1]}" if self.style.source_lines and loc else ""

    @cached_property
    def _hints(self) -> Counter[str | None]:
        return Counter(node.hint for node in self.nodes if node.op is Op.SLICE)

    def is_loop_variable(self, bits: Node) -> bool:
        """Whether a slice shares its name with others, so that `requests[2]` says more."""
        return bool(bits.hint) and self._hints[bits.hint] > 1

    def is_number(self, node: Node) -> bool:
        return node in self.shapes and self.shapes[node].kind is Kind.UINT

    def is_enum(self, node: Node) -> bool:
        return node in self.shapes and bool(self.shapes[node].members)

    def spread_enums(self) -> None:
        """Marks the muxes that choose among an enum's values, and what they choose from."""
        if not any(shape.members for shape in self.shapes.values()):
            return
        muxes = [node for node in self.nodes if node.op is Op.MUX]
        for mux in (*reversed(muxes), *muxes):
            group = [node for node in (mux, *mux.args[1:]) if node.op is not Op.CONST]
            for known in filter(self.is_enum, group):
                self.shapes.update((n, self.shapes[known]) for n in group if n not in self.shapes)

    def constant(self, width: int, value: int, shape: Scalar | None) -> Text:
        """A constant as a value of that shape: a state's name, a signed literal, or a plain one."""
        if shape and shape.members:
            if shape not in self._members:
                self._members[shape] = {code: name for name, code in reversed(shape.members)}
            if member := self._members[shape].get(value):
                if (shape, value) not in self._localparams:
                    name = self.scope.claim(member, f"{plain(shape.enum_name)}_{member}")
                    self._localparams[shape, value] = name
                return self._localparams[shape, value], PRIMARY, UNSIGNED
        if shape and is_signed(shape):
            return signed_number(width, value), UNARY, SIGNED
        is_pattern = shape is not None and shape.kind is Kind.BITS and value > 9
        return number(width, value, hexadecimal=is_pattern), PRIMARY, UNSIGNED

    def value(self, node: Node, shape: Scalar | None = None) -> str:
        """The right side of an assignment to something of that shape."""
        if node.op is Op.CONST:
            return self.constant(node.width, node.attr, shape)[0]
        return self.texts[node][0]

    def line(self, node: Node, shape: Scalar | None = None) -> str:
        """The same, on one line."""
        return self.name(node) if self.texts[node][1] == BLOCK else self.value(node, shape)

    def connection(self, node: Node, shape: Scalar) -> str:
        """The same, for an instance's port. Verilator 5.006 would give it the port's sign."""
        return self.name(node) if self.texts[node][2] == SIGN_SENSITIVE else self.line(node, shape)

    def enum_type(self, shape: Scalar) -> str:
        """The name of an enum's typedef."""
        if shape not in self._enum_types:
            self._enum_types[shape] = self.scope.claim(f"{shape.enum_name}_t")
        return self._enum_types[shape]

    def enums(self) -> list[str]:
        """Declares the states' names: in SystemVerilog by typedefs, and else as localparams."""
        if self.style.sv:
            return list(map(self._typedef, dict.fromkeys([*self._members, *self._enum_types])))
        order = {shape: index for index, shape in enumerate(self._members)}
        return [
            f"{INDENT}localparam {vector(shape.width) or '[0:0] '}"
            f"{self._localparams[shape, value]} = {number(shape.width, value)};"
            for shape, value in sorted(self._localparams, key=lambda key: (order[key[0]], key[1]))
        ]

    def _typedef(self, shape: Scalar) -> str:
        members = [
            f"{self.constant(shape.width, code, shape)[0]} = {number(shape.width, code)}"
            for code in sorted({code for _, code in shape.members})
        ]
        body = listed(members, INDENT)[1:-1]
        bits = vector(shape.width) or "[0:0] "
        return f"{INDENT}typedef enum logic {bits}{{{body}}} {self.enum_type(shape)};"


def place(loc: Location) -> str:
    """A source line without its folder, so that the text is the same wherever it is made."""
    return f"{os.path.basename(loc.file)}:{loc.line}"
