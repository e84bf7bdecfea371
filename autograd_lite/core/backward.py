"""The backward pass: multiply along each path, add over paths.

Visit the nodes from youngest to oldest. By then all of a node's consumers have been visited, so
its gradient is complete, and each incoming edge passes on `upstream × local`.

`steps` says exactly that, one edge at a time. `quick_gradients` is the same sum written for speed.
"""

from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from math import isfinite, isnan
from operator import attrgetter
from typing import Any, NamedTuple

from .node import MANY, Node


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
    """Fill in `grads`, which starts as {root: 1.0}, for `nodes` given youngest first.

    A node that only blocked paths lead to stays out of `grads`, and passes nothing on.
    """
    for node in nodes:
        upstream = grads.get(node, 0.0)
        for edge in edges_of(node):
            contribution = 0.0
            if node in grads and not edge.blocked:
                contribution = upstream * edge.local
                grads[edge.source] = grads.get(edge.source, 0.0) + contribution
            yield Flow(node, edge, upstream, contribution, grads.get(edge.source, 0.0))


def quick_gradients(root: Node, since: int = 0) -> tuple[dict[Node, float], list[Node]]:
    """Each node's gradient, and the nodes where the pass ends: leaves, or born before `since`.

    This ignores gates. An off gate has slope 0, so that makes no difference until 0 meets ∞,
    and then a NaN gives it away.
    """
    grads = {root: 1.0}
    waiting = [(0, root)]  # a heap, youngest on top
    ends = []
    while waiting:
        node = heappop(waiting)[1]
        if node.op is None or node.born < since:
            ends.append(node)
            continue
        upstream = grads[node]
        # The same few lines stand here three times: one loop for all makes the pass half as fast.
        source = node._right
        if source is MANY:
            idle = not upstream and isfinite(sum(node._by_left))
            if idle and all(map(grads.__contains__, node._left)):
                continue  # behind an off ReLU there are only zeros to add
            for source, local in zip(node._left, node._by_left, strict=True):
                if source in grads:
                    grads[source] += upstream * local
                elif type(source) is not float:
                    grads[source] = upstream * local
                    heappush(waiting, (-source.born, source))
            continue
        if type(source) is not float:
            if source in grads:
                grads[source] += upstream * node._by_right
            else:
                grads[source] = upstream * node._by_right
                heappush(waiting, (-source.born, source))
        source = node._left
        if type(source) is not float:
            if source in grads:
                grads[source] += upstream * node._by_left
            else:
                grads[source] = upstream * node._by_left
                heappush(waiting, (-source.born, source))
    return grads, ends


def careful_gradients(root: Node, wanted: Iterable[Node], since: int = 0) -> dict[Node, float]:
    """Each node's gradient, with gates honoured. A NaN that reaches a wanted node raises."""
    nodes = root.ancestry(since)
    grads = {root: 1.0}
    origins = first_nans(steps((node for node in reversed(nodes) if node.born >= since), grads))
    for node in wanted:
        if node in origins:
            raise UndefinedGradient(
                f"The gradient of {describe(node)} is undefined. It arose at "
                f"{describe(origins[node].node)}: {nan_cause(origins[node])}. No .grad has "
                "changed. Move off that point, or guard it with ag.where."
            )
    return {node: grads.get(node, 0.0) for node in nodes}


def backward(root: Node) -> None:
    """Add to each leaf's `.grad`, and set that of every other node. All or nothing."""
    grads, leaves = quick_gradients(root)
    for leaf in leaves:
        if isnan(grads[leaf]):
            grads = careful_gradients(root, leaves)
            break
    for leaf in leaves:
        grads[leaf] += leaf.grad
    for node, grad in grads.items():
        node.grad = grad


def first_nans(flows: Iterable[Flow]) -> dict[Any, Flow]:
    """For each node whose gradient is NaN, the step at which that NaN arose."""
    origins: dict[Any, Flow] = {}
    for flow in flows:
        if isnan(flow.total) and flow.edge.source not in origins:
            origins[flow.edge.source] = origins.get(flow.node, flow)
    return origins


def nan_cause(origin: Flow) -> str:
    if isnan(origin.edge.local):
        return "the slope is NaN"
    if isnan(origin.contribution):
        return f"the gradient {origin.upstream:g} meets the slope {origin.edge.local:g} (0·∞)"
    return "infinite gradients of opposite signs meet (∞ − ∞)"


def describe(node: Node) -> str:
    """A node as an error message names it: `z = sqrt(0.0)`."""
    if node.op is None:
        return node.label or f"Value({node.number!r})"
    inputs = [repr(x if type(x) is float else x.number) for x in node.inputs]
    call = f"{node.op}({', '.join(inputs[:4])}{', ...' * (len(inputs) > 4)})"
    return f"{node.label} = {call}" if node.label else call
