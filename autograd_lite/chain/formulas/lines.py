"""Breaking written formulas into lines, at the places that their trees allow."""

import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache


class Written(str):
    """Text that remembers the parts that it was joined from, and how wide it prints.

    A line may break inside any part, and also between the parts if `is_breakable`.
    """

    width: float
    parts: Sequence[str] = ()
    is_breakable = False
    height = 0  # for LaTeX: 1 if it holds a built-up fraction, and 2 if a matrix
    ends_raised = False  # for LaTeX, which lets no superscript follow another at once


def measured(text: str, width: float, height: int = 0) -> Written:
    written = Written(text)
    written.width, written.height = width, height
    return written


@lru_cache(maxsize=4096)
def text_width(text: str) -> int:
    """Return the columns that a terminal needs: none for an accent, two for a Chinese character."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


def width(text: str) -> float:
    return text.width if isinstance(text, Written) else text_width(text)


def height(text: str) -> int:
    return text.height if isinstance(text, Written) else 0


def pieces(text: str, widest: float) -> list[list[str]]:
    """Cut `text` at its outermost breaks, and further only where a part is wider than `widest`.

    Each piece is a list of parts that must stay on one line.
    """
    if not (isinstance(text, Written) and text.parts):
        return [[text]]
    found: list[list[str]] = []
    for part in text.parts:
        first, *others = pieces(part, widest) if width(part) > widest else [[part]]
        if found and not text.is_breakable:
            first = found.pop() + first
        found += [first, *others]
    return found


def runs(widths: Iterable[float], room: float) -> list[slice]:
    """Return the runs of neighbours that fit in `room` together."""
    found: list[slice] = []
    used = 0.0
    for place, size in enumerate(widths):
        if found and used + size <= room:
            found[-1], used = slice(found[-1].start, place + 1), used + size
        else:
            found.append(slice(place, place + 1))
            used = size
    return found


def wrapped(
    text: str, room: float, join: Callable[[Iterable[str]], str] = "".join
) -> Iterator[str]:
    """Yield the lines of a written formula. A line that goes on starts with its sign."""
    cut = pieces(text, 0.6 * room) if width(text) > room else [[text]]
    for run in runs((sum(map(width, piece)) for piece in cut), room):
        yield join(part for piece in cut[run] for part in piece)


def broken(text: str, room: int, indent: str = "") -> list[str]:
    """Return the lines of running text. A sign stays with what follows it."""
    glued = re.sub(r"(?<= [=+−·×⊙]) ", "\0", text)
    lines = textwrap.wrap(
        glued, room, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines] or [""]


def terminal_width() -> int:
    """Return the terminal's columns. A file, a pipe or a notebook has no limit."""
    is_terminal = hasattr(sys.stdout, "isatty") and sys.stdout.isatty()
    return shutil.get_terminal_size().columns if is_terminal else sys.maxsize
