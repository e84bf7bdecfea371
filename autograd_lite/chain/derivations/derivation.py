"""Backpropagation at one level of detail. By neuron and by layer, only the partition differs."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ...core.support.groups import group_of
from ...core.value import Value
from ..formulas.matrices import ABSENT, Matrix
from ..formulas.names import Name
from ..formulas.notation import MOST_FACTORS, MOST_SHOWN, Notation
from ..formulas.terms import (
    ONE,
    Arithmetic,
    Call,
    Equation,
    Infix,
    Number,
    Product,
    Remarked,
    Symbol,
    Term,
    evaluate,
    is_scalar,
    literal,
    product_of,
    replaced,
    subterms,
    symbols_in,
    transposed,
    worked_sum,
)
from ..graph import equations, reasons
from ..graph.graph import Graph
from ..network.forms import NOTES
from ..network.network import Network
from ..network.partition import Contribution
from ..network.reader import listing
from ..network.tensor import Tensor

DETAILS = ("edge", "neuron", "layer")
MOST_WORKED = 3  # contributions of matrices to one gradient that are each multiplied out
BATCH = "Each column belongs to one example of the batch."
EXAMPLES = "The terms of each sum are the contributions of the examples, in order."
GAPS = "• is an entry that is not in this graph, or that a later group has taken."
ROW_SOFTMAX = "softmax takes each row by itself."


class Unit(NamedTuple):
    """Computed boxes that are stepped through as one: a box, a neuron, a layer or a matrix."""

    nodes: tuple[Value, ...]
    title: tuple[str | Name, ...] = ()  # words and symbols
    tensors: tuple[Tensor, ...] = ()  # by neuron or by layer: one, or a layer's z and a


class Section(NamedTuple):
    """Equations under one title. If it `is_brief`, each runs on in one line."""

    title: str
    equations: Sequence[Equation]
    notes: Sequence[str] = ()
    is_brief: bool = False
    is_spaced: bool = False  # in plain text, by a blank line before each
    conclusion: Equation | None = None  # what the equations add up to


def level_of(graph: Graph, detail: str, keep: Iterable[object]) -> "Level | None":
    """Return the graph by neuron or by layer, with a box for each node of `keep`. By edge, None."""
    if detail not in DETAILS:
        raise ValueError(f"detail must be 'edge', 'neuron' or 'layer', not {detail!r}.")
    return None if detail == "edge" else Level(Network(graph, keep), detail == "neuron")


class Level:
    """The equations of a network, with its tensors or its single boxes as the quantities."""

    def __init__(self, network: Network, by_neuron: bool) -> None:
        self.network, self.graph, self._by_neuron = network, network.graph, by_neuron
        self.partition = network.by_neuron if by_neuron else network

    @cached_property
    def units(self) -> list[Unit]:
        """The computed tensors in order, with each layer's z and a together."""
        layers = {layer.output: layer for layer in self.partition.layers.values()}
        units = []
        for tensor in self.partition.tensors:
            if tensor.is_computed and not self.partition.activation(tensor):
                layer = layers.get(tensor)
                parts = (layer.z, tensor) if layer and layer.a else (tensor,)
                nodes = tuple(node for part in parts for node in part.boxes)
                units.append(Unit(nodes, layer.title if layer else (tensor.name,), parts))
        return units

    def role(self, source: Tensor, user: Tensor) -> str:
        """Say what a source is to a layer: "bias", "weights" or "input". Otherwise "gradient"."""
        if not (layer := self.partition.layers.get(user)):
            return "gradient"
        if source in layer.weights:
            return "weight" if self._by_neuron else "weights"
        return "bias" if source in layer.bias else "input"

    def in_order(self, sources: Iterable[Tensor], user: Tensor) -> list[Tensor]:
        """Sort a layer's sources: the bias, the weights, and then the inputs."""
        ranks = {"bias": 0, "weight": 1, "weights": 1}
        return sorted(sources, key=lambda source: ranks.get(self.role(source, user), 2))

    # ---- Equations

    def value(self, tensor: Tensor) -> Equation:
        """Return z = Wx + b = [1, 2]ᵀ."""
        result = literal(tensor.values)
        if tensor.is_lone:
            result = equations.value(self.graph, tensor.boxes[0])
        elif not self.graph.changed.keys().isdisjoint(tensor.boxes):
            result = Remarked(result, "changed")
        formulas = filter(None, [self._entries(tensor), self.partition.definition(tensor)])
        return Equation([tensor.symbol, *formulas, result])

    def _entries(self, tensor: Tensor) -> Term | None:
        """Return [a, b]ᵀ, if the entries have labels that the tensor's name does not tell."""
        nodes, letter = tensor.boxes, tensor.name.base.lower()
        if tensor.group or tensor.is_batch or tensor.is_lone or not all(x.label for x in nodes):
            return None
        if all(self.graph.name(x).base.lower() == letter and not group_of(x) for x in nodes):
            return None
        return listing(list(map(self.graph.symbol, nodes)), tensor.shape)

    def gradient(self, tensor: Tensor) -> Equation:
        """Return ∂J/∂a = the sum of its contributions, in symbols, in formulas and in numbers."""
        parts = [self.partition.contribution(user, tensor) for user in self.partition.users[tensor]]
        total = literal(tensor.gradients)
        if len(parts) < 2:
            return equation_of(tensor, [side for x in parts for side in sides_of(x)], total)
        sides: list[Term] = [
            Infix("+", tuple(part.symbols for part in parts)),
            Infix("+", tuple(part.term for part in parts)),
        ]
        if len(parts) <= (MOST_FACTORS if tensor.is_lone else MOST_WORKED):
            worked = [in_numbers(part) for part in parts]
            if any(worked) and all(part.result.is_finite() for part in parts):
                terms = (x or literal(part.result) for x, part in zip(worked, parts, strict=True))
                sides.append(Infix("+", tuple(terms)))
        return equation_of(
            tensor, [*sides, *_added([x.result for x in parts], tensor.gradients)], total
        )

    def _delta(self, z: Tensor, a: Tensor) -> Equation | None:
        """Return δ = (Wᵀδ) ⊙ σ′(z), if a feeds one layer and nothing else."""
        user, *others = self.partition.users[a] or [a]
        if others or user not in self.partition.layers or self._by_neuron:
            return None
        inner, outer = self.partition.contribution(a, z), self.partition.contribution(user, a)
        if not inner.is_diagonal or not (outer.jacobian or outer.source.is_lone):
            return None
        sides = [replaced(x, a.derivative, outer.term) for x in (inner.symbols, inner.term)]
        if (numbers := in_numbers(inner)) and (upstream := in_numbers(outer)):
            sides += product_of(upstream, literal(inner.locals)), numbers
        return equation_of(z, sides, literal(z.gradients))

    # ---- The whole derivation

    def sections(self, nodes: Collection[Value], write: Notation) -> list[Section]:
        """Return the forward pass, and all that it takes to reach the gradients of these nodes.

        By neuron there are too many values for one forward pass, so each stands with its neuron.
        """
        partition = self.partition
        wanted = dict.fromkeys(partition.of[node] for node in nodes if node in partition.of)
        sections = list(self._backward(wanted, write))
        if self._by_neuron:
            sections += self._legend(sections)
        else:
            shown = (
                x for x in partition.tensors if x not in partition.parameters or self._entries(x)
            )
            is_batch = any(tensor.is_batch for tensor in partition.tensors)
            has_gaps = any(x is ABSENT for tensor in partition.tensors for x in tensor.nodes)
            values, notes = list(map(self.value, shown)), [BATCH] * is_batch + [GAPS] * has_gaps
            sections.insert(0, Section("Forward pass", values, notes, is_brief=True))
        return list(_annotated(sections))

    def _backward(self, wanted: Collection[Tensor], write: Notation) -> Iterator[Section]:
        partition, root = self.partition, self.partition.of[self.graph.root]
        needed = set(wanted)
        for tensor in partition.tensors:
            if not needed.isdisjoint(partition.sources[tensor]):
                needed.add(tensor)
        if not (root.delta or root in wanted):
            needed.discard(root)
        order = {tensor: k for k, unit in enumerate(self.units) for tensor in unit.tensors}
        leaves: dict[int, list[Tensor]] = {}  # each is complete once its oldest user is done
        for leaf in wanted:
            if leaf not in order and partition.users[leaf]:
                leaves.setdefault(min(order[x] for x in partition.users[leaf]), []).append(leaf)
        for k, (_, title, tensors) in reversed(list(enumerate(self.units))):
            z, own = tensors[0], [x for x in reversed(tensors) if x in needed]
            shown = own + self.in_order(leaves.get(k, []), z)
            if not (shown or (self._by_neuron and root in tensors)):
                continue
            lines = list(map(self.value, tensors)) if self._by_neuron else []
            if len(own) == 2 and own[0] not in wanted and (delta := self._delta(z, own[0])):
                shown = shown[1:]
                lines += delta, *map(self.gradient, shown[1:])
            else:
                lines += map(self.gradient, shown)
            notes = [EXAMPLES] * (z.is_batch and not partition.parameters.isdisjoint(shown))
            boxes = [node for tensor in shown for node in tensor.boxes]
            are_named = all(tensor.is_lone or tensor.boxes[0].label for tensor in shown)
            notes += reasons.zeros_and_nans(self.graph, boxes, write, are_named)
            heading = " ".join(["Back through", *map(str, title)])
            yield Section(heading, lines, notes, self._by_neuron, not self._by_neuron)

    def _legend(self, sections: Sequence[Section]) -> list[Section]:
        """Define the boxes with generated names that the sections only mention."""
        sides = [side for x in sections for equation in x.equations for side in equation.sides]
        defined = {equation.sides[0] for x in sections for equation in x.equations}
        nodes = dict.fromkeys(x.node for side in sides for x in symbols_in(side))
        tensors = (self.partition.of[node] for node in nodes if node is not None and not node.label)
        lines = [self.value(tensor) for tensor in tensors if tensor.symbol not in defined]
        return [Section("Where", lines, is_brief=True)] if lines else []


def equation_of(tensor: Tensor, sides: Iterable[Term], result: Term) -> Equation:
    """Return ∂J/∂z = δ = each of the sides = the result."""
    names = list(dict.fromkeys([tensor.derivative, tensor.upstream]))
    return Equation([*names, *sides, result], len(names))


def sides_of(part: Contribution) -> list[Term]:
    """Return a contribution in symbols, in formulas and in numbers, up to its result."""
    sides = [part.symbols, part.term, *filter(None, [in_numbers(part)])]
    if part.user.is_batch and not part.source.is_batch and part.source.shape != part.user.shape:
        sides += _added(part.by_example(), part.result)
    return sides


def local_derivative(part: Contribution) -> Equation | None:
    """Return ∂user/∂source or σ′(z), with its formula, if there is a short way to write it."""
    user, source, formula = part.user, part.source, part.jacobian
    if not part.is_diagonal:
        is_vector = user.shape[1] == source.shape[1] == 1
        if not (formula and is_vector):
            return None
        return Equation([part.derivative, transposed(formula) if user.is_lone else formula])
    if user.is_lone:
        left = part.derivative
    elif user.shape == source.shape:
        left = part.prime or Remarked(part.diagonal, "entry by entry")
    else:
        return None
    formulas = [formula] if formula and not isinstance(formula, Number) else []
    whole = [x for x in formulas if evaluate(x).shape == source.shape]
    return Equation([left, *whole, literal(part.locals)])


def in_numbers(part: Contribution) -> Term | None:
    """Return a contribution's formula with numbers for its operands, if that shows anything."""
    if not part.is_diagonal:
        return _substituted(part.term)
    if ONE in (part.upstream, part.local):
        return None
    return _substituted(product_of(part.upstream, literal(part.locals)))


def _substituted(term: Term) -> Term | None:
    match term:
        case Product(coefficient, (Infix() as inner,), below) if not is_scalar(term):
            numbers = _substituted(inner)
            return numbers and Product(coefficient, (numbers,), below)
        case Infix(sign, operands):
            values = list(map(evaluate, operands))
            if not all(map(Matrix.is_finite, values)):
                return None  # where ∞ may meet a gate's 0, no product would be true
            if sign != "+" and all(x.size == 1 for x in values):
                factors = tuple(x.entry(0, 0) for x in values)
                return Arithmetic("·", factors, math.prod(factors))
            return Infix(sign, tuple(map(literal, values)))
    return None


def _added(parts: Sequence[Matrix], total: Matrix) -> list[Term]:
    if total.size == 1 and len(parts) <= MOST_FACTORS:
        return worked_sum([part.entry(0, 0) for part in parts], total.entry(0, 0))[:-1]
    terms = list(map(literal, parts))
    if len(terms) > MOST_SHOWN:
        left_out = evaluate(Infix("+", tuple(terms[3:-1])))
        terms[3:-1] = [Symbol(Name("…"), value=left_out)]
    return [Infix("+", tuple(terms))]


def notes_on(terms: Iterable[Term]) -> list[str]:
    """Say what the less familiar functions and signs in these formulas mean."""
    notes = []
    for part in (part for term in terms for part in subterms(term)):
        match part:
            case Call("softmax", (logits,)) if min(evaluate(logits).shape) > 1:
                notes.append(ROW_SOFTMAX)
            case Call(name) | Infix(name) if name in NOTES:
                notes.append(NOTES[name])
    return list(dict.fromkeys(notes))


def _annotated(sections: Iterable[Section]) -> Iterator[Section]:
    """Define each alias before its first use, and explain each function under its first section."""
    known: set[Term | str] = set()
    for section in sections:
        lines: list[Equation] = []
        for equation in section.equations:
            asides = [x for x in equations.aliases(equation.sides) if x.sides[0] not in known]
            known.update(aside.sides[0] for aside in asides)
            lines += *asides, equation
        notes = [
            x for x in notes_on(side for line in lines for side in line.sides) if x not in known
        ]
        known.update(notes)
        yield section._replace(equations=lines, notes=[*notes, *section.notes])
