"""What `ag.record` leaves on a node: where in the user's source it was made, and in which turn."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from os.path import basename
from typing import NamedTuple, Protocol, TypeVar

Error = TypeVar("Error", bound=Exception)


class Ordered(Protocol):
    order: int


class Line(NamedTuple):
    """A line of source. Its `text` has no indentation, and is empty if Python kept no source."""

    file: str
    number: int
    text: str
    indentation: str = ""
    origin: str = ""  # where there is no source, what tells two inputs of the REPL apart

    def __str__(self) -> str:
        return f"{basename(self.file)}, line {self.number}" + f": {self.text}" * bool(self.text)


class Scope:
    """A function that was recorded, or the lines that ran in a recorded block."""

    def __init__(self, file: str, name: str, source: Sequence[str], first: int, last: int) -> None:
        """`source` is the whole file, and `name` that of the outermost function around this."""
        self.file, self.name, self.source, self.first, self.last = file, name, source, first, last

    def line(self, number: int) -> Line:
        text = self.source[number - 1].rstrip() if 0 < number <= len(self.source) else ""
        code, origin = text.lstrip(), "" if self.source else self.name
        return Line(self.file, number, code, text[: len(text) - len(code)], origin)


class Site:
    """One operation at one place in the source, and all the nodes that it made there.

    Each time that the place is reached is a turn. An operation on arrays makes many nodes a turn.
    """

    def __init__(self, scope: Scope, number: int) -> None:
        self.scope, self.line = scope, scope.line(number)
        self._orders = array("q")  # the creation order of each node
        self._turn_starts = array("q")  # positions in that list
        self._moment = -1

    def add(self, node: Ordered, moment: int) -> None:
        """Note a new node. Those of one turn have the same `moment`."""
        if moment != self._moment:
            self._turn_starts.append(len(self._orders))
            self._moment = moment
        self._orders.append(node.order)

    @property
    def turns(self) -> int:
        return len(self._turn_starts)

    def turn_of(self, node: Ordered) -> int:
        return bisect_right(self._turn_starts, self._position(node)) - 1

    def when(self, node: Ordered) -> str:
        """Tell a node from the others of this site: " at item 3 of 8 (counting from 0)"."""
        turn = self.turn_of(node)
        start, end, *_ = *self._turn_starts[turn : turn + 2], len(self._orders)
        text = f" in turn {turn} of {self.turns}" * (self.turns > 1)
        text += f" at item {self._position(node) - start} of {end - start}" * (end - start > 1)
        return text and f"{text} (counting from 0)"

    def _position(self, node: Ordered) -> int:
        return bisect_right(self._orders, node.order) - 1


def site_of(node: Ordered) -> Site | None:
    """Where the node was made, or None if that was not recorded."""
    return getattr(node, "site", None)


def with_line(error: Error, node: Ordered) -> Error:
    """End an error's message with the line that made `node`, or mark it as lacking one."""
    if site := site_of(node):
        error.args = (f"{error}\nThe operation ran{site.when(node)} in {site.line}",)
    else:
        vars(error)["lacks_line"] = True
    return error


def lacks_line(error: Exception) -> bool:
    """Whether this error would name a line if its call were recorded."""
    return "lacks_line" in vars(error)


def source_lines(scopes: Iterable[Scope]) -> list[Line]:
    """Every line of these scopes once, file by file, in order."""
    files: dict[tuple[str, str], set[Line]] = {}
    for scope in dict.fromkeys(scopes):
        lines = map(scope.line, range(scope.first, scope.last + 1))
        files.setdefault((scope.file, scope.line(0).origin), set()).update(lines)
    return [line for lines in files.values() for line in sorted(lines)]


def source_of(nodes: Iterable[Ordered]) -> list[Line]:
    """The source of the recorded functions and blocks that made these nodes."""
    return source_lines(site.scope for site in map(site_of, nodes) if site)
