"""How the time to swap instances grows with their number."""

import time
from pathlib import Path

import hwdsl as m

RULES = Path(__file__).parents[1] / "examples/externalize/rules.toml"
Byte = m.UInt[8]


class Chain(m.Generator2):
    """FIFOs of three shapes in a row."""

    def __init__(self, length):
        self.io = io = m.IO(I=m.In(Byte), go=m.In(m.Bit), O=m.Out(Byte))
        word = io.I
        for number in range(length):
            fifo = m.FIFO(Byte, 2 << number % 3)(name=f"q{number}")
            word, _, _ = fifo(word, io.go, io.go)
        io.O @= word


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def main():
    rule = m.externalize.load_rules(RULES)[0]
    m.externalize.apply(Chain(3), rule)  # loads slang
    print("| Instances | Swap (s) | Swap and write Verilog (s) | Per instance (µs) |")
    print("|---:|---:|---:|---:|")
    for length in (1_000, 10_000):
        swapped, swapping = timed(m.externalize.apply, Chain(length), rule)
        total = swapping + timed(m.to_verilog, swapped)[1]
        print(f"| {length:,} | {swapping:.3f} | {total:.2f} | {total / length * 1e6:.0f} |")


if __name__ == "__main__":
    main()
