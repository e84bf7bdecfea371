"""Backpropagation neuron by neuron: each δ from those after it, each weight's gradient from δ."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from ...core.value import Value
from ..formulas.names import Name, numbered
from ..formulas.notation import Notation, shortened
from ..formulas.terms import ONE, Symbol, Term, symbols_in
from ..graph import reasons
from ..graph.boxes import Link
from .equations import Equation, Section, equation, plain_equation
from .shares import activation_slope
from .structure import Structure
from .tensors import Tensors


class ByNeuron:
    def __init__(self, structure: Structure) -> None:
        self.structure, self.graph = structure, structure.graph
        names = [Name("δ", structure.index(neuron)) for neuron in structure.neurons]
        sums = (neuron.z for neuron in structure.neurons)
        self._deltas = dict(zip(sums, numbered(names, self.graph.names.taken), strict=True))

    @cached_property
    def tensors(self) -> Tensors:
        return Tensors(self.structure)

    def parts(self) -> list[list[Value]]:
        """The computed boxes, with a neuron's z and a together."""
        parts = []
        for node in self.graph.nodes:
            neuron = self.structure.neuron_of.get(node)
            if neuron and node is neuron.a:
                parts.append([neuron.z, node])
            elif node.op and not (neuron and neuron.a is not None):
                parts.append([node])
        return parts

    def title(self, part: Sequence[Value]) -> str:
        return f"{'neuron ' * (part[0] in self._deltas)}{self.graph.name(part[-1])}"

    # ---- Equations

    def symbol(self, node: Value, write: Notation) -> str:
        """δ for a neuron's z, and ∂J/∂a for any other node."""
        delta = self._deltas.get(node)
        return write.name(delta) if delta else self.graph.gradient_name(node, write)

    def left(self, node: Value, write: Notation) -> str:
        names = [self.graph.gradient_name(node, write), self.symbol(node, write)]
        return " = ".join(dict.fromkeys(names))

    def product(self, link: Link, write: Notation) -> list[str]:
        """What passes along a link, in symbols and by formula: ∂J/∂a · σ′(z), δ · x."""
        graph, term = self.graph, self.graph.formulas.slope(link)
        z = Symbol(graph.name(link.source))
        prime = link.source in self._deltas and activation_slope(link.node, link.source, z)
        if link.node is graph.root and link.node not in self._deltas:
            return [write.slope(prime or term), write.slope(term)]
        upstream = self.symbol(link.node, write)
        slopes = (prime or term, term)
        return [upstream + (write.wide_dot + write.later_factor(x)) * (x != ONE) for x in slopes]

    def gradient(self, node: Value, write: Notation) -> Equation:
        graph, grads = self.graph, self.graph.grads
        links, total = graph.uses[node], grads.get(node, 0.0)
        shown = shortened(links)
        products = [self.product(k, write) if k else [write.ellipsis] * 2 for k in shown]
        sides = [write.added(column) for column in zip(*products, strict=True)]
        pairs = [(grads.get(link.node, 0.0), link.local) for link in links]
        if links and all(math.isfinite(a * b) for a, b in pairs):
            if len(links) > 1:
                texts = (write.numbers_times(x) if x else write.ellipsis for x in shortened(pairs))
                sides.append(write.added(list(texts)))
                if len(shown) == len(links):
                    sides += write.sum_sides([a * b for a, b in pairs], total)
            elif links[0].local != 1 and links[0].node is not graph.root:
                sides += write.product_sides(pairs[0], total)
        sides.append(write.number(total))
        return equation(self.left(node, write), ([side] for side in sides), write)

    # ---- The whole derivation

    def sections(self, nodes: Collection[Value], write: Notation) -> Iterator[Section]:
        """All that it takes to reach the gradients of these nodes."""
        graph, parts = self.graph, self.parts()
        wanted, needed = set(nodes), graph.between(nodes)
        order = {node: k for k, part in enumerate(parts) for node in part}
        leaves: dict[int, list[Value]] = {}  # each is complete once its oldest user is done
        for leaf in dict.fromkeys(nodes):
            if not leaf.op and graph.uses.get(leaf):
                leaves.setdefault(min(order[k.node] for k in graph.uses[leaf]), []).append(leaf)
        if graph.root not in self._deltas and graph.root not in wanted:
            needed.discard(graph.root)
        terms: list[Term] = []
        for k, part in reversed(list(enumerate(parts))):
            shown = [node for node in reversed(part) if node in needed] + leaves.get(k, [])
            if shown or part[-1] is graph.root:
                definitions = (reasons.definition(graph, node, write) for node in part)
                equations = list(map(plain_equation, definitions))
                equations += (self.gradient(node, write) for node in shown)
                notes = reasons.zeros_and_nans(graph, shown, write)
                yield Section(f"Back through {self.title(part)}", equations, notes, is_brief=True)
                links = (link for x in shown for link in shortened(graph.uses[x]) if link)
                terms += [*map(graph.formulas.slope, links), *map(graph.formulas.definition, part)]
        mentioned = dict.fromkeys(x.node for term in terms for x in symbols_in(term))
        unnamed = (x for x in mentioned if x is not None and not x.label)
        legend = [
            reasons.definition(graph, x, write) for x in unnamed if not (x.op and x in needed)
        ]
        if legend := legend + reasons.aliases(terms, write):
            yield Section("Where", list(map(plain_equation, legend)), is_brief=True)
