"""The pass as one works it on paper, to be run again with other numbers or with a mistake in it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..chain.graph.graph import Graph
from ..core.operations.operation import Operation
from ..core.value import Value
from .questions import Question

Edges = list[tuple[Any, Any]]  # each input of an operation, with the slope by it


class Mistake(NamedTuple):
    """What to do wrong in a backward pass."""

    edges: Mapping[Value, Edges] = {}  # in place of these operations' own
    missed: Collection[tuple[Value, Value]] = ()  # links (box, source) whose share is forgotten
    added: Collection[Value] = ()  # boxes whose edges are added to the gradient, not multiplied


class Arithmetic:
    """How each step is worked out: here exactly, with NaN outside an operation's domain."""

    def given(self, number: float) -> Any:
        return number

    def written(self, number: Any) -> Any:
        """The result of a step, as it is put on paper."""
        return number

    def step(self, op: Operation, inputs: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
        """An operation's value and slopes."""
        try:
            out = op.value(*inputs)
        except (ArithmeticError, ValueError):
            return math.nan, [math.nan] * len(inputs)
        return out, op.partials(*inputs, out)


EXACT, NO_MISTAKE = Arithmetic(), Mistake()


class Working:
    """The forward pass, ready to go backwards.

    It goes on from any number that is in `theirs`, and takes `edges` in place of those it finds.
    """

    def __init__(
        self,
        graph: Graph,
        asked: Sequence[Question],
        theirs: Mapping[Question, float] | None = None,
        arithmetic: Arithmetic = EXACT,
        edges: Mapping[Value, Edges] | None = None,
    ) -> None:
        self.graph, self.asked, self.theirs = graph, asked, theirs or {}
        self._written = arithmetic.written
        self.numbers: dict[Value, Any] = {}
        self.edges: dict[Value, Edges] = {}
        self._computed: dict[Value, Any] = {}
        for node in graph.everything:
            self._forward(node, arithmetic)
        self.edges.update(edges or {})
        useful = graph.between(q.start for q in asked if q.kind != "value")
        self.boxes = [box for box in reversed(graph.nodes) if box in useful and box.op]
        self._members = {box: graph.members(box) for box in self.boxes}
        self._links = {box: self._links_of(box, NO_MISTAKE) for box in self.boxes}

    def _forward(self, node: Value, arithmetic: Arithmetic) -> None:
        if node.op is None:
            number = arithmetic.given(self.graph.numbers[node])
        else:
            inputs = [self.number(x) for x in node.inputs]
            number, slopes = arithmetic.step(node.op, inputs)
            if (own := self.theirs.get(Question("value", node))) is not None:
                slopes = textbook_slopes(node.op, inputs, own, slopes)
            self.edges[node] = list(zip(node.inputs, slopes, strict=True))
        self._computed[node] = number
        self.numbers[node] = self.theirs.get(Question("value", node), number)

    def number(self, x: Value | float) -> Any:
        return self.numbers[x] if isinstance(x, Value) else x

    def _links_of(self, box: Value, mistake: Mistake) -> dict[Value, Any]:
        """∂box/∂source for each of its sources: the chain rule inside the box."""
        slopes: dict[Value, Any] = {box: 1.0}
        for member in self._members[box]:
            upstream = slopes.pop(member, 0.0)
            for source, slope in mistake.edges.get(member, self.edges[member]):
                if isinstance(source, Value):
                    self._add(slopes, source, _times(upstream, slope))
        return slopes

    def _add(self, sums: dict[Value, Any], node: Value, term: Any) -> None:
        term = self._written(term)
        sums[node] = self._written(sums[node] + term) if node in sums else term

    def backward(self, mistake: Mistake = NO_MISTAKE) -> tuple[dict[Value, Any], dict[Value, Any]]:
        """Each box's gradient, and its links."""
        root, theirs = self.graph.root, self.theirs
        grads: dict[Value, Any] = {root: 1.0}
        links = dict(self._links)
        for box in self.boxes:
            if not mistake.edges.keys().isdisjoint(self._members[box]):
                links[box] = self._links_of(box, mistake)
            upstream = grads.get(box, 0.0)
            if theirs:
                upstream = theirs.get(Question("grad", box), upstream)
            for source, slope in links[box].items():
                if theirs:
                    slope = theirs.get(Question("edge", box, source), slope)
                if box in mistake.added and box is not root:
                    self._add(grads, source, upstream + slope)
                elif (box, source) not in mistake.missed:
                    self._add(grads, source, _times(upstream, slope))
        return grads, links

    def answers(self, mistake: Mistake = NO_MISTAKE) -> dict[Question, Any]:
        """What each question comes to, from the numbers before it."""
        grads, links = self.backward(mistake)
        found = {}
        for question in self.asked:
            if question.kind == "edge":
                found[question] = links[question.node].get(question.source, 0.0)
            else:
                numbers = self._computed if question.kind == "value" else grads
                found[question] = numbers.get(question.node, 0.0)
        return found


def textbook_slopes(
    op: Operation, inputs: Sequence[Any], out: float, exact: Sequence[Any]
) -> Sequence[Any]:
    """The slopes from the result as it was written down, as in a(1 − a)."""
    try:
        return [float(slope) for slope in op.shown(*inputs, out)]
    except (ArithmeticError, ValueError, TypeError):  # the textbook's form fails here
        return exact


def _times(a: Any, b: Any) -> Any:
    """A product. An off gate stops even ∞, and multiplying by 1 is no step."""
    for factor, other in (a, b), (b, a):
        if isinstance(factor, float) and factor in (0, 1):
            return other if factor else 0.0
    return a * b
