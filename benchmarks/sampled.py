"""The real tables as distributions, and the peers' samples of them."""

from pathlib import Path

import pandas as pd

from benchmarks import peers
from benchmarks.protocol import real_problems

SAMPLED_ROWS = 4000


def real_tables(data: Path, name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and test rows, with a label as one more category."""
    problem = real_problems(data, name, seed + 1)[seed]
    types = {"target": str} if problem.task == "classification" else {}
    return problem.train.astype(types), problem.test.astype(types)


def peer_sample(peer: str, train: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, float]:
    """Return a peer's rows, and its CPU seconds."""
    answer = peers.ask("samplers", peer, train, train[:1], n_rows=SAMPLED_ROWS, seed=seed)
    return pd.DataFrame(answer.values, columns=train.columns), answer.cpu_seconds
