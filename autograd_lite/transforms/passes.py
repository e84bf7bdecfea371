"""Backward passes that return gradients and leave `.grad` alone.

To differentiate a gradient again, it must be a node. So `symbolic_gradients` runs each
operation's rule on the nodes themselves, where the forward pass ran it on their numbers.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from math import isfinite, isnan
from typing import Any

from ..core import mode, rules
from ..core.backward import careful_gradients, quick_gradients
from ..core.node import open_edges
from ..core.value import Value

Terms = list[tuple[Any, Any]]  # a gradient before it is added up: (upstream, local) for each edge


def gradients(root: Any, wanted: Sequence[Value], since: int = 0) -> list[float]:
    """∂root/∂node for each wanted node, as numbers."""
    return numeric_gradients(root, wanted, since)[0]


def numeric_gradients(root: Any, wanted: Sequence[Value], since: int) -> tuple[list[float], bool]:
    """The gradients, and whether the root depends on a node born before `since`."""
    if not isinstance(root, Value):
        return [0.0] * len(wanted), False
    grads, ends = quick_gradients(root, since)
    numbers = [grads.get(node, 0.0) for node in wanted]
    if any(map(isnan, numbers)):
        grads = careful_gradients(root, wanted, since)
        numbers = [grads.get(node, 0.0) for node in wanted]
    return numbers, any(node.born < since for node in ends)


def numeric_jacobian(
    roots: Sequence[Any], wanted: Sequence[Value], since: int
) -> tuple[list[list[float]], bool]:
    """`numeric_gradients` for each root."""
    if len(roots) > 8 * len(wanted) and (found := _forward_sweep(roots, wanted, since)):
        return found
    passes = [numeric_gradients(root, wanted, since) for root in roots]
    return [row for row, _ in passes], any(outside for _, outside in passes)


def _forward_sweep(
    roots: Sequence[Any], wanted: Sequence[Value], since: int
) -> tuple[list[list[float]], bool] | None:
    """Many roots on one long history, as from an ODE, would each walk all of it backwards.

    One sweep forwards gives the same sums. None means that backward passes should do it.
    """
    nodes = [root for root in roots if isinstance(root, Value)]
    if not nodes or max(len(n.ancestry(since)) for n in (nodes[0], nodes[-1])) < len(roots):
        return None
    history, zeros = rules.total(*nodes).ancestry(since)[:-1], [0.0] * len(wanted)
    slopes = {node: [float(node is other) for other in wanted] for node in wanted}
    for node in history:
        if node.born >= since and node not in slopes:
            row = zeros
            for source, local in zip(node.inputs, node.slopes, strict=True):
                if source in slopes:
                    row = [
                        total + local * slope
                        for total, slope in zip(row, slopes[source], strict=True)
                    ]
            slopes[node] = row
    rows = [list(slopes.get(root, zeros)) for root in roots]
    finite = all(isfinite(slope) for row in rows for slope in row)  # or gates must decide
    return (rows, history[0].born < since) if finite else None


def symbolic_gradients(
    root: Any, wanted: Sequence[Value], since: int, seed: Any = 1.0
) -> list[Any]:
    """seed × ∂root/∂node for each wanted node, as a node or, where it is constant, a number."""
    relevant = set(wanted)
    between = []
    for node in root.ancestry(since) if isinstance(root, Value) else ():
        if node not in relevant and not relevant.isdisjoint(node.inputs):
            relevant.add(node)
            between.append(node)

    tracer = mode.tracer()
    terms: dict[Value, Terms] = {root: [(seed, 1.0)]}
    # Whether an open path leads here: True or, in traced code, a condition.
    reached: dict[Value, Any] = {root: True}
    for node in reversed(between):
        if node not in terms:
            continue
        inputs = node.inputs
        with tracer.reversing(node) if tracer else nullcontext():
            upstream = add_up(terms.pop(node))
            assert node.op is not None
            slopes = node.op.partials(*inputs, node)
            if tracer:
                flows = tracer.open_edges(node, slopes, reached[node])
            else:
                flows = open_edges(node.op, inputs, slopes)
            for source, slope, flow in zip(inputs, slopes, flows, strict=True):
                if flow is False or source not in relevant:
                    continue
                term = upstream, slope
                if flow is not True:
                    term = rules.where(flow, add_up([term]), 0.0), 1.0
                terms.setdefault(source, []).append(term)
                reached[source] = flow | reached.get(source, False)
    return [add_up(terms.get(node, [])) for node in wanted]


def add_up(terms: Terms) -> Any:
    """Σ upstream × local. Only a plain 1 is left out: a node that holds 1 may yet vary."""
    if len(terms) != 1:
        upstreams, slopes = [term[0] for term in terms], [term[1] for term in terms]
        return rules.dot(*upstreams, *slopes, 0.0)
    ((upstream, slope),) = terms
    if type(slope) is float and slope == 1:
        return upstream
    return slope if type(upstream) is float and upstream == 1 else upstream * slope
