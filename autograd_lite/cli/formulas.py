"""From "g = x^2; h = sin(g)" and "x=1" to a graph. `ast` parses the text, and nothing runs it."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..core import rules
from ..core.operations import elementary, protocols, special
from ..core.operations.operation import PUBLIC, Operation
from ..core.value import Value, value_of
from . import tokens
from .statements import Statement, statements
from .tokens import NAME, brief

LONGEST = 10_000  # characters
CONSTANTS = {"pi": math.pi, "e": math.e}
_ALIASES = {"ln": "log", "σ": "sigmoid", "sgn": "sign", "leakyrelu": "leaky_relu"}
_ALIASES |= {"arsinh": "asinh", "arcosh": "acosh", "artanh": "atanh"}
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _ALIASES[f"arc{_name}"] = f"a{_name}"


def _round(x: Any, places: Any = 0.0) -> Any:
    if isinstance(places, Value) or not places.is_integer():
        raise ValueError("The places of round(x, 2) must be written out, as a whole number.")
    return special.rounded(x, int(places) or None)


def _extreme(of_two: Operation, of_many: Operation) -> tuple[Callable[..., Any], range]:
    return lambda *xs: (of_many if xs[2:] else of_two)(*xs), range(2, tokens.MOST_TOKENS)


_OPERATIONS = {**PUBLIC, "abs": rules.absolute, "mod": special.mod, "trunc": special.trunc}
# Each function, with the numbers of arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], Sequence[int]]] = {
    **{name: (op, [op.arity]) for name, op in _OPERATIONS.items() if op.arity},
    "leaky_relu": (protocols.leaky_relu, [1, 2]),
    "round": (_round, [1, 2]),
    "max": _extreme(elementary.maximum, special.largest),
    "min": _extreme(elementary.minimum, special.smallest),
}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in _ALIASES.items()}

_SIGNS: dict[type, Callable[..., Any]] = {
    ast.Add: rules.add,
    ast.Sub: rules.sub,
    ast.Mult: rules.mul,
    ast.Div: rules.div,
    ast.FloorDiv: special.floordiv,
    ast.Mod: special.mod,
    ast.Pow: lambda a, b: (rules.pow if isinstance(b, Value) else rules.pow_by_number)(a, b),
    ast.USub: rules.neg,
    ast.UAdd: lambda x: x,
}
_COMMA = "Write decimals with a point, 1.5, not a comma."


def build(formula: str, inputs: str, changes: str = "") -> tuple[Value, dict[str, Value]]:
    """The result of the last statement, and every input and named step.

    `changes`, such as "x=2", replaces inputs, wherever they were given.
    """
    if len(formula) + len(inputs) + len(changes) > LONGEST:
        raise ValueError(f"The formula is too long: the limit is {LONGEST} characters.")
    replacements = dict(_read_inputs(changes))
    names: dict[str, Value] = {}

    def number_for(name: str, given: float) -> float:
        return replacements.pop(name, given)

    steps = statements(tokens.regular(formula))
    for given, number in _read_inputs(inputs):
        define(given, Value(number_for(given, number)), names)
    for step in steps:
        result = execute(step, names, number_for)
    if replacements:
        known = ", ".join(name for name, node in names.items() if node.op is None) or "none"
        raise ValueError(f"{next(iter(replacements))} is not an input. The inputs are: {known}.")
    return result, names


def execute(
    step: Statement, names: dict[str, Value], number_for: Callable[[str, float], float]
) -> Value:
    """Return a statement's node, and add it to `names` if it has a name.

    A statement such as x = 2 gives an input, whose number is then `number_for("x", 2)`.
    """
    result = evaluate(step.expression, names)
    if not step.name:
        return value_of(result)
    if not isinstance(result, Value):
        result = Value(number_for(step.name, result))
    elif result.label:
        result = Value.record(rules.identity, (result,))
    return define(step.name, result, names)


def define(name: str, node: Value, names: dict[str, Value]) -> Value:
    if name in names:
        raise ValueError(f"{name} is given twice. Each input and each step needs its own name.")
    names[name] = node.named(name)
    return node


def _read_inputs(text: str) -> Iterator[tuple[str, float]]:
    before, *pairs = re.split(rf"(?<![\w.])({NAME})\s*=", tokens.regular(text))
    if before.strip():
        raise ValueError(
            f"Expected an input such as x=1, not {brief(before)}. Put the formula in quotes."
        )
    for name, number in zip(pairs[::2], pairs[1::2], strict=True):
        try:
            yield name, evaluate(number.strip().rstrip(",;"), {})
        except (ValueError, ArithmeticError) as error:
            reason = "It must be a number." if isinstance(error, MissingInput) else error
            raise ValueError(f"Cannot read {name}={brief(number)}. {reason}") from None


def reason(error: Exception) -> str:
    """Return an error's message, without the advice that only a Python program can take."""
    return re.sub(", or guard it: .*", ".", str(error))


class MissingInput(ValueError):
    def __init__(self, name: str, hint: str) -> None:
        super().__init__(f"{name} has no value. Add an input such as {name}=1.{hint}")
        self.name = name


def evaluate(expression: str, names: dict[str, Value]) -> Any:
    """A `Value`, or a float if the expression has no inputs."""
    words = tokens.cut(expression, set(FUNCTIONS) - {name.lower() for name in names})
    # Python sees t0, t1, ... in place of the names and numbers, so `lambda` and 007 are fine.
    source = [
        f"t{i}" if tokens.is_name(w) or tokens.is_number(w) else w for i, w in enumerate(words)
    ]
    try:
        waiting: list[Any] = [ast.parse(" ".join(source), mode="eval").body]
    except (SyntaxError, RecursionError, MemoryError) as error:
        cause = "a term or a sign is missing" if type(error) is SyntaxError else "it nests too deep"
        raise ValueError(f"Cannot read {brief(expression)}: {cause}.") from None

    # A long sum is a deep tree, so this is a stack machine and not a recursion.
    program: list[tuple[Callable[..., Any], int] | str] = []
    while waiting:
        match waiting.pop():
            case ast.Name(id=token):
                program.append(words[int(token[1:])])
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                program.append((_SIGNS[type(sign)], 2))
                waiting += [left, right]
            case ast.UnaryOp(sign, operand):
                program.append((_SIGNS[type(sign)], 1))
                waiting.append(operand)
            case ast.Call(ast.Name(id=token), arguments, []):
                program.append(_function(words[int(token[1:])], len(arguments), names, expression))
                waiting += arguments
            case ast.Tuple([_, *_]):
                raise ValueError(f"A comma belongs only between arguments. {_COMMA}")
            case _:
                raise ValueError(f"Cannot read {brief(expression)}: a term is missing.")
    stack: list[Any] = []
    for step in reversed(program):
        if isinstance(step, str):
            stack.append(_operand(step, names))
        else:
            function, count = step
            stack[-count:] = [function(*stack[-count:])]
    return stack[0]


def _function(
    name: str, count: int, names: dict[str, Value], expression: str
) -> tuple[Callable[..., Any], int]:
    if name.lower() not in FUNCTIONS:
        if name in names or name in CONSTANTS:
            raise ValueError(
                f"{name} is not a function. Write just {name}, or {name}*(...) for a product."
            )
        raise ValueError(f"Unknown function {name}. There are: {', '.join(sorted(FUNCTIONS))}.")
    function, counts = FUNCTIONS[name.lower()]
    has_comma = re.search(rf"\b{name}\s*\((?:[^()]|\([^()]*\))*[0-9],[0-9]", expression)
    if has_comma and count in counts[1:]:
        raise ValueError(f"{_COMMA} Between the arguments of {name}, put a space after the comma.")
    if count not in counts:
        hint = f" {_COMMA}" if has_comma else ""
        hint = hint or " To the base b, write ln(x)/ln(b)." * (function is rules.log)
        wanted = f"{counts[0]} or more" if counts[2:] else " or ".join(map(str, counts))
        raise ValueError(f"{name} takes {wanted} argument(s), not {count}.{hint}")
    return function, count


def _operand(word: str, names: dict[str, Value]) -> Any:
    if tokens.is_number(word):
        if math.isinf(number := float(word)):
            raise ValueError(f"{brief(word)} is too large for a float.")
        return number
    if word in names or word in CONSTANTS:
        return names.get(word, CONSTANTS.get(word))
    product = f" For a product, write {'*'.join(word)}." if set(word) <= set(names) else ""
    raise MissingInput(word, product)
