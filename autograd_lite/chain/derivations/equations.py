"""Equations whose sides may hold matrices."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..formulas.notation import Notation

MOST_SHOWN = 8  # rows, and columns, of a matrix
OPEN, CLOSE = "(", ")"  # as pieces of a side, these are as tall as its matrices


class Matrix(NamedTuple):
    """Only the entries that are shown are ever worked out."""

    rows: int
    columns: int
    entry: Callable[[int, int], Any]  # a number, or a name

    def transposed(self) -> "Matrix":
        return Matrix(self.columns, self.rows, lambda i, j: self.entry(j, i))

    def column(self, j: int) -> "Matrix":
        return Matrix(self.rows, 1, lambda i, _: self.entry(i, j))

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def is_finite(self) -> bool:
        rows, columns = ([k for k in _shown(n, MOST_SHOWN) if k is not None] for n in self[:2])
        return all(math.isfinite(self.entry(i, j)) for i in rows for j in columns)

    def cells(self, write: Notation, most: int = MOST_SHOWN) -> list[list[str]]:
        def cell(i: int | None, j: int | None) -> str:
            if i is None or j is None:
                return write.gap(down=i is None, across=j is None)
            entry = self.entry(i, j)
            return entry if isinstance(entry, str) else write.number(entry)

        return [[cell(i, j) for j in _shown(self.columns, most)] for i in _shown(self.rows, most)]


def _shown(count: int, most: int) -> Sequence[int | None]:
    """None stands for those left out."""
    return range(count) if count <= most else [*range(most // 2), None, count - 1]


Side = Sequence[str | Matrix]


class Equation(NamedTuple):
    left: str
    sides: Sequence[Side]


class Section(NamedTuple):
    """A part of a derivation: what a layer or a neuron computes, and its gradients."""

    title: str
    equations: Sequence[Equation]
    notes: Sequence[str] = ()
    is_brief: bool = False  # each equation goes on one line


def equation(left: str, sides: Iterable[Side], write: Notation) -> Equation:
    """`left` = each side, but for those that are empty or only repeat another."""
    different = {inline(side, write): side for side in sides}
    return Equation(left, [side for text, side in different.items() if text not in ("", left)])


def plain_equation(sides: Sequence[str]) -> Equation:
    return Equation(sides[0], [[side] for side in sides[1:]])


def joined(sides: Iterable[Side], sign: str) -> Side:
    return [piece for side in sides for piece in (sign, *side)][1:]


def added(sides: Sequence[Side], write: Notation) -> Side:
    """A sum of products in numbers."""

    def is_negative(side: Side) -> bool:
        return isinstance(side[0], str) and side[0].startswith(write.minus)

    later = ([OPEN, *side, CLOSE] if is_negative(side) else side for side in sides[1:])
    return joined([sides[0], *later], " + ")


def factors(matrices: Sequence[Matrix], sign: str, write: Notation) -> Side:
    """A product in numbers. Where ∞ may meet a gate's 0, no product would be true: it is empty."""
    if not all(map(Matrix.is_finite, matrices)):
        return []
    if all(matrix.size == 1 for matrix in matrices):
        return [write.numbers_times([matrix.entry(0, 0) for matrix in matrices])]
    return joined(([_operand(matrix, write)] for matrix in matrices), sign)


def _operand(matrix: Matrix, write: Notation) -> str | Matrix:
    if matrix.size > 1:
        return matrix
    text = write.number(matrix.entry(0, 0))
    return write.brackets(text) if matrix.entry(0, 0) < 0 else text


def summed(matrices: Sequence[Matrix], total: Matrix, write: Notation) -> Side:
    """A sum in numbers, whose result is `total`."""
    if total.size == 1 and len(matrices) <= MOST_SHOWN:
        return write.sum_sides([matrix.entry(0, 0) for matrix in matrices], total.entry(0, 0))[:1]
    places = _shown(len(matrices), MOST_SHOWN)
    return joined(
        ([write.ellipsis if k is None else _operand(matrices[k], write)] for k in places), " + "
    )


def inline(side: Side, write: Notation, most: int = MOST_SHOWN) -> str:
    """On one line: a column is [1, 2]ᵀ, and a matrix is [1, 2; 3, 4], row by row."""

    def text(matrix: Matrix) -> str:
        if matrix.columns == 1 < matrix.rows:
            return write.transposed(text(matrix.transposed()))
        cells = matrix.cells(write, most if matrix.rows == 1 else min(most, 4))
        gap = write.gap(down=True, across=False)
        rows = (write.ellipsis if row[0] == gap else write.comma.join(row) for row in cells)
        return cells[0][0] if matrix.size == 1 else f"[{write.signs('; ').join(rows)}]"

    return "".join(piece if isinstance(piece, str) else text(piece) for piece in side)


def cells_in(side: Side) -> int:
    return sum(piece.size for piece in side if isinstance(piece, Matrix))
