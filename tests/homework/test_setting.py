import html
import json
import math
import random
import re
from pathlib import PureWindowsPath

import pytest
from pypdf import PdfReader

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.homework.classes import (
    ASKED,
    HEADINGS,
    Sigmoids,
    by_hand,
    read,
    three_neurons,
    week,
    write,
)

CLASS = [f"s{i:03}" for i in range(6)]


def givens(root):
    return [node.data for node in root.ancestry() if not node.op]


def texts(page):
    return [html.unescape(text) for text in re.findall(r"<text[^>]*>([^<]+)</text>", page)]


def printed_texts(page):
    """Each text on a PDF page, with its size in points."""
    found = []

    def note(text, outer, inner, font, size):
        found.append((text.strip(), size * math.hypot(*outer[:2]) * math.hypot(*inner[:2])))

    page.extract_text(visitor_text=note)
    return [(text, size) for text, size in found if text]


def test_the_draws_never_change():
    """Sheets that were handed out with one release are marked with the next."""
    homework = ag.Homework(lambda rng: V(rng.random(), "x") * 2, grads=["x"], seed=7)
    assert homework.root("S017").data == 2 * random.Random("7/0/s017").random()
    assert givens(week().root("s017")) == [0.4, 1.8, -0.6, -0.5, -2.0, 0.5, -1.8, -3.0, 4.0]


def test_each_student_and_seed_has_other_numbers():
    draws = [givens(week(seed=seed).root(name)) for name in CLASS for seed in (0, 1, "spring")]
    assert len(set(map(tuple, draws))) == len(draws)


def test_no_draw_has_a_zero_gradient_or_sits_on_a_kink():
    homework = week()
    for student in range(200):
        root = homework.root(student)
        assert abs(by_hand(root)[2]) > 0
        assert all(abs(ag.find(root, z).data) > 1e-6 for z in ("z_{1,1}", "z_{1,2}"))


@pytest.mark.parametrize(
    "kinked",
    [
        abs,
        ag.leaky_relu,
        ag.threshold,
        ag.sqrt,
        lambda t: ag.maximum(t, 0),
        lambda t: ag.where(t > 0, t, 2 * t),
        lambda t: ag.relu(t + 0.1 + 0.2 - 0.3),
        ag.log,
    ],
)
def test_every_kind_of_kink_is_skipped(kinked):
    def problem(rng):
        return (kinked(V(rng.choice([0, 0.5]), "t")) + V(1, "x")).named("J")

    homework = ag.Homework(problem, grads=["x"])
    assert {ag.find(homework.root(student), "t").data for student in range(12)} == {0.5}


def test_tiny_gradients_are_avoided_if_they_can_be():
    def scaled(*factors):
        homework = ag.Homework(lambda rng: V(1, "x") * rng.choice(factors), grads="x")
        return {homework.root(student).data for student in range(12)}

    assert scaled(1e-6, 0.5) == {0.5}
    assert scaled(1e-6, 0) == {1e-6}


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (lambda rng: V(-rng.random(), "x").relu(), r"No good draw.*∂out/∂x was 0"),
        (lambda rng: V(0, "t").relu().named("a") + V(1, "x"), "No good draw.*a sat on a kink"),
        (lambda rng: V(-1, "x").log(), "No good draw.*raised ValueError"),
        (lambda rng: V(random.random(), "x") ** 2, "Take every random number from rng"),
        (lambda rng: nn.MLP(1, [1])(V(1, "x")), "seed=rng"),
    ],
)
def test_a_hopeless_problem_is_refused_and_nothing_is_written(problem, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        ag.Homework(problem, grads=["x"]).save(tmp_path / "week", CLASS)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({}, "Nothing is asked"),
        ({"grads": ["w"]}, "No node"),
        ({"values": ["x"]}, "x is given"),
        ({"grads": ["x", "x"]}, "twice"),
        ({"grads": [V(1)]}, "by its label"),
        ({"edges": ("q", "x")}, "list of pairs"),
        ({"grads": ["x"], "digits": 0}, "digits is a whole number"),
    ],
)
def test_bad_questions_are_named(asked, words):
    def problem(rng):
        x = V(2, "x")
        return (x * x).named("q")

    with pytest.raises((TypeError, ValueError), match=words):
        ag.Homework(problem, **asked)


@pytest.mark.parametrize(
    ("students", "words"),
    [("class.csv", "list of names"), ([], "empty"), (["a", " a"], "twice"), ([math.nan], "a name")],
)
def test_bad_class_lists_are_named(students, words, tmp_path):
    with pytest.raises((TypeError, ValueError), match=words):
        week().save(tmp_path, students)


def test_what_is_saved(tmp_path):
    homework = week()
    homework.save(tmp_path, CLASS)
    assert read(tmp_path / "answers.csv") == [HEADINGS, *([name, "", "", ""] for name in CLASS)]
    headings, *key = read(tmp_path / "key.csv")
    assert headings == HEADINGS
    pages = PdfReader(tmp_path / "sheets.pdf").pages
    for name, row, page in zip(CLASS, key, pages, strict=True):
        root = homework.root(name)
        assert [row[0], *map(float, row[1:])] == [name, *map(pytest.approx, by_hand(root))]
        assert sorted(map(round, page.mediabox[2:])) == [595, 842]
        assert page.extract_text().split("\n")[:2] == ["Week 2", name]

        numbers = sorted(f"{x:g}".replace("-", "−") for x in givens(root))
        on_screen = texts((tmp_path / "sheets" / f"{name}.html").read_text("utf-8"))
        for shown in on_screen, [text for text, _ in printed_texts(page)]:
            assert sorted(t for t in shown if re.fullmatch(r"−?[0-9.]+", t)) == numbers


def test_a_graded_page_depends_on_nothing_but_the_given_numbers(tmp_path):
    """So neither a number, nor a line's weight, nor a box's width can give an answer away."""

    def problem(rng):  # the given numbers are equally wide, and the second neuron may be off
        model = nn.MLP(1, [2, 1])
        model.set_parameters([sign * rng.randint(2, 9) for sign in (1, 1, 1, -1, 1, 1, 1)])
        return nn.squared_error(model(1), 4).named("J")

    homework, pages = ag.Homework(problem, **ASKED), set()
    for name in CLASS:
        homework.save(tmp_path, [name])
        page = (tmp_path / "sheets" / f"{name}.html").read_text("utf-8").replace(name, "")
        pages.add(re.sub(r'(>|= )−?[0-9]<|"storageKey":"[^"]*"', "", page))
    assert {ag.find(homework.root(name), "a_{1,2}").data > 0 for name in CLASS} == {True, False}
    assert len(pages) == 1


def test_only_a_practice_page_holds_the_answers(tmp_path):
    for practice in False, True:
        Sigmoids(practice=practice).homework.save(tmp_path, ["ann"])
        page = (tmp_path / "sheets/ann.html").read_text("utf-8")
        numbers = [float(x) for x in re.findall(r"-?[0-9]+\.[0-9]{4,}", page)]
        for answer in read(tmp_path / "key.csv")[1][1:]:
            assert any(abs(x - float(answer)) < 0.01 for x in numbers) is practice


def test_practice_has_other_numbers_and_says_so(tmp_path):
    homework = ag.Homework(lambda rng: V(rng.randint(2, 4), "x") ** 2, grads=["x"])
    keys = []
    for practice in False, True:
        homework.save(tmp_path, CLASS, practice=practice)
        keys.append(read(tmp_path / "key.csv")[1:])
        page = (tmp_path / "sheets/s000.html").read_text("utf-8")
        printed = PdfReader(tmp_path / "sheets.pdf").pages[0].extract_text()
        assert ("<h1>Practice" in page) == ("Practice" in printed) == practice
        assert set(homework.mark(tmp_path / "key.csv").scores.values()) == {(1, 1)}
    assert all(graded != practised for graded, practised in zip(*keys, strict=True))


def test_a_sheet_states_its_digits_and_defines_the_sigmoid(tmp_path):
    Sigmoids(digits=5).homework.save(tmp_path, ["ann"])
    printed = PdfReader(tmp_path / "sheets.pdf").pages[0].extract_text()
    for text in printed, (tmp_path / "sheets/ann.html").read_text("utf-8"):
        assert "5 decimal places, or 5 significant digits" in text
        assert "σ(z) = 1/(1 + exp(−z))" in text


def test_a_name_with_no_font_is_reported_and_its_page_can_be_told_apart(tmp_path):
    name = "\U00016fe3\U0001e7e0"  # letters that hardly any font has
    with pytest.warns(UserWarning, match=f"no font for {name}.*Noto Sans"):
        week().save(tmp_path, ["José", name])
    first, second = (page.extract_text() for page in PdfReader(tmp_path / "sheets.pdf").pages)
    assert "José" in first
    assert "Student 2 of 2" in second


def test_sheet_codes_never_change_and_tell_homework_apart(tmp_path):
    def code(homework):
        homework.save(tmp_path, ["ann"])
        return json.loads((tmp_path / "homework.json").read_text())["code"]

    assert code(week()) == code(week(title="Reissued")) == "tbhmehbr"
    others = [week(seed=1), week(practice=True), ag.Homework(three_neurons, grads=ASKED["grads"])]
    assert len({"tbhmehbr", *map(code, others)}) == 4


def test_downloaded_rows_keep_their_key(tmp_path):
    week().save(tmp_path, CLASS)
    (tmp_path / "rows").mkdir()
    write(tmp_path / "rows/s001.csv", [HEADINGS, ["s001", 1, 2, 3]])
    key = (tmp_path / "key.csv").read_bytes()
    for other in week(seed=1), week(practice=True):
        with pytest.raises(FileExistsError, match=r"s001\.csv.*another folder"):
            other.save(tmp_path, CLASS)
    assert (tmp_path / "key.csv").read_bytes() == key


def test_graphs_may_differ_in_shape_and_share_a_model(tmp_path):
    w = V(0, "w")

    def problem(rng):
        w.data = rng.randint(1, 9) / 10
        return rng.choice([ag.sin, ag.tanh])(w * rng.randint(2, 3)).named("J")

    homework = ag.Homework(problem, grads=["w"])
    homework.save(tmp_path, CLASS)
    for name in CLASS:
        root = homework.root(name)
        shown = " ".join(texts((tmp_path / "sheets" / f"{name}.html").read_text("utf-8")))
        assert f"{root.op}({root.inputs[0].inputs[1]:g}w)" in shown
        assert f"value {w.data:g}" in shown
    assert set(homework.mark(tmp_path / "key.csv").scores.values()) == {(1, 1)}


def network(*sizes):
    def problem(rng):
        model = nn.MLP(sizes[0], sizes[1:], "tanh", seed=rng)
        return nn.squared_error(model([1] * sizes[0]), [1] * sizes[-1]).named("J")

    return ag.Homework(problem, values=["a_{1,1}"], grads=["w_{1,1,1}"])


@pytest.mark.parametrize("sizes", [(2, 2, 2), (3, 3, 2, 1), (3, 4, 4, 1)])
def test_printed_networks_can_be_read_and_have_every_number(sizes, tmp_path):
    homework = network(*sizes)
    homework.save(tmp_path, ["ann"])
    (page,) = PdfReader(tmp_path / "sheets.pdf").pages
    numbers = [(t, size) for t, size in printed_texts(page) if re.fullmatch(r"−?[0-9.]+", t)]
    assert min(size for _, size in numbers) >= 6.5
    shown = sorted(float(text.replace("−", "-")) for text, _ in numbers)
    assert shown == pytest.approx(sorted(givens(homework.root("ann"))), abs=5.1e-5)


def test_a_network_too_large_for_the_paper_is_refused(tmp_path):
    with pytest.raises(ValueError, match="too large for a sheet"):
        network(8, 12, 12, 2).save(tmp_path, ["ann"])


def test_the_two_edges_of_a_square_share_one_blank(tmp_path):
    def problem(rng):
        x = V(3, "x")
        return ((x * x).named("q") + 1).named("J")

    ag.Homework(problem, edges=[("q", "x")]).save(tmp_path, ["ann"])
    assert read(tmp_path / "key.csv") == [["student", "∂q/∂x"], ["ann", "6.0"]]
    shown = texts((tmp_path / "sheets/ann.html").read_text("utf-8"))
    assert "∂q/∂x" in shown
    assert not any("input" in text for text in shown)


def test_the_blank_of_an_input_says_what_it_asks(tmp_path):
    def problem(rng):
        return nn.squared_error(nn.MLP(3, [4, 3, 1], "tanh", seed=rng)([1, 2, 3]), 1).named("J")

    ag.Homework(problem, grads=["x_2"]).save(tmp_path, ["ann"])
    assert "∂J/∂x₂ =" in map(str.strip, texts((tmp_path / "sheets/ann.html").read_text("utf-8")))


def test_a_formula_that_would_lose_its_numbers_is_refused(tmp_path):
    def problem(rng):
        return ag.dot([V(1, f"w{i}") for i in range(14)], range(2, 16)).named("z") ** 2

    with pytest.raises(ValueError, match="Make those numbers Values"):
        ag.Homework(problem, ["z"]).save(tmp_path, ["ann"])


@pytest.mark.filterwarnings("ignore:This machine has no font")
def test_names_stay_text(tmp_path):
    names = ["../../evil", "a/b", "a_b", "A_B", "C:\\x", "..", "CON", "nul.txt", "-rf", "é" * 200]
    names += ["=1+1", "'=2", "@x", "+1", 'O"Neil, Pat', "</script><b>", "Łukasz 李", "$title (\\"]
    names += ["Ł <b>&amp;\\N]"]
    homework = week(title="<i>$x</i> — ü")
    homework.save(tmp_path / "a/week", names)
    sheets = list(tmp_path.rglob("*.html"))
    assert {sheet.parent for sheet in sheets} == {tmp_path / "a/week/sheets"}
    assert len({sheet.name.casefold() for sheet in sheets}) == len(names)
    for sheet in sheets:
        assert PureWindowsPath(sheet.name).name == sheet.name
        assert not re.match(r"[-.]|(con|nul)\.", sheet.name, re.IGNORECASE)
        assert not re.search("<[bi]>", sheet.read_text("utf-8"))
    pages = PdfReader(tmp_path / "a/week/sheets.pdf").pages
    assert "$title (\\" in pages[-2].extract_text()
    assert names[-1] in pages[-1].extract_text()
    assert "Łukasz" in pages[-3].extract_text()

    marks = homework.mark(tmp_path / "a/week/key.csv")
    assert marks.scores == dict.fromkeys(names, (3, 3))
    marks.save(tmp_path / "a/week/marks.csv")
    for table in tmp_path.rglob("*.csv"):
        assert not any(row[0].startswith(tuple("=+-@")) for row in read(table))


@pytest.mark.parametrize("dialect", [{}, {"delimiter": ";"}, {"encoding": "utf-16"}])
def test_a_table_with_answers_is_never_overwritten(dialect, tmp_path):
    week().save(tmp_path, CLASS)
    table = write(tmp_path / "answers.csv", [HEADINGS, ["s001", "", "2", ""]], **dialect)
    before = table.read_bytes()

    week().save(tmp_path, ["late"])
    assert [row[0] for row in read(tmp_path / "key.csv")[1:]] == [*CLASS, "late"]
    key = (tmp_path / "key.csv").read_bytes()
    with pytest.raises(FileExistsError, match="another folder"):
        week(seed=1).save(tmp_path, CLASS)
    with pytest.raises(FileExistsError, match="another file name"):
        week().mark(tmp_path / "key.csv").save(table)
    assert (table.read_bytes(), (tmp_path / "key.csv").read_bytes()) == (before, key)


def test_a_blank_table_is_replaced(tmp_path):
    week().save(tmp_path, CLASS)
    ag.Homework(three_neurons, grads=ASKED["grads"]).save(tmp_path, ["ann"])
    assert read(tmp_path / "answers.csv") == [["student", "∂J/∂w₁,₁,₁"], ["ann", ""]]
