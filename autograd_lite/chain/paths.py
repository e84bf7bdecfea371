"""Paths from the root back to a node: listing them, counting them, finding the largest."""

import html
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from ..core.lists import NodeList
from ..core.value import Value
from .graph import Graph, Link, NodeOrLabel
from .names import superscript
from .notation import Notation, shortened
from .reasons import changed_leaves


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
        names = ("…" if node is None else self._name(node) for node in shortened(self.nodes))
        return f"{' ← '.join(names)}: {' = '.join(write.product_sides(self.locals, self.product))}"

    def _name(self, node: Value) -> str:
        return f"{self._graph.name(node)}{' (changed)' * (node in self._graph.changed)}"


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
        lines += ["  …"] * (total > 8)
        return "\n".join(filter(None, [*lines, changed_leaves(graph)]))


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
    return counts(graph, [wrt])[wrt]


def counts(graph: Graph, nodes: Iterable[Value]) -> dict[Value, Count]:
    """The number of paths from each of these nodes: a backward pass in which every slope is 1."""
    found = dict.fromkeys(nodes, Count(0))
    waiting = {graph.root: 1}
    for node in reversed(graph.nodes):
        through = waiting.pop(node)  # huge counts must not pile up
        if node in found:
            found[node] = Count(through)
        for link in graph.links[node]:
            waiting[link.source] = waiting.get(link.source, 0) + through
    return found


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
