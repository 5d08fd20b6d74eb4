"""What Yosys makes of queues, tables, memories and synchronisers, and that they still work.

One family is judged by default. `make test-flows` judges all.
"""

import json
import random
from collections import Counter, deque

import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.emit.tools import assert_simulates, run

Word = m.UInt[16]
slow = pytest.mark.flows
# Each family's script, and how the names of its block RAMs and flip-flops begin.
FAMILIES = {
    "ice40": ("synth_ice40", "SB_RAM", "SB_DFF"),
    "ecp5": ("synth_ecp5", ("DP16KD", "PDPW16KD"), "TRELLIS_FF"),
    "xilinx": ("synth_xilinx -flatten", "RAMB", "FD"),
    "gatemate": ("synth_gatemate", "CC_BRAM", "CC_DFF"),
}


def mapped(design, family, folder, **options):
    """The numbers of block RAMs and of flip-flops."""
    script, ram, flop = FAMILIES[family]
    (folder / "d.v").write_text(m.to_verilog(design, **options))
    steps = f"read_verilog d.v; {script} -top {design.name}; write_json d.json"
    run("yosys", "-q", "-p", steps, cwd=folder)
    cells = json.loads((folder / "d.json").read_text())["modules"][design.name]["cells"]
    types = Counter(cell["type"] for cell in cells.values())
    return [sum(n for name, n in types.items() if name.startswith(kind)) for kind in (ram, flop)]


class Lookup(m.Generator2):
    def __init__(self, size, as_dict=False):
        rng = random.Random(size)
        words = [rng.randrange(256) for _ in range(size)]
        self.table = dict(enumerate(words)) if as_dict else words
        self.io = m.IO(a=m.In(m.UInt[m.clog2(size)]), O=m.Out(m.UInt[8]))
        self.word = m.Register(m.UInt[8])()

    def __call__(self, a):
        self.word = self.table[a]
        return self.word.prev()


class TrueDualPort(m.Generator2):
    def __init__(self, no_change=False):
        ram = m.MultiportMemory(1024, Word, 2, 2, no_change, read_latency=1, clock_per_port=True)()
        self.io = m.IO()
        for port, side in enumerate("ab"):
            inputs = {"clk": m.Clock, "addr": m.Bits[10], "data": Word, "we": m.Bit}
            self.io += m.IO(**{f"{side}_{key}": m.In(T) for key, T in inputs.items()})
            self.io += m.IO(**{f"{side}_q": m.Out(Word)})
            pins = {"clk": "RCLK WCLK", "addr": "RADDR WADDR", "data": "WDATA", "we": "WE"}
            for key, names in pins.items():
                for name in names.split():
                    ram[f"{name}_{port}"] @= self.io[f"{side}_{key}"]
            if no_change:
                ram[f"RE_{port}"] @= ~self.io[f"{side}_we"]
            self.io[f"{side}_q"] @= ram[f"RDATA_{port}"]


class Queues(m.Generator2):
    """Side by side, since each run of Yosys takes seconds to load a family."""

    def __init__(self, depth):
        parts = [
            m.lib.Queue(Word, depth),
            m.AsyncFIFO(Word, depth),
            m.Memory(depth, Word, read_latency=1, clock_per_port=True),
        ]
        self.io = m.IO()
        for index, part in enumerate(parts):
            instance = part()
            for name, T in part._declared.items():
                self.io += m.IO(**{f"p{index}_{name}": T})
                m.wire(self.io[f"p{index}_{name}"], instance[name])


def families(*names):
    return pytest.mark.parametrize(
        "family", [pytest.param(name, marks=[slow] * (name != "ice40")) for name in names]
    )


@families("ice40", "ecp5", "xilinx")
def test_queues_and_a_memory_with_two_clocks_take_a_block_ram_each(family, tmp_path):
    rams, flops = mapped(Queues(256 if family == "ice40" else 1024), family, tmp_path)
    assert rams == 3
    assert flops < 200


@families("ice40", "ecp5", "xilinx")
def test_a_registered_table_is_block_ram(family, tmp_path):
    rams, flops = mapped(Lookup(512 if family == "ice40" else 2048), family, tmp_path)
    assert rams == 1
    assert flops <= 1  # which shows the power-up value


@slow
@pytest.mark.parametrize(("family", "no_change"), [("ecp5", False), ("xilinx", True)])
def test_a_true_dual_port_memory_is_one_block_ram(family, no_change, tmp_path):
    assert mapped(TrueDualPort(no_change), family, tmp_path) == [1, 0]


@families("ice40", "ecp5", "xilinx")
def test_a_synchroniser_stays_flip_flops(family, tmp_path):
    assert mapped(m.lib.BitSynchronizer(3), family, tmp_path) == [0, 3]


@slow
def test_gatemate_takes_a_design_with_no_power_up_values(tmp_path):
    with pytest.warns(m.PowerUpWarning):
        assert mapped(Queues(1024), "gatemate", tmp_path, power_up=False)[0] == 3


@pytest.mark.parametrize(("size", "as_dict"), [(256, False), (300, False), (256, True)])
def test_a_table_is_a_case_with_the_same_words(size, as_dict, tmp_path):
    design = Lookup(size, as_dict)
    bench = f"""module tb; reg CLK = 0; reg [{m.clog2(size) - 1}:0] a = 0; wire [7:0] O;
    Lookup dut(.*); initial repeat ({size}) begin
    #1 CLK = 1; #1 $display("%0d", O); CLK = 0; a = a + 1; end endmodule"""
    text = m.to_verilog(design)
    assert text.count("endfunction") == 1
    (tmp_path / "t.sv").write_text(text + bench)
    run("iverilog", "-g2012", "-o", "t", "t.sv", cwd=tmp_path)
    shown = run("vvp", "-n", "t", cwd=tmp_path).split()
    assert list(map(int, shown)) == [design.table[at] for at in range(size)]


def test_a_memory_is_filled_in_short_blocks_that_cover_it_once():
    init = [0] * 700 + [5, 6] + [0] * 70 + [9]
    design = m.Memory(1500, Word, init=init)
    assert m.to_verilog(design).count("genvar") == 2
    assert_simulates(module_of(design), m.to_verilog(design))
    with m.Simulator(design, "icarus") as sim:
        assert sim.run(RADDR=range(1500))["RDATA"].tolist() == init + [0] * (1500 - len(init))


@pytest.mark.parametrize("reset_type", [m.Reset, m.AsyncReset])
@pytest.mark.parametrize("depth", [16, 19])
def test_a_deep_fifo_has_the_timing_of_a_shallow_one(depth, reset_type):
    sim, model, rng = (
        m.Simulator(m.FIFO(Word, depth, reset_type=reset_type)),
        deque(),
        random.Random(0),
    )
    for cycle in range(3000):
        if rng.random() < 0.005:
            sim.reset()
            model.clear()
        bias = (0.2, 0.5, 0.9)[cycle // 100 % 3]
        writes, reads = rng.random() < bias, rng.random() < 0.5
        head, full, empty = sim(cycle, writes, reads)
        assert (full, empty) == (len(model) == depth, not model)
        assert empty or head == model[0]
        if reads and not empty:
            model.popleft()
        if writes and not full:
            model.append(cycle)


def test_a_deep_async_fifo_has_the_timing_of_a_shallow_one():
    sims, rng = [m.Simulator(m.AsyncFIFO(Word, depth)) for depth in (8, 16)], random.Random(0)
    shown = 0
    for cycle in range(3000):
        writes = rng.random() < 0.4 and not sims[0].peek("full")
        reads, clocks = rng.random() < 0.6, rng.choice([["WCLK"], ["RCLK"], ["WCLK", "RCLK"]])
        for sim in sims:
            sim.poke(I=cycle, wr_en=writes, rd_en=reads)
            sim.step(clock=clocks)
        heads = [None if sim.peek("empty") else sim.peek("O") for sim in sims]
        assert heads[0] == heads[1]
        shown += heads[0] is not None
    assert shown > 1000
    assert m.verify.clock_crossings(m.AsyncFIFO(Word, 16)) == []


def test_each_port_of_a_memory_follows_its_own_clock():
    sim = m.Simulator(TrueDualPort())
    sim.poke(a_addr=3, a_data=11, a_we=1, b_addr=3, b_data=22, b_we=0)
    sim.step(clock="b_clk")
    sim.step(clock="a_clk")
    sim.expect(a_q=0, b_q=0)
    sim.poke(a_we=0, b_we=1)
    sim.step(clock="b_clk")
    sim.expect(a_q=0, b_q=11)
    sim.step(clock="a_clk")
    sim.expect(a_q=22, b_q=11)


def test_synchronisers_can_take_a_reset():
    level = m.Simulator(m.lib.BitSynchronizer(2, init=1, reset_type=m.AsyncResetN), "interp")
    level.step(2)
    level.expect(O=0)
    level.poke(ASYNCRESETN=0)
    level.expect(O=1)
    design = m.lib.PulseSynchronizer(reset_type=m.Reset)
    assert m.verify.clock_crossings(design) == []
    pulses = m.Simulator(design, lanes=16, power_up=False)
    pulses.reset()
    assert pulses.run(I=[0, 1, 0, 0, 0, 0])["O"].tolist() == [[n] * 16 for n in (0, 0, 0, 0, 1, 0)]


def test_a_register_on_a_divided_clock_sees_settled_logic_in_a_plain_bench(tmp_path):
    class Divided(m.Circuit):
        io = m.IO(O=m.Out(Word)) + m.ClockIO()
        half, n = m.Register(m.Bit)(), m.Register(Word)()
        half.I @= ~half.O
        n.I @= n.O + 1
        mixed = (n.O * 3 + 1) ^ (n.O >> 1)
        io.O @= m.lib.ShiftRegister(Word, 1)()(mixed + (mixed >> 2), 1, CLK=m.clock(half.O))

    bench = """module tb; reg CLK = 0; wire [15:0] O; Divided dut(.CLK(CLK), .O(O));
    initial repeat (6) begin #1 CLK = 1; #1 CLK = 0; $display("%0d", O); end endmodule"""
    (tmp_path / "t.v").write_text(m.to_verilog(Divided) + bench)
    run("iverilog", "-o", "t", "t.v", cwd=tmp_path)
    mixed = [(n * 3 + 1) ^ (n >> 1) for n in (1, 1, 3, 3, 5, 5)]
    shown = run("vvp", "-n", "t", cwd=tmp_path).split()
    assert list(map(int, shown)) == [each + (each >> 2) for each in mixed]
