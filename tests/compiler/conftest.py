import copy
import functools
import platform

import pytest

from autograd_lite import nn
from autograd_lite.compiler.llvm import machine
from autograd_lite.training.run import Run
from tests.models import numbers

EAGER_STEP, SGD = Run.step, functools.partial(nn.SGD, lr=0.005)
HOSTS = {"this": machine.HOST}
if platform.machine().lower() in ("x86_64", "amd64"):
    HOSTS["sse2"] = machine.Host("x86-64", "", 2, 16)  # no FMA either
    if machine.HOST.lanes == 8:
        HOSTS["avx2"] = machine.Host("haswell", "", 4, 16)
if machine.HOST.lanes < 8:  # LLVM splits these vectors, so the code for them runs anywhere
    HOSTS["wide"] = machine.HOST._replace(lanes=8, registers=32)


@pytest.fixture(params=HOSTS)
def any_host(request, monkeypatch):
    """Compile for each other CPU that this one can stand in for."""
    monkeypatch.setattr(machine, "HOST", HOSTS[request.param])


@pytest.fixture
def few_rows_compile(monkeypatch):
    monkeypatch.setattr("autograd_lite.compiler.vsum.FEWEST_COMPILED", 1)


@pytest.fixture
def no_eager(monkeypatch, few_rows_compile):
    """Fail if machine code leaves a row or a step to the eager engine, which would hide a bug."""

    def refuse(*_):
        pytest.fail("the eager engine ran")

    for way in ("jit.Jit._in_python", "vmap.Vmap.in_python", "vsum.Vsum.row_in_python"):
        monkeypatch.setattr(f"autograd_lite.compiler.{way}", refuse)
    monkeypatch.setattr("autograd_lite.training.run.Run.step", refuse)


@pytest.fixture
def compare(no_eager, monkeypatch):
    """Train a model compiled and its copy eagerly, and check that they end up the same."""

    def compare(model, X, y, loss, optimizer=SGD, part=slice(None), **options):
        twin, options = copy.deepcopy(model), {"epochs": 2, "seed": 1, **options}
        fast = nn.fit(
            model, X, y, loss, optimizer(model.parameters()[part]), compiled=True, **options
        )
        monkeypatch.setattr(Run, "step", EAGER_STEP)
        slow = nn.fit(
            twin, X, y, loss, optimizer(twin.parameters()[part]), compiled=False, **options
        )
        assert (fast.compiled, slow.compiled) == (True, False)
        assert fast.loss == pytest.approx(slow.loss, rel=1e-9)
        assert numbers(model) == pytest.approx(numbers(twin), rel=1e-8, abs=1e-11)

    return compare
