"""Writes assertions and displays, and the macros that they need."""

from __future__ import annotations

from collections.abc import Sequence

from hwdsl.ir import Assertion, Display

from .blocks import branches
from .expressions import ExpressionWriter
from .style import Style
from .syntax import INDENT, string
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


def preamble(checks: Sequence[Assertion], style: Style) -> str:
    """What must come before modules that have these assertions."""
    if style.sv or not checks:
        return ""
    return ASSERTION_MACROS + AT_REST_MODULE * any(waits(cell, style) for cell in checks)


def waits(cell: Assertion, style: Style) -> bool:
    """Whether it needs an instance of `AT_REST_MODULE`."""
    return not cell.clock and style.power_up and not style.sv


def sva(cell: Assertion, holds: str, edge: str) -> list[str]:
    """A SystemVerilog assertion: a concurrent one at `edge`, or with none a deferred one."""
    action = f"\n{INDENT * 2}else $fatal(1, {string(f'%m: {failure_message(cell)}')});"
    concurrent = f"assert property (@({edge}) {holds})" if edge else f"assert final ({holds})"
    immediate = f"always @({edge})" if edge else "always @* #0"
    return [
        "`ifdef __ICARUS__  // which has only immediate assertions",
        f"{INDENT}{immediate} assert ({holds}){action}",
        "`else",
        f"{INDENT}{'always_comb ' * (not edge)}{concurrent}{action}",
        "`endif",
    ]


def effect(values: ExpressionWriter, cell: Assertion | Display, holds: str) -> list[str]:
    """The statement that prints a line, or fails an assertion unless its condition `holds`."""
    indent = INDENT * 2
    if isinstance(cell, Assertion):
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
