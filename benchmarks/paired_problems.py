"""Problems on which two models are compared. Each is the same with `x1` and `x2` exchanged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from lowfold.arrays import Floats

GROUP_ROWS = 5


@dataclass(frozen=True)
class PairedProblem:
    task: str
    target: Callable[[Floats, np.random.Generator], Floats]
    """Draws it from each row's signal."""
    n_train: int = 400
    group_rows: int = 1

    def draw(self, n_rows: int, random: np.random.Generator) -> pd.DataFrame:
        """The rows of a group are next to each other, and near each other in the features."""
        x = _by_group(random.normal(size=(n_rows, 4)), self.group_rows)
        if self.group_rows > 1:
            x = 0.9 * x + 0.44 * random.normal(size=x.shape)
        signal = (
            0.6 * (np.sin(2 * x[:, 0]) + np.sin(2 * x[:, 1]) + x[:, 0] + x[:, 1] + x[:, 2]) / 1.5
        )
        frame = pd.DataFrame(x, columns=["x1", "x2", "x3", "x4"])
        return frame.assign(target=self.target(signal, random))


def _by_group(values: Floats, group_rows: int) -> Floats:
    return values[np.arange(len(values)) // group_rows]


def _grouped(signal: Floats, random: np.random.Generator) -> Floats:
    shared, own = random.normal(size=(2, len(signal)))
    return signal + 0.5 * _by_group(shared, GROUP_ROWS) + 0.2 * own


def _event(log_odds: Floats, random: np.random.Generator) -> Floats:
    return (random.random(len(log_odds)) < expit(log_odds)) * 1.0


def _graded(signal: Floats, random: np.random.Generator) -> Floats:
    noisy = signal + 0.25 * random.logistic(size=len(signal))
    return np.digitize(noisy, [-1.5, -0.7, 0, 0.5, 1.2]) * 1.0


PROBLEMS = {
    "normal": PairedProblem("regression", lambda s, r: s + 0.4 * r.normal(size=len(s))),
    "heavy tails": PairedProblem("regression", lambda s, r: s + 0.3 * r.standard_t(3, len(s))),
    "groups": PairedProblem("regression", _grouped, group_rows=GROUP_ROWS),
    "counts": PairedProblem("regression", lambda s, r: r.poisson(np.exp(s - 1)) * 1.0),
    "amounts": PairedProblem("regression", lambda s, r: r.lognormal(0.7 * s, 0.6)),
    "two classes": PairedProblem("classification", lambda s, r: _event(3 * s, r)),
    "six classes": PairedProblem("classification", _graded),
    "rare label": PairedProblem("classification", lambda s, r: _event(2 * s - 5, r), n_train=2000),
}
