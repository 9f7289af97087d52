"""How often `drift` alarms on fresh rows, what it finds when they change, and what it costs."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.direct import fit_directly
from benchmarks.drift_tables import POPULATIONS, Draw, Population, normal
from benchmarks.protocol import CLASSIFICATION
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.drift.report import Drift
from lowfold.storage import for_serving
from lowfold.supervised.model import SupervisedModel

REAL = "adult california diamonds titanic spam gasoline tecator nirsoil usps prostate banking"
FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 50, 50_000, 2 * 10**7
MOST_TRAINING_ROWS = 2000
CHANGED_ROWS = 1000

Change = Callable[[pd.Series, np.random.Generator], pd.Series]


def replaced(share: float, value: object) -> Change:
    return lambda cells, random: cells.mask(random.random(len(cells)) < share, value)


CHANGES: dict[str, Change] = {
    "Mean up by 0.5 deviations": lambda cells, _: cells + 0.5,
    "Deviation × 1.5": lambda cells, _: cells * 1.5,
    "Two humps, of the same mean and deviation": lambda cells, _: (
        0.9 * np.sign(cells) + cells / 7.6
    ),
    "5% empty": replaced(0.05, np.nan),
    "5% in another unit": lambda cells, random: replaced(0.05, cells * 1000)(cells, random),
    "A new category in 5%": replaced(0.05, "new"),
    "One of four categories from 25% to 44%": replaced(0.25, "a"),
}


def fitted(frame: pd.DataFrame, task: str, seed: int) -> SupervisedModel:
    control = Control(seed=seed, effort="fast")
    return for_serving(fit_directly(frame, task, control, risk_curve=False).fit.model)


def sizes(count: int, most: int) -> np.ndarray:
    return np.geomspace(min(FEWEST_ROWS, most // 2), most, count).round().astype(int)


def real_population(data: Path, name: str, seed: int) -> tuple[Population, int]:
    """Return a set whose batches come from the rows that are not learnt, and their number."""
    table = pd.read_csv(data / "supervised" / f"{name}.csv.gz").sample(frac=1, random_state=seed)
    cut = min(len(table) // 2, MOST_TRAINING_ROWS)
    task = "classification" if name in CLASSIFICATION else "regression"
    rest = table[cut:]
    population = Population(
        lambda n, _: table[:n], cut, task, lambda n, random: rest.sample(n, random_state=random)
    )
    return population, len(rest)


def fresh_reports(name: str, options: argparse.Namespace) -> Iterator[tuple[int, Drift, Drift]]:
    """Yield the training rows, and a batch's drift with the summaries and without them."""
    for seed in range(options.fits):
        random, population, most = np.random.default_rng(seed), POPULATIONS.get(name), options.rows
        if population is None:
            population, most = real_population(options.data, name, seed)
        model = fitted(population.draw(population.n_training, random), population.task, seed)
        most = min(most, options.rows, MOST_CELLS // len(model.columns))
        for n_rows in sizes(options.batches, most)[::-1][seed :: options.fits]:
            batch = (population.draw_batch or population.draw)(n_rows, random)
            older = replace(model, summaries=None)
            yield population.n_training, model.drift(batch), older.drift(batch)


def false_alarms(options: argparse.Namespace) -> None:
    parts = ("By a column", "By the predictions", "By the manifold", "Without summaries")
    table = MarkdownTable("Table", "Training rows", "Columns", "Batch rows", "Alarms", *parts)
    totals = []

    def shares(alarms: list[list[bool]]) -> Iterator[str]:
        return (f"{share:.1%}" for share in np.mean(alarms, 0))

    for name in options.tables or [*POPULATIONS, *(REAL.split() if options.data else ())]:
        (n_training, *_), reports, older = zip(*fresh_reports(name, options), strict=True)
        alarms = [
            [
                report.drifted,
                report.columns[0].drifted,
                report.predictions[0].drifted,
                report.off_manifold_drifted,
                other.drifted,
            ]
            for report, other in zip(reports, older, strict=True)
        ]
        rows = [report.n_rows for report in reports]
        span = f"{min(rows):,} to {max(rows):,}"
        table.row(name, f"{n_training:,}", f"{len(reports[0].columns):,}", span, *shares(alarms))
        totals += alarms
    table.row(f"All {len(totals):,} batches", "", "", "", *shares(totals))


def with_category(draw: Draw) -> Draw:
    return lambda n, random: draw(n, random).assign(kind=random.choice(list("abcd"), n))


def found(
    models: list[SupervisedModel], draw: Draw, change: str, n_batches: int
) -> tuple[str, str]:
    """Return how often the changed column is named first, and how often it has drifted."""
    random, outcomes = np.random.default_rng(1000), []
    for i in range(n_batches):
        model, batch = models[i % len(models)], draw(CHANGED_ROWS, random)
        name = "kind" if "categor" in change else str(random.choice(model.encoder.numbers))
        batch[name] = CHANGES[change](batch[name], random)
        first = model.drift(batch).columns[0]
        outcomes.append((first.name == name, first.name == name and first.drifted))
    named, drifted = np.mean(outcomes, 0)
    return f"{named:.1%}", f"{drifted:.1%}"


def changes(options: argparse.Namespace) -> None:
    def fits(draw: Draw, n_rows: int) -> list[SupervisedModel]:
        frames = (draw(n_rows, np.random.default_rng(seed)) for seed in range(options.fits))
        return [fitted(frame, "regression", seed) for seed, frame in enumerate(frames)]

    shift, *others = CHANGES
    headings = (
        "Change in one column",
        "Correlation",
        "Training rows",
        "Named first",
        "And drifted",
    )
    table = MarkdownTable(*headings)
    for correlation in (0.0, 0.8):
        draw = normal(20, correlation)
        for n_rows in options.training:
            shares = found(fits(draw, n_rows), draw, shift, options.batches)
            table.row(shift, correlation, f"{n_rows:,}", *shares)
    draw, n_rows = with_category(normal(19)), options.training[-1]
    models = fits(draw, n_rows)
    for change in others:
        table.row(change, 0, f"{n_rows:,}", *found(models, draw, change, options.batches))
    large, random = [], np.random.default_rng(1000)
    for model in models * max(options.batches // 10 // len(models), 1):
        batch = draw(options.rows, random)
        large.append(model.drift(batch.assign(x0=batch["x0"] + 0.1)).drifted)
    print(f"\nAlarms at 0.1 deviations in {options.rows:,} rows: {sum(large)} of {len(large)}.")


def least_seconds(call: Callable[[pd.DataFrame], object], batch: pd.DataFrame) -> float:
    def once() -> float:
        began = time.process_time()
        call(batch)
        return time.process_time() - began

    return min(once(), once())


def times(options: argparse.Namespace) -> None:
    table = MarkdownTable("Columns", "Batch rows", "Predict (CPU s)", "Drift (CPU s)", "Ratio")
    for n_columns in options.widths:
        random, draw = np.random.default_rng(0), normal(n_columns, 0.1)
        model = fitted(
            draw(min(options.training[-1], 2_000_000 // n_columns), random), "regression", 0
        )
        for n_rows in sorted({100, min(2 * options.rows, MOST_CELLS // n_columns)}):
            batch = draw(n_rows, random)
            predict, drift = (least_seconds(call, batch) for call in (model.predict, model.drift))
            table.row(f"{n_columns:,}", f"{n_rows:,}", predict, drift, drift / predict)


def main() -> None:
    studies = {"fresh": false_alarms, "changes": changes, "times": times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--data", type=Path, help="holds supervised/NAME.csv.gz")
    parser.add_argument("--tables", nargs="+", help="generated or real ones")
    parser.add_argument("--fits", type=int, default=5, help="among which the batches are shared")
    parser.add_argument("--batches", type=int, default=200)
    parser.add_argument("--rows", type=int, default=MOST_ROWS, help="in the largest batch")
    parser.add_argument("--training", type=int, nargs="+", default=[60, 200, 1000])
    parser.add_argument("--widths", type=int, nargs="+", default=[20, 400, 20_000])
    options = parser.parse_args()
    studies[options.study](options)


if __name__ == "__main__":
    main()
