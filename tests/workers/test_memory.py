import signal
import sys
from collections import Counter

import numpy as np
import psutil
import pyarrow as pa
import pytest
import torch

from workers import child, memory, runner
from workers.protocol import OUT_OF_MEMORY

MIB = 2**20


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Return a function that writes a file of a stand-in for /proc and /sys."""
    monkeypatch.setattr(memory, "ROOT", tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    return write


def alone():
    return memory.share(memory.find_pools(), Counter()).n_bytes


@pytest.mark.parametrize(
    ("cgroup", "limits"),
    [
        ("0::/", {"memory.max": 100 * MIB}),
        ("0::/slice/unit", {"slice/unit/memory.max": "max", "slice/memory.max": 100 * MIB}),
        ("5:cpu:/\n4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": 100 * MIB}),
    ],
    ids=["container", "enclosing group", "cgroup v1"],
)
def test_the_default_limit_is_a_share_of_the_tightest_cgroup(kernel, cgroup, limits):
    kernel("proc/self/cgroup", f"{cgroup}\n")
    assert alone() == int(0.8 * psutil.virtual_memory().total)
    for name, limit in limits.items():
        kernel(f"sys/fs/cgroup/{name}", f"{limit}\n")
    assert alone() == 80 * MIB


def test_a_container_shares_its_limit_within_it_and_the_machine_with_every_other(kernel):
    total = psutil.virtual_memory().total
    kernel("proc/sys/kernel/random/boot_id", "machine\n")

    def container(name, limit):
        kernel("proc/self/cgroup", f"0::/{name}\n")
        kernel(f"sys/fs/cgroup/{name}/memory.max", f"{limit}\n")
        return memory.find_pools()

    small, other, unlimited = container("a", 100 * MIB), container("b", MIB), container("c", "max")
    assert memory.share(small, Counter([*small, *other])) == memory.Share(40 * MIB, 2)
    assert memory.share(unlimited, Counter([*small, *other])) == memory.Share(
        int(0.8 * total / 3), 3
    )
    kernel("proc/sys/kernel/random/boot_id", "another machine\n")
    assert memory.share(container("a", 100 * MIB), Counter([*small])) == memory.Share(80 * MIB, 1)


@pytest.mark.parametrize("counter", ["sys/fs/cgroup/memory.events", "proc/vmstat"])
def test_the_kernels_kill_is_out_of_memory_and_any_other_is_a_crash(kernel, monkeypatch, counter):
    dies = f"import os; os.kill(os.getpid(), {signal.SIGKILL:d})"
    counts = f"open({str(memory.ROOT / counter)!r}, 'w').write('oom_kill 4')"
    kernel("proc/self/cgroup", "0::/\n")
    kernel("proc/vmstat", "oom_kill 9\n")
    kernel(counter, "oom 5\noom_kill 3\n")

    def ending(program):
        monkeypatch.setattr(child, "COMMAND", [sys.executable, "-c", program])
        process = child.Child("cpu")
        message = process.receive(120)
        process.kill()
        return message

    assert ending(dies).kind == "crashed"
    assert ending(f"{counts}; {dies}") == OUT_OF_MEMORY


@pytest.mark.parametrize(
    ("allocate", "code"),
    [
        (lambda: torch.empty(2**58), "out_of_memory"),
        (lambda: np.empty(2**58), "out_of_memory"),
        (lambda: pa.allocate_buffer(2**60), "out_of_memory"),
        (lambda: torch.empty(-1), "internal_error"),
    ],
    ids=["torch", "numpy", "arrow", "another fault"],
)
def test_a_refused_allocation_fails_the_job_with_that_cause(tmp_path, monkeypatch, allocate, code):
    monkeypatch.setenv("LOWFOLD_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(runner, "warm_up", lambda device: None)
    monkeypatch.setattr(runner.Runner, "_produce", lambda *_: allocate())
    ending = runner.Runner("cpu", print).run("job")
    assert (ending.kind, ending.code, ending.reusable) == ("failed", code, False)
