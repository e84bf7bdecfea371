"""The formula of each box, and of each link into it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from ...core import rules
from ...core.operations.softmax import cross_entropy, probability, softmax
from ...core.value import Value
from ..formulas import symbolic as formula
from ..formulas.matrices import scalar
from ..formulas.names import Name, claim
from ..formulas.notation import MOST_FACTORS
from ..formulas.symbolic import Formula
from ..formulas.terms import (
    ONE,
    ZERO,
    Alias,
    Call,
    Number,
    Term,
    collect,
    minus,
    plus,
    times,
)
from .boxes import Boxes, Link


def takes_logits(node: Value) -> bool:
    """Whether the node's inputs are a class, and then logits."""
    return node.op in (probability, cross_entropy)


def _logits(node: Value) -> Hashable:
    return tuple(x if type(x) is float else (id(x),) for x in node.inputs[1:])


class Classes:
    """The symbols p and y in the local derivatives of softmax and cross-entropy."""

    def __init__(self, graph: Boxes) -> None:
        self._graph = graph
        self._names: dict[Hashable, Name] = {}

    def formulas(self, node: Value, inputs: Sequence[Formula]) -> list[Term]:
        """pⱼ − yⱼ for cross-entropy. For softmax, pᵢ(1 − pᵢ) and −pᵢpⱼ."""
        index, ps = int(inputs[0].value), self._probabilities(node, inputs[1:])
        if node.op is cross_entropy:
            ys = (self._target(node, j, j == index + 1) for j in range(1, len(ps) + 1))
            return [ZERO, *(plus(p, minus(y)) for p, y in zip(ps, ys, strict=True))]
        own = ps[index - 1]
        return [ZERO, *(times(own, plus(ONE, minus(p)) if p is own else minus(p)) for p in ps)]

    def _probabilities(self, node: Value, logits: Sequence[Formula]) -> list[Term]:
        key = _logits(node)
        boxes = self._boxes[key]
        ps: list[Term] = []
        for j, number in enumerate(self.numbers(node), 1):
            if j in boxes:
                ps.append(Alias(self._graph.name(boxes[j]), boxes[j], number))
            else:
                meaning = formula.apply(probability, [float(j), *logits]).term
                ps.append(Alias(self._name("p", j, key), None, number, meaning))
        return ps

    def numbers(self, node: Value) -> list[float]:
        """Each class's probability."""
        logits = [x if type(x) is float else self._graph.numbers[x] for x in node.inputs[1:]]
        return softmax(logits)

    def _target(self, node: Value, j: int, is_right: bool) -> Alias:
        return Alias(self._name("y", j, node), None, float(is_right))

    def _name(self, letter: str, j: int, owner: Hashable) -> Name:
        if (letter, j, owner) not in self._names:
            row = self._rows.get(owner, 0)
            self._names[letter, j, owner] = claim(
                Name(letter, str(j), row), self._graph.names.taken
            )
        return self._names[letter, j, owner]

    @cached_property
    def _boxes(self) -> dict[Hashable, dict[int, Value]]:
        """For each list of logits, the probabilities that have a box."""
        boxes: dict[Hashable, dict[int, Value]] = {}
        for node in filter(takes_logits, self._graph.everything):
            found = boxes.setdefault(_logits(node), {})
            if node.op is probability and node not in self._graph.folded:
                found[int(node.inputs[0])] = node
        return boxes

    @cached_property
    def _rows(self) -> dict[Hashable, int]:
        """A number for each list of logits and for each loss, where there are several."""
        rows: dict[Hashable, int] = {}
        losses = [node for node in self._graph.everything if node.op is cross_entropy]
        for owners in list(self._boxes), losses:
            rows |= {owner: row for row, owner in enumerate(owners, 1) if len(owners) > 1}
        return rows


DEEPEST = 16  # operations inside operations. A deeper box is f(…), and its derivatives are numbers.


class BoxFormulas:
    """The formulas of a graph's boxes and links. Each is worked out when first asked for."""

    def __init__(self, graph: Boxes) -> None:
        self._graph, self.classes = graph, Classes(graph)
        self._locals: dict[Value, list[Term]] = {}

    def definition(self, box: Value) -> Term:
        """Return what a box computes from the boxes before it."""
        return self._spelled_out(box).term

    def printed(self, box: Value) -> Term:
        """Return the definition without the middle terms of a long dot, which print as "…"."""
        if box.op is rules.dot and len(box.inputs) > 4 * MOST_FACTORS:
            *factors, bias = rules.dot_parts(box.inputs)
            ends = [x for xs in factors for x in (*xs[:MOST_FACTORS], *xs[-MOST_FACTORS:])]
            if all(x in self._graph.links for x in ends):
                return formula.apply(box.op, list(map(self.expression, [*ends, bias]))).term
        return self.definition(box)

    def local(self, link: Link) -> Term:
        """Return the formula for a link's local derivative."""
        if link.node not in self._locals:
            self._locals[link.node] = self._locals_of(link.node)
        return self._locals[link.node][link.position]

    def expression(self, node: Value | float) -> Formula:
        """Return an input as a formula: its name, or the operations folded into it."""
        if not isinstance(node, Value):
            return formula.lift(node)
        if node in self._graph.folded:
            return self._spelled_out(node)
        return Formula(self._graph.symbol(node), self._graph.numbers[node])

    @cached_property
    def _too_deep(self) -> set[Value]:
        folded = self._graph.folded
        depth: dict[Value, float] = {}
        for node in filter(folded.__contains__, self._graph.everything):
            step = 1 / 8 if node.op is rules.add else 1  # a sum is written flat
            depth[node] = step + max(depth.get(x, 0) for x in node.inputs)
        deep = {node for node in depth if depth[node] > DEEPEST}
        return (
            {x for x in self._graph.everything if not deep.isdisjoint(x.inputs)} if deep else deep
        )

    def _spelled_out(self, node: Value) -> Formula:
        assert node.op is not None
        if node in self._too_deep:
            inputs = map(self.expression, dict.fromkeys(self._graph.sources(node)))
            number = self._graph.numbers[node]
            terms = tuple(x.term for x in inputs)
            return Formula(Call("f", terms, lambda *_: scalar(number)), number)
        return formula.apply(node.op, [self.expression(source) for source in node.inputs])

    def _locals_of(self, box: Value) -> list[Term]:
        if box in self._too_deep:
            return [Number(link.local) for link in self._graph.links[box]]
        routes = self._routes(box, ONE)
        if len(self._graph.members(box)) == 1:
            return [term for _, term in routes]
        by_source: dict[Value, list[Term]] = {}
        for source, term in routes:
            by_source.setdefault(source, []).append(term)
        return [collect(by_source[link.source]) for link in self._graph.links[box]]

    def _routes(self, node: Value, outer: Term) -> Iterator[tuple[Value, Term]]:
        """Yield each way out of a box, with the product of the local derivatives along it."""
        assert node.op is not None
        inputs = [self.expression(source) for source in node.inputs]
        if takes_logits(node):
            locals_ = self.classes.formulas(node, inputs)
        else:
            out = formula.apply(node.op, inputs)
            locals_ = formula.partials(node.op, inputs, out) or list(map(Number, node.slopes))
        for source, local in zip(node.inputs, locals_, strict=True):
            if source in self._graph.folded:
                yield from self._routes(source, times(outer, local))
            elif type(source) is not float:
                yield source, times(outer, local)
