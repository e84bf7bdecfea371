"""From Graphviz's grid to coordinates: the gaps between columns, the curves, and the bands.

A picture that is too long for its frame is wrapped into bands, which read like lines of text.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .grid import HANG, LANE, Grid, Segment, Vertex
from .measure import LINE, Box, Plan, plan, text_width, wrapped
from .picture import TEXT_SIZE, Card, Picture
from .run_graphviz import TIMEOUT, Deadline

Frame = tuple[float, float]  # the width and height that a picture should fit
# A route starts with one point. After that, one point makes a line and three a Bézier curve.
Route = list[tuple[complex, ...]]

SCREEN: Frame = (1280, 720)
SMALLEST_TEXT = 10.05  # in pixels, with a little to spare for rounding
MARGIN = 12
LEADING = TEXT_SIZE * LINE
CAPTION_WIDTH = 520  # a narrower picture is widened for its caption
MOST_LANES = 8  # wires from one band to the next
GAP = 18  # between two columns, if the wires there are level
ROOMY, TIGHT = 0.45, 0.16  # how much wider a gap gets for each unit that its wires climb
RUN_UP = 8  # the straight end of an arrow, and the radius of a wire's corners


@dataclass
class Layout:
    """Each card's size and top left corner, and each wire's route. A point is x + yj.

    They are listed by id, so one layout serves all the pictures that have the same outline.
    """

    plans: dict[str, Plan]
    corners: dict[str, complex] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)
    width: float = 0
    height: float = 0
    caption: Box = Box(0, 0, 0, 0)  # noqa: RUF009
    bands: int = 1

    def box(self, card: Card) -> Box:
        corner, size = self.corners[card.id], self.plans[card.id]
        return Box(corner.real, corner.imag, size.width, size.height)

    def text_size(self, frame: Frame = SCREEN) -> float:
        """Return the size of the smallest text, in pixels, with the picture fitted to a frame."""
        return TEXT_SIZE * min(frame[0] / self.width, frame[1] / self.height)

    def is_readable(self, frame: Frame = SCREEN) -> bool:
        return self.text_size(frame) >= SMALLEST_TEXT

    def finish(self, pictures: Sequence[Picture]) -> "Layout":
        """Move everything inside the margins, and make room below for the longest caption."""
        points = [p for route in self.routes.values() for piece in route for p in piece]
        for name, corner in self.corners.items():
            points += corner, corner + complex(*self.plans[name][:2])
        left, top = min(p.real for p in points), min(p.imag for p in points)
        wide, tall = max(p.real for p in points) - left, max(p.imag for p in points) - top
        captions = [caption for picture in pictures for caption in picture.captions]
        longest = max((text_width(line) for lines in captions for line in lines), default=0)
        room = max(wide, min(longest, CAPTION_WIDTH))
        lines = max((len(wrapped(caption, room)) for caption in captions), default=0)
        shift = complex(MARGIN + (room - wide) / 2 - left, MARGIN - top)
        self.corners = {name: corner + shift for name, corner in self.corners.items()}
        for route in self.routes.values():
            route[:] = (tuple(p + shift for p in piece) for piece in route)
        self.caption = Box(MARGIN, MARGIN + tall + 14 * bool(lines), room, lines * LEADING)
        self.width = round(room + 2 * MARGIN)
        self.height = round(self.caption.y + self.caption.height + MARGIN)
        return self


def plans_of(pictures: Sequence[Picture]) -> dict[str, Plan]:
    """Measure the cards. Like cards of a family get one plan, so that a layer's neurons line up."""
    families: dict[Hashable, list[Card]] = {}
    for cards in zip(*(picture.all_cards for picture in pictures), strict=True):
        first = cards[0]
        cells = [[bool(cell.blank) for cell in row.cells] for row in first.rows]
        key = (first.order[0], repr(cells)) if first.order else first
        families.setdefault(key, []).extend(cards)
    plans = ((cards, plan(cards)) for cards in families.values())
    return {card.id: shared for cards, shared in plans for card in cards}


def lay_out(
    pictures: Sequence[Picture], frame: Frame = SCREEN, deadline: Deadline | None = None
) -> Layout:
    """Return one layout for pictures of one outline, readable in the frame if that is possible."""
    plans, deadline = plans_of(pictures), deadline or Deadline.after(TIMEOUT)

    def attempt(compress: bool) -> Layout:
        return _wrapped(Grid(pictures[0], plans, deadline, compress), pictures, frame)

    layout = attempt(compress=False)
    if layout.is_readable(frame) or layout.text_size(frame) < SMALLEST_TEXT / 4:  # or past help
        return layout
    return max(layout, attempt(compress=True), key=lambda each: each.text_size(frame))


def _wrapped(grid: Grid, pictures: Sequence[Picture], frame: Frame) -> Layout:
    """Return the layout with the fewest bands that is readable, or else the most nearly so."""

    def fitted(cuts: Sequence[int]) -> Layout:
        roomy = _Bands(grid, cuts, ROOMY).layout().finish(pictures)
        is_tall = roomy.height / frame[1] > roomy.width / frame[0]
        if is_tall or not SMALLEST_TEXT / 2 < roomy.text_size(frame) < TEXT_SIZE:
            return roomy
        return _Bands(grid, cuts, TIGHT).layout().finish(pictures)

    best = fitted([])
    if grid.picture.rankdir != "LR" or best.is_readable(frame):
        return best
    # So many bands would give the picture the frame's own proportions.
    ideal = int((best.width / best.height * frame[1] / frame[0]) ** 0.5)
    for cuts in _cuts_to_try(grid, ideal):
        layout = fitted(cuts)
        if layout.is_readable(frame):
            return layout
        gain = 1.15 if layout.bands > best.bands else 1  # another band must be worth its turn
        if layout.text_size(frame) > gain * best.text_size(frame):
            best = layout
    return best


def _cuts_to_try(grid: Grid, ideal: int) -> list[tuple[int, ...]]:
    """Return lists of the columns that end a band, for about `ideal` bands of even length."""
    last = len(grid.columns) - 1
    lanes = {c: sum(v.has_input for v in grid.columns[c]) for c in range(2, last, 2)}
    for tail, head, _, _ in itertools.chain(*grid.segments.values()):
        for column in range(tail.column + 1, head.column):  # a bypass cannot turn
            lanes.pop(column, None)
    allowed = [column for column, count in lanes.items() if count <= MOST_LANES]
    if not allowed:
        return []

    def cuts(bands: int, lean: int) -> tuple[int, ...]:
        wishes = (last * band / bands + lean for band in range(1, bands))
        found = {min(allowed, key=lambda c: abs(c - wish) + lanes[c] / 4) for wish in wishes}
        return tuple(sorted(found))

    if ideal >= 8:  # it will not be readable anyway
        return [cuts(ideal, 0)]
    tries = itertools.product(range(max(2, ideal - 1), ideal + 3), (0, -2, 2))
    return list(dict.fromkeys(itertools.starmap(cuts, tries)))


class _Spot(NamedTuple):
    """The sides of a vertex's column, and how far its band is moved down."""

    left: float
    right: float
    drop: float


class _Bands:
    """A grid's columns side by side, in bands that are stacked downwards.

    A band ends with each column in `cuts`, but the leaves of that column start the next band.
    """

    def __init__(self, grid: Grid, cuts: Sequence[int], slack: float) -> None:
        self._grid, self._cuts, self._slack = grid, cuts, slack
        self._spots: dict[Vertex, _Spot] = {}
        self._turns: dict[Vertex, list[complex]] = {}  # the corners on the way to the next band
        self._climbs: dict[int, float] = defaultdict(float)  # of the steepest wire after a column
        for tail, _, leaves, lands in itertools.chain(*grid.segments.values()):
            self._climbs[tail.column] = max(self._climbs[tail.column], abs(lands - leaves))
        top = 0.0
        for first, last in itertools.pairwise([0, *cuts, len(grid.columns) - 1]):
            top = self._set_band(first, last, top)

    def _set_band(self, first: int, last: int, top: float) -> float:
        """Place the columns from `first` to `last` below `top`, and return the band's bottom."""
        columns = self._grid.columns[first : last + 1]
        carried = [vertex for vertex in columns[0] if vertex.has_input]  # from the band above
        columns[0] = [vertex for vertex in columns[0] if not vertex.has_input]
        if last in self._cuts:
            columns[-1] = [vertex for vertex in columns[-1] if vertex.has_input]
        sides = [vertex.y for vertex in carried]
        for vertex in itertools.chain(*columns):
            sides += vertex.y - vertex.height / 2 - vertex.overhead, vertex.y + vertex.height / 2
        gutter = LANE * len(carried) + 24 if carried else 0
        drop = top + gutter - min(sides)
        widths = [max((vertex.width for vertex in column), default=0) for column in columns]
        left = 0.0
        for number, (column, width) in enumerate(zip(columns, widths, strict=True), first):
            self._spots |= dict.fromkeys(column, _Spot(left, left + width, drop))
            climb = self._climbs[number]
            left += width + (GAP if width else 2 * GAP / 3) + self._slack * min(climb, 300)
        for number, vertex in enumerate(carried):
            spot, outer = self._spots[vertex], LANE * (len(carried) - number)
            right, left, lane = spot.right + outer, -LANE * (number + 2), top + 8 + outer
            old, new = vertex.y + spot.drop, vertex.y + drop
            corners = (right, old), (right, lane), (left, lane), (left, new), (widths[0], new)
            self._turns[vertex] = list(itertools.starmap(complex, corners))
        return max(sides) + drop

    def layout(self) -> Layout:
        grid = self._grid
        layout = Layout(dict(grid.plans), bands=len(self._cuts) + 1)
        routes = {wire: self._route(segments) for wire, segments in grid.segments.items()}
        middles = {vertex.card: self._middle(vertex) for vertex in self._spots if vertex.card}
        for wire in grid.picture.wires:
            if wire not in routes:  # it comes down from the card above
                end = middles[wire.head] - 0.5j * grid.size(wire.head)[1]
                middles[wire.tail] = end - 1j * (HANG + grid.size(wire.tail)[1] / 2)
                routes[wire] = [(end - 1j * HANG,), (end,)]
        for card, middle in middles.items():
            layout.corners[card.id] = self._turned(middle) - complex(*grid.plans[card.id][:2]) / 2
        for wire, route in routes.items():
            layout.routes[wire.id] = [tuple(map(self._turned, piece)) for piece in route]
        return layout

    def _middle(self, vertex: Vertex) -> complex:
        """Return a vertex's middle. A leaf stands against the right side of its column."""
        left, right, drop = self._spots[vertex]
        x = (left + right) / 2 if vertex.has_input else right - vertex.width / 2
        return complex(x, vertex.y + drop)

    def _route(self, segments: Sequence[Segment]) -> Route:
        """Return a route that is level within each column, and curves in the gaps between."""
        first, last = segments[0], segments[-1]
        route: Route = [(self._side(first.tail, first.leaves, 1),)]
        for tail, head, leaves, lands in segments:
            start = complex(self._spots[tail].right, leaves + self._spots[tail].drop)
            end = complex(self._spots[head].left, lands + self._spots[head].drop)
            if tail in self._turns:
                port = 1j * (leaves - tail.y)
                a, b, c, d, e = self._turns[tail]
                route += _rounded([start - RUN_UP, a + port, b, c, d + port, e + port])
                start = e + port
            if abs(start.imag - end.imag) > 0.05:
                end -= RUN_UP * (head is last.head)
                half = (end - start).real / 2
                route += (start,), (start + half, end - half, end)
        return [*route, (self._side(last.head, last.lands, -1),)]

    def _side(self, vertex: Vertex, y: float, side: int) -> complex:
        """Return the point at this height on a card's right (1) or left (−1) side."""
        assert vertex.card is not None
        return self._middle(vertex) + complex(
            side * self._grid.size(vertex.card)[0] / 2, y - vertex.y
        )

    def _turned(self, point: complex) -> complex:
        along = -point.real if self._grid.picture.rankdir in ("RL", "BT") else point.real
        return complex(point.imag, along) if self._grid.is_upright else complex(along, point.imag)


def _rounded(points: Sequence[complex]) -> Route:
    """Return a line that continues from the first point through the others, with round corners."""
    route: Route = []
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        back, on = before - corner, after - corner
        a, b = (corner + arm / abs(arm) * min(RUN_UP, abs(arm) / 2) for arm in (back, on))
        route += (a,), ((a + corner) / 2, (b + corner) / 2, b)
    return route
