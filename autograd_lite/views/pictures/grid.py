"""Graphviz ranks, orders and places a picture's cards.

`dot` sees only our measured sizes, never the text, so its answer does not depend on the fonts of
a machine. It is asked twice:

1. for each card's rank. Rank r becomes column 2r, and the odd columns are for the wires' labels.
2. for the order and the position of everything within its column. For this call a wire is a chain
   of vertices, one in each column that it crosses, so that `dot` keeps a way free for it.

Here the graph always flows from left to right. `layout` turns it for the other directions.
"""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .measure import Plan
from .picture import Card, Picture, Row, Wire
from .run_graphviz import Deadline, run_graphviz

LANE = 7  # between two wires that run side by side
HANG = 22  # between a card and the one above it
MOST_WAYPOINTS = 600  # dot's time grows much faster than their number
QUICK_EDGES = 400  # dot places a graph with no more than this in a fraction of a second
WIDE_SUM = 3  # a card with more wires into it than this is one
ARROW_PITCH = 18  # between arrows that land side by side


@dataclass(eq=False)
class Vertex:
    """A card, a wire's label, or a waypoint: a point where a wire crosses a column."""

    column: int
    card: Card | None = None
    width: float = 0
    height: float = 0
    overhead: float = 0  # the height that the card above it takes
    y: float = 0  # of its middle
    has_input: bool = False


class Segment(NamedTuple):
    """A wire's way from one vertex to the next, with the heights where it leaves and lands."""

    tail: Vertex
    head: Vertex
    leaves: float
    lands: float


class Grid:
    """A picture's vertices, as Graphviz has placed them.

    columns    the vertices of each column
    segments   each wire's way through them

    With `compress`, Graphviz keeps the picture as low as it can, and lets the wires bend for it.
    """

    def __init__(
        self, picture: Picture, plans: Mapping[str, Plan], deadline: Deadline, compress: bool
    ) -> None:
        self.picture, self.plans, self._deadline = picture, plans, deadline
        self.is_upright = picture.rankdir in ("TB", "BT")
        self._wires = picture.joining()
        self._inputs = Counter(wire.head for wire in self._wires)
        self._outputs = Counter(wire.tail for wire in self._wires)
        self._cards = {card: self._vertex(card, 2 * rank) for card, rank in self._ranks().items()}
        chains = self._chains()
        bypasses = _shorten_longest(chains)
        self._place(chains, bypasses, compress)
        vertices = dict.fromkeys(itertools.chain(self._cards.values(), *chains.values()))
        top = min(vertex.y - vertex.height / 2 - vertex.overhead for vertex in vertices)
        for number, bypass in enumerate(bypasses):
            for vertex in bypass:
                vertex.y = top - LANE * (number + 2)
        self.columns: list[list[Vertex]] = [[] for _ in range(max(v.column for v in vertices) + 1)]
        for vertex in sorted(vertices, key=lambda vertex: vertex.y):
            self.columns[vertex.column].append(vertex)
        self.segments = dict(self._segments(chains))

    def size(self, card: Card) -> tuple[float, float]:
        """Return a card's extent along the flow, and across it."""
        width, height, _ = self.plans[card.id]
        return (height, width) if self.is_upright else (width, height)

    def _vertex(self, card: Card, column: int) -> Vertex:
        vertex = Vertex(column, card, *self.size(card))
        if card.above:
            width, height = self.size(card.above)
            vertex.width, vertex.overhead = max(vertex.width, width), height + HANG
        return vertex

    def _ask(self, statements: Sequence[str], attribute: str, size: int) -> dict[str, str]:
        """Run dot on a graph of `size` edges, and return one attribute of each node by name."""
        source = f'digraph {{ node [shape=plain, label=""]; {"; ".join(statements)} }}'
        (answer,) = run_graphviz([source], "json0", self._deadline, size <= QUICK_EDGES)
        return {
            node["name"]: node[attribute] for node in json.loads(answer)["objects"] if "pos" in node
        }

    # ---- Ranks

    def _ranks(self) -> dict[Card, int]:
        statements = ["phase=1", *(card.id for card in self.picture.cards)]
        for wire in self._wires:
            # A wire into a wide sum may be long, so that each step's loss stays beside its step.
            may_be_long = self._inputs[wire.tail] and self._inputs[wire.head] > WIDE_SUM
            statements.append(
                f"{wire.tail.id} -> {wire.head.id} [weight={1 if may_be_long else 99}]"
            )
        ranks = self._ask(statements, "rank", len(self._wires))
        return {card: int(ranks[card.id]) for card in self.picture.cards}

    def _chains(self) -> dict[Wire, list[Vertex]]:
        """Return the vertices that each wire passes, from its tail to its head.

        Long wires share their waypoints with the others at their busier end. Each has a vertex of
        its own, for its label, beside the other end.
        """
        waypoints: dict[Hashable, Vertex] = {}
        chains = {}
        for wire in self._wires:
            tail, head = self._cards[wire.tail], self._cards[wire.head]
            fans_out = self._outputs[wire.tail] >= self._inputs[wire.head] or wire.head_row
            bundle = ("from", wire.tail_row or wire.tail) if fans_out else ("to", wire.head)
            between = range(tail.column + 1, head.column)
            column = between[-1 if fans_out else 0]
            own = self._vertex(wire.label, column) if wire.label else Vertex(column)
            way = [
                own if c == column else waypoints.setdefault((bundle, c), Vertex(c))
                for c in between
            ]
            chains[wire] = [tail, *way, head]
            for vertex in (*way, head):
                vertex.has_input = True
        return chains

    # ---- Order and position

    def _place(
        self, chains: Mapping[Wire, list[Vertex]], bypasses: Sequence[list[Vertex]], compress: bool
    ) -> None:
        """Set the `y` of every vertex but those of the bypasses."""
        outside = {vertex for bypass in bypasses for vertex in bypass}
        everything = itertools.chain(self._cards.values(), *chains.values())
        vertices = [vertex for vertex in dict.fromkeys(everything) if vertex not in outside]
        names = {vertex: f"v{number}" for number, vertex in enumerate(vertices)}
        weights = {
            pair: self._weight(wire, *pair)
            for wire, chain in chains.items()
            for pair in itertools.pairwise(chain)
            if outside.isdisjoint(pair)
        }
        # Whatever feeds nothing is tied to the next column, so that it keeps its own.
        tails, lowest = (
            {tail for tail, _ in weights},
            {vertex.column: vertex for vertex in vertices},
        )
        for vertex in vertices:
            if vertex not in tails and vertex.column + 1 in lowest:
                weights[vertex, lowest[vertex.column + 1]] = 1
        statements = ["splines=none", "nodesep=0.18"]  # dot's own curves bunch together
        statements += ['ratio=compress; size="1,999"'] * compress
        statements += ["nslimit=5; mclimit=0.3"] * (len(weights) > QUICK_EDGES)
        statements += (f"{names[vertex]} [label=<{_placeholder(vertex)}>]" for vertex in vertices)
        # The edges point back from the root, so that dot starts from the order of the formulas.
        statements += (
            f"{names[b]}:p -> {names[a]}:p [weight={w}]" for (a, b), w in weights.items()
        )
        families = self._families()
        in_order = [f"{{ rank=same; {' -> '.join(map(names.__getitem__, f))} }}" for f in families]
        # To force the neurons' order upsets that of the formulas, so it is the second try.
        for constraints in [], in_order:
            positions = self._ask([*statements, *constraints], "pos", len(weights))
            for vertex, name in names.items():
                vertex.y = float(positions[name].split(",")[0]) + vertex.overhead / 2
            if all(a.y < b.y for family in families for a, b in itertools.pairwise(family)):
                break

    def _weight(self, wire: Wire, tail: Vertex, head: Vertex) -> int:
        """Return how much it matters that the wire between two vertices is straight."""
        leaves, lands = tail.card is wire.tail, head.card is wire.head
        if (leaves and self._outputs[wire.tail] == 1) or (lands and self._inputs[wire.head] == 1):
            return 20  # a card's only wire
        if not (leaves or lands):
            return 8  # the middle of a long wire
        return 4 if self._inputs[wire.tail] else 1  # a leaf's wire gives way

    def _families(self) -> list[list[Vertex]]:
        """Return the cards that must stand in a given order, such as the neurons of a layer."""
        families: dict[Hashable, list[tuple[int, Vertex]]] = defaultdict(list)
        for card, vertex in self._cards.items():
            if card.order:
                families[card.order[0], vertex.column].append((card.order[1], vertex))
        return [
            [vertex for _, vertex in sorted(members, key=lambda member: member[0])]
            for members in families.values()
            if len(members) > 1
        ]

    # ---- Where wires leave and land

    def _segments(
        self, chains: Mapping[Wire, list[Vertex]]
    ) -> Iterator[tuple[Wire, list[Segment]]]:
        arrivals: dict[Card, dict[Vertex, int]] = defaultdict(dict)  # that have no row to land on
        for wire in sorted(chains, key=lambda wire: chains[wire][-2].y):
            if self.is_upright or not wire.head_row:
                arrivals[wire.head].setdefault(chains[wire][-2], len(arrivals[wire.head]))
        is_bare = [not any(vertex.card for vertex in column) for column in self.columns]
        for wire, chain in chains.items():
            lands = self._port(wire.head, wire.head_row)
            if chain[-2] in (places := arrivals[wire.head]):
                pitch = min(ARROW_PITCH, (chain[-1].height - 12) / max(len(places) - 1, 1))
                lands = pitch * (places[chain[-2]] - (len(places) - 1) / 2)
            if len(chain) == 3 and is_bare[chain[1].column]:  # one curve, with no stop halfway
                chain = chain[::2]
            heights = [vertex.y for vertex in chain]
            heights[0] += self._port(wire.tail, wire.tail_row)
            heights[-1] += lands
            yield wire, list(map(Segment, chain, chain[1:], heights, heights[1:]))

    def _port(self, card: Card, row: Row | None) -> float:
        """Return how far a row's middle is below its card's."""
        if row is None or self.is_upright:
            return 0
        plan = self.plans[card.id]
        strip = plan.strips[card.rows.index(row)]
        return strip.y + (strip.height - plan.height) / 2


def _shorten_longest(chains: dict[Wire, list[Vertex]]) -> list[list[Vertex]]:
    """Take the longest wires out of Graphviz's hands, until few enough waypoints are left.

    Such a wire bypasses the cards, in a straight lane above them all, and keeps a waypoint only at
    each end of that. Return the waypoints of each lane.
    """
    users = Counter(vertex for chain in chains.values() for vertex in chain[2:-2])
    count = len(users)
    lanes: dict[Vertex, list[Vertex]] = defaultdict(list)
    for wire in sorted(chains, key=lambda wire: -len(chains[wire])):
        if count <= MOST_WAYPOINTS:
            break
        chain = chains[wire]
        for vertex in chain[2:-2]:
            users[vertex] -= 1
            count -= not users[vertex]
        # The label stays in the grid, and the lane belongs to the card at the other end.
        is_labelled_first = chain[1].card is not None
        start, end = (chain[:2], chain[-1:]) if is_labelled_first else (chain[:1], chain[-2:])
        columns = start[-1].column + 1, end[0].column - 1
        lane = [Vertex(column, has_input=True) for column in dict.fromkeys(columns)]
        lanes[chain[-1 if is_labelled_first else 0]] += lane
        chains[wire] = [*start, *lane, *end]
    return list(reversed(lanes.values()))


def _placeholder(vertex: Vertex) -> str:
    """Return an empty HTML-like label of a vertex's height, with the port `p` at its middle.

    dot flows downwards here, so our heights are its widths.
    """
    cells = f'<td width="{vertex.overhead:.0f}"></td>' * bool(vertex.overhead)
    cells += f'<td port="p" width="{vertex.height + 1:.0f}"></td>'
    return f'<table border="0" cellpadding="0" cellspacing="0"><tr>{cells}</tr></table>'
