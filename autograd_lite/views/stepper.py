"""`Stepper`: the backward pass, one edge at a time, forwards and backwards."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..chain import reasons
from ..chain.graph import Graph, Link, NodeOrLabel
from ..chain.notation import Notation
from ..chain.paths import Readable, counted
from ..core.value import Value
from . import player
from .drawing import TIMEOUT, Drawing, TooBig, make_picture, warnings
from .files import PathLike, write_whole
from .layout import render
from .picture import Picture, Scene, dead_and_undefined, link_id
from .table import Table

MOST_ROWS = 30  # of the table that a stepper prints


@dataclass(frozen=True, repr=False)
class Step(Readable):
    """One edge of the backward pass: `source` gains `upstream × local`."""

    number: int
    node: Value
    source: Value
    upstream: float
    local: float
    contribution: float
    before: float  # the source's gradient before this step
    total: float  # and after it
    waiting: int  # how many more edges will add to it
    _link: Link
    _pass: "_Pass" = field(compare=False)
    _undone: bool = field(default=False, compare=False)

    @property
    def partial(self) -> bool:
        """Whether `total` is only part of the gradient."""
        return self.waiting > 0

    def lines(self) -> list[str]:
        """A heading, the local derivative, the product and the running sum."""
        graph, write = self._pass.graph, self._pass.write
        node, source = graph.name(self.node), graph.name(self.source)
        slope = reasons.equation(graph, self._link, write)
        upstream, gradient = map(self._pass.gradient_name, (self.node, self.source))
        numbers = write.numbers_times([self.upstream, self.local]).replace("·", "×")
        product = f"{upstream} × {slope[0]} = {numbers} = {write.number(self.contribution)}"
        if self._link.blocked:
            product = f"0, because {reasons.why_blocked(graph, self._link, write)}"
        elif self.upstream == 0 and self.contribution == 0 and not math.isfinite(self.local):
            product = f"0, because every path to {node} is blocked"
        since = (
            ""
            if self.node.label
            else f", since {' = '.join(reasons.definition(graph, self.node, write)[:2])}"
        )
        first = self.waiting + 1 == self._pass.uses[self.source]
        addition = "" if first else f"{write.numbers_plus([self.before, self.contribution])} = "
        state = (
            f"partial: {counted(self.waiting, 'more edge')} to add" if self.partial else "complete"
        )
        return [
            f"Step {self.number} of {self._pass.length}: from {node} back to {source}",
            f"local derivative: {' = '.join(slope)}{since}",
            f"upstream × local: {product}",
            f"gradient: {gradient} = {addition}{write.number(self.total)} ({state})",
        ]

    def __repr__(self) -> str:
        heading, *lines = self.lines()
        if self._undone:
            name, before = (
                self._pass.gradient_name(self.source),
                self._pass.write.number(self.before),
            )
            return f"Undid s{heading[1:]}. {name} is back to {before}, with this edge still to add."
        pairs = (line.split(": ", 1) for line in lines)
        return "\n".join([heading, *(f"  {name:<18}{content}" for name, content in pairs)])


class _Pass:
    """The steps of one backward pass, worked out as they are first asked for."""

    def __init__(self, graph: Graph, write: Notation) -> None:
        self.graph, self.write = graph, write
        self.uses = Counter(link.source for links in graph.links.values() for link in links)
        self.length = self.uses.total()
        self._steps: list[Step] = []
        self._latest: dict[Value, Step] = {}
        self._flows = graph.flows()

    def __getitem__(self, index: int) -> Step:
        while len(self._steps) <= index:
            node, link, upstream, contribution, total = next(self._flows)
            last = self._latest.get(link.source)
            before, waiting = (last.total, last.waiting) if last else (0.0, self.uses[link.source])
            numbers = upstream, link.local, contribution, before, total
            step = Step(len(self._steps) + 1, node, link.source, *numbers, waiting - 1, link, self)
            self._latest[link.source] = step
            self._steps.append(step)
        return self._steps[index]

    def gradient_name(self, node: Value) -> str:
        return self.graph.gradient_name(node, self.write)


class Stepper:
    """Walk through the backward pass of `root`. No `.grad` changes."""

    def __init__(self, root: Value, *, fold: bool = True, digits: int = 4) -> None:
        self._graph = Graph(root, fold)
        self._pass = _Pass(self._graph, Notation(digits))
        self.reset()

    def reset(self) -> None:
        """Go back to the start, where only the root has a gradient."""
        self._position = 0
        self._grads = {self._graph.root: 1.0}
        self._waiting = self._pass.uses.copy()

    @property
    def done(self) -> bool:
        return self._position == self._pass.length

    def step(self) -> Step | None:
        """Do the next edge and return it, or None at the end."""
        if self.done:
            return None
        step = self._pass[self._position]
        self._position += 1
        self._grads[step.source], self._waiting[step.source] = step.total, step.waiting
        return step

    def back(self) -> Step | None:
        """Undo the last edge and return it, or None at the start."""
        if self._position == 0:
            return None
        self._position -= 1
        step = self._pass[self._position]
        self._grads[step.source], self._waiting[step.source] = step.before, step.waiting + 1
        return replace(step, _undone=True)

    def run(self, until: NodeOrLabel | None = None) -> Self:
        """Step to the end, or until this node's gradient is complete."""
        box = None if until is None else self._box_of(self._graph.resolve(until))
        while (box is None or self._waiting[box]) and self.step():
            pass
        return self

    def grad(self, node: NodeOrLabel) -> float:
        """The node's gradient as it stands: a partial sum until all its edges are done."""
        node = self._graph.resolve(node)
        box = self._box_of(node)
        if box is node:
            return self._grads.get(node, 0.0)
        slope = self._graph.slopes_within(box).get(node)
        if slope is None or box not in self._grads or box not in self._graph.grads:
            return 0.0
        return self._grads[box] * slope

    def _box_of(self, node: Value) -> Value:
        while node in self._graph.folded:
            node = self._graph.folded[node]
        if node not in self._graph.links:
            root = self._graph.name(self._graph.root)
            raise ValueError(f"{node!r} is not in the graph behind {root}.")
        return node

    def __iter__(self) -> Iterator[Step]:
        """The remaining steps, each done as you take it."""
        return iter(self.step, None)

    def __repr__(self) -> str:
        graph, write = self._graph, self._pass.write
        root = graph.name(graph.root)
        recent = [graph.root]
        for index in range(max(0, self._position - MOST_ROWS), self._position):
            recent.append(self._pass[index].source)
        rows = [
            [
                self._pass.gradient_name(node),
                write.number(self._grads[node]),
                "partial" if self._waiting[node] else "complete",
            ]
            for node in dict.fromkeys(recent)
        ]
        if self._position > MOST_ROWS:
            rows.insert(1, ["…", "", ""])
        notes = ["Done. Use .back() or .reset() to go again."]
        if not self.done:
            step = self._pass[self._position]
            edge = f"from {graph.name(step.node)} back to {graph.name(step.source)}"
            notes = [f"Next, .step() goes {edge}."]
        progress = f"{self._position} of {counted(self._pass.length, 'edge')} done"
        table = Table(["gradient", "so far", "state"], rows, notes + warnings(graph))
        return f"Backward pass of {root} = {write.number(graph.root.number)}: {progress}\n{table}"

    # ---- Pictures

    def draw(self, *, timeout: float | None = TIMEOUT, **options: Any) -> Drawing:
        """The pass as it stands, with the last edge lit. It takes `ag.draw`'s styling options."""
        picture, scenes = self._film(options)
        shown = [scene for scene in scenes if scene.number <= self._position]
        return Drawing(picture.dot(shown[-1]), picture.summary(), timeout)

    def save(self, path: PathLike, **options: Any) -> None:
        """Write the whole pass as one web page, which needs no network."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"The player is a web page, so end {path} in .html. For one picture, use "
                ".draw().save(path)."
            )
        write_whole(path, player.page(*self._film(options), 0, options.get("theme")).encode())

    def save_frames(self, folder: PathLike, format: str = "svg", **options: Any) -> list[Path]:
        """Write step_000.svg, step_001.svg, ... with one layout, in place of any earlier frames."""
        if format not in ("svg", "png", "pdf"):
            raise ValueError(f"format must be 'svg', 'png' or 'pdf', not {format!r}.")
        picture, scenes = self._film(options)
        frames = render([picture.dot(scene) for scene in scenes], format, TIMEOUT)
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = (Path(folder, f"step_{number:03}.{format}") for number in itertools.count())
        earlier = list(itertools.takewhile(Path.exists, paths))
        written = [Path(folder, f"step_{number:03}.{format}") for number in range(len(frames))]
        for path, frame in zip(written, frames, strict=True):
            write_whole(path, frame)
        for leftover in earlier[len(written) :]:  # of a longer pass
            leftover.unlink()
        return written

    def _repr_html_(self) -> str | None:
        try:
            return player.embedded(player.page(*self._film({}), self._position, None))
        except (TooBig, RuntimeError):  # or no Graphviz: the notebook then shows the text
            return None

    def _film(self, options: dict[str, Any]) -> tuple[Picture, list[Scene]]:
        """One picture, and a scene for the start and for each step."""
        graph, write = self._graph, self._pass.write
        picture = make_picture(graph, **{"digits": write.digits, **options})
        changed = warnings(graph)
        start = f"The pass starts from {self._pass.gradient_name(graph.root)} = 1."
        scenes = [Scene({graph.root: "1"}, [start, *changed])]
        room = {node: ["1"] for node in graph.nodes}
        dead, undefined = dead_and_undefined(list(graph.flows()))
        for index in range(self._pass.length):
            step, last = self._pass[index], scenes[-1]
            if step.source not in picture.nodes:  # left out by wrt=
                continue
            grad = picture.write.number(step.total) + " + …" * step.partial
            room[step.source].append(grad)
            lit = {link_id(step._link)}
            scenes.append(
                Scene(
                    {**last.grads, step.source: grad},
                    [*step.lines(), *changed],
                    lit,
                    {*last.dead, *(lit & dead)},
                    {*last.undefined, *(lit & undefined)},
                    step.number,
                )
            )
        picture.grad_room, picture.caption_room = room, [scene.caption for scene in scenes]
        return picture, scenes
