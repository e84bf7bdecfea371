"""Where each value lives: a slot of the work array, or an address in the shared array."""

from collections.abc import Sequence

from .memory import LINE
from .program import Program, Ref

Matrix = Sequence[Sequence[Ref]]


class Layout:
    """The shared array starts with the `trained` leaves, so that one loop can update them all."""

    def __init__(self, program: Program, trained: Sequence[Ref] = ()) -> None:
        self.program, self.trained = program, set(trained)
        self.slots: dict[Ref, int] = {}
        self.addresses: dict[Ref, int] = {}
        self.trained_matrices: list[Matrix] = []
        self.trained_size = len(trained) + -len(trained) % LINE
        # What each address holds. A constant may stand in several places.
        self.shared: list[Ref] = [program.constant(0.0)] * self.trained_size
        self._placed = 0  # of the trained leaves
        self._blocks: dict[tuple[Ref, ...], list[Ref]] = {}

    def slot(self, ref: Ref) -> int:
        return self.slots.setdefault(ref, len(self.slots))

    def block(self, refs: Sequence[Ref]) -> list[Ref]:
        """These values, or copies of them, in consecutive slots."""
        key, code = tuple(refs), self.program.code
        if key not in self._blocks:
            first = self.slots.get(refs[0], -len(refs)) if refs else 0
            if any(self.slots.get(ref) != slot for slot, ref in enumerate(refs, first)):
                refs = list(refs)
                for i, ref in enumerate(refs):
                    if ref in self.slots or code[ref][0] in ("shared", "constant"):
                        refs[i] = self.program.append("copy", ref)
                    self.slot(refs[i])
            self._blocks[key] = list(refs)
        return self._blocks[key]

    def address(self, leaf: Ref) -> int:
        if leaf not in self.addresses:
            self._place([leaf])
        return self.addresses[leaf]

    def place_matrix(self, matrix: Matrix) -> int | None:
        """Lay a matrix out row by row and return its address, if its leaves can go there."""
        leaves = [leaf for row in matrix for leaf in row]
        if not self.trained.isdisjoint(leaves):  # these must have one address each
            if len(self.trained.intersection(leaves).difference(self.addresses)) < len(leaves):
                return None
            self.trained_matrices.append(matrix)
        return self._place(leaves)

    def _place(self, leaves: list[Ref]) -> int:
        start = len(self.shared)
        if leaves[0] in self.trained:
            start, self._placed = self._placed, self._placed + len(leaves)
        self.shared[start : start + len(leaves)] = leaves
        self.addresses.update(zip(leaves, range(start, start + len(leaves)), strict=True))
        return start
