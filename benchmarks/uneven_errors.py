"""Tables whose errors are skewed, tied, or change their shape from row to row."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lowfold.arrays import Floats

Draw = Callable[[np.random.Generator, Floats, Floats, Floats], Floats]
"""A source of randomness, a signal of about unit spread, a column apart from it, and exposures."""


def _claims(random: np.random.Generator, signal: Floats, _: Floats, exposure: Floats) -> Floats:
    return random.gamma(2.0 * random.poisson(0.5 * exposure * np.exp(0.8 * signal)), 400)


def _two_modes(random: np.random.Generator, signal: Floats, other: Floats, _: Floats) -> Floats:
    upper = random.random(len(signal)) < 1 / (1 + np.exp(-2 * other))
    return signal + 3 * upper + 0.3 * random.normal(size=len(signal))


TARGETS: dict[str, Draw] = {
    "prices": lambda random, signal, *_: random.lognormal(6 + signal, 0.5),
    "costs": lambda random, signal, other, _: (
        100 * np.exp(0.8 * signal) * random.gamma(shape := np.exp(0.7 + 0.5 * other), 1 / shape)
    ),
    "claims": _claims,
    "counts": lambda random, signal, *_: random.poisson(np.exp(1.5 + signal)),
    "rare_counts": lambda random, signal, *_: random.poisson(np.exp(signal - 1)),
    "spread_counts": lambda random, signal, *_: random.negative_binomial(
        2, 1 / (1 + np.exp(1.5 + signal))
    ),
    "incidents": lambda random, signal, _, exposure: random.poisson(
        exposure * np.exp(1 + 0.7 * signal)
    ),
    "two_modes": _two_modes,
    "flipping_skew": lambda random, signal, other, _: (
        signal + np.sign(other) * (random.exponential(size=len(signal)) - 1)
    ),
    "symmetric": lambda random, signal, *_: random.normal(signal, 0.3),
}
WITH_EXPOSURE = {"claims", "incidents"}


def uneven_table(name: str, n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Return six number columns, a category, `target`, and for some an `exposure`."""
    cells, region = random.normal(size=(n_rows, 6)), random.integers(4, size=n_rows)
    a, b, c, other = cells.T[:4]
    signal = 0.6 * a + 0.7 * np.sin(1.5 * b) + 0.4 * np.tanh(a * c) + 0.3 * (region - 1.5)
    exposure = random.lognormal(0, 1, n_rows)
    table = pd.DataFrame(cells).add_prefix("x").assign(region=np.array(list("NESW"))[region])
    if name in WITH_EXPOSURE:
        table["exposure"] = exposure
    return table.assign(target=TARGETS[name](random, signal, other, exposure).astype(float))
