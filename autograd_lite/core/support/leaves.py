"""Giving a node a new number, and copying or pickling a leaf."""

import copy
from collections.abc import Sequence
from typing import Any, SupportsFloat

from .. import rules
from ..node import Node
from .errors import describe
from .mode import clock, transform
from .numbers import as_float
from .seam import interceptable


@interceptable
def replace(node: Node, number: SupportsFloat) -> None:
    """Set a node's number, and note the old one, which the recorded edges still assume."""
    number = number if type(number) is float else as_float(number, ".data")
    if number != node.number:
        node.change = next(clock), node.number
        if running := transform.get():
            running.changes.setdefault(node, []).append(node.change)
    node.number = number


def number_at(node: Node, tick: int, changes: Sequence[tuple[int, float]]) -> float:
    """The number that the node had at that time, given its changes in order."""
    return next((old for when, old in changes if when > tick), node.number)


def _carries_gradient(node: Node) -> bool:
    running = transform.get()
    return running is not None and any(
        node in scope.variables or (node.op is not None and node.order > scope.since)
        for scope in running.nesting()
    )


def reduced(node: Any) -> Any:
    """A leaf as a new leaf, for `pickle`."""
    if node.op is not None:
        raise TypeError(
            f"Only a leaf can be copied or pickled, and {describe(node)} has a graph behind "
            "it. Use .detach() to keep just its number."
        )
    if _carries_gradient(node):
        raise TypeError(
            "An argument of grad cannot be pickled, since the copy would carry no gradient. "
            "Use copy.deepcopy, or .detach() for just its number."
        )
    state = {name: getattr(node, name) for name in ("grad", "place") if hasattr(node, name)}
    return type(node), (node.data, node.label), (None, state)


def copied(node: Any, memo: dict[int, Any] | None = None) -> Any:
    """A new leaf. Inside a transform, a copy of an argument passes its gradient back."""
    if _carries_gradient(node):
        return rules.identity(node).named(node.label)
    make, arguments, (_, state) = reduced(node)
    twin = make(*arguments)
    if memo is not None:
        memo[id(node)] = twin
        state = copy.deepcopy(state, memo)
    for name, value in state.items():
        setattr(twin, name, value)
    return twin
