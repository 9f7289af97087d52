"""Runs each benchmark once, tiny, so that it keeps working."""

import sys
from dataclasses import replace
from importlib import import_module

import pytest

from benchmarks import peers
from lowfold.learners import neural
from lowfold.selection import splits
from tests.library.tables import wavy


@pytest.fixture
def benchmark(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(peers, "PYTHON", sys.executable)
    monkeypatch.setattr(peers, "CACHE", tmp_path)
    monkeypatch.setattr(splits, "TESTED_PARTS", 2)  # Each part of a small table costs a fit.
    for effort, preset in neural.PRESETS.items():  # The fewest steps run the same code.
        monkeypatch.setitem(neural.PRESETS, effort, replace(preset, steps_per_root_row=1))
    (tmp_path / "supervised").mkdir()
    wavy(420).rename(columns={"y": "target"}).to_csv(
        tmp_path / "supervised/wavy.csv.gz", index=False
    )

    def run(module, *options, real=False):
        data = ["--data", str(tmp_path), "--sets", "wavy", "--seeds", "1"] if real else []
        monkeypatch.setattr("sys.argv", [module, *data, *map(str, options)])
        import_module(f"benchmarks.{module}").main()
        return capsys.readouterr().out

    return run
