"""Side effects: assertions, `display` and inline Verilog."""

from __future__ import annotations

import re
import string
from collections import ChainMap

from hwdsl import ir
from hwdsl.ir import Kind, Node, here
from hwdsl.ir.errors import ControlFlowError, KindError, RangeError, UnknownNameError
from hwdsl.ir.location import user_frame
from hwdsl.ir.shape import ACTIVE_LOW_KINDS, RESET_KINDS
from hwdsl.passes.control import gated

from .bits import Bit, Clock
from .context import current_scope
from .functions import as_bits, sint, typed, uint
from .integers import IntSignal, range_of
from .scope import Scope
from .value import Leaf, Value, convert, lift


def _while_enabled(scope: Scope, cell: ir.Cell) -> ir.Cell:
    enable = scope.enable()
    return gated(scope, cell, enable) if enable else cell


def add_assertion(scope: Scope, holds: Node, message: str, place: ir.Location) -> None:
    """Has simulators check `holds`, but not while the circuit is in reset."""

    def make() -> ir.Cell:
        scope.loc, excused = place, holds
        for kind in sorted(RESET_KINDS):
            for reset in scope.inputs_of_kind(kind):
                excused = scope.or_(
                    scope.not_(reset) if kind in ACTIVE_LOW_KINDS else reset, excused
                )
        clocks = scope.inputs_of_kind(Kind.CLOCK)
        clock = clocks[0] if len(clocks) == 1 else None
        return _while_enabled(scope, ir.Assertion(excused, message, clock, loc=place))

    scope.effects.append(make)


def posedge(clock: object) -> Clock:
    """The rising edge of a clock, for `display(...).when(...)`."""
    return convert(clock, Clock)


def negedge(clock: object) -> Clock:
    """The falling edge of a clock."""
    return ~convert(clock, Clock)


class _Display:
    def __init__(
        self, scope: Scope, texts: list[str], values: list[Leaf], formats: list[str]
    ) -> None:
        self._scope, self._place = scope, here()
        self._line = (tuple(texts), tuple(map(scope.node_of, values)), tuple(formats))
        self._enable = scope.paths.condition()
        self._clock = scope.domain.clock
        scope.effects.append(self._make)

    def when(self, edge: object) -> _Display:
        """Prints at this clock's edge, and not at that of the circuit's own."""
        self._clock = self._scope.node_of(convert(edge, Clock))
        return self

    def if_(self, condition: object) -> _Display:
        self._enable = self._scope.and_(self._enable, self._scope.node_of(convert(condition, Bit)))
        return self

    def _make(self) -> ir.Cell:
        scope = self._scope
        clock = self._clock or scope.shared_input(Clock, "m.display's clock", self._place)
        return _while_enabled(scope, ir.Display(clock, self._enable, *self._line, loc=self._place))


def display(template: str, *args: object) -> _Display:
    """Prints a line in each cycle that reaches it. `%d`, `%x`, `%b` and `%c` take signals."""
    scope = current_scope("m.display")
    first, *rest = re.split(r"%0?(.|$)", template, flags=re.DOTALL)
    codes = [code for code in rest[::2] if code != "%"]
    if len(codes) != len(args) or not set(codes) <= set("dxhbcs"):
        raise RangeError(
            f"the format {template!r} does not match its {len(args)} values",
            "Use one of %d, %x, %b, %c or %s for each, and %% for a percent sign.",
        )
    texts, values, formats, remaining = [first], [], [], iter(args)
    for code, following in zip(rest[::2], rest[1::2], strict=True):
        arg = "%" if code == "%" else lift(next(remaining))
        if isinstance(arg, str):
            texts[-1] += arg + following
            continue
        if code == "s":
            raise KindError("%s takes a Python string", "Use %d, %x, %b or %c for a signal.")
        if isinstance(arg, int | IntSignal):
            arg = sint(arg) if range_of(arg)[0] < 0 else uint(arg)
        value = _one_vector(arg)
        if value._shape.fraction is not None and code in "dc":
            fix = "Print round(x * 1000), or its bits with %x."
            raise KindError(f"%{code} takes an int, not {type(value)!r}", fix)
        values.append(value if value._node.width else Bit(0))
        formats.append({"h": "x", "d": "s" if value._signed else "d"}.get(code, code))
        texts.append(following)
    return _Display(scope, texts, values, formats)


def _one_vector(source: object) -> Leaf:
    value = typed(source)
    if not isinstance(value, Leaf):
        return as_bits(value)
    value._check_bits()
    return value


def inline_verilog(template: str, /, **names: object) -> None:
    """Puts Verilog text in the module. `{x}` is the signal or Python value `x`; `{{` is a brace.

    Names are looked up in `names`, then where this is called. The text can read signals only.
    """
    scope, frame = current_scope("m.inline_verilog"), user_frame()
    if scope.paths.conditional:
        raise ControlFlowError(
            "inline Verilog cannot be conditional", "Put the condition in its text."
        )
    visible = ChainMap(names, dict(frame.f_locals), frame.f_globals)
    formatter = string.Formatter()
    texts, signed = [""], []
    nodes: list[Node] = []
    braces = "Write {{ and }} for Verilog's own braces."
    try:
        pieces = list(formatter.parse(template))
    except ValueError as error:
        raise RangeError(f"cannot read this inline Verilog: {error}", braces) from None
    for literal, field, spec, _ in pieces:
        texts[-1] += literal
        if field is None:
            continue
        try:
            value = lift(formatter.get_field(field, (), visible)[0])
        except (KeyError, IndexError, ValueError):
            raise UnknownNameError(
                f"inline Verilog names {{{field}}}, which is not defined",
                f"Pass it by keyword. {braces}",
            ) from None
        if not isinstance(value, Value | IntSignal):
            texts[-1] += format(value, spec or "")
            continue
        vector = _one_vector(value)
        if vector._signed:
            signed.append(len(nodes))
        nodes.append(scope.node_of(vector))
        texts.append("")
        if not nodes[-1].width:
            raise KindError(f"{{{field}}} has no bits, so Verilog has no name for it")
    cell = ir.InlineVerilog(tuple(texts), tuple(nodes), loc=here(), signed=tuple(signed))
    scope.effects.append(lambda: cell)
