"""The likelihood of likelihood.py on a cluster: each chunk stays on its worker, and has a vsum."""

from dask.distributed import Client
from likelihood import derivatives, estimate, make_data


def of_chunk(data, w):
    return derivatives(w, *data)  # compiled once in each process


if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        chunks = client.map(make_data, [50_000] * 4, range(4))

        def summed(w):
            slopes, curvatures = zip(*client.gather(client.map(of_chunk, chunks, w=w)), strict=True)
            return sum(slopes), sum(curvatures)

        estimate(summed)
