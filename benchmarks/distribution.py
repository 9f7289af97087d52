"""Generated rows against fresh ones: on known distributions, and on real tables with peers."""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.linalg import subspace_angles

from benchmarks.sampled import SAMPLED_ROWS, peer_sample, real_tables
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.arrays import squared_distances
from lowfold.control import Control
from lowfold.distribution import fidelity
from lowfold.distribution.detector import detect
from lowfold.distribution.distances import wasserstein
from lowfold.distribution.fit import train_generator
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.report import DistributionReport, report
from lowfold.distribution.samples import Sample
from lowfold.distribution.table import Form, read_table
from lowfold.geometry.metric import fit_metric
from lowfold.learners.options import Options
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.synthetic.generator import Generator
from workers.warmup import warm_up

COMPARED_ROWS = 2000


@dataclass(frozen=True)
class Fitted:
    model: DistributionModel
    monge: DistributionModel
    """The same without the adversarial stage."""
    report: DistributionReport
    critic_steps: int
    cpu_seconds: float


def fit(frame: pd.DataFrame, control: Control) -> Fitted:
    began = time.process_time()
    table = read_table(frame, list(frame), Form(), Options(), control)
    trained = train_generator(table, Form(), control)
    measured, seconds = report(table, trained, 0.95), time.process_time() - began
    return Fitted(trained.model, trained.model, measured, trained.critic_steps, seconds)


def known_figures(generator: Generator, seed: int, options: argparse.Namespace) -> list[float]:
    train, size = generator.draw(options.rows, seed).frame, options.rows // 2
    fitted = fit(train, Control(seed=seed, effort=options.effort))
    distances = []
    for draw in range(options.draws):
        fresh = torch.tensor(generator.draw(size, 1000 * (seed + 1) + draw).frame.to_numpy())
        samples = [train.sample(size, random_state=draw), fitted.model.frame(size, draw)]
        samples += [fitted.monge.frame(size, draw)] * bool(fitted.critic_steps)
        by_sample = [wasserstein(torch.tensor(rows.to_numpy()), fresh) for rows in samples]
        distances.append([by_sample[0], by_sample[1], by_sample[-1]])
    plane, basis = (
        generator.embedding(generator.n_coordinates)[0],
        np.array(fitted.report.subspace.basis),
    )
    worst_mode = np.nan
    if generator.problem == "ring":
        latent = fitted.model.frame(20_000, 0).to_numpy() @ plane.T
        modes = np.round(np.arctan2(latent[:, 1], latent[:, 0]) * 4 / np.pi).astype(int) % 8
        worst_mode = np.abs(8 * np.bincount(modes, minlength=8) / len(modes) - 1).max()
    angle = np.degrees(subspace_angles(plane.T, basis.T)).max()
    return [*np.mean(distances, axis=0), worst_mode, len(basis), angle, fitted.cpu_seconds]


def known(options: argparse.Namespace) -> None:
    table = MarkdownTable(
        "Problem",
        "D",
        "Training rows",
        "Lowfold",
        "Ratio",
        "Monge start alone",
        "Worst mode",
        "Dimension",
        "Angle",
        "CPU s",
    )
    for name in options.problems:
        for dim in options.dims:
            runs = np.array(
                [
                    known_figures(Generator(name, dim, seed), seed, options)
                    for seed in range(options.seeds)
                ]
            )
            (real, ours, monge), (mode, _, angle) = runs[:, :3].mean(0), runs[:, 3:6].max(0)
            dims = ", ".join(f"{n_axes:.0f}" for n_axes in runs[:, 4])
            modes = "" if np.isnan(mode) else f"{mode:.0%}"
            table.row(
                name,
                dim,
                real,
                ours,
                ours / real,
                monge,
                modes,
                dims,
                f"{angle:.2g}°",
                runs[:, 6].mean(),
            )


def real_figures(rows: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """Return the distance, the detector's AUC, the column error and the share nearer `train`."""
    encoder, size = fit_encoder(train, list(train))[0], min(len(train), len(test))
    rows = rows.astype(dict.fromkeys(train.select_dtypes("number"), float))
    points, learnt, fresh = (
        fidelity.as_points(encoder, frame) for frame in (rows, train[:size], test[:size])
    )
    nearest = [squared_distances(points, real).amin(1) for real in (learnt, fresh)]
    some = fresh[:COMPARED_ROWS]
    made, real, held_out = (Sample(encoder, f, np.arange(len(f))) for f in (rows, train, test))
    return [
        wasserstein(points[: len(some)], some) * fit_metric(encoder).length,
        detect(made, real, held_out, 0.95).auc.estimate,
        fidelity.column_distances(made.cells, held_out.cells, len(encoder.numbers)).mean(),
        float((nearest[0] < nearest[1]).double().mean()),
    ]


def real(options: argparse.Namespace) -> None:
    table = MarkdownTable(
        "Set", "Model", "Wasserstein-1", "Detection AUC", "Column error", "Copied", "CPU s"
    )
    for name in options.sets:
        runs: dict[str, list[list[float]]] = {}
        for seed in range(options.seeds):
            train, test = real_tables(options.data, name, seed)
            fitted = fit(train, Control(seed=seed, effort=options.effort))
            samples = {
                "Training rows": (train[:SAMPLED_ROWS], np.nan),
                "Lowfold": (fitted.model.frame(SAMPLED_ROWS, seed), fitted.cpu_seconds),
                "Monge start alone": (fitted.monge.frame(SAMPLED_ROWS, seed), np.nan),
            }
            for peer, _, n_seeds in (asked.partition(":") for asked in options.peers):
                if seed < int(n_seeds or options.seeds):
                    samples[peer] = peer_sample(peer, train, seed)
            for label, (rows, seconds) in samples.items():
                same = label == "Monge start alone" and not fitted.critic_steps
                figures = runs["Lowfold"][-1][:-1] if same else real_figures(rows, train, test)
                runs.setdefault(label, []).append([*figures, seconds])
        for label, figures in runs.items():
            distance, auc, columns, copied, seconds = np.mean(figures, axis=0)
            timed = "" if np.isnan(seconds) else seconds
            table.row(
                name,
                label,
                distance,
                auc,
                f"{columns:.1%}",
                "" if label == "Training rows" else f"{copied:.0%}",
                timed,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds supervised/NAME.csv.gz")
    parser.add_argument("--problems", nargs="+", default=["ring", "banana"])
    parser.add_argument("--dims", nargs="+", type=int, default=[100, 1000])
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--sets", nargs="+", default=["satimage", "usps", "california", "adult"])
    parser.add_argument(
        "--peers",
        nargs="*",
        default=["ctgan", "tvae", "mixture"],
        help="NAME, or NAME:N for the first N seeds",
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    warm_up("cpu")
    run_studies(parser, known, real)


if __name__ == "__main__":
    main()
