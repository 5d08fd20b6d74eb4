"""One cycle of a machine, from one state: the hooks that `rewrite/machines.py` has it call."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from types import CodeType, FunctionType, MethodType
from typing import NamedTuple, NoReturn

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError, UnboundError
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.paths import Target
from hwdsl.lang.satisfiable import Satisfiability
from hwdsl.lang.value import describe
from hwdsl.rewrite.machines import ACTIVATE, Counter
from hwdsl.rewrite.source import definition_line
from hwdsl.rewrite.syntax import ENTER

from ..choice import UNBOUND, Choice
from ..exits import PathEnded
from ..frame import Frame
from ..trace import Trace, as_machine
from .loops import Loops
from .ranges import covering, known_within
from .saving import Constant, Datum, Form, Number, Restorer, Saver, UndecidedError, Variable

LoopKey = tuple[CodeType, int]


class Site(NamedTuple):
    """A `yield` or a `yield from`. `dead` are the variables that nothing reads after it."""

    number: int
    line: int
    dead: tuple[str, ...]
    counters: tuple[Counter, ...]


@dataclass(frozen=True)
class Waiting:
    """A function that has stopped at a site. The outermost has no `function`."""

    code: CodeType
    number: int
    function: Form | None
    variables: tuple[tuple[str, Form], ...]
    aliases: frozenset[str]  # those of the variables that a loop has bound
    site: Site = field(compare=False)


Stack = tuple[Waiting, ...]


class Owner(NamedTuple):
    """Whose a datum is. `name` goes on from the variable's to say which part."""

    code: CodeType
    variable: str
    name: str


@dataclass(eq=False)
class Stop:
    """How a path ends a cycle: with these outputs, and in the state that `stack` names."""

    stack: Stack
    data: list[Datum]
    owners: list[Owner]
    outputs: object
    condition: Node
    place: Location
    goes_back: bool  # to where the cycle began, or to an earlier yield


@dataclass(eq=False)
class Decision:
    select: Node
    if_one: Ending
    if_zero: Ending


class Returned:
    """The call has returned, and so starts again in the same cycle."""


RETURNED = Returned()
Ending = Stop | Decision | Returned


@dataclass
class Call:
    """`__call__`, rewritten, and this cycle's inputs."""

    function: FunctionType
    args: list[object]
    kwargs: Mapping[str, object]
    sent: object  # what a yield gives
    convert_result: Callable[[object], object]


class Cycle:
    """`assumed` holds in every cycle that starts in this state. The counters of `unrolled` loops
    are part of the state."""

    def __init__(self, trace: Trace, call: Call, unrolled: Collection[LoopKey], assumed: Node):
        self.trace, self.call, self.unrolled, self.assumed = trace, call, unrolled, assumed
        self.steps: list[Step] = []
        self.stops: list[Stop] = []
        self.register_holders: list[tuple[object, Location]] = []
        self.returns: Node | None = None  # the whole condition under which it does
        self.sought: Stack = ()
        self.target = Target(trace.paths.tick())

    def run(self, stack: Stack, data: list[Datum]) -> Ending | None:
        """With no stack it starts the call. None means that every path fails."""
        trace, paths, call = self.trace, self.trace.paths, self.call
        self.sought, self.restorer = stack, Restorer(trace, data)
        trace.aliases.changed = set()  # each state's cycle is another
        self._began = [each.number for each in stack]
        paths.open(self.target)
        try:
            self.enter(None, call.function, call.args, call.kwargs)
            if stack:
                self.returns = paths.condition()
                paths.leave(self.target, RETURNED)
            else:
                self.check_unreachable(
                    "there is a way through this call with no yield",
                    "Each cycle must end at a yield. Add one on that path.",
                    definition_line(call.function.__code__),
                )
        except BaseException as error:
            if not trace.exits.absorbs(error):
                raise
        ending = paths.arrive(Decision)  # type: ignore[arg-type]
        return None if paths.leaving else ending  # type: ignore[return-value]

    def enter(
        self,
        original: FunctionType | None,
        function: FunctionType,
        args: Collection[object],
        kwargs: Mapping[str, object],
    ) -> object:
        depth, exits = len(self.steps), self.trace.exits
        outer, exits.generator_depth = exits.generator_depth, len(self.trace.paths.stack)
        self.trace.activate = lambda frame: Step(self, frame, original, function.__code__)
        try:
            return function(*args, **kwargs)
        finally:
            self.trace.activate, exits.generator_depth = None, outer
            del self.steps[depth:]

    def condition(self) -> Node:
        """Of the running path, within this state."""
        scope = self.trace.scope
        return scope.and_(self.assumed, scope.paths.condition(after=self.target.opened))

    def narrowed(self, outputs: object) -> object:
        """With each int in just the range that it can have on this path."""
        if type(outputs) is tuple:
            return tuple(map(self.narrowed, outputs))
        if type(outputs) is not IntSignal or outputs.is_bool or outputs.may_be_bool:
            return outputs
        scope = self.trace.scope
        return known_within(scope, outputs, covering(scope, None, outputs, self.condition()))

    def check_unreachable(self, what: str, fix: str, place: Location) -> NoReturn:
        scope = self.trace.scope
        if scope.matters(self.condition()) and Satisfiability().possible(self.condition()):
            scope.refuse(ControlFlowError(what, fix, [place]))
        scope.paths.leave(None)
        raise PathEnded

    def stop(self, outputs: object, picks: dict[int, object]) -> NoReturn:
        """Ends the running path. Each form that the variables may have is a state of its own."""
        trace, scope = self.trace, self.trace.scope
        cells = {
            id(slot.owner): Variable(depth, name)
            for depth, step in enumerate(self.steps)
            for name, slot in step.frame.own.items()
        }
        saver, owners = Saver(trace, picks, cells), list[Owner]()
        try:
            stack = tuple(step.waiting(saver, owners) for step in self.steps)
        except UndecidedError as undecided:
            choice = undecided.choice
        else:
            goes_back = [each.number for each in stack] <= self._began
            stop = Stop(stack, saver.data, owners, outputs, self.condition(), here(), goes_back)
            if scope.possible(stop.condition):
                self.stops.append(stop)
                self.register_holders += [(each, here()) for each in saver.register_holders]
                trace.paths.leave(self.target, stop)
            else:
                trace.paths.leave(None)
            raise PathEnded
        options = [each for each in choice._options if scope.reachable(each[0])]
        trace.branching.among(
            options or choice._options[:1], lambda x: self.stop(outputs, picks | {id(choice): x})
        )
        raise PathEnded


def _check_result(result: object) -> None:
    if result is not None:
        raise ControlFlowError(
            f"this state machine returns {describe(result)}, which would be lost",
            "Its outputs are what it yields. Write a bare return to start again.",
        )


class Step(Loops):
    """One running function of a machine. It has been given its variables, if it is resuming."""

    def __init__(
        self, cycle: Cycle, frame: Frame, function: FunctionType | None, code: CodeType
    ) -> None:
        super().__init__(cycle.trace)
        self.cycle, self.frame, self.function, self.code = cycle, frame, function, code
        self.depth = len(cycle.steps)
        self.site: Site | None = None
        cycle.trace.activate, frame.has_names = None, False
        frame.check_result = None if cycle.steps else _check_result
        cycle.steps.append(self)
        cycle.target.unmerged |= frozenset(frame.own.values())
        if cycle.sought:
            cycle.restorer.cells.append(frame.cells)
            saved = dict(cycle.sought[self.depth].variables)
            frame.aliases |= cycle.sought[self.depth].aliases
            for name, slot in frame.own.items():
                if name not in saved:
                    slot.set(UNBOUND)
            for name, form in saved.items():
                frame.own[name].set(cycle.restorer.value(form))

    def waiting(self, saver: Saver, owners: list[Owner]) -> Waiting:
        site, frame = self.site, self.frame
        assert site

        def saved(variable: str, value: object) -> Form:
            saver.is_alias = variable in frame.aliases or ".items" in variable
            saver.is_argument = bool(self.depth)
            form = saver.form(value, variable.partition(".")[0])
            owners.extend(Owner(self.code, variable, x) for x in saver.names[len(owners) :])
            return form

        function = self.function and saved(self.code.co_name, self.function)
        unrolled = [x for x, line, _ in site.counters if (self.code, line) in self.cycle.unrolled]
        variables: list[tuple[str, Form]] = []
        # Counters come first, so that a variable that equals one uses its register.
        for name in dict.fromkeys([*(each[0] for each in site.counters), *frame.own]):
            value = UNBOUND if name in site.dead else frame.own[name].get()
            if name in unrolled and type(value) is int:
                variables.append((name, Constant(value, value)))
            elif saver.decided(value, name) is not UNBOUND:
                variables.append((name, saved(name, value)))
        aliases = frozenset(
            name for name, form in variables if name in frame.aliases and _is_typed(form)
        )
        return Waiting(self.code, site.number, function, tuple(variables), aliases, site)

    # Seeking

    def runs(self) -> bool:
        return not self.cycle.sought

    def seeks(self, sites: tuple[int, ...]) -> bool:
        return not self.runs() and self.cycle.sought[self.depth].number in sites

    def enters(self, sites: tuple[int, ...]) -> bool:
        return self.runs() or self.seeks(sites)

    def count_tests(self) -> Iterator[int]:
        return count()

    def comes_round(self, tests: Iterator[int]) -> bool:
        """Comes before a loop's test. Two tests in one cycle have a whole turn between them."""
        if self.runs() and next(tests):
            self.cycle.check_unreachable(
                "there is a way round this loop with no yield",
                "A loop that yields must do so in every turn. Add one on that path.",
                here(),
            )
        return True

    # Yields

    def suspend(self, site: Site, value: object) -> NoReturn:
        self.site, cycle = Site(*site), self.cycle
        try:
            outputs = cycle.call.convert_result(cycle.trace.for_language(cycle.narrowed(value)))
        except UnboundError:
            if value is not None:
                raise
            raise UnboundError("this yield gives no outputs", "Yield a value for each.") from None
        cycle.stop(outputs, {})

    def resume(self) -> object:
        self.cycle.sought = ()
        return self.cycle.call.sent

    def delegate(self, site: Site, function: object, /, *args: object, **kwargs: object) -> object:
        trace = self.cycle.trace
        if isinstance(function, Choice):
            return function._map_(lambda one: self.delegate(site, one, *args, **kwargs))
        if isinstance(function, MethodType):
            return self.delegate(site, function.__func__, function.__self__, *args, **kwargs)
        if type(function) is functools.partial:
            trace.heap.read_all(function.keywords)
            named = function.keywords | kwargs
            return self.delegate(site, function.func, *function.args, *args, **named)
        if not isinstance(function, FunctionType):
            method = trace.lookup(type(function), "__call__")
            if isinstance(method, FunctionType):
                return self.delegate(site, method, function, *args, **kwargs)
        runnable = _runnable(function)
        if runnable.__kwdefaults__:
            trace.heap.read_all(runnable.__kwdefaults__)
        self.site = Site(*site)
        return self.cycle.enter(function, runnable, args, kwargs)  # type: ignore[arg-type]

    def delegate_again(self, site: Site) -> object:
        self.site, cycle = Site(*site), self.cycle
        form = cycle.sought[self.depth + 1].function
        assert form
        function = cycle.restorer.value(form)
        code = function.__code__
        named = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        blanks = [None] * code.co_argcount
        return cycle.enter(function, _runnable(function), blanks, dict.fromkeys(named))


def _is_typed(form: Form) -> bool:
    return isinstance(form, Number) and isinstance(form.kind, type)


def _runnable(function: object) -> FunctionType:
    if isinstance(function, FunctionType):
        code = function.__code__
        if ENTER in code.co_freevars and ACTIVATE in code.co_names:
            return function
        if ENTER not in code.co_freevars and code.co_flags & inspect.CO_GENERATOR:
            return as_machine(function)
    raise ControlFlowError(
        f"{getattr(function, '__name__', describe(function))} is not a sub-protocol",
        "After yield from, call a function or method that yields. If it is nested in this one, "
        "call it by its own name. Call anything else with no yield from.",
    )
