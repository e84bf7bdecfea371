"""`draw`: the graph as a picture, with each edge's derivative on it."""

import itertools
import textwrap
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path as FilePath

from ..chain import reasons
from ..chain.graph import MOST_OPERATIONS, Graph, NodeOrLabel, Nodes, listed
from ..chain.notation import Notation
from ..chain.paths import Path
from ..core.labels import checked_root
from ..core.value import Value
from .files import PathLike, write_whole
from .layout import render
from .picture import LinkId, Picture, Scene, dead_and_undefined, link_id, usual_params
from .themes import theme_named

MAX_NODES = 300
TIMEOUT = 60.0
_RULE = "Multiply along each path, add over paths."
_DASHED = "Dashed: no gradient flows."
_RED = "Red: the gradient becomes undefined here."
_TASK = "Fill in the values, the edges, then the gradients."


class Drawing:
    """A picture. `.dot` is its source; `.svg` and `.save` lay it out with Graphviz."""

    def __init__(self, dot: str, summary: str, timeout: float | None = TIMEOUT) -> None:
        self.dot, self._summary, self._timeout = dot, summary, timeout

    @cached_property
    def svg(self) -> str:
        return render([self.dot], "svg", self._timeout)[0].decode()

    def save(self, path: PathLike) -> None:
        """Write a .svg, .png, .pdf or .dot file."""
        kind = FilePath(path).suffix.lower().removeprefix(".")
        if kind in ("svg", "dot"):
            write_whole(path, getattr(self, kind).encode())
        elif kind in ("png", "pdf"):
            write_whole(path, render([self.dot], kind, self._timeout)[0])
        else:
            raise ValueError(
                f"Cannot tell the format of {path}: end it in .svg, .png, .pdf or .dot."
            )

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f'<Drawing of {self._summary}. To see it: .save("graph.svg")>'


class TooBig(ValueError):
    """A graph past the limit for drawings."""


def check_size(nodes: int, edges: int, max_nodes: int | None) -> None:
    if max_nodes is not None and (nodes > max_nodes or edges > 3 * max_nodes):
        raise TooBig(
            f"This graph is too big to draw legibly: the limit is {max_nodes} nodes and "
            f"{3 * max_nodes} edges. Draw only the paths from one node with wrt=, label the nodes "
            "that matter so that the rest fold into them, or lift the limit with max_nodes=None."
        )


def make_picture(
    graph: Graph,
    wrt: Nodes | None = None,
    params: Nodes | None = None,
    rankdir: str = "LR",
    digits: int = 4,
    theme: str = "light",
    max_nodes: int | None = MAX_NODES,
) -> Picture:
    """Check the options that drawings and the stepper share, and choose the nodes to show."""
    if rankdir not in ("LR", "RL", "TB", "BT"):
        raise ValueError(f"rankdir must be 'LR', 'RL', 'TB' or 'BT', not {rankdir!r}.")
    nodes = set(graph.nodes) if wrt is None else graph.between(graph.resolve_all(wrt))
    if not nodes:
        raise ValueError(f"No path leads from wrt to {graph.name(graph.root)}: nothing to draw.")
    edges = sum(link.source in nodes for node in nodes for link in graph.links[node])
    check_size(len(nodes), edges, max_nodes)
    chosen = usual_params(graph.nodes) if params is None else set(graph.resolve_all(params))
    return Picture(graph, nodes, chosen, rankdir, Notation(digits), theme_named(theme))


def warnings(graph: Graph) -> list[str]:
    return textwrap.wrap(reasons.changed_leaves(graph) or "", 80)


def draw(
    root: Value,
    *,
    wrt: Nodes | None = None,
    highlight: Path | Iterable[NodeOrLabel] | None = None,
    params: Nodes | None = None,
    fold: bool = True,
    rankdir: str = "LR",
    digits: int = 4,
    theme: str = "light",
    blank: bool = False,
    max_nodes: int | None = MAX_NODES,
    timeout: float | None = TIMEOUT,
) -> Drawing:
    """Draw the graph behind `root`, with every value, local derivative and gradient.

    wrt         show only the paths from this node, or from these nodes
    highlight   a path from `ag.paths`, or its nodes in order
    params      the leaves to colour as parameters
    blank       leave out the answers, for a worksheet with the same layout as its key
    """
    wrt = None if wrt is None else listed(wrt)
    route = (
        highlight.nodes
        if isinstance(highlight, Path)
        else listed([] if highlight is None else highlight)
    )
    _refuse_early(checked_root(root), wrt, max_nodes)
    graph = Graph(root, fold, keep=[*(wrt or ()), *route])
    picture = make_picture(graph, wrt, params, rankdir, digits, theme, max_nodes)

    grads = {node: picture.write.number(graph.grads.get(node, 0.0)) for node in picture.nodes}
    dead, undefined = dead_and_undefined([f for f in graph.flows() if f.edge.source in grads])
    changed = warnings(graph)
    caption = ["  ".join([_RULE] + [_DASHED] * bool(dead)), *[_RED] * bool(undefined), *changed]
    picture.grad_room = {node: [grad] for node, grad in grads.items()}
    picture.caption_room = [caption, [_TASK]]
    lit = _links_along(graph, route, highlight)
    if blank:
        scene = Scene({}, [_TASK, *changed], lit, blank=True)
    else:
        scene = Scene(grads, caption, lit, dead, undefined)
    return Drawing(picture.dot(scene), picture.summary(), timeout)


def _refuse_early(root: Value, wrt: Iterable[NodeOrLabel] | None, max_nodes: int | None) -> None:
    """Spare the work of folding a graph that no folding could make small enough."""
    nodes = root.ancestry()
    if wrt is not None:
        wanted = set(wrt)
        reached: set[Value] = set()
        for node in nodes:
            if node in wanted or node.label in wanted or not reached.isdisjoint(node.inputs):
                reached.add(node)
        nodes = list(reached)
    check_size(len(nodes) // MOST_OPERATIONS, 0, max_nodes)


def _links_along(graph: Graph, route: Iterable[NodeOrLabel], path: object) -> set[LinkId]:
    nodes = sorted(graph.resolve_all(route), key=lambda node: -node.born)
    lit = set()
    for place, (node, source) in enumerate(itertools.pairwise(nodes)):
        links = [link for link in graph.links.get(node, ()) if link.source is source]
        if not links:
            raise ValueError(
                f"highlight= is not a path of this graph: no edge leads from {graph.name(source)} "
                f"to {graph.name(node)}."
            )
        if len(links) > 1 and isinstance(path, Path):  # it knows which x of x * x it took
            links = [link for link in links if link.position == path.links[place].position]
        lit |= set(map(link_id, links))
    return lit
