"""Runs each benchmark once, tiny, so that it keeps working."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.estimators.tables import wavy

ROOT = Path(__file__).parents[2]


@pytest.fixture
def benchmark(tmp_path):
    (tmp_path / "supervised").mkdir()
    wavy(420).rename(columns={"y": "target"}).to_csv(
        tmp_path / "supervised/wavy.csv.gz", index=False
    )

    def run(module, *options, real=False):
        data = ["--data", str(tmp_path), "--sets", "wavy", "--seeds", "1"] if real else []
        done = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{module}", *data, *options],
            cwd=ROOT,
            env=os.environ | {"PEERS_PYTHON": sys.executable, "PEERS_CACHE": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
