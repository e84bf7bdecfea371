"""Read handwritten digits with a 64-32-10 network. `fit` compiles it unasked.

The data is scikit-learn's copy of the UCI "Optical Recognition of Handwritten Digits" set.
"""

import time

import numpy as np
from sklearn.datasets import load_digits

import autograd_lite as ag
from autograd_lite import nn

X, y = load_digits(return_X_y=True)
X = X / 16
held_out, training = np.split(np.random.default_rng(0).permutation(len(X)), [400])

start = time.perf_counter()
model = nn.MLP(64, [32, 10], seed=0)
optimizer = nn.Adam(model.parameters(), lr=0.003, weight_decay=3e-4)
history = nn.fit(
    model, X[training], y[training], nn.cross_entropy, optimizer, epochs=150, batch_size=32, seed=0
)
print(f"{history}, in {time.perf_counter() - start:.2f} s")

scores = ag.vmap(model)(X[held_out])  # a list with an array for each digit
accuracy = np.mean(np.argmax(scores, axis=0) == y[held_out])
print(f"Held-out accuracy: {accuracy:.1%}, which is {'over' if accuracy >= 0.95 else 'under'} 95%")
