"""What one step covers at each level of detail."""

from collections.abc import Collection
from typing import NamedTuple

from ..core.value import Value
from .graph import Graph

DETAILS = ("edge", "neuron", "layer")


class Unit(NamedTuple):
    """Computed boxes that are stepped through as one, oldest first."""

    nodes: tuple[Value, ...]
    title: str = ""  # of a neuron or a layer


def checked_detail(detail: str) -> str:
    if detail not in DETAILS:
        raise ValueError(f"detail must be 'edge', 'neuron' or 'layer', not {detail!r}.")
    return detail


def units_of(graph: Graph, detail: str, among: Collection[Value]) -> list[Unit]:
    """The units, each after all that feed it."""
    checked_detail(detail)
    return [Unit((node,)) for node in graph.nodes if node.op and node in among]
