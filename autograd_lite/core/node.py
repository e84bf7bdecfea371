"""The graph: each node records its incoming edges, and each edge its local derivative."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar

from .operations.operation import Operand, Operation
from .support.lists import NodeList

SomeNode = TypeVar("SomeNode", bound="Node")
creation_order = attrgetter("order")


class Edge(NamedTuple):
    """One of a node's `inputs` with one of its `slopes`, as users and the views see them."""

    source: Any
    local: float
    blocked: bool = False  # no gradient passes here; see `is_blocked` below


class Node(Operand):
    """A number, and how it came about."""

    __slots__ = ("change", "grad", "inputs", "label", "number", "op", "order", "place", "slopes")

    number: float
    op: Operation | None  # what made it; a leaf has none
    inputs: Sequence[Any]  # what the operation was given: nodes and plain floats
    slopes: Sequence[float]  # the local derivative by each of those inputs
    order: int  # counts up as nodes are created
    grad: float
    label: str | None
    # Most nodes have neither of these.
    place: Any  # its position in a vector or a matrix
    change: tuple[int, float]  # when its number was last replaced, and what that was

    @property
    def edges(self) -> list[Edge]:
        """The incoming edges, in operand order. A plain number has none."""
        if self.op is None:
            return []
        blocks = blocked(self.op, self.inputs, self.slopes)
        edges = map(Edge, self.inputs, self.slopes, blocks)
        return [edge for edge in edges if isinstance(edge.source, Node)]

    def ancestry(self, since: int = 0) -> list[Self]:
        """This node and all that it depends on, oldest first."""
        return NodeList(topological_order([self], since))


def topological_order(roots: Iterable[SomeNode], since: int = 0) -> list[SomeNode]:
    """List the roots and all that they depend on, with each node after its inputs.

    A node's inputs exist before it does, so sorting by creation order is enough. The search does
    not look behind nodes that were created before `since`.
    """
    found: dict[Any, None] = {}  # unlike a set, it stays nearly in order, which sorts fast
    waiting = list(roots)
    for node in waiting:  # the list grows as we go
        if isinstance(node, Node) and node not in found:
            found[node] = None
            if node.order >= since:
                waiting += node.inputs
    return sorted(found, key=creation_order)


def is_blocked(op: Operation, inputs: Sequence[Any], slopes: Sequence[Any], i: int) -> Any:
    """Whether no gradient passes to input i: a gate is off, or the input is times a plain 0.

    A local derivative of 0 would do the same, but for one case: 0 × ∞ is NaN, where a blocked edge
    gives 0. So relu(√x − 1) has the gradient 0 at x = 0, although √x is infinitely steep there.
    """
    if op.gate:
        return slopes[i] == 0
    factor = op.factor(inputs, i) if op.factor else 1.0
    return not isinstance(factor, Node) and factor == 0


def blocked(op: Operation, inputs: Sequence[Any], slopes: Sequence[Any]) -> list[Any]:
    """Whether each input's edge is blocked."""
    return [is_blocked(op, inputs, slopes, i) for i in range(len(inputs))]
