import platform

import pytest

from autograd_lite.compiler import calls, machine

HOSTS = {"this": machine.HOST}
if platform.machine().lower() in ("x86_64", "amd64"):
    HOSTS["sse2"] = machine.Host("x86-64", "", 2, 16)  # no FMA either
    if machine.HOST.lanes == 8:
        HOSTS["avx2"] = machine.Host("haswell", "", 4, 16)


@pytest.fixture(params=HOSTS)
def any_host(request, monkeypatch):
    """Compile for each narrower CPU that this one can stand in for."""
    monkeypatch.setattr(machine, "HOST", HOSTS[request.param])


@pytest.fixture
def no_eager(monkeypatch):
    """Fail if machine code leaves a row or a step to the eager engine, which would hide a bug."""

    def refuse(*_):
        pytest.fail("the eager engine ran")

    monkeypatch.setattr(calls.Compilable, "eagerly", refuse)
    monkeypatch.setattr("autograd_lite.nn.run.Run.step", refuse)
