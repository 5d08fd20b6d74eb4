"""Proves that a rule's foreign module, through its port map, does what the default body does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from hwdsl import ir
from hwdsl.ir import Node
from hwdsl.ir.errors import KindError, RangeError
from hwdsl.sequential.fifo import FIFO, AsyncFIFO
from hwdsl.sim.access import whole_number
from hwdsl.verify import Verdict
from hwdsl.verify.conditions import add_conditions, add_output_conditions
from hwdsl.verify.miter import without_assertions
from hwdsl.verify.ports import flat_outputs
from hwdsl.verify.problem import Match
from hwdsl.verify.prover import prove_module
from hwdsl.verilog_import import with_bodies

from .arguments import Arguments
from .monitor import Monitor
from .rule import Rule
from .rules_file import Rules
from .rules_file import listed as listed_rules
from .stream import stream_goals
from .swap import arguments_of, swapped_whole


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
) -> Verdict:
    """Whether `rule` may swap `circuit`, for all inputs after `reset_cycles` of reset.

    Of several rules, or a file of them, the first that matches `circuit` is checked.

    In "cycle" mode every mapped output must equal the default body's in every cycle out of reset,
    but for a FIFO's `O` while it is empty. In "stream" mode a FIFO must only lose, repeat and
    reorder nothing, give a word `read_latency` cycles after its read (by default, as the circuit
    does), and within `patience` cycles show a waiting word, and offer room up to its depth.

    `depth`, `timeout`, `assume` and `when` are as in `verify.equivalent`.
    """
    default = ir.module_of(circuit)
    c = arguments_of(default)
    rule = _matching(listed_rules(rule), c)
    _check_request(c, mode, when, read_latency)
    foreign = without_assertions(with_bodies(swapped_whole(rule, c)))
    monitor = Monitor("check", default)
    theirs = monitor.place("foreign", foreign, monitor.inputs)
    if mode == "cycle":
        ours = monitor.place("default", without_assertions(with_bodies(default)), monitor.inputs)
        ports = monitor.inputs | ours
        conditions = add_output_conditions(monitor, when, circuit, ports)
        goals = _cycle_goals(monitor, c, ours, theirs, conditions)
    else:
        ports = monitor.inputs | theirs
        needed = {"full", "empty", *flat_outputs(default, "O")} & default.outputs.keys()
        for name in sorted(needed - theirs.keys()):
            raise RangeError(f"a stream cannot be checked with {name} left out", "Map it in ports.")
        latency = (
            _read_latency(c) if read_latency is None else whole_number(read_latency, "read_latency")
        )
        patience = whole_number(patience, "patience", least=1)
        goals = stream_goals(monitor, foreign, ports, c.depth, latency, patience)
    assumed = add_conditions(monitor, assume, circuit, ports)
    if len(monitor.resets) > 1:  # nothing is promised if only one side is reset
        assumed.append(monitor.output("stays_out_of_reset", monitor.running))
    return prove_module(
        monitor.finish(),
        matches=goals,
        assume=assumed,
        reset_cycles=reset_cycles if monitor.resets else 0,
        depth=depth,
        timeout=timeout,
    )


def is_fifo(module: ir.Module) -> bool:
    return module.origin is not None and module.origin.generator in (FIFO, AsyncFIFO)


def _read_latency(c: Arguments) -> int:
    return int(c._values.get("read_latency", 0))


def _matching(rules: list[Rule], c: Arguments) -> Rule:
    origin = c._module.origin
    for rule in rules:
        if origin and rule._names(origin) and rule._accepts(c):
            return rule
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
    monitor: Monitor,
    c: Arguments,
    ours: Mapping[str, Node],
    theirs: Mapping[str, Node],
    conditions: Mapping[str, str],
) -> list[Match]:
    if not theirs:
        raise RangeError(f"there is nothing to compare: the rule maps no output of {c!r}")
    specified = {name: [monitor.running] for name in theirs}
    if is_fifo(c._module):
        not_empty = monitor.build.not_(ours["empty"])
        has_word = monitor.delayed("has_word", not_empty, _read_latency(c), monitor.clocks[-1])
        for name in specified.keys() & flat_outputs(c._module, "O"):
            specified[name].append(has_word)
    for name in specified.keys() & conditions.keys():
        specified[name].append(monitor.outputs[conditions[name]])
    return [
        Match(
            port.name,
            monitor.output(f"default.{port.name}", ours[port.name], port.shape),
            monitor.output(f"foreign.{port.name}", theirs[port.name], port.shape),
            monitor.output(f"compared.{port.name}", monitor.all_of(*specified[port.name])),
        )
        for port in c._module.ports
        if port.name in theirs
    ]
