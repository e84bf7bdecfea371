"""The player's page. Python works out all that it can show, and writes that down as JSON.

The scripts in web/ only set attributes and text. A slide is one place of the slider. An item that
repeats stands once in `shared`, and elsewhere as its index there.

    titles   of the slides
    views    for each picture, its legend and, for each slide, what each step changes and lights
    passes   for each stream of steps and each slide, the captions
    lists    the paths of the nodes that can be clicked, from paths.py
    code     the recorded source, as the number and the text of each line
    start    how the page opens
    key      a checksum, by which the page knows its own state after a reload
"""

import html
import itertools
import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from string import Template
from typing import Any

from ...chain.derivations.steps import Step, Stream
from ...chain.formulas.names import printable
from ...chain.graph import reasons
from ...chain.graph.paths import Path
from ...core.support.lines import Line, source_of
from .. import pages
from ..files import PathLike, write_whole
from ..pictures.drawing import links_along
from ..pictures.layout import SCREEN
from ..pictures.levels.limits import TooBig
from .frames import Frames
from .options import OF_PLAYER, parse
from .paths import PathLists
from .views import TooLong, View, Views

SCRIPTS = ("viewport", "frames", "nodes", "paths", "keys", "player")
PREFIX = "p-"  # keeps the picture's ids apart from the page's
CELL_WIDTH, CONTROLS_HEIGHT, MOST_HEIGHT = 850, 220, 560  # px, in a notebook
CODE_CHARACTER, CODE_SHARE = 7.8, 0.35  # its width in px, and the most of the page that code takes
CELL_SHRINKAGE = 0.8  # a picture there may be this much smaller than on a screen of its own

Json = dict[str, object]

_HINT = "Next takes a step. Click or tap a node for its paths."
_WAITING = "? waits for its turn, and + … for more edges."
_MARKED = "Amber: the highlighted path."
_UNTRUSTED = (
    "This is a still picture, since scripts cannot run here. To get the player, run the cell again "
    'or trust the notebook, or use .save("steps.html").'
)


class Playable(ABC):
    """What can be saved or shown as a player."""

    @abstractmethod
    def _slides(self) -> tuple[Mapping[str, Stream], int]:
        """Return each slide's stream by its title, and how many steps of the first are done."""

    def save(self, path: PathLike, **options: Any) -> None:
        """Write the whole pass as one web page that needs no network. See `draw` for options."""
        if PurePath(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"The player is a web page, so end {path} in .html. For one picture, use a "
                "stepper's .draw().save(path)."
            )
        write_whole(path, Page(self._slides()[0], 0, options).html().encode())

    def show(self, **options: Any) -> None:
        """Open that page in the browser. A stepper's opens at the step where it stands."""
        pages.show(Page(*self._slides(), options).html().encode(), ".html")

    def _repr_html_(self) -> str | None:
        try:
            return Page(*self._slides(), {}, CELL_WIDTH / CELL_SHRINKAGE).for_notebook()
        except (TooBig, TooLong, TimeoutError):  # the notebook then shows the text
            return None


def document(
    title: str,
    data: Json | None,
    pictures: Sequence[str] = (),
    scripts: Sequence[str] = (),
    theme: str | None = None,
) -> str:
    """Return the player as HTML. With no `data` it waits for one of `scripts` to call `mount`."""
    body = Template(pages.source("web/player.html")).substitute(pictures="".join(pictures))
    own = [pages.source(f"web/{name}.js") for name in SCRIPTS]
    return pages.page(title, body, data, [pages.source("web/player.css")], [*own, *scripts], theme)


class Page:
    """The page of these streams, by title. It opens after `position` steps of the first."""

    def __init__(
        self,
        streams: Mapping[str, Stream],
        position: int,
        asked: Mapping[str, Any],
        width: float = SCREEN[0],
    ) -> None:
        given, options, self._theme, highlight, blank = parse([*streams.values()], asked, OF_PLAYER)
        first, self._titles = next(iter(streams.values())), list(map(printable, streams))
        route = highlight.nodes if isinstance(highlight, Path) else highlight
        self._marked = links_along(given[0].graph.keeping(route), highlight)
        forward = bool(blank or first.forward)
        self._code = {line: i for i, line in enumerate(source_of(first.graph.everything))}
        self._views = Views(given, width - _code_width(self._code, width), options)
        opening = self._views.opening.streams[0]
        self._start = {
            "position": opening.position_like(first, position) if position else 0,
            "forward": forward,
            "hide": forward or len(given) == 1,  # a slider is there to watch the numbers change
        }
        self._title = f"Backward pass of {opening.graph.name(opening.graph.root)}"

    def for_notebook(self) -> str:
        frames, streams, _ = self._views.opening
        width, height = frames.size
        height = min(round(height * min(CELL_WIDTH / width, 1.3)) + CONTROLS_HEIGHT, MOST_HEIGHT)
        picture = pages.notebook_image(frames.still(len(streams[0])).svg, self._title)
        otherwise = f"{picture}<p>{html.escape(_UNTRUSTED)}</p>"
        return pages.notebook_frame(self.html(), self._title, height, otherwise)

    def html(self) -> str:
        return document(self._title, self.data(), self.pictures(), theme=self._theme)

    @cached_property
    def _all_views(self) -> list[View]:
        return list(self._views)

    def pictures(self) -> list[str]:
        """Return each view's <svg> element, before any step."""
        return [pages.inline(view.frames.svg(PREFIX)) for view in self._all_views]

    def data(self) -> Json:
        views, shared, slides = self._all_views, _Shared(), range(len(self._titles))
        frames = [[self._frames(view.frames, slide, shared) for slide in slides] for view in views]
        lists: list[Json] = []
        for slide in slides:
            for stream, places in self._by_graph(views, slide):
                id_of = views[places[0]].frames.timelines[slide].node_id
                shown = {place: views[place].frames.timelines[slide].nodes() for place in places}
                listed_nodes = dict.fromkeys(itertools.chain(*shown.values()))
                paths = PathLists(stream.graph, listed_nodes, stream.write)
                for place, nodes in shown.items():
                    own = views[place].frames.timelines[slide]
                    frames[place][slide] |= {
                        "lists": len(lists),
                        "nodes": shared([id_of(x) for x in nodes if x in stream.graph.links]),
                        "turns": shared({id_of(x): own.turns(x) for x in listed_nodes}),
                        "parts": shared([own.ids_of(link) for link in paths.links]),
                    }
                ends = [[id_of(link.source), id_of(link.node)] for link in paths.links]
                lists.append(paths.data(id_of) | {"links": shared(ends)})
        passes = {id(view.streams): view for view in views}
        legend = [_WAITING, *[_MARKED] * bool(self._marked)]
        data = {
            "titles": self._titles,
            "views": [
                {
                    "picture": view.frames.detail,
                    "stride": view.stride,
                    "wide": view.is_wide,
                    "legend": [*view.frames.legend, *legend],
                    "slides": each,
                    "passes": list(passes).index(id(view.streams)),
                }
                for view, each in zip(views, frames, strict=True)
            ],
            "passes": [
                [_pass(view, slide, self._code, shared) for slide in slides]
                for view in passes.values()
            ],
            "lists": lists,
            "code": [[line.number, line.indentation + printable(line.text)] for line in self._code],
            "start": self._start,
            "prefix": PREFIX,
            "shared": shared.items,
        }
        return data | {"key": zlib.crc32(json.dumps(data).encode())}

    def _by_graph(self, views: Sequence[View], slide: int) -> Iterator[tuple[Stream, list[int]]]:
        """Each folding of the graph, with the places of the views that show it."""
        alike: dict[object, tuple[Stream, list[int]]] = {}
        for place, view in enumerate(views):
            stream = self._views.at(view.frames.detail)[slide]
            key = frozenset(stream.graph.nodes), bool(stream.graph.roles)
            alike.setdefault(key, (stream, []))[1].append(place)
        return iter(alike.values())

    def _frames(self, frames: Frames, slide: int, shared: "_Shared") -> Json:
        return {
            "changes": [
                {part: shared(look) for part, look in change.items()}
                for change in frames.changes(slide)
            ],
            "lit": shared(frames.timelines[slide].lit_ids()),
            "marked": [part for link in self._marked for part in frames.timelines[0].ids_of(link)],
        }


class _Shared:
    """Lists each distinct item once. Calling it with an item returns that item's index."""

    def __init__(self) -> None:
        self.items: list[object] = []
        self._places: dict[str, int] = {}

    def __call__(self, item: object) -> int:
        place = self._places.setdefault(json.dumps(item), len(self.items))
        if place == len(self.items):
            self.items.append(item)
        return place


def _pass(view: View, slide: int, code: Mapping[Line, int], shared: _Shared) -> Json:
    """Return a pass's captions, with each step's nodes (`covers`) and its edge's two `ends`."""
    stream, id_of = view.streams[slide], view.frames.timelines[slide].node_id
    graph, write = stream.graph, stream.write

    def ends(step: Step) -> list[str]:
        links = [transfer.link for transfer in step.transfers[:2]]
        return [id_of(links[0].source), id_of(links[0].node)] if len(links) == 1 else []

    def lines(step: Step) -> list[int]:
        members = (x for node in step.unit.nodes for x in graph.members(node)) if code else ()
        return sorted({code[x.line] for x in members if x.line and x.line in code})

    steps = [[step.route, *step.caption()] for step in stream]
    reached = [node for node in graph.nodes if node in stream.nodes]
    if steps and (notes := reasons.zeros_and_nans(graph, reached, write)):
        repeated = (
            "zero because" if stream.detail != "edge" else None
        )  # a step's own are among them
        steps[-1][1:] = [line for line in steps[-1][1:] if line[0] != repeated]
        steps[-1] += (("overall", note) for note in notes)
    backward = f"The backward pass starts from {graph.gradient_name(graph.root, write)} = 1."
    return {
        "turn": stream.turn,
        "openings": [[backward, _HINT], [stream.opening, _HINT]],
        "root": id_of(graph.root),
        "steps": steps,
        "notes": reasons.warnings(graph),
        "covers": shared([list(map(id_of, step.unit.nodes)) for step in stream]),
        "ends": shared(list(map(ends, stream))),
        "lines": shared(list(map(lines, stream))),
    }


def _code_width(code: Collection[Line], page_width: float) -> float:
    """Return about how many pixels player.css gives the code beside the picture."""
    longest = max((len(line.indentation + line.text) + 6 for line in code), default=0)
    return min(CODE_CHARACTER * longest, CODE_SHARE * page_width)
