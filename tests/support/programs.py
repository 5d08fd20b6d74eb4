"""Random `__call__` bodies, each as a circuit and as plain Python.

One source text serves both. The plain side runs it unrewritten, on the `Word` class below, which
shares nothing with hwdsl.
"""

import itertools
import linecache
import operator

import hwdsl as m

WIDTH = 4
MASK = (1 << WIDTH) - 1
MEMORY_HEIGHT = 5
VARIABLES = ("a", "b", "c")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Word:
    """An unsigned number that wraps."""

    def __init__(self, value, width=WIDTH):
        self.value, self.width = operator.index(value) % (1 << width), width

    def __index__(self):
        return self.value

    def __bool__(self):
        return self.value != 0

    def __hash__(self):
        return hash(self.value)

    def __invert__(self):
        return Word(~self.value)

    def __getitem__(self, key):
        if isinstance(key, slice):
            return Word(self.value >> key.start, key.stop - key.start)
        return bool(self.value >> operator.index(key) & 1)

    def __setitem__(self, key, bit):
        position = operator.index(key)
        self.value = (self.value & ~(1 << position) | bit << position) & MASK

    def __iter__(self):
        return (self[index] for index in range(self.width))


def _install(name, wrap):
    function = getattr(operator, f"__{name}__")
    setattr(Word, f"__{name}__", lambda a, b: wrap(function(a.value, operator.index(b))))
    if wrap is Word:
        setattr(Word, f"__r{name}__", lambda a, b: Word(function(b, a.value)))


for _name in ("add", "sub", "mul", "and", "or", "xor", "lshift", "rshift"):
    _install(_name, Word)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _install(_name, bool)


class Words(list):
    """Registers in a list, or a memory: stores convert, and out of range does nothing."""

    def __getitem__(self, key):
        in_range = isinstance(key, slice) or operator.index(key) < len(self)
        return super().__getitem__(key) if in_range else Word(0)

    def __setitem__(self, key, value):
        if operator.index(key) < len(self):
            super().__setitem__(key, Word(value))


class PlainState:
    def __init__(self):
        self.r0, self.r1, self.regs = 5, 0, [0, 0, 0]
        self.mem = Words(Word(0) for _ in range(MEMORY_HEIGHT))
        self.delay0, self.delay1, self.total = _plain_delay(), _plain_delay(), _plain_total()

    def __setattr__(self, name, value):
        convert = {"r0": Word, "r1": Word, "regs": lambda each: Words(map(Word, each))}
        super().__setattr__(name, convert.get(name, lambda same: same)(value))


def _plain_delay():
    held = [Word(0)]

    def call(x):
        held.append(Word(x))
        return held.pop(0)

    return call


def _plain_total():
    seen = []

    def call(x):
        seen.append(operator.index(x))
        return Word(sum(seen))

    return call


class Delay(m.Generator2):
    def __init__(self):
        self.held = m.Register(m.UInt[WIDTH])()

    def __call__(self, x: m.UInt[WIDTH]) -> m.UInt[WIDTH]:
        return self.held(x)


class Total(m.Generator2):
    def __init__(self):
        self.sum = m.Register(m.UInt[WIDTH])()

    def __call__(self, x: m.UInt[WIDTH]) -> m.UInt[WIDTH]:
        self.sum += x
        return self.sum


class CircuitState(m.Generator2):
    def __init__(self):
        T = m.UInt[WIDTH]
        self.io = m.IO(x=m.In(T), y=m.In(T), s=m.In(m.Bit), O=m.Out(T))
        self.r0, self.r1 = m.Register(T, init=5)(), m.Register(T)()
        self.regs = [m.Register(T)() for _ in range(3)]
        self.mem = m.Memory(MEMORY_HEIGHT, T)()
        self.delay0, self.delay1, self.total = Delay()(), Delay()(), Total()()
        # What the call leaves behind shows at once, and not only if a later one happens to read it.
        self.io += m.IO(state=m.Out(m.Array[5, T]))
        self.io.state @= [self.r0, self.r1, *self.regs]


class _Writer:
    """Every variable is a word but `n`, which is a plain int, and `xs`, a list of four words."""

    def __init__(self, rng):
        self.rng = rng
        self.unused_subs = set()  # each may be called once on a path
        self.callable = []
        self.indices = []
        self.loop_depth = 0

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def small(self):
        return str(self.rng.randint(0, MASK))

    def index(self, depth):
        return f"{self.word(depth)}[0:{self.rng.randint(1, 2)}]"

    def item(self, depth):
        """There are three registers, and an index past the end would fail the simulation."""
        in_range = f"self.regs[{self.word(depth)}[0:1]]"
        return self.rng.choice([f"xs[{self.index(depth)}]", in_range])

    def word(self, depth=2):
        rng, less = self.rng, depth - 1
        if depth <= 0 or rng.randint(0, 3) == 0:
            return rng.choice([*VARIABLES, "x", "y", "self.r0", "self.r1", "self.regs[1]", "xs[2]"])
        return self.pick(
            lambda: f"({self.word(less)} {rng.choice('+-*&|^')} {self.word(less)})",
            lambda: (
                f"({self.word(less)} {rng.choice('+-^')} {rng.choice([self.small(), *self.indices])})"
            ),
            lambda: f"({self.word(less)} {rng.choice(['<<', '>>'])} {self.index(less)})",
            lambda: f"(~{self.word(less)} + (n & {MASK}))",
            lambda: f"({self.word(less)} if {self.condition(less)} else {self.word(less)})",
            lambda: (
                f"(({self.small()} if {self.condition(less)} else {self.small()}) - {self.word(less)})"
            ),
            lambda: f"({self.word(less)} {rng.choice(['and', 'or'])} {self.word(less)})",
            lambda: f"{rng.choice(['min', 'max'])}({self.word(less)}, {self.word(less)})",
            lambda: self.item(less),
            lambda: f"self.mem[{self.word(less)}]",
            lambda: f"sum((v for v in xs if v > {self.word(0)}), {self.word(less)})",
            lambda: f"next((v for v in xs if v[0]), {self.word(0)})",
            lambda: f"({rng.choice(VARIABLES)} := {self.word(less)})",
            lambda: self.call(less),
            lambda: self.call(less),
        )

    def call(self, depth):
        function = self.rng.choice([*sorted(self.unused_subs), *self.callable, "(lambda v: v + a)"])
        self.unused_subs.discard(function)
        return f"{function}({self.word(depth)})"

    def condition(self, depth=2):
        rng, less = self.rng, depth - 1
        if depth <= 0 or rng.randint(0, 3) == 0:
            return rng.choice(
                ["s", "x[0]", "y[1]", "a[0]", "self.r0[1]", "b", "x < y", "True", "0"]
            )
        return self.pick(
            lambda: f"{self.word(less)} {rng.choice(COMPARISONS)} {self.word(less)}",
            lambda: (
                f"{self.word(0)} {rng.choice(COMPARISONS)} {self.word(less)} < {self.word(less)}"
            ),
            lambda: f"not {self.condition(less)}",
            lambda: f"{self.condition(less)} {rng.choice(['and', 'or'])} {self.condition(less)}",
            lambda: f"({self.condition(less)} or {self.condition(less)})",
            lambda: (
                f"{self.word(less)} {rng.choice(['in', 'not in'])} ({self.small()}, {self.word(0)})"
            ),
            lambda: f"{rng.choice(['any', 'all'])}(v > {self.small()} for v in xs)",
            lambda: f"{self.word(less)}[{self.index(less)}]",
            lambda: f"n {rng.choice(COMPARISONS)} {rng.randint(-2, 4)}",
            lambda: f"({self.word(0)}, s) == ({self.small()}, True)",
        )

    def block(self, depth):
        lines = [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth)]
        if self.rng.randint(0, 3) == 3:
            exits = ["break", "continue"] * 2 if self.loop_depth else []
            lines.append(self.rng.choice([*exits, f"return {self.word(1)}"]))
        return ["    " + line for line in lines]

    def statement(self, depth):
        rng = self.rng
        if depth > 0 and rng.randint(0, 1):
            return rng.choice([self.branch, self.branch, self.loop, self.match])(depth - 1)
        one, other = rng.sample([*VARIABLES, "self.r0", "self.r1", "xs[2]", "self.regs[0]"], 2)
        text = self.pick(
            lambda: f"{one} = {self.word()}",
            lambda: f"{one} {rng.choice('+-^')}= {self.word()}",
            lambda: f"{one}, {other} = {other}, {self.word(1)}",
            lambda: f"self.r{rng.randint(0, 1)} = {self.small()}",
            lambda: f"{self.item(1)} {rng.choice(['=', '+='])} {self.word(1)}",
            lambda: f"self.mem[{self.word(1)}] = {self.word(1)}",
            lambda: f"self.regs = [{self.word(1)}] + self.regs[:-1]",
            lambda: rng.choice(["xs = xs[1:] + xs[:1]", "xs, ys = ys, xs", "ys = xs", "xs.reverse()"]),
            lambda: f"n {rng.choice(['+=', '-=', '^=', '='])} {rng.randint(0, 5)}",
            lambda: f"n = n {rng.choice(['//', '%', '*', '>>'])} {rng.randint(1, 3)} + bool({self.condition(1)})",
            lambda: f"t = {self.word(1)} + 0; t[{self.index(0)}] = s; {one} = t",
        )  # fmt: skip
        return [text]

    def arms(self, heads, depth):
        """Exclusive arms may each call the same delay; its output does not depend on its input."""
        lines, left = [], set(self.unused_subs)
        for head in heads:
            lines.append(head())
            before = set(self.unused_subs)
            lines += self.block(depth)
            left &= self.unused_subs
            self.unused_subs = before - {"self.total"} | self.unused_subs
            # A later test runs in the same cycles as no earlier arm, so it may call them too.
        self.unused_subs &= left
        return lines

    def branch(self, depth):
        heads = [lambda: f"if {self.condition()}:"]
        heads += [lambda: f"elif {self.condition()}:"] * self.rng.randint(0, 2)
        return self.arms(heads + [lambda: "else:"] * self.rng.randint(0, 1), depth)

    def match(self, depth):
        subject = f"match {self.index(1)}, {self.word(0)}[0:2]:"
        patterns = ["0, _", "1, 2 | 3", "_, 1", "(0 | 1), 0", "_, w if w[0] and s", "0, *_"]
        heads = [lambda: f"case {self.rng.choice(patterns)}:"] * self.rng.randint(1, 3)
        heads += [lambda: "case _:"] * self.rng.randint(0, 1)
        return [subject, *("    " + line for line in self.arms(heads, depth))]

    def loop(self, depth):
        index = f"i{self.loop_depth}"
        subs, self.unused_subs = self.unused_subs, set()
        count = self.rng.randint(0, 3)
        head = self.rng.choice(
            [[f"for {index} in range({count}):"], [f"for {index}, _ in enumerate(x):"]]
        )
        self.indices.append(index)
        self.loop_depth += 1
        lines = head + self.block(depth)
        self.loop_depth -= 1
        self.indices.pop()
        self.unused_subs = subs
        return lines + (["else:", *self.block(depth)] if self.rng.randint(0, 2) == 2 else [])

    def function(self, head, setup, depth):
        body = [line for _ in range(2) for line in self.statement(depth)]
        lines = [*setup, *body, f"return {self.word(1)} ^ a ^ xs[0] ^ ys[1] ^ (n & {MASK})"]
        return [head, *("    " + line for line in lines)]

    def source(self, depth):
        setup = ["a, b, c, n = x, y, x + y, 0", "xs, ys = [x, y, a, c], [c, c, y, x]"]
        inner = min(depth // 2, 1)
        method = self.function("def method(self, x):", ["y, s = self.r1, x[0]", *setup], inner)
        self.callable.append("self.method")
        nested = self.function(
            "def nested(x):", ["nonlocal a, n", "b = c = x", "ys = xs = shared"], inner
        )
        self.callable.append("nested")
        self.unused_subs = {"self.delay0", "self.delay1", "self.total"}
        call = self.function(
            "def __call__(self, x, y, s):", [*setup, "shared = xs", *nested], depth
        )
        return "\n".join(["class Logic:", *("    " + line for line in method + call), ""])


_numbers = itertools.count()


def load(source):
    """Runs source text so that its functions can be rewritten, and gives what it defines."""
    file = f"<program {next(_numbers)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = {"__name__": "program", "m": m}
    exec(compile(source, file, "exec"), names)
    return names


class Program:
    def __init__(self, rng, source=None, depth=3):
        self.source = source or _Writer(rng).source(depth)
        self.logic = load(self.source)["Logic"]
        self.stimulus = [
            (rng.getrandbits(WIDTH), rng.getrandbits(WIDTH), rng.getrandbits(1)) for _ in range(24)
        ]

    def circuit(self):
        return type("Top", (self.logic, CircuitState), {})()

    def expected(self):
        """Each cycle's result, and the registers as that cycle finds them."""
        plain = type("Plain", (self.logic, PlainState), {})()
        rows = []
        for x, y, s in self.stimulus:
            state = [each.value for each in (plain.r0, plain.r1, *plain.regs)]
            rows.append((plain(Word(x), Word(y), bool(s)).value, state))
        return rows

    def simulated(self, sim):
        return [sim(x=x, y=y, s=s) for x, y, s in self.stimulus]
