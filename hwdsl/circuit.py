"""Where magma keeps `combinational`, which is `combinational2` here."""

from typing import TYPE_CHECKING

from hwdsl.combinational.decorator import combinational2 as combinational
from hwdsl.lang.circuit import Circuit
from hwdsl.lang.magma_names import IN_CIRCUIT, missing_from

__all__ = ["Circuit", "combinational"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise missing_from(__name__, name, IN_CIRCUIT)
