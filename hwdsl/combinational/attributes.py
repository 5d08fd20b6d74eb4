"""Reading and assigning attributes, by Python's own protocol."""

from __future__ import annotations

import dataclasses
import enum
import functools
from types import (
    CellType,
    DynamicClassAttribute,
    FrameType,
    FunctionType,
    GeneratorType,
    GenericAlias,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    TracebackType,
    WrapperDescriptorType,
)
from typing import Any

from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.definition import Definition
from hwdsl.lang.enums import Enum, Member
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.io import HasPorts
from hwdsl.lang.value import Value

from .choice import UNBOUND, Choice, is_hole
from .models import in_python
from .origin import GENERATED, LANGUAGE, is_users_function, library_of
from .runtime import C_METHODS, Runtime, models
from .slots import HeapSlot
from .sources import Part, read_from

_PLAIN_SETTERS: set[object] = {
    each.__setattr__
    for each in (object, type, SimpleNamespace, ModuleType, BaseException, functools.partial)
}
_NOT_KEPT = ("__cause__", "__context__", "__suppress_context__", "__traceback__")
_INTERNALS = (CellType, FrameType, GeneratorType, TracebackType)
_NO_DESCRIPTORS = frozenset({type(UNBOUND), FunctionType, *C_METHODS})


def load_attribute(runtime: Runtime, owner: Any, name: str) -> object:
    kind, lookup = type(owner), runtime.lookup
    if kind is Choice:
        return owner._map_(lambda one: load_attribute(runtime, one, name))
    if kind is IntSignal:
        return _of_exact_int(runtime, owner, name)
    if kind is super:
        return _of_super(runtime, owner, name)
    if runtime.users_methods(kind):
        if is_users_function(lookup(kind, "__getattr__")):
            return runtime.call(in_python.with_getattr, owner, name)
        if is_users_function(getter := lookup(kind, "__getattribute__")):
            return runtime.call(getter, owner, name)
    if issubclass(kind, Value | HasPorts):
        return _of_hardware(runtime, owner, name)
    value = _found(runtime, owner, name)
    return _not_found(runtime, owner, name) if value is UNBOUND else value


def _found(runtime: Runtime, owner: Any, name: str) -> object:
    """`object.__getattribute__` or `type.__getattribute__`; UNBOUND where they would raise."""
    kind, heap = type(owner), runtime.heap
    declared = runtime.lookup(kind, name)
    if _is_data_descriptor(runtime, declared):
        return runtime.resolved(runtime.bind(declared, owner, kind), name)
    value: object = UNBOUND
    if issubclass(kind, type):
        value = runtime.lookup(owner, name)
        if type(value) is Member:
            return value.member
        value = value if is_hole(value) else runtime.bind(value, UNBOUND, owner)
    elif record := heap.attributes(owner):
        heap.note_read(record, name)
        value = record.owner.get(name, UNBOUND)  # type: ignore[attr-defined]
    if value is UNBOUND:
        value = declared if declared is UNBOUND else runtime.bind(declared, owner, kind)
    elif is_hole(value) and (declared is not UNBOUND or runtime.exits.catches(AttributeError)):
        return runtime.branching.split(value, lambda one: _or_else(runtime, one, owner, name))
    return runtime.resolved(value, name)


def _or_else(runtime: Runtime, value: object, owner: object, name: str) -> object:
    declared = runtime.lookup(type(owner), name)
    if value is UNBOUND and declared is UNBOUND:
        raise _no_attribute(owner, name)
    return runtime.bind(declared, owner, type(owner)) if value is UNBOUND else value


def _no_attribute(owner: object, name: str) -> AttributeError:
    return AttributeError(f"{type(owner).__name__!r} object has no attribute {name!r}", name=name)


def _is_data_descriptor(runtime: Runtime, declared: object) -> bool:
    kind = type(declared)
    return kind not in _NO_DESCRIPTORS and (
        runtime.lookup(kind, "__set__") is not UNBOUND
        and runtime.lookup(kind, "__get__") is not UNBOUND
    )


def _not_found(runtime: Runtime, owner: object, name: str) -> object:
    """What is left are the objects that hand a name on to another."""
    if type(owner) is MethodType:
        return load_attribute(runtime, owner.__func__, name)
    if isinstance(owner, Definition) and not name.startswith("_"):
        made = owner._owner
        if name in getattr(made, "__dict__", ()) or runtime.lookup(type(made), name) is not UNBOUND:
            return load_attribute(runtime, made, name)
    if type(owner) is ModuleType and is_users_function(lazy := vars(owner).get("__getattr__")):
        return runtime.call(lazy, name)
    value = getattr(owner, name)  # this raises Python's own error, unless a library has an answer
    is_known = isinstance(owner, ModuleType | GenericAlias | type)
    if not is_known and type(runtime.lookup(type(owner), "__getattr__")) is not FunctionType:
        raise ControlFlowError(f"what a {type(owner).__name__} holds cannot be followed")
    return value


def _of_hardware(runtime: Runtime, owner: Any, name: str) -> object:
    declared = runtime.lookup(type(owner), name)
    if isinstance(owner, Enum) and declared is vars(Enum)["name"] and owner._netlist:
        members = runtime.cases(owner)
        return runtime.each(members[0], lambda member: member.name) if members else owner.name
    if type(declared) is Member:
        return declared.member
    if type(declared) not in _NO_DESCRIPTORS and name not in getattr(type(owner), "_types", ()):
        return runtime.resolved(runtime.bind(declared, owner, type(owner)), name)
    value = getattr(owner, name)
    if name in getattr(type(owner), "_types", ()) and owner._register is not None:
        return read_from(value, Part(owner, name))
    return runtime.resolved(value, name)


def _of_exact_int(runtime: Runtime, owner: IntSignal, name: str) -> object:
    if name in ("bit_length", "bit_count") or (name[:2] == "__" and name in vars(IntSignal)):
        return getattr(owner, name)
    if not hasattr(int, name) and not owner.limits:
        raise _no_attribute(0, name)
    cases = runtime.cases(owner)
    return (
        runtime.each(cases[0], lambda one: getattr(one, name)) if cases else owner._not_a_number()
    )


def _of_super(runtime: Runtime, owner: Any, name: str) -> object:
    instance, kind = owner.__self__, owner.__self_class__
    order = kind.__mro__[kind.__mro__.index(owner.__thisclass__) + 1 :]
    declared = runtime.heap.lookup_in(order, name)
    if declared is UNBOUND:
        raise _no_attribute(owner, name)
    return runtime.bind(declared, UNBOUND if instance is kind else instance, kind)


@models(object.__getattribute__, type.__getattribute__)
@models(*(each.__getattribute__ for each in (list, dict, tuple, int, SimpleNamespace)))
def _plain_attribute(runtime: Runtime, owner: object, name: str) -> object:
    value = _found(runtime, owner, name)
    if value is UNBOUND:
        raise _no_attribute(owner, name)
    return value


@models(getattr, whole=True)
def _getattr(runtime: Runtime, owner: object, name: object, default: object = UNBOUND) -> object:
    if default is UNBOUND:
        return runtime.each(name, lambda one: load_attribute(runtime, owner, one))
    return runtime.call(in_python.getattr_or, owner, name, default)


# Descriptors


@models(property.__get__, DynamicClassAttribute.__get__, enum.property.__get__)
def _get_property(runtime: Runtime, declared: Any, owner: object, kind: object = None) -> object:
    if owner is None or declared.fget is None:
        return declared.__get__(owner, kind)
    if type(declared.fget) is FunctionType and library_of(declared.fget) == LANGUAGE:
        return declared.fget(owner)
    return runtime.call(declared.fget, owner)


@models(property.__set__, property.__delete__, whole=True)
def _set_property(runtime: Runtime, declared: property, owner: object, *value: object) -> None:
    function = declared.fset if value else declared.fdel
    if function is None:
        raise AttributeError(f"this property has no {'setter' if value else 'deleter'}")
    runtime.call(function, owner, *value)


@models(classmethod.__get__, staticmethod.__get__)
def _get_method(runtime: Runtime, declared: Any, owner: object, kind: object = None) -> object:
    is_static = isinstance(declared, staticmethod)
    return declared.__func__ if is_static else MethodType(declared.__func__, kind or type(owner))


@models(MemberDescriptorType.__get__, GetSetDescriptorType.__get__)
def _get_field(runtime: Runtime, declared: Any, owner: object, kind: object = None) -> object:
    heap, name = runtime.heap, declared.__name__
    if owner is None:
        return declared
    if _is_in_slots(declared):
        value = heap.load(heap.slot(heap.record(owner), declared))

        def present(one: object) -> object:
            if one is UNBOUND:
                raise _no_attribute(owner, name)
            return one

        may_ask = is_hole(value) and runtime.exits.catches(AttributeError)
        return runtime.branching.split(value, present) if may_ask else present(value)
    if name in _NOT_KEPT or declared.__objclass__ in _INTERNALS:
        raise ControlFlowError(f"{name} is not kept as Python keeps it, and so cannot be read")
    if declared.__objclass__.__name__ == "ndarray":
        return runtime.foreign(declared)(owner)
    if isinstance(owner, type) and name == "__dict__":
        heap.read_all(owner)
    return declared.__get__(owner, kind)


def _is_in_slots(declared: Any) -> bool:
    return type(declared) is MemberDescriptorType and "__slots__" in vars(declared.__objclass__)


# Stores


def store_attribute(runtime: Runtime, owner: Any, name: str, value: object, spelled: str) -> None:
    """A `value` of UNBOUND deletes it."""
    given = () if value is UNBOUND else (value,)
    setter: Any = runtime.lookup(type(owner), "__setattr__" if given else "__delattr__")
    if type(setter) is FunctionType and library_of(setter) == GENERATED:  # a frozen dataclass
        if name in owner.__dataclass_fields__ or "__dataclass_fields__" in vars(type(owner)):
            raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    elif type(setter) is not WrapperDescriptorType:
        runtime.call(runtime.bind(setter, owner, type(owner)), name, *given)
        return
    elif setter.__objclass__.__setattr__ not in _PLAIN_SETTERS:
        raise ControlFlowError(f"what a {type(owner).__name__} holds cannot be followed")
    _store_plainly(runtime, owner, name, value, spelled)


@models(*_PLAIN_SETTERS, object.__delattr__, whole=True)
def _plain_store(runtime: Runtime, owner: object, name: object, value: object = UNBOUND) -> None:
    each = runtime.each
    each(owner, lambda one: each(name, lambda key: _store_plainly(runtime, one, key, value, key)))


@models(setattr, delattr, whole=True)
def _setattr(runtime: Runtime, owner: object, name: object, value: object = UNBOUND) -> None:
    each = runtime.each
    each(owner, lambda one: each(name, lambda key: store_attribute(runtime, one, key, value, key)))


def _store_plainly(runtime: Runtime, owner: object, name: str, value: object, spelled: str) -> None:
    heap, declared = runtime.heap, runtime.lookup(type(owner), name)
    slot: HeapSlot
    if isinstance(owner, Value | HasPorts):
        raise KindError(f"{name} cannot be assigned in this way", "Use =, or wire it with @=.")
    if _is_in_slots(declared):
        slot = heap.slot(heap.record(owner), declared)
    elif type(declared) in (MemberDescriptorType, GetSetDescriptorType):
        if name in ("__class__", "__dict__", "__code__", "__defaults__", "cell_contents"):
            raise ControlFlowError(f"{name} cannot be assigned in a call")
        if name != "__traceback__":  # which is only ever shown
            heap.check_private(heap.record(owner), spelled)
        return declared.__set__(owner, value)  # type: ignore[attr-defined,no-any-return]
    elif runtime.lookup(type(declared), "__set__") is not UNBOUND:
        method = runtime.special(declared, "__delete__" if value is UNBOUND else "__set__")
        if method is None:
            raise AttributeError("__delete__")
        method(owner, *(() if value is UNBOUND else (value,)))
        return
    elif record := heap.record(owner) if isinstance(owner, type) else heap.attributes(owner):
        slot = heap.slot(record, name)
    else:
        raise _no_attribute(owner, name)
    if value is UNBOUND and runtime.resolved(slot.get(), name) is UNBOUND:
        raise _no_attribute(owner, name)
    runtime.store(slot, value, spelled)
