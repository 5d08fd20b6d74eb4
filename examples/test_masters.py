import pytest

from examples.masters import I2cMaster, SpiMaster, UartMaster

DIVISOR = 3


def test_the_uart_sends_a_frame(simulator):
    sim = simulator(UartMaster(DIVISOR))
    sim.poke(data=0xC5, valid=1)
    sim.step()
    sim.poke(data=0, valid=0)
    for level in (0, *(0xC5 >> index & 1 for index in range(8)), 1):
        for _ in range(DIVISOR):
            sim.expect(tx=level, ready=0)
            sim.step()
    sim.expect(tx=1, ready=1)


def test_spi_exchanges_a_byte(simulator):
    sim, sent = simulator(SpiMaster(DIVISOR)), 0
    sim.poke(data=0xA7, valid=1)
    sim.step()
    sim.poke(valid=0)
    for index in reversed(range(8)):
        sim.poke(miso=0x3C >> index & 1)
        sim.expect(sck=0, ready=0)
        sim.step(DIVISOR)
        sim.expect(sck=1)
        sent = sent << 1 | sim.peek("shift") >> 7
        sim.step(DIVISOR)
    sim.expect(ready=1, shift=0x3C)
    assert sent == 0xA7


def heard_by_a_target(sim, acknowledged):
    """The conditions and bytes on the bus. The target stretches each clock by five cycles."""
    heard: list[int | str] = []
    bits, before, stretch, pulls_low = [], (1, 1), 0, False
    while not sim.peek("ready") or before != (1, 1):
        stretch = max(stretch - 1, 0) if sim.peek("scl") else 5
        scl, sda = int(stretch == 0), int(sim.peek("sda") and not pulls_low)
        if scl and before[0] and sda != before[1]:
            heard.append("stop" if sda else "start")
        elif scl and not before[0]:
            bits.append(sda)
        elif before[0] and not scl:
            pulls_low = len(bits) == 8 and len(heard) <= acknowledged
            if len(bits) == 9:
                heard.append(int("".join(map(str, bits[:8])), 2))
                bits = []
        before = (scl, sda)
        sim.poke(scl_in=scl, sda_in=sda)
        sim.step()
    return heard


@pytest.mark.parametrize(
    ("acknowledged", "expected"), [(2, [0xA0, 0x96]), (1, [0xA0, 0x96]), (0, [0xA0])]
)
def test_i2c_writes_until_it_is_refused(simulator, acknowledged, expected):
    sim = simulator(I2cMaster(DIVISOR))
    sim.poke(address=0x50, data=0x96, valid=1, scl_in=1, sda_in=1)
    sim.step()
    sim.poke(valid=0)
    assert heard_by_a_target(sim, acknowledged) == ["start", *expected, "stop"]
    sim.expect(refused=acknowledged < 2)
