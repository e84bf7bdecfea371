"""A program: scalar instructions, each computed once, and loops that hold further programs.

An instruction is (kind, operands, detail), and a `Ref` is its place in the list. The kinds:

input, constant          the leaves; a constant's detail is its hexadecimal form
add sub mul div neg      IEEE arithmetic; nothing raises, and nothing is fused or reordered
lt le eq ne and or not   conditions, which count as 1 and 0
where, copy, dot         dot(a₁…aₙ, b₁…bₙ) is Σ aᵢ·bᵢ
bitand, bitor, bitxor    on whole numbers
pack, load               make an array, and read an item; an array's value is its address
loop, product, group      see their classes; `result` picks one of their results
log1p_of_fraction        log1p, of what is known to lie between 0 and 1
exp, log, sin, ...       any other name is that function of the C library; erf also gets exp(−x²)

Whole arrays are written in index notation, which `nests.py` lowers to loops:

axis                     every index along an `Axis`
item                     (array, *indices): the item at a `Position`
store                    (value, *indices): a value for a `Position`, at every index of its axes
array                    a new array, made of these stores as its `Contents` say
buffer, nest, filled     after lowering: its memory, the loops that store, and the finished array
cumsum                   a new array with the running sums along one axis of another
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

Ref = int
Instruction = tuple[str, tuple[Ref, ...], Any]
CONDITIONS = frozenset("lt le eq ne and or not".split())
NEUTRAL = {"add": 0.0, "max": -math.inf}  # for each way in which stores combine


class Program(NamedTuple):
    inputs: int  # they come first
    code: tuple[Instruction, ...]
    outputs: tuple[Ref, ...]

    def __str__(self) -> str:
        lines = [f"given {_names(range(self.inputs))}"]
        for ref, (kind, operands, detail) in enumerate(self.code[self.inputs :], self.inputs):
            note = float.fromhex(detail) if kind == "constant" else detail
            words = f"v{ref} =", kind, _names(operands), "" if note is None else str(note)
            lines.append(" ".join(filter(None, words)))
        return "\n".join([*lines, f"return {_names(self.outputs)}"])

    def pairs(self, ref: Ref) -> list[tuple[Ref, Ref]]:
        """Return the factors of each term of a product or a dot. Any other instruction has none."""
        kind, operands, _ = self.code[ref]
        half = len(operands) // 2
        return list(zip(operands[:half], operands[half:], strict=True)) if kind in _TERMS else []

    def uses(self) -> Counter[Ref]:
        """Count how often each instruction is an operand or an output."""
        return Counter([*self.outputs, *(x for _, operands, _ in self.code for x in operands)])

    def cost(self) -> int:
        """Estimate how many operations one run takes."""
        total = len(self.code) - self.inputs + 1
        for kind, operands, detail in self.code:
            if kind == "loop":
                total += detail.length * detail.body.cost()
            elif kind == "nest":
                total += detail.cost()
            elif kind in ("buffer", "cumsum"):
                total += detail.size
            elif kind in ("product", "dot"):
                total += len(operands) * (detail.results if detail else 1) // 2
        return total

    def footprint(self) -> int:
        """Estimate how many numbers one run keeps in memory."""
        total = len(self.code) - self.inputs
        for kind, _, detail in self.code:
            if kind == "loop":
                total += detail.body.footprint() + sum(
                    w.width * detail.length for w in detail.writes
                )
                total += sum(size for _, size in detail.arrays)
            elif kind in ("pack", "buffer", "cumsum"):
                total += detail.size
        return total


# In a nest each of these takes about a cycle for a vector, and any other kind about sixteen.
CHEAP = CONDITIONS | {*"input constant axis item store add sub mul neg fabs where dot".split()}
_TERMS = ("mul", "dot")


def _names(refs: Iterable[Ref]) -> str:
    return " ".join(f"v{ref}" for ref in refs)


class Rows(NamedTuple):
    """An array of which a loop reads or writes one row at each step."""

    width: int
    is_array: bool = False  # whether the body has a row as one array, and not item by item

    @property
    def values(self) -> int:
        """How many of the body's inputs or outputs a row takes."""
        return 1 if self.is_array else self.width


class Loop(NamedTuple):
    """Runs `body` for each index below `length`. Without carries, the steps are independent.

    operands         the first carries, the arrays to read, what all steps share
    body's inputs    the index, the carries, a row of each array, what all steps share
    body's outputs   the next carries, a row for each array to write, the terms of the sums
    results          the last carries, the arrays written, the sums
    """

    body: Program
    length: int
    reverse: bool = False
    carries: int = 0
    reads: tuple[Rows, ...] = ()
    writes: tuple[Rows, ...] = ()
    sums: int = 0
    arrays: tuple[tuple[int, int], ...] = ()  # which carries are arrays, each with its size

    @property
    def own_inputs(self) -> int:
        """How many inputs of the body change from step to step."""
        return 1 + self.carries + sum(rows.values for rows in self.reads)

    @property
    def is_parallel(self) -> bool:
        """Whether the steps can go through as tiles of rows."""
        starts = accumulate((w.values for w in self.writes), initial=0)
        rows = (
            self.body.outputs[i] for i, w in zip(starts, self.writes, strict=False) if w.is_array
        )
        return (
            not self.carries
            and not any(read.is_array for read in self.reads)
            and all(self.body.code[row][0] == "filled" for row in rows)
        )

    def __str__(self) -> str:
        head = f"for {self.length} steps{' in reverse' * self.reverse}, with {self.carries} carried"
        return "\n    ".join([f"{head} and {self.sums} summed:", *str(self.body).splitlines()])


class Product(NamedTuple):
    """result[j] = Σₖ constants[address + j·down + k·across] × operand[k].

    With `choices`, all of that many factors are 0 but one, and the only operand is its k.
    """

    results: int
    address: int
    down: int
    across: int
    choices: int = 0


class Group(NamedTuple):
    """Several instructions of one kind. Its operands are those of each in turn."""

    kind: str
    results: int


class Pack(NamedTuple):
    """An array of zeros, with the operands at these places."""

    size: int
    places: tuple[int, ...] | range


class Axis(NamedTuple):
    length: int
    rank: int  # tells the axes of one array apart where their lengths are equal


class Position(NamedTuple):
    """A place in an array: offset + Σ index × stride."""

    offset: int
    strides: tuple[int, ...]


class Contents(NamedTuple):
    size: int
    mode: str  # how the values for one position combine: "add" or "max"


class Store(NamedTuple):
    """A store inside a nest, where its operands are (buffer, value, *indices)."""

    offset: int
    strides: tuple[int, ...]
    mode: str  # "add", "max", or "set" if no other value goes to that position


class Buffer(NamedTuple):
    size: int
    fill: float | None  # what each item starts as, if that matters


class Nest(NamedTuple):
    """Runs the body for every index of its axes. The body's outputs are its stores."""

    body: Program

    def cost(self) -> int:
        lengths = (detail.length for kind, _, detail in self.body.code if kind == "axis")
        weights = (1 if kind in CHEAP else 16 for kind, operands, _ in self.body.code if operands)
        return math.prod(lengths) * sum(weights) // 16

    def __str__(self) -> str:
        return "\n    ".join(["for every index:", *str(self.body).splitlines()])


class Cumsum(NamedTuple):
    """The running sums along the middle axis of an array of this shape."""

    before: int
    length: int
    after: int
    reverse: bool = False

    @property
    def size(self) -> int:
        return self.before * self.length * self.after
