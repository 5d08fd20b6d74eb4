"""Every way to simulate a design, each behind the face of a simulator that has no lanes."""

from hwdsl.sim import Simulator
from tests.support.gpu import need_gpu
from tests.support.tools import need

# The options that make each; add a line here, and the conformance suite runs on it.
VARIANTS = {
    "interp": {"backend": "interp"},
    "jit": {"backend": "jit"},
    "icarus": {"backend": "icarus"},
    "verilator": {"backend": "verilator"},
    "lanes": {"lanes": 19},
    "cuda": {"lanes": 3, "target": "cuda"},
}
_PROGRAMS = {"icarus": ("iverilog", "vvp"), "verilator": ("verilator", "g++", "make")}


def backend_of(variant):
    return VARIANTS[variant].get("backend", "jit")


def open_variant(variant, design, **options):
    need(*_PROGRAMS.get(backend_of(variant), ()))
    if VARIANTS[variant].get("target") == "cuda":
        need_gpu()
    kind = EqualLanes if "lanes" in VARIANTS[variant] else Simulator
    return kind(design, **VARIANTS[variant], **options)


def printed_lines(text):
    """What the design printed, as one lane would have."""
    lines = text.splitlines()
    if not any(line.startswith("[lane ") for line in lines):
        return lines
    return [line.removeprefix("[lane 0] ") for line in lines if line.startswith("[lane 0] ")]


class EqualLanes(Simulator):
    """Gives every lane the same inputs, checks that they agree, and returns one lane's values."""

    def peek(self, name):
        return _agreed(super().peek(name).tolist())

    def __call__(self, /, *arguments, **inputs):
        result = super().__call__(*arguments, **inputs)
        if isinstance(result, tuple):
            return tuple(_agreed(each.tolist()) for each in result)
        return result if result is None else _agreed(result.tolist())

    def run(self, cycles=None, /, **inputs):
        outputs = super().run(cycles, **inputs)
        assert all((rows == rows[:, :1]).all() for rows in outputs.values())
        return {name: rows[:, 0] for name, rows in outputs.items()}

    def dump(self, *arguments, **options):
        return [_agreed(lanes) for lanes in super().dump(*arguments, **options).tolist()]


def _agreed(lanes):
    assert all(lane == lanes[0] for lane in lanes)
    return lanes[0]
