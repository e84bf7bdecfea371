"""The whole round in a browser: set, answer, download, mark."""

import random

import pytest

import autograd_lite as ag
from tests.browser import PHONE, browser, download, page  # noqa: F401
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


def test_on_a_phone(page, tmp_path):
    Sigmoids().homework.save(tmp_path, ["ann"])
    page.set_viewport_size(PHONE)
    page.goto(*open_sheets(tmp_path))
    assert page.locator("html").evaluate("(e) => e.scrollWidth - e.clientWidth") == 0
    assert min(t.bounding_box()["height"] for t in page.locator("svg text:visible").all()) >= 10
    for field, echo in zip(page.locator("input").all(), page.locator(".echo").all(), strict=True):
        field.fill("0.5")
        assert field.bounding_box()["height"] >= 44
        assert echo.inner_text() == "0.5"
        assert 0 < echo.bounding_box()["x"] < PHONE["width"] - 50


def test_a_browser_without_storage_says_so(page, tmp_path):
    week().save(tmp_path, ["ann"])
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    page.goto(*open_sheets(tmp_path))
    page.fill("#answer0", "1")
    assert "does not keep your work" in page.inner_text("#status")


def remarks_on(page, i, entries):
    script = """([i, entries]) => entries.map((entry) => {
        const input = document.getElementById(`answer${i}`);
        input.value = entry;
        input.dispatchEvent(new Event("input"));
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
        assert words in page.inner_text(f"#remark{i}")

    root, rng = week3.homework.root("ann"), random.Random(0)
    right = float(week3.answers("ann", places=9)[2])
    entries = [f"{right * rng.uniform(0.96, 1.04):.{rng.randint(2, 4)}f}" for _ in range(60)]
    entries += [f"{right * rng.uniform(-3, 3):.{rng.randint(2, 4)}f}" for _ in range(60)]
    for entry, remark in zip(entries, remarks_on(page, 2, entries), strict=True):
        grads = dict.fromkeys(week3.grads) | {"z_{2,1}": entry}
        report = str(ag.check_answers(root, dict.fromkeys(week3.values), grads=grads))
        assert ("✓" in remark) == report.startswith("1 of"), entry
        assert ("Likely" in remark) == ("Likely" in report), entry


def test_the_page_reads_numbers_as_the_checker_does(page, tmp_path):
    def problem(rng):
        return ag.Value(1, "x") * -1.5

    ag.Homework(problem, grads=["x"], practice=True).save(tmp_path, ["ann"])
    page.goto(*open_sheets(tmp_path))
    entries = [*SPELLINGS, "-1,500", "1/0", "2(3)", "2²", "-", "1.5", "-1.5.", "--1.5"]
    entries += ["1,664.5", "1 664,5", "1.664.5"]
    for entry, remark in zip(entries, remarks_on(page, 0, entries), strict=True):
        report = ag.check_answers(problem(None), grads={"x": entry})
        assert ("✓" in remark, "Write a" in remark) == (report.ok, bool(report.unreadable)), entry
