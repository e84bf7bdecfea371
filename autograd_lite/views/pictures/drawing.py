"""`draw`: the graph as a picture, with each edge's derivative on it."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path as FilePath

from graphviz import Digraph

from ...chain.derivations.derivation import DETAILS
from ...chain.graph import reasons
from ...chain.graph.boxes import Link
from ...chain.graph.graph import Graph, NodeOrLabel, Nodes, listed
from ...chain.graph.paths import Path
from ...core.support.labels import checked_root
from ...core.value import Value
from .. import pages
from ..files import PathLike, write_whole
from . import paint
from .export import digraph, printed
from .layout import lay_out
from .levels.choosing import Options, choose_and_lay_out
from .levels.limits import MAX_NODES, TooBig as TooBig, refuse_early
from .paint import Painter
from .picture import Picture, Scene
from .run_graphviz import TIMEOUT, Deadline
from .themes import theme_named

NOTEBOOK = (850, 1400)  # a cell's width, and as much height as is fair to scroll
_TASK = "Fill in the values, the edges, then the gradients."
_RECORD = "To name the nodes after your variables, draw ag.record(f)(x) in place of f(x)."
_BLANK = "___"


class Drawing:
    """A picture: `.svg`, `.png`, `.dot`, `.graphviz`, `.save(path)` and `.show()`."""

    def __init__(self, painter: Painter, timeout: float | None = TIMEOUT) -> None:
        self.painter, self.timeout = painter, timeout

    @property
    def detail(self) -> str:
        """The level that is drawn."""
        return self.painter.picture.detail

    @cached_property
    def svg(self) -> str:
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{paint.svg(self.painter)}'

    @cached_property
    def dot(self) -> str:
        return str(self.graphviz.source)

    @property
    def graphviz(self) -> Digraph:
        """A new `graphviz.Digraph` to restyle, with the labels and the positions of the SVG."""
        return digraph(self.painter)

    @cached_property
    def png(self) -> bytes:
        return files_of([self], "png")[0]

    def save(self, path: PathLike) -> None:
        """Write a .svg, .png, .pdf or .dot file."""
        kind = FilePath(path).suffix.lower().removeprefix(".")
        if kind not in ("svg", "dot", "png", "pdf"):
            raise ValueError(
                f"Cannot tell the format of {path}: end it in .svg, .png, .pdf or .dot."
            )
        write_whole(path, files_of([self], kind)[0])

    def show(self) -> None:
        """Open the picture in the browser."""
        pages.show(self.svg.encode(), ".svg")

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        """A cell is narrower than a screen, so a long picture is cut into more bands."""
        painter = self.painter
        if painter.picture.graph and not painter.layout.is_readable(NOTEBOOK):
            layout = lay_out([painter.picture], NOTEBOOK, Deadline.after(self.timeout))
            painter = painter._replace(layout=layout)
        return pages.notebook_image(paint.svg(painter), painter.picture.summary)

    def __repr__(self) -> str:
        summary = self.painter.picture.summary
        return f'<Drawing of {summary}. To see it: .show() or .save("graph.svg")>'


def files_of(drawings: Sequence[Drawing], format: str) -> list[bytes]:
    """Return each drawing as an "svg", "dot", "png" or "pdf" file."""
    if format in ("svg", "dot"):
        return [getattr(drawing, format).encode() for drawing in drawings]
    return printed([drawing.painter for drawing in drawings], format, drawings[0].timeout)


def draw(
    root: Value,
    *,
    detail: str = "auto",
    formulas: bool | None = None,
    wrt: Nodes | None = None,
    tangents: NodeOrLabel | None = None,
    highlight: Path | Iterable[NodeOrLabel] | None = None,
    params: Nodes | None = None,
    fold: bool = True,
    rankdir: str = "LR",
    digits: int | None = None,
    theme: str = "light",
    blank: bool = False,
    max_nodes: int | None = MAX_NODES,
    timeout: float | None = TIMEOUT,
) -> Drawing:
    """Draw the graph behind `root`, with every value, local derivative and gradient.

    detail      "edge", "neuron" or "layer"; "auto" takes the finest that is readable
    formulas    False leaves numbers alone on the edges; by default "auto" may do so
    wrt         show only the paths from this node, or from these nodes
    tangents    show each node's derivative by this one, as forward mode finds it
    highlight   a path from `ag.paths`, or its nodes in order
    params      the leaves to colour as parameters
    digits      by default 4 by edge, and 2 in the tables of neurons and layers
    blank       leave out the answers, for a worksheet with the same layout as its key
    """
    colors = theme_named(theme)
    if not isinstance(tangents, Value | str | None):
        raise TypeError(f"tangents= takes one node or its label, not {type(tangents).__name__}.")
    wrt = None if wrt is None else listed(wrt)
    if not isinstance(highlight, Path):
        highlight = listed([] if highlight is None else highlight)
    route = highlight.nodes if isinstance(highlight, Path) else highlight
    options = Options(
        detail=detail,
        formulas=formulas,
        wrt=wrt,
        params=None if params is None else listed(params),
        tangents=tangents,
        keep=route,
        roles=True,
        rankdir=rankdir,
        digits=digits,
        max_nodes=max_nodes,
        timeout=timeout,
        among=DETAILS if fold else ["edge"],  # where each operation has its own box
    )
    refuse_early(checked_root(root).ancestry(), options.levels[-1], wrt, max_nodes)
    graph = Graph(root, fold, keep=[*(wrt or ()), *route, tangents])
    links, changed = links_along(graph, highlight), reasons.warnings(graph)

    def make_room(pictures: list[Picture]) -> None:
        (picture,) = pictures
        picture.captions = [caption_of(picture), [_TASK, *changed]]
        for cell in picture.cells():
            cell.room += [_BLANK] * bool(cell.fact)

    (picture,), layout, _ = choose_and_lay_out([graph], [options], make_room)
    lit = set(picture.parts_of(links))
    scene = Scene(picture.captions[0], lit=lit)
    if blank:
        answers = (cell for cell in picture.cells() if cell.fact and not cell.fact.is_given)
        scene = Scene(
            picture.captions[1], dict.fromkeys(answers, _BLANK), set(picture.parts()), lit
        )
    return Drawing(Painter(picture, layout, scene, colors), timeout)


def caption_of(picture: Picture) -> list[str]:
    """Return the paragraphs under a picture: its symbols, its legend and any warnings."""
    assert picture.graph is not None
    notes = ["  ".join(map(str, each)) for each in (picture.meanings, picture.legend) if each]
    nodes = picture.graph.everything
    is_unnamed = len(nodes) > 1 and not any(node.label or node.line for node in nodes)
    return [*notes, *[_RECORD] * is_unnamed, *reasons.warnings(picture.graph)]


def links_along(graph: Graph, path: Path | Iterable[NodeOrLabel]) -> list[Link]:
    """The links of a path from `ag.paths`, or of one given by its nodes."""
    route = path.nodes if isinstance(path, Path) else path
    nodes = sorted(graph.resolve_all(route), key=lambda node: -node.order)
    found = []
    for place, (node, source) in enumerate(itertools.pairwise(nodes)):
        links = [link for link in graph.links.get(node, ()) if link.source is source]
        taken = path.links[place] if isinstance(path, Path) else None
        if len(links) > 1 and taken:  # it knows which x of x * x it took
            links = [link for link in links if link.position == taken.position] or links
        if not links or (taken and abs(taken.local - links[0].local) > 0):
            links = _through_opened(graph, node, source)
        if not links:
            raise ValueError(
                f"highlight= is not a path of this graph: no edge leads from {graph.name(source)} "
                f"to {graph.name(node)}."
            )
        found += links
    return found


def _through_opened(graph: Graph, node: Value, source: Value) -> list[Link]:
    """The links that stand for one edge of a folded box, where its steps have boxes here."""
    links = list(graph.links.get(node, ()))
    for link in links:
        step = link.source
        if step is not source and not step.label and len(graph.uses[step]) == 1:
            links += graph.links[step]
    reached, found = {source}, []
    for link in reversed(links):
        if link.source in reached:
            reached.add(link.node)
            found.append(link)
    return found
