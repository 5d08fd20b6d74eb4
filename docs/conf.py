"""Sphinx's settings for the manual, which `make docs` builds."""

import importlib
import importlib.metadata
import inspect
import sys
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

from docutils.utils import new_document
from myst_parser.parsers.sphinx_ import MystParser
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

sys.path.insert(0, str(Path(__file__).parents[1]))

project = "hwdsl"
release = importlib.metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc"]

html_theme = "furo"
html_title = f"hwdsl {release}"
html_show_copyright = False
html_copy_source = False

myst_heading_anchors = 3
smartquotes = False

autodoc_default_options = {"members": True, "undoc-members": True, "special-members": "__call__"}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
add_module_names = False
python_maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

PUBLIC = ("bitutils", "emit", "externalize", "interp", "lib", "mesh", "sim", "targets", "verify")


class Markdown(SphinxDirective):
    """Parses its content as Markdown, in which docstrings are written; autodoc expects reST."""

    has_content = True

    def run(self):
        document = new_document(self.get_source_info()[0], self.state.document.settings)
        MystParser().parse("\n".join(self.content), document)
        return document.children


class Api(SphinxDirective):
    """Documents the names in its content, in that order, from the module that is its argument."""

    required_arguments = 1
    has_content = True

    def run(self):
        (module,) = self.arguments
        lines = [f".. currentmodule:: {module}"]
        for name in " ".join(self.content).split():
            lines += ["", f".. auto{kind_of(resolve_name(f'{module}:{name}'))}:: {name}"]
        return self.parse_text_to_nodes("\n".join(lines))


def kind_of(value):
    if not isinstance(value, type):
        return "function"
    return "exception" if issubclass(value, Exception) else "class"


def wrap_docstring(app, kind, name, value, options, lines):
    if lines and lines[0] == type.__call__.__doc__:  # inherited by a `__call__` that has none
        lines.clear()
    if lines:
        lines[:] = [".. markdown::", "", *(f"   {line}" for line in lines), ""]


def class_signature(app, kind, name, value, options, signature, result):
    """A metaclass's `__call__` hides a generator's arguments, and a type has none to show."""
    if kind != "class" or not (signature or "").startswith("(*args"):
        return None
    generator = resolve_name("hwdsl:Generator2")
    if value is generator or not issubclass(value, generator):
        return "", None
    _, *parameters = inspect.signature(value.__init__).parameters.values()
    return f"({', '.join(map(parameter_text, parameters))})", None


def parameter_text(parameter):
    if parameter.default is parameter.empty:
        return parameter.name
    default = parameter.default
    return f"{parameter.name}={default.__name__ if isinstance(default, type) else repr(default)}"


def skip_member(app, kind, name, value, skip, options):
    """Leaves out what every generator has from its base class and its metaclass."""
    return True if name == "io" or (name == "__call__" and not inspect.isfunction(value)) else None


def report_missing_names(app, env):
    """Warns of each name in a public `__all__` that the API reference leaves out."""
    documented = env.get_domain("py").objects
    names = [
        f"{package}.{name}"
        for package in [project, *(f"{project}.{each}" for each in PUBLIC)]
        for name in importlib.import_module(package).__all__
    ]
    # A name that is exported twice needs one entry.
    shown = {id(resolve_name(name)) for name in names if name in documented}
    for name in names:
        value = resolve_name(name)
        if id(value) not in shown and not isinstance(value, ModuleType):
            logging.getLogger(__name__).warning(f"add {name} to one of the pages docs/api*.md")


def setup(app):
    app.add_directive("markdown", Markdown)
    app.add_directive("api", Api)
    app.connect("autodoc-process-docstring", wrap_docstring)
    app.connect("autodoc-process-signature", class_signature)
    app.connect("autodoc-skip-member", skip_member)
    app.connect("env-check-consistency", report_missing_names)
