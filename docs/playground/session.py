"""The playground's Python side: run the user's code at the sliders' numbers, and describe it.

Every answer comes from a whole new run, so an `if` on a value takes the branch that it should.
"""

import ast
import inspect
import io
import json
import linecache
import math
import random
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import autograd_lite as ag
from autograd_lite import Value, nn
from autograd_lite.cli import formulas, statements, tokens
from autograd_lite.core.support.lines import Scope, Site
from autograd_lite.views.pictures.levels.limits import TooBig
from autograd_lite.views.pictures.levels.numbers import Typeset, usual_params
from autograd_lite.views.pictures.steady import SteadyDrawer
from autograd_lite.views.player.page import Page
from autograd_lite.views.player.views import TooLong

FILE = "playground.py"  # what tracebacks and recorded lines call the user's code
DEFAULT_INPUT = 1.0
MOST_OUTPUT = 20_000  # characters
FRAMES = {"wide": (1100, 680), "narrow": (640, 500)}  # that a picture should fit, by screen
MOST_RUNS = 5  # to find out which leaves the sliders' numbers belong to

Numbers = Mapping[str, float]  # those that the user has moved, by their leaves' keys
Reply = dict[str, Any]


@dataclass
class Run:
    """One run of the code. It has a `root` or an `error`."""

    root: Value | None = None
    error: BaseException | None = None
    line: int | None = None  # of the error
    output: str = ""
    keys: dict[Value, str] = field(default_factory=dict)  # of the leaves, oldest first
    starts: dict[str, float] = field(default_factory=dict)  # the numbers that the code gave them


def run_formula(code: str, numbers: Numbers) -> Run:
    """Run a formula. A name that it does not define is an input."""
    run, names, lines = Run(), dict[str, Value](), code.splitlines()
    scope = Scope("formula", "<module>", lines, 1, len(lines))

    def number_for(name: str, start: float) -> float:
        run.starts[name] = start
        return numbers.get(name, start)

    def execute(step: statements.Statement) -> Value:
        while True:
            try:
                return formulas.execute(step, names, number_for)
            except formulas.MissingInput as missing:
                names[missing.name] = Value(number_for(missing.name, DEFAULT_INPUT), missing.name)

    try:
        if not code.strip():
            raise ValueError("Write a formula, such as x^2 * sin(x).")
        for step in statements.statements(tokens.regular(code)):
            run.line = step.line
            root = execute(step)
            for node in root.ancestry():  # as `ag.record` does for Python
                if node.line is None:
                    node.site = Site(scope, step.line)
                    node.site.add(node, 0)
        run.root = root
    except (ValueError, ArithmeticError) as error:
        run.error = ValueError(formulas.reason(error))
    run.keys = {names[name]: name for name in run.starts if name in names}
    return run


def run_python(code: str, held: Mapping[int, float]) -> Run:
    """Run Python. The leaf that is created i-th keeps the number `held[i]`, if there is one."""
    run, output = Run(), _Output()
    linecache.cache[FILE] = len(code), None, code.splitlines(keepends=True), FILE
    # Unseeded weights would change at each move of a slider.
    random.seed(0)
    if find_spec("numpy"):
        import_module("numpy.random").seed(0)
    with _holding(held) as starts, redirect_stdout(output), redirect_stderr(output):
        try:
            run.root = _result_of(code)
        except BaseException as error:  # even exit() is only the end of this run
            run.error, run.line = error, _line_of(error)
    uses = Counter[str]()
    for leaf, start in starts.items():
        uses[label := leaf.label or ""] += 1
        key = label if label and uses[label] == 1 else f"{label}#{uses[label]}"
        run.keys[leaf], run.starts[key] = key, start
    run.output = output.getvalue()
    return run


def _result_of(code: str) -> Value:
    """Return the `Value` that the last line gives, or else the newest that a variable holds.

    If the code ends with a function, that is called.
    """
    module = ast.parse(code, FILE)
    last = module.body[-1] if module.body else None
    names: dict[str, Any] = {"__name__": "__main__", "ag": ag, "nn": nn, "Value": Value}
    if isinstance(last, ast.Expr):  # keep its result, as the REPL does
        assignment = ast.Assign([ast.Name("_", ast.Store())], last.value)
        module.body[-1] = ast.copy_location(assignment, last)
    program = compile(ast.fix_missing_locations(module), FILE, "exec")
    ag.record(exec, argnums=())(program, names)
    if isinstance(last, ast.FunctionDef):
        names["_"] = _called(names[last.name])
    if isinstance(last, ast.Expr | ast.FunctionDef) and isinstance(result := names["_"], Value):
        return result
    if values := [x for x in names.values() if isinstance(x, Value)]:
        return max(values, key=lambda value: value.order)
    raise ValueError(
        "There is no Value to draw. Start from inputs such as x = ag.Value(2), or end with a "
        "function such as def f(x): return x**2."
    )


def _called(f: Callable[..., object]) -> object:
    """Return what `f` gives with a leaf for each parameter, at its default if it has one."""
    arguments = {
        name: DEFAULT_INPUT if parameter.default is parameter.empty else parameter.default
        for name, parameter in inspect.signature(f).parameters.items()
    }
    return ag.record(f)(**arguments)


@contextmanager
def _holding(held: Mapping[int, float]) -> Iterator[dict[Value, float]]:
    """Hold leaves at these numbers, whatever is assigned to them, as by `set_parameters`.

    It yields each leaf that is created, with the last number that the code gave it.
    """
    starts: dict[Value, float] = {}
    holds: dict[Value, float] = {}

    def on_op(node: Value, op: object) -> None:
        slots["op"].__set__(node, op)
        if op is None:  # a new leaf
            if len(starts) in held:
                holds[node] = held[len(starts)]
            starts[node] = node.number
            on_number(node, node.number)

    def on_number(node: Value, number: float) -> None:
        if node in starts:
            starts[node] = number
        slots["number"].__set__(node, holds.get(node, number))

    # For the time of the run, properties stand in front of two slots that `Value` inherits.
    setters: dict[str, Callable[..., None]] = {"op": on_op, "number": on_number}
    slots = {name: getattr(Value, name) for name in setters}
    for name, setter in setters.items():
        setattr(Value, name, property(slots[name].__get__, setter))
    try:
        yield starts
    finally:
        for name in setters:
            delattr(Value, name)


class _Output(io.StringIO):
    """What the code prints, cut off before an endless loop can fill the memory."""

    def write(self, text: str) -> int:
        if (room := MOST_OUTPUT - self.tell()) > 0:
            super().write(text if len(text) < room else f"{text[:room]}\n… and more")
        return len(text)


def _line_of(error: BaseException) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == FILE:
        return error.lineno
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == FILE]
    return lines[-1] if lines else None


class Session:
    """Answers the page's requests. It remembers what makes the next answer steady and quick."""

    def __init__(self) -> None:
        self._subject: object = None  # the code, and how it is to be drawn
        self._places: dict[str, int] = {}  # each leaf's place in the order of creation, by key
        self._drawer = SteadyDrawer()

    def answer(self, request: str) -> str:
        """`reply`, from JSON to JSON."""
        return json.dumps(self.reply(**json.loads(request)), allow_nan=False)

    def reply(
        self,
        language: str,
        code: str,
        numbers: Numbers,
        detail: str = "auto",
        screen: str = "wide",
        steps: bool = False,
    ) -> Reply:
        """Describe the code's graph at these numbers. With `steps`, add the player's data.

        output    what the code printed
        error     its `message` and `line`, and the module that it `needs`, if any
        picture   SVG, at the level `detail`
        root      its `name` and `number`
        leaves    inputs first; each with `key`, `name`, `title` (the name with its scripts marked),
                  `node` (its id in the picture), `number`, `start` (the code's own number),
                  `gradient`, and whether it is a `parameter`
        """
        if self._subject != (subject := (language, code, detail, screen)):
            self._subject, self._places = subject, {}
            self._drawer = SteadyDrawer(detail, FRAMES[screen])
        numbers = {key: float(number) for key, number in numbers.items()}
        run = (run_formula if language == "formula" else self._run_python)(code, numbers)
        if run.root is not None:
            try:
                return {"output": run.output, **self._describe(run, run.root, steps)}
            except (TooBig, TooLong):  # their own advice is about arguments
                advice = "Make it smaller." if detail == "auto" else "Set the level to Auto."
                run.error, run.line = ValueError(f"The graph is too big to show. {advice}"), None
            except Exception as error:
                run.error, run.line = error, None
        return {"output": run.output, "error": _describe_error(run, language)}

    def _run_python(self, code: str, numbers: Numbers) -> Run:
        """A leaf has its label only after it is created, so it is held by its place in the order.

        Those places are known from the last run. If this run shows others, it is repeated.
        """

        def held() -> dict[int, float]:
            return {self._places[key]: x for key, x in numbers.items() if key in self._places}

        for _ in range(MOST_RUNS):
            run = run_python(code, tried := held())
            places = {key: place for place, key in enumerate(run.keys.values())}
            self._places = self._places | places if run.error else places
            if held() == tried:
                break
        return run

    def _describe(self, run: Run, root: Value, steps: bool) -> Reply:
        drawing = self._drawer.draw(root)
        picture = drawing.painter.picture
        graph = picture.graph
        assert graph is not None
        leaves = [leaf for leaf in run.keys if leaf in graph.links]
        parameters = usual_params(leaves)
        reply = {
            "picture": drawing.svg,
            "root": {"name": str(graph.name(root)), "number": _finite(graph.numbers[root])},
            "leaves": [
                {
                    "key": run.keys[leaf],
                    "name": str(graph.name(leaf)),
                    "title": Typeset(digits=0).name(graph.name(leaf)),
                    "node": picture.node_ids[leaf],
                    "number": _finite(graph.numbers[leaf]),
                    "start": _finite(run.starts[run.keys[leaf]]),
                    "gradient": _finite(graph.grads.get(leaf, 0.0)),
                    "parameter": leaf in parameters,
                }
                for leaf in sorted(leaves, key=parameters.__contains__)
            ],
        }
        if steps:
            page = Page({"": ag.Stepper(root).stream}, 0, {})
            reply["player"] = {"content": page.data(), "pictures": page.pictures()}
        return reply


def _describe_error(run: Run, language: str) -> Reply:
    error = run.error
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    message = " ".join([message, *getattr(error, "__notes__", ())])
    if language == "python" and run.line:
        message = f"{type(error).__name__}: {message}"
    needs = error.name if isinstance(error, ModuleNotFoundError) else None
    return {"message": message[:MOST_OUTPUT], "line": run.line, "needs": needs}


def _finite(number: float) -> float | None:
    """JSON has no infinity and no NaN."""
    return number if math.isfinite(number) else None
