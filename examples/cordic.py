"""A CORDIC that rotates a vector, written with no clock and then pipelined.

`python -m examples.cordic` prints where the cuts are.
"""

import math

import hwdsl as m

STEPS = 16
Word = m.SInt[18]
ONE = 1 << 16  # coordinates and radians have 16 fraction bits
ANGLES = [round(math.atan(2**-step) * ONE) for step in range(STEPS)]
GAIN = math.prod(math.hypot(1, 2**-step) for step in range(STEPS))


@m.combinational2
def rotate(x: Word, y: Word, angle: Word) -> tuple[Word, Word]:
    """Turns (x, y) by up to a quarter turn either way, and makes it `GAIN` times as long."""
    for step, turn in enumerate(ANGLES):
        if angle[-1]:
            x, y, angle = x + (y >> step), y - (x >> step), angle + turn
        else:
            x, y, angle = x - (y >> step), y + (x >> step), angle - turn
    return x, y


Cordic = m.pipeline(rotate, 8)

if __name__ == "__main__":
    print(Cordic.report)
