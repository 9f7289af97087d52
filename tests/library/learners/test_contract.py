"""What the search may assume of any learner, and of its predictors, in each loss it supports."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from lowfold.control import Control
from lowfold.learners.ngram_kernel import NGramKernelLearner
from lowfold.learners.options import Options, Setting
from lowfold.learners.protocol import Learner, Predictor
from lowfold.learners.read_out import ReadOutLearner
from lowfold.learners.registry import BASELINE, LEARNERS
from lowfold.learners.sizing import Scaling
from lowfold.learners.sliding.network import SlidingConvResNet
from lowfold.losses.masked import masked_targets
from lowfold.losses.protocol import Loss
from lowfold.selection.search import pose
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from tests.library.contracts import assert_serves, implementations, name_of
from tests.library.tables import DEVICE, beats, reviews, wavy

CONTROL = Control(DEVICE, effort="fast")
PAIRS = [
    (learner, loss)
    for learner in implementations(Learner)
    for loss in implementations(Loss)
    if learner().supports(loss())
]

NEEDS = {NGramKernelLearner: "text", ReadOutLearner: "signal"}

pytestmark = pytest.mark.xdist_group("learner contract")


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def problem_for(learner_type, loss_type, shuffled=False):
    return problem_in(loss_type, shuffled, NEEDS.get(learner_type))[0]


@cache
def problem_in(loss_type, shuffled, need):
    """The values 1 to 3 rise with `a`, which even a linear model can learn."""
    loss, frame = loss_type(), wavy(240)
    frame["y"] = np.digitize(frame.a + 0.2 * frame.y, [-0.2, 0.4]) + 1
    if need == "text":
        frame["text"] = reviews(len(frame)).text
    if need == "signal":
        traces = beats(len(frame), length=24, starts=(2, 16))
        frame = traces.assign(y=np.digitize(traces.y, [-1.7, 1.7]) + 1)
    if shuffled:
        frame["y"] = np.random.default_rng(0).permutation(frame.y)
    data = prepare(frame, Roles(tuple(frame.columns.drop("y")), ("y",)), loss)
    sample = data.sample(np.arange(len(frame)), CONTROL)
    if loss.masked:
        mask = torch.cat([torch.ones_like(sample.targets), sample.rows[:, 3:4].sign() / 2], dim=1)
        sample = replace(sample, targets=masked_targets(sample.targets, mask))
    setting = Setting(data.encoder, data.target, loss, Options(), Scaling(len(frame), 2, 2))
    return pose(setting, sample, CONTROL), data.ngrams


@cache
def candidates_of(learner_type, loss_type):
    return learner_type().tune(problem_for(learner_type, loss_type), CONTROL)


@pytest.fixture(params=PAIRS, ids=lambda pair: f"{pair[0].__name__}-{pair[1].__name__}")
def pair(request):
    return request.param


@pytest.fixture(params=implementations(Learner), ids=name_of)
def first_pair(request):
    """A learner in one loss, for what takes further fits."""
    return next(pair for pair in PAIRS if pair[0] is request.param)


def risk_left(sample, scores):
    """Return the loss once these scores are stacked, as a share of the best constant's."""
    loss, scores, targets = sample.loss, scores.cpu().double(), sample.targets.cpu().double()
    weights = torch.ones(len(sample)).double() / len(sample)
    stacked = loss.stack(scores[None], targets, weights)
    blended = scores * torch.from_numpy(stacked.weights) + torch.from_numpy(stacked.offset)
    constant = loss.best_constant(targets, weights).expand_as(scores)
    return float(loss(blended, targets).mean() / loss(constant, targets).mean())


def test_its_candidates_have_skill_out_of_fold(pair):
    learner, problem = pair[0](), problem_for(*pair)
    assert learner.stage and learner.cost(problem).time > 0
    assert candidates_of(*pair)
    for candidate in candidates_of(*pair):
        assert candidate.family == learner.name
        assert candidate.out_of_fold.shape == (len(problem.sample), problem.sample.n_outputs)
        assert risk_left(problem.sample, candidate.out_of_fold) < 0.8


def test_its_scores_out_of_fold_show_no_skill_on_noise(first_pair):
    problem = problem_for(*first_pair, shuffled=True)
    for candidate in first_pair[0]().tune(problem, CONTROL):
        assert risk_left(problem.sample, candidate.out_of_fold) > 0.93


def test_a_configuration_refits_to_other_rows_and_the_same_seed_gives_the_same_fit(first_pair):
    sample = problem_for(*first_pair).sample
    learnt, others = sample.take(sample.folds > 0), sample.take(sample.folds == 0)
    for candidate in candidates_of(*first_pair):
        configuration, transform = candidate.configuration, candidate.transform
        assert {configuration} == {replace(configuration)}
        first, second = (
            configuration.fit(transform, learnt, CONTROL, 0.2)(transform(others.rows))
            for _ in range(2)
        )
        torch.testing.assert_close(first, second)
        assert risk_left(others, first) < 0.8


def test_out_of_time_it_gives_finite_scores_or_no_candidate(first_pair):
    late = replace(CONTROL, deadline=time.monotonic(), cut_short=set())
    candidates = first_pair[0]().tune(problem_for(*first_pair), late)
    assert all(candidate.out_of_fold.isfinite().all() for candidate in candidates)


def test_its_predictor_is_stored_served_and_exported_unchanged(pair):
    for candidate in candidates_of(*pair):
        assert_serves(candidate.predictor, candidate.transform(problem_for(*pair).sample.rows))
        depth, width, n_members = candidate.predictor.size
        assert depth >= 1 and width >= 0 and n_members >= 1


def test_no_slope_passes_a_predictors_certificate(pair):
    for candidate in candidates_of(*pair):
        predictor = for_serving(candidate.predictor)
        inputs = candidate.transform(problem_for(*pair).sample.rows).cpu().double()
        moves = (predictor(inputs[1:]) - predictor(inputs[:-1])).norm(dim=1)
        steepest = (moves / inputs.diff(dim=0).norm(dim=1)).max()
        units = torch.ones(candidate.out_of_fold.shape[1]).double()
        bounds = predictor.lipschitz(torch.eye(inputs.shape[1]).double(), units)
        assert bounds is None or steepest <= bounds.mean() * (1 + 1e-6)


def test_every_learner_is_in_the_search_and_every_predictor_is_met():
    built_in = {cls for cls in implementations(Learner) if cls.__module__.startswith("lowfold.")}
    assert built_in == {type(learner) for learner in (BASELINE, *LEARNERS)}
    candidates = [c for learner, loss in PAIRS for c in candidates_of(learner, loss)]
    # The ConvResNet's other form needs a signal, and `test_sliding.py` holds it to the contract.
    met = {SlidingConvResNet, *(type(c.predictor) for c in candidates)}
    assert met == set(implementations(Predictor))
