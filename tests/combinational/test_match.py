"""`match` on signals and on Python values."""

import dataclasses
import enum

import pytest

import hwdsl as m
from tests.combinational.checks import check_error, like_python, program, refused, simulate


class Mode(enum.Enum):
    UP = "up"
    DOWN = "down"


class Code(enum.IntEnum):
    ONE = 1
    SIX = 6


class State(m.Enum):
    IDLE = 0
    BUSY = 1
    DONE = 2


@dataclasses.dataclass
class Add:
    left: int
    right: int


@like_python
def test_literals_alternatives_and_a_wildcard(x):
    match x:
        case 0:
            return 10
        case 1 | 6:
            return 20
        case _:
            return x


@like_python
def test_the_first_case_that_matches_wins(a, x):
    result = 0
    match x:
        case 3 if a:
            result = 1
        case 3 | 6 as chosen:
            result = chosen + 10
        case other if other > 6:
            result = other * 2
    return result


@like_python
def test_a_capture_is_bound_even_where_its_guard_fails(a, i):
    seen = 9
    match int(i), a:
        case seen, True if seen > 1:
            return 100
    return seen


@like_python
def test_sequences_with_a_star(a, b, c):
    match [a, b, c]:
        case [1, *rest]:
            return 10 + sum(rest)
        case [0, True, last]:
            return 20 + last
        case [_, _]:
            return 30
        case [*_, False]:
            return 40
    return 50


@like_python
def test_alternatives_capture_different_items(x, y):
    match x, y:
        case (0, other) | (other, 0):
            return other
    return 99


@like_python
def test_mappings_and_classes(x, y):
    match {"op": Add(x, y), "more": 1}:
        case {"op": Add(0, right)}:
            return right
        case {"op": Add(left=left, right=3), **rest}:
            return left + rest["more"]
    return 99


@like_python
def test_python_enums(a, x):
    match Mode.UP if a else Mode.DOWN, x:
        case Mode.UP, Code.ONE:
            return 1
        case Mode.DOWN, Code.SIX:
            return 2
    return 3


@like_python
def test_a_subject_that_is_a_different_kind_on_each_path(a, b, x):
    match None if a else ("load", x) if b else "stop":
        case None:
            return 1
        case ("load", address):
            return address
        case str():
            return 2


@like_python
def test_a_python_subject_runs_one_case(x):
    match "double":
        case "half":
            raise RuntimeError
        case "double":
            return x + x


@like_python
def test_the_subject_is_worked_out_once(i):
    count = 0
    match (count := count + 1), i:
        case _, 0:
            return count
        case _, 1:
            return count + 10
    return count + 20


@like_python
def test_a_match_that_covers_every_value_misses_no_name(i, a):
    match i, a:
        case 0 | 1, _:
            result = 1
        case _, True:
            result = 2
        case 2 | 3, False:
            result = 3
    return result


@like_python
def test_a_match_that_covers_every_value_misses_no_return(i):
    match i:
        case 0 | 3:
            return 1
        case 1 | 2:
            return 2


@like_python
def test_a_raise_that_no_value_reaches_is_dropped(i):
    match i:
        case 0 | 1 | 2 | 3:
            return 1
        case _:
            raise ValueError(i)


@program(refused(m.UnboundError, "result has no value on some path"))
def test_a_match_that_leaves_out_a_value_misses_a_name(i):
    match i:
        case 0 | 1 | 2:
            result = 1
    return result  # here


@program(refused(m.RangeError, "4 does not fit in UInt[2]"))
def test_a_literal_that_does_not_fit_is_refused(i):
    match i:
        case 4:  # here
            return 1
    return 0


def test_a_match_on_every_member_of_an_enum_misses_none():
    class Machine(m.Generator2):
        def __init__(self):
            self.state = m.Register(State, init=State.IDLE)()

        def __call__(self, go: m.Bit) -> m.UInt[2]:
            match self.state:
                case State.IDLE:
                    self.state, code = State.BUSY if go else State.IDLE, 0
                case State.BUSY:
                    self.state, code = State.DONE, 1
                case State.DONE:
                    self.state, code = State.IDLE, 2
            return code

    sim = simulate(Machine())
    assert [sim(go=go) for go in (0, 1, 0, 1, 0)] == [0, 0, 1, 2, 0]


def test_a_match_that_leaves_out_a_member_misses_a_return():
    @m.combinational2
    def design(state: State) -> m.Bit:
        match state:
            case State.IDLE:
                return 0
            case State.BUSY:
                return 1  # here

    with pytest.raises(m.UnboundError) as caught:
        design.circuit_definition  # noqa: B018
    check_error(caught.value, "an arm for the remaining cases")


def test_a_vector_and_a_product_match_by_their_parts():
    class Pair(m.Product):
        tag = m.Bits[2]
        data = m.UInt[4]

    @m.combinational2
    def design(pair: Pair) -> m.UInt[4]:
        match pair:
            case Pair(tag=[1, 0], data=data):
                return data
            case Pair(2, _):
                return 15
        return 0

    sim = simulate(design)
    assert [sim(pair={"tag": tag, "data": 7}) for tag in range(4)] == [0, 7, 15, 0]
