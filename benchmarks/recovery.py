"""Tries to read training rows back out of a model's files, beside another checkout of Lowfold.

Every slice of every stored tensor is a guess at a row, in each space of its width that the model
maps rows into. So are the points that its column statistics spell out.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.protocol import (
    MOST_TRAINING_ROWS,
    RealProblem,
    geometric_mean,
    real_data_options,
    real_problems,
    set_names,
)
from benchmarks.tables import MarkdownTable
from lowfold.construction.approximant import PrincipalProjection
from lowfold.distribution.autoregressive.conditional import ContinuousPart
from lowfold.distribution.columns import NumberColumn
from lowfold.geometry.ellipsoids import LocalEllipsoids
from lowfold.preprocessing.encoder import Encoder, fit_encoder
from lowfold.representations.feature_map import FeatureMap
from lowfold.storage import for_serving, unpack
from lowfold.supervised.model import SupervisedModel

RECOVERED = 0.1
"""A row is recovered by a guess within this share of its distance to its nearest other row."""
FEWEST_COORDINATES = 8
"""In fewer, any point among the rows is that near to one by chance."""


def parts(part: object) -> Iterator[object]:
    yield part
    inner = [getattr(part, f.name) for f in fields(part)] if is_dataclass(part) else part
    for item in inner if isinstance(inner, list | tuple) else ():
        yield from parts(item)


def spaces(model, encoder: Encoder, rows: pd.DataFrame) -> Iterator[np.ndarray]:
    """Yield the rows in each form that the model gives them."""
    encoded = encoder.encode(rows, torch.float64).matrix
    yield from (np.nan_to_num(encoder.cells(rows)), encoded.numpy())
    yield encoded[:, : len(encoder.numbers)].numpy()
    for part in parts(model):
        if isinstance(part, FeatureMap | PrincipalProjection):
            yield part(encoded).numpy()
        if isinstance(part, LocalEllipsoids):
            yield ((encoded - part.mean) * part.weights @ part.axes).numpy()


def spelt_out(model) -> Iterator[np.ndarray]:
    """Yield the rows that each column's extremes, or its cells of one rank, would make."""
    if hasattr(model, "encoder"):
        low, high = model.encoder.scaler.low.numpy(), model.encoder.scaler.high.numpy()
        yield np.stack([3 * low + high, low + 3 * high]) / 4
    mapped = [part for part in parts(model) if isinstance(part, NumberColumn | ContinuousPart)]
    knots = [part.knots[1] for part in mapped if part.knots is not None]
    if len({len(column) for column in knots}) == 1:
        yield torch.stack(knots).numpy()
    for part in parts(model):
        if isinstance(part, FeatureMap) and len(part.piece_columns) and not part.first:
            knots = [part.piece_knots[:, part.piece_columns == i] for i in range(len(low))]
            if len({column.shape for column in knots}) == 1:
                yield torch.stack(knots).numpy()


def distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return torch.cdist(torch.tensor(rows).double(), torch.tensor(others).double()).numpy()


def nearness(model, rows: pd.DataFrame, tensors=None, groups=None) -> np.ndarray:
    """Return each row's distance to its best guess, over that to the nearest of another group.

    `tensors` are the model's own by default. Equal rows count as one group.
    """
    model = for_serving(model)
    if tensors is None:
        tensors = [part.numpy() for part in parts(model) if isinstance(part, torch.Tensor)]
    tensors, best = [*tensors, *spelt_out(model)], np.full(len(rows), np.inf)
    related = np.eye(len(rows), dtype=bool) if groups is None else groups[:, None] == groups
    # A generator stores no encoder, but its networks learnt in the units of one.
    encoder = (
        getattr(model, "encoder", None) or fit_encoder(rows[[c.name for c in model.columns]])[0]
    )
    for points in spaces(model, encoder, rows):
        guesses = [
            np.moveaxis(tensor, axis, -1).reshape(-1, length)
            for tensor in tensors
            for axis, length in enumerate(tensor.shape)
            if length == points.shape[1] >= FEWEST_COORDINATES and tensor.dtype.kind == "f"
        ]
        if guesses:
            apart = distances(points, points)
            apart[related | (apart < 1e-5 * apart.max())] = np.inf
            found = distances(points, np.nan_to_num(np.concatenate(guesses), posinf=0, neginf=0))
            best = np.minimum(best, found.min(1) / apart.min(1).clip(max=1e300))
    return best


def fit_side_by_side(options: argparse.Namespace, folders: dict[Path, Path]) -> None:
    """Fit every set in each checkout at the same time, and save its models in its folder."""
    script = Path(__file__).with_name("fits.py")
    asked = ["--data", options.data.resolve(), "--seeds", options.seeds, "--sets", *options.sets]
    fits = [
        subprocess.Popen(
            list(map(str, [sys.executable, "-P", script, *asked, "--into", folder])),
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        )
        for folder, checkout in folders.items()
    ]
    if any([fit.wait() for fit in fits]):  # noqa: C419 (waits for every one)
        raise SystemExit("A fit failed.")


def measured(problem: RealProblem, folder: Path) -> tuple[float, float, np.ndarray]:
    """Return a model's error, its fit's CPU seconds, and which of the set's rows it gives back."""
    folder /= f"{problem.name}.{problem.seed}"
    stored = (folder / "description").read_text(), (folder / "weights").read_bytes()
    model = for_serving(unpack(SupervisedModel, *stored))
    answers = model.predict(problem.test)
    labels = np.array(getattr(model.target, "labels", ()))
    error = problem.error(labels[answers.chosen] if len(labels) else answers.values[:, 0])
    rows = pd.concat([problem.train, problem.test[:MOST_TRAINING_ROWS]])
    recovered = nearness(model, rows) < RECOVERED if problem.seed == 0 else np.empty(0)
    return error, float((folder / "seconds").read_text()), recovered


def main() -> None:
    parser = real_data_options(__doc__)
    parser.add_argument("--against", type=Path, required=True, help="the other checkout's folder")
    options = parser.parse_args()
    headings = ("Rows recovered, other", "Rows recovered", "Fresh rows, as a control")
    table, ratios, seconds = MarkdownTable("Set", *headings, "Error ratio", "CPU ratio"), [], []
    with tempfile.TemporaryDirectory() as this, tempfile.TemporaryDirectory() as other:
        folders = {Path(this): Path(__file__).parents[1], Path(other): options.against}
        fit_side_by_side(options, folders)
        for name in set_names(options.sets):
            problems = real_problems(options.data, name, options.seeds)
            runs = [[measured(problem, folder) for folder in folders] for problem in problems]
            pairs = zip(problems, runs, strict=True)
            ratios.append(
                geometric_mean(p.ratio(ours[0], theirs[0]) for p, (ours, theirs) in pairs)
            )
            seconds.append(np.sum([[ours[1], theirs[1]] for ours, theirs in runs], axis=0))
            ours, theirs = (np.split(side[2], [len(problems[0].train)]) for side in runs[0])
            shares = (f"{rows.mean():.1%}" for rows in (theirs[0], *ours))
            table.row(name, *shares, f"{ratios[-1]:.3f}", np.divide(*seconds[-1]))
    error = f"{geometric_mean(ratios):.3f}"
    table.row("All", "", "", "", error, np.divide(*np.sum(seconds, axis=0)))


if __name__ == "__main__":
    main()
