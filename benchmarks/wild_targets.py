"""How often the check for wild targets misses a slip, and how often it takes a true value."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats
from lowfold.supervised.wild_targets.find import find_wild_targets

Random = np.random.Generator
Family = Callable[[Floats, Random], Floats]
"""Draws a target for (rows, 5) normal inputs, which it may change."""


def _plain(x: Floats, r: Random) -> Floats:
    return 50 + 10 * x[:, 0] + 5 * x[:, 1] * x[:, 2] + r.normal(size=len(x))


def _amounts(x: Floats, r: Random) -> Floats:
    return np.exp(8 + 1.2 * x[:, 0] + 0.8 * x[:, 1] + 0.3 * r.normal(size=len(x)))


def _counts(x: Floats, r: Random) -> Floats:
    return r.poisson(np.exp(1.5 + 0.4 * x[:, 0])).astype(float)


def _claims(x: Floats, r: Random) -> Floats:
    return (r.random(len(x)) < 0.15) * r.lognormal(7 + 0.3 * x[:, 0], 1.3)


def _extreme_input(x: Floats, r: Random) -> Floats:
    x[0, 0] = r.choice([10, 30, 100])
    return _plain(x, r)


def _rare_level(x: Floats, r: Random) -> Floats:
    x[:, 4] = np.arange(len(x)) < r.integers(2, 6)
    return _plain(x, r) * np.where(x[:, 4], r.choice([0.01, 10, 100]), 1)


def _bursts(x: Floats, r: Random) -> Floats:
    return _counts(x, r) + (r.random(len(x)) < 0.01) * r.poisson(r.uniform(40, 200, len(x)))


def _regimes(x: Floats, r: Random) -> Floats:
    return np.where(r.random(len(x)) < 0.06, r.choice([4, 30, 60, 400]), 1) * _plain(x, r)


CLEAN: dict[str, Family] = {
    "normal": _plain,
    "log-normal, explained": _amounts,
    "log-normal, sigma 1": lambda x, r: r.lognormal(0, 1, len(x)),
    "log-normal, sigma 2.5": lambda x, r: r.lognormal(0, 2.5, len(x)),
    "Pareto, index 1": lambda x, r: (1 + r.pareto(1, len(x))) * np.exp(0.3 * x[:, 0]),
    "Pareto, index 2": lambda x, r: 1 + r.pareto(2, len(x)),
    "Student, 2 degrees": lambda x, r: 2 * x[:, 0] + r.standard_t(2, len(x)),
    "Student, 3 degrees, around 20": lambda x, r: 20 + 3 * x[:, 0] + r.standard_t(3, len(x)),
    "gamma, shape 0.5": lambda x, r: r.gamma(0.5, np.exp(x[:, 0])),
    "claims, mostly zero": _claims,
    "counts": _counts,
    "counts with bursts": _bursts,
    "an extreme input": _extreme_input,
    "a rare level": _rare_level,
    "two regimes": _regimes,
    "a region, 100 times": lambda x, r: np.where(x[:, 3] + x[:, 4] > 2, 100, 1) * _plain(x, r),
    "a resonance": lambda x, r: 1 / np.hypot(x[:, 0] - 0.5, 0.002) + r.normal(0, 0.05, len(x)),
    "a narrow peak": lambda x, r: r.normal(5 + 100 * np.exp(-((x[:, 0] / 0.02) ** 2)), 0.5),
    "a ratio": lambda x, _: x[:, 0] / x[:, 1],
    "kinks, no noise": lambda x, _: abs(x[:, 0]) + np.maximum(x[:, 1], 0),
    "a step, no noise": lambda x, _: np.where(x[:, 0] + x[:, 1] > 2.5, 100.0, 10) + x[:, 2],
}


@dataclass(frozen=True)
class Slip:
    family: Family
    factor: float
    share: float = 0.0
    """Of the rows. One row at least."""


SLIPS = {
    "normal, 1,000 times": Slip(_plain, 1000),
    "normal, 1,000 times in 2%": Slip(_plain, 1000, 0.02),
    "normal, 1,000 times in 10%": Slip(_plain, 1000, 0.1),
    "normal, 10 times in 10%": Slip(_plain, 10, 0.1),
    "normal, a thousandth in 10%": Slip(_plain, 0.001, 0.1),
    "normal, 100 times": Slip(_plain, 100),
    "normal, 10 times": Slip(_plain, 10),
    "normal, 10 times in 2%": Slip(_plain, 10, 0.02),
    "normal, a tenth": Slip(_plain, 0.1),
    "normal, a thousandth": Slip(_plain, 0.001),
    "normal, wrong sign": Slip(_plain, -1),
    "normal, wrong sign in 1%": Slip(_plain, -1, 0.01),
    "around zero, 1,000 times": Slip(lambda x, r: _plain(x, r) - 50, 1000),
    "around zero, 1,000 times in 10%": Slip(lambda x, r: _plain(x, r) - 50, 1000, 0.1),
    "log-normal, 1,000 times": Slip(_amounts, 1000),
    "log-normal, 1,000 times in 10%": Slip(_amounts, 1000, 0.1),
    "log-normal, 100 times": Slip(_amounts, 100),
    "log-normal, 10 times": Slip(_amounts, 10),
    "log-normal, 10 times in 1%": Slip(_amounts, 10, 0.01),
    "log-normal, a thousandth": Slip(_amounts, 0.001),
    "log-normal, wrong sign": Slip(_amounts, -1),
    "unexplained log-normal, 1,000 times": Slip(CLEAN["log-normal, sigma 1"], 1000),
    "counts, 100 times": Slip(_counts, 100),
    "claims, a phone number": Slip(_claims, 5e6),
}


def trial(slip: Slip, n_rows: int, seed: int) -> tuple[float, bool]:
    """Return the share of the slips that was missed, and whether a true value was taken."""
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(n_rows, 5))
    values, slipped = slip.family(inputs, random), np.zeros(n_rows, dtype=np.bool_)
    if slip.factor != 1:
        slipped[np.flatnonzero(values)[: max(int(slip.share * n_rows), 1)]] = True
    values[slipped] *= slip.factor
    rows = torch.from_numpy(inputs).float()
    wild = find_wild_targets(rows, values[:, None], np.arange(n_rows))[:, 0]
    return float((slipped & ~wild).sum() / max(slipped.sum(), 1)), bool((wild & ~slipped).any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 100, 600, 3000])
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args()
    clean = {name: Slip(family, 1) for name, family in CLEAN.items()}
    for title, cases, outcome in (("Tables with a false alarm", clean, 1), ("Missed", SLIPS, 0)):
        table = MarkdownTable(title, *(f"{n:,} rows" for n in options.rows))
        for name, slip in cases.items():
            rates = [
                np.mean([trial(slip, n, seed)[outcome] for seed in range(options.seeds)])
                for n in options.rows
            ]
            table.row(name, *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    main()
