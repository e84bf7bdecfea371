import os
import re
import shutil
import sys

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests.graphs import AWKWARD_LABELS, svg_texts, three_neurons, two_paths

DOT = shutil.which("dot")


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
    assert drawing.dot.count("dashed") == 2 * 5
    assert "dashed" not in ag.draw(three_neurons(2)[0]).dot


def test_labels_show_as_typed():
    leaves = [V(1, label) for label in [*AWKWARD_LABELS, "a\x00b", "x" * 500]]
    texts = svg_texts(ag.draw(ag.total(leaves)).svg)
    assert {*AWKWARD_LABELS, "ab", "x" * 500} <= set(texts)


def test_the_same_graph_gives_the_same_bytes():
    assert ag.draw(three_neurons()[0]).svg == ag.draw(three_neurons()[0]).svg


def test_wrt_and_highlight():
    loss, _ = three_neurons()
    assert "5 nodes, 4 edges" in repr(ag.draw(loss, wrt="w_{1,1}"))
    path = next(ag.paths(loss, "x1"))
    lit = ag.draw(loss, highlight=path).dot
    assert lit.count('color="#7b2fbe"') == 3 * 4
    assert lit == ag.draw(loss, highlight=[node.label for node in path.nodes]).dot


def test_an_undefined_gradient_is_marked():
    assert "Red: the gradient becomes undefined" in ag.draw(V(0).sqrt() ** 2).dot


def test_a_worksheet_has_its_keys_layout_and_no_answers():
    loss, _ = three_neurons(4)
    sheet, key = ag.draw(loss, blank=True), ag.draw(loss)
    assert outlines(sheet.svg) == outlines(key.svg)
    for answer in ("6.25", "6.5", ">40<", "−2(y", "dashed"):
        assert answer in key.dot and answer not in sheet.dot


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
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ag.draw(two_paths()[0], **options)


def test_layout_has_a_time_limit():
    with pytest.raises(TimeoutError, match="timeout="):
        assert ag.draw(two_paths()[0], timeout=1e-3).svg


@pytest.mark.skipif(os.name == "nt", reason="it needs a symbolic link")
def test_without_pygraphviz_dot_is_used_or_asked_for(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('no libglib')")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"no libglib.*apt install graphviz"):
        assert ag.draw(V(1)).png
    assert "value" in svg_texts(ag.draw(V(1)).svg)
    if DOT:
        (tmp_path / "dot").symlink_to(DOT)
        assert ag.draw(V(1)).png.startswith(b"\x89PNG")
