"""Native engines that do not wait for a long run before they optimise."""

from hwdsl.passes import for_simulation
from hwdsl.sim.native import NativeEngine
from hwdsl.targets.lowering import Design, OptimizingLowering, packed, plan, step_entry
from hwdsl.targets.program import CompiledProgram


def eager_engine(module, samples=4):
    """It samples its first steps, and runs optimised code from then on."""
    program = CompiledProgram(for_simulation(module))
    program.warm_steps = program.warm_work = 0
    program.bursts, program.burst_steps = 1, samples
    return NativeEngine(module, program)


def step_plan(design):
    return plan(design, step_entry(design.layout, design.layout.clocks))


def optimized_step(module):
    """The lowering of a step of all clocks, made with no samples."""
    design = Design(for_simulation(module))
    lowering = OptimizingLowering(design)
    lowering.add_entry("step", packed(design, step_plan(design)))
    return lowering


def take_steps(engine, count):
    while count:
        count -= engine.step(engine.layout.clocks, count)
