"""Error and time beside the peers, and the coverage of prediction intervals, over HTTP."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.plots import plot_ratios
from benchmarks.protocol import (
    SPECTRA,
    RealProblem,
    geometric_mean,
    real_data_options,
    real_problems,
    set_names,
)
from benchmarks.service import Service, running_service
from benchmarks.tables import MarkdownTable

COVERAGE_ROWS = 1000


@dataclass(frozen=True)
class SupervisedRun:
    problem: RealProblem
    predictions: pd.DataFrame
    error: float
    seconds: float
    peers: dict[str, tuple[float, float]]
    """Each peer's error and CPU seconds. On one thread, they are no more than its time taken."""

    def ratio(self, peer: str) -> float:
        return self.problem.ratio(self.error, self.peers[peer][0])


def run(
    service: Service, problem: RealProblem, peer_names: list[str], effort: str
) -> SupervisedRun:
    dataset_id, began = service.upload(problem.train), time.perf_counter()
    spec = {"task": problem.task, "target": "target", "effort": effort, "risk_curve": False}
    job = service.run(dataset_id=dataset_id, **spec)
    seconds = time.perf_counter() - began
    predictions = service.predict(job["model_id"], problem.test)
    error = problem.error(predictions["value" if problem.task == "regression" else "label"])
    options = {"task": problem.task, "seed": problem.seed, "spectra": problem.name in SPECTRA}
    answers = {
        n: peers.ask("predictors", n, problem.train, problem.test, **options) for n in peer_names
    }
    theirs = {
        name: (problem.error(answer.values), answer.cpu_seconds) for name, answer in answers.items()
    }
    return SupervisedRun(problem, predictions, error, seconds, theirs)


def report_errors(results: dict[str, list[SupervisedRun]], peer_names: list[str]) -> None:
    table = MarkdownTable(
        "Set", "Lowfold (s)", *(f"{name} (s)" for name in peer_names), "Against the best"
    )
    against_best = []
    for name, runs in results.items():
        figures = [[(result.error, result.seconds), *result.peers.values()] for result in runs]
        ratios = [geometric_mean(result.ratio(peer) for result in runs) for peer in peer_names]
        against_best.append(max(ratios))
        cells = [f"{error:.4g} ({seconds:.1f})" for error, seconds in np.mean(figures, axis=0)]
        table.row(name, *cells, max(ratios))
    every = [result for runs in results.values() for result in runs]
    table = MarkdownTable("Against", "Error ratio", "Time ratio")
    for peer in peer_names:
        times = sum(result.seconds for result in every) / sum(
            result.peers[peer][1] for result in every
        )
        table.row(peer, geometric_mean(result.ratio(peer) for result in every), times)
    table.row("each set's best", geometric_mean(against_best), "")


def report_coverage(results: dict[str, list[SupervisedRun]]) -> None:
    table = MarkdownTable("Set", "Coverage by seed", "Worst fifth by seed")
    for name, runs in results.items():
        if runs[0].problem.task != "regression" or len(runs[0].problem.test) < COVERAGE_ROWS:
            continue
        overall, worst = [], []
        for result in runs:
            truth, given = result.problem.test["target"].to_numpy(), result.predictions
            inside = ((given["lower"] <= truth) & (truth <= given["upper"])).to_numpy()
            fifths = np.array_split(inside[given["value"].to_numpy().argsort()], 5)
            overall.append(f"{inside.mean():.1%}")
            worst.append(f"{min(fifth.mean() for fifth in fifths):.1%}")
        table.row(name, ", ".join(overall), ", ".join(worst))


def main() -> None:
    parser = real_data_options(__doc__)
    parser.add_argument("--peers", nargs="+", default=["lightgbm"])
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--coverage", action="store_true", help="also measure the intervals")
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    with running_service() as service:
        results = {
            name: [
                run(service, problem, options.peers, options.effort)
                for problem in real_problems(options.data, name, options.seeds)
            ]
            for name in set_names(options.sets)
        }
    report_errors(results, options.peers)
    if options.coverage:
        report_coverage(results)
    if options.plot:
        ratios = {
            peer: {
                n: geometric_mean(result.ratio(peer) for result in runs)
                for n, runs in results.items()
            }
            for peer in options.peers
        }
        plot_ratios(ratios, options.plot)
        print(f"\n![Each set's error as a ratio to each peer's]({options.plot.name})")


if __name__ == "__main__":
    main()
