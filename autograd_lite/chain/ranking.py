"""The paths with the largest products, found without listing the others."""

import heapq
import itertools
import math
from typing import Any, NamedTuple

from ..core.value import Value
from .graph import Graph, Link
from .paths import Path

MOST_LINKS = 100_000  # in all the paths found for one node


class _Way(NamedTuple):
    """The start of a path, from the input up to `end`."""

    end: Value
    trail: Any  # the links as a linked list: (the last one, the trail before it)
    log_size: float
    product: float | None  # None if it is blocked

    def along(self, link: Link) -> "_Way":
        product = None if self.product is None or link.blocked else self.product * link.local
        return _Way(link.node, (link, self.trail), self.log_size + _log_size(link), product)

    def links(self) -> list[Link]:
        links, trail = [], self.trail
        while trail is not None:
            link, trail = trail
            links.append(link)
        return links


def _log_size(link: Link) -> float:
    size = abs(link.local)
    if link.blocked or size == 0:
        return -1e200
    return math.log(size) if size < math.inf else 1e100  # inf and NaN matter most


class Ranking:
    """One pass over the graph, after which each node costs only as much as its paths."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._best = best = {graph.root: 0.0}  # the log size of a node's best way to the root
        for node in reversed(graph.nodes):
            for link in graph.links[node]:
                size = best[node] + _log_size(link)
                best[link.source] = max(best.get(link.source, size), size)

    def largest(self, wrt: Value, most: int) -> tuple[list[Path], float]:
        """The `most` paths with the largest products, and the sum over all the others."""
        graph, order = self._graph, itertools.count()
        if wrt not in graph.links:
            return [], 0.0
        # Follow the best links up. Each turning not taken waits in a heap.
        turnings = [(0.0, 0, _Way(wrt, None, 0.0, 1.0))]
        found: list[Path] = []
        length = 0
        while turnings and len(found) < most and length < MOST_LINKS:
            way = heapq.heappop(turnings)[2]
            while way.end is not graph.root:
                ways = map(way.along, graph.uses[way.end])
                best, *others = sorted(
                    (-w.log_size - self._best[w.end], next(order), w) for w in ways
                )
                for other in others:
                    heapq.heappush(turnings, other)
                way = best[2]
            found.append(Path(graph, way.links()))
            length += len(found[-1].links)
        left = (way for _, _, way in turnings if way.end in graph.grads)
        rest = sum(w.product * graph.grads[w.end] for w in left if w.product is not None)
        return found, float(rest)
