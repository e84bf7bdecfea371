"""The `Network`: a graph as the vectors, matrices and layers that every view shows.

Its structure comes from the edges and from what `ag.group` recorded. Labels only give names.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property

from ...core import rules
from ...core.operations.softmax import logsumexp
from ...core.support.groups import Group, group_of
from ...core.value import Value
from ..formulas.matrices import Shape
from ..formulas.names import Name, numbered
from ..graph.graph import Graph
from ..graph.neurons import (
    SUMS,
    Neuron,
    find_layers,
    find_neurons,
    flattened,
    identity,
    unnamed_nodes,
    users_of,
)
from ..graph.roles import by_role
from .grouping import find_tensors, matrix_shape
from .partition import Partition
from .reader import REARRANGED, shapes_with
from .tensor import Layer, Tensor

MOST_SHARED = 64  # inputs of a step that is written out in each entry that uses it


class Network(Partition):
    """A graph by layer. A user's group is never merged, reshaped or renamed.

    graph           the given graph with its unnamed steps folded away, but for those in `keep`
    neuron_layers   each use of a layer, as a list of neurons with the same inputs
    neuron_of       the neuron of each weighted sum and each activation

    Without `roles`, unlabelled nodes keep the names that they have in the given graph.
    """

    def __init__(self, graph: Graph, keep: Iterable[object] = (), roles: bool = True) -> None:
        nodes = graph.everything
        unnamed = unnamed_nodes(nodes, (node for node in keep if isinstance(node, Value)))
        sizes = Counter(map(group_of, nodes))
        layers = find_layers(find_neurons(nodes, unnamed))
        self.neuron_layers = layers = [x for x in layers if _fits_the_groups(x, sizes)]
        self.neurons = sorted((x for layer in layers for x in layer), key=lambda x: x.z.order)
        self.neuron_of = {x: neuron for neuron in self.neurons for x in (neuron.z, neuron.output)}
        unnamed -= {*self.neuron_of, *(x for layer in layers for x in layer[0].inputs), graph.root}
        refolded = graph.refolded(_folded(nodes, unnamed, self.neurons))
        if roles and (found := by_role(layers, graph.renumbered)):
            taken = {str(graph.name(node)) for node in graph.nodes if node.label}
            found.pop(graph.root, None)
            refolded.roles = {x: name for x, name in found.items() if str(name) not in taken}
        super().__init__(refolded, find_tensors(refolded, layers))
        self._add_layers()
        self._shape_inferred_matrices()
        self._name_tensors()
        self._name_layers()

    @property
    def is_grouped(self) -> bool:
        """Whether anyone grouped anything here."""
        return any(tensor.group for tensor in self.tensors)

    def _add_layers(self) -> None:
        by_first = {layer[0].z: layer for layer in self.neuron_layers}
        for tensor in dict.fromkeys(map(self.of.__getitem__, by_first)):
            columns = [tensor.column(j) for j in range(tensor.shape[1])]
            uses = [by_first.get(x, []) for x in tensor.boxes[: len(columns)]]
            sums = [[id(neuron.z) for neuron in layer] for layer in uses]
            if sums == [list(map(identity, column)) for column in columns]:
                self.add_layer(uses)

    def _shape_inferred_matrices(self) -> None:
        """Give like nodes that nobody grouped the shape in which they have the plainest formula."""
        for tensor in self.tensors:
            is_free = not (tensor.group or tensor.is_batch or tensor.boxes[0] in self.neuron_of)
            if is_free and tensor.is_computed and len(shapes_with(len(tensor.nodes))) > 2:
                costs: dict[Shape, float] = {}
                for shape in shapes_with(len(tensor.nodes))[:-1]:
                    tensor.shape = shape
                    form = self.reader.definition(tensor)
                    costs[shape] = form.cost if form else math.inf
                    if costs[shape] < REARRANGED:
                        break
                tensor.shape = min(costs, key=costs.__getitem__)

    # ---- Names

    def _name_tensors(self) -> None:
        """Call unlabelled parts of layer 2 W₂, b₂, z₂ and a₂, and number like names apart."""
        inferred = {x: x.name for x in self.tensors if not (x.group or x.is_lone)}
        named: set[Tensor] = {self.of[self.graph.root]}
        for number, layer in self._numbered_layers():
            parts = layer.weights, layer.bias, [layer.z], [layer.a] if layer.a else []
            for letter, tensors in zip("Wbza", parts, strict=True):
                for tensor in tensors if len(tensors) == 1 else ():
                    if tensor not in named and not any(
                        x.label or group_of(x) for x in tensor.boxes
                    ):
                        inferred[tensor] = Name(letter, number)
                        named.add(tensor)
        root = self.of[self.graph.root]
        root.name = self.graph.name(self.graph.root)
        given = [x for x in self.tensors if x not in inferred and x is not root]
        names = numbered([x.name for x in given], [root.name])
        names += numbered(list(inferred.values()), [*names, root.name])
        for tensor, name in zip([*given, *inferred], names, strict=True):
            tensor.name = name

    def _numbered_layers(self) -> list[tuple[str, Layer]]:
        layers = [self.layers[z] for z in self.tensors if z in self.layers]
        return [(str(k) if layers[1:] else "", layer) for k, layer in enumerate(layers, 1)]

    def _name_layers(self) -> None:
        """Give each layer its δ and its title, with the index of its weights or of its z."""
        layers, names = self._numbered_layers(), []
        for number, layer in layers:
            weights = layer.weights[0]
            models = [weights.name] * bool(weights.boxes[0].label) + [layer.z.name]
            indexed = next((x for x in models if x.subscript or x.superscript), Name("", number))
            names.append(Name("δ", indexed.subscript, superscript=indexed.superscript))
        deltas = numbered(names, (tensor.name for tensor in self.tensors))
        uses = Counter(layer.weights[0] for _, layer in layers)
        for (_, layer), delta in zip(layers, deltas, strict=True):
            number = delta.subscript or delta.superscript.strip("()[]")
            is_plain = number.isdigit() and not delta.repeat and uses[layer.weights[0]] == 1
            layer.title = ("layer", number) if is_plain else ("the layer of", layer.output.name)
            layer.z.delta = delta

    # ---- By neuron

    def index(self, neuron: Neuron) -> str:
        """Return "2,1" for the first neuron of layer 2. Neurons with other weights have another."""
        return self._indices[neuron]

    @cached_property
    def _indices(self) -> dict[Neuron, str]:
        """The fullest index that each neuron's nodes have or, if two would agree, its place."""
        graph, indices = self.graph, {}
        owners = Counter(bias for bias, _ in {(x.bias, x.weights[0]) for x in self.neurons})
        for neuron in self.neurons:
            ends = neuron.z, neuron.bias if owners[neuron.bias] == 1 else None, neuron.output
            named = (x for x in ends if x is not None and (x.label or x in graph.roles))
            found = [graph.name(node).subscript for node in named]
            if (index := graph.name(neuron.weights[0]).subscript).count(",") > 1:
                found.append(index.rpartition(",")[0])
            indices[neuron] = max(found, key=lambda text: (text.count(","), bool(text)), default="")
        claims = {(index, neuron.weights[0]) for neuron, index in indices.items()}
        if len(claims) == len(set(indices.values())):
            return indices
        firsts = dict.fromkeys(layer[0].weights[0] for layer in self.neuron_layers)
        numbers = {first: f"{k}," * (len(firsts) > 1) for k, first in enumerate(firsts, 1)}
        return {
            neuron: f"{numbers[layer[0].weights[0]]}{i}"
            for layer in self.neuron_layers
            for i, neuron in enumerate(layer, 1)
        }

    @cached_property
    def by_neuron(self) -> Partition:
        """The same graph with each box by itself, and each neuron as a layer of one."""
        graph = self.graph
        partition = Partition(
            graph, [Tensor(graph, graph.name(x), [x], (1, 1)) for x in graph.nodes]
        )
        deltas = numbered([Name("δ", self.index(x)) for x in self.neurons], graph.names.taken)
        for neuron, delta in zip(self.neurons, deltas, strict=True):
            layer = partition.add_layer([[neuron]])
            layer.z.delta, layer.title = delta, ("neuron", layer.output.name)
        return partition


def _fits_the_groups(layer: Sequence[Neuron], sizes: Mapping[Group | None, int]) -> bool:
    """Whether these neurons can be a layer without cutting up a vector or a matrix of the user's.

    The rows of a product of matrices, and the positions of a convolution, are no layers.
    """
    first = layer[0]
    weights, inputs = (Counter(map(group_of, x)) for x in (first.weights, first.inputs))
    for group, count in weights.items():  # a neuron takes a whole vector, or a row or a column
        if group and count not in group.shape[-2:]:
            return False
    if outputs := [group for group in map(group_of, (first.z, first.output)) if group]:
        return all(matrix_shape(x)[1] == 1 and sizes[x] == len(layer) for x in outputs)
    return all(group is None or count >= sizes[group] for group, count in inputs.items())


def _folded(nodes: Sequence[Value], unnamed: set[Value], neurons: Iterable[Neuron]) -> set[Value]:
    """Return the unnamed steps that get no box.

    Those are the steps with one use, the insides of an activation or a softmax, and a short step
    that serves only one named quantity, like the √(σ² + ε) of a norm.
    """
    users = users_of(nodes)
    folded = {node for node in unnamed if len(users[node]) == 1}
    folded.update(x for n in neurons if n.activation for x in n.activation.steps if x in unnamed)
    for total in {node.inputs[1] for node in users if node.op is rules.div} & unnamed:
        folded.update(_softmax_steps(total, users[total], unnamed))
    folded.update(x for x in unnamed if x.op is logsumexp and len(x.inputs) <= MOST_SHARED)
    serves: dict[Value, Hashable] = {}  # the named quantity that each step serves
    for node in reversed(users):
        if node not in unnamed:
            serves[node] = group_of(node) or (node.label and id(node))
            continue
        quantity, *others = {serves.get(user) for user in users[node]}
        if quantity and not others and (node in folded or _is_short(node, unnamed, folded)):
            serves[node] = quantity
            folded.add(node)
    return folded


def _is_short(node: Value, unnamed: Collection[Value], folded: Collection[Value]) -> bool:
    """Whether a step is a small formula in named nodes, with no sum of products in it."""
    steps, size = [node], 0
    for step in steps:
        size += len(step.inputs)
        inner = [x for x in step.inputs if x in unnamed]
        is_product = step.op is rules.dot or (
            step.op in SUMS and any(x.op is rules.mul for x in inner)
        )
        if size > MOST_SHARED or is_product or not all(x in folded for x in inner):
            return False
        steps += inner
    return True


def _softmax_steps(total: Value, users: Iterable[Value], unnamed: Collection[Value]) -> list[Value]:
    """Return the shared steps behind a denominator, if it is a sum of exponentials."""
    terms = [x for x in flattened(total, SUMS, unnamed.__contains__) if isinstance(x, Value)]
    if not 1 < len(terms) <= MOST_SHARED or any(
        x.op is not rules.exp or x not in unnamed for x in terms
    ):
        return []
    shifted = [x for term in terms for x in term.inputs if x in unnamed and len(x.inputs) == 2]
    logits = {x.inputs[0] for x in shifted}  # Python's max() returns one of them
    tops = {x: x.inputs[1] for x in shifted if x.inputs[1] in unnamed}
    shifts = [
        y for x, top in tops.items() if top in logits or top.op.notation == "max" for y in (x, top)
    ]
    scales = [x for x in users if x in unnamed and not isinstance(x.inputs[0], Value)]
    return [total, *terms, *shifts, *scales]
