"""The forward and backward pass as it is worked on paper.

It runs on floats or on ranges of numbers, can go on from a student's own answers, and can be given
a mistake to make.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from ..core import rules
from ..core.operations.operation import Operation
from ..core.value import Value
from .questions import Exercise, Question

LINEAR = (rules.add, rules.total, rules.sub, rules.neg, rules.identity, rules.mul, rules.dot)

N = TypeVar("N")  # a float or a range
Edges = Sequence[tuple[Value | float, N]]  # each input of an operation, with its local derivative


class Step(NamedTuple):
    """How a node is worked out."""

    op: Operation
    inputs: Sequence[Value | float]


class Changes(NamedTuple):
    """What a backward pass does wrong."""

    edges: Mapping[Value, Edges[float]] = {}  # in place of these nodes' own
    missed: Collection[tuple[Value, Value]] = ()  # links (box, source) that contribute nothing
    added: Collection[Value] = ()  # nodes whose local derivatives are added, not multiplied


class Arithmetic(Protocol[N]):
    """The kind of number that a calculation runs on."""

    def given(self, number: float) -> N: ...
    def plus(self, a: N, b: N) -> N: ...
    def times(self, a: N, b: N) -> N: ...
    def step(
        self, op: Operation, inputs: Sequence[N], written: N | None = None
    ) -> tuple[N, Sequence[N]]:
        """Return an operation's result and local derivatives. These use any `written` result."""


class Exact:
    """Arithmetic on floats, with NaN outside an operation's domain."""

    def given(self, number: float) -> float:
        return number

    def plus(self, a: float, b: float) -> float:
        return a + b

    def times(self, a: float, b: float) -> float:
        return a * b if a and b else 0.0  # a gate that is off stops even ∞

    def step(
        self, op: Operation, inputs: Sequence[float], written: float | None = None
    ) -> tuple[float, Sequence[float]]:
        try:
            out = op.value(*inputs)
        except (ArithmeticError, ValueError):
            return math.nan, [math.nan] * len(inputs)
        try:
            if written is not None:  # the textbook's form, such as a(1 − a)
                return out, list(map(float, op.shown(*inputs, written)))
        except (ArithmeticError, ValueError):
            pass
        return out, op.partials(*inputs, out)


EXACT, NO_CHANGES = Exact(), Changes()


class Calculation(Generic[N]):
    """The forward pass, ready to go backwards.

    steps   stand in for these nodes' own operations
    known   numbers that later steps use in place of the ones that were worked out
    """

    def __init__(
        self,
        exercise: Exercise,
        arithmetic: Arithmetic[N],
        steps: Mapping[Value, Step],
        known: Mapping[Question, N],
    ) -> None:
        self.exercise, self.known = exercise, known
        self._graph, self._arithmetic, self._steps = exercise.graph, arithmetic, steps
        self.numbers: dict[Value, N] = {}
        self.edges: dict[Value, Edges[N]] = {}
        self._results: dict[Value, N] = {}  # before `known` replaces any
        values = {q.node: number for q, number in known.items() if q.kind == "value"}
        self._grads = {q.node: number for q, number in known.items() if q.kind == "grad"}
        self._links = {q: number for q, number in known.items() if q.kind == "edge"}
        # The nodes whose gradients some answer needs.
        self.live = {question.start for question in exercise.asked if question.kind != "value"}
        for node in self._graph.everything:
            self._results[node] = self._forward(node, values.get(node))
            self.numbers[node] = values.get(node, self._results[node])
            if not self.live.isdisjoint(node.inputs):
                self.live.add(node)
        self._backwards = [node for node in reversed(self.edges) if node in self.live]

    def _forward(self, node: Value, written: N | None) -> N:
        arithmetic = self._arithmetic
        if node.op is None:
            return arithmetic.given(self._graph.numbers[node])
        op, inputs = self._steps.get(node) or (node.op, node.inputs)
        numbers = [self.numbers[x] if isinstance(x, Value) else arithmetic.given(x) for x in inputs]
        result, derivatives = arithmetic.step(op, numbers, written)
        self.edges[node] = list(zip(inputs, derivatives, strict=True))
        return result

    def redone(self, steps: Mapping[Value, Step], known: Mapping[Question, N]) -> "Calculation[N]":
        """Return this calculation with more steps and numbers replaced."""
        steps, known = {**self._steps, **steps}, {**self.known, **known}
        return Calculation(self.exercise, self._arithmetic, steps, known)

    def gradients(self, changes: Changes = NO_CHANGES, box: Value | None = None) -> dict[Value, N]:
        """Return each live node's gradient, as it follows from the numbers before it.

        With `box`, return instead that box's derivatives, by the chain rule inside it.
        """
        arithmetic, graph = self._arithmetic, self._graph
        grads = {graph.root if box is None else box: arithmetic.given(1.0)}
        known, links = (self._grads, self._links) if box is None else ({}, {})
        for node in self._backwards if box is None else graph.members(box):
            if (upstream := known.get(node, grads.get(node))) is None:
                continue
            edges = self.edges[node]
            if node in changes.edges:
                edges = [(x, arithmetic.given(local)) for x, local in changes.edges[node]]
            if links or changes.missed:  # these join boxes, and not single operations
                own = graph.box_of(node)
                edges = [edge for edge in edges if ("edge", own, edge[0]) not in links]
                edges += [(q.start, local) for q, local in links.items() if q.node is node]
                edges = [edge for edge in edges if (own, edge[0]) not in changes.missed]
            combine = arithmetic.plus if node in changes.added else arithmetic.times
            for x, local in edges:
                if isinstance(x, Value) and x in self.live:
                    term = combine(upstream, local)
                    grads[x] = arithmetic.plus(grads[x], term) if x in grads else term
        return grads

    def answers(self, changes: Changes = NO_CHANGES) -> dict[Question, N]:
        """Return each answer, as it follows from the numbers before it."""
        grads, zero = self.gradients(changes), self._arithmetic.given(0.0)
        answers = {}
        for question in self.exercise.asked:
            found = self._results if question.kind == "value" else grads
            if question.kind == "edge":
                found = self.gradients(Changes(changes.edges), box=question.node)
            answers[question] = found.get(question.start, zero)
        return answers
