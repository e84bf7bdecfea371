"""What can be asked of a graph: a node's value, an edge, a node's gradient."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from ..chain.formulas.notation import Notation
from ..chain.graph import reasons
from ..chain.graph.boxes import Link
from ..chain.graph.graph import Graph
from ..core.value import Value


class Question(NamedTuple):
    kind: Literal["value", "edge", "grad"]
    node: Value
    source: Value | None = None  # of an edge

    @property
    def start(self) -> Value:
        """The node that a derivative is taken by."""
        return self.node if self.source is None else self.source

    def links(self, graph: Graph) -> list[Link]:
        """The links that an edge adds up. There are two in x * x."""
        return [link for link in graph.links[self.node] if link.source is self.source]

    def right(self, graph: Graph) -> float:
        if self.kind == "value":
            return graph.numbers[self.node]
        if self.kind == "grad":
            return graph.grads.get(self.node, 0.0)
        return sum((link.local for link in self.links(graph) if not link.blocked), 0.0)

    def title(self, graph: Graph) -> str:
        return "the edge " * (self.kind == "edge") + self.name(graph)

    def name(self, graph: Graph) -> str:
        """ŷ, ∂ŷ/∂a or ∂J/∂w."""
        write = Notation()
        if self.kind == "value":
            return str(graph.name(self.node))
        if self.source is None:
            return graph.gradient_name(self.node, write)
        link, *twins = self.links(graph)
        if not twins:
            return reasons.link_name(graph, link, write)
        whole = write.derivative(graph.name(self.node), graph.name(self.source))
        return whole + write.remark("direct") * graph.is_direct(link)


def pose(
    root: Value, values: Iterable[Any], edges: Iterable[Any], grads: Iterable[Any], fold: bool
) -> tuple[Graph, list[Question]]:
    """The graph behind `root`, and a question for each key, in the order given."""
    for key in edges:
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError(f"The key of an edge is the pair (node, source), not {key!r}.")
    graph = Graph(root, fold, keep=[*values, *grads, *(node for key in edges for node in key)])
    asked = [
        *(Question("value", _box(graph, key)) for key in values),
        *(Question("edge", _box(graph, node), _box(graph, source)) for node, source in edges),
        *(Question("grad", _box(graph, key)) for key in grads),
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
    return graph, asked


def working_order(question: Question) -> tuple[int, int, bool]:
    """Values go forwards. Then, from the root back, come each node's gradient and its edges."""
    if question.kind == "value":
        return 0, question.node.order, False
    return 1, -question.node.order, question.kind == "edge"


def _box(graph: Graph, key: Any) -> Value:
    node = graph.resolve(key)
    if node not in graph.links:
        raise ValueError(f"{node!r} is not in the graph behind the root.")
    return node
