"""Every public name explains itself at the prompt."""

import importlib
import inspect
import pkgutil

import pytest

import hwdsl as m

PACKAGES = [each.name for each in pkgutil.walk_packages(m.__path__, "hwdsl.") if each.ispkg]
# Constants and unions of types cannot carry a docstring.
CONSTANTS = {"GND", "VCC", "Cell", "Shape", "BROKEN_QUALIFIER"}


def has_own_docstring(thing):
    """One that is not inherited, and is not the signature that dataclasses write."""
    if not (inspect.isclass(thing) or inspect.isroutine(thing) or inspect.ismodule(thing)):
        return bool(getattr(thing, "__dict__", {}).get("__doc__"))
    return bool(thing.__doc__) and not thing.__doc__.startswith(f"{thing.__name__}(")


@pytest.mark.parametrize("name", ["hwdsl", "hwdsl.bitutils", *PACKAGES])
def test_every_public_name_has_its_own_docstring(name):
    module = importlib.import_module(name)
    public = set(getattr(module, "__all__", ())) - CONSTANTS
    assert module.__doc__
    assert [each for each in sorted(public) if not has_own_docstring(getattr(module, each))] == []


def test_an_inherited_docstring_does_not_count():
    assert not has_own_docstring(type("Plain", (m.Bit,), {}))
