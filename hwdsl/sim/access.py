"""Checks and converts what a user gives a simulator, and what it gives back.

numpy is imported only for arrays, so that a test of plain ints does not wait for it.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from hwdsl.interp import values
from hwdsl.interp.x_value import Reading, XValue
from hwdsl.ir import Kind, Memory, Scalar, Shape, ones, signed
from hwdsl.ir.errors import BoundsError, KindError, RangeError
from hwdsl.passes.pins import DRIVEN, VALUE

from .engine import Array, Clocks, MemoryWords, Value
from .names import Named, Names
from .pins import without_none

T = TypeVar("T", Value, Array)


def whole_number(value: object, name: str, least: int = 0) -> int:
    if not hasattr(value, "__index__"):
        raise KindError(f"{name} must be an int, not {value!r}")
    if operator.index(value) < least:
        raise RangeError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def leaf_values(named: Named, value: object, lanes: int | None) -> list[Value | None]:
    """The bits of each leaf, with lanes as an array; None where a dict leaves a field out."""
    if not lanes:
        return [
            None if item is values.ABSENT else values.checked_bits(leaf, scalar, item)
            for leaf, scalar, item in values.split(named.name, named.shape, value)
        ]
    from . import columns

    found = columns.encode(named.name, named.shape, value)
    for bits in found:
        if bits is not None and bits.shape not in ((), (lanes,)):
            what = f"{named.name} takes one value, or one for each of {lanes} lanes"
            raise RangeError(f"{what}, not an array of shape {bits.shape}")
    return [bits if bits is None or bits.ndim else bits.item() for bits in found]


def expected_values(
    names: Names, given: Mapping[str, object], lanes: int | None
) -> dict[str, list[Value | None]]:
    """The leaves of each name. An expectation that could not fail is an error."""
    if not given:
        raise KindError("expect() was given nothing to check", "Write: sim.expect(name=value)")
    expected = {}
    for name, value in given.items():
        expected[name] = found = leaf_values(names.reader(name)[0], value, lanes)
        if found and all(bits is None for bits in found):
            raise KindError(f"expect() was given no field of {name} to check", "Give one or more.")
    return expected


def python_value(shape: Shape, bits: Sequence[Value], lanes: int | None) -> Any:
    if not lanes:
        return values.decode(shape, iter(cast(Sequence[Reading], bits)))
    from . import columns

    return columns.decode(shape, bits, (lanes,))


def input_values(names: Names, given: Mapping[str, object], lanes: int | None) -> dict[str, Value]:
    """What to poke. Nothing is poked until all of it has been checked."""
    poked: dict[str, Value] = {}
    for name, value in without_none(names, given).items():
        scalar = names.scalar_inputs.get(name)
        if scalar and type(value) is int and name not in poked:  # the usual case, and quick
            poked[name] = values.to_bits(name, scalar, value)
        else:
            named = names.input(name)
            _collect(names, poked, named, leaf_values(named, value, lanes))
    return poked


def _collect(names: Names, into: dict[str, T], named: Named, found: Sequence[T | None]) -> None:
    for port, bits in zip(named.ports, found, strict=True):
        if bits is None:
            continue
        if port in names.pins:
            into[port + DRIVEN] = bits * 0 + ones(names.flat_ports[port].width)
            port += VALUE
        if names.is_output(port):
            raise KindError(f"{port} is an output", f"Leave it out of the value for {named.name}.")
        if port in into:
            raise KindError(f"{port} is given twice")
        if names.flat_ports[port].width:
            into[port] = bits


def refuse_clocks(ports: Collection[str], clocks: Clocks) -> None:
    for clock in clocks:
        if clock in ports:
            raise KindError(f"{clock} is the clock, which the simulator drives", "Leave it out.")


def input_rows(
    names: Names, given: Mapping[str, object], count: int | None, lanes: int | None
) -> tuple[dict[str, Array], int]:
    """An array for each input that is given, and the number of rows."""
    from . import columns

    found: dict[str, Array] = {}
    for name, value in without_none(names, given).items():
        named = names.input(name)
        _collect(names, found, named, columns.encode(named.name, named.shape, value))
    lengths = {port: len(bits) for port, bits in found.items() if bits.ndim}
    if count is not None:
        lengths["the number of cycles"] = count
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{port}: {length}" for port, length in lengths.items())
        raise RangeError(f"the arrays are of unequal length ({listed})", "Give each a row a cycle.")
    if not lengths:
        raise KindError("run() was given no array", "Give one, or a number of cycles: run(100)")
    axes = _axes(next(iter(lengths.values())), lanes)
    return {port: _spread(port, bits, axes, "cycle") for port, bits in found.items()}, axes[0]


def output_rows(names: Names, count: int, lanes: int | None) -> dict[str, Array]:
    """Room for each output that has bits."""
    import numpy as np

    from .columns import storage

    ports = [names.flat_ports[port] for named in names.outputs for port in named.ports]
    return {
        port.name: np.empty(_axes(count, lanes), object if names.has_x else storage(port.width))
        for port in ports
        if port.width
    }


def python_rows(
    names: Names, rows: Mapping[str, Array], count: int, lanes: int | None
) -> dict[str, Array]:
    from .columns import decode

    return {
        named.name: decode(named.shape, [rows.get(p, 0) for p in named.ports], _axes(count, lanes))
        for named in names.outputs
    }


def memory_words(
    memory: Memory, given: object, lanes: int | None, packed: bool = False
) -> MemoryWords:
    """The words to load; `packed` ones are unsigned ints, whatever the memory's type."""
    width = memory.array.width
    shape = Scalar(width) if packed else memory.shape
    if not lanes and isinstance(shape, Scalar) and isinstance(given, list):
        if (
            shape.fraction is None
            and set(map(type, given)) == {int}
            and 0 <= min(given) <= max(given) <= values.bounds(shape)[1]
        ):
            return list(given)
    from . import columns

    if isinstance(given, bytes | bytearray) and width != 8:
        fix = 'Say how they make words: numpy.frombuffer(data, "<u4")'
        raise KindError(f"bytes cannot be loaded into {memory.name}, of {width}-bit words", fix)
    found = [bits for bits in columns.encode(memory.name, shape, given) if bits is not None]
    if len(found) != len(Named("", shape).scalars()) or len({bits.shape for bits in found}) != 1:
        raise KindError(f"each word of {memory.name} needs a value for every field")
    if not found[0].ndim:
        raise KindError(f"{memory.name} is loaded from a sequence of words, or a file's path")
    storage = columns.storage(width)
    words = values.pack(shape, [bits.astype(storage) for bits in found])
    return _spread(memory.name, words, _axes(len(words), lanes), "address")


def python_words(memory: Memory, words: Sequence[Reading] | Array, lanes: int | None) -> Any:
    if isinstance(words, list) and XValue in set(map(type, words)):
        return [values.decode(memory.shape, values.unpack(memory.shape, word)) for word in words]
    if isinstance(words, list) and not lanes and isinstance(memory.shape, Scalar):
        if memory.shape.fraction is not None:
            return [values.decode(memory.shape, iter([word])) for word in words]
        is_signed, width = memory.shape.kind is Kind.SINT, memory.shape.width
        return [signed(word, width) for word in words] if is_signed else words
    import numpy as np

    from . import columns

    array: Array = np.asarray(words, columns.storage(memory.array.width))
    parts = list(values.unpack(memory.shape, array))
    decoded = columns.decode(memory.shape, parts, _axes(len(array), lanes))
    return decoded if lanes else decoded.tolist()


def check_addresses(memory: Memory, start: int, count: int) -> None:
    if not 0 <= count <= memory.height - start:
        raise BoundsError(
            f"{max(count, 0)} words from address {start} do not fit {memory.name}, "
            f"which has {memory.height}"
        )


def mismatches(
    named: Named, found: Sequence[Value], wanted: Sequence[Value | None], lanes: int | None
) -> Iterator[tuple[Named, int | None, str]]:
    """Each leaf that differs, the first lane in which it does, and both values."""
    for leaf, got, want in zip(named.leaves(), found, wanted, strict=True):
        if want is None:
            continue
        lane = None
        if lanes:
            import numpy as np

            got, want = (np.broadcast_to(np.asarray(each, object), lanes) for each in (got, want))
            lane = int(np.argmax(got != want))
            got, want = got[lane], want[lane]
        if isinstance(got, XValue) or got != want:
            assert isinstance(leaf.shape, Scalar)
            shown = [values.show(leaf.shape, cast(Reading, bits)) for bits in (got, want)]
            # Digests and instructions are known by their hex digits.
            if not isinstance(got, XValue) and max(got, want) >> 16:
                shown = [f"{shown[0]} ({got:#x})", f"{shown[1]} ({want:#x})"]
            where = "" if lane is None else f" in lane {lane}"
            yield leaf, lane, f"{leaf.name} is {shown[0]}{where}, expected {shown[1]}"


def _axes(count: int, lanes: int | None) -> tuple[int, ...]:
    return (count, lanes) if lanes else (count,)


def _spread(name: str, bits: Array, axes: tuple[int, ...], row: str) -> Array:
    from .columns import spread

    if bits.shape != axes[: bits.ndim]:
        wanted = f"[{row}] or [{row}, lane], with {axes[1]} lanes" if axes[1:] else f"[{row}]"
        raise RangeError(f"{name} takes an array of {wanted}, not one of shape {bits.shape}")
    return spread(bits, axes)
