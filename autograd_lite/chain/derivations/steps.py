"""The one stream of steps behind the terminal, the frames and the player.

A step belongs to a unit: one box at the level "edge", else a neuron, a layer or a matrix. Going
forward, it reveals the unit's values and local derivatives. Going back, it passes gradients along
the links into the unit: along one of them at the level "edge", else along all.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...core.node import creation_order
from ...core.support.steps import steps
from ...core.value import Value
from ..formulas.lines import terminal_width, wrapped
from ..formulas.names import printable
from ..formulas.notation import Notation
from ..graph.boxes import Link
from ..graph.graph import Graph, Nodes
from ..graph.paths import Readable
from ..graph.reasons import warnings
from ..network.network import Network
from . import captions
from .captions import Transfer
from .derivation import Unit, level_of

MOST_QUOTED = 3  # lines of source in one step


@dataclass(frozen=True, repr=False)
class Step(Readable):
    """One step. A step back along one edge also has that edge's `.source`, `.local` and so on."""

    number: int
    unit: Unit
    transfers: tuple[Transfer, ...]  # none in a forward step
    stream: Stream = field(compare=False)
    undone: bool = field(default=False, compare=False)

    @property
    def forward(self) -> bool:
        return not self.transfers

    @property
    def node(self) -> Value:
        """The box, or the last one of the neuron or layer."""
        return self.unit.nodes[-1]

    @property
    def transfer(self) -> Transfer:
        if len(self.transfers) != 1:
            raise AttributeError(
                f"Step {self.number} goes back along {len(self.transfers)} edges, not one. "
                "Each is in its .transfers"
            )
        return self.transfers[0]

    source = property(lambda self: self.transfer.link.source)
    local = property(lambda self: self.transfer.link.local)
    upstream = property(lambda self: self.transfer.upstream)
    contribution = property(lambda self: self.transfer.contribution)
    total = property(lambda self: self.transfer.total)

    @property
    def partial(self) -> bool:
        """Whether more edges will add to a gradient that this step has added to."""
        return any(last.waiting for last in self.results().values())

    def results(self) -> dict[Value, Transfer]:
        """Return the last transfer to each node whose gradient this step adds to."""
        return {transfer.link.source: transfer for transfer in self.transfers}

    @property
    def route(self) -> str:
        """Where it goes: "forward to z", "from z back to w", "back through layer 2"."""
        graph, write = self.stream.graph, self.stream.write
        title = self.unit.title or [graph.name(self.node)]
        unit = " ".join(x if isinstance(x, str) else write.name(x) for x in title)
        if self.forward:
            return f"forward to {unit}"
        if self.stream.detail == "edge":
            return f"from {unit} back to {write.name(graph.name(self.source))}"
        return f"back through {unit}"

    def phrases(self) -> list[captions.Line]:
        """Return what the step says, line by line, with each equation as a tree."""
        stream, unit = self.stream, self.unit
        graph, level = stream.graph, stream.level
        if not self.forward:
            if level:
                return captions.backward_by_level(level, unit, self.transfers, stream.write)
            return captions.backward_by_edge(graph, self.transfer, stream.write)
        if level:
            lines = captions.forward_by_level(level, unit, stream.nodes)
        else:
            lines = captions.forward_by_edge(graph, self.node, stream.links_into(self.node))
        if self.node is graph.root:
            start = graph.gradient_name(graph.root, stream.write)
            lines.append(("backward pass", f"starts from {start} = 1"))
        return lines

    def caption(self) -> list[tuple[str, str]]:
        """Return each line that the step says: what it is about, and its text."""
        return [(kind, self.stream.write.phrase(phrase)) for kind, phrase in self.phrases()]

    def lines(self) -> list[str]:
        """Return a heading, and then a line for each equation."""
        heading = f"Step {self.number} of {len(self.stream)}: {self.route}"
        return [heading, *(f"{kind}: {text}" for kind, text in self.caption())]

    def __repr__(self) -> str:
        graph, write = self.stream.graph, self.stream.write
        place = f"{self.number} of {len(self.stream)}: {self.route}"
        if self.undone and len(self.transfers) != 1:
            return f"Undid step {place}."
        if self.undone:
            name, before = (
                graph.gradient_name(self.source, write),
                write.number(self.transfer.before),
            )
            return f"Undid step {place}. {name} is back to {before}, with this edge still to add."
        caption, lines = self.caption(), [f"Step {place}"]
        sources = dict.fromkeys(filter(None, (node.line for node in self.unit.nodes)))
        caption[:0] = (("code", printable(str(line))) for line in list(sources)[:MOST_QUOTED])
        margin = max(len(kind) for kind, _ in caption) + 2
        for kind, text in caption:
            first, *others = map(str.strip, wrapped(text, terminal_width() - margin - 4))
            lines += f"  {kind:<{margin}}{first}", *(" " * (margin + 4) + line for line in others)
        return "\n".join([*lines, *warnings(graph)])


class Stream:
    """The steps of a graph, numbered from 1 and worked out as they are first asked for.

    graph    by neuron or by layer, this is the graph of its `network`
    nodes    the boxes that it covers: all, or those on the paths from `wrt`
    turn     how many forward steps come before the backward pass
    uses     how many links add to each node's gradient
    """

    def __init__(
        self,
        graph: Graph,
        digits: int = 4,
        detail: str = "edge",
        forward: bool = False,
        wrt: Nodes | None = None,
    ) -> None:
        self.wrt = wrt = None if wrt is None else graph.resolve_all(wrt)
        self._by_edges = graph
        self.level = level_of(graph, detail, keep=wrt or ())
        self.graph = graph = self.level.graph if self.level else graph.keeping(wrt or ())
        self.write, self.detail, self.forward = Notation(digits), detail, forward
        self.nodes = graph.shown(wrt)
        self.units = self._units()
        self.uses = Counter(link.source for node in self.nodes for link in self.links_into(node))
        self.turn = len(self.units) if forward else 0
        back = self.uses.total() if detail == "edge" else sum(map(self._is_fed, self.units))
        self._length = self.turn + back
        self._steps: list[Step] = []
        self._coming = self._in_order()

    def _units(self) -> list[Unit]:
        """Return the units that it covers, each after all that feed it."""
        if self.level is None:
            return [Unit((node,)) for node in self.graph.nodes if node.op and node in self.nodes]
        covered = ((unit, self.nodes.intersection(unit.nodes)) for unit in self.level.units)
        return [
            unit._replace(nodes=tuple(sorted(nodes, key=creation_order)))
            for unit, nodes in covered
            if nodes
        ]

    @property
    def network(self) -> Network | None:
        return self.level.network if self.level else None

    @property
    def opening(self) -> str:
        """The caption before the first step."""
        if self.turn:
            return "The forward pass starts from the inputs and parameters."
        return f"The pass starts from {self.graph.gradient_name(self.graph.root, self.write)} = 1."

    def with_options(self, fold: bool | None = None, **changes: Any) -> Stream:
        """Return the same pass, on the same numbers, with other options."""
        same = {"digits": self.write.digits, "detail": self.detail, "forward": self.forward}
        options: dict[str, Any] = {**same, "wrt": self.wrt, **changes}
        return Stream(self._by_edges if fold is None else self._by_edges.with_fold(fold), **options)

    def links_into(self, node: Value) -> list[Link]:
        links = self.graph.links[node]
        return links if self.wrt is None else [k for k in links if k.source in self.nodes]

    def _is_fed(self, unit: Unit) -> bool:
        return any(map(self.links_into, unit.nodes))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Step:
        index = range(self._length)[index]
        for unit, transfers in itertools.islice(self._coming, max(0, index + 1 - len(self._steps))):
            self._steps.append(Step(len(self._steps) + 1, unit, transfers, self))
        return self._steps[index]

    def __iter__(self) -> Iterator[Step]:
        return map(self.__getitem__, range(self._length))

    def _in_order(self) -> Iterator[tuple[Unit, tuple[Transfer, ...]]]:
        for unit in self.units[: self.turn]:
            yield unit, ()
        grads = {self.graph.root: 1.0}
        latest: dict[Value, Transfer] = {}
        for unit in reversed(self.units):
            transfers = []
            for flow in steps(reversed(unit.nodes), grads, self.links_into):
                source = flow.edge.source
                last = latest.get(source)
                before, added = (last.total, last.added + 1) if last else (0.0, 0)
                numbers = flow.upstream, flow.contribution, before, flow.total
                latest[source] = Transfer(flow.edge, *numbers, added, self.uses[source] - added - 1)
                transfers.append(latest[source])
            if self.detail == "edge":
                yield from ((unit, (transfer,)) for transfer in transfers)
            elif transfers:
                yield unit, tuple(transfers)

    def position_like(self, other: Stream, position: int) -> int:
        """Return how many of these steps are done once `position` steps of `other` are."""
        done = list(itertools.islice(other, position))
        computed = {node for step in done for node in step.unit.nodes}
        passed = Counter((x.link.node, x.link.source) for step in done for x in step.transfers)
        left = Counter({box: len(other.links_into(box)) for box in other.nodes})
        for (box, _), count in passed.items():
            left[box] -= count
        is_back = position > other.turn

        def is_passed(link: Link) -> bool:
            """A link that `other` has folded another way counts once its whole box is done."""
            passed[link.node, link.source] -= 1
            box = other.graph.box_of(link.node)
            return passed[link.node, link.source] >= 0 or (is_back and not left[box])

        def is_done(step: Step) -> bool:
            if not step.forward:
                return all(is_passed(transfer.link) for transfer in step.transfers)
            boxes = map(other.graph.box_of, step.unit.nodes)
            return position >= other.turn or computed.issuperset(boxes)

        return sum(1 for _ in itertools.takewhile(is_done, self))
