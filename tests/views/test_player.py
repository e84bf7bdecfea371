import re
import shutil

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests.graphs import AWKWARD_LABELS, svg_texts, three_neurons, two_paths
from tests.networks import through_time

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def test_frames_share_one_layout_and_replace_earlier_ones(tmp_path):
    ag.Stepper(three_neurons()[0]).save_frames(tmp_path)
    (tmp_path / "step_099.svg").write_text("the user's own")
    paths = ag.Stepper(two_paths()[0]).save_frames(tmp_path)
    assert sorted(tmp_path.iterdir()) == [*paths, tmp_path / "step_099.svg"]
    frames = [path.read_text("utf-8") for path in paths]
    assert len({tuple(re.findall(r' (?:d|points)="(.*?)"', frame)) for frame in frames}) == 1
    assert ["2.2232" in svg_texts(frame) for frame in frames] == [False] * 4 + [True]


def test_a_graph_too_big_to_play_shows_as_text():
    assert ag.Stepper(through_time([0.1] * 2000))._repr_html_() is None


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, trouble = browser.new_page(offline=True), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda r: r.url.startswith("file:") or trouble.append(r.url))
        yield page
        browser.close()
        assert trouble == []


def open_player(page, root, folder):
    ag.Stepper(root).save(folder / "steps.html")
    page.goto((folder / "steps.html").as_uri())


@pytest.mark.outside
def test_buttons_and_keys_walk_the_pass(page, tmp_path):
    open_player(page, two_paths()[0], tmp_path)
    grads = page.locator("text.grad")
    assert grads.all_text_contents() == ["?", "?", "?", "1"]
    page.click("#next")
    assert "1 × 0.8415 = 0.8415" in page.inner_text("#caption")
    assert "∂g₁" in page.locator(".node.lit").text_content()
    page.keyboard.press("End")
    assert grads.all_text_contents() == ["2.2232", "0.8415", "1", "1"]
    page.keyboard.press("ArrowLeft")
    assert grads.first.text_content() == "0.5403 + …"


@pytest.mark.outside
def test_play_runs_to_the_end_and_stops(page, tmp_path):
    page.clock.install()
    open_player(page, two_paths()[0], tmp_path)
    page.keyboard.press("Space")
    page.clock.run_for(60_000)
    assert page.inner_text("#caption").startswith("Step 4 of 4")
    assert page.inner_text("#play") == "Play"


@pytest.mark.outside
def test_dark_follows_the_system_and_the_button(page, tmp_path):
    page.emulate_media(color_scheme="dark")
    open_player(page, two_paths()[0], tmp_path)

    def ink():
        return (
            page.locator("svg text")
            .filter(has_text="value")
            .first.evaluate("e => getComputedStyle(e).fill")
        )

    assert min(map(int, re.findall(r"\d+", ink()))) > 200
    page.click("#theme")
    assert max(map(int, re.findall(r"\d+", ink()))) < 60


@pytest.mark.outside
def test_labels_stay_text(page, tmp_path):
    labels = [*AWKWARD_LABELS, "</script><b>", "$film"]
    open_player(page, ag.total(V(1, label) for label in labels).named("</title>"), tmp_path)
    for label in labels:
        page.click("#next")
        assert page.inner_text("#caption div").endswith(f"back to {label}")


@pytest.mark.outside
def test_two_players_in_a_notebook_do_not_disturb_each_other(page):
    page.set_content("".join(ag.Stepper(two_paths()[0])._repr_html_() for _ in range(2)))
    first, second = page.frames[1:]
    second.click("#next")
    page.keyboard.press("ArrowRight")
    assert [frame.input_value("#position") for frame in (first, second)] == ["0", "2"]
