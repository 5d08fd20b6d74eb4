"""Rules in TOML, as people really save them; nothing in one is run as code."""

import json
import shutil

import pytest

import hwdsl as m
from hwdsl.externalize import apply, check, load_rules
from tests.support.vendor_rules import VENDOR

RULES = """\
# Größe: any
version = 1

[[rule]]
target = "FIFO"
module = "push_pop_fifo"
source = 'vendor ip\\push_pop_fifo.v'
when = "depth >= 4 and width(T) in (8, 16)"
instance_name = "u_{name}"
parameters = { WIDTH = "width(T)", DEPTH = "2 ** clog2(depth)", FAULT = "'none'" }
tie = { flush = 0 }

[rule.ports]
CLK = "clk"
RESET = "rst"
I = "din"
wr_en = "push"
O = "dout"
rd_en = "pop"

[[rule]]
target = "hwdsl.sequential.fifo.FIFO"
module = "tiny_{depth}x{width(T)}"
path = "sh*"
ports = { RESET = false }
"""


class Top(m.Generator2):
    def __init__(self):
        self.deep = m.FIFO(m.UInt[8], 7)()
        self.shallow = m.FIFO(m.UInt[8], 2)()

    def __call__(self, x: m.UInt[8]) -> m.UInt[8]:
        self.deep.push(x)
        self.shallow.push(self.deep.pop())
        return self.shallow.pop()


@pytest.fixture
def save(tmp_path):
    shutil.copytree(VENDOR, tmp_path / "design" / "vendor ip")

    def save(content):
        path = tmp_path / "design" / "rules.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "content", [RULES, RULES.replace("\n", "\r\n").encode("utf-8-sig")], ids=["plain", "windows"]
)
def test_rules_come_from_a_file_beside_the_design(save, content, tmp_path):
    m.compile("top", Top(), externalize=save(content), report=True)
    swaps = json.loads((tmp_path / "top.report.json").read_text())["swaps"]
    assert [(each["instances"], each["module"], each["parameters"]) for each in swaps] == [
        (["u_deep"], "push_pop_fifo", {"WIDTH": 8, "DEPTH": 8, "FAULT": "none"}),
        (["shallow"], "tiny_2x8", {}),
    ]
    assert "RESET" not in (tmp_path / "top.v").read_text().partition("tiny_2x8")[2]


def test_a_rule_from_a_file_can_be_checked(save):
    assert check(load_rules(save(RULES))[0], m.FIFO(m.UInt[8], 4))


def test_checking_a_file_takes_the_first_rule_that_matches(save):
    assert check(save(RULES), m.FIFO(m.UInt[8], 4))
    assert check(save(RULES.replace('"rst"', '"!rst"')), m.FIFO(m.UInt[8], 4)).counterexample
    with pytest.raises(m.RangeError, match="no rule matches AsyncFIFO"):
        check(save(RULES), m.AsyncFIFO(m.UInt[8], 4))


@pytest.mark.parametrize("target", ["m.FIFO", "hwdsl.FIFO", "hwdsl.since.moved.FIFO"])
def test_a_target_may_be_spelt_as_in_python(save, target):
    swapped = apply(Top(), save(RULES.replace('"FIFO"', f'"{target}"')))
    assert "push_pop_fifo #(" in m.to_verilog(swapped)


def test_a_dotted_key_names_a_field(save):
    path = save('version = 1\n[[rule]]\ntarget = "FIFO"\nmodule = "box"\nports = { I.x = "first" }')
    swapped = apply(m.FIFO(m.AnonProduct[{"x": m.Bit, "y": m.Bit}], 2), path)
    assert ".first(I_x)" in m.to_verilog(swapped)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("version = 1", "", 1, "states no version"),
        ("version = 1", "version = 2", 1, "is of version 2"),
        ("[[rule]]", "[[rules]]", 4, "unknown key 'rules'"),
        ("[rule.ports]", "[ports]", 13, "Write [rule.ports]."),
        ('"FIFO"', "\u201cFIFO\u201d", 5, "Use plain quotes and spaces"),
        ("{ flush", "{\nflush", 11, "must fit on one line"),
        ("'vendor ip\\push_pop_fifo.v'", '"rtl\\fifo.v"', 7, "Write a path with /"),
        ('I = "din"', 'din = "I"', 4, "map I to 'din'"),
        ('RESET = "rst"', '"~RESET" = "rst"', 4, "put the ~ before the module's port"),
        ('I = "din"', 'when = "depth > 2"', 4, "put when above [rule.ports]"),
        ("instance_name", "instance", 9, "Did you mean 'instance_name'?"),
        ('module = "push_pop_fifo"', "", 4, "a rule has no module"),
        ('path = "sh*"', "path = 3", 24, "path must be text or a list of texts"),
        ("'vendor ip\\push_pop_fifo.v'", '"vendor ip\\push.v"', 7, "Write a path with /"),
        ("push_pop_fifo.v", "gone.v", 4, "no such file"),
        ('"din"', '"data"', 4, "push_pop_fifo has no port 'data'"),
        ("depth >= 4", "dept >= 4", 8, "Did you mean 'depth'?"),
        ("depth >= 4", "depth >=", 8, "is not an expression"),
        ("\"'none'\"", '"none"', 10, "Text needs quotes of its own"),
        ("2 ** clog2(depth)", "depth / 2", 10, "more than a rules file allows"),
        ("2 ** clog2(depth)", "depth // 0", 10, "cannot be worked out"),
        ("2 ** clog2(depth)", "9 ** 9 ** 9", 10, "more than 65536 bits"),
        ("2 ** clog2(depth)", "'a' * 999", 10, "cannot be worked out"),
        ("2 ** clog2(depth)", "-" * 600 + "1", 10, "longer than 500 characters"),
        ("2 ** clog2(depth)", "open('made.txt', 'w')", 10, "more than a rules file allows"),
        ("2 ** clog2(depth)", "T.__class__", 10, "more than a rules file allows"),
        ("2 ** clog2(depth)", "(lambda: 1)()", 10, "more than a rules file allows"),
        ("{depth}x", "{T.N}x", 23, "more than a rules file allows"),
    ],
)
def test_a_fault_in_a_rules_file_names_its_line(save, old, new, line, message, tmp_path):
    assert old in RULES
    with pytest.raises(m.HardwareError) as raised:
        m.compile("top", Top(), externalize=save(RULES.replace(old, new)))
    assert message in str(raised.value)
    assert f"rules.toml:{line} " in str(raised.value)
    assert [path.name for path in tmp_path.iterdir()] == ["design"]


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_named_as_the_cause(save, encoding):
    with pytest.raises(m.HardwareError, match="Save it as UTF-8"):
        load_rules(save(RULES.encode(encoding)))


@pytest.mark.parametrize("test", ["reset_type == 'Reset'", "T != 8", "reset_type in ['Reset']"])
def test_comparing_a_type_with_a_plain_value_is_an_error(save, test):
    rules = f'version = 1\n[[rule]]\ntarget = "FIFO"\nmodule = "box"\nparameters.SYNC = "{test}"\n'
    with pytest.raises(m.HardwareError, match=r"(?s)can never equal.*rules.toml:5"):
        apply(Top(), save(rules))


def test_a_shared_file_marks_the_rules_that_a_design_may_lack(save):
    gate = '[[rule]]\ntarget = "ClockGate"\nmodule = "icg"\n'
    with pytest.raises(m.UnknownNameError, match=r"(?s)Top has no instance of it.*rules.toml:"):
        apply(Top(), save(RULES + gate))
    assert "tiny_2x8" in m.to_verilog(apply(Top(), save(RULES + gate + "optional = true")))
    with pytest.raises(m.HardwareError, match="optional must be true or false"):
        load_rules(save(RULES + gate + 'optional = "false"'))


def test_bits_gives_a_black_box_s_parameter_and_tie_their_widths(save):
    typed = 'parameters = { INIT = "bits(256, depth)" }\ntie = { mode = "bits(3, 1)" }'
    verilog = m.to_verilog(apply(Top(), save(RULES + typed)))
    assert ".INIT(256'd2)" in verilog and ".mode(3'd1)" in verilog
