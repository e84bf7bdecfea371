"""Reading an SVG as a person would: by what stands where, with no help from ids."""

import itertools
import re
import xml.etree.ElementTree as ET
from typing import NamedTuple

SVG = "{http://www.w3.org/2000/svg}"


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, point, slack=0.0):
        inside = self.left - slack <= point.real <= self.right + slack
        return inside and self.top - slack <= point.imag <= self.bottom + slack

    def touches(self, other):
        beside = self.right < other.left or other.right < self.left
        return not (beside or self.bottom < other.top or other.bottom < self.top)


def box_of(rect):
    x, y, width, height = (float(rect.get(key)) for key in ("x", "y", "width", "height"))
    return Box(x, y, x + width, y + height)


def texts_in(group):
    """Subscripts and superscripts run on in their line: W_Q reads WQ."""
    return list(filter(None, ("".join(text.itertext()) for text in group.iter(f"{SVG}text"))))


def number(text):
    """The number at the end of a text."""
    return float(text.split(" (")[0].split()[-1].replace("−", "-").replace("∞", "inf").lstrip("±"))


def points_of(text):
    return [complex(float(x), float(y)) for x, y in re.findall(r"(-?[\d.]+),(-?[\d.]+)", text)]


class Card:
    """`rows` has each row's texts, and `bands` each row's box."""

    def __init__(self, group):
        self.element, self.box = group, box_of(group[0])
        self.is_dashed = bool(group[0].get("stroke-dasharray"))
        rows = group.findall(f"{SVG}g")
        self.rows = list(map(texts_in, rows))
        self.bands = [box_of(row[0]) for row in rows if row[0].tag == f"{SVG}rect"]
        self.texts = [text for row in self.rows for text in row]
        self.title = self.texts[0] if self.texts else ""
        self.name = self.title.split(" = ")[0]

    def row(self, start):
        """The rest of the row that starts with this text."""
        return next(row[1:] for row in self.rows if row[:1] == [start])

    def row_at(self, point):
        return next(
            r for r, band in zip(self.rows, self.bands, strict=True) if band.holds(point, 1)
        )

    def maps(self):
        """Each heat map, as {(row, column): shade from −1 to 1}, without the white patches."""
        found, patches = [], []
        for element in self.element.iter():
            if element.get("fill-opacity"):
                red, _, blue = bytes.fromhex(element.get("fill")[1:])
                shade = float(element.get("fill-opacity")) * (1 if blue > red else -1)
                for patch in re.findall(r"M([\d.]+),([\d.]+)h(\d+)v(\d+)", element.get("d", "")):
                    patches.append((*map(float, patch), shade))
            elif element.get("fill") == "none":
                left, top, *_ = box_of(element)
                found.append(
                    {(round((y - top) / h), round((x - left) / w)): s for x, y, w, h, s in patches}
                )
                patches = []
        return found


class Wire:
    def __init__(self, group, reading):
        line = group[0]
        self.width, self.color = float(line.get("stroke-width")), line.get("stroke")
        self.is_dashed = bool(line.get("stroke-dasharray"))
        self.points = list(_along(line.get("d")))
        self.start = self.points[0]
        self.end = points_of(group[-1].get("points"))[0] if len(group) > 1 else self.points[-1]
        self.tail, self.head = (
            next(card for card in reading.cards + reading.labels if card.box.holds(end, 1))
            for end in (self.start, self.end)
        )
        self.labels = [k for k in reading.labels if any(map(k.box.holds, self.points))]


def _along(path):
    at = None
    for letter, piece in re.findall(r"([MLC])([^MLC]+)", path):
        points = points_of(piece)
        if letter != "M":
            a, b, c, d = (at, at, *points, *points) if letter == "L" else (at, *points)
            count = 2 + int(abs(d - a) / 6)
            for t in (i / count for i in range(count + 1)):
                yield (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
        at = points[-1]


class Reading:
    def __init__(self, drawing):
        self.root = ET.fromstring(drawing.svg.encode())
        _, _, self.width, self.height = map(float, self.root.get("viewBox").split())
        self.cards, self.labels = (list(map(Card, self._groups(k))) for k in ("card", "label"))
        self.caption = " ".join(text for g in self._groups("caption") for text in texts_in(g))

    def _groups(self, kind):
        return [group for group in self.root.findall(f"{SVG}g") if group.get("class") == kind]

    def card(self, name):
        (card,) = (card for card in self.cards if card.name == name)
        return card

    def wires(self):
        return [Wire(group, self) for group in self._groups("wire")]

    def smallest_text(self, width=1280, height=720):
        """In pixels, when the picture is fitted to this frame."""
        size = min(float(text.get("font-size")) for text in self.root.iter(f"{SVG}text"))
        return size * min(width / self.width, height / self.height)

    def collisions(self):
        """Boxes that touch or leave the picture, and wires that run through another's box."""
        boxes = self.cards + self.labels
        pairs = itertools.combinations(boxes, 2)
        found = [(a.title, b.title) for a, b in pairs if a.box.touches(b.box)]
        page = Box(0, 0, self.width, self.height)
        found += [k.title for k in boxes if not page.holds(complex(*k.box[2:])) or min(k.box) < 0]
        for wire in self.wires():
            crossed = [k for k in self.cards if any(k.box.holds(p, -1) for p in wire.points)]
            found += [
                (wire.tail.title, wire.head.title, k.title) for k in crossed + wire.labels[1:]
            ]
        return found
