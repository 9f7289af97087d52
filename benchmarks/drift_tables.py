"""Generated tables for `drift_alarms`. Each function draws fresh rows of one population."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

Draw = Callable[[int, np.random.Generator], pd.DataFrame]


@dataclass(frozen=True)
class Population:
    draw: Draw
    n_training: int
    task: str = "regression"
    draw_batch: Draw | None = None
    """If batches differ from the training rows in some way that is no drift."""


def with_target(cells: np.ndarray, random: np.random.Generator, noise: float = 0.5) -> pd.DataFrame:
    target = cells[:, 0] + np.sin(cells[:, 1]) + noise * random.normal(size=len(cells))
    return pd.DataFrame(cells).add_prefix("x").assign(target=target)


def normal(n_columns: int, correlation: float = 0.0, noise: float = 0.5) -> Draw:
    def draw(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
        own, common = random.normal(size=(n_rows, n_columns)), random.normal(size=(n_rows, 1))
        cells = (1 - correlation) ** 0.5 * own + correlation**0.5 * common
        return with_target(cells, random, noise)

    return draw


def spectra(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Four peaks of skewed heights, on 400 channels."""
    peaks = np.exp(-(((np.linspace(0, 1, 400) - np.linspace(0.1, 0.9, 4)[:, None]) / 0.15) ** 2))
    heights = random.lognormal(0, 0.5, (n_rows, 4))
    cells = heights @ peaks + 0.01 * random.normal(size=(n_rows, 400))
    target = heights[:, 1] + 0.05 * random.normal(size=n_rows)
    return pd.DataFrame(cells).add_prefix("nm").assign(target=target)


def counts(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    """300 columns of words' counts, most of them nearly always zero."""
    rates = random.lognormal(0, 0.5, (n_rows, 1)) * 3 / np.arange(1, 301)
    frame = with_target(random.poisson(rates).astype(float), random)
    return frame.assign(target=frame["target"] > 4)


def untidy(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Heavy tails, ties, gaps, a missing code, long tails of levels, codes, dates and times."""
    n = n_rows
    postcode, minutes = random.zipf(1.5, n) % 90, random.normal(780, 180, n).astype(int) % 1440
    frame = pd.DataFrame(
        {
            "income": random.lognormal(10, 2, n),
            "returns": random.standard_cauchy(n),
            "claims": random.pareto(1.2, n) * (random.random(n) < 0.1),
            "children": random.poisson(1.2, n).astype(float),
            "fraud": (random.random(n) < 0.004).astype(float),
            "age": np.where(random.random(n) < 0.05, -999, random.normal(45, 14, n).round()),
            "score": np.where(random.random(n) < 0.6, np.nan, random.beta(5, 1, n)),
            "version": 2.0,
            "postcode": 1000.0 + postcode,
            "born": pd.Timestamp("1975") + pd.to_timedelta(random.normal(0, 4000, n).round(), "D"),
            "arrival": [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes],
            "plan": random.choice(["a", "b", "c", None], n, p=[0.7, 0.25, 0.04, 0.01]),
            "city": np.char.add("c", random.zipf(1.3, n).astype(str)),
            "shop": np.char.add("s", random.integers(150, size=n).astype(str)),
        }
    ).astype({"plan": "str"})
    effect = np.log(frame["income"]) / 2 + np.sin(postcode**2) + frame["children"]
    return frame.assign(target=effect + 0.5 * random.normal(size=n))


def grouped(size: int, noise: float, *, shuffled: bool) -> Draw:
    """Each of twenty columns is a subject's own level, measured `size` times with some noise."""

    def draw(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
        subject = np.arange(n_rows) // size
        levels = with_target(random.normal(size=(subject[-1] + 1, 20)), random)
        frame = levels.iloc[subject].reset_index(drop=True)
        frame.iloc[:, :20] += noise * random.normal(size=(n_rows, 20))
        return frame.iloc[random.permutation(n_rows)] if shuffled else frame

    return draw


def dated(first_day: Callable[[np.random.Generator], int], n_days: int) -> Draw:
    """Orders with a date, its month, a running number, and a target with a trend."""

    def draw(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
        days = np.sort(first_day(random) + n_days * random.random(n_rows))
        frame = normal(6)(n_rows, random)
        dates = pd.Timestamp("2021") + pd.to_timedelta(days.round(), "D")
        times = {"date": dates, "month": dates.month.astype(float), "order_no": days * 1000}
        return frame.assign(**times, target=frame["target"] + days / 365)

    return draw


def shipped(first_day: Callable[[np.random.Generator], int], n_days: int) -> Draw:
    """The same with three dates more, and a target that goes by the wait for one of them."""

    def draw(n_rows: int, random: np.random.Generator) -> pd.DataFrame:
        frame = dated(first_day, n_days)(n_rows, random).sample(frac=1, random_state=0)
        waits = random.lognormal(2, 0.8, n_rows).round()
        lags = {
            "shipped": np.where(random.random(n_rows) < 0.9, waits, np.nan),
            "joined": -random.integers(900, size=n_rows),
            "due": np.full(n_rows, 30),
        }
        dates = {name: frame["date"] + pd.to_timedelta(lag, "D") for name, lag in lags.items()}
        return frame.assign(**dates, target=frame["target"] + waits / 10)

    return draw


POPULATIONS = {
    "one_column": Population(lambda n, r: normal(2)(n, r).drop(columns="x1"), 300),
    "twenty_on_60": Population(normal(20), 60),
    "twenty": Population(normal(20), 2000),
    "noise": Population(normal(20, noise=50), 300),
    "untidy_on_200": Population(untidy, 200),
    "untidy": Population(untidy, 2000),
    "replicates": Population(grouped(10, 0.05, shuffled=True), 600),
    "loose_groups": Population(grouped(10, 1.0, shuffled=False), 600),
    "replicated_batches": Population(
        grouped(1, 0.05, shuffled=True), 600, draw_batch=grouped(10, 0.05, shuffled=True)
    ),
    "later_months": Population(
        dated(lambda _: 0, 730), 1500, draw_batch=dated(lambda r: r.integers(730, 1460), 30)
    ),
    "later_shipments": Population(
        shipped(lambda _: 0, 730), 1500, draw_batch=shipped(lambda r: r.integers(730, 1460), 30)
    ),
    "spectra_on_60": Population(spectra, 60),
    "counts": Population(counts, 500, "classification"),
    "wide": Population(normal(2000, 0.1), 100),
}
