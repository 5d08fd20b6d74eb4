"""The `_hw_` object of a rewritten function: the hooks that `hwdsl/rewrite` has it call."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from hwdsl.ir import Op, here
from hwdsl.ir.errors import ControlFlowError, LimitError, UnboundError
from hwdsl.ir.location import is_users
from hwdsl.lang.context import scope_if_any
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.limits import MAX_NESTED_CALLS
from hwdsl.lang.netlist import Operand
from hwdsl.lang.paths import Target
from hwdsl.lang.value import Value
from hwdsl.rewrite.syntax import HOOKS

from .attempts import Attempts
from .attributes import load_attribute
from .choice import UNBOUND, Choice, sole_value
from .exits import PathEnded
from .items import load_item
from .iteration import FOREVER, Loop, adopt, gathered, spread
from .models import in_python, iterators_in_python, text
from .models.mappings import keywords, plain_key, store_in_dict
from .models.sequences import append
from .operators import binary, compare, unary
from .origin import is_users_function
from .patterns import Matcher, Pattern
from .places import Named, Place
from .runtime import Function, Runtime
from .slots import CellSlot, HeapSlot, Record

T = TypeVar("T")
Later = Callable[[], object]


class _Function(Target):
    __slots__ = ()


class _LoopVariables:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    def __setitem__(self, name: str, value: object) -> None:
        self._frame.rebind(name, value)
        self._frame.aliases.add(name)


class Frame(Attempts):
    """`variables` is a lambda that names the function's variables, and so has their cells."""

    slice = slice
    check_result: Callable[[object], None] | None = None  # for a state machine

    def __init__(
        self, variables: FunctionType, own: tuple[str, ...], has_closures: bool, has_names: bool
    ) -> None:
        runtime = getattr(scope_if_any(), "tracing", None)
        if not isinstance(runtime, Runtime):
            raise ControlFlowError(
                "a function nested in __call__ is called from outside any __call__"
            )
        self.runtime, self.paths = runtime, runtime.paths
        paths, heap, code = runtime.paths, runtime.heap, variables.__code__
        self.convert_result, runtime.convert_result = runtime.convert_result, None
        if len(paths.stack) > MAX_NESTED_CALLS:
            if sum(type(region) is _Function for region in paths.stack) >= MAX_NESTED_CALLS:
                raise LimitError(
                    f"calls are nested more than {MAX_NESTED_CALLS} deep",
                    "Recursion is unrolled, so it must end on Python values and not on signals.",
                )
        self.is_model = code.co_filename in (in_python.__file__, iterators_in_python.__file__)
        self.has_names = has_names and (
            is_users(code.co_filename) or "lib" in code.co_filename[-24:]
        )
        self.borrows_result = False
        self.aliases: set[str] = set()
        self.cells = dict(zip(code.co_freevars, variables.__closure__ or (), strict=True))
        self.globals = variables.__globals__
        record, merge = Record(None, paths.tick(), False), runtime.branching.merge
        self.own = {name: CellSlot(record, self.cells[name], None, merge) for name in own}
        self.others: dict[str, HeapSlot] = {}
        for slot in self.own.values():
            heap.cells[id(slot.owner)] = slot
        # A closure may outlive the call, and then needs the variables merged.
        ending = () if has_closures and not self.convert_result else self.own.values()
        self.target = _Function(record.birth, frozenset(ending))
        paths.open(self.target)
        self.begin, self.next, self.callee = paths.begin, paths.next, runtime.callee

    # Variables

    def load(self, value: object, name: str) -> object:
        if type(value) is Choice:
            value = self.runtime.resolved(value, name)
        if name in self.aliases and self.runtime.aliases.changed and isinstance(value, Value):
            return self.runtime.aliases.as_loop_variable(value, name)
        return value

    def outer(self, value: object, name: str) -> object:
        """A global, or a variable of an enclosing function."""
        slot = self.others.get(name) or self._slot(name)
        held = self.runtime.heap.load(slot)  # for a register, that is its value
        return self.load(value if held is UNBOUND else held, name)

    def _slot(self, name: str) -> HeapSlot:
        heap = self.runtime.heap
        if name in self.own:
            return self.own[name]
        cell = self.cells.get(name)
        slot = heap.slot(heap.record(self.globals), name) if cell is None else heap.cell(cell)
        return self.others.setdefault(name, slot)

    def value_of(self, name: str) -> object:
        return self.runtime.resolved(self._slot(name).get(), name)

    def rebind(self, name: str, value: object) -> None:
        if self.has_names and isinstance(value, Operand) and value._netlist:
            if value._node.hint is None and value._node.op is not Op.STATE:
                value._node.hint = name
        slot = self.own.get(name)
        if slot:
            self.runtime.heap.write(slot, value)
        else:
            self.runtime.store(self._slot(name), value, name)

    def __setitem__(self, name: str, value: object) -> None:
        self.aliases.discard(name)
        self.rebind(name, value)

    def __delitem__(self, name: str) -> None:
        self[name] = UNBOUND

    @functools.cached_property
    def alias(self) -> _LoopVariables:
        return _LoopVariables(self)

    def assign(self, name: str, value: T) -> T:
        self[name] = value
        return value

    def touch(self, *names: str) -> None:
        """Comes before a `def`, `class` or `import`, which bind in Python's own way."""
        for name in names:
            self[name] = self._slot(name).get() if name in self.own else None

    def imported(self, module: str, level: int, *names: str) -> None:
        """`from module import name` reads an attribute."""
        full = importlib.util.resolve_name("." * level + module, self.globals.get("__package__"))
        for name in names:
            load_attribute(self.runtime, sys.modules[full], name)

    def named(self, value: object, name: str, is_unread: bool) -> Place:
        return Named(self, value, name, is_unread)

    def unnamed(self, value: object) -> Place:
        return Place(self.runtime, value, "an object")

    def unpack(self, value: object, shape: Any) -> object:
        """`value` as tuples that nest as the targets do, with a list for each starred one."""
        runtime = self.runtime

        def fitted(items: tuple[object, ...]) -> object:
            if "*" in shape and len(items) >= len(shape) - 1:
                start = shape.index("*")
                stop = len(items) - (len(shape) - start - 1)
                items = (*items[:start], runtime.call(list, items[start:stop]), *items[stop:])
            if len(items) != len(shape):
                raise ValueError(
                    f"{len(items)} values cannot be unpacked into {len(shape)} targets"
                )
            pairs = zip(items, shape, strict=True)
            return tuple([self.unpack(x, part) if type(part) is tuple else x for x, part in pairs])

        return runtime.each(gathered(runtime, value), fitted)

    # Operations

    def attr(self, owner: object, name: str) -> object:
        return self.load(load_attribute(self.runtime, owner, name), "this attribute")

    def item(self, owner: object, key: object) -> object:
        return self.load(load_item(self.runtime, owner, key), "this item")

    def binary(self, name: str, a: object, b: object) -> object:
        return binary(self.runtime, name, a, b)

    def unary(self, name: str, value: object) -> object:
        return unary(self.runtime, name, value)

    def compare(self, name: str, a: object, b: object) -> object:
        if self.runtime.is_trial:
            self.runtime.compared.update(each for each in (a, b) if isinstance(each, int))
        return compare(self.runtime, name, a, b)

    def negate(self, value: object) -> object:
        return self.runtime.negate(value)

    def discarded(self, comparison: object) -> None:
        """`self.r <= x` is an assignment in Verilog, and does nothing in Python."""
        if isinstance(comparison, Operand):
            fix = "To write a register use =, and to check something use assert."
            raise ControlFlowError("the result of this comparison is not used", fix)

    def spread(self, source: object) -> object:
        return spread(self.runtime, source)

    def keywords(self, source: object) -> object:
        return keywords(self.runtime, source)

    def format(self, value: object, conversion: str, spec: object, in_message: bool) -> object:
        return text.formatted(self.runtime, value, conversion, spec, in_message)

    def join(self, *parts: object) -> object:
        return text.joined(self.runtime, *parts)

    # New objects

    def made(self, value: T) -> T:
        self.runtime.heap.born(value)
        return value

    def key(self, key: object) -> object:
        return plain_key(self.runtime, key)

    def set(self, members: tuple[object, ...]) -> object:
        return self.made({self.key(each) for each in members})

    def add(self, result: object, item: object) -> None:
        """One element of a list or set comprehension."""
        if type(result) is list:
            append(self.runtime, result, item)
        else:
            self.runtime.call(set.add, result, self.key(item))

    def put(self, result: object, key: object, value: object) -> None:
        store_in_dict(self.runtime, result, key, value, "this dict")

    def lambda_(self, template: Any, defaults: Any, *named: tuple[str, object]) -> object:
        code, closure = template.__code__, template.__closure__
        function = FunctionType(code, self.globals, "<lambda>", defaults or None, closure)
        function.__kwdefaults__ = dict(named) or None
        return self.made(function)

    def generator(self, function: Function, source: object) -> object:
        """A generator expression, which asks for its iterator at once."""
        runtime = self.runtime
        if "__iter__" in runtime.users_methods(type(source)):
            source = runtime.call(iter, source)
        return adopt(runtime, function(source))  # type: ignore[arg-type]

    def base(self, base: Any) -> object:
        """Of a class that the call defines. Python would run these hooks itself."""
        lookup = self.runtime.lookup
        hooks = (getattr(base.__init_subclass__, "__func__", None), lookup(type(base), "__new__"))
        if any(is_users_function(getattr(each, "__func__", each)) for each in hooks):
            raise ControlFlowError(
                f"a subclass of {base.__name__} must be defined outside the call"
            )
        return base

    # Branches

    def live(self) -> bool:
        return self.paths.leaving is None

    def test(self, value: object) -> bool:
        return self.paths.test(self.runtime.truth(value))

    def end(self) -> None:
        if self.paths.stack[-1].guard:
            self.runtime.scope.loc = here()
        self.paths.end()

    def choose(self, *steps: Later) -> object:
        """`a if c else b`: each test and its value, and then the last value."""
        paths, branching = self.paths, self.runtime.branching
        paths.begin()
        for test, value in zip(steps[:-1:2], steps[1::2], strict=True):
            if paths.next():
                branching.run(lambda: value() if self.test(test()) else None)
        if paths.next():
            branching.run(steps[-1])
        return branching.close()

    def either(self, stops_at: bool, is_test: bool, first: object, *later: Later) -> object:
        """`and` or `or`: an operand is the result where its truth is the one that stops it."""
        runtime, paths = self.runtime, self.paths

        def operand(value: object, is_last: bool) -> object:
            value = runtime.to_bool(value) if is_test else value
            if not is_last:
                self.test(value if stops_at else runtime.negate(value))
            return value

        paths.begin()
        for position, step in enumerate((lambda: first, *later)):
            if paths.next():
                runtime.branching.run(lambda: operand(step(), position == len(later)))
        return runtime.branching.close()

    def compare_in_turn(
        self, names: tuple[str, ...], a: object, b: object, *later: Later
    ) -> object:
        """`a < b < c`."""
        link = compare(self.runtime, names[0], a, b)
        if not later:
            return link
        rest = lambda: self.compare_in_turn(names[1:], b, later[0](), *later[1:])  # noqa: E731
        return self.either(False, False, link, rest)

    def match(self, subject: object, pattern: Pattern) -> object:
        """Names are captured only where the whole pattern matches."""
        runtime = self.runtime
        captures: dict[str, object] = self.made({})

        def bind(name: str, value: object) -> None:
            runtime.heap.write(runtime.heap.slot(runtime.heap.record(captures), name), value)

        matched = runtime.to_bool(Matcher(runtime, bind).match(subject, pattern))
        for name, value in captures.items():
            runtime.branch(matched, lambda: self.__setitem__(name, runtime.resolved(value, name)))
        return matched

    def loop(self, source: object, continues: bool) -> Loop:
        return Loop(self.runtime, source, continues)

    def repeat(self, continues: bool) -> Loop:
        return Loop(self.runtime, FOREVER, continues)

    def activate(self) -> object:
        """Starts a function of a state machine, and gives it further hooks."""
        if self.runtime.activate is None:
            what = "this function is a sub-protocol, and runs only by yield from"
            raise ControlFlowError(what, "Write yield from before its call.")
        return self.runtime.activate(self)

    def resumed(self, sent: T) -> T:
        """After a `yield`. The loop that took the item may have left on this path."""
        if self.paths.leaving:
            raise PathEnded
        return sent

    # Leaving

    def return_(self, value: object) -> None:
        self.last_return = here()
        if self.check_result:
            self.runtime.each(value, self.check_result)
        if self.convert_result:
            value = self.convert_result(self.runtime.for_language(value))
        self.runtime.exits.jump(self.target, value)

    def _falls_off_the_end(self) -> bool:
        """Whether a path reaches the end of a function whose other paths return values.

        After a `match` on every member of an enum, only other codes get there. Their path keeps
        what it has written, and borrows the last result.
        """
        scope, condition = self.runtime.scope, self.paths.condition()
        if scope.matters(condition):
            return True
        if not scope.possible(condition):
            self.paths.leave(None)
        elif self.convert_result or all(each.result is not None for each in self.target.outcomes):
            self.borrows_result = True
            self.paths.leave(self.target, self.target.outcomes[-1].result)
        return self.live()

    def finish(self) -> object:
        runtime, paths, target = self.runtime, self.paths, self.target
        if paths.stack[-1] is not target:
            what = "an exception is raised under a signal, and caught by code that is not rewritten"
            runtime.refuse(ControlFlowError(what, "Use if and else."))
        if paths.leaving is None:
            returns_values = any(each.result is not None for each in target.outcomes)
            if not returns_values or self._falls_off_the_end():
                if self.convert_result and returns_values:
                    raise UnboundError(
                        "there is no return value on some path",
                        "Add a return at the end, or an arm for the remaining cases.",
                        [here(), self.last_return],
                    )
                self.return_(None)
        if self.has_names:
            self._offer_names()
        if target.outcomes:
            runtime.scope.loc = here()
        result = paths.arrive(runtime.branching.merge)
        if paths.leaving:
            if self.convert_result:
                raise ControlFlowError("every path through this call fails, so it gives nothing")
            raise PathEnded
        if self.borrows_result:
            runtime.borrowed[id(result)] = (result, self.last_return)
        return result

    def _offer_names(self) -> None:
        values = ((name, sole_value(slot.get())) for name, slot in self.own.items())
        named = [
            (name, each)
            for name, each in values
            if isinstance(each, Value | IntSignal)
            and name.strip("_")
            and not name.startswith(HOOKS)
        ]
        names = self.runtime.scope.names
        position = 0 if self.convert_result else len(names)
        names[position:position] = named
