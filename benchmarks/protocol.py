"""The real data sets, how each is split, and how errors are compared."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

SUITES = {
    "manifold": "tecator gasoline nirsoil isomap_faces kin8nm naval coil20 isolet usps satimage",
    "wide": "wheat biscuit peach arcene prostate tox171 orl madelon pcmac dna meltingpoint "
    "aquatictox caco banking_embedded",
    "ordinary": "california adult diamonds titanic spam letter vehicle power protein wine energy",
    "signals": "arrowhead gunpoint acsf1 chinatown motions ering",
    "text": "banking",
}
CLASSIFICATION = {
    *("coil20", "isolet", "usps", "satimage"),
    *("arcene", "prostate", "tox171", "orl", "madelon", "pcmac", "dna", "caco", "banking_embedded"),
    *("adult", "titanic", "spam", "letter", "vehicle"),
    *SUITES["signals"].split(),
    "banking",
}
SPECTRA = {"tecator", "gasoline", "nirsoil", "wheat", "biscuit", "peach"}
MOST_TRAINING_ROWS = 6000


@dataclass(frozen=True)
class RealProblem:
    name: str
    seed: int
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def task(self) -> str:
        return "classification" if self.name in CLASSIFICATION else "regression"

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(name for name in self.train.columns if name != "target")

    def error(self, predicted: Iterable[object]) -> float:
        """Return the RMSE, or the share misclassified."""
        truth, given = self.test["target"].to_numpy(), np.array(list(predicted))
        if self.task == "classification":
            return float(np.mean(given.astype(str) != truth.astype(str)))
        return float(np.sqrt(np.mean((given.astype(float) - truth) ** 2)))

    def ratio(self, ours: float, theirs: float) -> float:
        """Compare errors, with one mistake added to each side so that none divides by zero."""
        mistake = 1 / len(self.test) if self.task == "classification" else 0.0
        return (ours + mistake) / (theirs + mistake)


def real_problems(data: Path, name: str, n_seeds: int) -> list[RealProblem]:
    table = pd.read_csv(data / "supervised" / f"{name}.csv.gz").drop_duplicates()
    cut = min(len(table) * 3 // 4, MOST_TRAINING_ROWS)
    if name in SUITES["signals"].split():
        cut = len(table) // 2
    shuffles = [
        table.sample(frac=1, random_state=seed, ignore_index=True) for seed in range(n_seeds)
    ]
    return [RealProblem(name, seed, rows[:cut], rows[cut:]) for seed, rows in enumerate(shuffles)]


def real_data_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="holds supervised/NAME.csv.gz")
    parser.add_argument("--sets", nargs="+", default=["manifold"], help="suites or data sets")
    parser.add_argument("--seeds", type=int, default=3)
    return parser


def set_names(asked: Sequence[str]) -> list[str]:
    return [name for item in asked for name in SUITES.get(item, item).split()]


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))
