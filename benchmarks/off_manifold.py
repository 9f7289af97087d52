"""How often `off_manifold` marks fresh rows, and rows whose columns were each permuted."""

import time

import numpy as np
import pandas as pd
import torch

from benchmarks.protocol import RealProblem, real_data_options, real_problems, set_names
from benchmarks.tables import MarkdownTable
from lowfold.geometry.support import fit_support
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.storage import for_serving

WIDE = 100
KINDS = ("Training", "Fresh", "Permuted", "One wild cell")


def marks(problem: RealProblem) -> tuple[pd.DataFrame, float]:
    """Return whether each row of each kind is marked, and the seconds that the fit took."""
    train, fresh = (part[list(problem.features)] for part in (problem.train, problem.test))
    encoder = fit_encoder(train)[0]
    encoded, began = encoder.encode(train), time.process_time()
    support = fit_support(encoder, encoded.matrix, pd.factorize(encoded.hashes)[0])
    seconds, support = time.process_time() - began, for_serving(support)
    random = np.random.default_rng(problem.seed)
    permuted = pd.DataFrame({name: random.permutation(cells) for name, cells in fresh.items()})
    numbers = [name for name in encoder.numbers if train[name].nunique() > 1]
    chosen = random.integers(len(numbers), size=(len(fresh), 1)) == np.arange(len(numbers))
    wild = pd.concat([fresh.drop(columns=numbers), fresh[numbers] + 1e12 * chosen], axis=1)
    given = (encoder.encode(rows, torch.float64) for rows in (train, fresh, permuted, wild))
    marked = [
        pd.DataFrame({"kind": kind, "off": support(rows.matrix, rows.cell_distance)[1]})
        for kind, rows in zip(KINDS, given, strict=True)
    ]
    return pd.concat(marked), seconds


def shares(marked: list[pd.DataFrame]) -> list[str]:
    means = pd.concat(marked).groupby("kind")["off"].mean()
    return [f"{means[kind]:.1%}" for kind in KINDS]


def main() -> None:
    options = real_data_options(__doc__).parse_args()
    table, pooled = MarkdownTable("Set", "Columns", *KINDS, "Fit (CPU s)"), []
    for name in set_names(options.sets):
        problems = real_problems(options.data, name, options.seeds)
        marked, seconds = zip(*map(marks, problems), strict=True)
        n_columns = len(problems[0].features)
        table.row(name, n_columns, *shares(list(marked)), f"{np.mean(seconds):.2f}")
        pooled += marked if n_columns >= WIDE else ()
    if pooled:
        table.row(f"Pooled, {WIDE} columns or more", "", *shares(pooled), "")


if __name__ == "__main__":
    main()
