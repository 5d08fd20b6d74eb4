"""Every folding rule is proved, for all inputs, at several widths.

Each op is tried on every choice of operands from a pool that has all the forms the rules look for.
Tracing shows that this reaches every line of every rule.
"""

import inspect
import itertools
import sys

import pytest

from hwdsl import ir, passes
from hwdsl.interp.symbolic import Symbolic
from hwdsl.ir import Op
from hwdsl.ir.ops import ARITHMETIC, BITWISE, COMPARISONS, SHIFTS

fold = sys.modules["hwdsl.passes.fold"]


def operands(build, width):
    x, y, s = build.input("x", width), build.input("y", width), build.input("s", 1)
    half = 1 << (width - 1)
    constants = [build.const(width, n) for n in (0, 1, -1, half, half - 1, width)]
    selects = [s, build.not_(s)] if width == 1 else []
    return list(dict.fromkeys([x, y, build.not_(x), build.mux(s, x, y), *selects, *constants]))


def cases(build, width):
    """Ops, as (op, width, operands, attr)."""
    pool, s = operands(build, width), build.input("s", 1)
    for a, b in itertools.product(pool, repeat=2):
        for op in (BITWISE | ARITHMETIC | SHIFTS | COMPARISONS) - {Op.NOT}:
            yield op, 1 if op in COMPARISONS else width, (a, b), None
        for select in (s, build.not_(s), build.const(1, 0), build.const(1, 1)):
            yield Op.MUX, width, (select, a, b), None
    array = build.source(Op.ARRAY, 4, width)
    for a in pool:
        yield Op.NOT, width, (a,), None
        yield Op.PARITY, 1, (a,), None
        yield Op.SEXT, width + 3, (build.resize(a, width + 1, signed=True),), None
        yield Op.READ, 4, (array, a), None
    w, z = build.input("w", 6), build.input("z", 2)
    pair = build.concat([z, build.const(2, 1), s])
    parts = [z, pair, build.const(2, 2), *(build.slice(w, low, 2) for low in (0, 2, 4))]
    for args in itertools.product(parts, repeat=3) if width == 1 else ():
        yield Op.CONCAT, sum(arg.width for arg in args), args, None
    many = build.concat([s, build.not_(s)] * 40)
    yield Op.SLICE, 70, (many,), 3
    yield Op.CONCAT, 82, (many, z), None
    for a in (pair, build.slice(w, 1, 4), build.resize(z, 6, True), build.concat([many, pair])):
        for low in range(max(0, a.width - 8), a.width - width + 1):
            yield Op.SLICE, width, (a,), low
        yield Op.SLICE, a.width, (a,), 0


def wrong_rules(width):
    build, symbolic, terms, wrong = passes.FoldingBuilder(), Symbolic(), {}, []

    def term(node):
        if node not in terms:
            if node.op is Op.ARRAY:
                terms[node] = symbolic.unknown_array(ir.Memory("", ir.Scalar(4), node))
            elif node.op is Op.INPUT:
                terms[node] = symbolic.variable(node.width)
            else:
                terms[node] = getattr(symbolic, node.op.value)(node, *map(term, node.args))
        return terms[node]

    for op, bits, args, attr in cases(build, width):
        plain, folded = ir.Node(op, bits, args, attr), build.make(op, bits, args, attr)
        if (folded.op, folded.args, folded.attr) != (op, args, attr):
            equal = symbolic.apply("BV_COMP", term(plain), term(folded))
            if symbolic.solve(symbolic.apply("BV_NOT", equal)):
                wrong.append((plain, args, folded))
    return wrong


@pytest.mark.parametrize("width", [1, 2, 5, 65])
def test_each_rule_keeps_the_meaning(width):
    assert wrong_rules(width) == []


def test_a_wrong_rule_is_found(monkeypatch):
    monkeypatch.setitem(fold._RULES, Op.ASHR, fold._logical_shift)
    assert {plain.op for plain, _, _ in wrong_rules(2)} == {Op.ASHR}


def test_the_cases_reach_every_line_of_every_rule():
    reached = set()

    def trace(frame, event, _):
        if frame.f_code.co_filename == fold.__file__:
            reached.add(frame.f_lineno)
            return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        for width in (1, 2):
            build = passes.FoldingBuilder()
            for case in cases(build, width):
                build.make(*case)
    finally:
        sys.settrace(before)
    helpers = [f for name, f in vars(fold).items() if name[0] == "_" and inspect.isfunction(f)]
    assert set(fold._RULES.values()) <= set(helpers)
    lines = {line for f in helpers for _, _, line in f.__code__.co_lines() if line}
    assert sorted(lines - reached) == [], "add a case that reaches these lines of fold.py"
