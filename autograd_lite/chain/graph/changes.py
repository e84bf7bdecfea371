"""Finding the nodes whose `.data` was replaced after the graph was built, and their old numbers.

A node remembers only its last change. It may have changed before that, or have been put back, so
a number counts as the old one only if the node's users come out of it as they were recorded.
"""

import math
from collections.abc import Mapping, Sequence

from ...core import rules
from ...core.value import Value, number_of


def changed_nodes(nodes: Sequence[Value]) -> dict[Value, float]:
    """Return each changed node's old number, or NaN if that is lost or its users disagree."""
    touched = {node for node in nodes if hasattr(node, "change")}
    old: dict[Value, float] = {}
    for node in nodes if touched else ():
        if node.op is None:
            continue
        if node in touched:
            old[node] = node.change[1]
        used = [x for x in node.inputs if x in touched]
        for source, number in _seen_by(node, used, old.get(node, node.number)).items():
            if not _same([old.setdefault(source, number)], [number]):
                old[source] = math.nan
    return {node: number for node, number in old.items() if not _same([number], [node.number])}


def _seen_by(node: Value, used: Sequence[Value], result: float) -> dict[Value, float]:
    """Return the numbers that these inputs had when `node` was computed."""
    seen = {x: x.number for x in used if x.change[0] < node.order}
    if node.op in (rules.mul, rules.dot):  # here each derivative is the old number of another input
        assert node.op.factor is not None
        factors = {node.op.factor(node.inputs, i): local for i, local in enumerate(node.slopes)}
        seen |= {x: factors[x] for x in used if x in factors}
    unsure = [x for x in used if x not in seen]
    for guess in ({x: x.change[1] for x in unsure}, {x: x.number for x in unsure}):
        if not unsure or _gives(node, seen | guess, result):
            return seen | guess
    return seen | dict.fromkeys(unsure, math.nan)


def _gives(node: Value, numbers: Mapping[Value, float], result: float) -> bool:
    assert node.op is not None
    inputs = [numbers.get(x, number_of(x)) for x in node.inputs]
    try:
        out = node.op.value(*inputs)
    except (ArithmeticError, ValueError):
        return False
    return _same([out, *node.op.partials(*inputs, out)], [result, *node.slopes])


def _same(a: Sequence[float], b: Sequence[float]) -> bool:
    return all(x == y or (math.isnan(x) and math.isnan(y)) for x, y in zip(a, b, strict=True))
