"""A loop in the graph, and the loops that are its derivatives.

A loop is one node, whose inputs are all the nodes that it uses and whose parts are its results.
Its body is an ordinary graph over variables of its own, so the ordinary sweeps differentiate it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ...arrays.lazy import MOST_UNROLLED
from ...core import rules
from ...core.node import creation_order
from ...core.support import mode
from ...core.support.mode import clock
from ...core.support.numbers import is_zero
from ...core.value import Value
from ...data.nests import Leaf, Nest, Shape, build, parts_of
from ...transforms.symbolic import Symbolic, history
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


Carried: TypeAlias = Leaf  # a number, or a whole array as a `Stored`


Row = Sequence[Carried]  # the items of a row, or else the row as one array


class Carry(NamedTuple):
    variable: Carried
    first: Carried
    next: Carried


class Read(NamedTuple):
    variables: Row
    array: Stored


MakeSweeps = Callable[[Sequence[Leaf], Sequence[Value], int], Symbolic]


def _node_of(x: Carried) -> Leaf:
    return x.node if isinstance(x, Stored) else x


def has_node(x: Carried) -> bool:
    return isinstance(_node_of(x), Value)


def _kind(*xs: Carried) -> type:
    """Return the tracer that can stand for each of these numbers, or for the items of an array."""
    return xs[0].kind if _is_array(xs) else kind_of(*xs)


def _is_array(row: Row) -> bool:
    return bool(row) and isinstance(row[0], Stored)


def _rows(row: Row) -> Rows:
    return Rows(row[0].size, is_array=True) if _is_array(row) else Rows(len(row))


class TracedLoop:
    """Fill in `carries`, `writes` and `sums`, and then `run` it.

    A derivative of a loop is `like` it: it goes over the same rows, with the same variables.
    """

    def __init__(self, recorder: Recorder, length: int, like: TracedLoop | None = None) -> None:
        self.recorder, self.length, self.scope = recorder, length, recorder.builder.new_scope()
        self.since: int = like.since if like else next(clock)
        self.index: Leaf = like.index if like else self.variable(IntTracer)
        self.reads: list[Read] = list(like.reads) if like else []
        self.carries: list[Carry] = []
        self.writes: list[Row] = []
        self.sums: list[Leaf] = []
        self.reverse, recorder.has_loops = False, True
        self._used: list[Value] = []

    def variable(self, kind: type, like: object = None) -> Carried:
        """Return a new input of the body: a number or, if `like` is one, an array of that size."""
        kind = FloatTracer if kind is ValueTracer and self.recorder.numbers_only else kind
        ref = self.recorder.builder.append("parameter", self.scope)
        if isinstance(like, Stored):
            return Stored(self.recorder, ref, like.size, 1, kind).with_node(None, (), ())
        return make_tracer(kind, self.recorder, ref)

    def row(self, array: Stored, is_array: bool = False) -> Row:
        """Return the variables for the row that each step reads: its items, or else one array."""
        for read in self.reads:
            is_same = read.array[1:4] == array[1:4] and read.array.node is array.node
            if is_same and _is_array(read.variables) == is_array:
                return read.variables
        if is_array:
            variables = [self.variable(array.kind, array._replace(rows=1))]
        else:
            variables = [self.variable(array.kind) for _ in range(array.width)]
        for j, x in enumerate(variables):
            where = j, array.width, is_array
            self.recorder.samples.items[x.ref] = array.ref, self.index.ref, *where
        self.reads.append(Read(variables, array))
        return variables

    def ref(self, x: Carried) -> Ref:
        return x.ref if isinstance(x, Stored) else self.recorder.ref(x)

    def open_form(self) -> OpenLoop:
        carries = [(x.ref, self.ref(first), self.ref(then)) for x, first, then in self.carries]
        reads = [
            (tuple(x.ref for x in variables), array.ref, _rows(variables))
            for variables, array in self.reads
        ]
        sizes = {x.ref: x.size for x, _, _ in self.carries if isinstance(x, Stored)}
        return OpenLoop(self.length, self.index.ref, self.reverse, carries, reads, sizes)

    def run(self) -> tuple[list[Carried], list[Stored], list[Leaf]]:
        """Add the loop to the program. Return the last carries, the arrays written and the sums."""
        recorder, given, carried = self.recorder, len(self.writes), len(self.carries)
        variables = [carry.variable for carry in self.carries]
        self.carries = [self._made_safe(carry, variables) for carry in self.carries]
        # A backward loop needs the carries of every step. They are dropped if none comes.
        numbers = [x for x in variables if not isinstance(x, Stored)]
        for row in filter(None, [numbers, *([x] for x in variables if isinstance(x, Stored))]):
            self.writes.append(row)
        self._kept = range(given, len(self.writes))

        keys: list[Key] = [("last", x.ref) for x in variables]
        keys += [("array", tuple(map(self.ref, row)), _rows(row)) for row in self.writes]
        keys += [("sum", recorder.ref(term)) for term in self.sums]
        kinds = [*map(_kind, variables), *(_kind(*row) for row in self.writes)]
        kinds += [ValueTracer if isinstance(term, Value) else FloatTracer for term in self.sums]
        if recorder.numbers_only:
            kinds = [FloatTracer if kind is ValueTracer else kind for kind in kinds]
        refs = recorder.builder.loop(loop := self.open_form(), keys)
        instruction = recorder.builder.code[refs[0]][1][0]
        node = self._node(loop, instruction) if ValueTracer in kinds else None

        def result(place: int, key: Key, kind: type, ref: Ref) -> Carried:
            if key[0] == "array" or (key[0] == "last" and key[1] in loop.sizes):
                rows, width = (
                    (self.length, key[2].width) if key[0] == "array" else (loop.sizes[key[1]], 1)
                )
                return Stored(recorder, ref, rows, width, kind).with_node(PART, (node,), (place,))
            if kind is ValueTracer:
                return recorder.node(PART, (node,), ref, (place,))
            return 0.0 if key == ("sum", ZERO) else make_tracer(kind, recorder, ref)

        found = list(map(result, range(len(keys)), keys, kinds, refs))
        self._arrays = found[carried:][: len(self.writes)]
        return found[:carried], self._arrays[:given], found[carried + len(self.writes) :]

    def _made_safe(self, carry: Carry, variables: Sequence[Carried]) -> Carry:
        """Return the carry with arrays for plain zeros. It copies any other carry's value."""
        if not isinstance(carry.variable, Stored):
            return carry
        first, following = (self._like(x, carry.variable) for x in carry[1:])
        if any(following.ref == x.ref for x in variables if x is not carry.variable):
            following = pack(self.recorder, [following.whole()], following.size)
        return Carry(carry.variable, first, following)

    def _like(self, derivative: Carried, x: Carried) -> Carried:
        is_missing = isinstance(x, Stored) and is_zero(derivative)
        return pack(self.recorder, [], x.size) if is_missing else derivative

    def _outputs(self) -> list[Leaf]:
        written = (x for row in self.writes for x in row)
        return list(map(_node_of, [*(carry.next for carry in self.carries), *written, *self.sums]))

    def _node(self, loop: OpenLoop, ref: Ref) -> LoopNode:
        """Return the loop's node. Its inputs are the first carries, the arrays and the shared."""
        builder, outputs = self.recorder.builder, self._outputs()
        bound, inside, used = builder.bound_by(loop), set[int](), list(outputs)
        for node in history(outputs, self.since):
            # An item has a value for every index, so it cannot be one of the loop's inputs.
            varies = builder.scopes(self.recorder.ref(node)) & bound or type(node) is ItemNode
            if varies or not inside.isdisjoint(map(id, node.inputs)):
                inside.add(id(node))
                used += node.inputs
        shared = {x for x in used if isinstance(x, Value) and id(x) not in inside}
        self._used = sorted(shared, key=creation_order)
        own = [*(carry.first for carry in self.carries), *(read.array for read in self.reads)]
        inputs = [*map(_node_of, own), *self._used]
        node = self.recorder.node(LOOP, inputs, ref, range(len(inputs)), LoopNode)
        node.loop = self
        return node  # type: ignore[no-any-return]

    def pull(
        self, given: Mapping[int, Carried], wanted: set[int], sweeps: MakeSweeps
    ) -> dict[int, Carried]:
        """Return the wanted inputs' gradients, given those of the results: the steps in reverse."""
        back, carried = TracedLoop(self.recorder, self.length, self), len(self.carries)
        back.reverse = bool(carried) and not self.reverse
        back.reads += [Read(self.writes[i], self._arrays[i]) for i in self._kept]
        moving = {i: c.variable for i, c in enumerate(self.carries) if has_node(c.variable)}
        seeds = [
            back.variable(ValueTracer, moving[i]) if i in moving else 0.0 for i in range(carried)
        ]
        for place, row in enumerate(self.writes, carried):
            if place in given:
                seeds += back.row(given[place].in_rows(self.length), _is_array(row))
            else:
                seeds += [0.0] * len(row)
        first_sum = carried + len(self.writes)
        seeds += [given.get(place, 0.0) for place in range(first_sum, first_sum + len(self.sums))]

        rows = {i: read for i, read in enumerate(self.reads, carried) if i in wanted}
        shared = {i: x for i, x in enumerate(self._used, carried + len(self.reads)) if i in wanted}
        # Steps that run one after the other can carry a large array's gradient, and add to it.
        totals = {
            i: back.variable(ValueTracer, Stored.of(x))
            for i, x in shared.items()
            if carried and type(x) is ArrayNode and x.size > MOST_UNROLLED
        }
        own = [*moving.values(), *(x for read in rows.values() for x in read.variables)]
        variables = [*map(_node_of, filter(has_node, own)), *shared.values()]
        outputs = [*self._outputs(), *(shared[i] for i in totals)]
        found = sweeps(outputs, variables, self.since).backward([*seeds, *totals.values()])
        gradients = dict(zip(map(id, variables), found, strict=True))

        def gradient(x: Carried) -> Carried:
            return self._like(gradients.get(id(_node_of(x)), 0.0), x)

        back.carries = [Carry(seeds[i], given.get(i, 0.0), gradient(x)) for i, x in moving.items()]
        back.carries += [Carry(x, 0.0, gradient(shared.pop(i))) for i, x in totals.items()]
        back.writes = [list(map(gradient, read.variables)) for read in rows.values()]
        terms = {i: _items(x, gradient(x)) for i, x in shared.items()}
        back.sums = [term for items in terms.values() for term in items]
        lasts, arrays, sums = back.run()
        results, rest = (
            dict(zip([*moving, *totals, *rows], [*lasts, *arrays], strict=True)),
            iter(sums),
        )
        for i, x in shared.items():
            items = [(k, next(rest)) for k in range(len(terms[i]))]
            results[i] = pack(self.recorder, items, x.size) if type(x) is ArrayNode else items[0][1]
        return results

    def push(self, given: Mapping[int, Carried], sweeps: MakeSweeps) -> dict[int, Carried]:
        """Return the results' tangents from the inputs': the same steps, with tangents."""
        twin, carried = TracedLoop(self.recorder, self.length, self), len(self.carries)
        moving = {i: c.variable for i, c in enumerate(self.carries) if has_node(c.variable)}
        pairs = [(x, twin.variable(ValueTracer, x)) for x in moving.values()]
        for i, (row, _) in enumerate(self.reads, carried):
            if i in given:
                tangents = twin.row(given[i].in_rows(self.length), _is_array(row))
                pairs += zip(row, tangents, strict=True)
        shared = enumerate(self._used, carried + len(self.reads))
        pairs += [(x, given[i]) for i, x in shared if i in given]
        pairs = [(_node_of(x), tangent) for x, tangent in pairs if has_node(x)]
        sweep = sweeps(self._outputs(), [x for x, _ in pairs], self.since).forward
        found = sweep([tangent for _, tangent in pairs])

        twin.reverse, rest = self.reverse, iter(found[carried:])
        twin.carries = [
            Carry(t, given.get(i, 0.0), found[i]) for i, (_, t) in zip(moving, pairs, strict=False)
        ]
        twin.carries += self.carries
        twin.writes = [[self._like(next(rest), x) for x in row] for row in self.writes]
        twin.sums = list(rest)
        lasts, arrays, sums = twin.run()
        return dict(zip(moving, lasts, strict=False)) | dict(enumerate([*arrays, *sums], carried))


def _items(node: Value, gradient: Carried) -> list[Leaf]:
    """Return a node's gradient as numbers to add up: one, or one for each item of an array."""
    if type(node) is not ArrayNode:
        return [gradient]
    return [] if is_zero(gradient) else list(map(gradient.at, range(node.size)))


# ---- Tracing a loop from one step


class Outputs(NamedTuple):
    """What a step gives."""

    carries: Sequence[Carried] = ()
    stacked: Nest = None  # numbers, of which each part becomes an array with a row for each step
    rows: Sequence[Stored] = ()  # whole arrays, which are stacked too
    summed: Nest = None


class Results(NamedTuple):
    carries: list[Carried]
    stacks: list[Stored]  # one for each part of what was `stacked`, and then one for each of `rows`
    stacked: Shape
    sums: Nest


Step = Callable[[TracedLoop, list[Carried]], Outputs]


def run_loop(
    recorder: Recorder, length: int, step: Step, firsts: Sequence[Carried] = ()
) -> Results:
    """Trace one step, and record a loop of so many."""
    kinds = list(map(_kind, firsts))
    while True:  # a carry that starts as 0 may go on as a float, or as a node
        loop = TracedLoop(recorder, length)
        with recorder.having(has_carries=bool(firsts)):
            path, rows = _all_paths(loop, step, list(map(loop.variable, kinds, firsts)), firsts)
        pairs = zip(kinds, loop.carries, strict=True)
        wider = [max(kind, _kind(carry.next), key=KINDS.index) for kind, carry in pairs]
        if wider == kinds:
            break
        kinds = wider

    carried, stacked, summed = path.shape.children
    leaves = iter(path.leaves[carried.size :])
    written = [[next(leaves) for _ in range(part.size)] for part in parts_of(stacked)]
    loop.writes = [*written, *([x] for x in rows)]
    conditions = recorder.builder.negate(path.guard), path.fault, path.domain_error
    loop.sums = [*leaves, *(make_tracer(BoolTracer, recorder, ref) for ref in conditions)]
    lasts, arrays, (*sums, misses, faults, domain_errors) = loop.run()

    recorder.require(recorder.ref(misses == 0))
    recorder.redo_unless(faults == 0)
    if (running := mode.transform.get()) and path.domain_error != ZERO:
        running.domain_error |= domain_errors != 0
    return Results(lasts, arrays, stacked, build(summed, sums))


def _all_paths(
    loop: TracedLoop, step: Step, variables: list[Carried], firsts: Sequence[Carried]
) -> tuple[Path, list[Stored]]:
    """Follow the first step. If that branches, run the loop to find the steps that differ.

    This sets the loop's carries, and returns all paths as one, with its whole rows.
    """
    recorder, body = loop.recorder, Body(loop.recorder)
    samples, own = recorder.samples, [loop.index.ref, *(x.ref for x in variables)]
    arrays: dict[Ref, list[Stored]] = {}  # the array carries and the rows, by their path's guard

    def call() -> Nest:
        carries, stacked, rows, summed = step(loop, variables)
        arrays[recorder.guard] = [*(x for x in carries if isinstance(x, Stored)), *rows]
        return [x for x in carries if not isinstance(x, Stored)], stacked, summed

    def merged() -> tuple[Path, list[Stored]]:
        path, found = body.merged(), arrays[body.paths[-1].guard]
        for other in reversed(body.paths[:-1]):
            found = [
                _either(other.guard, *pair) for pair in zip(arrays[other.guard], found, strict=True)
            ]
        numbers, remaining = iter(path.leaves), iter(found)
        nexts = [next(remaining if isinstance(x, Stored) else numbers) for x in variables]
        loop.carries = list(map(Carry, variables, firsts, nexts))
        return path, list(remaining)

    samples.assign({own[0]: 0.0}, loop.scope)
    samples.aliases |= dict(zip(own[1:], map(loop.ref, firsts), strict=True))
    body.add(body.follow(call))
    while body.covered != ONE:
        learnt = False
        for numbers in _steps_missed(loop, merged()[0]):
            samples.assign(dict(zip(own, numbers, strict=True)), loop.scope)
            if not samples(body.covered):
                if body.is_full:
                    raise Uncompilable(body.warning())
                learnt |= body.add(body.follow(call))
        if not learnt:
            break
    recorder.branches += body.paths[-1].branches
    return merged()


def _either(test: Ref, a: Stored, b: Stored) -> Stored:
    (place, x), (_, y), recorder = a.whole(), b.whole(), a.recorder
    chosen = recorder.apply(rules.where, (make_tracer(BoolTracer, recorder, test), x, y))
    return pack(recorder, [(place, chosen)], a.size)


def _steps_missed(loop: TracedLoop, path: Path) -> Iterable[Sequence[float]]:
    """Return the index and the carry at steps that no path covers: the first, or a sample."""
    builder, samples, length = loop.recorder.builder, loop.recorder.samples, loop.length
    probe, missed = loop.open_form(), builder.negate(path.guard)
    if not probe.carries:
        (flags,) = builder.loop(probe, [("array", (missed,), Rows(1))])
        return [[i] for i in spread_out(samples.array(flags, length).nonzero()[0])]
    # The carry stands still from the first step that is missed, and a counter with it.
    count, stop = builder.append("parameter", loop.scope), builder.either(missed, path.fault)
    stop = builder.either(
        builder.either(stop, path.domain_error), builder.add("lt", count, probe.index)
    )
    moving = [(count, ZERO, builder.add("add", count, ONE)), *probe.carries]
    carries = [(x, first, builder.choose(stop, x, following)) for x, first, following in moving]
    frozen = OpenLoop(length, probe.index, False, carries, probe.reads, probe.sizes)
    numbers = list(map(samples, builder.loop(frozen, [("last", x) for x, _, _ in carries])))
    return [numbers] if numbers[0] < length else []
