"""Reading and assigning `a.b[i]`, where an index may be a signal and a part may be of a value."""

from __future__ import annotations

import functools
import operator
from collections import deque
from collections.abc import Callable, Mapping, Sized
from types import ModuleType
from typing import TYPE_CHECKING, Any

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.io import HasPorts
from hwdsl.lang.netlist import Operand
from hwdsl.lang.select import index_matches, with_part
from hwdsl.lang.value import Value

from .authors import is_numpy_array, is_opaque, users_own
from .choice import UNBOUND, Choice, part_of
from .homes import Variable
from .tables import (
    check_nothing_catches,
    depends_on_signal,
    for_each_key,
    is_found_by_comparing,
    item_at,
    look_up,
    part_of_array,
)

if TYPE_CHECKING:
    from .trace import Trace


def _declared(classes: tuple[type, ...], name: str) -> Any:
    """A class attribute as it stands, with no descriptor run."""
    for each in classes:
        if name in vars(each):
            return vars(each)[name]
    return None


def load_attribute(trace: Trace, owner: Any, name: str, is_read: bool = True) -> Any:
    if isinstance(owner, Choice):
        return owner._map_(lambda option: load_attribute(trace, option, name, is_read))
    declared, instance = _declared(type(owner).__mro__, name), owner
    if type(owner) is super:
        instance = owner.__self__  # type: ignore[attr-defined]
        order = owner.__self_class__.__mro__  # type: ignore[attr-defined]
        declared = _declared(order[order.index(owner.__thisclass__) + 1 :], name)  # type: ignore[attr-defined]
    if isinstance(declared, property) and declared.fget and not is_opaque(declared.fget):
        return trace.callee(declared.fget)(instance)
    if isinstance(declared, functools.cached_property) and name not in vars(instance):
        trace.heap.blind_tests.check([declared], [instance])
    if users_own(declared, "__get__") and name not in getattr(owner, "__dict__", ()):
        return trace.callee(declared.__get__)(instance, type(instance))
    if isinstance(owner, ModuleType) and not is_opaque(owner):
        trace.heap.watch(name, getattr(owner, name, None))
    if name == "__dict__":
        trace.heap.lasting.note_handed_over(owner)
    if is_read:
        trace.heap.lasting.note_attribute_read(owner, name)
    value = getattr(owner, name)
    if is_read:
        trace.heap.seen(value)
    return (
        trace.branching.resolved(value, name)
        if isinstance(value, Choice)
        else trace.rewritten(value)
    )


def load_item(trace: Trace, owner: Any, key: Any) -> Any:
    branching = trace.branching
    if isinstance(key, Choice):
        return key._map_(lambda option: load_item(trace, owner, option))
    if isinstance(owner, Choice):
        if isinstance(key, slice):
            return part_of(owner, key)
        if isinstance(key, Operand) and owner._is_like_lists():
            return load_item(trace, list(owner), key)  # one tree of muxes, and not one for each
        return owner._map_(lambda option: load_item(trace, option, key))
    if isinstance(owner, Value | HasPorts):
        _check_index(trace, owner, key)
        return owner[key]  # type: ignore[index]
    if users_own(owner, "__getitem__"):
        return trace.callee(owner.__getitem__)(key)
    if is_numpy_array(owner) and depends_on_signal(key):
        return part_of_array(trace, owner, key if isinstance(key, tuple) else (key,))
    if isinstance(owner, Mapping):
        if is_found_by_comparing(owner, key):
            return look_up(trace, owner, key)
        if hasattr(owner, "__missing__"):
            return trace.heap.call(operator.getitem, (owner, key), {})
    elif isinstance(key, Operand | Variable):
        return item_at(trace, owner, key)
    value = trace.heap.seen(owner[key])
    if isinstance(key, slice):
        trace.heap.note_birth(value)
    return branching.resolved(value, "this item")


def _check_index(trace: Trace, owner: Value | HasPorts, key: Any) -> None:
    if isinstance(key, IntSignal) and isinstance(owner, Sized):
        check_nothing_catches(trace, key, len(owner))


class Place:
    """Something that can be assigned. The rewritten code assigns to its `value`."""

    def __init__(self, trace: Trace, current: Any, name: str) -> None:
        self.trace, self.current, self.name = trace, current, name

    def get(self) -> Any:
        return self.current

    def set(self, value: Any) -> None:
        raise KindError(
            "this assigns to a part of a value that has no name", "Put it in a variable first."
        )

    def set_after_part_changed(self, value: Any) -> None:
        self.set(value)

    @property
    def value(self) -> Any:
        return self.get()

    @value.setter
    def value(self, value: Any) -> None:
        self.set(value)

    @value.deleter
    def value(self) -> None:
        self.set(UNBOUND)

    def attr(self, name: str) -> Place:
        return _Part(self, self.get(), name, is_attribute=True)

    @property
    def item(self) -> Callable[[Any], Place]:
        """A property, so that the container is read before its index is worked out."""
        return functools.partial(_Part, self, self.get(), is_attribute=False)

    def update(self, op: str) -> Callable[[Any], None]:
        """`place += x`, as a function of x, so that the old value is read first, as in Python."""
        old, function, trace = self.get(), getattr(operator, f"__i{op}__"), self.trace

        def apply(target: Any, operand: Any) -> Any:
            if isinstance(target, Value | Operand | int | HasPorts):
                return function(target, operand)
            return trace.heap.call(function, (target, operand), {})

        def finish(operand: Any) -> None:
            new = trace.branching.each(old, lambda option: apply(option, operand))
            is_wiring = op == "matmul" and new is old and not is_numpy_array(old)
            if not is_wiring:
                self.set(new)

        return finish


class Named(Place):
    """A variable. `is_unread` says that nothing reads it after this store."""

    def __init__(self, frame: Any, current: Any, name: str, is_unread: bool) -> None:
        super().__init__(frame.trace, current, name)
        self.frame, self.is_unread = frame, is_unread

    def get(self) -> Any:
        return self.frame.value_of(self.name, self.current)

    def set(self, value: Any) -> None:
        self.frame[self.name] = value

    def set_after_part_changed(self, value: Any) -> None:
        if self.is_unread:
            raise ControlFlowError(
                f"this changes only the variable {self.name}, and nothing reads it afterwards",
                "A signal is a value, like an int: assign to a part of the original, or return it.",
            )
        self.set(value)


class Rest(Named):
    def set(self, value: Any) -> None:
        self.trace.heap.note_birth(value)
        super().set(value)


class _Part(Place):
    def __init__(self, parent: Place, owner: Any, key: Any, is_attribute: bool) -> None:
        name = f"{parent.name}.{key}" if is_attribute else parent.name
        super().__init__(parent.trace, None, name)
        self.parent, self.key, self.is_attribute = parent, key, is_attribute
        self.first_owner = owner

    def _owner(self) -> Any:
        """A value may have been replaced since the statement began; an object is itself."""
        return self.parent.get() if isinstance(self.first_owner, Value) else self.first_owner

    def get(self) -> Any:
        load = load_attribute if self.is_attribute else load_item
        return load(self.trace, self._owner(), self.key)

    def set(self, value: Any) -> None:
        each = self.trace.branching.each
        each(
            self._owner(), lambda owner: each(self.key, lambda key: self._store(owner, key, value))
        )

    def _store(self, owner: Any, key: Any, value: Any) -> None:
        trace = self.trace
        trace.scope.loc = here()
        if isinstance(owner, Value | HasPorts):
            _check_index(trace, owner, key)
        if isinstance(owner, Value):
            self.parent.set_after_part_changed(with_part(owner, key, value))
        elif isinstance(owner, HasPorts):
            (owner.__setattr__ if self.is_attribute else owner.__setitem__)(key, value)
        elif self.is_attribute:
            store_attribute(trace, owner, key, value, self.name)
        elif _is_plain_list(owner) and value is not UNBOUND and not isinstance(key, slice):
            self._store_in_list(owner, key, value)
        elif isinstance(owner, dict) and depends_on_signal(key):
            for_each_key(trace, owner, key, lambda found: self._store(owner, found, value))
        elif type(owner) is dict and (value is not UNBOUND or key in owner):
            trace.heap.store(trace.heap.slot(owner, key), value, f"{self.name}[{key!r}]")
        elif value is UNBOUND:
            trace.callee(operator.delitem)(owner, key)
        else:
            trace.callee(getattr(type(owner), "__setitem__", operator.setitem))(owner, key, value)

    def _store_in_list(self, items: Any, key: Any, value: Any) -> None:
        heap = self.trace.heap
        if not isinstance(key, Operand | Variable):
            items[key]  # for Python's own error, if the index is bad
            heap.store(heap.slot(items, operator.index(key) % len(items)), value, self.name)
            return
        check_nothing_catches(self.trace, key, len(items))
        for position, matches in enumerate(index_matches(key, len(items))):
            self.trace.branching.branch(
                matches, lambda: self._store_in_list(items, position, value)
            )


def _is_plain_list(owner: Any) -> bool:
    has_own_items = users_own(owner, "__setitem__") or users_own(owner, "__getitem__")
    return isinstance(owner, list | deque) and not has_own_items


def store_attribute(trace: Trace, owner: Any, name: str, value: Any, spelled: str) -> None:
    declared = _declared(type(owner).__mro__, name)
    if isinstance(declared, property) and declared.fset and value is not UNBOUND:
        trace.callee(declared.fset)(owner, value)
    elif users_own(declared, "__set__") and value is not UNBOUND:
        trace.callee(declared.__set__)(owner, value)
    elif isinstance(declared, property) or users_own(owner, "__setattr__"):
        trace.heap.call(
            *((delattr, (owner, name)) if value is UNBOUND else (setattr, (owner, name, value))), {}
        )
    else:
        # A slot of a container is an item, so its attributes are those of its __dict__.
        holder = vars(owner) if isinstance(owner, dict | list | deque) else owner
        trace.heap.store(trace.heap.slot(holder, name), value, spelled)
