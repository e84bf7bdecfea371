import io
import math
import os
import random
import subprocess
import sys

import pytest

from autograd_lite.cli.command import main
from autograd_lite.cli.formulas import build
from autograd_lite.core.operations.operation import PUBLIC
from tests.graphs import svg_texts

TWO_PATHS = "g1 = x^2; g2 = sin(x); h = g1*g2"


@pytest.fixture
def run(capsys):
    def run(*words):
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_the_value_the_explanation_and_the_picture(run, tmp_path):
    status, out, _ = run(TWO_PATHS, "x=1", "-o", str(tmp_path / "h.svg"))
    assert status == 0
    assert out.startswith("h = 0.841470984808\n")
    assert "∂h/∂x = 1.6829 + 0.5403 = 2.2232" in out
    assert "2.2232" in svg_texts((tmp_path / "h.svg").read_text("utf-8"))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("2*x^2", 18),
        ("-x^2", -9),
        ("2^x^2", 512),
        ("x^-1", 1 / 3),
        (" − x² × 2 · ln( x )\u00a0", -18 * math.log(3)),
        ("x⁻² + x¹⁰", 1 / 9 + 3**10),
        ("f(x) = √x/e^{x};", math.sqrt(3) / math.exp(3)),
        ("Sin(pi*x/2) + π", math.pi - 1),
        ("lambda = 007 + x\nℓ = lambda*1e-1", 1),
        ("w₁ = 2; max(w1, x)", 3),
        ("+".join("x" * 400), 1200),
        ("n = 3; xⁿ⁻¹", 9),
        ("1/(1+e⁻ˣ)", 1 / (1 + math.exp(-3))),
        ("2²ˣ⁺¹", 128),
        ("x^2\n- 3*x\n+ 1", 1),
        ("y = x^2 -\n 2*x", 3),
        ("y = x^2\n-y", -9),
        ("y = (x\n+ 1)\n* 2\nz = y/4", 2),
        ("-x % 2 + 7//x + mod(x, 2)", 4),
        ("⌊x/2⌋ + ⌈x/2⌉ + round(x/7, 1) + round(x/2)", 5.4),
        ("∛(9*x) + log₂(x + 1)", 5),
        ("max(1, x, 2) + min(x, 1) + clip(x,0,1)", 5),
        ("lgamma(x) + hypot(x, 4) + arsinh(x)", math.log(2) + 5 + math.asinh(3)),
        ("floor = 2; sign = -1; floor*sign*x", -6),
    ],
)
def test_formulas_as_people_type_them(formula, value):
    assert build(formula, "x=3")[0].data == pytest.approx(value)


@pytest.mark.parametrize(
    "words",
    [
        ("-x*y", "x=2", "y=-3"),
        ("-x*y", "x", "=", "4/2,", "y=−3"),
        ("--wrt", "x", "-x*y", "x=2,y=-3"),
    ],
)
def test_inputs_as_people_type_them(run, words):
    assert run(*words)[1].startswith("out = 6\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["2x", "x=1"], "2*x"),
        (["sin x", "x=1"], "sin(x)"),
        (["1,5*x", "x=1"], "comma"),
        (["x", "x=1,5"], "comma"),
        (["foo(x)", "x=1"], "Unknown function foo"),
        (["x*y", "x=1"], "y=1"),
        (["ln(x)", "x=0"], "log(0.0)"),
        (["x", "x=1", "x=2"], "twice"),
        (["x", "+", "y", "x=1"], "quotes"),
        (["x", "x=1", "--wrt", "q"], "--wrt q"),
        (["x", "x=1", "-o", "h.txt"], ".html"),
        (["x", "x=1", "-o", "no/such/h.svg"], "folder"),
        (["x.real", "x=1"], "'.'"),
        (["y = x^2\n- 3*x", "x=2"], "Join the two lines"),
        (["cos^-1(x)", "x=0.5"], "acos(x)"),
        (["tanh⁻¹(x)", "x=0.5"], "atanh(x)"),
        (["sin²(x)", "x=1"], "sin(x)^2"),
        (["e⁻ˣ²", "x=1"], "e^(-x^2)"),
        (["x¹ᐟ²", "x=4"], "x^(1/2)"),
        (["x*5% + 1", "x=2"], "0.05"),
        (["max(1,5, x)", "x=2"], "decimals with a point"),
        (["round(x, x)", "x=2"], "whole number"),
        (["x", "x=1", "--digits", "40"], "0 to 17"),
        (["(" * 51 + "x" + ")" * 51, "x=1"], "50 deep"),
        (["x+" * 600 + "x", "x=1"], "1000"),
        (["x" * 10_001], "10000"),
        ([], "formula"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(run, words, cause):
    status, out, err = run(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_fuzzed_text_gives_a_result_or_one_line(run):
    rng = random.Random(0)
    pieces = [
        *"xxxy+-*/^()(),;=.2 0²√−π{_%⌊ˣ\0\n\\'٣",
        "sin(",
        "max(",
        "1e308",
        "a=",
        "**",
        "if",
        "\udcff",
    ]
    statuses = set()
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        status, _, err = run(text, "x=2", "y=0")
        assert (status, err.count("\n")) in [(0, 0), (2, 1)], text
        statuses.add(status)
    assert statuses == {0, 2}


def test_fuzzed_formulas_mean_what_they_do_in_python():
    rng = random.Random(0)
    for _ in range(300):
        terms = [rng.choice(["x", "-x", "1.5", "(x+1)", "x^2", "2^-x"]) for _ in range(4)]
        text = "".join(term + rng.choice("+-*/") for term in terms) + "x"
        assert build(text, "x=0.7")[0].data == eval(text.replace("^", "**"), {"x": 0.7})


def test_stepping_goes_forwards_and_back(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n\nb\nq\n"))
    out = run(TWO_PATHS, "x=1", "--step")[1]
    assert out.index("Step 1 of 4") < out.index("Step 2 of 4") < out.index("Undid step 2")
    assert "Step 3" not in out


def test_an_input_typed_at_the_prompt_starts_again(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\nx=2\nz=1\nx=oops\nwhat\n\nq\n"))
    out = run("y = x^3", "x=1", "--step")[1]
    before, after = out.split("y = 8\n")
    assert "∂y/∂x = 3x² = 3" in before
    assert "z is not an input" in after and "Cannot read x=" in after and "'what' is none" in after
    assert "Step 1 of 1" in after and "∂y/∂x = 3x² = 12" in after
    assert after.endswith("= 12\n")  # the closing explanation is at 2 as well


def test_the_forward_pass_and_the_trace_table(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("r\n"))
    out = run(TWO_PATHS, "x=1", "--forward", "--table", "--wrt", "x")[1]
    assert out.index("Step 3 of 7: forward to h") < out.index("Step 4 of 7: from h back to g₁")
    assert [line.split()[-1] for line in out.splitlines()[-4:]] == ["1", "2", "0.5403", "2.2232"]


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_operation_can_be_typed(name):
    op = PUBLIC[name]
    numbers = [1.25 if name == "acosh" else 0.75, 0.5, 2.0][: op.arity]
    assert build(f"{name}({', '.join(map(str, numbers))})*x", "x=1")[0].data == op(*numbers)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_stream_loses_no_sign(encoding):
    command = [sys.executable, "-m", "autograd_lite", "h = -x^12", "x=1"]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    out = subprocess.check_output(command, env=environment).decode(encoding)
    assert "dh/dx = -12x^11" in out
