"""What each node is called: its label as a textbook prints it, or `v₁` if it has none."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...core.support.groups import Group, group_of
from ...core.support.labels import LabelError, no_such_label
from ...core.value import Value

SUBSCRIPTS = dict(
    zip("0123456789+-,aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋,ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
)
SUPERSCRIPTS = dict(zip("0123456789+-()ijklmntL", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁱʲᵏˡᵐⁿᵗᴸ", strict=True))
_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
    tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega
    ell varepsilon varphi"""
_LETTERS = dict(zip(_GREEK.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩℓεφ", strict=True))
_ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304", "dot": "\u0307"}

# The whole grammar of labels. Only a label that matches it from end to end is typeset.
_LETTER = r"[^\W\d_]"
_SYMBOL = rf"\\(?:{'|'.join(_LETTERS)})(?![a-zA-Z])|{_LETTER}"
_SCRIPT = r"[0-9]+|[a-zA-Z]|\{[-+,a-zA-Z0-9 ()\[\]]*[a-zA-Z0-9][-+, ()\[\]]*\}"
_LABEL = re.compile(
    rf"""(?: \\(?P<accent>{"|".join(_ACCENTS)})
             (?: \{{(?P<braced>{_SYMBOL})\}} | (?:[ ]|(?=\\))(?P<bare>{_SYMBOL}) )
           | (?P<plain>{_SYMBOL}|{_LETTER}+) )
         (?: \^(?P<first>{_SCRIPT}) )?
         (?: _(?P<below>{_SCRIPT}) )?
         (?(first) | (?: \^(?P<last>{_SCRIPT}) )? )""",
    re.VERBOSE,
)
_NUMBERED = re.compile(rf"({_LETTER})([0-9]+)")


def superscript(text: str) -> str:
    """Return `text` raised, or as ^{text} where Unicode has no raised form of it."""
    return _small(text, SUPERSCRIPTS, "^")


def subscript(text: str) -> str:
    """Return `text` lowered, or as _{text} where Unicode has no lowered form of it."""
    return _small(text, SUBSCRIPTS, "_")


def _small(text: str, characters: Mapping[str, str], sign: str) -> str:
    if characters.keys() >= set(text):
        return "".join(map(characters.__getitem__, text))
    is_one_piece = len(text) == 1 or text[0] + text[-1] in ("()", "[]")
    return sign + (text if is_one_piece else f"{{{text}}}")


class Name(NamedTuple):
    """A symbol with its indices. `str` gives it in plain Unicode."""

    base: str
    subscript: str = ""
    repeat: int = 0  # counts from 1 among nodes that share a label
    superscript: str = ""

    @property
    def raised(self) -> str:
        """All that stands above the line: the superscript, and then the repeat in brackets."""
        return self.superscript + (f"({self.repeat})" if self.repeat else "")

    def __str__(self) -> str:
        text = self.base + subscript(self.subscript)
        return text + superscript(self.raised) if self.repeat or self.superscript else text


def printable(text: str) -> str:
    """Return `text` on one line, without the characters that a terminal obeys or XML forbids."""
    if text.isprintable():
        return text
    return "".join(
        " " if character in "\t\n\u2028\u2029" else character
        for character in text
        if character in "\t\n" or unicodedata.category(character) not in ("Cc", "Cs", "Cn")
    )


@lru_cache(maxsize=4096)
def parse(label: str) -> Name:
    r"""Read a label such as `w1`, `W_Q`, `z^{(1)}` or `\hat y`. Any other text stays as typed."""
    label = printable(label)
    if match := _NUMBERED.fullmatch(label):
        return Name(match[1], match[2])
    if not (match := _LABEL.fullmatch(label)):
        return Name(label)
    base = match["plain"] or match["braced"] or match["bare"]
    base = _LETTERS[base[1:]] if base.startswith("\\") else base
    if match["accent"]:
        base = unicodedata.normalize("NFC", base + _ACCENTS[match["accent"]])
    below, above = (
        (script or "").strip("{}").replace(" ", "")
        for script in (match["below"], match["first"] or match["last"])
    )
    return Name(base, below, superscript=above)


def name_all(
    nodes: Sequence[Value],
    given: Mapping[Value, Name] = {},
    instead: Mapping[Value | Group, Name] = {},
) -> dict[Value, Name]:
    """Return a different name for each node. They come oldest first, so the root is last.

    Some have a name `instead` of their label. An unlabelled node keeps the name that it was
    `given` in another folding of the same graph.
    """
    named = (node for node in nodes if node.label or node in instead)
    names = {node: instead.get(node) or parse(str(node.label)) for node in named}
    uses = set(map(str, names.values()))
    if len(uses) < len(names):
        names = dict(zip(names, numbered(list(names.values()), ()), strict=True))
    if "out" not in uses:
        names.setdefault(nodes[-1], Name("out"))
    taken = {name.subscript for name in (*names.values(), *given.values()) if name.base == "v"}
    free = (index for index in map(str, itertools.count(1)) if index not in taken)
    for node in nodes:
        if node not in names:
            names[node] = given.get(node) or Name("v", next(free))
    return names


def numbered(names: Sequence[Name], taken: Iterable[Name]) -> list[Name]:
    """Return these names, with a repeat number on each that prints like another or a taken one."""
    uses, last = Counter(map(str, [*names, *taken])), Counter[str]()
    result = []
    for name in names:
        if uses[text := str(name)] > 1:
            last[text] += 1
            while str(name := name._replace(repeat=last[text])) in uses:
                last[text] += 1
        result.append(name)
    return result


def claim(name: Name, taken: set[Name]) -> Name:
    """Return this name, or the next repeat of it that is free, and add it to `taken`."""
    while name in taken:
        name = name._replace(repeat=name.repeat + 1)
    taken.add(name)
    return name


class Names:
    """The names of a graph's boxes, and the way back from a label or a name to its box."""

    def __init__(
        self, nodes: Sequence[Value], earlier: "Names | None", instead: Mapping[Value | Group, Name]
    ) -> None:
        self._names: dict[Value, Name] = name_all(nodes, earlier._names if earlier else {}, instead)
        self._instead = instead

    def of_group(self, group: Group) -> Name:
        return self._instead.get(group) or parse(group.label)

    def __getitem__(self, node: Value) -> Name:
        """Return the name of a box, or of a node from some other graph."""
        return self._names.get(node) or parse(str(node.label or "that value"))

    @cached_property
    def taken(self) -> set[Name]:
        return set(self._names.values())

    def matches(self, label: str) -> list[Value]:
        """Return the boxes with this label or, if there are none, with this printed name."""
        return self._by_label.get(label) or self._by_name.get(str(parse(label)), [])

    def find(self, label: str) -> Value:
        if not isinstance(label, str):
            raise TypeError(f"Expected a Value or its label, not {type(label).__name__}.")
        if not (matches := self.matches(label)):
            groups = {x: group_of(x) for x in self._names}
            if entries := [x for x, group in groups.items() if group and group.label == label]:
                raise LabelError(
                    f"{label!r} is a vector or a matrix, and one node is needed here. Name one of "
                    f"its entries, such as {entries[0].label!r}."
                )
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
