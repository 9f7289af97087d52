"""Small tables, each with many fresh rows of the same kind on which to measure the true error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.protocol import CLASSIFICATION
from lowfold.arrays import Floats
from lowfold.synthetic.generator import Generator

FRESH_ROWS = 5000


@dataclass(frozen=True)
class SmallTable:
    task: str
    train: pd.DataFrame
    fresh: pd.DataFrame


def _classes(x: Floats, random: np.random.Generator, n_classes: int) -> Floats:
    logits = 1.5 * x[:, :n_classes] + np.abs(x[:, n_classes : 2 * n_classes])
    return np.asarray(random.multinomial(1, softmax(logits, axis=1)).argmax(1))


_Recipe = tuple[str, int, Callable[[Floats, np.random.Generator], Floats]]
RECIPES: dict[str, _Recipe] = {
    "linear": ("regression", 10, lambda x, r: x[:, :4].sum(1) + r.normal(size=len(x))),
    "heavy_tails": (
        "regression",
        6,
        lambda x, r: 2 * np.sin(x[:, 0]) + x[:, 1] + r.standard_t(5, len(x)),
    ),
    "sparse": ("regression", 500, lambda x, r: x[:, :3].sum(1) + r.normal(size=len(x))),
    "noise": ("regression", 10, lambda x, r: r.normal(size=len(x))),
    "wide_noise": ("regression", 2000, lambda x, r: r.normal(size=len(x))),
    "four_classes": ("classification", 10, lambda x, r: _classes(x, r, 4)),
    "coin": ("classification", 10, lambda x, r: r.integers(2, size=len(x)).astype(float)),
    "wide_coin": ("classification", 2000, lambda x, r: r.integers(2, size=len(x)).astype(float)),
}
"""The task, the number of normal columns, and the target that follows from them."""
NOISE = ("noise", "wide_noise", "coin", "wide_coin")
MANIFOLDS = {name: Generator(name, 20) for name in ("torus", "cube", "two_class")}  # type: ignore[arg-type]
REAL = ("kin8nm", "california", "power", "satimage", "spam", "usps")


def small_table(name: str, n_rows: int, seed: int, data: Path | None) -> SmallTable:
    random = np.random.default_rng([seed, n_rows, *name.encode()])
    if name in RECIPES:
        task, n_columns, target = RECIPES[name]
        n_fresh = FRESH_ROWS if n_columns < 1000 else FRESH_ROWS // 2
        x = random.standard_normal((n_rows + n_fresh, n_columns))
        rows = pd.DataFrame(x).add_prefix("x").assign(target=target(x, random))
    elif name in MANIFOLDS:
        task = MANIFOLDS[name].definition.kind
        rows = MANIFOLDS[name].draw(n_rows + FRESH_ROWS, int(random.integers(2**31))).frame
    else:
        task, table = (
            "classification" if name in CLASSIFICATION else "regression",
            _read(data, name),
        )
        rows = table.iloc[random.permutation(len(table))[: n_rows + FRESH_ROWS]]
    return SmallTable(task, rows[:n_rows], rows[n_rows:])


@cache
def _read(data: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(data / "supervised" / f"{name}.csv.gz").drop_duplicates()
    return table.astype(dict.fromkeys(table.select_dtypes("number").columns, float))
