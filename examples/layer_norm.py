"""Layer norm: the gradient reaches x directly, through the mean and through the variance."""

import autograd_lite as ag


def vector(label, numbers):
    return ag.group(label, [ag.Value(number) for number in numbers])


x, y = vector("x", [1, 2, 4]), vector("y", [0, 1, 0])
gain, shift = vector(r"\gamma", [1, 2, 0.5]), vector(r"\beta", [0, 0.1, 0.2])

mean = (sum(x) / 3).named(r"\mu")
variance = (sum((xi - mean) ** 2 for xi in x) / 3).named(r"\sigma^2")
n = ag.group("n", [(xi - mean) / ag.sqrt(variance + 1e-5) for xi in x])
o = ag.group("o", [g * ni + b for g, ni, b in zip(gain, n, shift, strict=True)])
loss = sum((oi - yi) ** 2 for oi, yi in zip(o, y, strict=True)).named("J")

print(ag.explain(loss, [x, gain, shift], detail="layer"))
ag.draw(loss, detail="layer").save("layer_norm.svg")
