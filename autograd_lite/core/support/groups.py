"""Marking nodes as a vector or a matrix. The graph stays one of scalars: this is for the views."""

import re
from collections.abc import Sequence

from ..value import Value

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


def entry_label(label: str, *index: int) -> str:
    """x_1 for x, and W_{1,2,3} for row 2 and column 3 of W1."""
    match = _INDEXED.fullmatch(label)
    base, *outer = filter(None, match.groups()) if match else [label]
    subscript = ",".join(map(str, [*outer, *index]))
    return f"{base}_{{{subscript}}}" if "," in subscript else f"{base}_{subscript}"
