"""Reading and assigning `a[i]`, where the index may be a signal."""

from __future__ import annotations

import operator
from collections import OrderedDict, deque
from collections.abc import Sized
from typing import Any

from hwdsl.ir.errors import KindError
from hwdsl.lang.aggregates import Aggregate
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.io import HasPorts
from hwdsl.lang.netlist import Operand
from hwdsl.lang.value import Value

from .aliases import Storage
from .attributes import load_attribute
from .choice import UNBOUND, Choice
from .iteration import gathered
from .models.mappings import store_in_dict
from .models.sequences import check_range, load_from_sequence, slice_by_cases, store_in_sequence
from .runtime import Runtime, models
from .sources import Part, read_from


@models(operator.getitem, whole=True)
def load_item(runtime: Runtime, owner: Any, key: Any) -> object:
    kind = type(owner)
    if kind is list or kind is tuple:
        return load_from_sequence(runtime, owner, key)
    if kind is Choice:
        if not owner._are_all(list):
            return owner._map_(lambda one: load_item(runtime, one, key))
        # One tree of muxes, and not one for each list.
        items = gathered(runtime, owner) if isinstance(key, Operand) else owner
        return load_from_sequence(runtime, items, key)
    if isinstance(owner, Value | HasPorts) and "__getitem__" not in runtime.users_methods(kind):
        return runtime.each(
            hardware_key(runtime, owner, key), lambda one: _part(runtime, owner, one)
        )
    method = runtime.special(owner, "__getitem__")
    if method is None and isinstance(owner, type) and hasattr(owner, "__class_getitem__"):
        method = runtime.callee(load_attribute(runtime, owner, "__class_getitem__"))
    if method is None:
        error = KindError if isinstance(owner, Operand) else TypeError
        raise error(
            f"{'int' if isinstance(owner, Operand) else kind.__name__!r} object has no items"
        )
    return method(key)


def hardware_key(runtime: Runtime, owner: object, key: object) -> object:
    """Out of range, a vector, an array or a memory has a result, unless a handler waits."""
    if type(key) is int:
        return key
    if type(key) is slice:
        bounds = map(runtime.for_language, (key.start, key.stop, key.step))
        return slice_by_cases(runtime, *bounds)
    key = runtime.for_language(key)
    if isinstance(owner, Sized) and runtime.exits.catches(IndexError):
        runtime.each(key, lambda one: check_range(runtime, one, len(owner), type(owner).__name__))
    elif isinstance(owner, Sized) and isinstance(key, Operand):
        reach = key.high if isinstance(key, IntSignal) else (1 << key._node.width) - 1
        runtime.scope.footprint.may_raise.update([IndexError] * (reach >= len(owner)))
    return key


def _part(runtime: Runtime, owner: Any, key: object) -> object:
    part = owner[key]
    if isinstance(owner, Storage):
        return part if isinstance(key, str) else read_from(part, Part(owner, key))
    has_source = isinstance(owner, Aggregate) and owner._register is not None
    return read_from(part, Part(owner, key)) if has_source else part


@models(operator.setitem, operator.delitem, whole=True)
def _set_item(runtime: Runtime, owner: object, key: object, value: object = UNBOUND) -> None:
    runtime.each(owner, lambda one: store_item(runtime, one, key, value, "this object"))


def store_item(runtime: Runtime, owner: object, key: object, value: object, name: str) -> None:
    """A `value` of UNBOUND deletes it."""
    method_name = "__delitem__" if value is UNBOUND else "__setitem__"
    declared = runtime.lookup(type(owner), method_name)
    objclass = getattr(declared, "__objclass__", None)
    if objclass in (list, deque):
        store_in_sequence(runtime, owner, key, value, name)
    elif objclass in (dict, OrderedDict):
        store_in_dict(runtime, owner, key, value, name)
    elif method := runtime.special(owner, method_name):
        key = hardware_key(runtime, owner, key) if isinstance(owner, Storage) else key
        method(key, *(() if value is UNBOUND else (value,)))
    else:
        raise TypeError(f"{type(owner).__name__!r} object does not support item assignment")
