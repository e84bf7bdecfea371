"""Simulated students. `python -m tests.homework.measure` prints the figures of docs/homework.md."""

import os
import random
import tempfile
from pathlib import Path

import autograd_lite as ag
from tests.homework.classes import Sigmoids, read, write
from tests.homework.paper import SLIPS, Network, weights_only, written

NETWORKS = [
    ((1, 1), "sigmoid"),
    ((2, 2, 2), "sigmoid"),
    ((2, 2, 1), "tanh"),
    ((3, 3, 2, 1), "relu"),
]


def rounded_sheet(seed, places, significant=False):
    """The report on right work, rounded at every step and handed in whole or in part."""

    def r(x):
        return float(format(x, form))

    rng, form = random.Random(seed), f"#.{places}g" if significant else f".{places}f"
    network = Network(rng, *rng.choice(NETWORKS), places=rng.choice([1, 2]))
    values, grads = network.solve(r, fine=rng.random() < 0.5)
    sheets = [
        {"values": written(values, form), "grads": written(grads, form)},
        {"values": values, "grads": grads},
        {"grads": written(weights_only(grads), form)},
        {"grads": {"w_{1,1,1}": network.by_paths(r, backwards=rng.random() < 0.5)}},
    ]
    return ag.check_answers(network.root(rng.choice(["model", "arithmetic"])), **rng.choice(sheets))


def three_per_cent_off(seeds, places):
    """Reports on those gradients that are at least 150 units of the last place."""
    for seed in seeds:
        rng = random.Random(seed)
        network = Network(rng, *rng.choice(NETWORKS))
        label, right = rng.choice([*weights_only(network.solve()[1]).items()])
        if abs(right) > 150 * 10**-places:
            answer = f"{right * rng.choice([0.97, 1.03]):.{places}f}"
            yield ag.check_answers(network.root(), grads={label: answer})


def random_answer(seed):
    rng = random.Random(seed)
    network = Network(rng, activation=rng.choice(["sigmoid", "tanh", "relu"]))
    label, right = rng.choice([*weights_only(network.solve()[1]).items()])
    answer = rng.choice([rng.uniform(-2, 2), rng.uniform(-0.2, 0.2), right * rng.uniform(-3, 3)])
    return ag.check_answers(network.root(), grads={label: round(answer, rng.randint(2, 4))})


def seconds(work, *arguments, **options):
    """Of processor time, with that of Graphviz."""
    start = sum(os.times()[:4])
    work(*arguments, **options)
    return f"{sum(os.times()[:4]) - start:.1f} s"


def time_a_class(size, folder):
    """Half of the students make one of the twelve slips."""
    week, rng, table = Sigmoids(), random.Random(0), folder / "answers.csv"
    saving = seconds(week.homework.save, folder, range(size))
    habits = [*SLIPS, *[None] * len(SLIPS)]
    rows = [[student, *week.answers(student, rng.choice(habits), 3)] for student in range(size)]
    marking = seconds(week.homework.mark, write(table, [read(table)[0], *rows]))
    practice = seconds(week.homework.save, folder / "practice", range(size), practice=True)
    print(f"{size} students: save {saving}, mark {marking}, save for practice {practice}")


def main():
    seeds = range(1000, 3000)  # the tests use lower ones
    for places in 3, 4:
        accused = sum(not rounded_sheet(seed, places) for seed in seeds)
        praised = [report.ok for report in three_per_cent_off(seeds, places)]
        print(f"{places} places: {accused} of {len(seeds)} right sheets fail")
        print(f"{places} places: {sum(praised)} of {len(praised)} answers that are 3% off pass")
    accused = sum(not rounded_sheet(seed, 3, significant=True) for seed in seeds)
    print(f"3 significant digits: {accused} of {len(seeds)} right sheets fail")
    wrong = [str(report) for report in map(random_answer, seeds) if not report]
    print(f"{sum('Likely' in text for text in wrong)} of {len(wrong)} guesses get a likely cause")
    for size in 20, 200, 2000:
        with tempfile.TemporaryDirectory() as folder:
            time_a_class(size, Path(folder))


if __name__ == "__main__":
    main()
