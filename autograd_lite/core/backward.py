"""The backward pass: multiply along each path, add over paths.

A node's gradient is the derivative of the root by that node. Visit the nodes from youngest to
oldest. When a node's turn comes, all that use it have had theirs, so its gradient is complete.
Each of its edges then passes `upstream × local` on to an input.

`steps` is the whole algorithm. `backward` runs a quicker copy of that loop, from shortcuts.py.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from math import isnan
from operator import attrgetter
from typing import Any, NamedTuple

from .node import Node
from .shortcuts import quick_gradients
from .support.errors import undefined_gradient
from .support.seam import interceptable


class UndefinedGradient(ArithmeticError):
    """A gradient came out as NaN, from 0·∞, ∞ − ∞ or a slope that does not exist."""


class Flow(NamedTuple):
    """What passes along one edge."""

    node: Any
    edge: Any
    upstream: float  # the gradient of `node`
    contribution: float  # upstream × local
    total: float  # the gradient of the edge's source so far


def steps(
    nodes: Iterable[Any],
    grads: dict[Any, float],
    edges_of: Callable[[Any], Iterable[Any]] = attrgetter("edges"),
) -> Iterator[Flow]:
    """The chain rule, an edge at a time. `nodes` come youngest first; `grads` starts {root: 1.0}.

    A node that only blocked paths lead to stays out of `grads`, and passes nothing on. The views
    give their own `edges_of`, to walk a graph whose steps are folded.
    """
    for node in nodes:
        upstream = grads.get(node, 0.0)
        for edge in edges_of(node):
            contribution = 0.0
            if node in grads and not edge.blocked:  # an open path leads through this edge
                contribution = upstream * edge.local
                grads[edge.source] = grads.get(edge.source, 0.0) + contribution
            yield Flow(node, edge, upstream, contribution, grads.get(edge.source, 0.0))


def gradients(root: Node, needed: Collection[Node], since: int = 0) -> dict[Node, float]:
    """∂root/∂node for each node behind the root. It raises if one that is `needed` is NaN."""
    nodes = root.ancestry(since)
    grads = {root: 1.0}
    flows = list(steps((node for node in reversed(nodes) if node.order >= since), grads))
    for node in needed:
        if isnan(grads.get(node, 0.0)):
            raise undefined_gradient(UndefinedGradient, node, flows)
    return {node: grads.get(node, 0.0) for node in nodes}


@interceptable
def backward(root: Node) -> None:
    """Add to each leaf's `.grad`, and set that of every other node."""
    grads, leaves = quick_gradients(root)
    for leaf in leaves:
        if isnan(grads[leaf]):  # the quick copy knows no blocked paths, so ask the real one
            grads = gradients(root, leaves)
            break
    for leaf in leaves:
        grads[leaf] += leaf.grad  # a leaf keeps what it had
    for node, grad in grads.items():
        node.grad = grad
