"""Marking nodes as a vector or a matrix. The graph stays one of scalars: this is for the views."""

import math
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ...data.rows import is_row
from ..operations.operand import Operand, is_number
from ..value import Value
from .lists import NodeList

# A label that has an index already: W1, W_1, W_{1,2}.
_INDEXED = re.compile(r"([^\W\d_])([0-9]+)|(.+)_([0-9]+|[a-z])|(.+)_\{([^{}]+)\}")


class Group:
    """One vector or matrix. Each member's `place` is (this group, its position row by row).

    It holds no nodes, so a group keeps no graph alive.
    """

    __slots__ = ("label", "shape")

    def __init__(self, label: str, shape: tuple[int, ...]) -> None:
        self.label, self.shape = label, shape


def group_of(node: object) -> Group | None:
    place = getattr(node, "place", None)
    return place[0] if place else None


def mark(label: str, nodes: Sequence[Value]) -> None:
    """Record these nodes as a vector, and leave their labels alone."""
    vector = Group(label, (len(nodes),))
    for position, node in enumerate(nodes):
        node.place = vector, position


def group(label: str, nodes: Iterable[Any]) -> Any:
    """Mark a list of nodes as a vector, or a list of lists as a matrix, and return them.

    >>> W = group("W", [[Value(1), Value(2)], [Value(3), Value(4)]])
    >>> W[1][0].label
    'W_{2,1}'

    Only unlabelled nodes get a label. Plain numbers pass through, so the same code runs on floats.
    """
    if not isinstance(label, str) or not label:
        raise TypeError(f'group() takes a label and then the nodes: group("x", xs), not {label!r}.')
    nodes = _kept(nodes)
    if len(nodes) and all(map(is_row, nodes)):
        given = list(nodes)  # an array makes its rows anew each time
        rows = list(map(_kept, given))
        if any(map(operator.is_not, rows, given)):
            nodes = rows
        if len({len(row) for row in rows}) > 1:
            raise ValueError(
                f"The rows of the matrix {label} differ in length. Group each row by itself."
            )
        shape: tuple[int, ...] = (len(rows), len(rows[0]))
        members = [node for row in rows for node in row]
    else:
        shape, members = (len(nodes),), list(nodes)
    _check(label, members, shape)
    whole = Group(label, shape)
    for position, node in enumerate(members):
        if isinstance(node, Value):
            node.place = whole, position
            if node.label is None:
                index = divmod(position, shape[1]) if len(shape) == 2 else (position,)
                node.label = entry_label(label, *(i + 1 for i in index))
    return nodes


def entry_label(label: str, *index: int) -> str:
    """x_1 for x, and W_{1,2,3} for row 2 and column 3 of W1."""
    match = _INDEXED.fullmatch(label)
    base, *outer = filter(None, match.groups()) if match else [label]
    subscript = ",".join(map(str, [*outer, *index]))
    return f"{base}_{{{subscript}}}" if "," in subscript else f"{base}_{subscript}"


def _kept(nodes: Any) -> Any:
    """The collection itself if it can be read twice, or else a list of its items."""
    if not is_row(nodes) or isinstance(nodes, dict | set | frozenset):
        raise TypeError(
            f"group() takes a list of nodes, or a list of lists, not {type(nodes).__name__}. "
            "To label one node, use .named()."
        )
    return nodes if isinstance(nodes, Sequence) or hasattr(nodes, "shape") else NodeList(nodes)


def _check(label: str, members: Sequence[Any], shape: tuple[int, ...]) -> None:
    if not math.prod(shape):
        raise ValueError(f"The group {label} is empty.")
    for member in members:
        if not (isinstance(member, Operand) or is_number(member)):
            raise TypeError(
                f"The group {label} must be a vector or a matrix of nodes, but it holds a "
                f"{type(member).__name__}."
            )
