"""Matrices of plain numbers, and the arithmetic with which formulas are evaluated.

Entries are computed on demand, because a view shows only a few of a large matrix.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...core.operations.softmax import softmax

Shape = tuple[int, int]

ABSENT = float("nan")  # an entry that the graph does not have; compare with `is`
MOST_CHECKED = 300  # entries that `agrees` compares. It spreads them evenly over a larger matrix.
_ROUNDING = 2.0**-48  # of a sum, as a fraction of the sizes of its terms


class Matrix(NamedTuple):
    """A number is 1×1, and a vector is a column."""

    rows: int
    columns: int
    entry: Callable[[int, int], float]

    @property
    def shape(self) -> Shape:
        return self.rows, self.columns

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def transposed(self) -> "Matrix":
        return Matrix(self.columns, self.rows, lambda i, j: self.entry(j, i))

    def flipped(self) -> "Matrix":
        """Return the matrix turned by 180 degrees."""
        return Matrix(*self.shape, lambda i, j: self.entry(self.rows - 1 - i, self.columns - 1 - j))

    def reshaped(self, shape: Shape) -> "Matrix":
        return Matrix(*shape, lambda i, j: self.entry(*divmod(i * shape[1] + j, self.columns)))

    def part(self, rows: Sequence[int], columns: Sequence[int]) -> "Matrix":
        return Matrix(len(rows), len(columns), lambda i, j: self.entry(rows[i], columns[j]))

    def scattered(self, shape: Shape, rows: Sequence[int], columns: Sequence[int]) -> "Matrix":
        """Undo `part`: add each entry into its place in a matrix of zeros."""

        def entry(i: int, j: int) -> float:
            us, vs = (
                [k for k, x in enumerate(taken) if x == at]
                for taken, at in [(rows, i), (columns, j)]
            )
            return add_up(self.entry(u, v) for u in us for v in vs)

        return Matrix(*shape, entry)

    def spread(self, shape: Shape) -> "Matrix":
        """Repeat each entry over a block, to fill `shape`. Broadcasting is a case of this."""
        down, across = shape[0] // self.rows, shape[1] // self.columns
        if shape == self.shape:
            return self
        return Matrix(*shape, lambda i, j: self.entry(i // down, j // across))

    def pooled(self, shape: Shape, combine: Callable[[Iterable[float]], float]) -> "Matrix":
        """Combine each block into one entry of `shape`. A sum along an axis is a case of this."""
        return _cached(
            shape, lambda i, j: combine(self.entry(*at) for at in block(self.shape, shape, i, j))
        )

    def sample(self) -> Iterator[tuple[int, int]]:
        """Yield the positions of all entries, or of `MOST_CHECKED` of them."""
        count = min(self.size, MOST_CHECKED)
        return (divmod(k * self.size // count, self.columns) for k in range(count))

    def largest(self) -> float:
        return max(filter(math.isfinite, (abs(self.entry(*at)) for at in self.sample())), default=0)

    def is_finite(self) -> bool:
        return all(math.isfinite(self.entry(*at)) for at in self.sample())


def _cached(shape: Shape, entry: Callable[[int, int], float]) -> Matrix:
    return Matrix(*shape, cache(entry))


def scalar(x: float) -> Matrix:
    return Matrix(1, 1, lambda i, j: x)


def from_list(shape: Shape, numbers: Sequence[float]) -> Matrix:
    """Return the matrix that has these numbers row by row."""
    return Matrix(*shape, lambda i, j: numbers[i * shape[1] + j])


def positions(shape: Shape) -> Iterator[tuple[int, int]]:
    return itertools.product(range(shape[0]), range(shape[1]))


def block(large: Shape, small: Shape, i: int, j: int) -> Iterator[tuple[int, int]]:
    """Yield the positions in `large` of block (i, j), when it is cut into `small` equal blocks."""
    down, across = large[0] // small[0], large[1] // small[1]
    return ((i * down + u, j * across + v) for u, v in positions((down, across)))


def without_noise(total: float, size: float) -> float:
    """Return a sum, or 0 if it is only the rounding error of terms whose sizes add up to `size`."""
    return 0.0 if abs(total) < _ROUNDING * size else total


def add_up(terms: Iterable[float]) -> float:
    terms = list(terms)
    return without_noise(sum(terms, 0.0), sum(map(abs, terms)))


def multiply(*factors: float) -> float:
    """Return the product. As behind a closed gate, 0 times ∞ is 0."""
    return 0.0 if 0 in factors else math.prod(factors)


def entrywise(function: Callable[..., float]) -> Callable[..., Matrix]:
    """Lift a function of numbers to matrices, with broadcasting. Outside its domain it is NaN."""

    def on_matrices(*matrices: Matrix) -> Matrix:
        shape = max(x.rows for x in matrices), max(x.columns for x in matrices)
        operands = [x.spread(shape) for x in matrices]

        def entry(i: int, j: int) -> float:
            try:
                return float(function(*(x.entry(i, j) for x in operands)))
            except (ArithmeticError, ValueError):
                return math.nan

        return Matrix(*shape, entry)

    return on_matrices


def matmul(a: Matrix, b: Matrix) -> Matrix:
    def entry(i: int, j: int) -> float:
        return add_up(multiply(a.entry(i, k), b.entry(k, j)) for k in range(a.columns))

    return _cached((a.rows, b.columns), entry)


def correlate(x: Matrix, kernel: Matrix) -> Matrix:
    """Return x ⋆ kernel: the kernel's sum of products with each window that lies inside x."""

    def entry(i: int, j: int) -> float:
        pairs = ((x.entry(i + u, j + v), kernel.entry(u, v)) for u, v in positions(kernel.shape))
        return add_up(multiply(*pair) for pair in pairs)

    return _cached((x.rows - kernel.rows + 1, x.columns - kernel.columns + 1), entry)


def convolve(x: Matrix, kernel: Matrix) -> Matrix:
    """Return the full convolution x ∗ kernel: x, padded with zeros, ⋆ the flipped kernel."""
    top, left = kernel.rows - 1, kernel.columns - 1

    def padded(i: int, j: int) -> float:
        is_inside = 0 <= i - top < x.rows and 0 <= j - left < x.columns
        return x.entry(i - top, j - left) if is_inside else 0.0

    return correlate(Matrix(x.rows + 2 * top, x.columns + 2 * left, padded), kernel.flipped())


def stacked(*matrices: Matrix) -> Matrix:
    """Return the matrices one under the other."""
    rows = [(matrix, i) for matrix in matrices for i in range(matrix.rows)]
    return Matrix(len(rows), matrices[0].columns, lambda i, j: rows[i][0].entry(rows[i][1], j))


def side_by_side(*matrices: Matrix) -> Matrix:
    return stacked(*map(Matrix.transposed, matrices)).transposed()


def diagonal(vector: Matrix) -> Matrix:
    return Matrix(vector.rows, vector.rows, lambda i, j: vector.entry(i, 0) if i == j else 0.0)


def softmax_of_rows(logits: Matrix) -> Matrix:
    row = cache(lambda i: softmax([logits.entry(i, j) for j in range(logits.columns)]))
    return Matrix(*logits.shape, lambda i, j: row(i)[j])


def softmax_of_columns(logits: Matrix) -> Matrix:
    return softmax_of_rows(logits.transposed()).transposed()


def agrees(found: Matrix, expected: Matrix, scale: float, everywhere: bool = False) -> bool:
    """Whether two matrices differ only by rounding, in work on numbers of about `scale`."""
    if found.shape != expected.shape:
        return False
    places = positions(expected.shape) if everywhere else expected.sample()
    pairs = ((found.entry(*at), expected.entry(*at)) for at in places)
    return all(
        b is ABSENT or math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-11 * scale) for a, b in pairs
    )
