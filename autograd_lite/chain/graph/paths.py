"""Paths from the root back to a node: listing them, counting them, finding the largest."""

import html
import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cached_property

from ...core.support.lists import NodeList
from ...core.value import Value
from ..formulas.names import superscript
from ..formulas.notation import MOST_FACTORS, Notation, shortened
from ..formulas.terms import Term, worked_product
from .boxes import Link
from .graph import Graph, NodeOrLabel
from .reasons import warnings


class Count(int):
    """An exact count that prints as ≈10ⁿ once it is too long to read."""

    def __repr__(self) -> str:
        if self < 10**15:
            return str(int(self))
        return f"≈10{superscript(str(round(math.log10(self))))}"


class Readable:
    """A mixin that gives a notebook the same text as the REPL."""

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


class Path(Readable):
    """One path, in the order that the chain rule is written: from the root back to the input.

    Each is a shorter path and one more link, so paths share their beginnings.

    ends   its links, but for some in the middle that `shortened` would leave out anyway
    stop   the first link that passes nothing on, if there is one
    """

    def __init__(self, graph: Graph) -> None:
        """Make the empty path, from the root to itself. `along` makes longer ones."""
        self._graph = graph
        self._before: Path | None = None
        self.length, self.product, self.blocked = 0, 1.0, False
        self.ends: list[Link] = []
        self.stop: Link | None = None

    def along(self, link: Link) -> "Path":
        path = Path(self._graph)
        path._before, path.length, path.ends = self, self.length + 1, [*self.ends, link]
        if len(self.ends) > MOST_FACTORS:
            del path.ends[MOST_FACTORS // 2]
        path.blocked = self.blocked or link.blocked
        path.product = 0.0 if path.blocked else self.product * link.local
        path.stop = self.stop or (link if link.blocked or link.local == 0 else None)
        return path

    @cached_property
    def links(self) -> tuple[Link, ...]:
        links, path = [], self
        while path._before:
            links.append(path.ends[-1])
            path = path._before
        return tuple(reversed(links))

    @cached_property
    def nodes(self) -> list[Value]:
        return NodeList([self._graph.root, *(link.source for link in self.links)])

    @cached_property
    def locals(self) -> list[float]:
        return [link.local for link in self.links]

    def in_numbers(self) -> list[Term]:
        """Return its factors in numbers, and their product."""
        return worked_product([link.local for link in self.ends], self.product)

    def sides(self, write: Notation) -> list[str]:
        return list(map(write.side, self.in_numbers()))

    def __repr__(self) -> str:
        names = ("…" if node is None else self._name(node) for node in shortened(self.nodes))
        return f"{' ← '.join(names)}: {' = '.join(self.sides(Notation()))}"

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
        return "\n".join([*lines, *warnings(graph)])


def counted(total: int, noun: str = "path") -> str:
    return f"{Count(total)} {noun}{'s' * (total != 1)}"


def paths(root: Value, wrt: NodeOrLabel, *, fold: bool = True) -> Paths:
    """Yield each path from `wrt` to `root`, with its `.nodes`, `.locals` and `.product`."""
    graph = Graph(root, fold, keep=[wrt])
    return Paths(graph, graph.resolve(wrt))


def count_paths(root: Value, wrt: NodeOrLabel, *, fold: bool = True) -> int:
    """Return the exact number of paths from `wrt` to `root`, without listing them."""
    graph = Graph(root, fold, keep=[wrt])
    return count(graph, graph.resolve(wrt))


def count(graph: Graph, wrt: Value) -> Count:
    return counts(graph, [wrt])[wrt]


def counts(graph: Graph, nodes: Iterable[Value]) -> dict[Value, Count]:
    """Count the paths from each of these nodes, by a backward pass with every edge set to 1."""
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
    """Yield all paths, depth first. No step is wasted on a dead end."""
    useful = graph.between([wrt])
    waiting = [(graph.root, Path(graph))]
    while waiting:
        node, path = waiting.pop()
        if node is wrt:
            yield path
        onward = (link for link in reversed(graph.links[node]) if link.source in useful)
        waiting += ((link.source, path.along(link)) for link in onward)
