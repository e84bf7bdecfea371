"""A model as a chain of layers. That of a user's own module is read from a pass through it."""

from dataclasses import dataclass

from ..chain.graph.graph import Graph, listed
from ..chain.graph.neurons import USUAL, Neuron
from ..chain.network.network import Network
from ..core import rules
from ..core.support.groups import group_of
from ..core.value import Value
from ..nn.layers import activation_name, layers_of
from ..nn.module import Module


@dataclass(eq=False)
class Unit:
    w: list[Value]
    b: Value | None
    activation: str


def wiring_of(model: Module, root: Value | None) -> list[list[Unit]]:
    """The neurons, layer by layer. Each takes all of the layer before, and nothing else."""
    if built_in := layers_of(model):
        return [[Unit(n.w, n.b, activation_name(n)) for n in layer] for layer in built_in]
    if not isinstance(model, Module):
        raise TypeError(
            f"nn.draw shows an nn.Module, not {type(model).__name__}. For a value, use ag.draw."
        )
    parameters = set(model.parameters())
    network = Network(Graph(_trial(model) if root is None else root))
    graph = network.graph
    if root is not None and parameters.isdisjoint(graph.nodes):
        raise not_its_pass(graph)
    uses: dict[Value, list[list[Neuron]]] = {}  # by the first weight: a batch repeats each layer
    for layer in network.neuron_layers:
        if layer[0].weights[0] in parameters:
            uses.setdefault(layer[0].weights[0], []).append(layer)
    chain = list(uses.values())
    if not chain:
        raise _no_chain(model, "has no layer of weighted sums")
    for number, layers in enumerate(chain):
        before = {tuple(id(neuron.output) for neuron in k) for k in chain[number - 1]}
        if number and not all(tuple(map(id, k[0].inputs)) in before for k in layers):
            raise _no_chain(model, f"does not feed layer {number + 1} from layer {number} alone")
        sums = {neuron.z for layer in layers for neuron in layer}
        inputs = (x for layer in layers for x in layer[0].inputs if isinstance(x, Value))
        for x in inputs:
            if (x.op and not number) or any(link.node not in sums for link in graph.uses[x]):
                raise _no_chain(model, f"branches or takes another step at {graph.name(x)}")
    drawn = {p for layers in chain for neuron in layers[0] for p in neuron.parameters}
    for parameter in graph.nodes:
        if parameter in parameters and parameter not in drawn:
            raise _no_chain(model, f"has the parameter {graph.name(parameter)} outside its layers")
    return [[Unit(n.weights, n.bias, _activation(n)) for n in k[0]] for k in chain]


def not_its_pass(graph: Graph) -> ValueError:
    return ValueError(
        f"{graph.name(graph.root)} was not computed with this model. Pass the loss of one of its "
        "predictions as root=."
    )


def _no_chain(model: Module, reason: str) -> TypeError:
    return TypeError(
        f"nn.draw shows a chain of layers, and this {type(model).__name__} {reason}. "
        "ag.draw(loss) shows any model."
    )


def _trial(model: Module) -> Value:
    """The sum of its outputs on a row of ones, as wide as its first weights."""
    error = None
    if group := next(filter(None, map(group_of, model.parameters())), None):
        try:
            return rules.total(Value(0), *listed(model([1.0] * group.shape[-1])))
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as raised:
            error = raised
    raise TypeError(
        f"nn.draw cannot tell what a {type(model).__name__} takes as input. Give it a pass to "
        "follow, as in nn.draw(model, root=loss), or use ag.draw(loss)."
    ) from error


def _activation(neuron: Neuron) -> str:
    if not (activation := neuron.activation):
        return "linear"
    op = USUAL.get(activation.name or "") or (
        activation.a.op if len(activation.steps) == 1 else None
    )
    return op.name if op else "custom"
