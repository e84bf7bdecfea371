"""A painted picture in the formats that Graphviz reads or writes: DOT, PNG and PDF.

Both kinds of source pin everything where the layout has it, with Graphviz's `nop2` engine, which
moves nothing. `digraph` has a node for each card and a labelled edge for each wire, to restyle.
`printed` has the SVG's own shapes and texts, so that a PNG or a PDF looks just like it.
"""

import html
import json
from collections.abc import Iterable, Iterator, Sequence

import graphviz

from ...chain.formulas.names import printable
from .measure import Box, runs, text_width, wrapped
from .paint import FONT, OPACITIES, SHADES, Attributes, Painter, Shape, shade_of
from .picture import TEXT_SIZE, Card, Cell
from .run_graphviz import Deadline, run_graphviz

MOST_PIXELS = 16_000  # along one side of a PNG
PROBE_SIZE = 96  # text is measured large, where rounding to pixels does not matter
OVERHANG = 2  # how much wider than its measured width a text may be printed
_ALIGN = {"start": "left", "middle": "center", "end": "right"}
_TABLE = 'border="0" cellpadding="0" cellspacing="0"'

Text = tuple[str, bool]  # and whether it is bold


def escaped(text: str, bold: bool = False) -> str:
    """Return text for an HTML-like label, where Graphviz reads backslashes and wants no void."""
    safe = ""
    for at, run in runs(printable(text)):
        piece = html.escape(run, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
        safe += ("{}", "<sub>{}</sub>", "<sup>{}</sup>")[at].format(piece)
    safe = safe or " "
    return f"<b>{safe}</b>" if bold else safe


def _points(painter: Painter, points: Iterable[complex], comma: str = ",") -> str:
    """Return points in Graphviz's coordinates, where y runs upwards."""
    return " ".join(f"{p.real:.2f}{comma}{painter.layout.height - p.imag:.2f}" for p in points)


def _spline(shape: Shape) -> list[complex]:
    """Return a route as the control points of cubic Bézier curves."""
    points = list(shape.route[0])
    for piece in shape.route[1:]:
        points += [points[-1], *piece, *piece] if len(piece) == 1 else piece
    return points


def _pinned(painter: Painter) -> Attributes:
    """Return the attributes of a graph that has the SVG's size, and is not laid out again."""
    return {
        "layout": "nop2",
        "notranslate": "true",
        "bb": f"0,0,{painter.layout.width},{painter.layout.height}",
        "pad": "0",
        "margin": "0",
        "bgcolor": painter.theme.background,
    }


# ---- DOT


def digraph(painter: Painter) -> graphviz.Digraph:
    """Return the picture as a graph with its real labels, at the SVG's positions."""
    picture, layout, scene, theme = painter
    font = {"fontname": FONT, "fontsize": str(TEXT_SIZE)}
    caption = "<br/>".join(map(escaped, wrapped(scene.caption, layout.caption.width) or [""]))
    graph = graphviz.Digraph(
        graph_attr={**_pinned(painter), **font, "outputorder": "edgesfirst"},
        node_attr={"shape": "plain", **font},
        edge_attr={"arrowsize": "0.8", **font},
    )
    graph.attr(label=f"<{caption}>", lp=_points(painter, [layout.caption.middle]))
    graph.attr(rankdir=picture.rankdir, fontcolor=theme.muted, pad="0.15")
    places = {card: _points(painter, [layout.box(card).middle]) for card in picture.all_cards}
    labels = {wire.label for wire in picture.wires}
    for card in picture.all_cards:
        if card not in labels:
            graph.node(card.id, _table(painter, card), pos=places[card])
    for wire in picture.wires:
        line, *arrow = painter.wire(wire).inside
        tip = "".join(f"e,{_points(painter, shape.route[0][:1])} " for shape in arrow)
        graph.edge(
            wire.tail.id,
            wire.head.id,
            wire.label and _table(painter, wire.label),
            lp=wire.label and places[wire.label],
            pos=tip + _points(painter, _spline(line)),
            color=line.attributes["stroke"],
            penwidth=line.attributes["stroke-width"],
            style="dashed" if line.attributes["stroke-dasharray"] else None,
            arrowhead=None if arrow else "none",
        )
    return graph


def _table(painter: Painter, card: Card) -> str:
    """Return a card as an HTML-like label, with its rows and cells at their measured sizes."""
    border, plan = painter.border(card).attributes, painter.layout.plans[card.id]
    rows = []
    for row, strip in zip(card.rows, plan.strips, strict=True):
        cells, x = "", 1.0  # inside the border
        for cell, slot in zip(row.cells, strip.slots, strict=True):
            size = f'width="{slot.width:.0f}" height="{strip.height:.0f}"'
            cells += f'<td width="{max(slot.x - x, 1):.0f}"></td>'
            cells += f'<td {size} align="{_ALIGN[cell.align]}">{_content(painter, cell)}</td>'
            x = slot.x + slot.width
        cells += f'<td width="{max(plan.width - 1 - x, 1):.0f}"></td>'
        fill = f' bgcolor="{getattr(painter.theme, row.fill)}"' if row.fill else ""
        rows.append(f"<tr><td{fill}><table {_TABLE}><tr>{cells}</tr></table></td></tr>")
    look = f'color="{border["stroke"] or border["fill"]}" bgcolor="{border["fill"]}"'
    look += f' style="rounded" height="{plan.height:.0f}"' * (card.shape != "card")
    return f'<<table cellborder="0" cellpadding="0" cellspacing="0" {look}>{"".join(rows)}</table>>'


def _content(painter: Painter, cell: Cell) -> str:
    hidden = cell in painter.scene.texts
    text = painter.scene.texts.get(cell, cell.text) + "_" * round(cell.blank / 7)
    lines = [escaped(line, cell.bold) for line in (cell.lead + text).split("\n")]
    content, rows = "<br/>".join(lines), []
    if cell.fraction:
        rows = [f'<td border="1" sides="B">{lines[0]}</td>', f"<td>{lines[1]}</td>"]
    elif cell.heat and not hidden:
        size = f'width="{cell.heat.width:.0f}" height="{cell.heat.height:.0f}"'
        shades = [[shade_of(x, cell.heat.scale) for x in row] for row in cell.heat.rows]
        rows = [
            "".join(f'<td bgcolor="{_patch_color(painter, shade)}" {size}></td>' for shade in row)
            for row in shades
        ]
    if rows:
        content = f"<table {_TABLE}><tr>{'</tr><tr>'.join(rows)}</tr></table>"
    color = getattr(painter.theme, "muted" if hidden else cell.ink)
    return f'<font color="{color}" point-size="{cell.size}">{content}</font>'


def _patch_color(painter: Painter, shade: int) -> str:
    color = painter.theme.positive if shade > 0 else painter.theme.negative
    if shade > SHADES:
        return painter.theme.undefined
    return f"{color}{round(255 * OPACITIES[abs(shade)]):02x}"


# ---- PNG and PDF


def printed(painters: Sequence[Painter], format: str, timeout: float | None) -> list[bytes]:
    """Return each picture as a "png" or a "pdf" file. Each may take `timeout` seconds."""
    pages = [[shape for top in each.shapes() for shape in top.walk()] for each in painters]
    texts = {_text_of(s.attributes) for page in pages for s in page if s.attributes.get("text")}
    deadline = Deadline.after(timeout and timeout * len(pages))
    widths = _widths_here(sorted(texts), deadline)
    sources = [_page(*page, widths, format) for page in zip(painters, pages, strict=True)]
    return run_graphviz(sources, format, deadline)


def _text_of(element: Attributes) -> Text:
    return element["text"], bool(element["font-weight"])


def _widths_here(texts: Sequence[Text], deadline: Deadline) -> dict[Text, float]:
    """Return the width of each text in this machine's font, in font sizes."""
    nodes = (f"t{i} [label=<{escaped(*text)}>]" for i, text in enumerate([*texts, ("x", False)]))
    style = f'layout=nop2; node [shape=plain, pos="0,0", fontname="{FONT}", fontsize={PROBE_SIZE}]'
    (answer,) = run_graphviz([f"graph {{ {style}; {'; '.join(nodes)} }}"], "json0", deadline)
    *measured, sample = json.loads(answer, strict=False)["objects"]
    if 72 * float(sample["height"]) < PROBE_SIZE / 2:  # the boxes for missing letters stay small
        raise RuntimeError(
            "This machine has no font, so the text of a PNG or PDF would be empty boxes. Install "
            "one: `apt install fonts-dejavu-core`, `apk add font-dejavu`, `dnf install "
            "dejavu-sans-fonts` or `conda install fonts-conda-forge`. SVG needs none here."
        )
    inches = (float(node["width"]) for node in measured)
    return {text: 72 * width / PROBE_SIZE for text, width in zip(texts, inches, strict=True)}


def _page(painter: Painter, shapes: Sequence[Shape], widths: dict[Text, float], format: str) -> str:
    """Return a graph whose background has the shapes, in xdot's language, with a node per text."""
    drawn = " ".join(operation for shape in shapes for operation in _xdot(painter, shape))
    # Graphviz reads no string longer than 16 kB, but joins strings.
    background = " + ".join(f'"{drawn[i : i + 8000]}"' for i in range(0, len(drawn), 8000))
    longest = max(painter.layout.width, painter.layout.height)
    dpi = min(144, 72 * MOST_PIXELS / longest) if format == "png" else 72
    # A wide font is set smaller throughout, so that few texts need a size of their own.
    measured = sum(text_width(text, 1, bold) for text, bold in widths)
    shrink = min(1.0, measured / (sum(widths.values()) or 1))
    texts = [shape.attributes for shape in shapes if shape.attributes.get("text")]
    statements = [
        *(f'{name}="{value}"' for name, value in _pinned(painter).items()),
        f'dpi={dpi:.2f}; _background={background}; node [shape=plain, fontname="{FONT}"]',
        *(f"t{i} [{_text(painter, t, widths[_text_of(t)], shrink)}]" for i, t in enumerate(texts)),
    ]
    return "graph {\n" + "\n".join(statements) + "\n}\n"


def _text(painter: Painter, element: Attributes, width: float, shrink: float) -> str:
    """Return the attributes of a text's node. The text keeps within its measured width."""
    size, (text, bold) = int(element["font-size"]), _text_of(element)
    printed_size = min(size * shrink, (text_width(text, size, bold) + OVERHANG) / (width or 1))
    to_middle = {"": 0.5, "middle": 0, "end": -0.5}[element["text-anchor"]] * width * printed_size
    middle = complex(float(element["x"]) + to_middle, float(element["y"]) - 0.34 * size)
    font = f'fontsize={printed_size:.2f}, fontcolor="{element["fill"]}"'
    return f'pos="{_points(painter, [middle])}", {font}, label=<{escaped(text, bold)}>'


def _xdot(painter: Painter, shape: Shape) -> Iterator[str]:
    """Yield the operations that draw a shape: polygons (P), filled (b) and open curves (B)."""
    attributes = shape.attributes
    outlines = [_rectangle(box, float(attributes.get("rx", 0))) for box in shape.boxes]
    if shape.route:
        outlines.append(("P" if shape.tag == "polygon" else "B", _spline(shape)))
    if not outlines:
        return
    fill, clear = attributes["fill"], "#ffffff00"
    alpha = f"{round(255 * float(attributes.get('fill-opacity', 1))):02x}"
    for operation, setting in (
        ("c", attributes.get("stroke") or clear),
        ("C", clear if fill == "none" else fill + alpha),
        ("S", "dashed" if attributes.get("stroke-dasharray") else "solid"),
        ("S", f"setlinewidth({attributes.get('stroke-width', 1)})"),
    ):
        yield f"{operation} {len(setting)} -{setting}"
    for operation, points in outlines:
        yield f"{operation} {len(points)} {_points(painter, points, ' ')}"


def _rectangle(box: Box, radius: float) -> tuple[str, list[complex]]:
    at, width, height = complex(box.x, box.y), box.width, box.height
    corners = [at, at + width, at + complex(width, height), at + 1j * height]
    if not radius:
        return "P", corners
    points = [at + 1j * radius]
    for turn, corner in enumerate(corners):
        back, on = radius * 1j ** (turn + 1), radius * 1j**turn
        points += [points[-1], corner + back, corner + back]
        points += [corner + 0.448 * back, corner + 0.448 * on, corner + on]  # a quarter circle
    return "b", [*points, points[-1], points[0], points[0]]
