"""Says in plainer Verilog what Yosys does not read: each rewrite is parts to print for a node."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from pyslang import ast, parsing, syntax

from hwdsl.ir import Location

from ..errors import MissingFileError, refusal
from ..literals import escaped
from .primitives import udp_instances
from .unit import Unit
from .uses import uses_in, uses_in_calls
from .walk import array_parts, as_int, descendants, find, image_loads

ADDED = "hwdsl_added$"  # how the names that are added begin
Part = str | syntax.SyntaxNode | parsing.Token
Rewrite = tuple[syntax.SyntaxNode, Sequence[Part]]
_Syntax = syntax.SyntaxKind
_PLUSARGS = ("$value$plusargs", "$test$plusargs")
_PARENTHESES = (_Syntax.ParenthesizedPropertyExpr, _Syntax.ParenthesizedSequenceExpr)
_IMAGE_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def rewrites(unit: Unit, top: ast.InstanceSymbol) -> list[Rewrite]:
    """For the hierarchy under an elaborated instance. All instances of a module share its text."""
    found: dict[int, Rewrite] = {}
    for node, parts in (
        *_initial_blocks(unit, top),
        *_primitives(top),
        *_system_calls(top),
        *_power_pins(unit),
        *_back_doors(unit),
    ):
        if found.setdefault(id(node), (node, parts))[1] != parts:
            what = "an image that is copied, and differs between the instances of a module"
            raise refusal(what, unit.place(node.getFirstToken().location))
    return list(found.values())


def _system_calls(top: ast.InstanceSymbol) -> Iterator[Rewrite]:
    """No run is given a plusarg, and to an assertion every bit is 0 or 1."""
    for check in find(top, ast.ImmediateAssertionStatement, ast.ConcurrentAssertionStatement):
        for call in find(check, ast.CallExpression):
            if call.subroutineName == "$isunknown":
                yield call.syntax, ["1'b0"]
    for call in find(top, ast.CallExpression):
        if call.isSystemCall and call.subroutineName in _PLUSARGS:
            node = call.syntax
            is_alone = node.parent.kind in (
                _Syntax.VoidCastedCallStatement,
                _Syntax.ExpressionStatement,
            )
            yield (node.parent, [";"]) if is_alone else (node, ["0"])


def _back_doors(unit: Unit) -> Iterator[Rewrite]:
    """Leaves out what only C calls: its `$readmemh` would turn a RAM into registers."""
    exports: list[syntax.DPIExportSyntax] = []
    unit.tree.root.visit(lookup_table={_Syntax.DPIExport: exports.append})
    for export in exports:
        name = export.name.valueText
        for each in descendants(export.parent, syntax.FunctionDeclarationSyntax):
            if each.prototype.name.getLastToken().valueText == name:
                inside, anywhere = (
                    sum(
                        token.valueText == name
                        for token in descendants(root, parsing.Token)
                        if token.kind == parsing.TokenKind.Identifier
                    )
                    for root in (each, export.parent)
                )
                if anywhere == inside + 1:
                    yield from ((export, []), (each, []))


def _power_pins(unit: Unit) -> Iterator[Rewrite]:
    """The audit has found that nothing drives an inout, so each is an input."""
    headers: list[syntax.NetPortHeaderSyntax | syntax.VariablePortHeaderSyntax] = []
    handlers = {
        _Syntax.NetPortHeader: headers.append,
        _Syntax.VariablePortHeader: headers.append,
        _Syntax.FunctionDeclaration: lambda _: ast.VisitAction.Skip,
        _Syntax.TaskDeclaration: lambda _: ast.VisitAction.Skip,
    }
    if unit.foreign.power:
        unit.tree.root.visit(lookup_table=handlers)
    for header in headers:
        if header.direction.kind == parsing.TokenKind.InOutKeyword:
            yield header, ["input", header.dataType]


def _primitives(top: ast.InstanceSymbol) -> Iterator[Rewrite]:
    """A UDP becomes a module, whose instances need names and take no delay."""
    seen: dict[int, syntax.SyntaxNode] = {}
    for instance, table in udp_instances(top):
        statement = cast(syntax.PrimitiveInstantiationSyntax, instance.syntax.parent)
        if id(table.primitive.syntax) not in seen:
            seen[id(table.primitive.syntax)] = table.primitive.syntax
            yield table.primitive.syntax, [table.module()]
        if id(statement) not in seen:
            seen[id(statement)] = statement
            parts: list[Part] = [statement.type]
            for index, each in enumerate(statement.instances):
                is_named = isinstance(each, parsing.Token) or each.decl
                parts += [each] if is_named else [f"{ADDED}udp{len(seen)}_{index}", each]
            yield statement, [*parts, ";"]


def _initial_blocks(unit: Unit, top: ast.InstanceSymbol) -> Iterator[Rewrite]:
    """Yosys runs them as constant functions, which know neither `<=` nor `$readmemh`."""
    blocks = [
        block
        for block in find(top, ast.ProceduralBlockSymbol)
        if block.procedureKind == ast.ProceduralBlockKind.Initial
    ]
    uses = [use for each in blocks for use in (*uses_in(each, holds=True), *uses_in_calls(each))]
    at_once = {use.path for use in uses if use.is_blocking or not use.assignment}
    for use in uses:
        if use.assignment and not use.is_blocking:
            node = cast(syntax.BinaryExpressionSyntax, use.assignment.syntax)
            if use.path in at_once:
                what = f"an initial <= of {use.symbol.name}, which is also read or set with = then"
                raise refusal(what, unit.place(use.assignment.sourceRange.start))
            yield node, [node.left, "=", node.right]
    read = {use.path for use in uses if not use.assignment}
    for call in (call for block in blocks for call in image_loads(block)):
        if any(use.path in read for use in uses_in(call.arguments[1])):
            yield call.syntax.parent, _image_as_assignments(unit, top, call)
    for block in blocks:
        others = [each for each in blocks if each is not block]
        if arrays := _copied_arrays(block, others):
            yield block.syntax, _on_local_arrays(block, arrays)


def _copied_arrays(
    block: ast.ProceduralBlockSymbol, others: list[ast.ProceduralBlockSymbol]
) -> list[ast.ValueSymbol]:
    """If the block reads an array: those that it names, if it alone gives them first values."""
    uses = [use for use in uses_in(block, holds=True) if use.symbol.type.isUnpackedArray]
    if all(use.assignment for use in uses) or find(block, ast.HierarchicalValueExpression):
        return []
    elsewhere = [use for each in others for use in uses_in(each)]
    elsewhere += (use for each in (block, *others) for use in uses_in_calls(each))
    shared = {use.path for use in elsewhere}
    arrays = {use.path: use.symbol for use in uses if use.assignment and use.path not in shared}
    visible = (e for e in arrays.values() if block.parentScope.lookupName(e.name) is e)
    return [each for each in visible if not each.initializer]


def _on_local_arrays(block: ast.ProceduralBlockSymbol, arrays: list[ast.ValueSymbol]) -> list[Part]:
    """Yosys cannot read a memory at that time, so the block fills local arrays of their names."""
    outer, inner, saved, stored = "", "", "", ""
    for number, array in enumerate(arrays):
        name, copy = escaped(array.name), f"{ADDED}array{number}"
        indices = [f"{ADDED}at{at}" for at in range(len(array_parts(array.type)[1]))]
        element = "".join(f"[{index}]" for index in indices)
        outer += f"var automatic type({name}) {copy}; "
        inner += f"var automatic type({copy}) {name}; "
        saved += f"{copy} = {name}; "
        stored += f"foreach ({copy}[{', '.join(indices)}]) {name}{element} = {copy}{element}; "
    return [
        f"initial begin {outer} begin {inner}",
        cast(syntax.ProceduralBlockSyntax, block.syntax).statement,
        f"{saved} end {stored} end",
    ]


def _image_as_assignments(
    unit: Unit, top: ast.InstanceSymbol, call: ast.CallExpression
) -> list[Part]:
    where, context = unit.place(call.sourceRange.start), ast.EvalContext(top)
    name, array, *limits = call.arguments
    target, path = getattr(array, "left", array), name.eval(context)
    ends = [as_int(each.eval(context)) for each in limits]
    if not path or None in ends or target.syntax is None:
        raise refusal(f"{call.subroutineName} with arguments that are not constant", where)
    span = target.type.fixedRange
    given = [end for end in ends if end is not None]
    first, last = given + [span.lower, span.upper][len(given) :]
    step, address = (1 if first <= last else -1), first
    base = "h" if call.subroutineName == "$readmemh" else "b"
    parts: list[Part] = ["begin"]
    for word in _image_words(Path(path.convertToStr().value), base, where):
        if word.startswith("@"):
            address = int(word[1:], 16)
            continue
        if min(first, last) <= address <= max(first, last):
            parts += [
                target.syntax,
                f"[{address}] = {target.type.elementType.bitWidth}'{base}{word};",
            ]
        address += step
    return [*parts, "end"]


def _image_words(path: Path, base: str, where: Location) -> list[str]:
    if not path.is_file():
        fix = "Its path starts at the working folder."
        raise MissingFileError(f"failed to open file {str(path)!r}", fix, [where])
    words = _IMAGE_COMMENT.sub(" ", path.read_text("utf-8-sig", errors="replace")).split()
    digit = "0-9a-fx" if base == "h" else "01x"
    for word in words:
        if not re.fullmatch(rf"@[0-9a-f]+|[{digit}][{digit}_]*", word, re.IGNORECASE):
            raise refusal(f"{path.name}, which has the word {word[:40]!r}", where)
    return words


def delayed_nets(block: syntax.SyntaxNode) -> list[Part]:
    """All that a `specify` block does but for timing: it drives the nets that its checks delay."""
    checks: list[syntax.SystemTimingCheckSyntax] = []
    block.visit(lookup_table={_Syntax.SystemTimingCheck: checks.append})
    parts: dict[str, list[Part]] = {}
    for check in checks:
        arguments = [each for each in check.args if not isinstance(each, parsing.Token)]
        for signal, delayed in zip(arguments, arguments[7:], strict=False):
            if net := getattr(delayed, "expr", None):
                source = getattr(signal, "terminal", None) or signal.expr
                parts[str(net).strip()] = ["assign", net, "=", source, ";"]
    return [part for each in parts.values() for part in each]


def as_clocked_check(
    spec: syntax.PropertySpecSyntax, name: str
) -> tuple[list[Part], list[Part]] | None:
    """For `a`, `a |-> b` or `a |=> b`: logic that ends in an `if`, and what to assert under it.

    `name` is free for a register. `disable iff` acts at any time, and so resets it asynchronously.
    """
    whole = _bare(spec.expr)
    sides, operator = [whole], ""
    if isinstance(whole, syntax.BinaryPropertyExprSyntax) and whole.op.rawText in ("|->", "|=>"):
        sides, operator = [_bare(whole.left), _bare(whole.right)], whole.op.rawText
    clocking = spec.clocking
    if not isinstance(clocking, syntax.EventControlWithExpressionSyntax):
        return None
    event = _bare(clocking.expr)
    if not getattr(event, "edge", None) or not all(
        isinstance(side, syntax.ExpressionSyntax) for side in sides
    ):
        return None
    off: list[Part] = ["(", spec.disable.expr, ")"] if spec.disable else ["1'b0"]
    due: list[Part] = ["(", sides[0], ")"] if operator else ["1'b1"]
    logic: list[Part] = []
    if operator == "|=>":
        clear = f"or posedge {name}off) if ({name}off) {name} <= 0; else" if spec.disable else ")"
        logic = [f"reg {name} = 0; wire {name}off = !(!", *off, "); always @(", event, clear]
        logic += [f"{name} <= !(!", *due, ");"]
        due = [name]
    return [*logic, "always @(", event, ") if (!", *off, "&&", *due, ")"], ["(", sides[-1], ");"]


def _bare(node: syntax.SyntaxNode) -> syntax.SyntaxNode:
    """Without parentheses, and as an expression if that is all that it is."""
    wrappers = (_Syntax.SimplePropertyExpr, _Syntax.SimpleSequenceExpr, *_PARENTHESES)
    while node.kind in (*wrappers, _Syntax.ParenthesizedEventExpression):
        if getattr(node, "repetition", None) or getattr(node, "matchList", None):
            break
        node = getattr(node, "expr")  # noqa: B009
    return node
