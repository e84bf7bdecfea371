"""Every equation that a view prints is true: each is read back, and its sides are worked out."""

import random
import re

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.chain.derivations.derivation import level_of
from autograd_lite.chain.graph.graph import Graph
from tests.chain.reader import NAME, SHAPED, latex_equations, plain, readings
from tests.graphs import random_graph
from tests.random_networks import random_network

DIGITS = 11


class Checker:
    """Knows what each name stands for. Derivatives come from the engine, not from any view."""

    def __init__(self, root, detail="edge", fold=True, keep=()):
        graph = Graph(root, fold, keep)
        level = level_of(graph, detail, keep)
        graph = level.graph if level else graph
        self.inside, self.checked = set(graph.folded), 0
        self.nodes = {str(graph.name(node)): [[node]] for node in graph.nodes}
        for tensor in level.partition.tensors if detail == "layer" else ():
            rows, columns = tensor.shape
            self.nodes[str(tensor.name)] = [
                tensor.nodes[i * columns :][:columns] for i in range(rows)
            ]
        self.values = {
            name: [[getattr(x, "data", x) for x in row] for row in rows]
            for name, rows in self.nodes.items()
        }
        self.values = {name: np.array(rows) for name, rows in self.values.items()}
        self.everything, self.passes = root.ancestry(), {}

    def total(self, of, by):
        if of not in self.passes:
            for node in self.everything:
                node.grad = 0.0
            of.backward()
            self.passes[of] = {node: node.grad for node in self.everything}
        return self.passes[of][by]

    def direct(self, of, by):
        """Along the paths that meet no other box."""
        inner = (e for e in of.edges if e.source in self.inside and not e.blocked)
        own = sum(edge.local for edge in of.edges if edge.source is by)
        return own + sum(edge.local * self.direct(edge.source, by) for edge in inner)

    def derivative(self, of, by, remark):
        outer, inner = ([x for row in self.nodes[name] for x in row] for name in (of, by))
        if "input" in remark:
            return np.array([[outer[0].edges[int(remark[7:-1]) - 1].local]])
        slope = self.direct if remark else self.total
        jacobian = np.array(
            [[slope(a, b) if type(a) is type(b) is V else 0 for b in inner] for a in outer]
        )
        return jacobian.reshape(self.values[by].shape) if len(outer) == 1 else jacobian

    def check(self, text):
        sides = re.split(r" = (?![^\[(]*\])", text)
        new = [side for side in sides if re.fullmatch(NAME, side) and side not in self.values]
        whole = (x for x in sides if x not in new and not re.search(r"[+·,;] ?[…⋱]|•", x))
        # Past two shapes that the context must tell, trying them all takes too long.
        guesses = {side: len(re.findall("|".join(SHAPED), side)) for side in whole}
        plainest_first = sorted((x for x in guesses if guesses[x] <= 2), key=guesses.get)
        if not plainest_first or guesses[plainest_first[0]]:
            return
        (reference,), *others = (readings(x, self.values, self.derivative) for x in plainest_first)
        self.values |= dict.fromkeys(new, reference)
        for options in others:
            alike = (x for x in options if x.shape == reference.shape)
            assert any(np.allclose(x, reference, rtol=1e-7, atol=1e-9) for x in alike), text
            self.checked += 1

    def check_all(self, equations):
        """A symbol may be defined after its first use, in a legend."""
        later = []
        for text in equations:
            try:
                self.check(text)
            except KeyError:
                later.append(text)
            except (TypeError, ValueError) as error:
                pytest.fail(f"Unreadable, with {error}: {text}")
        for text in later:
            try:
                self.check(text)
            except KeyError as error:
                pytest.fail(f"{error} is never defined: {text}")


def in_text(text):
    """The equations of an explanation or a step, also those inside its sentences."""
    for line in re.sub(r"\n\s*= ", " = ", text).splitlines():
        if re.search("because|undefined", line):
            yield from re.findall(r"the factor (.*?) is zero", line)
            yield from re.findall(r"its input ([^;]*?) is not above", line)
        elif " = " in line:
            line = re.sub(r"^\s*(path \d+:|where:?|[a-z ×]+:)? *(starts from )?|,$", "", line)
            line = re.sub(r"^.*? gains |, and is now .*| \(complete\)", "", line)
            line = re.sub(r"^∂\S+ = (?=.*\(partial)", "", line) if line.count(" = ") < 3 else line
            yield from re.split(rf", since |, (?={NAME} = )", re.sub(r" \(partial.*", "", line))


def in_table(markdown):
    for row in markdown.replace("\\|", "¦").splitlines():
        cells = [cell.strip().replace("¦", "|") for cell in row.split("|")[1:-1]]
        if cells and cells[0] not in ("gradient", "quantity", "node", "---"):
            sides = (x for x in cells if x and not re.match(r"path|sum over|\S+ other", x))
            yield " = ".join(sides).replace("\\", "")


def in_latex(tex):
    return (re.sub(r"^(path \d+|\S+ other paths?) = ", "", text) for text in latex_equations(tex))


def in_steps(stepper):
    for step in stepper:
        for line in step.lines()[1:]:
            yield from in_text(line)


def some_graph(seed):
    root, leaves = random_network(seed) if seed % 2 else random_graph(seed)
    present = set(root.ancestry())
    return root, [leaf for leaf in leaves if leaf in present]


@pytest.mark.parametrize("seed", range(30))
def test_by_edge(seed):
    root, leaves = some_graph(seed)
    options = {"fold": seed % 5 > 0, "digits": DIGITS}
    checker = Checker(root, fold=options["fold"])
    view = ag.explain(root, random.Random(seed).sample(leaves, min(2, len(leaves))), **options)
    checker.check_all(in_steps(ag.Stepper(root, forward=True, **options)))
    checker.check_all([*in_text(str(view)), *in_table(view.markdown()), *in_latex(view.latex())])
    assert checker.checked > 20


@pytest.mark.parametrize("detail", ["neuron", "layer"])
@pytest.mark.parametrize("seed", range(60))
def test_by_neuron_and_by_layer(seed, detail):
    root, leaves = some_graph(seed if seed < 12 else 2 * seed + 1)
    checker = Checker(root, detail)
    view = ag.explain(root, leaves, detail=detail, digits=DIGITS)
    checker.check_all([*in_table(view.markdown()), *in_latex(view.latex())])
    checker.check_all(in_steps(ag.Stepper(root, detail=detail, digits=DIGITS)))
    assert checker.checked > 10


@pytest.mark.parametrize("seed", range(12))
def test_the_trace_table(seed):
    root, (x, *_) = some_graph(seed)
    checker, table = Checker(root), ag.table(root, x, digits=DIGITS)
    checker.check_all(in_steps(ag.Stepper(root, forward=True, digits=DIGITS)))
    for name, formula, value, gradient, tangent in table.rows:
        checker.check(" = ".join(filter(None, [name, formula, value])))
        for heading, number in zip(table.header[3:], (gradient, tangent), strict=True):
            checker.check(f"{heading.split()[1].replace('•', name)} = {number}")


def test_a_product_of_jacobians_is_true_or_refused():
    accepted = list(filter(try_random_groups, range(400)))
    assert 20 < len(accepted) < 380


def try_random_groups(seed):
    rng = random.Random(seed)
    nodes = [V(rng.uniform(1, 2), name) for name in "xy"]
    for name in "abcd":
        a, b = rng.choices(nodes[-3:], k=2)
        nodes.append((a * b + a.sin()).named(name))
    root, checker = nodes[-1], Checker(nodes[-1])
    groups = [rng.sample(nodes[start : start + 3], rng.randint(1, 2)) for start in (0, 2, 3)]
    try:
        form = ag.explain(root, groups[0], through=groups[1 : rng.randint(2, 3)], digits=DIGITS)
    except ValueError as error:
        assert "through=" in str(error)
        return False
    product = np.linalg.multi_dot(
        [np.eye(1), *(np.array(factor.values) for factor in form.factors)]
    )
    for x, number in zip(groups[0], product[0], strict=True):
        assert number == pytest.approx(checker.total(root, x) if x in set(root.ancestry()) else 0)
    (equation,) = latex_equations(form.latex())
    checker.check(" = ".join(equation.split(" = ")[-2:]))  # the matrices, and their product
    return True


@pytest.mark.parametrize(
    "false",
    [
        "∂y/∂x = 1",
        "∂y/∂x (direct) = 1.42",
        "y = x + F = 1.7",
        "∂F/∂x = 1 − tanh x",
        "[1, 2]ᵀ · [x, 1] = 3",
    ],
)
def test_the_checker_finds_a_false_equation(false):
    x = V(1, "x")
    checker = Checker((x + x.tanh().named("F")).named("y"))
    checker.check_all(
        ["∂y/∂x (direct) = 1", plain(r"\frac{\partial F}{\partial x} = 1 - \text{tanh}^{2}\,x")]
    )
    with pytest.raises(AssertionError):
        checker.check(false)
