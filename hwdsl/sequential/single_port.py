"""`SinglePortMemory`: a RAM with the pins of an SRAM macro."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from hwdsl.ir.errors import KindError
from hwdsl.lang.bits import Bit, Bits, Clock, check_size
from hwdsl.lang.directions import Declared, In, Out, undirected
from hwdsl.lang.functions import clog2
from hwdsl.lang.instance import Instance
from hwdsl.lang.io import IO
from hwdsl.lang.value import Value, zero
from hwdsl.sequential.generator import Generator2

from .memory import Memory


class _Port(Instance):
    """`read` and `write` share the one port, so no cycle may reach both."""

    def read(self, addr: object) -> Value:
        """Starts a read, and gives `RDATA`: the word of the read before."""
        self._access(addr, {"WE": 0})
        return self._ports["RDATA"]

    def write(self, data: object, addr: object, mask: object = None) -> None:
        """Stores `data` at the clock edge; with `mask`, only the chosen lanes."""
        inputs = {"WE": 1, "WDATA": data}
        if "WMASK" in self._ports:
            every_lane = (1 << self._ports["WMASK"]._shape.width) - 1
            inputs["WMASK"] = every_lane if mask is None else mask
        elif mask is not None:
            raise KindError("this memory has no write mask", "Give it a lane_width.")
        self._access(addr, inputs)

    def _access(self, addr: object, inputs: Mapping[str, object]) -> None:
        unused: dict[str, object] = {
            name: zero(type(self._ports[name]))
            for name in ("WDATA", "WMASK")
            if name in self._ports
        }
        self._record("access", {"ADDR": addr, **unused, **inputs})

    def _defaults(self) -> Mapping[str, object]:
        inputs = [name for name in ("ADDR", "WDATA", "WE", "WMASK", "EN") if name in self._ports]
        by_methods = self._scope.traced or "access" in self._calls
        writing = self._idle_defaults(
            [n for n in inputs if n in ("WDATA", "WMASK", "WE")], ["WE"], by_methods
        )
        return self._idle_defaults(inputs, ["EN"], by_methods) | writing

    def _is_idle(self) -> bool:
        return False

    def _connect_calls(self) -> None:
        self._strobe("EN", "access")
        super()._connect_calls()


class SinglePortMemory(Generator2):
    """A RAM with one port, `ADDR WDATA RDATA EN WE [WMASK] CLK`, that reads or writes while `EN`.

    `RDATA` shows a read's word from the next cycle until the next read. With `holds_data` false,
    the design promises to take it in that one cycle, and a macro may show anything in the others.
    """

    _instance_class = _Port

    def __init__(
        self,
        height: int,
        T: Declared,
        lane_width: int | None = None,
        init: Iterable[object] | None = None,
        holds_data: bool = True,
    ) -> None:
        Words = Memory(height, T, 1, init=init, has_read_enable=True, lane_width=lane_width)
        self.height, self.T = check_size(height, "a memory's height"), undirected(T)
        mask = {"WMASK": In(Bits[self.T.flat_length() // lane_width])} if lane_width else {}
        address = In(Bits[clog2(self.height)])
        self.io = io = IO(
            ADDR=address,
            WDATA=In(self.T),
            RDATA=Out(self.T),
            EN=In(Bit),
            WE=In(Bit),
            **mask,
            CLK=In(Clock),
        )
        self._module_traits_ = {"hold_inputs": ("EN",)}
        self.words = Words()
        io.RDATA @= self.words(
            RADDR=io.ADDR,
            RE=io.EN & ~io.WE,
            WADDR=io.ADDR,
            WDATA=io.WDATA,
            WE=io.EN & io.WE,
            **{name: io[name] for name in mask},
        )
