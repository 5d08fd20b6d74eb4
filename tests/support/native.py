"""For tests of the native simulator: engines that optimise at once, and a design to run."""

from hwdsl import ir
from hwdsl.ir import Op, Scalar
from hwdsl.passes import for_simulation
from hwdsl.sim.engines.native.device import native_engine
from hwdsl.sim.engines.native.program import CompiledProgram
from hwdsl.targets.lowering.design import Design
from hwdsl.targets.lowering.optimizing import OptimizingLowering
from hwdsl.targets.lowering.plans import plan, step_entry
from hwdsl.targets.lowering.slp import vectorized
from tests.support.modules import Sketch


def make_eager(program, samples=4):
    """It will sample its first steps, and run optimised code from then on."""
    program.warm_steps = program.warm_work = 0
    program.bursts, program.burst_steps = 1, samples
    return program


def eager_engine(module, samples=4):
    return native_engine(module, make_eager(CompiledProgram(for_simulation(module)), samples))


def counter(by=1):
    """Counts cycles, and has the wires `plus1` to `plus20`."""
    s = Sketch()
    count = s.source(Op.STATE, 64)
    s.register("count", count, s.binary(Op.ADD, count, s.const(64, by)))
    for index in range(20):
        wire = s.binary(Op.ADD, count, s.const(64, index + 1))
        s.signals[f"plus{index + 1}"] = ir.Signal(Scalar(64), (wire,))
    return s.done(O=count)


def step_plan(design):
    return plan(design, step_entry(design.layout, design.layout.clocks))


def optimized_step(module):
    """The lowering of a step of all clocks, made with no samples."""
    design = Design(for_simulation(module))
    lowering = OptimizingLowering(design)
    lowering.add_entry("step", vectorized(design, step_plan(design)))
    return lowering


def take_steps(engine, count):
    while count:
        count -= engine.step(engine.layout.clocks, count)
