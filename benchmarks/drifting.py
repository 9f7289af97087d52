"""Tables whose target moves with a date, and steady ones. Each goes on for a tenth of its span."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, special

from lowfold.arrays import Floats

Random = np.random.Generator
WIDTH = 2 * 1.96


@dataclass(frozen=True)
class TimeProblem:
    past: pd.DataFrame
    future: pd.DataFrame
    oracle_width: float
    """Of 95% intervals from the true process and its state on the last day, on average."""


def _cut(days: Floats, span: float, widths: Floats | float, **columns: object) -> TimeProblem:
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D").round("s")
    frame, later = pd.DataFrame({"date": dates, **columns}), days >= span
    return TimeProblem(frame[~later], frame[later], float((widths + 0 * days)[later].mean()))


def _year(days: Floats) -> Floats:
    return np.sin(2 * np.pi * days / 365.25)


def _weekend(days: Floats) -> Floats:
    return 1.0 * ((days + 4) % 7 >= 5)


def trend(random: Random, slope: float = 0.2) -> TimeProblem:
    days, promo = np.arange(803.0), random.integers(2, size=803)
    mean = 100 + slope * days + 15 * _year(days) + 10 * _weekend(days) + 12 * promo
    return _cut(days, 730, WIDTH * 4, promo=promo, target=random.normal(mean, 4))


def house_prices(random: Random) -> TimeProblem:
    """Unsorted sales, under inflation of 6% a year that wanders."""
    days, step = random.integers(2200, size=1650).astype(float), 0.0015
    index = (0.06 / 365 + random.normal(0, step, 2200)).cumsum()[days.astype(int)]
    area, rooms = random.uniform(40, 200, len(days)), random.integers(1, 6, len(days))
    mean = (1500 * area + 8000 * rooms) * np.exp(index)
    spread = np.sqrt(0.04**2 + step**2 * (days - 2000).clip(min=0))
    target = mean * random.lognormal(0, 0.04, len(days))
    return _cut(days, 2000, WIDTH * spread * mean, area=area, rooms=rooms, target=target)


def random_walk(random: Random) -> TimeProblem:
    days, (a, b) = np.arange(880.0), random.normal(size=(2, 880))
    target = random.normal(0, 0.25, 880).cumsum() + 2 * a + np.sin(2 * b) + random.normal(size=880)
    widths = WIDTH * np.sqrt(1 + 0.25**2 * (days - 799).clip(min=0))
    return _cut(days, 800, widths, a=a, b=b, target=target)


def regime_change(random: Random) -> TimeProblem:
    days, a = np.arange(1100.0) // 4, random.normal(size=1100)
    mean = 2 * a + 5 * (days > random.uniform(0.3, 0.95) * 250)
    return _cut(days, 250, WIDTH, a=a, target=random.normal(mean))


def ageing_sensor(random: Random) -> TimeProblem:
    """Hourly readings, whose gain fades and whose noise grows."""
    days, reading = np.arange(1320) / 24, random.normal(size=1320)
    mean, noise = (5 - 0.06 * days) * reading + np.sin(2 * np.pi * days), 0.3 + 0.006 * days
    return _cut(days, 50, WIDTH * noise, reading=reading, target=random.normal(mean, noise))


def stores(random: Random) -> TimeProblem:
    """A weekly panel, in which each store has its own trend."""
    days, store = np.repeat(np.arange(172.0) * 7, 8), np.tile(np.arange(8), 172)
    size, slope = random.normal(100, 20, 8), random.normal(0.03, 0.02, 8)
    target = random.normal(size[store] + slope[store] * days + 8 * _year(days), 3)
    return _cut(days, 156 * 7, WIDTH * 3, store=np.array([*"abcdefgh"])[store], target=target)


def monthly(random: Random) -> TimeProblem:
    days = np.floor(np.arange(66) * 30.4375)
    mean = 200 + 0.05 * days + 12 * _year(days) + 25 * (np.arange(66) % 12 == 11)
    return _cut(days, days[60], WIDTH * 4, target=random.normal(mean, 4))


def growing_counts(random: Random) -> TimeProblem:
    days, a = np.arange(660.0), random.normal(size=660)
    mean = np.exp(0.5 + days / 200 + 0.4 * a - 0.5 * _weekend(days))
    return _cut(days, 600, WIDTH * np.sqrt(mean), a=a, target=random.poisson(mean))


def churn(random: Random) -> TimeProblem:
    days, a = random.integers(660, size=1650).astype(float), random.normal(size=1650)
    left = random.random(1650) < special.expit(1.5 * a - 3 + days / 170)
    return _cut(days, 600, np.nan, a=a, target=np.where(left, "left", "stayed"))


def deliveries(random: Random, slope: float = 0.01) -> TimeProblem:
    """The target goes by the time between two dates."""
    days, a = random.integers(660, size=990).astype(float), random.normal(size=990)
    waits = random.gamma(3, 8, 990).round()
    delivered = pd.Timestamp("2021-01-01") + pd.to_timedelta(days + waits, "D")
    target = random.normal(2 * a + 0.2 * waits + slope * days)
    return _cut(days, 600, WIDTH, delivered=delivered, a=a, target=target)


def _steady(random: Random, days: Floats, extra: Floats | float = 0.0) -> TimeProblem:
    a, b = random.normal(size=(2, len(days)))
    target = random.normal(2 * a + np.sin(2 * b) + extra)
    return _cut(days, days.max() / 1.1, WIDTH, a=a, b=b, target=target)


def day_shocks(random: Random) -> TimeProblem:
    return _steady(random, np.arange(990.0) // 9, random.normal(size=110).repeat(9))


def short_memory(random: Random) -> TimeProblem:
    memory = signal.lfilter([1], [1, -0.6], random.normal(size=880))
    return _steady(random, np.arange(880.0), memory)


def skewed_noise(random: Random) -> TimeProblem:
    return _steady(random, random.uniform(0, 900, 440), random.lognormal(0, 1.3, 440))


Maker = Callable[[Random], TimeProblem]

DRIFTING: dict[str, Maker] = {
    make.__name__: make
    for make in (
        *(trend, house_prices, random_walk, regime_change, ageing_sensor),
        *(stores, monthly, growing_counts, churn, deliveries),
    )
}
STEADY: dict[str, Maker] = {
    "noise_date": lambda random: _steady(random, random.integers(1500, size=660).astype(float)),
    "few_rows": lambda random: _steady(random, np.arange(44.0) * 30),
    "five_dates": lambda random: _steady(random, np.arange(300.0) // 50 * 100),
    "seasons": lambda random: trend(random, slope=0.0),
    "steady_deliveries": lambda random: deliveries(random, slope=0.0),
    **{make.__name__: make for make in (day_shocks, short_memory, skewed_noise)},
}
