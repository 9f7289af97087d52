"""Runs the peers in an environment of their own, and keeps their answers."""

import hashlib
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

HERE = Path(__file__).parent
PYTHON = os.environ.get("PEERS_PYTHON", str(HERE.parents[1] / ".venv-peers/bin/python"))
CACHE = Path(os.environ.get("PEERS_CACHE", HERE.parent / ".cache"))


@dataclass(frozen=True)
class Answer:
    values: Any
    seconds: float
    """As measured when the answer was made. Empty the cache before comparing times."""
    cpu_seconds: float


def ask(
    script: str, peer: str, train: pd.DataFrame, test: pd.DataFrame, **options: object
) -> Answer:
    """Have `peer`, a function in `script`, learn from `train` and answer for `test`."""
    request = json.dumps(options, sort_keys=True)
    digest = hashlib.sha256(request.encode())
    for table in (train, test):
        digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    saved = CACHE / f"{script}-{peer}-{digest.hexdigest()[:20]}.json"
    if not saved.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            train.to_parquet(Path(folder, "train.parquet"))
            test.to_parquet(Path(folder, "test.parquet"))
            command = [PYTHON, str(HERE / "launch.py"), script, peer, request, str(saved.resolve())]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return Answer(**json.loads(saved.read_text()))
