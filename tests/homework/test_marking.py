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
        ["name", "123: ŷ", "124: ∂ŷ/∂a₁,₁", "125: dJ/dw111"],
        ["1. Student number", "2. ŷ", "Q3 dyhat/da11", "Question 4) w111"],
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
        ([HEADINGS[1:], [1, 2, 3]], {}, "no column of students.*name_column="),
        ([["name", "What is ŷ?", *HEADINGS[2:]]], {}, "nearest is 'What is ŷ.*columns="),
        ([["ann", 1, 2, 3]], {}, "no line of headings.*columns="),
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
        ("the derivative's formula is given z in place of the activation a", 3),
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


def answers_of(student):
    return by_hand(week().root(student))


def form_export(heading):
    """As from Microsoft Forms, whose ID counts the responses. Student 3 tries twice."""
    order = [3, 1, 2, 10, 4, 9, 5, 8, 6, 7, 3]
    lines = [
        [i, f"10/{i + 5}/26 9:05:00", "anonymous", "", student, *answers_of(student)]
        for i, student in enumerate(order, 1)
    ]
    lines[0][-1] = 999
    return [["ID", "Completion time", "Email", "Name", heading, *HEADINGS[1:]], *lines]


@pytest.mark.parametrize("students", [range(1, 11), None])
def test_a_response_counter_is_not_the_student(students, mark):
    marks = mark(form_export("Student number"), students)
    assert marks.scores == {str(i): (3, 3) for i in range(1, 11)}
    assert marks.repeated == ["3"]


def test_columns_that_could_both_name_the_students_are_not_guessed_between(tmp_path):
    for heading in "Matrikel", "Number":
        table = write(tmp_path / "form.csv", form_export(heading))
        with pytest.raises(ValueError, match="name_column="):
            week().mark(table, range(1, 11))
        marks = week().mark(table, range(1, 11), name_column=heading)
        assert set(marks.scores.values()) == {(3, 3)}
    with pytest.raises(ValueError, match="one of the headings"):
        week().mark(table, name_column="Who")


@pytest.mark.parametrize(
    ("heading", "newer", "older"),
    [
        ("submitted", "2026-10-02 09:00:00 UTC", "2026-09-11 17:00:00 UTC"),
        ("downloaded", "2026-10-02T09:00:00.000Z", "2026-10-02T10:00:00+02:00"),
        ("Timestamp", "2026/10/02 1:05:03 PM GMT+1", "2026/10/02 11:05:03 AM GMT+1"),
        ("Completion time", "10/1/26 9:05", "9/30/26 9:05"),
        ("Zeitstempel", "01.10.2026 09:05:03", "02.09.2026 09:05:03"),
        ("Completed", "1 October 2026 9:05 AM", "9 September 2026 9:05 AM"),
        ("Timestamp", "46309.375", "46278.9"),
        ("attempt", "10", "9"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_attempt_is_marked(heading, newer, older, order, mark):
    attempts = [[newer, *rows()[0]], [older, "ann", 9, 9, 9]][::order]
    marks = mark([[heading, *HEADINGS], *attempts])
    assert (marks.scores, marks.repeated) == ({"ann": (3, 3)}, ["ann"])


@pytest.mark.parametrize("other", ["2/1/2026 9:00", ""])
def test_times_that_leave_the_order_open_are_reported(other, mark):
    ann, bo, _ = rows()
    attempts = [["1/2/2026 9:00", *ann], [other, "ann", 9, 9, 9], ["1/1/2026 9:00", *bo]]
    marks = mark([["Timestamp", *HEADINGS], *attempts])
    assert marks.scores == {"Bo Li": (3, 3)}
    assert "(ann): the times of these rows do not show which is newest" in str(marks)


@pytest.mark.parametrize(
    "columns",
    [
        ["Response 3", "Response 1", "Response 2"],
        {"ŷ": "Response 3", ("ŷ", "a_{1,1}"): "Response 1", "w_{1,1,1}": "Response 2"},
        {"∂J/∂w₁,₁,₁": "Response 2", "yhat": "Response 3", "∂ŷ/∂a₁,₁": "Response 1"},
    ],
)
def test_columns_names_the_headings_that_say_nothing(columns, tmp_path):
    lines = [[name, edge, gradient, value] for name, value, edge, gradient in rows()]
    headings = ["Username", "Response 1", "Response 2", "Response 3"]
    table = write(tmp_path / "a.csv", [headings, *lines])
    with pytest.raises(ValueError, match=r"Response 1.*columns="):
        week().mark(table, CLASS)
    assert week().mark(table, CLASS, columns=columns).scores == FULL
    for bad in ["Response 1"], {"J": "Response 1"}, ["Response 1"] * 3:
        with pytest.raises(ValueError, match="columns="):
            week().mark(table, CLASS, columns=bad)


def test_names_as_other_systems_spell_them(tmp_path):
    typed = {
        "José Núñez": ["Jose", "Nunez"],
        "O'Neil, Pat": ["Pat", "O’Neil"],
        "Anne-Marie Roy": ["Anne Marie", "ROY"],
        "Katherine Wu": ["Katharine", "Wu"],
    }
    lines = [[*parts, *answers_of(name)] for name, parts in typed.items()]
    for parts, option in (["First name", "Surname"], None), (["A", "B"], ["A", "B"]):
        table = write(tmp_path / "a.csv", [[*parts, *HEADINGS[1:]], *lines])
        marks = week().mark(table, typed, name_column=option)
        assert marks.scores == dict.fromkeys([*typed][:3], (3, 3))
        assert "Katharine Wu (nearest: Katherine Wu;" in str(marks)


def test_a_name_that_fits_two_students_is_given_to_neither(mark):
    marks = mark([HEADINGS, ["Rene", 1, 2, 3], ["rené", *answers_of("René")]], ["René", "Renè"])
    assert (marks.scores, marks.unknown) == ({"René": (3, 3)}, ["Rene"])


def test_a_row_with_no_right_answer_is_pointed_out(mark):
    marks = mark([HEADINGS, ["ann", *by_hand(week(seed=1).root("ann"))]])
    assert "perhaps for another sheet: ann." in str(marks)


def test_a_student_whose_numbers_have_changed_is_not_marked(tmp_path):
    week().save(tmp_path, range(7))
    key = read(tmp_path / "key.csv")
    table = write(tmp_path / "answers.csv", key)
    write(tmp_path / "key.csv", [*key[:-1], ["6", 1, 2, 3]])
    marks = week().mark(table)
    assert list(marks.scores) == list("012345")
    assert "(6): the problem no longer gives" in str(marks)
