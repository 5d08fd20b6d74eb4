"""What the cores should have received once `chatter` has ended, in plain Python."""

MASK = (1 << 32) - 1


def totals(columns: int, rows: int, packets: int) -> dict[tuple[int, int], int]:
    received = {(x, y): 0 for y in range(rows) for x in range(columns)}
    for x, y in received:
        value = (x | y << 6) + 1
        for _ in range(packets):
            value ^= value << 13 & MASK
            value ^= value >> 17
            value ^= value << 5 & MASK
            target = ((value & 255) * columns >> 8, (value >> 8 & 255) * rows >> 8)
            received[target] = received[target] + value & MASK
    return received
