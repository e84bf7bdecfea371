"""Reading a number as a student types it, and how many digits it shows."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple
from unicodedata import normalize

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?"
LONGEST = 60  # characters
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"
_GROUPED = r"[-+]?[1-9][0-9]{0,2}([,. ])[0-9]{3}(?:\1[0-9]{3})*(?!\1)[.,][0-9]+"  # 1,234.5
_DATE = r"[0-9]{1,2}[-. ]+[a-z]{3}|[a-z]{3}[-. ]+[0-9]{1,2}|[0-9]+([-./])[0-9]+\1[0-9]+"


class Answer(NamedTuple):
    text: str  # as typed; empty for a blank
    number: float = math.nan
    places: int | None = None  # None for a fraction or ∞, which are exact
    figures: int = 0  # significant digits
    problem: str = ""  # why it cannot be read

    @property
    def readable(self) -> bool:
        return bool(self.text) and not self.problem

    @property
    def half_digit(self) -> float:
        return 0.0 if self.places is None else float(f"0.5e{-self.places}")


def read_answer(typed: Any, decimal_comma: bool = False) -> Answer:
    """A decimal or a fraction. `decimal_comma` settles what 1,234 means."""
    if not isinstance(typed, str):
        typed = _as_text(typed)
    shown = " ".join(typed.split())
    if not shown:
        return Answer("")
    if len(shown) > LONGEST:
        return Answer(shown[:LONGEST] + "…", problem="it is too long for a number")
    text = _tidied(shown)
    if re.fullmatch(_THOUSANDS, text) and not decimal_comma:
        return Answer(shown, problem="its comma could mean thousands; write a decimal point")
    text = text.replace(",", ".")
    if re.fullmatch(r"[-+]?(inf|infinity|nan)", text):
        return Answer(shown, float(text))
    if re.fullmatch(_NUMBER, text):
        _, digits, exponent = Decimal(text).as_tuple()
        return Answer(shown, float(text), -int(exponent), len(digits))
    with suppress(ZeroDivisionError):
        if parts := re.fullmatch(f"({_NUMBER})/({_NUMBER})", text):
            return Answer(shown, float(parts[1]) / float(parts[2]))
        if parts := re.fullmatch(r"([-+]?)([0-9]+) ([0-9]+)/([0-9]+)", text):
            size = int(parts[2]) + int(parts[3]) / int(parts[4])
            return Answer(shown, -size if parts[1] == "-" else size)
    if re.fullmatch(_DATE, text):
        return Answer(shown, problem="a spreadsheet may have turned a fraction into this date")
    return Answer(shown, problem="write a number, such as -0.5 or -1/2")


def read_answers(typed: Sequence[Any], decimal_comma: bool = False) -> list[Answer]:
    """One student's answers. A 0,25 among them settles what 1,234 means."""
    decimal_comma = decimal_comma or any(map(_shows_decimal_comma, typed))
    return [read_answer(cell, decimal_comma) for cell in typed]


def _shows_decimal_comma(typed: Any) -> bool:
    """Whether this is a number such as 0,25, whose comma can mean nothing else."""
    return isinstance(typed, str) and "," in _tidied(typed) and read_answer(typed).readable


def _as_text(cell: Any) -> str:
    """Empty for None and for pandas' two blanks. A float loses the dust in its last digits."""
    text = str(cell)
    if cell is None or text in ("nan", "<NA>"):
        return ""
    return str(float(f"{cell:.12g}")) if isinstance(cell, float) else text


def _tidied(text: str) -> str:
    """The plain spelling: −(3⁄2) becomes -3/2, and 2×10⁻³ becomes 2e-3."""
    text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)
    text = re.sub("[⁺⁻]?[⁰¹²³⁴-⁹]+", r"^\g<0>", text)  # or 2² would turn into 22
    text = normalize("NFKC", text).lower().replace("⁄", "/")
    text = re.sub("[−–—‐]", "-", text).replace("∞", "inf").replace("undefined", "nan")
    text = re.sub(r"\s*([-+/()^*×·])\s*", r"\1", text.lstrip("'=≈~ "))
    text = re.sub(r"(?<![0-9.,)])\(([-+]?[0-9.,]+)\)(?=[/)]|$)", r"\1", text)  # but not 2(3)
    text = re.sub(r"^([-+]?)\(([^()]*)\)$", r"\1\2", text)
    text = re.sub(r"[*×·x]10(\^|\*\*)", "e", text)
    if grouped := re.fullmatch(_GROUPED, text):
        text = text.replace(grouped[1], "")
    return text.removeprefix("--")
