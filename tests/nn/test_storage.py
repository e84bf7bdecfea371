import itertools
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn

FIXTURES = Path(__file__).parent / "fixtures"
VERSION_1 = FIXTURES / "three_neurons_v1.json"


class Line(nn.Module):
    def __init__(self, slope=0.0):
        self.slope, self.extras = V(slope), {"offset": V(slope / 3)}


def state(model):
    return type(model), [(p.label, p.data.hex()) for p in model.parameters()]


def test_a_version_1_file_opens():
    model = nn.load(VERSION_1)
    assert [model(x).data for x in (2, 4, 1)] == [3.5, 6.5, 2.5]


@pytest.mark.parametrize(
    "model",
    [
        nn.Neuron(3, None, seed=0),
        nn.Layer(2, 3, "leaky_relu", bias=False, seed=0),
        nn.MLP(2, [3, 2, 1], ["tanh", "softplus"], "sigmoid", seed=0),
    ],
)
def test_built_in_models_round_trip_exactly(model, tmp_path):
    nn.save(model, tmp_path / "m.json")
    loaded = nn.load(tmp_path / "m.json")
    assert (state(loaded), repr(loaded)) == (state(model), repr(model))


def test_a_users_module_loads_into_an_instance(tmp_path):
    nn.save(Line(0.1), tmp_path / "m.json")
    assert state(nn.load(tmp_path / "m.json", into=Line())) == state(Line(0.1))
    with pytest.raises(ValueError, match="into=model"):
        nn.load(tmp_path / "m.json")


def changed(**fields):
    return json.dumps(json.loads(VERSION_1.read_text()) | fields)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (VERSION_1.read_text()[:200], "cut short"),
        ("", "cut short"),
        ('{"weights": []}', "not a model file"),
        (changed(version=2, columns={"": "age"}), "damaged"),
        (changed(version=2, columns={"head": ["age"]}), "lacks"),
        (changed(version=2, constants=[1]), "damaged"),
        (changed(version=3), "Upgrade"),
        (changed(parameters={"layers[0].neurons[0].w[0]": 1}), "1 parameters"),
        (VERSION_1.read_text().replace("0.5", "NaN"), "damaged"),
        (VERSION_1.read_text().replace("relu", "tanh"), "differs"),
    ],
)
def test_a_bad_file_changes_no_model(content, words, tmp_path):
    (tmp_path / "m.json").write_text(content)
    model = nn.MLP(1, [2, 1], seed=0)
    before = state(model)
    with pytest.raises(ValueError, match=words):
        nn.load(tmp_path / "m.json", into=model)
    assert state(model) == before


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("disk full")

    nn.save(Line(1), tmp_path / "m.json")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="disk full"):
        nn.save(Line(2), tmp_path / "m.json")
    assert nn.load(tmp_path / "m.json", into=Line()).slope.data == 1
    assert os.listdir(tmp_path) == ["m.json"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        nn.save(Line(1.5), pipe)
        assert json.load(reader)["parameters"]["slope"] == 1.5
    assert pipe.is_fifo()


def test_a_version_2_file_opens():
    model = nn.load(FIXTURES / "named_columns_v2.json")
    assert model({"height": 2, "age": 3}).data == 0.5 * 3 - 2 * 2 + 0.25


def test_a_version_1_file_of_a_users_module_opens():
    model = Line()
    model.unseen_then = SimpleNamespace(scale=V(7))
    nn.load(FIXTURES / "own_module_v1.json", into=model)
    assert [p.data for p in model.parameters()] == [1.5, 0.5, 7]


class Stack(nn.Module):
    def __init__(self, activation):
        self.parts = [nn.Layer(2, 2), nn.Neuron(2, activation)]


@pytest.mark.parametrize("make", [lambda activation: nn.MLP(2, [3, 1], activation), Stack])
def test_a_model_with_other_activations_is_refused(make, tmp_path):
    for saved, other in itertools.permutations([ag.sin, ag.cos, "relu", None], 2):
        nn.save(model := make(saved), tmp_path / "m.json")
        assert state(nn.load(tmp_path / "m.json", into=make(saved))) == state(model)
        with pytest.raises(ValueError, match="differs"):
            nn.load(tmp_path / "m.json", into=make(other))


def test_version_1_files_do_not_load_into_other_activations(tmp_path):
    with pytest.raises(ValueError, match="relu, which differs from the model's sin"):
        nn.load(VERSION_1, into=nn.MLP(1, [2, 1], ag.sin))
    (tmp_path / "m.json").write_text(changed(architecture=None))
    assert nn.load(tmp_path / "m.json", into=nn.MLP(1, [2, 1], lambda z: z.relu()))(2).data == 3.5
    with pytest.raises(ValueError, match="code of your own"):
        nn.load(tmp_path / "m.json", into=nn.MLP(1, [2, 1]))
