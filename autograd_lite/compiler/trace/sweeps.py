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
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from ...arrays.lazy import SMALL, TracedArray, Window, as_operand
from ...core import rules
from ...core.node import Edge, blocked
from ...core.operations.conditions import truth
from ...core.support import mode
from ...core.support.forward import Arrivals
from ...core.support.numbers import is_lazy, is_zero, nodes_of
from ...core.value import Value, value_of
from ...data.nests import Leaf, Nest
from ...transforms.symbolic import Symbolic, sum_of_products
from ..ir.builder import INDEXED, ONE, ZERO
from ..ir.program import CHEAP, Axis, Cumsum, Ref
from .indexed import Indexed
from .loops import LOOP, Carried, LoopNode, TracedLoop, has_node
from .stored import CUMSUM, PACK, PART, ArrayNode, ItemNode, Place, Stored, pack
from .tracers import BoolTracer, FloatTracer, Recorder, Tracer, ValueTracer, make_tracer

_new: Any = tuple.__new__  # three times as quick as a named tuple's own
T = TypeVar("T")
Sweep = Callable[[Sequence[Carried]], list[Carried]]
Term = tuple[Carried, Leaf]  # what arrives along an edge, and the edge's local derivative
MOST_FUSED = 200_000  # instructions
MOST_FORWARD = 3  # variables for which forward sweeps pay on branching rows
MOST_WRITTEN_OUT = 12  # sweeps for a Jacobian; more become a loop over the unit vectors


class Part(NamedTuple):
    """The label of an edge of which one end is a part of the other, a loop or an array."""

    place: int | Place
    of_source: bool


class Sweeps(Symbolic):
    def __init__(
        self, recorder: Recorder, outputs: Sequence[Carried], variables: Sequence[Value], since: int
    ) -> None:
        super().__init__(outputs, variables, since)
        self._recorder, self.is_exact = recorder, recorder.is_exact or mode.is_lenient()
        self._reached: dict[int, Ref] = {}  # by node: whether an open path leads there, if in doubt
        # Likewise for the items of an array, where that is exact: 0 for those that none reaches.
        self._reached_items: dict[int, Stored] = {}
        self._is_backward, self._is_repeated = True, False
        # Most graphs have no flags and no parts.
        self._kinds = {type(node) for node in (*self.between, *variables)}
        recorder.can_be_exact |= ItemNode in self._kinds and not self.is_exact
        has_flags = self.is_exact or any(node.op is rules.where for node in self.between)
        self._is_simple = not has_flags and self._kinds.isdisjoint((LoopNode, ArrayNode))
        self._is_one_of_many_paths = recorder.memo is not None and len(recorder.branches) > 2

    def prefers_forward(self) -> bool:
        """The paths of a `while` loop begin alike, and so share their forward sweeps.

        Each would need a backward sweep of its own, and every row runs them all.
        """
        is_shared = self._is_one_of_many_paths and self._is_simple
        return super().prefers_forward() or (is_shared and len(self.variables) <= MOST_FORWARD)

    def backward(self, seeds: Sequence[Carried]) -> list[Carried]:
        self._reached, self._reached_items, self._is_backward = {}, {}, True
        return self._gated(self.variables, super().backward(seeds))

    def forward(self, seeds: Sequence[Carried]) -> list[Carried]:
        self._reached, self._reached_items, self._is_backward = {}, {}, False
        return self._gated(self.outputs, super().forward(seeds))

    def _gated(self, nodes: Sequence[Carried], found: list[Carried]) -> list[Carried]:
        return [
            self._gate(self._reached.get(id(x), ONE), y) for x, y in zip(nodes, found, strict=True)
        ]

    def _gate(self, flag: Ref, x: Carried) -> Carried:
        if flag == ONE or is_zero(x):
            return x
        if isinstance(x, Stored):
            place, item = x.whole()
            return pack(self._recorder, [(place, self._gate(flag, item))], x.size)
        return self._recorder.record(
            rules.where, (make_tracer(BoolTracer, self._recorder, flag), x, 0.0)
        )

    def start(self, seed: Carried) -> Edge:
        return Edge(None, 1.0, self.is_exact and isinstance(seed, FloatTracer) and seed == 0)

    def edges(self, node: Leaf) -> list[Edge]:
        op, inputs, varying = node.op, node.inputs, self.varying
        if op in (LOOP, PACK, PART):
            derivatives: Sequence[Carried] = [Part(place, op is PART) for place in node.slopes]
        elif op is CUMSUM or (
            node.slopes and self._recorder.numbers_only and type(node) is ValueTracer
        ):
            derivatives = node.slopes
        else:
            code, sites = self._recorder.builder.code, self._recorder.sites
            start, derivatives = len(code), op.partials(*inputs, node)
            if sites and (site := sites.get(self._recorder.ref(node))):
                sites |= dict.fromkeys(range(start, len(code)), (site[0], op.name))
        if self._is_repeated and ItemNode in self._kinds:
            derivatives = [self._stored_once(local) for local in derivatives]
        if op is rules.where or (self.is_exact and (op.gate or op.factor)):
            blocks = map(truth, blocked(op, inputs, derivatives))
            return [
                Edge(*e)
                for e in zip(inputs, derivatives, blocks, strict=True)
                if id(e[0]) in varying
            ]
        edges = []
        for x, local in zip(inputs, derivatives, strict=True):
            if id(x) in varying and (
                type(local) is not float or local or not (op.gate or op.factor)
            ):
                edges.append(_new(Edge, (x, local, False)))
        return edges

    def _stored_once(self, local: Leaf) -> Carried:
        """Store a costly local derivative of arrays, so that all directions share the work."""
        recorder, builder = self._recorder, self._recorder.builder
        if not isinstance(local, Tracer) or not builder.scopes(local.ref) & INDEXED:
            return local
        code = [(ref, *builder.code[ref]) for ref in builder.indexed_behind([local.ref])]
        if all(kind in CHEAP for _, kind, _, _ in code):
            return local
        axes = {ref: axis.length for ref, kind, _, axis in code if kind == "axis"}
        place = Place(0, tuple(axes), Window.of(tuple(axes.values())).strides)
        return pack(recorder, [(place, local)], math.prod(axes.values())).at(place)

    def add_up(self, node: Value, arrivals: Arrivals) -> Carried:
        if self._is_simple:
            return self._sum([(x, edge[1]) for x, edge in arrivals])
        terms, parts = list[Term](), dict[Any, list[Term]]()
        flags = self._flags(node, arrivals)
        for number, (x, (_, local, _)) in enumerate(arrivals):
            found = terms
            if type(local) is Part:
                if not self._gathers(local):
                    found = parts.setdefault(local.place, [])
                elif not is_zero(x):
                    x = x.at(local.place) if isinstance(x, Stored) else x.get(local.place, 0.0)
                local = 1.0
            elif type(local) is Cumsum:
                x, local = x if is_zero(x) else x.cumsum(self._along(local)), 1.0
            if flags:
                x, local = self._gate(flags[number], x), self._gate_local(flags[number], local)
            found.append((x, local))
        given = {place: x for place, found in parts.items() if not is_zero(x := self._sum(found))}
        if type(node) is LoopNode:
            return self._through(node, given) if given else 0.0
        if type(node) is not ArrayNode:
            return self._sum(terms)
        arrays = [x for x, _ in terms if not is_zero(x)]
        if given or len(arrays) > 1:
            return pack(self._recorder, [*given.items(), *(x.whole() for x in arrays)], node.size)
        return arrays[0] if arrays else 0.0

    def _flags(self, node: Value, arrivals: Arrivals) -> list[Ref]:
        """Note whether the node is reached. If its arrivals differ in that, give their flags."""
        reached, builder, flags = self._reached, self._recorder.builder, []
        for _, (source, local, block) in arrivals:
            flags.append(reached.get(id(source), ONE))
            if id(source) in self._reached_items and self._gathers(local):
                count = self._recorder.ref(self._reached_items[id(source)].at(local.place))
                flags[-1] = builder.both(flags[-1], builder.truth(count))
            if block is not False:
                flags[-1] = builder.both(flags[-1], builder.negate(self._recorder.ref(block)))
        if self.is_exact and type(node) is ArrayNode:
            self._note_items(node, arrivals, flags)
        if flags.count(ONE) == len(flags):
            return []
        # A variable gates its factors, so that its gradient can still be part of an outer product.
        is_end = self._is_backward and id(node) in self.ends
        if type(node) is ArrayNode:  # which has no flag for each of its items
            is_end |= any(builder.scopes(flag) & INDEXED for flag in flags)
        if not is_end and (flag := reduce(builder.either, dict.fromkeys(flags))) != ONE:
            reached[id(node)] = flag
        return flags if is_end or len(set(flags)) > 1 else []

    def _gathers(self, local: object) -> bool:
        """Whether this edge takes a part out of what arrives. If not, it may add to one."""
        return type(local) is Part and local.of_source != self._is_backward

    def _note_items(self, node: ArrayNode, arrivals: Arrivals, flags: Sequence[Ref]) -> None:
        """Count the open paths to each item of an array, unless one may lead to all of them."""
        recorder, counts = self._recorder, dict[int | Place, Ref]()
        for (x, (source, local, _)), flag in zip(arrivals, flags, strict=True):
            if is_zero(x):
                continue
            if type(local) is Part and not self._gathers(local):
                place = local.place
            elif (
                known := x if source is None else self._reached_items.get(id(source))
            ) is not None:
                known = known._replace(kind=FloatTracer, node=None)  # a seed of 0 opens no path
                known = known.cumsum(self._along(local)) if type(local) is Cumsum else known
                place, count = known.whole()
                flag = recorder.builder.both(flag, recorder.builder.truth(recorder.ref(count)))
            else:
                return
            counts[place] = recorder.builder.either(counts.get(place, ZERO), flag)
        items = [(place, recorder.number(flag)) for place, flag in counts.items()]
        self._reached_items[id(node)] = pack(recorder, items, node.size)

    def _along(self, local: Cumsum) -> Cumsum:
        return local._replace(reverse=local.reverse != self._is_backward)

    def _gate_local(self, flag: Ref, local: Leaf) -> Carried:
        """Gate a local derivative. A weight stays as it is, so that it can be part of a matrix."""
        if type(local) is float and math.isfinite(local):
            return local
        is_weight = self._recorder.builder.code[self._recorder.ref(local)][0] == "input"
        return local if is_weight and not self.is_exact else self._gate(flag, local)

    def _sum(self, terms: list[Term]) -> Carried:
        """Return Σ x × local derivative. If no nodes are wanted, write instructions directly."""
        recorder = self._recorder
        if len(terms) == 1 and type(terms[0][1]) is float and terms[0][1] == 1:
            return terms[0][0]
        if not recorder.numbers_only:
            terms = [term for term in terms if not is_zero(term[0])]
            return sum_of_products(terms) if terms else 0.0
        ref, builder = recorder.ref, recorder.builder
        alone, xs, derivatives = [], [], []
        for x, local in terms:
            if type(x) is float and (not x or type(local) is float):
                x, local = x and x * local, 1.0
            x, local = ref(x), ref(local)
            if x == ONE or local == ONE:
                alone += [local if x == ONE else x] if x != ZERO else []
            else:
                xs.append(x)
                derivatives.append(local)
        recorder.count(len(terms))
        if xs:
            alone.insert(0, builder.add("dot" if len(xs) > 1 else "mul", *xs, *derivatives))
        return recorder.number(builder.sum(alone or [ZERO]))

    def _through(self, node: LoopNode, given: dict[int, Carried]) -> dict[int, Carried]:
        sweeps = partial(Sweeps, self._recorder)
        with self._recorder.having(has_samples=False, memo=None, fault=self._recorder.fault):
            if not self._is_backward:
                return node.loop.push(given, sweeps)
            wanted = {i for i, x in enumerate(node.inputs) if id(x) in self.varying}
            return node.loop.pull(given, wanted, sweeps)

    def for_each_direction(self, sweep: Sweep, count: int) -> Sequence[Sequence[Leaf]]:
        if self._are_written_out(count):
            return super().for_each_direction(partial(self.checked, sweep), count)
        array = self._in_a_loop(count, lambda i: self.checked(sweep, self._unit(i, [1] * count)))
        starts = range(0, count * array.width, array.width or 1)
        return [[array.at(start + j) for j in range(array.width)] for start in starts] or [
            []
        ] * count

    def matrix(
        self, heights: Sequence[int], widths: Sequence[int]
    ) -> tuple[Stored, tuple[int, int], bool]:
        """Return the Jacobian for outputs and variables of these sizes, as one array.

        With it come its shape, and whether its rows are the outputs'. If not, it is transposed.
        """
        is_backward = sum(heights) <= sum(widths)
        given, found = (heights, widths) if is_backward else (widths, heights)
        count = sum(given)

        def swept(direction: Leaf) -> list[Carried]:
            seeds = self._unit(direction, given)
            return self.checked(self.backward if is_backward else self.forward, seeds)

        def row(direction: Leaf) -> list[Carried]:
            stored = _joined(self._recorder, swept(direction), found)
            return [stored] if stored.size > SMALL else list(map(stored.at, range(stored.size)))

        if self._are_written_out(count):
            parts = [x for direction in range(count) for x in swept(direction)]
            stored = _joined(self._recorder, parts, [*found] * count)
        else:
            stored = self._in_a_loop(count, row)
        return stored, (count, sum(found)), is_backward

    def _are_written_out(self, count: int) -> bool:
        recorder = self._recorder
        # Written out, the sweeps through a sum over rows join in one pass, as an outer product.
        loops = [node.loop for node in self.between if type(node) is LoopNode]
        is_sum = bool(loops) and not any(loop.carries or loop.writes for loop in loops)
        if ItemNode in self._kinds:  # a loop cannot take items from outside as its inputs
            return count <= MOST_WRITTEN_OUT or not recorder.numbers_only
        is_short = count * len(recorder.builder.code) < MOST_FUSED
        return count <= MOST_WRITTEN_OUT or (is_sum and is_short)

    def _unit(self, direction: Leaf, sizes: Sequence[int]) -> list[Carried]:
        """Return a unit vector as seeds: a number for each size of 1, and else an array."""
        recorder, seeds = self._recorder, list[Carried]()
        for size, start in zip(sizes, accumulate(sizes, initial=0), strict=False):
            if size == 1:
                seeds.append(1.0 * (direction == start))
            elif type(direction) is int:
                is_here = start <= direction < start + size
                seeds.append(pack(recorder, [(direction - start, 1.0)], size) if is_here else 0.0)
            elif size <= SMALL:
                items = [(i, 1.0 * (direction == start + i)) for i in range(size)]
                seeds.append(pack(recorder, items, size))
            else:
                axis = recorder.builder.add("axis", detail=Axis(size, 0))
                item = 1.0 * (recorder.number(axis) + float(start) == direction)
                seeds.append(pack(recorder, [(Place(0, (axis,), (1,)), item)], size))
        return seeds

    def _in_a_loop(self, count: int, row: Callable[[Leaf], list[Carried]]) -> Stored:
        """Return the array of the rows for all directions."""
        recorder = self._recorder
        loop, self._is_repeated = TracedLoop(recorder, count), recorder.numbers_only
        with recorder.having(fault=ZERO, has_samples=False, memo=None):
            loop.writes = [row(loop.index)]
            loop.sums = [make_tracer(BoolTracer, recorder, recorder.fault)]
        _, (array,), (faults,) = loop.run()
        recorder.redo_if(recorder.builder.truth(recorder.ref(faults)))
        return array

    def checked(self, sweep: Sweep, seeds: Sequence[Carried]) -> list[Carried]:
        """Run a sweep. If it gives NaN, Python decides between an error and a blocked path."""
        found, recorder, builder = sweep(seeds), self._recorder, self._recorder.builder
        if found and (recorder.has_loops or not mode.is_lenient()):  # no flag passes between steps
            summed = self._sum_of_all(found)
            is_nan = builder.is_nan(summed)
            if mode.is_lenient():
                outputs = [Stored.of(x) if type(x) is ArrayNode else x for x in self.outputs]
                is_nan = builder.both(is_nan, builder.is_finite(self._sum_of_all(outputs)))
            recorder.redo_if(is_nan)
        return found

    def _sum_of_all(self, found: Sequence[Carried]) -> Ref:
        ref = self._recorder.ref
        terms = (x.checksum() if isinstance(x, Stored) else ref(x) for x in found)
        return self._recorder.builder.sum(dict.fromkeys(terms))


def _placed(x: Carried, start: int) -> list[tuple[int | Place, Leaf]]:
    """Return a number, or the items of an array, each with its place from `start` on."""
    if not isinstance(x, Stored):
        return [] if is_zero(x) else [(start, x)]
    if x.size <= SMALL:
        return [(start + i, x.at(i)) for i in range(x.size)]
    place, item = x.whole()
    return [(place._replace(offset=start), item)]


def _joined(recorder: Recorder, parts: Sequence[Carried], sizes: Sequence[int]) -> Stored:
    if len(parts) == 1 and isinstance(parts[0], Stored):
        return parts[0]
    starts = zip(parts, accumulate(sizes, initial=0), strict=False)
    return pack(recorder, [pair for x, start in starts for pair in _placed(x, start)], sum(sizes))


def _lazy(stored: Stored, shape: tuple[int, ...]) -> TracedArray:
    floats = stored if stored.node is not None else stored._replace(kind=FloatTracer)
    return TracedArray(Indexed.of_stored(floats, shape))


# ---- The passes of `transforms`. Among their leaves may be lazy arrays, each with one node.


def _swept(recorder: Recorder, as_nodes: bool, run: Callable[[], T]) -> T:
    """Run some sweeps. They make nodes only if a gradient may yet flow through their result."""
    with recorder.having(may_raise=False, numbers_only=not as_nodes, memo=None):
        return run()


def jacobian_rows(
    recorder: Recorder, outputs: Sequence[Leaf], variables: Sequence[Leaf], since: int
) -> tuple[Nest, bool]:
    """Return the rows, or one lazy matrix if a leaf is lazy, and whether they are nodes."""
    sweeps = Sweeps(recorder, nodes_of(outputs), nodes_of(variables), since)
    as_nodes = sweeps.reaches_outside
    if not any(map(is_lazy, (*outputs, *variables))):
        rows, convert = (
            _swept(recorder, as_nodes, sweeps.jacobian),
            value_of if as_nodes else recorder.data,
        )
        return [list(map(convert, row)) for row in rows], as_nodes
    sizes = ([x.size if is_lazy(x) else 1 for x in side] for side in (outputs, variables))
    stored, shape, is_backward = _swept(recorder, as_nodes, partial(sweeps.matrix, *sizes))
    return _lazy(stored, shape) if is_backward else _lazy(stored, shape).T, as_nodes


def one_sweep(
    recorder: Recorder,
    outputs: Sequence[Leaf],
    variables: Sequence[Leaf],
    since: int,
    seeds: Sequence[Leaf],
    *,
    is_backward: bool,
) -> list[Leaf]:
    """Pull the seeds back from the outputs, or push them forward from the variables."""
    sweeps = Sweeps(recorder, nodes_of(outputs), nodes_of(variables), since)
    starts, ends = (outputs, variables) if is_backward else (variables, outputs)
    given = [
        start.beside(as_operand(x)).contents.stored() if is_lazy(start) else x
        for x, start in zip(seeds, starts, strict=True)
    ]
    as_nodes = sweeps.reaches_outside or any(map(has_node, given))
    sweep = sweeps.backward if is_backward else sweeps.forward
    found = _swept(recorder, as_nodes, partial(sweeps.checked, sweep, given))
    convert = value_of if as_nodes else recorder.data
    return [
        _lazy(x or pack(recorder, [], end.size), end.shape) if is_lazy(end) else convert(x)
        for x, end in zip(found, ends, strict=True)
    ]
