"""Draws a design with Graphviz: the top module's schematic, and the modules under it.

A small module shows every op. A larger one shows its ports, registers, memories and instances, with
an arrow wherever logic joins two. Past a limit on boxes and arrows, a note counts what is left out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from hwdsl import ir
from hwdsl.ir import Cell, Instance, Memory, Module, Node, Op, Register
from hwdsl.ir.errors import ToolError
from hwdsl.ir.ops import COMMUTATIVE
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.passes import for_output

from .names import module_names

_MOST_OPS = 80
_MOST_BOXES = 60  # of each sort: ports, cells and modules
_MOST_ARROWS = 300
_LONGEST_LABEL = 40
_SYMBOLS = {
    Op.NOT: "~",
    Op.AND: "&",
    Op.OR: "|",
    Op.XOR: "^",
    Op.ADD: "+",
    Op.SUB: "-",
    Op.MUL: "*",
    Op.SHL: "<<",
    Op.LSHR: ">>",
    Op.ASHR: ">>>",
    Op.EQ: "==",
    Op.ULT: "<",
    Op.SLT: "signed <",
}
_FILLS = {Register: "#dbe9f6", Memory: "#e4d9f0", Instance: "#fdebc8"}
_UNDRAWN_KINDS = RESET_KINDS | {ir.Kind.CLOCK}  # they go everywhere, and would hide the rest


def to_dot(design: object) -> str:
    """The design as a Graphviz graph, of bounded size however large the design is."""
    top = for_output(ir.module_of(design))
    lines = [
        f"graph [label={_quoted(top.name)}, labelloc=t, rankdir=LR, fontname=Helvetica]",
        "node [fontname=Helvetica, fontsize=11, shape=box, height=0.3]",
        "edge [fontname=Helvetica, fontsize=9, arrowsize=0.6]",
        *_Schematic(top).lines(),
        *_module_tree(top),
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def to_svg(design: object) -> str:
    """The drawing of `to_dot`, as SVG. It needs Graphviz's `dot` program."""
    import subprocess

    source = to_dot(design)
    try:
        done = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, encoding="utf-8")
    except FileNotFoundError:
        fix = "apt-get install graphviz (or use conda-forge)"
        raise ToolError(f"dot is not installed: {fix}") from None
    if done.returncode:
        raise ToolError(f"dot failed: {done.stderr.strip()}")
    return done.stdout[done.stdout.index("<svg") :]


def _quoted(*lines: str) -> str:
    """A label. Graphviz reads backslashes and HTML entities in one."""
    texts = []
    for line in filter(None, lines):
        text = "".join(char if char.isprintable() else " " for char in line[:_LONGEST_LABEL])
        text += "..." * (len(line) > _LONGEST_LABEL)
        texts.append(text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;"))
    return '"' + "\\n".join(texts) + '"'


def _fixed(node: Node) -> str | None:
    """A constant or a parameter as text: they are written into labels, not drawn."""
    if node.op is Op.CONST:
        return str(node.attr) if node.attr < 4096 else hex(node.attr)
    return node.attr if node.op is Op.PARAMETER else None


def _cell_inputs(cell: Cell) -> Iterable[tuple[str, Node | None]]:
    if isinstance(cell, Register):
        controls = {"enable": cell.enable, "reset": cell.reset, "clock": cell.clock}
        return [("", cell.next), *controls.items()]
    if isinstance(cell, Memory):
        names = ("clock", "write", "address", "data")
        return [pair for each in cell.writes for pair in zip(names, each.operands(), strict=True)]
    return cell.inputs.items() if isinstance(cell, Instance) else ()


class _Schematic:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.boxes: list[str] = []
        self.arrows: dict[tuple[int, int], dict[str, None]] = {}  # with their labels
        # The boxes that a node's value comes from, as a bit for each, and the port that gives it.
        self.sources: dict[Node, int] = {}
        self.port_of: dict[Node, str] = {}

    def lines(self) -> Iterator[str]:
        module = self.module
        ports = [port for port in module.ports if port.width]
        # Instances first: of all cells, they say most about a design.
        cells = [*module.instances(), *(c for c in module.cells if type(c) in (Register, Memory))]
        sinks = self._add_ports(ports[:_MOST_BOXES]) + self._add_cells(cells[:_MOST_BOXES])
        ops = [node for node in module.nodes if node.args]
        for node in ops:
            if len(ops) <= _MOST_OPS:
                self._add_op(node)
            else:
                self.sources[node] = 0
                for arg in node.args:
                    self.sources[node] |= self.sources.get(arg, 0)
        for sink in sinks:
            self._join(*sink)

        yield from (f"n{index} [{box}]" for index, box in enumerate(self.boxes))
        for (tail, head), labels in list(self.arrows.items())[:_MOST_ARROWS]:
            names = list(filter(None, labels))
            label = _quoted(*names[:4], "..." * (len(names) > 4))
            yield f"n{tail} -> n{head}" + f" [label={label}]" * bool(names)
        left_out = {
            "ops": len(ops) * (len(ops) > _MOST_OPS),
            "ports": len(ports) - _MOST_BOXES,
            "registers, memories and instances": len(cells) - _MOST_BOXES,
            "arrows": len(self.arrows) - _MOST_ARROWS,
        }
        if counts := [f"{count:,} {what}" for what, count in left_out.items() if count > 0]:
            yield f"note [shape=note, label={_quoted('Not drawn:', *counts)}]"

    def _box(self, style: str, *label: str) -> int:
        self.boxes.append(f"label={_quoted(*label)}, {style}")
        return len(self.boxes) - 1

    def _add_ports(self, ports: Iterable[ir.Port]) -> list[tuple[Node, int, str]]:
        inputs = {node.attr: node for node in self.module.nodes_of(Op.INPUT)}
        sinks = []
        for port in ports:
            is_output = port.direction is ir.Direction.OUTPUT
            if not is_output and port.shape.kind in _UNDRAWN_KINDS:
                continue
            driver = self.module.outputs.get(port.name)
            value = driver and _fixed(driver)
            style = f'style="rounded,filled", fillcolor="{"#f6dcdc" if is_output else "#dff0d8"}"'
            box = self._box(style, port.name + f" = {value}" * bool(value), str(port.shape))
            if driver:
                sinks.append((driver, box, ""))
            elif port.name in inputs:
                self.sources[inputs[port.name]] = 1 << box
        return sinks

    def _add_cells(self, cells: Iterable[Cell]) -> list[tuple[Node, int, str]]:
        sinks = []
        for cell in cells:
            if isinstance(cell, Instance):
                kind = cell.module.name
                self.port_of.update((node, name) for name, node in cell.outputs.items())
            elif isinstance(cell, Memory):
                kind = f"{cell.height} words of {cell.array.width} bits"
            else:
                kind = str(cell.shape) if isinstance(cell, Register) else ""
            box = self._box(f'style=filled, fillcolor="{_FILLS[type(cell)]}"', cell.name, kind)
            self.sources.update(dict.fromkeys(cell.results(), 1 << box))
            sinks += [(node, box, label) for label, node in _cell_inputs(cell) if node]
        return sinks

    def _add_op(self, node: Node) -> None:
        symbol, values = _SYMBOLS.get(node.op, node.op.value), list(map(_fixed, node.args))
        roles = [""] * len(values)
        if node.op is Op.SLICE:
            low = node.attr
            symbol = f"[{low}:{low + node.width}]" if node.width > 1 else f"[{low}]"
        elif node.op is Op.MUX:
            roles = ["select", "1", "0"]
        elif len(values) == 2 and node.op is not Op.READ:
            if node.op not in COMMUTATIVE and not any(values):
                roles = ["low", "high"] if node.op is Op.CONCAT else ["left", "right"]
            symbol, values = " ".join(filter(None, [values[0], symbol, values[1]])), [None, None]
        fixed = [f"{role}: {v}" if role else v for role, v in zip(roles, values, strict=True) if v]
        box = self._box("shape=ellipse, width=0.4", symbol, *fixed[:4])
        for arg, role in zip(node.args, roles, strict=True):
            self._join(arg, box, role)
        self.sources[node] = 1 << box

    def _join(self, node: Node, head: int, label: str) -> None:
        if port := self.port_of.get(node):
            label = f"{port} \u2192 {label}" if label and label != port else port
        tails = self.sources.get(node, 0)
        while tails:
            tail = tails.bit_length() - 1
            self.arrows.setdefault((tail, head), {})[label] = None
            tails ^= 1 << tail


def _module_tree(top: Module) -> Iterator[str]:
    """Which module uses which, if the schematic does not show that already."""
    if not any(any(each.module.instances()) for each in top.instances()):
        return
    names = module_names(ir.hierarchy(top))
    shown, arrows = {top: 0}, []
    queue = [top]
    for module in queue:  # breadth first, so that the limit cuts off the deepest
        for child, count in Counter(each.module for each in module.instances()).items():
            if child not in shown and len(shown) < _MOST_BOXES:
                shown[child] = len(shown)
                queue.append(child)
            if child in shown:
                label = f' [label="\u00d7{count}"]' * (count > 1)
                arrows.append(f"  m{shown[module]} -> m{shown[child]}{label}")
    title = "Modules" + f" ({len(shown)} of {len(names):,})" * (len(shown) < len(names))
    yield "subgraph cluster_modules {"
    yield f"  graph [label={_quoted(title)}, color=gray]"
    for module, index in shown.items():
        yield f"  m{index} [label={_quoted(names[module], 'Verilog' * bool(module.foreign))}]"
    yield from arrows[:_MOST_ARROWS]
    yield "}"
