"""A stepper's state as a table: the values and gradients that have had their turn."""

import itertools
from collections.abc import Iterator, Mapping
from functools import cache

from ...chain.derivations.steps import Stream
from ...chain.formulas.matrices import Matrix
from ...chain.formulas.terms import Derivative, Phrase, literal
from ...chain.graph import equations, reasons
from ...chain.graph.paths import counted
from ...chain.network.tensor import Tensor
from ...core.value import Value
from .document import Table

MOST_ENTRIES = 4  # of a vector in a cell


def heading(stream: Stream, position: int) -> str:
    graph = stream.graph
    root, noun = graph.name(graph.root), "edge" if stream.detail == "edge" else "step"
    if position < stream.turn:
        return f"Forward pass to {root}: {position} of {counted(stream.turn, 'step')} done"
    done = f"{position - stream.turn} of {counted(len(stream) - stream.turn, noun)} done"
    return (
        f"Backward pass of {root} = {stream.write.side(equations.value(graph, graph.root))}: {done}"
    )


def table(
    stream: Stream,
    position: int,
    grads: Mapping[Value, float],
    waiting: Mapping[Value, int],
    most: int | None = None,
    entries: int = MOST_ENTRIES,
) -> Table:
    """Return a row for each node, or by layer for each tensor. Past `most`, the latest ones."""
    graph, is_forward = stream.graph, position < stream.turn

    @cache
    def tensor_of(node: Value) -> Tensor:
        if stream.level:
            return stream.level.partition.of[node]
        return Tensor(graph, graph.name(node), [node], (1, 1))

    def row(tensor: Tensor) -> list[Phrase]:
        nodes = tensor.boxes
        value = (
            equations.value(graph, nodes[0]) if tensor.is_lone else _cell(tensor.values, entries)
        )
        if is_forward:
            return [tensor.symbol, value]
        name = Derivative(graph.symbol(graph.root), tensor.symbol)
        so_far = _cell(tensor.by_node(lambda node: grads.get(node, 0.0)), entries)
        is_partial = any(waiting[node] or node not in stream.nodes for node in nodes)
        return [tensor.symbol, value, name, so_far, "partial" if is_partial else "complete"]

    latest: dict[Tensor, None] = {}
    for tensor in map(tensor_of, _latest_first(stream, position)):
        latest[tensor] = None
        if most is not None and len(latest) > most:
            break
    header = ["node", "value", *["gradient", "so far", "state"] * (not is_forward)]
    shown = list(itertools.islice(latest, most))
    order = sorted(shown, key=lambda tensor: tensor.boxes[-1].order, reverse=not is_forward)
    gap = [["…", *[""] * (len(header) - 1)]] * (len(shown) < len(latest))
    note = "Done, and every .grad is unchanged. Use .back() or .reset() to go again."
    if position < len(stream):
        note = f"Next, .step() goes {stream[position].route}."
    notes = [note, *reasons.warnings(graph)]
    return Table(header, [*gap, *map(row, order)], notes, stream.write.digits, entries)


def _latest_first(stream: Stream, position: int) -> Iterator[Value]:
    """Yield, going forward, the nodes whose values are known. Going back, those with a gradient."""
    if position < stream.turn:
        for index in reversed(range(position)):
            yield from stream[index].unit.nodes
        yield from (node for node in stream.graph.nodes if not node.op and node in stream.nodes)
    else:
        for index in reversed(range(stream.turn, position)):
            yield from stream[index].results()
        yield stream.graph.root


def _cell(matrix: Matrix, entries: int) -> Phrase:
    if matrix.size <= entries or 1 in matrix.shape:
        return literal(matrix)
    return f"{matrix.rows}×{matrix.columns} numbers"
