"""Seeded random modules, valid and unfolded, and random stimulus for them.

    module = random_module(seed, memories=2, depth=2, clocking=CLOCKINGS, async_resets=True)
    for row in random_stimulus(module, seed, cycles=50):   # flat names to unsigned ints
        ...                                                # poke, read the outputs, step

Every node reaches an output or a cell. Unless `races` is set, Verilog's own scheduling rules leave
one possible result, so that outside simulators must agree with the interpreter.
"""

import random
from dataclasses import dataclass, replace

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Op, Port, Scalar
from hwdsl.ir.ops import ARITHMETIC, BITWISE, COMPARISONS, SHIFTS

NARROW = (1, 1, 2, 3, 7, 8, 13, 16, 31, 32, 33, 63, 64)
WIDTHS = (*NARROW, 65, 127, 128, 200)
CLOCKINGS = ("second", "inverted", "gated", "derived")
_ROUTING = {Op.PARITY, Op.MUX, Op.CONCAT, Op.SLICE, Op.SEXT}
OPS = tuple(op for op in Op if op in BITWISE | ARITHMETIC | SHIFTS | COMPARISONS | _ROUTING)
# Muxes that share their conditions, as nested `if`s do, around the ops that need a guard.
CONTROL = {
    "ops": 24,
    "widths": (1, 2, 32),
    "op_kinds": (*[Op.MUX] * 7, Op.EQ, Op.EQ, Op.ULT, Op.AND, Op.OR, Op.NOT, Op.UDIV, Op.SREM),
    "conditions": 3,
}
# Widen, compute, round, clamp and narrow: shapes for which LLVM has special vector instructions.
FIXED_POINT = {"ops": 6, "widths": (7, 8, 15, 16, 32), "fixed_point": True}


@dataclass(frozen=True)
class Recipe:
    """What goes into a module; each field is a keyword of `random_module`."""

    name: str = "Random"
    ops: int = 60
    inputs: int = 4
    outputs: int = 4
    registers: int = 6
    widths: tuple = WIDTHS
    op_kinds: tuple = OPS
    conditions: int = 0  # if not 0, muxes choose their selects among this many
    fixed_point: bool = False  # each op is a few, as in signal processing
    memories: int = 0
    depth: int = 0  # levels of instances; each child has a parameter and is used twice
    clocking: tuple = ()  # any of CLOCKINGS, beside CLK; "second" adds the input CLK2
    async_resets: bool = False  # adds the inputs ASYNCRESET and ASYNCRESETN
    assertions: int = 0  # clocked or not; each fails about one step in sixteen
    displays: int = 0
    races: bool = False  # data latches, and derived clocks and resets that sample anything


def random_module(seed, **recipe):
    """A module with inputs `i0`.., `CLK` and `RESET`, and outputs `o0`.. ."""
    module = _Draft(random.Random(seed), Recipe(**recipe)).finish()
    ir.verify(module)
    return module


def everything(seed, **recipe):
    """A random module with every feature that neither prints, fails nor races."""
    features = {"memories": 2, "depth": 2, "clocking": CLOCKINGS, "async_resets": True}
    return random_module(seed, **{"registers": 12, **features, **recipe})


def clocks_of(module):
    return tuple(port.name for port in _inputs(module) if port.shape.kind is Kind.CLOCK)


def random_value(rng, width):
    """Half of the time, a value at which some op has an edge case."""
    top = 1 << width
    if rng.random() < 0.5:
        return rng.randrange(top)
    return rng.choice([0, 1, top - 1, top >> 1, (top >> 1) - 1, rng.randrange(2 * width + 1)]) % top


def random_stimulus(module, seed, cycles):
    """A row for each cycle, with every input but the clocks. Resets are seldom active."""
    rng = random.Random(seed)

    def value(shape):
        if shape.kind in ir.shape.RESET_KINDS:
            return int((rng.random() < 0.05) != (shape.kind in ir.shape.ACTIVE_LOW_KINDS))
        return random_value(rng, shape.width)

    ports = [port for port in _inputs(module) if port.shape.kind is not Kind.CLOCK]
    return [{port.name: value(port.shape) for port in ports} for _ in range(cycles)]


def _inputs(module):
    return [port for port in module.ports if port.direction is Direction.INPUT and port.width]


class _Draft:
    def __init__(self, rng, recipe, is_child=False):
        self.rng, self.recipe, self.build = rng, recipe, ir.Builder()
        self.ports, self.cells, self.signals = [], [], {}
        self.pool, self.used, self.conditions = [], set(), []
        for index in range(recipe.inputs):
            self.pool.append(self.input(f"i{index}", Scalar(self.width(), Kind.UINT)))
        self.clock = self.input("CLK", Scalar(1, Kind.CLOCK))
        self.reset = self.input("RESET", Scalar(1, Kind.RESET))
        self.async_resets = []
        if recipe.async_resets:
            high = self.input("ASYNCRESET", Scalar(1, Kind.ASYNCRESET))
            low = self.input("ASYNCRESETN", Scalar(1, Kind.ASYNCRESETN))
            self.async_resets = [high, self.build.not_(low)]
        self.parameters = ()
        if is_child:
            self.parameters = (ir.Parameter("K", Scalar(8, Kind.UINT), rng.randrange(256)),)
            self.pool.append(self.build.make(Op.PARAMETER, 8, (), "K"))

    def width(self):
        return self.rng.choice(self.recipe.widths)

    def input(self, name, shape):
        self.ports.append(Port(name, Direction.INPUT, shape))
        return self.build.input(name, shape.width)

    def const(self, width):
        return self.build.const(width, random_value(self.rng, width))

    def pick(self, width=None):
        """A node of the pool, more often a recent one, cut or extended to `width`."""
        rng = self.rng
        if not self.pool or rng.random() < 0.08:
            return self.const(width or self.width())
        node = rng.choice(self.pool[-8:] if rng.random() < 0.4 else self.pool)
        self.used.add(node)
        if width and width < node.width:
            return self.build.slice(node, rng.randrange(node.width - width + 1), width)
        return self.build.resize(node, width or node.width, signed=rng.random() < 0.5)

    def condition(self):
        if not self.recipe.conditions:
            return self.pick(1)
        if len(self.conditions) < self.recipe.conditions:
            self.conditions.append(self.pick(1))
        return self.rng.choice(self.conditions)

    def random_op(self):
        rng, build = self.rng, self.build
        op, a = rng.choice(self.recipe.op_kinds), self.pick()
        spare = max(self.recipe.widths) - a.width
        if op is Op.NOT:
            return build.not_(a)
        if op is Op.PARITY:
            return build.make(op, 1, (a,))
        if op is Op.MUX:
            return build.mux(self.condition(), a, self.pick(a.width))
        if op in (Op.CONCAT, Op.SEXT) and spare > 0:
            extra = rng.randint(1, spare)
            if op is Op.SEXT:
                return build.make(op, a.width + extra, (a,))
            return build.concat([a, self.pick(extra)])
        if op in (Op.SLICE, Op.CONCAT, Op.SEXT):
            width = rng.randint(1, a.width)
            return build.slice(a, rng.randint(0, a.width - width), width)
        if op in SHIFTS:
            useful = a.width.bit_length()
            return build.binary(op, a, self.pick(rng.choice([useful, useful, self.width()])))
        return build.binary(op, a, self.pick(a.width))

    def fixed_point_op(self):
        rng, build = self.rng, self.build
        narrow, wide = self.width(), rng.choice([16, 17, 32, 33, 48, 64])
        signed = rng.random() < 0.6

        def operand():
            return build.resize(self.pick(narrow), wide, signed=signed ^ (rng.random() < 0.1))

        def term():
            return build.binary(rng.choice([Op.MUL, Op.MUL, Op.ADD, Op.SUB]), operand(), operand())

        value = term()
        by = rng.choice([0, 1, narrow - 1, narrow, rng.randrange(wide)]) % wide
        if rng.random() < 0.3:
            value = build.binary(
                Op.ADD, value, rng.choice([term(), build.const(wide, 1 << by >> 1)])
            )
        value = build.binary(rng.choice([Op.LSHR, Op.ASHR]), value, build.const(8, by))
        width = min(wide, rng.choice([narrow, self.width()]))
        if rng.random() < 0.3:
            high = (1 << width - signed) - 1
            low, high = build.const(wide, ~high * signed), build.const(wide, high)
            value = build.mux(build.binary(Op.SLT, value, low), low, value)
            value = build.mux(build.binary(Op.SLT, high, value), high, value)
        return build.slice(value, 0, width)

    def grow(self, count):
        for _ in range(count):
            node = self.fixed_point_op() if self.recipe.fixed_point else self.random_op()
            self.pool.append(node)
            if self.rng.random() < 0.1:
                self.name(f"w{len(self.signals)}", node)

    def name(self, name, node):
        self.signals[name] = ir.Signal(Scalar(node.width, Kind.UINT), (node,))
        node.hint = node.hint or name

    def states(self, count):
        states = [self.build.source(Op.STATE, self.width()) for _ in range(count)]
        self.pool += states
        return states

    def add_register(self, state, clock):
        rng, width = self.rng, state.width
        resets = [None, self.reset, self.pick(1), *self.async_resets]
        reset = rng.choice(resets)
        is_async = reset in self.async_resets
        if self.recipe.races and rng.random() < 0.2:
            # Only another register's bit, so that the reset cannot feed itself.
            earlier = [cell.state for cell in self.cells if isinstance(cell, ir.Register)]
            if earlier:
                reset, is_async = self.build.slice(rng.choice(earlier), 0, 1), True
        name = f"r{len(self.cells)}"
        self.name(name, state)
        self.cells.append(
            ir.Register(
                name,
                Scalar(width, Kind.UINT),
                state,
                self.build.binary(Op.XOR, self.pick(width), self.pick(width)),
                clock,
                self.const(width),
                enable=self.pick(1) if rng.random() < 0.4 else None,
                reset=reset,
                reset_value=reset and self.const(width),
                async_reset=is_async,
            )
        )

    def derived_clock(self):
        """CLK divided by two."""
        half, low = self.build.source(Op.STATE, 1), self.build.const(1, 0)
        self.name("half", half)
        shape = Scalar(1, Kind.BIT)
        self.cells.append(ir.Register("half", shape, half, self.build.not_(half), self.clock, low))
        return half

    def clocks(self):
        build, wanted, clocks = self.build, self.recipe.clocking, [self.clock]
        if "second" in wanted:
            clocks.append(self.input("CLK2", Scalar(1, Kind.CLOCK)))
        if "inverted" in wanted:
            clocks.append(build.not_(self.clock))
        if "gated" in wanted:
            latched = build.make(Op.LATCH, 1, (build.not_(self.clock), self.pick(1)))
            clocks.append(build.and_(self.clock, latched))
        return clocks

    def address(self, height):
        return self.pick(self.rng.choice([height.bit_length()] * 3 + [1, self.width()]))

    def add_memory(self, index, array, clock):
        rng, width, height = self.rng, array.width, array.attr
        writes = []
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            size = rng.choice([width, rng.randint(1, width)])
            low = rng.randint(0, width - size)
            address = self.address(height)
            writes.append(ir.WritePort(clock, self.pick(1), address, self.pick(size), low))
        init = tuple(rng.getrandbits(width) for _ in range(rng.choice([0, height // 2, height])))
        shape = Scalar(width, Kind.UINT)
        self.cells.append(ir.Memory(f"mem{index}", shape, array, tuple(writes), init))

    def add_instances(self, clocks):
        recipe = self.recipe
        inner = replace(
            recipe,
            name=f"{recipe.name}Part",
            ops=recipe.ops // 3,
            registers=recipe.registers // 3,
            memories=recipe.memories // 2,
            depth=recipe.depth - 1,
            clocking=(),
        )
        child = _Draft(self.rng, inner, is_child=True).finish()
        passed_on = {port.name: port for port in self.ports if port.shape.kind is not Kind.UINT}
        for index in range(2):
            inputs = {
                port.name: self.build.input(port.name, 1)
                if port.name in passed_on
                else self.pick(port.width)
                for port in _inputs(child)
            } | {"CLK": self.rng.choice(clocks)}
            outputs = {
                name: self.build.source(Op.RESULT, node.width)
                for name, node in child.outputs.items()
            }
            parameters = {"K": self.const(8)} if index else {}
            self.cells.append(ir.Instance(f"u{index}", child, inputs, outputs, parameters))
            self.pool += outputs.values()

    def add_effects(self, clock):
        rng, build = self.rng, self.build
        for index in range(self.recipe.assertions):
            # A counter keeps it from being always true, or always false.
            count, name = build.source(Op.STATE, 4), f"count{index}"
            after, zero = build.binary(Op.ADD, count, build.const(4, 1)), build.const(4, 0)
            self.name(name, count)
            self.cells.append(ir.Register(name, Scalar(4, Kind.UINT), count, after, clock, zero))
            mixed = build.binary(Op.ADD, self.pick(4), count)
            holds = build.nonzero(build.binary(Op.XOR, mixed, build.const(4, 6)))
            self.cells.append(ir.Assertion(holds, f"check {index}", rng.choice([clock, None])))
        for index in range(self.recipe.displays):
            texts = (f"{self.recipe.name} {index}: ", " and ", "%")
            values, formats = (self.pick(), self.pick()), tuple(rng.choices("dsxb", k=2))
            self.cells.append(ir.Display(clock, self.pick(1), texts, values, formats))

    def add_outputs(self):
        """Every node that nothing reads is mixed into an output."""
        unread = [node for node in dict.fromkeys(self.pool) if node not in self.used]
        outputs = {}
        for index in range(self.recipe.outputs):
            total = self.pick()
            for node in unread[index :: self.recipe.outputs]:
                width = max(total.width, node.width)
                operands = (self.build.resize(each, width) for each in (total, node))
                total = self.build.binary(Op.XOR, *operands)
            outputs[f"o{index}"] = total
            self.ports.append(Port(f"o{index}", Direction.OUTPUT, Scalar(total.width, Kind.UINT)))
        return outputs

    def finish(self):
        rng, recipe, build = self.rng, self.recipe, self.build
        half = self.derived_clock() if "derived" in recipe.clocking else None
        if half and not recipe.races:
            # Made first, so that they read nothing that changes together with their clock.
            slow = self.states(2)
            self.grow(4)
            for state in slow:
                self.add_register(state, half)
        states = self.states(recipe.registers)
        self.grow(recipe.ops // 2)
        clocks = self.clocks() + ([half] if half and recipe.races else [])
        arrays = [
            build.source(Op.ARRAY, self.width(), rng.choice([1, 2, 5, 16, 37]))
            for _ in range(recipe.memories)
        ]
        self.pool += [build.read(array, self.address(array.attr)) for array in arrays * 2]
        for width in [self.width(), self.width()] if recipe.races else []:
            self.pool.append(build.make(Op.LATCH, width, (self.pick(1), self.pick(width))))
        if recipe.depth:
            self.add_instances(clocks)
        self.grow(recipe.ops - recipe.ops // 2)
        for index, state in enumerate(states):
            self.add_register(state, clocks[index % len(clocks)])
        for index, array in enumerate(arrays):
            self.add_memory(index, array, rng.choice(clocks))
        self.add_effects(self.clock)
        outputs = self.add_outputs()
        draft = ir.Module(
            recipe.name,
            tuple(self.ports),
            outputs=outputs,
            cells=tuple(self.cells),
            signals=self.signals,
            parameters=self.parameters,
        )
        return build.finish(draft)
