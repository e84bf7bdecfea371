import bdb
import subprocess
import sys
import threading

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn


def two_paths(x):
    g1 = x**2
    g2 = ag.sin(x)
    h = g1 * g2
    return h


def labels(root):
    return [node.label for node in root.ancestry() if node.label]


def test_a_function_gets_its_variables_names_and_its_lines():
    root = ag.record(two_paths)(1)
    first = two_paths.__code__.co_firstlineno
    assert [(n.label, n.line.number - first, n.line.text) for n in root.ancestry()] == [
        ("x", 0, "def two_paths(x):"),
        ("g1", 1, "g1 = x**2"),
        ("g2", 2, "g2 = ag.sin(x)"),
        ("h", 3, "h = g1 * g2"),
    ]
    assert root.line.file == __file__
    x = V(1, "x")
    by_hand = ((x**2).named("g1") * x.sin().named("g2")).named("h")
    assert str(ag.explain(root, "x")) == str(ag.explain(by_hand, "x"))
    assert by_hand.line is None and x.line is None


def test_a_block_names_what_it_uses_and_nothing_else():
    w, unused = V(2), V(3)
    with ag.record():
        x = V(5)
        z = w * x
        z = (z + 1).named("own")
        alias = z
    after = alias * 2
    assert labels(after) == ["w", "x", "z", "own"]
    assert (unused.label, w.line, after.line, x.line.text) == (None, None, None, "x = V(5)")


def test_helpers_are_followed_and_libraries_are_not():
    def helper(t):
        inner = t * t
        return inner + 1

    def f(v):
        spread = np.std(v)
        return helper(spread)

    root = ag.record(f)(np.array([1.0, 2.0]))
    assert labels(root) == ["v_1", "v_2", "spread", "inner"]
    assert {node.line.file for node in root.ancestry()} == {__file__}
    assert root.line.text == "return inner + 1"


def test_arguments_become_leaves_named_after_their_parameters():
    def f(p, n, *rest, scale, mode="a"):
        return (p["w"][0] * p["w"][1] + p["b"] + sum(rest)) ** n * scale

    root = ag.record(f)({"w": [1, 2], "b": 3}, 2, 4.0, scale=0.5, mode="b")
    assert root.data == 40.5
    assert labels(root) == ["w_1", "w_2", "b", "n", "rest_1", "scale"]
    root = ag.record(f, argnums=0)({"w": [1, 2], "b": 3}, 2, scale=1)
    assert labels(root) == ["w_1", "w_2", "b"]


def test_a_count_that_became_a_leaf_gets_advice():
    with pytest.raises(TypeError, match=r"also of n\..*argnums"):
        ag.record(lambda x, n: sum(x for _ in range(n)))(1.0, 3)
    with pytest.raises(IndexError, match="also of ids"):
        ag.record(lambda E, ids: E[ids].sum())(np.ones((3, 2)), np.array([0, 2]))
    with pytest.raises(TypeError, match="takes a function"):
        ag.record(V(1))


def by_arrays(W, x):
    Y = W @ x
    return (Y * Y).sum()


def by_lists(W, x):
    Y = []
    for row in W:
        Y.append(ag.dot(row, x))
    total = 0
    for y in Y:
        total = total + y * y
    return total


@pytest.mark.parametrize(("f", "kind"), [(by_arrays, np.array), (by_lists, list)])
def test_lists_and_arrays_become_groups(f, kind):
    root = ag.record(f)(kind([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), kind([1.0, -1.0]))
    assert {"W_{3,2}", "x_2", "Y_1", "Y_3"} <= set(labels(root))
    assert "Wᵀ" in str(ag.explain(root, "x", detail="layer"))


def test_a_matrix_takes_over_from_its_rows_but_not_from_the_users_groups():
    def f(X):
        P = [nn.softmax(row) for row in X]
        Q = [ag.group("mine", [2 * p for p in row]) for row in P]
        return ag.total(Q[0] + Q[1])

    found = labels(ag.record(f)([[1, 2], [3, 5]]))
    assert "P_{2,2}" in found and "mine_2" in found and "Q_{1,1}" not in found


def in_place(x, k):
    y = [0] * 3
    for i in range(3):
        for u in range(2):
            y[i] += x[i + u] * k[u]
    return ag.dot(y, y)


def by_running_sum(x, k):
    y = []
    for i in range(3):
        s = 0
        for u in range(2):
            s += x[i + u] * k[u]
        y.append(s)
    return ag.dot(y, y)


@pytest.mark.parametrize("f", [in_place, by_running_sum])
def test_entries_that_are_added_up_in_a_loop_stay_one_vector(f):
    root = ag.record(f)([1.0, 2.0, 0.5, 3.0], [1.0, -1.0])
    assert labels(root)[6:] == ["y_1", "y_2", "y_3"]
    assert "y = x ⋆ k" in str(ag.explain(root, detail="layer"))


def test_attributes_of_self_are_variables_too():
    class Line:
        def __init__(self):
            self.slope, self.offset = V(2), V(1)

        def __call__(self, x):
            return self.slope * x + self.offset

    assert labels(ag.record(Line())(3)) == ["slope", "offset", "x"]


def test_other_threads_are_not_recorded():
    made = []

    def elsewhere():
        theirs = V(2) * 3
        made.append(theirs)

    with ag.record():
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        ours = V(1) * 2
    assert (made[0].line, made[0].label, ours.label) == (None, None, "ours")


def test_a_debugger_steps_through_a_recorded_function_and_is_put_back():
    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            if frame.f_code is two_paths.__code__:
                lines.append(frame.f_lineno - frame.f_code.co_firstlineno)

    def program():
        tracer = sys.gettrace()
        root = recorded(1)
        with pytest.raises(ZeroDivisionError), ag.record():
            V(1) / 0
        return root, sys.gettrace() == tracer

    lines, recorded, before = [], ag.record(two_paths), sys.gettrace()
    try:
        root, is_back = Debugger().runcall(program)
    finally:
        sys.settrace(before)
    assert (lines, labels(root), is_back) == ([1, 2, 3, 4], ["x", "g1", "g2", "h"], True)


SCRIPT = """\
import autograd_lite as ag
def f(x):
    y = x * x
    if y > 100:
        y = y / 2
    return y + 1

root = ag.record(f)(3)
with ag.record():
    z = root * 2

print("found", [(n.label, n.line.number) for n in z.ancestry()])
print(ag.listing(z))
"""


def test_coverage_sees_the_recorded_lines(tmp_path):
    coverage = pytest.importorskip("coverage")
    (script := tmp_path / "script.py").write_text(SCRIPT)
    data = f"--data-file={tmp_path / 'data'}"
    command = [sys.executable, "-m", "coverage", "run", f"--include={script}", data, script]
    assert "('y', 3)" in subprocess.check_output(command, encoding="utf-8")
    measured = coverage.CoverageData(tmp_path / "data")
    measured.read()
    assert sorted(measured.lines(str(script))) == [1, 2, 3, 4, 6, 8, 9, 10, 12, 13]


def test_the_plain_repl_has_names_and_line_numbers():
    command = [sys.executable, "-X", "utf8", "-i"]
    output = subprocess.run(command, input=SCRIPT, capture_output=True, encoding="utf-8").stdout
    assert "found [('x', 1), ('y', 2), ('root', 5), ('z', 2)]" in output
    assert ("    y = x * x" in output) == (sys.version_info >= (3, 13))  # which keeps its source
    assert len(output.splitlines()) >= 7


@pytest.mark.outside
def test_a_notebook_has_names_and_source():
    import nbformat
    from nbclient import NotebookClient

    cells = [nbformat.v4.new_code_cell(cell) for cell in SCRIPT.split("\n\n")]
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute()
    output = "".join(part["text"] for part in notebook.cells[-1].outputs)
    assert "found [('x', 2), ('y', 3), ('root', 6), ('z', 3)]" in output
    assert "    y = x * x" in output and "z = root * 2" in output
