"""Breaking long formulas into lines."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable


def broken(text: str, width: int, indent: str = "") -> list[str]:
    """Lines of this width. A sign goes with what follows it, as in a textbook."""
    glued = re.sub(r"(?<= [=+−·×⊙]) ", "\0", text)
    lines = textwrap.wrap(
        glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines] or [""]


def terminal_width() -> int:
    """A file, a pipe or a notebook has no limit."""
    is_terminal = hasattr(sys.stdout, "isatty") and sys.stdout.isatty()
    return shutil.get_terminal_size().columns if is_terminal else sys.maxsize


def fitted(lines: Iterable[str], indent: int = 4) -> list[str]:
    """These lines, broken where a terminal would cut through a number."""
    width, found = terminal_width(), []
    for line in lines:
        margin = " " * (len(line) - len(line.lstrip()) + indent)
        found += broken(line, width, margin) if len(line) > width else [line]
    return found
