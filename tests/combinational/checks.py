"""Runs one program twice, as a circuit and as plain Python on ints, and compares the two.

A program is a function, or a class whose `__init__` takes `reg`, which makes an 8-bit register for
the circuit and is an int for Python. A parameter's name gives its type, and the result has 8 bits.
"""

import inspect
import itertools
import linecache
import random

import pytest

import hwdsl as m
from hwdsl.ir import module_of

Byte = m.UInt[8]
INPUTS = {
    **dict.fromkeys("abc", (m.Bit, (False, True))),
    **dict.fromkeys("ij", (m.UInt[2], (0, 1, 2, 3))),
    **dict.fromkeys("xy", (Byte, (0, 1, 3, 6, 13))),
}
CYCLES = 24


def simulate(circuit):
    return m.Simulator(circuit, backend="interp")


def ports(circuit):
    return [port.name for port in module_of(circuit).ports]


def _input_names(program):
    if isinstance(program, type):
        return list(inspect.signature(program.__call__).parameters)[1:]
    return list(inspect.signature(program).parameters)


def _register(init=0):
    return m.Register(Byte, init=init)()


def circuit_of(program):
    annotations = {name: INPUTS[name][0] for name in _input_names(program)} | {"return": Byte}
    if isinstance(program, type):
        return m.sequential2(program, annotations=annotations)(_register)
    return m.combinational2(program, annotations=annotations).circuit_definition


def _compare(program, circuit):
    names = _input_names(program)
    rows = list(itertools.product(*(INPUTS[name][1] for name in names)))
    model = program
    if isinstance(program, type):
        model, rows = program(lambda init=0: init), random.Random(1).choices(rows, k=CYCLES)
    sim = simulate(circuit)
    for row in rows:
        inputs = dict(zip(names, row, strict=True))
        got, expected = sim(**inputs), model(**inputs) % 256
        assert got == expected, f"with {inputs} the circuit gives {got}, and Python {expected}"


def agrees(program):
    """The circuit must give what Python gives."""
    _compare(program, circuit_of(program))


def marked_lines(error):
    """For each place that an error names, whether its line ends in `# here`."""
    places = dict.fromkeys((place.file, place.line) for place in error.where)
    return [linecache.getline(*place).rstrip().endswith("# here") for place in places]


def check_error(error, *phrases):
    """The error names a line marked `# here`, as file:line, and says each of the phrases."""
    assert any(marked_lines(error)), str(error)
    for phrase in (*phrases, *(f".py:{place.line}" for place in error.where)):
        assert phrase in str(error)


def refused(kind, *phrases):
    def check(program):
        with pytest.raises(kind) as caught:
            circuit_of(program)
        check_error(caught.value, *phrases)

    return check


def program(check):
    """Makes a test of a function whose body is the program."""
    return lambda body: lambda: check(body)


like_python = program(agrees)
