"""`check` compares outputs in reset, and trusts a first reset only where the design has one."""

from pathlib import Path

import pytest

import hwdsl as m
from hwdsl import lib
from hwdsl.externalize import Rule, apply, check
from hwdsl.externalize.resets import reset_use

FLOP = m.Register(m.UInt[4], reset_type=m.Reset)


def rule(target, ports, body, **settings):
    Path("cell.v").write_text(f"module c({ports}); {body} endmodule")
    return Rule(target, "c", source="cell.v", **settings)


def flop(events="", **settings):
    body = f"always @(posedge CLK{events}) if (RESET) O <= 0; else O <= I;"
    return rule(m.Register, "input CLK, RESET, input [3:0] I, output reg [3:0] O", body, **settings)


def test_an_asynchronous_reset_is_no_synchronous_one():
    assert check(flop(), FLOP).status == "proved"
    assert check(flop(", posedge RESET"), FLOP).status == "different"


@pytest.mark.parametrize(("op", "status"), [("|", "proved"), ("&", "different")])
def test_logic_on_resets(op, status):
    class Either(m.Circuit):
        io = m.IO(a=m.In(m.Reset), b=m.In(m.Reset), O=m.Out(m.Reset))
        io.O @= m.reset(m.bit(io.a) | m.bit(io.b))

    cell = rule(Either, "input a, b, output O", f"assign O = a {op} b;")
    assert check(cell, Either).status == status


@pytest.mark.parametrize(("output", "status"), [("s[0]", "proved"), ("s[0] & ~I", "different")])
def test_a_reset_synchroniser(output, status):
    body = "reg [1:0] s; always @(posedge CLK, posedge I) if (I) s <= 3; else s <= s >> 1;"
    cell = rule(lib.ResetSynchronizer, "input CLK, I, output O", f"{body} assign O = {output};")
    assert check(cell, lib.ResetSynchronizer()).status == status


def synchronised(io):
    synchroniser = lib.ResetSynchronizer(output_type=m.Reset)()
    synchroniser.I @= m.AsyncReset(m.bit(io.RESET))
    return synchroniser.O


@pytest.mark.parametrize(
    ("reset", "enable", "missed", "local"),
    [
        (lambda io: io.RESET, None, False, False),
        (synchronised, None, False, False),
        (lambda io: m.reset(io.clear), None, True, True),
        (lambda io: m.reset(io.clear | m.bit(io.RESET)), None, False, True),
        (lambda io: m.reset(io.clear & m.bit(io.RESET)), None, True, False),
        (lambda io: io.RESET, lambda io: io.clear, True, False),
        (lambda io: io.RESET, lambda io: io.clear | m.bit(io.RESET), False, False),
    ],
)
def test_how_a_design_resets_a_cell(reset, enable, missed, local):
    class Top(m.Circuit):
        io = m.IO(clear=m.In(m.Bit), RESET=m.In(m.Reset), O=m.Out(m.UInt[4])) + m.ClockIO()
        r = FLOP(name="r")
        r.RESET @= reset(io)
        if enable:
            gate = m.ClockGate()()
            gate.E @= enable(io)
            r.CLK @= gate.O
        io.O @= r(r.O + 1)

    use = reset_use(m.ir.module_of(apply(Top, flop(path="r"))))
    assert (bool(use.missed), bool(use.local)) == (missed, local)
