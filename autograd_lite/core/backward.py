"""The backward pass: multiply along each path, and add over paths.

A node's gradient is the derivative of the root by that node. Visit the nodes in reverse
topological order. When a node's turn comes, all that use it have had theirs, so its gradient is
complete. Each of its edges then adds `upstream × local` to the gradient of an input.
"""

from collections.abc import Iterable, Sequence
from math import isnan

from .node import Node, is_blocked, topological_order
from .support.seam import interceptable
from .support.steps import undefined_gradient


def gradients(nodes: Sequence[Node], since: int = 0) -> dict[Node, float]:
    """Return ∂root/∂node for `nodes`, which are in topological order and end with the root.

    A node that only blocked edges lead to is left out. `grad` passes `since`, to stop at the nodes
    that were created before its call.
    """
    grads = {nodes[-1]: 1.0}
    for node in reversed(nodes):
        upstream = grads.get(node)
        if upstream is None or node.op is None or node.order < since:
            continue
        i = 0
        for source in node.inputs:
            if type(source) is not float:  # a plain number has no gradient
                local = node.slopes[i]
                may_be_blocked = local == 0.0 or local != local  # NaN is unequal to itself
                if not (may_be_blocked and is_blocked(node.op, node.inputs, node.slopes, i)):
                    grads[source] = grads.get(source, 0.0) + upstream * local
            i += 1  # noqa: SIM113  # enumerate would slow the pass by a fifth
    return grads


def refuse_nan(
    wanted: Iterable[Node], grads: dict[Node, float], nodes: Sequence[Node], since: int = 0
) -> None:
    """Raise `UndefinedGradient` if a wanted gradient is NaN, and say where the NaN arose."""
    for node in wanted:
        if isnan(grads.get(node, 0.0)):
            raise undefined_gradient(node, nodes, since)


@interceptable  # compiled code has no `.grad` to fill, so the compiler refuses this
def backward(root: Node) -> None:
    """Add to each leaf's `.grad`, and set that of every other node."""
    nodes = topological_order([root])
    grads = gradients(nodes)
    if isnan(sum(grads.values())):
        refuse_nan((node for node in nodes if node.op is None), grads, nodes)
    for node in nodes:
        grad = grads.get(node, 0.0)
        node.grad = node.grad + grad if node.op is None else grad
