"""Rounding numbers for print, with enough digits that the printed arithmetic holds."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

MOST_DIGITS = 17


def checked_digits(digits: int) -> int:
    if not isinstance(digits, int) or not 0 <= digits <= MOST_DIGITS:
        raise ValueError(f"digits must be a whole number from 0 to {MOST_DIGITS}, not {digits!r}.")
    return digits


def _decimal(x: float, digits: int) -> str:
    if not 1e-4 <= abs(x) < 1e9:
        return f"{x:.{digits}e}"
    significant = max(digits, 1)  # so that only 0 prints as 0
    return f"{x:.{max(digits, significant - 1 - math.floor(math.log10(abs(x))))}f}"


def rounded(x: float, digits: int) -> float:
    """Return the number that a reader sees."""
    return float(_decimal(x, digits))


@lru_cache(maxsize=4096)
def number_text(x: float, digits: int = 4) -> str:
    """Write `digits` decimals, or more where it takes that to show as many significant digits."""
    if math.isnan(x):
        return "NaN"
    if math.isinf(x):
        return "∞" if x > 0 else "−∞"
    if x == 0:
        return "0"
    mantissa, _, power = _decimal(x, digits).partition("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    return mantissa.replace("-", "−") + (f"e{int(power)}" if power else "")


def digits_of_constant(x: float) -> int:
    """Return the digits that show a typed constant whole, such as 1.000000001, or else 8."""
    return next((digits for digits in range(8, 14) if rounded(x, digits) == x), 8)


def digits_that_give(
    result: float, work: Callable[[list[float]], float], numbers: Sequence[float], digits: int
) -> int:
    """Return the fewest digits, from `digits` up, at which `work(numbers)` gives `result`.

    That is, to one part in 10^(digits − 1), and to a tenth at worst. Terms that nearly cancel need
    more digits than their sum. A result that is only the floats' own noise gets none added.
    """
    tolerance = 10.0 ** -max(digits - 1, 1)
    for enough in range(digits, 15):
        on_paper = work([rounded(x, enough) for x in numbers])
        if math.isclose(on_paper, result, rel_tol=tolerance):
            return enough
    return digits
