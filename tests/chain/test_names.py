import pytest

import autograd_lite as ag
from autograd_lite import Value as V


@pytest.mark.parametrize(
    ("label", "text", "latex"),
    [
        ("w1", "w₁", "w_{1}"),
        ("z^{(1)}", "z⁽¹⁾", "z^{(1)}"),
        ("a^{[1]}", "a^[1]", "a^{[1]}"),
        ("a^{(l-1)}_j", "aⱼ⁽ˡ⁻¹⁾", "a_{j}^{(l-1)}"),
        ("W_Q", "W_Q", "W_{Q}"),
        ("W_{hy}", "W_{hy}", "W_{hy}"),
        ("net_{h1}", "netₕ₁", r"\text{net}_{h1}"),
        (r"\hat y", "ŷ", r"\hat{y}"),
        (r"\hat{y}_2", "ŷ₂", r"\hat{y}_{2}"),
        (r"\bar\theta", "θ̄", r"\bar{{\theta}}"),
        (r"\delta_1^{(2)}", "δ₁⁽²⁾", r"{\delta}_{1}^{(2)}"),
        (r"\sigma^2", "σ²", r"{\sigma}^{2}"),
    ],
)
def test_a_textbook_label_is_typeset_and_finds_its_node(label, text, latex):
    table = ag.table(V(3, label).sin(), wrt=label)
    assert table.rows[0][0] == text and f"${latex}$ &" in table.latex()


@pytest.mark.parametrize(
    "label",
    [
        "learning_rate",
        "x_1_2",
        r"\input{x}",
        r"\deltas",
        r"\hat yy",
        "x^",
        "x^2^3",
        r"x_{\ell}",
        "x_{}",
    ],
)
def test_any_other_label_stays_as_typed(label):
    table = ag.table(V(3, label).sin())
    assert table.rows[0][0] == label and "\n" + r"$\text{" in table.latex()


@pytest.mark.parametrize(
    ("label", "second"), [("z^{(1)}", "z₂⁽¹⁾"), (r"\delta_3^{(1)}", "δ₃,₂⁽¹⁾"), ("b_Q", "b_{Q,2}")]
)
def test_the_entries_of_a_group_take_its_indices(label, second):
    assert ag.table(ag.total(ag.group(label, [V(1), V(2)]))).rows[1][0] == second


def test_a_repeat_never_looks_like_a_users_superscript():
    table = ag.table(ag.total([V(1, "z"), V(2, "z"), V(3, "z^{(1)}")]))
    assert [row[0] for row in table.rows[:3]] == ["z⁽²⁾", "z⁽³⁾", "z⁽¹⁾"]
