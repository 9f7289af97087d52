"""What `drift` needs of a model, made without a fit."""

import numpy as np
import torch

from lowfold.batches import answer_in_batches
from lowfold.drift.comparison import find_drift
from lowfold.drift.summaries import summarise_rows
from lowfold.geometry.support import fit_support
from lowfold.losses.squared import SquaredError
from lowfold.storage import for_serving, pack, unpack
from lowfold.supervised.dataset import Roles
from lowfold.supervised.goal import Goal
from lowfold.supervised.inspection import inspect


class Watched:
    def __init__(self, frame, **roles):
        frame = frame.reset_index(drop=True)
        features = tuple(name for name in frame if name not in ("target", roles.get("group")))
        with torch.no_grad():
            data = inspect(
                frame, Roles(features, ("target",), **roles), SquaredError(), Goal()
            ).data
        support = fit_support(data.encoder, data.rows, data.groups)
        summaries = summarise_rows(data.encoder, frame, data.positions, data.groups)
        parts = data.encoder, support, summaries.completed(support, data.rows, ())
        self.encoder, self.support, self.summaries = for_serving(unpack(tuple, *pack(parts)))
        self.n_rows, self.group = len(frame), roles.get("group")

    def drift(self, frame, *, summaries=True):
        def place(batch, _):
            return self.support(batch.matrix, batch.cell_distance)

        def predict(rows):
            placement, _ = answer_in_batches(self.encoder, place, rows, lambda *_: ())
            return placement, np.empty((len(rows), 0))

        known = self.encoder, self.support, self.summaries if summaries else None, self.n_rows
        return find_drift(frame, *known, predict, self.group)


def rows(draw, n_rows, seed=1):
    return draw(n_rows, np.random.default_rng(seed))


def drifted(report):
    return [shift.name for shift in report.columns if shift.drifted]
