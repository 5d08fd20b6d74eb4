"""Random programs in the Python that lies around hardware: classes, generators, handlers, aliases
and the standard library. Each runs as a circuit, and unrewritten on ints, with no hwdsl in it.

`programs.py` covers the operators and widths. Here every number is an exact int from 0 to 15.
"""

import collections
import enum
import inspect
import linecache
import random
import re
import types

import hwdsl as m
from tests.support.programs import load

HEAD = """\
import bisect, collections, contextlib, copy, dataclasses, enum, functools, heapq, io, itertools
import math, operator, types
from tests.support.python_parts import *
cfg = types.ModuleType("cfg")
LAST = 0
"""
# In a production, E is a number, C a condition, V a variable, T any target, K a constant, I an index
# below 4, L a list, G any iterable, F a function of one number, and B and LOOP are blocks.
GRAMMAR = {
    "V": ["a", "b", "c"],
    "K": [str(number) for number in range(16)],
    "I": ["($E & 3)", "($E & 3)", "($E & 1)", "1", "-1", "($E % 4 - 4)"],
    "T": ["$V", "$V", "$V", "xs[$I]", "ys[$I]", "p.u", "q.v", "d['u']", "d['uv'[$E & 1]]", "w.n", "w.level", "slim.n", "ns.n", "vars(ns)['n']", "w[$I]", "(p if $C else q).u", "grid[$E & 1][$E & 1]", "ring[$E & 1]"],
    "ATOM": ["a", "b", "c", "x", "y", "x", "y", "$K", "xs[0]", "ys[2]", "p.u", "q.v", "d['u']", "w.n", "slim.n", "ns.n"],
    "E": [
        "($E + $E & 15)", "($E - $E & 15)", "($E ^ $E)", "($E * $K & 15)", "($E if $C else $E)",
        "($E or $E)", "($E and $E)", "int($C)", "$T", "$T", "$F($E)", "$F($E)", "min($E, $E)",
        "max($G, default=$K)", "min($G, key=$F, default=0)", "(sum($G) & 15)", "(len($L) & 15)",
        "next(iter($G), $E)", "sorted($L + [$E])[0]", "sorted([$E, $E, $E], key=$F, reverse=$C)[1]",
        "bisect.bisect([2, 5, 9], $E)", "bisect.bisect_left(sorted(xs), $E)", "($L.count($E) & 15)",
        "[*xs, x].index(x)", "(2 ** ($E & 3))", "($E).bit_length()", "($E).bit_count()", "(3 ** ($E & 1))",
        "Color($E % 3).value", "len(Color($E % 3).name)", "Op($E & 3).value", "len(Op($E & 3).name)",
        "Color($E % 3).weight()", "{1: $E, 2: $E}.get($E & 3, $E)", "ROM[$E]", "SQUARES[$E & 3]",
        "(Number($E) + $E).n", "($E + Number($E)).n", "(-w).n", "(w @ $E)", "w($E)", "w[$I]", "len(w)",
        "functools.reduce(lambda u, v: u ^ $F(v), $G, $E)", "math.isqrt($E)", "math.gcd($E, 12)",
        "bin($E).count('1')", "int(f'{$V & 3}')", "cached($E & 3)", "cached(2)", "Pair($E, $E)._replace(v=$E).total()",
        "dataclasses.replace(p, u=$E).u", "dataclasses.astuple(q)[1]", "copy.copy(p).u", "copy.deepcopy(grid)[1][0]",
        "getattr(ns, 'extra', $E)", "getattr(p, 'uv'[$E & 1])", "operator.attrgetter('v')(q)", "d.get('z', $E)",
        "describe($E if $C else None)", "describe($E if $C else 'text')", "(n := $E)", "xs[$E & 7]", "divmod($E, 3)[1]",
        "($E // (($E & 3) + 1))", "heapq.nlargest(2, [$E, $E, $E])[1]", "Lazy($E).twice", "Proxy(p).u", "(xs[$I:] + xs)[0]",
        "int($E * 0.5)", "collections.Counter(['u', 'v', 'u'])['uv'[$E & 1]]", "abs($E - $E)", "(math.prod([$E, 3]) & 15)",
    ],
    "C": [
        "s", "s", "x & 1", "y > 7", "$E < $E", "$E == $E", "$E != $K", "not $C", "($C and $C)", "($C or $C)",
        "$E in $G", "$E not in {1, 4, $E}", "$E in w", "$E in range(2, 9)", "$E < $E <= $E", "any(v > $K for v in $G)",
        "all(map($F, $G))", "Op($E & 3) is Op.LOAD", "Color($E % 3) is not Color.RED", "Op($E & 3).name == 'ADD'",
        "Op($E & 3) in (Op.ADD, Op.HALT)", "Number($E) >= Number($E)", "Number($E) != Number($E)", "p == q", "p < q",
        "bool(w)", "bool($L)", "xs is ys", "(p if $C else q) is p", "xs == $L", "($E, $E) < ($E, $E)", "hasattr(ns, 'extra')",
        "isinstance($E if $C else None, int)", "'z' in d", "True", "False",
    ],
    "L": ["xs", "ys", "[$E, $E]", "xs[1:]", "[v for v in $G if v > $E]", "list($G)", "(xs if $C else [$E])", "sorted($G)", "out"],
    "G": [
        "xs", "ys", "$L", "($E, $E)", "generate($E)", "generate($E)", "filter($F, xs)", "map($F, ys)", "(v ^ $E for v in $G)",
        "reversed(xs)", "(u & v for u, v in zip(xs, ys))", "(k + v & 15 for k, v in enumerate($G))", "range($E & 3)", "w", "Countdown($E & 3)",
        "itertools.chain($G, [$E])", "itertools.takewhile($F, xs)", "itertools.dropwhile($F, ys)", "itertools.accumulate(xs, max)",
        "itertools.islice(itertools.cycle(xs), 2)", "d.values()", "ring", "grid[$E & 1]",
    ],
    "F": ["function", "function", "(lambda v: v & a)", "(lambda v: $E if v > $K else v)", "w.step", "bump", "functools.partial(min, $E)", "clip"],
    "S": [
        "$T = $E", "$T = $E", "$T = $E", "$T ^= $E", "$T, $T = $E, $E", "$T = $T = $E", "a, *out = $E, $E", "$F($E)", "~w", "w << $E",
        "xs, ys = ys, xs", "ys = xs", "ys = list(xs)", "xs = xs[1:] + xs[:1]", "xs.reverse()", "xs.sort()", "xs[:2] = $E, $E", "p, q = q, p", "q = p", "q = Point($E, $E)",
        "out.append($E)", "out.append($E)", "out += $G", "out = $L", "out.clear()", "xs.append(xs.pop(0))", "xs.insert($I, xs.pop())",
        "ring.append($E)", "ring.rotate()", "d['z'] = $E", "d.update(u=$E)", "d.setdefault('z', $E)", "ns.extra = $E", "setattr(p, 'v', $E)",
        "cfg.mode = $E", "$V = cfg.mode", "note($E)", "$V = LAST", "seen.add($K)", "$V = len(seen)", "text.write('x')", "$V = len(text.getvalue()) & 15",
        "$V = next(it, 0)", "it = iter($G)", "assert $C or x != 3 or y < 9", "grid.reverse()", "grid[0] = grid[1]",
    ],
    "BLOCK": [
        "if $C:\n$B", "if $C:\n$B", "if $C:\n$B\nelse:\n$B", "if $C:\n$B\nelif $C:\n$B", "for v in $G:\n    c ^= v\n$LOOP", "for v in $G:\n$LOOP\nelse:\n$B",
        "n = $E & 7\nwhile n:\n    n &= n - 1\n    a ^= n", "for _ in range(2):\n$LOOP", "k = 0\nwhile k < 3 and xs[k] != $E:\n    k += 1\nb = k",
        "try:\n$B\n    $RAISE\n$B\nexcept $ERROR:\n$B", "try:\n    $RAISE\n$B\nexcept KeyError:\n$B\nexcept Exception:\n$B\nelse:\n$B", "try:\n$B\nfinally:\n$B",
        "try:\n    try:\n        $RAISE\n    finally:\n        $S\nexcept Exception:\n$B", "with w:\n$B", "with counted(p) as b:\n$B", "with contextlib.suppress(Exception):\n    $RAISE\n$B",
        "with Forgiving():\n$B\n    $RAISE", "match Op($E & 3):\n    case Op.ADD | Op.LOAD:\n    $B\n    case Op.HALT if $C:\n    $B",
        "match (p if $C else $L):\n    case Point(u=1 | 2, v=b):\n    $B\n    case [c, *_] if c > 3:\n    $B",
    ],
    "RAISE": ["a = xs[$E & 7]", "ys[$E & 7] = $E", "b = {1: 2, 2: $E}[$E & 3]", "c = $E // ($E & 3)", "a = xs.index($E)", "b = checked($E)", "c = Color($E & 3).value", "a = next(iter($G))", "b = min($G)", "c = out.pop()", "a = d['z']", "b = ns.extra"],
    "ERROR": ["Exception", "Exception", "(LookupError, ValueError, ZeroDivisionError, StopIteration, AttributeError)", "Exception as error"],
}  # fmt: skip
# What the call may also do, with its registers.
STATE = {
    "ATOM": ["int(self.r)", "int(self.regs[1])", "int(self.first.u)", "int(self.second.v)", "int(self.table[0].age)"],
    "E": ["int(self.regs[$E % 3])", "int(self.table[$E & 1].age)", "self.method($E)"],
    "S": [
        "self.r = $E", "self.r = $E", "self.regs[$E % 3] = $E", "self.regs = [$E, *self.regs[:-1]]", "self.regs.reverse()", "self.first.u = $E",
        "self.regs.insert(0, $E); self.regs.pop()", "self.first, self.second = self.second, self.first", "self.first, self.second = Point($E, $E), self.first",
        "self.table[$E & 1].age = $E", "e = self.table[$E & 1]; e.age = $E", "k = $E & 1; e = self.table[k]; e.age = $E; self.table[k] = e",
        "self.scratch = $E", "$V = self.scratch", "self.plain = $E", "$V = self.plain",
    ],
    "BLOCK": ["for e in self.table:\n    if int(e.age) != $E:\n        e.age = $E\n    a ^= int(e.age)"],
}  # fmt: skip
SETUP = {
    "xs": "[x, y, 3, x ^ y]",
    "ys": "[1, y, x, 8]",
    "out": "[]",
    "grid": "[[x, 1], [2, y]]",
    "ring": "collections.deque([x, y], maxlen=2)",
    "p": "Point(x, 2)",
    "q": "Point(1, y)",
    "d": "{'u': x, 'v': 5}",
    "w": "Widget(y)",
    "slim": "Slim(x)",
    "ns": "types.SimpleNamespace(n=y)",
    "seen": "set()",
    "text": "io.StringIO()",
    "it": "iter([x, y, 7])",
}
DIGEST = {
    **dict.fromkeys(("xs", "ys", "out", "ring"), "digest({})"),
    **dict.fromkeys("pq", "{0}.u + 3 * {0}.v"),
    **dict.fromkeys(("w", "slim", "ns"), "{}.n"),
    "grid": "digest(grid[0] + grid[1])",
    "d": "d['u'] + 5 * d['v']",
}
# The methods of the one class that each program writes for itself. N is a number, from n and self.n.
WIDGET = {
    "__neg__(self)": "return Widget($N)",
    "__invert__(self)": "self.n = $N",
    "__lshift__(self, n)": "self.n = $N",
    "__matmul__(self, n)": "return $N",
    "__call__(self, n)": "return $N",
    "__getitem__(self, n)": "n &= 3; return $N",
    "__setitem__(self, k, n)": "self.n = $N",
    "__contains__(self, n)": "return $N > 6",
    "__len__(self)": "return $N & 3",
    "__iter__(self)": "yield $N",
    "__enter__(self)": "self.n = $N",
    "__exit__(self, *error)": "self.n = $N",
    "step(self, n)": "return $N",
}
NUMBERS = ["n", "self.n", "(n + self.n & 15)", "(self.n ^ 5)", "(n if self.n > 4 else 9)"]


class Writer:
    cycles = 12

    def __init__(self, rng):
        self.rng, self.extra, self.banned = rng, {}, ()

    def expand(self, symbol, depth):
        rng = self.rng
        if symbol in ("B", "LOOP"):
            return self.block(depth, symbol == "LOOP")
        if symbol == "N":
            return rng.choice(NUMBERS)
        if symbol == "E" and (depth <= 0 or rng.random() < 0.45):
            symbol = "ATOM"
        options = GRAMMAR[symbol]
        if symbol in self.extra and rng.random() < 0.25:
            options = self.extra[symbol]
        if depth < 0:
            options = [each for each in options if not re.search(r"\$[CLGF]", each)]
        options = [each for each in options if not any(word in each for word in self.banned)]
        return self.fill(rng.choice(options), depth - (symbol not in ("S", "RAISE")))

    def fill(self, production, depth):
        def indented(found):
            return self.expand(found[2], depth).replace("\n", "\n" + found[1])

        def line(found):
            return found[1] + indented(found)

        text = re.sub(r"(?m)^( *)\$(B|LOOP|STEPS|TURN|S|Y)$", line, production)
        return re.sub(r"()\$([A-Z]+)", indented, text)

    def statement(self, depth):
        is_block = depth > 0 and self.rng.random() < 0.55
        return self.expand("BLOCK", depth) if is_block else self.expand("S", 1)

    def block(self, depth, is_loop=False):
        lines = [self.statement(depth) for _ in range(self.rng.choice([1, 1, 2]))]
        if self.rng.random() < 0.3:
            leave = self.rng.choice(["break", "continue"]) if is_loop else "return $E"
            lines.append(self.fill(f"if $C:\n    {leave}", 1))
        return indent("\n".join(lines))

    def function(self, head, first, lines, last):
        body = "\n".join(lines)
        used = [name for name in SETUP if re.search(rf"\b{name}\b", body)]
        setup = [first, "a, b, c = x, y, x ^ y", *(f"{name} = {SETUP[name]}" for name in used)]
        if "bump" in body:
            setup.append(
                "def bump(n):\n    nonlocal c\n    if n > 2:\n        c ^= n\n    return c"
            )
        terms = ["a", "3 * b", "5 * c", *(DIGEST[x].format(x) for x in used if x in DIGEST)]
        return "\n".join([head, indent("\n".join([*setup, body, last.format(" + ".join(terms))]))])

    def widget(self, text):
        lines = ["class Widget(Levelled):"]
        for head, action in WIDGET.items():
            first = "" if "n)" in head else "n = 3\n"
            if self.rng.random() < 0.4 and "len" not in head:
                first += "if $N > 5:\n    self.n = $N\n"
            lines.append(indent(f"def {head}:\n" + indent(self.fill(first + action, 0))))
        return "\n".join(lines) if re.search(r"\bw\b", text) else ""

    def source(self):
        rng, parts = self.rng, []
        self.extra = STATE
        lines = [self.statement(rng.choice([1, 1, 2])) for _ in range(rng.randint(1, 3))]
        first = "x, y, s = int(x), int(y), bool(s)"
        first += "\ncfg.mode = self.scratch = 0; note(1)" * (rng.random() < 0.5)
        methods = [self.function("def __call__(self, x, y, s):", first, lines, "return {} & 255")]
        self.banned = ("self.method",)
        if "self.method" in methods[0]:
            methods.append(self.small("def method(self, x):"))
        parts.append("class Logic:\n" + indent("\n".join(methods)))
        self.extra, self.banned = {}, ("generate",)
        if "generate(" in parts[0]:
            steps = ["yield $E", "if $C:\n    yield $E", "if $C:\n    return", "yield from $G"]
            lines = [self.fill(rng.choice(steps), 1) for _ in range(rng.randint(1, 3))]
            parts.append(self.function("def generate(x):", "y, s = 6, x > 4", lines, "yield a"))
        self.banned = ("generate", "function")
        if "function" in "".join(parts):
            parts.append(self.small("def function(x):"))
        parts += [self.widget("".join(parts)), "def note(n):\n    global LAST\n    LAST = n"]
        return HEAD + "\n".join(parts) + "\n"

    def small(self, head):
        return self.function(head, "y, s = 9, x > 4", [self.statement(1)], "return {} & 15")


def indent(text):
    return "    " + text.replace("\n", "\n    ")


Nibble = m.UInt[4]
OPS = {"ADD": 0, "LOAD": 1, "JUMP": 2, "HALT": 3}
PlainOp, CircuitOp = enum.Enum("Op", OPS), type(m.Enum)("Op", (m.Enum,), dict(OPS))


class Entry(m.Product):
    age = Nibble


def _make_state(self, names, register, entry):
    self.r, self.regs = register(5), [register(number) for number in range(3)]
    self.first, self.second = (names["Point"](register(k), register(7)) for k in (1, 2))
    self.table, self.scratch, self.plain = [entry(), entry()], 0, 0


def _observed(self):
    return [self.r, *self.regs, self.first.u, self.second.v, self.table[0].age, self.table[1].age]


def once_a_cycle(design):
    """A plain Python machine as a function of one cycle's inputs."""
    call = None

    def cycle(*inputs):
        nonlocal call
        if call is not None:
            try:
                return call.send(inputs[0] if len(inputs) == 1 else inputs)
            except StopIteration:
                pass
        call = design(*inputs)
        return next(call)

    function = design if inspect.isfunction(design) else design.__call__
    return cycle if inspect.isgeneratorfunction(function) else design


def _plain_rows(source, stimulus):
    """Each cycle's result and the state that it finds, up to the first that raises."""
    names = load(source)
    logic = names["Logic"]
    names["Op"] = PlainOp
    state, rows = logic(), []
    _make_state(state, names, lambda init: init, lambda: types.SimpleNamespace(age=0))
    cycle = once_a_cycle(state)
    for inputs in stimulus:
        before, state.io = _observed(state), types.SimpleNamespace(y=inputs[1], s=inputs[2])
        try:
            rows.append((cycle(*inputs), before))
        except Exception as error:
            return rows, error
    return rows, None


def circuit_of(source):
    names = load(source)
    names["Op"] = CircuitOp

    class Top(names["Logic"], m.Generator2):
        def __init__(self):
            self.io = m.IO(x=m.In(Nibble), y=m.In(Nibble), s=m.In(m.Bit), O=m.Out(m.UInt[8]))
            self.io += m.IO(state=m.Out(m.Array[8, Nibble]))
            register = lambda init: m.Register(Nibble, init=init)()  # noqa: E731
            _make_state(self, names, register, lambda: m.Register(Entry)())
            self.io.state @= _observed(self)

    return Top()


Outcome = collections.namedtuple("Outcome", "kind detail source")


def run(seed, source=None, writer=Writer):
    """The outcome's kind is "agrees", "refused", "raises" as Python always does, or "wrong"."""
    rng = random.Random(seed)
    inputs = lambda: (rng.getrandbits(4), rng.getrandbits(4), rng.random() < 0.5)  # noqa: E731
    stimulus = [inputs() for _ in range(writer.cycles)]
    source = source or writer(rng).source()
    try:
        return Outcome(*_compare(source, stimulus), source)
    finally:
        for file in [each for each in linecache.cache if each.startswith("<program ")]:
            del linecache.cache[file]


def _compare(source, stimulus):
    rows, raised = _plain_rows(source, stimulus)
    try:
        sim = m.Simulator(circuit_of(source), backend="interp")
    except m.HardwareError as error:
        names_a_line = any(place.file.startswith("<program") for place in error.where)
        return ("refused", error.what) if names_a_line else ("wrong", f"no line: {error}")
    except Exception as error:
        is_pythons = not rows and type(error) is type(raised)
        return ("raises" if is_pythons else "wrong"), repr(error)
    for cycle, (x, y, s) in enumerate(stimulus[: len(rows) + 1]):
        try:
            got = sim(x=x, y=y, s=s)
        except m.SimulationFailure as failure:
            return ("agrees", "") if cycle == len(rows) else ("wrong", f"{cycle}: {failure}")
        expected = rows[cycle] if cycle < len(rows) else repr(raised)
        if got != expected:
            return "wrong", f"cycle {cycle}, {x=} {y=} {s=}: {got}, and Python {expected}"
    return "agrees", ""
