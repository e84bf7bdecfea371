"""`check_answers`: find the first wrong number in a backward pass done by hand, and say why."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple
from unicodedata import normalize

from ..chain import reasons
from ..chain.graph import Graph, Link, NodeOrLabel
from ..chain.notation import Notation
from ..chain.paths import Readable, counted
from ..core.errors import located
from ..core.operation import Operation, is_number
from ..core.value import Value, apply
from ..views.explanation import Explanation
from . import slips
from .slips import Slip

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_ROUNDING = 1e-12  # below this, as for sin π, a plain 0 is right too
MOST_CAUSES = 4
CARRIED = "an earlier slip, carried on"


class Answer(NamedTuple):
    text: str
    number: float
    half_digit: float

    def matches(self, right: float) -> bool:
        if not (math.isfinite(right) and math.isfinite(self.number)):
            return bool(self.text) and str(right) == str(self.number)
        tolerance = max(min(self.half_digit, 0.05 * abs(right)), 1e-4 * abs(right))
        error = abs(self.number - right)
        return error <= tolerance * (1 + 1e-9) or (self.number == 0 and error < _ROUNDING)


def read_answer(typed: Any) -> Answer:
    """A decimal or a fraction, as a student writes it."""
    if typed is None or not str(typed).strip():
        return Answer("", math.nan, 0)
    if not isinstance(typed, str) and not is_number(typed):
        raise TypeError(f'an answer is text such as "-0.5", not {type(typed).__name__}.')
    shown = str(typed).strip()
    text = re.sub("[¼-¾⅐-⅞]", lambda match: " " + normalize("NFKC", match[0]), shown)
    text = re.sub(r"\s*([-+/])\s*", r"\1", re.sub("[−–—]", "-", text).replace("⁄", "/")).strip()
    text = re.sub(r"^\((.*)\)$", r"\1", text)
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
        blank = [verdict.name for verdict in wrong if not verdict.answer]
        carried = [verdict.name for verdict in wrong if verdict.causes == [CARRIED]]
        slips = [verdict for verdict in wrong if verdict.answer and verdict.causes != [CARRIED]]
        total = len(self.verdicts)
        parts = [f"{total - len(wrong)} of {counted(total, 'answer')} right."]
        for verdict in slips:
            lead = "First wrong number" if verdict is slips[0] else "Another slip"
            claim = f"{verdict.name} is {Notation().number(verdict.right)}, not {verdict.answer}"
            parts.append(f"{lead}: {claim}.\n{verdict.diagnosis()}\n{verdict.working}")
        for lead, names in (("Wrong only as a result", carried), ("Left blank", blank)):
            parts += [f"{lead}: {', '.join(names)}."] * bool(names)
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
        """Beside the right numbers go the student's own, to tell a new slip from an old one."""
        twins: dict[Any, Any] = {}  # each node, as the student computed it
        yield from self._forwards(twins)
        yield from self._backwards(twins)

    def _forwards(self, twins: dict[Any, Any]) -> Iterator[Verdict]:
        for node in self.graph.everything:
            twins[node] = _replayed(node, twins)
            if node in self.values:
                yield (verdict := self._value(node, twins[node].number))
                if not verdict.ok and verdict.answer:
                    twins[node].number = self.values[node].number

    def _backwards(self, twins: dict[Any, Any]) -> Iterator[Verdict]:
        graph = self.graph
        replay = Graph(twins[graph.root], bool(graph.folded), map(twins.get, graph.nodes))
        theirs = {graph.root: 1.0}
        for node in reversed(graph.nodes):
            if node in self.grads:
                yield (verdict := self._gradient(node, theirs.get(node, 0.0)))
                if not verdict.ok and verdict.answer:
                    theirs[node] = self.grads[node].number
            slopes: dict[Value, float] = {}
            for link, own in zip(graph.links[node], replay.links[twins[node]], strict=True):
                slopes[link.source] = slopes.get(link.source, 0.0) + own.local
            for source, slope in slopes.items():
                if (node, source) in self.edges:
                    yield (verdict := self._local(self._links(node, source), slope))
                    if not verdict.ok and verdict.answer:
                        slope = self.edges[node, source].number
                theirs[source] = theirs.get(source, 0.0) + theirs[node] * slope

    def _value(self, node: Value, carried: float) -> Verdict:
        graph, answer = self.graph, self.values[node]
        working = " = ".join(reasons.definition(graph, node, self.write))
        suspects = slips.value_slips(graph, node)
        return _judge(str(graph.name(node)), answer, node.number, carried, suspects, working)

    def _local(self, links: list[Link], carried: float) -> Verdict:
        graph, write, first = self.graph, self.write, links[0]
        answer = self.edges[first.node, first.source]
        # For x * x, the number on either edge is right, and so is their sum.
        matching = (link.local for link in links if answer.matches(link.local))
        right = next(matching, sum(link.local for link in links))
        suspects: Iterable[Slip] = slips.edge_slips(graph, links, write)
        if all(link.blocked for link in links):
            suspects = [Slip(answer.number, reasons.why_blocked(graph, first, write))]
        working = "\n".join(" = ".join(reasons.equation(graph, link, write)) for link in links)
        name = write.derivative(graph.name(first.node), graph.name(first.source))
        return _judge(f"the edge {name}", answer, right, carried, suspects, working)

    def _gradient(self, node: Value, carried: float) -> Verdict:
        graph, write, answer = self.graph, self.write, self.grads[node]
        name = graph.gradient_name(node, write)
        right = graph.grads.get(node, 0.0)
        suspects: Iterable[Slip] = slips.gradient_slips(graph, node, write)
        if node not in graph.grads:  # every path is blocked
            suspects = [Slip(answer.number, reasons.why_zero(graph, node, write))]
        working = "" if answer.matches(right) else str(Explanation(graph, [node], 8, 4))
        return _judge(name, answer, right, carried, suspects, working)


def _replayed(node: Value, twins: dict[Any, Any]) -> Value:
    """The node, computed from the student's numbers. Where those are outside its domain, NaN."""
    if node.op is None:
        return Value(node.number, node.label)
    inputs = [twins[x] if isinstance(x, Value) else x for x in node.inputs]
    try:
        twin = apply(node.op, inputs)
    except (ArithmeticError, ValueError):
        twin = apply(
            Operation("", lambda *_: math.nan, lambda *_: [math.nan] * len(inputs)), inputs
        )
    return twin.named(node.label)


def _judge(
    name: str, answer: Answer, right: float, carried: float, suspects: Iterable[Slip], working: str
) -> Verdict:
    """`carried` is what the student's earlier numbers lead to."""
    ok, causes = answer.matches(right), []
    if not ok and answer.matches(carried):
        causes = [CARRIED]
    elif not ok:
        suspects = list(suspects)
        causes = [slip.cause for slip in suspects if answer.matches(slip.number)]
        if not causes and right:  # perhaps a new slip on top of an old one
            scaled = (s for s in suspects if answer.matches(s.number * carried / right))
            causes = [f"{slip.cause}, on top of an earlier slip" for slip in scaled]
    return Verdict(name, answer.text, right, ok, list(dict.fromkeys(causes)), working)
