"""Many small circuits in one design, each checked against a Python model on random inputs.

A model is called once a cycle with the inputs by name, and gives the outputs in port order, with
None for one that means nothing in that cycle.
"""

import random
from collections import deque

import hwdsl as m
from hwdsl.ir import Direction, Kind, module_of
from hwdsl.ir.shape import ACTIVE_LOW_KINDS, RESET_KINDS


def _ports(circuit, direction):
    ports = module_of(circuit).ports
    return [each for each in ports if each.direction is direction and each.name != "CLK"]


def side_by_side(circuits):
    """One circuit with every port of `circuits` as NAME_PORT, and one clock for them all."""

    class SideBySide(m.Generator2):
        def __init__(self):
            self.io = m.ClockIO()
            for name, circuit in circuits.items():
                part = circuit(name=name)
                for port in _ports(circuit, Direction.INPUT):
                    self.io += m.IO(**{f"{name}_{port.name}": m.In(type(part[port.name]))})
                    part[port.name] @= self.io[f"{name}_{port.name}"]
                for port in _ports(circuit, Direction.OUTPUT):
                    self.io += m.IO(**{f"{name}_{port.name}": m.Out(type(part[port.name]))})
                    self.io[f"{name}_{port.name}"] @= part[port.name]

    return SideBySide()


def _column(draw, port, cycles):
    if port.shape.kind in RESET_KINDS:
        active = [cycle > cycles // 2 and draw.random() < 0.1 for cycle in range(cycles)]
        return [int(each != (port.shape.kind in ACTIVE_LOW_KINDS)) for each in active]
    if port.width == 1:
        # Long spells of mostly high and mostly low, so that queues fill and drain.
        odds = [draw.choice([0.1, 0.5, 0.9]) for _ in range(cycles // 32 + 1)]
        return [int(draw.random() < odds[cycle // 32]) for cycle in range(cycles)]
    least = -(2**port.width // 2) if port.shape.kind is Kind.SINT else 0
    return [least + draw.getrandbits(port.width) for _ in range(cycles)]


def check_pieces(sim, pieces, cycles):
    """`pieces` has a circuit and a new model for each name; `sim` runs them side by side."""
    stimulus = {
        name: {
            port.name: _column(random.Random(name + port.name), port, cycles)
            for port in _ports(circuit, Direction.INPUT)
        }
        for name, (circuit, _) in pieces.items()
    }
    flat = {f"{name}_{port}": rows for name in pieces for port, rows in stimulus[name].items()}
    results = {name: rows.tolist() for name, rows in sim.run(cycles, **flat).items()}
    for name, (circuit, model) in pieces.items():
        outputs = [port.name for port in _ports(circuit, Direction.OUTPUT)]
        for cycle in range(cycles):
            inputs = {port: rows[cycle] for port, rows in stimulus[name].items()}
            for port, expected in zip(outputs, model(**inputs), strict=True):
                got = results[f"{name}_{port}"][cycle]
                assert expected in (None, got), f"{name}.{port} is {got}: cycle {cycle}, {inputs}"


def check_alone(circuit, model, cycles=160):
    sim = m.Simulator(side_by_side({"dut": circuit}), backend="interp", history=0)
    check_pieces(sim, {"dut": (circuit, model)}, cycles)


class QueueModel:
    def __init__(self, depth, read_latency=0, almost_full=None, almost_empty=None):
        self.words, self.late = deque(), deque([None] * read_latency)
        self.depth, self.almost_full, self.almost_empty = depth, almost_full, almost_empty

    def __call__(self, I, wr_en, rd_en, RESET=0):
        count = len(self.words)
        self.late.append(self.words[0] if count else None)
        outputs = [self.late.popleft(), count == self.depth, count == 0]
        if self.almost_full is not None:
            outputs.append(count >= self.almost_full)
        if self.almost_empty is not None:
            outputs.append(count <= self.almost_empty)
        if rd_en and count:
            self.words.popleft()
        if wr_en and count < self.depth:
            self.words.append(I)
        if RESET:
            self.words.clear()
        return outputs


class RegisterModel:
    def __init__(self, init, reset_priority=True):
        self.value = self.init = init
        self.reset_priority = reset_priority

    def __call__(self, I, CE=1, RESET=0, RESETN=1, ASYNCRESET=0, ASYNCRESETN=1):
        at_once = ASYNCRESET or not ASYNCRESETN
        at_edge = (RESET or not RESETN) and (self.reset_priority or CE)
        shown = self.init if at_once else self.value
        self.value = self.init if at_once or at_edge else I if CE else self.value
        return [shown]


class MemoryModel:
    """For `Memory` with no suffixes on its ports' names, and for `MultiportMemory`."""

    def __init__(self, height, read_latency=0, init=(), readers=("",), lane_width=None):
        self.words = [*init, *[0] * (height - len(init))]
        self.late = {suffix: deque([0] * read_latency) for suffix in readers}
        self.lane_width = lane_width

    def __call__(self, **ports):
        outputs = []
        for suffix, late in self.late.items():
            address = ports.get("RADDR" + suffix, 0)
            word = self.words[address] if address < len(self.words) else 0
            outputs.append(late[0] if late else word)
            if late and ports.get("RE" + suffix, 1):
                late.popleft()
                late.append(word)
        for suffix in sorted(name[2:] for name in ports if name.startswith("WE")):
            address, mask = ports.get("WADDR" + suffix, 0), -1
            if self.lane_width:
                lanes = (k for k in range(64) if ports["WMASK" + suffix] >> k & 1)
                mask = sum(2**self.lane_width - 1 << k * self.lane_width for k in lanes)
            if ports["WE" + suffix] and address < len(self.words):
                self.words[address] = self.words[address] & ~mask | ports["WDATA" + suffix] & mask
        return outputs
