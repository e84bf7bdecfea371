"""The DOT source of a graph: a box for each node, and on each link a label with its derivative."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import graphviz

from ..chain import reasons
from ..chain.graph import Graph, Link
from ..chain.notation import Notation
from ..chain.paths import counted
from ..chain.terms import Symbol
from ..core.backward import Flow
from ..core.errors import first_nans
from ..core.value import Value
from .markup import FONT, cell, slot, table, text
from .themes import Theme

LinkId = tuple[Value, int]  # a link's node and position
_COMPASS = {"L": "w", "R": "e", "T": "n", "B": "s"}
_BLANK = "___"


def link_id(link: Link) -> LinkId:
    return link.node, link.position


@dataclass
class Scene:
    """What a picture shows this time. Its layout does not depend on this."""

    grads: Mapping[Value, str]  # a node that is missing has no gradient yet
    caption: Sequence[str]
    lit: Collection[LinkId] = ()
    dead: Collection[LinkId] = ()  # no gradient flows here
    undefined: Collection[LinkId] = ()
    number: int = 0  # of the step that it shows
    blank: bool = False


@dataclass
class Picture:
    graph: Graph
    nodes: Collection[Value]
    params: Collection[Value]
    rankdir: str
    write: Notation
    theme: Theme
    # All the texts that any scene will put in a node's gradient, and in the caption.
    grad_room: Mapping[Value, Sequence[str]] = field(default_factory=dict)
    caption_room: Sequence[Sequence[str]] = ()

    def __post_init__(self) -> None:
        self.ids = {n: f"n{i}" for i, n in enumerate(self.graph.nodes) if n in self.nodes}
        self.links = [
            link for node in self.ids for link in self._in_reading_order(node)
            if link.source in self.ids
        ]  # fmt: skip
        self._uses = Counter(link.source for link in self.links)
        self._fan_in = Counter(link.node for link in self.links)

    def _in_reading_order(self, node: Value) -> list[Link]:
        place = {source: i for i, source in enumerate(dict.fromkeys(self.graph.sources(node)))}
        return sorted(self.graph.links[node], key=lambda link: place[link.source])

    def label_id(self, link: Link) -> str:
        return f"{self.ids[link.node]}_{link.position}"

    def summary(self) -> str:
        size = f"{counted(len(self.ids), 'node')}, {counted(len(self.links), 'edge')}"
        return f"{self.graph.name(self.graph.root)}: {size}"

    def dot(self, scene: Scene) -> str:
        theme = self.theme
        tail, head = (_COMPASS[side] for side in reversed(self.rankdir))
        dot = graphviz.Digraph()
        dot.attr(rankdir=self.rankdir, nodesep="0.22", ranksep="0.4", pad="0.2")
        dot.attr(nslimit="8")  # straightening many long edges could otherwise take minutes
        dot.attr(bgcolor=theme.background, fontname=FONT, fontsize="11", fontcolor=theme.muted)
        dot.attr(label=self._caption(scene), tooltip=" ")
        dot.attr("node", shape="plain", fontname=FONT, fontsize="12", fontcolor=theme.text)
        dot.attr("edge", arrowsize="0.7", color=theme.edge, penwidth="1.4", tailport=tail)
        for node, name in self.ids.items():
            # Inputs keep the formula's order, unless one is shared and that would cross edges.
            free = any(self._uses[link.source] > 1 for link in self.graph.links[node])
            dot.node(name, self._box(node, scene), id=name, ordering=None if free else "in")
        for link in self.links:
            name = self.label_id(link)
            ink, label_style, line = self._style(link, scene)
            dot.node(name, self._label(link, scene, ink), id=name, fontcolor=ink, **label_style)
            # Heavy edges are kept straight: a label stays beside the node that only it leaves.
            only_use, only_input = self._uses[link.source] == 1, self._fan_in[link.node] == 1
            into = {"arrowhead": "none", "headport": head, "weight": "4" if only_use else "1"}
            out = {"weight": "8" if only_input else "1"}
            out["minlen"] = "2" if self._fan_in[link.node] > 3 else "1"
            dot.edge(self.ids[link.source], name, id=f"{name}_in", **into, **line)
            dot.edge(name, self.ids[link.node], id=f"{name}_out", **out, **line)
        return str(dot.source)

    def _style(self, link: Link, scene: Scene) -> tuple[str, dict[str, str], dict[str, str]]:
        """A link's text colour, the attributes of its label, and those of its lines."""
        theme, key = self.theme, link_id(link)
        ink, border, fill = theme.text, theme.label_border, theme.background
        line = {}
        if key in scene.dead:
            ink, line = theme.muted, {"color": theme.faint_edge, "style": "dashed"}
        if key in scene.undefined:
            ink = border = line["color"] = theme.undefined
        if key in scene.lit:
            border = line["color"] = theme.highlight
            fill = theme.highlight_fill
        label = {"shape": "box", "style": "rounded,filled", "color": border, "fillcolor": fill}
        return ink, label | {"margin": "0.08,0.03", "width": "0", "height": "0"}, line

    def _box(self, node: Value, scene: Scene) -> str:
        graph, theme, write = self.graph, self.theme, self.write
        if node is graph.root:
            border, fill = theme.root_border, theme.root_fill
        elif node in self.params:
            border, fill = theme.parameter_border, theme.parameter_fill
        elif node.op is None:
            border, fill = theme.input_border, theme.background
        else:
            border, fill = theme.edge, theme.step_fill

        title, *definition = self._heading(node)
        rows = [cell(text(f"{title} ", bold=True, size=14), colspan=2, width=80, bgcolor=fill)]
        if definition:
            lines = "<br/>".join(text(f" {line} ") for line in definition)
            rows.append(cell(lines, colspan=2, bgcolor=fill))

        value = write.number(node.number)
        grad = _BLANK if scene.blank else scene.grads.get(node, "?")
        room = [f"{text} " for text in (value, _BLANK, *self.grad_room[node])]
        ink = {"0": theme.muted, "?": theme.muted, "NaN": theme.undefined}.get(grad, theme.gradient)
        derivative = graph.gradient_name(node, write)
        for name, name_ink, answer in (
            ("value", None, text(_BLANK if scene.blank and node.op else value)),
            (derivative, ink, text(grad, ink, bold=not scene.blank)),
        ):
            left = cell(text(f"{name} ", name_ink), align="left")
            rows.append(left + slot(answer, room, align="right"))
        return table(rows, border=1, color=border, bgcolor=theme.background)

    def _heading(self, node: Value) -> list[str]:
        """The name, with the definition beside it if that is short and below it otherwise."""
        name = str(self.graph.name(node))
        if node.op is None:
            return [name]
        first, *rest = self.write.summands(self.graph.definition(node))
        whole = " ".join([name, "=", first, *rest])
        if len(whole) <= 14:
            return [whole]
        lines = [f"= {first}"]
        for summand in rest:
            if len(lines[-1]) + len(summand) < 18:
                lines[-1] += f" {summand}"
            else:
                lines.append(summand)
        return [name, *(piece for line in lines for piece in _wrapped(line))]

    def _label(self, link: Link, scene: Scene, ink: str) -> str:
        above, below = (
            f"∂{self.write.tight(Symbol(self.graph.name(node)))}"
            for node in (link.node, link.source)
        )
        if self.graph.is_twin(link):
            below += f" (input {link.position + 1})"
        sides = [f"= {side}" for side in reasons.equation(self.graph, link, self.write)[1:]]
        whole = " ".join(sides)
        lines = [whole] if len(whole) <= 30 else [p for side in sides for p in _wrapped(side)]
        shown = [f"= {_BLANK}"] if scene.blank else lines
        answer = "".join(f'{text(f" {line}")}<br align="left"/>' for line in shown)
        room = [*lines, f"= {_BLANK}"]
        numerator = cell(text(above), border=1, sides="B", color=ink)
        rows = [
            numerator + slot(answer, room, len(lines), rowspan=2, align="left"),
            cell(text(below)),
        ]
        return table(rows, padding=1)

    def _caption(self, scene: Scene) -> str:
        room = [line for caption in self.caption_room for line in caption]
        emphasis = (
            (self.theme.text, False, 12) if scene.number else ()
        )  # a step's sums are its point
        lines = "<br/>".join(text(line, *emphasis) for line in ["", *scene.caption])
        return table([slot(lines, room, 1 + max(map(len, self.caption_room)))], padding=0)


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, 34, break_long_words=False, break_on_hyphens=False)


def usual_params(nodes: Collection[Value]) -> set[Value]:
    """The leaves named like weights and biases or, if there are none, all the leaves."""
    leaves = {node for node in nodes if node.op is None}
    named = {leaf for leaf in leaves if re.match(r"[wWbθβ](?![^\W\d_])", str(leaf.label))}
    return named if any(str(leaf.label)[0] != "b" for leaf in named) else leaves


def dead_and_undefined(flows: Sequence[Flow]) -> tuple[set[LinkId], set[LinkId]]:
    """The links that carry no gradient, and those where a NaN arises."""
    dead = {link_id(flow.edge) for flow in flows if flow.contribution == 0}
    return dead, {link_id(flow.edge) for flow in first_nans(flows).values()}
