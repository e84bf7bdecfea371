"""Finding the columns of a table by their headings, however those are spelled."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..chain.graph.graph import Graph
from .questions import Question

STUDENT = "student"
STUDENT_HEADINGS = (  # from the surest down
    *(STUDENT, "studentid", "studentnumber", "studentno", "studentname", "name", "yourname"),
    *("fullname", "id", "username", "userid", "user", "login", "email", "emailaddress"),
)


@lru_cache(maxsize=1024)
def bare(heading: str) -> str:
    """Only the letters and digits, in ASCII where that is usual: ∂ŷ/∂θ₁ becomes dyhatdtheta1."""
    text = re.sub(r"\\hat\s*\{?(\w)\}?", r"\1hat", heading).replace("\\partial", "d")
    text = unicodedata.normalize("NFKD", text).lower().replace("∂", "d")
    text = re.sub("[\u0302^](?![0-9({])", "hat", text).replace("\u0304", "bar")
    text = re.sub("[α-ω]", lambda letter: unicodedata.name(letter[0]).split()[-1].lower(), text)
    return "".join(filter(str.isalnum, text)).replace("lamda", "lambda")


class Column(NamedTuple):
    name: str  # as on the sheet
    spellings: Sequence[set[str]]  # bare, from the surest down

    def rank(self, heading: str) -> int | None:
        """How surely the heading means this column: 0 is best."""
        if heading == self.name:
            return 0
        forms = {bare(heading), bare(re.sub(r"\s[(\[].*", "", heading))} - {""}
        return next((i for i, known in enumerate(self.spellings, 1) if forms & known), None)


def column_for(question: Question, graph: Graph) -> Column:
    name, node = question.name(graph), bare(str(graph.name(question.node)))
    if question.kind == "value":
        others = {f"value{node}", f"valueof{node}", f"{node}value"}
        return Column(name, [{node, *others}])
    if question.source is not None:
        source = bare(str(graph.name(question.source)))
        edge = f"d{node}d{source}"
        spellings = {bare(name), edge, f"edge{edge}", f"theedge{edge}", f"edge{node}{source}"}
        return Column(name, [set(), spellings, {node + source, source + node}])
    words = ("grad", "gradof", "gradient", "gradientof", "d", "dj", "djd", "dld", "dlossd")
    others = {f"{node}grad", f"{node}gradient", *(word + node for word in words)}
    return Column(name, [{bare(name)}, others, {node}])


def places_of(columns: Sequence[Column], headings: Sequence[str]) -> list[list[int]]:
    """For each column, the places of the headings that fit it best. There should be one."""
    fits = sorted(
        (rank, place, i)
        for place, heading in enumerate(headings)
        for i, column in enumerate(columns)
        if (rank := column.rank(heading)) is not None
    )
    places: list[list[int]] = [[] for _ in columns]
    best_of_column: dict[int, int] = {}
    best_of_heading: dict[int, int] = {}
    for rank, place, i in fits:
        if best_of_column.get(i, rank) == rank == best_of_heading.get(place, rank):
            best_of_column[i] = best_of_heading[place] = rank
            places[i].append(place)
    return places
