"""Derivatives of traced code: the sweeps of `transforms.symbolic`, which land in the same program.

Eagerly a path is open or blocked. Here that is a condition, which travels with the gradient and
is applied only where paths meet. Usually only `where` blocks. An off gate just multiplies by 0,
which is faster; where that meets ∞, the NaN sends the call to Python. Under on_error="nan", where
NaN is an answer, every gate blocks.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from ...core import rules
from ...core.node import Edge, blocked
from ...core.operations.conditions import truth
from ...core.support import mode
from ...core.support.forward import Arrivals
from ...core.support.numbers import is_zero
from ...core.value import Value, value_of
from ...transforms.symbolic import Symbolic, sum_of_products
from ..ir.builder import ONE, ZERO
from ..ir.program import Ref
from .loops import (
    LOOP,
    PACK,
    PART,
    ArrayNode,
    LoopNode,
    Stored,
    TracedLoop,
    Write,
    item_by_item,
    pack,
)
from .tracers import BoolTracer, FloatTracer, Recorder, ValueTracer, make_tracer

_new: Any = tuple.__new__  # three times as quick as a named tuple's own
MOST_FUSED = 200_000  # instructions
MOST_WRITTEN_OUT = 12  # sweeps for a Jacobian; more become a loop over the unit vectors


class Part(NamedTuple):
    """In place of a slope: one end of this edge is a part of the other, a loop or an array."""

    place: int
    of_source: bool


class Sweeps(Symbolic):
    def __init__(
        self, recorder: Recorder, outputs: Sequence[Any], variables: Sequence[Value], since: int
    ) -> None:
        super().__init__(outputs, variables, since)
        self._recorder, self.is_exact = recorder, mode.is_lenient()
        self._reached: dict[int, Ref] = {}  # by node: whether an open path leads there, if in doubt
        self._is_backward = True
        # Most graphs have no flags and no parts.
        ops = {node.op for node in (*self.between, *variables)}
        self._is_simple = not self.is_exact and ops.isdisjoint((rules.where, LOOP, PACK, PART))

    def backward(self, seeds: Sequence[Any]) -> list[Any]:
        self._reached, self._is_backward = {}, True
        return self._gated(self.variables, super().backward(seeds))

    def forward(self, seeds: Sequence[Any]) -> list[Any]:
        self._reached, self._is_backward = {}, False
        return self._gated(self.outputs, super().forward(seeds))

    def _gated(self, nodes: Sequence[Any], found: list[Any]) -> list[Any]:
        return [
            self._gate(self._reached.get(id(x), ONE), y) for x, y in zip(nodes, found, strict=True)
        ]

    def _gate(self, flag: Ref, x: Any) -> Any:
        if flag == ONE or is_zero(x):
            return x
        if isinstance(x, Stored):
            return item_by_item(partial(self._gate, flag), [x])
        return self._recorder.record(
            rules.where, (make_tracer(BoolTracer, self._recorder, flag), x, 0.0)
        )

    def start(self, seed: Any) -> Edge:
        return Edge(None, 1.0, self.is_exact and isinstance(seed, FloatTracer) and seed == 0)

    def edges(self, node: Any) -> list[Edge]:
        op, inputs, varying = node.op, node.inputs, self.varying
        if op in (LOOP, PACK, PART):
            slopes: Sequence[Any] = [Part(place, op is PART) for place in node.slopes]
        elif node.slopes and self._recorder.numbers_only and type(node) is ValueTracer:
            slopes = node.slopes
        else:
            slopes = op.partials(*inputs, node)
        if op is rules.where or (self.is_exact and (op.gate or op.factor)):
            blocks = map(truth, blocked(op, inputs, slopes))
            return [
                Edge(*e) for e in zip(inputs, slopes, blocks, strict=True) if id(e[0]) in varying
            ]
        edges = []
        for x, slope in zip(inputs, slopes, strict=True):
            if id(x) in varying and (
                type(slope) is not float or slope or not (op.gate or op.factor)
            ):
                edges.append(_new(Edge, (x, slope, False)))
        return edges

    def add_up(self, node: Any, arrivals: Arrivals) -> Any:
        if self._is_simple:
            return self._sum([(x, edge[1]) for x, edge in arrivals])
        terms, parts = list[tuple[Any, Any]](), dict[int, list[tuple[Any, Any]]]()
        flags = self._flags(node, arrivals)
        for number, (x, (_, slope, _)) in enumerate(arrivals):
            found = terms
            if type(slope) is Part:
                if slope.of_source == self._is_backward:
                    found = parts.setdefault(slope.place, [])
                elif not is_zero(x):
                    x = x.at(slope.place) if isinstance(x, Stored) else x.get(slope.place, 0.0)
                slope = 1.0
            if flags:
                x, slope = self._gate(flags[number], x), self._gate_slope(flags[number], slope)
            found.append((x, slope))
        given = {place: x for place, found in parts.items() if not is_zero(x := self._sum(found))}
        if type(node) is LoopNode:
            return self._through(node, given) if given else 0.0
        if type(node) is not ArrayNode:
            return self._sum(terms)
        arrays = [x for x, _ in terms if not is_zero(x)]
        if given:
            arrays.append(pack(self._recorder, given, node.rows, node.width))
        if len(arrays) > 1:
            return item_by_item(rules.total, arrays)
        return arrays[0] if arrays else 0.0

    def _flags(self, node: Any, arrivals: Arrivals) -> list[Ref]:
        """Note whether the node is reached. If its arrivals differ in that, give their flags."""
        reached, builder, flags = self._reached, self._recorder.builder, []
        for _, (source, _, block) in arrivals:
            flags.append(reached.get(id(source), ONE))
            if block is not False:
                flags[-1] = builder.both(flags[-1], builder.negate(self._recorder.ref(block)))
        if flags.count(ONE) == len(flags):
            return []
        # A variable gates its factors, so that its gradient can still be part of an outer product.
        is_end = self._is_backward and id(node) in self.ends
        if not is_end and (flag := reduce(builder.either, dict.fromkeys(flags))) != ONE:
            reached[id(node)] = flag
        return flags if is_end or len(set(flags)) > 1 else []

    def _gate_slope(self, flag: Ref, slope: Any) -> Any:
        """A weight stays as it is, so that it can still be part of a matrix."""
        if type(slope) is float and math.isfinite(slope):
            return slope
        is_weight = self._recorder.builder.code[self._recorder.ref(slope)][0] == "input"
        return slope if is_weight and not self.is_exact else self._gate(flag, slope)

    def _sum(self, terms: list[tuple[Any, Any]]) -> Any:
        """`sum_of_products`. If no nodes are wanted, it is much quicker to add instructions."""
        recorder = self._recorder
        if len(terms) == 1 and type(terms[0][1]) is float and terms[0][1] == 1:
            return terms[0][0]
        if not recorder.numbers_only:
            terms = [term for term in terms if not is_zero(term[0])]
            return sum_of_products(terms) if terms else 0.0
        ref, builder = recorder.ref, recorder.builder
        alone, xs, slopes = [], [], []
        for x, slope in terms:
            if type(x) is float and (not x or type(slope) is float):
                x, slope = x and x * slope, 1.0
            x, slope = ref(x), ref(slope)
            if x == ONE or slope == ONE:
                alone += [slope if x == ONE else x] if x != ZERO else []
            else:
                xs.append(x)
                slopes.append(slope)
        recorder.count(len(terms))
        if xs:
            alone.insert(0, builder.add("dot" if len(xs) > 1 else "mul", *xs, *slopes))
        return recorder.number(builder.sum(alone or [ZERO]))

    def _through(self, node: LoopNode, given: dict[int, Any]) -> dict[int, Any]:
        sweeps = partial(Sweeps, self._recorder)
        with self._recorder.having(has_samples=False, memo=None, fault=self._recorder.fault):
            if not self._is_backward:
                return node.loop.push(given, sweeps)
            wanted = {i for i, x in enumerate(node.inputs) if id(x) in self.varying}
            return node.loop.pull(given, wanted, sweeps)

    def for_each_direction(self, sweep: Any, count: int) -> Sequence[Sequence[Any]]:
        recorder = self._recorder
        # Written out, the sweeps through a sum over rows join in one pass, as an outer product.
        loops = [node.loop for node in self.between if type(node) is LoopNode]
        is_sum = bool(loops) and not any(loop.carries or loop.writes for loop in loops)
        if count <= MOST_WRITTEN_OUT or (
            is_sum and count * len(recorder.builder.code) < MOST_FUSED
        ):
            return super().for_each_direction(partial(self.checked, sweep), count)
        loop = TracedLoop(recorder, count)
        with recorder.having(fault=ZERO, has_samples=False, memo=None):
            found = self.checked(sweep, [1.0 * (loop.index == i) for i in range(count)])
            loop.sums = [make_tracer(BoolTracer, recorder, recorder.fault)]
        loop.writes = [Write(found, range(count), count)]
        _, (array,), (faults,) = loop.run()
        recorder.redo_if(recorder.builder.truth(recorder.ref(faults)))
        width = len(found)
        return [list(map(array.at, range(i * width, (i + 1) * width))) for i in range(count)]

    def checked(self, sweep: Callable[[Any], list[Any]], seeds: Sequence[Any]) -> list[Any]:
        """A sweep. If it gives NaN, Python decides whether that is an error or a blocked path."""
        found, recorder, builder = sweep(seeds), self._recorder, self._recorder.builder
        if found and (recorder.has_loops or not self.is_exact):  # no flag passes between steps
            total = builder.sum(dict.fromkeys(map(recorder.ref, found)))
            is_nan = builder.add("ne", total, total)
            if self.is_exact:
                values = builder.sum(map(recorder.ref, self.outputs))
                is_nan = builder.both(is_nan, builder.is_finite(values))
            recorder.redo_if(is_nan)
        return found


def _swept(recorder: Recorder, sweeps: Sweeps, seeds: Sequence[Any], run: Callable[[], Any]) -> Any:
    """The result is made of nodes only if a gradient may yet flow through it."""
    as_nodes = sweeps.reaches_outside or any(isinstance(seed, Value) for seed in seeds)
    with recorder.having(may_raise=False, numbers_only=not as_nodes, memo=None):
        rows = run()
    if as_nodes:
        return [list(map(value_of, row)) for row in rows]
    return [list(map(recorder.data, row)) for row in rows]


def all_slopes(
    recorder: Recorder, outputs: Sequence[Any], variables: Sequence[Value], since: int
) -> tuple[Sequence[Sequence[Any]], bool]:
    sweeps = Sweeps(recorder, outputs, variables, since)
    return _swept(recorder, sweeps, (), sweeps.jacobian), sweeps.reaches_outside


def pull_back(
    recorder: Recorder, outputs: Sequence[Any], variables: Sequence[Value], since: int, seeds: Any
) -> Any:
    sweeps = Sweeps(recorder, outputs, variables, since)
    return _swept(recorder, sweeps, seeds, lambda: [sweeps.checked(sweeps.backward, seeds)])[0]


def push_forward(
    recorder: Recorder, outputs: Sequence[Any], variables: Sequence[Value], since: int, seeds: Any
) -> Any:
    sweeps = Sweeps(recorder, outputs, variables, since)
    return _swept(recorder, sweeps, seeds, lambda: [sweeps.checked(sweeps.forward, seeds)])[0]
