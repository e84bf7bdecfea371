"""Training on the compiler: a loss of one row, traced like the body of any loop, and a rule.

The loss, the optimiser's rule and the shuffle's random numbers all come in as Python functions.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from ..core.value import Value
from ..data.nests import Leaf, Nest
from ..transforms.symbolic import history
from .dataset import Dataset
from .driver import Driver, Entry
from .ir.closing import close
from .ir.program import Program, Ref
from .llvm.trainer import Gradient, Trainer
from .rows import Examples, Kernel, RowTrace
from .runtime.training import Steps
from .trace.arguments import Arguments, Call, Function
from .trace.interceptor import Interceptor
from .trace.paths import Path
from .trace.sweeps import Sweeps
from .trace.tracers import FloatTracer, make_tracer

REMEMBERED = 4  # models whose code is kept, so that a second fit need not compile


class _Loss(RowTrace):
    """The loss of examples of one shape."""

    widest_unrolled = math.inf  # so that the gradients of a layer's weights are an outer product

    def __init__(self, examples: Examples, params: Sequence[Value]) -> None:
        super().__init__(examples.arguments, examples.row, "raise", keeps_nodes=True)
        self._params = params
        for parameter in params:  # so that they are the first inputs
            self.recorder.ref(parameter)

    def _loss(self, path: Path) -> Ref:
        """An example that fails makes the loss NaN, which the caller then notices."""
        builder = self.recorder.builder
        return builder.choose(
            self.failure(path), builder.constant(math.nan), self.recorder.ref(path.leaves[0])
        )

    def total(self, examples: Examples) -> float:
        kernel = self.compiled("loss", lambda path: Kernel(self, [], [self._loss(path)]))
        return float(kernel(examples)[0])

    def sources(self) -> list[Any]:
        """The nodes and arrays whose numbers and addresses are `recorder.outside()`."""
        return [*self.recorder.nodes, *(table for _, table in self.recorder.tables.values())]

    def gradient(self, places: dict[int, int]) -> Gradient:
        """Return a loop that sums the gradient and the loss. `places` has each source's id."""
        recorder = self.recorder
        with self.lock, recorder.recording():
            path = self.body.merged()
            with recorder.having(may_raise=False, numbers_only=True):
                slopes = Sweeps(recorder, path.leaves, self._params, self.loop.since).backward(
                    [1.0]
                )
            summed = [*map(recorder.ref, slopes), self._loss(path)]
            loop = self.as_loop([], summed, recorder.outside())[0]
        return Gradient(loop, [*[None] * loop.own_inputs, *(places[id(x)] for x in self.sources())])

    def older_nodes(self) -> list[Value]:
        """The nodes from before the step that some path uses."""
        leaves = [x for path in self.body.paths for x in path.leaves]
        return [x for x in history(leaves, self.loop.since) if x.order < self.loop.since]


_entries: dict[Hashable, Entry[_Loss]] = {}


class Training:
    """The traces and the machine code for one model and loss.

    loss_of        gives one example's loss, as loss_of(model, loss, x, y)
    check_nodes    raises if the loss must not use these nodes from outside
    """

    def __init__(
        self,
        loss_of: Callable[[Function, Function, Nest, Nest], Leaf],
        functions: tuple[Function, Function],
        params: Sequence[Value],
        check_nodes: Callable[[list[Value]], None],
    ) -> None:
        self._f, self._params, self._check_nodes = partial(loss_of, *functions), params, check_nodes
        self._key, self._functions = (*map(id, functions), *map(id, params)), functions
        self._driver = Driver("raise", _entries, REMEMBERED)
        self.refresh()

    def refresh(self) -> None:
        """Start afresh if something has changed that the model or the loss reads."""
        self._entry = self._driver.entry(self._key, lambda: (self._functions, self._params))

    def in_python(self, step: Callable[[], None]) -> None:
        self._driver.fall_back(self._entry, step)

    def _groups(self, data: Dataset) -> list[Examples]:
        def call(members: Sequence[int], i: int) -> Call:
            own = partial(data.pair, members[i])
            return Call(self._f, lambda f, _, own: f(*own), nothing, own, f"Row {members[i]}")

        nothing = Arguments(())
        return [
            Examples(
                nothing,
                shape,
                tables,
                len(members),
                partial(call, members),
                partial(data.with_most_integers, members),
            )
            for (shape, tables), members in zip(data.tables.items(), data.members, strict=True)
        ]

    def _losses(self, data: Dataset) -> list[tuple[_Loss, Examples]] | None:
        """Return the trace for each shape of example, or None if one of them has no path."""
        found, known = [], list(self._entry.variants)
        for examples in self._groups(data):
            loss = self._driver.row_trace(
                self._entry, examples, partial(_Loss, examples, self._params)
            )
            if loss is None:
                return None
            if loss not in known:
                self._check_nodes(loss.older_nodes())
            found.append((loss, examples))
        return found

    def add_paths(self, data: Dataset) -> bool:
        """Add the paths of all examples that have none. Return whether there is a new one."""
        losses = [
            x
            for x, examples in self._losses(data) or ()
            if self._driver.cover(self._entry, x, examples)
        ]
        for loss in losses:
            self._check_nodes(loss.older_nodes())
        return bool(losses)

    def steps(
        self,
        data: Dataset,
        rule: Function,
        states: int,
        settings: int,
        batch: int,
        random_below: Function,
    ) -> tuple[Steps, list[float]] | None:
        """Return the compiled steps and the numbers that they read, the parameters first.

        `rule(p, grad, *state, *settings)` gives the new `(p, *state)`.
        """
        if not (losses := [loss for loss, _ in self._losses(data) or ()]):
            return None
        sources = {id(x): x for loss in losses for x in loss.sources()}

        def compile_steps() -> Steps:
            places = {key: i for i, key in enumerate(sources)}
            update = _traced_rule(rule, states, settings, batch)
            return Steps(
                Trainer([x.gradient(places) for x in losses], update, batch, random_below), batch
            )

        key = rule, batch, *((loss, len(loss.body.paths)) for loss in losses)
        steps = losses[0].cached(key, compile_steps)
        return steps, [
            x.number if isinstance(x, Value) else x.ctypes.data for x in sources.values()
        ]

    def total_loss(self, data: Dataset) -> float:
        """Return the summed loss of these examples, or NaN if Python must work it out."""
        while losses := self._losses(data):
            total = sum(loss.total(examples) for loss, examples in losses)
            if math.isfinite(total) or not self.add_paths(data):
                return total
        return math.nan


def _traced_rule(rule: Function, states: int, settings: int, batch: int) -> Program:
    """The rule on a batch's summed gradient. After the step's number comes 1 over its rows."""
    recorder = Interceptor()
    refs = [recorder.input() for _ in range(3 + states + settings)]
    with recorder.recording(), recorder.having(may_raise=False):
        p, total, *rest = (make_tracer(FloatTracer, recorder, ref) for ref in refs)
        scale = rest.pop(states + 1)
        results = list(map(recorder.ref, rule(p, total * scale if batch > 1 else total, *rest)))
    return close(recorder.builder, refs, results)[0]
