"""How often `evaluate?against=` covers the true difference, and how often its verdict errs.

Each model predicts one large population once. Batches are drawn from that, so its differences are
the true ones. A model is compared with a weaker one, with one refitted without a fiftieth of its
rows, and with itself reading `x1` for `x2`, which is exactly as good.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.direct import fit_directly
from benchmarks.paired_problems import PROBLEMS, PairedProblem
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.preprocessing.targets import ClassTarget
from lowfold.storage import for_serving
from lowfold.supervised.contest import Contest, Contestant, judge, on_same_rows
from lowfold.supervised.judged_rows import JudgedRows
from lowfold.supervised.model import SupervisedModel
from lowfold.supervised.verdict import give_verdict

MIRRORED = {"x1": "x2", "x2": "x1"}
RIVALS = ("weaker", "near-identical", "equal")


def contestants(problem: PairedProblem, n_population: int, seed: int) -> Iterator[Contestant]:
    """Yield a model's predictions for the population, and then those of each of its `RIVALS`."""
    random = np.random.default_rng(seed)
    train, half = problem.draw(problem.n_train, random), problem.draw(n_population // 2, random)
    population = pd.concat([half, half.rename(columns=MIRRORED)], ignore_index=True)

    def fit(share: float) -> SupervisedModel:
        rows, control = train[: int(share * len(train))], Control(effort="fast")
        return for_serving(fit_directly(rows, problem.task, control, risk_curve=False).fit.model)

    def contestant(model: SupervisedModel, frame: pd.DataFrame) -> Contestant:
        predicted, truth, places = (
            model.predict(frame),
            model.target.read(frame),
            frame.index.values,
        )
        rows = JudgedRows(
            places, truth, np.isnan(truth), predicted.values, places, (), 0, [], predicted.chosen
        )
        classes = model.target if isinstance(model.target, ClassTarget) else None
        return Contestant(rows, ("target",), 0.95, model.loss, classes, model.decision)

    yield contestant(model := fit(1), population)
    yield from (contestant(fit(share), population) for share in (0.25, 0.98))
    yield contestant(model, population.rename(columns=MIRRORED))


def contest_on(pair: tuple[Contestant, Contestant], drawn: Integers, group_rows: int) -> Contest:
    places = np.arange(len(drawn))

    def cut(side: Contestant) -> Contestant:
        arrays = {k: v[drawn] for k, v in vars(side.rows).items() if isinstance(v, np.ndarray)}
        arrays |= {"positions": places, "groups": places // group_rows}
        return replace(side, rows=replace(side.rows, **arrays))  # type: ignore[arg-type]

    return judge(*map(cut, pair), np.ones(len(drawn)))


def trials(
    pair: tuple[Contestant, Contestant], problem: PairedProblem, n_rows: int, n_batches: int
) -> tuple[dict[str, float], list[bool | None]]:
    """Return the share of batches on which each metric is covered, and each batch's verdict."""
    size, n_population = problem.group_rows, len(pair[0].rows.truth)
    true = contest_on(pair, np.arange(n_population), size).difference
    random, covered, verdicts = np.random.default_rng(n_rows), defaultdict(list), []
    for _ in range(n_batches):
        groups = random.integers(n_population // size, size=(n_rows // size, 1))
        contest = contest_on(pair, (groups * size + np.arange(size)).ravel(), size)
        verdicts.append(give_verdict(contest, "").first_is_better)
        for name, gap in vars(contest.difference).items():
            if gap and (actual := getattr(true, name)):
                covered[name].append(gap.lower - 1e-12 <= actual.estimate <= gap.upper + 1e-12)
    return {name: float(np.mean(marks)) for name, marks in covered.items()}, verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--rows", type=int, nargs="+", default=[30, 100, 1000, 5000])
    parser.add_argument("--batches", type=int, default=500)
    parser.add_argument("--population", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    table = MarkdownTable(
        "Problem",
        "Rows",
        *(f"Least coverage, {rival}" for rival in RIVALS),
        "Weaker one found worse",
        "Weaker one found better",
        "Equal one found better or worse",
    )
    by_metric: defaultdict[str, list[float]] = defaultdict(list)
    for name in options.problems:
        problem = PROBLEMS[name]
        first, *others = contestants(problem, options.population, options.seed)
        pairs = [on_same_rows(first, other) for other in others]
        for n_rows in options.rows:
            runs = [trials(pair, problem, n_rows, options.batches) for pair in pairs]
            for metric, share in (item for coverage, _ in runs for item in coverage.items()):
                by_metric[metric].append(share)
            worst = [min(coverage.items(), key=lambda item: item[1]) for coverage, _ in runs]
            weaker, equal = runs[0][1], runs[-1][1]
            counts = weaker.count(True), weaker.count(False), len(equal) - equal.count(None)
            table.row(
                name,
                n_rows,
                *(f"{share:.1%} ({metric})" for metric, share in worst),
                *(f"{count / options.batches:.1%}" for count in counts),
            )
    table = MarkdownTable("Metric", "Cases", "Least coverage", "Mean coverage")
    for metric, shares in by_metric.items():
        table.row(metric, len(shares), f"{min(shares):.1%}", f"{np.mean(shares):.1%}")


if __name__ == "__main__":
    main()
