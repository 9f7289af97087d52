"""Pays torch's first-use costs before a job arrives."""

import numpy as np
import pandas as pd

from lowfold.control import Control
from lowfold.losses.squared import SquaredError
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fit import fit_supervised


def warm_up(device: str) -> None:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(320, 3)), columns=["a", "b", "y"])
    fit_supervised(
        frame,
        Roles(("a", "b"), ("y",)),
        SquaredError(),
        Control(device, effort="fast", deadline=0.0),
    )
