"""A picture as DOT, for those who want to edit it or have Graphviz lay it out."""

import html
import math

import graphviz

from ...chain.formulas.names import printable
from .paint import Painter
from .picture import Card, Cell, Row

_COMPASS = {"L": "w", "R": "e", "T": "n", "B": "s"}
_ALIGN = {"start": "left", "middle": "center", "end": "right"}


def escaped(text: str) -> str:
    """Text for an HTML-like label. Graphviz reads backslashes even there, and wants no void."""
    safe = html.escape(printable(text), quote=False)
    return safe.replace("\\", "\\\\").replace("]", "&#93;") or " "


def dot_source(painter: Painter) -> str:
    picture, scene, theme = painter.picture, painter.scene, painter.theme
    tail, head = (_COMPASS[side] for side in reversed(picture.rankdir))
    dot = graphviz.Digraph()
    dot.attr(rankdir=picture.rankdir, nodesep="0.22", ranksep="0.4", pad="0.2", nslimit="8")
    dot.attr(bgcolor=theme.background, fontname="Helvetica", fontsize="12", fontcolor=theme.muted)
    dot.attr(label=f"<{'<br/>'.join(map(escaped, ['', *scene.caption]))}>")
    dot.attr("node", shape="plain", fontname="Helvetica", fontsize="12")
    dot.attr("edge", arrowsize="0.7")
    for card in picture.all_cards:
        dot.node(card.id, _table(painter, card))
    for wire in picture.wires:
        line = painter.wire(wire).inside[0].attributes
        style = {"color": line["stroke"], "penwidth": line["stroke-width"]}
        style |= {"style": "dashed"} if line["stroke-dasharray"] else {}
        start = f"{wire.tail.id}:{wire.tail_row.id}z" if wire.tail_row else wire.tail.id
        end = f"{wire.head.id}:{wire.head_row.id}a:{head}" if wire.head_row else wire.head.id
        if wire.label:
            dot.edge(f"{start}:{tail}", f"{wire.label.id}:{head}", arrowhead="none", **style)
            start = wire.label.id
        dot.edge(f"{start}:{tail}", end, **style)
    return str(dot.source)


def _table(painter: Painter, card: Card) -> str:
    frame = painter.frame(card).attributes
    columns = math.lcm(*(len(row.cells) for row in card.rows))
    rows = "".join(f"<tr>{_cells(painter, row, columns)}</tr>" for row in card.rows)
    style = ' style="rounded"' * (card.shape != "card")
    colors = f'color="{frame["stroke"] or frame["fill"]}" bgcolor="{frame["fill"]}"'
    return f'<<table cellborder="0" cellspacing="0" cellpadding="3" {colors}{style}>{rows}</table>>'


def _cells(painter: Painter, row: Row, columns: int) -> str:
    common = f'colspan="{columns // len(row.cells)}"'
    common += f' bgcolor="{getattr(painter.theme, row.fill)}"' if row.fill else ""
    cells = [
        f'<td {common} align="{_ALIGN[cell.align]}">{_content(painter, cell)}</td>'
        for cell in row.cells
    ]
    # A wire lands on a row's first port, and leaves from its last.
    ports = (f'<td port="{row.id}{end}" cellpadding="0"></td>' for end in "az")
    return "".join(cells).join(ports)


def _content(painter: Painter, cell: Cell) -> str:
    hidden = cell in painter.scene.texts
    text = painter.scene.texts.get(cell, cell.text) + "_" * round(cell.blank / 7)
    lines = [escaped(line) for line in (cell.lead + text).split("\n")]
    if cell.fraction:
        lines = [f'<td border="1" sides="B">{lines[0]}</td>', f"<td>{lines[1]}</td>"]
        content = f'<table border="0" cellspacing="0"><tr>{"</tr><tr>".join(lines)}</tr></table>'
    elif cell.heat and not hidden:
        rows = ("".join(_patch(painter, x) for x in row) for row in cell.heat.rows)
        content = f'<table border="0" cellspacing="0"><tr>{"</tr><tr>".join(rows)}</tr></table>'
    else:
        content = "<br/>".join(lines)
        content = f"<b>{content}</b>" if cell.bold else content
    color = getattr(painter.theme, "muted" if hidden else cell.ink)
    return f'<font color="{color}" point-size="{cell.size}">{content}</font>'


def _patch(painter: Painter, x: float) -> str:
    color = painter.theme.positive if x > 0 else painter.theme.negative
    color = f"{color}{round(255 * abs(x)):02x}" if abs(x) <= 1 else painter.theme.undefined
    return f'<td bgcolor="{color}" width="6" height="6"></td>'
