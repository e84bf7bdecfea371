"""`make bench`: each speed target as a ratio against a peer, after checking that they agree."""

import json
import math
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from statistics import median

from .races import RACES

TURNS = 11  # the libraries alternate, so that a slow spell of the machine hits them all
STARTS = 3  # of a new process, where the time to get ready matters
UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
IMPORT = (
    "import time; t = time.perf_counter(); import autograd_lite; print(time.perf_counter() - t)"
)
# As on a user's machine, Python keeps its bytecode and each library picks its own CPU kernels.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHONDONTWRITEBYTECODE", "OPENBLAS_"))
}


class Lane(subprocess.Popen):
    def __init__(self, name, peer):
        start, pipe = time.perf_counter(), subprocess.PIPE
        command = [sys.executable, "-m", f"{__package__}.lane", name, peer]
        super().__init__(command, stdin=pipe, stdout=pipe, text=True, env=ENVIRONMENT)
        self.numbers, self.ready = json.loads(self.stdout.readline() or "[null, null]")
        self.from_cold = time.perf_counter() - start

    def cost(self):
        time.sleep(0.05)  # the last library's threads may still be spinning
        print(file=self.stdin, flush=True)
        return float(self.stdout.readline())


def started(name, peer):
    with Lane(name, peer) as lane:
        return lane


def duration(seconds):
    unit = next(unit for unit, scale in UNITS.items() if seconds >= scale)
    return f"{seconds / UNITS[unit]:.3g} {unit}"


def agree(ours, theirs):
    return all(math.isclose(a, b, rel_tol=1e-7) for a, b in zip(ours, theirs, strict=True))


def measure(name, race):
    """For each library that runs, its cost in each turn."""
    with ExitStack() as stack:
        lanes = {peer: stack.enter_context(Lane(name, peer)) for peer in ("ours", *race.targets)}
        # Dr.Jit, say, does not run without a system LLVM.
        lanes = {peer: lane for peer, lane in lanes.items() if lane.numbers}
        for peer, lane in lanes.items():
            if not agree(lanes["ours"].numbers, lane.numbers):
                sys.exit(f"{peer} gives {lane.numbers}, but we give {lanes['ours'].numbers}.")
        if race.function == "from_cold":
            turns = [[started(name, peer).from_cold for peer in lanes] for _ in range(STARTS)]
        else:
            turns = [[lane.cost() for lane in lanes.values()] for _ in range(TURNS)]
    return dict(zip(lanes, zip(*turns, strict=True), strict=True))


def report(name, race):
    costs = measure(name, race)
    show = "{:.0f} B".format if race.function == "memory" else duration
    heading = f"{name}: {show(median(costs['ours']))}"
    if name.startswith(("jit", "vmap", "fit")):
        heading += f", ready in {min(started(name, 'ours').ready for _ in range(STARTS)):.2f} s"
    print(heading)
    for peer, target in race.targets.items():
        if peer not in costs:
            print(f"    {peer:<10}did not run; its error is above")
            continue
        ratio = median(a / b for a, b in zip(costs[peer], costs["ours"], strict=True))
        verdict = f"target {target}×: {'met' if ratio >= target else 'MISSED'}" if target else ""
        print(f"    {peer:<10}{show(median(costs[peer])):>9}{ratio:>9.2f}×  {verdict}", flush=True)


only = " ".join(sys.argv[1:])
for name, race in RACES.items():
    if only in name:
        report(name, race)
if only in "eager: import":
    times = [
        subprocess.check_output([sys.executable, "-c", IMPORT], env=ENVIRONMENT)
        for _ in range(TURNS)
    ]
    print(f"eager: import: {duration(median(map(float, times)))}, target 30 ms")
