"""Reading a number as a student types it.

A sheet gets `GRAMMAR` as data, so that it reads each entry as `mark` will. The patterns must
therefore mean the same in Python and in JavaScript.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple
from unicodedata import normalize

LONGEST = 60  # characters

_DECIMAL = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?"
_DATE = r"[0-9]{1,2}[-. ]+[a-z]{3}|[a-z]{3}[-. ]+[0-9]{1,2}|[0-9]+([-./])[0-9]+\1[0-9]+"
# Each rewrite is a pattern and its replacement. These two go before Unicode's NFKC form, which
# would turn 1½ into 11/2 and 2² into 22.
_SEPARATIONS = [("([¼-¾⅐-⅞])", r" \1"), ("([⁺⁻]?[⁰¹²³⁴-⁹]+)", r"^\1")]
_REWRITES = [
    ("⁄", "/"),
    ("[−–—‐]", "-"),
    ("∞|infinity", "inf"),
    ("undefined", "nan"),
    (r"^['=≈~\s]+|\s+$", ""),
    (r"\s+", " "),
    (r" ?([-+/()^*×·]) ?", r"\1"),
    (r"(^|[^0-9.,)])\(([-+]?[0-9.,]+)\)(?=[/)]|$)", r"\1\2"),  # (−3)/2, but not 2(3)
    (r"^([-+]?)\(([^()]*)\)$", r"\1\2"),
    (r"[*×·x]10(\^|\*\*)", "e"),
    (r"^--", ""),
    # Thousands may be set apart if decimals follow: 1,234.5 or 1.234,5.
    (r"^([-+]?[1-9][0-9]{0,2})([,. ])([0-9]{3})(?:\2([0-9]{3}))?(?!\2)(?=[.,][0-9]+$)", r"\1\3\4"),
]
_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$"  # 1,234 can be read in two ways
# The groups are a mixed number's whole part, the numerator and the denominator.
_NUMBER = rf"^(?:([-+]?[0-9]+) (?=[0-9]+/[0-9]+$))?({_DECIMAL}|[-+]?inf|nan)(?:/({_DECIMAL}))?$"
_NO_NUMBER = "write a number, such as -0.5 or -1/2"
_AMBIGUOUS = "its comma could mean thousands; write a decimal point"
GRAMMAR = _SEPARATIONS, _REWRITES, _THOUSANDS, _NUMBER, _NO_NUMBER, _AMBIGUOUS


class Answer(NamedTuple):
    """What a student wrote for one question."""

    text: str  # as typed; empty for a blank
    number: float = math.nan
    places: int = 0  # decimal places; 0 for a fraction
    figures: int = 0  # significant digits; 0 for a fraction
    problem: str = ""  # why it cannot be read

    @property
    def readable(self) -> bool:
        return bool(self.text) and not self.problem

    @property
    def half_unit(self) -> float:
        """Half a unit in the last digit that is written. A fraction is exact."""
        return float(f"0.5e{-self.places}") if self.figures else 0.0


def read_answers(cells: Sequence[object], decimal_comma: bool = False) -> list[Answer]:
    """Read one student's answers. `decimal_comma`, or a 0,25 among them, makes 1,234 a decimal."""
    texts = [" ".join(_as_text(cell).split()) for cell in cells]
    answers = [_read(text, decimal_comma) for text in texts]
    if any(answer.readable and "," in _plain(answer.text) for answer in answers):
        return [_read(text, decimal_comma=True) for text in texts]
    return answers


def _read(text: str, decimal_comma: bool) -> Answer:
    if not text:
        return Answer("")
    if len(text) > LONGEST:
        return Answer(text[:LONGEST] + "…", problem="it is too long for a number")
    plain = _plain(text)
    if re.match(_THOUSANDS, plain) and not decimal_comma:
        return Answer(text, problem=_AMBIGUOUS)
    if re.fullmatch(_DATE, plain):
        return Answer(text, problem="a spreadsheet may have turned a fraction into this date")
    parts = re.match(_NUMBER, plain.replace(",", "."))
    if not parts or float(parts[3] or 1) == 0:
        return Answer(text, problem=_NO_NUMBER)
    whole, numerator, denominator = parts.groups("")
    number = float(numerator) / float(denominator or 1)
    if denominator or not math.isfinite(number):
        return Answer(text, float(whole or 0) + (-number if whole.startswith("-") else number))
    _, digits, exponent = Decimal(numerator).as_tuple()
    return Answer(text, number, -int(exponent), len(digits))


def _plain(text: str) -> str:
    """Return the plain spelling: −(3⁄2) becomes -3/2, and 2×10⁻³ becomes 2e-3."""
    for pattern, replacement in _SEPARATIONS:
        text = re.sub(pattern, replacement, text)
    text = normalize("NFKC", text).lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _as_text(cell: object) -> str:
    """Return "" for None and for pandas' blanks, and a float without its rounding noise."""
    if isinstance(cell, str):
        return cell
    if cell is None or str(cell) in ("nan", "<NA>"):
        return ""
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)
