"""Many weighted sums at once, for layers and matrix products."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain
from operator import add, mul
from typing import Any

from ..rules import dot
from ..value import Value, blank
from .mode import clock
from .seam import tracers

Vectors = Sequence[Sequence[Any]]


def weighted_sums(
    rows: Vectors, columns: Vectors, biases: Sequence[Any] | None = None
) -> list[Any]:
    """Return `dot(*row, *column, bias)` for each row and then each column, all of one length.

    The nodes are those that `apply` would make, but each vector's numbers are read only once.
    """
    biases = [0.0] * len(rows) if biases is None else biases
    vectors = [*rows, *columns]
    if len(lengths := set(map(len, vectors))) > 1:
        raise ValueError(f"Each input needs one weight, but the lengths are {sorted(lengths)}.")
    numbers = _numbers([*vectors, biases]) if _makes_nodes(rows, columns) else None
    if numbers is None:
        return [dot(*row, *xs, b) for row, b in zip(rows, biases, strict=True) for xs in columns]
    nodes, sides = [], list(zip(columns, numbers[len(rows) : -1], strict=True))
    for row, weights, bias, offset in zip(rows, numbers, biases, numbers[-1], strict=False):
        for column, xs in sides:
            node = blank(Value)
            node.number = reduce(add, map(mul, weights, xs), 0.0) + offset
            node.inputs, node.slopes = (*row, *column, bias), (*xs, *weights, 1.0)
            node.op, node.order, node.grad, node.label = dot, next(clock), 0.0, None
            nodes.append(node)
    return nodes


def _makes_nodes(rows: Vectors, columns: Vectors) -> bool:
    return not tracers and Value in map(type, chain(*rows[:1], *columns[:1]))


def _numbers(vectors: Vectors) -> list[list[float]] | None:
    """The numbers of these vectors, or None if one holds more than floats and nodes."""
    try:
        return [[x if type(x) is float else x.number for x in vector] for vector in vectors]
    except AttributeError:
        return None
