"""How often a small table's metric intervals cover the final model's error on fresh rows.

Above 300 rows, their width is compared with that from holding out one fifth, as 0.1.0 did.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.direct import Timed, fit_directly
from benchmarks.small_problems import MANIFOLDS, NOISE, REAL, RECIPES, SmallTable, small_table
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.intervals import Averager, Interval
from lowfold.selection import splits
from lowfold.supervised.metrics import Metrics, Observed, measure

METRICS = ("rmse", "mae", "r2", "accuracy", "log_loss")
CHANCE = {"r2": 0.0, "auc": 0.5}
ONE_HOLDOUT = 300
"""Up to this many rows, 0.1.0 held out several fifths in turn."""


@dataclass(frozen=True)
class Outcome:
    problem: str
    rows: int
    metric: str
    covered: bool
    width: float
    """Over the width from a fifth, or NaN where that was not measured."""
    claims_skill: bool


def intervals(metrics: Metrics) -> dict[str, Interval]:
    return {name: interval for name, interval in vars(metrics).items() if interval}


def width(interval: Interval) -> float:
    return (interval.upper or 0.0) - (interval.lower or 0.0)


def true_metrics(fitted: Timed, table: SmallTable) -> Metrics:
    target, n_rows = fitted.fit.model.target, len(table.fresh)
    rows = Averager(np.ones(n_rows), np.arange(n_rows), 0.95)
    return measure(Observed(target, target.read(table.fresh), rows), fitted.predict(table.fresh))


def outcomes(name: str, n_rows: int, seed: int, options: argparse.Namespace) -> Iterator[Outcome]:
    table = small_table(name, n_rows, seed, options.data)

    def fit() -> Timed:
        return fit_directly(table.train, table.task, Control(seed=seed, effort=options.effort))

    fitted, fifth = fit(), {}
    reported, truth = intervals(fitted.fit.metrics), intervals(true_metrics(fitted, table))
    if n_rows > ONE_HOLDOUT and name not in NOISE:
        with patch.object(splits, "MOST_CROSSED", 0):
            fifth = intervals(fit().fit.metrics)
    skilled = any((reported[m].lower or 0.0) > CHANCE[m] for m in CHANCE if m in reported)
    for metric in filter(reported.__contains__, METRICS):
        interval = reported[metric]
        assert interval.lower is not None and interval.upper is not None
        covered = interval.lower <= truth[metric].estimate <= interval.upper
        ratio = width(interval) / width(fifth[metric]) if fifth else np.nan
        yield Outcome(name, n_rows, metric, covered, ratio, skilled)


def show(results: pd.DataFrame, by: str) -> None:
    table = MarkdownTable(by.capitalize(), "Intervals", "Coverage", "Median width over a fifth's")
    for name, part in [*results.groupby(by, sort=False), ("All", results)]:
        ratios = part["width"].dropna()
        table.row(name, len(part), part["covered"].mean(), ratios.median() if len(ratios) else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds supervised/NAME.csv.gz, for real tables")
    parser.add_argument("--problems", nargs="+", choices=[*RECIPES, *MANIFOLDS, *REAL])
    parser.add_argument("--sizes", type=int, nargs="+", default=[60, 150, 350, 600])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="fast")
    options = parser.parse_args()
    problems = options.problems or [*RECIPES, *MANIFOLDS, *(REAL if options.data else ())]
    if options.data is None and set(problems) & set(REAL):
        parser.error("Real tables need --data.")
    results = pd.DataFrame(
        outcome
        for name in problems
        for n_rows in options.sizes
        for seed in range(options.seeds)
        for outcome in outcomes(name, n_rows, seed, options)
    )
    for by in ("problem", "rows", "metric"):
        show(results, by)
    noise = results[results["problem"].isin(NOISE) & results["metric"].isin(("r2", "accuracy"))]
    print(f"\nSkill is claimed on {noise['claims_skill'].sum()} of {len(noise)} tables of noise.")


if __name__ == "__main__":
    main()
