"""`np.linalg` as scalar code on our own operations, so that it draws and compiles like the rest.

Every inner sum is one `dot` node, and an n × n matrix takes about 2n² nodes. Compiled code is
specific to the way each `if` on a value went, so rows are swapped only when they must be.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from math import inf, nan
from operator import and_
from typing import Any, NamedTuple

import numpy
from numpy.linalg import LinAlgError

from ..core import rules
from ..core.operations import special
from ..core.operations.conditions import truth
from ..core.operations.operation import Operation
from ..core.rules import select
from ..core.support.errors import undefined
from ..core.support.numbers import is_zero
from .value_array import Array, along, delivered, items_of, wrapped

Matrix = list[list[Any]]

FEW_ROWS = 5  # too few for the errors of small pivots to pile up


def _products(xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    """Σ xᵢ·yᵢ, as far as the shorter list goes."""
    pairs = [(x, y) for x, y in zip(xs, ys, strict=False) if not (is_zero(x) or is_zero(y))]
    if len(pairs) < 2:
        return pairs[0][0] * pairs[0][1] if pairs else 0.0
    return rules.dot(*(x for x, _ in pairs), *(y for _, y in pairs), 0.0)


def _less(a: Any, xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    """a − Σ xᵢ·yᵢ."""
    taken = _products(xs, ys)
    return a if is_zero(taken) else a - taken


def _over(a: Any, b: Any) -> Any:
    return a if is_zero(a) else a / b


def _product(xs: Sequence[Any]) -> Any:
    return math.prod(xs[1:], start=xs[0]) if xs else 1.0


class Elimination:
    """Gaussian elimination with pivoting: the rows of A, in some order, are L·U.

    A row stays in its place unless its pivot is under this `share` of the largest in the column.
    It stops at a column that has no pivot. Then there are fewer pivots than rows.
    """

    def __init__(self, matrix: Matrix, share: float) -> None:
        n = len(matrix)
        self.matrix, self.order, self.sign = matrix, list(range(n)), 1.0
        self.lower: Matrix = [[] for _ in range(n)]  # for each row of A, that of L up to its 1
        self.upper: Matrix = [[] for _ in range(n)]  # the columns of U, above the pivots
        self.pivots: list[Any] = []
        for k in range(n):
            column = {i: self.remainder(i, k) for i in self.order[k:]}
            place = k + _pivot_among(list(column.values()), share) if share else k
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

    def remainder(self, i: int, j: int) -> Any:
        """What the steps so far leave of A[i][j]."""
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

    def solve(self, b: Sequence[Any]) -> list[Any]:
        y: list[Any] = []
        for row in self.order:
            y.append(_less(b[row], self.lower[row], y))
        x: list[Any] = []  # from the last to the first
        for k in reversed(range(len(y))):
            row_of_u = [column[k] for column in self.upper[:k:-1]]
            x.append(_over(_less(y[k], row_of_u, x), self.pivots[k]))
        return x[::-1]

    def determinant(self) -> Any:
        k, n = len(self.pivots), len(self.matrix)
        rest = [[self.remainder(i, j) for j in range(k, n)] for i in self.order[k:]]
        factors = [*self.pivots, _determinant_without_division(rest)] if rest else self.pivots
        return _product(factors) if self.sign > 0 else -_product(factors)


def _elimination(matrix: Matrix) -> Elimination:
    """With as few swaps as keep it accurate. A positive definite matrix needs none."""
    n = len(matrix)
    if n <= FEW_ROWS:
        return Elimination(matrix, 0.1)
    if reduce(and_, (truth(matrix[i][j] == matrix[j][i]) for i in range(n) for j in range(i))):
        unswapped = Elimination(matrix, 0.0)
        if len(unswapped.pivots) == n and reduce(and_, (x > 0 for x in unswapped.pivots)):
            return unswapped
    return Elimination(matrix, 1.0)


def _pivot_among(column: list[Any], share: float) -> int:
    sizes = {i: abs(x) for i, x in enumerate(column) if not is_zero(x)}
    if len(sizes) < 2:
        return next(iter(sizes), 0)
    largest = special.largest(*sizes.values())
    if not sizes.get(0, 0.0) < share * largest:
        return 0
    return next(i for i, size in sizes.items() if size == largest)


def _determinant_without_division(a: Matrix) -> Any:
    """Bird's method. A determinant of 0 still has derivatives, and this gives them all."""
    n, x, columns = len(a), a, list(zip(*a, strict=True))
    for _ in range(n - 1):
        diagonal = [x[i][i] for i in range(n)]
        rows = [[-rules.total(*diagonal[i + 1 :]), *x[i][i + 1 :]] for i in range(n)]
        x = [[_products(row, column[i:]) for column in columns] for i, row in enumerate(rows)]
    return x[0][0] if n % 2 else -x[0][0]


def _solutions(matrix: Matrix, sides: Matrix) -> Matrix:
    """The x with A·x = b, for each b."""
    if all(is_zero(x) for i, row in enumerate(matrix) for x in row[i + 1 :]):
        # Turned about, a lower triangle is an upper one, which needs no elimination.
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
        row: list[Any] = []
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


def _slogdet(matrix: Matrix) -> tuple[Any, Any]:
    elimination = _elimination(matrix)
    if len(elimination.pivots) < len(matrix):
        return 0.0, _log_of_zero(elimination.determinant())
    signs = (select(pivot < 0, -1.0, 1.0) for pivot in elimination.pivots)
    logs = (rules.log(abs(pivot)) for pivot in elimination.pivots)
    return math.prod(signs, start=elimination.sign), rules.total(*logs)


# ---- With NumPy's signatures, for one matrix or a stack of them


def _square(a: Any) -> Array:
    items = items_of(a)
    if items.ndim < 2 or items.shape[-1] != items.shape[-2]:
        raise LinAlgError(f"This needs a square matrix, not an array of shape {items.shape}.")
    return items


def _each(f: Callable[..., Any], shape: tuple[int, ...], *stacks: Array) -> Array:
    """`f` of each matrix, or pair of matrices. Each result has this shape."""
    stack = numpy.broadcast_shapes(*(x.shape[:-2] for x in stacks))
    spread = [numpy.broadcast_to(x, stack + x.shape[-2:]) for x in stacks]
    results = [f(*(x[index].tolist() for x in spread)) for index in numpy.ndindex(stack)]
    return numpy.array(results, object).reshape(stack + shape)


def solve(a: Any, b: Any) -> Any:
    a, b = _square(a), items_of(b)
    sides = b[None] if b.ndim < 2 else b.swapaxes(-1, -2)
    if not b.ndim or sides.shape[-1] != a.shape[-1]:
        raise ValueError(f"solve needs a row of b for each of A: A is {a.shape}, and b {b.shape}.")
    found = _each(_solutions, sides.shape[-2:], a, sides)
    return wrapped(found[..., 0, :] if b.ndim == 1 else found.swapaxes(-1, -2))


def inv(a: Any) -> Any:
    return solve(a, numpy.eye(_square(a).shape[-1]))


def cholesky(a: Any, *, upper: bool = False) -> Any:
    a = _square(a)
    if upper:
        return cholesky(a.swapaxes(-1, -2)).swapaxes(-1, -2)
    return wrapped(_each(_cholesky, a.shape[-2:], a))


def det(a: Any) -> Any:
    return delivered(_each(lambda matrix: _elimination(matrix).determinant(), (), _square(a)))


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def slogdet(a: Any) -> SlogdetResult:
    found = _each(_slogdet, (2,), _square(a))
    return SlogdetResult(delivered(found[..., 0]), delivered(found[..., 1]))


def _length(xs: list[Any], p: Any = 2) -> Any:
    """The p-norm. At the origin it has a kink with slope 0, as abs has."""
    if p in (inf, -inf):
        return (special.largest if p > 0 else special.smallest)(*map(abs, xs or [0.0]))
    if p in (0, 1):
        return rules.total(*(abs(x) if p else select(x == 0, 0.0, 1.0) for x in xs))
    power = _products(xs, xs) if p == 2 else rules.total(*(rules.power(abs(x), p) for x in xs))
    return select(power == 0, 0.0, rules.sqrt(power) if p == 2 else power ** (1 / p))


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = items_of(x)
    axes = list(range(x.ndim)) if axis is None else numpy.atleast_1d(axis).tolist()
    if ord is None or (ord == "fro" and len(axes) == 2):
        return delivered(along(_length, x, axes, keepdims))
    if len(axes) == 1 and not isinstance(ord, str):
        return delivered(along(lambda xs: _length(xs, float(ord)), x, axes, keepdims))
    if len(axes) != 2 or ord not in (1, -1, inf, -inf):
        raise ValueError(
            f"The norm of Values with ord={ord!r} over {len(axes)} axes is not available. A vector "
            "takes any number for ord, and a matrix takes 'fro', ±1 or ±inf."
        )
    sums = along(lambda xs: _length(xs, 1), x, axes[abs(ord) == inf], keepdims=True)
    return delivered(along(lambda xs: _length(xs, ord * inf), sums, axes, keepdims))
