import re
import xml.etree.ElementTree as ET

import pytest

import autograd_lite as ag
from autograd_lite.chain.graph.graph import Graph
from autograd_lite.views.pictures.levels.choosing import Options
from autograd_lite.views.pictures.steady import SteadyDrawer
from autograd_lite.views.pictures.worksheet import worksheet
from autograd_lite.views.player.frames import Frames
from tests import networks
from tests.graphs import svg_texts, three_neurons, two_paths
from tests.views.reading import Reading


def test_frames_share_one_layout_and_replace_earlier_ones(tmp_path):
    ag.Stepper(three_neurons()[0]).save_frames(tmp_path)
    (tmp_path / "step_099.svg").write_text("the user's own")
    paths = ag.Stepper(two_paths()[0]).save_frames(tmp_path)
    assert sorted(tmp_path.iterdir()) == [*paths, tmp_path / "step_099.svg"]
    frames = [path.read_text("utf-8") for path in paths]
    assert len({tuple(re.findall(r' (?:d|points)="(.*?)"', frame)) for frame in frames}) == 1
    assert ["2.2232" in svg_texts(frame) for frame in frames] == [False] * 4 + [True]


def test_numbers_wait_for_their_turn():
    stepper = ag.Stepper(three_neurons()[0], forward=True, detail="neuron")

    def rows():
        card = Reading(stepper.draw()).card("neuron 1,1")
        return card.row("w₁,₁"), card.row("a₁,₁")

    assert rows() == (["1", "?"], ["?", "?"])
    stepper.step()
    assert rows() == (["1", "?"], ["1", "?"])
    stepper.run("a_{1,1}")
    assert rows() == (["1", "?"], ["1", "−2"])
    stepper.run()
    assert rows() == (["1", "−4"], ["1", "−2"])


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_a_pages_changes_lead_to_each_still(detail):
    steppers = [ag.Stepper(three_neurons(x)[0], forward=True) for x in (2, 4)]
    frames = Frames([stepper.stream for stepper in steppers], Options(detail), captions=False)

    def by_id(svg):
        elements = ET.fromstring(svg.encode()).iter()
        return {e.get("id"): {**e.attrib, "text": e.text or ""} for e in elements if e.get("id")}

    for k in range(2):
        page = by_id(frames.svg())
        for changes, still in zip(frames.changes(k), frames.stills(k), strict=True):
            for name, news in changes.items():
                page[name] = {a: v for a, v in (page[name] | news).items() if v or a == "text"}
            unlit = still.painter._replace(scene=still.painter.scene._replace(lit=()))
            assert page == by_id(type(still)(unlit).svg)


def test_graphs_of_different_shapes_share_no_frames():
    with pytest.raises(ValueError, match="shape"):
        Frames([ag.Stepper(root).stream for root, _ in (two_paths(), three_neurons())], Options())


def test_an_option_that_steps_cannot_have_is_named():
    with pytest.raises(TypeError, match="tangents="):
        ag.Stepper(two_paths()[0]).draw(tangents="x")


def sheet_of(root):
    graph = Graph(root)
    a, w, y = graph.resolve_all(["a_{1,1}", "w_{1,1}", "ŷ"])
    blanks = {"a": ("value", a), "w": ("grad", w), "edge": ("local", y, a)}
    return worksheet(graph, blanks)


def test_worksheets_differ_only_in_what_is_given():
    first = sheet_of(three_neurons(2)[0])
    second = sheet_of(three_neurons(4)[0])  # where a neuron is off
    changed = [
        (a, b) for a, b in zip(*map(str.split, (first.svg, second.svg)), strict=True) if a != b
    ]
    assert [(a.split(">")[1], b.split(">")[1]) for a, b in changed] == [("2</text", "4</text")]
    picture = Reading(second.drawing)
    x, y, *_ = second.blanks["w"]
    assert picture.card("w₁,₁").row_at(complex(x, y + 10)) == ["∂J/∂w₁,₁"]
    assert [label.texts for label in picture.labels] == [["∂ŷ", "∂a₁,₁", "= "]]


def test_a_large_worksheet_goes_by_neuron():
    graph = Graph(networks.mlp(4, 4, 3, 1))
    w, z, a = graph.resolve_all(["w_{1,2,1}", "z_{2,1}", "a_{1,1}"])
    sheet = worksheet(graph, {"w": ("grad", w), "∂z₂,₁/∂a₁,₁": ("local", z, a)})
    assert Reading(sheet.drawing).collisions() == []
    assert Reading(sheet.drawing).card("Also find").rows[1] == ["∂z₂,₁/∂a₁,₁"]
    card = Reading(sheet.drawing).card("neuron 1,2")
    assert [len(row) for row in card.rows[1:]] == [2] * 5 + [1] * 3  # only parameters have a number


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_a_steady_drawing_holds_still_while_its_numbers_change(detail):
    drawer = SteadyDrawer(detail)
    drawings = [drawer.draw(three_neurons(x)[0]) for x in (2, 4, -1.2345, 1, 0.001, 2)]
    frames = {tuple(card.box for card in Reading(drawing).cards) for drawing in drawings}
    assert len(frames) == 1
    assert Reading(drawings[1]).card("J").row("value") == ["6.25"]
    assert Reading(drawer.draw(two_paths()[0])).card("h").row("value")[0].startswith("0.84")


def test_a_stepper_runs_until_a_whole_group_is_complete():
    stepper = ag.Stepper(networks.convolution()).run(until="Y")
    assert [stepper.grad(f"Y_{{{i},{j}}}") for i in (1, 2) for j in (1, 2)] == [1, 8.5, 2, 0.5]
    assert stepper.grad("K_{1,1}") == 0
