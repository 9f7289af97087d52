"""What each effort, and a time budget shorter than the job, does to the error and the time."""

import time

import numpy as np

from benchmarks.direct import fit_directly
from benchmarks.protocol import (
    RealProblem,
    geometric_mean,
    real_data_options,
    real_problems,
    set_names,
)
from benchmarks.tables import MarkdownTable
from lowfold.control import Control, Effort
from workers.warmup import warm_up


def measure(problem: RealProblem, effort: Effort, budget: float = np.inf) -> tuple[float, float]:
    control = Control(effort=effort, deadline=time.monotonic() + budget)
    fitted = fit_directly(problem.train, problem.task, control)
    values, target = fitted.predict(problem.test), fitted.fit.model.target
    is_classes = problem.task == "classification"
    predicted = np.array(target.labels)[values.argmax(1)] if is_classes else values[:, 0]
    return problem.error(predicted), fitted.seconds


def compare(problem: RealProblem, shares: list[float]) -> list[tuple[float, float]]:
    """Return the error and the time of each other setting, as ratios to the standard job's."""
    error, seconds = measure(problem, "standard")
    others = [measure(problem, "thorough")]
    others += [measure(problem, "standard", share * seconds) for share in shares]
    return [(problem.ratio(other, error), taken / seconds) for other, taken in others]


def main() -> None:
    parser = real_data_options(__doc__)
    parser.add_argument("--budgets", nargs="*", type=float, default=[0.5, 0.25])
    options = parser.parse_args()
    warm_up("cpu")
    table = MarkdownTable(
        "Set", "`thorough`", *(f"Budget of {share:.0%}" for share in options.budgets)
    )
    every = []

    def row(name: str, runs: list[list[tuple[float, float]]]) -> None:
        means = np.apply_along_axis(geometric_mean, 0, runs)
        table.row(name, *(f"{error:.2f} ({taken:.2f})" for error, taken in means))

    for name in set_names(options.sets):
        problems = real_problems(options.data, name, options.seeds)
        runs = [compare(problem, options.budgets) for problem in problems]
        row(name, runs)
        every += runs
    row("**All**", every)


if __name__ == "__main__":
    main()
