"""Verilog into the IR: headers with slang, and on demand bodies with Yosys.

Both tools are loaded at first use. Headers are read with `header.Library`.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

from hwdsl.ir import Module, map_hierarchy

__all__ = ["with_bodies"]

# Keyed by identity: a module that is declared again is read again, and sees changed files.
_bodies: WeakKeyDictionary[Module, Module] = WeakKeyDictionary()


def with_bodies(top: Module) -> Module:
    """`top` with each foreign module imported from its Verilog. Black boxes stay as they are."""
    return map_hierarchy(top, _with_body)


def _with_body(module: Module) -> Module:
    if not (module.foreign and (module.foreign.sources or module.foreign.text)):
        return module
    if module not in _bodies:
        from .body import import_body

        _bodies[module] = import_body(module)
    return _bodies[module]
