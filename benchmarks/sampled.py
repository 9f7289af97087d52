"""The real tables as distributions, the peers' samples of them, and the outside detector."""

from pathlib import Path

import pandas as pd

from benchmarks import peers
from benchmarks.protocol import real_problems

TRAINING_ROWS, FRESH_ROWS = 6000, 3000
SMALLER_TRAINING_ROWS, SMALLER_FRESH_ROWS = 3000, 2000


def real_tables(data: Path, name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and the fresh rows, with a label as one more category."""
    problem = real_problems(data, name, seed + 1)[seed]
    table = pd.concat([problem.train, problem.test], ignore_index=True)
    table = table.astype({"target": str} if problem.task == "classification" else {})
    n_train, n_fresh = TRAINING_ROWS, FRESH_ROWS
    if len(table) < n_train + n_fresh:
        n_train, n_fresh = min(SMALLER_TRAINING_ROWS, len(table) * 3 // 5), SMALLER_FRESH_ROWS
    return table[:n_train], table[n_train : n_train + n_fresh]


def peer_sample(peer: str, train: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, float]:
    """Return a peer's rows, and the CPU seconds of its fit."""
    answer = peers.ask("samplers", peer, train, train[:1], n_rows=FRESH_ROWS, seed=seed).values
    return pd.DataFrame(answer["rows"], columns=train.columns), answer["fit_seconds"]


def outside_auc(generated: pd.DataFrame, fresh: pd.DataFrame) -> float:
    generated = generated[fresh.columns][: len(fresh)]
    return float(peers.ask("samplers", "detector", generated, fresh).values)
