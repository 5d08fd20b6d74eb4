"""Sphinx's settings for the manual, which `make docs` builds."""

import importlib
import importlib.metadata
import sys
from pathlib import Path
from pkgutil import resolve_name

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
default_role = "code"

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "groupwise"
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


def wrap_docstring(app, kind, name, value, options, lines):
    if lines:
        lines[:] = [".. markdown::", "", *(f"   {line}" for line in lines), ""]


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
        if id(resolve_name(name)) not in shown:
            logging.getLogger(__name__).warning(f"the API reference lacks {name}")


def setup(app):
    app.add_directive("markdown", Markdown)
    app.connect("autodoc-process-docstring", wrap_docstring)
    app.connect("env-check-consistency", report_missing_names)
