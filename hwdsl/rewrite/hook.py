"""The ast_tools hook class that runs our passes, with the user's before and after them.

Importing ast_tools takes half a second, so this module is imported at first use.
"""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import itertools
import sys
import warnings
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from types import CodeType, FunctionType

from hwdsl.support.files import write_atomically

from . import syntax
from .flow import lower_flow
from .machines import to_machine
from .normalize import normalize
from .options import RewriteOptions, Rewritten, closure_of
from .source import find_definition, too_deep
from .stores import Stores
from .user_passes import Args, adapted

# ast_tools names these classes as it is imported, and Python 3.14 has removed them.
_REMOVED = (
    ("Num", "Str", "Bytes", "NameConstant", "Ellipsis") if sys.version_info >= (3, 14) else ()
)

with warnings.catch_warnings(), contextlib.ExitStack() as supplied:
    for _name in _REMOVED:
        if not hasattr(ast, _name):
            setattr(ast, _name, type(_name, (ast.Constant,), {}))
            supplied.callback(delattr, ast, _name)
    warnings.filterwarnings("ignore", message=r".*immutable_ast\.py generated for")
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="astor|ast_tools")
    from ast_tools.passes import Pass, apply_ast_passes
    from ast_tools.stack import SymbolTable


class _Step(Pass):  # type: ignore[misc]
    """One of our passes, each of which changes the tree in place."""

    def __init__(self, change: Callable[[ast.FunctionDef], object]) -> None:
        self.change = change

    def rewrite(
        self, tree: ast.FunctionDef, env: SymbolTable, metadata: MutableMapping[str, object]
    ) -> Args:
        self.change(tree)
        return tree, env, metadata


class apply_ssa_passes(apply_ast_passes):  # type: ignore[misc]
    """Unlike the stock hook, it keeps line numbers and closures, and writes nothing unasked.

    `context` holds further names for the user's passes to see.
    """

    def __init__(
        self,
        function: FunctionType,
        options: RewriteOptions,
        context: Mapping[str, object],
        is_machine: bool = False,
    ):
        code = function.__code__
        self.function, self.options = function, options
        self.known = {**context, **closure_of(function)}
        stores = Stores(code.co_filename, _enclosing_class(code.co_qualname))
        first = functools.partial(to_machine, file=code.co_filename) if is_machine else normalize
        ours = [_Step(first), _Step(stores.function), _Step(lower_flow)]
        passes = [*adapted(options.pre_passes), *ours, *adapted(options.post_passes)]
        env = SymbolTable(self.known | dict(options.env or {}), dict(function.__globals__))
        super().__init__(passes, debug=options.debug, env=env)

    @staticmethod
    def parse(function: FunctionType) -> ast.FunctionDef:
        """Without the parts that ran when the function was defined, and must not run again."""
        tree = find_definition(function)
        arguments = tree.args
        tree.decorator_list, tree.returns = [], None
        tree.type_params = []  # type: ignore[attr-defined,unused-ignore]
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
        for parameter in ast.walk(arguments):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        return tree

    @staticmethod
    def strip_decorators(tree: ast.FunctionDef, *unused: object) -> ast.FunctionDef:
        return tree  # `parse` has done it

    def exec(
        self, tree: ast.FunctionDef, shown: ast.FunctionDef, env: SymbolTable, metadata: object
    ) -> Rewritten:
        code, options = self.function.__code__, self.options
        if options.path or options.file_name:
            name = options.file_name or f"{code.co_qualname.replace('<', '').replace('>', '')}.py"
            write_atomically(Path(options.path or ".") / name, ast.unparse(shown) + "\n")
        # What `env=` or a pass has added.
        added = {}
        if options.pre_passes or options.post_passes or options.env:
            own = self.function.__globals__ | self.known
            added = {
                name: value
                for name, value in {**env.globals, **env.locals}.items()
                if name not in own or own[name] is not value or name in (options.env or ())
            }
        return Rewritten(_compile(tree, code, [*dict.fromkeys([*code.co_freevars, *added])]), added)


def rewrite(
    function: FunctionType, options: RewriteOptions, context: Mapping[str, object], is_machine: bool
) -> Rewritten:
    try:
        rewritten: Rewritten = apply_ssa_passes(function, options, context, is_machine)(function)
    except RecursionError:
        raise too_deep(function.__code__) from None
    return rewritten


def _enclosing_class(qualified_name: str) -> str:
    parts = [each for each in qualified_name.split(".") if not each.startswith("<generic")]
    classes = [name for name, after in itertools.pairwise(parts) if "<locals>" not in (name, after)]
    return classes[-1].lstrip("_") if classes else ""


def _compile(tree: ast.FunctionDef, original: CodeType, free: list[str]) -> CodeType:
    """Compiles the function inside one that is never run, whose parameters are its free names."""
    outer = ast.parse("def outer(): pass")
    definition = outer.body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args.args = [syntax.at(definition, ast.arg(name)) for name in (*free, syntax.ENTER)]
    tree.name = (
        "_hw_function_"  # under its own name it would hide the global that it calls itself by
    )
    definition.body = [tree]
    flags = original.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        code: CodeType = compile(outer, original.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(2):
        code = [each for each in code.co_consts if isinstance(each, CodeType)][-1]
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)
