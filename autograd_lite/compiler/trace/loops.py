"""A loop in the graph, and the loops that are its derivatives.

A loop is one node, whose inputs are all the nodes that it uses and whose parts are its results.
Its body is an ordinary graph over variables of its own, so the ordinary sweeps differentiate it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...core.support import mode
from ...core.support.mode import clock
from ...core.support.numbers import is_zero
from ...core.value import Value
from ...data.nests import Leaf, Nest, Shape, build, container, flatten, parts_of
from ...transforms.symbolic import history
from ..ir.builder import ONE, ZERO, Key, OpenLoop
from ..ir.program import Ref, Rows
from .guards import Uncompilable
from .paths import Body, Path, spread_out
from .stored import PART, ArrayNode, ItemNode, Stored, pack, structural
from .tracers import (
    KINDS,
    BoolTracer,
    FloatTracer,
    IntTracer,
    Recorder,
    ValueTracer,
    kind_of,
    make_tracer,
)

LOOP = structural("loop")


class LoopNode(ValueTracer):
    __slots__ = ("loop",)
    loop: TracedLoop


class Carry(NamedTuple):
    variable: Any
    first: Any
    next: Any


class Read(NamedTuple):
    variables: list[Any]
    array: Stored
    places: range


class Write(NamedTuple):
    results: Sequence[Any]  # the items of a row, or else one `Stored` with no node
    places: range
    rows: int


MakeSweeps = Callable[[Sequence[Any], Sequence[Value], int], Any]


class TracedLoop:
    """Fill in `carries`, `writes` and `sums`, and then `run` it.

    A derivative of a loop is `like` it: it goes over the same rows, with the same variables.
    """

    def __init__(self, recorder: Recorder, length: int, like: TracedLoop | None = None) -> None:
        self.recorder, self.length, self.group = recorder, length, recorder.builder.new_group()
        self.since: int = like.since if like else next(clock)
        self.index: Any = like.index if like else self.variable(IntTracer)
        self.reads: list[Read] = list(like.reads) if like else []
        self.carries: list[Carry] = []
        self.writes: list[Write] = []
        self.sums: list[Any] = []
        self.reverse, recorder.has_loops = False, True
        self._used: list[Value] = []

    def variable(self, kind: type) -> Any:
        kind = FloatTracer if kind is ValueTracer and self.recorder.numbers_only else kind
        return make_tracer(
            kind, self.recorder, self.recorder.builder.append("parameter", self.group)
        )

    def row(self, array: Stored, places: range) -> list[Any]:
        """The variables for the items of the row that each step reads."""
        for read in self.reads:
            is_same = read.array[1:4] == array[1:4] and read.array.node is array.node
            if is_same and read.places == places:
                return read.variables
        variables = [self.variable(array.kind) for _ in range(array.width)]
        for j, x in enumerate(variables):
            where = places.start * array.width + j, places.step * array.width
            self.recorder.samples.items[x.ref] = array.ref, self.index.ref, *where
        self.reads.append(Read(variables, array, places))
        return variables

    def open_form(self) -> OpenLoop:
        ref = self.recorder.ref
        carries = [(x.ref, ref(first), ref(following)) for x, first, following in self.carries]
        reads = [
            (tuple(x.ref for x in variables), array.ref, Rows(array.width, places, array.rows))
            for variables, array, places in self.reads
        ]
        return OpenLoop(self.length, self.index.ref, self.reverse, carries, reads)

    def run(self) -> tuple[list[Any], list[Stored], list[Any]]:
        """The last carries, the arrays written and the sums."""
        recorder, loop, writes = self.recorder, self.open_form(), list(self.writes)
        if self.carries:  # what a backward loop needs; it is dropped if none comes
            self.writes.append(
                Write([c.variable for c in self.carries], range(self.length), self.length)
            )
        keys: list[Key] = [("last", carry.variable.ref) for carry in self.carries]
        for results, places, rows in self.writes:
            if results and isinstance(row := results[0], Stored):
                keys.append(("array", (row.ref,), Rows(row.size, places, rows, is_array=True)))
            else:
                refs = tuple(map(recorder.ref, results))
                keys.append(("array", refs, Rows(len(refs), places, rows)))
        keys += [("sum", recorder.ref(term)) for term in self.sums]
        kinds = [kind_of(carry.variable) for carry in self.carries]
        kinds += [
            kind_of(*(0.0 if isinstance(x, Stored) else x for x in write.results))
            for write in self.writes
        ]
        kinds += [ValueTracer if isinstance(term, Value) else FloatTracer for term in self.sums]
        refs = recorder.builder.loop(loop, keys)
        if recorder.numbers_only:
            kinds = [FloatTracer if kind is ValueTracer else kind for kind in kinds]
        node = (
            self._node(loop, recorder.builder.code[refs[0]][1][0]) if ValueTracer in kinds else None
        )

        self._results: list[Any] = []
        for place, (key, kind, ref) in enumerate(zip(keys, kinds, refs, strict=True)):
            if key[0] == "array":
                array = Stored(recorder, ref, key[2].total, key[2].width, kind)
                found: Any = array.with_node(PART, (node,), (place,))
            elif key == ("sum", ZERO) and kind is not ValueTracer:
                found = 0.0
            elif kind is ValueTracer:
                found = recorder.node(PART, (node,), ref, (place,))
            else:
                found = make_tracer(kind, recorder, ref)
            self._results.append(found)
        lasts, rest = self._results[: len(self.carries)], self._results[len(self.carries) :]
        return lasts, rest[: len(writes)], rest[len(self.writes) :]

    def _outputs(self) -> list[Any]:
        written = (x for write in self.writes for x in write.results)
        return [*(carry.next for carry in self.carries), *written, *self.sums]

    def _node(self, loop: OpenLoop, ref: Ref) -> LoopNode:
        """Its inputs are the first carries, the arrays, and the nodes that all steps share."""
        builder, outputs = self.recorder.builder, self._outputs()
        bound, inside, used = builder.bound_by(loop), set[int](), list(outputs)
        for node in history(outputs, self.since):
            # An item has a value for every index, so it cannot be one of the loop's inputs.
            varies = builder.groups(self.recorder.ref(node)) & bound or type(node) is ItemNode
            if varies or not inside.isdisjoint(map(id, node.inputs)):
                inside.add(id(node))
                used += node.inputs
        shared = {x for x in used if isinstance(x, Value) and id(x) not in inside}
        self._used = sorted(shared, key=lambda node: node.order)
        inputs = [
            *(c.first for c in self.carries),
            *(r.array.node for r in self.reads),
            *self._used,
        ]
        node = self.recorder.node(LOOP, inputs, ref, range(len(inputs)), LoopNode)
        node.loop = self
        return node  # type: ignore[no-any-return]

    def pull(
        self, given: Mapping[int, Any], wanted: set[int], sweeps: MakeSweeps
    ) -> dict[int, Any]:
        """The gradients of the wanted inputs, from those of the results: the steps in reverse."""
        back, carried = TracedLoop(self.recorder, self.length, self), len(self.carries)
        if carried:
            back.reverse = not self.reverse
            kept = self._results[carried + len(self.writes) - 1]
            back.reads.append(Read([c.variable for c in self.carries], kept, range(self.length)))
        seeds = [
            back.variable(ValueTracer) if type(c.variable) is ValueTracer else 0.0
            for c in self.carries
        ]
        for place, write in enumerate(self.writes, carried):
            if place in given:
                seeds += back.row(given[place].in_rows(write.rows), write.places)
            else:
                seeds += [0.0] * len(write.results)
        first_sum = carried + len(self.writes)
        seeds += [given.get(place, 0.0) for place in range(first_sum, first_sum + len(self.sums))]

        rows = {i: read for i, read in enumerate(self.reads, carried) if i in wanted}
        shared = {i: x for i, x in enumerate(self._used, carried + len(self.reads)) if i in wanted}
        variables = [c.variable for c in self.carries]
        variables += [x for read in rows.values() for x in read.variables]
        variables = [x for x in variables if type(x) is ValueTracer] + list(shared.values())
        slopes = sweeps(self._outputs(), variables, self.since).backward(seeds)
        slope_of = dict(zip(map(id, variables), slopes, strict=True))

        moving = {i: c for i, c in enumerate(self.carries) if type(c.variable) is ValueTracer}
        back.carries = [
            Carry(seeds[i], given.get(i, 0.0), slope_of[id(c.variable)]) for i, c in moving.items()
        ]
        for row, array, places in rows.values():
            back.writes.append(Write([slope_of.get(id(x), 0.0) for x in row], places, array.rows))
        terms = {i: _items(x, slope_of[id(x)]) for i, x in shared.items()}
        back.sums = [term for items in terms.values() for term in items]
        lasts, arrays, sums = back.run()
        found, totals = dict(zip([*moving, *rows], [*lasts, *arrays], strict=True)), iter(sums)
        for i, x in shared.items():
            items = [(k, next(totals)) for k in range(len(terms[i]))]
            found[i] = pack(self.recorder, items, x.size) if type(x) is ArrayNode else items[0][1]
        return found

    def push(self, given: Mapping[int, Any], sweeps: MakeSweeps) -> dict[int, Any]:
        """The tangents of the results, from those of the inputs: the same steps, with tangents."""
        twin, carried = TracedLoop(self.recorder, self.length, self), len(self.carries)
        moving = {i: c for i, c in enumerate(self.carries) if type(c.variable) is ValueTracer}
        pairs = [(carry.variable, twin.variable(ValueTracer)) for carry in moving.values()]
        for i, read in enumerate(self.reads, carried):
            if i in given:
                row = twin.row(given[i].in_rows(read.array.rows), read.places)
                pairs += zip(read.variables, row, strict=True)
        pairs += [
            (x, given[i]) for i, x in enumerate(self._used, carried + len(self.reads)) if i in given
        ]
        pairs = [pair for pair in pairs if isinstance(pair[0], Value)]
        found = sweeps(self._outputs(), [x for x, _ in pairs], self.since).forward(
            [t for _, t in pairs]
        )

        twin.reverse, tangents = self.reverse, iter(found[carried:])
        twin.carries = [
            Carry(t, given.get(i, 0.0), found[i]) for i, (_, t) in zip(moving, pairs, strict=False)
        ]
        twin.carries += self.carries
        twin.writes = [w._replace(results=[next(tangents) for _ in w.results]) for w in self.writes]
        twin.sums = list(tangents)
        lasts, arrays, sums = twin.run()
        return dict(zip(moving, lasts, strict=False)) | dict(enumerate([*arrays, *sums], carried))


def _items(node: Value, slope: Any) -> list[Any]:
    """The gradient of a node as numbers to be added up: one, or one for each item of an array."""
    if type(node) is not ArrayNode:
        return [slope]
    return [] if is_zero(slope) else list(map(slope.at, range(node.size)))


class Results(NamedTuple):
    carry: Nest
    stacked: Shape  # of what each step gave to stack
    stacks: list[Stored]  # one for each of its parts
    sums: Nest


# A step takes a function that gives its row of an array, and the carry. It returns the next carry,
# what to stack and what to add up.
Step = Callable[[Callable[[Stored], list[Leaf]], Nest], tuple[Nest, Nest, Nest]]


def run_loop(recorder: Recorder, length: int, step: Step, first: Nest = None) -> Results:
    """Trace one step, and record a loop of so many."""
    firsts, shape = flatten(first, "The carry of scan", keep_whole=True)
    kinds = list(map(kind_of, firsts))
    while True:  # a carry that starts as 0 may go on as a float, or as a node
        loop = TracedLoop(recorder, length)
        variables = list(map(loop.variable, kinds))
        path = _all_paths(loop, step, shape, variables, firsts)
        nexts = path.leaves[: len(firsts)]
        wider = [max(a, kind_of(x), key=KINDS.index) for a, x in zip(kinds, nexts, strict=True)]
        if wider == kinds:
            break
        kinds = wider

    _, stacked, summed = path.shape.children
    loop.carries = list(map(Carry, variables, firsts, nexts))
    leaves, parts = iter(path.leaves[len(firsts) :]), list(parts_of(stacked))
    loop.writes = [
        Write([next(leaves) for _ in range(p.size)], range(length), length) for p in parts
    ]
    conditions = recorder.builder.negate(path.guard), path.fault, path.domain_error
    loop.sums = [*leaves, *(make_tracer(BoolTracer, recorder, ref) for ref in conditions)]
    lasts, arrays, (*sums, misses, faults, spoils) = loop.run()

    recorder.require(recorder.ref(misses == 0))
    recorder.redo_unless(faults == 0)
    if (running := mode.transform.get()) and path.domain_error != ZERO:
        running.spoiled |= spoils != 0
    return Results(build(shape, lasts), stacked, arrays, build(summed, sums))


def _all_paths(
    loop: TracedLoop, step: Step, shape: Shape, variables: list[Any], firsts: list[Any]
) -> Path:
    """Follow the first step. If that asks branches, run the loop to find those that differ."""
    recorder, body = loop.recorder, Body(loop.recorder)
    samples, own = recorder.samples, [loop.index.ref, *(x.ref for x in variables)]

    def call() -> Any:
        results = step(lambda array: loop.row(array, range(loop.length)), build(shape, variables))
        return shaped_like(shape, results[0]), *results[1:]

    samples.assign({own[0]: 0.0}, loop.group)
    samples.aliases |= dict(zip(own[1:], map(recorder.ref, firsts), strict=True))
    body.add(body.follow(call))
    while body.covered != ONE:
        merged = body.merged()
        loop.carries = list(map(Carry, variables, firsts, merged.leaves))
        learnt = False
        for numbers in _steps_missed(loop, merged):
            samples.assign(dict(zip(own, numbers, strict=True)), loop.group)
            if not samples(body.covered):
                if body.is_full:
                    raise Uncompilable(body.complaint())
                learnt |= body.add(body.follow(call))
        if not learnt:
            break
    recorder.branches += body.paths[-1].branches
    return body.merged()


def shaped_like(shape: Shape, carry: Any) -> Any:
    """The next carry, as the first one was built."""
    leaves, found = flatten(_in_order(shape, carry), "The carry of scan", keep_whole=True)
    if found != shape:
        raise Uncompilable(
            "The carry of this scan changes its shape, or its kind of container, so the loop runs "
            "in Python. Return the carry in the form of `init`."
        )
    return build(shape, leaves)


def _in_order(shape: Shape, nest: Any) -> Any:
    """The nest, with the keys of each dict in the order that the shape has them."""
    if shape.is_dict and isinstance(nest, dict) and set(nest) == set(shape.keys):
        return container(shape, list(map(_in_order, shape.children, map(nest.get, shape.keys))))
    if (
        type(nest) is shape.kind
        and isinstance(nest, list | tuple)
        and len(nest) == len(shape.children)
    ):
        return container(shape, list(map(_in_order, shape.children, nest)))
    return nest


def _steps_missed(loop: TracedLoop, path: Path) -> Iterable[Sequence[float]]:
    """The index and the carry at steps that no path covers: the first such, or some of all."""
    builder, samples, length = loop.recorder.builder, loop.recorder.samples, loop.length
    probe, missed = loop.open_form(), builder.negate(path.guard)
    if not probe.carries:
        (flags,) = builder.loop(probe, [("array", (missed,), Rows(1, range(length), length))])
        return [[i] for i in spread_out(samples.array(flags, length).nonzero()[0])]
    # The carry stands still from the first step that is missed, and a counter with it.
    count, stop = builder.append("parameter", loop.group), builder.either(missed, path.fault)
    stop = builder.either(
        builder.either(stop, path.domain_error), builder.add("lt", count, probe.index)
    )
    moving = [(count, ZERO, builder.add("add", count, ONE)), *probe.carries]
    carries = [(x, first, builder.choose(stop, x, following)) for x, first, following in moving]
    frozen = OpenLoop(length, probe.index, False, carries, probe.reads)
    numbers = list(map(samples, builder.loop(frozen, [("last", x) for x, _, _ in carries])))
    return [numbers] if numbers[0] < length else []
