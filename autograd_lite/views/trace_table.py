"""`table`: the trace of a computation, a row for each node."""

from ..chain import latex, reasons, typesetting
from ..chain.graph import Graph, Nodes, listed
from ..chain.names import Name
from ..chain.notation import Notation
from ..core.value import Value
from .table import Table

_ROW = Name("•")  # stands for each row's node in a heading


class TraceTable(Table):
    """Reverse mode's gradients beside forward mode's tangents."""

    def __init__(self, graph: Graph, wrt: list[Value], digits: int) -> None:
        self._graph, self._digits = graph, digits
        self._tangents = {node: graph.tangents(node) for node in wrt}
        notes = list(filter(None, [reasons.changed_leaves(graph)]))
        super().__init__(*self._cells(Notation(digits)), notes)

    def _cells(self, write: Notation) -> tuple[list[str], list[list[str]]]:
        graph = self._graph
        header = [write.words(word) for word in ("node", "formula", "value")]
        header.append(write.words("gradient ") + write.derivative(graph.name(graph.root), _ROW))
        for node in self._tangents:
            header.append(write.words("tangent ") + write.derivative(_ROW, graph.name(node)))
        rows = []
        for node in graph.nodes:
            name, *formula, value = reasons.definition(graph, node, write)
            slopes = (column.get(node, 0.0) for column in (graph.grads, *self._tangents.values()))
            rows.append([name, "".join(formula), value, *map(write.number, slopes)])
        return header, rows

    def latex(self) -> str:
        """`tabular` blocks for a document that loads amsmath."""
        cells = self._cells(latex.Latex(self._digits))
        return "\n".join([typesetting.tabular(*cells), *map(latex.paragraph, self.notes)])


def table(
    root: Value, wrt: Nodes | None = None, *, fold: bool = True, digits: int = 4
) -> TraceTable:
    """Each node's formula, value and gradient and, for each node of `wrt`, its tangent."""
    wanted = [] if wrt is None else listed(wrt)
    graph = Graph(root, fold, keep=wanted)
    nodes = graph.resolve_all(wanted)
    for node in nodes:
        if node not in graph.links:
            raise ValueError(f"{node!r} is not in the graph behind {graph.name(graph.root)}.")
    return TraceTable(graph, nodes, digits)
