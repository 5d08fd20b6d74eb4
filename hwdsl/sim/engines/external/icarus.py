"""`backend="icarus"`: the design's Verilog in a live vvp process."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from hwdsl.ir import Module
from hwdsl.ir.clocking import most_deltas
from hwdsl.ir.errors import ToolError

from . import programs
from .bench import MARK, Harness
from .engine import ExternalEngine
from .instrument import BENCH, instrument

# An instant lasts a microsecond, which leaves room for the delays in foreign Verilog. vvp would
# never leave an instant that oscillates, so clocked blocks count their runs in `edges`.
_MAIN = """\
`timescale 1ns/1ps
module hwdsl_main;
  reg request;  // X until power-up is over
  {bench} {bench} (.request(request), .errors(32'd0));
  initial begin
    #1000 request = 0;
    forever #1000 request = !request;
  end
  always @({bench}.edges) if ({bench}.edges > 64'd{limit}) begin
    $display("{mark}o");
    $fflush;
    {bench}.live = 0;
  end
endmodule
"""


class IcarusEngine(ExternalEngine):
    def __init__(self, module: Module) -> None:
        iverilog, vvp = (programs.find(program, "iverilog") for program in ("iverilog", "vvp"))
        design = instrument(module, races=True, four_state=True)
        bench = Harness(design)
        for path in (source for each in design.foreign for source in each.sources):
            if Path(path).is_file() and re.search(
                rb"(?://|`)[^\r\n]*\r[^\r\n]", Path(path).read_bytes()
            ):
                raise ToolError(f"Icarus cannot read the CR line ends of {path}: save it with LF")
        blocks = len(design.state) + len(design.memories)
        main = _MAIN.format(bench=BENCH, mark=MARK, limit=most_deltas(blocks) * (blocks + 1))
        with tempfile.TemporaryDirectory(prefix="hwdsl-") as folder:
            options, sources = programs.foreign_options(design.verilog.top, Path(folder))
            options += ["-g2012" if design.has_other_verilog else "-g2005", "-grelative-include"]
            ours, source, compiled = (Path(folder, n) for n in ("bench.v", "design.v", "bench.vvp"))
            ours.write_text(main + bench.text(), encoding="utf-8")
            source.write_text(design.verilog.text, encoding="utf-8")
            programs.run(
                iverilog, *options, "-s", "hwdsl_main", "-o", compiled, ours, *sources, source
            )
            super().__init__(module, bench, "vvp", [vvp, "-n", compiled])
            # vvp only prints an $error, so the bench cannot stop at one.
            if b'"$error"' in compiled.read_bytes():
                self.most_steps = 1
