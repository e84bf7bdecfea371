"""What each node is called: subscripts for `w1`, superscripts for repeats, `v₁` for no label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..core.value import Value

SUBSCRIPTS = dict(
    zip("0123456789+-,aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋,ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
)
SUPERSCRIPTS = dict(zip("0123456789-()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁽⁾", strict=True))

_LETTER = r"[^\W\d_]"
_INDEXED = re.compile(
    rf"({_LETTER})([0-9]+)|({_LETTER}+)_([0-9]+|[a-z])|({_LETTER}+)_\{{([^{{}}]+)\}}"
)


def superscript(text: str) -> str:
    return "".join(SUPERSCRIPTS[character] for character in text)


class Name(NamedTuple):
    base: str
    subscript: str = ""
    repeat: int = 0  # counts from 1 among nodes that share a label

    def __str__(self) -> str:
        repeat = superscript(f"({self.repeat})") if self.repeat else ""
        return self.base + "".join(SUBSCRIPTS[character] for character in self.subscript) + repeat


def printable(text: str) -> str:
    """`text` on one line, without the characters that a terminal obeys or XML forbids."""
    return "".join(
        " " if character in "\t\n\u2028\u2029" else character
        for character in text
        if character in "\t\n" or unicodedata.category(character) not in ("Cc", "Cs", "Cn")
    )


@lru_cache(maxsize=4096)
def parse(label: str) -> Name:
    """`w1`, `w_1` and `w_{1,2}` have an index. Anything else stays as typed."""
    label = printable(label)
    if match := _INDEXED.fullmatch(label):
        base, index = filter(None, match.groups())
        index = index.replace(" ", "")
        if index and set(index) <= SUBSCRIPTS.keys():
            return Name(base, index)
    return Name(label)


def name_all(nodes: Sequence[Value]) -> dict[Value, Name]:
    """A different name for each node. They come oldest first, so the root is last."""
    names = {node: parse(str(node.label)) for node in nodes if node.label}
    uses = Counter(map(str, names.values()))
    seen: Counter[str] = Counter()
    for node, name in names.items():
        if uses[text := str(name)] > 1:
            seen[text] += 1
            names[node] = name._replace(repeat=seen[text])
    if "out" not in uses:
        names.setdefault(nodes[-1], Name("out"))
    taken = {name.subscript for name in names.values() if name.base == "v"}
    free = (index for index in map(str, range(1, len(nodes) + 1)) if index not in taken)
    for node in nodes:
        if node not in names:
            names[node] = Name("v", next(free))
    return names
