"""Paths from the root back to a node: listing them, counting them, finding the largest."""

import heapq
import html
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.lists import NodeList
from ..core.value import Value
from .graph import Graph, Link, NodeOrLabel
from .names import superscript
from .notation import Notation, shortened


class Count(int):
    """An exact count that prints as ≈10ⁿ once it is too long to read."""

    def __repr__(self) -> str:
        if self < 10**15:
            return str(int(self))
        return f"≈10{superscript(str(round(math.log10(self))))}"


class Readable:
    """Gives a notebook the same text as the REPL."""

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


class Path(Readable):
    """One path, in the order that the chain rule is written: from the root back to the input."""

    def __init__(self, graph: Graph, links: Sequence[Link]) -> None:
        self._graph = graph
        self.links = tuple(links)
        self.nodes = NodeList([graph.root, *(link.source for link in links)])
        self.locals = [link.local for link in links]
        self.blocked = any(link.blocked for link in links)
        self.product = 0.0 if self.blocked else math.prod(self.locals, start=1.0)

    def __repr__(self) -> str:
        write = Notation()
        names = (str(self._graph.name(n)) if n is not None else "…" for n in shortened(self.nodes))
        *factors, product = write.product_sides(self.locals or [1.0], self.product)
        return f"{' ← '.join(names)}: {factors[0] if factors else product} = {product}"


class Paths(Readable, Iterator[Path]):
    """The paths from a root to a node, found one at a time as you ask for them."""

    def __init__(self, graph: Graph, wrt: Value) -> None:
        self._graph, self._wrt = graph, wrt
        self._paths = walk(graph, wrt)

    def __next__(self) -> Path:
        return next(self._paths)

    def __repr__(self) -> str:
        graph, total = self._graph, count(self._graph, self._wrt)
        lines = [f"{counted(total)} from {graph.name(self._wrt)} to {graph.name(graph.root)}"]
        lines += (f"  {path}" for path in itertools.islice(walk(graph, self._wrt), 8))
        return "\n".join(lines + ["  …"] * (total > 8))


def counted(total: int, noun: str = "path") -> str:
    return f"{Count(total)} {noun}{'s' * (total != 1)}"


def paths(root: Value, wrt: NodeOrLabel, *, fold: bool = True) -> Paths:
    """Each path from `wrt` to `root`, lazily, with its `.nodes`, `.locals` and `.product`."""
    graph = Graph(root, fold, keep=[wrt])
    return Paths(graph, graph.resolve(wrt))


def count_paths(root: Value, wrt: NodeOrLabel, *, fold: bool = True) -> int:
    """The exact number of paths from `wrt` to `root`, without listing them."""
    graph = Graph(root, fold, keep=[wrt])
    return count(graph, graph.resolve(wrt))


def count(graph: Graph, wrt: Value) -> Count:
    """A backward pass in which every slope is 1."""
    counts = {graph.root: 1}
    for node in reversed(graph.nodes):
        if node is wrt:
            return Count(counts[node])
        through = counts.pop(node)  # huge counts must not pile up
        for link in graph.links[node]:
            counts[link.source] = counts.get(link.source, 0) + through
    return Count(0)


def walk(graph: Graph, wrt: Value) -> Iterator[Path]:
    """All paths, depth first. No step is wasted on a dead end."""
    useful = graph.between([wrt])
    if graph.root is wrt:
        yield Path(graph, [])
    trail: list[Link] = []
    waiting = [(0, link) for link in reversed(graph.links[graph.root]) if link.source in useful]
    while waiting:
        depth, link = waiting.pop()
        trail[depth:] = [link]
        if link.source is wrt:
            yield Path(graph, trail)
        onward = reversed(graph.links[link.source])
        waiting += [(depth + 1, link) for link in onward if link.source in useful]


def slopes_from(graph: Graph, wrt: Value) -> dict[Value, float]:
    """∂box/∂wrt for each box that an open path from `wrt` reaches."""
    slopes = {wrt: 1.0}
    for node, links in graph.links.items():
        for link in links:
            if link.source in slopes and not link.blocked:
                slopes[node] = slopes.get(node, 0.0) + link.local * slopes[link.source]
    return slopes


def _log_size(link: Link) -> float:
    size = abs(link.local)
    if link.blocked or size == 0:
        return -1e200
    return math.log(size) if size < math.inf else 1e100  # inf and NaN matter most


def largest(graph: Graph, wrt: Value, most: int) -> tuple[list[Path], float]:
    """The `most` paths with the largest products, and the sum over all the others."""
    # For each box: the log size of its best way down to wrt, and the sum over all its ways.
    best, below = {wrt: 0.0}, slopes_from(graph, wrt)
    for node, links in graph.links.items():
        for link in links:
            if link.source in best:
                best[node] = max(best.get(node, -math.inf), _log_size(link) + best[link.source])

    # Follow the best links down. Each turning not taken waits in a heap, with its way so far.
    # A way is (links as a linked list, log size, product or None if blocked, end).
    order = itertools.count()
    turnings: list[tuple[float, int, Any]] = [(0.0, 0, (None, 0.0, 1.0, graph.root))]
    found: list[Path] = []
    length = 0
    while turnings and len(found) < most and length < 100_000:
        way = heapq.heappop(turnings)[2]
        while way[3] is not wrt:
            trail, size, product, node = way
            options = []
            for link in graph.links[node]:
                if link.source in best:
                    longer = size + _log_size(link)
                    passed = None if product is None or link.blocked else product * link.local
                    way = ((link, trail), longer, passed, link.source)
                    options.append((-longer - best[link.source], next(order), way))
            options.sort()
            way = options[0][2]
            for option in options[1:]:
                heapq.heappush(turnings, option)
        found.append(Path(graph, _unlinked(way[0])))
        length += len(found[-1].links)
    ways = (way for _, _, way in turnings)
    rest = sum(p * below[end] for _, _, p, end in ways if p is not None and end in below)
    return found, float(rest)


def _unlinked(trail: Any) -> list[Link]:
    links = []
    while trail is not None:
        link, trail = trail
        links.append(link)
    return links[::-1]
