"""Intrinsic dimension and reach where the truth is known, and the dimension of real sets."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.protocol import set_names
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.geometry.survey import survey
from lowfold.intervals import Interval
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.synthetic.generator import Generator

NOISE = 0.02
"""The length of a noise vector, as a share of the data's RMS radius."""
PARTS = ("suite", "generated", "reach", "real")
NOTHING = pd.DataFrame({"unused": [0]})


@dataclass(frozen=True)
class Manifold:
    name: str
    dim: int
    rows: np.ndarray


def table_of(rows: np.ndarray, noise: float, seed: int) -> pd.DataFrame:
    jitter = np.random.default_rng([seed, 1]).normal(size=rows.shape)
    return pd.DataFrame(rows + noise * rows.var(0).mean() ** 0.5 * jitter).add_prefix("x")


def suite(n_rows: int, seed: int) -> list[Manifold]:
    given = peers.ask("dimensions", "manifolds", NOTHING, NOTHING, n_rows=n_rows, seed=seed)
    return [
        Manifold(entry["name"], entry["dim"], np.array(entry["rows"])) for entry in given.values
    ]


def generated(n_rows: int, seed: int) -> Iterator[Manifold]:
    for name in ("circle", "swiss_roll", "torus", "sphere", "cube"):
        generator = Generator(name, 256, seed)
        rows = generator.draw(n_rows, seed).frame[list(generator.features)].to_numpy()
        yield Manifold(name, generator.definition.intrinsic_dim, rows)


def known_reaches(n_rows: int, seed: int) -> Iterator[tuple[str, float, np.ndarray]]:
    """Yield shapes turned into 100 columns by an orthonormal map."""
    random = np.random.default_rng(seed)
    s, t = random.uniform(0, 2 * np.pi, (2, n_rows))
    normal, ring = random.normal(size=(3, n_rows)), 2 + 0.5 * np.cos(t)
    for name, reach, columns in (
        ("circle", 3.0, [3 * np.cos(s), 3 * np.sin(s)]),
        ("sphere", 2.0, 2 * normal / np.linalg.norm(normal, axis=0)),
        ("torus", 0.5, [ring * np.cos(s), ring * np.sin(s), 0.5 * np.sin(t)]),
    ):
        turn = np.linalg.qr(random.normal(size=(100, len(columns))))[0]
        yield name, reach, (turn @ np.array(columns)).T


def quick(frame: pd.DataFrame) -> tuple[GeometrySummary, float]:
    """Return the summary that every fit reports, and its CPU seconds."""
    encoder = fit_encoder(frame)[0]
    rows, began = encoder.encode(frame).matrix, time.process_time()
    return summarise(encoder, rows), time.process_time() - began


def shown(dim: Interval) -> str:
    ends = "no interval" if dim.upper is None else f"{dim.lower:.3g} to {dim.upper:.3g}"
    return f"{dim.estimate:.3g} ({ends})"


def covers(dim: Interval, truth: int) -> bool:
    return dim.lower is not None and dim.upper is not None and dim.lower <= truth <= dim.upper


def report_dimensions(draws: dict[int, list[Manifold]], peer_names: list[str], each: bool) -> None:
    """Print the means over all seeds, and with `each` every manifold's figures for the first."""
    names = ["Lowfold", "Lowfold, quick", *peer_names]
    records = []
    for noise in (0.0, NOISE):
        table = MarkdownTable(f"Noise {noise:.0%}", "d", *names) if each else None
        for i, (seed, manifolds) in enumerate(draws.items()):
            frames = [table_of(manifold.rows, noise, seed) for manifold in manifolds]
            stack = pd.concat(dict(enumerate(frames)), names=["table"]).reset_index("table")
            answers = [peers.ask("dimensions", name, stack, NOTHING).values for name in peer_names]
            for manifold, frame, *theirs in zip(manifolds, frames, *answers, strict=True):
                ours = [survey(frame, Control()).summary, quick(frame)[0]]
                dims = [summary.intrinsic_dim for summary in ours]
                if table and i == 0:
                    table.row(manifold.name, manifold.dim, *map(shown, dims), *theirs)
                estimates = [*(dim.estimate for dim in dims), *theirs]
                covered = [*(covers(dim, manifold.dim) for dim in dims), *[np.nan] * len(theirs)]
                records += [
                    (name, noise, abs(estimate / manifold.dim - 1), float(inside))
                    for name, estimate, inside in zip(names, estimates, covered, strict=True)
                ]
    results = pd.DataFrame(records, columns=["name", "noise", "error", "covered"])
    table = MarkdownTable("Estimator", "Mean error", "With noise", "Coverage", "With noise")
    for name in names:
        means = results[results["name"] == name].groupby("noise")[["error", "covered"]].mean()
        table.row(name, *("" if np.isnan(x) else f"{x:.1%}" for x in means.to_numpy().T.flat))


def report_reaches(n_rows: int, seeds: list[int]) -> None:
    table = MarkdownTable("Shape", "Noise", "Reach", "Estimate (scale) by seed")
    for noise in (0.0, NOISE):
        for draws in zip(*(known_reaches(n_rows, seed) for seed in seeds), strict=True):
            reaches = [
                survey(table_of(rows, noise, seed), Control()).reach
                for seed, (_, _, rows) in zip(seeds, draws, strict=True)
            ]
            cells = [
                "none" if isinstance(reach, str) else f"{reach.estimate:.3f} ({reach.scale:.2f})"
                for reach in reaches
            ]
            table.row(draws[0][0], f"{noise:.0%}", draws[0][1], ", ".join(cells))


def report_real(data: Path, names: list[str]) -> None:
    table = MarkdownTable(
        "Set", "D", "Linear", "d (CPU s)", "Plateau", "Same with copies", "Quick d (CPU s)"
    )
    for name in names:
        frame = pd.read_csv(data / "supervised" / f"{name}.csv.gz").drop(columns="target")
        began = time.process_time()
        surveyed, seconds = survey(frame, Control()), time.process_time() - began
        copied = pd.concat([frame, frame.sample(frac=1, replace=True, random_state=0)])
        full, (brief, brief_seconds) = surveyed.summary, quick(frame)
        table.row(
            name,
            full.ambient_dim,
            full.linear_dim,
            f"{shown(full.intrinsic_dim)} ({seconds:.1f})",
            "yes" if surveyed.plateau else "no",
            "yes" if survey(copied, Control()).summary == full else "no",
            f"{shown(brief.intrinsic_dim)} ({brief_seconds:.2f})",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["suite", "reach", "real"])
    parser.add_argument("--each", action="store_true", help="also print every manifold")
    parser.add_argument("--rows", type=int, default=2500)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=["twonn", "mle"], help="also: danco")
    parser.add_argument("--data", type=Path, help="holds supervised/NAME.csv.gz")
    parser.add_argument("--sets", nargs="+", default=["manifold"], help="suites or data sets")
    options = parser.parse_args()
    if "real" in options.parts and options.data is None:
        parser.error("the real sets need --data")
    # Seed 0 is left out: the estimator's constants were chosen on it.
    seeds = list(range(1, options.seeds + 1))
    if "suite" in options.parts:
        report_dimensions(
            {seed: suite(options.rows, seed) for seed in seeds}, options.peers, options.each
        )
    if "generated" in options.parts:
        report_dimensions(
            {seed: list(generated(options.rows, seed)) for seed in seeds}, [], options.each
        )
    if "reach" in options.parts:
        report_reaches(options.rows, seeds)
    if "real" in options.parts:
        report_real(options.data, set_names(options.sets))


if __name__ == "__main__":
    main()
