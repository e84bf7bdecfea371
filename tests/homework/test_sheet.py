"""The whole round in a browser: set, answer, download, mark."""

import os
import random

import pytest

import autograd_lite as ag
from tests.browser import PHONE, browser, download, needs_emulation, page  # noqa: F401
from tests.homework.classes import SPELLINGS, Sigmoids, by_hand, read, week
from tests.homework.paper import SLIPS

# ruff: noqa: F811
pytestmark = pytest.mark.outside


def open_sheets(folder):
    return sorted(path.as_uri() for path in (folder / "sheets").iterdir())


def test_the_whole_round_by_keyboard(page, tmp_path):
    names, homework = ['=O"Neil, <b>Pat', "ann"], week()
    homework.save(tmp_path, [*names, "zed"])
    for name, sheet in zip(names, open_sheets(tmp_path), strict=False):
        page.goto(sheet)
        assert page.inner_text("#student") == name
        assert [field.input_value() for field in page.locator("input").all()] == ["", "", ""]
        prediction, edge, gradient = by_hand(homework.root(name))
        typed = [f"{prediction:.3f}", f"{round(edge * 10)}/10", f"{gradient:.4f}".replace(".", ",")]
        if name == "ann":
            typed[2] = "=cmd|x"
        for _ in range(3):  # the theme, the picture, the first blank
            page.keyboard.press("Tab")
        for text in typed:
            page.keyboard.type(text)
            page.keyboard.press("Enter")
        assert page.evaluate("document.activeElement.id") == "download"
        assert ("Write a number" in page.inner_text("main")) is (name == "ann")

        page.reload()
        assert [field.input_value() for field in page.locator("input").all()] == typed
        file_name, content = download(page, lambda: page.press("#download", "Enter"))
        row = tmp_path / "rows" / file_name
        row.parent.mkdir(exist_ok=True)
        row.write_bytes(content)
        assert not any(cell.startswith(("=", "+", "@")) for cell in read(row)[1])

    marks = week().mark(tmp_path / "rows")
    assert marks.scores == {names[0]: (3, 3), "ann": (2, 3)}
    assert marks.missing == ["zed"]


def test_fields_lie_on_the_blanks_and_have_names(page, tmp_path):
    week().save(tmp_path, ["ann"])
    page.goto(*open_sheets(tmp_path))
    for words, label in ("ŷ, its value", "value"), ("gradient of J by w₁,₁,₁", "∂J/∂w₁,₁,₁"):
        field = page.get_by_role("textbox", name=words).bounding_box()
        beside = [text.bounding_box() for text in page.locator("svg text", has_text=label).all()]
        assert any(
            abs(box["y"] - field["y"]) < 10 and 0 < field["x"] - box["x"] < 150 for box in beside
        )
    page.click("summary")
    assert "a₁,₁ = ReLU(z₁,₁)\n" in page.inner_text("details")


@pytest.mark.parametrize("screen", [PHONE, {"width": 844, "height": 390}], ids=["upright", "side"])
def test_on_a_phone(screen, page, tmp_path):
    Sigmoids().homework.save(tmp_path, ["ann"])
    page.set_viewport_size(screen)
    page.goto(*open_sheets(tmp_path))
    assert page.locator("html").evaluate("(e) => e.scrollWidth - e.clientWidth") == 0
    assert min(t.bounding_box()["height"] for t in page.locator("svg text:visible").all()) >= 10
    for field, echo in zip(page.locator("input").all(), page.locator(".echo").all(), strict=True):
        field.fill("0.5")
        assert field.bounding_box()["height"] >= 44
        assert echo.inner_text() == "0.5"
        assert 0 < echo.bounding_box()["x"] < screen["width"] - 50


def test_a_browser_without_storage_says_so(page, tmp_path):
    week().save(tmp_path, ["ann"])
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    page.goto(*open_sheets(tmp_path))
    page.fill("#answer0", "1")
    assert "does not keep your work" in page.inner_text("[role=alert]")


def remarks_on(page, i, entries):
    script = """([i, entries]) => entries.map((entry) => {
        const input = document.getElementById(`answer${i}`);
        input.value = entry;
        input.dispatchEvent(new Event("input"));
        input.dispatchEvent(new Event("change"));
        return document.getElementById(`remark${i}`).textContent;
    })"""
    return page.evaluate(script, [i, entries])


def test_a_practice_page_marks_at_once_as_the_checker_does(page, tmp_path):
    week3 = Sigmoids(practice=True)
    week3.homework.save(tmp_path, ["ann"])
    page.goto(*open_sheets(tmp_path))
    for slip, words in SLIPS.items():
        i = 3 if slip == "z for input" else 5
        page.fill(f"#answer{i}", week3.answers("ann", slip, places=6)[i])
        page.press(f"#answer{i}", "Enter")
        assert words in page.inner_text(f"#remark{i}")

    root, rng = week3.homework.root("ann"), random.Random(0)
    right = float(week3.answers("ann", places=9)[2])
    entries = [f"{right * rng.uniform(0.96, 1.04):.{rng.randint(2, 4)}f}" for _ in range(60)]
    entries += [f"{right * rng.uniform(-3, 3):.{rng.randint(2, 4)}f}" for _ in range(60)]
    entries += [f"{right + step * 1e-5:.5f}" for step in range(-60, 60)] + ["0", "0.0000"]
    verdicts = ["✓" in remark for remark in remarks_on(page, 2, entries)]
    assert 10 < sum(verdicts) < 150
    for entry, ok in zip(entries, verdicts, strict=True):
        assert ag.check_answers(root, grads={"z_{2,1}": entry}, digits=4).ok is ok, entry


def test_the_page_reads_numbers_as_the_checker_does(page, tmp_path):
    def problem(rng):
        return ag.Value(1, "x") * -1.5

    ag.Homework(problem, grads=["x"], practice=True).save(tmp_path, ["ann"])
    page.goto(*open_sheets(tmp_path))
    entries = [*SPELLINGS, "-1,500", "1/0", "2(3)", "2²", "-", "1.5", "-1.5.", "--1.5"]
    entries += ["1,664.5", "1 664,5", "1.664.5", "inf", "1e999", "1 1/0", "1 1.5/2", "≈ -1.5 "]
    for entry, remark in zip(entries, remarks_on(page, 0, entries), strict=True):
        report = ag.check_answers(problem(None), grads={"x": entry}, digits=4)
        assert ("✓" in remark, "✗" in remark) == (report.ok, not (report or report.unreadable))


def hand_in(page, folder, entries):
    for i, entry in enumerate(entries):
        page.fill(f"#answer{i}", str(entry))
    name, content = download(page, lambda: page.click("#download"))
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    return folder / name


def test_another_sheets_download_is_listed_and_never_marked(page, tmp_path):
    title, rows = "Introduction to Deep Learning and Neural Networks, week ", tmp_path / "5/rows"
    sheets = {
        "5": week(title=title + "5"),
        "4": week(title=title + "4", seed=4),
        "3": Sigmoids().homework,
        "2": Sigmoids(seed=1).homework,
        "practice": week(title=title + "5", practice=True),
    }
    for name, homework in sheets.items():
        homework.save(tmp_path / name, ["ann"])
        page.goto(*open_sheets(tmp_path / name))
        hand_in(page, rows, read(tmp_path / name / "key.csv")[1][1:])
    assert len(list(rows.iterdir())) == len(sheets)
    marks = week().mark(rows)
    assert (marks.scores, marks.repeated) == ({"ann": (3, 3)}, [])
    assert ["(ann): it answers another sheet" in x for x in marks.problems] == [True] * 4


def test_the_latest_work_survives_two_tabs_a_reissue_and_the_files_dates(page, tmp_path):
    week().save(tmp_path, ["ann"])
    page.goto(*open_sheets(tmp_path))
    first = hand_in(page, tmp_path / "early", [9, 9, 9])
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")
    right = [str(number) for number in by_hand(week().root("ann"))]
    for i, entry in enumerate(right):
        opened.value.fill(f"#answer{i}", entry)
    page.wait_for_function("(x) => document.getElementById('answer2').value === x", arg=right[2])
    opened.value.close()
    os.utime(hand_in(page, tmp_path / "late", []), (1, 1))
    assert first.exists()
    assert week().mark(tmp_path).scores == {"ann": (3, 3)}

    week(title="Week 2, corrected").save(tmp_path, ["ann"])
    page.reload()
    assert page.inner_text("h1") == "Week 2, corrected"
    assert [field.input_value() for field in page.locator("input").all()] == right


@pytest.mark.parametrize(
    ("entries", "unreadable"),
    [(["1,234", "0,980", "(2)"], 0), (["1,234", "0.98", "idk"], 2), (["1/2", "1 000,5", "2²"], 1)],
)
def test_the_page_and_mark_agree_on_what_is_unreadable(entries, unreadable, page, tmp_path):
    week().save(tmp_path, ["ann"])
    page.goto(*open_sheets(tmp_path))
    row = hand_in(page, tmp_path / "rows", entries)
    assert len(week().mark(row).reports["ann"].unreadable) == unreadable
    assert page.locator("[aria-invalid=true]").count() == unreadable
    assert page.inner_text("#progress").startswith(f"{3 - unreadable} of 3 filled in")
    assert ("Unreadable" in page.inner_text("#status")) is bool(unreadable)


@pytest.mark.parametrize("screen", [PHONE, {"width": 1280, "height": 560}], ids=["phone", "laptop"])
def test_practice_judges_a_finished_entry_and_keeps_that_in_view(screen, page, tmp_path):
    Sigmoids(practice=True).homework.save(tmp_path, ["ann"])
    page.set_viewport_size(screen)
    page.goto(*open_sheets(tmp_path))
    page.focus("#answer0")
    for key in "-0.198":
        page.keyboard.press(key)
        assert page.inner_text("#status") + page.inner_text("#remark0") == ""
    page.keyboard.press("Enter")
    assert "a₁,₁: ✗ Wrong" in page.inner_text("#status")
    box = page.locator("#status").bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] <= screen["height"] + 1


def test_the_dark_theme_prints_on_white(page, tmp_path):
    needs_emulation(page)
    week().save(tmp_path, ["ann"])
    page.goto(*open_sheets(tmp_path))
    colors = "[...document.querySelectorAll('svg *')].map((e) => getComputedStyle(e).fill)"
    light = page.evaluate(colors)
    page.click("#theme")
    assert page.evaluate(colors) != light
    page.emulate_media(media="print")
    assert page.evaluate(colors) == light
