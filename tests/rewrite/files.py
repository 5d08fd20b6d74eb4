"""Writes a design to a file and imports it, as a user's own module."""

import importlib.util
import textwrap


def imported(folder, source, name="design"):
    """`source` is text, which is dedented, or the file's exact bytes."""
    path = folder / f"{name}.py"
    path.write_bytes(source if isinstance(source, bytes) else textwrap.dedent(source).encode())
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module
