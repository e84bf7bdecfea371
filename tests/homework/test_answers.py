import math

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests.graphs import three_neurons, two_paths
from tests.homework.classes import SPELLINGS


def check(x=2, **answers):
    return ag.check_answers(three_neurons(x)[0], **answers)


@pytest.mark.parametrize("answer", ["-4", "−4.0", "-8/2", " - 4 ", "-.4e1", "(-4)", -4, -4.0])
def test_right_answers_as_people_type_them(answer):
    assert check(grads={"w_{1,1}": answer}).ok


@pytest.mark.parametrize(
    ("answer", "ok"),
    [
        ("2.22", True),
        ("2.2233", True),
        ("2.2", True),
        ("2.3", False),
        ("2.20", True),  # three steps that are each 0.01 off
        ("2.200", False),
        ("2", False),
    ],
)
def test_the_tolerance_follows_the_digits(answer, ok):
    assert ag.check_answers(two_paths()[0], grads={"x": answer}).ok is ok


@pytest.mark.parametrize(
    ("x", "label", "answer", "words"),
    [
        (2, "w_{1,1}", "4", ["Likely cause: the sign"]),
        (2, "w_{1,1}", "-2", ["ambiguous", "½", "factor ∂z₁,₁/∂w₁,₁ = x₁ = 2 is left out"]),
        (2, "w_{1,1}", "7", ["unknown", "−1 · 2 · 1 · 2"]),
        (4, "w_{1,2}", "-2", ["ReLU at a₁,₂ is off"]),
        (4, "w_{1,2}", "0.001", ["ReLU at a₁,₂ is off"]),
        (4, "x1", "5", ["a gate is ignored"]),
    ],
)
def test_slips_are_named(x, label, answer, words):
    report = check(x, grads={label: answer})
    assert not report.ok
    assert all(word in str(report) for word in words), report


def test_a_missed_path_is_named():
    assert "1 of 2 paths" in str(ag.check_answers(two_paths()[0], grads={"x": "1.6829"}))


def test_values_come_first_then_the_pass_from_the_loss_back():
    report = check(
        grads={"w_{1,1}": "9", "ŷ": "9"},
        edges={("z_{1,1}", "w_{1,1}"): "9", ("ŷ", "a_{1,1}"): "9"},
        values={"J": "9", "z_{1,1}": "9"},
    )
    names = ["z₁,₁", "J", "∂J/∂ŷ", "the edge ∂ŷ/∂a₁,₁", "the edge ∂z₁,₁/∂w₁,₁", "∂J/∂w₁,₁"]
    assert [verdict.name for verdict in report.verdicts] == names
    assert "First wrong number: z₁,₁ is 1, not 9" in str(report)


def test_a_slip_that_is_carried_on_is_told_from_a_new_one():
    report = check(edges={("ŷ", "a_{1,1}"): "3"}, grads={"w_{1,1}": "-6", "w_{1,2}": "2"})
    assert [v.causes for v in report.verdicts[1:]] == [
        ["the sign is wrong"],
        ["an earlier mistake, carried on"],
    ]


def test_a_forward_slip_explains_all_that_follows_from_it():
    report = check(
        values={"ŷ": "3", "J": "1"}, grads={"ŷ": "-2", "w_{1,1}": "-8", "b_{1,1}": "4", "x1": ""}
    )
    text = str(report)
    assert (
        "ŷ is 3.5, not 3.\nLikely cause: the bias is forgotten: the term with b₂,₁ is left out."
        in text
    )
    assert "Wrong only as a result: J, ∂J/∂ŷ, ∂J/∂w₁,₁." in text
    assert "the sign is wrong, on top of an earlier mistake" in text
    assert "Left blank: ∂J/∂x₁." in text


def test_either_edge_of_a_square_is_right_and_so_is_their_sum():
    x = V(3, "x")
    verdicts = [ag.check_answers((x * x).named("q"), edges={("q", x): a}).ok for a in (3, 6, 9)]
    assert verdicts == [True, True, False]


def test_zero_is_right_for_a_zero_lost_in_rounding():
    assert ag.check_answers(V(math.pi, "x").cos(), grads={"x": "0"}).ok


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"grads": {"q": "1"}}, "No node"),
        ({"edges": {("ŷ", "J"): "1"}}, "No edge"),
        ({}, "nothing to check"),
    ],
)
def test_bad_input_is_named(answers, words):
    with pytest.raises(ValueError, match=words):
        check(**answers)


def test_one_of_two_unequal_edges_is_not_the_edge():
    x = V(2, "x")
    verdicts = [ag.check_answers((x**x).named("q"), edges={("q", x): a}).ok for a in ("4", "6.77")]
    assert verdicts == [False, True]


@pytest.mark.parametrize("answer", SPELLINGS)
def test_other_spellings(answer):
    assert ag.check_answers(V(1, "x") * -1.5, grads={"x": answer}).ok


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("idk", "cannot read 'idk'"),
        ("1/0", "write a number"),
        ("2(3)", "write a number"),
        ("2²", "write a number"),
        ("1,234", "thousands"),
        ("02-Jan", "date"),
        ("9" * 10_000, "too long"),
        ([1], "write a number"),
    ],
    ids=lambda x: str(x)[:12],
)
def test_an_unreadable_answer_loses_no_other(answer, words):
    report = check(values={"ŷ": answer, "J": "0.25"}, grads={"w_{1,1}": "4"})
    assert [verdict.ok for verdict in report.verdicts] == [False, True, False]
    assert words in report.unreadable["ŷ"]
    assert "Unreadable: ŷ" in str(report)
    assert "Likely cause: the sign" in str(report)


@pytest.mark.parametrize("blank", [None, "", "  ", math.nan, pd.NA, np.float32("nan")])
def test_blanks(blank):
    assert "Left blank: ŷ." in str(check(values={"ŷ": blank, "J": "0.25"}))


@pytest.mark.parametrize("answer", ["1,664.5", "1.664,5", "1\u202f664,5", "1 664.50"])
def test_thousands_set_apart(answer):
    x = V(2, "x")
    report = ag.check_answers((x * 1664.5).named("y"), {"y": "3,329"}, grads={x: answer})
    assert report.verdicts[1].ok
    assert bool(report.unreadable) is ("." in answer[-3:])  # else 3,329 is a decimal too


def test_answers_from_a_row_of_a_frame():
    assert check(grads=pd.Series({"w_{1,1}": -4.0, "b_{1,1}": -2.0})).ok


def test_the_opposite_number_is_a_sign_slip_but_its_rivals_are_named():
    assert "By chance this fits too: the factors are added" in str(check(grads={"w_{1,1}": "4"}))
