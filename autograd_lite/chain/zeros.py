"""Where the gradient stops, for all nodes in one pass."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.value import Value

if TYPE_CHECKING:
    from .graph import Graph, Link

MOST_REASONS = 3  # that are given for one zero


class Zeros:
    """It follows what flows by size alone, so that nothing cancels.

    sizes   the sum over a node's paths of |product|, if one of them has no factor 0
    stops   for every other node, the links nearest the root that make its paths 0
    """

    def __init__(self, graph: Graph) -> None:
        self.sizes = sizes = {graph.root: 1.0}
        self.stops: dict[Value, dict[Link, None]] = {}
        for node in reversed(graph.nodes):
            for link in graph.links[node]:
                if node not in sizes:
                    self._note(link.source, self.stops[node])
                elif link.blocked or link.local == 0:
                    self._note(link.source, {link: None})
                else:
                    sizes[link.source] = sizes.get(link.source, 0.0) + sizes[node] * abs(link.local)

    def _note(self, node: Value, links: dict[Link, None]) -> None:
        known = self.stops.get(node)
        if known is None:
            self.stops[node] = links
        elif len(known) <= MOST_REASONS:
            self.stops[node] = known | links
