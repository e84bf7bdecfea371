"""The usual slips in a worked backward pass, each with the number that it leads to."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ..chain import reasons
from ..chain.graph import Graph, Link
from ..chain.notation import Notation
from ..chain.paths import count, walk
from ..core import rules
from ..core.backward import steps
from ..core.value import Value

_SUMS = (rules.add, rules.sub, rules.mul, rules.dot, rules.total)
MOST_PATHS = 8  # with more, only the paths through one edge are tried as missed


class Slip(NamedTuple):
    number: float
    cause: str


def common_slips(right: float, in_loss: bool = True) -> Iterator[Slip]:
    yield Slip(-right, "the sign is wrong")
    if in_loss:
        yield Slip(right / 2, "there is a ½ that this loss does not have")
        yield Slip(right * 2, "a ½ is missing, or a 2 is counted twice")


def value_slips(graph: Graph, node: Value) -> Iterator[Slip]:
    yield from common_slips(node.number, node is graph.root)
    if node.op and len(node.edges) == 1:
        what = "the ReLU is off, and its input was passed on" if node.op is rules.relu else None
        yield Slip(node.edges[0].source.number, what or f"the last step, {node.op}, is left out")
    if node.op is not rules.mul and all(member.op in _SUMS for member in graph.members(node)):
        terms = {k.local * k.source.number: k.source for k in reversed(graph.links[node])}
        for term, source in terms.items():
            yield Slip(node.number - term, f"the term with {graph.name(source)} is left out")


def edge_slips(graph: Graph, links: list[Link], write: Notation) -> Iterator[Slip]:
    node, source, right = links[0].node, links[0].source, sum(link.local for link in links)
    yield from common_slips(right, node is graph.root)
    gradient = graph.gradient_name(source, write)
    if node is not graph.root:
        yield Slip(graph.grads.get(source, 0.0), f"that is {gradient}, not this one edge")
    for member in graph.members(node):
        for edge in member.edges:
            on_the_way = edge.source is source or edge.source in graph.folded
            if on_the_way and abs(edge.local) not in (0, 1):
                yield Slip(right / edge.local, f"a factor {write.number(edge.local)} is left out")


def gradient_slips(graph: Graph, wrt: Value, write: Notation) -> Iterator[Slip]:
    right = graph.grads.get(wrt, 0.0)
    yield from common_slips(right)
    below = graph.tangents(wrt)
    yield from _missed_paths(graph, wrt, below, write)
    # The gradient is linear in each edge, so a changed edge moves it by above × change × below.
    for node, above in graph.grads.items():
        for link in graph.links[node]:
            if link.source in below and not link.blocked and abs(link.local) != 1:
                factor = " = ".join(reasons.equation(graph, link, write))
                number = right + above * (1 - link.local) * below[link.source]
                yield Slip(number, f"the factor {factor} is left out")
    yield from _ignored_gates(graph, wrt, write)


def _missed_paths(
    graph: Graph, wrt: Value, below: dict[Value, float], write: Notation
) -> Iterator[Slip]:
    total = count(graph, wrt)
    if total > MOST_PATHS:
        right = graph.grads.get(wrt, 0.0)
        for node, link, _, contribution, _ in graph.flows():
            edge = write.derivative(graph.name(node), graph.name(link.source))
            number = right - contribution * below.get(link.source, 0.0)
            yield Slip(number, f"the paths through {edge} are missing")
        return
    paths = [path for path in walk(graph, wrt) if path.product]
    for size in range(1, len(paths)):
        for kept in itertools.combinations(paths, size):
            missing = ", and so is ".join(repr(path) for path in paths if path not in kept)
            cause = f"that is {size} of {total} paths; a path is missing, {missing}"
            yield Slip(sum(path.product for path in kept), cause)


def _ignored_gates(graph: Graph, wrt: Value, write: Notation) -> Iterator[Slip]:
    """The gradient as it would be with every gate open."""
    useful = graph.between([wrt])
    off = [k for node in graph.nodes for k in graph.links[node] if k.blocked and k.source in useful]
    if off:

        def opened(node: Value) -> list[object]:
            gate = node.op is not None and node.op.gate
            return [e._replace(local=1.0, blocked=False) if gate else e for e in node.edges]

        grads = {graph.root: 1.0}
        for _ in steps(reversed(graph.everything), grads, opened):
            pass
        cause = f"a gate is ignored: {reasons.why_blocked(graph, off[0], write)}"
        yield Slip(grads.get(wrt, 0.0), cause)
