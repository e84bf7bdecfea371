"""The gradient of a convolution is a convolution. Max pooling routes it to the winners."""

import autograd_lite as ag


def in_two_dimensions(X, K):
    Y = [
        [sum(X[i + u][j + v] * K[u][v] for u in range(2) for v in range(2)) for j in range(2)]
        for i in range(2)
    ]
    J = sum(y**2 for row in Y for y in row) / 2
    return J


def in_one_dimension_with_pooling(x, k):
    y = [ag.dot(x[i : i + 2], k) for i in range(4)]
    p = [ag.maximum(y[i], y[i + 1]) for i in (0, 2)]
    J = (p[0] ** 2 + p[1] ** 2) / 2
    return J


pooled = ag.record(in_one_dimension_with_pooling)([1, 2, 0, -1, 3], [1, -2])
loss = ag.record(in_two_dimensions)([[1, 2, 0], [0, 1, 3], [2, 1, 1]], [[1, -1], [0.5, 2]])

print(ag.explain(loss, detail="layer"), ag.explain(pooled, detail="layer"), sep="\n\n")
ag.draw(pooled, detail="layer").save("pooling.svg")
ag.draw(loss, detail="layer").save("convolution.svg")
