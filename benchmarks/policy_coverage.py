"""How often a policy's value interval and regret bounds hold, over repeats with known truth.

Besides the learnt policy, two poor ones are evaluated on the same rows: the reward model's worst
action, and one that gives that to a random half of the rows, which no cell can pick out.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.logs import KnownLog, generated, tabled
from benchmarks.studies import repeated
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats, Integers, squared_distances
from lowfold.control import Control
from lowfold.geometry.metric import fit_metric
from lowfold.policy.fit import PolicyFit
from lowfold.policy.results.regret import find_cells
from lowfold.policy.results.report import PolicyReport, report
from lowfold.storage import for_serving

FRESH_ROWS = 4000


def draw(name: str, n_rows: int, seed: int) -> KnownLog:
    random = np.random.default_rng([seed, 7])
    if name == "d30":
        cells = random.normal(size=(n_rows + FRESH_ROWS, 30))
        means = np.column_stack([np.sin(2 * cells[:, :10]).sum(1), cells[:, 10] * cells[:, 11]]) / 2
        given, frame = random.integers(2, size=len(cells)), pd.DataFrame(cells).add_prefix("x")
        rewards = means[np.arange(len(cells)), given] + random.normal(0, 0.5, len(cells))
        train = frame.assign(action=given, reward=rewards)[:n_rows]
        return replace(tabled(train, frame[n_rows:], means[n_rows:]), logged=given[n_rows:])
    log = generated("bandit" if name == "noise" else name, n_rows, seed, FRESH_ROWS)
    if name != "noise":
        return log
    train = log.train.assign(reward=random.normal(size=n_rows))
    return replace(tabled(train, log.test, np.zeros((FRESH_ROWS, 4))), logged=log.logged)


def fresh_cells(log: KnownLog, fit: PolicyFit) -> Integers:
    """Give each fresh row the cell of the nearest test row."""
    points, encoder = fit.study.points(fit.test), fit.model.encoder
    fresh = encoder.encode(log.test).matrix * fit_metric(encoder).weights.float()
    return find_cells(points, fit.study.scaling)[squared_distances(fresh, points).argmin(1).numpy()]


def holds(log: KnownLog, fit: PolicyFit, measured: PolicyReport, got: Floats) -> list[float]:
    """`got` is each fresh row's true reward under the policy."""
    fixed = {a: log.rewards(np.full(len(got), a)) for a in fit.study.actions.labels}
    others = fixed | {"logging": log.rewards(log.logged)}
    by_cell = (pd.DataFrame(fixed).sub(got, axis=0)).groupby(fresh_cells(log, fit)).sum()
    regret, optimal = measured.regret, measured.regret.optimal.upper
    return [
        measured.value.lower <= got.mean() <= measured.value.upper,
        all((others[bound.reference] - got).mean() <= bound.upper for bound in regret.references),
        by_cell.max(axis=1).clip(lower=0).sum() / len(got) <= regret.local.upper,
        optimal is None or (log.best - got).mean() <= optimal,
        optimal is None,
    ]


def repeat(name: str, n_rows: int, seed: int) -> dict[str, list[float]]:
    log = draw(name, n_rows, seed)
    fit, actions, _ = log.fit(Control(seed=seed, effort="fast"))
    results = {"learnt": holds(log, fit, fit.report, log.rewards(actions))}
    labels, nuisances = np.array(fit.study.actions.labels), fit.study.nuisances
    decided = for_serving(fit.model).decide(log.test)
    worst = np.where(nuisances.supported, nuisances.expected, np.inf).argmin(1)
    fresh_worst = np.where(decided.probabilities > 0, decided.expected_rewards, np.inf).argmin(1)
    random = np.random.default_rng(seed)
    half = np.where(random.uniform(size=len(worst)) < 0.5, fit.chosen, worst)
    for label, chosen, got in (
        ("worst", worst, log.rewards(labels[fresh_worst])),
        ("half", half, (log.rewards(labels[fresh_worst]) + log.rewards(actions)) / 2),
    ):
        results[label] = holds(log, fit, report(fit.study, fit.valuation, chosen), got)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=["bandit", "dose", "noise", "d30"])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=100)
    options = parser.parse_args()
    table = MarkdownTable(
        "Problem", "Policy", "Value", "References", "Local", "Optimal", "Optimal is null"
    )
    for name in options.problems:
        runs = repeated(options.repeats, repeat, name, options.rows)
        for policy in runs[0]:
            shares = np.mean([run[policy] for run in runs], axis=0)
            table.row(name, policy, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
