"""Matrix products and `np.linalg` as scalar code, so that they draw and compile like the rest.

Every inner sum is one `dot` node, and an n × n matrix takes about 2n² nodes. Compiled code is
specific to the way each `if` on a value went, so rows are swapped only when they must be.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from math import inf, nan
from operator import and_
from typing import NamedTuple

import numpy
from numpy.linalg import LinAlgError

from ..core import rules
from ..core.operations import special
from ..core.operations.conditions import truth
from ..core.operations.operation import Operation
from ..core.rules import select
from ..core.support.bulk import weighted_sums
from ..core.support.errors import undefined
from ..core.support.numbers import is_zero
from .value_array import (
    Array,
    ArrayLike,
    Item,
    Option,
    ValueArray,
    as_values,
    check_size,
    delivered,
    object_array,
    objects,
    wrapped,
)

Matrix = list[list[Item]]

PRODUCTS = {"matmul", "vecdot", "matvec", "vecmat"}  # NumPy's ufuncs that `matmul` answers
FEW_ROWS = 5  # too few for the errors of small pivots to pile up
WEAK = 1e-3  # a pivot this small beside its row would cost a determinant's derivatives their digits


def _inner_products(a: Array, b: Array) -> Array:
    """Multiply each vector on the last axis of `a` by each on the last axis of `b`."""
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(
            f"A product needs vectors of one length, not {a.shape[-1]} and {b.shape[-1]}. "
            "Check the shapes, or transpose a matrix."
        )
    rows, columns = (x.tolist() if x.ndim == 2 else [x.tolist()] for x in (a, b))
    return objects(weighted_sums(rows, columns), a.shape[:-1] + b.shape[:-1])


def matmul(
    name: str, a: ArrayLike, b: ArrayLike, out: Option = (), axis: int = -1, axes: Option = None
) -> ArrayLike:
    """Compute `a @ b`, or the related ufunc of this name, for stacks of matrices too."""
    a, b = (x if type(x) in (numpy.ndarray, ValueArray) else as_values(x) for x in (a, b))
    if not (a.ndim and b.ndim):
        raise ValueError(f"{name} takes vectors and matrices. To scale by a number, use *.")
    if name == "matmul" and a.ndim < 3 and b.ndim < 3 and axes is None:
        size = math.prod(a.shape[:-1] + b.shape[1:])
        check_size(size, size * len(b))
        return delivered(_inner_products(object_array(a), object_array(b).T), *out)
    if axes not in (None, [(-2, -1)] * 3, [(-1,), (-2, -1), (-1,)]):  # which `@=` passes
        raise TypeError(f"{name} of Values takes no axes=. Use np.moveaxis first.")
    a, b = object_array(a), object_array(b)
    if name == "vecdot":
        a, b = numpy.moveaxis(a, axis, -1), numpy.moveaxis(b, axis, -1)
    # How many of its last axes make one vector or matrix
    left = 1 if name.startswith("vec") else min(a.ndim, 2)
    right = 1 if name in ("matvec", "vecdot") else min(b.ndim, 2)
    b = b if right == 1 else b.swapaxes(-1, -2)
    stack = numpy.broadcast_shapes(a.shape[:-left], b.shape[:-right])
    a, b = (numpy.broadcast_to(x, stack + x.shape[-n:]) for x, n in ((a, left), (b, right)))
    shape = stack + a.shape[-left:-1] + b.shape[-right:-1]
    check_size(math.prod(shape), math.prod(shape) * a.shape[-1])
    result = numpy.empty(shape, object)
    for index in numpy.ndindex(stack):
        result[(*index, ...)] = _inner_products(a[index], b[index])
    return delivered(result, *out)


# ---- Elimination, on lists of rows. A plain 0 is left out of every sum.


def _products(xs: Sequence[Item], ys: Sequence[Item]) -> Item:
    """Σ xᵢ·yᵢ, as far as the shorter list goes."""
    pairs = [(x, y) for x, y in zip(xs, ys, strict=False) if not (is_zero(x) or is_zero(y))]
    if len(pairs) < 2:
        return pairs[0][0] * pairs[0][1] if pairs else 0.0
    return rules.dot(*(x for x, _ in pairs), *(y for _, y in pairs), 0.0)


def _less(a: Item, xs: Sequence[Item], ys: Sequence[Item]) -> Item:
    """a − Σ xᵢ·yᵢ."""
    taken = _products(xs, ys)
    return a if is_zero(taken) else a - taken


def _over(a: Item, b: Item) -> Item:
    return a if is_zero(a) else a / b


def _product(xs: Sequence[Item]) -> Item:
    return math.prod(xs[1:], start=xs[0]) if xs else 1.0


class Elimination:
    """Gaussian elimination with pivoting: the rows of A, in some order, are L·U.

    A row stays in its place unless its pivot is under `threshold` times the largest in the column.
    It stops at a column that has no pivot. Then there are fewer pivots than rows.
    """

    def __init__(self, matrix: Matrix, threshold: float) -> None:
        n = len(matrix)
        self.matrix, self.order, self.sign = matrix, list(range(n)), 1.0
        self.lower: Matrix = [[] for _ in range(n)]  # for each row of A, that of L up to its 1
        self.upper: Matrix = [[] for _ in range(n)]  # the columns of U, above the pivots
        self.pivots: list[Item] = []
        for k in range(n):
            column = {i: self.remainder(i, k) for i in self.order[k:]}
            place = k + _pivot_among(list(column.values()), threshold) if threshold else k
            row = self.order[place]
            if column[row] == 0:
                return
            if place != k:
                self.order[k], self.order[place], self.sign = row, self.order[k], -self.sign
            self.pivots.append(column.pop(row))
            for i, entry in column.items():
                self.lower[i].append(_over(entry, self.pivots[k]))
            for j in range(k + 1, n):
                self.upper[j].append(self.remainder(row, j))

    def remainder(self, i: int, j: int) -> Item:
        """Return what the steps so far leave of A[i][j]."""
        return _less(self.matrix[i][j], self.lower[i], self.upper[j])

    def is_singular(self) -> bool:
        """Whether a pivot is missing, or is no more than the rounding error of its own sum."""
        lost = len(self.pivots) < len(self.matrix)
        rounding = min(8 * len(self.matrix), 64) * sys.float_info.epsilon  # earlier rows add theirs
        for pivot, row, above in zip(self.pivots, self.order, self.upper, strict=False):
            sizes = _products([abs(x) for x in self.lower[row]], [abs(x) for x in above])
            if not is_zero(sizes):
                lost |= abs(pivot) < rounding * sizes
        return bool(lost)

    def solve(self, b: Sequence[Item]) -> list[Item]:
        y: list[Item] = []
        for row in self.order:
            y.append(_less(b[row], self.lower[row], y))
        x: list[Item] = []  # from the last to the first
        for k in reversed(range(len(y))):
            row_of_u = [column[k] for column in self.upper[:k:-1]]
            x.append(_over(_less(y[k], row_of_u, x), self.pivots[k]))
        return x[::-1]

    def first_weak_pivot(self) -> int:
        """Return the first step whose pivot is missing, or is small beside the rest of its row."""
        for k, pivot in enumerate(self.pivots):
            row = [abs(column[k]) for column in self.upper[k + 1 :] if not is_zero(column[k])]
            if row and abs(pivot) < WEAK * special.largest(*row):
                return k
        return len(self.pivots)

    def schur_complement(self, k: int) -> Matrix:
        """Return what the first k steps leave of the other rows and columns."""
        columns = range(k, len(self.matrix))
        return [
            [_less(self.matrix[i][j], self.lower[i][:k], self.upper[j]) for j in columns]
            for i in self.order[k:]
        ]


def _elimination(matrix: Matrix) -> Elimination:
    """Eliminate with as few swaps as keep it accurate. A positive definite matrix needs none."""
    n = len(matrix)
    if n <= FEW_ROWS:
        return Elimination(matrix, 0.1)
    if reduce(and_, (truth(matrix[i][j] == matrix[j][i]) for i in range(n) for j in range(i))):
        unswapped = Elimination(matrix, 0.0)
        if len(unswapped.pivots) == n and reduce(and_, (x > 0 for x in unswapped.pivots)):
            return unswapped
    return Elimination(matrix, 1.0)


def _pivot_among(column: list[Item], threshold: float) -> int:
    sizes = {i: abs(x) for i, x in enumerate(column) if not is_zero(x)}
    if len(sizes) < 2:
        return next(iter(sizes), 0)
    largest = special.largest(*sizes.values())
    if not sizes.get(0, 0.0) < threshold * largest:
        return 0
    return next(i for i, size in sizes.items() if size == largest)


def _determinant(matrix: Matrix) -> Item:
    """The product of the pivots. Past a weak one, the columns are reordered to find a better."""
    factors, sign = [], 1.0
    while matrix:
        elimination = _elimination(matrix)
        k = elimination.first_weak_pivot()
        factors += elimination.pivots[:k]
        sign, matrix = sign * elimination.sign, elimination.schur_complement(k)
        sizes = [special.largest(*map(abs, column)) for column in zip(*matrix, strict=True)]
        best = _pivot_among(sizes, 1.0) if len(matrix) > 3 else 0
        if matrix and not (best and sizes[best] > 0):
            factors.append(_determinant_without_division(matrix))
            break
        sign *= (-1) ** best
        matrix = [[row[best], *row[:best], *row[best + 1 :]] for row in matrix]
    return _product(factors) if sign > 0 else -_product(factors)


def _determinant_without_division(a: Matrix) -> Item:
    """Bird's method. A determinant of 0 still has derivatives, and this gives them all."""
    n, x, columns = len(a), a, list(zip(*a, strict=True))
    for _ in range(n - 1):
        diagonal = [x[i][i] for i in range(n)]
        rows = [[-rules.total(*diagonal[i + 1 :]), *x[i][i + 1 :]] for i in range(n)]
        x = [[_products(row, column[i:]) for column in columns] for i, row in enumerate(rows)]
    return x[0][0] if n % 2 else -x[0][0]


def _solutions(matrix: Matrix, sides: Matrix) -> Matrix:
    """Return the x with A·x = b, for each b."""
    if all(is_zero(x) for i, row in enumerate(matrix) for x in row[i + 1 :]):
        # Reversed, a lower triangular matrix is an upper one, which needs no elimination.
        found = _eliminated([row[::-1] for row in matrix[::-1]], [b[::-1] for b in sides])
        return [x[::-1] for x in found]
    return _eliminated(matrix, sides)


def _eliminated(matrix: Matrix, sides: Matrix) -> Matrix:
    elimination = _elimination(matrix)
    if elimination.is_singular():
        missing = undefined(LinAlgError("Singular matrix: its rows depend on one another."))
        return [[missing] * len(matrix) for _ in sides]
    return list(map(elimination.solve, sides))


def _cholesky(matrix: Matrix) -> Matrix:
    n = len(matrix)
    lower: Matrix = []
    for i in range(n):
        row: list[Item] = []
        for j in range(i):
            row.append(_over(_less(matrix[i][j], row, lower[j]), lower[j][j]))
        square = _less(matrix[i][i], row, row)
        if not square > 0:
            error = LinAlgError(
                f"Matrix is not positive definite, from row {i} on. If it should be, add a small "
                "number to its diagonal."
            )
            return [[undefined(error)] * n] * n
        lower.append([*row, rules.sqrt(square), *[0.0] * (n - 1 - i)])
    return lower


_log_of_zero = Operation("log", lambda x: -inf, lambda x, out: (nan,), notation="ln")


def _slogdet(matrix: Matrix) -> tuple[Item, Item]:
    elimination = _elimination(matrix)
    if len(elimination.pivots) < len(matrix):
        return 0.0, _log_of_zero(_determinant(matrix))
    signs = (select(pivot < 0, -1.0, 1.0) for pivot in elimination.pivots)
    logs = (rules.log(abs(pivot)) for pivot in elimination.pivots)
    return math.prod(signs, start=elimination.sign), rules.total(*logs)


# ---- With NumPy's signatures, for one matrix or a stack of them


def _square(a: ArrayLike) -> Array:
    items = object_array(a)
    if items.ndim < 2 or items.shape[-1] != items.shape[-2]:
        raise LinAlgError(f"This needs a square matrix, not an array of shape {items.shape}.")
    check_size(2 * items.size, items.size * items.shape[-1] // 3)
    return items


def _each(f: Callable[..., ArrayLike], shape: tuple[int, ...], *stacks: Array) -> Array:
    """Apply `f` to each matrix, or pair of matrices. Each result has this shape."""
    stack = numpy.broadcast_shapes(*(x.shape[:-2] for x in stacks))
    spread = [numpy.broadcast_to(x, stack + x.shape[-2:]) for x in stacks]
    results = [f(*(x[index].tolist() for x in spread)) for index in numpy.ndindex(stack)]
    return numpy.array(results, object).reshape(stack + shape)


def solve(a: ArrayLike, b: ArrayLike) -> ArrayLike:
    a, b = _square(a), object_array(b)
    sides = b[None] if b.ndim < 2 else b.swapaxes(-1, -2)
    if not b.ndim or sides.shape[-1] != a.shape[-1]:
        raise ValueError(f"solve needs a row of b for each of A: A is {a.shape}, and b {b.shape}.")
    check_size(2 * b.size, b.size * a.shape[-1])
    found = _each(_solutions, sides.shape[-2:], a, sides)
    return wrapped(found[..., 0, :] if b.ndim == 1 else found.swapaxes(-1, -2))


def inv(a: ArrayLike) -> ArrayLike:
    return solve(a, numpy.eye(_square(a).shape[-1]))


def cholesky(a: ArrayLike, *, upper: bool = False) -> ArrayLike:
    a = _square(a)
    if upper:
        return cholesky(a.swapaxes(-1, -2)).swapaxes(-1, -2)
    return wrapped(_each(_cholesky, a.shape[-2:], a))


def det(a: ArrayLike) -> ArrayLike:
    return delivered(_each(_determinant, (), _square(a)))


class SlogdetResult(NamedTuple):
    sign: ArrayLike
    logabsdet: ArrayLike


def slogdet(a: ArrayLike) -> SlogdetResult:
    found = _each(_slogdet, (2,), _square(a))
    return SlogdetResult(delivered(found[..., 0]), delivered(found[..., 1]))
