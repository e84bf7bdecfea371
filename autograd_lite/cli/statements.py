"""A formula cut into statements, at each `;` and at each line break that ends one."""

import re
from typing import NamedTuple

from . import tokens
from .tokens import NAME, brief

_LEFT_SIDE = re.compile(rf"\s*({NAME})\s*(?:\([\w\s,]*\)\s*)?:?=")  # a name, or f(x, y)


class Statement(NamedTuple):
    name: str | None
    expression: str
    line: int  # where it starts in the formula


def statements(formula: str) -> list[Statement]:
    """The statements of a `regular` formula. Only the last may lack a name."""
    texts: list[str] = []
    starts: list[int] = []
    first = 1  # the number of the line that a part starts on
    for part in formula.split(";"):
        lines = {n: line.strip() for n, line in enumerate(part.splitlines(), first) if line.strip()}
        for place, (number, line) in enumerate(lines.items()):
            if place and _goes_on(texts[-1], line, [*lines.values()][place + 1 :]):
                texts[-1] += f" {line}"
            else:
                texts.append(line)
                starts.append(number)
        first += part.count("\n")
    if not texts:
        raise ValueError('The formula is empty. Try: autograd-lite "x^2 * sin(x)" x=1')
    for text in texts[:-1]:
        if not _LEFT_SIDE.match(text):
            raise ValueError(f"Only the last statement may lack a name, not {brief(text)}.")
    return [Statement(*_split(text), start) for text, start in zip(texts, starts, strict=True)]


def _split(text: str) -> tuple[str | None, str]:
    left = _LEFT_SIDE.match(text)
    return (left[1], text[left.end() :]) if left else (None, text)


def _goes_on(before: str, line: str, later: list[str]) -> bool:
    """Whether `line` is more of the statement before it."""
    signs, first = before.translate(tokens.SIGNS), line[0].translate(tokens.SIGNS)
    if signs[-1] in "+-*/%^=," or signs.count("(") > signs.count(")") or first in "*/%^=":
        return True
    if first not in "+-(":
        return False
    name, _ = _split(before)
    if name in re.findall(NAME, line):  # a statement cannot use itself
        return False
    if name is None or any(map(_LEFT_SIDE.match, later)):  # apart, they would be refused
        return True
    raise ValueError(
        f"The line {brief(line)} could go on from the one before, or stand alone. Join the two "
        "lines, or end the first with ;"
    )
