"""Applies rules to a design: finds the instances that they match, and rebuilds what is above."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from hwdsl import ir
from hwdsl.ir import Op, errors
from hwdsl.ir.errors import UnknownNameError, WiringError, suggestion
from hwdsl.lang.definition import Definition, definition_of, with_module
from hwdsl.sequential.register import Register

from .adapter import adapter, declared, swap_of, trimmed, unmapped_output
from .arguments import Arguments, generator_name
from .registers import as_instance, with_defaults, with_instances
from .rule import Rule
from .rules_file import Rules, listed

# A module at one place in the design. The path is None where no rule under it looks at paths, and
# then the module is rebuilt once for all its places.
_Place = tuple[ir.Module, str | None]


def apply(top: object, rules: Rules) -> Definition:
    """A new circuit, in which each instance is swapped by the first rule that matches it.

    `rules` are `Rule`s and paths of rules files. Each must name something, or be `optional`.
    """
    module = ir.module_of(top)
    swapper = _Swapper(listed(rules), module)
    swapped = swapper.swap_top() or swapper.swap_inside()
    swapper.check_rules()
    if isinstance(top, Definition) and (swapped.name, swapped.ports) == (module.name, module.ports):
        return with_module(top, swapped)
    return definition_of(swapped)


def swapped_top(rule: Rule, c: Arguments) -> ir.Module:
    """The foreign module behind the ports of the circuit itself; only None leaves an output out."""
    module = adapter(rule, c, declared(rule, c), "")
    swap, left_out = swap_of(module), rule._port_map(rule._unit(c)).left_out
    assert swap
    for name in c._module.outputs:
        if name not in module.outputs and name not in left_out:
            raise unmapped_output(swap, name, "the top", None)
    return replace(module, name=module.name + "_top" * (module.name == swap.foreign.name))


def arguments_of(module: ir.Module, instance: ir.Instance | None = None) -> Arguments:
    """The generator's arguments, and the instance's parameters."""
    values = dict(module.origin.arguments) if module.origin else {}
    if module.origin and module.origin.generator is Register:
        values = with_defaults(values)
    for each in module.parameters:
        bits = each.default
        if instance and each.name in instance.parameters:
            bits = instance.parameters[each.name].attr
        values[each.name] = ir.Sized.of(bits, each.shape)
    return Arguments(module, values)


class _Swapper:
    def __init__(self, rules: Sequence[Rule], top: ir.Module) -> None:
        self._rules, self._top = rules, top
        self._used: set[Rule] = set()
        self._targeting: dict[ir.Origin, list[Rule]] = {}
        self._groups: dict[Hashable, tuple[Arguments, list[Rule]]] = {}
        self._declared: dict[Hashable, Definition] = {}
        self._adapters: dict[Hashable, ir.Module] = {}
        self._rebuilt: dict[Hashable, ir.Module] = {}
        self._relevant: set[ir.Module] = set()  # those with a target somewhere below
        self._by_path: set[ir.Module] = set()
        for module in ir.hierarchy(top):
            if module.is_monitor:
                continue
            rules = [rule for cell in module.cells for rule in self._rules_targeting(cell)]
            children = {instance.module for instance in module.instances()}
            if (rules or children & self._relevant) and not swap_of(module):
                self._relevant.add(module)
            by_path = (rule._patterns is not None or rule._wires_each_instance for rule in rules)
            if children & self._by_path or any(by_path):
                self._by_path.add(module)

    def _rules_for(self, origin: ir.Origin | None) -> list[Rule]:
        if origin is None:
            return []
        if origin not in self._targeting:
            self._targeting[origin] = [rule for rule in self._rules if rule._targets(origin)]
        return self._targeting[origin]

    def _rules_targeting(self, cell: ir.Cell) -> list[Rule]:
        original = _original_memory(cell)
        origins = _origin(cell), original.origin if original else None
        return [rule for origin in origins for rule in self._rules_for(origin)]

    def swap_top(self) -> ir.Module | None:
        c = arguments_of(self._top)
        for rule in self._rules_for(self._top.origin):
            if rule._patterns is None and rule._accepts(c):
                self._used.add(rule)
                return swapped_top(rule, c)
        return None

    def swap_inside(self) -> ir.Module:
        plans: dict[_Place, dict[ir.Cell, ir.Instance | _Place]] = {}
        done: dict[_Place, ir.Module] = {}

        def below(place: _Place) -> list[_Place]:
            plans[place] = dict(self._plan(*place))
            return [each for each in plans[place].values() if isinstance(each, tuple)]

        top = (self._top, "" if self._top in self._by_path else None)
        for (place,) in ir.components([top], below):
            changes: dict[ir.Cell, ir.Instance] = {}
            for cell, step in plans.pop(place).items():
                if isinstance(step, ir.Instance):
                    changes[cell] = step
                elif isinstance(cell, ir.Instance) and done[step] is not cell.module:
                    changes[cell] = replace(cell, module=done[step])
            key = (place[0], *((cell, new.module, new.name) for cell, new in changes.items()))
            if key not in self._rebuilt:
                self._rebuilt[key] = _rebuild(place[0], changes)
            done[place] = self._rebuilt[key]
        return done[top]

    def _plan(
        self, module: ir.Module, path: str | None
    ) -> Iterator[tuple[ir.Cell, ir.Instance | _Place]]:
        """For each cell that may change: its replacement, or the place to look into."""
        for cell in module.cells:
            inner_path = f"{path}.{cell.name}" if path else cell.name
            rules = [rule for rule in self._rules_for(_origin(cell)) if rule._covers(inner_path)]
            if rules and isinstance(cell, ir.Register | ir.Instance):
                instance = cell if isinstance(cell, ir.Instance) else as_instance(cell)
                if swapped := self._swap(instance, rules, inner_path):
                    yield cell, swapped
                    continue
            if original := _original_memory(cell):
                for rule in self._rules_for(original.origin):
                    if rule._covers(inner_path) and rule._accepts(arguments_of(original)):
                        raise WiringError(
                            f"{inner_path} cannot be swapped: it is used more than once a cycle, "
                            "and so has become a MultiportMemory",
                            "Add a rule for m.MultiportMemory, or exclude it by `when` or `path`.",
                            [cell.loc, rule._loc],
                        )
            if isinstance(cell, ir.Instance) and cell.module in self._relevant:
                yield cell, (cell.module, inner_path if cell.module in self._by_path else None)

    def _swap(self, instance: ir.Instance, rules: list[Rule], path: str) -> ir.Instance | None:
        module = instance.module
        parameters = frozenset((name, node.attr) for name, node in instance.parameters.items())
        if (module, parameters) not in self._groups:
            c = arguments_of(module, instance)
            self._groups[module, parameters] = c, []
        c, refusing = self._groups[module, parameters]
        for rule in rules:
            if rule in refusing:
                continue
            _check_parameters(rule, instance)
            group = (rule, module.origin, parameters)
            if group not in self._declared and not rule._accepts(c):
                refusing.append(rule)
                continue
            _check_not_held(rule, instance)
            self._used.add(rule)
            if group not in self._declared:
                self._declared[group] = declared(rule, c)
            key = (group, module, path if rule._wires_each_instance else None)
            if key not in self._adapters:
                self._adapters[key] = adapter(rule, c, self._declared[group], path)
            name = rule._renamed(instance.name)
            swapped = self._adapters[key]
            return replace(instance, name=name, module=swapped, parameters={}, replaces=module)
        return None

    def check_rules(self) -> None:
        """A misspelt target or path must not leave the default body in the design."""
        for rule in (rule for rule in self._rules if not rule._optional):
            target = rule._target_name()
            if not any(rule in rules for rules in self._targeting.values()):
                names = sorted({generator_name(each.generator) for each in self._targeting})
                fix = suggestion(target, names)
                if target in names:
                    fix = f"Its {target} has other arguments, or comes from another definition."
                raise _no_match(rule, f"{self._top.name} has no instance of it", fix)
            paths = list(self._paths(rule)) if rule._patterns is not None else []
            for pattern in () if rule._patterns is None else rule._patterns or [""]:
                if not any(fnmatchcase(path, pattern) for path in paths):
                    what = f"no instance of it has the path {pattern!r}"
                    raise _no_match(rule, what, suggestion(pattern, paths))
            if rule not in self._used:
                why = "its `when`, or another rule, leaves it no instance"
                message = f"the rule for {target} swaps nothing: {why}"
                warnings.warn_explicit(message, UserWarning, rule._loc.file, rule._loc.line)

    def _paths(self, rule: Rule) -> Iterator[str]:
        """Where the rule's target is, also inside what is swapped."""
        pending = [("", self._top)]
        for prefix, module in pending:
            for cell in module.cells:
                if rule in self._rules_targeting(cell):
                    yield prefix + cell.name
                if isinstance(cell, ir.Instance) and cell.module in self._by_path:
                    pending.append((f"{prefix}{cell.name}.", cell.module))


def _no_match(rule: Rule, what: str, fix: str) -> UnknownNameError:
    return UnknownNameError(
        f"in the rule for {rule._target_name()}: {what}",
        f"{fix}\nIf the rule is for other designs too, set its `optional` to true.",
        [rule._loc],
    )


def _origin(cell: ir.Cell) -> ir.Origin | None:
    if isinstance(cell, ir.Instance):
        return None if swap_of(cell.module) else cell.module.origin
    return cell.origin if isinstance(cell, ir.Register) else None


def _original_memory(cell: ir.Cell) -> ir.Module | None:
    """The `Memory` that the user wrote, if this one gained ports."""
    return cell.replaces if isinstance(cell, ir.Instance) and not swap_of(cell.module) else None


def _check_parameters(rule: Rule, instance: ir.Instance) -> None:
    for name, node in instance.parameters.items():
        if node.op is not Op.CONST:
            what = f"{instance.name} cannot be swapped: its parameter {name} is not a constant"
            raise errors.UnsupportedError(
                what, "Make it an argument of the generator.", [instance.loc, rule._loc]
            )


def _check_not_held(rule: Rule, instance: ir.Instance) -> None:
    if instance.module.origin and instance.module.origin.held:
        what = f"{instance.name} runs only under a condition, and foreign state cannot be held"
        fix = "Call it in every cycle with an enable port of its own, or leave it out of the rule."
        raise errors.ControlFlowError(what, fix, [instance.loc, rule._loc])


def _rebuild(module: ir.Module, changes: dict[ir.Cell, ir.Instance]) -> ir.Module:
    if not changes:
        return module
    _check_names(module, changes)
    draft = replace(module, cells=tuple(changes.get(cell, cell) for cell in module.cells))
    if any(isinstance(cell, ir.Register) for cell in changes):
        draft = with_instances(draft)
    return _without_unmapped_outputs(draft)


def _check_names(module: ir.Module, changes: dict[ir.Cell, ir.Instance]) -> None:
    renamed = [new for cell, new in changes.items() if new.name != cell.name]
    kept = (cell for cell in module.cells if changes.get(cell, cell).name == cell.name)
    taken = {each.name for each in (*module.ports, *kept)} | set(module.signals)
    for instance in renamed:
        if instance.name in taken or not instance.name or "." in instance.name:
            what = f"an instance in {module.name} cannot be named {instance.name!r}"
            fix = "Give an instance_name with no dot, which {name} makes unique."
            raise WiringError(what, fix, [instance.module.loc, instance.loc])
        taken.add(instance.name)


def _without_unmapped_outputs(module: ir.Module) -> ir.Module:
    """Drops the results that adapters do not have, and names for them; an error if one is used."""
    missing = {
        node: (instance, name)
        for instance in module.instances()
        for name, node in instance.outputs.items()
        if swap_of(instance.module) and name not in instance.module.outputs
    }
    if not missing:
        return module
    operands = (node for cell in module.cells for node in cell.operands())
    used = ir.cone([*module.outputs.values(), *operands])
    for node, (instance, name) in missing.items():
        if node in used and (swap := swap_of(instance.module)):
            raise unmapped_output(swap, name, instance.name, instance.loc)
    gone = set(missing)
    for node in module.nodes:
        if not gone.isdisjoint(node.args):
            gone.add(node)
    module = module.map_instances(
        lambda cell: replace(cell, outputs={k: n for k, n in cell.outputs.items() if n not in gone})
    )
    signals = {name: each for name, each in module.signals.items() if gone.isdisjoint(each.nodes)}
    return trimmed(replace(module, signals=signals))
