"""Both run on one cluster, since starting it is most of their cost."""

from contextlib import nullcontext

import pytest

from benchmarks import soak, workers
from tests.conftest import started
from tests.workers.cluster import running_cluster


@pytest.fixture(scope="module")
def cluster():
    with started(running_cluster(n_nodes=1, n_workers=2)) as cluster:
        yield cluster


@pytest.fixture
def run(cluster, monkeypatch, benchmark):
    def run(module, *options):
        monkeypatch.setattr(module, "running_cluster", lambda **_: nullcontext(cluster))
        return benchmark(module.__name__.removeprefix("benchmarks."), *options)

    return run


def test_soak(run):
    printed = run(soak, "--jobs", "4", "--faults", "flush-redis")
    assert "| 4 | 4 | 0 | 0 |" in printed
    assert "| 0 | 0 | 0 | 0 | 0 |" in printed


def test_workers(run):
    assert "| 1 | 120 |" in run(workers, "--jobs", "1", "--rows", "120")
