"""The table of closed forms: how a matrix is computed from others, and how its gradient goes back.

The graph holds only scalars. `Reader.read` takes a grid of them and offers it to each entry of
`FORMS`. An entry that recognises its pattern reads its own operands in the same way, and returns a
`Form`: the forward formula, and the rule that takes a gradient back to the operands. So this is
reverse mode once more, on whole matrices and in symbols. `partition` checks what comes out
against the engine's numbers.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from ...core import rules
from ...core.operations.elementary import maximum
from ...core.operations.operation import Operation
from ...core.operations.softmax import cross_entropy, probability
from ...core.operations.special import largest
from ...core.value import Value
from ..formulas import matrices, symbolic
from ..formulas.matrices import Matrix, Shape, positions
from ..formulas.names import Name
from ..formulas.symbolic import Formula
from ..formulas.terms import (
    ONE,
    Alias,
    Call,
    Infix,
    Symbol,
    Term,
    evaluate,
    is_scalar,
    matmul,
    minus,
    plus,
    product_of,
    symbols_in,
    times,
    transposed,
)
from ..graph.box_formulas import DEEPEST
from ..graph.graph import Graph
from ..graph.neurons import SUMS, Scalar, flattened, identity
from .tensor import Tensor, index_text

T = TypeVar("T")

MOST_PARTS = 12  # in one sum or concatenation
# What an operand costs in legibility. Of several true readings, the cheapest is printed.
TRANSPOSED, REARRANGED, UNRELATED = 1, 10, 100

# What the functions of this table mean, for a reader who meets one.
NOTES = {
    "⋆": "X ⋆ K slides K over X, and sums the products in each window.",
    "∗": "G ∗ K is the full convolution: G, padded with zeros, ⋆ K flipped on both axes.",
    "flip": "flip reverses the order of the rows and of the columns.",
    "rowsum": "rowsum adds up each row.",
    "colsum": "colsum adds up each column.",
    "spread": "spread repeats each entry over the entries that it was combined from.",
    "maxpool": "maxpool keeps the largest entry of each window.",
    "winners": "winners is 1 where an entry is the largest of its window. Ties share the 1.",
    "scatter": "scatter puts entries back in the places that they came from, with 0 elsewhere.",
    "vec": "vec lists a matrix row by row, and a Jacobian takes its entries in that order.",
    "reshape": "reshape fills another shape with the same entries, row by row.",
}


class Grid(NamedTuple):
    """Nodes and plain numbers, laid out as a matrix."""

    shape: Shape
    entries: Sequence[Scalar]  # row by row

    def at(self, i: int, j: int) -> Scalar:
        return self.entries[i * self.shape[1] + j]

    def part(self, rows: Sequence[int], columns: Sequence[int]) -> Grid:
        return Grid((len(rows), len(columns)), [self.at(i, j) for i in rows for j in columns])

    def transposed(self) -> Grid:
        width = self.shape[1]
        return Grid(
            (width, self.shape[0]), [x for j in range(width) for x in self.entries[j::width]]
        )


class Gradient(NamedTuple):
    """A gradient in symbols, as `upstream` times `local`. Both broadcast to its shape."""

    upstream: Term
    local: Term = ONE

    @property
    def term(self) -> Term:
        is_constant = not any(symbols_in(self.local))
        return times(self.local, self.upstream) if is_constant else product_of(*self)

    def through(self, shape: Shape, linear: Callable[[Term], Term]) -> Gradient:
        """Apply a linear map to a gradient of this shape. A scalar factor stays outside."""
        if shape != (1, 1) and is_scalar(self.upstream):
            return Gradient(self.upstream, linear(spread(self.local, shape)))
        if is_scalar(self.local):
            return Gradient(linear(spread(self.upstream, shape)), self.local)
        return Gradient(linear(spread(self.term, shape)))


# A gradient that has reached a tensor. None stands for one that has no closed form.
Arrival = tuple[Tensor, Gradient | None]


class Form(NamedTuple):
    """A formula for a grid, and the way back through it. `term` broadcasts to the grid's shape."""

    term: Term
    back: Callable[[Gradient], Iterable[Arrival]]
    cost: int = 0


def _form(
    term: Term, *operands: tuple[Form, Callable[[Gradient], Gradient]], cost: int = 0
) -> Form:
    """Return the form of an operation, given each operand with the rule for its gradient."""

    def back(gradient: Gradient) -> Iterator[Arrival]:
        for operand, rule in operands:
            yield from operand.back(rule(gradient))

    return Form(term, back, cost + sum(operand.cost for operand, _ in operands))


def _linear(shape: Shape, rule: Callable[[Term], Term]) -> Callable[[Gradient], Gradient]:
    return lambda gradient: gradient.through(shape, rule)


def _cheapest(forms: Iterable[Form | None], enough: int = REARRANGED) -> Form | None:
    """Return the first form that costs less than `enough`, or else the cheapest."""
    best = None
    for form in forms:
        if form and (best is None or form.cost < best.cost):
            best = form
        if best and best.cost < enough:
            break
    return best


# ---- Terms that move entries about


def spread(term: Term, shape: Shape) -> Term:
    is_whole = evaluate(term).shape == shape
    return term if is_whole else Call("spread", (term,), lambda x: x.spread(shape))


def summed(term: Term, shape: Shape) -> Term:
    """Return the sum over each axis on which `shape` has length 1."""
    if evaluate(term).shape == shape:
        return term
    name = "Σ" if shape == (1, 1) else "rowsum" if shape[1] == 1 else "colsum"
    return Call(name, (term,), lambda x: x.pooled(shape, matrices.add_up))


def reshaped(term: Term, shape: Shape) -> Term:
    if evaluate(term).shape == shape:
        return term
    if shape[0] == 1:
        return transposed(reshaped(term, (shape[1], 1)))
    return Call("vec" if shape[1] == 1 else "reshape", (term,), lambda x: x.reshaped(shape))


def _flipped(term: Term) -> Term:
    return Call("flip", (term,), Matrix.flipped)


def _sliced(term: Term, rows: Sequence[int], columns: Sequence[int]) -> Term:
    """Return some rows and columns. Those of Wᵀδ are written with a part of W."""
    shape = evaluate(term).shape
    if (list(rows), list(columns)) == tuple(list(range(n)) for n in shape):
        return term
    match term:
        case Call("ᵀ", (inner,)):
            return transposed(_sliced(inner, columns, rows))
        case Infix("@", (first, *middle, last)):
            first = _sliced(first, rows, range(evaluate(first).columns))
            return Infix("@", (first, *middle, _sliced(last, range(evaluate(last).rows), columns)))
    index = Symbol(Name(index_text(shape, rows, columns)))
    return Call("[:]", (term, index), lambda x, _: x.part(rows, columns))


def listing(terms: Sequence[Term], shape: Shape) -> Term:
    """Return [a, b]ᵀ or [[a, b]; [c, d]], for terms that are numbers."""
    if shape[1] == 1:
        return transposed(listing(terms, (1, shape[0])))
    starts = range(0, len(terms), shape[1])
    rows = [Call("[,]", tuple(terms[k : k + shape[1]]), matrices.side_by_side) for k in starts]
    return Call("[;]", tuple(rows), matrices.stacked) if rows[1:] else rows[0]


def shapes_with(size: int) -> list[Shape]:
    """Return each shape that has so many entries, the column first."""
    small = [n for n in range(1, math.isqrt(size) + 1) if size % n == 0]
    return [(size // n, n) for n in sorted({*small, *(size // n for n in small)})]


class Reader:
    """Reads grids of a graph's nodes as formulas in its tensors."""

    def __init__(
        self, graph: Graph, of: Mapping[Value, Tensor], position: Mapping[Value, int]
    ) -> None:
        self.graph, self.of, self.position = graph, of, position
        self._defined: Tensor | None = None
        self._depth = 0

    def definition(self, tensor: Tensor) -> Form | None:
        """Return how a tensor is computed from those before it."""
        self._defined = tensor
        try:
            return self.read(Grid(tensor.shape, tensor.nodes))
        finally:
            self._defined = None

    def is_open(self, x: Scalar) -> bool:
        """Whether this is a step of the formula that is being read, and not an operand of it."""
        if not isinstance(x, Value):
            return False
        return x in self.graph.folded or (self.of[x] is self._defined and x.op is not None)

    def steps(self, entries: Iterable[Scalar], *ops: Operation) -> list[Value]:
        """Return the entries if all are open steps by one of these operations, or else nothing."""
        entries = list(entries)
        nodes = [x for x in entries if isinstance(x, Value) and x.op in ops and self.is_open(x)]
        return nodes if len(nodes) == len(entries) else []

    def own_symbol(self, grid: Grid) -> Term | None:
        """Return the symbol of the tensor that is being defined, if this grid is all of it."""
        return (
            self._defined.symbol if self._defined and grid.entries is self._defined.nodes else None
        )

    def number(self, x: Scalar) -> float:
        return self.graph.numbers[x] if isinstance(x, Value) else x

    def numbers(self, grid: Grid) -> Matrix:
        return Matrix(*grid.shape, lambda i, j: self.number(grid.at(i, j)))

    @cached_property
    def _firsts(self) -> dict[Scalar, Value]:
        """For each folded step that only repeats an earlier one, that earlier one."""
        firsts: dict[Scalar, Value] = {}
        seen: dict[Hashable, Value] = {}
        for node in filter(self.graph.folded.__contains__, self.graph.everything):
            key = node.op, *(identity(firsts.get(x, x)) for x in node.inputs)
            if (first := seen.setdefault(key, node)) is not node:
                firsts[node] = first
        return firsts

    def keys(self, entries: Iterable[Scalar]) -> list[Hashable]:
        """Return keys that are equal where entries are the same quantity."""
        firsts = self._firsts
        return [identity(firsts.get(x, x)) for x in entries]

    def kind(self, x: Scalar, depth: int = 4) -> Hashable:
        """Return what a term of a sum is made of, so that like terms can be taken together."""
        if not isinstance(x, Value):
            return None
        if not self.is_open(x):
            return self.of[x]
        return x.op, *dict.fromkeys(self.kind(y, depth - 1) for y in x.inputs if depth)

    def flattened(self, x: Scalar, *ops: Operation) -> list[Scalar]:
        return flattened(x, ops, self.is_open)

    def read(self, grid: Grid, letter: str = "c") -> Form | None:
        """Return a form for the grid, in which an axis that only repeats is broadcast."""
        (height, width), keys = grid.shape, self.keys(grid.entries)
        rows = 1 if keys == keys[:width] * height else height
        columns = 1 if all(keys[j::width] == keys[::width] for j in range(width)) else width
        if (rows, columns) == grid.shape:
            return self._read_once(grid, letter)
        form = self._read_once(grid.part(range(rows), range(columns)), letter)
        add_up = _linear(grid.shape, partial(summed, shape=(rows, columns)))
        return form and _form(form.term, (form, add_up))

    def whole(self, grid: Grid, letter: str = "c") -> Form | None:
        """Return a form that has the grid's own shape. `letter` names a matrix of plain numbers."""
        form = self._read_once(grid, letter)
        return form if form and evaluate(form.term).shape == grid.shape else None

    def _read_once(self, grid: Grid, letter: str) -> Form | None:
        if not any(map(self.is_open, grid.entries)):
            return _cheapest(view(self, grid) for view in VIEWS) or _unrelated(self, grid, letter)
        if self._depth >= DEEPEST:
            return None
        self._depth += 1
        try:
            return _cheapest(form(self, grid) for form in FORMS)
        finally:
            self._depth -= 1


# ---- Operands: grids of boxes and plain numbers


def _tensor_in(reader: Reader, entries: Iterable[Scalar]) -> Tensor | None:
    return next((reader.of[x] for x in entries if isinstance(x, Value)), None)


def _as_it_is(tensor: Tensor) -> Form:
    return Form(tensor.symbol, lambda gradient: [(tensor, gradient)])


def _transposed(form: Form, shape: Shape) -> Form:
    """Return the transpose of a form, which has this shape."""
    return _form(transposed(form.term), (form, _linear(shape, transposed)), cost=TRANSPOSED)


def _tensor(reader: Reader, grid: Grid) -> Form | None:
    """All of one tensor: as it is, transposed, flipped or in another shape."""
    tensor = _tensor_in(reader, grid.entries)
    if not tensor or len(tensor.nodes) != len(grid.entries):
        return None
    form, own, keys = _as_it_is(tensor), reader.keys(tensor.nodes), reader.keys(grid.entries)
    if (tensor.shape, own) == (grid.shape, keys):
        return form
    turned = grid.transposed()
    if (tensor.shape, own) == (turned.shape, reader.keys(turned.entries)):
        return _transposed(form, grid.shape)
    if (tensor.shape, own) == (grid.shape, keys[::-1]):
        return _form(_flipped(form.term), (form, _linear(grid.shape, _flipped)), cost=REARRANGED)
    if own == keys:
        back = _linear(grid.shape, partial(reshaped, shape=tensor.shape))
        return _form(reshaped(form.term, grid.shape), (form, back), cost=REARRANGED)
    return None


def _slice(reader: Reader, grid: Grid, may_turn: bool = True) -> Form | None:
    """Some rows and columns of one tensor. The gradient is scattered back to their places."""
    tensor = _tensor_in(reader, grid.entries)
    nodes = [x for x in grid.entries if isinstance(x, Value) and reader.of[x] is tensor]
    if not tensor or not 1 < len(nodes) == len(grid.entries):
        return None
    places, width = [divmod(reader.position[x], tensor.shape[1]) for x in nodes], grid.shape[1]
    rows, columns = [i for i, _ in places[::width]], [j for _, j in places[:width]]
    if places != list(itertools.product(rows, columns)):
        turned = _slice(reader, grid.transposed(), False) if may_turn else None
        return turned and _transposed(turned, grid.shape)
    index = Symbol(Name(index_text(tensor.shape, rows, columns)))

    def scattered(gradient: Term) -> Term:
        return Call(
            "scatter", (gradient, index), lambda x, _: x.scattered(tensor.shape, rows, columns)
        )

    form = _as_it_is(tensor)
    back = _linear(grid.shape, scattered)
    return _form(_sliced(form.term, rows, columns), (form, back), cost=REARRANGED)


def _concatenation(reader: Reader, grid: Grid, axis: int) -> Form | None:
    """[h; x] or [A, B]. Each part takes its own rows or columns of the gradient."""
    count, across = grid.shape[axis], range(grid.shape[1 - axis])

    def span(chosen: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
        return (across, chosen) if axis else (chosen, across)

    owners = itertools.groupby(
        range(count), lambda k: _tensor_in(reader, grid.part(*span([k])).entries)
    )
    spans = [span(list(chosen)) for _, chosen in owners]
    if not 1 < len(spans) <= MOST_PARTS:
        return None
    parts = [form for at in spans if (form := reader.whole(grid.part(*at), "x"))]
    backs = (_linear(grid.shape, partial(_sliced, rows=at[0], columns=at[1])) for at in spans)
    sign, rule = ("[,]", matrices.side_by_side) if axis else ("[;]", matrices.stacked)
    term = Call(sign, tuple(part.term for part in parts), rule)
    return _form(term, *zip(parts, backs, strict=True), cost=REARRANGED)


def _unrelated(reader: Reader, grid: Grid, letter: str) -> Form:
    """Plain numbers, or entries in no pattern. They get a name of their own, but no way back."""
    nodes = [x for x in grid.entries if isinstance(x, Value)]
    arrivals: list[Arrival] = [(tensor, None) for tensor in {reader.of[x] for x in nodes}]
    meaning = None
    if len(grid.entries) == 1 or (nodes and len(grid.entries) <= MOST_PARTS):
        terms = [reader.graph.formulas.expression(x).term for x in grid.entries]
        if len(terms) == 1:
            return Form(terms[0], lambda _: arrivals, REARRANGED * len(nodes))
        meaning = listing(terms, grid.shape)
    name = Name(letter if 1 in grid.shape else letter.upper())
    key = grid.shape, *reader.keys(grid.entries)
    alias = Alias(name, None, reader.numbers(grid), meaning, key)
    return Form(alias, lambda _: arrivals, UNRELATED * bool(nodes))


VIEWS: list[Callable[[Reader, Grid], Form | None]] = [
    _tensor,
    _slice,
    partial(_concatenation, axis=0),
    partial(_concatenation, axis=1),
]


# ---- Sums of products


Factors = tuple[Sequence[Scalar], Sequence[Scalar]]  # of one entry: the left ones and the right


def _matrix_product(reader: Reader, shape: Shape, entries: Sequence[Factors]) -> Form | None:
    """C = AB, with ∂J/∂A = GBᵀ and ∂J/∂B = AᵀG."""
    (height, width), depth = shape, len(entries[0][0])
    rows, columns = [a for a, _ in entries[::width]], [b for _, b in entries[:width]]
    row_keys, column_keys = (list(map(reader.keys, vectors)) for vectors in (rows, columns))
    for (i, j), (a, b) in zip(positions(shape), entries, strict=True):
        if (j and reader.keys(a) != row_keys[i]) or (i and reader.keys(b) != column_keys[j]):
            return None
    left = reader.whole(Grid((height, depth), _flat(rows)), "x")
    right = left and reader.whole(Grid((width, depth), _flat(columns)).transposed(), "x")
    if not (left and right):
        return None
    return _form(
        matmul(left.term, right.term),
        (left, _linear(shape, lambda g: matmul(g, transposed(right.term)))),
        (right, _linear(shape, lambda g: matmul(transposed(left.term), g))),
    )


def _convolution(reader: Reader, shape: Shape, entries: Sequence[Factors]) -> Form | None:
    """Y = X ⋆ K, with ∂J/∂K = X ⋆ G and ∂J/∂X = G ∗ K."""
    weights = entries[0][1]
    if any(reader.keys(kernel) != reader.keys(weights) for _, kernel in entries):
        return None

    def with_window(window: Shape, step: int) -> Form | None:
        if not any(min(sizes) > 1 for sizes in zip(shape, window, strict=True)):
            return None  # no two windows would overlap
        signal: dict[tuple[int, int], Scalar] = {}
        for (i, j), (seen, _) in zip(positions(shape), entries, strict=True):
            places = ((i + u, j + v) for u, v in positions(window))
            known = list(map(signal.setdefault, places, seen[::step]))
            if reader.keys(known) != reader.keys(seen[::step]):
                return None
        size = shape[0] + window[0] - 1, shape[1] + window[1] - 1
        x = reader.whole(Grid(size, [signal[at] for at in positions(size)]), "x")
        kernel = reader.whole(Grid(window, weights[::step]), "k")
        if not (x and kernel):
            return None
        return _form(
            Infix("⋆", (x.term, kernel.term)),
            (x, _linear(shape, lambda g: Infix("∗", (g, kernel.term)))),
            (kernel, _linear(shape, lambda g: Infix("⋆", (x.term, g)))),
        )

    return _cheapest(
        with_window(size, step) for size in shapes_with(len(weights)) for step in (1, -1)
    )


def _sum_of_products(reader: Reader, shape: Shape, entries: Sequence[Factors]) -> Form | None:
    """One product or convolution, or a sum of several, as in Wh + Ux."""
    if len({len(left) for left, _ in entries}) > 1:
        return None

    def one(chosen: Sequence[int] | None = None) -> Form | None:
        some = entries
        if chosen:
            some = [([a[k] for k in chosen], [b[k] for k in chosen]) for a, b in entries]
        orders = some, [(b, a) for a, b in some]
        forms = (_matrix_product, _convolution)
        return _cheapest(form(reader, shape, order) for form in forms for order in orders)

    kinds = _like_places(zip(*(map(reader.kind, side) for side in entries[0]), strict=True))
    apart = _added(map(one, kinds)) if 1 < len(kinds) <= MOST_PARTS else None
    return apart if apart and apart.cost < REARRANGED else _cheapest([one(), apart])


def _dot(reader: Reader, grid: Grid) -> Form | None:
    """A weighted sum and its bias, as one operation in each entry."""
    parts = [rules.dot_parts(node.inputs) for node in reader.steps(grid.entries, rules.dot)]
    if not (parts and parts[0][0]):
        return None
    product = _sum_of_products(reader, grid.shape, [(left, right) for left, right, _ in parts])
    return _added([product, reader.read(Grid(grid.shape, [bias for *_, bias in parts]))])


# ---- Sums


def _flat(lists: Iterable[Iterable[T]]) -> list[T]:
    return list(itertools.chain.from_iterable(lists))


def _like_places(kinds: Iterable[Hashable]) -> list[list[int]]:
    places: dict[Hashable, list[int]] = {}
    for place, kind in enumerate(kinds):
        places.setdefault(kind, []).append(place)
    return list(places.values())


def _added(forms: Iterable[Form | None]) -> Form | None:
    """A + B, which passes the gradient to each as it is."""
    found = []
    for form in forms:
        if form is None:
            return None
        found.append(form)
    return _form(plus(*(form.term for form in found)), *((x, lambda g: g) for x in found))


def _along_an_axis(
    reader: Reader,
    shape: Shape,
    entries: Sequence[Sequence[Scalar]],
    reduce: Callable[[Grid, Shape], Form | None],
) -> Form | None:
    """Lay out each entry's operands as a row or a column of one grid, and `reduce` that grid.

    A single entry may take all of a grid, in any shape.
    """
    if len(entries) == 1:
        first = entries[0][0]
        sources = (
            reader.graph.sources(first)
            if isinstance(first, Value) and reader.is_open(first)
            else [first]
        )
        likely = {reader.of[x].shape for x in sources if isinstance(x, Value)}
        layouts = sorted(shapes_with(len(entries[0])), key=lambda x: x not in likely)
        by_rows = (Grid(layout, entries[0]) for layout in layouts)
        by_columns = (Grid((c, r), entries[0]).transposed() for r, c in layouts if min(r, c) > 1)
        grids = itertools.chain(by_rows, by_columns)
        return _cheapest((reduce(grid, shape) for grid in grids), TRANSPOSED)
    if 1 not in shape:
        return None

    def laid_out(grid: Grid, result: Shape) -> Form | None:
        form = reduce(grid, result)
        return _transposed(form, shape) if form and result != shape else form

    count = len(entries)
    rows = Grid((count, len(entries[0])), _flat(entries))
    layouts_of_vector = (rows, (count, 1)), (rows.transposed(), (1, count))
    return _cheapest(itertools.starmap(laid_out, layouts_of_vector), TRANSPOSED)


def _sum(reader: Reader, grid: Grid) -> Form | None:
    """Sums however they are spelled. Like terms make a product, or a sum along an axis."""
    entries = [reader.flattened(node, *SUMS) for node in reader.steps(grid.entries, *SUMS)]
    if len(set(map(len, entries))) != 1:
        return None

    def axis_sum(terms: Grid, shape: Shape) -> Form | None:
        form = reader.whole(terms)
        return form and _form(summed(form.term, shape), (form, lambda g: g))

    def each(place: int) -> Form | None:
        return reader.read(Grid(grid.shape, [terms[place] for terms in entries]))

    def products(places: Sequence[int]) -> Form | None:
        rows = [reader.steps((terms[k] for k in places), rules.mul) for terms in entries]
        factors = [([x.inputs[0] for x in row], [x.inputs[1] for x in row]) for row in rows]
        return _sum_of_products(reader, grid.shape, factors) if all(rows) else None

    def together(places: Sequence[int]) -> Iterator[Form | None]:
        chosen = [[terms[k] for k in places] for terms in entries]
        if not any(isinstance(x, Value) for terms in chosen for x in terms):
            yield reader.read(Grid(grid.shape, [sum(map(reader.number, x)) for x in chosen]))
        if places[1:]:
            yield products(places)
            yield _along_an_axis(reader, grid.shape, chosen, axis_sum)
        if len(places) <= MOST_PARTS:
            yield _added(map(each, places))

    def readings() -> Iterator[Form | None]:
        kinds = _like_places(map(reader.kind, entries[0]))
        if len(kinds) <= 2 * MOST_PARTS:
            yield _added(_cheapest(together(places)) for places in kinds)
        is_product = [bool(reader.steps([x], rules.mul)) for x in entries[0]]
        if len(kinds) > 1:  # as in W[h; x], whose products are of two kinds
            yield _added(_cheapest(together(places)) for places in _like_places(is_product))

    return _cheapest(readings())


# ---- Softmax


def _logits(reader: Reader, node: Scalar) -> tuple[Scalar, Scalar] | None:
    """Return the logit of a probability, with and without the shift that keeps exp finite."""
    if reader.steps([node], probability):
        assert isinstance(node, Value)
        logit = node.inputs[int(node.inputs[0])]
        return logit, logit
    for quotient in reader.steps([node], rules.div, rules.mul):
        node = quotient.inputs[0]
    for power in reader.steps([node], rules.exp):
        (exponent,) = power.inputs
        if not (reader.is_open(exponent) and len(exponent.inputs) == 2):
            return exponent, exponent
        logit, shift = exponent.inputs
        # A shift with a name of its own stays in the formula, since a gradient goes to it.
        is_named = isinstance(shift, Value) and reader.of.get(shift) not in (
            None,
            reader.of.get(logit),
        )
        return exponent if is_named else logit, exponent
    return None


def _softmax_term(logits: Term, by_rows: bool) -> Term:
    if by_rows:
        return Call("softmax", (logits,), matrices.softmax_of_rows)
    name = "softmax" if evaluate(logits).columns == 1 else "colsoftmax"
    return Call(name, (logits,), matrices.softmax_of_columns)


def _softmax(reader: Reader, grid: Grid) -> Form | None:
    """A = softmax of each row, with ∂J/∂S = A ⊙ (G − rowsum(G ⊙ A)). Columns go likewise."""
    found = list(itertools.takewhile(bool, (_logits(reader, x) for x in grid.entries)))
    if len(found) < len(grid.entries):
        return None
    values = reader.numbers(grid)
    for entries, by_rows in itertools.product(zip(*found, strict=True), (True, False)):
        logits = Grid(grid.shape, entries)
        rule = matrices.softmax_of_rows if by_rows else matrices.softmax_of_columns
        expected = rule(reader.numbers(logits))
        is_softmax = all(
            math.isclose(expected.entry(*at), values.entry(*at)) for at in positions(grid.shape)
        )
        if is_softmax and grid.shape[by_rows] > 1 and (form := reader.whole(logits)):
            break
    else:
        return None
    term = _softmax_term(form.term, by_rows)
    p = reader.own_symbol(grid) or term

    def back(g: Term) -> Term:
        if grid.shape[1] == 1:
            diagonal = Call("diag", (p,), matrices.diagonal)
            return matmul(plus(diagonal, minus(matmul(p, transposed(p)))), g)
        sums = (grid.shape[0], 1) if by_rows else (1, grid.shape[1])
        return product_of(p, plus(g, minus(summed(product_of(g, p), sums))))

    return _form(term, (form, _linear(grid.shape, back)))


def _cross_entropy(reader: Reader, grid: Grid) -> Form | None:
    """ℓ = −Σ y ⊙ ln softmax(z), with the local derivative p − y."""
    losses = reader.steps(grid.entries, cross_entropy)
    if len({len(loss.inputs) for loss in losses}) != 1:
        return None

    def of_logits(logits: Grid, shape: Shape) -> Form | None:
        by_rows = shape[0] > 1
        form = reader.whole(logits)
        if not form or logits.shape[not by_rows] != len(losses):
            return None

        def is_right(i: int, j: int) -> float:
            example, kind = (i, j) if by_rows else (j, i)
            return float(losses[example].inputs[0] == kind)

        softmax, key = _softmax_term(form.term, by_rows), tuple(map(id, losses))
        p = Alias(Name("p"), None, evaluate(softmax), softmax, key)
        y = Alias(Name("y"), None, Matrix(*logits.shape, is_right), None, key)
        term = minus(summed(times(y, symbolic.apply(rules.log, [Formula(p, 1.0)]).term), shape))
        return _form(term, (form, partial(_times, local=plus(p, minus(y)))))

    return _along_an_axis(reader, grid.shape, [loss.inputs[1:] for loss in losses], of_logits)


# ---- Max pooling, and functions entry by entry


def _max_pooling(reader: Reader, grid: Grid) -> Form | None:
    """P = the largest entry of each window. The gradient is routed to the winners."""
    maxima = reader.steps(grid.entries, maximum, largest)
    windows = [
        [x for x in reader.flattened(top, maximum, largest) if isinstance(x, Value)]
        for top in maxima
    ]
    if len(set(map(len, windows))) != 1 or len(windows[0]) < 2:
        return None
    for window in windows:
        window.sort(key=lambda x: reader.position.get(x, 0))

    def with_window(size: Shape) -> Form | None:
        shape = grid.shape[0] * size[0], grid.shape[1] * size[1]
        places = {
            at: (top, x)
            for (i, j), top, window in zip(positions(grid.shape), maxima, windows, strict=True)
            for at, x in zip(matrices.block(shape, grid.shape, i, j), window, strict=True)
        }
        form = reader.whole(Grid(shape, [places[at][1] for at in positions(shape)]))
        if not form:
            return None

        def won(i: int, j: int) -> float:
            top, x = places[i, j]
            return reader.graph.slopes_within(top).get(x, 0.0)

        winners = Call("winners", (form.term,), lambda _: Matrix(*shape, won))
        term = Call("maxpool", (form.term,), lambda x: x.pooled(grid.shape, max))
        return _form(
            term, (form, _linear(grid.shape, lambda g: product_of(winners, spread(g, shape))))
        )

    return _cheapest(map(with_window, shapes_with(len(windows[0]))), TRANSPOSED)


def _times(gradient: Gradient, local: Term) -> Gradient:
    return Gradient(gradient.upstream, times(gradient.local, local))


def _entrywise(reader: Reader, grid: Grid) -> Form | None:
    """One operation in every entry, with broadcasting. The gradient is G ⊙ the local derivative."""
    first = grid.entries[0]
    if not isinstance(first, Value) or first.op in (
        None,
        *SUMS,
        rules.dot,
        probability,
        cross_entropy,
    ):
        return None
    assert first.op is not None
    nodes = reader.steps(grid.entries, first.op)
    if len({len(node.inputs) for node in nodes}) != 1 or len(first.inputs) > MOST_PARTS:
        return None
    operands, inputs = [], []
    for k, x in enumerate(first.inputs):
        if not (form := reader.read(Grid(grid.shape, [node.inputs[k] for node in nodes]))):
            return None
        operands.append(form)
        inputs.append(Formula(form.term, reader.number(x)))
    out = symbolic.apply(first.op, inputs)
    is_long = any(
        not isinstance(form.term, Symbol) and any(symbols_in(form.term)) for form in operands
    )
    short = Formula((is_long and reader.own_symbol(grid)) or out.term, out.value)
    if not (locals_ := symbolic.partials(first.op, inputs, short)):
        return None
    backs = (partial(_times, local=local) for local in locals_)
    return _form(out.term, *zip(operands, backs, strict=True))


FORMS: list[Callable[[Reader, Grid], Form | None]] = [
    _dot,
    _sum,
    _softmax,
    _cross_entropy,
    _max_pooling,
    _entrywise,
]
