"""`Stepper`: a place in the stream of steps, which moves forwards and backwards."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ...chain.derivations.steps import Step, Stream
from ...chain.formulas.lines import terminal_width
from ...chain.graph.graph import Graph, NodeOrLabel, Nodes, listed
from ...core.value import Value
from ..files import PathLike
from ..pictures.drawing import Drawing
from ..text import progress
from ..text.document import Table
from .frames import Frames, save_numbered
from .options import OF_STILLS, parse
from .page import Playable

MOST_ROWS = 30  # of the table that a stepper prints: those that the last steps touched


class Stepper(Playable):
    """Walk through the backward pass of `root`. No `.grad` changes.

    forward   take the forward pass first
    detail    what one step covers: an "edge", a "neuron" or a "layer"
    wrt       take only the paths from this node, or from these nodes
    """

    def __init__(
        self,
        root: Value,
        *,
        forward: bool = False,
        detail: str = "edge",
        wrt: Nodes | None = None,
        fold: bool = True,
        digits: int = 4,
    ) -> None:
        wrt = None if wrt is None else listed(wrt)
        self.stream = Stream(Graph(root, fold, keep=wrt or ()), digits, detail, forward, wrt)
        self._graph = self.stream.graph
        self.reset()

    def reset(self) -> None:
        """Go back to the start."""
        self.position = 0  # how many steps are done
        self._grads = {self._graph.root: 1.0}
        self._waiting = self.stream.uses.copy()

    @property
    def done(self) -> bool:
        return self.position == len(self.stream)

    def step(self) -> Step | None:
        """Do the next step and return it, or None at the end."""
        if self.done:
            return None
        step = self.stream[self.position]
        self.position += 1
        for transfer in step.transfers:
            source = transfer.link.source
            self._grads[source], self._waiting[source] = transfer.total, transfer.waiting
        return step

    def back(self) -> Step | None:
        """Undo the last step and return it, or None at the start."""
        if self.position == 0:
            return None
        self.position -= 1
        step = self.stream[self.position]
        for transfer in reversed(step.transfers):
            source = transfer.link.source
            self._grads[source], self._waiting[source] = transfer.before, transfer.waiting + 1
        return replace(step, undone=True)

    def run(self, until: Nodes | None = None) -> Self:
        """Step to the end, or until the gradient of this node, or of this group, is complete."""
        boxes = [] if until is None else list(map(self._box_of, self._graph.resolve_all(until)))
        while not self.done:
            while boxes and not (self._going_forward or self._waiting[boxes[-1]]):
                boxes.pop()
            if until is not None and not boxes:
                break
            self.step()
        return self

    def grad(self, node: NodeOrLabel) -> float:
        """The node's gradient as it stands: a partial sum until all its edges are done."""
        node = self._graph.resolve(node)
        box = self._box_of(node)
        if self._going_forward:
            return 0.0
        if box is node:
            return self._grads.get(node, 0.0)
        return self._graph.folded_gradient(node, self._grads)

    @property
    def _going_forward(self) -> bool:
        return self.position < self.stream.turn

    def _box_of(self, node: Value) -> Value:
        box, root = self._graph.box_of(node), self._graph.name(self._graph.root)
        if box not in self._graph.links:
            raise ValueError(f"{node!r} is not in the graph behind {root}.")
        if box not in self.stream.nodes:
            raise ValueError(f"{node!r} is on no path from wrt to {root}, so no step reaches it.")
        return box

    def __iter__(self) -> Iterator[Step]:
        """The remaining steps, each done as you take it."""
        return iter(self.step, None)

    def table(self) -> Table:
        """The state so far: each value and each gradient that has had its turn."""
        return progress.table(self.stream, self.position, dict(self._grads), self._waiting.copy())

    def __repr__(self) -> str:
        state = self.stream, self.position, self._grads, self._waiting
        for entries in range(progress.MOST_ENTRIES, 1, -1):  # as many as the terminal has room for
            table = str(progress.table(*state, MOST_ROWS, entries))
            if len(table.splitlines()[1]) <= terminal_width():
                break
        return f"{progress.heading(self.stream, self.position)}\n{table}"

    # ---- Pictures. Each takes the options of `ag.draw`, but for highlight= and blank=.

    def draw(self, **options: Any) -> Drawing:
        """The pass as it stands, with the last step lit."""
        (stream,), layout, theme, *_ = parse([self.stream], options, OF_STILLS)
        position = self.position
        if stream is not self.stream:
            position = stream.position_like(self.stream, position)
        return Frames([stream], layout).still(position, theme)

    def save_frames(self, folder: PathLike, format: str = "svg", **options: Any) -> list[Path]:
        """Write step_000.svg, step_001.svg, ... with one layout, in place of any earlier frames."""
        if format not in ("svg", "png", "pdf"):
            raise ValueError(f"format must be 'svg', 'png' or 'pdf', not {format!r}.")
        streams, layout, theme, *_ = parse([self.stream], options, OF_STILLS)
        return save_numbered(list(Frames(streams, layout).stills(0, theme)), folder, format)

    def _slides(self) -> tuple[dict[str, Stream], int]:
        return {"": self.stream}, self.position
