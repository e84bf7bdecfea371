"""A picture in a scene, as plain shapes, and those as SVG.

A part gives the same shapes under the same ids in every scene: only their attributes change.
"""

import html
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from .layout import LEADING, Layout, Route
from .measure import BLANK_HEIGHT, RULE, SCRIPT, Box, pitch_of, runs, text_width, wrapped
from .picture import TEXT_SIZE, Card, Cell, Heat, Part, Picture, Row, Scene, State, Wire
from .themes import Theme

FONT = "Liberation Sans,Arial,DejaVu Sans,Helvetica,sans-serif"
OPACITIES = (0, 0.05, *(k / 8 for k in range(1, 9)))  # of the shades of a colour in a heat map
SHADES = len(OPACITIES) - 1
ARROW = 9
_PINNED = 28  # a wider text is held to its measured width, whichever font the reader has
_DROP = {-1: -4, 0: 0, 1: 2}  # of a superscript, plain text and a subscript
_ACROSS = {"start": 0, "middle": 0.5, "end": 1}

Attributes = dict[str, str]  # "text" is the content, and "" stands for none


class Shape(NamedTuple):
    """An SVG element. `route` or `boxes` has its outline as numbers, for printing."""

    tag: str
    id: str
    attributes: Attributes
    inside: Sequence["Shape"] = ()
    route: Sequence[tuple[complex, ...]] = ()
    boxes: Sequence[Box] = ()

    def walk(self) -> Iterator["Shape"]:
        yield self
        for shape in self.inside:
            yield from shape.walk()


@lru_cache(maxsize=4096)
def _n(number: float) -> str:
    return f"{round(number, 1) + 0:.10g}"


def _point(point: complex) -> str:
    return f"{_n(point.real)},{_n(point.imag)}"


@lru_cache(maxsize=4096)  # the frames of a stepper have most shapes in common
def _rect(name: str, box: Box, fill: str, stroke: str = "", **more: str) -> Shape:
    geometry = dict(zip(Box._fields, map(_n, box), strict=True))
    more = {key.replace("_", "-"): value for key, value in more.items()}
    return Shape("rect", name, {**geometry, "fill": fill, "stroke": stroke, **more}, boxes=[box])


@lru_cache(maxsize=4096)
def _text(
    name: str,
    text: str,
    x: float,
    y: float,
    align: str = "middle",
    size: int = TEXT_SIZE,
    bold: bool = False,
    color: str = "",
    node: str = "",
) -> Shape:
    """Return one line of text, whose middle is at the height `y`."""
    width = text_width(text, size, bold)
    attributes = {
        "x": _n(x),
        "y": _n(y + 0.34 * size),
        "text-anchor": align * (align != "start"),
        "font-size": str(size),
        "font-weight": "bold" * bold,
        "fill": color,
        "textLength": _n(width) * (width > _PINNED),
        "lengthAdjust": "spacingAndGlyphs" * (width > _PINNED),
        "text": text,
        "data-node": node,
    }
    return Shape("text", name, attributes)


def blank_box(cell: Cell, box: Box) -> Box:
    """Return the place to write in, within a cell's box."""
    x = box.x + box.width - cell.blank if cell.align == "end" else box.x + text_width(cell.lead)
    return Box(x, box.y + (box.height - BLANK_HEIGHT) / 2, cell.blank, BLANK_HEIGHT)


def cell_boxes(card: Card, layout: Layout, number: int) -> list[Box]:
    """Return the boxes of the cells in one row of a card."""
    corner, (top, height, slots) = layout.corners[card.id], layout.plans[card.id].strips[number]
    return [Box(corner.real + slot.x, corner.imag + top, slot.width, height) for slot in slots]


class Painter(NamedTuple):
    """All that it takes to paint a picture. Each method returns the shapes of one part."""

    picture: Picture
    layout: Layout
    scene: Scene
    theme: Theme

    def shapes(self) -> list[Shape]:
        picture, layout, scene, theme = self
        middle, caption = layout.width / 2, layout.caption
        color = theme.text if scene.lit else theme.muted
        lines = [
            _text(f"t{i}", line, middle, caption.y + LEADING * (i + 0.5), color=color)
            for i, line in enumerate(wrapped(self.scene.caption, caption.width))
        ]
        return [
            _rect("", Box(0, 0, layout.width, layout.height), self.theme.background),
            *map(self.wire, picture.wires),
            *map(self.card, picture.all_cards),
            Shape("g", "", {"class": "caption"}, lines),
        ]

    def _color(self, role: str) -> str:
        return getattr(self.theme, role)  # type: ignore[no-any-return]

    def _state(self, part: Part) -> State:
        return "" if part in self.scene.plain else part.state

    def _group(self, kind: str, part: Card | Row, inside: list[Shape]) -> Shape:
        node = "" if part.node is None else self.picture.node_ids.get(part.node, "")
        return Shape("g", part.id, {"class": kind, "data-node": node}, inside)

    def wire(self, wire: Wire) -> Shape:
        state, lit = self._state(wire), wire in self.scene.lit
        inks = {"dead": "faint_edge", "faint": "faint_edge", "undefined": "undefined"}
        color = self._color("highlight" if lit else inks.get(state, wire.ink))
        width = 1.3
        if wire.flow is not None and wire not in self.scene.plain and state != "dead":
            width = 0.6 + 2.8 * wire.flow**0.5
        elif state == "dead":
            width = 1.0 if wire.has_arrow or wire.label else 0.4
        route = self.layout.routes[wire.id]
        tip, before = route[-1][-1], route[-2][-1]
        back = (before - tip) / abs(before - tip) if before != tip else -1
        size = ARROW * wire.has_arrow
        route = [*route[:-1], (tip + back * max(size - 1, 0),)]
        line = {
            "d": _path(route),
            "fill": "none",
            "stroke": color,
            "stroke-width": _n(max(width, 2.2) if lit else width),
            "stroke-dasharray": "5 3" * (state == "dead"),
        }
        shapes = [Shape("path", f"{wire.id}p", line, route=route)]
        if size:
            corners = tip, tip + back * size * (1 + 0.45j), tip + back * size * (1 - 0.45j)
            arrow = {"points": " ".join(map(_point, corners)), "fill": color}
            shapes.append(Shape("polygon", f"{wire.id}a", arrow, route=[corners]))
        return Shape("g", wire.id, {"class": "wire"}, shapes)

    def card(self, card: Card) -> Shape:
        rows = (self.row(card, number) for number in range(len(card.rows)))
        kind = "label" if card.shape in ("label", "note") else "card"
        return self._group(kind, card, [self.border(card), *rows])

    def border(self, card: Card) -> Shape:
        box, state, lit = self.layout.box(card), self._state(card), card in self.scene.lit
        label = card.shape in ("label", "note")
        borders = {"dead": "label_border" if label else "faint_edge", "undefined": "undefined"}
        border = self._color("highlight" if lit else borders.get(state, card.border))
        fill = "highlight_fill" if lit and label else card.fill
        return _rect(
            f"{card.id}f",
            box,
            self._color("background" if state == "dead" and not lit else fill),
            "" if card.shape == "note" else border,
            rx=_n({"label": min(box.height / 2, 12), "circle": box.width / 2}.get(card.shape, 0)),
            stroke_width="2" if lit else "1.2",
            stroke_dasharray="5 3" * (state == "dead" and not label),
        )

    def row(self, card: Card, number: int) -> Shape:
        row, strip = card.rows[number], self.layout.plans[card.id].strips[number]
        shapes = []
        if card.shape == "card":
            fill = "step_fill" if row.fill and self._state(card) == "dead" else row.fill
            fill = "step_fill" if self._state(row) == "dead" else fill
            fill = "highlight_fill" if row in self.scene.lit else fill
            box, inset = self.layout.box(card), 0.6 * (number == 0)
            band = Box(box.x + 0.6, box.y + strip.y + inset, box.width - 1.2, strip.height - inset)
            shapes.append(_rect(f"{row.id}f", band, self._color(fill or card.fill)))
        for cell in row.cells:
            shapes += self.cell(card, number, cell)
        return self._group("row", row, shapes)

    def cell(self, card: Card, number: int, cell: Cell) -> Iterator[Shape]:
        row, strip = card.rows[number], self.layout.plans[card.id].strips[number]
        i, corner = row.cells.index(cell), self.layout.corners[card.id]
        name, (left, width, count) = f"{row.id}t{i}", strip.slots[i]
        box = Box(corner.real + left, corner.imag + strip.y, width, strip.height)
        if cell.heat:
            yield from self._heat(name, cell, cell.heat, box)
            return
        if cell.blank:
            place = blank_box(cell, box)
            yield _rect(f"{name}b", place, self.theme.background, self.theme.input_border, rx="3")
            box = box._replace(width=place.x - box.x - 3)
        ink, states = cell.ink, (self._state(card), self._state(row))
        if "dead" in states or cell in self.scene.texts:
            ink = "muted"
        elif "undefined" in states and card.shape == "label":
            ink = "undefined"
        style = cell.align, cell.size, cell.bold, self._color(ink)
        node = "" if cell.node is None else self.picture.node_ids[cell.node]
        x = box.x + box.width * _ACROSS[cell.align]
        middle = box.y + (RULE if cell.fraction or cell.hangs else box.height / 2)
        lines = (cell.lead + self.scene.texts.get(cell, cell.text)).split("\n")
        for k, line in enumerate(lines + [""] * (count - len(lines))):
            y = middle + pitch_of(cell) * (k - (len(lines) - 1) / 2 * (not cell.hangs))
            yield _text(f"{name}l{k}" if k else name, line, x, y, *style, node)
        if cell.fraction:
            width = max(map(text_width, lines))
            yield _rect(f"{name}r", Box(x - width / 2, middle - 0.2, width, 0.9), style[-1])

    def _heat(self, name: str, cell: Cell, heat: Heat, box: Box) -> Iterator[Shape]:
        width, height = heat.width * len(heat.rows[0]), heat.height * len(heat.rows)
        area = Box(
            box.x + (box.width - width) / 2, box.y + (box.height - height) / 2, width, height
        )
        patches: dict[int, list[Box]] = {shade: [] for shade in range(-SHADES, SHADES + 2)}
        patch = f"h{_n(heat.width)}v{_n(heat.height)}h{_n(-heat.width)}z"
        for i, row in enumerate(() if cell in self.scene.texts else heat.rows):
            for j, x in enumerate(row):
                corner = area.x + j * heat.width, area.y + i * heat.height
                patches[shade_of(x, heat.scale)].append(Box(*corner, heat.width, heat.height))
        del patches[0]
        for shade, found in patches.items():
            color = "undefined" if shade > SHADES else "positive" if shade > 0 else "negative"
            attributes = {
                "d": "".join(f"M{_n(x)},{_n(y)}{patch}" for x, y, _, _ in found),
                "fill": self._color(color),
                "fill-opacity": f"{OPACITIES[min(abs(shade), SHADES)]:g}",
                "shape-rendering": "crispEdges",
            }
            yield Shape("path", f"{name}s{shade + SHADES}", attributes, boxes=found)
        nodes = " ".join(self.picture.node_ids[x] for x in heat.nodes)
        grid = {"data_nodes": nodes, "data_columns": nodes and str(len(heat.rows[0]))}
        yield _rect(f"{name}f", area, "none", self.theme.label_border, **grid)


def shade_of(x: float, scale: float) -> int:
    """Return the signed shade of a number. Only 0 is blank, and ∞ and NaN have one of their own."""
    if not math.isfinite(x):
        return SHADES + 1
    return (1 + round(min(abs(x) / scale, 1) * (SHADES - 1))) * (1 if x > 0 else -1) if x else 0


def _path(route: Route) -> str:
    pieces = (("L" if len(p) == 1 else "C") + " ".join(map(_point, p)) for p in route[1:])
    return f"M{_point(route[0][0])}{''.join(pieces)}"


def svg(painter: Painter, prefix: str = "") -> str:
    """Return the <svg> element. Every id in it starts with `prefix`."""
    width, height = painter.layout.width, painter.layout.height
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONT}" role="img" xml:space="preserve" '
        f'aria-label="{html.escape(painter.picture.summary)}">'
    )
    return "\n".join([head, *_elements(painter.shapes(), html.escape(prefix)), "</svg>\n"])


def _elements(shapes: Iterable[Shape], prefix: str) -> Iterator[str]:
    for tag, name, attributes, inside, _, _ in shapes:
        given = {"id": name and prefix + name, **attributes, "text": ""}
        start = tag + "".join(f' {key}="{value}"' for key, value in given.items() if value)
        if tag == "g":
            yield f"<{start}>{''.join(_elements(inside, prefix))}</g>"
        elif tag == "text":
            yield f"<{start}>{_content(attributes['text'])}</text>"
        else:
            yield f"<{start}/>"


def _content(text: str) -> str:
    """Return a text as markup. web/frames.js sets its scripts in the same way."""
    markup, before = "", 0
    for at, run in runs(text):
        size = f' font-size="{SCRIPT:.0%}"' * bool(at)
        safe = html.escape(run, quote=False)
        markup += (
            f'<tspan dy="{_DROP[at] - _DROP[before]}"{size}>{safe}</tspan>'
            if at or before
            else safe
        )
        before = at
    return markup
