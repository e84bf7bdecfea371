"""A pass as frames: one layout, with a scene for the start and one for each step."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...chain.derivations.derivation import DETAILS
from ...chain.derivations.steps import Step, Stream
from ...chain.graph.boxes import Link
from ...chain.graph.reasons import warnings
from ...core.value import Value
from ..files import PathLike, write_whole
from ..pictures import paint
from ..pictures.drawing import Drawing, files_of
from ..pictures.levels.choosing import Options, choose_and_lay_out
from ..pictures.levels.limits import refuse_early
from ..pictures.paint import Attributes, Painter, Shape
from ..pictures.picture import Card, Cell, Fact, Part, Picture, Row, Scene, Wire
from ..pictures.themes import theme_named

UNKNOWN = "?"

Changes = dict[str, Attributes]


class Timeline:
    """When each cell and each part of a picture has its turn. Time 0 is the start.

    texts   for each time, the cells that change: to this text, or with None to their own
    shown   for each time, the parts that begin to show what passes along them
    lit     for each time, the parts that its step is about
    """

    def __init__(self, picture: Picture, stream: Stream) -> None:
        self.picture, self.stream = picture, stream
        times = range(len(stream) + 1)
        self.texts: list[dict[Cell, str | None]] = [{} for _ in times]
        self.shown: list[list[Part]] = [[] for _ in times]
        self.lit: list[list[Part]] = [[] for _ in times]
        self._computed: dict[Value, int] = {}
        self._complete = {stream.graph.root: stream.turn}
        self._left: dict[Value, int] = {}  # when the last link into each node is passed
        self._passed: dict[Part, int] = {}
        self._single: dict[Value, list[Cell]] = {}  # the cells with just this node's gradient
        self._homes: dict[Value, list[Part]] = {}
        for part in picture.parts():
            if isinstance(part, Card | Row) and part.node is not None:
                self._homes.setdefault(part.node, []).append(part)
        for cell in picture.cells():
            if cell.node is not None and cell.fact and cell.fact.kind == "grad" and not cell.heat:
                self._single.setdefault(cell.node, []).append(cell)
        for step in stream:
            self._note(step)
        for cell in picture.cells():
            if cell.fact and (turn := self._turn(cell.fact)):
                self.texts[0][cell], self.texts[turn][cell] = UNKNOWN, None
                cell.room.append(UNKNOWN)
        for part in picture.parts():
            nodes = part.edges.nodes if part.edges else ()
            self.shown[self._passed.get(part) or self._latest(self._left, nodes)].append(part)

    def _note(self, step: Step) -> None:
        time, stream = step.number, self.stream
        links = [transfer.link for transfer in step.transfers]
        if step.forward:
            self._computed |= dict.fromkeys(step.unit.nodes, time)
            links = [link for node in step.unit.nodes for link in stream.links_into(node)]
        parts = self.picture.parts_of(links)
        ends = step.unit.nodes if step.forward else ()
        self.lit[time] = [*parts, *(home for node in ends for home in self._homes.get(node, ()))]
        if step.forward:
            return
        self._passed |= dict.fromkeys(parts, time)
        self._left |= {link.node: time for link in links}
        results = step.results()
        self._complete |= dict.fromkeys(results, time)
        for node in filter(self._single.__contains__, results):
            transfer = results[node]
            for cell in self._single[node] if transfer.waiting else ():
                self.texts[time][cell] = text = f"{stream.write.number(transfer.total)} + …"
                cell.room.append(text)

    def _latest(self, times: dict[Value, int], nodes: Collection[Value]) -> int:
        return max((times.get(node, 0) for node in self._boxes(nodes)), default=0)

    def _boxes(self, nodes: Collection[Value]) -> Iterable[Value]:
        graph = self.stream.graph
        return nodes if graph.folded.isdisjoint(nodes) else map(graph.box_of, nodes)

    def _turn(self, fact: Fact) -> int:
        """Return the time from which a fact is known."""
        if fact.kind == "grad":  # one that no step reaches comes at the end
            end = len(self.stream)
            return max(self._complete.get(node, end) for node in self._boxes(fact.nodes))
        if fact.kind == "contribution":
            return self._latest(self._left, fact.nodes) or len(self.stream)
        return self._latest(self._computed, fact.nodes)

    def scenes(self) -> Iterator[Scene]:
        """Yield the scene at each time. It is one object, changed in place."""
        texts: dict[Cell, str] = {}
        plain = set(self.picture.parts())
        for news, shown in zip(self.texts, self.shown, strict=True):
            for cell, text in news.items():
                if text is None:
                    del texts[cell]
                else:
                    texts[cell] = text
            plain.difference_update(shown)
            yield Scene((), texts, plain)

    def lit_ids(self) -> list[list[str]]:
        """Return the ids of the parts to light at the start and at each step, wires last."""
        by_kind = (sorted(ps, key=lambda p: isinstance(p, Wire)) for ps in self.lit)
        return [[part.id for part in parts] for parts in by_kind]

    def ids_of(self, link: Link) -> list[str]:
        """Return the ids of the parts that show a link."""
        return [part.id for part in self.picture.parts_of([link])]

    def turns(self, node: Value) -> tuple[int, int]:
        """Return the numbers of the steps that reveal a node's value and its gradient."""
        return self._turn(Fact("value", [node])), self._turn(Fact("grad", [node]))

    def node_id(self, node: Value) -> str:
        return self.picture.node_ids[node]

    def nodes(self) -> list[Value]:
        """Return the nodes that have a box, a cell or a patch of their own in the picture."""
        picture = self.picture
        cells = list(picture.cells())
        marked = {part.node for part in picture.parts() if isinstance(part, Card | Row)}
        marked.update(cell.node for cell in cells)
        marked.update(node for cell in cells if cell.heat for node in cell.heat.nodes)
        return [node for node in picture.node_ids if node in marked]


class Frames:
    """The frames of one or more streams of steps, whose graphs have one shape and share a layout.

    In the methods, `k` is the index of a stream.
    """

    def __init__(self, streams: Sequence[Stream], options: Options, captions: bool = True) -> None:
        first = streams[0]
        among = DETAILS[DETAILS.index(first.detail) :]
        common = replace(options, digits=first.write.digits, among=among)
        for stream in streams:
            refuse_early(stream.graph.everything, common.levels[-1], stream.wrt, common.max_nodes)
        timelines: dict[Picture, Timeline] = {}

        def make_room(pictures: list[Picture]) -> None:
            for picture, stream in zip(pictures, streams, strict=False):
                timelines[picture] = Timeline(picture, stream)
                changed = warnings(stream.graph)
                lines = itertools.chain([[stream.opening]], (s.lines() for s in stream))
                picture.captions = [[*each, *changed] for each in lines] if captions else []

        each = [replace(common, wrt=x.wrt, network=x.network) for x in streams]
        self._pictures, self._layout, _ = choose_and_lay_out(
            [s.graph for s in streams], each, make_room
        )
        self.timelines = [timelines[picture] for picture in self._pictures]
        self._timeout = common.timeout
        self.detail = self._pictures[0].detail
        notes = [note for picture in self._pictures for note in picture.legend]
        # The meanings that hold for every stream, without the values that must wait their turn.
        meanings = [[f"{x.definition}." for x in picture.meanings] for picture in self._pictures]
        notes += (note for note in meanings[0] if all(note in each for each in meanings))
        self.legend = list(dict.fromkeys(notes))
        self.size = self._layout.width, self._layout.height

    def _painter(self, k: int, scene: Scene, theme: str | None = None) -> Painter:
        return Painter(self._pictures[k], self._layout, scene, theme_named(theme or "light"))

    def stills(self, k: int, theme: str | None = None) -> Iterator[Drawing]:
        """Yield a drawing of the start, and then of each step with that step lit."""
        timeline, captions = self.timelines[k], self._pictures[k].captions
        for time, (_, texts, plain, _) in enumerate(timeline.scenes()):
            caption = captions[time] if captions else ()
            scene = Scene(caption, dict(texts), set(plain), set(timeline.lit[time]))
            yield Drawing(self._painter(k, scene, theme), self._timeout)

    def still(self, position: int, theme: str | None = None) -> Drawing:
        return next(itertools.islice(self.stills(0, theme), position, None))

    # ---- For a page, which paints once and then only sets attributes by id

    @cached_property
    def _start(self) -> Painter:
        return self._painter(0, next(self.timelines[0].scenes()))

    def svg(self, prefix: str = "") -> str:
        """Return the first stream's picture before any step, in the light theme."""
        return paint.svg(self._start, prefix)

    def changes(self, k: int) -> list[Changes]:
        """Return the attributes that turn `svg()` into a stream's start, then each step's."""
        picture, timeline = self._pictures[k], self.timelines[k]
        state = self._first_state.copy()
        place = {
            x: (card, number)
            for card in picture.all_cards
            for number, row in enumerate(card.rows)
            for x in (row, *row.cells)
        }
        found = []
        for time, scene in enumerate(timeline.scenes()):
            painter = self._painter(k, scene)
            if time:  # only what has something new to show is painted again
                parts = [x for x in timeline.shown[time] if x.state or isinstance(x, Wire)]
                shapes = [
                    x for cell in timeline.texts[time] for x in painter.cell(*place[cell], cell)
                ]
                shapes += (painter.row(*place[part]) for part in parts if isinstance(part, Row))
            else:
                parts, shapes = [*picture.all_cards, *picture.wires] * (k > 0), []
            shapes += (painter.card(part) for part in parts if isinstance(part, Card))
            shapes += (painter.wire(part) for part in parts if isinstance(part, Wire))
            found.append(_differences(state, shapes))
        return found

    @cached_property
    def _first_state(self) -> Changes:
        return {shape.id: shape.attributes for top in self._start.shapes() for shape in top.walk()}


def _differences(state: Changes, shapes: list[Shape]) -> Changes:
    """Return the attributes in which shapes differ from `state`, and bring that up to date."""
    found = {}
    for _, name, new, inside, _, _ in shapes:
        shapes += inside
        if (old := state[name]) != new:
            state[name] = new
            found[name] = {key: value for key, value in new.items() if old.get(key, "") != value}
    return found


def save_numbered(drawings: Sequence[Drawing], folder: PathLike, format: str) -> list[Path]:
    """Write step_000.svg, step_001.svg and so on, and remove what is left of an earlier series."""
    frames = files_of(drawings, format)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = (Path(folder, f"step_{number:03}.{format}") for number in itertools.count())
    earlier = list(itertools.takewhile(Path.exists, paths))
    written = [Path(folder, f"step_{number:03}.{format}") for number in range(len(frames))]
    for path, frame in zip(written, frames, strict=True):
        write_whole(path, frame)
    for leftover in earlier[len(written) :]:  # of a longer pass
        leftover.unlink()
    return written
