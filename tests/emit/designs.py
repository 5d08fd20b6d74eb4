"""Random modules aimed at the Verilog writer: signs, state names, and trees of muxes."""

import random
from dataclasses import replace

from hwdsl import ir
from hwdsl.interp import TwoState, Walker
from hwdsl.ir import Kind, Op, Scalar
from hwdsl.ir.clocking import initial_inputs
from hwdsl.passes import fold, for_simulation
from tests.support.modules import Sketch
from tests.support.netlists import clocks_of, random_stimulus

STATE = Scalar(3, Kind.ENUM, "State", (("IDLE", 0), ("RUN", 1), ("wire", 2), ("DONE", 5)))


def half_signed(top, seed):
    """The same circuit, folded, with half of its ports, registers and signals declared SInt."""
    rng = random.Random(seed)

    def dressed(part):
        if isinstance(part, ir.Port | ir.Register | ir.Signal) and part.shape.kind is Kind.UINT:
            kind = rng.choice([Kind.UINT, Kind.BITS, Kind.SINT, Kind.SINT])
            return replace(part, shape=replace(part.shape, kind=kind))
        return part

    def dress(module):
        module = replace(
            module,
            ports=tuple(map(dressed, module.ports)),
            cells=tuple(map(dressed, module.cells)),
            signals={name: dressed(signal) for name, signal in module.signals.items()},
        )
        return fold(module)

    return ir.map_hierarchy(top, dress)


def random_machine(seed):
    """Registers whose next values are what nested `if` and `match` statements would make."""
    rng, build = random.Random(seed), Sketch("Machine")
    states = [build.source(Op.STATE, 3) for _ in range(5)]
    data = [build.port(name, 3) for name in "abc"]
    flags = [build.port(name) for name in "pqr"]

    def value():
        a, b = rng.choices(states + data, k=2)
        return rng.choice([a, build.const(3, rng.randrange(8)), build.binary(Op.ADD, a, b)])

    def equals(subject):
        test = build.binary(Op.EQ, subject, build.const(3, rng.randrange(8)))
        return build.or_(test, equals(subject)) if rng.random() < 0.2 else test

    def run(values, depth):
        values = list(values)
        for _ in range(rng.randint(1, 2)):
            if not depth or rng.random() < 0.3:
                values[rng.randrange(len(values))] = value()
                continue
            subject = rng.choice([states[0], data[0], None, None])
            merged = run(values, depth - 1) if rng.random() < 0.5 else values
            for _ in range(rng.randint(1, 4 if subject else 2)):
                test = equals(subject) if subject else rng.choice(flags)
                test = build.not_(test) if rng.random() < 0.15 else test
                pairs = zip(run(values, depth - 1), merged, strict=True)
                merged = [a if a is b else build.mux(test, a, b) for a, b in pairs]
            values = merged
        return values

    for index, (state, following) in enumerate(zip(states, run(states, 3), strict=True)):
        enable = rng.choice([None, None, flags[0]])
        build.register(f"r{index}", state, following, reset=build.port("RESET"), enable=enable)
    build.cells[0] = replace(build.cells[0], shape=STATE)
    outputs = {f"o{index}": state for index, state in enumerate(states)}
    for index in range(4):
        flag = rng.choice(flags)
        for _ in range(4):
            arms = rng.sample([flag, build.const(1, rng.random() < 0.2)], 2)
            flag = build.mux(rng.choice([equals(data[0]), equals(data[0]), flags[1]]), *arms)
        outputs[f"flag{index}"] = flag
    return build.done(**outputs)


def side_by_side(modules):
    """One design of many, so that one run of a simulator tests them all."""
    build, outputs = Sketch("All"), {}
    for index, module in enumerate(modules):
        inputs = {}
        for port in module.ports:
            if port.direction is ir.Direction.INPUT:
                is_data = port.shape.kind in (Kind.UINT, Kind.BITS, Kind.SINT)
                name = f"{port.name}_{index}" if is_data else port.name
                inputs[port.name] = build.port(name, port.width)
                build.ports[name] = replace(port, name=name)
        results = build.instance(f"u{index}", module, **inputs)
        outputs |= {f"{name}_{index}": node for name, node in results.items()}
    return build.done(**outputs)


def expected_rows(module, seed, cycles):
    """Random inputs, with the outputs that the interpreter gives before each step."""
    flat = for_simulation(module)
    walker = Walker(flat, TwoState(), initial_inputs(module))
    for row in random_stimulus(module, seed, cycles):
        walker.poke(row)
        yield row, {name: walker.value(node) for name, node in flat.outputs.items()}
        walker.step(clocks_of(module))
