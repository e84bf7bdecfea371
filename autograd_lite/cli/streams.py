"""On an ASCII or cp1252 stream, −∂x₁² becomes -dx1^2, with no sign or power lost."""

import codecs
import io
import re
import sys
import unicodedata

_ASCII = str.maketrans(
    {"∂": "d", "−": "-", "·": "*", "×": "*", "√": "sqrt ", "∞": "inf", "≈": "~", "≤": "<="}
    | {"≥": ">=", "≠": "!=", "←": "<-", "π": "pi", "σ": "sigma", "′": "'", "ŷ": "yhat"}
    | {"⌊": "floor(", "⌈": "ceil(", "⌋": ")", "⌉": ")", "∛": "cbrt ", "•": "node"}
    | {"Γ": "Gamma", "ψ": "psi", "Φ": "Phi", "φ": "phi"}
)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_ASCII)
    text = re.sub("[⁰¹²³⁴-⁹⁻⁽⁾]+", r"^\g<0>", text)
    text = unicodedata.normalize("NFKC", text).translate(_ASCII)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def prepare() -> None:
    codecs.register_error("spell_out", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # cp1252 has ² but not ⁴, and half an exponent would mislead.
            encoding = None if stream.encoding.lower().startswith("utf") else "ascii"
            stream.reconfigure(encoding=encoding, errors="spell_out")
