"""The player's page: everything that it can show, worked out here and written down as JSON.

A "slide" is a place of the slider, and a number that stands for something is its place in `shared`.

    titles   of the slides
    views    each with its legend and, for each slide, what each step changes and lights
    passes   for each size of step and each slide, the captions
    lists    the paths of the nodes that can be clicked: see player_paths.py
    start    how the page opens
"""

import html
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePath
from string import Template
from typing import Any

from ..chain import captions, reasons
from ..chain.graph import listed
from ..chain.names import printable
from ..chain.paths import Path
from ..chain.steps import Stream
from ..core.value import Value
from . import pages
from .drawing import links_along
from .files import PathLike, write_whole
from .levels.limits import TooBig
from .player_paths import PathLists
from .player_views import TooLong, View, Views
from .themes import theme_named

OPTIONS = (
    *("detail", "formulas", "wrt", "highlight", "params", "fold", "rankdir", "digits", "theme"),
    *("blank", "max_nodes", "timeout"),
)
PREFIX = "p-"  # keeps the picture's ids apart from the page's
CELL_WIDTH, CONTROLS_HEIGHT, MOST_HEIGHT = 850, 280, 560  # px, in a notebook

_LEGEND = "? waits for its turn. Click a node for its paths."
_MARKED = "Amber: the highlighted path."
_UNTRUSTED = (
    "This is a still picture, since scripts cannot run here. To get the player, run the cell again "
    'or trust the notebook, or use .save("steps.html").'
)


class Shared:
    """Keeps equal pieces of data once."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self._places: dict[str, int] = {}

    def __call__(self, item: Any) -> int:
        place = self._places.setdefault(json.dumps(item), len(self.items))
        if place == len(self.items):
            self.items.append(item)
        return place


class Page:
    """The page of these streams, by title. It opens after `position` steps of the first."""

    def __init__(
        self, streams: Mapping[str, Stream], position: int, options: dict[str, Any]
    ) -> None:
        options = {name: value for name, value in options.items() if _is_given(name, value)}
        self._titles = [printable(title) for title in streams]
        self._theme = options.pop("theme", None)
        if self._theme is not None:
            theme_named(self._theme)
        first, *_ = given = list(streams.values())
        forward = bool(options.pop("blank", False) or first.forward)
        for name in options.keys() & {"wrt", "params", "highlight"}:
            options[name] = _in_all(given, options[name])
        if changes := {name: options.pop(name) for name in {*options} & {"wrt", "digits", "fold"}}:
            given = [stream.but(**changes) for stream in given]
        highlight = options.pop("highlight", [])
        self._views = Views(given, **options)
        route = highlight.nodes if isinstance(highlight, Path) else highlight
        by_edges = self._views.at("edge")[0].graph.keeping(route) if route else first.graph
        self._marked = links_along(by_edges, highlight)
        opening = self._views.opening.streams[0]
        done = opening.but(forward=first.forward).position_like(first, position) if position else 0
        self._start = {
            "position": done + opening.turn * (not first.forward and bool(done or not forward)),
            "forward": forward,
            "hide": forward or len(given) == 1,  # a slider is there to watch the numbers change
        }
        self.title = f"Backward pass of {first.graph.name(first.graph.root)}"

    def for_notebook(self) -> str:
        film, streams = self._views.opening
        width, height = film.size
        height = min(round(height * min(CELL_WIDTH / width, 1.3)) + CONTROLS_HEIGHT, MOST_HEIGHT)
        picture = pages.notebook_image(film.still(0, len(streams[0])).svg, self.title)
        otherwise = f"{picture}<p>{html.escape(_UNTRUSTED)}</p>"
        return pages.notebook_frame(self.html(), self.title, height, otherwise)

    def html(self) -> str:
        views = list(self._views)
        picture, *others = (pages.inline(view.film.svg(PREFIX)) for view in views)
        body = Template(pages.source("web/player.html")).substitute(
            picture=picture,
            pictures="\n".join(
                f'<template id="picture{i}">{svg}</template>' for i, svg in enumerate(others, 1)
            ),
        )
        scripts = [
            pages.source(f"web/{name}.js") for name in ("viewport", "reel", "paths", "player")
        ]
        styles = [pages.source("web/player.css")]
        return pages.page(self.title, body, self._data(views), styles, scripts, self._theme)

    def _data(self, views: Sequence[View]) -> dict[str, Any]:
        shared = Shared()
        lists: list[dict[str, Any]] = []
        films: list[list[dict[str, Any]]] = [[] for _ in views]
        for slide in range(len(self._titles)):
            shown = [view.film.nodes(slide) for view in views]
            for places in self._by_graph(views, slide):
                film = views[places[0]].film
                stream, id_of = self._views.at(film.detail)[slide], partial(film.node_id, slide)
                graph = stream.graph
                paths = PathLists(graph, {x for i in places for x in shown[i]}, stream.write)
                ends = [[id_of(link.source), id_of(link.node)] for link in paths.links]
                for i in places:
                    ids_of = partial(views[i].film.ids_of, slide)
                    films[i].append(
                        self._film(views[i], slide, shared)
                        | {
                            "lists": len(lists),
                            "nodes": shared([id_of(x) for x in shown[i] if x in graph.links]),
                            "parts": shared(list(map(ids_of, paths.links))),
                        }
                    )
                lists.append(paths.data(id_of) | {"links": shared(ends)})
        strides = {view.streams[0].detail: view for view in views}
        legend = [_LEGEND, *[_MARKED] * bool(self._marked)]
        return {
            "titles": self._titles,
            "views": [
                dict(zip(("picture", "stride"), view.levels, strict=True))
                | {"legend": [*view.film.legend, *legend], "films": slides}
                for view, slides in zip(views, films, strict=True)
            ],
            "passes": {
                stride: [_pass(view, slide, shared) for slide in range(len(self._titles))]
                for stride, view in strides.items()
            },
            "lists": lists,
            "start": self._start,
            "prefix": PREFIX,
            "shared": shared.items,
        }

    def _by_graph(self, views: Sequence[View], slide: int) -> list[list[int]]:
        """The places of the views, together where their graphs have the same boxes."""
        alike: dict[frozenset[Value], list[int]] = {}
        for place, view in enumerate(views):
            boxes = self._views.at(view.film.detail)[slide].graph.nodes
            alike.setdefault(frozenset(boxes), []).append(place)
        return list(alike.values())

    def _film(self, view: View, slide: int, shared: Shared) -> dict[str, Any]:
        film = view.film
        return {
            "changes": [
                {part: shared(look) for part, look in change.items()}
                for change in film.changes(slide)
            ],
            "lit": shared(film.lit(slide)),
            "marked": [part for link in self._marked for part in film.ids_of(0, link)],
        }


def _pass(view: View, slide: int, shared: Shared) -> dict[str, Any]:
    stream, id_of = view.streams[slide], partial(view.film.node_id, slide)
    graph = stream.graph
    steps = [[captions.route(step), *captions.body(step)] for step in stream]
    if steps:
        reached = [node for node in graph.nodes if node in stream.nodes]
        steps[-1] += (
            ("in all", note) for note in reasons.zeros_and_nans(graph, reached, stream.write)
        )
    return {
        "turn": stream.turn,
        "openings": [captions.opening(stream.but(forward=False)), captions.opening(stream)],
        "starts": [id_of(graph.root), id_of(stream[0].node if steps else graph.root)],
        "steps": steps,
        "notes": list(filter(None, [reasons.changed_leaves(graph)])),
        "covers": shared([list(map(id_of, step.unit.nodes)) for step in stream]),
    }


def _is_given(name: str, value: object) -> bool:
    """Refuse what is not an option. None asks for the default, except where it lifts a limit."""
    if name == "tangents" and value is not None:
        raise TypeError(
            "The player steps through reverse mode, so it has no option tangents=. For forward "
            "mode use ag.draw(root, tangents=x) or ag.table(root, wrt=x)."
        )
    if name not in (*OPTIONS, "tangents"):
        raise TypeError(f"The player has no option {name}=. It takes {'=, '.join(OPTIONS)}=.")
    return value is not None or name in ("max_nodes", "timeout")


def _in_all(streams: Sequence[Stream], nodes: Any) -> Any:
    """Each graph has inputs of its own, so a node of only some graphs stands for its label."""

    def is_partial(node: Any) -> bool:
        return len({node in stream.graph.numbers for stream in streams}) > 1

    if isinstance(nodes, Path):
        if nodes.nodes[0] is streams[0].graph.root:
            return nodes
        nodes = nodes.nodes
    return [x.label or x if isinstance(x, Value) and is_partial(x) else x for x in listed(nodes)]


def save(streams: Mapping[str, Stream], path: PathLike, /, **options: Any) -> None:
    if PurePath(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"The player is a web page, so end {path} in .html. For one picture, use a stepper's "
            ".draw().save(path)."
        )
    write_whole(path, Page(streams, 0, options).html().encode())


def show(streams: Mapping[str, Stream], position: int, /, **options: Any) -> None:
    pages.show(Page(streams, position, options).html().encode(), ".html")


def for_notebook(streams: Mapping[str, Stream], position: int) -> str | None:
    try:
        return Page(streams, position, {}).for_notebook()
    except (TooBig, TooLong, TimeoutError):  # the notebook then shows the text
        return None
