"""A stepper's state as a table: the values and gradients that have had their turn."""

import itertools
from collections.abc import Iterator, Mapping

from ...chain.derivations.by_layer import ByLayer
from ...chain.derivations.equations import Matrix, inline
from ...chain.derivations.shares import gradient_name, value
from ...chain.derivations.steps import Stream, route
from ...chain.derivations.tensors import Tensor
from ...chain.formulas.notation import Notation
from ...chain.graph import reasons
from ...chain.graph.paths import counted
from ...core.value import Value
from .table import Cells, MathTable

MOST_ENTRIES = 4  # of a vector in a cell


def heading(stream: Stream, position: int) -> str:
    graph = stream.graph
    root, noun = graph.name(graph.root), "edge" if stream.detail == "edge" else "step"
    if position < stream.turn:
        return f"Forward pass to {root}: {position} of {counted(stream.turn, 'step')} done"
    done = f"{position - stream.turn} of {counted(len(stream) - stream.turn, noun)} done"
    return (
        f"Backward pass of {root} = {reasons.value_text(graph, graph.root, stream.write)}: {done}"
    )


def table(
    stream: Stream,
    position: int,
    grads: Mapping[Value, float],
    waiting: Mapping[Value, int],
    most: int | None = None,
    entries: int = MOST_ENTRIES,
) -> MathTable:
    """A row for each node, or by layer for each vector. Past `most`, the latest ones."""
    graph, level = stream.graph, stream.level
    is_forward = position < stream.turn

    def tensor_of(node: Value) -> Value | Tensor:
        return level.tensors.of[node] if isinstance(level, ByLayer) else node

    def row(item: Value | Tensor, write: Notation) -> list[str]:
        if isinstance(item, Value):
            nodes, name = [item], graph.gradient_name(item, write)
            cells = [write.name(graph.name(item)), reasons.value_text(graph, item, write)]
            so_far = write.number(grads.get(item, 0.0))
        else:
            assert isinstance(level, ByLayer)
            nodes, name = item.nodes, gradient_name(level.tensors, item, write)
            cells = [write.formula(item.symbol), _cell(write, value(level.tensors, item), entries)]
            so_far = _cell(write, item.matrix(lambda node: grads.get(node, 0.0)), entries)
        if is_forward:
            return cells
        is_partial = any(waiting[node] or node not in stream.nodes for node in nodes)
        return [*cells, name, so_far, write.words("partial" if is_partial else "complete")]

    latest: dict[Value | Tensor, None] = {}
    for item in map(tensor_of, _latest_first(stream, position)):
        latest[item] = None
        if most is not None and len(latest) > most:
            break
    header = ["node", "value", *["gradient", "so far", "state"] * (not is_forward)]
    shown = list(itertools.islice(latest, most))
    order = sorted(shown, key=_age, reverse=not is_forward)

    def cells(write: Notation) -> Cells:
        gap = [[write.ellipsis, *[""] * (len(header) - 1)]] * (len(shown) < len(latest))
        return list(map(write.words, header)), gap + [row(item, write) for item in order]

    notes = ["Done. Use .back() or .reset() to go again."]
    if position < len(stream):
        notes = [f"Next, .step() goes {route(stream[position])}."]
    return MathTable(cells, stream.write.digits, [*notes, *reasons.warnings(graph)])


def _latest_first(stream: Stream, position: int) -> Iterator[Value]:
    """Going forward, the nodes whose values are known. Going back, those with a gradient."""
    if position < stream.turn:
        for index in reversed(range(position)):
            yield from stream[index].unit.nodes
        yield from (node for node in stream.graph.nodes if not node.op and node in stream.nodes)
    else:
        for index in reversed(range(stream.turn, position)):
            yield from stream[index].results()
        yield stream.graph.root


def _cell(write: Notation, matrix: Matrix, entries: int) -> str:
    if matrix.size <= entries or 1 in matrix[:2]:
        return inline([matrix], write, entries)
    return write.words(f"{matrix.rows}×{matrix.columns} numbers")


def _age(item: Value | Tensor) -> int:
    return item.order if isinstance(item, Value) else item.nodes[-1].order
