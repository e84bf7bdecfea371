"""The chain rule in vector form: a product of Jacobians, from one group of nodes to the next."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ...chain.derivations.derivation import Section
from ...chain.formulas.matrices import from_list
from ...chain.formulas.names import Name
from ...chain.formulas.notation import Notation, shortened
from ...chain.formulas.terms import (
    Derivative,
    Equation,
    Infix,
    Literal,
    Number,
    Phrase,
    Symbol,
    evaluate,
)
from ...chain.graph import reasons
from ...chain.graph.graph import Graph
from ...core.support.groups import group_of
from ...core.support.steps import steps
from ...core.value import Value
from .document import Block, Document, Table

Stage = Sequence[Value]  # nodes that every path meets once


class Jacobian(NamedTuple):
    """∂outer/∂inner. `values[i][j]` belongs to `rows[i]` and `columns[j]`."""

    outer: Stage
    inner: Stage
    rows: Stage
    columns: Stage
    values: list[list[float]]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def transposed(self) -> "Jacobian":
        values = [list(column) for column in zip(*self.values, strict=True)]
        return self._replace(rows=self.columns, columns=self.rows, values=values)


def _jacobian(graph: Graph, outer: Stage, inner: Stage) -> Jacobian:
    """Run a backward pass from each outer node, which stops at the inner ones."""
    ends = set(inner)
    oldest = min(node.order for node in inner)
    rows = []
    for start in outer:
        grads = {start: 1.0}
        nodes = (n for n in reversed(start.ancestry(oldest)) if n in graph.links and n not in ends)
        for _ in steps(nodes, grads, graph.links.__getitem__):
            pass
        rows.append([grads.get(node, 0.0) for node in inner])
    return Jacobian(outer, inner, outer, inner, rows)


def _check_cuts(graph: Graph, groups: Sequence[Stage]) -> None:
    """Raise unless each path from the first group to the root meets each group once, in order."""

    def called(number: int) -> str:
        names = ", ".join(str(graph.name(node)) for node in groups[number])
        return f"group {number} of through= ([{names}])" if number else f"wrt ([{names}])"

    numbers: dict[Value, list[int]] = {}
    for number, group in enumerate(groups):
        strangers = number and not set(group) <= graph.links.keys()
        if not group or len(set(group)) < len(group) or strangers:
            raise ValueError(f"The {called(number)} must list nodes of this graph, each once.")
        for node in group:
            numbers.setdefault(node, []).append(number)
    met: dict[Value, set[int]] = {}  # for each box, how many groups the paths into it have met
    for node, links in graph.links.items():
        own = numbers.get(node, [])
        met[node] = {count for link in links for count in met[link.source]} | {0}.intersection(own)
        for number in own:
            if any(count > number for count in met[node]):
                raise ValueError(
                    f"A path meets {called(number)} twice, so it would count twice. In wrt and in "
                    "each group of through=, no node may depend on another."
                )
            if any(count < number for count in met[node]):
                raise _uncut(called(min(met[node])))
            met[node] = {count + 1 for count in met[node]}
    if min(met[graph.root], default=len(groups)) < len(groups):
        raise _uncut(called(min(met[graph.root])))


def _uncut(group: str) -> ValueError:
    return ValueError(
        f"The {group} does not cut every path: one goes round it. Add the missing node, and list "
        "the groups from inner to outer."
    )


class VectorForm(Document):
    """`.factors` are the Jacobians in the order they multiply, and `.product` is the result."""

    most_shown = 16

    def __init__(self, graph: Graph, groups: Sequence[Stage], layout: str, digits: int) -> None:
        self._graph, self._layout = graph, layout
        _check_cuts(graph, groups)
        wrt, root = groups[0], [graph.root]
        ends_at_root = len(groups) > 1 and set(groups[-1]) == {graph.root}
        stages = groups if ends_at_root else [*groups, root]
        self.factors = [_jacobian(graph, b, a) for a, b in itertools.pairwise(stages)][::-1]
        self.product = Jacobian(root, wrt, root, wrt, [[graph.grads.get(x, 0.0) for x in wrt]])
        if layout == "denominator":
            self.factors = [factor.transposed() for factor in reversed(self.factors)]
            self.product = self.product.transposed()
        stems = list(map(self._stem, stages))
        self._names = {
            id(group): stem if stem and stems.count(stem) == 1 else self._listing(group)
            for group, stem in zip(stages, stems, strict=True)
        }
        self._names[id(root)] = graph.name(graph.root)
        self._warnings = reasons.warnings(graph)
        symbols = tuple(map(self._symbol, self.factors))
        numbers = tuple(Literal(evaluate(symbol)) for symbol in symbols)
        product = self._symbol(self.product)
        self._chain = Equation([product, Infix("@", symbols)])
        sides = [*self._chain.sides, Infix("@", numbers), Literal(evaluate(product))]
        super().__init__([Section("", [Equation(sides)]), *self._warnings], digits)

    def _stem(self, group: Stage) -> Name | None:
        """Return the label of a whole vector, or z₂ for z₂,₁ and z₂,₂ if that is unambiguous."""
        names = [self._graph.name(node) for node in group]
        if len(names) == 1:
            return names[0]
        vector = group_of(group[0])
        if vector and [getattr(x, "place", None) for x in group] == [
            (vector, k) for k in range(len(group))
        ]:
            is_whole = math.prod(vector.shape) == len(group)
            return self._graph.names.of_group(vector) if is_whole else None
        stems = {
            name._replace(
                subscript=name.subscript.rpartition(",")[0] if "," in name.subscript else ""
            )
            for name in names
        }
        is_free = len(stems) == 1 and not vector and stems.isdisjoint(self._graph.names.taken)
        return stems.pop() if is_free else None

    def _listing(self, group: Stage) -> Name:
        names = (str(self._graph.name(x)) if x is not None else "…" for x in shortened(group))
        return Name(", ".join(names))

    def _symbol(self, jacobian: Jacobian) -> Derivative:
        outer, inner = (Symbol(self._names[id(x)]) for x in (jacobian.outer, jacobian.inner))
        numbers = from_list(jacobian.shape, [x for row in jacobian.values for x in row])
        return Derivative(outer, inner, numbers)

    def _table(self, jacobian: Jacobian) -> Table:
        symbol = self._graph.symbol
        rows: list[list[Phrase]] = [
            [symbol(node), *map(Number, row)]
            for node, row in zip(jacobian.rows, jacobian.values, strict=True)
        ]
        header: list[Phrase] = [self._symbol(jacobian), *map(symbol, jacobian.columns)]
        return Table(header, rows, digits=self.digits)

    def _in_text(self) -> list[Block]:
        """Tables have room for the names of the rows and the columns."""
        product, *factors = ("({}×{})".format(*j.shape) for j in (self.product, *self.factors))
        return [
            Notation().phrase(self._chain),
            f"Shapes, in {self._layout} layout: {product} = {' · '.join(factors)}",
            *map(self._table, self.factors),
            "Their product:",
            self._table(self.product),
            *self._warnings,
        ]

    _in_markdown = _in_text
