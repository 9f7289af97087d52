"""Tables whose target depends on a pattern, wherever in a trace or an image it falls."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.protocol import RealProblem
from lowfold.arrays import Floats, Integers

TEST_ROWS = 1000

Draw = Callable[[np.random.Generator, int, int], tuple[Floats, Floats | Integers]]
"""Randomness, rows and length -> events (rows, channels, length) and their target (rows,)."""


def _since(random: np.random.Generator, n_rows: int, length: int, margin: int) -> Floats:
    """Return each cell's time from a random moment. Shapes: (rows, length)."""
    return np.arange(length) - random.uniform(margin, length - margin, (n_rows, 1))


def _burst(time: Floats, width: float | Floats, period: float | Floats) -> Floats:
    return np.asarray(np.exp(-((time / width) ** 2)) * np.cos(2 * np.pi * time / period))


def shapes(random: np.random.Generator, n_rows: int, length: int) -> tuple[Floats, Integers]:
    """Which of six random curves occurs, stretched by up to a fifth, and at any strength."""
    knots = np.random.default_rng(0).normal(size=(6, 10)) * np.hanning(10) ** 0.5
    kinds, stretch = random.integers(6, size=n_rows), random.uniform(0.8, 1.2, (n_rows, 1))
    times = _since(random, n_rows, length, 20) / (3 * stretch) + 4.5
    curves = [np.interp(t, np.arange(10), knots[k]) for t, k in zip(times, kinds, strict=True)]
    return (np.array(curves) * random.uniform(1, 2, (n_rows, 1)))[:, None], kinds


def echo(random: np.random.Generator, n_rows: int, length: int) -> tuple[Floats, Floats]:
    """The delay between a burst in one channel and its echo in another, beside an idle third."""
    time, delay = _since(random, n_rows, length, 40), random.uniform(-25, 25, (n_rows, 1))
    channels = [3 * _burst(time, 5, 9), 2 * _burst(time - delay, 5, 9), np.zeros_like(time)]
    return np.stack(channels, axis=1), delay[:, 0]


def pitch(random: np.random.Generator, n_rows: int, length: int) -> tuple[Floats, Floats]:
    """The period of the longer of two bursts."""
    periods = random.uniform(4, 12, (2, n_rows, 1))
    long, short = (
        _burst(_since(random, n_rows, length, 20), width, period)
        for width, period in zip((14, 5), periods, strict=True)
    )
    return (1.5 * long + 2 * short)[:, None], periods[0, :, 0]


def nothing(random: np.random.Generator, n_rows: int, length: int) -> tuple[Floats, Floats]:
    """A target that the trace does not tell."""
    return np.zeros((n_rows, 1, length)), random.normal(size=n_rows)


EVENTS: dict[str, Draw] = {draw.__name__: draw for draw in (shapes, echo, pitch, nothing)}


class EventProblem(RealProblem):
    @property
    def task(self) -> str:
        return "regression" if self.train["target"].dtype == float else "classification"


def event_table(name: str, n_rows: int, length: int, seed: int) -> pd.DataFrame:
    """The events lie on a slow drift, under white noise."""
    random = np.random.default_rng(seed)
    events, target = EVENTS[name](random, n_rows, length)
    drift = lfilter([0.1], [1, -0.98], random.normal(size=events.shape))
    cells = (events + drift + 0.4 * random.normal(size=events.shape)).reshape(n_rows, -1)
    names = [f"{channel}_{i}" for channel in "abc"[: events.shape[1]] for i in range(length)]
    return pd.DataFrame(cells, columns=names).assign(target=target)


def event_problem(name: str, n_rows: int, length: int, seed: int) -> RealProblem:
    table = event_table(name, n_rows + TEST_ROWS, length, seed)
    return EventProblem(name, seed, table[:n_rows], table[n_rows:])


def moved_about(problem: RealProblem, n_rows: int) -> RealProblem:
    """Put each square image anywhere on a blank one with sides half as long again."""
    random, side = np.random.default_rng(problem.seed), math.isqrt(len(problem.features))

    def moved(table: pd.DataFrame) -> pd.DataFrame:
        images = table.drop(columns="target").to_numpy().reshape(-1, side, side)
        margins = random.integers(side // 2 + 1, size=(len(images), 2))
        cells = [
            np.pad(image, np.c_[before, side // 2 - before], constant_values=images.min()).ravel()
            for image, before in zip(images, margins, strict=True)
        ]
        return pd.DataFrame(cells).add_prefix("px").assign(target=table["target"].to_numpy())

    return replace(problem, train=moved(problem.train[:n_rows]), test=moved(problem.test))
