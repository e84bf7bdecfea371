"""The recorder writes down what is done to stand-ins. It is what `core.seam` hands the work to."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import get_ident
from typing import Any

import numpy as np

from ...core.operations.conditions import truth
from ...core.operations.operation import Operation
from ...core.operations.primitive import Primitive
from ...core.support import mode
from ...core.support.seam import tracers
from ...core.value import Value
from .. import progress
from ..ir.builder import ONE, ZERO, Builder
from ..ir.closing import OUTLIVED
from ..ir.program import Ref
from ..llvm.digest import digest
from ..runtime.memory import Array
from . import mapping, sweeps, tables
from .paths import Untraceable
from .samples import Samples
from .stand_ins import Flag, Plain, StandIn, Traced, new, stand_in
from .translation import NEVER_RAISE, raises, translate

MOST_OPERATIONS = 4_000_000  # a gradient about triples a function's own
DEEPEST = 10  # lazy branches inside each other; below that, only one that is taken is followed
_TICK = 20_000
_DIRECT = frozenset(("add", "sub", "mul"))  # most of any program, and their own instructions
_NOT_THE_USERS = (__name__.partition(".")[0], "numpy", "pandas")


class _NotTaken(BaseException):
    """A question has come up in a lazy branch that this call does not take."""


class Recorder:
    """Besides instructions, it keeps three conditions.

    guard     whether the function's questions have the answers that it got
    fault     whether Python would raise or, for another reason, must do this call itself
    mask      whether the lazy branch that is running has been chosen
    """

    def __init__(self) -> None:
        self.builder = Builder()
        self.samples = Samples(self.builder)
        self.nodes: dict[Value, Ref] = {}  # from outside; each call reads their numbers anew
        self.tables: dict[Any, tuple[Ref, Array]] = {}  # likewise arrays, by their contents
        self.guard, self.fault, self.mask = ONE, ZERO, ONE
        self.questions: list[tuple[str, float]] = []  # where each was asked, and its answer
        self.memo: dict[Any, list[Traced]] | None = None  # the nodes that a body's paths share
        self.is_lenient = self.is_open = self.numbers_only = self.has_loops = self.keeps_tables = (
            False
        )
        self.watch: Any = None  # over what the function reads from outside
        self.may_raise = self.has_samples = True
        self.refusal: Exception | None = None
        self._since, self._depth = next(mode.clock), 0
        self._noted: tuple[Ref, set[Ref]] = ZERO, set()  # a fault, and the conditions in it
        self._operations, self._next_tick = 0, min(_TICK, MOST_OPERATIONS)

    @contextmanager
    def recording(self, on_error: str = "raise") -> Iterator[None]:
        tracers[get_ident()], self.is_open, self.refusal = self, True, None
        try:
            with progress.compiling(), mode.Transform("jit", on_error) as scope:
                self.is_lenient = scope.lenient
                try:
                    yield
                finally:
                    scope.spoiled = False  # which is a stand-in, and means nothing outside
        finally:
            del tracers[get_ident()]
            self.is_open = False

    @contextmanager
    def having(self, **settings: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        try:
            yield
        finally:
            vars(self).update(before)

    def checkpoint(self) -> Callable[[], None]:
        """A function that forgets the guards, faults and refusals noted from now on."""
        running = mode.transform.get()
        assert running is not None
        before = self.guard, self.fault, self.refusal, running.spoiled

        def go_back() -> None:
            self.guard, self.fault, self.refusal, running.spoiled = before

        return go_back

    def refuse(self, message: str) -> Exception:
        """An error that counts even if the function catches it."""
        self.refusal = TypeError(message)
        return self.refusal

    # ---- Instructions

    def input(self, sample: float = math.nan) -> Ref:
        ref = self.builder.append("input")
        self.samples.inputs[ref] = sample
        return ref

    def table(self, array: Array) -> Ref:
        """The address of an array of floats that the function has come upon."""
        key = array.shape, digest(array)
        if key not in self.tables:
            self.tables[key] = self.input(array.ctypes.data), array
        return self.tables[key][0]

    def is_watched(self, array: Array) -> bool:
        return any(
            isinstance(x, np.ndarray) and np.may_share_memory(x, array) for x in self.watch.arrays
        )

    def outside(self) -> list[Ref]:
        return [*self.nodes.values(), *(ref for ref, _ in self.tables.values())]

    def ref(self, x: Any) -> Ref:
        """The instruction for a stand-in, a node or a plain number."""
        if (kind := type(x)) is float:
            return self.builder.constant(x)
        if kind is Value and x in self.nodes:
            return self.nodes[x]
        if kind is Traced or kind is Plain or issubclass(kind, StandIn):
            if x.recorder is not self:
                raise self.refuse(OUTLIVED)
            return x.ref  # type: ignore[no-any-return]
        if not isinstance(x, Value):
            return self.ref(x if isinstance(x := truth(x), StandIn) else float(x))
        if x not in self.nodes:
            if x.order > self._since or type(x.number) is not float:  # the function has made it
                return self.ref(x.number)
            self.nodes[x] = self.input(x.number)
        return self.nodes[x]

    def apply(self, op: Operation, inputs: Sequence[Any]) -> Any:
        return self.record(op, op.convert(inputs))

    def record(self, op: Operation, inputs: Sequence[Any]) -> Any:
        if not self.is_open:
            raise TypeError(OUTLIVED)
        refs, is_node = [], False
        for x in inputs:
            kind = type(x)
            if (kind is Traced or kind is Plain) and x.recorder is self:
                refs.append(x.ref)
            else:
                refs.append(self.ref(x))
            is_node = is_node or (kind is not Plain and issubclass(kind, Value))
        self._operations += len(refs) >> 1 or 1
        if self._operations > self._next_tick:
            self.count(0)
        slopes: Sequence[Any] = ()
        if machine := op.machine:
            is_direct = machine in _DIRECT and ONE not in refs
            ref = (
                self.builder.add(machine, *refs)
                if is_direct
                else translate(self.builder, machine, refs)
            )
            if machine not in NEVER_RAISE and self.may_raise:
                self._note_errors(*raises(self.builder, machine, refs, ref))
        else:
            numbers = [self.data(x) for x in inputs]
            ref = self.ref(out := op.value(*numbers))
            if is_node and isinstance(op, Primitive) and not self.numbers_only:
                slopes = self._users_slopes(op, numbers, out)
        if is_node and not self.numbers_only:
            return self.node(op, inputs, ref, slopes)
        result: Any = new(Plain)
        result.recorder, result.ref = self, ref
        return result

    def count(self, operations: int) -> None:
        self._operations += operations
        if self._operations > self._next_tick:
            self._next_tick = min(self._next_tick + _TICK, MOST_OPERATIONS)
            progress.tick(_TICK)
            if self._operations > MOST_OPERATIONS:
                self.refusal = ValueError(
                    f"Too big to compile: the limit is {MOST_OPERATIONS:,} operations, derivatives "
                    "included. Use ag.scan for a long loop, and ag.vsum for a sum over rows."
                )
                raise self.refusal

    def node(
        self, op: Operation, inputs: Sequence[Any], ref: Ref, slopes: Any = (), kind: type = Traced
    ) -> Any:
        twins = (
            [] if self.memo is None or kind is not Traced else self.memo.setdefault((op, ref), [])
        )
        for twin in twins:
            given, own = [*inputs, *slopes], [*twin.inputs, *twin.slopes]
            if list(map(self._identity, given)) == list(map(self._identity, own)):
                return twin
        node: Any = new(kind)
        node.recorder, node.ref, node.op, node.order = self, ref, op, next(mode.clock)
        node.grad, node.label = 0.0, None
        node.connect(inputs, slopes)
        twins.append(node)
        return node

    def _identity(self, x: Any) -> Any:
        """What tells an input from others. Two paths' own `Value(x)` are the same."""
        if not isinstance(x, Value):
            return self.ref(x)
        if type(x) is Value and x.op is None and x.order > self._since:
            running = mode.transform.get()
            if running and not any(x in scope.variables for scope in running.nesting()):
                return "leaf", self.ref(x)
        return (id(x),)

    def _users_slopes(self, op: Operation, numbers: Sequence[Any], out: Any) -> Sequence[Any]:
        """Taken now, as the eager engine does, since the rule may ask questions or raise."""
        refusal = self.refusal
        with self.having(fault=ZERO, refusal=refusal), suppress(TypeError):
            with mode.Transform("jit") as scope:
                scope.lenient = False
                slopes = op.partials(*numbers, out)
            nan = self.builder.constant(math.nan)
            refs = [self.builder.choose(self.fault, nan, self.ref(slope)) for slope in slopes]
            return [stand_in(Plain, self, ref) for ref in refs]
        return ()  # written with math, which matters only if a gradient is wanted

    # ---- Faults

    def _note_errors(self, undefined: Ref, overflow: Ref, one_of_them: Ref) -> None:
        builder, running = self.builder, mode.transform.get()
        if running and running.lenient:
            if undefined != ZERO:
                running.spoiled |= stand_in(Flag, self, builder.both(self.mask, undefined))
            return self.redo_if(one_of_them)
        self.redo_if(builder.either(builder.either(undefined, overflow), one_of_them))

    def redo_if(self, condition: Ref) -> None:
        if condition == ZERO:
            return
        condition = self.builder.both(self.mask, condition)
        if self._noted[0] != self.fault:  # it has been set aside, or put back
            self._noted = self.fault, set()
        if condition not in (noted := self._noted[1]):
            noted.add(condition)
            self.fault = self.builder.either(self.fault, condition)
            self._noted = self.fault, noted

    def redo_unless(self, condition: Any) -> None:
        self.redo_if(self.builder.negate(self.ref(condition)))

    def spoiled(self) -> Ref:
        running = mode.transform.get()
        return self.ref(running.spoiled if running else False)

    # ---- Questions

    def decide(self, ref: Ref) -> bool:
        if (test := self.builder.truth(ref)) <= ONE:
            return test == ONE
        answer = bool(self._answer(test))
        self.require(test if answer else self.builder.negate(test))
        return answer

    def pin(self, ref: Ref) -> float:
        if ref in self.builder.constants:
            return self.builder.constants[ref]
        number = self._answer(ref)
        same = ("eq", ref, self.builder.constant(number)) if number == number else ("ne", ref, ref)
        self.require(self.builder.add(*same))
        return number

    def require(self, condition: Ref) -> None:
        builder = self.builder
        self.guard = builder.both(self.guard, builder.either(builder.negate(self.mask), condition))

    def _answer(self, ref: Ref) -> float:
        if not self.is_open:
            raise TypeError(OUTLIVED)
        if not self.has_samples:
            raise self.refuse(
                "A primitive's rule branches on its input, which a higher derivative of a compiled "
                "loop cannot follow. Write the rule with ag.where."
            )
        if not self.samples(self.mask):
            raise _NotTaken
        if self.samples(self.fault) or self.samples(self.spoiled()):
            raise Untraceable  # Python would not have come here, and might never stop
        self.questions.append((_users_line(), number := self.samples(ref)))
        return number

    # ---- The rest of the seam

    def data(self, x: Any) -> Any:
        return self.number(self.ref(x))

    def number(self, ref: Ref) -> Any:
        """An instruction as a plain number: a stand-in, unless it is a constant."""
        if ref in self.builder.constants:
            return self.builder.constants[ref]
        x: Any = new(Plain)
        x.recorder, x.ref = self, ref
        return x

    def replace(self, *_: Any) -> None:
        raise self.refuse("Compiled code cannot set .data. Return the new number instead.")

    def backward(self, *_: Any) -> None:
        raise self.refuse("Compiled code cannot call .backward(). Use ag.grad instead.")

    def run_branches(self, condition: Any, a: Any, b: Any) -> tuple[Any, Any]:
        test = self.builder.truth(self.ref(condition))
        return self._branch(a, test), self._branch(b, self.builder.negate(test))

    def _branch(self, side: Any, chosen: Ref) -> Any:
        if not callable(side):
            return side
        running, mask = mode.transform.get(), self.builder.both(self.mask, chosen)
        assert running is not None
        spoiled, running.spoiled = running.spoiled, False
        try:
            if mask != ZERO and (self._depth < DEEPEST or self.samples(mask)):
                with self.having(mask=mask, _depth=self._depth + 1):
                    return side()
        except _NotTaken:
            pass
        except Exception:
            if self.refusal or not self.has_samples or self.samples(mask):
                raise
        finally:
            running.spoiled = spoiled | (stand_in(Flag, self, mask) & running.spoiled)
        self.require(self.builder.negate(chosen))
        return math.nan

    all_slopes, pull_back, push_forward = sweeps.all_slopes, sweeps.pull_back, sweeps.push_forward
    run_scan, run_take = mapping.scan, mapping.take
    with_lazy_data = tables.with_lazy_data


def _users_line() -> str:
    frame = inspect.currentframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}, line {frame.f_lineno}" if frame else "a line"
