"""Formulas as people type and paste them, cut into numbers, names and signs."""

import itertools
import re
import unicodedata

MOST_TOKENS = 1000  # in one statement
DEEPEST = 50  # brackets inside brackets

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
NAME = r"[^\W\d]\w*(?:(?<=_)\{[\w,]+\})?"
SIGNS = str.maketrans("−–—‐‑×·⋅∙∗÷∕⁄[]{}", "-----*****///()()")
_FENCES = str.maketrans({"⌊": " floor(", "⌈": " ceil(", "⌋": ")", "⌉": ")"})
_ROOTS = {"√": "sqrt", "∛": "cbrt"}
_HINTS = {
    "|": " For |x|, write abs(x).",
    **dict.fromkeys("<>≤≥", " For a choice, write max, min, relu or threshold."),
    "=": " Separate statements with ;",
    ".": " For np.exp(x) or x.exp(), write exp(x).",
    "\\": " LaTeX is not read: for \\frac{a}{b}, write (a)/(b).",
}


def regular(text: str) -> str:
    """Superscripts as powers, subscripts as part of a name, and π and √ as words."""
    text = unicodedata.normalize("NFC", text)
    text = "".join(c for c in text if unicodedata.category(c) != "Cf")  # zero-width spaces
    if raised := "".join(filter(_is_superscript, set(text))):
        if broken := re.search(rf"[{raised}]+[.,·˙/⁄ᐟ][{raised}]+", text):
            raise ValueError(f"Write the power {broken[0]} with ^ and brackets, as in x^(1/2).")
        text = re.sub(rf"[{raised}]+(?: +[{raised}]+)*( *\^| *\*\*)?", _power, text)
    text = re.sub("[₀-₉]+(,[₀-₉]+)+", lambda match: f"_{{{_plain(match)}}}", text)
    text = re.sub("[₀-₉]+|[ℎ\uff01-\uff5e\U0001d400-\U0001d7ff]", _plain, text)
    text = re.sub("[¼-¾⅐-⅞]", lambda match: f" ({_plain(match)}) ", text).replace("π", " pi ")
    text = text.translate(_FENCES)
    for sign, name in _ROOTS.items():
        if re.search(rf"{sign}\s*(?:{NAME}|{NUMBER})\s*(\^|\*\*)", text):
            raise ValueError(
                f"It is unclear how far the {sign} reaches. Use brackets: {sign}(x^2)."
            )
        text = re.sub(rf"{sign}\s*({NAME}(?!\w|\s*\()|{NUMBER})", rf" {name}(\1)", text)
        text = text.replace(sign, f" {name} ")
    return text


def _plain(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0])


def _is_superscript(character: str) -> bool:
    return unicodedata.decomposition(character).startswith("<super>")


def _power(match: re.Match[str]) -> str:
    """A whole run of superscripts is one exponent. Nothing in it can stand higher still."""
    exponent = _plain(match)
    if match[1] or re.search(r"[^\W\d][0-9]", exponent):
        raise ValueError(
            f"It is unclear what is raised to what in {match[0]}. Use ^ and brackets: e^(-x^2)."
        )
    return "^({})".format(re.sub(r"(?<=[0-9])(?=[^\W\d])", "*", exponent))  # e²ˣ has no room for *


def is_number(token: str) -> bool:
    return re.fullmatch(NUMBER, token) is not None


def is_name(token: str) -> bool:
    return re.fullmatch(NAME, token) is not None


def cut(expression: str, functions: set[str]) -> list[str]:
    """The tokens of a `regular` expression. A slip of notation raises, with the way to write it."""
    pieces = re.findall(rf"{NUMBER}|{NAME}|\*\*|//|\S", expression.replace("−", "-"))
    tokens = [p if is_name(p) else p.translate(SIGNS).replace("^", "**") for p in pieces]
    if len(tokens) > MOST_TOKENS:
        raise ValueError(
            f"A statement may have {MOST_TOKENS} numbers, names and signs at most. "
            "Split it up: a = ...; b = a + ..."
        )
    for token in tokens:
        if not (is_name(token) or is_number(token) or token in {*"+-*/%(),", "**", "//"}):
            raise ValueError(f"The character {token!r} has no meaning here.{_HINTS.get(token, '')}")
    depths = [0, *itertools.accumulate((token == "(") - (token == ")") for token in tokens)]
    if max(depths) > DEEPEST:
        raise ValueError(f"Brackets may nest {DEEPEST} deep at most. Name the inner parts.")
    if min(depths) < 0 or depths[-1]:
        raise ValueError(f"The brackets do not pair up in {brief(expression)}.")
    for place, (left, right) in enumerate(itertools.pairwise([*tokens, ""])):
        if left.lower() in functions and right != "(":
            raise ValueError(_how_to_call(left, tokens[place + 1 : place + 6], functions))
        _check_neighbours(left, right)
    return tokens


def _how_to_call(function: str, following: list[str], functions: set[str]) -> str:
    text, inverse = "".join(following), f"a{function.lower()}"
    if re.match(r"\*\*\(?-1(?![0-9.])", text) and inverse in functions:
        return (
            f"For the inverse of {function}, write {inverse}(x). For one over it, 1/{function}(x)."
        )
    if power := re.match(rf"\*\*\(?(-?{NUMBER}|)", text):
        example = f"{function}(x)^{power[1] or 'n'}"
    else:
        example = f"{function}({following[0] if following and is_name(following[0]) else 'x'})"
    return f"A function needs brackets right after its name, as in {example}."


def _check_neighbours(left: str, right: str) -> None:
    ends = is_name(left) or is_number(left) or left == ")"
    starts = is_name(right) or is_number(right) or (right == "(" and not is_name(left))
    if left == "%" and not starts:
        raise ValueError("% is the remainder, as in x % 2 or x % (-2). For 5 per cent, write 0.05.")
    if "mod" in (left, right) and ends and starts:
        raise ValueError("For a remainder, write x % 2 or mod(x, 2).")
    if ends and starts:
        raise ValueError(f"A * is missing between {left} and {right}: write {left}*{right}")


def brief(text: str) -> str:
    text = " ".join(text.split())
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
