"""Every fixed-point operation, on every value of small formats, against Fraction."""

import functools
import itertools
from fractions import Fraction

import numpy as np
import pytest

import hwdsl as m
from tests.support import fixed
from tests.support.fixed import narrowed, numbers, type_of
from tests.support.language import wired

FORMATS = [(True, 2, 2), (True, 1, 3), (False, 3, 1), (False, 0, 4)]
TARGETS = [(True, 1, 1), (True, 3, 0), (False, 1, 1), (False, 0, 3), (True, 1, 4)]
CONSTANTS = [3, -2, Fraction(-3, 8), 0.5]
PAIRS = list(itertools.product(range(len(FORMATS)), repeat=2))
MODES = list(itertools.product(fixed.ROUNDINGS, fixed.OVERFLOWS))


def results(a, b, narrow, shift, constant):
    """`a` and `b` have a number of each format."""
    found = {}
    for name, function in fixed.BINARY.items():
        found |= {f"{name}_{i}_{j}": function(a[i], b[j]) for i, j in PAIRS}
        for k, each in enumerate(map(constant, CONSTANTS)):
            found[f"{name}_right{k}"] = function(a[k], each)
            found[f"{name}_left{k}"] = function(each, a[k])
    for i, x in enumerate(a):
        found |= {f"{name}_{i}": function(x) for name, function in fixed.UNARY.items()}
        found |= {f"shift{by + 5}_{i}": shift(x, by) for by in (-5, -1, 0, 1, 5)}
        for (t, target), (rounding, overflow) in itertools.product(enumerate(TARGETS), MODES):
            found[f"{rounding}_{overflow}_{i}_{t}"] = narrow(x, target, rounding, overflow)
    for rounding, overflow in MODES:
        exact = a[0] * b[2] - a[3] + b[1]
        found[f"chain_{rounding}_{overflow}"] = narrow(exact, (True, 3, 1), rounding, overflow)
    return found


@functools.cache
def every_operation():
    def narrow(x, target, rounding, overflow):
        return x.to(type_of(target), rounding=rounding, overflow=overflow)

    def outputs(**ports):
        a, b = ([ports[f"{side}{i}"] for i in range(len(FORMATS))] for side in "ab")
        return results(a, b, narrow, lambda x, by: x << by if by > 0 else x >> -by, lambda c: c)

    inputs = {f"{side}{i}": type_of(each) for side in "ab" for i, each in enumerate(FORMATS)}
    return wired(outputs, **inputs)


@functools.cache
def every_case():
    columns = list(zip(*map(numbers, FORMATS), strict=True))
    rows = list(itertools.product(columns, repeat=2))
    inputs = {
        f"{side}{i}": [row[s][i] for row in rows]
        for s, side in enumerate("ab")
        for i in range(len(FORMATS))
    }
    narrow = functools.cache(narrowed)
    found = [results(*row, narrow, lambda x, by: x * Fraction(2) ** by, Fraction) for row in rows]
    return inputs, {name: [each[name] for each in found] for name in found[0]}


def test_every_operation_on_every_value_agrees_with_fraction(simulator):
    inputs, expected = every_case()
    outputs = simulator(every_operation(), history=0).run(**inputs)
    assert [name for name in expected if outputs[name].tolist() != expected[name]] == []


Q, Wide = m.SFixed[2, 2], m.SFixed[30, 50]


class Point(m.Product):
    x = Q
    y = m.UFixed[0, 3]


class Store(m.Generator2):
    def __init__(self):
        self.total = m.Register(Wide, init=-0.75)()
        self.table = m.Memory(4, Q, init=[1, -0.25, Fraction(3, 2)])()

    def __call__(self, p: Point, at: m.UInt[2], pair: m.Array[2, Q]) -> tuple[Q, Wide, Point]:
        old = self.table[at]
        self.table[at] = p.x if p.y > 0.5 else pair[1]
        self.total = (self.total + (old * p.y >> 45)).to(Wide, overflow="wrap")
        return old, self.total, Point(x=min(pair), y=p.y)


@pytest.mark.own_design
def test_registers_memories_and_aggregates_hold_numbers(simulator):
    sim = simulator(Store())
    total = Fraction(-3, 4) + Fraction(-1, 4) * Fraction(5, 8) / 2**45
    got = sim({"x": -2, "y": 0.625}, 1, [1.75, -1])
    assert got == (-0.25, total, {"x": -1, "y": 0.625})
    assert {type(each) for each in (*got[:2], *got[2].values())} == {Fraction}
    assert sim.dump("table") == [1, -2, 1.5, 0]
    sim.load("table", [1, 0, 1])
    sim.load("table", np.array([-1.25]), start=3)
    rows = sim.run(at=[0, 3, 0], p_y=0, pair=np.array([[0, 0.5], [1, 1], [-2, 0.25]]))
    assert rows["O0"].tolist() == [1, -1.25, 0.5]
    sim.expect(total=total)
