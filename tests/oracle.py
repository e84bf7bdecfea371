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


def ndtr(x):
    return mp.erfc(-x / mp.sqrt(2)) / 2


def mills_ratio(x):
    return mp.npdf(x) / ndtr(x)


@mp.workdps(160)  # slow at more, and never nearly flat
def lgamma(x):
    return mp.loggamma(x).real


def trunc(x):
    return mp.sign(x) * mp.floor(abs(x))


SAME_NAME = """exp expm1 log log1p sqrt sin cos tan asin acos atan sinh cosh tanh erf atan2 sign
    log10 hypot asinh acosh atanh floor ceil erfc gamma"""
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
    softplus=lambda x: mp.log1p(mp.exp(x)),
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
    log2=lambda x: mp.log(x, 2),
    exp2=lambda x: 2**x,
    cbrt=lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    hypot_slope=lambda a, b: a / mp.hypot(a, b),
    logaddexp=lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
    xlogy=lambda x, y: x * mp.log(y),
    logit=lambda p: mp.log(p / (1 - p)),
    trunc=trunc,
    rint=mp.nint,
    round=lambda x, digits: mp.nint(x * 10 ** mp.nint(digits)) / 10 ** mp.nint(digits),
    fmod=lambda a, b: a - b * trunc(a / b),
    mod=lambda a, b: a - b * mp.floor(a / b),
    floordiv=lambda a, b: mp.floor(a / b),
    clip=lambda x, low, high: min(max(x, low), high),
    largest=max,
    smallest=min,
    lgamma=lgamma,
    digamma=mp.workdps(160)(lambda x: mp.digamma(x)),
    betaln=mp.workdps(160)(lambda a, b: lgamma(a) + lgamma(b) - lgamma(a + b)),
    normal_density=mp.npdf,
    ndtr=ndtr,
    log_ndtr=lambda x: mp.log(ndtr(x)) if x < 0 else mp.log1p(-ndtr(-x)),
    mills_ratio=mills_ratio,
    mills_excess=lambda x: x + mills_ratio(x),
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
BETWEEN_STEPS = [-1e9 - 0.25, -2.7, -0.3, 1e-200, 0.49, 0.51, 7.9, 1e12 + 0.75]
DIVISIONS = [
    (7.5, 2),
    (-7.5, 2),
    (7.5, -2),
    (-7.5, -2),
    (1, 0.3),
    (-1e-20, 3),
    (2**40 + 0.5, 0.75 + 2**-10),
]
# Beside the poles, and the zeros of ln Γ and of ψ, and on both sides of each change of method
GAMMA = [-30.5, -7.001, -0.999999, -0.3, -1e-9, 1e-100, 0.2, 0.69, 0.71, 1 - 1e-9, 1.29, 1.31]
GAMMA += [1.4616321449683622, 1.4616321, 1.69, 2 + 1e-12, 2.31, 2.5, 9.9, 55, 170]
NORMAL = [-37, -30.1, -29.9, -9, -5.01, -4.99, -1.2, 0, 1e-200, 0.5, 6, 20, 37]
# Where to try each operation in the table. Any other is tried ANYWHERE.
POINTS = {
    **dict.fromkeys(["log", "log2", "log10", "sqrt"], POSITIVE),
    **dict.fromkeys(["asin", "acos", "atanh"], UNIT),
    **dict.fromkeys(["floor", "ceil", "trunc", "rint"], BETWEEN_STEPS),
    **dict.fromkeys(["fmod", "mod", "floordiv"], DIVISIONS),
    **dict.fromkeys(["lgamma", "digamma"], (*GAMMA, -1e9 - 0.5, 1e6, 1e100)),
    **dict.fromkeys(["normal_density", "ndtr"], NORMAL),
    **dict.fromkeys(["log_ndtr", "mills_ratio"], (*NORMAL, -40, -1e3, -1e10)),
    **dict.fromkeys(["hypot", "hypot_slope"], (*PAIRS, (1e200, 3e200), (0, 2))),
    **dict.fromkeys(["largest", "smallest"], ((1, 3, 2), (-4,))),
    **dict.fromkeys(["add", "sub", "mul", "maximum", "minimum"], PAIRS),
    **dict.fromkeys(["sin", "cos", "tan"], (*ANYWHERE, 0, 1.5707963, 3.141592653589793, 1e22)),
    "log1p": [-1 + 1e-15, -0.5, 0, *POSITIVE],
    "erf": [-26, -6, -0.5, 0, 1e-200, 1, 3.5, 20],
    "erfc": [-20, -0.5, 0, 1e-200, 1, 6, 26],
    "gamma": GAMMA,
    "mills_excess": [-9, -1.2, 0, 0.5, 6, 37],
    "round": [(2.6749, 2), (-1234.5, -2), (0.4, 0)],
    "exp2": [*ANYWHERE, 0, -1000, 1023],
    "cbrt": [*ANYWHERE, -1e300, 1e-100],
    "asinh": [*ANYWHERE, 0, -1e100, 1e300],
    "acosh": [1 + 1e-15, 1.001, 2, 1e10, 1e300],
    "logit": [1e-100, 0.1, 0.25, 0.5 + 1e-12, 0.9, 1 - 1e-15],
    "logaddexp": [(1, 2), (3, 3), (0, -50), (0, -600), (1000, 999), (-1e6, -1e6 + 2)],
    "xlogy": [(2, 3), (-1, 0.5), (0, 2), (1e-100, 1e-100), (3, 1 + 1e-12)],
    "clip": [(-1, 0, 1), (0.5, 0, 1), (2, 0, 1), (0.5, 1, 0)],
    "betaln": [(2, 3), (4, 4), (1e-9, 0.5), (0.5, 10.1), (1e12, 0.5), (30, 40), (-0.5, 3.25)],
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
    return (lambda *xs: f(xs)) if name in ("total", "logsumexp", "largest", "smallest") else f
