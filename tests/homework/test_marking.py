import os

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests.homework.classes import HEADINGS, Sigmoids, by_hand, read, week, write

CLASS = ["ann", "Bo Li", "007"]
FULL = dict.fromkeys(CLASS, (3, 3))


def rows():
    return [[name, *map(str, by_hand(week().root(name)))] for name in CLASS]


@pytest.fixture
def mark(tmp_path):
    def marked(table, students=CLASS, **dialect):
        return week().mark(write(tmp_path / "answers.csv", table, **dialect), students)

    return marked


def with_commas(table):
    return [[cell.replace(".", ",") for cell in row] for row in table]


@pytest.mark.parametrize(
    ("change", "dialect"),
    [
        (lambda t: t, {"encoding": "utf-8-sig", "lineterminator": "\r"}),
        (lambda t: t, {"delimiter": "\t"}),
        (with_commas, {"delimiter": ";"}),
        (with_commas, {}),
        (lambda t: [["sep=;"], *t], {"delimiter": ";"}),
        (lambda t: [[f" {cell.upper()}\xa0" for cell in row] for row in t], {}),
        (lambda t: [["Week 2; marks, so far", ""], [], ["ŷ", "is the prediction"], *t], {}),
        (lambda t: [line for row in t for line in (row, [], ["", "", "", ""])], {}),
        (lambda t: [["Timestamp", "Name", *t[0]], *(["1/2", 'a\n"b', *r] for r in t[1:])], {}),
        (lambda t: [row[::-1] for row in t], {}),
        (lambda t: [[*row, "", ""] for row in t], {}),
        (lambda t: [t[0], t[1], ["\ufeffstudent", *t[0][1:]], *t[2:]], {}),
        (lambda t: [[row[0].replace("007", "7"), *row[1:]] for row in t], {}),
    ],
)
def test_tables_as_people_save_them(change, dialect, mark):
    marks = mark(change([HEADINGS, *rows()]), **dialect)
    assert marks.scores == FULL
    assert marks.problems + marks.unknown + marks.missing + marks.repeated == []


@pytest.mark.parametrize(
    "headings",
    [
        ["Name", "yhat", "dyhat/da11", "w111"],
        ["Student ID", "y_hat", "dŷ/da_{1,1}", "dJ/dw_{1,1,1}"],
        ["Who are you?", "\\hat{y}", "a11 -> yhat", "grad w_1_1_1"],
        ["", "ŷ (3 places)", "edge dy^/da11", "dL/dw111"],
    ],
)
@pytest.mark.parametrize("students", [CLASS, None])
def test_headings_as_people_type_them(headings, students, mark):
    assert mark([headings, *rows()], students).scores == FULL


def test_a_bare_name_is_the_value_where_both_are_asked(tmp_path):
    def problem(rng):
        return (3 * (V(2, "θ") * V(5, "Θ")).named("z")).named("J")

    table = write(tmp_path / "a.csv", [["id", "grad z", "z", "dJ/dtheta"], ["a", 3, 10, 15]])
    assert ag.Homework(problem, ["z"], grads=["z", "θ"]).mark(table).scores == {"a": (3, 3)}
    with pytest.raises(ValueError, match="not clear which column"):
        ag.Homework(problem, grads=["θ", "Θ"]).mark(table)


@pytest.mark.parametrize(
    ("table", "dialect", "words"),
    [
        ([HEADINGS[:3], ["ann", 1, 2]], {}, "no column for ∂J/∂w₁,₁,₁"),
        ([[*HEADINGS, "ŷ"], ["ann", 1, 2, 3, 4]], {}, "not clear which column is ŷ"),
        ([HEADINGS[1:], [1, 2, 3]], {}, "no column of students"),
        ([["ann", 1, 2, 3]], {}, "no line of headings"),
        ([], {}, "no line of headings"),
        ([HEADINGS], {"encoding": "utf-16"}, "CSV UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(table, dialect, words, mark):
    with pytest.raises(ValueError, match=words):
        mark(table, **dialect)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('ann,"1.5,2,3', "quotes"),
        ("ann,1,5,2,3", "decimal comma"),
        (",1,2,3", "names no student"),
        ("ann," + "9" * 200_000, "field limit"),
    ],
    ids=lambda x: x[:12],
)
def test_one_bad_row_loses_no_other(line, words, tmp_path):
    table = write(tmp_path / "answers.csv", [HEADINGS, ["BAD"], *with_commas(rows()[1:])])
    table.write_text(table.read_text("utf-8").replace("BAD", line), "utf-8")
    marks = week().mark(table, CLASS)
    assert marks.scores == {"Bo Li": (3, 3), "007": (3, 3)}
    (problem,) = marks.problems
    assert "line 2" in problem
    assert words in problem


def test_two_stray_quotes_do_not_swallow_the_rows_between(tmp_path):
    lines = [";".join(HEADINGS), 'ann;"1;2;3', ";".join(rows()[1]), 'eve;1";2;3']
    (tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    marks = week().mark(tmp_path / "a.csv", CLASS)
    assert (marks.scores, marks.unknown, len(marks.problems)) == ({"Bo Li": (3, 3)}, ["eve"], 1)


def test_blank_and_unreadable_cells(mark):
    ann, bo, _ = rows()
    marks = mark([HEADINGS, ["ann", "=HYPERLINK(1)", "", ann[3]], bo[:2], ["007"]])
    assert marks.scores == {"ann": (1, 3), "Bo Li": (1, 3), "007": (0, 3)}
    assert marks.missing == ["007"]
    assert "With unreadable answers: ann." in str(marks)


def test_an_accountants_negative_is_not_read_as_positive(mark):
    marks = mark([HEADINGS, ["ann", "(1.65)", "(-1.65)", "'(1.65)"]])
    assert list(marks.reports["ann"].unreadable) == ["ŷ"]


def test_feedback_quotes_an_answer_without_its_apostrophe(mark):
    assert "not 1/7." in str(mark([HEADINGS, ["ann", "'1/7"]]).reports["ann"])


def test_unknown_repeated_and_missing_students(mark, tmp_path):
    ann, bo, _ = rows()
    marks = mark([HEADINGS, ["ann", 9, 9, 9], ["=eve", 1, 2, 3], bo, ["ANN", *ann[1:]], ["ann"]])
    assert (marks.unknown, marks.repeated, marks.missing) == (["=eve"], ["ann"], ["007"])
    assert marks.scores == {"ann": (3, 3), "Bo Li": (3, 3)}
    assert marks.scores["bo li"] == (3, 3)
    assert all(name in str(marks) for name in ("=eve", "ann", "007"))

    for _ in "twice":
        marks.save(tmp_path / "marks.csv")
    saved = read(tmp_path / "marks.csv")
    assert [row[:3] for row in saved[1:]] == [
        ["ann", "3", "3"],
        ["Bo Li", "3", "3"],
        ["007", "", ""],
        ["'=eve", "", ""],
    ]
    assert "line 5" in saved[1][5]


def test_the_class_is_known_on_another_day(tmp_path):
    week().save(tmp_path, CLASS)
    table = write(tmp_path / "answers.csv", [HEADINGS, *rows()[1:]])
    assert week().mark(table).missing == ["ann"]
    assert week().mark(tmp_path).missing == ["ann"]
    assert week().mark(tmp_path).problems == []
    with pytest.raises(ValueError, match="would be marked wrongly"):
        week(seed=1).mark(table)


def test_a_folder_of_rows(tmp_path):
    (tmp_path / "sub").mkdir()
    ann, bo, bond = rows()
    write(tmp_path / "ann (1).csv", [HEADINGS, ann])
    os.utime(write(tmp_path / "ann.csv", [HEADINGS, ["ann", 9, 9, 9]]), (1, 1))
    write(tmp_path / "sub/BO.CSV", [HEADINGS, bo], delimiter=";")
    write(tmp_path / "week1.csv", [["student", "h"], bond[:2]])
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff")
    (tmp_path / "._ann.csv").write_bytes(b"\xff")
    marks = week().mark(tmp_path, CLASS)
    assert marks.scores == {"ann": (3, 3), "Bo Li": (3, 3)}
    assert (marks.repeated, marks.missing, len(marks.problems)) == (["ann"], ["007"], 2)


def test_following_through_earns_credit_unless_all_is_zero(tmp_path):
    def problem(rng):
        return ((V(3, "w") * V(2, "x")).named("z") ** 2).named("J")

    table = [["student", "z", "J", "w"], ["slip", 5, 25, 20], ["zero", 0, 0, 0], ["any", 5, 7, 1]]
    marks = ag.Homework(problem, ["z", "J"], grads=["w"]).mark(write(tmp_path / "a.csv", table))
    assert set(marks.scores.values()) == {(0, 3)}
    assert marks.credit == {"slip": 2, "zero": 0, "any": 0}


def test_the_commonest_slips(tmp_path):
    week3 = Sigmoids()
    slips = ["z(1 − z)"] * 3 + ["missed path"] * 2 + [None] * 3
    table = [[i, *week3.answers(i, slip)] for i, slip in enumerate(slips)]
    headings = ["student", *week3.values, *(f"dJ/d{label}" for label in week3.grads)]
    marks = week3.homework.mark(write(tmp_path / "a.csv", [headings, *table]))
    assert marks.slips == [
        ("the slope's formula is given z in place of the activation a", 3),
        ("a path is missing", 2),
    ]
    assert marks.scores[7] == (6, 6)
    assert "z(1 − z)" in str(marks.reports[0])


def test_exact_work_from_the_rounded_numbers_on_a_sheet_is_right(tmp_path):
    def problem(rng):
        return ((V(rng.uniform(2, 3), "w") * 40).sin()).named("J")

    homework, table = ag.Homework(problem, ["J"]), [["student", "J"]]
    for student in range(20):
        shown = round(ag.find(homework.root(student), "w").data, 4)
        table.append([student, f"{ag.sin(40 * shown):.7f}"])
    assert set(homework.mark(write(tmp_path / "a.csv", table)).scores.values()) == {(1, 1)}
