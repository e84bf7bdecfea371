"""The graph: each node records its incoming edges, and each edge its local derivative."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

from .operations.operation import Operation
from .shortcuts import Connected
from .support.lists import NodeList

creation_order = attrgetter("order")


class Edge(NamedTuple):
    """One input of a node, and the node's partial derivative by it."""

    source: Any
    local: float
    blocked: bool = False  # nothing flows here, whatever lies on either side; see `blocked` below


class Node(Connected):
    """A number, and how it came about.

    op       The operation that made it. A leaf has none.
    inputs   What that operation was given: other nodes and plain numbers.
    slopes   The derivative of this node by each of those inputs: an edge's `local`.
    born     A tick of the clock. A node is always younger than its inputs.

    `connect(inputs, slopes)` stores those two. `Connected` only packs them tightly.
    """

    __slots__ = ("change", "grad", "label", "number", "op", "order", "place")

    number: float
    grad: float
    label: str | None
    op: Operation | None
    order: int
    # Most nodes have neither of these.
    place: Any  # in a vector or a matrix
    change: tuple[int, float]  # when the number was last replaced, and what it was

    @property
    def edges(self) -> list[Edge]:
        """The incoming edges, in operand order. A plain number has none."""
        if self.op is None:
            return []
        inputs, slopes = self.inputs, self.slopes
        blocks = blocked(self.op, inputs, slopes)
        return [
            Edge(source, slope, block)
            for source, slope, block in zip(inputs, slopes, blocks, strict=True)
            if isinstance(source, Node)
        ]

    def ancestry(self, since: int = 0) -> list[Self]:
        """This node and all that it depends on, oldest first.

        A node that was born before `since` is listed, but not what lies behind it.
        """
        found: dict[Any, None] = {}  # unlike a set, it stays nearly in order, which sorts fast
        waiting: list[Any] = [self]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Node) and node not in found:
                found[node] = None
                if node.order >= since:
                    waiting += node.inputs
        return NodeList(sorted(found, key=creation_order))


def blocked(op: Operation, inputs: Sequence[Any], slopes: Sequence[Any]) -> Sequence[Any]:
    """For each input, whether its path is cut: by a gate that is off, or a factor of plain 0.

    The factors are what each input is multiplied by, as the b in a·b is for a.
    A slope of 0 would do the same, but for one case: 0 × ∞ is NaN, where a cut path gives 0.
    """
    if op.gate:
        return [slope == 0 for slope in slopes]
    if op.factors:
        return [not isinstance(factor, Node) and factor == 0 for factor in op.factors(*inputs)]
    return [False] * len(inputs)
