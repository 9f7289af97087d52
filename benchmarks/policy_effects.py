"""Effects for each row: their error, their intervals, and claims that they differ between rows."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import peers
from benchmarks.logs import SUITE, KnownLog, generated, known_log, tabled
from benchmarks.protocol import geometric_mean
from benchmarks.studies import repeated, run_studies
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.learners.options import Options
from lowfold.policy.fit import PolicyFit, fit_policy
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.storage import for_serving
from workers.warmup import warm_up

FRESH_ROWS = 4000
N_SITES = 40
N_SORTED_GROUPS = 10
LOGS = ["bandit", "dose", "step", "noise", "constant", "small", "rare", "sites"]


def true_effects(log: KnownLog, fit: PolicyFit, baseline: int) -> Floats:
    """Shapes: (test rows, actions - 1)."""
    means = [log.rewards(np.full(len(log.test), a)) for a in fit.study.actions.labels]
    return (np.delete(means, baseline, axis=0) - means[baseline]).T


def errors(log: KnownLog, fit: PolicyFit, seed: int) -> tuple[float, float]:
    """Return the root mean squared errors of Lowfold's effects and of CausalForestDML's.

    Both are against the first action, which is the forest's baseline.
    """
    estimates = for_serving(fit.model).decide(log.test).effects[..., 0]
    estimates = np.insert(estimates, fit.study.objective.baseline, 0, axis=1)
    forest = peers.ask("policies", "causal_forest", log.train, log.test, seed=seed).values
    truth = true_effects(log, fit, 0)
    both = [estimates[:, 1:] - estimates[:, :1], np.reshape(forest, truth.shape)]
    return tuple(np.sqrt(np.square(both - truth).mean(axis=(1, 2))))


def intervals(log: KnownLog, fit: PolicyFit) -> tuple[float, float, float, float]:
    """Sort the test rows into tenths by each estimate, and set their mean ends by their true mean.

    Returns how many of the tenths are covered, how many of the two outermost, the median width,
    and the share of effects that have an interval.
    """
    effects = for_serving(fit.model).decide(log.test).effects
    truth = true_effects(log, fit, fit.study.objective.baseline)
    table = np.concatenate([effects, truth[..., None]], axis=2).swapaxes(0, 1)
    tenths = []
    for rows in table:
        if len(rows := rows[np.isfinite(rows[:, 1])]) >= N_SORTED_GROUPS:
            parts = np.array_split(rows[rows[:, 0].argsort(kind="stable")], N_SORTED_GROUPS)
            tenths.append([part.mean(0) for part in parts])
    if not tenths:
        return np.nan, np.nan, np.nan, 0.0
    _, lower, upper, mean = np.moveaxis(tenths, 2, 0)
    covered, given = (lower <= mean) & (mean <= upper), np.isfinite(effects[..., 1])
    return covered.mean(), covered[:, [0, -1]].mean(), np.median(upper - lower), given.mean()


def draw(name: str, n_rows: int, seed: int) -> KnownLog:
    """Only in `bandit`, `dose` and `step` do the effects differ between rows."""
    if name in ("bandit", "dose"):
        return generated(name, n_rows, seed, FRESH_ROWS)
    random, n_rows = np.random.default_rng([seed, 11]), n_rows // 5 if name == "small" else n_rows
    cells = random.normal(size=(n_rows + FRESH_ROWS, 10))
    cells[:, 7:] = cells[:, 7:] > [0, 0.5, 1.2]
    level, noise = np.sin(2 * cells[:, 0]) + cells[:, 1], random.normal(size=len(cells))
    effect = cells[:, 8] if name == "step" else np.full(len(cells), 0.5)
    given = random.uniform(size=len(cells)) < expit(cells[:, 0] - 0.5 * cells[:, 1])
    site = random.integers(N_SITES, size=len(cells))
    if name == "noise":
        level, effect = 0 * level, 0 * effect
    elif name == "rare":
        level, effect = 0.1 * expit(level), 0.06 * effect
        noise = (random.uniform(size=len(cells)) < level + given * effect) - level - given * effect
    elif name == "sites":
        given, noise = site % 2 == 1, noise + random.normal(size=N_SITES)[site]
        cells[:, 6] = random.normal(size=N_SITES)[site]
    frame = pd.DataFrame(cells).add_prefix("x")
    train = frame.assign(action=given.astype(int), reward=(level + given * effect + noise).round(9))
    train = train.assign(site=site) if name == "sites" else train
    return tabled(train[:n_rows], frame[n_rows:], np.c_[level, level + effect][n_rows:])


def repeat(name: str, n_rows: int, seed: int) -> tuple[float, ...]:
    log = draw(name, n_rows, seed)
    roles = replace(log.roles, group="site" if "site" in log.train else None)
    control = Control(seed=seed, effort="fast")
    fit = fit_policy(read_log(log.train, roles), Goal(), control, Options(risk_curve=False))
    return (*intervals(log, fit), fit.report.heterogeneity.differs)


def accuracy(options: argparse.Namespace) -> None:
    table = MarkdownTable("Problem", "Lowfold", "CausalForestDML", "Ratio", "Covered", "Differs")
    ratios = []
    for name in options.problems:
        runs = []
        for seed in range(options.seeds):
            log = known_log(options.data, name, seed, options.suite_rows)
            fit = log.fit(Control(seed=seed, effort=options.effort))[0]
            differs = fit.report.heterogeneity.differs
            runs.append((*errors(log, fit, seed), intervals(log, fit)[0], differs))
        error, forest, covered, differs = np.mean(runs, axis=0)
        ratios.append(error / forest)
        table.row(name, error, forest, ratios[-1], f"{covered:.0%}", f"{differs:.0%}")
    table.row("Geometric mean", "", "", geometric_mean(ratios), "", "")


def coverage(options: argparse.Namespace) -> None:
    table = MarkdownTable(
        "Log", "Covered", "Outer tenths", "Have an interval", "Said to differ", "Median width"
    )
    for name in options.logs:
        runs = repeated(options.repeats, repeat, name, options.rows)
        covered, outer, width, given, differs = np.nanmean(runs, axis=0)
        table.row(name, *(f"{share:.0%}" for share in (covered, outer, given, differs)), width)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds supervised/ and policy/")
    parser.add_argument("--problems", nargs="+", default=[p for p in SUITE if p != "dose"])
    parser.add_argument("--suite-rows", type=int, default=8000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=LOGS)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=100)
    warm_up("cpu")
    run_studies(parser, accuracy, coverage)


if __name__ == "__main__":
    main()
