"""The risk curve's forecast against the risk then measured, and the time that the curve adds.

Each job learns a quarter of the training rows. Its forecast for four times the rows is compared
with the test risk of a job on all of them.
"""

import statistics
import time

import numpy as np
from sklearn.metrics import log_loss

from benchmarks.direct import Timed, fit_directly
from benchmarks.protocol import RealProblem, real_data_options, real_problems, set_names
from benchmarks.tables import MarkdownTable
from lowfold.control import Control, Progress
from workers.warmup import warm_up


def risk(fitted: Timed, problem: RealProblem) -> float:
    values, truth = fitted.predict(problem.test), problem.test["target"]
    if problem.task == "classification":
        return float(log_loss(truth, values, labels=fitted.fit.model.target.labels))
    return float(np.mean((values[:, 0] - truth) ** 2))


def fit_with_curve(problem: RealProblem) -> tuple[Timed, float]:
    """Return the fit, and the time of its curve as a share of the rest's."""
    began: dict[str, float] = {}

    def note(progress: Progress) -> None:
        began.setdefault(progress.stage, time.perf_counter())

    fitted = fit_directly(problem.train, problem.task, Control(report=note), risk_curve=True)
    seconds = time.perf_counter() - began["measuring the risk curve"]
    return fitted, seconds / (fitted.seconds - seconds)


def main() -> None:
    parser = real_data_options(__doc__)
    parser.add_argument("--fewest-rows", type=int, default=1000)
    options = parser.parse_args()
    warm_up("cpu")
    table = MarkdownTable(
        "Set",
        "Forecast",
        "Measured",
        "Miss",
        "Miss of one job",
        "Inside the interval",
        "Time added",
    )
    misses = []
    for name in set_names(options.sets):
        runs = []
        for problem in real_problems(options.data, name, options.seeds):
            if len(problem.train) + len(problem.test) < options.fewest_rows:
                break
            quarter = problem.train[: len(problem.train) // 4]
            curve = fit_directly(quarter, problem.task, risk_curve=True).fit.risk_curve
            ahead = next(point for point in curve.forecast if point.n > 3 * len(quarter))
            whole, added = fit_with_curve(problem)
            measured = risk(whole, problem)
            runs.append((ahead.risk, measured, ahead.lower <= measured <= ahead.upper, added))
        if runs:
            forecast, measured, inside, added = np.mean(runs, axis=0)
            single = statistics.median(abs(run[0] / run[1] - 1) for run in runs)
            misses.append((abs(forecast / measured - 1), single))
            covered = f"{inside * len(runs):.0f} of {len(runs)}"
            table.row(
                name,
                forecast,
                measured,
                *(f"{miss:.0%}" for miss in misses[-1]),
                covered,
                f"{added:.0%}",
            )
    table.row("Median", "", "", *(f"{miss:.0%}" for miss in np.median(misses, axis=0)), "", "")


if __name__ == "__main__":
    main()
