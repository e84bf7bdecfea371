"""Backpropagation layer by layer: the four equations, and their like for any other graph."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from ...core.support.groups import group_of
from ...core.value import Value
from ..formulas.notation import Notation, shortened
from ..graph import reasons
from ..graph.box_formulas import takes_logits
from .equations import CLOSE, OPEN, Equation, Section, Side, added, equation, inline, summed
from .shares import (
    Entrywise,
    Share,
    ToInputs,
    gradient,
    gradient_name,
    gradient_symbol,
    shares_from,
    value,
)
from .tensors import Tensor, Tensors

MOST_WORKED = 3  # shares of one gradient that are each multiplied out
BATCH = "Each column belongs to one row of the batch."
SHARES = "The terms of each sum are the shares of the batch's rows, in order."


class ByLayer:
    def __init__(self, tensors: Tensors) -> None:
        self.tensors, self.structure, self.graph = tensors, tensors.structure, tensors.graph
        self._shares: dict[Tensor, dict[Tensor, Share]] = {}

    def share(self, user: Tensor, source: Tensor) -> Share:
        if user not in self._shares:
            self._shares[user] = {share.source: share for share in shares_from(self.tensors, user)}
        return self._shares[user][source]

    def parts(self) -> list[list[Tensor]]:
        """The computed tensors, with a layer's z and a together."""
        tensors = self.tensors
        activations = {z: a for z in tensors.all if (a := tensors.activation(z))}
        sums = {a: z for z, a in activations.items()}
        computed = (x for x in tensors.all if x.nodes[0].op and x not in activations)
        return [[sums[x], x] if x in sums else [x] for x in computed]

    def title(self, part: Sequence[Tensor]) -> str:
        return self.tensors.title(part[0]) if part[0].layers else str(part[0].name)

    # ---- Equations

    def value(self, tensor: Tensor, write: Notation) -> Equation:
        """z = Wx + b = [...]."""
        name, numbers = write.formula(tensor.symbol), value(self.tensors, tensor)
        term = self.tensors.definition(tensor)
        if len(tensor.nodes) == 1:
            result: Side = [reasons.value_text(self.graph, tensor.nodes[0], write)]
        else:
            result = [numbers, *[write.remark("changed")] * self._has_changed(tensor)]
        formula = [write.formula(term)] if term else []
        return equation(name, [self._entries(tensor, write), formula, result], write)

    def _entries(self, tensor: Tensor, write: Notation) -> Side:
        """[a, b]ᵀ, where the entries have labels that the tensor's name does not tell."""
        nodes = tensor.nodes
        if tensor.is_batch or len(nodes) == 1 or not all(getattr(x, "label", 0) for x in nodes):
            return []
        matrices = (group and len(group.shape) == 2 for group in map(group_of, nodes))
        if tensor.spelling or (tensor.shape[1] > 1 and all(matrices)):
            return []  # [h; x] and [W U] tell theirs
        if group := group_of(nodes[0]):
            if math.prod(group.shape) == len(nodes) and all(group_of(x) is group for x in nodes):
                return []
        elif all(self.graph.name(x).base.lower() == tensor.name.base.lower() for x in nodes):
            return []
        return [inline([tensor.matrix(lambda node: write.name(self.graph.name(node)))], write)]

    def _has_changed(self, tensor: Tensor) -> bool:
        return not self.graph.changed.keys().isdisjoint(tensor.nodes)

    def left(self, tensor: Tensor, write: Notation) -> str:
        """∂J/∂a, or ∂J/∂z = δ."""
        names = (name(self.tensors, tensor, write) for name in (gradient_name, gradient_symbol))
        return " = ".join(dict.fromkeys(names))

    def gradient(self, tensor: Tensor, write: Notation) -> Equation:
        """The sum of the shares of all its users."""
        shares = [self.share(user, tensor) for user in self.tensors.users[tensor]]
        total = gradient(self.tensors, tensor)
        forms = [share and share.forms(write) for share in shortened(shares)]
        sides: list[Side] = [
            [write.added([x.symbols if x else write.ellipsis for x in forms])],
            [write.added([x.formulas or x.symbols if x else write.ellipsis for x in forms])],
        ]
        if len(shares) == 1:
            sides += shares[0].working(write)
        elif shares:
            if len(shares) <= MOST_WORKED and all(x and x.numbers for x in forms):
                sides.append(added([x.numbers for x in forms if x], write))
            sides.append(summed([share.result for share in shares], total, write))
        return equation(self.left(tensor, write), [*sides, [total]], write)

    def _delta(self, z: Tensor, a: Tensor, write: Notation) -> Equation | None:
        """δ = (Wᵀδ) ⊙ σ′(z), if a feeds one layer and nothing else."""
        inner, outer = self.share(a, z), [self.share(user, a) for user in self.tensors.users[a]]
        if not (isinstance(inner, Entrywise) and list(map(type, outer)) == [ToInputs]):
            return None
        upstream = outer[0].forms(write)
        forms = inner.forms(write, upstream)
        sides: list[Side] = [[forms.symbols], [forms.formulas]]
        if upstream.numbers and forms.numbers[1:]:
            sides.append([OPEN, *upstream.numbers, CLOSE, *forms.numbers[1:]])
        sides += [forms.numbers, [gradient(self.tensors, z)]]
        return equation(self.left(z, write), sides, write)

    # ---- The whole derivation

    def sections(self, nodes: Collection[Value], write: Notation) -> Iterator[Section]:
        """The forward pass, and then all that it takes to reach the gradients of these nodes."""
        tensors = self.tensors
        wanted = {tensors.of[node] for node in nodes if node in tensors.of}
        needed = set(wanted)
        for tensor in tensors.all:
            if not needed.isdisjoint(tensors.sources[tensor]):
                needed.add(tensor)
        yield self._forward(write)

        root, parts = tensors.of[self.graph.root], self.parts()
        if not (root.layers or root in wanted):
            needed.discard(root)
        order = {tensor: k for k, part in enumerate(parts) for tensor in part}
        leaves: dict[int, list[Tensor]] = {}  # each is complete once its oldest user is done
        for leaf in reversed(tensors.all):
            if leaf in wanted and leaf not in order and leaf is not root:
                leaves.setdefault(min(map(order.__getitem__, tensors.users[leaf])), []).append(leaf)
        for k, part in reversed(list(enumerate(parts))):
            own = [x for x in reversed(part) if x in needed]
            shown = own + sorted(leaves.get(k, []), key=lambda leaf: self.rank(leaf, part[0]))
            if shown:
                is_passing = len(own) == 2 and own[0] not in wanted
                yield self._backward(part, shown, is_passing, write)

    def _backward(
        self, part: list[Tensor], shown: list[Tensor], is_passing: bool, write: Notation
    ) -> Section:
        """If the gradient only passes through a layer's a, its δ may do without that equation."""
        z = part[0]
        if is_passing and (delta := self._delta(z, part[1], write)):
            shown = shown[1:]
            equations = [delta, *(self.gradient(x, write) for x in shown[1:])]
        else:
            equations = [self.gradient(x, write) for x in shown]
        is_summed = z.is_batch and any(x.nodes[0] in self.structure.parameters for x in shown)
        notes = reasons.zeros_and_nans(self.graph, [n for x in shown for n in x.nodes], write)
        return Section(f"Back through {self.title(part)}", equations, [SHARES] * is_summed + notes)

    def rank(self, leaf: Tensor, user: Tensor) -> int:
        """The bias comes first, then the weights, then the input."""
        parameters = [self.tensors.bias(user), self.tensors.weights(user)] if user.layers else []
        return parameters.index(leaf) if leaf in parameters else 2

    def _loose_parts(self, z: Tensor) -> list[Tensor]:
        """The W, b or x of a layer that is no tensor of the graph: tied weights, plain numbers."""
        tensors = self.tensors
        parts = [tensors.weights(z), tensors.bias(z), tensors.inputs(z)[0]] if z.layers else []
        return [part for part in parts if part and part not in tensors.users]

    def _numbers(self, tensor: Tensor, write: Notation) -> Equation:
        sides = [self._entries(tensor, write), [value(self.tensors, tensor)]]
        return equation(write.formula(tensor.symbol), sides, write)

    @cached_property
    def _has_classes(self) -> bool:
        return any(map(takes_logits, self.graph.everything))

    def _forward(self, write: Notation) -> Section:
        tensors, equations = self.tensors, []
        for tensor in tensors.all:
            if tensor.nodes[0] not in self.structure.parameters or self._entries(tensor, write):
                for source in tensors.sources[tensor] if self._has_classes else ():
                    equations += self.share(tensor, source).asides(write)
                equations += (self._numbers(part, write) for part in self._loose_parts(tensor))
                equations.append(self.value(tensor, write))
        is_batch = any(tensor.is_batch for tensor in tensors.all)
        return Section("Forward pass", equations, [BATCH] * is_batch, is_brief=True)
