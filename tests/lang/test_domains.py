"""`m.domain`, and the resets that library parts and sub-circuits take from around them."""

import pytest

import hwdsl as m

Byte = m.UInt[8]
Stream = m.ReadyValid[Byte]
RESETS = {m.Reset: 1, m.ResetN: 0, m.AsyncReset: 1, m.AsyncResetN: 0}  # with their active levels
ASYNCHRONOUS = (m.AsyncReset, m.AsyncResetN)


def inputs(design):
    return [port.name for port in m.ir.module_of(design).ports if port.direction == "input"]


class Count(m.Generator2):
    """Says nothing of its reset."""

    def __init__(self, reset_type=...):
        self.n = (m.Register(Byte) if reset_type is ... else m.Register(Byte, 0, reset_type))()

    def __call__(self) -> Byte:
        self.n += 1
        return self.n.prev()


class Wrapped(m.Generator2):
    """A library part in a circuit that has no reset of its own."""

    def __init__(self):
        self.counter = m.lib.Counter(256)()

    def __call__(self) -> Byte:
        return self.counter(1)[0]


class Filling(m.Generator2):
    """Gives the number of words in a FIFO, up to 3."""

    def __init__(self):
        self.fifo = m.FIFO(Byte, 4, almost_full=3, almost_empty=1)()

    def __call__(self) -> Byte:
        self.fifo.push(1)
        fifo = self.fifo
        return m.uint(~fifo.empty, 8) + m.uint(~fifo.almost_empty, 8) + m.uint(fifo.almost_full, 8)


class Subclass(m.lib.Counter):
    def __init__(self):
        super().__init__(256)


def register():
    made = m.Register(Byte)()
    return made(made.O + 1)


COUNTERS = {
    "register": register,
    "sub-circuit": lambda: Count()()(),
    "library part": lambda: m.lib.Counter(256)()(1)[0],
    "wrapped part": lambda: Wrapped()()(),
    "subclass": lambda: Subclass()()(1)[0],
    "wrapped FIFO": lambda: Filling()()(),
}


def check_reset(sim, name, T, clock):
    """The output counts edges of `clock`, and the input `name` clears it as a `T` does."""
    sim.step(2, clock)
    assert sim.peek("O") == 2
    sim.poke({name: RESETS[T]})
    assert sim.peek("O") == (0 if T in ASYNCHRONOUS else 2)
    sim.step(1, clock)
    sim.poke({name: 1 - RESETS[T]})
    sim.step(1, clock)
    assert sim.peek("O") == 1


@pytest.mark.parametrize("T", RESETS)
@pytest.mark.parametrize("make", COUNTERS.values(), ids=COUNTERS)
def test_all_state_in_a_domain_takes_its_clock_and_reset(make, T):
    class Top(m.Generator2, reset_type=m.AsyncReset):
        def __init__(self):
            self.io = io = m.IO(a=m.In(m.Clock), b=m.In(m.Clock), r=m.In(m.Bit), O=m.Out(Byte))
            with m.domain(clock=io.b, reset=T(io.r)):
                io.O @= make()

    assert inputs(Top()) == ["a", "b", "r"]
    sim = m.Simulator(Top(), "interp")
    sim.poke(r=1 - RESETS[T])
    sim.step(5, "a")
    check_reset(sim, "r", T, "b")


@pytest.mark.parametrize("T", RESETS)
@pytest.mark.parametrize("has_keyword", [True, False])
@pytest.mark.parametrize("kind", ["library part", "subclass", "wrapped part", "wrapped FIFO"])
def test_a_library_part_takes_the_reset_of_its_block(kind, has_keyword, T):
    class Top(m.Generator2, **{"reset_type": T} if has_keyword else {}):
        def __init__(self):
            self.io = io = m.IO(clk=m.In(m.Clock), rst=m.In(T), O=m.Out(Byte))
            io.O @= COUNTERS[kind]()

    assert inputs(Top()) == ["clk", "rst"]
    check_reset(m.Simulator(Top(), "interp"), "rst", T, "clk")


@pytest.mark.parametrize(
    "make",
    [
        lambda **reset: m.lib.Queue(Byte, 4, **reset),
        lambda **reset: m.lib.Queue(Byte, 16, **reset),
        lambda **reset: m.lib.SkidBuffer(Byte, **reset),
        lambda **reset: m.lib.PipelineStage(Byte, **reset),
    ],
)
def test_an_inherited_reset_gives_the_verilog_of_a_stated_one(make):
    def block(**reset):
        class Block(m.Generator2, reset_type=m.AsyncResetN):
            def __init__(self):
                self.io = io = m.IO(I=m.Consumer(Stream), O=m.Producer(Stream))
                self.part = make(**reset)()
                self.part.I @= io.I
                io.O @= self.part.O

        return Block()

    assert m.to_verilog(block()) == m.to_verilog(block(reset_type=m.AsyncResetN))


def test_both_sides_of_an_async_fifo_take_the_blocks_reset():
    class Top(m.Generator2, reset_type=m.AsyncResetN):
        def __init__(self):
            self.io = io = m.IO(a=m.In(m.Clock), b=m.In(m.Clock), empty=m.Out(m.Bit))
            fifo = m.AsyncFIFO(Byte, 4)()
            fifo(1, 1, 0, WCLK=io.a, RCLK=io.b)
            io.empty @= fifo.empty

    sim = m.Simulator(Top(), "interp")
    sim.step(4)
    assert (inputs(Top()), sim.peek("empty")) == (["a", "b", "ASYNCRESETN"], 0)
    sim.poke(ASYNCRESETN=0)
    assert sim.peek("empty") == 1


@pytest.mark.parametrize(
    "make", [lambda: m.lib.Counter(256, reset_type=m.Reset), lambda: m.lib.Counter(256, 0, m.Reset)]
)
def test_a_stated_reset_type_is_kept(make):
    class Top(m.Generator2, reset_type=m.AsyncResetN):
        def __init__(self):
            self.io = io = m.IO(rst_n=m.In(m.AsyncResetN), O=m.Out(Byte))
            io.O @= make()()(1)[0]

    assert inputs(Top()) == ["rst_n", "CLK", "RESET"]


@pytest.mark.parametrize("by_call", [True, False])
@pytest.mark.parametrize("part", [Count, Wrapped])
def test_an_inherited_reset_can_be_wired_by_hand(part, by_call):
    class Top(m.Generator2, reset_type=m.AsyncResetN):
        def __init__(self):
            self.io = io = m.IO(one=m.In(m.AsyncResetN), two=m.In(m.AsyncResetN), O=m.Out(Byte))
            inner = part()()
            if not by_call:
                inner.ASYNCRESETN @= io.two
            io.O @= inner(ASYNCRESETN=io.two) if by_call else inner()

    sim = m.Simulator(Top(), "interp")
    sim.poke(one=0)
    check_reset(sim, "two", m.AsyncResetN, "CLK")


@pytest.mark.parametrize("make", COUNTERS.values(), ids=COUNTERS)
def test_a_domain_with_no_reset_takes_none_from_outside(make):
    class Inner(m.Generator2):
        def __init__(self):
            self.io = m.IO(O=m.Out(Byte))
            with m.domain(reset=None):
                self.io.O @= make()

    class Top(m.Generator2, reset_type=m.Reset):
        def __init__(self):
            self.io = m.IO(O=m.Out(Byte))
            self.io.O @= Inner()()()

    assert inputs(Top()) == ["CLK"]


def test_domains_nest_and_end_and_wiring_wins(capsys):
    class Top(m.Circuit):
        io = m.IO(a=m.In(m.Clock), b=m.In(m.Clock), r=m.In(m.ResetN), O=m.Out(m.Array[4, Byte]))
        with m.domain(clock=io.a, reset=io.r):
            with m.domain(clock=io.b):
                io.O[0] @= Count(m.Reset)()()
                words = m.Memory(2, Byte)()
                m.display("b")
            io.O[1] @= register()
            io.O[2] @= Count(None)()(CLK=io.b)
        words.write(7, 0, m.Bit(1))
        io.O[3] @= words.read(0)

    sim = m.Simulator(Top, "interp")
    sim.step(3, "a")
    assert sim.peek("O") == [0, 3, 0, 0]
    sim.step(2, "b")
    assert (sim.peek("O"), capsys.readouterr().out) == ([2, 3, 2, 7], "b\nb\n")
    sim.reset()
    assert sim.peek("O") == [0, 0, 3, 7]


def test_a_rule_finds_a_fifo_by_the_reset_that_it_took():
    class Top(m.Generator2, reset_type=m.AsyncResetN):
        def __init__(self):
            self.io = m.IO(O=m.Out(Byte))
            self.io.O @= Filling()()()

    (filling,) = m.ir.module_of(Top()).instances()
    (fifo,) = filling.module.instances()
    stated = m.FIFO(Byte, 4, almost_full=3, almost_empty=1, reset_type=m.AsyncResetN)
    assert fifo.module.origin.arguments is m.ir.module_of(stated).origin.arguments


def untyped_reset(io):
    with m.domain(reset=io.x):  # here
        pass


def asynchronous_in_a_synchronous_domain(io):
    with m.domain(reset=m.Reset(io.x)):
        Count(m.AsyncReset)()()  # here


def two_resets(io):
    m.lib.Counter(4)()  # here


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (untyped_reset, r"Cast it to say how it acts"),
        (asynchronous_in_a_synchronous_domain, "may glitch"),
        (two_resets, "could mean p or q"),
    ],
)
def test_errors_name_the_line(body, message):
    class Top(m.Generator2):
        def __init__(self):
            self.io = m.IO(x=m.In(m.Bit), p=m.In(m.ResetN), q=m.In(m.AsyncResetN))
            body(self.io)

    with pytest.raises(m.HardwareError, match=message) as caught:
        Top()
    assert caught.value.where[0].text.endswith("# here")


def test_a_domain_in_a_call_is_refused():
    class Top(m.Generator2):
        def __call__(self, x: m.Bit) -> m.Bit:
            with m.domain(reset=m.Reset(x)):
                return x

    with pytest.raises(m.ControlFlowError, match="Move it to __init__"):
        Top()
