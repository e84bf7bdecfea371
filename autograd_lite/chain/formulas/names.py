"""What each node is called: subscripts for `w1`, superscripts for repeats, `v₁` for no label."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ...core.support.groups import Group
from ...core.support.labels import LabelError, no_such_label
from ...core.value import Value

SUBSCRIPTS = dict(
    zip("0123456789+-,aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋,ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
)
SUPERSCRIPTS = dict(zip("0123456789-()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁽⁾", strict=True))
_LOWERED = str.maketrans(SUBSCRIPTS)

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
        text = self.base + self.subscript.translate(_LOWERED)
        return text + superscript(f"({self.repeat})") if self.repeat else text


def printable(text: str) -> str:
    """`text` on one line, without the characters that a terminal obeys or XML forbids."""
    if text.isprintable():
        return text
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


def name_all(
    nodes: Sequence[Value], given: Mapping[Value, Name] = {}, instead: Mapping[Any, Name] = {}
) -> dict[Value, Name]:
    """A different name for each node. They come oldest first, so the root is last.

    Some have a name `instead` of their label. An unlabelled node keeps the name that it was
    `given` in another folding of the same graph.
    """
    named = (node for node in nodes if node.label or node in instead)
    names = {node: instead.get(node) or parse(str(node.label)) for node in named}
    uses = Counter(map(str, names.values()))
    seen: Counter[str] = Counter()
    for node, name in names.items() if len(uses) < len(names) else ():
        if uses[text := str(name)] > 1:
            seen[text] += 1
            names[node] = name._replace(repeat=seen[text])
    if "out" not in uses:
        names.setdefault(nodes[-1], Name("out"))
    taken = {name.subscript for name in (*names.values(), *given.values()) if name.base == "v"}
    free = (index for index in map(str, itertools.count(1)) if index not in taken)
    for node in nodes:
        if node not in names:
            names[node] = given.get(node) or Name("v", next(free))
    return names


def numbered(names: Sequence[Name], taken: Container[Name]) -> list[Name]:
    """These names, numbered apart from each other and from those that are taken."""
    uses, last = Counter(names), Counter[Name]()
    result = []
    for name in names:
        if uses[name] > 1 or name in taken:
            last[name] += 1
            while name._replace(repeat=last[name]) in taken:
                last[name] += 1
        result.append(name._replace(repeat=last[name]))
    return result


def spare(name: Name, taken: set[Name]) -> Name:
    """Take this name, or the next like it."""
    while name in taken:
        name = name._replace(repeat=name.repeat + 1)
    taken.add(name)
    return name


class Names:
    """The names of a graph's boxes, and the way back from a label or a name to its box."""

    def __init__(
        self, nodes: Sequence[Value], earlier: "Names | None", instead: Mapping[Any, Name]
    ) -> None:
        self._names: dict[Value, Name] = name_all(nodes, earlier._names if earlier else {}, instead)
        self._instead = instead

    def of_group(self, group: Group) -> Name:
        return self._instead.get(group) or parse(group.label)

    def __getitem__(self, node: Value) -> Name:
        """The name of a box, or of a node from some other graph."""
        return self._names.get(node) or parse(str(node.label or "that value"))

    @cached_property
    def taken(self) -> set[Name]:
        return set(self._names.values())

    def find(self, label: str) -> Value:
        if not isinstance(label, str):
            raise TypeError(f"Expected a Value or its label, not {type(label).__name__}.")
        matches = self._by_label.get(label) or self._by_name.get(str(parse(label)), [])
        if not matches:
            raise no_such_label(label, self._by_label)
        if len(matches) > 1:
            choices = ", ".join(str(self[match]) for match in matches[:5])
            raise LabelError(
                f"{len(matches)} nodes have the label {label!r}. Pass the node itself, or one of "
                f"their names: {choices}{', ...' * (len(matches) > 5)}."
            )
        return matches[0]

    @cached_property
    def _by_label(self) -> dict[str, list[Value]]:
        found: dict[str, list[Value]] = {}
        for node in self._names:
            if node.label and node not in self._instead:
                found.setdefault(str(node.label), []).append(node)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[Value]]:
        found: dict[str, list[Value]] = {}
        for node, name in self._names.items():
            for text in {str(name), str(name._replace(repeat=0))}:
                found.setdefault(text, []).append(node)
        return found
