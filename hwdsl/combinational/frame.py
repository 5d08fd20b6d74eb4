"""The `_hw_` object of a rewritten function: the hooks that `hwdsl/rewrite` has it call."""

from __future__ import annotations

import inspect
import sys
from collections import deque
from types import BuiltinFunctionType, FunctionType, GeneratorType
from typing import Any

from hwdsl.ir import Op, here
from hwdsl.ir.errors import ControlFlowError, LimitError, UnboundError
from hwdsl.lang.effects import add_assertion
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.limits import MAX_NESTED_CALLS
from hwdsl.lang.netlist import Operand
from hwdsl.lang.paths import NO_VALUE, Arm, Target
from hwdsl.lang.value import Value

from .choice import UNBOUND, Choice, Truth, sole_value
from .exceptions import Exceptions, caught_under_signal
from .loops import Loops
from .operators import Filtered, must_be_known
from .patterns import Matcher, Pattern
from .places import Named, Place, Rest, load_attribute, load_item
from .tables import depends_on_signal


class _Function(Target):
    __slots__ = ()


class _Shown(str):
    """A signal in a message, whatever format was asked for."""

    def __format__(self, spec: str) -> str:
        return str.__str__(self)


class Frame(Loops, Exceptions):
    """`variables` is a lambda that names the function's variables, and so has their cells."""

    slice = slice
    filtered = Filtered

    def __init__(
        self, variables: FunctionType, names_read: tuple[str, ...], has_closures: bool
    ) -> None:
        super().__init__()
        self.convert_result, self.trace.convert_result = self.trace.convert_result, None
        self.is_top = self.convert_result is not None
        self.borrows_result = False
        if sum(isinstance(region, _Function) for region in self.paths.stack) >= MAX_NESTED_CALLS:
            raise LimitError(
                f"calls are nested more than {MAX_NESTED_CALLS} deep",
                "Recursion is unrolled, so it must end on Python values and not on signals.",
            )
        code = sys._getframe(1).f_code
        time, own = self.paths.tick(), code.co_cellvars
        cells = dict(zip(variables.__code__.co_freevars, variables.__closure__ or (), strict=True))
        for name in cells.keys() & own:
            self.heap.note_birth(cells[name])
        if code.co_flags & inspect.CO_VARKEYWORDS:
            self.heap.note_birth(cells[inspect.getargs(code).varkw or ""].cell_contents)
        self.globals = variables.__globals__
        self.slots = {name: self.heap.slot(cell, None) for name, cell in cells.items()}
        self.own = {name: slot for name, slot in self.slots.items() if name in own}
        self.heap.lasting.variables_read.update(names_read)
        # A closure may outlive the call, and then needs the variables merged.
        ending = () if has_closures and not self.is_top else self.own.values()
        self.target = _Function(time, frozenset(ending))
        self.paths.open(self.target)
        self.begin, self.next = self.paths.begin, self.paths.next
        branching, operators = self.branching, self.trace.operators
        self.give, self.give_if, self.negate = branching.give, branching.give_if, branching.negate
        self.equal, self.same, self.contains = operators.equal, operators.same, operators.contains
        self.order = operators.order

    # Variables, attributes and items

    def load(self, value: Any, name: str, is_read: bool = True) -> Any:
        kind = type(value)
        if kind is Choice:
            return self.branching.resolved(value, name)
        if kind is FunctionType:
            return self.trace.rewritten(value)
        return self.heap.seen(value) if is_read and not isinstance(value, Operand) else value

    def value_of(self, name: str, if_global: Any) -> Any:
        return self.load(self.slots[name].get(), name) if name in self.slots else if_global

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, Operand) and value._netlist and value._node.hint is None:
            if value._node.op is not Op.STATE:
                value._node.hint = name
        if name in self.own:
            self.heap.write(self.own[name], value)
        elif name in self.slots:
            self.heap.store(self.slots[name], value, name)
        else:
            self.heap.store(self.heap.slot(self.globals, name), value, name, is_global=True)

    def __delitem__(self, name: str) -> None:
        self[name] = UNBOUND

    def assign(self, name: str, value: Any) -> Any:
        self[name] = value
        return value

    def touch(self, *names: str) -> None:
        """Comes before a `def`, `class` or `import`, which bind in Python's own way."""
        for name in names:
            self[name] = UNBOUND

    def attr(self, owner: Any, name: str, is_read: bool = True) -> Any:
        return load_attribute(self.trace, owner, name, is_read)

    def item(self, owner: Any, key: Any) -> Any:
        return load_item(self.trace, owner, key)

    def named(self, value: Any, name: str, is_unread: bool = False) -> Place:
        return Named(self, value, name, is_unread)

    def reducer(self, function: Any) -> Any:
        """The callee of `sum(x for ... if c)` and its like, where the name may mean anything."""
        if isinstance(function, BuiltinFunctionType):
            return self.callee(function)
        return lambda items, *args, **kwargs: self.callee(function)(
            self.made(items.plain()), *args, **kwargs
        )

    def rest(self, name: str) -> Place:
        """The target of `*name`, which takes a new list."""
        return Rest(self, None, name, False)

    def binary(self, op: str, a: Any, b: Any) -> Any:
        return self.trace.operators.binary(op, a, b)

    def discarded(self, comparison: Any) -> None:
        """`self.r <= x` is an assignment in Verilog, and does nothing in Python."""
        if isinstance(comparison, Operand):
            fix = "To write a register use =, and to check something use assert."
            raise ControlFlowError("the result of this comparison is not used", fix)

    def shown(self, value: Any) -> Any:
        return _Shown(repr(value)) if depends_on_signal(value) else value

    def unnamed(self, value: Any) -> Place:
        return Place(self.trace, value, "an object")

    def made(self, value: Any) -> Any:
        if isinstance(value, list | dict | set | deque | bytearray | GeneratorType):
            self.heap.note_birth(value)
        return value

    # Branches

    def truth(self, value: Any) -> Any:
        return self.branching.to_bool(value)

    def test(self, value: Any) -> bool:
        return self.paths.test(self.branching.truth(value))

    def known(self, value: Any, what: str) -> bool:
        truth = self.branching.truth(value)
        if not isinstance(truth, bool):
            raise must_be_known(what)
        return truth

    def end(self) -> None:
        self.scope.loc = here()
        self.paths.end()

    def end_value(self, *steps: object) -> Any:
        self.scope.loc = here()
        return self.paths.end(self.branching.merge)

    def end_filter(self, *steps: object) -> tuple[Truth, Any]:
        top = self.paths.stack[-1]
        kept = top.guard if isinstance(top, Arm) else None
        self.paths.end()
        return kept or top.result is not NO_VALUE, top.result

    def keep(self, value: Any) -> Any:
        """Holds the middle operand of `a < b < c`, which is worked out once."""
        chain: Any = self.paths.stack[-1]
        chain.kept = value
        return value

    def kept(self) -> Any:
        chain: Any = self.paths.stack[-1]
        return chain.kept

    def match(self, subject: Any, pattern: Pattern) -> Any:
        matcher = Matcher(self.trace.operators)
        matched = matcher.match(subject, pattern)
        for name, value in matcher.captures.items():
            self.branching.branch(matched, lambda: self.assign(name, value) is None)
        return matched

    # Leaving

    def return_(self, value: Any) -> None:
        self.last_return = here()
        self.paths.leave(self.target, self.convert_result(value) if self.convert_result else value)

    def reached(self) -> bool:
        """Whether any cycle gets here. If none does, as after a full `match`, the path ends."""
        if self.scope.matters(self.paths.condition()):
            return True
        self.paths.leave(None)
        return False

    def _falls_off_the_end(self) -> bool:
        """Whether a path reaches the end of a function whose other paths return values.

        After a `match` on every member of an enum, only other codes get there. Their path keeps
        what it has written, and borrows the last result.
        """
        condition = self.paths.condition()
        if self.scope.matters(condition):
            return True
        if not self.scope.possible(condition):
            self.paths.leave(None)
        elif self.is_top or all(each.result is not None for each in self.target.outcomes):
            self.borrows_result = True
            self.paths.leave(self.target, self.target.outcomes[-1].result)
        return self.live()

    def fail(self, source: str, *message: Any) -> None:
        if not self.paths.conditional:
            raise AssertionError(*message)
        if self.paths.in_try:
            raise ControlFlowError(
                "an assert on a signal cannot be caught", "Move it out of the try."
            )
        self.scope.loc = here()
        text = str(message[0]) if message else source
        add_assertion(self.scope, self.scope.not_(self.paths.condition()), text)
        self.paths.leave(None)

    def finish(self) -> Any:
        paths = self.paths
        if paths.stack[-1] is not self.target:  # a library has swallowed an exception of an arm
            raise caught_under_signal()
        returns_values = any(each.result is not None for each in self.target.outcomes)
        if self.live() and (not returns_values or self._falls_off_the_end()):
            if self.convert_result and returns_values:
                raise UnboundError(
                    "there is no return value on some path",
                    "Add a return at the end, or an arm for the remaining cases.",
                    [here(), self.last_return],
                )
            self.return_(None)
        self._offer_names()
        self.scope.loc = here()
        result = paths.arrive(self.branching.merge)
        if paths.leaving:  # every path through it has failed an assertion
            paths.leaving, result = None, None
        if self.borrows_result:
            self.trace.operators.borrowed[id(result)] = (result, self.last_return)
        return result

    def _offer_names(self) -> None:
        values = ((name, sole_value(slot.get())) for name, slot in self.own.items())
        named = [
            (name, each)
            for name, each in values
            if isinstance(each, Value | IntSignal) and name.strip("_")
        ]
        position = 0 if self.is_top else len(self.scope.names)
        self.scope.names[position:position] = named
