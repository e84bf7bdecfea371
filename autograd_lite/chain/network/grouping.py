"""Dividing a graph's boxes into tensors: first the user's groups, and then what is left."""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from ...core.support.groups import Group, group_of
from ...core.value import Value
from ..formulas.matrices import ABSENT, Shape
from ..formulas.names import Name
from ..graph.graph import Graph
from ..graph.neurons import Neuron, Scalar
from .partition import sources_of
from .tensor import Tensor, index_text

FEWEST_IMPLIED = 3  # so many like nodes, side by side, are a vector though nobody grouped them

Stacks = dict[Tensor, list[Tensor]]  # for each vector, those that play its part in a batch


def matrix_shape(group: Group) -> Shape:
    """Return a group's rows and columns. Of three dimensions, the matrices go one under another."""
    *outer, last = group.shape
    return (math.prod(outer), last) if outer else (last, 1)


def find_tensors(graph: Graph, layers: Sequence[Sequence[Neuron]]) -> list[Tensor]:
    """Return tensors that hold each box once, in an order in which they could be computed."""
    grouping = _Grouping(graph, layers)
    grouping.add_groups()
    for layer in layers:
        grouping.add_layer(layer)
    grouping.add_the_rest()
    tensors = grouping.without_cycles()
    try:
        return _in_order(grouping.batches(tensors))
    except CycleError:  # the would-be examples feed each other
        return tensors


def _in_order(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Sort tensors by age, but each after its sources. Raise `CycleError` if there is no way."""
    ages = {tensor: max(node.order for node in tensor.boxes) for tensor in tensors}
    of = {node: tensor for tensor in ages for node in tensor.boxes}
    sorter = TopologicalSorter({tensor: sources_of(tensor, of) for tensor in ages})
    sorter.prepare()
    ready: list[tuple[int, Tensor]] = []
    ordered = []
    while sorter.is_active():
        for tensor in sorter.get_ready():
            heapq.heappush(ready, (ages[tensor], tensor))
        ordered.append(heapq.heappop(ready)[1])
        sorter.done(ordered[-1])
    return ordered


class _Grouping:
    def __init__(self, graph: Graph, layers: Sequence[Sequence[Neuron]]) -> None:
        self.graph, self.layers = graph, layers
        self.of: dict[Value, Tensor] = {}
        self.layer_of = {x: layer for layer in layers for n in layer for x in (n.z, n.output)}

    def _add(self, tensor: Tensor) -> None:
        self.of |= dict.fromkeys(tensor.boxes, tensor)

    def _infer(self, nodes: Sequence[Value], role: str = "u", rows: int | None = None) -> None:
        """Add a tensor that nobody grouped. It is named after its labels, or else its role."""
        shape = (rows, len(nodes) // rows) if rows else (len(nodes), 1)
        names = [self.graph.name(x) if x.label or len(nodes) == 1 else Name(role) for x in nodes]
        name = Name(role)
        if len({name.base for name in names}) == 1:
            indices = zip(*(name.subscript.split(",") for name in names), strict=False)
            common = itertools.takewhile(lambda index: len(set(index)) == 1, indices)
            base = names[0].base.capitalize() if min(shape) > 1 else names[0].base
            superscript = names[0].superscript * (len({x.superscript for x in names}) == 1)
            name = Name(base, ",".join(index[0] for index in common), superscript=superscript)
        self._add(Tensor(self.graph, name, list(nodes), shape))

    # ---- What the user named

    def add_groups(self) -> None:
        members: dict[Group, dict[int, Value]] = defaultdict(dict)
        for node in self.graph.nodes:
            if (group := group_of(node)) and node is not self.graph.root:
                members[group][node.place[1]] = node
        for group, nodes in members.items():
            if any(node.op for node in nodes.values()) and self._add_part(group, nodes):
                continue
            shape = matrix_shape(group)
            known = {k: ABSENT if math.isnan(x) else x for k, x in group.constants.items()}
            entries: list[Scalar] = [
                nodes.get(k, known.get(k, ABSENT)) for k in range(math.prod(shape))
            ]
            self._add(Tensor(self.graph, self.graph.names.of_group(group), entries, shape, group))

    def _add_part(self, group: Group, nodes: Mapping[int, Value]) -> bool:
        """Add some whole rows and columns of a group, as in H[2,:], if that is what these are."""
        shape = matrix_shape(group)
        rows, columns = (sorted({divmod(k, shape[1])[axis] for k in nodes}) for axis in (0, 1))
        has_numbers = not all(map(math.isnan, group.constants.values()))
        if has_numbers or not len(rows) * len(columns) == len(nodes) < math.prod(shape):
            return False
        entries = [nodes[k] for k in sorted(nodes)]
        if len(entries) == 1:
            self._infer(entries)
        else:
            name = Name(f"{self.graph.names.of_group(group)}{index_text(shape, rows, columns)}")
            self._add(Tensor(self.graph, name, list(entries), (len(rows), len(columns)), group))
        return True

    # ---- What is left

    def add_layer(self, neurons: Sequence[Neuron]) -> None:
        parts = {
            "W": [weight for neuron in neurons for weight in neuron.weights],
            "b": [neuron.bias for neuron in neurons if neuron.bias is not None],
            "z": [neuron.z for neuron in neurons],
            "a": [neuron.activation.a for neuron in neurons if neuron.activation],
        }
        for role, nodes in parts.items():
            if nodes and len(set(nodes)) == len(nodes) and self.of.keys().isdisjoint(nodes):
                self._infer(nodes, role, rows=len(neurons))

    @cached_property
    def _depth(self) -> dict[Value, int]:
        """The longest way to each box from a leaf. Boxes of one depth cannot feed each other."""
        depth: dict[Value, int] = {}
        for node in self.graph.nodes:
            sources = self.graph.sources(node) if node.op else ()
            depth[node] = 1 + max(map(depth.__getitem__, sources), default=-1)
        return depth

    def add_the_rest(self) -> None:
        """Add what feeds a layer, then like nodes side by side, and then lone nodes."""
        graph, depth = self.graph, self._depth
        rest = [node for node in graph.nodes if node not in self.of]
        fed = {x: layer[0] for layer in reversed(self.layers) for x in layer[0].inputs}
        computed = (x for x in graph.nodes if x.op and x not in self.layer_of)
        user = {source: node for node in computed for source in graph.sources(node)}

        def kind(node: Value) -> Hashable:
            letter = node.label and graph.name(node).base
            if not node.op:
                return letter, self.of.get(user.get(node, node))
            steps = tuple(dict.fromkeys(x.op for x in graph.members(node)))
            return letter, steps, frozenset(map(self.of.get, graph.sources(node)))

        # Leaves come last, since they go together as their users do.
        rest.sort(key=lambda node: depth[node] or len(depth))
        for level, nodes in itertools.groupby(rest, depth.get):
            alike: dict[Hashable, list[Value]] = defaultdict(list)
            for node in nodes:
                alike[fed.get(node) or kind(node)].append(node)
            for key, members in alike.items():
                if isinstance(key, Neuron):
                    among = set(members)
                    inputs = (x for x in key.inputs if isinstance(x, Value) and x in among)
                    self._infer(list(dict.fromkeys(inputs)), "h" if level else "x")
                elif len(members) >= FEWEST_IMPLIED or self._follows_a_group(members[0]):
                    self._infer(members)
                else:
                    for node in members:
                        self._infer([node])

    def _follows_a_group(self, node: Value) -> bool:
        tensors = map(self.of.get, self.graph.sources(node)) if node.op else ()
        return any(x.group and not x.is_lone for x in tensors if x)

    def without_cycles(self) -> list[Tensor]:
        """Return the tensors in order. One that feeds itself, like a list of states, is split."""
        while True:
            try:
                return _in_order(set(self.of.values()))
            except CycleError as error:
                layered = (x for x in error.args[1] if len({self._depth[n] for n in x.boxes}) > 1)
                self._split(min(layered, key=lambda x: (bool(x.group), x.boxes[0].order)))

    def _split(self, tensor: Tensor) -> None:
        levels: dict[int, list[Value]] = defaultdict(list)
        for node in tensor.boxes:
            levels[self._depth[node]].append(node)
        for nodes in levels.values():
            if not (tensor.group and self._add_part(tensor.group, {x.place[1]: x for x in nodes})):
                self._infer(nodes)

    # ---- Batches: vectors that come from the same parameters in the same way, from other data

    def batches(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Return the tensors, with the like vectors of each batch side by side in one matrix."""
        sources = {tensor: self._data_of(tensor) for tensor in tensors}
        stacks = self._computed_alike(sources)
        computed = set(stacks)
        self._split_by_step(stacks, sources)
        for tensor in reversed(tensors):  # data is stacked as its users are
            stack = stacks.setdefault(tensor, [tensor])
            if len(stack) > 1 and tensor is stack[0]:
                for column in zip(*map(sources.__getitem__, stack), strict=False):
                    is_free = all(len(stacks.get(x, ())) <= 1 and x not in computed for x in column)
                    is_alike = len(set(map(self._signature, column))) == 1
                    if is_free and is_alike and len(set(column)) == len(stack):
                        vectors = list(column)
                        stacks |= dict.fromkeys(vectors, vectors)
        return [self._side_by_side(stacks[x]) for x in tensors if x is stacks[x][0]]

    def _data_of(self, tensor: Tensor) -> list[Tensor]:
        """Return the tensors that feed this one, but for a layer's own weights and biases."""
        layer = self.layer_of.get(tensor.boxes[0])
        if not (layer and tensor is self.of[layer[0].z]):
            return sources_of(tensor, self.of)
        return list(dict.fromkeys(self.of[x] for x in layer[0].inputs if isinstance(x, Value)))

    def _signature(self, tensor: Tensor) -> Hashable:
        """Return what the vectors of a batch must share. Groups of other names never merge."""
        if tensor.shape[1] > 1 or len(tensor.boxes) < len(tensor.nodes):
            return tensor
        return tensor.shape, tensor.name if tensor.group else tensor.name.base

    def _computed_alike(self, sources: Mapping[Tensor, list[Tensor]]) -> Stacks:
        """Return the stacks of the layers, and of the tensors that those lead to."""
        stacks: Stacks = {}
        by_part: dict[Hashable, list[Tensor]] = defaultdict(list)
        siblings: Counter[Hashable] = Counter()
        for tensor, feeders in sources.items():
            layer = self.layer_of.get(tensor.boxes[0])
            behind = tuple(source for source in feeders if source in stacks)
            if layer or behind:
                role = layer and (
                    tuple(id(x) for neuron in layer for x in (neuron.weights[0], neuron.bias)),
                    tensor is self.of[layer[0].z],
                    self._signature(self.of[layer[0].output]),
                )
                kind = role, self._signature(tensor), len(feeders)
                siblings[kind, behind] += not layer  # two functions of one example are not two
                part = kind, tuple(stacks[source][0] for source in behind), siblings[kind, behind]
                stacks[tensor] = by_part[part]
                stacks[tensor].append(tensor)
        return stacks

    def _split_by_step(self, stacks: Stacks, sources: Mapping[Tensor, list[Tensor]]) -> None:
        """Unstack like vectors that enter a recurrence at different steps."""
        users: Stacks = {tensor: [] for tensor in sources}
        inner: set[Tensor] = set()  # what is a layer, or leads to one
        for tensor in reversed(users):
            if tensor.boxes[0] in self.layer_of or not inner.isdisjoint(users[tensor]):
                inner.add(tensor)
            for source in sources[tensor]:
                users[source].append(tensor)
        for tensor in reversed(users):
            stack = stacks.get(tensor, [])
            if (
                stack[1:]
                and tensor is stack[0]
                and any(x in inner for k in stack for x in users[k])
            ):
                steps: dict[Hashable, list[Tensor]] = defaultdict(list)
                for vector in stack:
                    stacks[vector] = steps[frozenset(stacks[user][0] for user in users[vector])]
                    stacks[vector].append(vector)

    def _side_by_side(self, stack: Sequence[Tensor]) -> Tensor:
        first = stack[0]
        if len(stack) == 1:
            return first
        nodes = [x for row in zip(*(vector.nodes for vector in stack), strict=True) for x in row]
        name = first.name if len({x.name for x in stack}) == 1 else Name(first.name.base)
        shape = first.shape[0], len(stack)
        return Tensor(self.graph, name, nodes, shape, first.group, is_batch=True)
