"""A store into a part of a value that was read from a register or a memory.

After `e = self.table[i]`, `e.count += 1` can mean a copy or an alias. A loop's variable is an
alias. Any other name is a copy, and the original is put in doubt: it is an error if the circuit
comes to depend on it, which is just where the two readings would differ.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from hwdsl import ir
from hwdsl.ir import Node, Op, components
from hwdsl.ir.errors import ControlFlowError, HardwareError
from hwdsl.lang.instance import Instance
from hwdsl.lang.parts import with_part
from hwdsl.lang.protocols import Source
from hwdsl.lang.sink import Sink
from hwdsl.lang.value import Leaf, Value

from .choice import Branching
from .registers import Registers, Variable
from .sources import Either, Held, Part, read_from

Change = Callable[[Value], Value]


class Storage(Instance):
    """An instance whose words can be read and assigned by index: a memory."""

    def _doubt(self, key: object, error: HardwareError) -> None:
        """Raises `error` unless this word is written again before anything reads it."""
        raise NotImplementedError


class Aliases:
    def __init__(self, branching: Branching, registers: Registers) -> None:
        self._branching, self._registers, self._scope = branching, registers, branching.scope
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
        memory[key] = change(memory[key])  # type: ignore[index]

    def _check_current(self, value: Value, name: str) -> None:
        def now(source: Source | None) -> object:
            if isinstance(source, Either):
                return self._branching.merge(source.select, now(source.if_one), now(source.if_zero))
            if isinstance(source, Part):
                whole = source.whole
                return (whole if isinstance(whole, Storage) else now(whole._register))[source.key]  # type: ignore[index]
            return self._value_of(source) if isinstance(source, Held) else None

        current, node_of = now(value._register), self._scope.node_of
        if not isinstance(current, Value) or any(
            self._may_differ(node_of(a), node_of(b))
            for a, b in zip(current._leaves(), value._leaves(), strict=True)
        ):
            raise ControlFlowError(
                f"what {name} stands for may have been written since the loop read it",
                "Loop over the indices, and assign to the original: self.table[i].count += 1",
            )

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

    def _doubt(self, old: Value, new: Value, error: HardwareError) -> None:
        scope, registers = self._scope, self._registers

        def doubtful(leaf: Leaf, before: Leaf, after: Leaf) -> Leaf:
            if scope.node_of(before) is scope.node_of(after):
                return leaf
            wire = scope.sink(type(leaf), "a value in doubt")
            assert isinstance(wire._sink, Sink)
            wire._sink.drive_always(scope.node_of(leaf), error.where[0])
            self._doubts[wire._node] = error
            return wire._copy()

        def change(value: Value) -> Value:
            return value._assemble(map(doubtful, value._leaves(), old._leaves(), new._leaves()))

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

        if self._check not in scope.checks:
            scope.checks.append(self._check)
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
