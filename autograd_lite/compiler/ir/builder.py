"""A program under construction: one flat list, in which equal instructions are one.

The body of a loop stands in that list too. It is whatever depends on the loop's `parameter`s, so
a loop and the loops for its derivatives share their instructions until `closing` sorts them out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .program import CONDITIONS, Instruction, Ref, Rows

ZERO, ONE = 0, 1  # the first two instructions; as conditions, never and always
INDEXED = 1  # the scope of all instructions that depend on an array's axis
Key = tuple[Any, ...]  # a loop's result: ("last", parameter), ("array", refs, rows) or ("sum", ref)


@dataclass(eq=False)
class OpenLoop:
    length: int
    index: Ref
    reverse: bool = False
    carries: list[tuple[Ref, Ref, Ref]] = field(default_factory=list)  # parameter, first, next
    reads: list[tuple[tuple[Ref, ...], Ref, Rows]] = field(default_factory=list)  # likewise, array
    sizes: dict[Ref, int] = field(default_factory=dict)  # of the carries that are arrays
    results: dict[Key, Ref] = field(default_factory=dict)

    def parameters(self) -> list[Ref]:
        carried = (carry[0] for carry in self.carries)
        return [self.index, *carried, *(x for read in self.reads for x in read[0])]

    def outputs(self, keys: Iterable[Key]) -> list[Ref]:
        """Return the body's outputs that these results need."""
        outputs = [carry[2] for carry in self.carries]
        for key in keys:
            outputs += key[1] if key[0] == "array" else key[1:] if key[0] == "sum" else ()
        return outputs

    def operands(self) -> list[Ref]:
        return [*(carry[1] for carry in self.carries), *(read[1] for read in self.reads)]


class Builder:
    def __init__(self) -> None:
        self.code: list[Instruction] = []
        self.constants: dict[Ref, float] = {}
        self._known: dict[Instruction, Ref] = {}
        self._by_number: dict[float, Ref] = {}
        self._free: list[int] = []
        self._scopes = 0
        self.constant(0.0)
        self.constant(1.0)

    def append(self, kind: str, detail: Any = None) -> Ref:
        """Add a leaf: an "input", or a "parameter" whose detail is its scope."""
        self.code.append((kind, (), detail))
        return len(self.code) - 1

    def add(self, kind: str, *operands: Ref, detail: Any = None) -> Ref:
        """Return the reference of an instruction, which is added unless it exists."""
        instruction, code = (kind, operands, detail), self.code
        ref = self._known.setdefault(instruction, len(code))
        if ref == len(code):
            code.append(instruction)
        return ref

    def constant(self, number: float) -> Ref:
        if (ref := self._by_number.get(number)) is None:
            ref = self.add("constant", detail=number.hex())  # which tells 0 from −0, and finds NaN
            self.constants[ref] = number
            if number and number == number:
                self._by_number[number] = ref
        return ref

    def sum(self, terms: Iterable[Ref]) -> Ref:
        total, *rest = terms
        for term in rest:
            total = self.add("add", total, term)
        return total

    def times(self, a: Ref, b: Ref) -> Ref:
        return b if a == ONE else a if b == ONE else self.add("mul", a, b)

    # ---- Conditions

    def is_nan(self, x: Ref) -> Ref:
        return self.add("ne", x, x)

    def is_finite(self, x: Ref) -> Ref:
        return self.add("lt", self.add("fabs", x), self.constant(float("inf")))

    def truth(self, x: Ref) -> Ref:
        if x in self.constants:
            return ONE if self.constants[x] else ZERO
        return x if self.code[x][0] in CONDITIONS else self.add("ne", x, ZERO)

    def negate(self, x: Ref) -> Ref:
        kind, operands, _ = self.code[x]
        return ONE - x if x <= ONE else operands[0] if kind == "not" else self.add("not", x)

    def both(self, a: Ref, b: Ref) -> Ref:
        a, b = min(a, b), max(a, b)
        return ZERO if a == ZERO else b if a in (ONE, b) else self.add("and", a, b)

    def either(self, a: Ref, b: Ref) -> Ref:
        a, b = min(a, b), max(a, b)
        if ONE in (a, b) or self.code[b][:2] == ("not", (a,)):
            return ONE
        return b if a in (ZERO, b) else self.add("or", a, b)

    def choose(self, test: Ref, a: Ref, b: Ref) -> Ref:
        if test in self.constants:
            return a if self.constants[test] else b
        return a if a == b else self.add("where", test, a, b)

    # ---- Loops

    def new_scope(self) -> int:
        """Return a new bit, which marks the parameters of one loop."""
        self._scopes += 1
        return 1 << self._scopes

    def scopes(self, ref: Ref) -> int:
        """Return the scopes of the parameters that an instruction depends on."""
        free = self._free
        for kind, operands, detail in self.code[len(free) : ref + 1]:
            mask = detail if kind == "parameter" else INDEXED * (kind in ("axis", "store"))
            for x in (
                [*detail.operands(), *detail.outputs(detail.results)]
                if kind == "open"
                else operands
            ):
                mask |= free[x]
            bound = self.bound_by(detail) if kind == "open" else INDEXED * (kind == "array")
            free.append(mask & ~bound)
        return free[ref]

    def indexed_behind(self, refs: Iterable[Ref]) -> list[Ref]:
        """Return those of these instructions and their sources that lie inside a loop nest."""
        found, waiting = set[Ref](), list(refs)
        while waiting:
            if (ref := waiting.pop()) not in found and self.scopes(ref) & INDEXED:
                found.add(ref)
                waiting += self.code[ref][1]
        return sorted(found)

    def bound_by(self, loop: OpenLoop) -> int:
        mask = 0
        for parameter in loop.parameters():
            mask |= self.code[parameter][2]
        return mask

    def loop(self, loop: OpenLoop, keys: Sequence[Key]) -> list[Ref]:
        """Add the loop, and give these of its results."""
        ref = self.append("open", loop)
        loop.results = {key: self.add("result", ref, detail=key) for key in keys}
        return [loop.results[key] for key in keys]
