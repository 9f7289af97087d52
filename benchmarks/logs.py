"""Logs of decisions whose every action's reward is known, and a direct way to fit them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.protocol import MOST_TRAINING_ROWS, real_problems
from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.learners.options import Options
from lowfold.policy.fit import PolicyFit, fit_policy
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles
from lowfold.storage import for_serving
from lowfold.synthetic.generator import Generator

SUITE = ["bandit", "dose", "usps", "acic2016_01", "acic2016_04", "acic2016_10", "ihdp_09"]
HILLSTROM = [
    "recency", "history_segment", "history", "mens", "womens", "zip_code", "newbie", "channel",
]  # fmt: skip


@dataclass(frozen=True)
class KnownLog:
    train: pd.DataFrame
    """The features, `action` and `reward`."""
    test: pd.DataFrame
    """The features alone."""
    rewards: Callable[[Floats], Floats]
    """Each test row's mean reward for an action."""
    best: Floats
    dose: bool = False
    logged: Floats | None = None
    """What the logging policy gave the test rows."""

    @property
    def roles(self) -> LogRoles:
        return LogRoles(tuple(self.test.columns), "action", "reward", self.dose)

    def regret(self, actions: Floats) -> float:
        return float((self.best - self.rewards(np.asarray(actions))).mean())

    def fit(self, control: Control, goal: Goal | None = None) -> tuple[PolicyFit, Floats, float]:
        """Return the fit, its actions for the test rows, and its CPU seconds."""
        began = time.process_time()
        fit = fit_policy(read_log(self.train, self.roles), goal or Goal(), control, Options())
        seconds = time.process_time() - began
        return fit, self.decide(fit), seconds

    def decide(self, fit: PolicyFit) -> Floats:
        return np.array(fit.study.actions.labels)[for_serving(fit.model).decide(self.test).chosen]


def tabled(train: pd.DataFrame, test: pd.DataFrame, means: Floats) -> KnownLog:
    rows = np.arange(len(test))
    return KnownLog(train, test, lambda given: means[rows, given.astype(int)], means.max(1))


def generated(name: str, n_rows: int, seed: int, n_fresh: int = 10_000) -> KnownLog:
    generator = Generator(name, embedding_seed=seed)
    fresh = generator.fresh(n_fresh)
    return KnownLog(
        generator.draw(n_rows, seed).frame.drop(columns="propensity"),
        fresh.frame[list(generator.features)],
        lambda given: generator.rewards(fresh.latent, given),
        generator.best_rewards(fresh.latent),
        name == "dose",
        fresh.frame["action"].to_numpy(),
    )


def known_log(data: Path, name: str, seed: int, n_rows: int) -> KnownLog:
    if name in ("bandit", "dose"):
        return generated(name, n_rows, seed)
    if name == "usps":
        problem = real_problems(data, name, seed + 1)[seed]
        labels = np.unique(problem.train["target"])
        given = np.random.default_rng(seed).integers(len(labels), size=len(problem.train))
        won = (labels[given] == problem.train["target"]).astype(float)
        train = problem.train.drop(columns="target").copy().assign(action=given, reward=won)
        means = (problem.test[["target"]].to_numpy() == labels).astype(float)
        return tabled(train, problem.test.drop(columns="target"), means)
    table = pd.read_csv(data / "policy" / f"{name}.csv.gz")
    table = table.sample(frac=1, random_state=seed, ignore_index=True).rename(
        columns={"z": "action", "y": "reward", "treatment": "action", "y_factual": "reward"}
    )
    features = [column for column in table if column.startswith("x")]
    cut = min(len(table) * 3 // 4, MOST_TRAINING_ROWS)
    train, test = table[:cut][[*features, "action", "reward"]], table[cut:]
    return tabled(train, test[features], test[["mu0", "mu1"]].to_numpy())
