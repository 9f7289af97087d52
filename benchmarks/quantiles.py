"""Quantiles against LightGBM's, and the cover of prediction intervals along the range and by group.

A ratio is of pinball losses on new rows, summed over the levels. A level's miss is how far it lies
outside the shares of true values below, and at or below, its quantile.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.peers import ask
from benchmarks.protocol import RealProblem, geometric_mean, real_data_options, real_problems
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from benchmarks.uneven_errors import TARGETS, uneven_table
from lowfold.arrays import Floats
from lowfold.control import Control, Effort
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fit import fit_supervised
from lowfold.supervised.goal import Goal
from lowfold.supervised.model import Prediction

LEVELS = np.array([0.05, 0.1, 0.5, 0.9, 0.95])
NEW_ROWS = 6000
SAMPLES = 110


def predicted(problem: RealProblem, effort: Effort, levels: Floats = LEVELS) -> Prediction:
    roles = {role: role for role in ("exposure", "group") if role in problem.train}
    features = tuple(name for name in problem.features if name not in roles)
    control, goal = (
        Control(seed=problem.seed, effort=effort),
        Goal(quantiles=tuple(levels.tolist())),
    )
    fit = fit_supervised(
        problem.train, Roles(features, ("target",), **roles), "auto", control, goal=goal
    )
    return for_serving(fit.model).predict(problem.test)


def covered(given: Prediction, truth: pd.Series) -> Floats:
    return ((given.lower[:, 0] <= truth) & (truth <= given.upper[:, 0])).to_numpy(float)


def pinball(quantiles: Floats, truth: Floats) -> float:
    misses = truth - quantiles
    return float(np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean())


def problems(options: argparse.Namespace) -> Iterator[list[RealProblem]]:
    for name in options.problems:
        tables = [
            uneven_table(name, options.rows + NEW_ROWS, np.random.default_rng(seed))
            for seed in range(options.seeds)
        ]
        yield [
            RealProblem(name, seed, table[: options.rows], table[options.rows :])
            for seed, table in enumerate(tables)
        ]
    for name in options.sets:
        yield real_problems(options.data, name, options.seeds)


def against_lightgbm(options: argparse.Namespace) -> None:
    table = MarkdownTable(
        "Problem",
        "Pinball ratio",
        "Worst level's miss",
        "95% intervals cover",
        "In the lowest fifth",
        "In the highest",
        "Seconds",
    )
    ratios = []
    for seeds in problems(options):
        runs = []
        for problem in seeds:
            began, given = time.process_time(), predicted(problem, options.effort)
            seconds, quantiles = time.process_time() - began, given.quantiles[:, 0]
            truth = problem.test[["target"]].to_numpy(float)
            asked = {"levels": LEVELS.tolist(), "seed": problem.seed}
            theirs = ask("quantiles", options.peer, problem.train, problem.test, **asked).values
            ratio = pinball(quantiles, truth) / pinball(np.array(theirs), truth)
            below, up_to = (truth < quantiles).mean(0), (truth <= quantiles).mean(0)
            miss = max(0.0, *(below - LEVELS), *(LEVELS - up_to))
            inside = covered(given, problem.test["target"])
            fifths = np.array_split(inside[given.values[:, 0].argsort()], 5)
            runs.append((ratio, miss, inside.mean(), fifths[0].mean(), fifths[-1].mean(), seconds))
        ratios.append(geometric_mean(run[0] for run in runs))
        table.row(seeds[0].name, ratios[-1], *np.mean(runs, axis=0)[1:].tolist())
    table.row("Geometric mean", geometric_mean(ratios), *[""] * 5)


def scanned(
    n_samples: int, n_scans: int, signal: float, random: np.random.Generator
) -> pd.DataFrame:
    cells = random.normal(size=(n_samples, 8))
    target = signal * (cells[:, 0] + np.sin(2 * cells[:, 1])) + random.normal(size=n_samples)
    group = np.arange(n_samples).repeat(n_scans)
    scans = pd.DataFrame(cells[group] + 0.02 * random.normal(size=(len(group), 8))).add_prefix("x")
    return scans.assign(group=group.astype(str), target=target[group])


def by_group(options: argparse.Namespace) -> None:
    table = MarkdownTable("Scans", "Signal", "Mean cover", "Least", "Fits covering 90%")
    for n_scans in options.scans:
        for signal in (0.0, 2.0):
            covers = []
            for seed in range(options.repeats):
                random = np.random.default_rng([seed, n_scans, int(signal)])
                tables = (
                    scanned(SAMPLES, n_scans, signal, random),
                    scanned(NEW_ROWS, 1, signal, random),
                )
                given = predicted(RealProblem("scans", seed, *tables), options.effort, LEVELS[:0])
                covers.append(float(covered(given, tables[1]["target"]).mean()))
            reached = f"{sum(cover >= 0.9 for cover in covers)} of {len(covers)}"
            table.row(n_scans, signal, float(np.mean(covers)), min(covers), reached)


def main() -> None:
    parser = real_data_options(__doc__)
    parser.set_defaults(sets=["diamonds", "california", "kin8nm"])
    parser.add_argument("--problems", nargs="*", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--peer", default="lightgbm")
    parser.add_argument("--scans", type=int, nargs="+", default=[2, 3, 10])
    parser.add_argument("--repeats", type=int, default=10)
    run_studies(parser, against_lightgbm, by_group)


if __name__ == "__main__":
    main()
