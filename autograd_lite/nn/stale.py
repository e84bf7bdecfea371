"""Refusing nodes that were computed from the parameters once, and so do not follow them."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from ..core.value import Value
from ..transforms.symbolic import history
from .contents import Contents


class StaleNode(TypeError, ValueError):
    """A computation used a node from before the parameters changed."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)

    def __str__(self) -> str:
        return (
            f"The model or the loss uses {self.args[0] or 'a node'}, which was computed from the "
            "parameters earlier, so it does not follow them. Compute it inside __call__ or the "
            "loss. To keep just its number, use .data."
        )


def derived(nodes: Iterable[Value], params: Set[Value]) -> list[Value]:
    """Those of the nodes that were computed from these parameters."""
    computed = [node for node in nodes if node.op and node not in params]
    if not computed:
        return []
    reached = set(params)
    for node in history(computed, 0):  # one search, as they may share a long history
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
    return [node for node in computed if node in reached]


def refuse_derived(model: Any, nodes: Iterable[Value], params: Set[Value]) -> None:
    """`nodes` are older than a step of training that uses them."""
    for node in derived(nodes, params):
        raise StaleNode(Contents(model).paths().get(node, node.label))


def refuse_outdated(model: Any, result: Any, noted: Mapping[int, list[float]]) -> None:
    """Raise if the result uses a node that is out of date. `noted` has `sources` by birth."""
    behind = history(Contents(result).nodes(), min(noted))
    if used := [node for node in behind if node.order in noted]:
        own = set(derived(used, set(model.parameters())))  # a copy has other parameters
        for node in used:
            if node not in own or sources(node) != noted[node.order]:
                raise StaleNode(Contents(model).paths().get(node, node.label))


def sources(node: Value) -> list[float]:
    """The numbers that the leaves behind a node have now."""
    return [leaf.data for leaf in node.ancestry() if leaf.op is None]


def refuse_computed_parameters(model: Any, params: Set[Value]) -> None:
    """A would-be parameter such as `Value(1) * 0.1` is no leaf, so nothing would train it."""
    contents = Contents(model)
    following = {*params, *derived(contents.nodes(), params)}
    for node in contents.nodes():
        if node.op and node not in following:
            raise ValueError(
                f"{contents.paths()[node]} was computed from other Values, so it is no parameter "
                "and would not be trained. Add .detach() to train it, or keep .data as a constant."
            )
