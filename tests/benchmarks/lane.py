"""One library in one race, in a process of its own.

It prints its numbers and how long they took. Then, for each line that it reads, it prints a cost.
"""

import gc
import importlib
import json
import sys
import time
import timeit

from .races import RACES


def main(race, peer):
    module = importlib.import_module(f"{__package__}.peers.{peer}")
    if race.function == "fit":
        race.arguments[0].data()  # made up now, so that it does not count as getting ready
    start = time.perf_counter()
    entry = getattr(module, race.function)(*race.arguments)
    ready = entry.ready or time.perf_counter() - start
    print(json.dumps([[float(x) for x in entry.numbers], ready]), flush=True)
    timer, calls = timeit.Timer(entry.run, setup=gc.enable), 0  # users leave the collector on
    for _ in sys.stdin:
        if race.function in ("memory", "failing"):
            print(entry.run(), flush=True)
        else:
            calls = calls or max(timer.autorange()[0] // 2, 1)  # about a tenth of a second
            print(timer.timeit(calls) / calls / entry.per_run, flush=True)


if __name__ == "__main__":
    main(RACES[sys.argv[1]], sys.argv[2])
