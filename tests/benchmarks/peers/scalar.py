"""The eager races, for any engine with micrograd's `Value`."""

import tracemalloc

from .. import work


def races(Value, functions):
    def forward_and_back(f, point):
        def run():
            leaves = [Value(x) for x in point]
            out = f(*leaves, functions)
            out.backward()
            return [out.data, *(leaf.grad for leaf in leaves)]

        return lambda: work.Entry(run, run())

    def memory():
        tracemalloc.start()
        out = work.swing(*map(Value, work.SWING), functions)
        size = tracemalloc.get_traced_memory()[0] / (9 * work.SWING_STEPS)
        return work.Entry(lambda: size, [out.data])

    return (
        forward_and_back(work.expression, work.POINT),
        forward_and_back(work.swing, work.SWING),
        memory,
    )
