"""Every operation in mpmath, from its textbook definition."""

import functools
import operator
import types

import mpmath as mp

import autograd_lite.nn  # noqa: F401  (its losses add two operations to the table)

# Enough digits to difference functions whose slope is 1e-300 of their value.
precise = mp.workdps(800)


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def binary_cross_entropy(p, y):
    return -y * mp.log(p) - (1 - y) * mp.log(1 - p)


def where(condition, a, b):
    chosen = a if condition else b
    return chosen() if callable(chosen) else chosen


SAME_NAME = "exp expm1 log log1p sqrt sin cos tan asin acos atan sinh cosh tanh erf atan2 sign"
exact = types.SimpleNamespace(
    **{name: getattr(mp, name) for name in SAME_NAME.split()},
    add=operator.add,
    sub=operator.sub,
    neg=operator.neg,
    mul=operator.mul,
    div=operator.truediv,
    pow=operator.pow,
    pow_by_number=operator.pow,
    abs=abs,
    sigmoid=sigmoid,
    sigmoid_slope=lambda x: sigmoid(x) * (1 - sigmoid(x)),
    softplus=lambda x: mp.log(1 + mp.exp(x)),
    relu=lambda x: max(x, 0),
    leaky_relu=lambda x, slope: x if x > 0 else slope * x,
    threshold=lambda x: mp.mpf(x >= 0),
    maximum=max,
    minimum=min,
    where=where,
    identity=lambda x: x,
    binary_cross_entropy=binary_cross_entropy,
    binary_cross_entropy_with_logits=lambda z, y: binary_cross_entropy(sigmoid(z), y),
    softmax=lambda i, *zs: mp.exp(zs[int(i) - 1]) / mp.fsum(map(mp.exp, zs)),
    cross_entropy=lambda i, *zs: mp.log(mp.fsum(mp.exp(z - zs[int(i)]) for z in zs)),
    total=mp.fsum,
    dot=lambda ws, xs, bias=0: mp.fdot(ws, xs) + bias,
    logsumexp=lambda xs: mp.log(mp.fsum(map(mp.exp, xs))),
)


def partial_derivative(f, point, *indices):
    """Central differences at high precision, once for each index."""
    if not indices:
        return f(*map(mp.mpf, point))
    i, *others = indices
    step = (abs(mp.mpf(point[i])) or 1) * mp.mpf(10) ** -(mp.mp.dps // 16)
    at = functools.partial(partial_derivative, f)
    sides = [[*point[:i], mp.mpf(point[i]) + h, *point[i + 1 :]] for h in (step, -step)]
    return (at(sides[0], *others) - at(sides[1], *others)) / (2 * step)


ANYWHERE = [-700, -40, -20, -3.3, -0.7, -1e-9, 1e-200, 1e-5, 0.4, 1, 2.5, 19, 37, 300, 700]
POSITIVE = [1e-300, 1e-20, 0.3, 1, 1 + 1e-12, 7, 1e18, 1e300]
UNIT = [-1 + 1e-15, -0.999, -0.3, 0, 1e-12, 0.6, 1 - 1e-12]
PAIRS = [(1.5, -2.25), (-3, 0.1), (1e-150, 3e-150), (-1e150, 2e150), (1e-100, 7e10)]
# Where to try each operation in the table. Any other is tried ANYWHERE.
POINTS = {
    **dict.fromkeys(["log", "sqrt"], POSITIVE),
    **dict.fromkeys(["asin", "acos"], UNIT),
    **dict.fromkeys(["add", "sub", "mul", "maximum", "minimum"], PAIRS),
    **dict.fromkeys(["sin", "cos", "tan"], (*ANYWHERE, 0, 1.5707963, 3.141592653589793, 1e22)),
    "log1p": [-1 + 1e-15, -0.5, 0, *POSITIVE],
    "erf": [-26, -6, -0.5, 0, 1e-200, 1, 3.5, 20],
    "atan": [*ANYWHERE, 0, 1e100],
    "div": [*PAIRS, (1e-200, 1e-200), (1e200, 1e250), (49, 49)],
    "atan2": [*PAIRS, (1e-200, -1e-200), (1e200, 3e200), (1, 0)],
    "pow": [(2, 3), (0.3, -1.7), (1e-100, 2.5), (1e100, 0.3), (1, 50), (5, 0)],
    "pow_by_number": [(2, 3), (-2, 3), (-0.5, -2), (1e-100, 2.5), (7, 0.5), (0, 2), (0, 1), (3, 0)],
    "leaky_relu": [(-3, 0.01), (2, 0.01), (-1e300, 0.5)],
    "where": [(1, 2, 3), (0, 2, 3)],
    "binary_cross_entropy": [(0.3, 1), (0.3, 0), (1e-12, 0), (1e-200, 1), (0.999, 0.25)],
    "binary_cross_entropy_with_logits": [(0.5, 1), (50, 0), (50, 1), (-700, 0), (-2, 0.25)],
    "softmax": [(1, 2, 1, 0.1), (3, 2, 1, 0.1), (1, 29.9, 0), (2, 1e15, 1e15), (2, 300, -300)],
    "cross_entropy": [(0, 2, 1, 0.1), (2, 2, 1, 0.1), (0, 50, 0), (1, 1e15, 1e15), (1, 300, -9)],
    "total": [(1, 2, 3.5), (4,)],
    "dot": [(1, 2, 3, -4, 0.5), (2, 3, 0)],
    "logsumexp": [(1, 2, 3), (1000, 1000), (0, -50), (-1e6, -1e6 + 2), (5,), (1e15, 1e15, 1e15)],
}
CONSTANT_INPUTS = {"pow_by_number": {1}, "where": {0}, "softmax": {0}, "cross_entropy": {0}}


def points(name):
    found = POINTS.get(name, ANYWHERE)
    return [tuple(map(float, p if isinstance(p, tuple) else (p,))) for p in found]


def flat(name):
    """The exact operation, taking its inputs as the table does."""
    f = getattr(exact, name)
    if name == "dot":
        return lambda *xs: f(xs[: len(xs) // 2], xs[len(xs) // 2 : -1], xs[-1])
    return (lambda *xs: f(xs)) if name in ("total", "logsumexp") else f
