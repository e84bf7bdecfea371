"""What a click in the player shows: a node's gradient as a sum of its paths' contributions."""

import math
from collections.abc import Callable, Collection

from ...chain.formulas.notation import Notation, shortened
from ...chain.graph import equations, reasons
from ...chain.graph.boxes import Link
from ...chain.graph.graph import Graph
from ...chain.graph.paths import Path, counted, counts
from ...chain.graph.ranking import Ranking
from ...core.value import Value

MOST_PATHS = 8  # that are listed for one node; the others are summed


class PathLists:
    """The largest paths from some nodes of a graph to its root.

    links    every link on a path from one of them, numbered
    trails   the listed paths, which share their beginnings: (a link, the trail from the root to it)
    """

    def __init__(self, graph: Graph, nodes: Collection[Value], write: Notation) -> None:
        self._graph, self._write, self._ranking = graph, write, Ranking(graph, nodes)
        self._counts = counts(graph, (node for node in graph.nodes if node in nodes))
        onward = graph.between(nodes)
        links = (link for node in graph.nodes for link in graph.links[node])
        self.links = {link: i for i, link in enumerate(k for k in links if k.source in onward)}
        self._trails: dict[tuple[int, int | None], int] = {}

    def data(self, id_of: Callable[[Value], str]) -> dict[str, object]:
        nodes = {id_of(node): self._about(node, count) for node, count in self._counts.items()}
        return {"nodes": nodes, "trails": list(self._trails)}

    def _about(self, node: Value, count: int) -> dict[str, object]:
        graph, write = self._graph, self._write
        total = graph.grads.get(node, 0.0)
        paths, rest = self._ranking.largest(node, MOST_PATHS)
        rows = [(path.product, self._row(path)) for path in paths]
        if others := count - len(paths):
            rows.append((rest, [counted(others, "other path"), f"{write.number(rest)} in all"]))
        largest = max(abs(part) for part, _ in rows)
        source = (
            "where the backward pass starts" if node is graph.root else f"over {counted(count)}"
        )
        *formula, value = write.sides(equations.definition(graph, node))
        return {
            "name": str(graph.name(node)),
            "symbol": write.name(graph.name(node)),
            "formula": " = ".join(formula),
            "value": value,
            "derivative": graph.gradient_name(node, write),
            "gradient": write.number(total),
            "source": source,
            "reasons": reasons.zeros_and_nans(graph, [node], write),
            "paths": [
                [_percent(part, total), _bar(part, largest), *row]
                for part, row in rows * (node is not graph.root)
            ],
        }

    def _row(self, path: Path) -> list[object]:
        """Return the path's nodes, its product, and its trail."""
        graph, write = self._graph, self._write
        names = (
            "…" if node is None else write.name(graph.name(node)) for node in shortened(path.nodes)
        )
        product = " = ".join(dict.fromkeys(path.sides(write)))
        if path.stop and graph.grads.get(path.nodes[-1]):  # else the note above the list says why
            product += f", because {reasons.why_stopped(graph, path.stop, write)}"
        return [" ← ".join(names), product, self._trail(path.links)]

    def _trail(self, links: Collection[Link]) -> int | None:
        trail = None
        for link in links:
            trail = self._trails.setdefault((self.links[link], trail), len(self._trails))
        return trail


def _percent(part: float, total: float) -> str:
    """Return a path's part of a gradient. It is negative if the path pulls the other way."""
    percent = 100 * (part / total) if total else math.nan
    if not math.isfinite(percent):
        return ""
    text = f"{percent:.0f}" if 1 <= abs(percent) < 1e4 else Notation(1).number(percent)
    return f"{text.replace('-', '−')}%"


def _bar(part: float, largest: float) -> int:
    length = abs(part) / largest if largest else 0
    return round(100 * length) if length <= 1 else 0
