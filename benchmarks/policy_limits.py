"""Policies under caps and budgets: whether the limits hold, and how near the best the rule is."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from benchmarks.logs import HILLSTROM, KnownLog, generated, tabled
from benchmarks.studies import repeated, run_studies
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.errors import InvalidInput
from lowfold.policy.actions import Arms
from lowfold.policy.goal import Goal
from lowfold.policy.limits.constraints import Limits
from workers.warmup import warm_up

FRESH_ROWS = 4000
COSTS = {"0": 0.0, "1": 0.05, "2": 0.1, "3": 0.2}


def best_value(utilities: Floats, limits: Limits) -> float:
    """Solve the whole linear programme on the true utilities, as Lowfold itself never does."""
    n_rows, n_actions = utilities.shape
    usage = np.vstack([np.eye(n_actions), limits.costs])
    budget = limits.costs.max() if limits.budget is None else limits.budget
    solution = optimize.milp(
        -utilities.ravel(),
        constraints=[
            optimize.LinearConstraint(sparse.kron(sparse.eye(n_rows), np.ones(n_actions)), 1, 1),
            optimize.LinearConstraint(
                np.tile(usage, n_rows), ub=n_rows * np.r_[limits.caps, budget]
            ),
        ],
    )
    assert solution.fun is not None
    return -float(solution.fun) / n_rows


def true_utilities(log: KnownLog, limits: Limits) -> Floats:
    rewards = [log.rewards(np.full(len(log.test), action)) for action in limits.labels]
    return np.column_stack(rewards) - limits.costs


def random_goals(n_actions: int, scale: float) -> Iterator[Goal]:
    """Yield sets of limits that could hold, with costs of up to `scale`."""
    names = [str(action) for action in range(n_actions)]
    for seed in count():
        random = np.random.default_rng([seed, n_actions])
        costs = scale * random.uniform(size=n_actions)
        caps = {name: round(random.uniform(0, 0.6), 2) for name in names if random.uniform() < 0.6}
        budget = random.uniform(costs.min(), costs.mean()) if random.uniform() < 0.6 else None
        goal = Goal(1, dict(zip(names, costs, strict=True)), caps, budget)
        try:
            if goal.limits(Arms(tuple(range(n_actions)))).exist:
                yield goal
        except InvalidInput:
            continue


def hillstrom(data: Path, n_rows: int, seed: int) -> KnownLog:
    """Its rewards under other actions are unknown."""
    table = pd.read_csv(data / "policy" / "hillstrom.csv.gz").sample(frac=1, random_state=seed)
    table = table.assign(action=pd.factorize(table["segment"], sort=True)[0], reward=table["visit"])
    train, test = table[:n_rows].reset_index(drop=True), table[-FRESH_ROWS:][HILLSTROM]
    return tabled(train[[*HILLSTROM, "action", "reward"]], test, np.full((len(test), 3), np.nan))


def excesses(limits: Limits, fresh: Floats, n_rows: int) -> Floats:
    """Return how far each limit is exceeded on fresh rows, in standard errors."""
    used = [fresh == action for action in np.flatnonzero(limits.caps < 1)]
    most = limits.caps[limits.caps < 1].tolist()
    if limits.budget is not None:
        used, most = [*used, limits.costs[fresh.astype(int)]], [*most, limits.budget]
    errors = np.std(used, axis=1) * (1 / n_rows + 1 / len(fresh)) ** 0.5
    return np.asarray((np.mean(used, axis=1) - most) / (errors + 1e-9))


def repeat(name: str, options: argparse.Namespace, seed: int) -> tuple[bool, Floats, list[bool]]:
    """Return whether the limits hold on the log, their excesses, and which claims are true."""
    if name == "bandit":
        log, goals = generated(name, options.rows, seed, FRESH_ROWS), random_goals(4, 0.5)
    else:
        log, goals = hillstrom(options.data, 2 * options.rows, seed), random_goals(3, 0.05)
    fit, actions, _ = log.fit(Control(seed=seed, effort="fast"), next(islice(goals, seed, None)))
    limits, served = fit.study.objective.limits, replace(log, test=log.train).decide(fit)
    shares, claims = limits.shares(served.astype(int)), []
    if name == "bandit":
        utilities, value, regret = true_utilities(log, limits), fit.report.value, fit.report.regret
        got = utilities[np.arange(len(actions)), actions.astype(int)].mean()
        rivals = {
            **dict(enumerate(utilities.mean(0))),
            "random": utilities.mean(0) @ shares,
            "logging": utilities[np.arange(len(actions)), log.logged].mean(),
        }
        claims = [
            value.lower <= got <= value.upper,
            all(rivals[r.reference] - got <= r.upper for r in regret.references),
            best_value(utilities, limits) - got <= (regret.optimal.upper or np.inf),
        ]
    return limits.allow(shares), excesses(limits, actions, len(served)), claims


def holding(options: argparse.Namespace) -> None:
    table = MarkdownTable(
        "Log", "Sets", "Limits", "Sets that hold on the log", "Limits over 2 errors on fresh rows",
        "Largest excess, in errors", "Value covered", "References hold", "Optimal bound holds",
    )  # fmt: skip
    for name in options.logs:
        held, excess, claims = zip(*repeated(options.sets, repeat, name, options), strict=True)
        over, covered = np.concatenate(excess), [own for own in claims if own]
        shares = [f"{share:.0%}" for share in np.mean(covered, axis=0)] if covered else [""] * 3
        beyond = f"{np.mean(over > 2):.1%}"
        table.row(name, len(held), len(over), sum(held), beyond, max(over), *shares)


def budgets(options: argparse.Namespace) -> None:
    table = MarkdownTable("Budget", "Cost on fresh rows", "Gain", "Best possible", "Share of it")
    for budget in options.budgets:
        runs = []
        for seed in range(options.seeds):
            log = generated("bandit", 4 * options.rows, seed)
            goal = Goal(costs=COSTS, budget=budget)
            fit, actions, _ = log.fit(Control(seed=seed, effort=options.effort), goal)
            limits, chosen = fit.study.objective.limits, actions.astype(int)
            utilities = true_utilities(log, limits)
            untargeted = best_value(utilities.mean(0, keepdims=True), limits)
            got, best = utilities[np.arange(len(chosen)), chosen], best_value(utilities, limits)
            runs.append([limits.costs[chosen].mean(), got.mean() - untargeted, best - untargeted])
        cost, gain, best = np.mean(runs, axis=0)
        table.row(budget, cost, gain, best, f"{gain / best:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds policy/")
    parser.add_argument("--logs", nargs="+", default=["bandit", "hillstrom"])
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--rows", type=int, default=2000, help="hillstrom gets twice as many")
    parser.add_argument("--budgets", nargs="+", type=float, default=[0.01, 0.03, 0.06])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    warm_up("cpu")
    run_studies(parser, holding, budgets)


if __name__ == "__main__":
    main()
