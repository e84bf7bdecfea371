import copy
import functools
import platform

import pytest

from autograd_lite import nn
from autograd_lite.compiler.driver import Driver
from autograd_lite.compiler.llvm import machine
from tests.models import numbers

SGD = functools.partial(nn.SGD, lr=0.005)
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
def fallbacks(monkeypatch, few_rows_compile):
    """Lists the reason for each call, row or step that is left to Python."""
    reasons, fall_back = [], Driver.fall_back

    def counting(driver, entry, run):
        reasons.append(entry.closed_by)
        return fall_back(driver, entry, run)

    monkeypatch.setattr(Driver, "fall_back", counting)
    return reasons


@pytest.fixture
def compiles(fallbacks):
    """Fail if anything is left to Python, which would give the right answer and hide a bug."""
    yield
    assert not fallbacks


@pytest.fixture
def compare(compiles):
    """Train a model compiled and its copy eagerly, and check that they end up the same."""

    def compare(model, X, y, loss, optimizer=SGD, part=slice(None), **options):
        twin, options = copy.deepcopy(model), {"epochs": 2, "seed": 1, **options}
        fast = nn.fit(
            model, X, y, loss, optimizer(model.parameters()[part]), compiled=True, **options
        )
        slow = nn.fit(
            twin, X, y, loss, optimizer(twin.parameters()[part]), compiled=False, **options
        )
        assert (fast.compiled, slow.compiled) == (True, False)
        assert fast.loss == pytest.approx(slow.loss, rel=1e-9)
        assert numbers(model) == pytest.approx(numbers(twin), rel=1e-8, abs=1e-11)

    return compare
