"""The names that magma has and we do not, each with what to write in its place."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NoReturn

from hwdsl.ir.errors import UnknownNameError

_NO_NETLIST = "A circuit cannot be edited or asked for its wiring: keep the value in a variable."
_NO_DIRECTION = "Only ports have directions: see circuit.io.decl(), m.In, m.Out and m.Flip."
_STREAM = "Use m.ReadyValid[T], as m.Producer(...) or m.Consumer(...)."
_BLACK_BOX = "Use m.from_verilog for an outside module, or m.externalize to swap one in."
_IR = "Walk the IR: hwdsl.ir.module_of(circuit)."
_OPERATOR = "Use the operator, on m.uint(x) or m.sint(x)."


def _by_name(table: Mapping[str, str]) -> dict[str, str]:
    return {name: fix for names, fix in table.items() for name in names.split()}


IN_PACKAGE = _by_name(
    {
        "Reg AbstractRegister": "Use m.Register.",
        "namedtuple": "Use m.product.",
        "zext_by": "Use m.zext.",
        "sext_by": "Use m.sext.",
        "asyncreset": "Use m.AsyncReset(x).",
        "asyncresetn": "Use m.AsyncResetN(x).",
        "math": "Use m.clog2, and Python's math.",
        "replace": 'Use m.set_index(p, value, "field"), or p.field = value in __call__.',
        "slice": "Use m.get_slice.",
        "fill": "Use x @= m.from_bits(type(x), m.repeat(bit, type(x).flat_length())).",
        "Digital Int": "Use m.Bit.",
        "BFloat": "Use m.Bits[16], with arithmetic from m.from_verilog.",
        "smart": "Give widths with m.zext_to and m.sext_to, or compute on int(x) in __call__.",
        "coroutine": "Use an m.Generator2 whose __call__ yields.",
        "syntax": "Use m.combinational2, m.sequential2 or m.inline_combinational.",
        "generator": "Use m.Generator2; a plain dict does for a ParamDict.",
        "DebugGenerator DebugCircuit debug config set_codegen_debug_info": (
            "Names and source lines are always kept: use m.Generator2 and m.Circuit."
        ),
        "CircuitBuilder DefineCircuit EndCircuit EndDefine AnonymousCircuit builder_method": (
            "Use an m.Generator2, and add to self.io as it goes."
        ),
        "cache_definition clear_cachedFunctions": "Use an m.Generator2, which is memoized.",
        "magma_helper_function": "Use a plain function, or @m.helper if it branches on signals.",
        "set_name": "A signal takes its variable's name; T(name=...) makes a named wire.",
        "unwire": _NO_NETLIST,
        "Kind CircuitKind CircuitType isdefinition isprimitive": (
            "Use isinstance(x, m.Circuit) for a circuit, and issubclass(T, m.Type) for a type."
        ),
        "Direction is_producer is_consumer": _NO_DIRECTION,
        "BitIn BitOut BitInOut ClockIn ClockOut ResetIn ResetOut ResetNIn ResetNOut EnableIn "
        "EnableOut AsyncResetIn AsyncResetOut AsyncResetNIn AsyncResetNOut": (
            "Use m.In(T), m.Out(T) or m.InOut(T)."
        ),
        "row col": "Use [f(i) for i in range(n)].",
        "AbstractReset ClockTypes get_reset_args": "Use m.Clock, m.Reset and the other resets.",
        "compose2": "Use m.compose.",
        "flatten int2seq seq2int": "Use m.as_bits(x), list(x) and int(x).",
        "no_when temp_when": "Move the wiring out of the m.when block.",
        "CopyInstance": "Call the circuit again.",
        "DefineUndriven DefineUnused": "Use x.undriven() and x.unused().",
        "Interface": "Use m.IO.",
        "EnqIO DeqIO Irrevocable": _STREAM,
        "CreditValid": "Declare an m.Product with the fields valid, data and credit.",
        "Monitor MonitorIO MonitorGenerator make_monitor_ports bind bind2 make_bind_ports": (
            "Make the checker an instance with m.In(T) ports, or assert in __call__."
        ),
        "MagmaProtocol MagmaProtocolMeta": "Subclass m.Product, which may have methods.",
        "get_family TypeFamily family": "Use m.Bit, m.UInt and m.SInt: their constants compute.",
        "compile_guard compile_guard_select": "Use a generator's argument and a Python if.",
        "inline_verilog2 InlineVerilogExpression": "Use m.inline_verilog.",
        "info warning error log File": "Use m.display.",
        "time": "Print a register that counts cycles.",
        "DeclareCircuit DeclareFromVerilog DeclareFromVerilogFile DefineFromVerilog "
        "DefineFromVerilogFile set_verilog_importer link_module link_default_module "
        "clear_link_info circuit_stub stubify CircuitStub zero_stubbifier "
        "no_override_driven_zero_stubbifier": _BLACK_BOX,
        "MagmaCompileException": "Catch m.HardwareError.",
        "simulator testing waveform": "Use m.Simulator.",
        "backend frontend set_mantle_target": "Use m.compile, with output= for the format.",
        "transforms UniquificationPass": _IR,
        "primitives types conversions util": "Its names are in the package itself, as m.mux is.",
    }
)
IN_CIRCUIT = _by_name(
    {
        "sequential": "Use m.sequential2, and make each register with m.Register(T, init)().",
        "coroutine": IN_PACKAGE["coroutine"],
        "combinational_to_verilog sequential_to_verilog": "Use m.to_verilog(circuit).",
    }
)
IN_MANTLE = _by_name(
    {
        "Queue queue": "Use m.lib.Queue, whose ports are I and O.",
        "Decoder decode decoder": "Use m.lib.to_one_hot.",
        "counter": "Use m.mantle.Counter.",
    }
)
ON_TYPES = _by_name(
    {
        "flip": "Use m.Flip(T).",
        "qualify": "Use m.In(T), m.Out(T) or m.InOut(T).",
        "is_input is_output is_inout is_mixed is_oriented direction": _NO_DIRECTION,
        "unsized_t": "Use m.Bits, m.UInt or m.SInt.",
        "size": "Use len(T).",
        "unflatten": "Use m.from_bits(T, bits).",
        "And Or XOr Not": "Use the operators &, |, ^ and ~, or reduce_and, reduce_or, reduce_xor.",
    }
)
ON_VALUES = _by_name(
    {
        "value": "Only a port that is being driven has it. Use the signal itself.",
        "trace driven driving wired unwire rewire": _NO_NETLIST,
        "wire": "Use @= or m.wire.",
        "const": "Python values are ints; test isinstance(x, int) before giving one a type.",
        "is_input is_output is_inout is_mixed": _NO_DIRECTION,
        "flatten": "Use m.as_bits(x).",
        "ts as_list bits": "Use list(x).",
        "bvrol bvror": "Use m.concat(x[n:], x[:n]).",
        "size flat_length": "Use len(x), or type(x).flat_length().",
        "name debug_name": "A signal takes the name of its variable, which repr(x) shows.",
        "ext ext_to": "Use x.zext(n) or x.sext(n).",
        "bvadd bvsub bvmul bvudiv bvurem bvsdiv bvsrem bvneg bvnot bvand bvor bvxor bvshl bvlshr "
        "bvashr bveq bvne bvcomp bvult bvule bvugt bvuge bvslt bvsle bvsgt bvsge "
        "bvnand bvnor bvxnor": _OPERATOR,
        "enq deq no_enq no_deq": "Drive its valid, ready and data.",
    }
)
ON_CIRCUITS = _by_name(
    {
        "interface IO": "Use circuit.io.decl(), or name a port.",
        "instances defn": _IR,
        "rename": "Set name in the class body, or self.name in __init__.",
        "open": _NO_NETLIST,
    }
)
ON_IO = {"ports": "Use io.decl() for the names, and io[name] for a port."}


class Missing:
    """An attribute that only raises. A `__getattr__` on a metaclass would slow every other one."""

    def __init__(self, name: str, fix: str) -> None:
        self.name, self.fix = name, fix

    def __get__(self, owner: object, kind: object = None) -> NoReturn:
        whose = repr(owner) if isinstance(owner, type) else "this"
        raise UnknownNameError(f"{whose} has no attribute {self.name!r}", self.fix)


def missing_from(module: str, name: str, table: Mapping[str, str]) -> AttributeError:
    """The error for a name that a module lacks."""
    what = f"module {module!r} has no attribute {name!r}"
    if name in table:
        return UnknownNameError(f"{what}, which is magma's", table[name])
    return AttributeError(what, name=name)
