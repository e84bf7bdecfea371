"""Where each card stands and each wire runs.

Cards stand in columns by their depth in the graph, with the wires' labels in the columns between.
A picture too long for its frame is cut into bands, which read like lines of text.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from .arrangement import Arrangement, Route
from .measure import LINE, Box, Plan, plan, text_width, wrapped
from .picture import TEXT_SIZE, Card, Picture

Frame = tuple[float, float]
SCREEN: Frame = (1280, 720)
SMALLEST_TEXT = 10.05  # in pixels, with a little to spare for rounding
MARGIN = 12
LEADING = TEXT_SIZE * LINE
MOST_LANES = 8  # wires from one band to the next
_NEARLY = 0.85  # of a readable size, from where other places to cut are worth a try
_ROOMY, _TIGHT = 0.45, 0.16  # the slack of an arrangement


@dataclass
class Layout:
    """By the ids of a picture's cards and wires, so it serves any picture of that outline."""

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
        """Of the smallest text, in pixels, when the picture is fitted to the frame."""
        return TEXT_SIZE * min(frame[0] / self.width, frame[1] / self.height)

    def is_readable(self, frame: Frame = SCREEN) -> bool:
        return self.text_size(frame) >= SMALLEST_TEXT

    def finish(self, pictures: Sequence[Picture]) -> "Layout":
        """Move everything inside the margins, and over the caption."""
        points = [p for route in self.routes.values() for piece in route for p in piece]
        for name, corner in self.corners.items():
            points += corner, corner + complex(*self.plans[name][:2])
        left, top = min(p.real for p in points), min(p.imag for p in points)
        wide, tall = max(p.real for p in points) - left, max(p.imag for p in points) - top
        captions = [caption for picture in pictures for caption in picture.captions]
        longest = max((text_width(line) for lines in captions for line in lines), default=0)
        room = max(wide, min(longest, 520))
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
    """Like cards of one family get one plan, so that the neurons of a layer line up."""
    families: dict[Hashable, list[Card]] = {}
    for cards in zip(*(picture.all_cards for picture in pictures), strict=True):
        first = cards[0]
        cells = [[bool(cell.blank) for cell in row.cells] for row in first.rows]
        key = (first.order[0], repr(cells)) if first.order else first
        families.setdefault(key, []).extend(cards)
    plans = ((cards, plan(cards)) for cards in families.values())
    return {card.id: shared for cards, shared in plans for card in cards}


def lay_out(pictures: Sequence[Picture], frame: Frame = SCREEN) -> Layout:
    """One layout for pictures of one outline, in as few bands as make it readable in the frame."""
    picture, plans = pictures[0], plans_of(pictures)
    ranks = _ranks(picture)

    def arranged(cuts: list[int]) -> tuple[Layout, Arrangement]:
        """With straight wires, and room for the others to curve, if that can be spared."""
        slack, squeezed = _ROOMY, False
        while True:
            found = Arrangement(picture, plans, ranks, cuts, slack, squeezed)
            layout = Layout(plans, found.corners, found.routes, bands=len(cuts) + 1)
            layout.finish(pictures)
            is_tall = layout.height / frame[1] > layout.width / frame[0]
            is_near = SMALLEST_TEXT / (4 if is_tall else 2) < layout.text_size(frame) < TEXT_SIZE
            if not is_near or (squeezed if is_tall else slack == _TIGHT):
                return layout, found
            slack, squeezed = slack if is_tall else _TIGHT, squeezed or is_tall

    best, whole = arranged([])
    if picture.rankdir != "LR" or best.is_readable(frame):
        return best
    # So many bands would give the frame's own proportions.
    ideal = (best.width / whole.thickness * frame[1] / frame[0]) ** 0.5
    fewest = min(ideal, best.width / frame[0] * SMALLEST_TEXT / TEXT_SIZE + 1)
    tries = {int(fewest), int(fewest) + 1, int(ideal), int(ideal) + 1} - {0, 1}
    for bands in sorted(tries) if ideal < 8 else [round(ideal)]:
        for lean in 0, -1, 1:
            if not (cuts := _cuts(picture, ranks, whole.ends, bands, lean)):
                break
            layout, _ = arranged(cuts)
            if layout.is_readable(frame):
                return layout
            if layout.text_size(frame) > (1.2 if bands > best.bands else 1) * best.text_size(frame):
                best = layout
            if not lean and layout.text_size(frame) < _NEARLY * SMALLEST_TEXT:
                break
    return best


def _ranks(picture: Picture) -> dict[Card, int]:
    """Each card as early as it can be, but leaves and side branches just before their users."""
    sources: dict[Card, list[Card]] = {card: [] for card in picture.cards}
    users: dict[Card, set[Card]] = {card: set() for card in picture.cards}
    for wire in picture.joining():
        sources[wire.head].append(wire.tail)
        users[wire.tail].add(wire.head)
    ranks: dict[Card, int] = {}
    branches = set()  # cards whose ancestors feed nothing else
    for card in TopologicalSorter(sources).static_order():
        ranks[card] = max((ranks[source] + 1 for source in sources[card]), default=0)
        if all(source in branches and len(users[source]) == 1 for source in sources[card]):
            branches.add(card)
    for card in reversed(ranks):
        if card in branches and users[card]:
            ranks[card] = min(map(ranks.__getitem__, users[card])) - 1
    return ranks


def _cuts(
    picture: Picture, ranks: dict[Card, int], ends: list[float], bands: int, lean: int
) -> list[int]:
    """The ranks after which a new band starts. `ends` has the right edge of each rank.

    The bands are of even length, but that each cut moves on by about `lean` ranks.
    """
    fed = {wire.head for wire in picture.joining()}
    tails: list[set[Card]] = [set() for _ in ends]
    heads: list[set[Card]] = [set() for _ in ends]
    for wire in picture.joining():
        for rank in range(ranks[wire.tail] + (wire.tail not in fed), ranks[wire.head]):
            tails[rank].add(wire.tail)
            heads[rank].add(wire.head)
    lanes = [min(len(a), len(b) + 1) for a, b in zip(tails, heads, strict=True)]
    allowed = [rank for rank in range(1, len(ends) - 1) if lanes[rank] <= MOST_LANES]
    wishes = (
        ends[-1] * (band / bands + lean / len(ends)) + 40 for band in range(1, bands) if allowed
    )
    cuts = {min(allowed, key=lambda r: abs(ends[r] - wish) + 25 * lanes[r]) for wish in wishes}
    return sorted(cuts)
