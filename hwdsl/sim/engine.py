"""What a back end implements to stand behind `Simulator`.

**Values** are unsigned ints that fit. Ports have their flat names; signals and memories have the
dotted names of `Engine.flat`. `Simulator` checks every name, value and range, converts signs and
aggregates, counts cycles, and never passes on a port of width 0. An engine with `lanes` gives an
array over the lanes wherever another gives an int, and takes either that or one int for all lanes.
Arrays are C-contiguous, of uint64 up to 64 bits and of Python ints (dtype object) above.

**Time** passes in instants and delta cycles, as `ir.clocking` describes.

A **step** of some clocks is: check the unclocked assertions; poke those clocks to 1; poke them
to 0. They are low on entry, while other clocks may be high. With no clocks, only the check is left.

**Events.** Failed assertions and printed lines are appended to `events`, by the time that the
method which caused them returns; `Simulator` empties that list, in place, and does the raising.
A step in which an assertion fails is completed, and is the last that the method takes. `step`,
`run` and `run_until` return how many steps they took, and may also stop short for a reason of
their own (a full buffer, letting Ctrl-C in): `Simulator` calls again for the rest.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from hwdsl.interp.events import Event
from hwdsl.interp.x_value import Reading
from hwdsl.ir import Module
from hwdsl.ir.errors import UnsupportedError
from hwdsl.passes import for_simulation

from . import interrupts

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"  # of uint64, or of Python objects
Value: TypeAlias = "Reading | Array"  # an array is over the lanes
MemoryWords: TypeAlias = "Array | list[int]"  # with lanes, always an array
Clocks = tuple[str, ...]
Caller: TypeAlias = Callable[..., Sequence[Value]]
Key = str | tuple[str, int]  # a flat port; or a signal's path, and the number of a leaf
RECENT_STEPS = 8


class Engine(ABC):
    """One running design. `poke`, `peek` and `check` are enough; override the rest for speed.

    An engine must also free what it holds when it is dropped without `close`.
    """

    lanes: int | None = None
    # Whether `snapshot` is cheap, and repeating calls after `restore` has no other effect. If so,
    # the waveform of a failure is made by replay; if not, from the ports, read as it goes.
    replays = False
    # Whether this process prints lines and writes traces; of several ranks, only one does.
    has_output = True
    # Whether a value that it gives may be an `XValue`. The arrays that it fills then hold objects.
    has_x = False
    # Whether a cycle takes many calls in Python, between any two of which Ctrl-C could come.
    is_interpreted = False
    # Whether a call may wait for another process, perhaps for ever: Ctrl-C is then never deferred.
    may_hang = False
    # The steps taken by a call that an exception, such as Ctrl-C, cut short; `Simulator` zeroes it.
    uncounted_steps = 0

    def __init__(self, module: Module) -> None:
        """For a stored design, `module` has a name, ports and bundles, and no body."""
        self.module = module
        self.events: list[Event] = []

    @cached_property
    def flat(self) -> Module:
        """The design as one module. `Simulator` reads it only to look inside, or to trace."""
        return for_simulation(self.module)

    @abstractmethod
    def poke(self, values: Mapping[str, Value]) -> None:
        """Changes these inputs, which may be clocks, in one instant."""

    @abstractmethod
    def peek(self, ports: Sequence[str]) -> Sequence[Value]:
        """The settled values of these inputs and outputs."""

    @abstractmethod
    def check(self) -> None:
        """Checks the assertions that have no clock."""

    def begin_step(self) -> None:
        """What comes before the clocks of a step rise."""
        self.check()

    def probe(self, paths: Sequence[str]) -> Sequence[Sequence[Value]]:
        """For each of these keys of `flat.signals`, a value for each leaf (0 if it has no bits)."""
        raise self._unsupported("look inside the design")

    def recent(self, count: int) -> Sequence[Mapping[Key, Reading]]:
        """If it cannot replay, what it kept from before each of up to `RECENT_STEPS` steps."""
        return [{} for _ in range(count)]

    def read_lane(
        self, ports: Sequence[str], paths: Sequence[str], lane: int
    ) -> Sequence[Sequence[int]]:
        """For an engine with lanes, one lane of what `peek` gives, then of what `probe` does."""
        raise self._unsupported("read one lane")

    def step(self, clocks: Clocks, count: int) -> int:
        """Takes from 1 to `count` steps."""
        self.begin_step()
        self.poke(dict.fromkeys(clocks, 1))
        self.poke(dict.fromkeys(clocks, 0))
        return 1

    def caller(self, inputs: Sequence[str], outputs: Sequence[str], clocks: Clocks) -> Caller:
        """A function of the values of `inputs`: it pokes them, reads `outputs`, and takes a step.

        It is made once and called for every `sim(...)`. No input here is of `clocks`.
        """

        def call(*values: Value) -> Sequence[Value]:
            self.poke(dict(zip(inputs, values, strict=True)))
            results = self.peek(outputs)
            self.step(clocks, 1)
            return results

        return call

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        """Makes a call for each of from 1 to `count` rows, and fills in those rows of `outputs`.

        Arrays are [row], or with lanes [row, lane]. Inputs keep the values of the last row taken.
        """
        call = self.caller(list(inputs), list(outputs), clocks)
        for row in range(count):
            values = [each[row] if self.lanes else int(each[row]) for each in inputs.values()]
            try:
                results = call(*values)
            except BaseException:
                self.uncounted_steps += row
                raise
            for column, value in zip(outputs.values(), results, strict=True):
                column[row] = value
            if self.events or interrupts.is_pending():
                return row + 1
        return count

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        """Takes from 1 to `count` steps, and none after one that leaves `name` non-zero.

        `name` is a port, or else a signal of one leaf. With lanes, all of them must be non-zero.
        """
        return self.step(clocks, 1)

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        """Overwrites words from address `start`; `words` is [word], or with lanes [word, lane]."""
        raise self._unsupported("load a memory")

    def dump(self, memory: str, start: int, count: int) -> Sequence[Reading] | Array:
        """`count` words from address `start`."""
        raise self._unsupported("dump a memory")

    def snapshot(self) -> object:
        """All state, inputs and clock levels too, to be restored into this engine many times."""
        raise self._unsupported("take a snapshot")

    def restore(self, snapshot: object) -> None:
        """Goes back to a snapshot, with no edge and no event."""
        raise self._unsupported("restore a snapshot")

    def close(self) -> None:  # noqa: B027
        """Frees processes, files and code. Closing twice does no harm."""

    def _unsupported(self, action: str) -> UnsupportedError:
        return UnsupportedError(f"this back end cannot {action}", 'Use backend="jit" or "interp".')
