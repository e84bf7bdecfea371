"""The backward pass told one edge at a time, for the views and for tracing a NaN to its origin."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import isfinite, isinf, isnan
from operator import attrgetter
from typing import Any, NamedTuple

from ..node import Node
from . import deferred
from .errors import UndefinedGradient, describe, with_way_out
from .lines import with_line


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
    """Yield each edge's flow, blocked or not. `nodes` start at the root, `grads` as {root: 1.0}.

    The views give their own `edges_of`, to walk a graph whose nodes are folded into boxes.
    """
    for node in nodes:
        upstream = grads.get(node, 0.0)
        for edge in edges_of(node):
            contribution = 0.0
            if node in grads and not edge.blocked:  # an open path leads through this edge
                contribution = upstream * edge.local
                grads[edge.source] = grads.get(edge.source, 0.0) + contribution
            yield Flow(node, edge, upstream, contribution, grads.get(edge.source, 0.0))


def first_nans(flows: Iterable[Flow]) -> dict[Any, Flow]:
    """For each node whose gradient is NaN, the step at which that NaN arose."""
    origins: dict[Any, Flow] = {}
    for flow in flows:
        if isnan(flow.total) and flow.edge.source not in origins:
            origins[flow.edge.source] = origins.get(flow.node, flow)
    return origins


def nan_cause(origin: Flow) -> str:
    """Say why this step gave NaN."""
    if isnan(origin.edge.local):
        return "the local derivative is NaN"
    if isnan(origin.contribution):
        upstream, local = origin.upstream, origin.edge.local
        return f"the gradient {upstream:g} meets the local derivative {local:g} (0·∞)"
    return "infinite gradients of opposite signs meet (∞ − ∞)"


def undefined_gradient(node: Node, nodes: Sequence[Node], since: int) -> Exception:
    """The error for a node whose gradient is NaN, among `nodes` in topological order."""
    deferred.check(nodes[-1:])  # if the root itself is NaN, that is the cause
    visited = (x for x in reversed(nodes) if x.order >= since)
    flows = list(steps(visited, {nodes[-1]: 1.0}))
    origin = first_nans(flows)[node]
    culprit, cause = origin.node, nan_cause(origin)
    if infinite := _first_infinity(origin, flows):
        culprit = infinite.node
        what = "gradient overflows" if isfinite(infinite.edge.local) else "derivative is infinite"
        cause = f"its {what}, and then at {describe(origin.node)} {cause}"
    error = UndefinedGradient(
        f"The gradient of {describe(node)} is undefined. It arose at {describe(culprit)}: {cause}. "
        "No .grad has changed. Move off that point, or guard it with ag.where."
    )
    return with_line(with_way_out(error), culprit)


def _first_infinity(origin: Flow, flows: Sequence[Flow]) -> Flow | None:
    """If an infinite gradient came down to `origin`, the step at which it became infinite."""
    came_from = {flow.edge.source: flow for flow in flows if isinf(flow.contribution)}
    flow, earlier = None, origin
    while isinf(earlier.upstream) and earlier.node in came_from:
        flow = earlier = came_from[earlier.node]
    return flow
