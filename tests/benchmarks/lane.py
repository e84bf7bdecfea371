"""One library in one race, in a process of its own. It prints its result as JSON."""

import gc
import importlib
import json
import sys
import time
import timeit

from .races import RACES


def measure(race, peer):
    module = importlib.import_module(f"{__package__}.peers.{peer}")
    if race.task:
        race.task.data()  # made up now, so that it does not count as getting ready
    start = time.perf_counter()
    entry = getattr(module, race.function)(*[race.task] * bool(race.task))
    ready = time.perf_counter() - start
    if race.function == "memory":
        return *entry, ready
    if race.function == "from_cold":
        return None, entry.numbers, ready
    timer = timeit.Timer(entry.run, setup=gc.enable)  # users leave the collector on
    calls, first = timer.autorange()
    best = min(first, *timer.repeat(2 if first > 0.6 else 4, calls))
    return best / calls / entry.per_run, entry.numbers, ready


if __name__ == "__main__":
    cost, numbers, ready = measure(RACES[sys.argv[1]], sys.argv[2])
    print(json.dumps([cost, [float(x) for x in numbers], ready]))
