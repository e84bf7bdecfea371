"""Marking nodes as a vector or a matrix. The graph stays one of scalars: this is for the views."""

import re
from collections.abc import Sequence
from math import nan

from ..value import Value
from .numbers import is_number

# The parts of a label: W1, W_Q, W_{1,2}, z^{(1)}, z_1^{(2)}.
_SUPERSCRIPT = re.compile(r"(?<=.)\^(?:[0-9]+|[a-zA-Z]|\{[^{}]+\})")
_INDEXED = re.compile(r"([^\W\d_])([0-9]+)|(.+)_([0-9]+|[a-zA-Z])|(.+)_\{([^{}]+)\}")


class Group:
    """One vector or matrix. Each member's `place` is (this group, its position row by row).

    It holds no nodes, so a group keeps no graph alive. `constants` has the entries that are no
    members, by position: each plain number, and NaN for a node that belongs to another group.
    """

    __slots__ = ("constants", "label", "shape")

    def __init__(self, label: str, shape: tuple[int, ...]) -> None:
        self.label, self.shape = label, shape
        self.constants: dict[int, float] = {}

    def fill(self, entries: Sequence[Value | float]) -> None:
        """Make these the group's entries, row by row. A node leaves any earlier group."""
        for position, entry in enumerate(entries):
            if isinstance(entry, Value):
                if earlier := group_of(entry):
                    earlier.constants[entry.place[1]] = nan
                entry.place = self, position
            elif is_number(entry):
                self.constants[position] = float(entry)

    def label_at(self, position: int) -> str:
        """Return the label of one entry, such as W_{2,1}."""
        index = divmod(position, self.shape[1]) if len(self.shape) == 2 else (position,)
        return entry_label(self.label, *(i + 1 for i in index))


def group_of(node: object) -> Group | None:
    place = getattr(node, "place", None)
    return place[0] if place else None


def mark(label: str, nodes: Sequence[Value]) -> None:
    """Record these nodes as a vector, and leave their labels alone."""
    vector = Group(label, (len(nodes),))
    for position, node in enumerate(nodes):
        node.place = vector, position


def entry_label(label: str, *index: int) -> str:
    """Return the label of one entry: x_1 for x, and W_{1,2,3} for row 2 and column 3 of W1."""
    superscript = "".join(_SUPERSCRIPT.findall(label))
    label = _SUPERSCRIPT.sub("", label)
    match = _INDEXED.fullmatch(label)
    base, *outer = filter(None, match.groups()) if match else [label]
    subscript = ",".join(map(str, [*outer, *index]))
    return base + (f"_{{{subscript}}}" if "," in subscript else f"_{subscript}") + superscript
