"""What a recording sees that the graph does not show: the numbers that leave it."""

from dataclasses import dataclass, field
from math import nan
from typing import Literal, NamedTuple

from ..core.node import Node
from ..core.support.lines import Scope, Site

How = Literal[".data", "detach()", "int()", "a comparison"]


class Read(NamedTuple):
    """A use of a node's number that makes no edge."""

    node: Node
    how: How
    scope: Scope
    number: int  # of the line
    against: float = nan  # in a comparison with a plain number, that number


class Reentry(NamedTuple):
    """A number that left the graph through `.data`, and came back in as a constant."""

    read: Read
    node: Node
    position: int | None  # among the node's inputs; None if the number became a leaf


@dataclass(eq=False)
class Log:
    variables: dict[str, list[Node]] = field(default_factory=dict)  # the leaves, by their names
    reads: list[Read] = field(default_factory=list)
    reentries: list[Reentry] = field(default_factory=list)


class LoggedSite(Site):
    """A site that leads back to the log of its recording."""

    def __init__(self, scope: Scope, number: int, log: Log) -> None:
        super().__init__(scope, number)
        self.log = log
