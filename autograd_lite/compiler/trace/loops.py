"""A loop in the graph, and the loops that are its derivatives.

A loop is one node, whose inputs are all the nodes that it uses and whose parts are its results.
Its body is an ordinary graph over variables of its own, so the ordinary sweeps differentiate it.
An array is one node too, whose parts are its items.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...core.operations.operation import Operation
from ...core.support.mode import clock
from ...core.support.numbers import is_zero
from ...core.value import Value
from ...transforms.symbolic import history
from ..ir.builder import ZERO, Key, OpenLoop
from ..ir.program import Pack, Ref, Rows
from .tracers import FloatTracer, IntTracer, Recorder, ValueTracer, kind_of, make_tracer


def _structural(name: str) -> Operation:
    def no_rule(*_: Any) -> None:
        raise TypeError(f"A compiled {name} has no rule of its own.")

    return Operation(name, no_rule, no_rule, arity=None)


LOOP, PACK, PART = map(_structural, ("loop", "pack", "part"))


class LoopNode(ValueTracer):
    __slots__ = ("loop",)
    loop: TracedLoop


class ArrayNode(ValueTracer):
    __slots__ = ("rows", "width")
    rows: int
    width: int


class Stored(NamedTuple):
    """An array in the program's memory. It has a node if its items are `ValueTracer`."""

    recorder: Recorder
    ref: Ref
    rows: int
    width: int
    kind: type = FloatTracer
    node: Any = None

    def at(self, place: int) -> Any:
        recorder = self.recorder
        ref = recorder.builder.add("load", self.ref, recorder.builder.constant(float(place)))
        recorder.count(1)
        if self.node is None or recorder.numbers_only:
            return make_tracer(
                FloatTracer if self.kind is ValueTracer else self.kind, recorder, ref
            )
        return recorder.node(PART, (self.node,), ref, (place,))

    def with_node(self, op: Operation, inputs: Sequence[Any], places: Sequence[int]) -> Stored:
        node = self.recorder.node(op, inputs, self.ref, places, ArrayNode)
        node.rows, node.width = self.rows, self.width
        return self._replace(kind=ValueTracer, node=node)


def pack(recorder: Recorder, items: Mapping[int, Any], rows: int, width: int) -> Stored:
    """An array of zeros, but for these items."""
    places, values = tuple(items), list(items.values())
    recorder.count(len(values))
    ref = recorder.builder.add(
        "pack", *map(recorder.ref, values), detail=Pack(rows * width, places)
    )
    stored = Stored(recorder, ref, rows, width, kind_of(*values))
    if stored.kind is not ValueTracer:
        return stored
    return (
        stored._replace(kind=FloatTracer)
        if recorder.numbers_only
        else stored.with_node(PACK, values, places)
    )


class Carry(NamedTuple):
    variable: Any
    first: Any
    next: Any


class Read(NamedTuple):
    variables: list[Any]
    array: Stored
    places: range


class Write(NamedTuple):
    results: Sequence[Any]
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
            if (
                read.array.ref == array.ref
                and read.array.node is array.node
                and read.places == places
            ):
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
            keys.append(
                ("array", tuple(map(recorder.ref, results)), Rows(len(results), places, rows))
            )
        keys += [("sum", recorder.ref(term)) for term in self.sums]
        kinds = [kind_of(carry.variable) for carry in self.carries]
        kinds += [kind_of(*write.results) for write in self.writes]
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
                found: Any = (
                    array.with_node(PART, (node,), (place,)) if kind is ValueTracer else array
                )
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
            varies = builder.groups(self.recorder.ref(node)) & bound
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
            is_given = place in given
            seeds += (
                back.row(given[place], write.places) if is_given else [0.0] * len(write.results)
            )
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
            items = {k: next(totals) for k in range(len(terms[i]))}
            found[i] = (
                pack(self.recorder, items, x.rows, x.width) if type(x) is ArrayNode else items[0]
            )
        return found

    def push(self, given: Mapping[int, Any], sweeps: MakeSweeps) -> dict[int, Any]:
        """The tangents of the results, from those of the inputs: the same steps, with tangents."""
        twin, carried = TracedLoop(self.recorder, self.length, self), len(self.carries)
        moving = {i: c for i, c in enumerate(self.carries) if type(c.variable) is ValueTracer}
        pairs = [(carry.variable, twin.variable(ValueTracer)) for carry in moving.values()]
        for i, read in enumerate(self.reads, carried):
            if i in given:
                pairs += zip(read.variables, twin.row(given[i], read.places), strict=True)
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
    return [] if is_zero(slope) else list(map(slope.at, range(node.rows * node.width)))


def item_by_item(f: Callable[..., Any], arrays: Sequence[Stored]) -> Stored:
    """`f` of each item of some arrays of one shape."""
    rows = range(arrays[0].rows)
    loop = TracedLoop(arrays[0].recorder, len(rows))
    results = list(map(f, *(loop.row(array, rows) for array in arrays)))
    loop.writes = [Write(results, rows, len(rows))]
    return loop.run()[1][0]
