"""An enum is taken to hold a member only where it is compared, and that shapes no logic."""

import hwdsl as m
from tests.combinational.checks import agrees, program, refused, simulate
from tests.support import language


class Op(m.Enum):
    A = 0
    B = 1
    C = 2


def as_op(bits):
    return Op(m.UInt[2](bits))


def test_a_guard_before_a_cast_keeps_its_other_path():
    @agrees
    class Design:
        def __init__(self, reg):
            self.illegal = reg()

        def decode(self, i):
            if i != 3:
                return 1 if as_op(i) == Op.A else 2
            self.illegal += 1

        def __call__(self, i):
            result = self.decode(i)
            return self.illegal * 8 + (7 if result is None else result)


@program(refused(m.UnboundError, "cost has no value"))
def test_a_guard_before_a_cast_excuses_no_missing_name(i):
    if i != 3:
        cost = 1 if Op(i) == Op.A else 2
    return cost  # here


class Decoder(m.Generator2):
    def __init__(self, asks):
        self.illegal, self.asks = m.Register(m.UInt[8])(), asks

    def cost(self, op):
        for member, cycles in zip(Op, (1, 2, 3), strict=True):
            if op == member:
                return cycles
        self.illegal += 1

    def __call__(self, code: m.UInt[2]) -> m.UInt[8]:
        cost = self.cost(Op(code))
        return 0 if self.asks and cost is None else self.illegal  # here


def test_the_path_of_no_member_keeps_its_writes():
    sim = simulate(Decoder(asks=False))
    assert [sim(code=code) for code in (0, 3, 2, 3, 1)] == [0, 1, 1, 2, 2]


def test_a_result_that_only_no_member_leaves_out_is_not_tested_for_none():
    with language.refused(m.ControlFlowError, "no member's code", "return None"):
        Decoder(asks=True)
