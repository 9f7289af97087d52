"""Policies: true regret beside the peers and against the rows, and two published analyses."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.direct import log_slope
from benchmarks.logs import HILLSTROM, SUITE, KnownLog, generated, known_log
from benchmarks.protocol import geometric_mean
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.learners.options import Options
from lowfold.learners.sizing import Scaling
from lowfold.policy.fit import fit_policy
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles
from workers.warmup import warm_up

NHEFS = "age race sex smokeintensity smokeyrs wt71 active education exercise"


def suite(options: argparse.Namespace) -> None:
    headings = (f"{name} (CPU s)" for name in ("Lowfold", *options.peers))
    table, ratios = (
        MarkdownTable("Problem", *headings, "Best fixed action", "Local bound", "Optimal bound"),
        [],
    )
    for name in options.problems:
        runs, bounds = [], []
        for seed in range(options.seeds):
            log = known_log(options.data, name, seed, options.rows)
            fit, actions, seconds = log.fit(Control(seed=seed, effort=options.effort))
            runs.append([(log.regret(actions), seconds), *_peers(log, seed, options)])
            fixed = min(log.regret(np.full(len(actions), a)) for a in fit.study.actions.labels)
            regret = fit.report.regret
            bounds.append((fixed, regret.local.upper, regret.optimal.upper or np.inf))
        means = np.mean(runs, axis=0)
        ratios.append(means[0, 0] / means[1:, 0])
        medians = ["null" if np.isinf(median) else median for median in np.median(bounds, axis=0)]
        table.row(name, *(f"{regret:.3g} ({seconds:.0f})" for regret, seconds in means), *medians)
    table.row("Lowfold's ratio", "", *map(geometric_mean, np.array(ratios).T), "", "", "")


def extrapolating(options: argparse.Namespace) -> None:
    """On the log where nearly half the rows could not have been treated."""
    table = MarkdownTable("Seed", "Rows extrapolated", "Lowfold", *options.peers)
    runs = []
    for seed in range(options.seeds):
        log = known_log(options.data, "acic2016_01", seed, options.rows)
        fit, actions, _ = log.fit(
            Control(seed=seed, effort=options.effort), Goal(extrapolates=True)
        )
        runs.append([log.regret(actions), *(regret for regret, _ in _peers(log, seed, options))])
        table.row(seed, f"{fit.extrapolation.share if fit.extrapolation else 0:.0%}", *runs[-1])
    means = np.mean(runs, axis=0)
    table.row("Lowfold's ratio", "", "", *means[0] / means[1:])


def _peers(log: KnownLog, seed: int, options: argparse.Namespace) -> list[tuple[float, float]]:
    """Return each peer's regret and CPU seconds."""
    answers = (
        peers.ask("policies", peer, log.train, log.test, dose=log.dose, seed=seed)
        for peer in options.peers
    )
    return [(log.regret(answer.values), answer.cpu_seconds) for answer in answers]


def rate(options: argparse.Namespace) -> None:
    table, regrets = MarkdownTable("Rows", "Regret on `bandit`"), []
    for n_rows in options.sizes:
        logs = [generated("bandit", n_rows, seed) for seed in range(options.seeds)]
        regrets.append(
            np.mean([log.regret(log.fit(Control(effort=options.effort))[1]) for log in logs])
        )
        table.row(n_rows, regrets[-1])
    table.row("Slope", log_slope(options.sizes, regrets))
    table.row("Theorem 6.2's", -Scaling(1, 3, 2).regression_rate / 2)


def published(options: argparse.Namespace) -> None:
    table = MarkdownTable("Figure", "Published", "Lowfold, by seed")
    for name, roles in (
        ("nhefs", LogRoles(tuple(NHEFS.split()), "qsmk", "wt82_71")),
        ("hillstrom", LogRoles(tuple(HILLSTROM), "segment", "visit")),
    ):
        log = read_log(pd.read_csv(options.data / "policy" / f"{name}.csv.gz"), roles)
        controls = [Control(seed=seed, effort=options.effort) for seed in range(options.seeds)]
        reports = [fit_policy(log, Goal(), control, Options()).report for control in controls]
        figures = [
            report.effects if name == "nhefs" else report.action_values for report in reports
        ]
        stated = [3.44] if name == "nhefs" else [0.1828, 0.1062, 0.1514]
        for value, by_seed in zip(stated, zip(*figures, strict=True), strict=True):
            told = ", ".join(f"{f.estimate:.4g} [{f.lower:.4g}, {f.upper:.4g}]" for f in by_seed)
            table.row(f"{name}, {by_seed[0].action}", str(value), told)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds supervised/ and policy/")
    parser.add_argument("--problems", nargs="+", default=SUITE)
    parser.add_argument("--peers", nargs="*", default=["forest", "lightgbm"])
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 4000, 16000, 32000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    warm_up("cpu")
    run_studies(parser, suite, extrapolating, rate, published)


if __name__ == "__main__":
    main()
