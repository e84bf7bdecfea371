"""Random matrix programs: each equation that is printed is evaluated against the engine."""

import re

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.chain.formulas.matrices import ABSENT
from autograd_lite.chain.formulas.notation import Notation
from autograd_lite.chain.formulas.terms import Equation, evaluate
from autograd_lite.core.support.groups import group_of
from tests.matrix_programs import CLOSED, OTHERS, random_program
from tests.views.test_truth import DIGITS, Checker, in_latex, in_steps, in_table


def numbers(term):
    matrix = evaluate(term)
    entries = (matrix.entry(*at) for at in np.ndindex(matrix.shape))
    return np.ma.masked_invalid(
        np.reshape([np.nan if x is ABSENT else x for x in entries], matrix.shape)
    )


def equations_in(phrase):
    if isinstance(phrase, list):
        yield from (equation for part in phrase for equation in equations_in(part))
    elif isinstance(phrase, Equation):
        yield phrase


def check_trees(root):
    sections = ag.explain(root, detail="layer").blocks
    equations = [equation for section in sections for equation in section.equations]
    for step in ag.Stepper(root, detail="layer", forward=True):
        equations += (x for _, phrase in step.phrases() for x in equations_in(phrase))
    for equation in equations:
        *others, result = map(numbers, equation.sides)
        for side in others:
            assert side.shape == result.shape and np.ma.allclose(side, result, atol=1e-9)
            assert not (side.mask & ~result.mask).any()


def check_print(root):
    checker, view = Checker(root, "layer"), ag.explain(root, detail="layer", digits=DIGITS)
    checker.check_all([*in_table(view.markdown()), *in_latex(view.latex())])
    checker.check_all(in_steps(ag.Stepper(root, detail="layer", digits=DIGITS)))
    assert checker.checked > 5


@pytest.mark.parametrize("seed", range(40))
def test_named_matrices_keep_their_names_and_shapes_and_get_closed_forms(seed):
    root, groups = random_program(seed, CLOSED)
    root.backward()
    present = set(root.ancestry())
    expected = {
        name: np.array([[node.grad for node in row] for row in matrix])
        for name, matrix in groups.items()
        if matrix.flat[0] in present and group_of(matrix.flat[0]).label == name
    }
    check_trees(root)
    check_print(root)
    view = ag.explain(root, list(groups.values()), detail="layer")
    assert not re.findall(".*∂[^J]/∂.*", str(view))  # no Jacobian
    printed = {
        Notation().formula(equation.sides[0]): numbers(equation.sides[-1]).data
        for section in view.blocks
        if not isinstance(section, str)
        for equation in section.equations
    }
    for name, gradient in expected.items():
        np.testing.assert_allclose(printed[f"∂J/∂{name}"], gradient, atol=1e-12, strict=True)


@pytest.mark.parametrize("seed", range(40))
def test_any_program_has_true_equations(seed):
    root, _ = random_program(seed, CLOSED + 2 * OTHERS, named=0.7)
    check_trees(root)
    check_print(root)
