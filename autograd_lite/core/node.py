"""The graph: each node records its incoming edges, and each edge its local derivative."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

from .operation import Operand, Operation

# A node is always younger than its inputs, so age alone puts any graph in order.
clock = itertools.count()
by_age = attrgetter("born")

# What `_right` holds when an operation has not two inputs.
NO_INPUT = float("nan")
MANY = None


class Edge(NamedTuple):
    """One input of a node, and the node's partial derivative by it."""

    source: Any
    local: float
    blocked: bool = False  # an off gate: nothing flows here, whatever lies on either side


class Node(Operand):
    """A number, with the operation and the inputs that it came from.

    An input is another node or a plain float. Most operations have one or two, which sit in
    `_left` and `_right` with their slopes beside them: tuples would make a large graph a third
    bigger and much slower. With more, the left slots hold a sequence each.
    """

    __slots__ = (
        *("number", "grad", "label", "op", "born", "place", "change"),
        *("_left", "_by_left", "_right", "_by_right"),
    )

    number: float
    grad: float
    label: str | None
    op: Operation | None
    born: int
    place: Any  # in a vector or a matrix; unset on most nodes
    change: tuple[int, float]  # when the number was last replaced, and what it was; likewise
    _left: Any
    _by_left: Any
    _right: Any
    _by_right: Any

    @property
    def inputs(self) -> Sequence[Any]:
        if self.op is None:
            return ()
        if self._right is MANY:
            return self._left  # type: ignore[no-any-return]
        return (self._left,) if self._right is NO_INPUT else (self._left, self._right)

    @property
    def slopes(self) -> Sequence[float]:
        if self.op is None:
            return ()
        if self._right is MANY:
            return self._by_left  # type: ignore[no-any-return]
        return (self._by_left,) if self._right is NO_INPUT else (self._by_left, self._by_right)

    @property
    def edges(self) -> list[Edge]:
        """The incoming edges, in operand order. A plain number has none."""
        if self.op is None:
            return []
        inputs, slopes = self.inputs, self.slopes
        passes = open_edges(self.op, inputs, slopes)
        return [
            Edge(source, slope, not is_open)
            for source, slope, is_open in zip(inputs, slopes, passes, strict=True)
            if type(source) is not float
        ]

    def ancestry(self, since: int = 0) -> list[Self]:
        """This node and all that it depends on, oldest first. The search stops at older nodes."""
        found: dict[Self, None] = {}  # unlike a set, it stays nearly in order, which sorts fast
        waiting: list[Any] = [self]
        while waiting:
            node = waiting.pop()
            if type(node) is not float and node not in found:
                found[node] = None
                if node.born >= since:
                    waiting += node.inputs
        return sorted(found, key=by_age)


def open_edges(
    op: Operation,
    inputs: Sequence[Any],
    slopes: Sequence[Any],
    is_plain: Callable[[Any], bool] = lambda x: type(x) is float,
) -> Sequence[Any]:
    """For each input, whether a gradient can pass. An off gate and a factor of plain 0 stop it."""
    if op.gate:
        return [slope != 0 for slope in slopes]
    if op.factors:
        return [factor != 0 if is_plain(factor) else True for factor in op.factors(*inputs)]
    return (True,) * len(inputs)
