"""A graph as neurons, layers, vectors and matrices.

All of it comes from the edges and from what `ag.group` recorded. Labels only give the names.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any

from ...core.support.groups import group_of
from ...core.value import Value
from ..formulas.names import Name, numbered
from ..graph.graph import Graph
from ..graph.neurons import Neuron, find_neurons, unnamed_steps
from ..graph.roles import by_role

FEWEST_IMPLIED = 3  # so many like nodes, side by side, are a vector though nobody grouped them


@dataclass(eq=False)
class Block:
    """A lone node, a vector or a matrix. No entry of a block depends on another."""

    name: Name
    nodes: list[Any]  # row by row
    shape: tuple[int, ...]


@dataclass(eq=False)
class Layer:
    """One use of z = Wx + b and a = f(z). Other uses of the same weights share `W`."""

    neurons: list[Neuron]
    x: Block  # may join several blocks, or hold plain numbers
    W: Block
    b: Block | None
    z: Block
    a: Block | None


class Structure:
    """The structure of a graph. Every list is in an order in which it could be computed.

    graph        the graph with every unnamed step folded away, but for `keep` and neurons' ends
    neuron_of    the neuron of each z, each a and each step inside them; likewise `layer_of`
    block_of     the block of each of the graph's boxes
    parameters   the weights and biases
    """

    def __init__(self, graph: Graph, keep: Iterable[Any] = (), roles: bool = True) -> None:
        """Without `roles`, unlabelled nodes keep the names that they have in `graph`."""
        nodes = graph.everything
        unnamed = unnamed_steps(nodes, {node for node in keep if isinstance(node, Value)})
        self.neurons = find_neurons(nodes, unnamed)
        self.neuron_of = {x: n for n in self.neurons for x in (n.z, n.output, *n.inner)}
        alike: dict[Hashable, list[Neuron]] = {}
        uses: Counter[Hashable] = Counter()  # two rows of a batch may have the same numbers
        for neuron in self.neurons:
            key = _layer_key(neuron)
            uses[key, neuron.weights[0]] += 1
            alike.setdefault((key, uses[key, neuron.weights[0]]), []).append(neuron)
        for neurons in alike.values():
            for end in (*neurons[0].inputs, *(x for n in neurons for x in (n.z, n.output))):
                unnamed.pop(end, None)
            neurons.sort(key=lambda neuron: _position(neuron.weights[0]))
        self.graph = graph.refolded(unnamed)
        if roles and (found := by_role(list(alike.values()), graph.renumbered)):
            taken = {str(graph.name(node)) for node in graph.nodes if node.label}
            found.pop(graph.root, None)
            self.graph.roles = {x: name for x, name in found.items() if str(name) not in taken}

        self.blocks: list[Block] = []
        self.block_of: dict[Value, Block] = {}
        self._shared: dict[tuple[int, ...], Block] = {}
        self.layers = [self._layer(neurons) for neurons in alike.values()]
        by_neuron = {neuron: layer for layer in self.layers for neuron in layer.neurons}
        self.layer_of = {node: by_neuron[neuron] for node, neuron in self.neuron_of.items()}
        self.parameters = {node for block in self._shared.values() for node in block.nodes}
        self._add_other_blocks()
        self.blocks.sort(key=lambda block: max(node.order for node in block.nodes))
        names = numbered([block.name for block in self.blocks], taken=())
        for block, name in zip(self.blocks, names, strict=True):
            block.name = name

    @property
    def recorded(self) -> bool:
        """Whether anyone grouped anything here."""
        return any(group_of(block.nodes[0]) for block in self.blocks)

    def sources(self, block: Block) -> list[Block]:
        """The blocks that feed this one, but for a layer's own weights and biases."""
        layer = self.layer_of.get(block.nodes[0])
        computed = (node for node in block.nodes if node.op)
        feeders: Iterable[Any] = (x for node in computed for x in self.graph.sources(node))
        if layer and block is layer.z:
            feeders = layer.x.nodes
        return list(dict.fromkeys(self.block_of[x] for x in feeders if type(x) is not float))

    @cached_property
    def stacks(self) -> dict[Block, list[Block]]:
        """For each block, those that play its part in the rows of a batch, itself included."""
        return find_stacks({block: self.sources(block) for block in self.blocks}, self.layer_of)

    # ---- Finding the blocks

    def _layer(self, neurons: list[Neuron]) -> Layer:
        first = neurons[0]
        size, width = len(neurons), len(first.weights)
        weights = self._parameters([w for n in neurons for w in n.weights], (size, width), "W")
        b = a = None
        if first.bias is not None:
            b = self._parameters([n.bias for n in neurons], (size,), "b")
        z = self._add([n.z for n in neurons], (size,), "z")
        if first.a is not None:
            a = self._add([n.a for n in neurons], (size,), "a")
        return Layer(neurons, Block(Name("x"), first.inputs, (width,)), weights, b, z, a)

    def _parameters(self, nodes: list[Any], shape: tuple[int, ...], role: str) -> Block:
        key = tuple(map(id, nodes))
        if key not in self._shared:
            self._shared[key] = self._add(nodes, shape, role)
        return self._shared[key]

    def _add(self, nodes: list[Any], shape: tuple[int, ...], role: str) -> Block:
        block = Block(self._name(nodes, shape, role), nodes, shape)
        self.blocks.append(block)
        for node in nodes:
            self.block_of.setdefault(node, block)
        return block

    def _add_other_blocks(self) -> None:
        """Groups, then what else feeds a layer, then like nodes side by side, then lone nodes."""
        graph = self.graph
        fed = {x: layer for layer in reversed(self.layers) for x in layer.x.nodes}
        depth: dict[Any, int] = {}  # nodes of one depth cannot depend on each other
        user: dict[Value, Value] = {}
        for node in graph.nodes:
            layer = self.layer_of.get(node)
            if not node.op:
                depth[node] = 0
            elif layer and layer.z.nodes[0] in depth and node is self.neuron_of[node].z:
                depth[node] = depth[layer.z.nodes[0]]
            else:
                sources = list(graph.sources(node))
                depth[node] = 1 + max(map(depth.__getitem__, sources), default=-1)
                user |= dict.fromkeys(sources, node)
        rest = [node for node in graph.nodes if node not in self.block_of]
        # Leaves come last, since they go together as their users do.
        for level, nodes in groupby(sorted(rest, key=lambda x: depth[x] or len(depth)), depth.get):
            alike: dict[Hashable, list[Value]] = {}
            for node in nodes:
                key: Hashable = group_of(node) or fed.get(node)
                if not key and level:
                    key = node.op, frozenset(map(self.block_of.get, graph.sources(node)))
                elif not key:
                    key = self.block_of.get(user.get(node, node))
                alike.setdefault(key, []).append(node)
            for key, members in alike.items():
                if group := group_of(members[0]):
                    members.sort(key=_position)
                    whole = len(members) == math.prod(group.shape)
                    self._add(members, group.shape if whole else (len(members),), "v")
                elif isinstance(key, Layer):
                    ordered = dict.fromkeys(filter(set(members).__contains__, key.x.nodes))
                    self._add(list(ordered), (len(members),), "h" if level else "x")
                elif len(members) >= FEWEST_IMPLIED:
                    self._add(members, (len(members),), "v")
                else:
                    for node in members:
                        self._add([node], (), "v")

    # ---- Naming them

    def index(self, neuron: Neuron) -> str:
        """2,1 for the first neuron of layer 2: the fullest index that its nodes' names have."""
        graph, ends = self.graph, (neuron.z, neuron.bias, neuron.output)
        named = (x for x in ends if x is not None and (x.label or x in graph.roles))
        indices = [graph.name(node).subscript for node in named]
        if (index := graph.name(neuron.weights[0]).subscript).count(",") > 1:
            indices.append(index.rpartition(",")[0])
        return max(indices, key=lambda text: (text.count(","), bool(text)), default="")

    def _name(self, nodes: Sequence[Value], shape: tuple[int, ...], role: str) -> Name:
        """The label of their group, or what their own labels have in common, or their role."""
        groups = list(dict.fromkeys(map(group_of, nodes)))
        if len(nodes) == 1 and not (groups[0] and groups[0].shape in ((1,), (1, 1))):
            return self.graph.name(nodes[0])._replace(repeat=0)
        if len(groups) == 1 and groups[0]:
            return self.graph.names.of_group(groups[0])
        if len(shape) == 2 and all(groups) and all(len(g.shape) == 2 for g in groups if g):
            return Name(f"[{' '.join(str(self.graph.names.of_group(g)) for g in groups if g)}]")
        names = [self.graph.name(node) if node.label else Name(role) for node in nodes]
        if len({name.base for name in names}) > 1:
            return Name(role)
        indices = zip(*(name.subscript.split(",") for name in names), strict=False)
        common = ",".join(index[0] for index in takewhile(lambda i: len(set(i)) == 1, indices))
        base = names[0].base
        return Name(base.capitalize() if len(shape) == 2 and shape[0] > 1 else base, common)


def _layer_key(neuron: Neuron) -> Hashable:
    """Neurons form a layer if they have the same inputs and were not grouped apart."""
    weights = group_of(neuron.weights[0])
    matrix = weights if weights and len(weights.shape) == 2 else None
    vector = group_of(neuron.z) if matrix else None
    inputs = tuple(x if type(x) is float else id(x) for x in neuron.inputs)
    return matrix, vector, inputs, neuron.bias is None, neuron.a is None


def _position(node: Value) -> int:
    return node.place[1] if group_of(node) else 0


ByBlock = dict[Block, list[Block]]


def find_stacks(sources: ByBlock, layer_of: Mapping[Value, Layer]) -> ByBlock:
    """Each block's stack. `sources` lists the blocks in order, each with those that feed it."""
    stacks = _computed_alike(sources, layer_of)
    computed = set(stacks)
    _split_by_step(stacks, sources, layer_of)
    for block in reversed(sources):  # data is stacked as its users are
        stack = stacks.setdefault(block, [block])
        if len(stack) > 1 and block is stack[0]:
            for column in zip(*(sources[row] for row in stack), strict=False):
                free = all(len(stacks.get(x, ())) <= 1 and x not in computed for x in column)
                same = len({x.shape for x in column}) == 1
                if free and same and len(set(column)) == len(stack):
                    rows = list(column)
                    stacks |= dict.fromkeys(rows, rows)
    return stacks


def _computed_alike(sources: ByBlock, layer_of: Mapping[Value, Layer]) -> ByBlock:
    """The stacks of the layers, and of the blocks that those lead to."""
    stacks: ByBlock = {}
    by_part: dict[Hashable, list[Block]] = {}
    siblings: Counter[Hashable] = Counter()
    for block, feeders in sources.items():
        layer = layer_of.get(block.nodes[0])
        behind = tuple(source for source in feeders if source in stacks)
        if layer or behind:
            weights = layer and (layer.W, layer.b, block is layer.z)
            kind = weights, block.shape, len(feeders)
            siblings[kind, behind] += not layer  # two functions of one row are not two rows
            part = kind, tuple(stacks[source][0] for source in behind), siblings[kind, behind]
            stacks[block] = by_part.setdefault(part, [])
            stacks[block].append(block)
    return stacks


def _split_by_step(stacks: ByBlock, sources: ByBlock, layer_of: Mapping[Value, Layer]) -> None:
    """Like blocks that enter a recurrence at different steps are not the rows of a batch."""
    users: ByBlock = {block: [] for block in sources}
    inner: set[Block] = set()  # what is a layer, or leads to one
    for block in reversed(sources):
        if block.nodes[0] in layer_of or not inner.isdisjoint(users[block]):
            inner.add(block)
        for source in sources[block]:
            users[source].append(block)
    for block in reversed(sources):
        stack = stacks.get(block, [])
        if stack[1:] and block is stack[0] and any(x in inner for r in stack for x in users[r]):
            steps: dict[Hashable, list[Block]] = {}
            for row in stack:
                step = frozenset(stacks[user][0] for user in users[row])
                stacks[row] = steps.setdefault(step, [])
                stacks[row].append(row)
