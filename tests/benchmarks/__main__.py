"""`make bench`: each speed target as a ratio against a peer, after checking that they agree."""

import json
import math
import os
import subprocess
import sys
import time

from .races import RACES

# As on a user's machine, Python keeps its bytecode and each library picks its own CPU kernels.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHONDONTWRITEBYTECODE", "OPENBLAS_"))
}
ROUNDS = 3  # the libraries take turns, so that a slow spell of the machine hits them all
IMPORT = (
    "import time; t = time.perf_counter(); import autograd_lite; print(time.perf_counter() - t)"
)


def python(*arguments):
    command = [sys.executable, *arguments]
    run = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=ENVIRONMENT)
    return json.loads(run.stdout.splitlines()[-1])


def lane(name, peer):
    start = time.perf_counter()
    try:
        cost, numbers, ready = python("-m", f"{__package__}.lane", name, peer)
    except subprocess.CalledProcessError:
        if peer in ("ours", "shuffled"):
            raise
        return math.inf, [], math.inf  # Dr.Jit, say, without a system LLVM
    return cost or time.perf_counter() - start, numbers, ready


def duration(seconds):
    unit, scale = next(
        u for u in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)) if seconds >= u[1]
    )
    return f"{seconds / scale:.3g} {unit}"


def report(name, race):
    rounds = [{peer: lane(name, peer) for peer in ("ours", *race.targets)} for _ in range(ROUNDS)]
    best = {peer: min(results[peer] for results in rounds) for peer in rounds[0]}
    ours, our_numbers, _ = best["ours"]
    ready = min(results["ours"][2] for results in rounds)
    show = "{:.0f} B".format if race.function == "memory" else duration
    compiles = name.startswith(("jit", "vmap", "fit"))
    print(f"{name}: {show(ours)}" + f", first result after {ready:.2f} s" * compiles)
    for peer, target in race.targets.items():
        cost, numbers, _ = best[peer]
        if not numbers:
            print(f"    {peer:<10}did not run; its error is above")
            continue
        if not all(
            math.isclose(a, b, rel_tol=1e-7) for a, b in zip(our_numbers, numbers, strict=True)
        ):
            sys.exit(f"{peer} gives {numbers}, but we give {our_numbers}.")
        verdict = (
            f"target {target}×: {'met' if cost / ours >= target else 'MISSED'}" if target else ""
        )
        print(f"    {peer:<10}{show(cost):>9}{cost / ours:>9.2f}×  {verdict}", flush=True)


only = " ".join(sys.argv[1:])
for name, race in RACES.items():
    if only in name:
        report(name, race)
if only in "eager: import":
    print(f"eager: import: {duration(min(python('-c', IMPORT) for _ in range(10)))}, target 30 ms")
