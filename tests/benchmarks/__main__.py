"""`make bench`: each speed target as a ratio against a peer, after checking that they agree."""

import json
import math
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from statistics import geometric_mean, median

from .races import RACES

TURNS = 5  # the libraries alternate, so that a slow spell of the machine hits them all
PATIENCE = 60  # seconds for a library to get ready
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
        deadline = threading.Timer(PATIENCE, self.kill)
        deadline.start()
        self.numbers, self.ready = json.loads(self.stdout.readline() or "[null, null]")
        deadline.cancel()
        if not self.numbers:
            print(f"{peer} ended with the exit code {self.wait()}.", file=sys.stderr)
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
    """For each library that runs, its cost in each turn, and how long it took to get ready."""
    with ExitStack() as stack:
        lanes = {peer: stack.enter_context(Lane(name, peer)) for peer in ("ours", *race.targets)}
        # Dr.Jit, say, does not run without a system LLVM.
        lanes = {peer: lane for peer, lane in lanes.items() if lane.numbers}
        if "ours" not in lanes:
            return {}, {}
        for peer, lane in lanes.items():
            if not agree(lanes["ours"].numbers, lane.numbers):
                sys.exit(f"{peer} gives {lane.numbers}, but we give {lanes['ours'].numbers}.")
        if race.function == "from_cold":
            turns = [[started(name, peer).from_cold for peer in lanes] for _ in range(STARTS)]
        else:
            turns = [
                [lane.cost() for lane in lanes.values()]
                for _ in range(TURNS if race.targets else STARTS)
            ]
    costs = dict(zip(lanes, zip(*turns, strict=True), strict=True))
    return costs, {peer: lane.ready for peer, lane in lanes.items()}


def verdict(is_met):
    return "met" if is_met else "MISSED"


def report(name, race):
    """Print one race, and return each peer's median cost over ours."""
    costs, ready = measure(name, race)
    show = "{:.0f} B".format if race.function == "memory" else duration
    print(name)
    medians = {}
    for peer in ("ours", *race.targets):
        if peer not in costs:
            print(f"    {peer:<10}has no result: see the error above, or it took {PATIENCE} s")
            continue
        line = f"    {peer:<10}{show(median(costs[peer])):>9}, ready in {ready[peer]:5.2f} s"
        if peer != "ours":
            ratios = [a / b for a, b in zip(costs[peer], costs["ours"], strict=True)]
            medians[peer] = median(ratios)
            line += f"{medians[peer]:>9.3g}× ({min(ratios):.3g} to {max(ratios):.3g})"
            if target := race.targets[peer]:
                line += f"  target {target}×: {verdict(medians[peer] >= target)}"
        elif race.ready:
            allowed = max(race.ready, ready.get("jax", 0))
            line += f"  target {allowed:.2g} s: {verdict(ready[peer] <= allowed)}"
        print(line, flush=True)
    return medians


only = sys.argv[1:] or [""]
found = {name: report(name, race) for name, race in RACES.items() if any(w in name for w in only)}
whole = [name for name in RACES if name.startswith("arrays:")]
if all("jax" in found.get(name, ()) for name in whole):
    mean = geometric_mean(found[name]["jax"] for name in whole)
    print(f"arrays: geometric mean against jax {mean:.2f}×, target 2×: {verdict(mean >= 2)}")
if any(word in "eager: import" for word in only):
    times = [
        subprocess.check_output([sys.executable, "-c", IMPORT], env=ENVIRONMENT)
        for _ in range(TURNS)
    ]
    print(f"eager: import: {duration(median(map(float, times)))}, target 30 ms")
