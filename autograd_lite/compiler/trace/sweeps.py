"""Derivatives of traced code: the sweeps of `transforms.symbolic`, which land in the same program.

Eagerly a path is open or blocked. Here that is a condition, which travels with the gradient and
is applied only where paths meet. Usually only `where` blocks. An off gate just multiplies by 0,
which is faster; where that meets ∞, the NaN sends the call to Python. Under on_error="nan", where
NaN is an answer, every gate blocks.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core import mode, rules
from ...core.conditions import truth
from ...core.forward import Arrivals
from ...core.node import Edge, blocked
from ...core.value import Value
from ...transforms.symbolic import Symbolic, is_zero
from ..program.builder import ONE, ZERO
from ..program.program import Ref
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
from .stand_ins import Flag, Plain, Traced, stand_in
from .translation import weighted_sum

if TYPE_CHECKING:
    from .recorder import Recorder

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
        running = mode.transform.get()
        self._recorder, self.is_exact = recorder, bool(running and running.lenient)
        self._reached: dict[int, Ref] = {}  # by node: whether an open path leads there, if in doubt
        self._is_backward = True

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
        return self._recorder.record(rules.where, (stand_in(Flag, self._recorder, flag), x, 0.0))

    def start(self, seed: Any) -> Edge:
        return Edge(None, 1.0, self.is_exact and isinstance(seed, Plain) and seed == 0)

    def edges(self, node: Any) -> list[Edge]:
        op, inputs, varying = node.op, node.inputs, self.varying
        if op in (LOOP, PACK, PART):
            slopes: Sequence[Any] = [Part(place, op is PART) for place in node.slopes]
        elif node.slopes and self._recorder.numbers_only and type(node) is Traced:
            slopes = node.slopes
        else:
            slopes = op.partials(*inputs, node)
        if op is rules.where or (self.is_exact and (op.gate or op.factors)):
            blocks = map(truth, blocked(op, inputs, slopes))
            return [
                Edge(*e) for e in zip(inputs, slopes, blocks, strict=True) if id(e[0]) in varying
            ]
        cuts = op.gate or op.factors
        return [
            Edge(x, slope)
            for x, slope in zip(inputs, slopes, strict=True)
            if id(x) in varying and not (cuts and type(slope) is float and slope == 0)
        ]

    def add_up(self, node: Any, arrivals: Arrivals) -> Any:
        terms, parts = [], dict[int, list[tuple[Any, Any]]]()
        flags = self._flags(node, arrivals)
        for number, (x, (_, slope, _)) in enumerate(arrivals):
            place = None
            if type(slope) is Part:
                if slope.of_source == self._is_backward:
                    place = slope.place
                else:
                    x = (
                        x
                        if is_zero(x)
                        else x.at(slope.place)
                        if isinstance(x, Stored)
                        else x.get(slope.place, 0.0)
                    )
                slope = 1.0
            if flags:
                x, slope = self._gate(flags[number], x), self._gate_slope(flags[number], slope)
            if place is not None:
                parts.setdefault(place, []).append((x, 1.0))
            elif type(x) is not float or x:
                terms.append((x, slope))
        if type(node) is not LoopNode and type(node) is not ArrayNode:
            return self._sum(terms)
        given = {place: self._sum(found) for place, found in parts.items()}
        given = {place: x for place, x in given.items() if not is_zero(x)}
        if type(node) is LoopNode:
            return self._through(node, given) if given else 0.0
        if given:
            terms.append((pack(self._recorder, given, node.rows, node.width), 1.0))
        return self._sum(terms)

    def _flags(self, node: Any, arrivals: Arrivals) -> list[Ref]:
        """Note whether the node is reached. If its arrivals differ in that, give each one's flag."""
        reached, builder = self._reached, self._recorder.builder
        if not reached and all(edge.blocked is False for _, edge in arrivals):
            return []
        flags = [reached.get(id(edge.source), ONE) for _, edge in arrivals]
        for i, (_, edge) in enumerate(arrivals):
            if edge.blocked is not False:
                flags[i] = builder.both(flags[i], builder.negate(self._recorder.ref(edge.blocked)))
        # A variable gates its factors, so its gradient can still be part of an outer product.
        is_end = self._is_backward and id(node) in self.ends
        if not is_end and (flag := reduce(builder.either, dict.fromkeys(flags))) != ONE:
            reached[id(node)] = flag
        return flags if is_end or len(set(flags)) > 1 else []

    def _gate_slope(self, flag: Ref, slope: Any) -> Any:
        """A weight stays as it is, so that it can still be part of a matrix."""
        kind = self._recorder.builder.code[self._recorder.ref(slope)][0]
        is_kept = (
            slope == 1 if type(slope) is float and self.is_exact else kind in ("input", "constant")
        )
        return (
            slope
            if is_kept and (type(slope) is float or not self.is_exact)
            else self._gate(flag, slope)
        )

    def _sum(self, terms: list[tuple[Any, Any]]) -> Any:
        """Σ x × slope. A path through a sum has slope 1, and is no part of any matrix."""
        if len(terms) == 1 and type(terms[0][1]) is float and terms[0][1] == 1:
            return terms[0][0]
        if not (terms := [term for term in terms if type(term[0]) is not float or term[0]]):
            return 0.0
        if isinstance(terms[0][0], Stored):
            return item_by_item(lambda *xs: reduce(rules.add, xs), [x for x, _ in terms])
        recorder, alone, xs, slopes = self._recorder, [], [], []
        for x, slope in terms:
            if type(slope) is float and (slope == 1 or type(x) is float):
                alone.append(x if slope == 1 else x * slope)
            elif type(x) is float and x == 1:
                alone.append(slope)
            else:
                xs.append(x)
                slopes.append(slope)
        if not recorder.numbers_only:
            products = (
                []
                if not xs
                else [xs[0] * slopes[0]]
                if len(xs) == 1
                else [rules.dot(*xs, *slopes, 0.0)]
            )
            return reduce(rules.add, [*products, *alone])
        refs = list(map(recorder.ref, alone))
        if xs:
            refs.insert(
                0,
                weighted_sum(
                    recorder.builder, [*map(recorder.ref, xs)], [*map(recorder.ref, slopes)]
                ),
            )
        recorder.count(len(terms))
        total = recorder.builder.sum(refs)
        return (
            recorder.builder.constants[total]
            if total in recorder.builder.constants
            else stand_in(Plain, recorder, total)
        )

    def _through(self, node: LoopNode, given: dict[int, Any]) -> dict[int, Any]:
        sweeps = partial(Sweeps, self._recorder)
        with self._recorder.having(has_samples=False, memo=None):
            if not self._is_backward:
                return node.loop.push(given, sweeps)
            wanted = {i for i, x in enumerate(node.inputs) if id(x) in self.varying}
            return node.loop.pull(given, wanted, sweeps)

    def for_each_direction(self, sweep: Any, count: int) -> Sequence[Sequence[Any]]:
        recorder = self._recorder
        if count <= MOST_WRITTEN_OUT:
            return super().for_each_direction(partial(self.checked, sweep), count)
        loop = TracedLoop(recorder, count)
        with recorder.having(fault=ZERO, has_samples=False, memo=None):
            found = self.checked(sweep, [1.0 * (loop.index == i) for i in range(count)])
            loop.sums = [stand_in(Flag, recorder, recorder.fault)]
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
        return [[x if isinstance(x, Value) else Value(x) for x in row] for row in rows]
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
