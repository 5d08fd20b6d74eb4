"""A generator never gives a stale circuit, and gives the same object while nothing has changed."""

import types

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, simulate

STEP = 1


@pytest.fixture(autouse=True)
def step_is_put_back():
    yield
    set_step(1)


def set_step(step):
    global STEP
    STEP = step


def step():
    return STEP


@m.combinational2
def stepped(x: Byte) -> Byte:
    return x + step()


class Add(m.Generator2):
    extra = 0

    def __init__(self, k=0):
        self.r = m.Register(Byte, init=k)()

    def __call__(self, x: Byte) -> Byte:
        return stepped(x) + self.extra + self.r


class Rom(m.Generator2):
    def __init__(self, path):
        self.rom = m.Memory(2, Byte, init=m.read_memory_file(path, Byte))()

    def __call__(self) -> Byte:
        return self.rom[0]


def test_a_global_or_a_class_attribute_changes(monkeypatch):
    first = Add()
    set_step(5)
    assert [simulate(each)(x=0) for each in (first, Add(), stepped)] == [1, 5, 5]
    set_step(1)
    assert Add() is first
    monkeypatch.setattr(Add, "extra", 20)
    assert simulate(Add())(x=0) == 21


def test_a_file_changes(tmp_path):
    path, circuits = tmp_path / "firmware.hex", []
    for text in ("11", "22", "22"):
        path.write_text(text)
        circuits.append(Rom(str(path)))
    assert [simulate(each)() for each in circuits] == [0x11, 0x22, 0x22]
    assert circuits[1] is circuits[2]


def test_they_change_in_the_middle_of_a_build(tmp_path):
    class Both(m.Generator2):
        def __init__(self):
            self.parts = []
            for number in (2, 3):
                set_step(number)
                (tmp_path / "rom.hex").write_text(str(number))
                self.parts.append((Add()(), Rom(tmp_path / "rom.hex")()))

        def __call__(self) -> m.Array[4, Byte]:
            return [value for add, rom in self.parts for value in (add(0), rom())]

    assert simulate(Both())() == [2, 2, 3, 3]


@pytest.mark.parametrize("backend", ["interp", "jit"])
@pytest.mark.parametrize("changed", ["k.v", "k.vh"])
def test_a_foreign_source_or_its_include_changes(tmp_path, backend, changed):
    pytest.importorskip("pyosys")
    source = '`include "k.vh"\nmodule k(output [7:0] O); assign O = `K + 10; endmodule'
    (tmp_path / "k.v").write_text(source)
    (tmp_path / "k.vh").write_text("`define K 10")

    class Design(m.Generator2):
        def __init__(self):
            self.k = m.from_verilog(tmp_path / "k.v")()

        def __call__(self) -> m.Bits[8]:
            return self.k()

    assert Design() is Design()
    before = m.Simulator(Design(), backend)()
    (tmp_path / changed).write_text((tmp_path / changed).read_text().replace("10", "11"))
    assert [before, m.Simulator(Design(), backend)()] == [20, 21]


def test_one_build_runs_a_generator_once_for_each_set_of_arguments():
    built = []

    class Tree(m.Generator2):
        def __init__(self, depth):
            built.append(depth)
            self.halves = [Tree(depth - 1)() for _ in range(2 * bool(depth))]

        def __call__(self) -> Byte:
            return sum(half() for half in self.halves) + 1

    assert simulate(Tree(4))() == 31
    assert built == [4, 3, 2, 1, 0]


def test_an_attribute_that_is_no_hardware_is_not_stale():
    class Labelled(Add):
        def __init__(self):
            super().__init__()
            self.label = labels[-1]

    labels = ["old"]
    assert Labelled().label == "old"
    labels.append("new")
    assert Labelled().label == "new"


def test_a_class_or_an_object_that_the_generator_makes_is_not_stale():
    class Scaled(Add):
        def __init__(self):
            super().__init__()
            gain = STEP

            class Sample(m.Product):
                value = Byte

                def scaled(self):
                    return self.value * gain

            self.Sample, self.info = Sample, types.SimpleNamespace(gain=gain)

        def __call__(self, x: Byte) -> Byte:
            return x

    assert Scaled() is Scaled()
    set_step(2)
    assert (Scaled().Sample(3).scaled(), Scaled().info.gain) == (6, 2)


def by_attribute():
    return by_attribute.step


SETTINGS = types.SimpleNamespace(read=lambda: STEP)


@pytest.mark.parametrize("read", [by_attribute, lambda: SETTINGS.read(), lambda: globals()["STEP"]])
def test_a_setting_that_changes_inside_one_build_is_seen(read):
    class Stepped(m.Generator2):
        def __init__(self):
            self.step = read()

        def __call__(self, x: Byte) -> Byte:
            return x + self.step

    class Both(m.Generator2):
        def __init__(self):
            by_attribute.step = 1
            self.first = Stepped()()
            by_attribute.step = 5
            set_step(5)
            self.second = Stepped()()

        def __call__(self, x: Byte) -> Byte:
            return self.second(x) - self.first(x)

    assert simulate(Both())(x=9) == 4
