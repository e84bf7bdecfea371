"""A container's memory limit is seen, wherever the kernel keeps it."""

import pytest

import autograd_lite as ag

NO_LIMIT = 2**63 - 4096  # as version 1 writes it


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 10**8}),
        ("0::/jobs/7/step", {"jobs/7/step/memory.max": "max", "jobs/7/memory.max": 10**8}),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 10**8}),
        (
            "4:memory:/job:7\n0::/",
            {"memory/memory.limit_in_bytes": NO_LIMIT, "memory/job:7/memory.limit_in_bytes": 10**8},
        ),
    ],
)
def test_work_past_a_control_groups_limit_is_refused(groups, files, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr("autograd_lite.compiler.runtime.memory.ROOT", tmp_path)

    def f(rate):
        return ag.scan(lambda x, _: (x * rate, None), 1.0, length=12_000_000)[0]

    with pytest.raises(MemoryError, match=r"room for 0\.1"):
        ag.jit(ag.grad(f))(1.0)
