"""Takes the UART to Verilog, sends a word through it in the simulator, and shows the line."""

import hwdsl as m
from examples.uart import Loopback


def main():
    uart = Loopback(divisor=2)
    m.compile("build/uart", uart)
    print(m.to_verilog(uart).split("endmodule")[0] + "endmodule\n")
    print("... and two more modules, in build/uart.v\n")

    sim = m.Simulator(uart, history=18)
    received = bytearray()
    for byte in b"hwdsl":
        sim(data=byte, valid=1)
        sim.poke(valid=0)
        sim.run_until("done")
        received.append(sim.peek("received"))
        sim.run_until("ready")
    print(sim.waveform())
    print(f"\nSent b'hwdsl' and received {bytes(received)!r} in {sim.cycle} cycles.")


if __name__ == "__main__":
    main()
