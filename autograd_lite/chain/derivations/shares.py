"""What passes back along each arrow between two tensors: Wᵀδ, δaᵀ, ∂J/∂a ⊙ σ′(z).

A gradient has the shape of its tensor.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ...core.operations.softmax import cross_entropy, probability
from ...core.value import Value
from ..formulas.names import Name, numbered
from ..formulas.notation import Notation
from ..formulas.terms import ONE, Call, Number, Symbol, Term, Vector, collect, compound, minus, plus
from ..graph import reasons
from ..graph.boxes import Link
from .equations import Equation, Matrix, Side, equation, factors, plain_equation, summed
from .tensors import Tensor, Tensors, formula_of, same_nodes


class Forms(NamedTuple):
    """One quantity, three ways. Any but the first may be empty."""

    symbols: str
    formulas: str
    numbers: Side


def gradient_name(tensors: Tensors, tensor: Tensor, write: Notation) -> str:
    """∂J/∂a."""
    return write.derivative(tensors.of[tensors.graph.root].symbol, tensor.symbol)


def gradient_symbol(tensors: Tensors, tensor: Tensor, write: Notation) -> str:
    """δ for a layer's z, and ∂J/∂a for any other."""
    if tensor.layers:
        return write.formula(tensors.delta(tensor))
    return gradient_name(tensors, tensor, write)


def gradient(tensors: Tensors, tensor: Tensor) -> Matrix:
    return tensor.matrix(lambda node: tensors.graph.grads.get(node, 0.0))


def value(tensors: Tensors, tensor: Tensor) -> Matrix:
    return tensor.matrix(lambda x: x if type(x) is float else tensors.graph.numbers[x])


def activation_slope(a: Value, z: Value, of: Term) -> Term | None:
    """σ′(z), if a is a named function of z."""
    assert a.op is not None
    is_named = isinstance(a.op.notation, str) and a.op.notation.isalpha()
    return Call(f"{a.op.notation}′", (of,)) if is_named and same_nodes(a.inputs, [z]) else None


class Share:
    """The part of `source`'s gradient that comes from `user`: in general, a Jacobian's product."""

    kind = "gradient"

    def __init__(self, tensors: Tensors, user: Tensor, source: Tensor) -> None:
        self.tensors, self.user, self.source = tensors, user, source
        self.upstream = gradient(tensors, user)

    def slope(self, write: Notation) -> str:
        """The formula of ∂user/∂source, if it has one."""
        user = self.user
        if user.is_batch or any(node.op is not probability for node in user.nodes):
            return ""
        if self.tensors.definition(user) != Call("softmax", (self.source.symbol,)):
            return ""
        p = write.formula(user.symbol)
        outer = write.beside(user.symbol, user.symbol, transposed=1)
        return f"{write.function('diag')}{write.brackets(p)} {write.minus} {outer}"

    def forms(self, write: Notation) -> Forms:
        upstream, slope = self._upstream(write), self.slope(write)
        formulas = slope and write.brackets(slope) + write.wide_dot + upstream
        user, source = self.user.nodes, self.source.nodes
        numbers: Side = []
        if self.source.shape[1] == self.user.shape[1] == 1:
            local = Matrix(len(source), len(user), lambda j, i: self._local(user[i], source[j]))
            numbers = factors([local, self.upstream], write.wide_dot, write)
        return Forms(self._jacobian(write) + write.wide_dot + upstream, formulas, numbers)

    def equation(self, write: Notation) -> Equation | None:
        """∂user/∂source, if there is a short way to write it."""
        slope = self.kind in ("gradient", "input") and self.slope(write)
        return Equation(self._name(write), [[slope]]) if slope else None

    def working(self, write: Notation) -> list[Side]:
        """The sides in numbers that lead to the result."""
        return [self.forms(write).numbers]

    def asides(self, write: Notation) -> list[Equation]:
        """What the symbols that are no tensor stand for."""
        return []

    @property
    def result(self) -> Matrix:
        grads = self.tensors.graph.grads

        def passed(node: Value) -> float:
            links = (k for k in self._links(node) if k.node in grads and not k.blocked)
            return sum((grads[k.node] * k.local for k in links), 0.0)

        return self.source.matrix(passed)

    def _links(self, node: Value) -> Sequence[Link]:
        return self._by_source.get(node, ())

    @cached_property
    def _by_source(self) -> dict[Value, list[Link]]:
        return _links_between(self.tensors, self.user, self.source)

    def _local(self, node: Value, source: Value) -> float:
        return sum((k.local for k in self._links(source) if k.node is node), 0.0)

    def _upstream(self, write: Notation) -> str:
        return gradient_symbol(self.tensors, self.user, write)

    def _jacobian(self, write: Notation) -> str:
        return write.transposed(write.brackets(self._name(write)))

    def _name(self, write: Notation) -> str:
        name = write.derivative(self.user.symbol, self.source.symbol)
        return name + write.remark("direct") * self.tensors.has_detour(self.source, self.user)


class Entrywise(Share):
    """Each entry of the source feeds one entry of the user: its like, or the only one."""

    @cached_property
    def _term(self) -> Term | None:
        slope = self.tensors.graph.formulas.slope
        terms = [collect(map(slope, self._links(node))) for node in self.source.nodes]
        return formula_of(self.tensors, self.source, terms)

    def asides(self, write: Notation) -> list[Equation]:
        return list(map(plain_equation, reasons.aliases(filter(None, [self._term]), write)))

    @property
    def _prime(self) -> Term | None:
        if not self.source.layers or self.tensors.activation(self.source) is not self.user:
            return None
        pairs = zip(self.user.nodes, self.source.nodes, strict=False)
        primes = {activation_slope(a, z, self.source.symbol) for a, z in pairs}
        return primes.pop() if len(primes) == 1 else None

    def slope(self, write: Notation) -> str:
        return "" if self._term is None else write.slope(self._term)

    def equation(self, write: Notation) -> Equation | None:
        """σ′(z) for an activation. Between vectors the Jacobian is diagonal."""
        sides: list[Side] = [[self.slope(write)], [self.local]]
        if self._prime:
            return equation(write.formula(self._prime), sides, write)
        if self.user.shape == self.source.shape != (1, 1):
            return equation(write.words("the diagonal of ") + self._name(write), sides, write)
        return equation(self._name(write), sides, write)

    @property
    def local(self) -> Matrix:
        return self.source.matrix(lambda node: sum((k.local for k in self._links(node)), 0.0))

    def forms(self, write: Notation, upstream: Forms | None = None) -> Forms:
        """With `upstream`, that stands in place of the user's gradient."""
        prime = self._prime and write.formula(self._prime)
        if self.user.nodes[0] is self.tensors.graph.root:
            return Forms(prime or self.slope(write) or self._name(write), self.slope(write), [])
        is_scalar = len(self.user.nodes) == 1
        sign = write.wide_dot if is_scalar else write.entrywise
        formula = "" if self._term is None else write.later_factor(self._term)
        head = self._upstream(write) if upstream is None else write.brackets(upstream.symbols)
        if self._term == ONE and upstream is None:
            return Forms(head, "", [self._spread])
        numbers = factors([self.upstream if is_scalar else self._spread, self.local], sign, write)
        joint = write.wide_dot if isinstance(self._term, Number) else sign
        formulas = formula and head + joint + formula
        if prime or is_scalar:
            return Forms(head + sign + (prime or self._name(write)), formulas, numbers)
        return Forms(formulas or self._jacobian(write) + write.wide_dot + head, "", numbers)

    @property
    def _spread(self) -> Matrix:
        """The user's gradient, repeated to the shape of the source."""
        rows, columns = self.user.shape
        return Matrix(*self.source.shape, lambda i, j: self.upstream.entry(i % rows, j % columns))


class ToLogits(Entrywise):
    """From cross-entropy: p − y."""

    @cached_property
    def _symbols(self) -> tuple[Vector, Vector]:
        losses = [x for x in self.tensors.all if x.nodes[0].op is cross_entropy]
        place = losses.index(self.user)
        ps, ys = (numbered([Name(letter)] * len(losses), self.tensors.names) for letter in "py")
        return Vector(ps[place]), Vector(ys[place])

    @cached_property
    def _term(self) -> Term:
        return plus(self._symbols[0], minus(self._symbols[1]))

    def asides(self, write: Notation) -> list[Equation]:
        p, y = map(write.formula, self._symbols)
        losses, classes = self.user.nodes, self.tensors.graph.formulas.classes
        ps = Matrix(*self.source.shape, lambda i, j: classes.numbers(losses[j])[i])
        ys = Matrix(*self.source.shape, lambda i, j: float(losses[j].inputs[0] == i))
        softmax = write.formula(Call("softmax", (self.source.symbol,)))
        return [Equation(p, [[softmax], [ps]]), Equation(y, [[ys]])]


class ToInputs(Share):
    """Wᵀδ. Of an input such as [h; x], each part takes its own columns of W."""

    kind = "input"

    def __init__(self, tensors: Tensors, user: Tensor, source: Tensor, columns: range) -> None:
        super().__init__(tensors, user, source)
        numbers, self._weights = (
            value(tensors, tensors.weights(user)),
            tensors.columns(user, columns),
        )
        self._numbers = Matrix(
            numbers.rows, len(columns), lambda i, j: numbers.entry(i, columns[j])
        )

    def slope(self, write: Notation) -> str:
        return write.formula(self._weights)

    def forms(self, write: Notation) -> Forms:
        delta = self.tensors.delta(self.user)
        numbers = factors([self._numbers.transposed(), self.upstream], write.wide_dot, write)
        return Forms(write.beside(self._weights, delta, transposed=0), "", numbers)


class ToWeights(Share):
    """δxᵀ, which in a batch adds up a share for each row."""

    kind = "weights"

    def __init__(self, tensors: Tensors, user: Tensor, source: Tensor, x: Tensor) -> None:
        super().__init__(tensors, user, source)
        self._x, self._numbers = x.symbol, value(tensors, x)

    def _links(self, node: Value) -> Sequence[Link]:
        """From its own neuron's, since only a few entries of a large matrix are ever shown."""
        i, links = self.tensors.position[node] // self.source.shape[1], self.tensors.graph.links
        sums = (layer.neurons[i].z for layer in self.user.layers)
        return [link for z in sums for link in links[z] if link.source is node]

    def slope(self, write: Notation) -> str:
        return write.formula(self._x)

    def forms(self, write: Notation) -> Forms:
        delta = self.tensors.delta(self.user)
        numbers = factors([self.upstream, self._numbers.transposed()], write.wide_dot, write)
        return Forms(write.beside(delta, self._x, transposed=1), "", numbers)

    def working(self, write: Notation) -> list[Side]:
        def share(row: int) -> Matrix:
            delta, x = self.upstream.entry, self._numbers.entry
            return Matrix(*self.source.shape, lambda i, j: delta(i, row) * x(j, row))

        product = self.forms(write).numbers
        if not (self.user.is_batch and product):
            return [product]
        return [product, summed(list(map(share, range(self.user.shape[1]))), self.result, write)]


class ToBias(Share):
    """δ, or in a batch the sum of its columns."""

    kind = "bias"

    def slope(self, write: Notation) -> str:
        return "1"

    def forms(self, write: Notation) -> Forms:
        delta = self._upstream(write)
        if not self.user.is_batch:
            return Forms(delta, "", [self.upstream])
        column = compound(self.tensors.delta(self.user), "[:,k]")
        each = write.formula(Symbol(Name("Σ", "k"))) + write.space + write.formula(column)
        columns = [self.upstream.column(j) for j in range(self.upstream.columns)]
        return Forms(each, "", summed(columns, self.result, write))


def shares_from(tensors: Tensors, user: Tensor) -> list[Share]:
    """One for each arrow into this tensor."""
    found: dict[Tensor, Share] = {}
    if user.layers:
        weights, bias, (x, spans) = tensors.weights(user), tensors.bias(user), tensors.inputs(user)
        roles = [set(map(tensors.of.get, part.nodes)) for part in (weights, bias, x) if part]
        found = {source: ToInputs(tensors, user, source, span) for source, span in spans.items()}
        found[weights] = ToWeights(tensors, user, weights, x)
        found |= {bias: ToBias(tensors, user, bias)} if bias else {}
        found = {x: share for x, share in found.items() if sum(x in role for role in roles) == 1}
    return [
        found.get(x) or _kind(tensors, user, x)(tensors, user, x) for x in tensors.sources[user]
    ]


def _kind(tensors: Tensors, user: Tensor, source: Tensor) -> type[Share]:
    width, position = source.shape[1], tensors.position
    if user.shape not in (source.shape, (1, width), (1, 1)):
        return Share
    for node, links in _links_between(tensors, user, source).items():
        if any(position[link.node] != position[node] % len(user.nodes) for link in links):
            return Share
    are_logits = user.shape == (1, width) and all(
        loss.op is cross_entropy and same_nodes(loss.inputs[1:], source.column(j))
        for j, loss in enumerate(user.nodes)
    )
    return ToLogits if are_logits else Entrywise


def _links_between(tensors: Tensors, user: Tensor, source: Tensor) -> dict[Value, list[Link]]:
    found: dict[Value, list[Link]] = {}
    for node in user.nodes:
        for link in tensors.graph.links[node]:
            if tensors.of[link.source] is source:
                found.setdefault(link.source, []).append(link)
    return found
