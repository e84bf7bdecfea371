"""Traffic by time of day: the three-neuron network from 20 random starts, beside a parabola.

A ReLU neuron that is off for every row is dead: it gets no gradient, so it never comes back.
"""

import math
import random

from matplotlib import pyplot

from autograd_lite import nn

# Hours 6 to 22 become −1 to 1. On raw hours, the first steps at this rate kill both neurons.
noise = random.Random(0)
times = [i / 12 - 1 for i in range(25)]
traffic = [math.cos(1.4 * t) + noise.gauss(0, 0.04) for t in times]


def train(model, X):
    optimizer = nn.SGD(model.parameters(), lr=0.1)
    return nn.fit(model, X, traffic, nn.squared_error, optimizer, epochs=3000).loss[-1]


def is_dead(neuron):
    return all(neuron(t).data == 0 for t in times)


figure, panels = pyplot.subplots(4, 5, figsize=(13, 9), sharey=True, layout="constrained")
print("start  parabola  network  dead neurons")
for seed, panel in enumerate(panels.flat):
    parabola = nn.Neuron(2, activation=None, seed=seed)
    parabola_error = train(parabola, [[t, t * t] for t in times])
    network = nn.MLP(1, [2, 1], seed=seed)
    error = train(network, times)
    hidden = network.layers[0].neurons
    dead = [i for i, neuron in enumerate(hidden, 1) if is_dead(neuron)]
    print(f"{seed:5}  {parabola_error:8.4f}  {error:7.4f}  {dead}")

    nn.plot(network, times, traffic, ax=panel).get_legend().remove()
    panel.plot(times, [parabola([t, t * t]).data for t in times], "C1:")
    for neuron in hidden:
        hinge = -neuron.b.data / neuron.w[0].data
        if -1 < hinge < 1:
            panel.axvline(hinge, color="grey", linewidth=0.7)
    title = f"error {error:.4f}" + f", dead: {dead}" * bool(dead)
    panel.set(title=title, xlabel="", ylabel="")
figure.suptitle("Solid: the network, with its hinges in grey. Dotted: the parabola.")
figure.savefig("traffic.png")
