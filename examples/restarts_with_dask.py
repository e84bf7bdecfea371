"""Train from many random starts on a Dask cluster. Models and compiled functions pickle.

python restarts_with_dask.py                   # two local processes
python restarts_with_dask.py tcp://HOST:8786   # your scheduler; its workers need [fast]
"""

import math
import sys

from dask.distributed import Client, LocalCluster

import autograd_lite as ag
from autograd_lite import nn

X = [i / 50 - 1 for i in range(101)]
y = [math.sin(3 * x) for x in X]


def train(model):
    optimizer = nn.Adam(model.parameters(), lr=0.01)
    history = nn.fit(model, X, y, nn.squared_error, optimizer, epochs=2000, progress=False)
    return history.loss[-1], model


def main(cluster):
    with Client(cluster) as client:
        models = [nn.MLP(1, [8, 1], "tanh", seed=seed) for seed in range(8)]
        results = client.gather(client.map(train, models))
        loss, best = min(results, key=lambda result: result[0])
        print(f"{len(results)} restarts on {len(client.nthreads())} workers. Best loss: {loss:.2g}")
        derivative = ag.jit(ag.grad(lambda x, numbers: best.with_parameters(numbers)(x)))
        slope = client.submit(derivative, 0.0, [p.data for p in best.parameters()]).result()
        print(f"Its slope at 0, compiled on a worker: {slope:.2f}. That of sin 3x is 3.")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(sys.argv[1])
    else:
        with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as local:
            main(local)
