"""Signals: error and time beside MiniRocket, and how time and memory grow with a table."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.direct import fit_directly
from benchmarks.protocol import (
    RealProblem,
    geometric_mean,
    real_data_options,
    real_problems,
    set_names,
)
from benchmarks.tables import MarkdownTable
from lowfold.preprocessing.targets import ClassTarget

KINDS = ("count", "frequency", "height", "position")
SHAPES = ((1500, 128), (15_000, 128), (1500, 1280))
"""Rows and length: a table, and ten times each."""


def generated(kind: str, n_rows: int, length: int, seed: int) -> pd.DataFrame:
    """Return noisy, drifting traces whose target is one property of a pattern in them."""
    random, places = np.random.default_rng(seed), np.arange(length)
    cells = random.normal(0, 0.3, (n_rows, length))
    cells += random.normal(0, length**-0.5, cells.shape).cumsum(1)
    target, (phase, size) = random.random(n_rows), random.random((2, n_rows, 1))
    if kind == "count":
        are_drawn = random.random((n_rows, 10)) < target[:, None]
        for slot, is_drawn in enumerate(are_drawn.T):
            centre = (slot + random.uniform(0.2, 0.8, (n_rows, 1))) * length / 10
            cells += 2 * is_drawn[:, None] * np.exp(-(((places - centre) / 2) ** 2))
        target = are_drawn.mean(1)
    elif kind == "frequency":
        cells += (0.5 + size) * np.sin((0.1 + 0.6 * target[:, None]) * places + 7 * phase)
    else:
        where, height = (phase, target[:, None]) if kind == "height" else (target[:, None], size)
        offsets = places - (0.1 + 0.8 * where) * length
        cells += (1 + 2 * height) * np.exp(-((offsets / 8) ** 2)) * np.sin(offsets)
    return pd.DataFrame(cells).add_prefix("a_").assign(target=target)


def run(problem: RealProblem) -> tuple[float, float]:
    """Return the error, and the CPU seconds to fit and predict."""
    # The peer is timed from an array, so these are timed from one block of memory too.
    train, test = problem.train.copy(), problem.test.drop(columns="target").copy()
    began = time.process_time()
    timed = fit_directly(train, problem.task, risk_curve=True)
    values, seconds = timed.predict(test), time.process_time() - began
    if isinstance(target := timed.fit.model.target, ClassTarget):
        return problem.error(np.array(target.labels)[values.argmax(1)]), seconds
    return problem.error(values[:, 0]), seconds


def minirocket(problem: RealProblem) -> tuple[float, float]:
    options = {"task": problem.task, "seed": problem.seed}
    answer = peers.ask("signals", "minirocket", problem.train, problem.test, **options)
    return problem.error(answer.values[:-1]), answer.values[-1]


def compare(sets: dict[str, list[RealProblem]]) -> None:
    table = MarkdownTable("Set", "Lowfold (s)", "MiniRocket (s)", "Error ratio", "Time ratio")
    run(next(iter(sets.values()))[0])  # Like the peer's, the first fit is not timed.
    ratios, totals = [], np.zeros(2)
    for name, problems in sets.items():
        figures = np.array([(run(problem), minirocket(problem)) for problem in problems])
        pairs = zip(problems, figures[:, :, 0], strict=True)
        ratios.append(geometric_mean(problem.ratio(*errors) for problem, errors in pairs))
        means = figures.mean(0)
        totals += means[:, 1]
        cells = [f"{error:.3f} ({seconds:.2f})" for error, seconds in means]
        table.row(name, *cells, ratios[-1], means[0, 1] / means[1, 1])
    table.row("All", "", "", geometric_mean(ratios), totals[0] / totals[1])


def measured(shape: tuple[int, int]) -> tuple[float, float, float]:
    """Return a fit's error, its CPU seconds, and the megabytes by which it raised the peak."""
    run(_problem("height", 100, 32, 0))
    problem, before = _problem("height", *shape, 0), _peak()
    return *run(problem), _peak() - before


def scale() -> None:
    table = MarkdownTable("Rows", "Length", "RMSE", "CPU s", "Ratio", "Memory, MB", "Ratio")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = list(pool.map(measured, SHAPES))
    for shape, (error, seconds, memory) in zip(SHAPES, runs, strict=True):
        time_cells = f"{seconds:.1f}", seconds / runs[0][1]
        sides = (f"{side:,}" for side in shape)
        table.row(*sides, f"{error:.3f}", *time_cells, f"{memory:.0f}", memory / runs[0][2])


def _problem(kind: str, n_rows: int, length: int, seed: int) -> RealProblem:
    rows = generated(kind, n_rows + 500, length, seed)
    return RealProblem(kind, seed, rows[:n_rows], rows[n_rows:])


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = real_data_options(__doc__)
    parser.add_argument("study", choices=["real", "generated", "scale"])
    parser.add_argument("--rows", type=int, default=300, help="of each generated table")
    parser.set_defaults(sets=["signals"])
    options = parser.parse_args()
    if options.study == "real":
        compare({n: real_problems(options.data, n, options.seeds) for n in set_names(options.sets)})
    elif options.study == "generated":
        seeds = range(options.seeds)
        compare({kind: [_problem(kind, options.rows, 200, s) for s in seeds] for kind in KINDS})
    else:
        scale()


if __name__ == "__main__":
    main()
