"""Reverse and forward passes that return derivatives and leave `.grad` alone.

They give plain numbers, unless something depends on a `Value` from outside the call: one whose
creation order is below `since`. Then they give nodes, so that no gradient is cut.
"""

from collections.abc import Sequence
from functools import cache
from math import isnan
from operator import attrgetter

from ..core import backward, rules
from ..core.node import topological_order
from ..core.support.errors import undefined_tangent
from ..core.support.forward import tangents
from ..core.support.mode import is_lenient
from ..core.support.seam import interceptable
from ..core.value import Value, number_of, value_of
from ..data.nests import Leaf
from .symbolic import Symbolic, history

Matrix = Sequence[Sequence[Leaf]]
MOST_ENTRIES = 100_000_000  # of a Jacobian, each of which is a Python float at first


def gradients(root: Leaf, wanted: Sequence[Value], since: int = 0) -> list[float]:
    """∂root/∂node for each wanted node, as numbers."""
    return _numeric_gradients(root, wanted, since)[0]


def _numeric_gradients(root: Leaf, wanted: Sequence[Value], since: int) -> tuple[list[float], bool]:
    """The gradients, and whether the root depends on a node from outside."""
    if not isinstance(root, Value):
        return [0.0] * len(wanted), False
    nodes = topological_order([root], since)
    grads = backward.gradients(nodes, since)
    if not is_lenient():
        backward.refuse_nan(wanted, grads, nodes, since)
    return [grads.get(node, 0.0) for node in wanted], nodes[0].order < since


def _numeric_tangents(
    outputs: Sequence[Leaf], variables: Sequence[Value], since: int, directions: Matrix
) -> tuple[list[list[float]], bool]:
    """The outputs' tangents in each direction, and whether any depends on a node from outside."""
    nodes, edges_of, columns = history(outputs, since), cache(attrgetter("edges")), []
    own = [node for node in nodes if node.order >= since]
    for seeds in directions:
        found = {x: number_of(seed) for x, seed in zip(variables, seeds, strict=True) if seed != 0}
        tangents([node for node in own if node.op], found, edges_of)
        columns.append([found.get(x, 0.0) if isinstance(x, Value) else 0.0 for x in outputs])
    return columns, len(own) < len(nodes)


def _as_values(row: Sequence[Leaf]) -> list[Value]:
    return list(map(value_of, row))


def _has_values(seeds: Sequence[Leaf]) -> bool:
    return any(isinstance(seed, Value) for seed in seeds)


@interceptable
def pull_back(
    outputs: Sequence[Leaf], variables: Sequence[Value], since: int, seeds: Sequence[Leaf]
) -> Sequence[Leaf]:
    """Σ seed × ∂output/∂variable, for each variable."""
    root = rules.dot(*map(number_of, seeds), *outputs, 0.0)
    numbers, outside = _numeric_gradients(root, variables, since)
    if outside or _has_values(seeds):
        return _as_values(Symbolic(outputs, variables, since).backward(seeds))
    return numbers


@interceptable
def push_forward(
    outputs: Sequence[Leaf], variables: Sequence[Value], since: int, seeds: Sequence[Leaf]
) -> Sequence[Leaf]:
    """Σ ∂output/∂variable × seed, for each output."""
    (numbers,), outside = _numeric_tangents(outputs, variables, since, [seeds])
    if any(map(isnan, numbers)) and not is_lenient():
        for output in outputs:  # this names the cause, if it can
            gradients(output, variables, since)
        raise undefined_tangent()
    if outside or _has_values(seeds):
        return _as_values(Symbolic(outputs, variables, since).forward(seeds))
    return numbers


@interceptable
def jacobian_rows(
    outputs: Sequence[Leaf], variables: Sequence[Value], since: int
) -> tuple[Matrix, bool]:
    """∂output/∂variable with a row for each output, and whether those are nodes."""
    if len(outputs) * len(variables) > MOST_ENTRIES:
        raise ValueError(
            f"This Jacobian or Hessian would have {len(outputs):,} × {len(variables):,} entries, "
            f"and the limit is {MOST_ENTRIES:,}. ag.jvp and ag.vjp multiply it by a vector."
        )
    rows: Matrix | None = None
    if _share_a_long_history(outputs, len(variables), since):
        units = [[float(x is y) for y in variables] for x in variables]
        columns, outside = _numeric_tangents(outputs, variables, since, units)
        if not any(isnan(slope) for column in columns for slope in column):
            rows = list(zip(*columns, strict=True))
    if rows is None:
        passes = [_numeric_gradients(output, variables, since) for output in outputs]
        rows, outside = [row for row, _ in passes], any(outside for _, outside in passes)
    if outside:
        rows = list(map(_as_values, Symbolic(outputs, variables, since).jacobian()))
    return rows, outside


def _share_a_long_history(outputs: Sequence[Leaf], variables: int, since: int) -> bool:
    """Whether forward mode pays, as when each point of a trajectory leads back to its start."""
    if not 0 < 16 * variables < len(outputs):
        return False
    ends = [x for x in (outputs[0], outputs[-1]) if isinstance(x, Value)]
    return len(history(ends, since)) >= len(outputs)
