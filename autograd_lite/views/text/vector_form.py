"""The chain rule in vector form: a product of Jacobians, from one group of nodes to the next."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ...chain.derivations.equations import Matrix
from ...chain.derivations.tensors import same_nodes
from ...chain.formulas import latex, typesetting
from ...chain.formulas.names import Name
from ...chain.formulas.notation import Notation, shortened
from ...chain.graph import reasons
from ...chain.graph.graph import Graph
from ...chain.graph.paths import Readable
from ...core.support.groups import group_of
from ...core.support.steps import steps
from ...core.value import Value
from .table import Table, markdown_text

Group = Sequence[Value]
MOST_TYPESET = 16  # rows, and columns, of a Jacobian in LaTeX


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
    oldest = min(node.order for node in inner)
    rows = []
    for start in outer:
        grads = {start: 1.0}
        nodes = (n for n in reversed(start.ancestry(oldest)) if n in graph.links and n not in ends)
        for _ in steps(nodes, grads, graph.links.__getitem__):
            pass
        rows.append([grads.get(node, 0.0) for node in inner])
    return Jacobian(outer, inner, outer, inner, rows)


def _check_cuts(graph: Graph, groups: Sequence[Group]) -> None:
    """Each path from the first group to the root must meet each group once, in order."""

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


class VectorForm(Readable):
    """`.factors` are the Jacobians in the order they multiply, and `.product` is the result."""

    def __init__(self, graph: Graph, groups: Sequence[Group], layout: str, digits: int) -> None:
        self._graph, self._layout, self._write = graph, layout, Notation(digits)
        _check_cuts(graph, groups)
        wrt, root = groups[0], [graph.root]
        stages = groups if same_nodes(groups[-1], root) and len(groups) > 1 else [*groups, root]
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

    def _stem(self, group: Group) -> Name | None:
        """The label of a whole vector, or z₂ for z₂,₁ and z₂,₂ if that can mean nothing else."""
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

    def _listing(self, group: Group) -> Name:
        names = (str(self._graph.name(x)) if x is not None else "…" for x in shortened(group))
        return Name(", ".join(names))

    def _title(self, jacobian: Jacobian, write: Notation) -> str:
        return write.derivative(self._names[id(jacobian.outer)], self._names[id(jacobian.inner)])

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
            numbers = Matrix(*jacobian.shape, lambda i, j: jacobian.values[i][j])
            return typesetting.matrix(numbers.cells(write, MOST_TYPESET))

        title = self._title(self.product, write)
        sides: list[str | list[typesetting.Piece]] = [
            write.wide_dot.join(self._title(factor, write) for factor in self.factors),
            [piece for factor in self.factors for piece in matrix(factor)],
            matrix(self.product),
        ]
        return "\n".join(
            [typesetting.align([(title, sides)]), *map(latex.paragraph, self._warnings)]
        )
