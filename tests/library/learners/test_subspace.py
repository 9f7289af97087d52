from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.learners.feedforward import FeedforwardLearner
from lowfold.learners.options import Options, Setting
from lowfold.learners.sizing import Scaling
from lowfold.learners.subspace import subspace_candidate
from lowfold.losses.masked import MaskedSquaredError, masked_targets
from lowfold.selection.search import pose
from lowfold.storage import with_tensors
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from tests.library.contracts import assert_serves
from tests.library.tables import DEVICE

CONTROL = Control(DEVICE)
FAST = replace(CONTROL, effort="fast")
COLUMNS = tuple(f"x{i}" for i in range(20))

pytestmark = pytest.mark.xdist_group("subspace")


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def problem_of(signal):
    """The level and the effect are curves along one direction among twenty."""
    random, loss = np.random.default_rng(0), MaskedSquaredError()
    frame = pd.DataFrame(random.normal(size=(300, len(COLUMNS))), columns=COLUMNS)
    index, sides = frame.iloc[:, :8].sum(axis=1) / 8**0.5, random.choice([-0.5, 0.5], len(frame))
    frame["y"] = signal * (np.exp(index / 2) + sides * index) + random.normal(0, 0.05, len(frame))
    data = prepare(frame, Roles(COLUMNS, ("y",)), loss)
    sample = data.sample(np.arange(len(frame)), FAST)
    mask = sample.targets.new_tensor(np.column_stack([np.ones(len(frame)), sides]))
    sample = replace(sample, targets=masked_targets(sample.targets, mask))
    setting = Setting(data.encoder, data.target, loss, Options(), Scaling(len(frame), 4, 2))
    return pose(setting, sample, FAST)


def error(sample, scores):
    return float(sample.losses(scores).mean())


@pytest.fixture(scope="module")
def tuned():
    with torch.no_grad():
        problem = problem_of(signal=1)
        return problem.sample, *FeedforwardLearner().tune(problem, CONTROL)


def test_it_fits_a_single_index_far_more_closely_than_the_network_that_found_it(tuned):
    sample, network, kernel = tuned
    assert error(sample, kernel.out_of_fold) < 0.5 * error(sample, network.out_of_fold)


def test_directions_learnt_from_noise_show_no_skill_out_of_fold():
    problem = problem_of(signal=0)
    [network] = FeedforwardLearner().tune(problem, FAST)
    kernel = subspace_candidate(network, problem.sample, FAST)
    assert error(problem.sample, kernel.out_of_fold) > 0.97


def test_a_refit_to_fewer_rows_finds_its_directions_in_those_rows_alone(tuned):
    sample, _, kernel = tuned
    few, others = sample.take(sample.folds == 0), sample.take(sample.folds > 0)
    noise = problem_of(signal=0).sample.take(sample.folds == 0)
    fit, blind = (kernel.configuration.fit(kernel.transform, s, FAST, 0.2) for s in (few, noise))
    assert error(others, fit(kernel.transform(others.rows))) < 0.8
    leading = (model.axes[:, 0] for model in (blind, kernel.predictor))
    assert torch.cosine_similarity(*leading, dim=0).abs() < 0.7


def test_a_flat_network_gives_finite_scores(tuned):
    sample, network, _ = tuned
    flat = replace(network, predictor=with_tensors(network.predictor, torch.zeros_like))
    assert subspace_candidate(flat, sample, FAST).out_of_fold.isfinite().all()


def test_it_is_stored_served_and_exported_unchanged(tuned):
    sample, _, kernel = tuned
    assert_serves(kernel.predictor, kernel.transform(sample.rows))


def test_no_centre_is_a_row(tuned):
    sample, _, kernel = tuned
    rows = (kernel.transform(sample.rows) @ kernel.predictor.axes).cpu().double()
    apart = torch.cdist(rows, rows).fill_diagonal_(torch.inf).amin(1)
    assert (torch.cdist(rows, kernel.predictor.centres.cpu().double()).amin(1) > 0.1 * apart).all()
