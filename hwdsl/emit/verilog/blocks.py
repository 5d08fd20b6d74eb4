"""Lays out the statements of `always` blocks."""

from __future__ import annotations

from collections.abc import Sequence

from hwdsl.ir import Assertion, Display

from .expressions import ExpressionWriter
from .statements import Assign, Case, If, Statement
from .syntax import INDENT, assignment, filled, string
from .wires import place

_FORMATS = {"d": "%0d", "s": "%0d", "x": "%0h", "b": "%0b", "c": "%c"}
# Verilog-2005 has no way to fail a run. Verilator's $stop does, and it knows $fatal only in
# SystemVerilog. The importer and other two-state readers must not see $realtime.
ASSERTION_MACROS = """\
// A failed assertion ends the run with an error, unless HWDSL_FAIL is defined as something else.
`ifndef HWDSL_FAIL
`ifdef VERILATOR
`define HWDSL_FAIL $stop
`else
`define HWDSL_FAIL $fatal
`endif
`endif
// X fails too; in Icarus not at time 0, when inputs are still on their way.
`ifndef HWDSL_FAILS
`ifdef __ICARUS__
`define HWDSL_FAILS(holds) ((holds) === 1'b0 || ((holds) !== 1'b1 && $realtime > 0))
`else
`define HWDSL_FAILS(holds) ((holds) !== 1'b1)
`endif
`endif

"""
# `final` is SystemVerilog, which Icarus takes between these directives in any of its modes.
# Pyverilog preprocesses with Icarus and lacks `final`, but skips a line that starts with a
# directive: hence the `endcelldefine, which does nothing.
AT_REST_MODULE = """\
`ifdef __ICARUS__
`ifndef SYNTHESIS
`ifndef HWDSL_AT_REST
`define HWDSL_AT_REST begin $display("ERROR: %m: %0s", MESSAGE); `HWDSL_FAIL; end
`begin_keywords "1800-2005"
// `always @*` waits for a change. This checks an assertion whose inputs may never have one.
module hwdsl_at_rest #(parameter MESSAGE = "") (input holds);
  initial #0 if (holds === 1'b0) `HWDSL_AT_REST
  `endcelldefine final if (^holds === 1'bx && $realtime > 0) `HWDSL_AT_REST
endmodule
`end_keywords
`endif
`endif
`endif

"""
SETTLE = ("`ifdef __ICARUS__", f"{INDENT * 2}#0;  // lets the logic settle", "`endif")


def block(values: ExpressionWriter, statements: Sequence[Statement], indent: str) -> list[str]:
    """The lines of some statements."""
    lines = []
    for statement in statements:
        if isinstance(statement, Assign):
            register, value, _ = statement
            target = f"{values.texts[register.state][0]} <="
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


def effect(values: ExpressionWriter, cell: Assertion | Display, indent: str) -> list[str]:
    """The statement that reports a failed assertion, or prints a line."""
    if isinstance(cell, Assertion):
        holds = values.line(cell.holds)
        # A macro's argument loses the space that ends an escaped name.
        test = f"`HWDSL_FAILS(({holds}))" if "\\" in holds else f"`HWDSL_FAILS({holds})"
        report = string(f"ERROR: %m: {failure_message(cell)}")
        actions = [f"$display({report});", "`HWDSL_FAIL;"]
    else:
        printed = map(values.printed, cell.values, cell.formats)
        arguments = [string(display_template(cell)), *printed]
        test, actions = values.both(cell.enable, ""), [f"$display({', '.join(arguments)});"]
    body = [indent + INDENT * bool(test) + action for action in actions]
    return branches([(test, body)], [], indent) if test else body


def at_rest(cell: Assertion, name: str) -> str:
    """An instance of `AT_REST_MODULE`, up to its condition, for an assertion that has no clock."""
    return f"hwdsl_at_rest #({string(failure_message(cell).replace('%%', '%'))}) {name}"


def failure_message(cell: Assertion) -> str:
    """What a failed assertion says, as a format."""
    where = f" at {place(cell.loc)}" if cell.loc else ""
    return f"assertion failed{where}{': ' * bool(cell.message)}{cell.message}".replace("%", "%%")


def display_template(cell: Display) -> str:
    """The format for `$display`."""
    marks = [_FORMATS[each] for each in cell.formats] + [""]
    return "".join(t.replace("%", "%%") + mark for t, mark in zip(cell.texts, marks, strict=True))
