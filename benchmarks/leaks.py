"""How often the check for leaks misses one, and how often it blames an honest column."""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks.tables import MarkdownTable
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.squared import SquaredError
from lowfold.supervised.dataset import Roles
from lowfold.supervised.leaks.find import find_leaks
from lowfold.supervised.preparation import prepare

Random = np.random.Generator
Case = Callable[["Table"], dict[str, ArrayLike]]
"""Returns the target `y`, and further columns. Those whose names start with "leak" are leaks."""


class Table:
    """Three normal columns, and targets that they partly explain."""

    def __init__(self, n_rows: int, seed: int) -> None:
        self.n, self.random = n_rows, np.random.default_rng(seed)
        self.a, self.b, self.c = self.random.normal(size=(3, n_rows))
        self.left = self.a + self.noise(1) > 1.2
        self.label = np.where(self.left, "left", "stayed")
        self.many = self.random.integers(6, size=n_rows)
        self.names = np.array(list("uvwxyz"))[self.many]
        self.y = 50 + 8 * self.a + 3 * self.b * self.c + self.noise(6)
        self.price = np.exp(10 + 0.6 * self.a + self.noise(0.5)).round(2)
        self.days = pd.date_range("2020-01-01", periods=n_rows)

    def noise(self, size: float) -> np.ndarray:
        return self.random.normal(0, size, self.n)

    def some(self, share: float) -> np.ndarray:
        return self.random.random(self.n) < share

    def churn(self, **columns: ArrayLike) -> dict[str, ArrayLike]:
        return {"y": self.label, **columns}

    def sign(self, values: np.ndarray, **columns: ArrayLike) -> dict[str, ArrayLike]:
        return {"y": np.where(values > 0, "yes", "no"), **columns}


def _spectrum(t: Table) -> dict[str, ArrayLike]:
    peak = np.exp(-(((np.arange(60) - 30) / 4) ** 2))
    cells = np.outer(t.y, peak) + t.random.normal(0, 0.1, (t.n, 60))
    return {"y": t.y} | {f"nm{i}": column for i, column in enumerate(cells.T)}


def _walk(t: Table) -> dict[str, ArrayLike]:
    prices = 100 + np.cumsum(t.random.normal(0.2, 1, t.n + 1))
    return {"y": prices[1:], "yesterday": prices[:-1]}


def _parts(t: Table, join: np.ufunc) -> dict[str, ArrayLike]:
    other = t.random.lognormal(9.5, 0.5, t.n).round(2)
    return {"y": join(t.price, other).round(2), "leak": t.price, "leak2": other}


LEAKS: dict[str, Case] = {
    "a date filled for one class": lambda t: t.churn(leak=t.days.where(t.left)),
    "filled for most of it, and for 0.5% of the rest": lambda t: t.churn(
        leak=np.where(np.where(t.left, t.some(0.8), t.some(0.005)), t.noise(1), np.nan)
    ),
    "free text for one class": lambda t: t.churn(leak=t.days.strftime("on %F").where(t.left)),
    "the label, spelt otherwise": lambda t: t.churn(leak=np.where(t.left, "N", "Y")),
    "a finer status code": lambda t: t.churn(leak=10 * t.many + t.left),
    "a copy, wrong in 1%": lambda t: t.churn(leak=t.left ^ t.some(0.01)),
    "a copy, wrong in 2%": lambda t: t.churn(leak=t.left ^ t.some(0.02)),
    "a copy in a third of the rows": lambda t: t.churn(leak=pd.Series(t.label).where(t.some(0.3))),
    "an amount, zero for the others": lambda t: t.churn(leak=t.left * t.price),
    "one class of six": lambda t: {"y": t.names, "leak": t.many == 2},
    "the score that was cut": lambda t: t.sign(t.y - 50, leak=t.y),
    "several at once": lambda t: t.churn(
        leak=t.days.where(t.left), leak2=t.left * t.price, leak3=t.label
    ),
    "other units, rounded": lambda t: {"y": t.y, "leak": (1.8 * t.y + 32).round()},
    "a logarithm": lambda t: {"y": t.price, "leak": np.log(t.price).round(3)},
    "a rank": lambda t: {"y": t.price, "leak": t.price.argsort().argsort() / t.n},
    "bands": lambda t: {"y": t.y, "leak": pd.qcut(t.y, 4).astype(str)},
    "bands, cut before rounding": lambda t: {"y": t.y.round(), "leak": np.digitize(t.y, [45, 55])},
    "noise of 5%": lambda t: {"y": t.y, "leak": t.y + t.noise(0.5)},
    "noise of 10%": lambda t: {"y": t.y, "leak": t.y + t.noise(1)},
    "a fee of 2 to 4%": lambda t: {"y": t.price, "leak": t.price * (1.03 + t.noise(0.005))},
    "a copy with 2% of other values": lambda t: {"y": t.y, "leak": 3 * t.y * ~t.some(0.02)},
    "a number in a third of the rows": lambda t: {
        "y": t.y,
        "leak": np.where(t.some(0.3), t.y, np.nan),
    },
    "a copy in half, or else zero": lambda t: {"y": t.price, "leak": t.price * t.some(0.5)},
    "a date filled where the amount is not zero": lambda t: {
        "y": t.left * t.price,
        "leak": t.days.where(t.left),
    },
    "two parts of a total": lambda t: _parts(t, np.add),
    "two factors": lambda t: _parts(t, np.multiply),
    "a rounded price by area": lambda t: {
        "y": t.price,
        "leak": (area := t.random.integers(40, 200, t.n)),
        "leak2": (t.price / area).round(),
    },
}
HONEST: dict[str, Case] = {
    "a class that one column nearly decides": lambda t: t.sign(t.a + t.noise(0.1)),
    "a class that one column decides": lambda t: t.sign(t.a),
    "two clusters": lambda t: t.churn(width=(t.noise(0.2) + 1.4 * t.left).round(1)),
    "a test that is right 92% of the time": lambda t: t.churn(test=t.left ^ t.some(0.08)),
    "a rating that mostly decides": lambda t: t.sign(t.many - 2.5 + t.noise(0.7), rating=t.many),
    "a rare class among 500 flags": lambda t: (
        t.sign(3 - np.arange(t.n)) | {f"flag{i}": t.some(3 / t.n) for i in range(500)}
    ),
    "R² of 0.99 from one cause": lambda t: {"y": t.a + t.noise(0.1)},
    "R² of 0.999 in other units": lambda t: {"y": 3 * t.a + t.noise(0.1)},
    "a dominant cause and a small one": lambda t: {"y": 30 * t.a + t.b + t.noise(0.2)},
    "a power law": lambda t: {"y": t.price**1.7 * np.exp(t.noise(0.25)), "carat": t.price},
    "levels with their own means": lambda t: {"y": 5 * t.many + t.noise(1), "site": t.names},
    "a trend": lambda t: {"y": np.arange(t.n) + t.noise(1), "date": t.days, "day": t.days.asi8 / 1},
    "yesterday's price": _walk,
    "a value that seldom changes": lambda t: {
        "y": (steps := np.cumsum(t.some(0.05) * t.noise(1))),
        "before": np.roll(steps, 1),
    },
    "a sum without noise": lambda t: {"y": t.a + t.b},
    "a law without noise": lambda t: {"y": np.exp(t.a + t.b), "a": np.exp(t.a), "b": np.exp(t.b)},
    "a peak in a spectrum": _spectrum,
}


def is_right(case: Case, n_rows: int, seed: int) -> bool:
    """Say whether the check names the leaks, and nothing else."""
    table = Table(n_rows, seed)
    frame = pd.DataFrame({"a": table.a, "b": table.b, "c": table.c} | case(table))
    roles = Roles(tuple(frame.columns.drop("y")), ("y",))
    data = prepare(frame, roles, SquaredError() if frame["y"].dtype.kind == "f" else LogLoss())
    named = {leak.column for leak in find_leaks(frame, data)}
    return named == {name for name in data.encoder.columns if name.startswith("leak")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[60, 300, 1500])
    parser.add_argument("--seeds", type=int, default=50)
    options = parser.parse_args()
    for title, cases in (("Missed", LEAKS), ("False alarms", HONEST)):
        table = MarkdownTable(title, *(f"{n:,} rows" for n in options.rows))
        for name, case in cases.items():
            right = [[is_right(case, n, i) for i in range(options.seeds)] for n in options.rows]
            table.row(name, *(f"{1 - share:.0%}" for share in np.mean(right, 1)))


if __name__ == "__main__":
    main()
