"""`table`: the trace of a computation, a row for each node."""

from ...chain.formulas.names import Name
from ...chain.formulas.notation import Notation
from ...chain.formulas.terms import Derivative, Number, Phrase, Symbol
from ...chain.graph import equations, reasons
from ...chain.graph.graph import Graph, Nodes, listed
from ...core.value import Value
from .document import Table

_ROW = Symbol(Name("•"))  # stands for each row's node in a heading


def table(root: Value, wrt: Nodes | None = None, *, fold: bool = True, digits: int = 4) -> Table:
    """List each node's formula, value and gradient and, for each node of `wrt`, its tangent."""
    wanted = [] if wrt is None else listed(wrt)
    graph = Graph(root, fold, keep=wanted)
    header: list[Phrase] = ["node", "formula", "value"]
    header.append(["gradient ", Derivative(graph.symbol(graph.root), _ROW)])
    columns = [graph.grads]
    for node in graph.resolve_all(wanted):
        if node not in graph.links:
            raise ValueError(f"{node!r} is not in the graph behind {graph.name(graph.root)}.")
        header.append(["tangent ", Derivative(_ROW, graph.symbol(node))])
        columns.append(graph.tangents(node))
    rows: list[list[Phrase]] = []
    for node in graph.nodes:
        name, *formula, value = equations.definition(graph, node).sides
        derivatives = (Number(column.get(node, 0.0)) for column in columns)
        rows.append([name, formula[0] if formula else "", value, *derivatives])
    notes = reasons.zeros_and_nans(graph, graph.nodes[::-1], Notation(digits))
    return Table(header, rows, notes + reasons.warnings(graph), digits)
