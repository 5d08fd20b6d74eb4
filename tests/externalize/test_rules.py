"""Which instances a rule swaps, what it makes of them, and what it refuses."""

import re

import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.externalize import Rule, apply
from hwdsl.passes import flatten
from tests.support import vendor_rules as vendor
from tests.support.vendor_rules import PUSH_POP_PORTS, push_pop

Byte = m.UInt[8]


class Queues(m.Generator2):
    """A FIFO of each depth, named q0, q1, ..."""

    def __init__(self, *depths, **options):
        self.io = io = m.IO(I=m.In(Byte), go=m.In(m.Bit), O=m.Out(Byte), busy=m.Out(m.Bit))
        word = io.I
        for number, depth in enumerate(depths):
            fifo = m.FIFO(Byte, depth, **options)(name=f"q{number}")
            fifo.I @= word
            fifo.wr_en @= io.go
            fifo.rd_en @= io.go
            word = fifo.O
        io.O @= word
        io.busy @= fifo.full


class Pair(m.Generator2):
    def __init__(self, inner):
        self.left, self.right = inner(), inner()

    def __call__(self, I: Byte, go: m.Bit) -> (Byte, m.Bit):
        return self.right(self.left(I, go)[0], go)


class Scale(m.Generator2):
    """Stands for a third party's generator."""

    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x: Byte) -> Byte:
        return x * self.factor


class Scales(m.Generator2):
    def __call__(self, x: Byte) -> Byte:
        return Scale(5)(name="five")(Scale(3)(name="three")(x))


def swaps(design):
    """The foreign module and parameters at each path."""
    flat = flatten(ir.module_of(design))
    return {
        each.name: (each.module.name, dict(each.module.foreign.parameters))
        for each in flat.instances()
    }


def box(name, **settings):
    return Rule(m.FIFO, name, **settings)


def error_of(design, rule):
    with pytest.raises(m.HardwareError) as raised:
        apply(design, rule)
    return str(raised.value)


def test_the_design_passed_in_is_unchanged():
    design = Pair(Queues(2, 4))
    before = m.to_verilog(design)
    assert "push_pop_fifo" in m.to_verilog(apply(design, [push_pop()]))
    assert m.to_verilog(design) == before
    assert m.to_verilog(Pair(Queues(2, 4))) == before


def test_the_foreign_instance_stands_in_the_parent_under_the_same_name_with_no_wrapper():
    text = m.to_verilog(apply(Queues(4), vendor.ready_valid()))
    assert re.findall(r"^module (\w+)", text, re.MULTILINE) == ["Queues"]
    assert re.search(r"ready_valid_fifo #\(\s*\.Width\(8\),\s*\.Depth\(4\)\s*\) q0 \(", text)


def test_a_thousand_instances_of_three_shapes_make_three_declarations():
    calls = []

    class Counting(Rule):
        def declare(self, c):
            calls.append(c.depth)
            return super().declare(c)

    rule = Counting(
        m.FIFO,
        "box",
        parameters=lambda c: {"DEPTH": c.depth},
        when=lambda c: calls.append("when") or True,
    )
    swapped = apply(Queues(*[2 + number % 3 for number in range(1000)]), rule)
    assert calls == ["when", 2, "when", 3, "when", 4]
    assert sum(bool(module.foreign) for module in ir.hierarchy(ir.module_of(swapped))) == 3
    assert m.to_verilog(swapped).count("box #(") == 1000


def test_a_module_that_is_used_in_many_places_is_rebuilt_once():
    design = Queues(2)
    for _ in range(40):  # a million million paths
        design = Pair(design)
    assert len(ir.hierarchy(ir.module_of(apply(design, box("box"))))) == 43


def test_the_first_match_wins_and_the_rest_keep_their_bodies():
    rules = [box("deep", when=lambda c: c.depth >= 8), box("middle", when=lambda c: c.depth >= 4)]
    swapped = apply(Queues(2, 4, 8), rules)
    assert swaps(swapped) == {"q1": ("middle", {}), "q2": ("deep", {})}
    assert "module Queues_FIFO" in m.to_verilog(swapped)


def test_a_path_picks_one_use_of_a_shared_module():
    rules = [box("one", path="left.right.q1"), box("other", path=["right.l*.q0", "right.r*.q0"])]
    assert swaps(apply(Pair(Pair(Queues(2, 2))), rules)) == {
        "left.right.q1": ("one", {}),
        "right.left.q0": ("other", {}),
        "right.right.q0": ("other", {}),
    }


def test_an_instance_name_can_be_given_but_not_twice():
    assert list(swaps(apply(Queues(2, 2), box("box", instance_name="u_{name}")))) == [
        "u_q0",
        "u_q1",
    ]
    assert "cannot be named 'u'" in error_of(Queues(2, 2), box("box", instance_name="u"))


@pytest.mark.parametrize(
    ("target", "paths"),
    [(Scale, ["three", "five"]), ("Scale", ["three", "five"]), (Scale(5), ["five"])],
    ids=["generator", "name", "circuit"],
)
def test_a_rule_names_any_generator_or_circuit(target, paths):
    rule = Rule(target, "scaler", parameters=lambda c: {"K": c.factor})
    expected = {path: ("scaler", {"K": 3 if path == "three" else 5}) for path in paths}
    assert swaps(apply(Scales(), rule)) == expected


def test_a_rule_names_a_function_a_plain_class_or_a_foreign_module():
    @m.combinational2
    def twice(x: Byte) -> Byte:
        return x + x

    @m.sequential2
    class Delay:
        def __init__(self):
            self.kept = m.Register(Byte)()

        def __call__(self, x: Byte) -> Byte:
            return self.kept(x)

    old = m.externalize.black_box("old", {"a": m.In(Byte), "y": m.Out(Byte)})

    class Top(m.Generator2):
        def __init__(self):
            self.delay, self.old = Delay(), old()

        def __call__(self, x: Byte) -> Byte:
            return self.old(self.delay(twice(x)))

    swapped = apply(Top(), [Rule(twice, "a"), Rule(Delay, "b"), Rule(old, "c")])
    assert sorted(name for name, _ in swaps(swapped).values()) == ["a", "b", "c"]


def test_the_top_itself_is_swapped_and_keeps_its_ports_and_methods():
    swapped = apply(m.FIFO(Byte, 2), vendor.ready_valid())

    class User(m.Generator2):
        def __init__(self):
            self.fifo = swapped()

        def __call__(self, x: Byte) -> Byte:
            if x:
                self.fifo.push(x)
                return 0
            return self.fifo.pop()

    sim = m.Simulator(User())
    assert [sim(x=x) for x in (7, 9, 0, 0)] == [0, 0, 7, 9]


def test_a_top_makes_way_for_a_module_of_its_own_name():
    swapped = apply(Scale(3), Rule(Scale, "Scale"))
    assert swapped.name == "Scale_top"
    assert "  Scale swapped (" in m.to_verilog(swapped)


def test_an_instances_parameters_are_among_its_arguments():
    class Tagged(m.Circuit):
        io = m.IO(O=m.Out(Byte))
        io.O @= m.Parameter(Byte, "ID", 1)

    class Two(m.Circuit):
        io = m.IO(O=m.Out(Byte))
        io.O @= Tagged(name="a").O + Tagged(name="b", ID=7).O

    rule = Rule(Tagged, "tag", parameters=lambda c: {"ID": c.ID})
    assert swaps(apply(Two, rule)) == {"a": ("tag", {"ID": 1}), "b": ("tag", {"ID": 7})}


def test_a_signed_parameter_keeps_its_sign():
    class Offset(m.Circuit):
        io = m.IO(O=m.Out(m.SInt[8]))
        io.O @= m.Parameter(m.SInt[8], "BY", -1)

    class Two(m.Circuit):
        io = m.IO(O=m.Out(m.SInt[8]))
        io.O @= Offset(name="a").O + Offset(name="b", BY=-7).O

    rule = Rule(Offset, "offset", parameters=lambda c: {"BY": c.BY})
    assert swaps(apply(Two, rule)) == {"a": ("offset", {"BY": -1}), "b": ("offset", {"BY": -7})}


def test_a_register_shows_a_rule_the_same_whether_it_is_the_top_or_not():
    class Inside(m.Circuit):
        io = m.IO(I=m.In(Byte), O=m.Out(Byte)) + m.ClockIO()
        io.O @= m.Register(Byte)()(io.I)

    def seen(c):
        return {"EN": bool(c.has_enable), "RESET": bool(c.reset_type), "INIT": c.init}

    for design in (Inside, m.Register(Byte)):
        (swap,) = swaps(apply(design, Rule(m.Register, "flop", parameters=seen))).values()
        assert swap == ("flop", {"EN": 0, "RESET": 0, "INIT": 0})


def test_connect_is_called_once_for_each_instance_with_its_path():
    paths = []

    class Noting(Rule):
        def connect(self, c, io, cell, path):
            paths.append(path)
            super().connect(c, io, cell, path)

    text = m.to_verilog(apply(Pair(Queues(2, 2)), Noting(m.FIFO, "box")))
    assert sorted(paths) == ["left.q0", "left.q1", "right.q0", "right.q1"]
    assert text.count("module Pair_Queues") == 1


def test_glue_logic_sees_the_users_own_types_and_may_hold_state(tmp_path):
    class Mode(m.Enum):
        OFF = 0
        ON = 2

    class Flag(m.Generator2):
        def __init__(self):
            self.mode = m.Register(Mode)()

        def __call__(self, on: m.Bit) -> Mode:
            return self.mode(Mode.ON if on else Mode.OFF)

    class Registered(Rule):
        def connect(self, c, io, cell, path):
            cell.a @= io.on
            io.O @= m.register(cell.y.ite(Mode.OFF, Mode.ON))

    (tmp_path / "inv.v").write_text("module inv(input a, output y); assign y = !a; endmodule")
    sim = m.Simulator(apply(Flag(), Registered(Flag, "inv", source="inv.v")))
    assert [int(sim(on=on)) for on in (1, 0, 0)] == [0, 2, 0]


def test_a_black_box_has_the_ports_that_the_rule_implies():
    class Point(m.Product):
        x = m.UInt[3]
        y = m.UInt[4]

    ports = {"I": "din", "O.y": "y", "RESET": "~rst_n", "almost_full": None}
    rule = box("secret", ports=ports, tie={"margin": m.Bits[4](2), "sleep": 0})
    (instance,) = ir.module_of(apply(m.FIFO(Point, 4, almost_full=3), rule)).instances()
    assert {port.name: f"{port.direction} {port.shape}" for port in instance.module.ports} == {
        "din": "input Bits[7]",
        "y": "output Bits[4]",
        "O_x": "output Bits[3]",
        "CLK": "input Clock",
        "margin": "input Bits[4]",
        **dict.fromkeys(["rst_n", "wr_en", "rd_en", "sleep"], "input Bit"),
        **dict.fromkeys(["full", "empty"], "output Bit"),
    }


def test_a_black_box_clock_gate_with_no_test_enable_gets_both_enables():
    swapped = apply(m.ClockGate(), Rule(m.ClockGate, "icg", ports={"TE": None}))
    assert re.search(r"\.E\(E \|+ TE\)", m.to_verilog(swapped))


def test_an_output_that_no_instance_uses_needs_no_mapping():
    swapped = apply(Queues(4, almost_full=3), push_pop())
    ir.verify(ir.module_of(swapped))
    assert m.Simulator(swapped)(I=1, go=1) == (0, 0)


def without(name):
    return {port: entry for port, entry in PUSH_POP_PORTS.items() if port != name}


@pytest.mark.parametrize(
    ("changes", "what", "fix"),
    [
        ({"module": "pushpop_fifo"}, "no module 'pushpop_fifo'", "mean 'push_pop_fifo'"),
        ({"source": vendor.VENDOR / "push_pop.v"}, "no such file", "mean 'push_pop_fifo.v'"),
        ({"parameters": {"DEPHT": 4}}, "no parameter 'DEPHT'", "mean 'DEPTH'"),
        ({"parameters": {"WIDTH": 9}}, "I has 8 bits, but push_pop_fifo.din has 9", "parameters"),
        ({"parameters": lambda c: [c.depth]}, "parameters must be a dict", ""),
        ({"ports": PUSH_POP_PORTS | {"I": "dinn"}}, "has no port 'dinn'", "mean 'din'"),
        ({"ports": PUSH_POP_PORTS | {"wren": "push"}}, "has no port 'wren'", "mean 'wr_en'"),
        ({"ports": PUSH_POP_PORTS | {"I": "dout"}}, "push_pop_fifo.dout is an output", "din"),
        ({"ports": PUSH_POP_PORTS | {"rd_en": "push"}}, "by both wr_en and rd_en", "connect"),
        ({"ports": PUSH_POP_PORTS | {"I": 3}}, "I is mapped to 3", "None"),
        ({"ports": PUSH_POP_PORTS | {"full": None}}, "q0 needs the output full", "mean 'full'"),
        ({"ports": without("O")}, "q0 needs the output O", "dout"),
        ({"ports": without("RESET")}, "push_pop_fifo.rst is not connected", "mean 'RESET'"),
        ({"tie": {}}, "push_pop_fifo.flush is not connected", 'tie={"flush": 0}'),
        ({"tie": {"flsh": 0}}, "has no port 'flsh'", "mean 'flush'"),
        ({"tie": {"flush": 2}}, "2 does not fit push_pop_fifo.flush", ""),
        ({"tie": {"flush": "RESET"}}, "flush is tied to 'RESET'", "name it in ports"),
        ({"tie": {"flush": 0, "level": 0}}, "level is an output, and cannot be tied", "left open"),
        (
            {"ports": without("RESET"), "tie": {"flush": 0, "rst": 0}},
            "nothing in push_pop_fifo is given the input RESET",
            '"RESET": None',
        ),
    ],
)
def test_a_rule_is_checked_against_the_real_module(changes, what, fix):
    error = error_of(Queues(4), push_pop(**changes))
    for part in ("in the rule for FIFO(T=UInt[8], depth=4,", what, fix, "vendor_rules.py:"):
        assert part in error


def test_a_misspelt_argument_is_an_error_at_the_users_line():
    error = error_of(Queues(4), box("box", when=lambda c: c.dept > 2))
    assert "Did you mean 'depth'?" in error
    assert "c.dept > 2" in error


@pytest.mark.parametrize(
    ("target", "path", "words"),
    [
        ("fifo", None, "Did you mean 'FIFO'?"),
        (m.ClockGate, None, "Pair has no instance of it"),
        (m.FIFO(Byte, 3), None, "Its FIFO has other arguments"),
        (m.FIFO, "left.ql", "Did you mean 'left.q1'?"),
        (m.FIFO, ["left.*", "rihgt.*"], "no instance of it has the path 'rihgt.*'"),
        (m.FIFO, "left", "no instance of it has the path 'left'"),
        (m.FIFO, [], "no instance of it has the path"),
    ],
)
def test_a_rule_that_names_nothing_is_an_error_unless_it_is_optional(target, path, words):
    design = Pair(Queues(2, 2))
    error = error_of(design, [Rule(target, "typo", path=path), box("box")])
    assert words in error and 'Rule(target, "typo"' in error
    swapped = apply(design, [box("box"), Rule(target, "typo", path=path, optional=True)])
    assert [name for name, _ in swaps(swapped).values()] == ["box"] * 4


@pytest.mark.parametrize(
    ("target", "settings"),
    [(m.FIFO, {}), (m.FIFO, {"when": lambda c: c.depth > 9}), (m.Memory, {"path": "q0.words"})],
)
def test_a_rule_that_names_something_and_swaps_nothing_warns_at_its_line(target, settings):
    with pytest.warns(UserWarning, match="swaps nothing") as caught:
        apply(Queues(4), [box("first"), Rule(target, "second", **settings)])
    assert [each.filename for each in caught] == [__file__]


def test_a_memory_that_gained_ports_does_not_slip_past_its_rule():
    class Tables(m.Generator2):
        def __init__(self):
            self.once, self.twice = m.Memory(4, Byte)(), m.Memory(8, Byte)()

        def __call__(self, a: m.UInt[2], x: Byte) -> Byte:
            self.once[a] = self.twice[1] + self.twice[2]
            self.twice[a] = x
            return self.once.read(a)

    rule = Rule(m.Memory, "sram")
    assert "twice cannot be swapped" in error_of(Tables(), rule)
    assert list(swaps(apply(Tables(), [rule, Rule(m.MultiportMemory, "file")]))) == [
        "once",
        "twice",
    ]
    for settings in ({"path": "once"}, {"when": lambda c: c.height < 8}):
        assert list(swaps(apply(Tables(), Rule(m.Memory, "sram", **settings)))) == ["once"]


def test_a_circuit_that_is_called_under_a_condition_cannot_be_swapped():
    class Count(m.Generator2):
        def __init__(self):
            self.n = m.Register(Byte)()

        def __call__(self) -> Byte:
            return self.n(self.n + 1)

    class Sometimes(m.Generator2):
        def __init__(self):
            self.count = Count()()

        def __call__(self, go: m.Bit) -> Byte:
            return self.count() if go else 0

    error = error_of(Sometimes(), Rule(Count, "counter"))
    assert "state cannot be held" in error
    assert "self.count() if go else 0" in error


def test_a_failed_swap_leaves_nothing_behind():
    error_of(Queues(4), push_pop(tie={}))
    assert swaps(apply(Queues(4), push_pop())) == {
        "q0": ("push_pop_fifo", {"WIDTH": 8, "DEPTH": 4})
    }


def test_a_swapped_instance_is_not_swapped_again():
    once = apply(Queues(2, 4), box("first", when=lambda c: c.depth == 2))
    assert swaps(apply(once, box("second"))) == {"q0": ("first", {}), "q1": ("second", {})}


def test_relative_sources_start_where_the_rule_was_made(tmp_path, monkeypatch):
    monkeypatch.chdir(vendor.VENDOR)
    rule = push_pop(source="push_pop_fifo.v")
    monkeypatch.chdir(tmp_path)
    assert list(swaps(apply(Queues(4), rule))) == ["q0"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rule(3, "x"), "target is a generator"),
        (lambda: Rule(m.FIFO), "needs module="),
        (lambda: box("x", when=True), "Give a function"),
        (lambda: apply(Queues(2), [m.FIFO]), "expected a Rule"),
        (lambda: apply(Queues(2), box("my fifo")), "'my fifo' cannot be a name"),
        (lambda: apply(Queues(2), box("x", ports={"I": "d in"})), "'d in' cannot be a name"),
        (lambda: apply(Queues(2), box("x", parameters={"A\n": 1})), "cannot be a name"),
        (lambda: apply(Queues, box("x")), "is not a circuit"),
    ],
)
def test_wrong_arguments_are_errors(make, message):
    with pytest.raises(m.HardwareError, match=message):
        make()
