"""Generated traces whose target depends on short events, wherever in the trace they fall."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from lowfold.arrays import Floats

Draw = Callable[[np.random.Generator, int, int], tuple[Floats, Floats]]
"""Randomness, rows and length -> events (rows, channels, length) and their target (rows,)."""


def _since(random: np.random.Generator, n_rows: int, length: int, margin: int) -> Floats:
    """Return each cell's time from a random moment. Shapes: (rows, length)."""
    return np.arange(length) - random.uniform(margin, length - margin, (n_rows, 1))


def _burst(time: Floats, width: float | Floats, period: float | Floats) -> Floats:
    return np.asarray(np.exp(-((time / width) ** 2)) * np.cos(2 * np.pi * time / period))


def shapes(random: np.random.Generator, n_rows: int, length: int) -> tuple[Floats, Floats]:
    """Which of six random curves occurs, stretched by up to a fifth, and at any strength."""
    knots = np.random.default_rng(0).normal(size=(6, 10)) * np.hanning(10) ** 0.5
    kinds, stretch = random.integers(6, size=n_rows), random.uniform(0.8, 1.2, (n_rows, 1))
    times = _since(random, n_rows, length, 20) / (3 * stretch) + 4.5
    curves = [np.interp(t, np.arange(10), knots[k]) for t, k in zip(times, kinds, strict=True)]
    return (np.array(curves) * random.uniform(1, 2, (n_rows, 1)))[:, None], kinds.astype(float)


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


EVENTS: dict[str, tuple[str, Draw]] = {
    "shapes": ("classification", shapes),
    "echo": ("regression", echo),
    "pitch": ("regression", pitch),
}


def event_table(name: str, n_rows: int, length: int, seed: int) -> pd.DataFrame:
    """The events lie on a slow drift, under white noise."""
    random, (task, draw) = np.random.default_rng(seed), EVENTS[name]
    events, target = draw(random, n_rows, length)
    drift = lfilter([0.1], [1, -0.98], random.normal(size=events.shape))
    cells = (events + drift + 0.4 * random.normal(size=events.shape)).reshape(n_rows, -1)
    names = [f"{channel}_{i}" for channel in "abc"[: events.shape[1]] for i in range(length)]
    frame = pd.DataFrame(cells, columns=names)
    return frame.assign(target=target.astype(int) if task == "classification" else target)
