"""Models for making objects, and of the methods that Python writes or caches for them."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import inspect
import operator
import random
from collections import deque
from types import FunctionType, SimpleNamespace
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.aggregates import Product
from hwdsl.lang.bits import Bits
from hwdsl.lang.enums import Enum
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.netlist import Operand
from hwdsl.lang.value import Leaf, TypeMeta, Value

from ..attributes import load_attribute
from ..choice import UNBOUND, Choice, is_hole
from ..foreign import Survey, by_cases, is_array
from ..heap import ATOMS, is_built_in, would_be_state
from ..items import load_item
from ..libraries import is_immutable, use_of
from ..operators import binary, depends_on_signal, exact_type
from ..origin import is_users_function
from ..runtime import CLOSURE_MODELS, Function, Runtime, models
from . import in_python
from .mappings import is_hashed_plainly

_CacheWrapper = type(functools.cache(len))
_signature = functools.lru_cache(maxsize=256)(inspect.signature)


@models(type.__call__, whole=True)
def _construct(runtime: Runtime, kind: Any, /, *args: object, **kwargs: object) -> object:
    heap, methods = runtime.heap, runtime.users_methods(kind)
    if is_built_in(kind) and use_of(kind) is not None:
        return runtime.foreign(kind)(*args, **kwargs)
    if "__del__" in methods:
        raise ControlFlowError(f"{kind.__name__} has a __del__, which would run at no known time")
    if "__getattribute__" in methods:  # or our own isinstance would run it, and be seen to
        for base in kind.__mro__:
            if is_users_function(own := vars(base).get("__getattribute__")):
                heap.overrides[base, "__getattribute__"] = own
                type.__setattr__(base, "__getattribute__", object.__getattribute__)
    new = runtime.bind(runtime.lookup(kind, "__new__"), UNBOUND, kind)
    if new is object.__new__:
        heap.born(made := object.__new__(kind))
    else:
        made = runtime.call(new, kind, *args, **kwargs)

    def initialize(one: object) -> object:
        method = runtime.lookup(type(one), "__init__")
        if issubclass(type(one), kind) and method is not object.__init__:
            runtime.call(method, one, *args, **kwargs)
        elif new is object.__new__ and (args or kwargs):
            raise TypeError(f"{kind.__name__}() takes no arguments")
        return one

    return runtime.each(made, initialize)


models(object.__init__, object.__init_subclass__)(lambda runtime, *made: None)
models(type)(lambda runtime, value: exact_type(value))


@models(random.Random.__init__)
def _seed(runtime: Runtime, source: random.Random, seed: Any = None) -> None:
    if type(seed) not in (int, str, bytes):
        raise would_be_state("a random generator with no seed", here())
    runtime.heap.check_private(runtime.heap.record(source), "this random generator")
    random.Random.__init__(source, seed)


@models(enum.EnumType.__call__)
def _member(runtime: Runtime, kind: Any, value: object, *args: object, **kwargs: object) -> object:
    has_own_search = is_users_function(kind._missing_.__func__)
    if not depends_on_signal(value) and not has_own_search:
        return runtime.foreign(enum.EnumType.__call__)(kind, value, *args, **kwargs)
    if issubclass(kind, enum.Flag):
        return by_cases(runtime, kind, [value], {})
    return runtime.call(in_python.member, kind, runtime.each(value, _as_exact_int))


def _as_exact_int(value: object) -> object:
    return value._integer() if isinstance(value, Leaf) else value


@models(TypeMeta.__call__, type(Product).__call__, whole=True)
def _typed_value(runtime: Runtime, kind: TypeMeta, /, *args: object, **kwargs: object) -> object:
    if issubclass(kind, Enum) and args and isinstance(args[0], IntSignal | Bits):
        if type(args[0]) is IntSignal or runtime.exits.catches(ValueError):
            return runtime.call(in_python.member, kind, _as_exact_int(args[0]))
    new, initialize = (runtime.lookup(kind, each) for each in ("__new__", "__init__"))
    if is_users_function(getattr(new, "__func__", new)) or is_users_function(initialize):
        return _construct(runtime, kind, *args, **kwargs)
    return runtime.foreign(type(kind).__call__)(kind, *args, **kwargs)


# Dataclasses


def generated(runtime: Runtime, function: FunctionType) -> Function | None:
    """The model of a method that `dataclass` has written."""
    name = function.__name__
    if name == "__init__":
        return functools.partial(_initialize, runtime, function)
    if name in ("__eq__", "__lt__", "__le__", "__gt__", "__ge__"):
        return functools.partial(_compare_fields, runtime, function)
    if function.__globals__["__name__"].startswith("namedtuple_"):
        return lambda kind, /, *args, **kwargs: function(kind, *args, **kwargs)
    return None


def _declaring_class(function: FunctionType, instance: object) -> Any:
    return next(each for each in type(instance).__mro__ if function in vars(each).values())


def _initialize(
    runtime: Runtime, function: FunctionType, made: object, /, *args: object, **kwargs: object
) -> None:
    kind, extras = _declaring_class(function, made), []
    given = _signature(function).bind(made, *args, **kwargs).arguments
    store = object.__setattr__ if kind.__dataclass_params__.frozen else setattr
    for name, field in kind.__dataclass_fields__.items():
        role = field._field_type.name
        if field.init and name in given and role != "_FIELD_CLASSVAR":
            value = given[name]
        elif field.default_factory is not dataclasses.MISSING:
            value = runtime.call(field.default_factory)
        elif role == "_FIELD_CLASSVAR" or field.default is dataclasses.MISSING:
            continue
        elif field.init or "__slots__" in vars(kind):
            value = field.default
        else:
            continue
        if role == "_FIELD_INITVAR":
            extras.append(value)
        else:
            runtime.call(store, made, name, value)
    if hasattr(kind, "__post_init__"):
        runtime.call(load_attribute(runtime, made, "__post_init__"), *extras)


def _compare_fields(runtime: Runtime, function: FunctionType, a: object, b: object) -> object:
    names = [
        each.name for each in dataclasses.fields(_declaring_class(function, a)) if each.compare
    ]

    def compare(other: object) -> object:
        if type(other) is not type(a):
            return NotImplemented
        sides = (tuple(load_attribute(runtime, x, name) for name in names) for x in (a, other))
        return binary(runtime, function.__name__.strip("_"), *sides)

    return runtime.each(b, compare)


@models(dataclasses.dataclass)
def _dataclass(runtime: Runtime, kind: Any = None, /, **options: Any) -> object:
    if kind is None:
        return functools.partial(dataclasses.dataclass, **options)
    runtime.heap.check_private(runtime.heap.record(kind), kind.__name__)
    runtime.heap.born(made := dataclasses.dataclass(kind, **options))
    runtime.heap.forget_classes()
    return made


@models(SimpleNamespace.__eq__)
def _same_attributes(runtime: Runtime, a: object, b: object) -> object:
    if not isinstance(b, SimpleNamespace):
        return NotImplemented
    return runtime.call(in_python.have_equal_entries, vars(a), vars(b))


# Copies


@models(copy.copy)
def _copy(runtime: Runtime, value: object) -> object:
    return _copied(runtime, value, None)


@models(copy.deepcopy, whole=True)
def _deep_copy(runtime: Runtime, value: object, memo: Any = None) -> object:
    if memo is None:
        runtime.heap.born(memo := {})
    return _copied(runtime, value, memo)


def _copied(runtime: Runtime, value: Any, memo: dict[int, object] | None) -> object:
    """With a `memo`, of the objects copied so far, the copy is deep."""
    kind, heap = type(value), runtime.heap
    if kind is Choice:
        return value._map_(lambda one: _copied(runtime, one, memo))
    key = id(runtime.registers.copies.original(value))
    if memo and (known := memo.get(key, UNBOUND)) is not UNBOUND:
        if is_hole(known):
            raise KindError("whether this is copied once or twice depends on a signal")
        return known
    methods = runtime.users_methods(kind)
    if (name := "__copy__" if memo is None else "__deepcopy__") in methods:
        return runtime.call(getattr(kind, name), value, *([] if memo is None else [memo]))
    if methods & {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"}:
        raise ControlFlowError(f"how a {kind.__name__} is copied cannot be followed")
    if isinstance(value, Value | Operand) or hasattr(kind, "_ports") or hasattr(value, "_scope"):
        return copy.copy(value)
    if (
        kind in ATOMS
        or isinstance(value, type | FunctionType | enum.Enum)
        or (is_immutable(value) and not kind.__dictoffset__)
    ):
        return value

    def part(item: object) -> object:
        return item if memo is None else _copied(runtime, item, memo)

    if isinstance(value, tuple):
        return value if memo is None else tuple.__new__(kind, map(part, tuple.__iter__(value)))
    base: Any = next(each for each in kind.__mro__ if is_built_in(each))
    if (
        base is object
        or base.__name__ == "SimpleNamespace"
        or (kind is not base and base in (list, dict))
    ):
        heap.born(made := base.__new__(kind))
    elif kind is base and (hasattr(base, "copy") or is_array(value)):
        made = runtime.call(base.copy, value)
    else:
        raise ControlFlowError(f"how a {kind.__name__} is copied cannot be followed")
    if memo is not None:
        heap.write(heap.slot(heap.record(memo), key), made)
        if not isinstance(value, list | deque) and hasattr(base, "copy"):
            held = list(dict.keys(value)) if isinstance(value, dict) else [value]
            survey = Survey(runtime, held)
            if survey.objects or len(survey.mutable) > (not isinstance(value, dict)):
                raise ControlFlowError(f"the objects in this {kind.__name__} cannot be copied")
    pairs = [(value, made)] if type(made) is kind and isinstance(value, list | deque | dict) else []
    if kind.__dictoffset__ and pairs:
        pairs.append((vars(value), vars(made)))
    for old, new in pairs or ([] if hasattr(base, "copy") else [(value, made)]):
        if isinstance(old, list | deque | dict) and heap.read_all(old).has_holes:
            raise KindError("the length of this list depends on a signal", "Copy it with list(xs).")
        for slot in heap.slots_of(old).values():
            holder = heap.record(vars(new) if slot.record.owner is not old else new)
            heap.slot(holder, slot.key).set(part(heap.load(slot)))
    return made


# Caches


@models(_CacheWrapper.__call__)
def _cached(runtime: Runtime, cache: Any, /, *args: object, **kwargs: object) -> object:
    """A cache that the call has made is a dict. Any other must hold a function that is constant."""
    heap, function, record = runtime.heap, cache.__wrapped__, runtime.heap.record(cache)
    size, typed = cache.cache_parameters().values()
    # As in Python, a lone int or str is its own key, and so is not that of 1.0 or True.
    is_lone = len(args) == 1 and not kwargs and exact_type(args[0]) in (int, str)
    kinds = map(exact_type, (*args, *kwargs.values())) if typed or record.is_lasting else ()
    key = (is_lone, *args, *kwargs.items(), *kinds)
    compute = functools.partial(function, *args, **kwargs)
    memo = runtime.memos.setdefault(id(cache), {})
    what = f"the cache of {function.__name__}"
    if not record.is_lasting:
        heap.born(memo)
        heap.record(memo).birth = record.birth
        if size is not None and len(memo) >= size:
            raise ControlFlowError(f"what {what} keeps cannot be followed", "Use functools.cache.")
        return runtime.call(in_python.memoized, memo, key, compute)
    if not is_hashed_plainly(runtime, key):
        with heap.pure(what, is_constant=True):
            result = runtime.call(compute)
        survey = Survey(runtime, [result])
        if survey.mutable or survey.objects:
            raise would_be_state(what, here())
        return result
    if key not in memo:
        if any(id(each) in heap.records and not heap.record(each).is_lasting for each in args):
            raise would_be_state(what, here())
        _check_constant(runtime, what, compute)
        memo[key] = cache(*args, **kwargs)
    return memo[key]


def _check_constant(runtime: Runtime, what: str, compute: Function) -> None:
    with runtime.heap.pure(what, is_constant=True):
        result = runtime.call(compute)
    if Survey(runtime, [result], deep=True).has_signal:
        raise would_be_state(what, here())


@models(functools.cached_property.__get__)
def _cached_property(runtime: Runtime, declared: Any, owner: object, kind: object = None) -> object:
    if owner is None:
        return declared
    compute, record = functools.partial(declared.func, owner), runtime.heap.attributes(owner)
    if record is None:
        return declared.__get__(owner)  # for Python's own error
    if not record.is_lasting:
        return runtime.call(in_python.memoized, record.owner, declared.attrname, compute)
    _check_constant(runtime, f"the cached property {declared.attrname}", compute)
    return declared.__get__(owner)


def _dispatch(runtime: Runtime, function: Any, /, *args: object, **kwargs: object) -> object:
    def call(first: object) -> object:
        return runtime.call(function.dispatch(exact_type(first)), first, *args[1:], **kwargs)

    return runtime.each(args[0], call)


CLOSURE_MODELS[functools.singledispatch(len).__code__] = _dispatch  # type: ignore[attr-defined]


@models(functools.partial.__call__, whole=True)
def _partial(runtime: Runtime, bound: Any, /, *args: object, **kwargs: object) -> object:
    runtime.heap.read_all(bound.keywords)
    return runtime.call(bound.func, *bound.args, *args, **bound.keywords | kwargs)


@models(staticmethod.__call__, whole=True)
def _static_method(runtime: Runtime, method: Any, /, *args: object, **kwargs: object) -> object:
    return runtime.call(method.__func__, *args, **kwargs)


@models(operator.attrgetter.__call__, operator.itemgetter.__call__, whole=True)
def _getter(runtime: Runtime, getter: Any, owner: object) -> object:
    def get(key: Any) -> object:
        if isinstance(getter, operator.itemgetter):
            return load_item(runtime, owner, key)
        return functools.reduce(functools.partial(load_attribute, runtime), key.split("."), owner)

    found = tuple(map(get, getter.__reduce__()[1]))
    return found if len(found) > 1 else found[0]


@models(operator.methodcaller.__call__, whole=True)
def _method_caller(runtime: Runtime, caller: Any, owner: object) -> object:
    maker, given = caller.__reduce__()
    parts = tuple(getattr(maker, "args", ())) + given
    name, args = parts[0], parts[1:]
    return runtime.call(
        load_attribute(runtime, owner, name), *args, **getattr(maker, "keywords", {})
    )
