"""The p and y in the slopes of softmax and cross-entropy, which need not be nodes of the graph."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..core.operations.softmax import cross_entropy, probability
from ..core.rules import softmax
from ..core.value import Value
from .formula import Formula
from .names import Name, spare
from .terms import ONE, ZERO, Alias, Call, Number, Term, minus, plus, times

if TYPE_CHECKING:
    from .graph import Graph


def takes_logits(node: Value) -> bool:
    """Its inputs are a class, and then the logits."""
    return node.op in (probability, cross_entropy)


def _logits(node: Value) -> Hashable:
    return tuple(x if type(x) is float else (id(x),) for x in node.inputs[1:])


class Classes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._names: dict[Hashable, Name] = {}

    def slopes(self, node: Value, inputs: Sequence[Formula]) -> list[Term]:
        """pⱼ − yⱼ for cross-entropy. For softmax, pᵢ(1 − pᵢ) and −pᵢpⱼ."""
        index, ps = int(inputs[0].value), self._probabilities(node, inputs[1:])
        if node.op is cross_entropy:
            ys = (self._target(node, j, j == index + 1) for j in range(1, len(ps) + 1))
            return [ZERO, *(plus(p, minus(y)) for p, y in zip(ps, ys, strict=True))]
        own = ps[index - 1]
        return [ZERO, *(times(own, plus(ONE, minus(p)) if p is own else minus(p)) for p in ps)]

    def _probabilities(self, node: Value, logits: Sequence[Formula]) -> list[Term]:
        key, terms = _logits(node), tuple(logit.term for logit in logits)
        boxes = self._boxes[key]
        ps: list[Term] = []
        for j, number in enumerate(self.numbers(node), 1):
            if j in boxes:
                ps.append(Alias(self._graph.name(boxes[j]), boxes[j]))
            else:
                meaning = Call("softmax", (Number(j), *terms))
                ps.append(Alias(self._name("p", j, key), None, meaning, number))
        return ps

    def numbers(self, node: Value) -> list[float]:
        """Each class's probability."""
        logits = [x if type(x) is float else self._graph.numbers[x] for x in node.inputs[1:]]
        return softmax(logits)

    def _target(self, node: Value, j: int, is_right: bool) -> Alias:
        return Alias(self._name("y", j, node), None, None, float(is_right))

    def _name(self, letter: str, j: int, owner: Hashable) -> Name:
        if (letter, j, owner) not in self._names:
            row = self._rows.get(owner, 0)
            self._names[letter, j, owner] = spare(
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
