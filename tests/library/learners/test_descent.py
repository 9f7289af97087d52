from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import QuantileRegressor, TweedieRegressor

from lowfold.control import Control
from lowfold.learners.atlas.charts import cover
from lowfold.learners.atlas.learner import AtlasConfiguration
from lowfold.learners.atlas.system import Penalty
from lowfold.learners.descent import penalised_fits
from lowfold.learners.sample import LabelledSample
from lowfold.losses.absolute import AbsoluteError
from lowfold.losses.poisson import PoissonDeviance
from lowfold.losses.tweedie import TweedieDeviance
from tests.library.tables import DEVICE

N_ROWS = 900
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, size=(N_ROWS, 3))
MEAN = np.exp(1.2 * X[:, 0] - 0.6 * X[:, 1] - 0.5)
AMOUNTS = RANDOM.gamma(2 * RANDOM.poisson(MEAN), 0.5)
SKEWED_NOISE = X[:, 0] + (1.5 + X[:, 1]) * RANDOM.exponential(size=N_ROWS)


def sample_of(values, loss):
    rows, targets = (torch.tensor(part).float().to(DEVICE) for part in (X, values[:, None]))
    folds = torch.arange(N_ROWS, device=DEVICE) % 3
    return LabelledSample(rows, targets, torch.ones_like(rows[:, 0]), folds, loss)


@pytest.mark.parametrize(
    ("values", "loss", "exact"),
    [
        (AMOUNTS, PoissonDeviance(), TweedieRegressor(power=1, alpha=0)),
        (AMOUNTS, TweedieDeviance(1.6), TweedieRegressor(power=1.6, alpha=0)),
        (SKEWED_NOISE, AbsoluteError(), QuantileRegressor(alpha=0)),
    ],
    ids=["poisson", "tweedie", "absolute"],
)
def test_a_linear_fit_minimises_the_loss_itself(values, loss, exact):
    sample = sample_of(values, loss)
    fitted = penalised_fits(sample.rows.double(), sample).coefficients(-6)[:, 0].cpu()
    exact.fit(X, values)
    np.testing.assert_allclose(fitted, np.r_[exact.coef_, exact.intercept_], atol=0.05)


def test_a_rows_own_target_does_not_reach_the_fit_that_scores_it():
    def scores_of_the_first_row(target):
        sample = sample_of(np.r_[target, AMOUNTS[1:]], PoissonDeviance())
        features = torch.cat([sample.rows, torch.eye(N_ROWS, 1, device=DEVICE)], dim=1).double()
        by_fold = penalised_fits(features, sample).validate(-1).by_fold[..., 0]
        return by_fold[:, :-1] @ features[0] + by_fold[:, -1]

    left_out, *learnt = scores_of_the_first_row(30) - scores_of_the_first_row(0)
    assert abs(left_out) < 0.02 and min(learnt) > 2


def test_an_atlas_gives_the_mean_of_amounts_that_are_often_zero():
    sample = sample_of(AMOUNTS, TweedieDeviance(1.4))
    settings = AtlasConfiguration(3, 2, 4, Penalty())
    atlas = settings.fit(lambda rows: rows, sample, Control(DEVICE), 1.0)
    assert float(atlas(sample.rows).exp().mean()) == pytest.approx(AMOUNTS.mean(), rel=0.04)


def test_a_chart_of_a_panel_has_an_axis_for_each_unit():
    units = torch.eye(8, device=DEVICE).repeat(150, 1)
    assert min(cover(units, 1, 1).variances[:7]) > 0.05


@pytest.mark.parametrize(
    "loss", [AbsoluteError(), TweedieDeviance(1.9)], ids=lambda loss: loss.name
)
def test_stacking_cancels_small_errors_between_nearly_equal_learners(loss):
    sample = replace(sample_of(MEAN, loss), weights=torch.full((N_ROWS,), 1 / N_ROWS).double())
    targets, slip = sample.targets.cpu().double(), 1e-4 * torch.tensor(X[:, 2:])
    scores = loss.link(targets) + torch.stack([slip + 0.1, -3 * slip])
    stacked = loss.stack(scores, targets, sample.weights)
    np.testing.assert_allclose(stacked.weights[:, 0], [0.75, 0.25], atol=0.01)
