"""Contributions against known Shapley values, and their time beside shap's at the same error."""

import argparse
import hashlib
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import lowfold
from benchmarks.peers import CACHE, ask
from benchmarks.protocol import real_problems
from benchmarks.shapley_problems import FORMULAS
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats, in_batches
from lowfold.explanation.subjects import supervised_subject

GENERATED = ["additive:10", "pairs:10", "triples:10", "additive:400", "pairs:400", "dense:400"]
TIMED_ROWS, MOST_PLAYERS = 100, 12
TARGET, GIVE_UP = 0.05, 30
"""shap's settings grow until it is as accurate as Lowfold, or so many times as slow."""
SETTINGS = {"permutation": (10, 30, 100, 300, 1000, 4000), "kernel": (10, 40)}


@dataclass(frozen=True)
class Problem:
    name: str
    train: pd.DataFrame
    y: Floats
    test: pd.DataFrame
    by_formula: Callable[[Floats], Floats] | None = None


@dataclass(frozen=True)
class Run:
    error: float
    seconds: float


def problems(options: argparse.Namespace) -> Iterator[Problem]:
    for entry in options.generated:
        name, width = entry.split(":")
        formula = FORMULAS[name]
        test = formula.table(TIMED_ROWS, int(width), 1)[0]
        yield Problem(
            name, *formula.table(options.rows, int(width), 0), test, formula.shapley_values
        )
    for name in options.sets if options.data else ():
        real = real_problems(options.data, name, 1)[0]
        train, test = real.train[: options.rows], real.test[:TIMED_ROWS][list(real.features)]
        yield Problem(name, train[list(real.features)], train["target"].to_numpy(), test)


@torch.no_grad()
def models_own_values(model: lowfold.Regressor, train: pd.DataFrame, rows: pd.DataFrame) -> Floats:
    """Walk to each row from every training row, in a random order and its reverse.

    Of a wide table, the first few columns are players, and all the others are one more.
    """
    subject, random = supervised_subject(model.model_.served.model), np.random.default_rng(0)
    known, asked = (subject.encoder.encode(t, torch.float64).matrix for t in (train, rows))
    players = subject.sources.clamp_max(MOST_PLAYERS)
    n_players, values = int(players.max()) + 1, []
    for row in asked:
        turns = torch.from_numpy(random.random((len(known), n_players)).argsort(1))
        for order in (turns, n_players - 1 - turns):
            mixed = (torch.where(order[:, players] < t, row, known) for t in range(n_players + 1))
            worth = torch.cat([in_batches(subject.function, some, 512) for some in mixed], dim=1)
            values.append(worth.diff(dim=1).gather(1, order).mean(0).numpy())
    return np.reshape(values, (len(rows), 2, -1)).mean(1)[:, :MOST_PLAYERS]


def worst_error(found: Floats, truth: Floats, spread: float) -> float:
    return float(np.sqrt(np.mean((found[:, : truth.shape[1]] - truth) ** 2, axis=0)).max() / spread)


def shap_runs(
    path: Path, train: pd.DataFrame, rows: pd.DataFrame, error: Callable[[Floats], float], ours: Run
) -> Iterator[Run]:
    for method, sizes in SETTINGS.items():
        for size in sizes:
            settings = {"source": str(Path(__file__).parents[1]), "model": str(path.resolve())}
            given = ask(
                "explainers", "explain", train, rows, **settings, method=method, n_background=size
            )
            found = np.array(given.values)
            yield (run := Run(error(found[:, :-1]), TIMED_ROWS * found[0, -1]))
            if run.error <= ours.error or run.seconds > GIVE_UP * ours.seconds:
                break


def share_of_time(ours: Run, runs: list[Run], error: float) -> str:
    """Where no run is accurate enough, one that is would take longer than the best of them."""
    if enough := [run.seconds for run in runs if run.error <= error]:
        return f"{ours.seconds / min(enough):.2g}"
    return f"under {ours.seconds / min(runs, key=lambda run: run.error).seconds:.2g}"


def measure(problem: Problem, options: argparse.Namespace) -> list[object]:
    train, rows = problem.train, problem.test[: options.explained]
    model = lowfold.Regressor(risk_curve=False).fit(train, problem.y)
    spread, began = float(model.predict(train).std()), time.process_time()
    model.explain(problem.test[:1])
    first = time.process_time() - began
    found = model.explain(problem.test, top=train.shape[1]).filter(like="contribution.").to_numpy()
    seconds, truth = time.process_time() - began, models_own_values(model, train, rows)
    ours = Run(worst_error(found[: len(rows)], truth, spread), seconds)
    cells = [problem.name, train.shape[1], f"{model.result_['metrics']['r2']['estimate']:.3f}"]
    known = problem.by_formula and problem.by_formula(problem.test.to_numpy())
    cells += [
        f"{ours.error:.1%}",
        "" if known is None else f"{worst_error(found, known, spread):.1%}",
    ]
    cells += [first, 1000 * (seconds - first) / len(found)]
    if options.alone:
        return cells
    CACHE.mkdir(parents=True, exist_ok=True)
    model.save(path := CACHE / "explained.safetensors")
    path = path.replace(path.with_stem(hashlib.sha256(path.read_bytes()).hexdigest()[:20]))
    runs = list(shap_runs(path, train, rows, lambda f: worst_error(f, truth, spread), ours))
    return [*cells, share_of_time(ours, runs, ours.error), share_of_time(ours, runs, TARGET)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", nargs="*", default=GENERATED, metavar="FORMULA:COLUMNS")
    parser.add_argument("--data", type=Path, help="holds supervised/NAME.csv.gz")
    parser.add_argument("--sets", nargs="+", default=["california", "kin8nm", "power"])
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--explained", type=int, default=20, help="rows whose errors are measured")
    parser.add_argument("--alone", action="store_true", help="leave shap out")
    options = parser.parse_args()
    warnings.simplefilter("ignore", lowfold.LowfoldWarning)
    headings = [
        "Problem",
        "Columns",
        "R²",
        "Error",
        "From the formula",
        "First call, s",
        "A row, ms",
    ]
    peer = [] if options.alone else ["Time / shap's, equal error", "Time / shap's, at 5%"]
    table = MarkdownTable(*headings, *peer)
    for problem in problems(options):
        table.row(*measure(problem, options))


if __name__ == "__main__":
    main()
