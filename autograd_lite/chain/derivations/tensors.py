"""A graph's blocks as matrices, in which a vector is a column and a batch has a column a row."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from ...core.support.groups import group_of
from ...core.value import Value
from ..formulas.names import Name, numbered, spare
from ..formulas.terms import (
    Call,
    Compound,
    Number,
    Sum,
    Symbol,
    Term,
    Vector,
    compound,
    mapped,
    plus,
    symbols_in,
    times,
)
from .equations import Matrix
from .structure import Block, Layer, Structure

MOST_JOINED = 4  # vectors that are named in a layer's input, as in [h; x]


@dataclass(eq=False)
class Tensor:
    """A lone node (1×1), a vector, a matrix, or the like blocks of a batch side by side."""

    name: Name
    nodes: list[Any]  # row by row
    shape: tuple[int, int]
    layers: Sequence[Layer] = ()  # for each column, if this is a layer's z
    is_batch: bool = False
    spelling: Symbol | None = None  # if it is made of others

    @property
    def symbol(self) -> Symbol:
        if self.spelling:
            return self.spelling
        return Vector(self.name) if len(self.nodes) > 1 else Symbol(self.name)

    def matrix(self, entry_of: Callable[[Any], float | str]) -> Matrix:
        return Matrix(*self.shape, lambda i, j: entry_of(self.nodes[i * self.shape[1] + j]))

    def column(self, j: int) -> list[Any]:
        return self.nodes[j :: self.shape[1]]


class Tensors:
    """Each box of the structure's graph is in exactly one tensor.

    all       in an order in which they could be computed
    of        each box's tensor; `position` is its place there
    sources   for each tensor, those that feed it; `users` is the reverse
    """

    def __init__(self, structure: Structure) -> None:
        self.structure, self.graph = structure, structure.graph
        if not self._find(structure.stacks):
            self._find({})
        self.position = {x: k for tensor in self.all for k, x in enumerate(tensor.nodes)}
        sums = [tensor for tensor in self.all if tensor.layers]
        self._numbers = {z: str(k) if sums[1:] else "" for k, z in enumerate(sums, 1)}  # of layers
        self._name_batches()
        self.names = {tensor.name for tensor in self.all} | self.graph.names.taken
        self._name_bare_layers()
        self._inputs = {z: self._find_inputs(z) for z in sums}

    def _find(self, stacks: dict[Block, list[Block]]) -> bool:
        """False if these stacks depend on each other in a circle."""
        found: list[Tensor] = []
        self.of: dict[Value, Tensor] = {}
        for block in self.structure.blocks:
            own = self._own(block)
            if own and own[0] not in self.of:
                found.append(self._tensor(block, stacks.get(block, [block])))
                self.of |= dict.fromkeys(found[-1].nodes, found[-1])
        links = self.graph.links
        self.sources = {
            tensor: list(dict.fromkeys(self.of[k.source] for x in tensor.nodes for k in links[x]))
            for tensor in found
        }
        self.users: dict[Tensor, list[Tensor]] = {tensor: [] for tensor in found}
        for tensor, sources in self.sources.items():
            for source in sources:
                self.users[source].append(tensor)
        self.all = self._in_order(found)
        return len(self.all) == len(found)

    def _own(self, block: Block) -> list[Value]:
        """A weight that is tied into two matrices belongs to the first."""
        return [x for x in dict.fromkeys(block.nodes) if self.structure.block_of[x] is block]

    def _tensor(self, block: Block, stack: Sequence[Block]) -> Tensor:
        own = self._own(block)
        if len(own) < len(block.nodes):
            return Tensor(block.name, own, (len(own), 1))
        if len(block.shape) == 2:
            return Tensor(block.name, own, (block.shape[0], block.shape[1]))
        if any(len(self._own(row)) != len(own) or row.nodes[0] in self.of for row in stack):
            stack = [block]
        nodes = [x for row in zip(*(row.nodes for row in stack), strict=True) for x in row]
        tensor = Tensor(block.name, nodes, (len(own), len(stack)), is_batch=len(stack) > 1)
        layers = [self.structure.layer_of.get(row.nodes[0]) for row in stack]
        first = layers[0]
        if first and all(
            layer and layer.z is row and (layer.W, layer.b) == (first.W, first.b)
            for layer, row in zip(layers, stack, strict=True)
        ):
            tensor.layers = list(filter(None, layers))
        return tensor

    def _in_order(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        index = {tensor: k for k, tensor in enumerate(tensors)}
        missing = {tensor: len(self.sources[tensor]) for tensor in tensors}
        ready = [k for tensor, k in index.items() if not missing[tensor]]
        ordered = []
        while ready:
            ordered.append(tensors[heapq.heappop(ready)])
            for user in self.users[ordered[-1]]:
                missing[user] -= 1
                if not missing[user]:
                    heapq.heappush(ready, index[user])
        return ordered

    def has_detour(self, source: Tensor, user: Tensor) -> bool:
        """Whether a way through other tensors joins these two as well."""
        waiting = [x for x in self.sources[user] if x is not source and self.users[source][1:]]
        seen = set(waiting)
        while waiting and source not in seen:
            new = set(self.sources[waiting.pop()]) - seen
            seen |= new
            waiting += new
        return source in seen

    # ---- Names

    def _name_batches(self) -> None:
        """z⁽¹⁾ to z⁽⁴⁾ are z, and ℓ₁ to ℓ₄ are ℓ."""
        batches = [tensor for tensor in self.all if tensor.is_batch]
        stems = []
        for batch in batches:
            names = [self.structure.block_of[x].name for x in batch.nodes[: batch.shape[1]]]
            alike = len({name.subscript for name in names}) == 1
            stems.append(Name(names[0].base, names[0].subscript * alike))
        taken = {tensor.name for tensor in self.all if not tensor.is_batch}
        for batch, name in zip(batches, numbered(stems, taken), strict=True):
            batch.name = name

    def _name_bare_layers(self) -> None:
        """W₂, b₂, z₂ and a₂ for the second layer, where nobody has labelled them."""
        done = {self.of[self.graph.root]}
        for z, number in self._numbers.items():
            parts = self.weights(z), self.bias(z), z, self.activation(z)
            for letter, part in zip("Wbza", parts, strict=True):
                if not part or part in done:
                    continue
                if not any(x.label or group_of(x) for x in part.nodes):
                    self.names.discard(part.name)
                    part.name = spare(Name(letter, number), self.names)
                    done.add(part)

    @cached_property
    def deltas(self) -> dict[Tensor, Name]:
        """What ∂J/∂z is called, for each layer's z."""

        def index(z: Tensor) -> str:
            by_weights = z.layers[0].W.name.subscript * bool(z.layers[0].W.nodes[0].label)
            return by_weights or z.name.subscript or self._numbers[z]

        names = [Name("δ", index(z)) for z in self._numbers]
        return dict(zip(self._numbers, numbered(names, self.names), strict=True))

    def delta(self, z: Tensor) -> Symbol:
        return type(z.symbol)(self.deltas[z])

    def title(self, z: Tensor) -> str:
        number = self.deltas[z].subscript
        is_shared = (
            sum(bool(user.layers) for user in self.users[self.of[z.layers[0].W.nodes[0]]]) > 1
        )
        if number.isdigit() and self._layer_numbers[number] == 1 and not is_shared:
            return f"layer {number}"
        return f"the layer of {(self.activation(z) or z).name}"

    @cached_property
    def _layer_numbers(self) -> Counter[str]:
        return Counter(name.subscript for name in self.deltas.values())

    # ---- The parts of a layer

    def activation(self, z: Tensor) -> Tensor | None:
        """The a of a layer's z."""
        users = self.users[z]
        is_activated = z.layers and z.layers[0].a and len(users) == 1
        return users[0] if is_activated and self.sources[users[0]] == [z] else None

    def weights(self, z: Tensor) -> Tensor:
        return self._as_tensor(z.layers[0].W, (z.shape[0], len(z.layers[0].x.nodes)))

    def bias(self, z: Tensor) -> Tensor | None:
        block = z.layers[0].b
        return self._as_tensor(block, (z.shape[0], 1)) if block else None

    def _as_tensor(self, block: Block, shape: tuple[int, int]) -> Tensor:
        tensor = self.of[block.nodes[0]]
        whole = tensor.shape == shape and self.structure.block_of[block.nodes[0]] is block
        return tensor if whole else Tensor(block.name, block.nodes, shape)

    def inputs(self, z: Tensor) -> tuple[Tensor, dict[Tensor, range]]:
        """A layer's x, which may be [h; x], and the rows of each tensor that is in it once."""
        return self._inputs[z]

    def columns(self, z: Tensor, span: range) -> Symbol:
        """Those of a layer's weights: W[:,1…2], or U if they are a matrix of that name."""
        weights = self.weights(z)
        if len(span) == weights.shape[1]:
            return weights.symbol
        nodes = [node for j in span for node in weights.column(j)]
        group, *others = set(map(group_of, nodes))
        if group and not others and group.shape == (weights.shape[0], len(span)):
            return Vector(self.graph.names.of_group(group))
        if len(nodes) == 1 and nodes[0].label and not group:
            return Symbol(self.graph.name(nodes[0]))
        numbers = "…".join(dict.fromkeys([str(span[0] + 1), str(span[-1] + 1)]))
        return compound(weights.symbol, f"[:,{numbers}]")

    def _find_inputs(self, z: Tensor) -> tuple[Tensor, dict[Tensor, range]]:
        rows = list(zip(*(layer.x.nodes for layer in z.layers), strict=True))
        nodes, width = [x for row in rows for x in row], z.shape[1]
        parts: list[Symbol | None] = []  # None for plain numbers, or for a part of a tensor
        spans, start = {}, 0
        uses = Counter(map(self.of.get, nodes))
        for tensor, run in groupby(rows, lambda row: self.of.get(row[0])):
            span = range(start, start := start + len(list(run)))
            members = nodes[span.start * width : span.stop * width]
            whole = tensor and tensor.shape[1] == width and same_nodes(tensor.nodes, members)
            parts.append(tensor.symbol if tensor and whole else None)
            if tensor and whole and uses[tensor] == len(members):
                spans[tensor] = span
        if spans and len(parts) == 1:
            return next(iter(spans)), spans
        if parts.count(None) > 1 or len(parts) > MOST_JOINED:
            parts = [None]
        index = self._numbers[z] * (Name("x") in self.names or len(parts) > 1)
        symbols = [part or Vector(spare(Name("x", index), self.names)) for part in parts]
        pieces: list[Symbol | str] = [piece for x in symbols for piece in ("; ", x)][1:]
        symbol = compound("[", *pieces, "]") if symbols[1:] else symbols[0]
        return Tensor(symbol.name, nodes, (len(rows), width), spelling=symbol), spans

    def definition(self, tensor: Tensor) -> Term | None:
        """Wx + b, σ(z), Σ(y − ŷ)². None for a leaf, or if the entries have no one formula."""
        if tensor.layers:
            bias, (x, spans) = self.bias(tensor), self.inputs(tensor)
            pairs = [(self.columns(tensor, span), part.symbol) for part, span in spans.items()]
            is_split = sum(map(len, spans.values())) == x.shape[0]
            if not is_split or any(isinstance(weights, Compound) for weights, _ in pairs):
                pairs = [(self.weights(tensor).symbol, x.symbol)]
            products = (
                Call("@", pair) if any(isinstance(k, Vector) for k in pair) else times(*pair)
                for pair in pairs
            )
            return plus(*products, *([bias.symbol] if bias else []))
        if not all(node.op for node in tensor.nodes):
            return None
        return formula_of(self, tensor, list(map(self.graph.formulas.definition, tensor.nodes)))


LONGEST_FORMULA = 12  # symbols
LONGEST_LISTING = 4  # entries
Shape = tuple[int, int]


def same_nodes(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return list(map(id, a)) == list(map(id, b))


def formula_of(tensors: Tensors, tensor: Tensor, terms: Sequence[Term]) -> Term | None:
    """What gives these terms, one for each entry: a formula in tensors, or else a short listing."""
    lifted = (_lifted(tensors, term, tensor.shape, k) for k, term in enumerate(terms))
    first = next(lifted)
    if _is_readable(first) and all(other == first for other in lifted):
        return first
    is_short = tensor.shape[1] == 1 and 1 < len(terms) <= LONGEST_LISTING
    if not is_short or all(isinstance(term, Number) for term in terms):
        return None
    listing = Call("[]", tuple(terms))
    return listing if _is_readable(listing) else None


def _is_readable(term: Term) -> bool:
    """Not if it is long, or names an entry that has no label of its own."""
    symbols = list(symbols_in(term))
    return len(symbols) <= LONGEST_FORMULA and all(x.node is None or x.node.label for x in symbols)


def _lifted(tensors: Tensors, term: Term, shape: Shape, position: int) -> Term:
    """`term`, with a tensor in place of each entry that stands where this one does."""
    row, column = divmod(position, shape[1])
    places = {(1, 1): 0, (shape[0], 1): row, (1, shape[1]): column, shape: position}

    def lift(term: Term) -> Term:
        match term:
            case Symbol(_, node) if node is not None:
                tensor = tensors.of[node]
                return tensor.symbol if places.get(tensor.shape) == tensors.position[node] else term
            case Call("softmax", (place, *logits)) if whole := _whole(tensors, logits, column):
                if place == Number(row + 1) and whole.shape == shape:
                    return Call("softmax", (whole.symbol,))
                if not whole.is_batch:
                    return Call("softmax", (place, whole.symbol))
            case Sum(parts) if total := _total(tensors, parts, shape, column):
                return total
        return mapped(term, lift)

    return lift(term)


def _whole(tensors: Tensors, terms: Sequence[Term], column: int) -> Tensor | None:
    """The vector, or the batch with this column, that these terms list."""
    nodes: list[Any] = [getattr(term, "node", None) for term in terms]
    if not (tensor := tensors.of.get(nodes[0])):
        return None
    return tensor if same_nodes(tensor.column(column % tensor.shape[1]), nodes) else None


def _total(tensors: Tensors, parts: Sequence[Term], shape: Shape, column: int) -> Term | None:
    """Σ of one formula, over all of a tensor or, within a batch, over each column."""
    named = (tensors.of[x.node] for x in symbols_in(parts[0]) if x.node is not None)
    over = max(named, key=lambda tensor: len(tensor.nodes), default=None)
    if over is None or over.shape == shape or shape not in ((1, 1), (1, over.shape[1])):
        return None
    positions = range(column, len(over.nodes), shape[1])
    if len(positions) != len(parts):
        return None
    lifted = {_lifted(tensors, x, over.shape, k) for x, k in zip(parts, positions, strict=True)}
    return Call("Σ", (lifted.pop(),)) if len(lifted) == 1 else None
