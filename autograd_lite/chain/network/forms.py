"""The table of closed forms: how a matrix is computed from others, and how its gradient goes back.

Each entry of `FORMS` returns a `Form` for a grid of nodes that has its pattern, or None. G is the
gradient of the result. `partition` checks each formula against the engine's numbers.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from ...core import rules
from ...core.operations.elementary import maximum
from ...core.operations.softmax import cross_entropy, probability
from ...core.operations.special import largest
from ...core.value import Value
from ..formulas import matrices, symbolic
from ..formulas.matrices import ABSENT, Matrix, Shape, agrees, positions
from ..formulas.names import Name
from ..formulas.symbolic import Formula
from ..formulas.terms import (
    Alias,
    Call,
    Infix,
    Literal,
    Symbol,
    Term,
    evaluate,
    matmul,
    minus,
    plus,
    product_of,
    symbols_in,
    times,
    transposed,
)
from ..graph.neurons import SUMS, Scalar
from .reader import (
    MOST_PARTS,
    REARRANGED,
    TRANSPOSED,
    Form,
    Gradient,
    Grid,
    Reader,
    cheapest,
    compose,
    concatenation,
    linear_rule,
    scattered,
    shapes_with,
    sliced,
    spread,
    summed,
    transposed_form,
)

T = TypeVar("T")

STRIDES = (1, 2, 3, 4)  # of the convolutions that are recognised

# What the functions of this table mean, for a reader who meets one.
NOTES = {
    "⋆": "X ⋆ K slides K over X, and sums the products in each window.",
    "∗": "G ∗ K is the full convolution: G, padded with zeros, ⋆ K flipped on both axes.",
    "flip": "flip reverses the order of the rows and of the columns.",
    "rowsum": "rowsum adds up each row.",
    "colsum": "colsum adds up each column.",
    "spread": "spread repeats each entry over the entries that it was combined from.",
    "maxpool": "maxpool keeps the largest entry of each window.",
    "rowmax": "rowmax keeps the largest entry of each row, which is then its window.",
    "pad": "pad puts a margin of zeros around a matrix.",
    "winners": "winners is 1 where an entry is the largest of its window. Ties share the 1.",
    "scatter": "scatter puts entries back in the places that they came from, with 0 elsewhere.",
    "vec": "vec lists a matrix row by row, and a Jacobian takes its entries in that order.",
    "reshape": "reshape fills another shape with the same entries, row by row.",
}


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
    return compose(
        matmul(left.term, right.term),
        (left, linear_rule(shape, lambda g: matmul(g, transposed(right.term)))),
        (right, linear_rule(shape, lambda g: matmul(transposed(left.term), g))),
    )


def _convolution(reader: Reader, shape: Shape, entries: Sequence[Factors]) -> Form | None:
    """Y = X ⋆ K, with ∂J/∂K = X ⋆ G and ∂J/∂X = G ∗ K. A stride takes a part of that Y."""
    weights = entries[0][1]
    if any(reader.keys(kernel) != reader.keys(weights) for _, kernel in entries):
        return None

    def with_window(window: Shape, step: int, stride: int) -> Form | None:
        sliding = [size for count, size in zip(shape, window, strict=True) if count > 1]
        if max(sliding, default=1) == 1 or min(sliding) < stride:
            return None  # the windows would be single entries, or leave gaps
        signal: dict[tuple[int, int], Scalar] = {}
        for (i, j), (seen, _) in zip(positions(shape), entries, strict=True):
            places = ((i * stride + u, j * stride + v) for u, v in positions(window))
            known = list(map(signal.setdefault, places, seen[::step]))
            if reader.keys(known) != reader.keys(seen[::step]):
                return None
        rows, columns = (range(0, (count - 1) * stride + 1, stride) for count in shape)
        size = rows[-1] + window[0], columns[-1] + window[1]
        x = reader.whole(Grid(size, [signal[at] for at in positions(size)]), "x")
        kernel = reader.whole(Grid(window, weights[::step]), "k")
        if not (x and kernel):
            return None

        def dense(g: Term) -> Term:
            return scattered(g, (rows.stop, columns.stop), rows, columns)

        return compose(
            sliced(Infix("⋆", (x.term, kernel.term)), rows, columns),
            (x, linear_rule(shape, lambda g: Infix("∗", (dense(g), kernel.term)))),
            (kernel, linear_rule(shape, lambda g: Infix("⋆", (x.term, dense(g))))),
            cost=REARRANGED * (stride > 1),
        )

    options = itertools.product(STRIDES, shapes_with(len(weights)), (1, -1))
    return cheapest(with_window(window, step, stride) for stride, window, step in options)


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
        return cheapest(form(reader, shape, order) for form in forms for order in orders)

    kinds = _like_places(zip(*(map(reader.kind, side) for side in entries[0]), strict=True))
    apart = _added(map(one, kinds)) if 1 < len(kinds) <= MOST_PARTS else None
    return apart if apart and apart.cost < REARRANGED else cheapest([one(), apart])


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
    return compose(plus(*(form.term for form in found)), *((x, lambda g: g) for x in found))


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
        return cheapest((reduce(grid, shape) for grid in grids), TRANSPOSED)
    if 1 not in shape:
        return None

    def laid_out(grid: Grid, result: Shape) -> Form | None:
        form = reduce(grid, result)
        return transposed_form(form, shape) if form and result != shape else form

    count = len(entries)
    rows = Grid((count, len(entries[0])), _flat(entries))
    layouts_of_vector = [(rows, (count, 1)), (rows.transposed(), (1, count))]
    layouts_of_vector.sort(key=lambda x: x[1] == shape)  # colsum(X)ᵀ reads better than rowsum(Xᵀ)
    return cheapest(itertools.starmap(laid_out, layouts_of_vector), TRANSPOSED)


def _sum(reader: Reader, grid: Grid) -> Form | None:
    """Sums however they are spelled. Like terms make a product, or a sum along an axis."""
    entries = [reader.flattened(node, *SUMS) for node in reader.steps(grid.entries, *SUMS)]
    if len(set(map(len, entries))) != 1:
        return None

    def axis_sum(terms: Grid, shape: Shape) -> Form | None:
        form = reader.whole(terms)
        return form and compose(summed(form.term, shape), (form, lambda g: g))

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
            yield _added(cheapest(together(places)) for places in kinds)
        is_product = [bool(reader.steps([x], rules.mul)) for x in entries[0]]
        if len(kinds) > 1:  # as in W[h; x], whose products are of two kinds
            yield _added(cheapest(together(places)) for places in _like_places(is_product))

    return cheapest(readings())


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
    present = [x for x in grid.entries if x is not ABSENT]
    found = list(itertools.takewhile(bool, (_logits(reader, x) for x in present)))
    if len(found) < len(present):
        return None
    values, has_gaps = reader.numbers(grid), len(present) < len(grid.entries)
    for entries, by_rows in itertools.product(zip(*found, strict=True), (True, False)):
        # Where the loss picks some probabilities, the others are missing, but their logits are not.
        whole = reader.of.get(entries[0]) if has_gaps else None
        logits = Grid(grid.shape, whole.nodes if whole else entries)
        if len(logits.entries) != len(grid.entries) or grid.shape[by_rows] == 1:
            continue
        term = _softmax_term(Literal(reader.numbers(logits)), by_rows)
        if agrees(evaluate(term), values, 0.0, everywhere=True) and (form := reader.whole(logits)):
            break
    else:
        return None
    term = _softmax_term(form.term, by_rows)
    p = (not has_gaps and reader.own_symbol(grid)) or term

    def back(g: Term) -> Term:
        if grid.shape[1] == 1:
            diagonal = Call("diag", (p,), matrices.diagonal)
            return matmul(plus(diagonal, minus(matmul(p, transposed(p)))), g)
        sums = (grid.shape[0], 1) if by_rows else (1, grid.shape[1])
        return product_of(p, plus(g, minus(summed(product_of(g, p), sums))))

    return compose(term, (form, linear_rule(grid.shape, back)))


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
        return compose(term, (form, partial(_times, local=plus(p, minus(y)))))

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
            return reader.graph.derivatives_within(top).get(x, 0.0)

        winners = Call("winners", (form.term,), lambda _: Matrix(*shape, won))
        name = "rowmax" if size == (1, shape[1]) else "maxpool"
        term = Call(name, (form.term,), lambda x: x.pooled(grid.shape, max))
        return compose(
            term, (form, linear_rule(grid.shape, lambda g: product_of(winners, spread(g, shape))))
        )

    return cheapest(map(with_window, shapes_with(len(windows[0]))), TRANSPOSED)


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
    return compose(out.term, *zip(operands, backs, strict=True))


FORMS: list[Callable[[Reader, Grid], Form | None]] = [
    _dot,
    _sum,
    _softmax,
    _cross_entropy,
    _max_pooling,
    _entrywise,
    partial(concatenation, axis=0),
    partial(concatenation, axis=1),
]
