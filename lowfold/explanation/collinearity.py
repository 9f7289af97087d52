"""Which columns do not change without the others, as those of a spectrum or an image do not."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.explanation.subjects import Subject

CORRELATED, DETERMINED = 0.5, 0.9
"""Shares of a column's variance that the other columns account for."""
FEWEST = 33
"""Fewer such columns can each have their own Shapley value."""


@dataclass(frozen=True)
class Collinearity:
    """Each is (columns,) of flags."""

    correlated: Tensor
    determined: Tensor
    """Those among the correlated in which a cell from another row would be a spike."""


def find_collinearity(subject: Subject) -> Collinearity:
    encoder = subject.encoder
    loadings, noise = encoder.imputer.loadings, encoder.imputer.noise
    # Under probabilistic PCA, a column's variance given the others is noise / (1 - its leverage).
    inner = loadings.T @ loadings + noise * torch.eye(loadings.shape[1])
    leverages = (torch.linalg.solve(inner, loadings.T).T * loadings).sum(1)
    shares = loadings.new_zeros(len(encoder.columns))
    shares[: len(loadings)] = 1 - noise / (1 - leverages) / (loadings.square().sum(1) + noise)
    for signal in encoder.signals:
        shares[signal.columns] = 1.0 if subject.slides else shares[signal.columns].median()
    shares[subject.without_gradient] = 0
    marks = (shares > least for least in (CORRELATED, DETERMINED))
    return Collinearity(*(marked & (marked.sum() >= FEWEST) for marked in marks))
