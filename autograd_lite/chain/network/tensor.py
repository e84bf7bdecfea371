"""A vector or a matrix of boxes, and a layer made of those."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ...core.support.groups import Group
from ...core.value import Value
from ..formulas.matrices import ABSENT, Matrix, Shape
from ..formulas.names import Name
from ..formulas.terms import Derivative, Symbol, Vector
from ..graph.graph import Graph
from ..graph.neurons import Neuron, Scalar


@dataclass(eq=False)
class Tensor:
    """A lone box (1×1), a vector (a column), a matrix, or a batch with a column for each example.

    nodes   its entries, row by row. A user's group may hold plain numbers, and `ABSENT` for an
            entry that is not in the graph
    delta   what its gradient is called, if it is the weighted sum of a layer
    """

    graph: Graph = field(repr=False)
    name: Name
    nodes: list[Scalar]
    shape: Shape
    group: Group | None = None
    is_batch: bool = False
    delta: Name | None = None

    @cached_property
    def boxes(self) -> list[Value]:
        """The entries that are nodes of the graph."""
        return [node for node in self.nodes if isinstance(node, Value)]

    @property
    def is_lone(self) -> bool:
        return len(self.nodes) == 1

    @cached_property
    def is_computed(self) -> bool:
        return any(node.op for node in self.boxes)

    def column(self, j: int) -> list[Scalar]:
        return self.nodes[j :: self.shape[1]]

    # ---- Numbers

    @property
    def values(self) -> Matrix:
        numbers, nodes, width = self.graph.numbers, self.nodes, self.shape[1]

        def entry(i: int, j: int) -> float:
            node = nodes[i * width + j]
            return numbers[node] if isinstance(node, Value) else node

        return Matrix(*self.shape, entry)

    @property
    def gradients(self) -> Matrix:
        return self.by_node(lambda node: self.graph.grads.get(node, 0.0))

    def by_node(self, derivative: Callable[[Value], float]) -> Matrix:
        """Return a derivative by each entry: 0 for one that is not in the graph, `ABSENT` for a
        plain number."""
        constants = self.group.constants if self.group else {}

        def entry(i: int, j: int) -> float:
            node = self.nodes[position := i * self.shape[1] + j]
            if isinstance(node, Value):
                return derivative(node)
            return 0.0 if node is ABSENT and position not in constants else ABSENT

        return Matrix(*self.shape, entry)

    # ---- Symbols

    @property
    def symbol(self) -> Symbol:
        return self._symbol(self.name, self.values)

    @property
    def derivative(self) -> Derivative:
        """∂J/∂a, which has the shape of a."""
        return Derivative(self.graph.symbol(self.graph.root), self.symbol, self.gradients)

    @property
    def upstream(self) -> Symbol | Derivative:
        """The gradient as other equations use it: δ if it has that name, and otherwise ∂J/∂a."""
        return self._symbol(self.delta, self.gradients) if self.delta else self.derivative

    def _symbol(self, name: Name, numbers: Matrix) -> Symbol:
        return (Symbol if self.is_lone else Vector)(name, None, numbers)

    def entry_name(self, i: int) -> Name:
        """Return the name of row `i`, counted from 0: z₂,₁ for the first of z₂."""
        index = ",".join(filter(None, [self.name.subscript, str(i + 1)]))
        return self.name._replace(subscript=index)


@dataclass(eq=False)
class Layer:
    """z = Wx + b, and a = f(z). In a batch it is used once for each example.

    uses      for each column of z, its neurons
    weights   the tensors that its weights belong to; likewise `bias`
    """

    z: Tensor
    a: Tensor | None
    uses: list[list[Neuron]]
    weights: list[Tensor]
    bias: list[Tensor]
    title: tuple[str | Name, ...] = ()  # words and symbols

    @property
    def output(self) -> Tensor:
        return self.a or self.z

    @property
    def function(self) -> str | None:
        """The name of the activation, if all its neurons have the same."""
        activations = (neuron.activation for neurons in self.uses for neuron in neurons)
        first, *others = {activation.function if activation else None for activation in activations}
        return None if others else first


def index_text(shape: Shape, rows: Iterable[int], columns: Iterable[int]) -> str:
    """Write which rows and columns a part has, counted from 1: [:,1…2], or [{1,3}] of a vector."""

    def text(chosen: list[int], count: int) -> str:
        if chosen == list(range(count)):
            return ":"
        if chosen == list(range(chosen[0], chosen[-1] + 1)):
            return "…".join(dict.fromkeys([str(chosen[0] + 1), str(chosen[-1] + 1)]))
        listed = [str(k + 1) for k in chosen]
        return f"{{{','.join(listed if len(listed) <= 8 else [*listed[:4], '…', listed[-1]])}}}"

    texts = [text(list(rows), shape[0]), text(list(columns), shape[1])]
    return f"[{','.join(texts[: 1 if shape[1] == 1 else 2])}]"
