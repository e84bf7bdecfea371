"""Forward mode: the same sum over paths as the backward pass, taken from the other end.

A node's tangent is its derivative by one chosen input. Visit the nodes from oldest to youngest:
each one's tangent is the sum, over its edges, of the source's tangent × the local derivative.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

Arrivals = list[tuple[Any, Any]]  # the tangent of an edge's source, and that edge


def _sum(node: Any, arrivals: Arrivals) -> float:
    total = 0.0
    for tangent, edge in arrivals:
        total += tangent * edge.local
    return total


def tangents(
    nodes: Iterable[Any],
    found: dict[Any, Any],
    edges_of: Callable[[Any], Iterable[Any]] = attrgetter("edges"),
    add_up: Callable[[Any, Arrivals], Any] = _sum,
) -> dict[Any, Any]:
    """Fill in `found`, which starts as {input: 1.0}, for `nodes` given oldest first.

    A node that no open path reaches stays out of it.
    """
    for node in nodes:
        if node not in found:
            edges = (edge for edge in edges_of(node) if edge.blocked is not True)
            if arrivals := [(found[edge.source], edge) for edge in edges if edge.source in found]:
                found[node] = add_up(node, arrivals)
    return found
