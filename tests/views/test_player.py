"""What Python decides about a page. test_player_in_browser.py drives the pages."""

import html
import inspect
import json
import re
import webbrowser
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests.graphs import three_neurons, two_paths
from tests.networks import by_hand, mlp, through_time


def data_in(document):
    return json.loads(re.search(r'application/json">(.*?)</script>', document, re.DOTALL)[1])


@pytest.fixture
def saved(tmp_path):
    def saved(player, **options):
        player.save(tmp_path / "steps.html", **options)
        return (tmp_path / "steps.html").read_text("utf-8")

    return saved


def levels(document):
    return [(view["picture"], view["stride"]) for view in data_in(document)["views"]]


def over_inputs(*xs):
    return ag.Player({f"x = {x}": ag.Stepper(three_neurons(x)[0]) for x in xs})


def test_a_page_offers_the_levels_that_its_graph_has_and_that_fit(saved):
    each = [("edge", "edge"), ("neuron", "neuron"), ("layer", "layer")]
    assert levels(saved(ag.Stepper(two_paths()[0]))) == each[:1]
    assert levels(saved(ag.Stepper(mlp(3, 3, 2, 1)))) == [("neuron", "edge"), *each]
    assert levels(saved(ag.Stepper(mlp(3, 3, 2, 1)), detail="layer")) == [each[2], *each[:2]]
    assert levels(saved(ag.Stepper(mlp(50, 40, 2)))) == each[2:]


CHANGES = {
    "detail": "neuron",
    "formulas": False,
    "wrt": "w_{1,1}",
    "highlight": ["J", "ŷ", "a_{1,1}"],
    "params": ["x1"],
    "fold": False,
    "rankdir": "TB",
    "digits": 1,
    "theme": "dark",
    "blank": True,
}
REFUSALS = {
    "tangents": ("x1", TypeError),
    "max_nodes": (1, ValueError),
    "timeout": (0, TimeoutError),
}


@pytest.mark.parametrize("name", list(inspect.signature(ag.draw).parameters)[1:])
@pytest.mark.parametrize("several", [False, True])
def test_every_option_of_draw_works_or_is_refused_by_name(saved, name, several):
    player = over_inputs(2.123, 4) if several else ag.Stepper(three_neurons(2.123)[0])
    if name in CHANGES:
        assert saved(player, **{name: CHANGES[name]}) != saved(player)
    else:
        value, error = REFUSALS[name]
        with pytest.raises(error, match=f"{name}="):
            saved(player, **{name: value})


def test_the_defaults_of_draw_are_accepted(saved):
    _, *options = inspect.signature(ag.draw).parameters.values()
    defaults = {option.name: option.default for option in options if option.name != "theme"}
    stepper = ag.Stepper(three_neurons()[0])
    assert saved(stepper, **defaults) == saved(stepper)


def test_mistakes_name_their_cause_and_write_nothing(tmp_path):
    stepper = ag.Stepper(two_paths()[0])
    for name, options, error, message in [
        ("a.html", {"colour": "red"}, TypeError, "no option colour=. It takes detail="),
        ("a.html", {"detail": "neurons"}, ValueError, "detail must be"),
        ("a.html", {"theme": "blue"}, ValueError, "theme must be"),
        ("a.html", {"highlight": ["x", "h"]}, ValueError, "highlight= is not a path"),
        ("a.svg", {}, ValueError, "end .* in .html"),
    ]:
        with pytest.raises(error, match=message):
            stepper.save(tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


def test_digits_reach_the_captions_and_the_paths(saved):
    document = saved(ag.Stepper(two_paths()[0]), digits=2)
    assert "1.68 = 2.22 (complete)" in document
    assert "0.8415" not in document


def test_wrt_may_be_a_folded_node(saved):
    x = V(2, "x")
    square = x * x
    steps = data_in(saved(ag.Stepper((3 * square + x).named("y")), wrt=square))["passes"][0][0]
    (step,) = steps["steps"][steps["turn"] :]
    assert step[-1][1].endswith("= 3 (complete)")


def test_captions_use_the_names_in_the_picture_when_nothing_is_labelled(saved):
    document = saved(ag.Stepper(by_hand(2, 2, 1)))
    assert levels(document)[0] == ("neuron", "edge")
    picture = re.search("<svg.*?</svg>", document, re.DOTALL)[0]
    name = "[vwbxza][₀-₉]+(?:,[₀-₉]+)*"
    names = set(re.findall(name, str([data_in(document)[key][0] for key in ("passes", "lists")])))
    assert "w₂,₁,₂" in names and names <= set(re.findall(name, picture))


def test_an_unfolded_graph_opens_by_edge(saved):
    assert levels(saved(ag.Stepper(mlp(3, 3, 2, 1), fold=False)))[0] == ("edge", "edge")
    assert levels(saved(ag.Stepper(by_hand(2, 2, 1)), fold=False))[0] == ("edge", "edge")


def test_an_input_of_one_graph_stands_for_its_namesakes(saved):
    (first, x), (second, _) = two_paths(), two_paths()
    player = ag.Player({1: ag.Stepper(first), 2: ag.Stepper(second)})
    assert saved(player, wrt=x, params=[x]) == saved(player, wrt="x", params=["x"])


@pytest.mark.parametrize(
    "steppers, error, message",
    [
        (lambda s: [s], TypeError, "takes a dict"),
        (lambda s: {}, ValueError, "1 to 200 steppers, not 0"),
        (lambda s: dict.fromkeys(range(201), s), ValueError, "every few steps"),
        (lambda s: {"a": V(1)}, TypeError, r"'a' is a Value.*ag.Stepper\(loss\)"),
        (lambda s: {1: s, "1": s}, ValueError, "the title '1'"),
        (
            lambda s: {"a": s, "b": ag.Stepper(three_neurons()[0])},
            ValueError,
            "one shape, but 'a' has 4 nodes and 4 edges, and 'b' has 15 nodes and 15 edges",
        ),
    ],
)
def test_player_says_what_it_needs(steppers, error, message):
    with pytest.raises(error, match=message):
        ag.Player(steppers(ag.Stepper(two_paths()[0])))


def test_a_pass_that_is_too_long_is_refused_and_shows_as_text(saved):
    stepper = ag.Stepper(through_time([0.1] * 600))
    assert stepper._repr_html_() is None
    with pytest.raises(ValueError, match=r"limit is 1,500 for a graph.*max_nodes=None"):
        saved(stepper, detail="edge")
    stepper = ag.Stepper(mlp(4, 8, 3))
    with pytest.raises(ValueError, match=r"for each of 200 graphs.*detail= or fewer graphs"):
        saved(ag.Player(dict.fromkeys(range(200), stepper)), detail="edge")


def test_size_grows_with_what_is_drawn(saved):
    def growth(make, n):
        small, middle, large = (len(saved(make(size), detail="edge")) for size in (n, 2 * n, 4 * n))
        return (large - middle) / (middle - small)

    assert growth(lambda n: ag.Stepper(through_time([0.1] * n)), 15) < 2.2
    assert growth(lambda n: over_inputs(*(1.1 + i / 7 for i in range(n))), 2) < 2.2


def test_show_opens_the_page_where_the_stepper_stands(monkeypatch, tmp_path, capsys):
    opened = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or len(opened) == 1)
    stepper = ag.Stepper(two_paths()[0])
    stepper.step()
    stepper.show()
    over_inputs(2, 4).show()
    first, second = (Path(url2pathname(urlparse(url).path)) for url in opened)
    assert data_in(first.read_text("utf-8"))["start"]["position"] == 3 + 1
    assert data_in(second.read_text("utf-8"))["titles"] == ["x = 2", "x = 4"]
    assert (
        capsys.readouterr().out == f"No browser could be opened from here. The file is {second}\n"
    )


def test_a_notebook_gets_the_same_page(saved):
    player = ag.Player({f"x = {x}": ag.Stepper(two_paths()[0]) for x in (2, 4)})
    assert html.unescape(re.search('srcdoc="(.*?)"', player._repr_html_(), re.S)[1]) == saved(
        player
    )
    assert repr(player).startswith("<Player of 2 graphs, 'x = 2' to 'x = 4'. To see it: .show()")
