import re

import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.graphs import random_graph, svg_texts, three_neurons, two_paths
from tests.networks import by_hand, mlp, two_matrices
from tests.random_networks import random_network

LEVELS = ("edge", "neuron", "layer")


def test_forwards_and_backwards_through_three_neurons():
    loss, params = three_neurons()
    stepper = ag.Stepper(loss)
    states = [[stepper.grad(p) for p in params]]
    for step in stepper:
        assert step.contribution == step.upstream * step.local
        states.append([stepper.grad(p) for p in params])
    assert stepper.done and stepper.step() is None
    assert (len(states), states[-1]) == (1 + 15, [-4, -2, -2, -1, -1, -1, -1])
    while states.pop() and stepper.back():
        assert [stepper.grad(p) for p in params] == states[-1]
    assert not states and all(p.grad == 0 for p in params)


def test_a_partial_sum_is_marked():
    stepper = ag.Stepper(two_paths()[0])
    *_, third, fourth = stepper
    assert "∂h/∂x = 0.5403 (partial" in repr(third)
    assert "∂h/∂g₁ × ∂g₁/∂x = 0.8415 × 2 = 1.6829" in repr(fourth)
    assert "∂h/∂x = 0.5403 + 1.6829 = 2.2232 (complete)" in repr(fourth)
    assert stepper.back() == fourth
    assert "0.5403  partial" in repr(stepper)
    assert "0.5403 + …" in svg_texts(stepper.draw().svg)


def test_run_until_and_reset():
    stepper = ag.Stepper(three_neurons()[0])
    assert stepper.run(until="ŷ").grad("ŷ") == -1
    assert stepper.grad("w_{2,1}") == 0
    assert stepper.run(until="x1").grad("x1") == -1
    stepper.reset()
    assert stepper.grad("ŷ") == 0


def test_an_off_gate_is_explained():
    assert any("ReLU at a₁,₂ is off" in repr(step) for step in ag.Stepper(three_neurons(4)[0]))


def test_a_lone_leaf_and_a_stranger():
    stepper = ag.Stepper(V(1))
    assert stepper.done and stepper.back() is None
    with pytest.raises(ValueError, match="not in the graph"):
        stepper.grad(V(2))


@pytest.mark.parametrize("detail", LEVELS)
@pytest.mark.parametrize("seed", range(25))
def test_every_level_reaches_the_engines_gradients_and_comes_back(seed, detail):
    root, _ = random_network(seed) if seed % 3 else random_graph(seed)
    nodes, stepper = root.ancestry(), ag.Stepper(root, detail=detail, forward=seed % 2 == 0)
    states = [list(map(stepper.grad, nodes))]
    states += (list(map(stepper.grad, nodes)) for _ in stepper)
    root.backward()
    assert states[-1] == pytest.approx([node.grad for node in nodes], abs=1e-12)
    while states.pop() and stepper.back():
        assert list(map(stepper.grad, nodes)) == states[-1]
    assert not states


def test_a_step_is_a_neuron_or_a_layer():
    loss = mlp(3, 3, 2, 1)
    routes = {
        detail: [
            step.lines()[0].split("back through ")[1] for step in ag.Stepper(loss, detail=detail)
        ]
        for detail in LEVELS[1:]
    }
    assert routes["layer"] == ["J", "layer 3", "layer 2", "layer 1"]
    assert routes["neuron"] == ["J", *(f"neuron {a}" for a in "ŷ a₂,₂ a₂,₁ a₁,₃ a₁,₂ a₁,₁".split())]
    with pytest.raises(ValueError, match="'edge', 'neuron' or 'layer'"):
        ag.Stepper(loss, detail="layers")


@pytest.mark.parametrize("detail", LEVELS)
def test_the_forward_pass_hides_each_number_until_its_turn(detail):
    x = V(3, "x")
    stepper = ag.Stepper(((x**3).named("g") + 100).named("h"), forward=True, detail=detail)
    assert "27" not in repr(stepper)
    first = stepper.step()
    assert first.forward and "g = x³ = 27" in repr(first) and "∂g/∂x = 3x² = 27" in repr(first)
    assert "27" in repr(stepper) and "127" not in repr(stepper) and stepper.grad("h") == 0
    assert "h = g + 100 = 127" in repr(stepper.step())
    assert stepper.grad("h") == 1 and stepper.grad(x) == 0
    assert stepper.run(until=x).grad(x) == 27


@pytest.mark.parametrize("detail", LEVELS)
def test_a_stepper_keeps_the_numbers_that_it_was_made_with(detail):
    def told(stepper):
        others = [stepper.stream.with_options(detail=level, forward=True) for level in LEVELS]
        return [*(repr(step) for stream in (stepper, *others) for step in stream), repr(stepper)]

    def made():
        model = nn.MLP(2, [3, 2], seed=1)
        return model, ag.Stepper(nn.cross_entropy(model([1, -2]), 1), detail=detail)

    (model, stepper), (_, untouched) = made(), made()
    for _ in range(2):
        model.set_parameters([p.data + 1 for p in model.parameters()])
    assert told(stepper) == told(untouched)


@pytest.mark.parametrize("detail", LEVELS)
def test_each_step_that_passes_a_zero_says_why(detail):
    steps = list(ag.Stepper(three_neurons(4)[0], detail=detail))
    idle = [step for step in steps if any(x.contribution == 0 for x in step.transfers)]
    assert idle and all("because" in repr(step) for step in idle)
    assert "the ReLU at a₁,₂ is off" in repr(idle[-1])


def test_a_place_in_one_stream_is_found_in_another():
    by_edge = ag.Stepper(mlp(2, 3, 1)).stream
    by_layer = by_edge.with_options(detail="layer")
    edges = [0, 2, 2 + 7, 2 + 7 + 18]  # the loss has 2, the output 7, and the hidden layer 18
    assert [by_edge.position_like(by_layer, steps) for steps in range(4)] == edges
    assert [by_layer.position_like(by_edge, steps) for steps in (*edges, 8)] == [0, 1, 2, 3, 1]


def test_only_the_paths_from_wrt():
    for detail, count in zip(LEVELS, (4, 3, 3), strict=True):
        stepper = ag.Stepper(three_neurons()[0], wrt="w_{1,1}", detail=detail)
        assert (len(list(stepper)), stepper.grad("w_{1,1}")) == (count, -4)


def test_the_table_of_the_state_is_a_snapshot():
    stepper = ag.Stepper(two_paths()[0])
    stepper.step()
    table = stepper.table()
    stepper.run()
    assert table.rows[-1] == ["g₁", "1", "∂h/∂g₁", "0.8415", "complete"]
    assert "0.8415" in table.latex() and "2.2232" not in table.latex()


def test_a_generated_name_means_one_node_at_every_level():
    by_edge = ag.Stepper(by_hand(2, 2, 1) * V(3)).stream
    meanings = {by_edge.graph.name(node): node for node in by_edge.graph.nodes}
    for graph in (by_edge.with_options(detail=detail).graph for detail in LEVELS[1:]):
        assert len(graph.nodes) < len(by_edge.graph.nodes)
        assert all(meanings.setdefault(graph.name(node), node) is node for node in graph.nodes)


def test_a_still_of_steps_by_edge_has_the_names_that_they_print():
    stepper = ag.Stepper(by_hand(2, 2, 1))
    names = set(re.findall("v[₀-₉]+", stepper.draw(detail="neuron").svg))
    assert len(names) > 10 and names <= set(re.findall("v[₀-₉]+", str(stepper.run().table())))


@pytest.mark.parametrize("detail", LEVELS)
def test_a_terminal_never_cuts_through_a_number(detail, monkeypatch):
    def texts():
        root = mlp(2, 4, 1, rows=2)
        return [*map(repr, ag.Stepper(root, detail=detail)), repr(ag.explain(root, detail=detail))]

    whole = texts()
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "72")
    fitted = texts()
    widest = [max(map(len, "\n".join(each).splitlines())) for each in (whole, fitted)]
    assert widest[1] <= 72 < widest[0]
    assert sorted(" ".join(fitted).split()) == sorted(" ".join(whole).split())


def test_the_state_shows_as_many_entries_as_the_terminal_has_room_for(monkeypatch):
    stepper = ag.Stepper(mlp(2, 4, 1), detail="layer").run()
    assert "…" not in repr(stepper)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    assert "…" in repr(stepper) and max(map(len, repr(stepper).splitlines())) <= 80


def test_a_step_in_time_is_not_called_another_layer():
    _, step, *_ = ag.Stepper(two_matrices(), detail="layer")
    assert step.lines()[0].endswith("back through the layer of h₄")
    assert "(partial: more contributions to add)" in step.lines()[2]


def test_a_step_behind_a_dead_layer_gives_one_reason():
    model = nn.MLP(1, [1, 3, 1], ["tanh", "relu"], seed=0)
    for neuron in model.layers[1].neurons:
        neuron.b.data = -9
    *_, last = ag.Stepper(model([1]))
    assert last.lines()[-1].count("is off") == 1 and "and more like that" in last.lines()[-1]
