import base64
import io
import json
import os
import re
import runpy
import shutil
import signal
import sys
import tempfile
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import graphviz
import numpy as np
import pytest
from matplotlib.image import imread

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.views.pictures.themes import THEMES
from tests import networks
from tests.browser import browser, page  # noqa: F401
from tests.graphs import AWKWARD_LABELS, svg_texts, three_neurons, two_paths
from tests.views.reading import Reading, points_of

ROOT = Path(__file__).parents[2]
DEJAVU = Path("/usr/share/fonts/truetype/dejavu")
DOT = shutil.which("dot")
MISPLACED = """() => {
  const texts = [...document.querySelectorAll("text")].filter((text) => text.textContent);
  const sides = (element) => {
    const { x, y, width, height } = element.getBBox();
    return { left: x, top: y, right: x + width, bottom: y + height };
  };
  const boxes = texts.map(sides);
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return texts.filter((text, i) => {
    const frame = (text.closest(".card, .label") ?? text.closest("svg")).querySelector("rect");
    const [box, room] = [boxes[i], sides(frame)];
    const leaves = box.left < room.left || box.right > room.right;
    return leaves || boxes.slice(0, i).some((other) => meet(box, other));
  }).map((text) => text.textContent);
}"""


def outlines(svg):
    """The geometry of a picture: its size and every shape."""
    return re.findall(r'(?:viewBox|points| d)="[^"]*"', svg)


def test_two_paths():
    texts = svg_texts(ag.draw(two_paths()[0]).svg)
    for text in ("g₁ = x²", "= 2x = 2", "= cos x = 0.5403", "= g₂ = 0.8415", "2.2232"):
        assert text in texts


def test_a_dead_neuron_is_dashed():
    drawing = ag.draw(three_neurons(4)[0])
    assert {"= w₁,₁·x₁ + b₁,₁", "= −2(y − ŷ) = 5", "= [z₁,₂ > 0] = 0"} <= set(
        svg_texts(drawing.svg)
    )
    assert drawing.dot.count("dashed") == 5
    assert "dashed" not in ag.draw(three_neurons(2)[0]).dot


def test_labels_show_as_typed():
    leaves = [V(1, label) for label in [*AWKWARD_LABELS, "a\x00b", "x" * 500]]
    texts = svg_texts(ag.draw(ag.total(leaves)).svg)
    assert {*AWKWARD_LABELS, "ab", "x" * 500} <= set(texts)


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_labels_stay_text_in_every_format(detail):
    pygraphviz = pytest.importorskip("pygraphviz")
    xs = [V(1, label) for label in [*AWKWARD_LABELS, "a\x00b"]]
    weights = ag.group("<W>\\", [[V(2) for _ in xs]])
    drawing = ag.draw(ag.dot(weights[0], xs).named('"z"').tanh(), detail=detail)
    from_dot = pygraphviz.AGraph(string=drawing.dot).draw(format="svg", prog="dot").decode()
    for svg in drawing.svg, from_dot:
        assert {*AWKWARD_LABELS, "ab"} <= set(svg_texts(svg))
    assert drawing.png.startswith(b"\x89PNG")


def test_a_picture_with_no_labels_mentions_record():
    def f(x):
        return x * x.sin()

    assert "ag.record" in Reading(ag.draw(f(V(1)))).caption
    assert "record" not in Reading(ag.draw(f(V(1, "x")))).caption
    assert "record" not in Reading(ag.draw(ag.record(f)(1))).caption


def test_an_operations_name_stays_text():
    odd = ag.primitive("f\x00<&>", lambda x: x, lambda x, out: (1.0,))
    assert "y = f<&>(x)" in svg_texts(ag.draw(odd(V(1, "x")).named("y")).svg)


def test_the_same_graph_gives_the_same_bytes():
    assert ag.draw(three_neurons()[0]).svg == ag.draw(three_neurons()[0]).svg


@pytest.mark.parametrize("option", ["wrt", "tangents", "fold"])
def test_a_path_is_lit_through_a_step_that_another_option_opens(option):
    x = V(1, "x")
    inner = x.sin()
    a = (inner + x).named("a")
    root = a.exp().named("J")
    (path,) = ag.paths(root, x)
    given = {"wrt": [x, inner], "tangents": inner, "fold": False}[option]
    picture = Reading(ag.draw(root, highlight=path, **{option: given}))
    assert [wire.color for wire in picture.wires()] == [THEMES["light"].highlight] * 4


def test_wrt_and_highlight():
    loss, _ = three_neurons()
    assert "5 nodes, 4 edges" in repr(ag.draw(loss, wrt="w_{1,1}"))
    path = next(ag.paths(loss, "x1"))
    lit = ag.draw(loss, highlight=path).dot
    assert lit.count('color="#7b2fbe"') == 2 * 4
    assert lit == ag.draw(loss, highlight=[node.label for node in path.nodes]).dot


def test_an_undefined_gradient_is_marked():
    assert "Red: the gradient becomes undefined" in ag.draw(V(0).sqrt() ** 2).dot


def test_a_worksheet_has_its_keys_layout_and_no_answers():
    loss, _ = three_neurons(4)
    sheet, key = ag.draw(loss, blank=True), ag.draw(loss)
    assert outlines(sheet.svg) == outlines(key.svg)
    key_dot, sheet_dot = (re.sub(r'(pos|lp)="[^"]*"', "", each.dot) for each in (key, sheet))
    for answer in ("6.25", "6.5", ">40<", "−2(y", "dashed"):
        assert answer in key_dot and answer not in sheet_dot


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digr")],
)
def test_save(tmp_path, suffix, start):
    path = tmp_path / f"ŷ graph.{suffix}"
    ag.draw(two_paths()[0]).save(path)
    assert path.read_bytes().startswith(start)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    path = tmp_path / "h.dot"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        ag.draw(two_paths()[0]).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("h.dot", "old")]


@pytest.mark.parametrize(
    "options",
    [
        {"rankdir": "up"},
        {"theme": "pink"},
        {"digits": -1},
        {"highlight": ["h", "x"]},
        {"wrt": V(1)},
        {"detail": "node"},
        {"formulas": "no"},
        {"tangents": V(1)},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ag.draw(two_paths()[0], **options)


def test_png_has_the_svgs_shapes_and_text():
    drawing = ag.draw(networks.mlp(4, 8, 3))
    picture, pixels = Reading(drawing), imread(io.BytesIO(drawing.png))[:, :, :3]
    assert pixels.shape[:2] == pytest.approx((2 * picture.height, 2 * picture.width), abs=3)
    left, top, right, bottom = (round(2 * side) for side in picture.card("J").bands[0])
    heading = pixels[top + 3 : bottom - 3, left + 3 : right - 3]
    assert bytes((heading[0, 0] * 255).round().astype("uint8")).hex() == "fdebc4"
    assert 0.03 < (heading.max(2) < 0.4).mean() < 0.3  # ink


@pytest.mark.skipif(not DEJAVU.is_dir(), reason="it needs Debian's fonts-dejavu-core")
def test_in_a_wide_font_the_columns_of_a_png_stay_apart(tmp_path, monkeypatch):
    config = f"<fontconfig><dir>{DEJAVU}</dir><cachedir>{tmp_path}</cachedir></fontconfig>"
    (tmp_path / "fonts.conf").write_text(config)
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    drawing = ag.draw(networks.mlp(2, 2, 1, rows=4))
    ink = imread(io.BytesIO(drawing.png))[:, :, :3].min(2) < 0.6
    card = Reading(drawing).card("neuron 1,1")
    for texts, band in zip(card.rows[1:4], card.bands[1:4], strict=True):
        left, top, right, bottom = (round(2 * side) for side in band)
        columns = np.flatnonzero(ink[top + 2 : bottom - 2, left + 4 : right - 4].any(0))
        assert (np.diff(columns) > 14).sum() == len(texts) - 1  # gaps of over 7 px


def test_graphviz_reads_the_dot_of_every_level():
    pygraphviz = pytest.importorskip("pygraphviz")
    for detail in ("edge", "neuron", "layer"):
        drawing = ag.draw(networks.mlp(2, 7, 1), detail=detail)
        drawn = pygraphviz.AGraph(string=drawing.dot).draw(format="svg", prog="dot").decode()
        titles = {card.title for card in Reading(drawing).cards}
        assert titles <= set(svg_texts(drawn))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have fonts")
def test_with_no_font_a_png_names_a_package(tmp_path, monkeypatch):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    with pytest.raises(RuntimeError, match="fonts-dejavu-core"):
        ag.draw(V(1)).save(tmp_path / "x.png")
    assert not (tmp_path / "x.png").exists()
    ag.draw(V(1)).save(tmp_path / "x.svg")


def test_show_opens_the_picture(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or True)
    drawing = ag.draw(two_paths()[0])
    drawing.show()
    (path,) = tmp_path.iterdir()
    assert opened == [path.as_uri()] and path.read_text("utf-8") == drawing.svg


def test_in_a_notebook_a_long_picture_is_cut_to_the_cell():
    drawing = ag.draw(networks.through_time())
    packed = re.search(r'base64,([^"]*)', drawing._repr_html_())[1]
    in_cell = Reading(SimpleNamespace(svg=base64.b64decode(packed).decode()))
    assert Reading(drawing).smallest_text(850, 2000) < 10 <= in_cell.smallest_text(850, 2000)


@pytest.mark.outside
@pytest.mark.parametrize("font", ["", "DejaVu Sans"])
def test_in_a_browser_no_text_touches_another_or_leaves_its_box(page, font):  # noqa: F811
    for name, root in networks.NETWORKS.items():
        page.set_content(ag.draw(root()).svg + f"<style>text {{font-family: {font}}}</style>")
        assert page.evaluate(MISPLACED) == [], name


def test_the_stored_network_picture_is_current(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/network_picture.py"))
    stored = ROOT / "docs/pictures/network.svg"
    assert (tmp_path / "network.svg").read_text("utf-8") == stored.read_text("utf-8")


def test_layout_has_a_time_limit():
    with pytest.raises(TimeoutError, match="timeout="):
        assert ag.draw(two_paths()[0], timeout=1e-6).svg


@pytest.mark.skipif(os.name == "nt", reason="it needs a symbolic link")
def test_without_pygraphviz_dot_is_used_or_asked_for(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('no libglib')")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.delitem(sys.modules, "pygraphviz", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"no libglib.*apt install graphviz"):
        ag.draw(V(1))
    assert "∂" in str(ag.explain(two_paths()[0]))
    if DOT:
        (tmp_path / "dot").symlink_to(DOT)
        drawing = ag.draw(networks.mlp(3, 3, 2, 1))
        assert Reading(drawing).collisions() == [] and Reading(drawing).smallest_text() >= 10
        assert drawing.png.startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["3-3-2-1", "sigmoid neuron", "4-8-8-3"])
def test_dot_has_the_svgs_layout(name):
    pygraphviz = pytest.importorskip("pygraphviz")
    drawing = ag.draw(networks.NETWORKS[name]())
    picture = Reading(drawing)
    placed = json.loads(pygraphviz.AGraph(string=drawing.dot).draw(format="json0", prog="dot"))
    positions = [points_of(node["pos"])[0] for node in placed["objects"]]
    positions += (points_of(edge["lp"])[0] for edge in placed["edges"] if edge.get("lp"))
    assert len(positions) == len(picture.cards + picture.labels)
    for card in picture.cards + picture.labels:
        left, top, right, bottom = card.box
        middle = complex(left + right, 2 * picture.height - top - bottom) / 2
        assert min(abs(position - middle) for position in positions) < 0.5
    tips = [points_of(edge["pos"])[0] for edge in placed["edges"]]
    for wire in picture.wires():
        assert min(abs(tip - wire.end.conjugate() - 1j * picture.height) for tip in tips) < 0.5


def test_the_digraph_can_be_restyled_and_leaves_the_drawing_alone():
    drawing = ag.draw(two_paths()[0])
    graph = drawing.graphviz
    assert isinstance(graph, graphviz.Digraph) and graph.source == drawing.dot
    graph.node_attr["fontname"] = "Courier"
    assert "Courier" in graph.source and "Courier" not in drawing.graphviz.source


def test_threads_draw_at_once():
    roots = [networks.mlp(2, width, 1) for width in (1, 2, 3, 4)] * 4
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda root: ag.draw(root).svg, roots))
    assert together == [ag.draw(root).svg for root in roots[:4]] * 4


def test_very_long_wires_pass_above_the_boxes():
    xs = [V(0.5, "x")]
    for i in range(22):
        xs.append(xs[-1].sin().named(f"a{i}"))
    y = xs.pop()
    for i, x in enumerate(reversed(xs)):
        y = (y * x).named(f"b{i}")
    picture = Reading(ag.draw(y, detail="edge", formulas=False))
    assert picture.collisions() == []
    assert ("x", "b₂₁") in {(wire.tail.name, wire.head.name) for wire in picture.wires()}


@pytest.mark.skipif(os.name == "nt", reason="it needs a shell script")
def test_a_graphviz_that_hangs_is_stopped_by_the_timeout_or_by_ctrl_c(tmp_path, monkeypatch):
    (tmp_path / "dot").write_text(f"#!/bin/sh\nexec {shutil.which('sleep')} 100")
    (tmp_path / "dot").chmod(0o700)
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TimeoutError, match=r"over 0\.2 s.*timeout="):
        ag.draw(V(1), timeout=0.2)
    threading.Timer(1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        ag.draw(V(1), timeout=30)
