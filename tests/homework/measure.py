"""Simulated students. `python -m tests.homework.measure` prints the figures of docs/homework.md."""

import itertools
import os
import random
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

import autograd_lite as ag
from tests.homework.classes import Sigmoids, read, write
from tests.homework.paper import SIGMOID_SLIPS, SLIPS, Network, Pencil, weights_only, written

SIZES = [(1, 1), (1, 2, 1), (2, 2, 1), (2, 2, 2), (3, 3, 2, 1)]
STYLES = ["model", "arithmetic"]


def random_network(rng, activations=("sigmoid", "tanh", "relu")):
    """A network, and the labels of some gradients that a sheet could ask: 0.001 or more."""
    while True:
        network = Network(rng, rng.choice(SIZES), rng.choice(activations), rng.choice([1, 2]))
        values, grads = network.solve()
        on_kink = any(abs(z) < 1e-9 for label, z in values.items() if label.startswith("z"))
        if abs(grads["w_{1,1,1}"]) >= 0.001 and not on_kink:
            return network, [label for label, x in grads.items() if abs(x) >= 0.001]


def right_sheet(seed, pencil, **options):
    """The report on right work, cut at every step and handed in whole or in part."""
    rng = random.Random(seed)
    network, labels = random_network(rng)
    values, grads = network.solve(pencil, fine=rng.random() < 0.5)
    grads = written({label: grads[label] for label in labels}, pencil)
    by_paths = pencil.text(network.by_paths(pencil, backwards=rng.random() < 0.5))
    sheets = [
        {"values": written(values, pencil), "grads": grads},
        {"grads": weights_only(grads)},
        {"grads": {"w_{1,1,1}": by_paths}},
    ]
    return ag.check_answers(network.root(rng.choice(STYLES)), **rng.choice(sheets), **options)


def mistaken_sheet(seed, digits):
    """Whether a sheet with one known mistake passes, is named, and how far it is out of range."""
    rng, pencil = random.Random(seed), Pencil(digits)
    slip, words = rng.choice([*(SLIPS | SIGMOID_SLIPS).items()])
    while True:
        network, labels = random_network(
            rng, ["sigmoid"] if slip in SIGMOID_SLIPS else ["sigmoid", "tanh"]
        )
        right, wrong = network.solve()[1], network.solve(slip=slip)[1]
        labels = [label for label in labels if label.startswith("w")]
        if shift := max(abs(wrong[label] / right[label] - 1) for label in labels):
            break
    grads = network.solve(pencil, slip)[1]
    grads = written({label: grads[label] for label in labels}, pencil)
    report = ag.check_answers(network.root(rng.choice(STYLES)), grads=grads, digits=digits)
    causes = [verdict.causes for verdict in report.verdicts if verdict.name not in report.carried]
    likely = [each[0] for each in causes if len(each) == 1]
    if report.ok:
        return "passes", shift
    if likely:
        return "named" if any(words in cause for cause in likely) else "misnamed", shift
    return "listed" if words in str(causes) else "unknown", shift


def reach(seed, digits):
    """How far the range reaches from a first-layer gradient of a 3-3-2-1 sigmoid network."""
    network = Network(random.Random(seed), (3, 3, 2, 1))
    (verdict,) = ag.check_answers(network.root(), grads={"w_{1,1,1}": ""}, digits=digits).verdicts
    return abs(verdict.right), (verdict.high - verdict.low) / 2


def random_answer(seed):
    rng = random.Random(seed)
    network = Network(rng, activation=rng.choice(["sigmoid", "tanh", "relu"]))
    label, right = rng.choice([*weights_only(network.solve()[1]).items()])
    answer = rng.choice([rng.uniform(-2, 2), rng.uniform(-0.2, 0.2), right * rng.uniform(-3, 3)])
    return ag.check_answers(network.root(), grads={label: round(answer, rng.randint(2, 4))})


def simulate(sheets=1000):
    seeds = range(1000, 1000 + sheets)  # the tests use lower ones
    for digits, significant, truncate in itertools.product((4, 3), (False, True), (False, True)):
        pencil = Pencil(digits, significant, truncate)
        failed = [sum(not right_sheet(x, pencil, digits=d) for x in seeds) for d in (digits, None)]
        unit = "significant digits" if significant else "places"
        way = f"{'truncated' if truncate else 'rounded'} to {digits} {unit}"
        print(f"{way}: {failed[0]} of {sheets} right sheets fail; {failed[1]} without digits=")
    for digits in 4, 3:
        results = [mistaken_sheet(seed, digits) for seed in seeds]
        shift = max((shift for result, shift in results if result == "passes"), default=0)
        print(f"{digits} digits, one mistake: {dict(Counter(result for result, _ in results))}")
        print(f"  those that pass move no answer by more than {shift:.1%}")
        spans = [reach(seed, digits) for seed in seeds]
        for low, high in (0.002, 0.008), (0.02, 0.08):
            width = statistics.median(b / a for a, b in spans if low < a < high)
            print(f"  median range of a gradient of {low} to {high} in 3-3-2-1: ±{width:.1%}")
    wrong = [str(report) for report in map(random_answer, seeds) if not report]
    print(f"{sum('Likely' in text for text in wrong)} of {len(wrong)} guesses get a likely cause")


def seconds(work, *arguments, **options):
    """Of processor time, with that of Graphviz."""
    start = sum(os.times()[:4])
    work(*arguments, **options)
    return f"{sum(os.times()[:4]) - start:.2f} s"


def time_a_class(size, folder):
    """Half of the students make one of the known mistakes."""
    week, rng, table = Sigmoids(), random.Random(0), folder / "answers.csv"
    saving = seconds(week.homework.save, folder, range(size))
    habits = [*SLIPS, *[None] * len(SLIPS)]
    rows = [[student, *week.answers(student, rng.choice(habits))] for student in range(size)]
    marking = seconds(week.homework.mark, write(table, [read(table)[0], *rows]))
    practice = seconds(week.homework.save, folder / "practice", range(size), practice=True)
    print(f"{size} students: save {saving}, mark {marking}, save for practice {practice}")


if __name__ == "__main__":
    if "times" not in sys.argv:
        simulate()
    for size in 10, 200, 2000:
        with tempfile.TemporaryDirectory() as folder:
            time_a_class(size, Path(folder))
