"""Fits a value's text into a larger expression: parentheses, and casts of its sign."""

from __future__ import annotations

from hwdsl.ir import Node, Op

from .syntax import signed_number
from .wires import BLOCK, PRIMARY, SIGN_SENSITIVE, SIGNED, UNARY, UNSIGNED, Text, Wires


class Operands(Wires):
    def _operand(self, node: Node, loosest: int, text: Text | None = None) -> str:
        """A node's text, or the given variant of it, in parentheses if it binds too loosely."""
        spelt, binding, _ = text or self.texts[node]
        if binding >= loosest:
            return spelt
        return self.name(node) if binding == BLOCK else f"({spelt})"

    def _inner(self, node: Node) -> Text:
        """A node's text as a part of a line."""
        if self.texts[node][1] == BLOCK:
            self.name(node)
        return self.texts[node]

    def _signed(self, node: Node) -> Text:
        if node.op is Op.CONST:
            return signed_number(node.width, node.attr), UNARY, SIGNED
        text = self._inner(node)
        return text if text[2] else (f"$signed({text[0]})", PRIMARY, SIGNED)

    def _unsigned(self, node: Node) -> Text:
        text = self._inner(node)
        return (f"$unsigned({text[0]})", PRIMARY, UNSIGNED) if text[2] else text

    def _beside(self, node: Node, text: Text, other: Text) -> Text:
        """An operand of an operator that does not care about signs, given the other one."""
        if node.op is Op.CONST:
            return self._signed(node) if other[2] and node.width > 1 else text
        return self._unsigned(node) if text[2] == SIGN_SENSITIVE and not other[2] else text

    def _pair(self, a: Node, b: Node, left: Text, right: Text) -> tuple[Text, Text, int]:
        """Two such operands, and the sign of what they make."""
        if b.op is Op.CONST:
            right = self._beside(b, right, left)
        left = self._beside(a, left, right)
        right = self._beside(b, right, left)
        return left, right, left[2] and right[2] and max(left[2], right[2])

    def _whole(self, node: Node) -> Node:
        """The node, with a text whose value does not depend on the width around it."""
        if self.texts[node][1] < PRIMARY:
            self.name(node)
        return node
