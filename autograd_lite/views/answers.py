"""`check_answers`: find the first wrong number in a backward pass done by hand, and say why."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from ..chain import reasons
from ..chain.graph import Graph, Link, NodeOrLabel
from ..chain.notation import Notation
from ..chain.paths import Readable, counted
from ..core.backward import steps
from ..core.errors import located
from ..core.operation import is_number
from ..core.value import Value
from . import slips
from .explanation import Explanation
from .slips import Slip

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_ROUNDING = 1e-12  # below this, as for sin π, a plain 0 is right too
MOST_CAUSES = 4


class Answer(NamedTuple):
    text: str
    number: float
    half_digit: float

    def matches(self, right: float) -> bool:
        if not (math.isfinite(right) and math.isfinite(self.number)):
            return str(right) == str(self.number)
        tolerance = max(min(self.half_digit, 0.05 * abs(right)), 1e-4 * abs(right))
        error = abs(self.number - right)
        return error <= tolerance * (1 + 1e-9) or (self.number == 0 and error < _ROUNDING)


def read_answer(typed: Any) -> Answer:
    """A decimal or a fraction, as a student writes it."""
    if not isinstance(typed, str) and not is_number(typed):
        raise TypeError(f'an answer is text such as "-0.5", not {type(typed).__name__}.')
    shown = str(typed).strip()
    text = re.sub(r"\s*([-+/])\s*", r"\1", re.sub("[−–—]", "-", shown))
    if re.fullmatch(r"[-+]?(inf|∞|nan|undefined)", text, re.IGNORECASE):
        return Answer(shown, float(text.lower().replace("∞", "inf").replace("undefined", "nan")), 0)
    if re.fullmatch(_NUMBER, text):
        return Answer(shown, float(text), float(f"0.5e{Decimal(text).as_tuple().exponent}"))
    if (parts := re.fullmatch(f"({_NUMBER})/({_NUMBER})", text)) and float(parts[2]):
        return Answer(shown, float(parts[1]) / float(parts[2]), 0.0)
    hint = "Write a decimal point, not a comma" if "," in text else "Write it like -0.5 or -1/2"
    raise ValueError(f"cannot read {shown!r} as a number. {hint}.")


class Verdict(NamedTuple):
    name: str
    answer: str
    right: float
    ok: bool
    causes: list[str]  # every known slip that gives this answer
    working: str  # how to get the right one

    def diagnosis(self) -> str:
        if not self.causes:
            return "The cause is unknown: no usual slip gives that number."
        if len(self.causes) == 1:
            return f"Likely cause: {self.causes[0]}."
        listing = (f"\n  - {cause}" for cause in self.causes[:MOST_CAUSES])
        return f"The cause is ambiguous. Each of these is possible:{''.join(listing)}"


@dataclass(repr=False)
class Report(Readable):
    """A verdict on each answer, in the order in which one works them out."""

    verdicts: list[Verdict]
    warning: str | None

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        wrong = [verdict for verdict in self.verdicts if not verdict.ok]
        total = len(self.verdicts)
        parts = [f"{total - len(wrong)} of {counted(total, 'answer')} right."]
        for verdict in wrong:
            lead = "First wrong number" if verdict is wrong[0] else "Also wrong"
            claim = f"{verdict.name} is {Notation().number(verdict.right)}, not {verdict.answer}"
            lines = [f"{lead}: {claim}.", verdict.diagnosis(), verdict.working]
            parts.append("\n".join(filter(None, lines)))
        return "\n\n".join(filter(None, [*parts, self.warning]))


def check_answers(
    root: Value,
    values: Mapping[Any, Any] | None = None,
    edges: Mapping[Any, Any] | None = None,
    grads: Mapping[Any, Any] | None = None,
    *,
    fold: bool = True,
) -> Report:
    """Check a worked exercise. Keys are nodes or labels; an edge's key is (node, source).

    An answer is right to half its last digit, but to 5% at worst, and never needs more than 0.01%.
    """
    values, edges, grads = dict(values or {}), dict(edges or {}), dict(grads or {})
    if not (values or edges or grads):
        raise ValueError('There is nothing to check. Pass answers, as in grads={"x": "-4"}.')
    for key in edges:
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError(f"The key of an edge is the pair (node, source), not {key!r}.")
    graph = Graph(root, fold, keep=[*values, *grads, *(node for key in edges for node in key)])
    return Report(list(_Marker(graph, values, edges, grads)), reasons.changed_leaves(graph))


class _Marker:
    """Goes through the answers: values forwards, then edges and gradients from the root back."""

    def __init__(self, graph: Graph, *answers: Mapping[Any, Any]) -> None:
        self.graph, self.write = graph, Notation()
        self.values, self.edges, self.grads = map(self._read, answers)

    def _read(self, answers: Mapping[Any, Any]) -> dict[Any, Answer]:
        found = {}
        for key, typed in answers.items():
            place = self._edge(*key) if isinstance(key, tuple) else self._node(key)
            with located(f"The answer for {key!r}"):
                if place in found:
                    raise ValueError("it is given twice, under two names.")
                found[place] = read_answer(typed)
        return found

    def _node(self, key: NodeOrLabel) -> Value:
        node = self.graph.resolve(key)
        if node not in self.graph.links:
            raise ValueError(f"{node!r} is not in the graph behind the root.")
        return node

    def _links(self, node: Value, source: Value) -> list[Link]:
        return [link for link in self.graph.links[node] if link.source is source]

    def _edge(self, *keys: NodeOrLabel) -> tuple[Value, Value]:
        node, source = map(self._node, keys)
        if not self._links(node, source):
            raise ValueError(
                f"No edge leads from {self.graph.name(source)} to {self.graph.name(node)}. "
                "The key of ∂node/∂source is (node, source), for neighbours in the drawing."
            )
        return node, source

    def __iter__(self) -> Iterator[Verdict]:
        graph = self.graph
        yield from (self._value(node) for node in graph.nodes if node in self.values)
        # The student's own backward pass, which tells a new slip from one carried along.
        theirs = {graph.root: 1.0}
        for node in reversed(graph.nodes):
            if node in self.grads:
                verdict = self._gradient(node, theirs.get(node, 0.0))
                if not verdict.ok:
                    theirs[node] = self.grads[node].number
                yield verdict
            links = {link.source: self._links(node, link.source) for link in graph.links[node]}
            for source, twins in links.items():
                if (node, source) in self.edges:
                    yield (verdict := self._local(twins))
                    if not verdict.ok:
                        number = self.edges[node, source].number
                        links[source] = [twins[0]._replace(local=number, blocked=False)]
            used = [link for twins in links.values() for link in twins]
            list(steps([node], theirs, {node: used}.__getitem__))

    def _value(self, node: Value) -> Verdict:
        graph, write = self.graph, self.write
        name, working = str(graph.name(node)), ""
        if node.op:
            working = (
                f"{name} = {write.formula(graph.definition(node))} = {write.number(node.data)}"
            )
        return _judge(name, self.values[node], node.data, slips.value_slips(node), working)

    def _local(self, links: list[Link]) -> Verdict:
        graph, write, first = self.graph, self.write, links[0]
        answer, right = self.edges[first.node, first.source], sum(link.local for link in links)
        equations = [reasons.equation(graph, link, write) for link in links]
        suspects: Iterable[Slip] = slips.edge_slips(graph, links, write)
        if all(link.blocked for link in links):
            suspects = [Slip(answer.number, reasons.why_blocked(graph, first, write))]
        working = "\n".join(" = ".join(equation) for equation in equations)
        return _judge(f"the edge {equations[0][0]}", answer, right, suspects, working)

    def _gradient(self, node: Value, carried: float) -> Verdict:
        graph, write, answer = self.graph, self.write, self.grads[node]
        name = write.derivative(graph.name(graph.root), graph.name(node))
        right = graph.grads.get(node, 0.0)
        suspects: Iterable[Slip] = slips.gradient_slips(graph, node, write)
        if answer.matches(right):
            return _judge(name, answer, right, [], "")
        if answer.matches(carried):
            return _judge(name, answer, right, [Slip(carried, "an earlier slip, carried on")], "")
        if node not in graph.grads:  # every path is blocked
            suspects = [Slip(answer.number, reasons.why_zero(graph, node, write))]
        return _judge(name, answer, right, suspects, str(Explanation(graph, [node], 8, 4)))


def _judge(
    name: str, answer: Answer, right: float, suspects: Iterable[Slip], working: str
) -> Verdict:
    ok = answer.matches(right)
    causes = [] if ok else [slip.cause for slip in suspects if answer.matches(slip.number)]
    return Verdict(name, answer.text, right, ok, list(dict.fromkeys(causes)), working)
