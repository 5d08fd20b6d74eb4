"""Lays out the statements of `always` blocks."""

from __future__ import annotations

from collections.abc import Sequence

from .expressions import ExpressionWriter
from .statements import Assign, Case, If, Statement
from .syntax import INDENT, assignment, filled


def block(values: ExpressionWriter, statements: Sequence[Statement], indent: str) -> list[str]:
    """The lines of some statements."""
    lines = []
    for statement in statements:
        if isinstance(statement, Assign):
            register, value, _ = statement
            operator = "=" if register.state in values.combinational else "<="
            target = f"{values.texts[register.state][0]} {operator}"
            line = assignment(target, values.value(value, register.shape), indent)
            lines.append(line + values.comment(value.loc if value.args else None))
        elif isinstance(statement, If):
            arms = conditional_arms(values, statement, indent)
            lines += branches(arms, block(values, statement.otherwise, indent + INDENT), indent)
        else:
            lines += _case(values, statement, indent)
    return lines


def branches(arms: Sequence[tuple[str, list[str]]], otherwise: list[str], indent: str) -> list[str]:
    """An `if` from its conditions, and from bodies that are indented one step more."""
    heads = [f"{'else ' * (at > 0)}if ({test})" for at, (test, _) in enumerate(arms)]
    bodies = [body for _, body in arms]
    if otherwise:
        heads.append("else")
        bodies.append(otherwise)
    if all(map(_is_short, heads, bodies)):
        pairs = zip(heads, bodies, strict=True)
        return [f"{indent}{head} {body[0].lstrip()}" for head, body in pairs]
    lines = []
    for at, (head, body) in enumerate(zip(heads, bodies, strict=True)):
        lines += [f"{indent}{'end ' * (at > 0)}{head} begin", *body]
    return [*lines, f"{indent}end"]


def _is_short(head: str, body: list[str]) -> bool:
    """Whether a body is one plain statement that fits beside its head."""
    if len(body) != 1 or "\n" in body[0] or body[0].lstrip().startswith("if ("):
        return False
    return len(head) + len(body[0].partition(";  //")[0]) < 100


def conditional_arms(
    values: ExpressionWriter, statement: If, indent: str
) -> list[tuple[str, list[str]]]:
    inner = indent + INDENT
    return [(values.test(*test), block(values, body, inner)) for test, body in statement.arms]


def _case(values: ExpressionWriter, statement: Case, indent: str) -> list[str]:
    subject, arms, default = statement
    shape, inner = values.shapes.get(subject), indent + INDENT
    shape = shape if values.is_enum(subject) or values.texts[subject][2] else None
    if values.texts[subject][2]:
        values.name(subject)  # unsigned labels must not reach into a signed expression
    lines = [f"{indent}case ({values.line(subject)})"]
    items = [
        (filled([values.constant(subject.width, label, shape)[0] for label in labels]), body)
        for labels, body in arms
        if body or default
    ]
    if sum(len(labels) for labels, body in arms if body or default) < 1 << subject.width:
        items.append(("default", default))
    for labels, statements in items:
        head = inner + labels.replace("\n", f"\n{inner}") + ":"
        body = block(values, statements, inner + INDENT)
        if not body:
            lines.append(f"{head} ;")
        elif _is_short(labels, body):
            lines.append(f"{head} {body[0].lstrip()}")
        else:
            lines += [f"{head} begin", *body, f"{inner}end"]
    return [*lines, f"{indent}endcase"]
