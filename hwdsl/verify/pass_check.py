"""A debug switch that finds which of hwdsl's own passes has changed what a design does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce

from hwdsl import ir, passes
from hwdsl.ir import Direction, Module, Op, Port, Scalar
from hwdsl.ir.errors import HardwareError, InternalError
from hwdsl.passes.flatten import default_values
from hwdsl.sim.access import whole_number

from .comparison import compare


@contextmanager
def checking_passes(cycles: int = 200) -> Iterator[None]:
    """Inside the block, simulates each design before and after every pass that runs on it.

    The first pass to change an output, or to leave invalid IR, is named in an InternalError.
    """
    with passes.watching(partial(_check, whole_number(cycles, "cycles", least=1))):
        yield


def _check(cycles: int, name: str, before: Module, after: Module) -> None:
    try:
        ir.verify(after)
        if before.foreign:
            return
        found = compare(
            _observable(before), _observable(after), cycles=cycles, backends=("interp", "interp")
        )
    except (InternalError, HardwareError) as error:
        raise InternalError(f"the pass {name!r} broke {before.name}: {error}") from error
    if not found:
        raise InternalError(f"the pass {name!r} changed {before.name}: {found}")


def _observable(top: Module) -> Module:
    """A flat, unfolded copy in which assertions, and the ports of foreign instances, are ports."""
    flat, build = passes.flatten(top, builder=ir.Builder()), ir.Builder()
    holds = (cell.holds for cell in flat.cells if isinstance(cell, ir.Assertion))
    observed = {"(assertions)": reduce(build.and_, holds, build.const(1, 1))}
    drivers = default_values(flat)
    ports = list(flat.ports)
    for cell in flat.instances():
        observed |= {f"{cell.name}.{port}": node for port, node in cell.inputs.items()}
        for port, node in cell.outputs.items():
            ports.append(Port(f"{cell.name}.{port}", Direction.INPUT, Scalar(node.width)))
            drivers[node] = ir.Node(Op.INPUT, node.width, attr=ports[-1].name)
    ports += (Port(name, Direction.OUTPUT, Scalar(node.width)) for name, node in observed.items())
    storage = tuple(cell for cell in flat.cells if isinstance(cell, ir.Register | ir.Memory))
    outputs = {**flat.outputs, **observed}
    draft = Module(flat.name, tuple(ports), outputs=outputs, cells=storage, loc=flat.loc)
    return passes.link(draft, drivers, ir.Builder())
