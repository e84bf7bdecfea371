"""Giving a node a new number. Edges that are recorded keep the old one."""

from collections.abc import Sequence
from typing import SupportsFloat

from ..node import Node
from ..operations.operand import as_float
from .mode import clock, transform
from .seam import interceptable


@interceptable
def replace(node: Node, number: SupportsFloat) -> None:
    number = number if type(number) is float else as_float(number, ".data")
    if number != node.number:
        node.change = next(clock), node.number
        if running := transform.get():
            running.changes.setdefault(node, []).append(node.change)
    node.number = number


def number_at(node: Node, tick: int, changes: Sequence[tuple[int, float]]) -> float:
    """The number that the node had at that time, given its changes in order."""
    return next((old for when, old in changes if when > tick), node.number)
