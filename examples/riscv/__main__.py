"""Runs a program and prints what it sends: python -m examples.riscv hello"""

import argparse
import sys

import hwdsl as m
from examples.riscv.assembler import AssemblyError, load
from examples.riscv.terminal import Terminal, printed


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m examples.riscv", description=__doc__)
    parser.add_argument("program", help="an assembly file, or the name of one in programs/")
    parser.add_argument("--cycles", type=int, default=1_000_000, help="give up after this many")
    arguments = parser.parse_args(argv)
    try:
        sim = m.Simulator(Terminal(load(arguments.program)))
        for byte in printed(sim, arguments.cycles):
            sys.stdout.buffer.write(bytes([byte]))
            sys.stdout.flush()
    except (AssemblyError, OSError, UnicodeError, m.HardwareError, TimeoutError) as error:
        sys.exit(str(error))
    output = sim.peek("system.result")
    print(f"stopped after {sim.cycle} cycles, with output {output:#010x}", file=sys.stderr)


if __name__ == "__main__":
    main()
