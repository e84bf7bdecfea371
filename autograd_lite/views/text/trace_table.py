"""`table`: the trace of a computation, a row for each node."""

from functools import partial

from ...chain.formulas.names import Name
from ...chain.formulas.notation import Notation
from ...chain.graph import reasons
from ...chain.graph.graph import Graph, Nodes, listed
from ...core.value import Value
from .table import Cells, MathTable

_ROW = Name("•")  # stands for each row's node in a heading


def _cells(graph: Graph, wrt: list[Value], write: Notation) -> Cells:
    """Reverse mode's gradients beside forward mode's tangents."""
    header = [write.words(word) for word in ("node", "formula", "value")]
    titles = [
        ("gradient", graph.name(graph.root), _ROW),
        *(("tangent", _ROW, graph.name(x)) for x in wrt),
    ]
    header += (
        write.words(word) + write.gap_or_break + write.derivative(of, by) for word, of, by in titles
    )
    columns = [graph.grads, *map(graph.tangents, wrt)]
    rows = []
    for node in graph.nodes:
        name, *formula, value = reasons.definition(graph, node, write)
        slopes = (write.number(column.get(node, 0.0)) for column in columns)
        rows.append([name, "".join(formula), value, *slopes])
    return header, rows


def table(
    root: Value, wrt: Nodes | None = None, *, fold: bool = True, digits: int = 4
) -> MathTable:
    """Each node's formula, value and gradient and, for each node of `wrt`, its tangent."""
    wanted = [] if wrt is None else listed(wrt)
    graph = Graph(root, fold, keep=wanted)
    nodes = graph.resolve_all(wanted)
    for node in nodes:
        if node not in graph.links:
            raise ValueError(f"{node!r} is not in the graph behind {graph.name(graph.root)}.")
    notes = reasons.zeros_and_nans(graph, graph.nodes[::-1], Notation(digits))
    notes += reasons.warnings(graph)
    return MathTable(partial(_cells, graph, nodes), digits, notes)
