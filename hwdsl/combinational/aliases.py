"""A store into a part of a value that was read from a register or a memory.

After `e = self.table[i]`, `e.count += 1` can mean a copy or an alias. A loop's variable is an
alias. Any other name is a copy, and the original is put in doubt: it is an error if the circuit
comes to depend on it, which is just where the two readings would differ.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from hwdsl import ir
from hwdsl.ir import Node, Op, components
from hwdsl.ir.errors import ControlFlowError, HardwareError
from hwdsl.lang.aggregates import Aggregate
from hwdsl.lang.instance import Instance
from hwdsl.lang.parts import with_part
from hwdsl.lang.protocols import Source
from hwdsl.lang.select import rebuilt
from hwdsl.lang.sink import Sink
from hwdsl.lang.value import Leaf, Value

from .choice import Branching, Choice
from .registers import Registers, Variable
from .slots import HeapSlot
from .sources import Either, Held, Kept, Part, Path, read_from

Change = Callable[[Value], Value]


class Storage(Instance):
    """An instance whose words can be read and assigned by index: a memory."""

    def _doubt(self, key: object, error: HardwareError) -> None:
        """Raises `error` unless this word is written again before anything reads it."""
        raise NotImplementedError


class Aliases:
    def __init__(self, branching: Branching, registers: Registers) -> None:
        self._branching, self._registers, self._scope = branching, registers, branching.scope
        self.changed: set[Path] = set()
        self._doubts: dict[Node, HardwareError] = {}

    def store(
        self, old: Value, new: Value, name: str, is_alias: bool, rebind: Callable[[Value], None]
    ) -> None:
        """`rebind` puts the new value in the place that was named, which may be the original's."""
        registers, scope, source = self._registers, self._scope, old._register
        outer, registers.part_stores = registers.part_stores, []
        rebind(read_from(new, source))
        stored = functools.reduce(scope.or_, registers.part_stores, scope.const(1, 0))
        if is_alias:
            self._check_current(old, name)
            self._visit(source, lambda _: new, self._write, self._write_word)
        elif stored is not scope.paths.condition():
            error = ControlFlowError(
                f"{name} was read from a register or a memory, and may be a copy or an alias",
                "To change the original, assign to it: self.table[i].count += 1, or write this "
                "back. To change a copy, make one first: copy.copy(self.table[i]).",
            )
            doubt = functools.partial(self._doubt, old, new, error)
            self._branching.branch(scope.not_(stored), doubt)
        registers.part_stores = outer

    def _visit(
        self,
        source: Source | None,
        change: Change,
        on_register: Callable[[Held, Change], None],
        on_word: Callable[[Storage, object, Change], None],
    ) -> None:
        """Finds the originals, and for each what `change` of the part makes of the whole."""
        if isinstance(source, Either):
            arms = [
                functools.partial(self._visit, each, change, on_register, on_word)
                for each in (source.if_one, source.if_zero)
            ]
            if not self._scope.reachable(self._scope.not_(source.select)):
                arms[0]()
            elif not self._scope.reachable(source.select):
                arms[1]()
            else:
                self._branching.branch(source.select, *arms)
        elif isinstance(source, Held):
            on_register(source, change)
        elif isinstance(source, Kept):
            raise ControlFlowError(
                "this was read before a yield, and may be a copy or an alias",
                "Assign to the original, or make a copy first: copy.copy(x).",
            )
        elif isinstance(source, Part) and isinstance(source.whole, Storage):
            on_word(source.whole, source.key, change)
        elif isinstance(source, Part):
            key = source.key

            def of_whole(whole: Value) -> Value:
                changed: Value = with_part(whole, key, change(whole[key]))  # type: ignore[index]
                return changed

            self._visit(source.whole._register, of_whole, on_register, on_word)

    def _value_of(self, held: Held) -> Value:
        value = self._registers.read(held.register)
        assert value is not None
        return value

    def _write(self, held: Held, change: Change) -> None:
        assert isinstance(held.register, Variable)
        self._registers.write(held.register, change(self._value_of(held)))
        held.register._note_assignment()

    def _write_word(self, memory: Storage, key: object, change: Change) -> None:
        memory[key] = change(memory[key])

    def note_change(self, value: Value) -> None:
        """A part of `value` is being assigned, which an alias of it or of its whole would see."""
        self.changed.update(paths_of(value._register))

    def as_loop_variable(self, value: Value, name: str) -> Value:
        """It keeps what it was given. Where an alias would have seen a change, that is in doubt."""
        paths = paths_of(value._register)
        if not any(_is_within(changed, path) for path in paths for changed in self.changed):
            return value
        current = self._now(value._register)
        if not isinstance(current, Value):
            raise _outdated(name)
        return read_from(self._doubted(value, value, current, _outdated(name)), value._register)

    def as_next_item(self, whole: Value, item: Value) -> Value:
        """A loop has `whole` as it was. Where a list would give a newer item, that is in doubt."""
        is_changed = self.changed & paths_of(whole._register)
        if not is_changed or not isinstance(current := self._now(item._register), Value):
            return item
        return read_from(self._doubted(item, item, current, _outdated("this item")), item._register)

    def doubt_holders(self, slots: Iterable[HeapSlot], old: Value, new: Value, name: str) -> None:
        """A loop's variable has been changed. A local container may still hold what it was."""
        heap, seen = self._registers.heap, set()
        error = ControlFlowError(
            f"this changes only {name}, and not the item that the loop took it from",
            "Loop over the indices, and assign to the item. To change a copy, use copy.copy.",
        )

        def marked(value: object, depth: int) -> object:
            if value is old and depth:
                return self._doubted(old, old, new, error)
            if isinstance(value, tuple | Aggregate) and not getattr(value, "_register", None):
                before = tuple.__iter__(value) if isinstance(value, tuple) else value._fields
                pairs = [(each, marked(each, depth + 1)) for each in before]
                if any(a is not b for a, b in pairs):
                    parts: tuple[Any, ...] = tuple(b for _, b in pairs)
                    return rebuilt(value, parts) if isinstance(value, tuple) else value._of(parts)
            elif type(value) is Choice:
                for _, option in value._options:
                    marked(option, depth)
            elif (record := heap.records.get(id(value))) and not record.is_lasting:
                if id(value) not in seen and not self._registers.layout(value):
                    seen.add(id(value))
                    mark(heap.slots_of(value).values(), depth + 1)
            return value

        def mark(slots: Iterable[HeapSlot], depth: int) -> None:
            for slot in slots:
                if (value := marked(slot.get(), depth)) is not slot.get():
                    heap.write(slot, value)

        mark(slots, 0)

    def _now(self, source: Source | None) -> object:
        if isinstance(source, Either):
            return self._branching.merge(
                source.select, self._now(source.if_one), self._now(source.if_zero)
            )
        if isinstance(source, Part):
            whole: Any = source.whole
            whole = whole if isinstance(whole, Storage) else self._now(whole._register)
            return whole[source.key] if isinstance(whole, Value | Storage) else None  # type: ignore[index]
        return self._value_of(source) if isinstance(source, Held) else None

    def _check_current(self, value: Value, name: str) -> None:
        current, node_of = self._now(value._register), self._scope.node_of
        if not isinstance(current, Value) or any(
            self._may_differ(node_of(a), node_of(b))
            for a, b in zip(current._leaves(), value._leaves(), strict=True)
        ):
            raise _outdated(name)

    def _may_differ(self, a: Node, b: Node) -> bool:
        """It looks through the muxes that only choose by what the running path has settled."""
        scope = self._scope
        for one, other in ((a, b), (b, a)):
            if one is not other and one.op is Op.MUX:
                select, if_one, if_zero = one.args
                if not scope.reachable(scope.not_(select)):
                    return self._may_differ(if_one, other)
                if not scope.reachable(select):
                    return self._may_differ(if_zero, other)
        return a is not b

    def _doubted(self, value: Value, old: Value, new: Value, error: HardwareError) -> Value:
        """`value`, with each leaf in doubt in which `old` and `new` differ."""
        scope = self._scope

        def doubtful(leaf: Leaf, before: Leaf, after: Leaf) -> Leaf:
            if not self._may_differ(scope.node_of(before), scope.node_of(after)):
                return leaf
            wire = scope.sink(type(leaf), "a value in doubt")
            assert isinstance(wire._sink, Sink)
            wire._sink.drive_always(scope.node_of(leaf), error.where[0])
            self._doubts[wire._node] = error
            return wire._copy()

        if self._check not in scope.checks:
            scope.checks.append(self._check)
        return value._assemble(map(doubtful, value._leaves(), old._leaves(), new._leaves()))

    def _doubt(self, old: Value, new: Value, error: HardwareError) -> None:
        scope, registers = self._scope, self._registers

        def on_register(held: Held, change: Change) -> None:
            # Once it has been given a whole new value, an alias would be one no longer.
            made = registers.assignments.get(id(held.register), ())
            since = (condition for time, condition in made if time > held.time)
            value = self._value_of(held)
            marked = read_from(change(value), value._register)
            self._branching.branch(
                scope.not_(functools.reduce(scope.or_, since, scope.const(1, 0))),
                lambda: registers.write(held.register, marked, is_assignment=False),
            )

        change = functools.partial(self._doubted, old=old, new=new, error=error)
        self._visit(old._register, change, on_register, lambda mem, key, _: mem._doubt(key, error))

    def _check(self, module: ir.Module) -> None:
        scope, never = self._scope, self._scope.const(1, 0)
        roots = [*module.outputs.values(), *(n for cell in module.cells for n in cell.operands())]

        def operands(node: Node) -> tuple[Node, ...]:
            return (scope.sinks[node].driver(),) if node.op is Op.WIRE else node.args

        order = [node for group in components(roots, operands) for node in group]
        for error in dict.fromkeys(self._doubts.values()):
            depends: dict[Node, Node] = {}  # the cycles in which each node may depend on it
            for node in order:
                found = [depends.get(each, never) for each in operands(node)]
                if self._doubts.get(node) is error:
                    depends[node] = scope.const(1, 1)
                elif node.op is Op.MUX and any(each is not never for each in found):
                    depends[node] = scope.or_(found[0], scope.mux(node.args[0], *found[1:]))
                elif found:
                    depends[node] = functools.reduce(scope.or_, found)
            if any(scope.possible(depends.get(root, never)) for root in roots):
                raise error


def paths_of(source: Source | None) -> set[Path]:
    paths: set[Path] = set()
    pending, seen = [source], set()
    while pending:
        each = pending.pop()
        if isinstance(each, Either) and id(each) not in seen:
            seen.add(id(each))
            pending += [each.if_one, each.if_zero]
        elif isinstance(each, Kept):
            paths |= each.paths
        elif isinstance(each, Held):
            paths.add((id(each.register),))
        elif isinstance(each, Part):
            is_known = type(each.key) is str or (type(each.key) is int and each.key >= 0)
            key: Any = each.key if is_known else None
            whole = each.whole
            wholes = paths_of(whole._register) if isinstance(whole, Value) else {(id(whole),)}
            paths.update((*path, key) for path in wholes)
    return paths


def _is_within(inner: Path, outer: Path) -> bool:
    pairs = zip(inner, outer, strict=False)
    return len(inner) >= len(outer) and all(a == b or type(a) is not type(b) for a, b in pairs)


def _outdated(name: str) -> ControlFlowError:
    return ControlFlowError(
        f"what {name} stands for may have been written since the loop read it",
        "Loop over the indices, and use the original: self.table[i].count += 1",
    )
