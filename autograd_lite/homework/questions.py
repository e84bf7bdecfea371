"""What can be asked of a graph: a node's value, an edge, a node's gradient."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from ..chain.formulas.notation import Notation
from ..chain.graph.boxes import Link
from ..chain.graph.graph import Graph, NodeOrLabel
from ..core.value import Value

ZERO = 1e-12  # a smaller number, such as sin π, is 0 but for the floats' own rounding


class Question(NamedTuple):
    """A node's value, the local derivative ∂node/∂source on an edge, or a node's gradient."""

    kind: Literal["value", "edge", "grad"]
    node: Value
    source: Value | None = None  # of an edge

    @property
    def start(self) -> Value:
        """The node that a derivative is taken by."""
        return self.node if self.source is None else self.source

    def links(self, graph: Graph) -> list[Link]:
        """Return the links that an edge adds up. There are two in x * x."""
        return [link for link in graph.links[self.node] if link.source is self.source]

    def right(self, graph: Graph) -> float:
        """Return the exact answer."""
        if self.kind == "value":
            return graph.numbers[self.node]
        if self.kind == "grad":
            return graph.grads.get(self.node, 0.0)
        return sum((link.local for link in self.links(graph) if not link.blocked), 0.0)

    def name(self, graph: Graph) -> str:
        """Return ŷ, ∂ŷ/∂a or ∂J/∂w. Stored tables of answers have these as their headings."""
        write = Notation()
        if self.kind == "value":
            return str(graph.name(self.node))
        if self.source is None:
            return graph.gradient_name(self.node, write)
        whole = write.derivative(graph.name(self.node), graph.name(self.source))
        return whole + write.remark("direct") * graph.is_direct(self.links(graph)[0])


class Exercise(NamedTuple):
    """A graph, and the questions that are asked of it."""

    graph: Graph
    asked: Sequence[Question]

    @property
    def givens(self) -> list[float]:
        """The leaves' numbers, which a sheet shows."""
        return [number for node, number in self.graph.numbers.items() if node.op is None]

    @property
    def answers(self) -> list[float]:
        return [question.right(self.graph) for question in self.asked]


def pose(
    root: Value,
    values: Collection[NodeOrLabel],
    edges: Collection[tuple[NodeOrLabel, NodeOrLabel]],
    grads: Collection[NodeOrLabel],
    fold: bool,
) -> Exercise:
    """Return the graph behind `root`, with a question for each key, in the order given.

    Among the values and the gradients, the label of a group asks for each of its entries.
    """
    for key in edges:
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError(f"The key of an edge is the pair (node, source), not {key!r}.")
    graph = Graph(root, fold, keep=[*values, *grads, *(node for key in edges for node in key)])
    asked = [
        *(Question("value", _box(graph, node)) for node in graph.resolve_all([*values])),
        *(Question("edge", _box(graph, node), _box(graph, source)) for node, source in edges),
        *(Question("grad", _box(graph, node)) for node in graph.resolve_all([*grads])),
    ]
    seen = set()
    for question in asked:
        if question.source is not None and not question.links(graph):
            raise ValueError(
                f"No edge leads from {graph.name(question.source)} to {graph.name(question.node)}. "
                "The key of ∂node/∂source is (node, source), for neighbours in the drawing."
            )
        if question in seen:
            raise ValueError(f"{question.name(graph)} is given twice. Keep one of its keys.")
        seen.add(question)
    return Exercise(graph, asked)


def in_working_order(exercise: Exercise) -> list[Question]:
    """Return the questions in the order in which one works them out.

    Values go forwards. Then, from the root back, come each node's gradient, its edges, and the
    gradients of the leaves that it completes, with a bias before the weights.
    """

    def turn(question: Question) -> tuple[int, ...]:
        node, uses = question.node, exercise.graph.uses[question.node]
        if question.kind == "value":
            return 0, node.order
        if node.op or not uses:
            return 1, -node.order, question.kind == "edge"
        return 1, -uses[0].node.order, 2, uses[0].local != 1, -node.order

    return sorted(exercise.asked, key=turn)


def _box(graph: Graph, key: NodeOrLabel) -> Value:
    node = graph.resolve(key)
    if node not in graph.links:
        raise ValueError(f"{node!r} is not in the graph behind the root.")
    return node
