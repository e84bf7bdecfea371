"""Names that come from a node's part in a network, where its own label would not tell it."""

from collections import Counter
from collections.abc import Sequence

from ...core import rules
from ...core.support.groups import Group, group_of
from ...core.value import Value
from ..formulas.names import Name, parse
from .neurons import Neuron, find_neurons, unnamed_nodes


def renumbered(nodes: Sequence[Value]) -> dict[Value | Group, Name]:
    """Return new names for layers that were made apart, and so are each labelled as layer 1."""
    taken: set[tuple[int, str]] = set()  # (layer, neuron)
    moves: dict[Group | None, tuple[str, str]] = {}
    for weights in dict.fromkeys(group_of(x.inputs[0]) for x in nodes if x.op is rules.dot):
        name = parse(weights.label if weights else "")
        old, *rows = name.subscript.split(",")
        if weights and name.base in ("w", "W") and old.isdigit():
            rows = rows or [str(i + 1) for i in range(weights.shape[0])]
            number = int(old)
            if any((number, row) in taken for row in rows):
                number = max(taken)[0] + 1
                moves[weights] = old, str(number)
            taken.update((number, row) for row in rows)
    names: dict[Value | Group, Name] = {}
    for neuron in find_neurons(nodes, unnamed_nodes(nodes)) if moves else ():
        if move := moves.get(group_of(neuron.weights[0])):
            own = [*neuron.parameters, neuron.z, neuron.output]
            parts: list[Value | Group] = [*own, *filter(None, map(group_of, own))]
            for part in parts:
                name = parse(str(part.label))
                first, *rest = name.subscript.split(",")
                if first == move[0] and name.base in ("w", "W", "b", "z", "a"):
                    names[part] = name._replace(subscript=",".join([move[1], *rest]))
    return names


def by_role(
    layers: Sequence[Sequence[Neuron]], names: dict[Value | Group, Name]
) -> dict[Value, Name]:
    """Name unlabelled nodes w, b, x, z and a, indexed as `nn` would: layer, neuron, input."""
    uses = Counter(layer[0].weights[0] for layer in layers)
    numbers = {weight: str(number) for number, weight in enumerate(uses, 1)}
    has_rows = any(layer[1:] for layer in layers)
    has_columns = any(layer[0].weights[1:] for layer in layers)
    found: dict[Value, Name] = {}

    def give(node: object, letter: str, *index: object) -> None:
        if isinstance(node, Value) and not node.label and node not in found:
            found[node] = Name(letter, ",".join(map(str, filter(None, index))))

    for layer in layers:
        first = layer[0].weights[0]
        for i, neuron in enumerate(layer, 1):
            index: list[object] = [numbers[first] * (len(uses) > 1), i * has_rows]
            for j, weight in enumerate(neuron.weights, 1):
                give(weight, "w", *index, j * has_columns)
            give(neuron.bias, "b", *index)
            # The step of a recurrence, as in h₂, says more than the layer's number.
            labelled = neuron.z if neuron.z.label or uses[first] == 1 else neuron.output
            own = (names.get(labelled) or parse(str(labelled.label or ""))).subscript
            give(neuron.z, "z", *([own] if own else index))
            give(neuron.a, "a", *([own] if own else index))
        for j, x in enumerate(layer[0].inputs, 1):
            if isinstance(x, Value) and not x.op:
                give(x, "x", j * has_columns)
    return found
