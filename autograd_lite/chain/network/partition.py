"""A partition of the boxes into tensors, with the equations that hold between them.

A formula from the table of closed forms is kept only if it reproduces the engine's numbers.
Otherwise a gradient goes back through the Jacobian, which is always true.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from ...core.value import Value
from ..formulas.matrices import ABSENT, Matrix, add_up, agrees
from ..formulas.names import Name, claim
from ..formulas.terms import (
    ONE,
    Alias,
    Call,
    Derivative,
    Infix,
    Remarked,
    Symbol,
    Term,
    collect,
    evaluate,
    mapped,
    matmul,
    product_of,
    symbols_in,
    transposed,
)
from ..graph.boxes import Link
from ..graph.graph import Graph
from ..graph.neurons import Neuron
from .forms import FORMS
from .reader import Form, Gradient, Reader, listing, reshaped, spread
from .tensor import Layer, Tensor

LONGEST_FORMULA = 24  # symbols
LONGEST_LISTING = 4  # entries


@dataclass(eq=False)
class Contribution:
    """The part of `source`'s gradient that comes from `user`.

    links     those between the two, by their source
    term      its formula: Wᵀδ, ∂J/∂a ⊙ (1 − a²)
    local     the local derivative, if `term` is the user's gradient times that, entry by entry
    prime     the same as an activation's derivative: tanh′(z)
    """

    user: Tensor
    source: Tensor
    links: dict[Value, list[Link]]
    is_direct: bool  # whether a longer way joins the two as well
    term: Term = ONE
    local: Term | None = None
    prime: Term | None = None

    @property
    def upstream(self) -> Term:
        """The user's gradient, which is left out for the root."""
        is_root = self.user.nodes[0] is self.user.graph.root and not self.user.delta
        return ONE if is_root else self.user.upstream

    @property
    def symbols(self) -> Term:
        """The shortest way to write it."""
        return product_of(self.upstream, self.prime) if self.prime else self.term

    @property
    def is_diagonal(self) -> bool:
        """Whether each entry of the source feeds just one of the user."""
        return self.local is not None

    @property
    def jacobian(self) -> Term | None:
        """The formula of ∂user/∂source for vectors, or of its diagonal, if it has one."""
        match self.term:
            case _ if self.local is not None:
                return None if self.local == self.derivative else self.local
            case Infix("@", (matrix, upstream)) if upstream == self.upstream:
                is_vector = self.source.shape[1] == 1 or self.source.is_batch
                formula = transposed(matrix)
                return formula if is_vector and formula != self.derivative else None
        return None

    @cached_property
    def derivative(self) -> Term:
        """The symbol ∂user/∂source. For a lone user it has the source's shape, as gradients do."""
        user, source = self.user.nodes, self.source.nodes

        def entry(i: int, j: int) -> float:
            links = self.links.get(node, ()) if isinstance(node := source[j], Value) else ()
            return add_up(link.local for link in links if link.node is user[i])

        numbers = self.locals if self.user.is_lone else Matrix(len(user), len(source), entry)
        symbol = Derivative(self.user.symbol, self.source.symbol, numbers)
        return Remarked(symbol, "direct") if self.is_direct else symbol

    @property
    def diagonal(self) -> Derivative:
        """The symbol ∂user/∂source, for the local derivatives entry by entry."""
        return Derivative(self.user.symbol, self.source.symbol, self.locals)

    @property
    def locals(self) -> Matrix:
        """The local derivative by each entry of the source, where this is diagonal."""
        return self.source.by_node(lambda x: add_up(k.local for k in self.links.get(x, ())))

    @property
    def result(self) -> Matrix:
        """Its numbers, from the engine's edges."""
        return self._passed(None)

    def by_example(self) -> list[Matrix]:
        """Return its parts that come from each example of a batch."""
        return [self._passed(set(self.user.column(j))) for j in range(self.user.shape[1])]

    def _passed(self, users: set[Value | float] | None) -> Matrix:
        grads = self.user.graph.grads

        def passed(node: Value) -> float:
            links = (k for k in self.links.get(node, ()) if users is None or k.node in users)
            return add_up(
                grads[k.node] * k.local for k in links if k.node in grads and not k.blocked
            )

        return self.source.by_node(passed)


class Partition:
    """Tensors that hold each box of a graph once.

    tensors   in an order in which they could be computed
    of        each box's tensor; `position` is its place there, row by row
    sources   for each tensor, those that feed it; `users` is the reverse
    layers    for each tensor that is a weighted sum of neurons, its layer
    """

    def __init__(self, graph: Graph, tensors: Sequence[Tensor]) -> None:
        self.graph, self.tensors = graph, tensors
        self.of = {node: tensor for tensor in tensors for node in tensor.boxes}
        self.position = {
            x: k for tensor in tensors for k, x in enumerate(tensor.nodes) if isinstance(x, Value)
        }
        self.sources = {tensor: sources_of(tensor, self.of) for tensor in tensors}
        self.users: dict[Tensor, list[Tensor]] = {tensor: [] for tensor in tensors}
        for tensor, sources in self.sources.items():
            for source in sources:
                self.users[source].append(tensor)
        self.layers: dict[Tensor, Layer] = {}
        self.reader = Reader(graph, self.of, self.position, FORMS)
        self._aliases: dict[Hashable, Name] = {}
        self._form = cache(self.reader.definition)
        self._arrivals = cache(self._arrivals_from)
        self._links = cache(self._links_into)
        self.contribution = cache(self._contribution)

    def add_layer(self, uses: list[list[Neuron]]) -> Layer:
        """Record a layer, given its neurons for each example."""
        first = uses[0]
        z, a = self.of[first[0].z], self.of[first[0].output]
        is_activated = a is not z and self.users[z] == [a] and self.sources[a] == [z]
        weights = dict.fromkeys(self.of[w] for neuron in first for w in neuron.weights)
        bias = dict.fromkeys(self.of[neuron.bias] for neuron in first if neuron.bias is not None)
        is_activated = is_activated and a.shape == z.shape
        self.layers[z] = Layer(z, a if is_activated else None, uses, list(weights), list(bias))
        return self.layers[z]

    @cached_property
    def parameters(self) -> set[Tensor]:
        """The tensors that hold the layers' weights and biases."""
        return {x for layer in self.layers.values() for x in (*layer.weights, *layer.bias)}

    def activation(self, z: Tensor) -> Tensor | None:
        return self.layers[z].a if z in self.layers else None

    def has_detour(self, source: Tensor, user: Tensor) -> bool:
        """Whether a way through other tensors joins these two as well."""
        if len(self.users[source]) == 1:
            return False
        if self._is_scalar(user) and len(self.of) == len(self.tensors):
            return self.graph.is_direct(self._links(user)[source][source.boxes[0]][0])
        waiting = [x for x in self.sources[user] if x is not source]
        seen = set(waiting)
        while waiting and source not in seen:
            new = set(self.sources[waiting.pop()]) - seen
            seen |= new
            waiting += new
        return source in seen

    # ---- Forward

    def definition(self, tensor: Tensor) -> Term | None:
        """Return Wx + b, σ(z) or Σ(y − ŷ)². A leaf has none, nor do entries with no pattern."""
        if not tensor.is_computed:
            return None
        formulas = self.graph.formulas
        if self._is_scalar(tensor):
            return self.in_tensors(formulas.printed(tensor.boxes[0]))
        form = self._form(tensor)
        if form and _is_true(term := spread(form.term, tensor.shape), tensor.values, 1.0):
            return self.in_tensors(term)
        is_whole = all(x.op if isinstance(x, Value) else x is not ABSENT for x in tensor.nodes)
        if len(tensor.nodes) > LONGEST_LISTING or not is_whole:
            return None
        terms = [
            formulas.definition(x) if isinstance(x, Value) else formulas.expression(x).term
            for x in tensor.nodes
        ]
        term = terms[0] if tensor.is_lone else listing(terms, tensor.shape)
        is_labelled = all(x.node is None or x.node.label for x in symbols_in(term))
        return self.in_tensors(term) if is_labelled and _is_true(term, tensor.values, 1.0) else None

    def _is_scalar(self, tensor: Tensor) -> bool:
        """Whether this is one number made from single numbers, whose formulas are its box's."""
        return tensor.is_lone and tensor not in self._fed_by_vectors

    @cached_property
    def _fed_by_vectors(self) -> set[Tensor]:
        return {
            user for tensor in self.tensors if not tensor.is_lone for user in self.users[tensor]
        }

    @cached_property
    def _taken(self) -> set[Name]:
        return self.graph.names.taken | {x for t in self.tensors for x in (t.name, t.delta) if x}

    def in_tensors(self, term: Term) -> Term:
        """Give lone boxes the names of their tensors, and each alias a name that is free."""
        match term:
            case Alias(name, None, _, meaning, key):
                if key is not None and (name, key) not in self._aliases:
                    self._aliases[name, key] = claim(name, self._taken)
                name = self._aliases.get((name, key), name)
                return replace(term, name=name, meaning=meaning and self.in_tensors(meaning))
            case Symbol(_, Value() as node) if self.of[node].is_lone:
                return replace(term, name=self.of[node].name)
        return mapped(term, self.in_tensors)

    # ---- Backward

    def _links_into(self, user: Tensor) -> dict[Tensor, dict[Value, list[Link]]]:
        found: dict[Tensor, dict[Value, list[Link]]] = {x: {} for x in self.sources[user]}
        for node in user.boxes:
            for link in self.graph.links[node]:
                found[self.of[link.source]].setdefault(link.source, []).append(link)
        return found

    def _arrivals_from(self, user: Tensor, upstream: Term) -> dict[Tensor, list[Gradient | None]]:
        form: Form | None = self._form(user)
        found: dict[Tensor, list[Gradient | None]] = {}
        for source, gradient in form.back(Gradient(upstream)) if form else ():
            found.setdefault(source, []).append(gradient)
        return found

    def _contribution(self, user: Tensor, source: Tensor) -> Contribution:
        """Return the part of the source's gradient that comes from this user."""
        links = self._links(user)[source]
        found = Contribution(user, source, links, self.has_detour(source, user))
        upstream = found.upstream
        if self._is_scalar(user):
            local = collect(map(self.graph.formulas.local, links[source.boxes[0]]))
            found.local = self.in_tensors(local)
            found.term = product_of(upstream, found.local)
        elif closed := self._closed_form(found):
            found.term, found.local = closed
        elif user.is_lone:
            found.term, found.local = product_of(upstream, found.derivative), found.derivative
        else:
            product = matmul(transposed(found.derivative), reshaped(upstream, (len(user.nodes), 1)))
            found.term = reshaped(product, source.shape)
        if self.activation(source) is user and found.local is not None:
            function = self.layers[source].function
            prime = Call(f"{function}′", (source.symbol,), lambda _: found.locals)
            found.prime = prime if function else None
        return found

    def _closed_form(self, contribution: Contribution) -> tuple[Term, Term | None] | None:
        """Return the table's formula and its diagonal local derivative, if the formula is true."""
        user, source, upstream = contribution.user, contribution.source, contribution.upstream
        locals_: dict[Term, list[Term]] = {}
        for gradient in self._arrivals(user, upstream).get(source, [None]):
            if gradient is None:
                return None
            locals_.setdefault(gradient.upstream, []).append(gradient.local)
        gradients = [Gradient(head, collect(terms)) for head, terms in locals_.items()]
        terms = tuple(gradient.term for gradient in gradients)
        term = spread(Infix("+", terms) if terms[1:] else terms[0], source.shape)
        if not _is_true(term, contribution.result, evaluate(upstream).largest()):
            return None
        is_diagonal = list(locals_) == [upstream]
        return self.in_tensors(term), self.in_tensors(gradients[0].local) if is_diagonal else None


def sources_of(tensor: Tensor, of: dict[Value, Tensor]) -> list[Tensor]:
    """Return the tensors that feed this one, in the order of its formula."""
    computed = (node for node in tensor.boxes if node.op)
    feeders: Iterable[Value] = (x for node in computed for x in tensor.graph.sources(node))
    return list(dict.fromkeys(map(of.__getitem__, feeders)))


def _is_true(term: Term, numbers: Matrix, scale: float) -> bool:
    """Whether a formula is short enough to read, and gives these numbers."""
    is_short = sum(1 for _ in symbols_in(term)) <= LONGEST_FORMULA
    return is_short and agrees(evaluate(term), numbers, scale)
