"""Students' names: in a list, as typed into a table, and as the names of files."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from os import PathLike
from typing import Any, TypeVar
from unicodedata import normalize

from ..chain.formulas.names import printable

LONGEST_NAME = 200
_LONGEST_STEM = 40  # characters, of up to four bytes each
_DEVICES = r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?"  # Windows opens these, whatever the suffix
T = TypeVar("T")


def name_of(student: Any) -> str:
    """A name or a number, as one line of text."""
    if not isinstance(student, str | Integral):
        raise TypeError(f"A student is a name or a whole number, not {student!r}.")
    name = tidied(str(student))
    if not 0 < len(name) <= LONGEST_NAME:
        raise ValueError(f"A student's name has 1 to {LONGEST_NAME} characters, not {len(name)}.")
    return name


def tidied(text: str) -> str:
    return printable(normalize("NFC", " ".join(text.replace("\ufeff", "").split()))).strip()


def identity(name: str) -> str:
    """The same in any letter case, and after a spreadsheet has taken the name for a number."""
    number = re.fullmatch(r"0*([0-9]+)(\.0)?", name)
    return number[1] if number else normalize("NFC", name.casefold())


def class_list(students: Iterable[Any]) -> list[str]:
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
        self.names = dict.fromkeys(names)
        self._alike: dict[str, list[str]] = {}
        for name in self.names:
            self._alike.setdefault(identity(name), []).append(name)

    def find(self, typed: str) -> str | None:
        if typed in self.names:
            return typed
        alike = self._alike.get(identity(typed), [])
        return alike[0] if len(alike) == 1 else None


class ByStudent(dict[str, T]):
    """A dict that also finds "17" under 17, and "Ann" under "ann"."""

    def __missing__(self, student: Any) -> T:
        if (name := Roster(self).find(name_of(student))) is None:
            raise KeyError(student)
        return self[name]


def file_stems(names: Sequence[str]) -> list[str]:
    """Each name, if it makes a safe file name of its own anywhere; else with a code added."""
    uses = Counter(name.casefold() for name in names)
    stems = []
    for name in names:
        stem = re.sub(r"[^\w .@-]|^[ .@-]|[ .]$|(?<=\.)\.", "_", name[:_LONGEST_STEM])
        stem = "_" * bool(re.fullmatch(_DEVICES, stem, re.IGNORECASE)) + stem
        if stem != name or uses[name.casefold()] > 1:
            stem += "~" + hashlib.sha256(name.encode()).hexdigest()[:8]
        stems.append(stem)
    return stems
