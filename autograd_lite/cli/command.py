"""`autograd-lite FORMULA x=1`: the options, and what is printed."""

import argparse
import codecs
import io
import os
import re
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ..core.value import Value
from ..views.drawing import MAX_NODES, TooBig, draw
from ..views.explanation import explain
from ..views.stepper import Stepper
from . import formulas, tokens

_SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")
_EPILOG = f"""\
example:
  autograd-lite "g1 = x^2; g2 = sin(x); h = g1*g2" x=1 -o h.svg

Write + - * / and ^, with pi, e and these functions (log is ln):
  {", ".join(sorted(formulas.FUNCTIONS))}
"""
_ASCII = str.maketrans(
    {"∂": "d", "−": "-", "·": "*", "×": "*", "√": "sqrt ", "∞": "inf", "≈": "~", "≤": "<="}
    | {"≥": ">=", "≠": "!=", "←": "<-", "π": "pi", "σ": "sigma", "′": "'", "ŷ": "yhat"}
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}\n")


def _parser() -> _Parser:
    parser = _Parser(
        "autograd-lite",
        description="Differentiate a formula, and show the chain rule at work.",
        epilog=re.sub(r"(.{60,76},) ", r"\1\n  ", _EPILOG),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("formula", help="statements separated by ; of which the last is differentiated")
    add("inputs", nargs="*", default=[], metavar="x=1", help="a value for each input")
    add("-o", "--output", metavar="FILE", help=f"write the picture: {', '.join(_SUFFIXES)}")
    add("--wrt", action="append", metavar="NAME", help="only by this input or step (or: x,y)")
    add("--step", action="store_true", help="walk through the backward pass, edge by edge")
    add("--latex", action="store_true", help="print LaTeX, for a document with amsmath")
    add("--no-fold", dest="fold", action="store_false", help="show each operation as a node")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    _spell_out_what_streams_cannot_show()
    parser = _parser()
    # A space in front keeps argparse from reading the formula -x^2 as an option.
    words = [
        re.sub(r"^-(?![ho]$|-[a-z]{2}|-$)", " -", w)
        for w in (sys.argv[1:] if argv is None else argv)
    ]
    options = parser.parse_intermixed_args(words)
    try:
        _run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except TooBig:
        parser.error(f"The graph is too big to draw: the limit is {MAX_NODES} nodes. Use --wrt.")
    except (ValueError, ArithmeticError, OSError, RuntimeError) as error:
        parser.error(re.sub(", or guard it: .*", ".", str(error)))  # that advice is for Python
    return 0


def _run(options: argparse.Namespace) -> None:
    root, names = formulas.build(options.formula, " ".join(options.inputs))
    wanted = re.findall(r"(?:[^,\s{]|\{.*?\})+", tokens.regular(" ".join(options.wrt or ())))
    for name in wanted:
        if name not in names:
            raise ValueError(f"--wrt {name}: the formula has only {', '.join(names) or 'numbers'}.")
    wrt = [names[name] for name in wanted]
    if options.output:
        _save(root, wrt or None, options.output.strip(), options.fold)

    print(f"{'% ' * options.latex}{root.label or 'out'} = {root.data + 0.0:.12g}")
    if options.step:
        _walk(Stepper(root, fold=options.fold))
    if nodes := wrt or [node for node in names.values() if node.op is None]:
        explanation = explain(root, nodes, fold=options.fold)
        print(explanation.latex() if options.latex else f"\n{explanation}")


def _save(root: Value, wrt: list[Value] | None, path: str, fold: bool) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise ValueError(f"Cannot tell the format of {path}: end it in {', '.join(_SUFFIXES)}.")
    if suffix == ".html":
        Stepper(root, fold=fold).save(path, wrt=wrt)
    else:
        draw(root, wrt=wrt, fold=fold).save(path)


def _walk(stepper: Stepper) -> None:
    print(f"\n{stepper}")
    while True:
        try:
            key = input("\n[Enter] next, [b] back, [r] run to the end, [q] quit: ").strip().lower()
        except EOFError:
            print()
            return
        if key.startswith("q") or (stepper.done and not key.startswith("b")):
            return
        if key.startswith("b"):
            print(stepper.back() or "This is the start.")
        elif key.startswith("r"):
            print(*stepper, sep="\n\n")
        elif key[:1] in ("", "n", "s"):
            print(stepper.step())


def _spell_out_what_streams_cannot_show() -> None:
    """On an ASCII or cp1252 stream, −∂x₁² becomes -dx1^2, with no sign or power lost."""

    def spell_out(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        text = error.object[error.start : error.end].translate(_ASCII)
        text = re.sub("[⁰¹²³⁴-⁹⁻⁽⁾]+", r"^\g<0>", text)
        text = unicodedata.normalize("NFKC", text).translate(_ASCII)
        return text.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error("spell_out", spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # cp1252 has ² but not ⁴, and half an exponent would mislead.
            encoding = None if stream.encoding.lower().startswith("utf") else "ascii"
            stream.reconfigure(encoding=encoding, errors="spell_out")
