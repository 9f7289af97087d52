"""All run on one service, since starting it is most of their cost."""

from contextlib import nullcontext

import pytest

from benchmarks.service import running_service
from tests.conftest import started


@pytest.fixture(scope="module")
def running():
    with started(running_service()) as service:
        yield service


@pytest.fixture
def run(running, monkeypatch, benchmark):
    def run(module, *options, real=False):
        monkeypatch.setattr(f"benchmarks.{module}.running_service", lambda *_: nullcontext(running))
        return benchmark(module, *options, real=real)

    return run


def test_supervised(run, tmp_path):
    options = ["--peers", "linear", "--effort", "fast", "--coverage", "--plot", tmp_path / "a.svg"]
    printed = run("supervised", *options, real=True)
    assert ">wavy<" in (tmp_path / "a.svg").read_text()
    ratio = next(line for line in printed.splitlines() if line.startswith("| linear |"))
    assert float(ratio.split("|")[2]) < 0.5


def test_overhead(run):
    assert "| wavy |" in run("overhead", real=True)


def test_watching(run):
    sizes = ["--training", 30, 30, "--few", 5, "--many", 9, "--repeats", 1, "--predictions", 0]
    assert "| drift | 9 |" in run("watching", "--verbs", "drift", *sizes)


def test_sampling(run):
    assert "| 10 | text/csv |" in run("sampling", "--rows", "10")


def test_latency(run):
    small = ["--columns", "10", "--rows", "100", "--effort", "fast", "--peer", "linear"]
    printed = run("latency", *small, "--requests", "5", "--clients", "4", "--seconds", "0.3")
    clients, _, faults, others = printed.splitlines()[-1].strip("| ").split(" | ")[:4]
    assert (clients, faults, others) == ("4", "0", "0")


def test_fairness(run):
    small = ["--rows", "300", "--columns", "10", "--train-rows", "100", "--idle-seconds", "0"]
    wide = ["--wide-rows", "3", "--wide-columns", "10", "--answer-rows", "300", "--targets", "2"]
    printed = run("fairness", *small, *wide)
    assert "| JSON | 300 |" in printed and "| CSV | text/csv |" in printed


def test_scale(run):
    printed = run("scale", "--rows", "400", "--columns", "10", "--effort", "fast")
    assert "| 400 | predict |" in printed
