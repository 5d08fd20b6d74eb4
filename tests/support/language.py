"""Short ways to build a structural circuit, and to pin the line that an error names."""

import os
from contextlib import contextmanager

import pytest

import hwdsl as m


def interpreted(design, **options):
    return m.Simulator(design, backend="interp", **options)


def wired(function, **inputs):
    """A circuit whose outputs are the dict that `function` makes of its inputs."""

    class Wired(m.Generator2):
        def __init__(self):
            ports = m.IO(**{name: m.In(T) for name, T in inputs.items()})
            results = function(**{name: ports[name] for name in inputs})
            self.io = ports + m.IO(**{name: m.Out(type(each)) for name, each in results.items()})
            for name, each in results.items():
                self.io[name] @= each

    return Wired()


@contextmanager
def refused(kind, *phrases, marked=1):
    """Expects a HardwareError that says `phrases`, and names `marked` lines ending `# here`."""
    with pytest.raises(kind) as caught:
        yield
    error = caught.value
    assert isinstance(error, m.HardwareError)
    for phrase in phrases:
        assert phrase in str(error)
    lines = {(place.file, place.line) for place in error.where if place.text.endswith("# here")}
    assert len(lines) == marked, str(error)
    for file, line in lines:
        assert f"{os.path.basename(file)}:{line} " in str(error)
