"""Black boxes whose bodies are linked functions: `void name(const u64 *in, u64 *out)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from hwdsl.ir import Direction, Instance, Kind, Module, Node, Port, components
from hwdsl.ir.errors import LoopError, UnsupportedError

from .lowering.design import Design
from .lowering.layout import word_widths
from .lowering.words import Routine, Splitter, Words

_ONE_LANE = """
define internal void @{symbol}(ptr %words, i64) nounwind {{
  %out = getelementptr i64, ptr %words, i64 {inputs}
  call void @"{name}"(ptr %words, ptr %out)
  ret void
}}"""

_EACH_LANE = """
define internal void @{symbol}(ptr %words, i64) nounwind {{
start:
  %own = alloca [{size} x i64]
  %out = getelementptr i64, ptr %own, i64 {inputs}
  br label %lane
lane:
  %index = phi i64 [0, %start], [%next, %lane]
  %first = getelementptr i64, ptr %words, i64 %index
{gather}
  call void @"{name}"(ptr %own, ptr %out)
{scatter}
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, {vector}
  br i1 %more, label %lane, label %done
done:
  ret void
}}"""

_MOVE = """\
  %shared{i} = getelementptr i64, ptr %first, i64 {at}
  %own{i} = getelementptr i64, ptr %own, i64 {i}
  %word{i} = load i64, ptr %{source}{i}
  store i64 %word{i}, ptr %{destination}{i}"""


class LinkedDesign(Design):
    """Each instance that is left in `flat` becomes a call. `boxes` has their modules by symbol."""

    def __init__(self, flat: Module) -> None:
        instances = list(flat.instances())
        for instance in instances:
            _check(instance)
        splitter = _CallSplitter(instances)
        self.boxes = {symbol: module for module, symbol in splitter.symbols.items()}
        nodes = _in_order(flat, splitter.makers) if instances else flat.nodes
        super().__init__(replace(flat, nodes=nodes), splitter)

    def check_instances(self) -> None:
        """Linking finds out whether they have bodies."""

    def with_calls(self, text: str, vector: int) -> str:
        """A lowering's text, with the routines that it declares defined as calls of the bodies."""
        for symbol, module in self.boxes.items():
            text = text.replace(
                f"declare void @{symbol}(ptr, i64)", _caller(symbol, module, vector)
            )
        for name in dict.fromkeys(module.name for module in self.boxes.values()):
            text += f'declare void @"{_escaped(name)}"(ptr, ptr)\n'
        return text


class _CallSplitter(Splitter):
    def __init__(self, instances: Sequence[Instance]) -> None:
        super().__init__()
        self.makers = {node: each for each in instances for node in each.outputs.values()}
        modules = dict.fromkeys(each.module for each in instances)
        self.symbols = {module: f"hwdsl_box_{index}" for index, module in enumerate(modules)}

    def result(self, node: Node) -> Words:
        instance = self.makers[node]
        inputs, outputs = _ports(instance.module)
        operands = [word for port in inputs for word in self.words[instance.inputs[port.name]]]
        operands = operands or [self.build.const(1, 0)]
        position = [instance.outputs[port.name] for port in outputs].index(node)
        routine = Routine(self.symbols[instance.module], 0, len(operands) + _count(outputs), 50)
        return self.call(routine, operands, len(operands) + _count(outputs[:position]), node.width)


def _check(instance: Instance) -> None:
    module = instance.module
    if any(port.shape.kind is Kind.CLOCK for port in module.ports):
        what, fix = "a clock", "Keep its state in registers outside it."
    elif any(port.direction is Direction.INOUT for port in module.ports):
        what, fix = "an inout port", "Split that into an input and an output."
    elif instance.parameters or (module.foreign and module.foreign.parameters):
        what, fix = "parameters", "Make them inputs, or declare a module for each set of values."
    else:
        return
    what = f"a linked function cannot stand for the black box {module.name}, which has {what}"
    raise UnsupportedError(what, fix, [instance.loc])


def _in_order(flat: Module, makers: dict[Node, Instance]) -> tuple[Node, ...]:
    """The nodes, with each instance's outputs after its inputs."""

    def needs(node: Node) -> Sequence[Node]:
        return list(makers[node].inputs.values()) if node in makers else node.args

    order = []
    for group in components(flat.nodes, needs):
        if len(group) > 1 or group[0] in needs(group[0]):
            instance = next(makers[node] for node in group if node in makers)
            what = f"combinational loop through the black box {instance.name}"
            raise LoopError(what, "Break the loop with a register.", [instance.loc])
        order += group
    return tuple(order)


def _ports(module: Module) -> tuple[list[Port], list[Port]]:
    ports = [port for port in module.ports if port.width]
    outputs = [port for port in ports if port.direction is Direction.OUTPUT]
    return [port for port in ports if port.direction is not Direction.OUTPUT], outputs


def _count(ports: Sequence[Port]) -> int:
    return sum(len(word_widths(port.width)) for port in ports)


def _caller(symbol: str, module: Module, vector: int) -> str:
    inputs, outputs = map(_count, _ports(module))
    inputs = max(inputs, 1)
    size = inputs + outputs

    def moves(words: range, source: str, destination: str) -> str:
        return "\n".join(
            _MOVE.format(i=i, at=i * vector, source=source, destination=destination) for i in words
        )

    return (_EACH_LANE if vector else _ONE_LANE).format(
        symbol=symbol,
        name=_escaped(module.name),
        inputs=inputs,
        size=size,
        vector=vector,
        gather=moves(range(inputs), "shared", "own"),
        scatter=moves(range(inputs, size), "own", "shared"),
    )


def _escaped(name: str) -> str:
    return "".join(f"\\{byte:02X}" for byte in name.encode())
