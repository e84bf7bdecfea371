"""Prints the coefficients of `vector_math.erf`, found by least squares at Chebyshev points."""

import mpmath as mp

SPLIT, END = 0.5, 6


def points(low, high, count=100):
    return [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / count / 2) ** 2 for i in range(count)]


def solve(equations):
    """Each equation is its coefficients, then its right side."""
    left, right = mp.matrix([row[:-1] for row in equations]), [row[-1] for row in equations]
    return list(mp.qr_solve(left, right)[0])


def near(terms=9):
    """erf(x)/x − 1, in powers of x²."""
    return solve(
        [[*(x ** (2 * k) for k in range(terms)), mp.erf(x) / x - 1] for x in points(0, SPLIT)]
    )


def far(above=7, below=7):
    """erfc(x)·exp(x²) as a ratio of polynomials, each point weighted by its share of erf."""
    bottom = [1]
    for _ in range(6):  # top − wanted·bottom = 0 is linear; the last bottom corrects its weight
        equations = []
        for x in points(SPLIT, END):
            wanted, weight = (
                mp.erfc(x) * mp.exp(x * x),
                mp.exp(-x * x) / mp.polyval(bottom[::-1], x),
            )
            row = [
                *(x**k for k in range(above)),
                *(-wanted * x**k for k in range(1, below)),
                wanted,
            ]
            equations.append([weight * item for item in row])
        found = solve(equations)
        top, bottom = found[:above], [1, *found[above:]]
    return top, bottom


if __name__ == "__main__":
    mp.mp.dps = 80
    for coefficients in (near(), *far()):
        print([float(c) for c in coefficients])
