"""The target of an assignment, such as `a.b[i]`, where a part may be of a value."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.io import HasPorts
from hwdsl.lang.parts import with_part
from hwdsl.lang.value import Value

from .aliases import Storage
from .attributes import load_attribute, store_attribute
from .choice import UNBOUND
from .items import hardware_key, load_item, store_item
from .operators import in_place
from .runtime import Runtime
from .slots import CellSlot


class Variables(Protocol):
    runtime: Runtime
    own: dict[str, CellSlot]
    aliases: set[str]  # the names that a loop has bound

    def value_of(self, name: str) -> object: ...

    def rebind(self, name: str, value: object) -> None: ...

    def __setitem__(self, name: str, value: object) -> None: ...


class Place:
    """Something that can be assigned. The rewritten code assigns to its `value`."""

    def __init__(self, runtime: Runtime, current: object, name: str) -> None:
        self.runtime, self.current, self.name = runtime, current, name

    def get(self) -> object:
        return self.current

    def again(self) -> object:
        """What it holds by now, where that takes no call of the user's."""
        return self.current

    def set(self, value: object) -> None:
        raise KindError(
            "this assigns to a part of a value that has no name", "Put it in a variable first."
        )

    def replace(self, old: Value, new: Value) -> None:
        """A part of the value that it holds has been assigned."""
        if old._register is None:
            self.set(new)
        else:
            self.runtime.aliases.store(old, new, self.name, False, self.set)

    value = property(None, lambda self, value: self.set(value), lambda self: self.set(UNBOUND))

    def attr(self, name: str) -> Place:
        return _Part(self, self.get(), name, is_attribute=True)

    @property
    def item(self) -> Callable[[object], Place]:
        """A property, so that the container is read before its index is worked out."""
        return functools.partial(_Part, self, self.get(), is_attribute=False)

    def update(self, op: str) -> Callable[[object], None]:
        """`place += x`, as a function of x, so that the old value is read first, as in Python."""
        old = self.get()

        def finish(operand: object) -> None:
            new = in_place(self.runtime, op, old, operand)
            is_wiring = op == "matmul" and self.runtime.each(old, _is_wired) is True
            if not is_wiring:
                self.set(new)

        return finish


def _is_wired(target: object) -> bool:
    return isinstance(target, Value | HasPorts)


class Named(Place):
    """A variable. `is_unread` says that nothing reads it after this store."""

    def __init__(self, frame: Variables, current: object, name: str, is_unread: bool) -> None:
        self.runtime, self.current, self.name = frame.runtime, current, name
        self.frame, self.is_unread = frame, is_unread

    def again(self) -> object:
        return self.frame.value_of(self.name)

    def set(self, value: object) -> None:
        self.frame[self.name] = value

    def replace(self, old: Value, new: Value) -> None:
        is_alias = old._register is not None and self.name in self.frame.aliases
        if self.is_unread and old._register is None:
            is_port = any(leaf._sink for leaf in old._leaves())
            raise ControlFlowError(
                f"this changes only the variable {self.name}, and nothing reads it afterwards",
                "A signal is a value, like an int: assign to a part of the original, or return it."
                + (" To drive a port or a wire, write @= in place of =." if is_port else ""),
            )
        if self.name in self.frame.aliases:
            self.runtime.aliases.doubt_holders(self.frame.own.values(), old, new, self.name)
        rebind = functools.partial(self.frame.rebind, self.name)
        if old._register is None:
            rebind(new)
        else:
            self.runtime.aliases.store(old, new, self.name, is_alias, rebind)


class _Part(Place):
    def __init__(self, parent: Place, owner: object, key: Any, is_attribute: bool) -> None:
        self.runtime, self.name = (
            parent.runtime,
            f"{parent.name}.{key}" if is_attribute else parent.name,
        )
        self.parent, self.owner, self.key, self.is_attribute = parent, owner, key, is_attribute

    def _load(self, owner: object) -> object:
        load = load_attribute if self.is_attribute else load_item
        self.current = load(self.runtime, owner, self.key)
        return self.current

    def _owner(self) -> object:
        """A value may have been replaced since the statement began; an object is itself."""
        return self.parent.again() if isinstance(self.owner, Value) else self.owner

    def get(self) -> object:
        return self._load(self.owner)

    def again(self) -> object:
        return self._load(self._owner())

    def set(self, value: object) -> None:
        self.runtime.each(self._owner(), lambda owner: self._store(owner, value))

    def replace(self, old: Value, new: Value) -> None:
        if isinstance(self.owner, Value | Storage):  # so it is the original, or inside a value too
            self.set(new)
        else:
            super().replace(old, new)

    def _store(self, owner: Any, value: object) -> None:
        runtime = self.runtime
        if not isinstance(owner, Value) or self._is_users(owner):
            store = store_attribute if self.is_attribute else store_item
            return store(runtime, owner, self.key, value, self.name)
        runtime.aliases.note_change(owner)
        runtime.scope.loc, part = here(), runtime.for_language(value)
        key = self.key if self.is_attribute else hardware_key(runtime, owner, self.key)
        self.parent.replace(owner, runtime.each(key, lambda one: with_part(owner, one, part)))

    def _is_users(self, owner: Value) -> bool:
        """A method of the user's cannot change a value either, so this ends in an error."""
        name = "__setattr__" if self.is_attribute else "__setitem__"
        return name in self.runtime.users_methods(type(owner))
