"""Writes a combinational `case` in Verilog-2005, as a function.

An `always @*` block would wait for a change, and so could stay X after power-up.
"""

from __future__ import annotations

import re

from hwdsl.ir import Node, Op

from .blocks import block
from .expressions import ExpressionWriter
from .statements import Statement
from .syntax import INDENT, vector
from .wires import NAME

# A comment, an escaped name, or a simple name that is no part of a literal.
_WORD = re.compile(r"//.*|\\\S+ |(?<![\w'$])[A-Za-z_]\w*")


def case_function(
    values: ExpressionWriter, node: Node, variable: Node, statements: list[Statement]
) -> list[str]:
    """The function whose `statements` set `variable`, and the call that drives `node`."""
    target = values.texts[node][0]
    function = values.scope.claim(f"{target}_case")
    values.texts[variable] = (function, NAME, values.texts[node][2])
    body = "\n".join(block(values, statements, INDENT * 2))
    # A call is evaluated again only if an argument changes, so each signal read must be one.
    inputs: dict[str, str] = {}

    def as_input(word: re.Match[str]) -> str:
        signal = values.named.get(word[0])
        if signal is None or signal.op is Op.ARRAY:
            return word[0]
        if word[0] not in inputs:
            inputs[word[0]] = values.scope.claim(f"{word[0]}_in")
        return inputs[word[0]]

    body = _WORD.sub(as_input, body)
    signals = (values.named[name] for name in inputs)
    declared = [
        f"{INDENT * 2}input {vector(signal.width, bool(values.texts[signal][2]))}{name};"
        for signal, name in zip(signals, inputs.values(), strict=True)
    ]
    return [
        f"{INDENT}function {vector(node.width)}{function};",
        *declared,
        *([body] if len(statements) == 1 else [f"{INDENT}begin", body, f"{INDENT}end"]),
        f"{INDENT}endfunction",
        f"{INDENT}assign {target} = {function}({', '.join(inputs)});",
    ]
