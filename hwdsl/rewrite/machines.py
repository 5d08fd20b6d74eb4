"""Turns a generator into a plain function that runs one cycle of it.

The function starts at the top, or else *seeks* the `yield` at which it last stopped: until it is
there, each branch and loop goes the way that leads to it, and nothing else runs. A `for` that
yields becomes a `while` on a counter. `combinational/machines/` has the hooks.
"""

from __future__ import annotations

import ast
import itertools

from . import syntax
from .liveness import read_after
from .normalize import normalize
from .syntax import HOOKS, Attempt, Chain, LoopVariables, at, constant
from .yields import has_yield, is_step, lift_yields, own_nodes

ACTIVATE = "activate"
_STEP, _RESULT = f"{HOOKS}step", f"{HOOKS}delegated"
_VIEWS = ("range", "enumerate", "zip", "reversed")
Counter = tuple[str, int, tuple[str, ...]]  # its variable, its loop's line, and what that assigns


def to_machine(function: ast.FunctionDef, file: str) -> None:
    """This normalises the function too."""
    generators = [function, *_protocols(function)]
    for each in generators:
        lift_yields(each, file)
    normalize(function)
    for each in generators:
        _Machine(each, file).rewrite()


def _protocols(function: ast.FunctionDef) -> list[ast.FunctionDef]:
    """The nested generators that a `yield from` names, however deep."""
    inside = list(ast.walk(function))
    calls = (each.value for each in inside if isinstance(each, ast.YieldFrom))
    named = {getattr(getattr(each, "func", None), "id", None) for each in calls}
    nested = (each for each in inside[1:] if isinstance(each, ast.FunctionDef))
    return [each for each in nested if each.name in named and has_yield(*each.body)]


def _step(place: syntax.Placed, method: str, *args: object) -> ast.Call:
    return syntax.method(place, syntax.name(place, _STEP), method, *args)


def _only_if(test: ast.expr, body: list[ast.stmt], orelse: list[ast.stmt] | None = None) -> Chain:
    return at(test, Chain([syntax.if_(test, test, body)], orelse or []))


class _Machine:
    def __init__(self, function: ast.FunctionDef, file: str) -> None:
        self.function, self.file = function, file
        self.counters: dict[ast.AST, tuple[Counter, ...]] = {}
        self.rounds = itertools.count()

    def rewrite(self) -> None:
        function = self.function
        function.body = self.counted(function.body, ())
        inside = [each for statement in function.body for each in own_nodes(statement)]
        self.sites = {node: index for index, node in enumerate(filter(is_step, inside))}
        self.spans = {node: self.span(node) for node in inside if isinstance(node, ast.stmt)}
        self.live = read_after(function, self.sites)
        names = {each.id for each in inside if isinstance(each, ast.Name)}
        names |= {each.name for each in inside if isinstance(each, ast.FunctionDef)}
        names |= {each.arg for each in syntax.parameters_of(function.args)}
        # These read variables without naming them.
        self.variables = set() if names & {"locals", "vars"} else names
        if "super" in names:
            self.variables -= {each.arg for each in syntax.parameters_of(function.args)[:1]}
        head = syntax.first_line(function)
        start = syntax.assign(head, _STEP, syntax.hook(head, ACTIVATE))
        function.body = [start, *self.block(function.body)]

    def span(self, *nodes: ast.AST) -> tuple[int, ...]:
        """The numbers of the yields inside."""
        return tuple(self.sites[x] for node in nodes for x in own_nodes(node) if x in self.sites)

    # Loops that yield

    def counted(self, statements: list[ast.stmt], around: tuple[Counter, ...]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        for node in statements:
            inner = around
            if isinstance(node, ast.For) and has_yield(*node.body):
                start, node, counter = self.as_while(node)
                lowered.append(start)
                inner = (*around, counter)
            if has_yield(node):
                self.counters[node] = around
                for part in (node, *getattr(node, "arms", ())):
                    if hasattr(part, "body"):
                        part.body = self.counted(part.body, inner)
                    if hasattr(part, "orelse"):
                        part.orelse = self.counted(part.orelse, around)
            lowered.append(node)
        return lowered

    def as_while(self, node: ast.For) -> tuple[ast.stmt, ast.While, Counter]:
        head, bind = syntax.first_line(node), node.body[0]
        assert isinstance(bind, LoopVariables)
        word = getattr(bind.targets[0], "id", "").strip("_")
        is_range = getattr(getattr(node.iter, "func", None), "id", None) == "range"
        # Loops that follow one another share their variables, and so their registers.
        height = _height(node)
        counter = f"{(word if is_range else word and f'{word}_index') or 'turn'}.turn{height}"
        items = f"{word or 'turn'}_{'limit' if is_range else 'items'}.items{height}"

        def state() -> list[ast.expr]:
            return [syntax.name(head, each) for each in (items, counter)]

        reads = (x for x in ast.walk(self.function) if isinstance(x, ast.Name))
        name = getattr(bind.targets[0], "id", None)
        is_used = not name or any(
            x.id in (name, "locals", "vars") and type(x.ctx) is not ast.Store for x in reads
        )
        is_used |= any(
            isinstance(x, ast.AugAssign | ast.Nonlocal | ast.Global)
            and name in (getattr(getattr(x, "target", None), "id", None), *getattr(x, "names", ()))
            for x in ast.walk(self.function)
        )
        targets = [at(head, ast.Name(each, ast.Store())) for each in (items, counter)]
        both = at(head, ast.Tuple([*targets], ast.Store()))
        start = at(head, ast.Assign([both], _step(head, "loop", _view(node.iter), is_used)))
        bind.value = _step(head, "item", *state())
        body = [syntax.assign(head, counter, _step(head, "next_turn", *state())), *node.body]
        loop = at(node, ast.While(_step(head, "has_turn", *state()), body, node.orelse))
        return start, loop, (counter, node.lineno, _assigned(node))

    # Seeking

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        last = max((k for k, each in enumerate(statements) if self.spans[each]), default=-1)
        lowered: list[ast.stmt] = []
        for yields, group in itertools.groupby(statements[: last + 1], lambda x: self.spans[x]):
            nodes = list(group)
            head = syntax.first_line(nodes[0])
            if not yields:
                lowered.append(_only_if(_step(head, "runs"), nodes))
            elif nodes[0] is statements[last]:
                lowered += self.statement(nodes[0])
            else:
                lowered.append(_only_if(_step(head, "enters", yields), self.statement(nodes[0])))
        return [*lowered, *statements[last + 1 :]]

    def test(self, test: ast.expr, body: list[ast.stmt]) -> ast.expr:
        sought = _step(test, "seeks", self.span(*body))
        return at(
            test, ast.BoolOp(ast.Or(), [sought, syntax.both(test, _step(test, "runs"), test)])
        )

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        head = syntax.first_line(node)
        match node:
            case ast.Assign():
                return self.site(node)
            case Chain():
                for arm in node.arms:
                    arm.test, arm.body = self.test(arm.test, arm.body), self.block(arm.body)
                node.orelse = self.block(node.orelse)
            case Attempt():
                node.body = self.block(node.body)
            case ast.For():  # only its `else` yields
                nothing = syntax.tuple_of(head, [])
                node.iter = at(head, ast.IfExp(_step(head, "runs"), node.iter, nothing))
                node.orelse = self.block(node.orelse)
            case ast.While():
                yields, node.test = self.span(*node.body), self.test(node.test, node.body)
                node.body, node.orelse = self.block(node.body), self.block(node.orelse)
                if yields:
                    tests = f"{HOOKS}tests{next(self.rounds)}"
                    check = _step(head, "comes_round", syntax.name(head, tests))
                    node.test = syntax.both(head, check, node.test)
                    return [syntax.assign(head, tests, _step(head, "count_tests")), node]
        return [node]

    def site(self, node: ast.Assign) -> list[ast.stmt]:
        step, live = node.value, self.live[node] - {_STEP}
        assert isinstance(step, ast.Yield | ast.YieldFrom)
        if any(name.startswith(HOOKS) and name != HOOKS for name in live):
            what = "a yield inside a with or a finally, or before a bare raise,"
            raise syntax.unsupported(self.file, step, what, "Move it out of the block.")
        dead = tuple(sorted(self.variables - live))
        site = constant(step, (self.sites[node], step.lineno, dead, self.counters[node]))
        runs = _step(step, "runs")
        if isinstance(step, ast.Yield):
            node.value = _step(step, "resume")
            stop = at(step, ast.Expr(_step(step, "suspend", site, step.value)))
            return [_only_if(runs, [stop]), node]
        if not isinstance(step.value, ast.Call):
            fix = "Call a generator function right there. For a list, use a loop: for x in xs."
            raise syntax.unsupported(self.file, step, "this yield from", fix)
        call = _step(step, "delegate", site, step.value.func, *step.value.args)
        call.keywords, node.value = step.value.keywords, syntax.name(step, _RESULT)
        again = syntax.assign(step, _RESULT, _step(step, "delegate_again", site))
        return [_only_if(runs, [syntax.assign(step, _RESULT, call)], [again]), node]


def _view(source: ast.expr) -> ast.expr:
    """`range` and its like are not called, since their iterators could not be kept."""
    if isinstance(source, ast.Call) and getattr(source.func, "id", None) in _VIEWS:
        view = _step(source, "view", source.func, *map(_view, source.args))
        view.keywords = source.keywords
        return view
    return source


def _height(loop: ast.For) -> int:
    """How deeply loops that yield nest inside this one."""
    inner = (x for statement in loop.body for x in own_nodes(statement) if isinstance(x, ast.For))
    return max((_height(each) + 1 for each in inner if has_yield(*each.body)), default=0)


def _assigned(loop: ast.For) -> tuple[str, ...]:
    stores = (x for x in ast.walk(loop) if type(getattr(x, "ctx", None)) is ast.Store)
    return tuple(sorted({x.id for each in stores for x in ast.walk(each) if type(x) is ast.Name}))
