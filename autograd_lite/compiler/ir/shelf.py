"""The shelf: the array of the numbers that all rows share, such as weights."""

from collections.abc import Hashable, Sequence

import numpy as np

Matrix = Sequence[Sequence[Hashable]]


class Shelf:
    """What each address holds: an input, by its key, or a constant, by its hexadecimal text.

    It starts with the `trained` inputs, so that one loop can update them all. Anything else may
    stand in several places.
    """

    def __init__(self, trained: Sequence[Hashable] = ()) -> None:
        self.keys: list[Hashable] = []
        self._addresses: dict[Hashable, int] = {}
        self._trained = set(trained)
        self.place(trained)

    def address(self, key: Hashable) -> int:
        return self._addresses[key] if key in self._addresses else self.place([key])

    def place(self, keys: Sequence[Hashable]) -> int:
        start = len(self.keys)
        self.keys += keys
        self._addresses.update(zip(keys, range(start, len(self.keys)), strict=True))
        return start

    def find(self, matrix: Matrix) -> tuple[list[int], list[int], tuple[int, int, int]] | None:
        """An order of rows and of columns in which the matrix lies evenly spaced, and where.

        If it is not there yet, it is laid out row by row, unless it holds what is trained.
        """
        if matrix[0][0] in self._addresses:
            at = np.array([[self._addresses.get(key, -1) for key in row] for row in matrix])
            rows, columns = at[:, 0].argsort(), at[0].argsort()
            if (place := spacing(at[rows][:, columns])) and 1 in place[1:]:
                return rows.tolist(), columns.tolist(), place
        keys, width = [key for row in matrix for key in row], len(matrix[0])
        if not self._trained.isdisjoint(keys):
            return None
        return list(range(len(matrix))), list(range(width)), (self.place(keys), width, 1)


def spacing(at: np.ndarray) -> tuple[int, int, int] | None:
    """The start, and the steps down and across, if these addresses are evenly spaced."""
    start = int(at[0, 0])
    down, across = int(at[1 % len(at), 0]) - start, int(at[0, 1]) - start
    j, k = np.indices(at.shape)
    is_even = at.min() >= 0 and (at == start + j * down + k * across).all()
    return (start, down, across) if is_even else None
