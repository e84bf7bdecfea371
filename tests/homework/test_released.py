"""Folders and downloads that the release 3b5640f wrote. In each, ann has her last sign wrong."""

import html
import re
import shutil
from pathlib import Path

import pytest

import autograd_lite as ag
from tests.homework.classes import ASKED, read, write
from tests.homework.released_problems import SET, relu

RELEASED = Path(__file__).parent / "released"


def scores(name):
    asked = len(read(RELEASED / name / "key.csv")[0]) - 1
    return {"ann": (asked - 1, asked), "José Núñez": (asked, asked), "O'Neil, Pat": (asked, asked)}


@pytest.mark.filterwarnings("ignore:At 4 digits, the ranges")
@pytest.mark.parametrize("name", SET)
def test_students_keep_their_numbers(name, tmp_path):
    old = read(RELEASED / name / "key.csv")
    SET[name].save(tmp_path, [row[0] for row in old[1:]])
    assert read(tmp_path / "key.csv") == old


def test_the_numbers_are_those_on_the_old_page():
    page = html.unescape((RELEASED / "relu/sheets/ann.html").read_text("utf-8"))
    shown = [float(x.replace("−", "-")) for x in re.findall(r"<li>\S+ = (−?[0-9.]+)</li>", page)]
    assert shown == [node.data for node in SET["relu"].root("ann").ancestry() if not node.op]


@pytest.mark.parametrize("name", SET)
@pytest.mark.parametrize("place", ["rows", "."])
def test_old_downloads_are_marked_at_three_places(name, place):
    marks = SET[name].mark(RELEASED / name / place)
    assert {s: x for s, x in marks.scores.items() if s not in marks.missing} == scores(name)
    assert (marks.missing, marks.problems) == (["007", "Bo Li", "cy"], [])
    assert "Marked at the 3 digits" in str(marks)


def test_old_downloads_away_from_their_folder(tmp_path):
    shutil.copy(RELEASED / "sigmoids/rows/Homework ann.csv", tmp_path)
    marks = SET["sigmoids"].mark(tmp_path, ["ann"])
    assert marks.scores == {"ann": (3, 4)}
    assert "Marked at the 3 digits" in str(marks)


def test_three_places_are_too_few_for_a_new_folder_but_not_for_an_old_one_saved_again(tmp_path):
    homework, old, new = SET["sigmoids"], tmp_path / "old", tmp_path / "new"
    shutil.copytree(RELEASED / "sigmoids", old)
    homework.save(old, ["late"])
    assert "at least 3 decimal places" in (old / "sheets/late.html").read_text("utf-8")
    assert homework.mark(old / "rows").scores == scores("sigmoids")
    homework.save(new, ["ann"])
    headings, ann, *_ = read(old / "key.csv")
    table = [headings, ["ann", "0.649", *ann[2:]]]  # for 0.64982
    for folder, right in (old, 4), (new, 3):
        assert homework.mark(write(folder / "answers.csv", table)).scores["ann"] == (right, 4)


def test_an_old_practice_folder_had_the_graded_numbers():
    homework = ag.Homework(relu, **ASKED, practice=True)
    assert homework.mark(RELEASED / "practice/key.csv").scores == {"ann": (3, 3)}
