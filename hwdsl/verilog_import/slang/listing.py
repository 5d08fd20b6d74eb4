"""Prints a parsed unit as one preprocessed text for Yosys, and maps its lines back.

Synthesis hints (attributes, `unique`, `priority`) are left out, so that Yosys keeps the behaviour
that a simulator has; what the last two promise is asserted. Yosys rejects `$error` and its kin,
which become assertions, and supply nets, which become wires. It takes one asynchronous load for a
block, so several are made into one.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from pyslang import ast, parsing, syntax

from hwdsl.ir import Location

from ..errors import BROKEN_QUALIFIER, refusal
from ..literals import escaped
from .resets import Resets, clock_if_inverted, resets_of
from .rewrites import ADDED, as_clocked_check, delayed_nets, rewrites
from .unit import Unit
from .walk import ambiguous_indices, find

_Syntax, _Token = syntax.SyntaxKind, parsing.TokenKind
_If = syntax.ConditionalStatementSyntax
_SKIP = ast.VisitAction.Skip
_HINTS = (_Token.UniqueKeyword, _Token.Unique0Keyword, _Token.PriorityKeyword)
_SUPPLIES = {_Token.Supply0Keyword: 0, _Token.Supply1Keyword: 1}
FAILING_TASKS = ("$error", "$fatal", "$finish", "$stop")
_PRINTING_TASKS = ("$warning", "$info")
_ASSERTIONS = (
    _Syntax.ImmediateAssertStatement,
    _Syntax.ImmediateAssumeStatement,
    _Syntax.AssertPropertyStatement,
    _Syntax.AssumePropertyStatement,
)
_ASSIGNMENTS = (_Syntax.NonblockingAssignmentExpression, _Syntax.AssignmentExpression)
_BRANCHES = (_Syntax.CaseStatement, _Syntax.ConditionalStatement)
_PROCESSES = (_Syntax.AlwaysBlock, _Syntax.AlwaysFFBlock)
_GENERATE_BRANCHES = (
    _Syntax.IfGenerate,
    _Syntax.ElseClause,
    _Syntax.LoopGenerate,
    _Syntax.StandardCaseItem,
    _Syntax.DefaultCaseItem,
)
# Delays have passed `check_delays`, and each UDP in use has a rewrite.
_LEFT_OUT = (
    _Syntax.AttributeInstance,
    _Syntax.DelayControl,
    _Syntax.Delay3,
    _Syntax.UdpDeclaration,
)
_MOST_NESTED_IFS = 16


class Lines(NamedTuple):
    """Where each line of a listing came from, and by line the messages of its assertions."""

    places: list[Location]
    messages: dict[int, str]

    def place(self, line: int) -> Location | None:
        return self.places[line - 1] if 0 < line <= len(self.places) else None


class Listing:
    """The `text` for Yosys, and its `lines`.

    Of the unit's modules it holds only those under `top`, as a cell library may have thousands.
    Ambiguous indices are extended to 32 bits, each by its own sign.
    """

    def __init__(self, unit: Unit, top: ast.InstanceSymbol) -> None:
        self._modules = {each.definition.name for each in find(top, ast.InstanceSymbol)}
        self._widened: dict[int, syntax.SyntaxNode] = {
            id(node): node for node in ambiguous_indices(top)
        }
        self._rewrites = {id(each[0]): each for each in rewrites(unit, top)}
        blocks = [(e.syntax, clock_if_inverted(e)) for e in find(top, ast.ProceduralBlockSymbol)]
        self._inverted = {id(each[0]): each for each in blocks if each[1]}
        self.lines = Lines([], {})
        self._unit = unit
        self._parts: list[str] = []
        self._last: tuple[str, int] | None = None
        self._adjoins: object = None
        self._resets: Resets | None = None
        self._load = ""
        unit.tree.root.visit(self._visit)
        self.text = "".join(self._parts).removeprefix("\n") + "\n"

    def _visit(self, node: Any) -> ast.VisitAction | None:
        kind = node.kind
        if isinstance(node, parsing.Token):
            self._write_token(node)
        elif id(node) in self._widened:
            self._write_widened(node)
            return _SKIP
        elif id(node) in self._rewrites:
            self._write("", node.getFirstToken())
            self._write_all(self._rewrites[id(node)][1])
            return _SKIP
        elif kind in _LEFT_OUT:
            return _SKIP
        elif kind == _Syntax.SpecifyBlock:
            self._write_all(delayed_nets(node))
            return _SKIP
        elif kind == _Syntax.ConcurrentAssertionMember and self._write_property(node):
            return _SKIP
        elif kind == _Syntax.ModuleDeclaration:
            return None if node.header.name.valueText in self._modules else _SKIP
        elif kind in _ASSERTIONS:
            self._start_assertion(node.getFirstToken(), node.action, "assertion failed")
        elif kind == _Syntax.ExpressionStatement:
            first = node.expr.getFirstToken()
            if first.kind == _Token.SystemIdentifier and first.valueText in FAILING_TASKS:
                self._start_assertion(first, node, f"{first.valueText} was called")
                self._insert("begin assert (0); end")
                return _SKIP
        elif kind == _Syntax.NetDeclaration and node.netType.kind in _SUPPLIES:
            for each in node.declarators:
                if not isinstance(each, parsing.Token):
                    self._write("wire", node.netType)
                    node.type.visit(self._visit)
                    each.visit(self._visit)
                    self._insert(f"= '{_SUPPLIES[node.netType.kind]};")
            return _SKIP
        elif kind in _PROCESSES:
            self._resets = resets_of(node)
            if self._resets and id(node) in self._inverted:
                clock = self._inverted[id(node)][1]
                self._resets = self._resets._replace(clock=clock, inverted=True)
            if self._resets and self._resets.clock:
                self._write_with_one_load(node, self._resets)
                return _SKIP
        elif self._resets and node is self._resets.tests[0]:
            self._write_resets(self._resets)
            return _SKIP
        elif kind in _BRANCHES and node.uniqueOrPriority:
            self._write_qualified(node)
            return _SKIP
        elif kind == _Syntax.ElseClause and len(chain := _else_ifs(node)) > _MOST_NESTED_IFS:
            self._write_as_case(chain)
            return _SKIP
        return None

    def _write_property(self, member: syntax.ConcurrentAssertionMemberSyntax) -> bool:
        """As a clocked block, if it spans at most two edges. One that covers changes nothing."""
        statement = member.statement
        if statement.kind not in _ASSERTIONS:
            self._insert(";")
            return True
        check = as_clocked_check(statement.propertySpec, f"{ADDED}{len(self._parts)}")
        if check:
            is_alone = member.parent.kind in _GENERATE_BRANCHES
            self._write("begin" * is_alone, statement.keyword)
            self._write_all(check[0])
            self._start_assertion(statement.keyword, statement.action, "assertion failed")
            self._write_all(["assert", *check[1], "end" * is_alone])
        return bool(check)

    def _write_with_one_load(self, block: syntax.ProceduralBlockSyntax, resets: Resets) -> None:
        """The block runs on its clock, and on a new wire that is high while any reset is."""
        is_alone = block.parent.kind in _GENERATE_BRANCHES
        self._load = f"{ADDED}{len(self._parts)}"
        self._write(f"{'begin ' * is_alone}wire {self._load} = 1'b0", block.keyword)
        for test in resets.tests:
            self._insert("|| !(" if resets.inverted else "|| (")
            test.predicate.visit(self._visit)
            self._insert(")")
        assert resets.clock and isinstance(block.statement, syntax.TimingControlStatementSyntax)
        self._insert(f"; {block.keyword.rawText} @(posedge {self._load} or")
        resets.clock.visit(self._visit)
        self._insert(")")
        block.statement.statement.visit(self._visit)
        self._insert("end" * is_alone)

    def _write_resets(self, resets: Resets) -> None:
        *earlier, last = resets.tests
        self._write("if (", resets.tests[0].ifKeyword)
        if resets.clock:
            self._insert(self._load)
        else:
            last.predicate.visit(self._visit)
        self._insert(") begin")
        for test in earlier:
            self._insert("if (")
            test.predicate.visit(self._visit)
            self._insert(") begin")
            test.statement.visit(self._visit)
            self._insert("end else")
        reset, otherwise = resets.branches(last)
        self._write_all([reset])
        # Yosys drops a bit that only an asynchronous reset assigns, so each gets `q <= q` here.
        self._insert("end else begin")
        branches = [*filter(None, (resets.branches(test)[0] for test in resets.tests))]
        for branch in branches:
            branch.visit(self._visit_as_hold)
        self._repeat_defaults(resets, set().union(*map(_nonblocking_targets, branches)))
        self._write_all([otherwise, "end"])

    def _repeat_defaults(self, resets: Resets, held: set[str]) -> None:
        """Writes again what is assigned before the reset's `if`, where a hold has undone it."""
        is_repeating = False
        for statement in resets.before:
            if _nonblocking_targets(statement) & held:
                is_repeating = True
                statement.visit(self._visit)
            elif is_repeating and not _nonblocking_targets(
                statement
            ):  # it may change what a default read
                what = "a statement between a default and the test of an asynchronous reset"
                raise refusal(what, self._unit.place(statement.getFirstToken().location))

    def _write_qualified(self, node: syntax.CaseStatementSyntax | _If) -> None:
        """A `unique` or `priority` statement, after a block that counts its matches, up to two."""
        hits, qualifier = f"{ADDED}hits", node.uniqueOrPriority
        self._write(f"begin begin automatic logic [1:0] {hits} = 0;", qualifier)
        count = f"{hits} = {{{hits}[0], 1'b1}};"
        if isinstance(node, syntax.CaseStatementSyntax):
            arms = [item for item in node.items if item.kind == _Syntax.StandardCaseItem]
            has_default = len(arms) < len(node.items)
            head = node.caseKeyword, node.openParen, node.expr, node.closeParen
            for arm in arms:
                self._write_all([*head, node.matchesOrInside, *arm.expressions])
                self._insert(f": {count} endcase")
        else:
            arms = [node, *_else_ifs(node.elseClause)]
            has_default = bool(arms[-1].elseClause)
            for arm in arms:
                self._write_all([arm.ifKeyword, arm.openParen, arm.predicate, arm.closeParen])
                self._insert(count)
        may_miss = has_default or qualifier.kind == _Token.Unique0Keyword
        may_overlap = qualifier.kind == _Token.PriorityKeyword
        self._start_assertion(qualifier, None, BROKEN_QUALIFIER)
        # An `assert` would stop the evaluation of a constant function.
        self._insert(f"cover (({may_miss:d} || {hits}[0]) && ({may_overlap:d} || !{hits}[1])); end")
        self._last = None
        self._write_all(node)
        self._insert("end")

    def _write_all(self, parts: Iterable[object]) -> None:
        for part in filter(None, parts):
            if isinstance(part, parsing.Token):
                self._write_token(part)
            elif isinstance(part, str):
                self._insert(part)
            elif isinstance(part, syntax.SyntaxNode):
                part.visit(self._visit)

    def _write_widened(self, node: syntax.SyntaxNode) -> None:
        del self._widened[id(node)]
        for opening in ("32'(type(", ")'("):
            self._insert(opening)
            node.visit(self._visit)
        self._insert("))")
        self._widened[id(node)] = node

    def _write_as_case(self, chain: list[_If]) -> None:
        """Yosys's work on nested `if`s grows with the square of their depth; on a `case`, not."""
        self._insert("else case (1'b1)")
        for test in chain:
            self._insert("!(!(")
            test.predicate.visit(self._visit)
            self._insert(")):")
            test.statement.visit(self._visit)
        if chain[-1].elseClause:
            self._insert("default:")
            chain[-1].elseClause.clause.visit(self._visit)
        self._insert("endcase")

    def _visit_as_hold(self, node: Any) -> ast.VisitAction | None:
        """A reset branch, loops and all, with each assignment's target as its value."""
        if isinstance(node, parsing.Token):
            self._write_token(node)
        elif node.kind == _Syntax.ExpressionStatement:
            if node.expr.kind in _ASSIGNMENTS:
                node.expr.left.visit(self._visit)
                self._write_token(node.expr.operatorToken)
                node.expr.left.visit(self._visit)
            self._insert(";")
            return _SKIP
        elif node.kind in _ASSERTIONS:
            self._insert(";")
            return _SKIP
        elif node.kind == _Syntax.NamedBlockClause:
            return _SKIP
        return _SKIP if node.kind == _Syntax.AttributeInstance else None

    def _start_assertion(
        self, first: parsing.Token, action: syntax.SyntaxNode | None, default: str
    ) -> None:
        """Gives it a line of its own, by which its message is found again."""
        strings: list[syntax.LiteralExpressionSyntax] = []
        if action:
            action.visit(lookup_table={_Syntax.StringLiteralExpression: strings.append})
        self._last = None
        self._write("", first)
        message = _value(strings[-1].literal) if strings else default
        self.lines.messages[len(self.lines.places)] = message

    def _write_token(self, token: parsing.Token) -> None:
        if token.kind == _Token.Identifier:
            self._write(escaped(token.valueText), token)
        elif token.kind not in _HINTS:
            text = _raw_text(token)
            self._write("$display" if text in _PRINTING_TASKS else text, token)

    def _write(self, text: str, token: parsing.Token) -> None:
        place = self._unit.place(token.location)
        if (place.file, place.line) != self._last:
            self._last = (place.file, place.line)
            self._parts.append("\n")
            self.lines.places.append(place)
        elif token.location != self._adjoins:
            self._parts.append(" ")
        self._adjoins = token.range.end
        self._parts.append(text)
        self.lines.places.extend([place] * text.count("\n"))

    def _insert(self, text: str) -> None:
        self._parts.append(f" {text} ")


def _nonblocking_targets(statement: syntax.SyntaxNode) -> set[str]:
    """The names on the left of each `<=` in it."""
    names: set[str] = set()

    def left(assignment: syntax.BinaryExpressionSyntax) -> None:
        assignment.left.visit(lookup_table={_Token.Identifier: lambda n: names.add(n.valueText)})

    statement.visit(lookup_table={_Syntax.NonblockingAssignmentExpression: left})
    return names


def _else_ifs(clause: syntax.ElseClauseSyntax) -> list[_If]:
    chain = []
    while clause and isinstance(clause.clause, _If):
        chain.append(clause.clause)
        clause = clause.clause.elseClause
    return chain


def _raw_text(token: parsing.Token) -> str:
    try:
        return token.rawText
    except UnicodeDecodeError as error:  # a string in Latin-1: its bytes are handed on as they are
        return error.object.decode(errors="surrogateescape")


def _value(string: parsing.Token) -> str:
    try:
        return string.valueText
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")
