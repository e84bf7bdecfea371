"""The chain rule in vector form: a product of Jacobians, from one group of nodes to the next."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ..chain import latex, reasons, typesetting
from ..chain.graph import Graph
from ..chain.names import Name
from ..chain.notation import Notation
from ..chain.paths import Readable
from ..core.backward import steps
from ..core.value import Value
from .table import Table, markdown_text

Group = Sequence[Value]


class Jacobian(NamedTuple):
    """∂outer/∂inner. `values[i][j]` belongs to `rows[i]` and `columns[j]`."""

    outer: Group
    inner: Group
    rows: Group
    columns: Group
    values: list[list[float]]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def transposed(self) -> "Jacobian":
        values = [list(column) for column in zip(*self.values, strict=True)]
        return self._replace(rows=self.columns, columns=self.rows, values=values)


def _jacobian(graph: Graph, outer: Group, inner: Group) -> Jacobian:
    """A backward pass from each outer node, which stops at the inner ones."""
    ends = set(inner)
    oldest = min(node.born for node in inner)
    rows = []
    for start in outer:
        grads = {start: 1.0}
        nodes = (n for n in reversed(start.ancestry(oldest)) if n in graph.links and n not in ends)
        for _ in steps(nodes, grads, graph.links.__getitem__):
            pass
        rows.append([grads.get(node, 0.0) for node in inner])
    return Jacobian(outer, inner, outer, inner, rows)


def _check_cuts(graph: Graph, groups: Sequence[Group]) -> None:
    """Each path from the first group to the root must meet each later group once, in order."""
    for number, (inner, group) in enumerate(itertools.pairwise(groups), 1):
        names = ", ".join(str(graph.name(node)) for node in group)
        members = set(group)
        if not group or len(members) < len(group) or not members <= graph.links.keys():
            raise ValueError(
                f"Group {number} of through= ([{names}]) must list nodes of this graph, each once."
            )
        # For each box, how many members the paths into it have met. Inner nodes start afresh.
        met: dict[Value, set[int]] = {node: set() for node in graph.nodes}
        earlier = graph.between(groups[0])
        starts = earlier.intersection(inner)
        for node, links in graph.links.items():
            counts = {0} if node in starts else set().union(*(met[k.source] for k in links))
            met[node] = {min(n + (node in members), 2) for n in counts}
        if 0 in met[graph.root]:
            raise ValueError(
                f"Group {number} of through= ([{names}]) does not cut every path: one goes round "
                "it. Add the missing node, and list the groups from inner to outer."
            )
        if 2 in met[graph.root]:
            raise ValueError(
                f"A path meets group {number} of through= ([{names}]) twice, so it would count "
                "twice. Put a node and one that depends on it in different groups."
            )


class VectorForm(Readable):
    """`.factors` are the Jacobians in the order they multiply, and `.product` is the result."""

    def __init__(self, graph: Graph, groups: Sequence[Group], layout: str, digits: int) -> None:
        self._graph, self._layout, self._write = graph, layout, Notation(digits)
        _check_cuts(graph, groups)
        wrt, root = groups[0], [graph.root]
        stages = groups if groups[-1] == root and len(groups) > 1 else [*groups, root]
        self.factors = [_jacobian(graph, b, a) for a, b in itertools.pairwise(stages)][::-1]
        self.product = Jacobian(root, wrt, root, wrt, [[graph.grads.get(x, 0.0) for x in wrt]])
        if layout == "denominator":
            self.factors = [factor.transposed() for factor in reversed(self.factors)]
            self.product = self.product.transposed()
        self._warnings = list(filter(None, [reasons.changed_leaves(graph)]))

    def _group_name(self, group: Group) -> Name:
        """z₂ for z₂,₁ and z₂,₂. Where the names share no stem, a list of them."""
        names = [self._graph.name(node) for node in group]
        if len(names) == 1:
            return names[0]
        stems = {
            Name(
                n.base,
                n.subscript.rpartition(",")[0] if "," in n.subscript else n.subscript[:-1],
                n.repeat,
            )
            for n in names
        }
        return stems.pop() if len(stems) == 1 else Name(", ".join(map(str, names)))

    def _title(self, jacobian: Jacobian, write: Notation) -> str:
        return write.derivative(self._group_name(jacobian.outer), self._group_name(jacobian.inner))

    def _equation(self, write: Notation) -> str:
        factors = write.wide_dot.join(self._title(factor, write) for factor in self.factors)
        return f"{self._title(self.product, write)} = {factors}"

    def _shapes(self) -> str:
        product, *factors = ("({}×{})".format(*j.shape) for j in (self.product, *self.factors))
        return f"Shapes, in {self._layout} layout: {product} = {' · '.join(factors)}"

    def _tables(self) -> list[Table]:
        name, write = self._graph.name, self._write
        return [
            Table(
                [self._title(jacobian, write), *(str(name(node)) for node in jacobian.columns)],
                [
                    [str(name(node)), *map(write.number, row)]
                    for node, row in zip(jacobian.rows, jacobian.values, strict=True)
                ],
            )
            for jacobian in (*self.factors, self.product)
        ]

    def __repr__(self) -> str:
        *factors, product = map(repr, self._tables())
        heading = f"{self._equation(self._write)}\n{self._shapes()}"
        return "\n\n".join([heading, *factors, f"Their product:\n{product}", *self._warnings])

    def markdown(self) -> str:
        *factors, product = (table.markdown() for table in self._tables())
        heading = map(markdown_text, [self._equation(self._write), self._shapes()])
        warnings = map(markdown_text, self._warnings)
        return "\n\n".join([*heading, *factors, "Their product:", product, *warnings])

    def latex(self) -> str:
        """An `align*` block for a document that loads amsmath."""
        write = latex.Latex(self._write.digits)

        def matrix(jacobian: Jacobian) -> list[typesetting.Piece]:
            return typesetting.matrix([list(map(write.number, row)) for row in jacobian.values])

        title = self._title(self.product, write)
        sides: list[str | list[typesetting.Piece]] = [
            write.wide_dot.join(self._title(factor, write) for factor in self.factors),
            [piece for factor in self.factors for piece in matrix(factor)],
            matrix(self.product),
        ]
        return "\n".join(
            [typesetting.align([(title, sides)]), *map(latex.paragraph, self._warnings)]
        )
