"""SciPy's common distributions, as formulas that run on floats, `Value`s and arrays of either.

The names and parameters are those of `scipy.stats`:

>>> from autograd_lite import grad
>>> grad(lambda loc: norm.logpdf(3.0, loc, scale=2.0))(1.0)
0.5
>>> round(poisson(2.0).pmf(3), 4)
0.1804

Outside a distribution's support, the density is 0. A parameter outside its range raises.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from inspect import Parameter, Signature
from math import inf
from typing import Any, TypeAlias

from .core.operations.elementary import expm1, log1p
from .core.operations.operation import Operand
from .core.operations.special import betaln, floor, lgamma, log_ndtr, ndtr
from .core.rules import exp, log, select
from .core.support.errors import with_way_out
from .core.support.numbers import as_float, is_lazy, is_number
from .data.tables import is_table

Numbers: TypeAlias = Any  # a float, a Value or a tracer, or an array of those
Formula = Callable[..., Numbers]

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


def _numbers(x: Numbers) -> Numbers:
    """Convert a plain number to a float, and a list, a series or an array of ints to an array."""
    if isinstance(x, Operand):
        return x
    if is_number(x) or not (is_table(x) or isinstance(x, list | tuple | range)):
        return as_float(x, "A distribution")
    from .arrays.value_array import asarray  # NumPy is optional

    array = asarray(x)
    return array if array.dtype.kind == "O" else array.astype(float)


def _required(holds: Numbers, message: str, x: Numbers) -> Numbers:
    """Return x. Where the condition fails, raise as an operation outside its domain would."""
    try:
        zero = log(select(holds, 1.0, -1.0))  # which compiles, and obeys on_error
    except ValueError:
        raise with_way_out(ValueError(message)) from None
    return x + zero if is_lazy(zero) else x  # a lazy array runs only if it is used


class Distribution:
    """A family of distributions. Call it with its parameters to freeze them, as in SciPy."""

    def __init__(self, name: str, **functions: Formula) -> None:
        self._name, self._functions = name, functions
        vars(self).update(functions)

    def __call__(self, *args: Numbers, **kwargs: Numbers) -> "Distribution":
        def frozen(f: Formula, x: Numbers) -> Numbers:
            return f(x, *args, **kwargs)

        functions = {name: partial(frozen, f) for name, f in self._functions.items()}
        return Distribution(self._name, **functions)

    def __getattr__(self, name: str) -> Formula:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(
            f"ag.stats.{self._name} has {', '.join(self._functions)}, but no {name}. On plain "
            "numbers, use scipy.stats. To differentiate it, give it a rule with ag.primitive."
        )

    def __repr__(self) -> str:
        return f"<distribution {self._name}>"


# The range of each parameter, in words and as a test. A NaN passes, and gives NaN.
_POSITIVE = "above 0", lambda x: x > 0
_RANGES: dict[str, tuple[str, Formula]] = {
    **dict.fromkeys(["scale", "a", "b", "s"], _POSITIVE),
    "df": ("above 0 and finite", lambda x: (x > 0) & (x < inf)),
    "mu": ("0 or more", lambda x: x >= 0),
    "n": ("a whole number, 0 or more", lambda x: (x >= 0) & (floor(x) == x)),
    "p": ("from 0 to 1", lambda x: (x >= 0) & (x <= 1)),
}


@cache
def _signature(shapes: str, is_discrete: bool) -> Signature:
    names = ["k" if is_discrete else "x", *shapes.split()]
    defaults = {"loc": 0.0} if is_discrete else {"loc": 0.0, "scale": 1.0}
    parameter = partial(Parameter, kind=Parameter.POSITIONAL_OR_KEYWORD)
    return Signature(
        [*map(parameter, names), *(parameter(k, default=x) for k, x in defaults.items())]
    )


def _family(name: str, shapes: str = "", **standard: Formula) -> Distribution:
    """Add `loc`, `scale` and the density to formulas of (z, *shapes) in standard form."""

    def evaluate(function: str, /, *args: Numbers, **kwargs: Numbers) -> Numbers:
        bound = _signature(shapes, "logpmf" in standard).bind(*args, **kwargs)
        given = {key: _numbers(x) for key, x in bound.arguments.items()}
        for key in filter(_RANGES.__contains__, given):
            (words, holds), x = _RANGES[key], given[key]
            given[key] = _required(holds(x) | (x != x), f"{name} needs {key} to be {words}.", x)
        loc, scale = given.pop("loc", None), given.pop("scale", None)
        z, *parameters = given.values()
        z = z if loc is None else z - loc
        result = standard[function](z if scale is None else z / scale, *parameters)
        return result - log(scale) if function == "logpdf" and scale is not None else result

    return _with_density(name, **{function: partial(evaluate, function) for function in standard})


def _with_density(name: str, **functions: Formula) -> Distribution:
    density = "pmf" if "logpmf" in functions else "pdf"
    functions[density] = lambda *args, **kwargs: exp(functions["log" + density](*args, **kwargs))
    return Distribution(name, **functions)


# ---- Formulas. Both sides of a `select` are computed, so each first makes its input safe.


def _times_log(a: Numbers, x: Numbers, logarithm: Formula = log, pole: float = 0.0) -> Numbers:
    """a·logarithm(x), with its limit at the logarithm's pole."""
    limit = select(a == 0, 0.0, select(a > 0, -inf, inf))
    return select(x == pole, limit, a * logarithm(select(x == pole, 1.0, x)))


def _on_support(
    is_outside: Numbers, z: Numbers, formula: Formula, outside: float = -inf
) -> Numbers:
    return select(is_outside, outside, formula(select(is_outside, 0.5, z)))


def _norm(z: Numbers) -> Numbers:
    return -0.5 * z * z - LOG_ROOT_2PI


def _t(z: Numbers, df: Numbers) -> Numbers:
    return -0.5 * (df + 1) * log1p(z * z / df) - 0.5 * log(df) - betaln(0.5 * df, 0.5)


def _gamma(z: Numbers, a: Numbers) -> Numbers:
    return _on_support((z < 0) | (z == inf), z, lambda z: _times_log(a - 1, z) - z - lgamma(a))


def _beta(z: Numbers, a: Numbers, b: Numbers) -> Numbers:
    def inside(z: Numbers) -> Numbers:
        return _times_log(a - 1, z) + _times_log(b - 1, -z, log1p, pole=-1.0) - betaln(a, b)

    return _on_support((z < 0) | (z > 1), z, inside)


def _expon_logcdf(z: Numbers) -> Numbers:
    """ln(1 − e⁻ᶻ), in whichever of two forms keeps its digits."""
    is_near = z < 1
    return select(is_near, log(-expm1(-z)), log1p(-exp(-select(is_near, 1.0, z))))


def _lognorm(z: Numbers, s: Numbers) -> Numbers:
    return _on_support(z <= 0, z, lambda z: _norm(log(z) / s) - log(z) - log(s))


def _of_logarithm(f: Formula, outside: float) -> Formula:
    """Turn a tail of the normal distribution into that of the log-normal."""
    return lambda z, s: _on_support(z <= 0, z, lambda z: f(log(z) / s), outside)


def _is_no_count(k: Numbers) -> Numbers:
    return (k < 0) | (k > floor(k)) | (k == inf)


def _poisson(k: Numbers, mu: Numbers) -> Numbers:
    return _on_support(_is_no_count(k), k, lambda k: _times_log(k, mu) - mu - lgamma(k + 1))


def _binom(k: Numbers, n: Numbers, p: Numbers) -> Numbers:
    def inside(k: Numbers) -> Numbers:
        ways = lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
        return ways + _times_log(k, p) + _times_log(abs(n - k), -p, log1p, pole=-1.0)

    return _on_support(_is_no_count(k) | (k > n), k, inside)


def _dirichlet(x: Numbers, alpha: Numbers) -> Numbers:
    """The components lie along the first axis of x. The last may be left out."""
    import numpy

    x, alpha = _numbers(x), _numbers(alpha)
    if numpy.ndim(alpha) != 1 or not numpy.ndim(x) or len(alpha) - len(x) not in (0, 1):
        raise ValueError("dirichlet needs a vector alpha, and as many entries of x or one fewer.")
    if len(x) < len(alpha):
        x = numpy.concatenate([x, 1 - x.sum(axis=0, keepdims=True)])
    alpha = _required(alpha > 0, "dirichlet needs each alpha to be above 0.", alpha)
    is_inside = (x >= 0) & (abs(x.sum(axis=0) - 1) <= 1e-9)
    x = _required(is_inside | (x != x), "dirichlet needs an x of 0 or more that adds up to 1.", x)
    constant = lgamma(alpha.sum()) - numpy.sum(lgamma(alpha))
    return _times_log(alpha.reshape(-1, *[1] * (x.ndim - 1)) - 1, x).sum(axis=0) + constant


def _multivariate_normal(x: Numbers, mean: Numbers = None, cov: Numbers = 1.0) -> Numbers:
    """The components lie along the last axis of x. `cov` is a matrix, a diagonal or a number."""
    import numpy

    x, cov = numpy.atleast_1d(_numbers(x)), _numbers(cov)
    mean = numpy.zeros(numpy.shape(cov)[:1] or 1) if mean is None else _numbers(mean)
    size = numpy.size(mean)
    x = x[:, None] if size == 1 and x.ndim == 1 else x
    if numpy.ndim(mean) > 1 or x.shape[-1] != size or {*numpy.shape(cov)} - {size}:
        raise ValueError(
            "multivariate_normal needs x, mean and cov of one dimension, not the shapes "
            f"{x.shape}, {numpy.shape(mean)} and {numpy.shape(cov)}."
        )
    if numpy.ndim(cov) < 2:
        cov = _required(cov > 0, "multivariate_normal needs each variance to be above 0.", cov)
        terms = _norm((x - mean) * cov**-0.5) - 0.5 * log(cov)
    else:
        lower: Numbers = numpy.linalg.cholesky(cov)
        terms = _norm((x - mean) @ numpy.linalg.inv(lower).T) - log(lower.diagonal())
    return numpy.squeeze(terms.sum(axis=-1, keepdims=True))[()]


# The tails of the normal distribution, each with its limit at −∞
_TAILS: dict[str, tuple[Formula, float]] = {
    "cdf": (ndtr, 0.0),
    "sf": (lambda z: ndtr(-z), 1.0),
    "logcdf": (log_ndtr, -inf),
    "logsf": (lambda z: log_ndtr(-z), 0.0),
}
norm = _family("norm", "", logpdf=_norm, **{name: f for name, (f, _) in _TAILS.items()})
lognorm = _family(
    "lognorm", "s", logpdf=_lognorm, **{name: _of_logarithm(*x) for name, x in _TAILS.items()}
)
expon = _family(
    "expon",
    logpdf=lambda z: select(z < 0, -inf, -z),
    cdf=lambda z: -expm1(select(z < 0, -0.0, -z)),
    sf=lambda z: exp(select(z < 0, 0.0, -z)),
    logcdf=lambda z: _on_support(z <= 0, z, _expon_logcdf),
    logsf=lambda z: select(z < 0, 0.0, -z),
)
t = _family("t", "df", logpdf=_t)
gamma = _family("gamma", "a", logpdf=_gamma)
beta = _family("beta", "a b", logpdf=_beta)
poisson = _family("poisson", "mu", logpmf=_poisson)
binom = _family("binom", "n p", logpmf=_binom)
dirichlet = _with_density("dirichlet", logpdf=_dirichlet)
multivariate_normal = _with_density("multivariate_normal", logpdf=_multivariate_normal)
