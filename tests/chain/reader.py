"""Reads a printed formula as a person would, sharing no code with the printer."""

import re

import mpmath as mp

from tests.oracle import exact

FUNCTIONS = vars(exact) | {
    "ln": mp.log,
    "arcsin": mp.asin,
    "arccos": mp.acos,
    "arctan": mp.atan,
    "sgn": mp.sign,
    "σ": exact.sigmoid,
    "σ′": exact.sigmoid_slope,
    "ReLU": exact.relu,
    "LeakyReLU": exact.leaky_relu,
    "max": max,
    "min": min,
    "logsumexp": lambda *xs: exact.logsumexp(xs),
}
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
TOKEN = re.compile(r"[0-9.]+(?:e-?[0-9]+)?|[⁰¹²³⁴-⁹⁻]+|σ′|atan2|[A-Za-zσπ]+[₀-₉]*|\S")
RELATIONS = {"<": "__lt__", ">": "__gt__", "≤": "__le__", "≥": "__ge__", "=": "__eq__"}


class Reader:
    def __init__(self, text, values):
        self.tokens = [*TOKEN.findall(text), "end"]
        self.values = {"π": mp.pi, "true": 1, "false": 0, "…": mp.nan, **values}
        self.bars = 0

    def take(self, *options):
        return self.tokens.pop(0) if self.tokens[0] in options else None

    def until(self, closing):
        value = self.sum()
        assert self.take(closing), self.tokens
        return value

    def sum(self):
        value = -self.product() if self.take("−") else self.product()
        while sign := self.take("+", "−"):
            value += self.product() * (1 if sign == "+" else -1)
        return value

    def product(self):
        value = self.power()
        while self.tokens[0] not in ("end", *"+−)],", *RELATIONS, *"|" * (self.bars > 0)):
            value = value / self.power() if self.take("·", "/") == "/" else value * self.power()
        return value

    def exponent(self):
        if self.tokens[0][0] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁻":
            return int(self.tokens.pop(0).translate(RAISED))
        return self.atom() if self.take("^") else 1

    def power(self):
        return self.atom() ** self.exponent()

    def atom(self):
        token = self.tokens.pop(0)
        if token == "(":
            outer, self.bars = self.bars, 0
            value, self.bars = self.until(")"), outer
            return value
        if token == "|":
            self.bars += 1
            value = abs(self.until("|"))
            self.bars -= 1
            return value
        if token == "[":
            left = self.sum()
            relation = getattr(left, RELATIONS[self.tokens.pop(0)])
            return mp.mpf(relation(self.until("]")))
        if token == "√":
            return mp.sqrt(self.atom())
        if token in FUNCTIONS:
            exponent = self.exponent()
            if not self.take("("):
                return FUNCTIONS[token](self.atom()) ** exponent
            outer, self.bars = self.bars, 0
            arguments = [self.sum()]
            if sign := self.take(*RELATIONS):
                arguments[0] = getattr(arguments[0], RELATIONS[sign])(self.sum())
            while self.take(",", ")") == ",":
                arguments.append(self.sum())
            self.bars = outer
            return mp.mpf(FUNCTIONS[token](*arguments)) ** exponent
        return mp.mpf(self.values.get(token, token))


def read(text, values=None):
    return float(Reader(text, values or {}).until("end"))
