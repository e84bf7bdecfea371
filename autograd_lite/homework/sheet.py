"""A student's page: the picture with a field on each blank, and the same problem in words."""

import hashlib
import re
from collections.abc import Sequence
from html import escape
from string import Template

from ..chain.formulas.notation import Notation
from ..chain.graph import reasons
from ..chain.graph.graph import Graph
from ..views.pages import page, source
from .columns import STUDENT
from .draws import Draw
from .practice import marking_data
from .questions import Question
from .stencil import Stencil
from .tables import as_text
from .typed import LONGEST

TASK = "Fill in the blanks. Write fractions, or work to at least three decimal places."


class Sheets:
    """Makes the pages of one homework."""

    def __init__(self, title: str, headings: Sequence[str], practice: bool) -> None:
        self._title, self._headings, self._practice = title, headings, practice
        self._file_title = " ".join(re.findall(r"\w+", title[:30]))
        self._body = Template(source("sheet.html", __package__))
        self._styles = [source("sheet.css", __package__)]
        scripts = ["sheet.js", *["practice.js"] * practice]
        self._scripts = [source(name, __package__) for name in scripts]

    def page(self, student: str, file_stem: str, draw: Draw, stencil: Stencil) -> str:
        words = _in_words(draw.graph)
        body = self._body.substitute(
            title=escape(self._title),
            student=escape(student),
            task=TASK,
            width=stencil.size[0],
            picture=stencil.svg(draw),
            fields="".join(self._field(i, draw, stencil) for i in range(len(draw.asked))),
            words="".join(f"<li>{escape(line)}</li>" for line in words),
        )
        own = "\n".join([self._title, student, *self._headings, *words, str(self._practice)])
        data = {
            "storageKey": f"autograd-lite-{hashlib.sha256(own.encode()).hexdigest()}",
            "file": f"{self._file_title} {file_stem}.csv".lstrip(),
            "headings": [STUDENT, *map(as_text, self._headings)],
            "student": as_text(student),
            **(marking_data(draw) if self._practice else {}),
        }
        return page(f"{self._title}: {student}", body, data, self._styles, self._scripts)

    def _field(self, i: int, draw: Draw, stencil: Stencil) -> str:
        question, box = draw.asked[i], stencil.blanks[draw.asked[i].name(draw.graph)]
        shares = (100 * x / side for x, side in zip(box, stencil.size * 2, strict=True))
        place = "--x:{:.2f}%;--y:{:.2f}%;--w:{:.2f}%;--h:{:.2f}%".format(*shares)
        name = escape(question.name(draw.graph))
        return (
            f'<label class="field" style="{place}"><span>{name}</span>'
            f'<input id="answer{i}" aria-label="{name}, {escape(_spoken(question, draw.graph))}" '
            f'maxlength="{LONGEST}" autocomplete="off" autocapitalize="off" spellcheck="false" '
            'enterkeyhint="next"></label>'
        )


def _spoken(question: Question, graph: Graph) -> str:
    node = graph.name(question.node)
    if question.source is not None:
        return f"the slope of the edge from {graph.name(question.source)} to {node}"
    if question.kind == "value":
        return "its value"
    return f"the gradient of {graph.name(graph.root)} by {node}"


def _in_words(graph: Graph) -> list[str]:
    """The given numbers, then the definitions, which stop short of their values."""
    nodes, write = sorted(graph.nodes, key=lambda node: node.op is not None), Notation()
    return [" = ".join(reasons.definition(graph, node, write)[:2]) for node in nodes]
