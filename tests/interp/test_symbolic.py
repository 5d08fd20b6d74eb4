"""The symbolic semantics means what the two-state one does."""

import random
import signal
import sys

import pytest

from hwdsl import ir, passes
from hwdsl.interp import TwoState, Walker
from hwdsl.interp.symbolic import Symbolic
from hwdsl.ir import Op
from hwdsl.ir.clocking import initial_inputs
from hwdsl.ir.errors import KindError, ToolError
from hwdsl.ir.ops import SHIFTS
from tests.support.modules import Sketch
from tests.support.netlists import OPS, clocks_of, everything, random_stimulus, random_value


def nodes_of(op, width):
    build = ir.Builder()
    a, b = build.input("a", width), build.input("b", width)
    if op in SHIFTS:
        return [build.binary(op, a, build.input("n", bits)) for bits in (1, width, width + 3)]
    special = {
        Op.NOT: (width, (a,)),
        Op.PARITY: (1, (a,)),
        Op.MUX: (width, (build.input("s", 1), a, b)),
        Op.CONCAT: (2 * width + 1, (a, build.input("s", 1), b)),
        Op.SLICE: ((width + 1) // 2, (a,), width // 2),
        Op.SEXT: (width + 2, (a,)),
    }
    return [build.make(op, *special[op]) if op in special else build.binary(op, a, b)]


@pytest.mark.parametrize("op", OPS)
def test_each_op_agrees_with_its_meaning(op):
    rng, symbolic, meaning = random.Random(0), Symbolic(), ir.Meaning()
    value = symbolic.solve()
    for node in (node for width in (1, 3, 8, 65) for node in nodes_of(op, width)):
        for _ in range(60):
            operands = [random_value(rng, arg.width) for arg in node.args]
            terms = map(symbolic.from_int, operands, (arg.width for arg in node.args))
            # The op's own method, since `operation` would hand constants to `meaning`.
            formula = getattr(symbolic, op.value)(node, *terms)
            assert value(formula) == getattr(meaning, op.value)(node, *operands), operands


@pytest.mark.parametrize("seed", range(6))
def test_a_run_on_variables_that_are_then_fixed_equals_a_run_on_ints(seed):
    flat = passes.for_simulation(everything(seed, ops=20, depth=0, widths=(1, 3, 8)))
    symbolic, idle = Symbolic(), initial_inputs(flat)
    widths = {port.name: port.width for port in flat.ports}
    start = {name: symbolic.from_int(level, widths[name]) for name, level in idle.items()}
    formulas, ints = Walker(flat, symbolic, start), Walker(flat, TwoState(), idle)
    fixed, pairs = [], []
    for row in random_stimulus(flat, seed, 6):
        variables = {name: symbolic.variable(widths[name]) for name in row}
        for name, variable in variables.items():
            fixed.append(
                symbolic.apply("BV_COMP", variable, symbolic.from_int(row[name], widths[name]))
            )
        for walker, inputs in ((formulas, variables), (ints, row)):
            walker.poke(inputs)
            walker.step(clocks_of(flat))
        pairs += ((formulas.value(node), ints.value(node)) for node in flat.outputs.values())
    value = symbolic.solve(*fixed)
    assert [value(formula) for formula, _ in pairs] == [wanted for _, wanted in pairs]


def test_the_solver_finds_the_input_that_fails_an_assertion():
    build = Sketch()
    triple = build.binary(Op.MUL, build.port("x", 8), build.const(8, 3))
    build.cells.append(
        ir.Assertion(build.nonzero(build.binary(Op.XOR, triple, build.const(8, 1))), "")
    )
    symbolic = Symbolic()
    x = symbolic.variable(8)
    Walker(build.done(), symbolic, {"x": x}).check()
    ((_, fails),) = symbolic.failures
    assert symbolic.solve(fails)(x) == pow(3, -1, 256)
    assert symbolic.solve(fails, symbolic.less(x, symbolic.from_int(100, 8))) is None
    with pytest.raises(KindError, match="depends on a variable"):
        symbolic.to_int(x)


def factors_of_a_prime(symbolic):
    a, b = (symbolic.joined([symbolic.variable(64), symbolic.from_int(0, 64)]) for _ in "ab")
    product = symbolic.apply("BV_MUL", a, b)
    return symbolic.apply("BV_COMP", product, symbolic.from_int(2**127 - 1, 128))


def test_a_hard_question_stops_at_its_time_limit():
    symbolic = Symbolic()
    with pytest.raises(TimeoutError):
        symbolic.solve(factors_of_a_prime(symbolic), timeout=0.1)


def test_ctrl_c_stops_the_solver():
    symbolic = Symbolic()
    question = factors_of_a_prime(symbolic)
    on_interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    on_alarm = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            symbolic.solve(question, timeout=20)
    finally:
        signal.signal(signal.SIGALRM, on_alarm)
        signal.signal(signal.SIGINT, on_interrupt)


def test_a_missing_solver_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "bitwuzla", None)
    with pytest.raises(ToolError, match=r"pip install 'hwdsl\[verify\]'"):
        Symbolic()
