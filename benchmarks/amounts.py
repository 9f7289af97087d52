"""Deviance on skewed amounts and on counts, beside LightGBM with the matching objective."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_tweedie_deviance

from benchmarks import peers
from benchmarks.protocol import geometric_mean, real_problems
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats
from lowfold.control import Control, Effort
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fit import fit_supervised

POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
FRESH_ROWS = 10_000
REAL = {
    "diamonds": ("diamonds", "target", "gamma"),
    "california": ("california", "target", "gamma"),
    "population": ("california", "population", "poisson"),
    "capitals": ("spam", "A.56", "poisson"),
    "fare": ("titanic", "fare", "tweedie"),
    "siblings": ("titanic", "sibsp", "poisson"),
}
"""A data set, its column to predict and LightGBM's objective."""

Random = np.random.Generator


def business(n_rows: int, random: Random) -> tuple[pd.DataFrame, Floats]:
    """Return customers, and a log mean with a bend, a step, an interaction and a category."""
    age, size = random.uniform(18, 80, n_rows), random.normal(size=n_rows)
    score, region = random.normal(size=n_rows), random.integers(8, size=n_rows)
    urban = random.random(n_rows) < 0.4
    table = pd.DataFrame(
        {
            "age": age.round(),
            "income": np.exp(10 + 0.9 * size).round(),
            "score": score,
            "region": np.array(list("ABCDEFGH"))[region],
            "urban": np.where(urban, "yes", "no"),
        }
    )
    table[["noise_1", "noise_2", "noise_3"]] = random.normal(size=(n_rows, 3))
    effect = ((age - 50) / 30) ** 2 + 0.5 * (age < 25) + 0.5 * size + 0.6 * urban * np.tanh(score)
    return table, effect + 0.4 * np.sin(2.0 * region) - 0.4


def log_normal(n_rows: int, random: Random) -> pd.DataFrame:
    x = random.normal(size=(n_rows, 2))
    amounts = np.exp(8 + x @ [1.2, 0.8] + 0.3 * random.normal(size=n_rows)).round()
    return pd.DataFrame(
        {"turnover": np.exp(10 + 2 * x[:, 0]).round(), "b": x[:, 1], "target": amounts}
    )


def costs(n_rows: int, random: Random) -> pd.DataFrame:
    table, effect = business(n_rows, random)
    return table.assign(target=random.gamma(4, 250 * np.exp(effect)))


def waves(n_rows: int, random: Random) -> pd.DataFrame:
    x = random.uniform(-1, 1, (n_rows, 5))
    effect = np.sin(3 * x[:, 0]) + 1.5 * x[:, 1] * x[:, 2] + np.abs(x[:, 3])
    amounts = np.exp(3 + effect + 0.5 * random.normal(size=n_rows))
    return pd.DataFrame(x).add_prefix("x").assign(target=amounts)


def visits(n_rows: int, random: Random) -> pd.DataFrame:
    table, effect = business(n_rows, random)
    return table.assign(target=random.poisson(3 * np.exp(effect)))


def orders(n_rows: int, random: Random) -> pd.DataFrame:
    """Overdispersed counts."""
    table, effect = business(n_rows, random)
    return table.assign(target=random.poisson(random.gamma(3, 4 * np.exp(effect))))


def claims(n_rows: int, random: Random) -> pd.DataFrame:
    table, effect = business(n_rows, random)
    years = random.uniform(0.1, 3, n_rows)
    return table.assign(exposure=years, target=random.poisson(0.4 * years * np.exp(effect)))


def payouts(n_rows: int, random: Random) -> pd.DataFrame:
    """A sum of no claim or a few, so that about half the rows are zero."""
    table, effect = business(n_rows, random)
    n_claims = random.poisson(0.7 * np.exp(0.7 * effect))
    return table.assign(target=random.gamma(2 * n_claims, 500 * np.exp(0.5 * effect)))


GENERATED: dict[Callable[[int, Random], pd.DataFrame], str] = {
    log_normal: "gamma",
    costs: "gamma",
    waves: "gamma",
    visits: "poisson",
    orders: "poisson",
    claims: "poisson",
    payouts: "tweedie",
}


@dataclass(frozen=True)
class AmountProblem:
    name: str
    objective: str
    train: pd.DataFrame
    test: pd.DataFrame

    def deviance(self, predicted: Floats) -> float:
        truth, power = self.test["target"], POWERS[self.objective]
        return float(mean_tweedie_deviance(truth, predicted.clip(1e-12), power=power))

    def low_error(self, predicted: Floats) -> float:
        """Return the median relative error on the lowest quarter of the positive targets."""
        truth = self.test["target"].to_numpy()
        lowest = (truth > 0) & (truth <= np.quantile(truth[truth > 0], 0.25))
        return float(np.median(np.abs(predicted[lowest] / truth[lowest] - 1)))


def problems(options: argparse.Namespace) -> Iterator[AmountProblem]:
    for make, objective in GENERATED.items():
        for n_rows in options.rows if make.__name__ in options.problems else ():
            table = make(n_rows + FRESH_ROWS, np.random.default_rng([options.seed, n_rows]))
            yield AmountProblem(make.__name__, objective, table[:n_rows], table[n_rows:])
    for name, (source, column, objective) in REAL.items():
        if options.data and name in options.problems:
            real = real_problems(options.data, source, options.seed + 1)[-1]
            names = {"target": "label", column: "target"}
            train, test = (rows.rename(columns=names) for rows in (real.train, real.test))
            yield AmountProblem(name, objective, train, test[:FRESH_ROWS])


def predictions(problem: AmountProblem, effort: Effort) -> tuple[Floats, str]:
    """Fit with `loss: auto`. Returns the values for the test rows, and the loss that it chose."""
    features = tuple(name for name in problem.train if name not in ("target", "exposure"))
    exposure = "exposure" if "exposure" in problem.train else None
    roles = Roles(features, ("target",), exposure=exposure)
    model = fit_supervised(problem.train, roles, "auto", Control(effort=effort)).model
    return for_serving(model).predict(problem.test).values[:, 0], model.loss.name


def main() -> None:
    names = [*(make.__name__ for make in GENERATED), *REAL]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds supervised/NAME.csv.gz")
    parser.add_argument("--problems", nargs="+", choices=names, default=names)
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 2000, 6000])
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--peer", default="lightgbm_amounts")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "Deviance and the lowest quarter's error are over the peer's, and means over the truth's."
    )
    headings = ("Deviance", "Lowest quarter", "Mean", "Mean of the top 5%", "Least", "Seconds")
    table, ratios = MarkdownTable("Problem", "Rows", "Peer's objective", "Loss", *headings), []
    for problem in problems(options):
        name, objective, train, test = vars(problem).values()
        answer = peers.ask("predictors", options.peer, train, test, objective=objective, seed=0)
        theirs, truth, began = np.array(answer.values), test["target"], time.process_time()
        ours, loss = predictions(problem, options.effort)
        ratios.append(problem.deviance(ours) / problem.deviance(theirs))
        top = ours >= np.quantile(ours, 0.95)
        table.row(
            *(name, len(train), objective, loss, ratios[-1]),
            problem.low_error(ours) / problem.low_error(theirs),
            *(float(ours.mean() / truth.mean()), float(ours[top].mean() / truth[top].mean())),
            *(float(ours.min()), time.process_time() - began),
        )
    table.row("Geometric mean", "", "", "", geometric_mean(ratios), *[""] * 5)


if __name__ == "__main__":
    main()
