"""Arrays, tuples and products: values made of fields, the first in the low bits."""

from __future__ import annotations

import contextlib
import functools
import operator
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, SupportsIndex, TypeVar, cast

from hwdsl import ir
from hwdsl.ir.errors import KindError, LimitError, UnknownNameError, WidthError, suggestion

from .bits import Bit, Bits, check_size, constant_index, slice_indices
from .directions import Declared, Directed, undirected
from .limits import MAX_ARRAY_LEAVES
from .magma_names import ON_TYPES, ON_VALUES
from .netlist import as_one_element
from .protocols import Varying
from .select import element_at
from .value import Leaf, TypeMeta, Value, cannot_convert, convert, describe, is_constant, lift

A = TypeVar("A", bound="Aggregate")

Spelling = str | Mapping[str, str] | None


def _suffixes(spelling: Spelling, keys: list[str]) -> tuple[str, ...]:
    """What each field adds to its bundle's name in a flat port."""
    if spelling is None:
        return ()
    if isinstance(spelling, str) and "{}" in spelling:
        spelling = {key: spelling.replace("{}", key) for key in keys}
    if not isinstance(spelling, Mapping):
        fix = 'Write: spelling="_t{}", or spelling={"valid": "_vld"}'
        raise KindError(f"spelling is a dict, or a string with {{}} in it, not {spelling!r}", fix)
    for key in spelling:
        if key not in keys:
            raise KindError(f"there is no field {key!r} to spell", suggestion(str(key), keys))
    suffixes = tuple(spelling.get(key, f"_{key}") for key in keys)
    for key, suffix in zip(keys, suffixes, strict=True):
        if not (isinstance(suffix, str) and re.fullmatch(r"\w+", suffix)):
            raise KindError(f"{key} cannot be spelt {suffix!r}", "Use letters, digits and _.")
        if suffixes.count(suffix) > 1:
            raise KindError(f"two fields are spelt {suffix!r}", "Give each its own spelling.")
    return suffixes


class Aggregate(Value):
    __slots__ = ("_fields", "_register")
    _kind: ClassVar[Literal["array", "tuple", "product"]]
    _declared: ClassVar[dict[str, Declared]]
    _types: ClassVar[dict[str, type[Value]]]
    _positions: ClassVar[dict[str, int]]
    _leaf_count: ClassVar[int]
    _spelling: ClassVar[Spelling] = None
    _fields: tuple[Value, ...]
    __array_ufunc__ = None

    @classmethod
    def _declare(cls, fields: Mapping[str, Declared]) -> None:
        cls._declared = dict(fields)
        cls._types = {name: undirected(field) for name, field in fields.items()}
        cls._positions = {name: index for index, name in enumerate(fields)}
        cls._leaf_count = sum(getattr(T, "_leaf_count", 1) for T in cls._types.values())
        shapes = tuple((name, T._shape) for name, T in cls._types.items())
        cls._shape = ir.Aggregate(cls._kind, shapes, _suffixes(cls._spelling, list(fields)))

    @classmethod
    def _of(cls, fields: tuple[Value, ...]) -> Self:
        value = object.__new__(cls)
        # A field that was read from a register must not go on standing for that register.
        parts = tuple([each if each._register is None else each._copy() for each in fields])
        object.__setattr__(value, "_fields", parts)
        object.__setattr__(value, "_register", None)
        return value

    @classmethod
    def _sources(cls, source: object) -> list[object]:
        """The part of `source` that goes with each field."""
        if not isinstance(source, list | tuple | Array | Tuple) and not (
            cls._kind == "array" and isinstance(source, Bits)
        ):
            raise cannot_convert(source, cls)
        if len(source) != len(cls._types):
            raise WidthError(
                f"expected {cls!r}, which has {len(cls._types)} fields, not {len(source)}"
            )
        return list(source)

    @classmethod
    def _convert(cls, source: object) -> Self:
        return cls._of(tuple(map(convert, cls._sources(source), cls._types.values())))

    @classmethod
    def _assemble(cls, leaves: Iterator[Leaf]) -> Self:
        return cls._of(tuple([T._assemble(leaves) for T in cls._types.values()]))

    @classmethod
    def _leaf_types(cls) -> Iterator[type[Leaf]]:
        for T in cls._types.values():
            yield from T._leaf_types()

    def _leaves(self) -> Iterator[Leaf]:
        for field in self._fields:
            yield from field._leaves()

    def _copy(self) -> Self:
        value = self._of(())
        value._fields = self._fields
        return value

    def _drive(self, source: object) -> None:
        """Fields that face the other way, such as a stream's `ready`, drive `source` instead."""
        source = lift(source)
        if isinstance(source, Varying):
            source = convert(source, type(self))
        two_way = any(leaf._sink for leaf in self._leaves())
        for mine, theirs in zip(self._fields, self._sources(source), strict=True):
            backwards = two_way and not any(leaf._sink for leaf in mine._leaves())
            if backwards and isinstance(theirs, Value):
                theirs._drive(mine)
            else:
                mine._drive(theirs)

    def __len__(self) -> int:
        return len(self._fields)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fields)

    def __getitem__(self, key: object) -> Any:
        if not hasattr(type(key), "__index__"):
            raise KindError(f"a field of {type(self)!r} is chosen by an int, not by {key!r}")
        return self._fields[
            constant_index(operator.index(cast(SupportsIndex, key)), len(self), type(self))
        ]

    def __setitem__(self, key: object, value: object) -> None:
        self._refuse_change(value, self[key])

    def _store(self, name: str, value: object) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            self._refuse_change(value, getattr(self, name))

    if not TYPE_CHECKING:  # which is to flag a store to a misspelt field
        __setattr__ = _store

    def __eq__(self, other: object) -> Bit:  # type: ignore[override]
        other = lift(other)
        if not isinstance(other, Value | list | tuple | dict | int):
            return NotImplemented
        pairs = zip(self._leaves(), convert(other, type(self))._leaves(), strict=True)
        return functools.reduce(operator.and_, (a == b for a, b in pairs), Bit(1))

    def __ne__(self, other: object) -> Bit:  # type: ignore[override]
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal

    def __hash__(self) -> int:
        return hash(self._fields)

    def __bool__(self) -> bool:
        raise KindError(f"{type(self)!r} is not a condition", "Test one of its fields.")

    def __repr__(self) -> str:
        if is_constant(self):
            return f"{type(self)!r}({self.to_python()})"
        return f"a signal ({type(self)!r})"


@functools.cache
def _sized(
    base: type[A],
    name: str,
    fields: tuple[tuple[str, Declared], ...],
    suffixes: tuple[str, ...] = (),
) -> type[A]:
    body: dict[str, object] = {"__slots__": (), "_given": dict(fields)}
    if suffixes:
        body["_spelling"] = dict(zip(dict(fields), suffixes, strict=True))
    return cast("type[A]", cast(type, type(base))(name, (base,), body))


class _AggregateMeta(TypeMeta):
    _types: dict[str, type[Value]]
    _declare: Callable[[object], None]

    def __init__(cls, name: str, bases: tuple[type, ...], body: dict[str, object]) -> None:
        super().__init__(name, bases, body)
        if "_given" in body:
            cls._declare(body["_given"])


@functools.cache
def _array_type(length: int, T: type[Value]) -> type[Array]:
    if length * getattr(T, "_leaf_count", 1) > MAX_ARRAY_LEAVES:
        raise LimitError(
            f"Array[{length}, {T!r}] is past the limit of {MAX_ARRAY_LEAVES:,} elements",
            "Use a Memory.",
        )
    fields = {str(index): T for index in range(length)}
    body = {"__slots__": (), "_given": fields, "N": length, "T": T}
    return cast("type[Array]", _AggregateMeta(f"Array[{length}, {T!r}]", (Array,), body))


class Array(Aggregate, metaclass=_AggregateMeta):
    """`Array[n, T]`. An array of `Bit` is `Bits[n]`."""

    __slots__ = ()
    _kind = "array"
    N: ClassVar[int]
    T: ClassVar[type[Value]]

    def __class_getitem__(cls, key: object) -> Declared:
        if not isinstance(key, tuple) or len(key) != 2:
            raise KindError(
                "an array type takes a length and a type", "Write m.Array[4, m.UInt[8]]."
            )
        length, T = check_size(key[0], "an array's length"), undirected(key[1])
        made = Bits[length] if T is Bit else _array_type(length, T)
        return Directed(made, key[1].direction) if isinstance(key[1], Directed) else made

    def __new__(cls, *elements: object) -> Self:
        undirected(cls)
        whole = len(elements) == 1 and isinstance(lift(elements[0]), list | tuple | Array)
        return convert(elements[0] if whole else elements, cls)

    def __getitem__(self, key: object) -> Any:
        if isinstance(key, slice):
            picked = slice_indices(key, self.N, type(self))
            return _array_type(len(picked), self.T)._of(tuple(self._fields[i] for i in picked))
        if isinstance(lift(key), int):
            return super().__getitem__(key)
        return element_at(self._fields, key, self.T)

    def to_python(self) -> list[object]:
        return [field.to_python() for field in self._fields]


class Tuple(Aggregate, metaclass=_AggregateMeta):
    """`Tuple[A, B, ...]`: fields of different types, indexed by a constant, as in `x[0]`."""

    __slots__ = ()
    _kind = "tuple"

    def __class_getitem__(cls, key: Declared | tuple[Declared, ...]) -> type[Tuple]:
        fields = key if isinstance(key, tuple) else (key,)
        for field in fields:
            undirected(field)
        numbered = tuple((str(index), field) for index, field in enumerate(fields))
        return _sized(Tuple, f"Tuple[{', '.join(map(repr, fields))}]", numbered)

    def __new__(cls, *fields: object) -> Self:
        undirected(cls)
        return convert(fields, cls)

    def to_python(self) -> tuple[object, ...]:
        return tuple(field.to_python() for field in self._fields)


def _annotations(body: dict[str, object]) -> dict[str, object]:
    """The annotations of a class body. From Python 3.14 they are evaluated lazily."""
    if sys.version_info >= (3, 14) and "__annotations__" not in body:
        import annotationlib

        annotate = annotationlib.get_annotate_from_class_namespace(body)
        return annotate(annotationlib.Format.VALUE) if annotate else {}
    return dict(cast("dict[str, object]", body.get("__annotations__", {})))


class _ProductMeta(_AggregateMeta):
    _declared: dict[str, Declared]
    _defaults: dict[str, object]

    def __new__(
        meta, name: str, bases: tuple[type, ...], body: dict[str, Any], spelling: Spelling = None
    ) -> _ProductMeta:
        fields: dict[str, object] = {}
        defaults: dict[str, object] = {}
        for base in bases:
            defaults |= getattr(base, "_defaults", {})
            fields |= getattr(base, "_declared", {})
        frame = sys._getframe(1)
        annotated = {k: T for k, T in _annotations(body).items() if k[0] != "_"}
        for key, annotation in annotated.items():
            if key in body:
                defaults[key] = body.pop(key)
            names = (frame.f_globals, dict(frame.f_locals))
            fields[key] = eval(annotation, *names) if isinstance(annotation, str) else annotation
        for key, field in list(body.items()):
            if isinstance(field, TypeMeta | Directed):
                if annotated:  # Python does not keep the order between the two forms
                    what = f"{name} mixes `{key} = T` with `{next(iter(annotated))}: T`"
                    raise KindError(
                        what, "Write all its fields in one way, so their order is known."
                    )
                fields[key] = body.pop(key)
        fields |= body.get("_given", {})
        for key in fields:
            if not isinstance(key, str) or key.startswith("_") or key == "to_python":
                raise KindError(f"{key!r} cannot name a field", "Use a string with no leading _.")
        body = {
            "__slots__": (),
            "_defaults": defaults,
            **body,
            **({} if spelling is None else {"_spelling": spelling}),
            **({"_given": fields} if fields else {}),
        }
        cls = super().__new__(meta, name, bases, body)
        if "_given" in body:
            cls._declare(fields)
            defaults |= {key: convert(each, cls._types[key]) for key, each in defaults.items()}
        return cls

    def __init__(
        cls, name: str, bases: tuple[type, ...], body: dict[str, object], spelling: Spelling = None
    ) -> None:
        """`__new__` has declared the fields, with those of the bases."""

    def _construct(cls, /, *args: object, **kwargs: object) -> object:
        """With a default for every field, `T()` is that constant and not a wire."""
        if not args and not kwargs and cls._defaults and len(cls._defaults) == len(cls._declared):
            return type.__call__(cls)
        return super()._construct(*args, **kwargs)

    if not TYPE_CHECKING:
        __call__ = _construct

    def __getattr__(cls, name: str) -> Declared:
        if not name.startswith("_") and name in getattr(cls, "_declared", ()):
            return cls._declared[name]
        if name in ON_TYPES:
            raise UnknownNameError(f"{cls!r} has no field {name!r}", ON_TYPES[name])
        raise AttributeError(f"{cls!r} has no field {name!r}")

    @property
    def field_dict(cls) -> dict[str, Declared]:
        return dict(cls._declared)


class Product(Aggregate, metaclass=_ProductMeta):
    """Named fields. Subclass it with `x = m.Bit` or `x: m.Bit = default`, or use `from_fields`.

    The class keyword `spelling` says what each field adds to a port's name: by default `"_{}"`.
    """

    _kind = "product"
    __array__ = as_one_element
    _defaults: ClassVar[dict[str, object]]

    @classmethod
    def from_fields(
        cls, name: str, fields: Mapping[str, Declared], spelling: Spelling = None
    ) -> type[AnonProduct]:
        """The product type with this name and these fields, the first in the low bits."""
        for field in fields.values():
            undirected(field)
        made = _sized(cls, name, tuple(fields.items()), _suffixes(spelling, list(fields)))
        return cast("type[AnonProduct]", made)  # to which a type checker allows any field

    def __new__(cls, /, *fields: object, **named: object) -> Self:
        undirected(cls)
        if len(fields) == 1 and not named and isinstance(lift(fields[0]), dict | cls):
            if not issubclass(next(iter(cls._types.values())), Product):
                return convert(fields[0], cls)
        given = dict(zip(cls._types, fields, strict=False))
        if len(given) < len(fields) or not given.keys().isdisjoint(named):
            raise KindError(f"too many values for {cls!r}", f"Its fields: {', '.join(cls._types)}")
        return cls._convert(cls._defaults | given | named)

    @classmethod
    def _sources(cls, source: object) -> list[object]:
        if isinstance(source, Product):
            source = dict(zip(source._types, source._fields, strict=True))
        elif isinstance(source, tuple) and hasattr(source, "_asdict"):
            source = source._asdict()
        if not isinstance(source, dict):
            return super()._sources(source)
        for name in source:
            if name not in cls._types:
                raise KindError(f"{cls!r} has no field {name!r}", suggestion(str(name), cls._types))
        missing = [name for name in cls._types if name not in source]
        if missing:
            raise KindError(f"no value for {', '.join(missing)} of {cls!r}", "Give every field.")
        return [source[name] for name in cls._types]

    def _field_first(self, name: str) -> object:
        # A field comes before a method of the same name: `unused` is a likely name for one.
        position = type(self)._positions.get(name)
        return super().__getattribute__(name) if position is None else self._fields[position]

    def _position(self, name: str) -> int:
        if name not in self._types:
            fix = ON_VALUES.get(name) or suggestion(name, self._types)
            raise UnknownNameError(f"{describe(self)} has no field {name!r}", fix)
        return self._positions[name]

    def _other_attribute(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("keys", "values", "items"):  # not methods, which would hide `T.values`
            return getattr(dict(zip(self._types, self._fields, strict=True)), name)
        if name == "value" and all(leaf._sink for leaf in self._leaves()):
            return self._driver_so_far
        if name not in self._types and self._register is not None:
            with contextlib.suppress(UnknownNameError):
                return self._register.attribute(name)
        return self._fields[self._position(name)]

    if TYPE_CHECKING:  # a register's ports, unless a subclass has fields of these names
        I: Any
        O: Any
    else:
        __getattribute__, __getattr__ = _field_first, _other_attribute

    def __getitem__(self, key: object) -> Any:
        return super().__getitem__(self._position(key) if isinstance(key, str) else key)

    def to_python(self) -> dict[str, object]:
        return {name: field.to_python() for name, field in zip(self._types, self, strict=True)}


class AnonProduct(Product):
    """`AnonProduct[{"x": m.Bit, ...}]`: a product known by its fields alone."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: object) -> None: ...

    def __class_getitem__(cls, fields: Mapping[str, Declared]) -> type[AnonProduct]:
        listed = ", ".join(f"{name}={field!r}" for name, field in fields.items())
        return AnonProduct.from_fields(f"AnonProduct[{listed}]", fields)
