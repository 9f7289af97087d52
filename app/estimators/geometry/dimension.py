"""Intrinsic dimension, from how fast the number of neighbours grows with distance."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from app.estimators.arrays import Floats
from app.estimators.geometry.neighbours import Neighbours
from app.estimators.intervals import Interval

MOST_NEIGHBOURS = 255


@dataclass(frozen=True)
class Dimension:
    interval: Interval


def measure_dimension(neighbours: Neighbours, ambient: int, confidence: float) -> Dimension:
    logs: Floats = neighbours.distances.log().mean(0).cpu().numpy()
    if len(logs) < 4:
        return Dimension(Interval(float(min(len(logs), ambient, 1)), None, None))
    last = min(len(logs), 16)
    growth = (special.digamma(last) - special.digamma(2)) / max(logs[last - 1] - logs[1], 1e-9)
    return Dimension(Interval(float(np.minimum(growth, ambient)), None, None))
