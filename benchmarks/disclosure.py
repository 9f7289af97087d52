"""What the measures of generated rows say of sources whose copying is known."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.distribution.report import DistributionReport, copying_notices, measure_rows
from lowfold.distribution.table import Form, TrainingTable, read_table
from lowfold.learners.options import Options

Source = Callable[[TrainingTable, int, np.random.Generator], pd.DataFrame]

VISITS_A_PERSON = 7


def people(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Draw one visit each of so many different persons."""
    age = random.integers(18, 90, n_rows)
    rows = pd.DataFrame(
        {
            "age": age,
            "height": random.normal(170, 9, n_rows).round(1),
            "town": random.choice(list("abcdefghijkl"), n_rows),
            "ill": np.where(random.uniform(size=n_rows) < age / 120, "yes", "no"),
        }
    )
    return with_visits(rows, random)


def with_visits(rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Keep the persons, and draw their visits afresh."""
    pulse = pd.Series(random.normal(60 + rows.age / 4, 8).round(1), rows.index)
    return rows.assign(
        pulse=pulse.mask(random.uniform(size=len(rows)) < 0.05),
        cost=random.lognormal(5 + (rows.ill == "yes"), 0.7).round(2),
    )


def training_table(n_rows: int, seed: int, *, repeated: bool = False) -> TrainingTable:
    random = np.random.default_rng(seed)
    frame = people(n_rows, random)
    if repeated:
        who = random.integers(n_rows // VISITS_A_PERSON, size=n_rows)
        frame = with_visits(frame.iloc[who].reset_index(drop=True), random)
        frame["email"] = [f"p{person}@example.com" for person in who]
    return read_table(frame, list(frame), Form(), Options(), Control(seed=seed))


def fresh(table: TrainingTable, n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    return people(n_rows, random)


def copies(table: TrainingTable, n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    return table.cells.iloc[random.choice(table.learn, n_rows)].reset_index(drop=True)


def noisy_copies(
    table: TrainingTable, n_rows: int, random: np.random.Generator, noise: float = 0.1
) -> pd.DataFrame:
    rows = copies(table, n_rows, random)
    for name, cells in rows.select_dtypes("number").items():
        rows[name] = cells + random.normal(0, noise * cells.std(), n_rows)
    return rows


def some_copies(table: TrainingTable, n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Copy a tenth of the training rows, with a little noise, in a tenth of the generated ones."""
    some = replace(table, learn=table.learn[: len(table.learn) // 10])
    parts = noisy_copies(some, n_rows // 10, random, 0.01), people(n_rows - n_rows // 10, random)
    return pd.concat(parts).sample(frac=1, random_state=random, ignore_index=True)


def new_visits(table: TrainingTable, n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Copy no row, but give every row a real person's fixed attributes."""
    return with_visits(copies(table, n_rows, random), random)


def measured(table: TrainingTable, source: Source, seed: int = 0) -> DistributionReport:
    random = np.random.default_rng([seed, 1])
    return measure_rows(table, lambda n_rows: source(table, n_rows, random), 0.95)


def figures(report: DistributionReport) -> list[float]:
    disclosure, auc = report.disclosure, report.detection_auc
    return [
        auc.estimate,
        (auc.lower or 0) <= 0.5 <= (auc.upper or 1),
        report.copied_share.estimate,
        disclosure.near_copies.excess.estimate,
        disclosure.membership_auc.estimate,
        disclosure.inference[0].right.excess.estimate,
        bool(copying_notices(report)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 2000])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--fresh-seeds", type=int, default=40)
    options = parser.parse_args()
    printed = MarkdownTable(
        *("Table", "Source", "Detection AUC", "Its interval holds 0.5", "`copied_share`"),
        *("Near copies", "Membership AUC", "Worst column", "Warned"),
    )
    cases = [
        (n_rows, False, source)
        for n_rows in options.rows
        for source in (fresh, copies, noisy_copies, some_copies)
    ]
    cases += [(options.rows[-1], True, source) for source in (fresh, new_visits)]
    for n_rows, repeated, source in cases:
        seeds = range(options.fresh_seeds if source is fresh else options.seeds)
        runs = [
            figures(measured(training_table(n_rows, seed, repeated=repeated), source, seed))
            for seed in seeds
        ]
        auc, covered, copied, near, membership, inferred, warned = np.mean(runs, 0)
        printed.row(
            f"{n_rows:,} rows" + f", {VISITS_A_PERSON} a person" * repeated,
            source.__name__.replace("_", " "),
            *(f"{auc:.2f}", f"{covered:.0%}", f"{copied:.2f}", f"{near:+.0%}"),
            *(f"{membership:.2f}", f"{inferred:+.0%}", f"{warned:.0%}"),
        )


if __name__ == "__main__":
    main()
