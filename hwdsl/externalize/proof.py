"""Proves that a rule's foreign module, through its port map, does what the default body does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from hwdsl import ir
from hwdsl.ir.errors import KindError, RangeError
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.verify import Verdict
from hwdsl.verify.formal.power_up import Storage
from hwdsl.verify.formal.prover import prove_module
from hwdsl.verify.ports import flat_outputs
from hwdsl.verilog_import import check_outside_races, with_bodies

from .arguments import Arguments
from .goals import Miter, is_fifo
from .rule import Rule
from .rules_file import Rules, listed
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
        foreign = swapped_top(each, c)
        imported = with_bodies(foreign)
        check_outside_races(foreign, outputs_are_read=True)
        settings = assume, when, read_latency, patience, power_up, local_reset
        miter = Miter(circuit, c, foreign, imported, *settings)
        goals = miter.cycle() if mode == "cycle" else miter.stream()
        hides_words = (
            mode == "cycle" and is_fifo(default) and not _conditions_read_o(goals.module, c)
        )
        has_resets = any(
            port.shape.kind in RESET_KINDS
            for port in goals.module.ports
            if port.direction is ir.Direction.INPUT
        )
        verdict = prove_module(
            *goals,
            reset_cycles=reset_cycles if has_resets else 0,
            depth=depth,
            timeout=timeout,
            reference="default",
            joint_resets=is_fifo(default),
            starts_alike=partial(_starts_alike, power_up, hides_words),
            hidden=hides_words,
            guide=miter.guide(mode),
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


def _conditions_read_o(miter: ir.Module, c: Arguments) -> bool:
    ours = next(cell.outputs for cell in miter.instances() if cell.name == "default")
    word = {ours[name] for name in flat_outputs(c._module, "O") if name in ours}
    return any(not word.isdisjoint(cell.inputs.values()) for cell in miter.instances())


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
