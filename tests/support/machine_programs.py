"""Random state machines: the programs of `python_programs.py`, with yields in and between blocks.

The reference is the generator itself, run as plain Python on ints.
"""

from tests.support.python_programs import HEAD, STATE, Writer, indent

# Y takes a cycle or more. TURN is a loop's body, which does so on every path.
STEPS = {
    "Y": [
        "yield $OUT", "yield $OUT", "x, y, s = exact((yield $OUT))", "x, y, s = exact((yield $OUT))",
        "$T = int((yield $OUT)[0])", "$V = $E ^ int((yield $OUT)[1])", "if (yield $OUT)[2]:\n    $S",
        "$V = yield from self.protocol($E)", "yield from self.protocol(int(self.io.y))\nyield $OUT",
        "$V = $E + (yield from wait($E & 3, $E)) & 15", "yield from nested($E)", "yield from fill(xs, $I)",
    ],
    "OUT": ["$E", "a + 3 * b + 5 * c", "$E + 16 * $E"],
    "WAIT": [
        "$Y", "$Y", "$S\n$Y", "if $C:\n$STEPS", "if $C:\n$STEPS\nelif $C:\n$B\nelse:\n$STEPS",
        "while $C:\n$TURN", "while not self.io.s:\n$TURN\nelse:\n$B", "while (yield $OUT)[2]:\n$B",
        "for _ in range(3):\n$TURN", "for _ in range($E & 3):\n$TURN", "for $V in range($E & 3, 5):\n$TURN\nelse:\n$STEPS",
        "for $V in $ITEMS:\n$TURN", "for b, c in enumerate($ITEMS):\n$TURN", "for a, b in zip($ITEMS, $ITEMS):\n$TURN",
        "k = 0\nwhile k != 3:\n    k += 1\n    yield k\n    $S", "total = 0\nfor _ in range(3):\n    total += int((yield total)[0])\nyield total",
        "try:\n$STEPS\n    $RAISE\nexcept Exception:\n$STEPS", "try:\n$STEPS\nfinally:\n    $S",
        "match Op($E & 3):\n    case Op.ADD | Op.LOAD:\n    $STEPS\n    case Op.HALT if $C:\n    $B",
    ],
    "ITEMS": ["xs", "($E, $E)", "reversed(ys)", "range(6, 0, -2)", "range(1, $E & 7, 3)", "reversed(range($E & 3))", "list(map(int, self.regs))"],
}  # fmt: skip
PARTS = """
def exact(inputs):
    return int(inputs[0]), int(inputs[1]), bool(inputs[2])
def wait(count, level):
    for _ in range(count + 1):
        inputs = yield level
    return int(inputs[0])
def fill(items, index):
    items[index] = int((yield 200)[1])
def note(n):
    pass
"""
NESTED = "def nested(n):\n    nonlocal b\n    b ^= n\n    yield b\n    if a > n:\n        yield c"
# These would be refused, or would make a state for each length of a list.
BANNED = ("return", "generate", "function", "method", "out", "seen", "text", "it,", "it =", "cfg")
BANNED += ("LAST", "scratch", "plain", "e = self", "assert")


class MachineWriter(Writer):
    cycles = 40

    def expand(self, symbol, depth):
        rng = self.rng
        if symbol in ("STEPS", "TURN"):
            count = (symbol == "STEPS") + (depth > 0 and rng.random() < 0.3)
            lines = [self.expand("WAIT" if depth > 0 else "Y", depth) for _ in range(count)]
            if symbol == "TURN":
                lines.insert(rng.randint(0, len(lines)), self.expand("Y", 1))
                leave = rng.choice(["break", "continue", "return"])
                lines += [self.fill(f"if $C:\n    {leave}", 1)] * (rng.random() < 0.3)
            return indent("\n".join([*lines, self.statement(rng.choice([0, 0, 1]))]))
        if symbol in STEPS:
            options = [each for each in STEPS[symbol] if "protocol" not in each or self.is_call]
            return self.fill(rng.choice(options), depth - 1 if symbol == "WAIT" else 1)
        return super().expand(symbol, depth)

    def block(self, depth, is_loop=False):
        return indent(self.statement(depth))

    def machine(self, head, first, last, depth):
        lines = [self.expand("WAIT", depth) for _ in range(self.rng.randint(1, 2))]
        lines = [NESTED] * ("nested" in "".join(lines)) + lines
        return self.function(head, first, lines, last)

    def source(self):
        self.extra, self.banned, self.is_call = STATE, BANNED, True
        first = "x, y, s = exact((x, y, s))"
        methods = [self.machine("def __call__(self, x, y, s):", first, "yield {} & 255", 2)]
        self.is_call = False
        if "self.protocol" in methods[0]:
            first = "y, s = 9, x > 4"
            methods.append(
                self.machine("def protocol(self, x):", first, "yield 7\nreturn {} & 15", 1)
            )
        logic = "class Logic:\n" + indent("\n".join(methods))
        self.extra = {}
        return f"{HEAD}{logic}\n{self.widget(logic)}{PARTS}"
