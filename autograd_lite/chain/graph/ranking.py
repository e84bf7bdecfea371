"""The paths with the largest products, found without listing the others.

A path has a choice only at a fork, which is a node with several uses. So the search jumps from fork
to fork, and the terms of a long sum do not each walk all of it.
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from ...core.value import Value
from .boxes import Link
from .graph import Graph
from .paths import Path

MOST_LINKS = 100_000  # in all the paths found for one node


_Choices = tuple[Link, "_Choices"] | None  # a linked list of the links taken at forks, last first


class _Segment(NamedTuple):
    """A piece of a path, up to `end`, which is a fork or the root."""

    end: Value
    log_size: float = 0.0
    product: float | None = 1.0  # None if it is blocked
    choices: "_Choices" = None

    def times(self, log_size: float, product: float | None) -> tuple[float, float | None]:
        both = None if self.product is None or product is None else self.product * product
        return self.log_size + log_size, both

    def chosen(self) -> Iterator[Link]:
        """Yield the links that were chosen at the forks, from the root back."""
        choices = self.choices
        while choices:
            link, choices = choices
            yield link


def _log_size(link: Link) -> float:
    size = abs(link.local)
    if link.blocked or size == 0:
        return -1e200
    return math.log(size) if size < math.inf else 1e100  # inf and NaN matter most


class Ranking:
    """Finds the largest paths from each of `nodes`, after one pass over the graph for all."""

    def __init__(self, graph: Graph, nodes: Iterable[Value]) -> None:
        self._graph, self._start = graph, Path(graph)
        self._segments: dict[Link, _Segment] = {}  # from each link on, in the order of the formulas
        self._best = best = {graph.root: 0.0}  # the log size of each fork's best way on
        self._paths: dict[tuple[Path, Link], Path] = {}
        useful = graph.between(nodes)
        onward = {x: [k for k in reversed(graph.links[x]) if k.source in useful] for x in useful}
        for fork in (x for x in reversed(graph.nodes) if x in useful and len(graph.uses[x]) != 1):
            waiting = [(link, _Segment(fork)) for link in onward[fork]]
            while waiting:
                link, rest = waiting.pop()
                factor = None if link.blocked else link.local
                segment = self._segments[link] = _Segment(
                    fork, *rest.times(_log_size(link), factor)
                )
                if len(graph.uses[link.source]) == 1:
                    waiting += ((k, segment) for k in onward[link.source])
                else:
                    size = best[fork] + segment.log_size
                    best[link.source] = max(best.get(link.source, size), size)
        self._places = {link: place for place, link in enumerate(self._segments)}

    def largest(self, wrt: Value, most: int, in_order: bool = False) -> tuple[list[Path], float]:
        """Return the `most` paths with the largest products, and the sum over the others.

        With `in_order`, and if there are no others, they come in the order of the formulas.
        """
        graph, order = self._graph, itertools.count()
        if wrt not in graph.links:
            return [], 0.0
        # Follow the best links up. Each choice not taken waits in a heap.
        untried = [(0.0, 0, _Segment(wrt))]
        found: dict[Path, list[int]] = {}
        length = 0
        while untried and len(found) < most and length < MOST_LINKS:
            way = heapq.heappop(untried)[2]
            while way.end is not graph.root:
                ways = (self._extended(way, link) for link in graph.uses[way.end])
                best, *others = sorted(
                    (-w.log_size - self._best[w.end], next(order), w) for w in ways
                )
                for other in others:
                    heapq.heappush(untried, other)
                way = best[2]
            path = reduce(self._down_through, way.chosen(), self._start)
            found[path] = [self._places[link] for link in way.chosen()]
            length += path.length
        if in_order and not untried:
            return sorted(found, key=found.__getitem__), 0.0
        left = (way for _, _, way in untried if way.end in graph.grads)
        rest = sum(w.product * graph.grads[w.end] for w in left if w.product is not None)
        return list(found), float(rest)

    def _extended(self, way: _Segment, link: Link) -> _Segment:
        segment = self._segments[link]
        return _Segment(
            segment.end, *way.times(segment.log_size, segment.product), (link, way.choices)
        )

    def _down_through(self, start: Path, last: Link) -> Path:
        """Continue a path that ends at a fork back along the segment that starts with `last`."""
        path, links, fork = start, [last], self._segments[last].end
        while (start, links[-1]) not in self._paths and links[-1].node is not fork:
            links += self._graph.uses[links[-1].node]
        for link in reversed(links):
            path = self._paths[start, link] = self._paths.get((start, link)) or path.along(link)
        return path
