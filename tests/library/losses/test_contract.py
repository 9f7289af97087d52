"""What the search and the learners may assume of any loss."""

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.losses.masked import masked_targets
from lowfold.losses.protocol import Loss
from lowfold.losses.registry import LOSSES
from lowfold.storage import pack, unpack
from tests.export.runtime import computed
from tests.library.contracts import implementations, name_of

N_ROWS = 600


@pytest.fixture(params=implementations(Loss), ids=name_of)
def loss(request):
    return request.param()


@pytest.fixture
def targets(loss):
    """The values 1 to 3, which any loss can read: as numbers, counts or classes."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"y": random.choice([1, 2, 3], N_ROWS, p=[0.5, 0.3, 0.2])})
    target = loss.fit_target(frame, ["y"])
    targets = target.outputs(target.read(frame)).double()
    if loss.masked:
        arms = torch.eye(2).double()[random.integers(2, size=N_ROWS)]
        return masked_targets(targets, torch.cat([torch.ones_like(targets), arms - 0.5], dim=1))
    return targets


@pytest.fixture
def weights():
    weights = 1 + torch.arange(N_ROWS).double() % 4
    return weights / weights.sum()


def noise(loss, targets, seed=0):
    n_outputs = (loss.mask(targets) if loss.masked else targets).shape[1]
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(len(targets), n_outputs)))


def nearly_right(loss, targets):
    scores = 0.2 * noise(loss, targets, seed=1)
    responses = loss.responses(targets)
    scores[:, : responses.shape[1]] += responses
    return scores


def test_it_scores_each_row_by_itself_for_any_number_of_members(loss, targets):
    members = torch.stack([noise(loss, targets, seed) for seed in range(2)])
    losses = loss(members, targets)
    assert losses.shape == (2, N_ROWS) and losses.isfinite().all() and losses.min() >= 0
    torch.testing.assert_close(loss(members[1, 5:7], targets[5:7]), losses[1, 5:7])


def test_it_has_a_mask_exactly_when_it_says_so(loss, targets):
    assert (loss.mask(targets) is not None) == loss.masked


def test_the_gradient_is_the_slope_of_the_loss(loss, targets):
    scores, step = noise(loss, targets), 1e-7 * noise(loss, targets, seed=1)
    rises = (loss(scores + step, targets) - loss(scores - step, targets)) / 2
    expected = (loss.gradient(scores, targets) * step).sum(1)
    torch.testing.assert_close(rises, expected, rtol=1e-4, atol=1e-12)


def test_a_stated_curvature_bounds_how_fast_the_gradient_turns(loss, targets):
    first, second = noise(loss, targets), noise(loss, targets, seed=1)
    turns = (loss.gradient(first, targets) - loss.gradient(second, targets)).norm(dim=1)
    assert (turns <= (loss.curvature or np.inf) * (first - second).norm(dim=1)).all()


def test_the_link_is_finite_on_the_targets_and_the_inverse_link_undoes_it(loss, targets):
    assert loss.responses(targets).isfinite().all() and loss.link(targets).isfinite().all()
    means = loss.inverse_link(noise(loss, targets) / 2)
    torch.testing.assert_close(loss.inverse_link(loss.link(means)), means)


def test_its_graph_is_its_inverse_link(loss, targets):
    scores = noise(loss, targets)
    exported = computed(loss.onnx, scores, scores.shape[1])
    np.testing.assert_allclose(exported, loss.inverse_link(scores), rtol=1e-12)


def test_no_constant_nearby_beats_the_best_one(loss, targets, weights):
    best = loss.best_constant(targets, weights)
    nearby = best + 0.3 * noise(loss, targets)[:20, None]
    risk = weights @ loss(best.expand(N_ROWS, -1), targets)
    assert risk <= (loss(nearby.expand(-1, N_ROWS, -1), targets) @ weights).min() + 1e-3


def test_every_measure_of_error_prefers_the_better_scores(loss, targets):
    good, bad = nearly_right(loss, targets), noise(loss, targets)
    units = torch.ones(1).double()
    for error in (
        lambda scores: loss(scores, targets),
        lambda scores: loss.validation_error(scores, targets),
        lambda scores: loss.least_squares_error(scores, targets),
        lambda scores: loss.in_units(loss.inverse_link(scores), targets, units),
    ):
        assert error(good).shape == (N_ROWS,)
        assert error(good).mean() < error(bad).mean()


def test_stacking_drops_noise_and_does_as_well_as_the_best_learner(loss, targets, weights):
    scores = torch.stack([noise(loss, targets), nearly_right(loss, targets)])
    stacked = loss.stack(scores, targets, weights)
    assert stacked.importance[0] < 0.1 * stacked.importance[1]
    mix, offset = torch.from_numpy(stacked.weights), torch.from_numpy(stacked.offset)
    blended = (scores * mix[:, None]).sum(0) + offset
    assert weights @ loss(blended, targets) <= 1.001 * weights @ loss(scores[1], targets)


def test_every_loss_that_a_model_can_hold_is_listed_and_can_be_stored():
    held = [cls for cls in implementations(Loss) if not cls.masked]
    assert {cls for cls in held if cls.__module__.startswith("lowfold.")} == set(LOSSES)
    assert [type(unpack(cls, *pack(cls()))) for cls in held] == held
