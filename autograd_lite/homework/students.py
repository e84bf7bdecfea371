"""Students' names: in a list, as typed into a table, and as the names of files."""

import difflib
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from os import PathLike
from typing import TypeVar
from unicodedata import normalize

from ..chain.formulas.names import printable

LONGEST_NAME = 200
_LONGEST_STEM = 40  # characters, of up to four bytes each
_DEVICES = r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?"  # Windows opens these, whatever the suffix
T = TypeVar("T")


def name_of(student: object) -> str:
    """Return a student's name or number as one line of text."""
    if not isinstance(student, str | Integral):
        raise TypeError(f"A student is a name or a whole number, not {student!r}.")
    name = tidied(str(student))
    if not 0 < len(name) <= LONGEST_NAME:
        raise ValueError(f"A student's name has 1 to {LONGEST_NAME} characters, not {len(name)}.")
    return name


def tidied(text: str) -> str:
    """Return text on one line, with single spaces and no invisible characters."""
    return printable(normalize("NFC", " ".join(text.replace("\ufeff", "").split()))).strip()


def identity(name: str) -> str:
    """Return what seeds a student's numbers: the name in lower case, with 007 and 7.0 as 7."""
    number = re.fullmatch(r"0*([0-9]+)(\.0)?", name)
    return number[1] if number else normalize("NFC", name.casefold())


def _loosely(name: str) -> str:
    """Return a name without its accents and apostrophes, and with its words sorted."""
    text = re.sub("[\u0300-\u036f'‘’ʼ`]", "", normalize("NFKD", identity(name)))
    has_digits = re.search("[0-9]", text)  # 12-34 is not 34-12
    return text if has_digits else " ".join(sorted(re.findall(r"[^\s,.-]+", text)))


def class_list(students: Iterable[object]) -> list[str]:
    """Return the students' names, after checking that they can be told apart."""
    if isinstance(students, str | bytes | PathLike) or not isinstance(students, Iterable):
        raise TypeError(f'students is a list of names, such as ["s001", "s002"], not {students!r}.')
    names = list(map(name_of, students))
    if not names:
        raise ValueError("The list of students is empty.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"{twice[0]!r} is twice in the list of students. Their answers could not be told "
            "apart: add an initial or a number to one."
        )
    return names


class Roster:
    """The students who were given a sheet."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._spellings: dict[tuple[object, str], list[str]] = {}
        for name in self.names:
            for spell in str, identity, _loosely:
                self._spellings.setdefault((spell, spell(name)), []).append(name)

    def find(self, typed: str) -> str | None:
        """Return the one student whom `typed` names, by the strictest spelling that fits any."""
        fits = (self._spellings.get((spell, spell(typed))) for spell in (str, identity, _loosely))
        found = next(filter(None, fits), [])
        return found[0] if len(found) == 1 else None


def nearest(typed: str, names: Iterable[str]) -> str | None:
    """Return the name that `typed` is most likely a misspelling of, if any is close."""
    known = {_loosely(name): name for name in names}
    close = difflib.get_close_matches(_loosely(typed.partition("@")[0]), known, n=1)
    return known[close[0]] if close else None


class ByStudent(dict[str, T]):
    """A dict that also finds "17" under 17, and "Ann" under "ann"."""

    def __missing__(self, student: object) -> T:
        if (name := Roster(self).find(name_of(student))) is None:
            raise KeyError(student)
        return self[name]


def file_stems(names: Sequence[str]) -> list[str]:
    """Return a distinct, safe file name for each name. One that had to change gets a suffix."""
    uses = Counter(name.casefold() for name in names)
    stems = []
    for name in names:
        stem = re.sub(r"[^\w .@-]|^[ .@-]|[ .]$|(?<=\.)\.", "_", name[:_LONGEST_STEM])
        stem = "_" * bool(re.fullmatch(_DEVICES, stem, re.IGNORECASE)) + stem
        if stem != name or uses[name.casefold()] > 1:
            stem += "~" + hashlib.sha256(name.encode()).hexdigest()[:8]
        stems.append(stem)
    return stems
