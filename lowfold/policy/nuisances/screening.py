"""Which columns clearly move a response: alone, along a curve, or in a pair."""

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager

MOST_TESTED = 100
"""The columns whose curves and products are tested."""
TESTED_DEGREE = 4
"""More find a curve with more turns, and raise the bar for every column."""


def screen(centred: Tensor, responses: Floats, groups: Integers) -> Floats:
    """Return the evidence for each column, which for most is zero.

    A row's own response has a say here, so the bar is one that noise seldom clears.
    Shapes: (rows, inputs), (rows,), (rows,) -> (inputs,).
    """
    rows, deviations = Averager(np.ones(len(groups)), groups, 0.95), responses - responses.mean()
    evidence = np.zeros(centred.shape[1])
    if not deviations.any():
        return evidence
    design_effect = len(groups) * rows.standard_error(deviations) ** 2 / deviations.var()
    spreads = centred.norm(dim=0) / len(centred) ** 0.5 + 1e-6
    alone = (torch.from_numpy(deviations).float() @ centred / spreads).abs()
    columns = alone.argsort(descending=True)[:MOST_TESTED]
    bounded = (centred[:, columns] / spreads[columns]).tanh().double().numpy()
    terms, waves = bounded - bounded.mean(0), rank_cosines(bounded, TESTED_DEGREE)

    def squared_z(terms: Floats, scaled: Floats) -> Floats:
        return np.asarray((terms.mT @ scaled) ** 2 / ((terms**2).mT @ scaled**2 + 1e-9))

    in_pairs = squared_z(terms, np.c_[terms, np.ones(len(terms))] * deviations[:, None]).max(1)
    in_curves = squared_z(waves, deviations[:, None]).max((0, 2))
    bar = 2 + 2 * np.log(centred.shape[1] + len(columns) * (len(columns) / 2 + TESTED_DEGREE))
    excess = np.maximum(in_pairs, in_curves) / max(design_effect, 1) - bar
    evidence[columns.numpy()] = np.sqrt(excess.clip(min=0))
    return evidence


def rank_cosines(cells: Floats, degree: int) -> Floats:
    """Return centred curves that a long tail cannot stretch. Shapes: -> (degree, rows, columns)."""
    ranks = (stats.rankdata(cells, axis=0) - 0.5) / len(cells)
    waves = np.cos(np.pi * np.multiply.outer(np.arange(1, degree + 1), ranks))
    return np.asarray(waves - waves.mean(1, keepdims=True))
