"""Constructed networks: the largest error on fresh points, and size against epsilon and D."""

import argparse
import math
import time
from dataclasses import dataclass

import numpy as np

from benchmarks.protocol import geometric_mean
from benchmarks.tables import MarkdownTable
from lowfold.construction.fit import ConstructionGoal, construct
from lowfold.control import Control
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.synthetic.generator import Generator

BATCH_ROWS = 10_000
FRESH_SEED = 10**6
"""Fresh points are drawn in batches, from seeds that no training rows use."""


@dataclass(frozen=True)
class ConstructionRun:
    fresh_error: float
    weights_gap: float
    n_nonzero: int
    depth: int
    seconds: float


def run(generator: Generator, epsilon: float, options: argparse.Namespace) -> ConstructionRun:
    frame = generator.draw(options.rows, generator.embedding_seed).frame
    began = time.process_time()
    built = construct(
        frame, Roles(generator.features, ("target",)), ConstructionGoal(epsilon), Control()
    )
    seconds, model = time.process_time() - began, for_serving(built.model)
    error = gap = 0.0
    for start in range(0, options.fresh, BATCH_ROWS):
        fresh = generator.draw(min(BATCH_ROWS, options.fresh - start), FRESH_SEED + start).frame
        values = model.predict(fresh).values
        misses = abs(values - fresh["target"].to_numpy())
        worst = np.argsort(-misses)[: math.ceil(options.literal * len(fresh))]
        error = max(error, misses.max())
        gap = max(gap, abs(model.multiplied_out(fresh.iloc[worst]) - values[worst]).max())
    return ConstructionRun(
        error, gap, built.architecture.n_nonzero, built.architecture.depth, seconds
    )


def summary(problem: str, dim: int, epsilon: float, options: argparse.Namespace) -> ConstructionRun:
    """Return the worst errors and depth over the embeddings, and the mean size and time."""
    generators = [Generator(problem, dim, seed, noise=0.0) for seed in range(options.seeds)]
    runs = [run(generator, epsilon, options) for generator in generators]
    return ConstructionRun(
        max(result.fresh_error for result in runs),
        max(result.weights_gap for result in runs),
        round(geometric_mean(result.n_nonzero for result in runs)),
        max(result.depth for result in runs),
        geometric_mean(result.seconds for result in runs),
    )


def against_epsilon(options: argparse.Namespace) -> None:
    headings = "Fresh error", "Weights' gap", "Nonzero", "Depth", "CPU seconds"
    table, slopes = MarkdownTable("Problem", "ε", *headings), {}
    for problem in options.problems:
        sizes = []
        for epsilon in options.epsilons:
            measured = summary(problem, options.ambient_dim, epsilon, options)
            table.row(problem, epsilon, *vars(measured).values())
            sizes.append(measured.n_nonzero)
        if len(sizes) > 1:
            slopes[problem] = float(np.polyfit(-np.log(options.epsilons), np.log(sizes), 1)[0])
    if not slopes:
        return
    table = MarkdownTable("Problem", "Slope of log size against log 1/ε", "d/α")
    for problem, slope in slopes.items():
        table.row(
            problem,
            slope,
            Generator(problem).definition.intrinsic_dim / ConstructionGoal(1).smoothness,
        )


def against_columns(options: argparse.Namespace) -> None:
    epsilon = options.epsilons[len(options.epsilons) // 2]
    table = MarkdownTable(
        "Problem", "D", f"Fresh error at ε = {epsilon:g}", "Nonzero", "Over D log D"
    )
    for problem in options.problems:
        for dim in options.dims:
            measured = summary(problem, dim, epsilon, options)
            ratio = measured.n_nonzero / (dim * math.log(dim))
            table.row(problem, dim, measured.fresh_error, measured.n_nonzero, ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=["circle", "torus"])
    parser.add_argument("--epsilons", type=float, nargs="+", default=[0.1, 0.03, 0.01, 0.003, 1e-3])
    parser.add_argument("--ambient-dim", type=int, default=100)
    parser.add_argument("--dims", type=int, nargs="*", default=[25, 100, 400, 1600])
    parser.add_argument("--rows", type=int, default=32_000)
    parser.add_argument("--fresh", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument(
        "--literal",
        type=float,
        default=0.005,
        help="the share of fresh points, worst first, on which the weights are multiplied out",
    )
    options = parser.parse_args()
    against_epsilon(options)
    if options.dims:
        against_columns(options)


if __name__ == "__main__":
    main()
