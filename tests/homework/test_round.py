"""A round as an instructor meets it: wide ranges, feedback on a small network, and exports."""

import math

import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.homework.classes import HEADINGS, by_hand, read, week, write


def network(x, w1, b1, w2, b2):
    h = ag.sigmoid(w1 * x + b1)
    p = ag.sigmoid(w2 * h + b2)
    L = -ag.log(p)
    return L


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


def checked(numbers, **values):
    answers = {label: f"{x:.4f}" for label, x in values.items()}
    return ag.check_answers(ag.record(network)(*numbers), values=answers)


def test_save_warns_if_a_range_hides_a_mistake(tmp_path):
    def saturated(rng):
        return ag.record(network)(3, 1.5, 0.9, 0.8, -0.6)

    h = sigmoid(5.4)
    without_w2 = (sigmoid(0.8 * h - 0.6) - 1) * h * (1 - h) * 3
    table = write(tmp_path / "a.csv", [["student", "w1"], ["ann", without_w2]])
    coarse, fine = (ag.Homework(saturated, grads=["w1"], digits=n) for n in (4, 5))
    with pytest.warns(UserWarning, match="ann gets full marks if .* digits=5"):
        coarse.save(tmp_path / "coarse", ["ann"])
    fine.save(tmp_path / "fine", ["ann"])
    assert [hw.mark(table).scores["ann"] for hw in (coarse, fine)] == [(1, 1), (0, 1)]


def test_a_right_value_rules_out_a_cause_that_would_have_spoiled_it():
    h = sigmoid(0.4)
    p, without_bias = sigmoid(0.3 * h - 1.3), -math.log(sigmoid(0.3 * h))
    numbers = 3, -0.1, 0.7, 0.3, -1.3
    assert "bias" in str(checked(numbers, h=h, L=without_bias))
    assert "bias" not in str(checked(numbers, h=h, p=p, L=without_bias))
    assert checked(numbers, h=h, p=p, L=-math.log10(p)).slips == ["log₁₀ is used in place of ln"]


def test_the_common_logarithm_is_named_in_cross_entropy():
    loss = nn.cross_entropy([ag.Value(0.3, "a"), ag.Value(1.2, "b")], 0).named("J")
    report = ag.check_answers(loss, values={"J": f"{-math.log10(sigmoid(-0.9)):.4f}"})
    assert report.slips == ["log₁₀ is used in place of ln"]


def test_a_mistake_in_two_steps_is_called_the_same_one():
    h = sigmoid(-0.3)
    p = sigmoid(0.3 * h)
    report = checked((3, -0.1, 0.7, 0.3, -1.3), h=h, p=p, L=-math.log(p))
    assert (report.slips, report.credit) == (["the bias is forgotten"], 1)
    assert report.verdicts[1].causes[0].endswith(", here too")


def test_a_group_is_asked_entry_by_entry(tmp_path):
    def scaled(x, k):
        y = [x[0] * k[0], x[1] * k[1]]
        J = y[0] * y[1]
        return J

    def problem(rng):
        return ag.record(scaled)([2, 3], [5, 7])

    ag.Homework(problem, values=["y"], grads=["k"]).save(tmp_path, ["ann"])
    headings, (_, *key) = read(tmp_path / "key.csv")
    assert headings == ["student", "y₁", "y₂", "∂J/∂k₁", "∂J/∂k₂"]
    assert list(map(float, key)) == [10, 21, 42, 30]
    with pytest.raises(ValueError, match="one answer for each of y₁, y₂"):
        ag.check_answers(problem(None), values={"y": 10})


def test_names_beside_a_username_that_is_not_in_the_class(tmp_path):
    hw = week()
    rows = [["l@u.edu", "Li Wei", *by_hand(hw.root("Li Wei"))]] * 2
    table = write(tmp_path / "a.csv", [["Username", "Your full name", *HEADINGS[1:]], *rows])
    assert hw.mark(table, ["Li Wei", "bo"]).scores == {"Li Wei": (3, 3)}
    table = write(tmp_path / "a.csv", [["Username", "Who", *HEADINGS[1:]], *rows])
    with pytest.raises(ValueError, match="name_column="):
        hw.mark(table, ["Li Wei", "bo"])


def test_an_unfinished_attempt_does_not_hide_a_finished_one(tmp_path):
    hw, headings = week(), ["student", "Completed", *HEADINGS[1:]]
    finished = ["ann", "2 January 2027 9:10 AM", *by_hand(hw.root("ann"))]
    table = write(tmp_path / "a.csv", [headings, finished, ["ann", *"----"]])
    assert hw.mark(table).scores == {"ann": (3, 3)}
    table = write(tmp_path / "a.csv", [headings, finished, ["ann", "-", 1, 2, 3]])
    assert hw.mark(table).problems[0].startswith(f"{table}, line 2 and line 3 (ann)")
