"""Where magma keeps `clog2`."""

from hwdsl.lang.functions import clog2

__all__ = ["clog2"]
