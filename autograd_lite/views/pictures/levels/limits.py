"""How large a picture may be, and refusing a graph before any work is spent on it."""

from collections.abc import Collection, Sequence

from ....chain.derivations.derivation import DETAILS
from ....chain.graph.boxes import MOST_OPERATIONS
from ....core import rules
from ....core.support.groups import group_of
from ....core.value import Value

MAX_NODES = 300
EDGES_PER_NODE = 3
GROUPED_PER_NODE = 3000  # edges of the whole graph, for each box that a picture may have


class TooBig(ValueError):
    """A graph past the limit for drawings."""


def too_big(detail: str, max_nodes: int) -> TooBig:
    """Return the error for a graph that is too big at the level `detail` and all finer ones."""
    coarser = " or ".join(f'detail="{level}"' for level in DETAILS[DETAILS.index(detail) + 1 :])
    advice = f"Try {coarser}" if coarser else "No detail= makes it small enough"
    return TooBig(
        f"This graph is too big to draw legibly: the limit is {max_nodes} boxes and "
        f"{EDGES_PER_NODE * max_nodes} arrows, from at most {GROUPED_PER_NODE * max_nodes:,} "
        f"edges. {advice}. You can draw fewer rows of data, or only the paths from one node with "
        "wrt=, label the nodes that matter so that the rest fold into them, mark vectors with "
        "ag.group, or lift the limit with max_nodes=None."
    )


def refuse_early(
    nodes: Sequence[Value], coarsest: str, wrt: Collection[object] | None, limit: int | None
) -> None:
    """Raise `TooBig` at once if no folding or grouping could bring these nodes within the limit."""
    if limit is None:
        return
    if wrt is not None:
        wanted = set(wrt)
        reached: set[Value] = set()
        for node in nodes:
            if node in wanted or node.label in wanted or not reached.isdisjoint(node.inputs):
                reached.add(node)
        nodes = [node for node in nodes if node in reached]
    elif sum(len(node.inputs) for node in nodes) > GROUPED_PER_NODE * limit:
        raise too_big("layer", limit)
    if longest_chain(nodes) > MOST_OPERATIONS * limit:
        raise too_big("layer", limit)
    if coarsest == "edge" and len(nodes) > MOST_OPERATIONS * limit:
        raise too_big("edge", limit)
    if coarsest == "neuron":
        groups = filter(None, map(group_of, nodes))
        if sum(len(group.shape) == 2 for group in groups) > EDGES_PER_NODE * limit:
            raise too_big("neuron", limit)


def longest_chain(nodes: Sequence[Value]) -> int:
    """Return the most operations on any one path. Additions do not count: a sum is one step."""
    depth: dict[Value, int] = {}
    for node in nodes:
        if node.op:
            depth[node] = (node.op is not rules.add) + max(depth.get(x, 0) for x in node.inputs)
    return max(depth.values(), default=0)
