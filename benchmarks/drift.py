"""Error and coverage in the tenth of the time span after a table, and false alarms of drift.

Errors and widths are multiples of those of an oracle that knows the process and its last state.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.drifting import DRIFTING, STEADY, WIDTH, TimeProblem
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.learners.options import Options, Setting
from lowfold.learners.sizing import Scaling
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.squared import SquaredError
from lowfold.selection.space import SearchSpace
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.evaluation import evaluate
from lowfold.supervised.fit import fit_supervised
from lowfold.supervised.forecasting.drift import drifting_date
from lowfold.supervised.preparation import prepare
from lowfold.supervised.validation import validate


@dataclass(frozen=True)
class Outcome:
    warned: bool
    reported: float
    """The RMSE or log loss that leads the findings."""
    error: float
    coverage: float = np.nan
    width: float = np.nan


def roles_of(problem: TimeProblem, time: str | None) -> Roles:
    return Roles(tuple(problem.past.columns.drop("target")), ("target",), time=time)


def classifies(problem: TimeProblem) -> bool:
    return problem.past["target"].dtype.kind not in "fi"


def outcome(problem: TimeProblem, time: str | None, control: Control) -> Outcome:
    loss = LogLoss() if classifies(problem) else "auto"
    fit = fit_supervised(problem.past, roles_of(problem, time), loss, control)
    model, reported = for_serving(fit.model), (fit.later_rows or fit).metrics
    warned = any(notice.code == "drift_in_time" for notice in fit.warnings)
    found = evaluate(model, problem.future)
    if classifies(problem):
        return Outcome(warned, reported.log_loss.estimate, found.metrics.log_loss.estimate)
    predicted, oracle = model.predict(problem.future), problem.oracle_width
    errors = (metrics.rmse.estimate * WIDTH / oracle for metrics in (reported, found.metrics))
    width = float(np.mean(predicted.upper - predicted.lower)) / oracle
    return Outcome(warned, *errors, found.coverage.estimate, width)


@torch.no_grad()
def alarms(problem: TimeProblem, control: Control) -> bool:
    """Run the detector alone, on a linear fit."""
    loss = LogLoss() if classifies(problem) else SquaredError()
    data = prepare(problem.past, roles_of(problem, None), loss)
    setting = Setting(data.encoder, data.target, loss, Options(), Scaling(len(data.rows), 2, 2))
    validation = validate(data, setting, SearchSpace((), ()), control)
    return drifting_date(data, validation, control) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    makers = DRIFTING | STEADY
    parser.add_argument("--problems", nargs="*", default=list(DRIFTING), choices=list(makers))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--detector-seeds", type=int, default=200)
    parser.add_argument("--effort", default="standard")
    options = parser.parse_args()
    table = MarkdownTable(
        *("Problem", "`time`", "Warned", "Reported error", "Error", "Worst error"),
        *("Coverage", "Worst coverage", "Width"),
    )
    for name in options.problems:
        for time in ("date", None):
            runs = [
                outcome(
                    makers[name](np.random.default_rng(seed)),
                    time,
                    Control(seed=seed, effort=options.effort),
                )
                for seed in range(options.seeds)
            ]
            warned, reported, error, coverage, width = np.array(
                [[*vars(r).values()] for r in runs]
            ).T
            figures = [reported.mean(), error.mean(), error.max()]
            if np.isfinite(width).all():
                figures += [f"{coverage.mean():.0%}", f"{coverage.min():.0%}", width.mean()]
            cells = [name, time or "", f"{warned.sum():.0f} of {len(runs)}", *figures, "", "", ""]
            table.row(*cells[:9])
    table = MarkdownTable("Problem", "Drifts", "Drift found")
    for name, make in makers.items() if options.detector_seeds else ():
        found = [
            alarms(make(np.random.default_rng(seed)), Control(seed=seed, effort="fast"))
            for seed in range(options.detector_seeds)
        ]
        table.row(name, "yes" if name in DRIFTING else "no", f"{sum(found)} of {len(found)}")


if __name__ == "__main__":
    main()
