"""The mypy plugin: `plugins = ["hwdsl.mypy_plugin"]`.

It accepts sizes in types, as in `m.UInt[8]`, and knows that calling a generator gives a circuit.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mypy.nodes import FuncDef, TypeInfo
from mypy.plugin import AnalyzeTypeContext, ClassDefContext, FunctionContext, Plugin
from mypy.types import Instance, Type

_VALUE = "hwdsl.lang.value.Value"
_GENERATOR = "hwdsl.sequential.generator.Generator2"
_PRIMITIVE = "hwdsl.sequential.generator.Primitive"
_SEQUENTIAL = "hwdsl.sequential.decorator.sequential2"


class HwdslPlugin(Plugin):
    def get_type_analyze_hook(self, fullname: str) -> Callable[[AnalyzeTypeContext], Type] | None:
        info = self._class_named(fullname) if fullname.startswith("hwdsl.") else None
        if info and info.has_base(_VALUE):
            # Sizes are checked when the circuit is built, so `UInt[8]` is `UInt` here.
            return lambda context: Instance(info, [], context.type.line, context.type.column)
        return None

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        info = self._class_named(fullname)
        if info and info.has_base(_GENERATOR) and not info.has_base(_PRIMITIVE):
            return partial(self._made, is_circuit=True)
        if info and _is_sequential(info):
            return partial(self._made, is_circuit=_needs_arguments(info))
        return None

    def _made(self, context: FunctionContext, is_circuit: bool) -> Type:
        made = self._static("InstanceOf", context.default_return_type)
        return self._static("CircuitOf", made) if is_circuit else made

    def _static(self, name: str, argument: Type) -> Instance:
        info = self._class_named(f"hwdsl.lang.static.{name}")
        assert info
        return Instance(info, [argument])

    def _class_named(self, fullname: str) -> TypeInfo | None:
        symbol = self.lookup_fully_qualified(fullname)
        return symbol.node if symbol and isinstance(symbol.node, TypeInfo) else None

    def get_class_decorator_hook_2(self, fullname: str) -> Callable[[ClassDefContext], bool] | None:
        return _mark_sequential if fullname == _SEQUENTIAL else None


def _mark_sequential(context: ClassDefContext) -> bool:
    """mypy ignores what a class decorator returns. Metadata also lasts through its cache."""
    context.cls.info.metadata[_SEQUENTIAL] = {}
    return True


def _is_sequential(info: TypeInfo) -> bool:
    return _SEQUENTIAL in info.metadata


def _needs_arguments(info: TypeInfo) -> bool:
    init = info.get_method("__init__")
    return isinstance(init, FuncDef) and any(kind.is_required() for kind in init.arg_kinds[1:])


def plugin(version: str) -> type[Plugin]:
    """What mypy calls to load a plugin."""
    return HwdslPlugin
