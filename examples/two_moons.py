"""Tell two interlocking half circles apart, and plot the boundary."""

import math
import random

from autograd_lite import nn

rng = random.Random(0)
X, y = [], []
for label in [0, 1] * 50:
    angle, side = rng.uniform(0, math.pi), 1 - 2 * label
    point = side * (math.cos(angle) - 0.5), side * (math.sin(angle) - 0.25)
    X.append([coordinate + rng.gauss(0, 0.08) for coordinate in point])
    y.append(label)

model = nn.MLP(2, [16, 16, 1], output_activation="sigmoid", seed=0)
optimizer = nn.Adam(model.parameters(), lr=0.02)
history = nn.fit(model, X, y, nn.binary_cross_entropy, optimizer, epochs=40, batch_size=20, seed=0)
print(history)

right = sum((model(row) > 0.5) == label for row, label in zip(X, y, strict=True))
print(f"Accuracy: {right / len(X):.0%}")
nn.plot(model, X, y).figure.savefig("two_moons.png")
history.plot().figure.savefig("two_moons_loss.png")
