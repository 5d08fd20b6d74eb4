"""The iCE40 and ECP5 parts, and what the tools call them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from hwdsl.ir.errors import RangeError, suggestion

_ICE40 = {
    **{f"iCE40{size}": size.lower() for size in ("LP384", "LP1K", "LP4K", "LP8K")},
    **{f"iCE40{size}": size.lower() for size in ("HX1K", "HX4K", "HX8K", "UP3K", "UP5K")},
    **{f"iCE5LP{size}K": f"u{size}k" for size in (1, 2, 4)},
}
_ECP5 = {
    **{f"LFE5U-{size}F": f"{size}k" for size in (12, 25, 45, 85)},
    **{f"LFE5UM-{size}F": f"um-{size}k" for size in (25, 45, 85)},
    **{f"LFE5UM5G-{size}F": f"um5g-{size}k" for size in (25, 45, 85)},
}
_ECP5_PACKAGES = {"BG": "CABGA", "MG": "CSFBGA", "TG": "TQFP"}  # as order codes shorten them
_EXAMPLES = "such as iCE40UP5K-SG48, LFE5U-25F-CABGA381 or LFE5U-85F-6BG381C"


@dataclass(frozen=True)
class Part:
    """A device in a package. `device` is nextpnr's name for it."""

    name: str
    family: Literal["ice40", "ecp5"]
    device: str
    package: str
    speed: str = ""

    @property
    def pin_suffix(self) -> str:
        return ".pcf" if self.family == "ice40" else ".lpf"

    @property
    def bitstream_suffix(self) -> str:
        return ".bin" if self.family == "ice40" else ".bit"

    @property
    def has_dsps(self) -> bool:
        return self.family == "ecp5" or self.device.startswith("u")

    def synthesis(self, dsp: bool | None) -> str:
        """Yosys's command. nextpnr cannot time an iCE40's DSPs, so those must be asked for."""
        if self.family == "ecp5":
            return "synth_ecp5" + " -nodsp" * (dsp is False)
        timing = "u" if self.has_dsps else self.device[:2]
        return f"synth_ice40 -device {timing}" + " -dsp" * bool(dsp)

    def arguments(self) -> list[str]:
        """nextpnr's."""
        speed = ["--speed", self.speed] if self.speed else []
        return [f"--{self.device}", "--package", self.package, *speed]


def part_named(text: str) -> Part:
    """A device and a package, or the order code that is printed on the chip, in either case."""
    name = text.strip().upper()
    for device, flag in _ICE40.items():
        if found := re.fullmatch(rf"{device.upper()}-([A-Z]+\d+)I?(TR\w*)?", name):
            return Part(f"{device}-{found[1]}", "ice40", flag, found[1].lower())
    for device, flag in _ECP5.items():
        if found := re.fullmatch(rf"{device}-([678]?)-?([A-Z]+)(\d+)[CI]?", name):
            package = _ECP5_PACKAGES.get(found[2], found[2]) + found[3]
            return Part(name, "ecp5", flag, package, found[1])
    devices = {device.upper(): device for device in (*_ICE40, *_ECP5)}
    if any(name == device or name.startswith(f"{device}-") for device in devices):
        raise RangeError(f"{text} names no package", f"Give a whole part, {_EXAMPLES}.", [])
    near = suggestion(name.rpartition("-")[0] or name, devices.values())
    raise RangeError(f"{text} is not an iCE40 or ECP5 part, {_EXAMPLES}", near, [])
