"""Errors where values meet code that cannot carry a gradient, and what to write there instead."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextvars import ContextVar
from types import FrameType, TracebackType

from .numbers import AnswersNumPy, is_number

OURS = __name__.partition(".")[0]
_KNOW_VALUES = {OURS, "numpy", "scipy", *sys.stdlib_module_names}
PRIMITIVE = "give it a rule of its own with ag.primitive"
PLAIN_ARRAY = (
    "NumPy cannot do this on a list of Values, or on the plain array that np.array and np.asarray "
    "make of one. Write ag.array([a, b]) for np.array([a, b]), and ag.array(x) for np.asarray(x) "
    "or for a list x."
)
# By the module that was called. The first that fits counts.
ADVICE = {
    "scipy.linalg": "scipy.linalg cannot take Values. Write np.linalg.solve, which also serves "
    "for solve_triangular and cho_solve, or np.linalg.cholesky, det, slogdet, inv or norm.",
    "scipy.stats": "scipy.stats cannot take Values. ag.stats has its common distributions, as "
    "in ag.stats.norm.logpdf(x, loc, scale). Write others with NumPy and scipy.special: ndtr, "
    "log_ndtr, gammaln, betaln and xlogy.",
    "scipy.special": "This function of scipy.special cannot take Values. For logsumexp(v), write "
    "ag.logsumexp(v), which takes axis= too; for softmax(v), np.exp(v - ag.logsumexp(v)).",
    "scipy": "This part of SciPy cannot take Values. Write its steps with NumPy, or "
    f"{PRIMITIVE}. To optimise f, hand SciPy ag.value_and_grad(f) with jac=True.",
    "pandas": "pandas cannot do this on Values. Take them "
    "out of the series or frame first: ag.array(s.to_numpy()).mean().",
    "statistics": "The statistics module cannot take Values. Write ag.array(v).mean(), .var(ddof=1)"
    " or .std(ddof=1).",
    "numpy": PLAIN_ARRAY,
}


# While `grad` runs a function: each refusal, which the function may catch, and None for each time
# that a value fails a type test. Either is a reason to check the result on floats.
doubts: ContextVar[list[Exception | None] | None] = ContextVar("doubts", default=None)


def note_doubt(cause: Exception | None = None) -> None:
    if (noted := doubts.get()) is not None and not any(noted) and (cause or not noted):
        noted.append(cause)


def class_of(x: object) -> type:
    """The `__class__` of values and their arrays, which notes a doubt if a type test fails.

    Python reads it whenever `isinstance` is about to fail. That is how pandas finds that what it
    was given is neither numeric nor ever missing, and the user's code that it is no float.
    """
    if doubts.get() == []:
        note_type_test(sys._getframe(1))
    return type(x)


def note_type_test(caller: FrameType) -> None:
    """Note a doubt if the code that asks for a type may take values for something else."""
    if _module(caller).partition(".")[0] not in _KNOW_VALUES:
        note_doubt()


def refusal(message: str) -> TypeError:
    """Return an error for code that cannot carry a gradient. Catching it does not undo it."""
    error = TypeError(message)
    note_doubt(error)
    error.advised = True  # type: ignore[attr-defined]  # it needs no more advice on its way out
    return error


def is_refusal(error: object) -> bool:
    return hasattr(error, "advised")


def unsupported(name: str, cause: Exception | None = None) -> TypeError:
    detail = "." if cause is None else f" ({cause})."
    if is_refusal(cause):  # a Value was to become a float
        detail = " here. An array that is to receive Values must come from ag.array."
    return refusal(
        f"{name} does not work on Values{detail} Write it with the functions that do, which "
        f"docs/reference/numpy.md lists, or {PRIMITIVE}."
    )


def callers() -> list[FrameType]:
    """The frames that are running, innermost first."""
    from inspect import currentframe
    from traceback import walk_stack

    return [frame for frame, _ in walk_stack(currentframe())]


def is_called_from(package: str) -> bool:
    """Whether code from this package of ours is among the running frames."""
    return any(_module(frame).startswith(f"{OURS}.{package}.") for frame in callers())


def no_float(in_transform: bool) -> TypeError:
    advice = _advice(callers(), has_values=True)
    if advice in (None, PLAIN_ARRAY):
        advice = (
            "Write x.exp() or ag.exp(x) for math.exp(x), np.isnan for math.isnan, x for float(x), "
            "and ag.array(v) for np.array(v, float). "
            "To fill an array, start from np.zeros_like(v) or ag.array(np.zeros(n))."
        )
        if not in_transform:
            advice += " Only to print or plot a finished result, read x.data."
    return refusal(f"A Value does not turn into a float, which would cut its gradient. {advice}")


def no_complex(in_transform: bool) -> Exception:
    """pandas tries this after `float`, and would put its own words in place of a TypeError's."""
    error = no_float(in_transform)
    hidden = ADVICE["pandas"] in str(error) and not in_transform
    return NotImplementedError(*error.args) if hidden else error


def left_by(trace: TracebackType | None) -> list[FrameType]:
    """The frames that an error has come through, innermost first."""
    from traceback import walk_tb

    return [frame for frame, _ in walk_tb(trace)][::-1]


def advise(error: BaseException, frames: Sequence[FrameType]) -> None:
    """If another library has choked on values, raise an error that says what to write."""
    cause = error
    while isinstance(cause, SystemError) and cause.__cause__:  # C code went on past our refusal
        cause = cause.__cause__
    if cause is not error and is_refusal(cause):
        raise cause from None
    kinds = TypeError, ValueError, AttributeError, NotImplementedError
    if is_refusal(error) or not isinstance(error, kinds):
        return
    if isinstance(error, ValueError) and (not frames or _module(frames[0]).startswith(OURS)):
        return  # outside a domain
    advice = _advice(frames, has_values="dtype('O')" in str(error))
    if advice is None and _is_from_a_ufunc(error):
        advice = PLAIN_ARRAY
    if advice and (advice != PLAIN_ARRAY or not isinstance(error, ValueError)):
        raise refusal(f"{advice} ({type(error).__name__}: {error})") from error


def _is_from_a_ufunc(error: Exception) -> bool:
    """A ufunc leaves no frame. It misses a loop for objects, or a method of its own name."""
    if isinstance(error, AttributeError):
        named = getattr(sys.modules.get("numpy"), error.name or "", None)
        return type(named).__name__ == "ufunc" and (
            isinstance(error.obj, AnswersNumPy) or is_number(error.obj)
        )
    return "ufunc" in str(error)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _advice(frames: Sequence[FrameType], has_values: bool = False) -> str | None:
    """The advice for the library that the user's code handed values to. Innermost frames first."""
    called = ""
    for frame in frames:
        package = _module(frame).partition(".")[0]
        if package in ADVICE:
            has_values = has_values or any(map(_holds_values, frame.f_locals.values()))
            only_passes_on = package == "numpy" or "._lib." in _module(frame)
            called = called if called and only_passes_on else _module(frame)
        elif package != OURS:
            break
    return next((ADVICE[m] for m in ADVICE if has_values and called.startswith(m)), None)


def _holds_values(x: object) -> bool:
    return isinstance(x, AnswersNumPy) or getattr(getattr(x, "dtype", None), "kind", None) == "O"
