"""Prints the coefficients of `vector_math.erf`: ln(erfc x)/x on [0, 6], by least squares."""

import mpmath as mp

TERMS, POINTS = 24, 200

if __name__ == "__main__":
    mp.mp.dps = 80
    xs = [3 * (1 - mp.cos(mp.pi * (i + 0.5) / POINTS)) for i in range(POINTS)]
    # Each point is weighted by what an error there does to erf, relatively.
    weights = [x * mp.erfc(x) / mp.erf(x) for x in xs]
    rows = [[w * x**k for k in range(TERMS)] for x, w in zip(xs, weights, strict=True)]
    wanted = [w * mp.log(mp.erfc(x)) / x for x, w in zip(xs, weights, strict=True)]
    print([float(c) for c in mp.qr_solve(mp.matrix(rows), mp.matrix(wanted))[0]])
