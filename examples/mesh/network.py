"""A network on a chip: a grid of routers, with a small core on each tile."""

import hwdsl as m
from examples.mesh.core import Core, Packet, Place, Word

NORTH, EAST, SOUTH, WEST, LOCAL = range(5)
STEPS = {NORTH: (0, -1), EAST: (1, 0), SOUTH: (0, 1), WEST: (-1, 0)}


def opposite(side: int) -> int:
    return (side + 2) % 4


class Router(m.Generator2, reset_type=m.Reset, output_port_names=["leaving", "ready"]):
    """Holds a packet at each input and each output. Packets go along x first, then along y.

    A packet crosses a link in a cycle where it is valid and the far side is `ready`.
    """

    def __init__(self):
        self.waiting = [m.Register(Packet)() for _ in range(5)]
        self.sending = [m.Register(Packet)() for _ in range(5)]

    def way(self, packet: Packet, x: Place, y: Place) -> dict[int, m.Bit]:
        """For each output, whether it is this packet's."""
        in_column = packet.x == x
        return {
            EAST: packet.x > x,
            WEST: packet.x < x,
            SOUTH: in_column and packet.y > y,
            NORTH: in_column and packet.y < y,
            LOCAL: in_column and packet.y == y,
        }

    def __call__(
        self, x: Place, y: Place, arriving: m.Array[5, Packet], taken: m.Bits[5]
    ) -> tuple[m.Array[5, Packet], m.Bits[5]]:
        waiting = [each.prev() for each in self.waiting]
        leaving = [each.prev() for each in self.sending]
        ways = [self.way(packet, x, y) for packet in waiting]
        for side, packet in enumerate(waiting):
            if not packet.valid:
                self.waiting[side] = arriving[side]
        for side in range(5):
            if leaving[side].valid:
                if taken[side]:
                    self.sending[side].valid = m.Bit(0)
                continue
            # Packets on their way go before the core's new ones.
            for source, packet in enumerate(waiting):
                if packet.valid and ways[source][side]:
                    self.sending[side] = packet
                    self.waiting[source].valid = m.Bit(0)
                    break
        return m.array(leaving), m.array([~packet.valid for packet in waiting])


class Tile(m.Generator2):
    def __init__(self, program: list[int], columns: int, rows: int):
        self.io = io = m.IO(
            x=m.In(Place),
            y=m.In(Place),
            arriving=m.In(m.Array[4, Packet]),
            taken=m.In(m.Array[4, m.Bit]),
            leaving=m.Out(m.Array[4, Packet]),
            ready=m.Out(m.Array[4, m.Bit]),
            total=m.Out(Word),
            idle=m.Out(m.Bit),
        )
        self.router = router = Router()()
        self.core = core = Core(program, columns, rows)()
        sent, total, halted = core(io.x, io.y, router.leaving[LOCAL], router.ready[LOCAL])
        router(io.x, io.y, m.array([*io.arriving, sent]), m.array([*io.taken, m.Bit(1)]))
        io.leaving @= router.leaving[:LOCAL]
        io.ready @= router.ready[:LOCAL]
        io.total @= total
        is_sending = m.bits([packet.valid for packet in router.leaving]).reduce_or()
        io.idle @= halted & m.bits(router.ready).reduce_and() & ~is_sending


class Network(m.Generator2):
    """Every core runs `program`. `done` rises once all have halted and every packet is home."""

    def __init__(self, columns: int, rows: int, program: list[int]):
        self.io = io = m.IO(checksum=m.Out(Word), done=m.Out(m.Bit))
        tiles = {
            (x, y): Tile(program, columns, rows)(name=f"tile_{x}_{y}")
            for y in range(rows)
            for x in range(columns)
        }
        checksum, done = Word(0), m.Bit(1)
        for (x, y), tile in tiles.items():
            tile.x @= x
            tile.y @= y
            for side, (dx, dy) in STEPS.items():
                neighbour = tiles.get((x + dx, y + dy))
                if neighbour is None:
                    tile.arriving[side] @= Packet(valid=0, x=0, y=0, data=0)
                    tile.taken[side] @= 0
                else:
                    tile.arriving[side] @= neighbour.leaving[opposite(side)]
                    tile.taken[side] @= neighbour.ready[opposite(side)]
            checksum ^= tile.total
            done &= tile.idle
        io.checksum @= checksum
        io.done @= done
