"""Proves that a rule's foreign module, through its port map, does what the default body does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from hwdsl import ir
from hwdsl.ir import Node
from hwdsl.ir.errors import KindError, RangeError
from hwdsl.sequential.fifo import FIFO, AsyncFIFO
from hwdsl.verify import Verdict
from hwdsl.verify.formal.conditions import add_conditions, add_output_conditions
from hwdsl.verify.formal.power_up import Storage
from hwdsl.verify.formal.problem import Match
from hwdsl.verify.formal.prover import prove_module
from hwdsl.verify.ports import flat_outputs
from hwdsl.verilog_import import check_outside_races, with_bodies

from .arguments import Arguments
from .monitor import Monitor
from .rule import Rule
from .rules_file import Rules, listed
from .stream import Ports, own_latency, stream_goals
from .swap import arguments_of, swapped_top


def check(
    rule: Rules,
    circuit: object,
    mode: Literal["cycle", "stream"] = "cycle",
    *,
    depth: int = 20,
    timeout: float = 60.0,
    assume: object | Sequence[object] = (),
    when: Mapping[str, object] | None = None,
    reset_cycles: int = 1,
    read_latency: int | None = None,
    patience: int = 8,
    power_up: bool = True,
    local_reset: bool = False,
) -> Verdict:
    """Whether `rule` may swap `circuit`, for all inputs after `reset_cycles` of reset.

    Of several rules, or a file of them, each that could swap `circuit` somewhere is checked.

    In "cycle" mode every mapped output must equal the default body's in every cycle, but for a
    FIFO's `O` while it is empty. In "stream" mode a FIFO must only lose, repeat and
    reorder nothing, show the head as late as the circuit does (with `read_latency`, only that many
    cycles after its read), and within `patience` cycles show a waiting word, and offer room up to
    its depth. In both, no assertion of the module may fail, unless one of the default body's does.

    With `power_up` false, the design is trusted not to count on the first values of the circuit's
    memories and unreset registers, so that the module may lack them.

    A FIFO's outputs are left out while it is reset, unless `local_reset` says that the design
    resets it and runs on, as in a flush.

    `depth`, `timeout`, `assume` and `when` are as in `verify.equivalent`.
    """
    default = ir.module_of(circuit)
    c = arguments_of(default)
    rules = _matching(listed(rule), c)
    _check_request(c, mode, when, read_latency)
    for each in rules:
        monitor = Monitor("check", default, local_reset or not is_fifo(default))
        foreign = swapped_top(each, c)
        imported = with_bodies(foreign)
        check_outside_races(foreign, outputs_are_read=True)
        theirs = monitor.place("foreign", foreign, monitor.inputs)
        ours: dict[str, Node] = {}
        if mode == "cycle":
            ours = monitor.place("default", default, monitor.inputs)
            ports = monitor.inputs | ours
            conditions = add_output_conditions(monitor, when, circuit, ports)
            goals = _cycle_goals(monitor, c, ours, theirs, conditions)
        else:
            ports = monitor.inputs | theirs
            _check_stream_ports(default, ports)
            goals = stream_goals(monitor, imported, ports, c, read_latency, patience)
        assumed = add_conditions(monitor, assume, circuit, ports)
        hides_words = bool(ours) and is_fifo(default) and not _conditions_read_o(monitor, c, ours)
        verdict = prove_module(
            monitor.finish(),
            matches=goals,
            assume=assumed,
            reset_cycles=reset_cycles if monitor.resets else 0,
            depth=depth,
            timeout=timeout,
            reference="default",
            joint_resets=is_fifo(default),
            starts_alike=partial(_starts_alike, power_up, hides_words),
            hidden=hides_words,
        )
        if not verdict:
            culprit = f"for the rule at {each._loc}, " if len(rules) > 1 else ""
            found, hint = verdict.counterexample, ""
            if power_up and found and found.needs_power_up_values and not is_fifo(default):
                hint = "\n  If the design never counts on first values here, pass power_up=False."
            return replace(verdict, reason=culprit + verdict.reason + hint)
    return verdict


def _starts_alike(power_up: bool, hides_words: bool, cell: Storage) -> bool:
    """Whether this state of the default body may as well start as the module's does.

    A FIFO never shows a word that was not written. Starting its memory so changes nothing that is
    compared, and leaves the two memories equal, which is easier to prove than which words count.
    """
    if cell.name.partition(".")[0] != "default":
        return False
    if isinstance(cell, ir.Memory):
        return (hides_words or not power_up) and bool(cell.writes) and not cell.init
    return not power_up and cell.reset is None


def _conditions_read_o(monitor: Monitor, c: Arguments, ours: Ports) -> bool:
    word = {ours[name] for name in flat_outputs(c._module, "O") if name in ours}
    conditions = (cell for cell in monitor.cells if isinstance(cell, ir.Instance))
    return any(not word.isdisjoint(cell.inputs.values()) for cell in conditions)


def _check_stream_ports(fifo: ir.Module, ports: Ports) -> None:
    needed = {"full", "empty", *flat_outputs(fifo, "O")} & fifo.outputs.keys()
    for name in sorted(needed - ports.keys()):
        raise RangeError(f"a stream cannot be checked with {name} left out", "Map it in ports.")


def is_fifo(module: ir.Module) -> bool:
    return module.origin is not None and module.origin.generator in (FIFO, AsyncFIFO)


def _matching(rules: list[Rule], c: Arguments) -> list[Rule]:
    """A rule with a `path` leaves other instances to later rules."""
    origin, found = c._module.origin, []
    for rule in rules:
        if origin and rule._targets(origin) and rule._accepts(c):
            found.append(rule)
            if rule._patterns is None:
                break
    if found:
        return found
    what = f"no rule matches {c!r}"
    if len(rules) == 1:
        what = f"the rule for {rules[0]._target_name()} does not match {c!r}"
    where = [ir.here(), *(rule._loc for rule in rules)]
    raise RangeError(what, "Check a circuit that a rule would swap.", where)


def _check_request(c: Arguments, mode: str, when: object, read_latency: object) -> None:
    if mode not in ("cycle", "stream"):
        raise RangeError(f'mode must be "cycle" or "stream", not {mode!r}')
    if mode == "stream" and not is_fifo(c._module):
        raise KindError(f"only a FIFO or an AsyncFIFO can be checked as a stream, not {c!r}")
    if mode == "stream" and when:
        raise RangeError('when has no meaning in "stream" mode')
    if mode == "cycle" and read_latency is not None:
        raise RangeError('read_latency has a meaning only in "stream" mode')


def _cycle_goals(
    monitor: Monitor, c: Arguments, ours: Ports, theirs: Ports, conditions: Mapping[str, str]
) -> list[Match]:
    if not theirs:
        raise RangeError(f"there is nothing to compare: the rule maps no output of {c!r}")
    specified = {name: [monitor.checking] for name in theirs}
    if is_fifo(c._module):
        not_empty = monitor.build.not_(ours["empty"])
        has_word = monitor.delayed("has_word", not_empty, own_latency(c), monitor.clocks[-1])
        for name in specified.keys() & flat_outputs(c._module, "O"):
            specified[name].append(has_word)
    for name in specified.keys() & conditions.keys():
        specified[name].append(monitor.outputs[conditions[name]])
    goals = []
    for port in (port for port in c._module.ports if port.name in theirs):
        one = monitor.output(f"default.{port.name}", ours[port.name], port.shape)
        other = monitor.output(f"foreign.{port.name}", theirs[port.name], port.shape)
        when = monitor.output(f"compared.{port.name}", monitor.all_of(*specified[port.name]))
        goals.append(Match(port.name, one, other, when))
    return goals
