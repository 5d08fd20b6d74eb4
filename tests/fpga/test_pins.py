"""Parts and pin files, as people write them. Nothing here runs a tool."""

import pytest

import hwdsl as m
from hwdsl.fpga import part_named
from hwdsl.fpga.pins import fitted

ICE40, ECP5 = part_named("iCE40UP5K-SG48"), part_named("LFE5U-25F-CABGA381")
PCF = """\
# Größe: 12 MHz
set_io -nowarn CLK 35  # set_io CLK 1
set_frequency CLK 12
set_io -pullup yes key[0] 10
set_io led[0] 11
set_io led[1] 37
set_io spare 2
"""
LPF = """\
BLOCK ASYNCPATHS;
LOCATE COMP "osc" SITE "G2"; FREQUENCY PORT "osc" 25 MHZ;
// LOCATE COMP "key" SITE "A1";
LOCATE COMP "key"
    SITE "R1";
LOCATE COMP "lamp[0]" SITE "B2";
LOCATE COMP "lamp[1]" SITE "C2";
LOCATE COMP "CLK" SITE "A2"; FREQUENCY PORT "CLK" 1 MHZ;
"""


class Lamp(m.Generator2, output_port_names=["led"]):
    def __init__(self):
        self.count = m.Register(m.UInt[2])()

    def __call__(self, key: m.Bit) -> m.UInt[2]:
        self.count += key
        return self.count.prev()


@pytest.fixture
def fit(tmp_path):
    def statements(content, part=ICE40, aliases=(), clocks=()):
        path = tmp_path / f"board{part.pin_suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        text = fitted(path, part, m.ir.module_of(Lamp()), dict(aliases), dict(clocks))
        return [line.strip() for line in text.splitlines()]

    return statements


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("iCE40UP5K-SG48", "--up5k --package sg48"),
        (" ice40hx1k-tq144 ", "--hx1k --package tq144"),
        ("ICE40UP5K-SG48ITR", "--up5k --package sg48"),
        ("iCE5LP4K-SG48", "--u4k --package sg48"),
        ("LFE5U-25F-CABGA256", "--25k --package CABGA256"),
        ("LFE5U-85F-6BG381C", "--85k --package CABGA381 --speed 6"),
        ("lfe5um5g-45f-8mg285i", "--um5g-45k --package CSFBGA285 --speed 8"),
    ],
)
def test_a_part_is_named_as_on_the_chip(name, arguments):
    assert part_named(name).arguments() == arguments.split()


@pytest.mark.parametrize(
    ("name", "message"),
    [("iCE40UP5K", "names no package"), ("iCE40UP6K-SG48", "Did you mean 'iCE40UP5K'")],
)
def test_a_wrong_part(name, message):
    with pytest.raises(m.RangeError, match=message):
        part_named(name)


@pytest.mark.parametrize(
    "saved",
    [
        PCF,
        PCF.encode("utf-8-sig"),
        PCF.encode("utf-16"),
        PCF.encode("cp1252"),
        PCF.replace("\n", "\r\n"),
        PCF.replace("led[0] ", "led[0]\xa0").rstrip(),
    ],
    ids=["plain", "bom", "utf-16", "cp1252", "crlf", "pasted"],
)
def test_a_pcf_keeps_its_line_numbers_and_loses_unused_pins(fit, saved):
    assert fit(saved)[:7] == [
        "",
        "set_io -nowarn CLK 35",
        "set_frequency CLK 12",
        "set_io -pullup yes key 10",
        "set_io led[0] 11",
        "set_io led[1] 37",
        "",
    ]


def test_aliases_take_the_frequency_with_them(fit):
    assert list(filter(None, fit(LPF, ECP5, {"CLK": "osc", "led": "lamp"}))) == [
        "BLOCK ASYNCPATHS;",
        'LOCATE COMP "CLK" SITE "G2"; FREQUENCY PORT "CLK" 25 MHZ;',
        'LOCATE COMP "key"',
        'SITE "R1";',
        'LOCATE COMP "led[0]" SITE "B2";',
        'LOCATE COMP "led[1]" SITE "C2";',
    ]


def test_one_bit_can_go_elsewhere(fit):
    assert "set_io led[1] 2" in fit(PCF, aliases={"led[1]": "spare"})


@pytest.mark.parametrize(("clock", "left"), [("CLK", ["set_frequency CLK 48"]), ("", [])])
def test_a_target_replaces_the_files(fit, clock, left):
    assert [line for line in fit(PCF, clocks={clock: 48}) if "frequency" in line] == left


@pytest.mark.parametrize(
    ("text", "aliases", "message"),
    [
        (PCF.replace("set_io led[1]", "# set_io led[1]"), {}, r"(?s)for led\[1\].*Unused: spare"),
        (PCF, {"key": "button"}, r"no pin for key \(as button\)"),
        (PCF, {"kye": "spare"}, "Did you mean 'key'"),
        (PCF, {"key": "led[0]"}, "are both on the pin"),
        ("", {}, "no pin for key"),
    ],
    ids=["commented out", "no such pin", "no such port", "one pin twice", "empty"],
)
def test_each_port_needs_a_pin_of_its_own(fit, text, aliases, message):
    with pytest.raises(m.HardwareError, match=message):
        fit(text, aliases=aliases)


def test_the_other_familys_file_is_refused(tmp_path):
    with pytest.raises(m.SourceError, match=r"takes a \.lpf file"):
        fitted(tmp_path / "board.pcf", ECP5, m.ir.module_of(Lamp()), {}, {})
