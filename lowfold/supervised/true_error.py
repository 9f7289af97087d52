"""A model's error against the truth of the generated problem that it learnt."""

import numpy as np
from scipy.special import rel_entr

from lowfold.intervals import Averager, Interval
from lowfold.losses.log_loss import LEAST_PROBABILITY
from lowfold.preprocessing.targets import ClassTarget
from lowfold.storage import for_serving
from lowfold.supervised.model import SupervisedModel
from lowfold.synthetic.generator import Generator

FRESH_ROWS = 4000


def true_error(model: SupervisedModel, generator: Generator) -> Interval | None:
    """Return the excess squared error or log loss, if the model predicts the problem's target."""
    kind = "classification" if isinstance(model.target, ClassTarget) else "regression"
    if kind != generator.definition.kind or model.target.names != ("target",):
        return None
    fresh = generator.fresh(FRESH_ROWS)
    truth, values = generator.truth(fresh.latent), for_serving(model).predict(fresh.frame).values
    if kind == "regression":
        excess = np.square(values[:, 0] - truth)
    else:
        excess = rel_entr(np.column_stack([1 - truth, truth]), values.clip(LEAST_PROBABILITY)).sum(
            1
        )
    return Averager(np.ones(FRESH_ROWS), np.arange(FRESH_ROWS), model.confidence).positive(excess)
