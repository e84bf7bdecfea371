"""From the cards' ranks to coordinates. All runs from left to right, and is turned at the end."""

import itertools
from collections import Counter
from collections.abc import Hashable

from .columns import Item, Tie, height, straighten, untangle
from .measure import Plan
from .picture import Card, Picture, Row, Wire

_LANE = 7  # between two wires from one band to the next
_FEW = 3  # long wires at one card, which each keep a way of their own
_HANG = 22  # between a card and the one above it

# A route starts with one point. Then one point makes a line, and three a Bézier curve.
Route = list[tuple[complex, ...]]


class Arrangement:
    """Rank r has the column 2r, and labels the odd ones. Each cut adds a rank, for the leaves."""

    def __init__(
        self,
        picture: Picture,
        plans: dict[str, Plan],
        ranks: dict[Card, int],
        cuts: list[int],
        slack: float,
        squeezed: bool,
    ) -> None:
        """`slack` is how much wider a gap gets for each unit that its wires must climb."""
        self.corners: dict[str, complex] = {}
        self.routes: dict[str, Route] = {}
        self._plans, self._slack, self._squeezed = plans, slack, squeezed
        self._upright = picture.rankdir in ("TB", "BT")
        self._backwards = picture.rankdir in ("RL", "BT")
        wires = picture.joining()
        fed = {wire.head for wire in wires}
        self._column = {
            card: 2 * (rank + sum(cut < rank + (card not in fed) for cut in cuts))
            for card, rank in ranks.items()
        }
        earliest = dict.fromkeys(ranks, 0)
        for wire in sorted(wires, key=lambda wire: ranks[wire.head]):
            earliest[wire.head] = max(earliest[wire.head], earliest[wire.tail] + 1)
        self._side = {card for card, rank in ranks.items() if rank > earliest[card]}  # branches
        self._starts = [0, *(2 * (cut + i + 1) for i, cut in enumerate(cuts))]  # of the bands
        self._items: dict[Hashable, Item] = {card: self._item(card) for card in picture.cards}
        self._column_of = {self._items[card]: column for card, column in self._column.items()}
        self._ties: dict[tuple[Item, Item, float, float], Tie] = {}
        self._turns: dict[Tie, Route] = {}  # the ties from one band to the next
        self._leaving = Counter(wire.tail for wire in wires)
        self._landing = Counter(wire.head for wire in wires)
        chains = {wire: self._chain(wire) for wire in wires}

        columns = self._first_order(picture)
        for tie in self._turns:
            tie.tail.outs.remove(tie)
            tie.head.ins.remove(tie)
        self._left: dict[Item, float] = {}  # of each item's column; likewise
        self._right: dict[Item, float] = {}
        self.ends: list[float] = []
        top = 0.0
        for start, end in itertools.pairwise([*self._starts, len(columns)]):
            top = self._set_band(columns[start:end], top, chains)
        self.thickness = min(top, 1.5 * max(map(height, columns))) + 30
        for card in picture.all_cards:
            if card in self._items:
                self._put(card)
        for wire in picture.wires:
            route = self._route(wire, chains[wire]) if wire in chains else self._hanging(wire)
            self.routes[wire.id] = [tuple(map(self._turned, piece)) for piece in route]

    # ---- Items and ties

    def _size(self, card: Card) -> tuple[float, float]:
        """Along the flow, and across it."""
        size = self._plans[card.id]
        return (size.height, size.width) if self._upright else (size.width, size.height)

    def _item(self, card: Card) -> Item:
        along, across = self._size(card)
        item = Item(along, across / 2, across / 2, card.order)
        if card.above:
            wide, tall = self._size(card.above)
            item.width, item.up = max(along, wide), item.up + _HANG + tall
        return item

    def _port(self, card: Card, row: Row | None) -> float:
        if row is None or self._upright:
            return 0
        size = self._plans[card.id]
        strip = size.strips[card.rows.index(row)]
        return strip.y + strip.height / 2 - size.height / 2

    def _chain(self, wire: Wire) -> list[Tie]:
        """Many long wires from one place, or to one place, share their way."""
        first, last = self._column[wire.tail], self._column[wire.head]
        leaves, lands = self._port(wire.tail, wire.tail_row), self._port(wire.head, wire.head_row)
        tail, head = self._items[wire.tail], self._items[wire.head]
        late = self._leaving[wire.tail] >= self._landing[wire.head] or first + 2 in self._starts
        late = late or wire.head_row is not None
        crowd = max(self._leaving[wire.tail], self._landing[wire.head])
        is_shared = crowd > _FEW or any(first < start <= last for start in self._starts)
        items = [tail]
        for column in range(first + 1, last):
            key: Hashable = (wire.tail, leaves, column) if late else (wire.head, column)
            key = key if is_shared else (wire, column)
            if column == (last - 1 if late else first + 1):
                key = wire.label or (wire, column)
            if key not in self._items:
                self._items[key] = self._item(key) if isinstance(key, Card) else Item()
                self._column_of[self._items[key]] = column
            items.append(self._items[key])
        if last - first == 2:
            if wire.tail in self._side and self._leaving[wire.tail] == 1:
                tail.loose = items[1].loose = True
            # A label takes as much room as the card that it stays beside.
            for end, count in (wire.tail, self._leaving), (wire.head, self._landing):
                if count[end] == 1 and wire.label and not end.above:
                    items[1].up = items[1].down = max(items[1].up, min(self._size(end)[1] / 2, 45))
        ties, is_level = [], bool(wire.tail_row and wire.head_row) and last - first == 2
        for a, b in itertools.pairwise([*items, head]):
            ends = a, b, leaves * (a is tail), lands * (b is head)
            if ends not in self._ties:
                tie = self._ties[ends] = Tie(*ends, is_level)
                a.outs.append(tie)
                b.ins.append(tie)
                if self._column_of[b] in self._starts:
                    self._turns[tie] = []
            ties.append(self._ties[ends])
        return ties

    def _first_order(self, picture: Picture) -> list[list[Item]]:
        """Depth first from the root, so a tree has no crossings and formulas keep their order."""
        columns: list[list[Item]] = [[] for _ in range(max(self._column.values()) + 1)]
        waiting = [self._items[card] for card in picture.cards if not self._items[card].outs]
        seen = set()
        while waiting:
            item = waiting.pop()
            if item not in seen:
                seen.add(item)
                columns[self._column_of[item]].append(item)
                waiting += (tie.tail for tie in reversed(item.ins))
        untangle(columns)
        return columns

    # ---- Coordinates

    def _set_band(
        self, columns: list[list[Item]], top: float, chains: dict[Wire, list[Tie]]
    ) -> float:
        """Place a band below `top`, and give its bottom."""
        items = [item for column in columns for item in column]
        members = set(items)
        self._spread_arrows({w: ties for w, ties in chains.items() if ties[-1].head in members})
        bare = straighten(columns, self._squeezed)
        turns = [tie for tie in self._turns if tie.head in members]
        lanes = sorted(dict.fromkeys(tie.head for tie in turns), key=lambda item: item.y)
        gutter = _LANE * len(lanes) + 24 if lanes else 0
        shift = top + gutter - min(item.y - item.up for item in items)
        for item in items:
            item.y += shift
        x = 0.0
        for number, column in enumerate(columns):
            wide = max((item.width for item in column), default=0)
            for item in column:
                self._left[item], self._right[item] = x, x + wide
            if number % 2 == 0:
                self.ends.append(x + wide)
            x += wide + (0 if number + 1 in bare else self._gap(column, number in bare))
        for tie in turns:
            outer = _LANE * (len(lanes) - lanes.index(tie.head))
            right, left = self._right[tie.tail] + outer, outer - _LANE * (len(lanes) + 2)
            y = top + 8 + outer
            corners = [(right, tie.tail.y), (right, y), (left, y), (left, tie.head.y)]
            start, end = complex(self._left[tie.tail] - 8, tie.tail.y), complex(0, tie.head.y)
            self._turns[tie] = _rounded([start, *(complex(*c) for c in corners), end])
        return max(item.y + item.down for item in items)

    def _spread_arrows(self, chains: dict[Wire, list[Tie]]) -> None:
        """Arrows that have no row to land on land side by side, the main one in the middle."""
        landing: dict[Card, dict[Tie, None]] = {}
        for wire, ties in chains.items():
            if wire.head_row is None or self._upright:
                landing.setdefault(wire.head, {})[ties[-1]] = None
        for card, found in landing.items():
            ties = sorted(found, key=lambda tie: tie.tail.place)
            firm = [i for i, tie in enumerate(ties) if not tie.tail.loose]
            middle = firm[0] if len(firm) == 1 else (len(ties) - 1) / 2
            reach = max(middle, len(ties) - 1 - middle, 1)
            step = min(18, (self._size(card)[1] / 2 - 6) / reach)
            for i, tie in enumerate(ties):
                tie.lands = (i - middle) * step

    def _gap(self, column: list[Item], is_bare: bool) -> float:
        """Room for the arrows, and more where wires have far to climb."""
        ties = [tie for item in column for tie in item.outs]
        climb = max((abs(t.head.y + t.lands - t.tail.y - t.leaves) for t in ties), default=0)
        return (30 if is_bare else 18) + self._slack * min(climb, 260 + len(ties))

    def _x(self, item: Item) -> float:
        """Of its middle. Leaves stand against the right edge of their column."""
        if not item.ins:
            return self._right[item] - item.width / 2
        return (self._left[item] + self._right[item]) / 2

    def _put(self, card: Card) -> None:
        item = self._items[card]
        middles = {card: complex(self._x(item), item.y)}
        if card.above:
            middles[card.above] = middles[card] - 1j * (item.up - self._size(card.above)[1] / 2)
        for each, middle in middles.items():
            size = self._plans[each.id]
            self.corners[each.id] = self._turned(middle) - complex(*size[:2]) / 2

    def _turned(self, point: complex) -> complex:
        along = -point.real if self._backwards else point.real
        return complex(point.imag, along) if self._upright else complex(along, point.imag)

    def _route(self, wire: Wire, ties: list[Tie]) -> Route:
        first, last = ties[0], ties[-1]
        start = self._x(first.tail) + self._size(wire.tail)[0] / 2
        end = self._x(last.head) - self._size(wire.head)[0] / 2
        route: Route = [(complex(start, first.tail.y + first.leaves),)]
        for tie in ties:
            a = complex(self._right[tie.tail], tie.tail.y + tie.leaves)
            b = complex(self._left[tie.head], tie.head.y + tie.lands)
            if tie in self._turns:
                route += self._turns[tie]
            elif abs(a.imag - b.imag) > 0.05:
                b -= 8 * (tie is last and end - b.real < 8)  # an arrow lands straight
                half = (b.real - a.real) / 2
                route += (a,), (a + half, b - half, b)
        return [*route, (complex(end, last.head.y + last.lands),)]

    def _hanging(self, wire: Wire) -> Route:
        item = self._items[wire.head]
        end = complex(self._x(item), item.y - item.down)
        return [(end - 1j * _HANG,), (end,)]


def _rounded(points: list[complex]) -> Route:
    """A line through these points, from the first, with its corners rounded."""
    route: Route = []
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        back, on = (p - corner for p in (before, after))
        a, b = (corner + d / abs(d) * min(8, abs(d) / 2) for d in (back, on))
        route += (a,), ((a + corner) / 2, (b + corner) / 2, b)
    return route
