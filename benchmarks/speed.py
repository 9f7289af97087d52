"""Time on `torus`: what more columns add, and the atlas against one kernel fit."""

import argparse
import time

import numpy as np
from sklearn.decomposition import PCA

from benchmarks import peers
from benchmarks.direct import fit_directly
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.supervised.true_error import FRESH_ROWS
from lowfold.synthetic.generator import Generator
from workers.warmup import warm_up


def columns(options: argparse.Namespace) -> None:
    runs = []
    for seed in range(options.seeds):
        frames = [Generator("torus", dim, seed).draw(options.rows).frame for dim in options.dims]
        control = Control(effort=options.effort)
        times = [fit_directly(frame, "regression", control).seconds for frame in frames]
        cells, began = frames[-1].drop(columns="target").to_numpy(), time.perf_counter()
        PCA(64, svd_solver="randomized", random_state=seed).fit(cells)
        runs.append([*times, time.perf_counter() - began])
    narrow, wide, pca = np.mean(runs, axis=0)
    table = MarkdownTable(
        *(f"{dim:,} columns (s)" for dim in options.dims), "One PCA (s)", "PCAs added"
    )
    table.row(narrow, wide, pca, (wide - narrow) / pca)


def atlas(options: argparse.Namespace) -> None:
    runs = []
    for seed in range(options.seeds):
        generator = Generator("torus", 256, seed)
        train, fresh = generator.draw(options.atlas_rows, seed).frame, generator.fresh(FRESH_ROWS)
        ours = fit_directly(train, "regression", Control(effort=options.effort), network="atlas")
        answer = peers.ask("predictors", "one_kernel_fit", train, fresh.frame, task="regression")
        predicted, seconds = answer.values[:-1], answer.values[-1]
        error = np.mean(np.square(predicted - generator.truth(fresh.latent)))
        runs.append([[ours.true_error(generator), ours.seconds], [error, seconds]])
    ours, theirs = np.mean(runs, axis=0)
    table = MarkdownTable("Model", "Squared error", "Seconds")
    table.row("`network: atlas`, the whole job", *ours)
    table.row("Kernel ridge, the last fit alone", *theirs)
    table.row("Ratio", *(ours / theirs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--dims", nargs=2, type=int, default=[1000, 10_000])
    parser.add_argument("--atlas-rows", type=int, default=16_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    warm_up("cpu")
    run_studies(parser, columns, atlas)


if __name__ == "__main__":
    main()
