"""What one step covers at each level of detail."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from ...core.node import creation_order
from ...core.value import Value
from ..graph.graph import Graph
from .by_layer import ByLayer
from .by_neuron import ByNeuron
from .structure import Structure
from .tensors import Tensor, Tensors

DETAILS = ("edge", "neuron", "layer")


class Unit(NamedTuple):
    """Computed boxes that are stepped through as one, oldest first."""

    nodes: tuple[Value, ...]
    title: str = ""  # of a neuron or a layer
    tensors: tuple[Tensor, ...] = ()  # of a layer


def level_of(graph: Graph, detail: str, keep: Iterable[Any]) -> ByNeuron | ByLayer | None:
    """The graph by neurons or by layers, with a box for each node of `keep`. None, by edges."""
    if detail not in DETAILS:
        raise ValueError(f"detail must be 'edge', 'neuron' or 'layer', not {detail!r}.")
    if detail == "edge":
        return None
    structure = Structure(graph, keep)
    return ByNeuron(structure) if detail == "neuron" else ByLayer(Tensors(structure))


def units_of(
    graph: Graph, level: ByNeuron | ByLayer | None, among: Collection[Value]
) -> list[Unit]:
    """The units, each after all that feed it."""
    if level is None:
        return [Unit((node,)) for node in graph.nodes if node.op and node in among]
    if isinstance(level, ByNeuron):
        units = [Unit(tuple(part), level.title(part)) for part in level.parts()]
    else:
        units = [
            Unit(tuple(node for x in part for node in x.nodes), level.title(part), tuple(part))
            for part in level.parts()
        ]
    kept = (
        (unit, sorted(filter(among.__contains__, unit.nodes), key=creation_order)) for unit in units
    )
    return [unit._replace(nodes=tuple(nodes)) for unit, nodes in kept if nodes]
