"""Writes the Python function behind `sim(x=..., en=...)`, once for each set of argument names.

A call on a small design takes well under a microsecond in native code, so a general loop over the
arguments would cost several times as much as the simulation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from hwdsl.interp.values import bounds, checked_bits, decode
from hwdsl.ir import Kind, Scalar, ones

from .access import input_values, python_value
from .engine import Clocks
from .errors import is_users_fault
from .history import CallKind
from .names import Named, Reader
from .timeline import Timeline

_TEMPLATE = """\
def call({arguments}):
{checks}
    try:
        [{results}] = engine_call({arguments})
    except BaseException as error:
        timeline.abandon_change(error)
        raise
    log((CALL, names, clocks, {arguments}))
    timeline.cycle = cycle = timeline.cycle + 1
    if events or cycle >= timeline.due:
        timeline.finish()
    return {returned}
"""


def compile_call(
    timeline: Timeline, inputs: Sequence[Named], clocks: Clocks
) -> Callable[..., object]:
    """`inputs` are scalars that have bits. No text of the user's goes into the source."""
    names = tuple(named.ports[0] for named in inputs)
    outputs = timeline.names.results
    wide = [leaf.ports[0] for named in outputs for leaf in named.leaves() if leaf.shape.width]
    scope: dict[str, object] = {
        "engine_call": timeline.driven.caller(names, wide, clocks),
        "timeline": timeline,
        "events": timeline.engine.events,
        "log": timeline.log,
        "CALL": CallKind.CALL,
        "names": names,
        "clocks": clocks,
        "decode": decode,
        "__tracebackhide__": is_users_fault,
    }
    checks = []
    for index, named in enumerate(inputs):
        assert isinstance(named.shape, Scalar)
        a, (least, greatest) = f"a{index}", bounds(named.shape)
        scope[f"check{index}"] = partial(checked_bits, named.name, named.shape)
        if named.shape.fraction is not None:
            checks.append(f"    {a} = check{index}({a})")
            continue
        checks.append(f"    if type({a}) is not int or not {least:#x} <= {a} <= {greatest:#x}:")
        checks.append(f"        {a} = check{index}({a})")
        if least:
            checks.append(f"    {a} &= {ones(named.shape.width):#x}")
    results = {port: f"r{index}" for index, port in enumerate(wide)}
    returned = []
    for index, named in enumerate(outputs):
        bits = [results.get(port, "0") for port in named.ports]
        is_int = isinstance(named.shape, Scalar) and named.shape.fraction is None
        if not is_int or timeline.engine.has_x:
            scope[f"shape{index}"] = named.shape
            returned.append(f"decode(shape{index}, iter([{', '.join(bits)}]))")
        elif named.shape.kind is Kind.SINT:
            sign = -bounds(named.shape)[0]
            returned.append(f"({bits[0]} ^ {sign:#x}) - {sign:#x}")
        else:
            returned += bits
    source = _TEMPLATE.format(
        arguments="".join(f"a{index}, " for index in range(len(inputs))),
        checks="\n".join(checks),
        results=", ".join(results.values()),
        returned=", ".join(returned),
    )
    # Under this file's name, so that errors look past it for the user's line.
    exec(compile(source, __file__ + ":call", "exec"), scope)
    call = cast(Callable[..., object], scope.pop("call"))

    def uninterrupted_call(*values: int) -> object:
        timeline.require_consistent()
        with timeline.uninterrupted():
            return call(*values)

    return uninterrupted_call if timeline.steps_in_python else call


def general_call(
    timeline: Timeline, inputs: Sequence[Named], clocks: Clocks
) -> Callable[..., object]:
    """The same, for any inputs and for lanes."""
    names, lanes = timeline.names, timeline.engine.lanes
    keys = [named.name for named in inputs]
    readers = [(named.shape, Reader([named])) for named in names.results]

    def call(*given: object) -> object:
        timeline.require_consistent()
        timeline.poke(input_values(names, dict(zip(keys, given, strict=True)), lanes))
        engine = timeline.engine
        results = [python_value(shape, reader.read(engine), lanes) for shape, reader in readers]
        timeline.step(clocks, 1)
        return results[0] if len(results) == 1 else tuple(results) or None

    return call
