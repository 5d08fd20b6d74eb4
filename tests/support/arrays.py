"""Rows of copies of one random module, each fed by its neighbours."""

import random

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Op, Port, Scalar
from tests.support.netlists import NARROW, random_module


def random_row(seed, copies=21, **recipe):
    """Each input of the copies is shared, constant, or a register behind a neighbour's output."""
    rng, build = random.Random(seed), ir.Builder()
    tile = random_module(seed, **{"ops": 25, "registers": 4, "widths": NARROW, **recipe})
    ports = [port for port in tile.ports if port.direction is Direction.INPUT]
    shared = {port.name: build.input(port.name, port.width) for port in ports}
    results = [
        {name: build.source(Op.RESULT, node.width) for name, node in tile.outputs.items()}
        for _ in range(copies)
    ]
    inputs, cells = [dict(shared) for _ in range(copies)], []
    for port in ports:
        style = rng.choice(["shared", "constant", -1, 1, -4]) if port.name[0] == "i" else "shared"
        output = rng.choice(list(tile.outputs))
        for index in range(copies):
            if style == "constant":
                inputs[index][port.name] = build.const(port.width, rng.getrandbits(port.width))
            elif style != "shared" and 0 <= index + style < copies:
                value = build.resize(results[index + style][output], port.width)
                inputs[index][port.name] = state = build.source(Op.STATE, port.width)
                name, init = f"tile_{index}.{port.name}_q", build.const(port.width, index)
                cells.append(ir.Register(name, port.shape, state, value, shared["CLK"], init))
    cells += [ir.Instance(f"tile_{i}", tile, inputs[i], results[i]) for i in range(copies)]
    outputs = results[-1]
    ports += [Port(n, Direction.OUTPUT, Scalar(o.width, Kind.UINT)) for n, o in outputs.items()]
    module = build.finish(ir.Module("Row", tuple(ports), outputs=outputs, cells=tuple(cells)))
    ir.verify(module)
    return module
