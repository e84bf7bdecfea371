"""Prints autograd_lite/compiler/llvm/series.py. Each fit is least squares at Chebyshev points."""

import mpmath as mp

mp.mp.dps = 80


def fit(f, low, high, above, below=1, weight=None):
    """A polynomial of `above` terms over one of `below`. By default its relative error counts."""
    xs = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / 160) ** 2 for i in range(80)]
    points, bottom = [(x, f(x)) for x in xs], [1]
    for _ in range(1 if below == 1 else 6):
        left, right = [], []
        for x, y in points:  # top − y·bottom = 0 is linear; the last bottom corrects its weight
            scale = (weight(x) if weight else 1 / y) / sum(c * x**k for k, c in enumerate(bottom))
            row = [*(x**k for k in range(above)), *(-y * x**k for k in range(1, below))]
            left.append([scale * item for item in row])
            right.append(scale * y)
        found = list(mp.qr_solve(mp.matrix(left), right)[0])
        top, bottom = found[:above], [1, *found[above:]]
    return [top, bottom][: 1 + (below > 1)]


def odd(f, high, terms):
    """The P with f(x) = x + x³·P(x²)."""
    return fit(lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, 0, high**2, terms, weight=mp.sqrt)


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x)


def erfc_rest(x):
    return (1 + 2 * x) * erfcx(x) - 1


def stirling(z):
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


FITS = {
    "EXP: (eˣ − 1 − x)/x², for |x| up to ½ ln 2": fit(
        lambda x: (mp.expm1(x) - x) / x**2, -0.347, 0.347, 10, weight=lambda x: abs(x)
    ),
    "LOG: 2 artanh x = 2x + x³·P(x²), up to (√2 − 1)/(√2 + 1)": [
        [2 * c for c in odd(mp.atanh, 0.1716, 7)[0]]
    ],
    "LOG_WIDE: the same, up to ⅓": [[2 * c for c in odd(mp.atanh, 0.33334, 10)[0]]],
    "SIN: sin x = x + x³·P(x²), up to π/4": odd(mp.sin, 0.7855, 6),
    "COS: cos x = 1 − ½x² + x⁴·P(x²), up to π/4": fit(
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, 0, 0.7855**2, 6
    ),
    "ATAN: arctan x = x + x³·P(x²), up to tan(π/8)": odd(mp.atan, 0.4143, 11),
    "ASIN: arcsin x = x + x³·P(x²), up to ½": odd(mp.asin, 0.5, 12),
    "ERF: erf x = x + x·P(x²), up to ½": fit(
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 0.25, 9
    ),
    "ERF_ABOVE ERF_BELOW: erfc x·exp x², from ½ to 6, as exactly as erf needs": fit(
        erfcx, 0.5, 6, 7, 7, weight=lambda x: mp.exp(-x * x)
    ),
    "ERFC: (1 + 2x)·erfc x·exp x² − 1 from 0 to 27.5, in powers of x/(x + 4) − ½": fit(
        lambda t: erfc_rest(4 * (0.5 + t) / (0.5 - t)), -0.5, 0.374, 22, weight=lambda t: 1
    ),
    "GAMMA_ABOVE GAMMA_BELOW: (ln Γ(1 + x)/(x² − x) − ln 7!/42)/(7 − x), from 0 to 7": fit(
        lambda x: (mp.loggamma(1 + x) / (x * x - x) - mp.log(5040) / 42) / (7 - x), 0, 7, 9, 10
    ),
    "STIRLING: x times the rest of Stirling's formula, from 8 on, in powers of 1/x²": fit(
        stirling, 0, 1 / 64, 5
    ),
}

if __name__ == "__main__":
    print('"""Coefficients, the constant term first. tests/compiler/fit_series.py prints this."""')
    print("\n# fmt: off")
    for title, polynomials in FITS.items():
        names, meaning = title.split(": ", 1)
        print(f"# {meaning}")
        for name, polynomial in zip(names.split(), polynomials, strict=True):
            print(f"{name} = (")
            for i in range(0, len(polynomial), 3):
                print("   ", *(f"{float(c)!r}," for c in polynomial[i : i + 3]))
            print(")")
