"""The engine that talks to a test bench in a child process, whichever simulator runs it."""

from __future__ import annotations

import contextlib
import re
import subprocess
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hwdsl.interp.events import Event, Failure, OscillationError, Printed, format_line, format_value
from hwdsl.interp.x_value import Reading, XValue
from hwdsl.ir import Assertion, Module, ones
from hwdsl.ir.errors import ToolError, UnsupportedError
from hwdsl.sim.engine import RECENT_STEPS, Array, Caller, Clocks, Engine, Key, MemoryWords, Value

from . import programs
from .bench import MARK, Command, Harness, decode, encode
from .instrument import Net

# Less than a pipe holds, so that writing a batch never waits for its replies to be read.
_BATCH_BYTES = 4000
_SECONDS_TO_END = 10
# How the simulators print `$error` or `$fatal`, perhaps after a `$write`, and a missing image.
_FOREIGN_ERROR = re.compile(
    r"^(ERROR|FATAL): |(ERROR|FATAL): .*:\d+: |\[\d+\] %(Error|Fatal): |\$readmem file not found"
)
_STOP = re.compile(r"-Info: (.*:\d+): Verilog \$stop, ignored")

Reply = Iterator[str]


class ExternalEngine(Engine):
    """`command` starts a simulator of `bench`; `program` is its name in errors."""

    may_hang = True
    most_steps = 20_000  # of one exchange, so that what the design prints is not held up for long

    def __init__(
        self, module: Module, bench: Harness, program: str, command: Sequence[str | Path]
    ) -> None:
        super().__init__(module)
        self._bench, self._design, self._program = bench, bench.design, program
        self._widths = {port.name: port.width for port in module.ports}
        self._inputs, self.has_x = bench.initial, bench.design.has_x
        self._last_lines: deque[str] = deque(maxlen=10)
        self.replays = bench.replays
        self._process = programs.start(command)
        self._stop = weakref.finalize(self, programs.stop, self._process)
        self._exchange([f"{Command.MODE} 1", f"{Command.MODE} 2"])

    def close(self) -> None:
        """At the end of its input the bench finishes, and `final` blocks make their checks."""
        try:
            if self._stop.alive and self._design.has_other_verilog:
                said = self._process.communicate(timeout=_SECONDS_TO_END)[0]
                lines = said.decode(errors="replace").splitlines()
                self.events += filter(None, (_foreign_event(line, None) for line in lines))
                if status := self._process.returncode:
                    self.events.append(Failure(str(programs.failure(self._program, status, lines))))
        except subprocess.TimeoutExpired:
            self.events.append(Failure(f"the final blocks took over {_SECONDS_TO_END} s"))
        finally:
            self._stop()

    def poke(self, values: Mapping[str, Value]) -> None:
        self._exchange([self._poke(values.items())])

    def peek(self, ports: Sequence[str]) -> Sequence[Reading]:
        groups = self._groups(self._bench.outputs.get(port) for port in ports)
        return self._port_values(ports, self._read(groups))

    def check(self) -> None:
        self._exchange([f"{Command.CHECK}"])

    def begin_step(self) -> None:
        self._exchange([f"{Command.BEGIN:x}"])

    def recent(self, count: int) -> list[dict[Key, Reading]]:
        nets, replies = self._bench.recorded.items(), self._send([f"{Command.RECENT:x}"])
        return [
            {key: decode(reply, net.width, self.has_x) for key, net in nets}
            for reply in replies[RECENT_STEPS - count :]
        ]

    def probe(self, paths: Sequence[str]) -> Sequence[Sequence[Reading]]:
        signals = [self._design.signals[path] for path in paths]
        values = self._read(self._groups(net for nets in signals for net in nets))
        return [[values.get(net, 0) for net in nets] for nets in signals]

    def step(self, clocks: Clocks, count: int) -> int:
        return self._exchange([self._step(clocks, count)])[0]

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        if name not in self._bench.outputs:
            return self.step(clocks, 1)
        watched = list(self._bench.outputs).index(name) + 1
        return self._exchange([self._step(clocks, count, watched)])[0]

    def caller(self, inputs: Sequence[str], outputs: Sequence[str], clocks: Clocks) -> Caller:
        groups = self._groups(map(self._bench.outputs.get, outputs))
        rest = [*_reads(groups), self._step(clocks, 1)]

        def call(*values: int) -> Sequence[Value]:
            _, replies = self._exchange([self._poke(zip(inputs, values, strict=True)), *rest])
            return self._port_values(outputs, self._decode(groups, iter(replies)))

        return call

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        groups = self._groups(map(self._bench.outputs.get, outputs))
        rest = " ".join([*_reads(groups), self._step(clocks, 1)])
        fitting = _BATCH_BYTES // (len(rest) + self._bench.width // 3 + 8)
        count = min(count, self.most_steps, max(1, fitting))
        commands, levels = [], []
        for row in range(count):
            commands += [self._poke((name, each[row]) for name, each in inputs.items()), rest]
            levels.append(self._inputs)
        taken, replies = self._exchange(commands)
        remaining = iter(replies)
        for row in range(taken):
            self._inputs = levels[row]  # the bench ignores pokes after a failure
            values = self._port_values(outputs, self._decode(groups, remaining))
            for column, value in zip(outputs.values(), values, strict=True):
                column[row] = value
        return taken

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        self._send(self._loads(memory, start, map(int, words)))

    def dump(self, memory: str, start: int, count: int) -> list[Reading]:
        index = list(self._design.memories).index(memory)
        _, (reply,) = self._exchange([f"{Command.DUMP} {index:x} {start:x} {count:x}"])
        width = self._design.memories[memory][0].width
        return [decode(reply, width, self.has_x) for _ in range(count)]

    def snapshot(self) -> object:
        if self._design.foreign:
            raise UnsupportedError(
                f"{self._program} cannot take a snapshot of foreign Verilog", 'Use backend="jit".'
            )
        memories = self._design.memories.items()
        words = {name: self.dump(name, 0, height) for name, (_, height) in memories}
        return self._inputs, self._read(self._bench.state_groups), words

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        self._inputs, values, memories = snapshot
        commands = [f"{Command.MODE} 0", self._poke(())]
        for group in self._bench.state_groups:
            numbers = (encode(values[net], net.width) for net in self._bench.groups[group])
            commands.append(f"{Command.WRITE} {group:x} {' '.join(numbers)}")
        for name, words in memories.items():
            commands += self._loads(name, 0, words)
        self._send([*commands, f"{Command.MODE} 2"])

    # Commands

    def _poke(self, values: Iterable[tuple[str, Value]]) -> str:
        for name, value in values:
            low = self._bench.offsets[name]
            self._inputs = self._inputs & ~(ones(self._widths[name]) << low) | int(value) << low
        return f"{Command.POKE} {encode(self._inputs, self._bench.width)}"

    def _step(self, clocks: Clocks, count: int, watched: int = 0) -> str:
        mask = encode(sum(1 << self._bench.offsets[c] for c in set(clocks)), self._bench.width)
        return f"{Command.STEP} {min(count, self.most_steps):x} {watched:x} {mask}"

    def _loads(self, memory: str, start: int, words: Iterable[int]) -> Iterator[str]:
        index = list(self._design.memories).index(memory)
        width = self._design.memories[memory][0].width
        for address, word in enumerate(words, start):
            yield f"{Command.LOAD} {index:x} {address:x} {encode(word, width)}"

    def _groups(self, nets: Iterable[Net | None]) -> list[int]:
        return sorted({self._bench.group_of[net] for net in nets if net and net.width})

    def _read(self, groups: Sequence[int]) -> dict[Net, Reading]:
        return self._decode(groups, iter(self._send(_reads(groups))))

    def _decode(self, groups: Sequence[int], replies: Iterator[Reply]) -> dict[Net, Reading]:
        return {
            net: decode(reply, net.width, self.has_x)
            for group, reply in zip(groups, replies, strict=False)
            for net in self._bench.groups[group]
        }

    def _port_values(self, ports: Iterable[str], values: Mapping[Net, Reading]) -> list[Reading]:
        outputs, offsets = self._bench.outputs, self._bench.offsets
        return [
            values[outputs[port]]
            if port in outputs
            else self._inputs >> offsets[port] & ones(self._widths[port])
            for port in ports
        ]

    # The conversation

    def _send(self, commands: Iterable[str]) -> list[Reply]:
        """Any number of commands that take no steps."""
        replies, batch, size = [], [], 0
        for command in commands:
            batch.append(command)
            size += len(command) + 1
            if size > _BATCH_BYTES:
                replies += self._exchange(batch)[1]
                batch, size = [], 0
        return replies + self._exchange(batch)[1] if batch else replies

    def _exchange(self, commands: Sequence[str]) -> tuple[int, list[Reply]]:
        """Has one batch obeyed, and gives the steps that it took and the values that it read."""
        if not self._stop.alive:
            raise ToolError(f"{self._program} is no longer running: make a new Simulator")
        assert self._process.stdin
        try:
            with contextlib.suppress(BrokenPipeError):  # its last words are still to be read
                self._process.stdin.write(f"{' '.join(commands)} {Command.SYNC}\n".encode())
                self._process.stdin.flush()
            return self._listen()
        except BaseException:  # Ctrl-C too: the rest of the replies would answer the next batch
            self._stop()
            raise

    def _listen(self) -> tuple[int, list[Reply]]:
        assert self._process.stdout
        replies: list[Reply] = []
        events: list[tuple[int, int, Event]] = []
        for line in self._process.stdout:
            text, mark, reply = line.decode(errors="replace").rstrip("\n").partition(MARK)
            if text or not mark:
                self._last_lines.append(text)
                when, _, previous = events[-1] if events else (0, 0, None)
                if event := _foreign_event(text, previous):
                    events.append((when, len(self._design.effects), event))
            if not mark:
                continue
            numbers = iter(reply[1:].split())
            if reply[0] == "v":
                replies.append(numbers)
            elif reply[0] == "e":
                when, index = int(next(numbers), 16), int(next(numbers), 16)
                events.append((when, index, self._event(index, numbers)))
            elif reply[0] == "s":
                self.events += [event for *_, event in sorted(events, key=lambda each: each[:2])]
                return int(next(numbers), 16), replies
            else:
                raise OscillationError.among()
        if any("did not converge" in line for line in self._last_lines):
            raise OscillationError.among()
        raise programs.failure(self._program, self._process.wait(), self._last_lines)

    def _event(self, index: int, numbers: Reply) -> Event:
        cell, path, _, _, nets = self._design.effects[index]
        values = [decode(numbers, net.width, self.has_x) for net in nets]
        if isinstance(cell, Assertion):
            return Failure(cell.message, path, cell.loc, is_x=isinstance(values[0], XValue))
        texts = (
            repr(value) if isinstance(value, XValue) else format_value(value, net.width, style)
            for value, net, style in zip(values, nets, cell.formats, strict=True)
        )
        return Printed(format_line(cell.texts, texts))


def _foreign_event(line: str, previous: Event | None) -> Event | None:
    """What a line that is not the bench's own means."""
    if stop := _STOP.search(line):  # it follows each $error too
        return None if isinstance(previous, Failure) else Failure(f"{stop[1]}: $stop was called")
    return Failure(line) if _FOREIGN_ERROR.search(line) else Printed(line)


def _reads(groups: Iterable[int]) -> list[str]:
    return [f"{Command.READ} {group:x}" for group in groups]
