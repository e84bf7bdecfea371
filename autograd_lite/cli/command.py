"""`autograd-lite FORMULA x=1`: the options, and what is printed."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from .. import __version__
from ..views.text.explanation import explain
from ..views.text.trace_table import table
from . import formulas, streams, tokens

if TYPE_CHECKING:
    from ..views.player.stepper import Stepper

_SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")
_EPILOG = f"""\
example:
  autograd-lite "g1 = x^2; g2 = sin(x); h = g1*g2" x=1 -o h.svg

Write + - * / ^ // and %, with pi, e and these functions (log is ln):
  {", ".join(sorted(formulas.FUNCTIONS))}
"""
_PROMPT = "[Enter] next, [b] back, [r] run, [t] table, [x=2] start again, [q] quit: "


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
    add("--forward", action="store_true", help="the same, with the forward pass first")
    add("--table", action="store_true", help="print the trace table; with --wrt, its tangents too")
    add("--digits", type=int, default=4, metavar="N", help="decimals to show (default: 4)")
    add("--latex", action="store_true", help="print LaTeX, for a document with amsmath")
    add("--no-fold", dest="fold", action="store_false", help="show each operation as a node")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    streams.prepare()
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
    except (ValueError, ArithmeticError, OSError, RuntimeError) as error:
        parser.error(formulas.reason(error))
    return 0


class _Problem:
    """The formula at one point, with the options that every view takes."""

    def __init__(self, options: argparse.Namespace, changes: str = "") -> None:
        self.options, self.changes = options, changes
        self.root, names = formulas.build(options.formula, " ".join(options.inputs), changes)
        wanted = re.findall(r"(?:[^,\s{]|\{.*?\})+", tokens.regular(" ".join(options.wrt or ())))
        for name in wanted:
            if name not in names:
                known = ", ".join(names) or "numbers"
                raise ValueError(f"--wrt {name}: the formula has only {known}.")
        self.wrt = [names[name] for name in wanted] or None
        self.inputs = [node for node in names.values() if node.op is None]
        self.style: dict[str, Any] = {"fold": options.fold, "digits": options.digits}

    def view(self) -> Any:
        """What is printed at the end."""
        if self.options.table:
            return table(self.root, self.wrt, **self.style)
        return explain(self.root, self.wrt or self.inputs or self.root, **self.style)

    def stepper(self) -> "Stepper":
        from ..views.player.stepper import (
            Stepper,  # it loads the pictures, which double the start-up
        )

        return Stepper(self.root, forward=self.options.forward, wrt=self.wrt, **self.style)

    def __str__(self) -> str:
        name = self.root.label or "out"
        return f"{'% ' * self.options.latex}{name} = {self.root.data + 0.0:.12g}"


def _run(options: argparse.Namespace) -> None:
    problem = _Problem(options)
    view = problem.view()  # first, so that a bad option stops everything
    if options.output:
        _save(problem, options.output.strip())
    if options.step or options.forward:
        problem = _walk(problem)
        view = problem.view()
    else:
        print(problem)
    if problem.inputs or options.table:
        print(view.latex() if options.latex else f"\n{view}")


def _save(problem: _Problem, path: str) -> None:
    from ..views.pictures.drawing import draw
    from ..views.pictures.levels.limits import MAX_NODES, TooBig

    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise ValueError(f"Cannot tell the format of {path}: end it in {', '.join(_SUFFIXES)}.")
    try:
        if suffix == ".html":
            problem.stepper().save(path)
        else:
            draw(problem.root, wrt=problem.wrt, **problem.style).save(path)
    except TooBig:  # its own advice is for Python
        message = f"The graph is too big to draw: the limit is {MAX_NODES} nodes. Use --wrt."
        raise ValueError(message) from None


def _walk(problem: _Problem) -> _Problem:
    """Step as the keys say. It returns the problem as it was last asked."""
    stepper = _start(problem)
    while (typed := _ask()) not in ("q", "quit", "exit"):
        if "=" in typed:
            try:
                changed = _Problem(problem.options, f"{problem.changes} {typed}")
                problem, stepper = changed, _start(changed)
            except (ValueError, ArithmeticError) as error:
                print(formulas.reason(error))
        elif typed in ("b", "back"):
            print(stepper.back() or "This is the start.")
        elif typed in ("t", "table"):
            print(stepper)
        elif typed not in ("", "n", "next", "s", "step", "r", "run"):
            print(f"{tokens.brief(typed)} is none of the choices.")
        elif stepper.done:
            break
        else:
            print(*(stepper if typed in ("r", "run") else [stepper.step()]), sep="\n\n")
    return problem


def _start(problem: _Problem) -> "Stepper":
    stepper = problem.stepper()
    print(stepper if problem.options.forward else f"{problem}\n\n{stepper}")
    return stepper


def _ask() -> str:
    try:
        typed = input(f"\n{_PROMPT}").strip()
    except EOFError:
        print()
        return "q"
    return typed if "=" in typed else typed.lower()
