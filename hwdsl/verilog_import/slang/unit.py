"""Verilog sources parsed together by slang, as one compilation unit, and their elaboration."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import pyslang
from pyslang import Diags, ast, parsing, syntax

from hwdsl.ir import Foreign, Location, here
from hwdsl.ir.errors import LimitError, SourceError, UnknownNameError, suggestion

from ..literals import ParameterValue, literal
from .walk import descendants

DEEPEST_NESTING = 2048
MOST_OPERATORS = 4096

_OPERATORS = frozenset(
    getattr(syntax.SyntaxKind, f"{name}Expression")
    for name in """Add Subtract Multiply Divide Mod Power BinaryAnd BinaryOr BinaryXor BinaryXnor
    LogicalAnd LogicalOr LogicalShiftLeft LogicalShiftRight ArithmeticShiftLeft ArithmeticShiftRight
    Equality Inequality CaseEquality CaseInequality WildcardEquality WildcardInequality LessThan
    LessThanEqual GreaterThan GreaterThanEqual""".split()
)
# What other tools accept and slang by default does not.
_LENIENCE = (
    ast.CompilationFlags.AllowHierarchicalConst
    | ast.CompilationFlags.RelaxEnumConversions
    | ast.CompilationFlags.AllowUseBeforeDeclare
    | ast.CompilationFlags.RelaxStringConversions
    | ast.CompilationFlags.AllowBareValParamAssignment
    | ast.CompilationFlags.AllowSelfDeterminedStreamConcat
    | ast.CompilationFlags.AllowMergingAnsiPorts
    | ast.CompilationFlags.AllowTopLevelIfacePorts
    | ast.CompilationFlags.AllowInvalidTop
    | ast.CompilationFlags.IgnoreUnknownModules
)
_PRAGMA_WORDS = ("synthesis", "synopsys", "pragma", "cadence")
_FIXES = {
    Diags.CouldNotOpenIncludeFile: "Add its folder to include_dirs.",
    Diags.UnknownDirective: "Pass the macro in defines, or list the file that defines it first.",
    Diags.UnknownPackage: "Add the package's file to the sources.",
    Diags.UnknownClassOrPackage: "Add the package's file to the sources.",
    Diags.UnicodeBOM: "Save the file as UTF-8.",
}


class Unit:
    """A compilation unit. Macros carry over from one file to the next, as in simulators."""

    def __init__(self, foreign: Foreign) -> None:
        self.foreign = foreign
        self.manager = pyslang.SourceManager()
        self.manager.setDisableProximatePaths(True)
        self._buffers = [self.manager.readSource(path) for path in foreign.sources]
        if foreign.text or not foreign.sources:
            self._buffers.append(self.manager.assignText("<Verilog text>", foreign.text))
        self.tree = self._parse(pyslang.LanguageVersion.v1800_2023)
        errors = _errors(self.tree.diagnostics)
        # Older Verilog is free to call a wire `logic`, `bit` or `do`.
        self.is_2005 = bool(errors) and all(
            p.lower().endswith((".v", ".vh")) for p in foreign.sources
        )
        if self.is_2005:
            self.tree = self._parse(pyslang.LanguageVersion.v1364_2005)
        if _errors(self.tree.diagnostics):
            raise self.error(errors[0])
        self._check_chains()
        self.modules: dict[str, syntax.ModuleDeclarationSyntax] = {}
        self._includes = [each.buffer.id for each in self.tree.getIncludeDirectives()]
        self._hidden = hidden = self._declare_all()
        if hidden:

            def drop(node: syntax.SyntaxNode, rewriter: syntax.SyntaxRewriter) -> None:
                if any(node is each for each in hidden):
                    rewriter.remove(node)

            self._parsed, self.tree = self.tree, syntax.rewrite(self.tree, drop)
            self._declare_all()

    def _declare_all(self) -> list[syntax.ModuleDeclarationSyntax]:
        """Gives the modules of libraries that another of their name hides."""
        self.modules.clear()
        members = getattr(self.tree.root, "members", ())
        declared = [each for each in members if each.kind == syntax.SyntaxKind.ModuleDeclaration]
        for module in sorted(declared, key=self._is_in_library):
            self._declare(module)
        return [each for each in declared if self.modules[each.header.name.valueText] is not each]

    def trimmed_libraries(self) -> dict[str, str]:
        """The text of each library with hidden modules, without them: Icarus would refuse those."""
        texts: dict[str, bytearray] = {}
        for span in (module.sourceRange for module in self._hidden):
            path = str(self.manager.getFullPath(span.start.buffer))
            if path in self.foreign.libraries and span.start.buffer == span.end.buffer:
                text = texts.setdefault(path, bytearray(Path(path).read_bytes()))
                cut = slice(span.start.offset, span.end.offset)
                text[cut] = re.sub(
                    rb"(?m)^([ \t]*`(?:define|undef)\b.*)|[^\n]", lambda m: m[1] or b" ", text[cut]
                )
        return {path: text.decode(errors="replace") for path, text in texts.items()}

    def _is_in_library(self, module: syntax.ModuleDeclarationSyntax) -> bool:
        location = self.manager.getFullyExpandedLoc(module.header.name.location)
        while self.manager.isIncludedFileLoc(location):
            location = self.manager.getIncludedFrom(location.buffer)
        return str(self.manager.getFullPath(location.buffer)) in self.foreign.libraries

    def _parse(self, version: pyslang.LanguageVersion) -> syntax.SyntaxTree:
        preprocessor = parsing.PreprocessorOptions()
        preprocessor.additionalIncludePaths = list(self.foreign.include_dirs)
        preprocessor.predefines = [f"{name}={text}" for name, text in self.foreign.defines]
        preprocessor.languageVersion = version
        parser = parsing.ParserOptions()
        parser.maxRecursionDepth = DEEPEST_NESTING
        lexer = parsing.LexerOptions()
        lexer.languageVersion = version
        if "SYNTHESIS" in dict(self.foreign.defines):
            skip = syntax.CommentHandler(syntax.CommentHandler.Kind.TranslateOff, "translate_on")
            lexer.commentHandlers = {word: {"translate_off": skip} for word in _PRAGMA_WORDS}
        options = pyslang.Bag([preprocessor, lexer, parser])
        return syntax.SyntaxTree.fromBuffers(self._buffers, self.manager, options)

    def _check_chains(self) -> None:
        """slang limits nesting, but not `a + b + c + ...`, on which it would overflow the stack."""
        length, too_long = 0, []

        def link(expression: syntax.BinaryExpressionSyntax) -> ast.VisitAction | None:
            nonlocal length
            length = length + 1 if expression.left.kind in _OPERATORS else 0
            if length < MOST_OPERATORS:
                return None
            too_long.append(self.place(expression.operatorToken.location))
            return ast.VisitAction.Interrupt

        self.tree.root.visit(lookup_table=dict.fromkeys(_OPERATORS, link))
        if too_long:
            what = f"a Verilog expression has more than {MOST_OPERATORS} operators in a row"
            raise LimitError(what, "Split it with a wire.", too_long)

    def _declare(self, module: syntax.ModuleDeclarationSyntax) -> None:
        name = module.header.name.valueText
        first = self.modules.setdefault(name, module)
        if first is not module and not self._is_in_library(module):
            places = [self.place(each.header.name.location) for each in (first, module)]
            raise SourceError(f"module {name} is defined twice", "List only one.", places)

    def place(self, location: pyslang.SourceLocation) -> Location:
        """The file and line of a slang location; in a macro, those of the macro's use."""
        location = self.manager.getFullyExpandedLoc(location)
        return Location(self.manager.getFileName(location), self.manager.getLineNumber(location))

    def error(self, diagnostic: pyslang.Diagnostic) -> SourceError:
        message = pyslang.DiagnosticEngine(self.manager).formatMessage(diagnostic)
        places = [self.place(diagnostic.location), here()]
        fix = _FIXES.get(diagnostic.code, "")
        return SourceError(f"Verilog error: {message}", fix, [p for p in places if p.line])

    def instantiated(self) -> list[str]:
        """The name of each module that some module uses, whatever its parameters."""
        names: dict[str, None] = {}
        kind = syntax.SyntaxKind.HierarchyInstantiation
        self.tree.root.visit(lookup_table={kind: lambda use: names.setdefault(use.type.valueText)})
        return list(names)

    def has_includes(self) -> bool:
        return bool(self._includes)

    def files(self) -> list[str]:
        """The sources, and the files that they include."""
        included = (str(self.manager.getFullPath(each)) for each in self._includes)
        return [*self.foreign.sources, *included]

    def require(self, name: str) -> syntax.ModuleDeclarationSyntax:
        """The syntax of a module."""
        if name not in self.modules:
            files = ", ".join(self.foreign.sources[:5]) or "the Verilog text"
            more = ", ..." if len(self.foreign.sources) > 5 else ""
            fix = suggestion(name, self.modules)
            raise UnknownNameError(f"no module {name!r} in {files}{more}", fix)
        return self.modules[name]

    def tokens(self, name: str) -> list[parsing.Token]:
        """A module's tokens, with its macros expanded."""
        return descendants(self.modules[name], parsing.Token) if name in self.modules else []

    def elaborate(
        self, top: str, parameters: Iterable[tuple[str, ParameterValue]]
    ) -> ast.Compilation:
        """A compilation with one top instance. It owns its symbols: keep it while they are used."""
        self.require(top)
        options = ast.CompilationOptions()
        options.flags = _LENIENCE
        options.languageVersion = pyslang.LanguageVersion.v1800_2023
        options.topModules = {top}
        options.paramOverrides = [f"{name}={literal(value)}" for name, value in parameters]
        options.defaultTimeScale = pyslang.TimeScale.fromString("1ns/1ps")
        options.errorLimit = 0
        compilation = ast.Compilation(pyslang.Bag([options]))
        compilation.addSyntaxTree(self.tree)
        return compilation


def _errors(diagnostics: pyslang.Diagnostics) -> list[pyslang.Diagnostic]:
    return [each for each in diagnostics if each.isError()]
