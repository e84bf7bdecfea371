"""One attention head on three tokens, and the gradient of each of its matrices."""

import numpy as np

import autograd_lite as ag


def head(X, W_Q, W_K, W_V):
    Q, K, V = X @ W_Q, X @ W_K, X @ W_V
    S = Q @ K.T / np.sqrt(2)
    A = np.exp(S) / np.exp(S).sum(axis=1, keepdims=True)
    O = A @ V  # noqa: E741
    J = np.sum(O**2)
    return J


loss = ag.record(head)(
    X=np.array([[1, 0], [0.5, 1], [-1, 0.5]]),
    W_Q=np.array([[1, 0.5], [0, 1]]),
    W_K=np.array([[0.5, -1], [1, 0]]),
    W_V=np.array([[1, 2], [-1, 0]]),
)

print(ag.explain(loss, detail="layer"))
ag.draw(loss, detail="layer").save("attention.svg")
