import random
import re
from dataclasses import replace
from typing import NamedTuple

import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.passes import link
from tests.support.netlists import NARROW, random_module, random_stimulus
from tests.support.tools import need

U8 = m.UInt[8]


@m.combinational2
def mix(a: U8, b: U8) -> U8:
    total = a + b
    doubled = total + total
    return (doubled - b) + a


def mix_model(a, b):
    return (3 * a + b) % 256


def stateless(seed, **recipe):
    """Random logic with instances and parameters, which reads every input but the clock."""
    return random_module(seed, registers=0, depth=seed % 3, **recipe)


def outputs_for(circuit, rows, backend="interp"):
    sim, found = m.Simulator(circuit, backend=backend), []
    ports = [p.name for p in ir.module_of(circuit).ports if p.direction is ir.Direction.OUTPUT]
    for row in rows:
        sim.poke(row)
        found.append([sim.peek(name) for name in ports])
        sim.step()
    return found


def register_bits(circuit):
    return sum(each.state.width for each in ir.module_of(circuit).cells_of(ir.Register))


@pytest.mark.parametrize("stages", [1, 2, 4, 7])
def test_outputs_come_that_many_cycles_later(stages):
    piped, rng = m.pipeline(mix, stages), random.Random(stages)
    pairs = [(rng.randrange(256), rng.randrange(256)) for _ in range(30)]
    sim = m.Simulator(piped)
    assert [sim(a, b) for a, b in pairs][stages:] == [mix_model(*each) for each in pairs[:-stages]]
    assert [port.name for port in ir.module_of(piped).ports] == ["a", "b", "O", "CLK"]
    assert piped.latency == stages
    assert piped is m.pipeline(mix, stages)


@pytest.mark.parametrize("seed", range(40))
def test_random_logic_is_the_delayed_original(seed):
    original, stages = stateless(seed, ops=40, fixed_point=seed % 8 == 7), 1 + seed % 5
    piped, rows = m.pipeline(original, stages), random_stimulus(original, seed, 25)
    ir.verify(ir.module_of(piped))
    idle = [dict.fromkeys(rows[0], 0)] * stages
    assert outputs_for(piped, rows) == outputs_for(original, idle + rows)[:-stages]
    assert piped.report.bits == register_bits(piped)


@pytest.mark.parametrize("backend", ["jit", "icarus"])
@pytest.mark.parametrize("seed", range(3))
def test_so_it_is_natively_and_in_verilog(seed, backend):
    if backend == "icarus":
        need("iverilog", "vvp")
    original = stateless(seed, ops=40)
    rows = random_stimulus(original, seed, 25)
    assert (
        outputs_for(m.pipeline(original, 3), rows, backend)[3:] == outputs_for(original, rows)[:-3]
    )


def test_stages_are_balanced():
    report = m.pipeline(mix, 2).report
    assert [stage.delay for stage in report.stages] == [report.uncut_delay / 2] * 2


def test_a_cut_goes_where_the_logic_is_narrow():
    @m.combinational2
    def less(a: m.UInt[32], b: m.UInt[32], c: U8) -> m.UInt[32]:
        return m.zext_to(c * c, 32) + m.zext_to(m.uint(a < b), 32)

    # One bit of `a < b` and 8 of `c` or its square, not `a` and `b`; then the result.
    assert register_bits(m.pipeline(less, 2)) == 9 + 32


def test_wiring_costs_no_registers():
    @m.combinational2
    def spread(a: m.SInt[8], b: U8) -> tuple[m.SInt[64], m.SInt[8], m.SInt[8], U8]:
        return m.sext_to(a, 64), ~a, a >> 3, b & 0x81

    assert register_bits(m.pipeline(spread, 3)) == 3 * (8 + 2)


def test_the_report_names_the_lines_that_are_cut():
    report = m.pipeline(mix, 2).report
    cuts = {cut.name: (cut.bits, cut.where.text) for cut in report.stages[0].cuts}
    assert cuts.keys() == {"a", "b", "doubled"}
    assert cuts["doubled"] == (8, "doubled = total + total")
    assert re.search(r"8  doubled  \S*test_pipeline.py:\d+ +doubled = total", str(report))
    assert report.bottleneck is None


@m.combinational2
def multiply_add(a: U8, b: U8) -> U8:
    product = a * b
    return product + a - b + a


def test_the_report_names_an_op_that_fills_a_stage():
    report = m.pipeline(multiply_add, 4).report
    assert (report.bottleneck.name, report.bottleneck.where.text) == ("mul", "product = a * b")
    assert "More stages cannot help" in str(report)


def test_delays_move_the_cut():
    def first_cut(**delays):
        return m.pipeline(multiply_add, 2, delays=delays).report.stages[0]

    assert "product" in [cut.name for cut in first_cut().cuts]
    quick = first_cut(mul=1, add=1, sub=1)
    assert quick.delay == 2
    assert "product" not in [cut.name for cut in quick.cuts]


class Color(m.Enum):
    RED = 1
    BLUE = 2


class Pixel(m.Product):
    color = Color
    level = m.SInt[6]


class Shaded(NamedTuple):
    pixel: Pixel
    is_red: m.Bit


@m.combinational2
def shade(pixel: Pixel, by: m.SInt[6] = 3):
    return Shaded(Pixel(color=pixel.color, level=pixel.level - by - by), pixel.color == Color.RED)


def test_an_instance_is_called_as_the_original_is():
    class Top(m.Generator2):
        def __init__(self):
            self.shade = m.pipeline(shade, 2)()

        def __call__(self, level: m.SInt[6]) -> m.SInt[6]:
            result = self.shade(Pixel(color=Color.BLUE, level=level))
            return result.pixel.level if result.pixel.color == Color.BLUE else 0

    sim = m.Simulator(Top())
    assert [sim(level) for level in (1, 20, 0, 0)] == [0, 0, -5, 14]


def test_it_holds_in_cycles_with_no_call_and_takes_the_reset_of_its_parent():
    class Top(m.Generator2, reset_type=m.Reset):
        def __init__(self):
            self.mix = m.pipeline(mix, 2)()

        def __call__(self, a: U8, go: m.Bit) -> U8:
            return self.mix(a, 0) if go else 255

    sim = m.Simulator(Top())
    rows = [(1, 1), (9, 0), (2, 1), (9, 0), (3, 1), (4, 1)]
    assert [sim(a, go) for a, go in rows] == [0, 255, 0, 255, 3, 6]
    sim.reset()
    assert [sim(5, 1) for _ in range(3)] == [0, 0, 15]


def test_it_starts_as_if_its_inputs_had_been_idle():
    sim = m.Simulator(m.pipeline(shade, 3))
    sim.poke(pixel_color=Color.BLUE, pixel_level=9, by=1)
    for _ in range(3):
        sim.expect(O0_color=Color.RED, O0_level=0, O1=1)
        sim.step()
    sim.expect(O0_color=Color.BLUE, O0_level=7, O1=0)


def test_a_stream_takes_the_reset_of_its_parent():
    piped = m.pipeline(mix, 1, stream=True)

    class Top(m.Generator2, reset_type=m.AsyncResetN):
        def __init__(self):
            self.io = io = m.IO(I=piped.I, O=piped.O)
            inner = piped()
            inner.I @= io.I
            io.O @= inner.O

    assert [port.name for port in ir.module_of(Top()).ports][-2:] == ["CLK", "ASYNCRESETN"]
    sim = m.Simulator(Top())
    sim.poke(I_valid=1)
    sim.step()
    sim.expect(O_valid=1)
    sim.poke(ASYNCRESETN=0)
    sim.expect(O_valid=0)


def test_a_reset_type_adds_a_reset():
    sim = m.Simulator(m.pipeline(mix, 2, reset_type=m.AsyncResetN))
    assert [sim(1, 1) for _ in range(3)] == [0, 0, 4]
    sim.poke(ASYNCRESETN=0)
    assert sim.peek("O") == 0


def test_fixed_point_ports_keep_their_types():
    @m.combinational2
    def scale(x: m.SFixed[2, 2], y: m.SFixed[2, 2]):
        return x * y + x

    sim = m.Simulator(m.pipeline(scale, 2))
    assert [sim(-1.25, 0.75) for _ in range(3)] == [0, 0, -1.25 * 0.75 - 1.25]


def test_instances_roms_and_parameters():
    class Lookup(m.Circuit):
        io = m.IO(I=m.In(m.UInt[2]), O=m.Out(U8))
        bias = m.Parameter(U8, "BIAS", 1)
        rom = m.Memory(4, U8, read_only=True, init=[10, 20, 30, 40])()
        io.O @= mix(rom[io.I + 1], bias + bias)

    class Top(m.Circuit):
        io = m.IO(I=m.In(m.UInt[2]), O=m.Out(U8)) + m.ClockIO()
        io.O @= m.pipeline(Lookup, 3)(BIAS=2)(io.I)

    sim = m.Simulator(Top)
    assert [sim(I=i) for i in (0, 1, 2, 3, 0, 0, 0)][3:] == [64, 94, 124, 34]


def test_a_named_value_is_that_of_its_stage():
    class Named(m.Circuit):
        io = m.IO(I=m.In(U8), O=m.Out(U8))
        first = io.I + 1
        second = first + io.I
        io.O @= second

    sim = m.Simulator(m.pipeline(Named, 2))
    sim(I=10)
    sim.poke(I=50)
    assert (sim.peek("first"), sim.peek("s1_first"), sim.peek("second")) == (51, 11, 21)


class Checked(m.Generator2):
    def __call__(self, a: U8) -> U8:
        late = a + 1 + a + a
        assert late != 0, "wrapped to zero"
        m.display("late is %d", late)
        return late + a


def test_effects_act_in_the_cycle_of_their_inputs_and_cost_no_registers(capsys):
    @m.combinational2
    def unchecked(a: U8) -> U8:
        return a + 1 + a + a + a

    piped = m.pipeline(Checked(), 4)
    assert register_bits(piped) == register_bits(m.pipeline(unchecked, 4))
    sim = m.Simulator(piped)
    sim(1), sim(2)
    assert capsys.readouterr().out == "late is 4\nlate is 7\n"
    with pytest.raises(AssertionError, match="wrapped to zero"):
        sim(85)


def test_a_stream_checks_and_prints_each_word_once(capsys):
    sim = m.Simulator(m.pipeline(Checked(), 1, stream=True))
    for data, valid, reset in [(85, 0, 0), (85, 1, 1), (1, 1, 0), (85, 1, 0), (2, 1, 0)]:
        sim.poke(I_data=data, I_valid=valid, O_ready=0, RESET=reset)
        sim.step()
    assert capsys.readouterr().out == "late is 4\n"
    sim.poke(I_data=85, O_ready=1)
    with pytest.raises(AssertionError, match="wrapped to zero"):
        sim.step()


def stream_through(circuit, words, offered, accepted):
    """Sends flat inputs. Gives the cycle of each word's entry, and its exit with its outputs."""
    sim = m.Simulator(circuit, backend="interp")
    names = [name for name in ir.module_of(circuit).outputs if name.startswith("O_data")]
    entered, left, valid = [], [], False
    for cycle in range(50 * len(words)):
        valid = len(entered) < len(words) and (valid or offered())
        ready = accepted()
        sim.poke(words[len(entered)] if valid else {}, I_valid=valid, O_ready=ready)
        if ready and sim.peek("O_valid"):
            left.append((cycle, [sim.peek(name) for name in names]))
        if valid and sim.peek("I_ready"):
            entered.append(cycle)
            valid = False
        sim.step()
        if len(left) == len(words):
            break
    return entered, left


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_loses_nothing_under_back_pressure(seed):
    original, rng = stateless(seed, ops=30, widths=NARROW), random.Random(seed)
    rows = random_stimulus(original, seed, 30)
    words = [{f"I_data_{name}": row[name] for name in row if name != "RESET"} for row in rows]
    piped = m.pipeline(original, 1 + seed % 4, stream=True)
    ir.verify(ir.module_of(piped))
    _, left = stream_through(piped, words, *[lambda: rng.random() < 0.6] * 2)
    assert [outputs for _, outputs in left] == outputs_for(original, rows)


def test_a_stream_takes_a_word_in_every_cycle():
    words = [{"I_data_a": a, "I_data_b": 1} for a in range(10)]
    entered, left = stream_through(m.pipeline(mix, 3, stream=True), words, *[lambda: True] * 2)
    assert entered == list(range(10))
    assert left == [(a + 3, [mix_model(a, 1)]) for a in range(10)]


def test_a_stalled_stream_fills_its_bubbles_and_a_reset_empties_it():
    sim, ready = m.Simulator(m.pipeline(mix, 3, stream=True)), []
    for valid in (1, 0, 0, 0, 1, 0, 1, 1):
        sim.poke(I_valid=valid, O_ready=0)
        ready.append(sim.peek("I_ready"))
        sim.step()
    assert ready == [1, 1, 1, 1, 1, 1, 1, 0]
    sim.poke(I_valid=0)
    sim.reset()
    assert (sim.peek("O_valid"), sim.peek("I_ready")) == (0, 1)


@m.combinational2
def tiny(a: m.UInt[2]) -> m.UInt[2]:
    return (a + 1) * a


def test_a_stream_is_the_original_and_then_a_chain_of_library_stages():
    class Reference(m.Generator2):
        def __init__(self):
            T = m.ReadyValid[m.UInt[2]]
            self.io = io = m.IO(I=m.Consumer(T), O=m.Producer(T))
            first, second = (m.lib.PipelineStage(m.UInt[2])() for _ in range(2))
            first.I.data @= tiny(io.I.data)
            first.I.valid @= io.I.valid
            io.I.ready @= first.I.ready
            second.I @= first.O
            io.O @= second.O

    pytest.importorskip("bitwuzla")
    piped, when = m.pipeline(tiny, 2, stream=True), {"O_data": lambda O_valid: O_valid}
    assert m.verify.equivalent(Reference(), piped, 12, when=when, timeout=20)


def test_a_stream_keeps_its_types_and_wires_to_the_library():
    piped = m.pipeline(shade, 2, stream=True)

    class Top(m.Generator2):
        def __init__(self):
            self.io = io = m.IO(I=piped.I, O=piped.O)
            shader, skid = piped(), m.lib.Queue(type(io.O.data), 2)()
            shader.I @= io.I
            skid.I @= shader.O
            io.O @= skid.O

    word = {"I_data_pixel_color": Color.RED, "I_data_pixel_level": 1, "I_data_by": 2}
    assert stream_through(Top(), [word], *[lambda: True] * 2)[1] == [(3, [Color.RED, -3, 1])]


# Proofs.


@pytest.mark.parametrize("seed", range(12))
def test_random_pipelines_are_proved(seed):
    pytest.importorskip("bitwuzla")
    original, stages = stateless(seed, ops=30, widths=NARROW), 1 + seed % 4
    assert m.verify.equivalent(original, m.pipeline(original, stages), latency=stages, timeout=20)


def test_a_stream_that_never_stalls_is_proved_at_full_width():
    @m.combinational2
    def cube(x: m.UInt[32]) -> m.UInt[32]:
        return x * x * x + x

    class Flowing(m.Circuit):
        io = m.IO(x=m.In(m.UInt[32]), O=m.Out(m.UInt[32])) + m.ClockIO()
        stream = m.pipeline(cube, 3, stream=True, reset_type=None)()
        stream.I.data @= io.x
        stream.I.valid @= 1
        stream.O.ready @= 1
        io.O @= stream.O.data

    pytest.importorskip("bitwuzla")
    assert m.verify.equivalent(cube, Flowing, latency=3)


def without_register(module, register):
    """The planted fault: one value skips a stage."""
    cells = tuple(cell for cell in module.cells if cell is not register)
    return link(replace(module, cells=cells, signals={}), {register.state: register.next})


def test_the_proof_fails_if_any_one_register_is_missing():
    pytest.importorskip("bitwuzla")
    module = ir.module_of(m.pipeline(mix, 3))
    assert m.verify.equivalent(mix, module, latency=3)
    for register in module.cells:
        verdict = m.verify.equivalent(mix, without_register(module, register), latency=3)
        assert verdict.status == "different"


def test_the_proof_finds_a_fault_that_random_inputs_miss():
    @m.combinational2
    def right(a: m.UInt[32], b: m.UInt[32]) -> m.UInt[32]:
        return a + b + a

    @m.combinational2
    def wrong(a: m.UInt[32], b: m.UInt[32]) -> m.UInt[32]:
        return 0 if a + b == 0x1234_5678 else a + b + a

    pytest.importorskip("bitwuzla")
    found = m.verify.equivalent(right, m.pipeline(wrong, 2), latency=2).counterexample
    assert found.cycle == 2
    assert (found.inputs[0]["a"] + found.inputs[0]["b"]) % 2**32 == 0x1234_5678
    when = {"O": lambda a, b: a + b != 0x1234_5678}
    assert m.verify.equivalent(right, m.pipeline(wrong, 2), latency=2, when=when)


@pytest.mark.parametrize("latency", [0, 2, 4])
def test_the_proof_fails_for_another_latency(latency):
    pytest.importorskip("bitwuzla")
    assert m.verify.equivalent(mix, m.pipeline(mix, 3), latency=latency).status == "different"


def test_a_latency_needs_a_clock():
    with pytest.raises(m.RangeError, match="one clock input, and there are 0"):
        m.verify.equivalent(mix, mix, latency=1)


# Refusals.


class Inner(m.Generator2):
    def __init__(self):
        self.last = m.Register(U8)()

    def __call__(self, a: U8) -> U8:
        self.last = a
        return self.last.prev()


def wired(body, **ports):
    class Top(m.Generator2):
        def __init__(self):
            self.io = m.IO(I=m.In(U8), O=m.Out(U8), **ports)
            self.io.O @= body(self.io)

    return Top()


def with_memory(io):
    memory = m.Memory(256, U8)()
    memory[io.I] @= io.I
    return memory[io.I]


def with_verilog(io):
    m.inline_verilog("// {io.I}")
    return io.I


def with_black_box(io):
    (box,) = m.declare_from_verilog("module box(input [7:0] I, output [7:0] O); endmodule")
    return m.uint(box()(io.I))


@pytest.mark.parametrize(
    ("body", "ports", "message", "line"),
    [
        (lambda io: Inner()()(io.I), {}, "last holds state", "self.last = m.Register"),
        (with_memory, {}, "memory holds state", "m.Memory(256"),
        (with_verilog, {}, "inline Verilog", "m.inline_verilog"),
        (with_black_box, {}, "box is foreign Verilog", "box()(io.I)"),
        (lambda io: io.I + m.bit(io.C).ite(U8(1), 0), {"C": m.In(m.Clock)}, "clock C", "m.IO("),
        (lambda io: io.I, {"A": m.In(m.Clock), "B": m.In(m.Clock)}, "second clock", "m.IO("),
        (lambda io: io.I, {"pad": m.InOut(m.Bit)}, "pad is an inout", "m.IO("),
    ],
)
def test_what_cannot_be_cut_is_refused_at_its_line(body, ports, message, line):
    circuit = wired(body, **ports)
    with pytest.raises(m.UnsupportedError, match=message) as caught:
        m.pipeline(circuit, 2)
    assert line in caught.value.where[0].text
    assert "m.pipeline(circuit, 2)" in caught.value.where[-1].text


def test_a_port_named_clk_that_is_data_is_refused():
    with pytest.raises(m.WiringError, match=r"CLK that is not an m\.Clock"):
        m.pipeline(wired(lambda io: io.I, CLK=m.In(m.Bit)), 2)


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        ((mix, 0), {}, m.RangeError, "1 or more"),
        ((mix, 2.0), {}, m.KindError, "must be an int"),
        ((mix, True), {}, m.KindError, "must be an int"),
        ((mix, 10**9), {}, m.LimitError, "at most 1,024"),
        ((mix_model, 2), {}, m.KindError, "combinational2"),
        ((Checked, 2), {}, m.KindError, "call it"),
        ((mix, 2), {"stream": "no"}, m.KindError, "True or False"),
        ((mix, 2), {"reset_type": m.Bit}, m.KindError, "not a reset type"),
        ((mix, 2), {"delays": {"mull": 1}}, m.UnknownNameError, "Did you mean 'mul'"),
        ((mix, 2), {"delays": {"mul": -1}}, m.RangeError, "0 or more"),
        ((mix, 2), {"delays": 3}, m.KindError, "must be a dict"),
    ],
)
def test_bad_arguments(arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        m.pipeline(*arguments, **keywords)
