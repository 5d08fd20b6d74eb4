"""The few designs of the conformance suite. Each packs many small, independent circuits."""

from dataclasses import replace
from functools import cache

from hwdsl import ir
from hwdsl.ir import Aggregate, Direction, Kind, Op, Scalar
from hwdsl.ir.ops import ARITHMETIC, BITWISE, COMPARISONS, SHIFTS
from tests.support.modules import Sketch

OP_WIDTHS = (1, 7, 32, 64, 65, 200)
BINARY_OPS = [op for op in Op if op in ARITHMETIC | BITWISE - {Op.NOT} | COMPARISONS | SHIFTS]
AWKWARD_TEXT = '%d\\ "*/" é'
LIGHT = Scalar(2, Kind.ENUM, "Light", (("RED", 0), ("GREEN", 1), ("AMBER", 2)))
POINT = Aggregate("product", (("x", Scalar(4, Kind.UINT)), ("y", Scalar(4, Kind.SINT))))
ROW = Aggregate("array", tuple((str(index), Scalar(8, Kind.SINT)) for index in range(3)))
PAIR = Aggregate("tuple", (("0", ROW), ("1", POINT)))
LINK = Aggregate("product", (("valid", Scalar(1, Kind.BIT)), ("ready", Scalar(1, Kind.BIT))))


def _shaped(module, **shapes):
    """The module with its ports, which a Sketch makes UInt, given these shapes."""
    scalars = {leaf: scalar for pair in shapes.items() for leaf, scalar in ir.leaves(*pair)}
    ports = tuple(replace(port, shape=scalars.get(port.name, port.shape)) for port in module.ports)
    bundles = {name: shape for name, shape in shapes.items() if isinstance(shape, Aggregate)}
    shaped = replace(module, ports=ports, bundles=bundles)
    ir.verify(shaped)
    return shaped


def _counter(s, name, width, clock=None, by=None, **options):
    state = s.source(Op.STATE, width)
    return s.register(
        name, state, s.binary(Op.ADD, state, by or s.const(width, 1)), clock, **options
    )


@cache
def operators():
    """For each width `w`: inputs `a{w}` and `b{w}`, and an output `{op}{w}` for each op."""
    s, outputs = Sketch("Operators"), {}
    for width in OP_WIDTHS:
        a, b = s.port(f"a{width}", width), s.port(f"b{width}", width)
        results = {op.name: s.binary(op, a, b) for op in BINARY_OPS} | {
            "NOT": s.not_(a),
            "PARITY": s.make(Op.PARITY, 1, (a,)),
            "MUX": s.mux(s.slice(b, 0, 1), a, b),
            "CONCAT": s.concat([a, b]),
            "SLICE": s.slice(a, width // 2, width - width // 2),
            "SEXT": s.resize(a, width + 40, signed=True),
        }
        outputs |= {f"{name}{width}": node for name, node in results.items()}
    return s.done(**outputs)


def _store():
    """`small` has 5 bytes, the first three given; `wide` has 4 words of two 50-bit lanes."""
    s = Sketch("Store")
    clock, address, data, lanes = (
        s.port("CLK"),
        s.port("at", 3),
        s.port("data", 50),
        s.port("we", 2),
    )
    low, high = s.slice(lanes, 0, 1), s.slice(lanes, 1, 1)
    small, wide = s.source(Op.ARRAY, 8, 5), s.source(Op.ARRAY, 100, 4)
    byte = s.slice(data, 0, 8)
    both = (
        ir.WritePort(clock, low, address, byte),
        ir.WritePort(clock, high, address, s.not_(byte)),
    )
    halves = (ir.WritePort(clock, low, address, data), ir.WritePort(clock, high, address, data, 50))
    s.cells.append(ir.Memory("small", Scalar(8, Kind.UINT), small, both, (10, 20, 30)))
    s.cells.append(ir.Memory("wide", Scalar(100, Kind.UINT), wide, halves))
    points = s.source(Op.ARRAY, 8, 2)
    s.cells.append(ir.Memory("points", POINT, points))
    word = s.read(small, address)
    s.signals["doubled"] = ir.Signal(Scalar(8, Kind.UINT), (s.binary(Op.ADD, word, word),))
    unlucky = s.binary(Op.EQ, data, s.const(50, 0xBAD))
    s.cells.append(ir.Assertion(s.not_(unlucky), "bad data", clock, loc=ir.Location("store.py", 7)))
    return s.done(
        byte=word,
        late=s.delay("held", word),
        word=s.read(wide, address),
        point=s.read(points, address),
    )


@cache
def machine():
    """One clock: counters, memories in the instance `store`, typed ports, assertions and lines."""
    s = Sketch("Machine")
    clock, reset, enable = s.port("CLK"), s.port("RESET"), s.port("CE")
    count = _counter(s, "counter", 8, init=5, enable=enable, reset=reset)
    total = _counter(
        s, "accumulator", 130, by=s.port("addend", 130), reset=s.not_(s.port("RESETN"))
    )
    ticks = _counter(s, "uptime", 32)
    done = s.binary(Op.EQ, count, s.const(8, 200))
    s.signals["finished"] = ir.Signal(Scalar(1, Kind.BIT), (done,))
    store = s.instance(
        "store",
        _store(),
        CLK=clock,
        at=s.port("at", 3),
        data=s.port("data", 50),
        we=s.port("we", 2),
    )

    row = [s.port(f"row_{index}", 8) for index in range(3)]
    x, y = s.port("p_x", 4), s.port("p_y", 4)
    s.signals["last"] = ir.Signal(POINT, (s.delay("last_x", x), s.delay("last_y", y)))
    del s.signals["last_x"], s.signals["last_y"]
    typed = {f"pair_0_{index}": node for index, node in enumerate(reversed(row))}
    typed |= {"pair_1_x": y, "pair_1_y": x, "link_ready": s.not_(s.port("link_valid"))}
    typed |= {"negated": s.binary(Op.SUB, s.const(64, 0), s.port("number", 64))}
    typed |= {"shown": s.delay("lamp", s.port("light", 2))}
    s.signals["lamp"] = ir.Signal(LIGHT, s.signals["lamp"].nodes)
    s.ports["nothing"] = ir.Port("nothing", Direction.INPUT, Scalar(0))

    limit = s.port("limit", 8)
    reached = s.and_(s.nonzero(limit), s.binary(Op.EQ, count, limit))
    s.cells.append(ir.Assertion(s.not_(reached), AWKWARD_TEXT, clock, loc=ir.Location("top.py", 3)))
    s.cells.append(ir.Assertion(s.not_(s.port("alarm")), "alarm", None))
    values, formats = (count, row[0], total, x, row[1]), ("d", "s", "x", "b", "c")
    texts = ("", " ", " ", " ", " ", AWKWARD_TEXT)
    s.cells.append(ir.Display(clock, s.port("say"), texts, values, formats))
    return _shaped(
        s.done(count=count, total=total, ticks=ticks, done=done, **store, **typed),
        CE=Scalar(1, Kind.ENABLE),
        row=ROW,
        p=POINT,
        pair=PAIR,
        link=LINK,
        number=Scalar(64, Kind.SINT),
        negated=Scalar(64, Kind.SINT),
        light=LIGHT,
        shown=LIGHT,
    )


@cache
def clocking():
    """Two clocks, and a counter on each kind of clock and reset that can be made from them."""
    s = Sketch("Clocking")
    clock, second = s.port("CLK"), s.port("CLK2")
    low = s.not_(clock)
    fast, other = _counter(s, "r_fast", 8), _counter(s, "r_other", 8, second)

    def gated(enable):
        return s.and_(clock, s.make(Op.LATCH, 1, (low, enable)))

    ripple, stage = [], clock
    for index in range(4):
        ripple.append(_counter(s, f"stage{index}", 1, stage))
        stage = s.not_(ripple[-1])
    # Each reads the other, on its own clock: they swap only if both see old values.
    left, right = s.source(Op.STATE, 4), s.source(Op.STATE, 4)
    s.register("r_left", left, right, clock, init=1)
    s.register("r_right", right, left, second, init=2)
    at_once = {"async_reset": True, "init": 9}
    wrap = s.delay("wrap", s.binary(Op.EQ, s.slice(fast, 0, 2), s.const(2, 2)))
    module = s.done(
        fast=fast,
        other=other,
        falls=_counter(s, "r_falls", 8, low),
        late=s.delay("r_late", fast, low),
        gated=_counter(s, "r_gated", 8, gated(s.port("gate"))),
        self_gated=_counter(s, "r_self_gated", 8, gated(s.slice(fast, 0, 1))),
        ripple=s.concat(ripple),
        left=left,
        right=right,
        cleared=_counter(s, "r_cleared", 8, reset=s.port("ASYNCRESET"), **at_once),
        cleared_n=_counter(s, "r_cleared_n", 8, reset=s.not_(s.port("ARSTN")), **at_once),
        wrapped=_counter(s, "r_wrapped", 8, low, reset=wrap, async_reset=True),
        latched=s.make(Op.LATCH, 8, (s.port("open"), s.port("d", 8))),
    )
    return _shaped(module, ARSTN=Scalar(1, Kind.ASYNCRESETN))
