"""Proves two circuits equivalent, or one circuit's assertions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hwdsl.ir import Node, module_of
from hwdsl.ir.errors import RangeError
from hwdsl.passes.pins import resolve_pins
from hwdsl.sim.access import whole_number

from ..ports import check_same_ports, outputs_of
from .conditions import add_conditions, add_output_conditions
from .miter import Harness
from .problem import Match
from .prover import prove_module
from .verdict import Verdict


def equivalent(
    a: object,
    b: object,
    depth: int = 20,
    *,
    assume: object | Sequence[object] = (),
    when: Mapping[str, object] | None = None,
    latency: int = 0,
    reset_cycles: int = 0,
    timeout: float = 60.0,
    within_cycle: bool | None = None,
    power_up: bool = True,
) -> Verdict:
    """Whether two circuits give the same outputs in every cycle from power-up, for all inputs.

    `assume` and the values of `when` are conditions: functions or circuits from ports, by name, to
    one bit. Outputs in them are those of `a`. Only inputs that meet `assume` are tried, and an
    output in `when` is compared only while its condition holds. Every reset is held active for the
    first `reset_cycles`, in which nothing is compared. A difference is sought for `depth` cycles,
    and all work stops after `timeout` seconds.

    With a `latency`, the outputs of `b` are compared with those that `a` gave so many cycles
    before, as for a pipeline. `when` is then of that earlier cycle, and `depth` starts after it.

    With `within_cycle`, outputs are also compared while the clock is high, and inputs may change
    then. By default that is so if there is a latch, or any logic on a clock.

    With `power_up=False` they start from any state, and are then reset for a cycle or more. State
    that has the same name and size in both starts alike.
    """
    first, second = (resolve_pins(module_of(each), outside_yields=True) for each in (a, b))
    check_same_ports(first, second)
    if not outputs_of(first):
        raise RangeError(f"there is nothing to compare: {first.name} has no outputs")
    harness = Harness("equivalence", first, second)
    left = harness.place("a", first, harness.inputs)
    right = harness.place("b", second, harness.inputs)
    ports = harness.inputs | left
    only_when = add_output_conditions(harness, when, a, ports)
    shapes = {port.name: port.shape for port in second.ports}
    matches = []
    if latency := whole_number(latency, "latency"):
        depth = whole_number(depth, "depth", least=1) + latency
        left, only_when = _delayed(harness, left, only_when, latency)
    for port in outputs_of(first):
        one = harness.output(f"a.{port.name}", left[port.name], port.shape)
        other = harness.output(f"b.{port.name}", right[port.name], shapes[port.name])
        matches.append(Match(port.name, one, other, only_when.get(port.name)))
    assumed = add_conditions(harness, assume, a, ports)
    settings = reset_cycles, depth, timeout, within_cycle
    both = ("a", "b")
    unpowered = () if power_up else both
    miter = harness.finish()
    return prove_module(miter, matches, assumed, *settings, unasserted=both, unpowered=unpowered)


def _delayed(
    harness: Harness, outputs: Mapping[str, Node], only_when: Mapping[str, str], latency: int
) -> tuple[dict[str, Node], dict[str, str]]:
    """The outputs and their conditions, `latency` cycles later. No condition holds before then."""
    late, conditions = {}, {}
    filled = harness.shifted("filled", harness.build.const(1, 1), latency)
    for name, node in outputs.items():
        late[name], checked = harness.shifted(name, node, latency), filled
        if name in only_when:
            checked = harness.shifted(f"when.{name}", harness.outputs[only_when[name]], latency)
        conditions[name] = harness.output(f"checked.{name}", checked)
    return late, conditions


def prove(
    design: object,
    depth: int = 20,
    *,
    always: object | Sequence[object] = (),
    assume: object | Sequence[object] = (),
    reset_cycles: int = 0,
    timeout: float = 60.0,
    within_cycle: bool | None = None,
    power_up: bool = True,
) -> Verdict:
    """Whether no assertion in a circuit can fail, nor any of the conditions `always` be 0.

    The other arguments are those of `equivalent`. A failure has the status "different".
    """
    module = resolve_pins(module_of(design), outside_yields=True)
    harness = Harness(module.name, module)
    ports = harness.inputs | harness.place("top", module, harness.inputs)
    required = add_conditions(harness, always, design, ports)
    goals = [Match(f"always[{index}]", output) for index, output in enumerate(required)]
    assumed = add_conditions(harness, assume, design, ports)
    settings = reset_cycles, depth, timeout, within_cycle
    return prove_module(
        harness.finish(), goals, assumed, *settings, unpowered=() if power_up else ("top",)
    )
