"""True error on generated problems: beside the peers, against the rows, and against the columns."""

import argparse

import numpy as np

from benchmarks import peers
from benchmarks.direct import fit_directly, log_slope
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.supervised.true_error import FRESH_ROWS
from lowfold.synthetic.generator import Generator
from workers.warmup import warm_up


def measure(generator: Generator, n_rows: int, seed: int, effort: str) -> tuple[float, float]:
    fitted = fit_directly(generator.draw(n_rows, seed).frame, "regression", Control(effort=effort))
    return fitted.true_error(generator), fitted.seconds


def peer_error(peer: str, generator: Generator, n_rows: int, seed: int) -> float:
    fresh, train = generator.fresh(FRESH_ROWS), generator.draw(n_rows, seed).frame
    answer = peers.ask("predictors", peer, train, fresh.frame, task="regression", seed=seed)
    return float(np.mean(np.square(answer.values - generator.truth(fresh.latent))))


def suite(options: argparse.Namespace) -> None:
    table = MarkdownTable("Problem", "Lowfold", "Seconds", *(f"{p} (ratio)" for p in options.peers))
    for problem in options.problems:
        runs = [
            (Generator(problem, options.dims[0], s), options.rows, s) for s in range(options.seeds)
        ]
        error, seconds = np.mean([measure(*run, options.effort) for run in runs], axis=0)
        theirs = [np.mean([peer_error(peer, *run) for run in runs]) for peer in options.peers]
        table.row(
            problem, error, seconds, *(f"{other:.3g} ({error / other:.2f})" for other in theirs)
        )


def rate(options: argparse.Namespace) -> None:
    table, errors = MarkdownTable("Rows", "Squared error", "Seconds"), []
    for n_rows in options.sizes:
        error, seconds = measure(Generator("torus", options.dims[0]), n_rows, 0, options.effort)
        errors.append(error)
        table.row(n_rows, error, seconds)
    table.row("Slope", log_slope(options.sizes, errors), "")


def width(options: argparse.Namespace) -> None:
    table, errors = MarkdownTable("Columns", "Squared error", "Seconds"), []
    for dim in options.dims:
        embeddings = [Generator("torus", dim, seed) for seed in range(options.embeddings)]
        runs = [
            measure(generator, options.rows, i, options.effort)
            for i, generator in enumerate(embeddings)
        ]
        errors.append(np.mean(runs, axis=0)[0])
        table.row(dim, *np.mean(runs, axis=0))
    table.row("Ratio", errors[-1] / errors[0], "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=["torus", "sphere", "cube"])
    parser.add_argument("--peers", nargs="*", default=["kernel", "lightgbm"])
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--sizes", nargs="+", type=int, default=[500 * 2**i for i in range(7)])
    parser.add_argument("--dims", nargs="+", type=int, default=[256, 4000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--embeddings", type=int, default=5)
    parser.add_argument("--effort", default="standard")
    warm_up("cpu")
    run_studies(parser, suite, rate, width)


if __name__ == "__main__":
    main()
