"""The user's ast_tools passes, before and after ours, and the options of the rewrite."""

import ast

import libcst
import pytest

import hwdsl as m
import hwdsl.rewrite.hook  # imports ast_tools without its warnings
from tests.combinational.checks import Byte, check_error, simulate

# isort: split
from ast_tools.macros import inline, unroll
from ast_tools.passes import Pass, apply_ast_passes, debug, if_inline, loop_unroll


class AstReplace(Pass):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def rewrite(self, tree, env, metadata):
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and node.value == self.old:
                node.value = self.new
        return tree, env, metadata


class CstReplace(Pass):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def rewrite(self, tree, env, metadata):
        old, new = str(self.old), str(self.new)

        class Replace(libcst.CSTTransformer):
            def leave_Integer(self, original, updated):
                return updated.with_changes(value=new) if updated.value == old else updated

        return tree.visit(Replace()), env, metadata


class _Doubler(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.Constant(200) if node.value == 100 else node


class HoldsATransformer(Pass):
    def __init__(self):
        self.transformer = _Doubler()

    def rewrite(self, tree, env, metadata):
        return self.transformer.visit(tree), env, metadata


def hundred_to_200(tree):
    return _Doubler().visit(tree)


class CallsAFunction(Pass):
    def rewrite(self, tree, env, metadata):
        return hundred_to_200(tree), env, metadata


class Record(Pass):
    def rewrite(self, tree, env, metadata):
        self.text, self.env = ast.unparse(tree), env
        return tree, env, metadata


def pick(a: m.Bit) -> Byte:
    if a:
        return 100
    return 7


def outputs(circuit):
    sim = simulate(circuit)
    return [sim(a=0), sim(a=1)]


def test_the_rewrite_is_run_by_a_subclass_of_the_ast_tools_hook():
    assert issubclass(hwdsl.rewrite.hook.apply_ssa_passes, apply_ast_passes)


@pytest.mark.parametrize("when", ["pre_passes", "post_passes"])
@pytest.mark.parametrize("kind", [AstReplace, CstReplace])
def test_a_users_pass_changes_the_circuit(kind, when):
    assert outputs(m.combinational2(pick, **{when: [kind(100, 200)]})) == [7, 200]


def test_passes_of_both_kinds_run_in_order():
    design = m.combinational2(
        pick,
        pre_passes=[CstReplace(100, 101), AstReplace(101, 102), CstReplace(102, 103)],
        post_passes=(AstReplace(103, 104), CstReplace(104, 105)),
    )
    assert outputs(design) == [7, 105]


@pytest.mark.parametrize("kind", [HoldsATransformer, CallsAFunction])
def test_a_pass_that_uses_ast_indirectly_is_given_ast(kind):
    assert outputs(m.combinational2(pick, pre_passes=[kind()])) == [7, 200]


def test_a_pass_leaves_the_plain_version_of_the_function_alone():
    assert outputs(m.combinational2(pick, pre_passes=[AstReplace(100, 200)])) == [7, 200]
    assert outputs(m.combinational2(pick)) == [7, 100]


def test_a_pre_pass_sees_the_users_code_and_a_post_pass_the_rewritten():
    before, after = Record(), Record()
    outputs(m.combinational2(pick, pre_passes=[before], post_passes=[after]))
    assert "if a:\n        return 100" in before.text
    assert "if a:" not in after.text


def test_a_pass_may_add_a_name_and_statements():
    class Offset(Pass):
        def rewrite(self, tree, env, metadata):
            env.locals["offset"] = 3
            tree.body[-1:] = ast.parse("result = offset + 1\nreturn result").body
            return tree, env, metadata

    assert outputs(m.combinational2(pick, pre_passes=[Offset()])) == [4, 100]


def test_loop_unroll_and_if_inline_see_a_generators_arguments():
    seen = Record()

    class Sum(m.Generator2, pre_passes=[loop_unroll(), if_inline(), seen]):
        def __init__(self, count):
            self.count = count

        def __call__(self, a: m.Bit) -> Byte:
            total = 0
            for index in unroll(range(self.count)):
                if inline(index % 2 == 0):
                    total += index
                elif a:
                    total += 10
            return total

    assert outputs(Sum(3)) == [2, 12]
    assert outputs(Sum(5)) == [6, 26]
    assert "for " not in seen.text and "inline" not in seen.text and "total += 4" in seen.text


def test_loop_unroll_sees_a_closure_in_sequential2():
    count, seen = 3, Record()

    @m.sequential2(pre_passes=[loop_unroll(), seen])
    class Design:
        def __init__(self):
            self.r = m.Register(Byte)()

        def __call__(self, a: m.Bit) -> Byte:
            for step in unroll(range(count)):
                if a:
                    self.r += step
            return self.r

    assert outputs(Design) == [0, 3]
    assert "self.r += 2" in seen.text


@pytest.mark.parametrize("when", ["pre_passes", "post_passes"])
def test_the_stock_passes_leave_other_code_as_it_is(when):
    @m.combinational2(**{when: [loop_unroll(), if_inline(), debug()]})
    def design(a: m.Bit) -> Byte:
        """A docstring,
        on two lines."""
        total = 0
        for step in range(2):
            try:
                match a, step:
                    case 1, 0:
                        total += len(f"{step:>3}")
                    case _:
                        total += 1
            finally:
                total *= 2
        return total

    assert outputs(design) == [6, 14]


def test_debug_dumps_the_source_and_where_it_came_from(capsys):
    dump = debug(dump_src=True, dump_source_filename=True, dump_source_lines=True)
    outputs(m.combinational2(pick, pre_passes=[dump], debug=True))
    printed = capsys.readouterr().out
    assert "BEGIN SRC" in printed and __file__ in printed
    assert f"{pick.__code__.co_firstlineno + 2}:        return 100" in printed


@pytest.mark.parametrize("when", ["pre_passes", "post_passes"])
def test_an_error_keeps_its_line_through_libcst(when):
    @m.combinational2(**{when: [loop_unroll()]})
    def design(x: Byte, y: m.UInt[4]) -> Byte:
        # Comments and blank lines must not shift the count.

        for _ in unroll(range(2)):
            if x:
                x += 1
            elif y:
                x = x + y  # here
        return x

    with pytest.raises(m.WidthError) as caught:
        simulate(design)
    check_error(caught.value)


def test_env_gives_names_to_the_body_the_annotations_and_the_passes():
    seen = Record()

    @m.combinational2(env={"T": Byte, "step": 9}, pre_passes=[seen])
    def design(a: m.Bit) -> "T":  # noqa: F821
        return step if a else 0  # noqa: F821

    assert outputs(design) == [0, 9]
    assert seen.env["step"] == 9


def test_env_may_be_a_symbol_table():
    from ast_tools import SymbolTable

    @m.combinational2(env=SymbolTable({"step": 9}, globals()))
    def design(a: m.Bit) -> Byte:
        return step if a else 0  # noqa: F821

    assert outputs(design) == [0, 9]


def test_env_overrides_a_closure_as_it_does_a_global():
    step = 1

    @m.combinational2(env={"step": 9}, pre_passes=[if_inline()])
    def design(a: m.Bit) -> Byte:
        if inline(step == 9):
            return step
        return 0

    assert outputs(design) == [9, 9]


def test_path_and_file_name_say_where_the_rewritten_source_goes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs(m.combinational2(pick, path=tmp_path / "a folder", file_name="one.py"))
    outputs(m.combinational2(pick, path="other"))
    outputs(m.combinational2(pick, file_name="three.py"))
    files = sorted(each.relative_to(tmp_path).as_posix() for each in tmp_path.rglob("*.py"))
    assert files == ["a folder/one.py", "other/pick.py", "three.py"]
    assert ast.parse((tmp_path / "three.py").read_text()).body[0].name == "pick"


def test_nothing_is_written_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs(m.combinational2(pick, debug=True, pre_passes=[loop_unroll()], post_passes=[debug()]))
    assert not list(tmp_path.iterdir())


def test_a_class_in_place_of_a_pass_is_refused():
    with pytest.raises(m.KindError) as caught:
        outputs(m.combinational2(pick, pre_passes=[loop_unroll]))  # here
    assert "Give an instance" in str(caught.value)


def test_a_pass_with_no_list_around_it_works():
    assert outputs(m.combinational2(pick, pre_passes=AstReplace(100, 200))) == [7, 200]


def test_a_misspelt_option_is_refused():
    with pytest.raises(m.KindError) as caught:
        m.combinational2(pick, pre_pases=[])  # here
    check_error(caught.value, "Did you mean 'pre_passes'?")
