"""Fits in this process, for studies that need no service."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.learners.options import Options
from lowfold.losses.log_loss import LogLoss
from lowfold.selection.space import BUILT_IN, SearchSpace
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fit import SupervisedFit, fit_supervised
from lowfold.supervised.true_error import true_error
from lowfold.synthetic.generator import Generator


@dataclass(frozen=True)
class Timed:
    fit: SupervisedFit
    seconds: float

    def predict(self, frame: pd.DataFrame) -> Floats:
        return for_serving(self.fit.model).predict(frame).values

    def true_error(self, generator: Generator) -> float:
        error = true_error(self.fit.model, generator)
        assert error is not None
        return error.estimate


def fit_directly(
    frame: pd.DataFrame,
    task: str,
    control: Control | None = None,
    space: SearchSpace = BUILT_IN,
    **options: Any,
) -> Timed:
    features = tuple(name for name in frame if name != "target")
    roles, began = Roles(features, ("target",)), time.perf_counter()
    loss = LogLoss() if task == "classification" else "auto"
    fit = fit_supervised(frame, roles, loss, control or Control(), Options(**options), space)
    return Timed(fit, time.perf_counter() - began)


def log_slope(sizes: list[int], errors: list[float]) -> float:
    return float(np.polyfit(np.log(sizes), np.log(errors), 1)[0])
