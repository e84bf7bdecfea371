"""Refusing nodes that were computed from the parameters once, and so do not follow them."""

from collections.abc import Iterable, Set
from typing import Any

from ..core.value import Value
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
    return [node for node in computed if not params.isdisjoint(node.ancestry())]


def refuse_derived(model: Any, nodes: Iterable[Value], params: Set[Value]) -> None:
    """`nodes` are older than a step of training that uses them."""
    for node in derived(nodes, params):
        raise StaleNode(Contents(model).paths().get(node, node.label))


def refuse_outdated(model: Any, result: Any, since: int, births: Set[int]) -> None:
    """Raise if the result uses a node born at one of these times, and that is out of date."""
    for output in Contents(result).nodes():
        for node in output.ancestry(since):
            if node.born in births and not _is_current(node, set(model.parameters())):
                raise StaleNode(Contents(model).paths().get(node, node.label))


def _is_current(node: Value, params: Set[Value]) -> bool:
    sources = node.ancestry()
    changed = any(getattr(source, "change", (0,))[0] > node.born for source in sources)
    return not changed and not params.isdisjoint(sources)


def refuse_computed_parameters(model: Any, params: Set[Value]) -> None:
    """A would-be parameter such as `Value(1) * 0.1` is no leaf, so nothing would train it."""
    contents = Contents(model)
    for node in contents.nodes():
        if node.op and params.isdisjoint(node.ancestry()):
            raise ValueError(
                f"{contents.paths()[node]} was computed from other Values, so it is no parameter "
                "and would not be trained. Add .detach() to train it, or keep .data as a constant."
            )
