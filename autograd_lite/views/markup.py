"""Pieces of Graphviz's HTML-like labels."""

import html
import unicodedata
from collections.abc import Iterable, Sequence

from ..chain.names import printable

FONT = "Helvetica,Arial,sans-serif"
LINE_HEIGHT = 15


def text(content: str, color: str | None = None, bold: bool = False, size: int = 0) -> str:
    """Any text, made safe. Graphviz reads backslashes even here, and refuses an empty font."""
    safe = html.escape(printable(content), quote=False).replace("\\", "\\\\")
    safe = safe.replace("]", "&#93;") or " "
    safe = f"<b>{safe}</b>" if bold else safe
    attributes = _attributes({"color": color, "point-size": size})
    return f"<font{attributes}>{safe}</font>" if attributes else safe


def _attributes(attributes: dict[str, object]) -> str:
    return "".join(f' {key}="{value}"' for key, value in attributes.items() if value)


def cell(content: str, **attributes: object) -> str:
    return f"<td{_attributes(attributes)}>{content}</td>"


def table(rows: Iterable[str], border: int = 0, padding: int = 3, **attributes: object) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    spacing = f'border="{border}" cellborder="0" cellspacing="0" cellpadding="{padding}"'
    return f"<<table {spacing}{_attributes(attributes)}>{body}</table>>"


def slot(content: str, room: Sequence[str], lines: int = 1, **attributes: object) -> str:
    """A cell with room for the widest text in `room`, whatever it holds now.

    Answers go in slots, so a worksheet, its key and every frame of a pass get the same layout.
    """
    width = max(map(text_width, room)) + 6
    return cell(
        content, fixedsize="true", width=width, height=LINE_HEIGHT * lines + 6, **attributes
    )


def text_width(content: str) -> int:
    """Roughly, in points at size 12: a little more than Helvetica needs."""
    return round(12 * sum(map(_character_width, content)))


def _character_width(character: str) -> float:
    if character in " .,:;|!'·()[]/fijlrt":
        return 0.34
    if unicodedata.category(character) in ("No", "Lm"):  # subscripts and superscripts
        return 0.42
    if unicodedata.east_asian_width(character) in "WF" or character in "…∞mwMW":
        return 0.92
    return 0.72 if character.isupper() or unicodedata.category(character) == "Sm" else 0.62
