"""Runs the outside tools that judge what the back ends write."""

import subprocess
from contextlib import closing

from hwdsl import ir
from hwdsl.sim.engines.external.icarus import IcarusEngine
from tests.emit.designs import expected_rows
from tests.support.netlists import clocks_of
from tests.support.tools import need


def run(*command, cwd, check=True):
    need(str(command[0]))
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout + done.stderr


def as_is(module, verilog):
    """Icarus on exactly this text, which has the ports of `module`."""
    need("iverilog")
    foreign = ir.Module(module.name, module.ports, foreign=ir.Foreign(text=verilog))
    engine = IcarusEngine(foreign)
    engine._design.has_other_verilog = False  # an X is a fault, and must not be read as 0
    return closing(engine)


def assert_simulates(module, verilog, cycles=40):
    """The text gives the outputs that the interpreter does."""
    with as_is(module, verilog) as engine:
        for cycle, (inputs, outputs) in enumerate(expected_rows(module, 0, cycles)):
            engine.poke(inputs)
            assert dict(zip(outputs, engine.peek(list(outputs)), strict=True)) == outputs, cycle
            engine.step(clocks_of(module), 1)
