"""The playground's Python side, run here and not in a browser."""

import json
import math

import pytest

import autograd_lite as ag
from tests.graphs import svg_texts
from tests.playground.tab import build


@pytest.fixture
def ask():
    session = build.new_session()

    def ask(code, numbers=None, language="python", **options):
        request = {"language": language, "code": code, "numbers": numbers or {}, **options}
        return json.loads(session.answer(json.dumps(request)))

    return ask


def column(reply, name):
    return {leaf["key"]: leaf[name] for leaf in reply["leaves"]}


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("formula", "g1 = x²; g2 = sin(x)\nh = g1*g2"),
        ("formula", "x = 5\ng1 = x^2\nh = g1*sin(x)"),
        ("python", "x = ag.Value(1)\ng1 = x**2\nh = g1 * ag.sin(x)\nh.backward()"),
        ("python", "def f(x):\n g1 = x**2\n h = g1 * ag.sin(x)\n return h\nag.record(f)(1)"),
        ("python", "def f(x, n=2):\n g1 = x**2\n h = g1 * ag.sin(x)\n return h"),
        ("python", "x = Value(0)\nx.data = 7\ng1 = x*x\nh = g1 * x.sin()\nother = h + 1\nh"),
    ],
)
def test_unlabelled_code_runs_at_the_sliders_number(ask, language, code):
    reply = ask(code, {"x": 2}, language)
    assert reply["root"] == {"name": "h", "number": pytest.approx(4 * math.sin(2))}
    assert column(reply, "gradient") == {"x": pytest.approx(4 * math.sin(2) + 4 * math.cos(2))}
    assert {"1.9726", "∂h/∂g₁"} <= set(svg_texts(reply["picture"]))


def test_a_slider_takes_the_code_down_another_branch(ask):
    code = """
x = ag.Value(1)
if x < 0:
    a = ag.Value(10)
    x2 = x * a
else:
    x2 = x * x
b = ag.Value(3)
y = x2 * b
"""
    assert column(ask(code, {"x": 2, "b": 5}), "gradient") == {"x": 20, "b": 4}
    reply = ask(code, {"x": -2, "a": 7, "b": 5})
    assert column(reply, "gradient") == {"x": 35, "a": -10, "b": -14}
    assert column(reply, "start") == {"x": 1, "a": 10, "b": 3}
    assert column(ask(code, {"x": 2, "a": 7, "b": 5}), "number") == {"x": 2, "b": 5}


def test_weights_and_inputs_of_a_model_are_leaves_too(ask):
    code = "m = nn.MLP(1, [1, 1])\nm.set_parameters([2, 1, 3, 0])\nnn.squared_error(m(1), 4)"
    first = ask(code)
    assert [leaf["name"] for leaf in first["leaves"] if not leaf["parameter"]] == ["x₁", "y"]
    assert first["root"]["number"] == (3 * (2 + 1) - 4) ** 2
    x, _, w, *_ = column(first, "key")
    assert ask(code, {x: 2, w: 0.5})["root"]["number"] == (3 * (1 + 1) - 4) ** 2
    assert column(ask(code, {x: -1}), "gradient")[w] == 0  # the ReLU is off


def test_leaves_with_one_label_or_none_are_told_apart(ask):
    code = 'Value(2, "a") * Value(3, "a") * Value(5) * Value(7)'
    keys = list(column(ask(code), "key"))
    assert ask(code, {keys[1]: 1, keys[3]: 11})["root"]["number"] == 2 * 1 * 5 * 11


def test_unseeded_weights_hold_still(ask):
    code = "import numpy as np\nnn.MLP(2, [2, 1])([1, 2]) * Value(np.random.rand())"
    assert column(ask(code), "number") == column(ask(code), "number")


def test_a_slider_can_mend_a_domain_error(ask):
    for language, code in [("formula", "ln(x - 2)"), ("python", "x = Value(1)\nag.log(x - 2)")]:
        assert "log(-1.0) is undefined" in ask(code, {}, language)["error"]["message"]
        assert column(ask(code, {"x": 4}, language), "gradient") == {"x": 0.5}


def test_a_gradient_that_is_not_finite_is_null(ask):
    assert column(ask("sqrt(x)", {"x": 0}, "formula"), "gradient") == {"x": None}


@pytest.mark.parametrize(
    ("language", "code", "line", "words"),
    [
        ("formula", "a = x\n\nb = a;\nc = (b\n + 1) * 2x\nc", 4, "2*x"),
        ("formula", "a = x\nb = 1/(a - 1)\nb", 2, "undefined"),
        ("formula", " \n", None, "Write a formula"),
        ("python", "x = 1\ny = (2 +\n", 2, "SyntaxError"),
        ("python", "def f(x):\n    return ag.log(x)\nf(Value(-1))", 2, "log(-1.0)"),
        ("python", "x = Value(1)\nraise SystemExit(3)", 2, "SystemExit"),
        ("python", "import no_such_module", 1, "no_such_module"),
        ("python", "x = 2.0\ny = x * x", None, "ag.Value(2)"),
        ("python", "def f(x, n=2):\n    return [x][n]", 2, "argnums"),
        ("python", "x = Value(1)\nfor _ in range(2000):\n    x = x.sin()", None, "too big"),
        ("python", "", None, "no Value"),
    ],
)
def test_an_error_has_its_line(ask, language, code, line, words):
    error = ask(code, {}, language)["error"]
    assert error["line"] == line
    assert words in error["message"]


def test_output_is_kept_up_to_a_limit(ask):
    assert ask("print('before')\n1 / 0")["output"] == "before\n"
    output = ask("for i in range(999): print('line' * 99)\nValue(1)")["output"]
    assert len(output) < 21_000
    assert output.endswith("… and more")


def test_the_engine_is_left_as_it_was(ask):
    before = dict(vars(ag.Value))
    ask("x = Value(1)\n1 / 0", {"x": 2})
    assert dict(vars(ag.Value)) == before


def test_each_lesson_is_the_start_of_an_example_and_descends(ask):
    lessons = build.gallery()
    for lesson, source in zip(lessons, build.LESSONS, strict=False):
        example = (build.ROOT / "examples" / f"{source.example}.py").read_text("utf-8")
        assert all(line in example + source.last_line for line in lesson["code"].splitlines())
    for lesson in lessons:
        first = lesson["answers"]["wide"]
        moving = (leaf for leaf in first["leaves"] if leaf["parameter"])
        numbers = {x["key"]: x["number"] - lesson["rate"] * x["gradient"] for x in moving}
        after = ask(lesson["code"], numbers, lesson["language"])
        assert after["root"]["number"] < first["root"]["number"], lesson["title"]


def test_the_licences_name_the_versions_that_ship():
    notices = build.read("licences.txt").lower().replace("viz.js ", "viz ")
    for pin in (*build.NPM_PACKAGES[:-1], *build.WHEELS):
        assert pin.rpartition("/")[2].replace("@", " ").replace("==", " ") in notices
