"""A formula cut into statements, at each `;` and at each line break that ends one."""

import re

from . import tokens
from .tokens import NAME, brief

_LEFT_SIDE = re.compile(rf"\s*({NAME})\s*(?:\([\w\s,]*\)\s*)?:?=")  # a name, or f(x, y)
Statement = tuple[str | None, str]  # a name, and an expression


def statements(formula: str) -> list[Statement]:
    """The statements of a `regular` formula. Only the last may lack a name."""
    texts: list[str] = []
    for part in formula.split(";"):
        lines = [line.strip() for line in part.splitlines() if line.strip()]
        texts += lines[:1]
        for place, line in enumerate(lines[1:], 1):
            if _goes_on(texts[-1], line, lines[place + 1 :]):
                texts[-1] += f" {line}"
            else:
                texts.append(line)
    if not texts:
        raise ValueError('The formula is empty. Try: autograd-lite "x^2 * sin(x)" x=1')
    for text in texts[:-1]:
        if not _LEFT_SIDE.match(text):
            raise ValueError(f"Only the last statement may lack a name, not {brief(text)}.")
    return list(map(_split, texts))


def _split(text: str) -> Statement:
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
