"""The ConvResNet that slides along signals and over grids."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.learners.convresnet import ConvResNet, ConvResNetLearner
from lowfold.learners.feedforward import FeedforwardLearner
from lowfold.learners.linear import LinearLearner
from lowfold.learners.options import Options, Setting
from lowfold.learners.sizing import NetworkSize, Scaling
from lowfold.learners.sliding import network
from lowfold.learners.sliding.entrants import shifts_of
from lowfold.learners.sliding.network import SlidingInitialiser
from lowfold.losses.masked import MaskedSquaredError, masked_targets
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.preprocessing.signal_finding import with_signals
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from lowfold.representations.ordered import CellShape, OrderedCells
from lowfold.representations.pca import PrincipalAxes
from lowfold.selection.search import pose
from lowfold.selection.space import BUILT_IN, SearchSpace
from lowfold.storage import for_serving, with_tensors
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from lowfold.training.constraints import Constraints
from tests.library.contracts import assert_serves
from tests.library.tables import DEVICE, LOG_LOSS, SQUARED, fit, pictures, wavy

FAST = Control(DEVICE, effort="fast")
COLUMN_BY_COLUMN = SearchSpace(representations=(ScaledColumns, PrincipalAxes))
SHAPES = (CellShape(1, 70, 2, padded=True), CellShape(7, 13, 3), CellShape(1, 12, 1))


def drift(random, *shape):
    return np.cumsum(random.normal(size=shape), axis=-1) / shape[-1] ** 0.5


def ramps(n_rows, seed, starts):
    """A tooth that rises or falls, on a drifting trace."""
    random = np.random.default_rng(seed)
    cells, rises = drift(random, n_rows, 96), random.random(n_rows) < 0.5
    for row, start, way in zip(cells, random.integers(*starts, n_rows), 2 * rises - 1, strict=True):
        row[start : start + 6] += np.linspace(0.3, 2, 6)[::way]
    return pd.DataFrame(cells).add_prefix("t").assign(y=rises)


def bars(n_rows, seed, lefts):
    """A bar that stands or lies, on a smooth picture."""
    random = np.random.default_rng(seed)
    cells, stands = drift(random, n_rows, 1, 20) + drift(random, n_rows, 10)[..., None], []
    for picture in cells:
        stands.append(random.random() < 0.5)
        top, left = random.integers(1, 6), random.integers(*lefts)
        picture[top : top + 1 + 3 * stands[-1], left : left + 4 - 3 * stands[-1]] += 2
    return pd.DataFrame(cells.reshape(n_rows, -1)).add_prefix("px").assign(y=stands)


def readings(frame):
    encoder = with_signals(fit_encoder(frame)[0], frame)
    return OrderedCells.suited(Features(encoder, encoder.encode(frame).matrix))


def posed(frame, loss=SQUARED, space=BUILT_IN):
    data = prepare(frame, Roles(tuple(frame.columns.drop("y")), ("y",)), loss)
    sample = data.sample(np.arange(len(frame)), FAST)
    if loss.masked:  # The target is the effect of an action, which half of the rows got.
        signs = torch.arange(len(frame), device=DEVICE)[:, None] % 2 - 0.5
        mask = torch.cat([torch.ones_like(signs), signs], dim=1)
        sample = replace(sample, targets=masked_targets(2 * signs * sample.targets, mask))
    setting = Setting(data.encoder, data.target, loss, Options(), Scaling(len(frame), 2, 2))
    return pose(setting, sample, FAST, space)


def learnt(learner, problem, fresh):
    """Return what a learner reads, and its scores for fresh rows."""
    [candidate], rows = learner.tune(problem, FAST), problem.setting.encoder.encode(fresh).matrix
    scores = candidate.predictor(candidate.transform(rows.to(DEVICE)))
    return str(candidate.representation), scores.cpu().numpy()


def untrained(shapes, located, n_others=0):
    n_inputs, random = sum(shape.n_inputs for shape in shapes) + n_others, np.random.default_rng(0)
    start = SlidingInitialiser(shapes, located)(2, n_inputs, NetworkSize(1, 8), 2, random)
    generator = torch.Generator().manual_seed(0)
    moved = with_tensors(start, lambda t: t + torch.randn(t.shape, generator=generator) / 20)
    return for_serving(moved), torch.randn(5, n_inputs, generator=generator).double() / 20


@pytest.mark.parametrize(
    ("table", "shown", "unseen"), [(ramps, (2, 40), (52, 88)), (bars, (1, 7), (11, 16))]
)
def test_it_finds_a_pattern_where_training_never_showed_it(table, shown, unseen):
    problem, fresh = posed(table(500, 0, shown), LOG_LOSS, COLUMN_BY_COLUMN), table(300, 1, unseen)

    def error(learner):
        return np.mean(learnt(learner, problem, fresh)[1].argmax(1) != fresh.y)

    assert error(ConvResNetLearner()) < 0.08
    assert error(FeedforwardLearner()) > 0.3


def test_it_reads_a_place_when_that_is_the_target_and_hears_the_other_columns():
    def table(n_rows, seed):
        random = np.random.default_rng(seed)
        place, way = random.uniform(-1, 1, n_rows), random.choice([-1, 1], n_rows)
        peaks = np.exp(-(((np.linspace(-2, 2, 80) - place[:, None]) / 0.15) ** 2))
        frame = pd.DataFrame(peaks + 0.1 * drift(random, n_rows, 80)).add_prefix("t")
        return frame.assign(way=np.where(way > 0, "up", "down"), y=place * way)

    problem, fresh = posed(table(500, 0)), table(300, 1)
    inputs, scores = learnt(ConvResNetLearner(), problem, fresh)
    assert inputs == "a signal of length 80 and the other columns"
    assert np.corrcoef(scores[:, 0], fresh.y)[0, 1] > 0.95  # Neither says anything alone.


def test_it_joins_the_search_where_patterns_move_and_the_rows_or_the_effort_allow():
    def efforts(frame):
        problem, every = posed(frame.astype(float)), ("fast", "standard", "thorough")
        return [effort for effort in every if ConvResNetLearner().promising(problem, effort)]

    moving = ramps(1100, 0, (2, 88))
    assert efforts(moving) == ["standard", "thorough"]
    assert efforts(moving[:300]) == ["thorough"]
    assert efforts(moving.assign(y=moving.t20 - moving.t70)) == []
    assert efforts(pictures(1100)) == ["thorough"]  # Its edges leave little to learn.
    assert efforts(wavy(1100).assign(y=moving.y)) == []


@pytest.mark.parametrize("noise", [0.1, 1000])
def test_it_is_dropped_after_one_short_run_unless_it_beats_its_rivals(noise):
    frame, draws = ramps(300, 0, (2, 88)), np.random.default_rng(1).normal(size=300)
    problem = posed(frame.assign(y=frame.t20 - frame.t70 + noise * draws))
    rivals = LinearLearner().tune(problem, FAST)
    assert ConvResNetLearner().tune(replace(problem, rivals=rivals), Control(DEVICE)) == []


def test_it_learns_the_effect_of_an_action_from_a_pattern():
    problem = posed(ramps(400, 0, (2, 88)).astype(float), MaskedSquaredError())
    [candidate] = ConvResNetLearner().tune(problem, FAST)
    assert problem.sample.validation_error(candidate.out_of_fold) < 0.3  # A constant leaves one.


def test_under_constraints_it_keeps_to_the_class_of_the_thesis():
    options = Options("convresnet", constraints=Constraints(max_weight=1.0))
    hurried = Control(DEVICE, effort="fast", deadline=0.0)
    [part] = fit(pictures(60), options=options, control=hurried).model.blend.components
    assert isinstance(part.predictor, ConvResNet)


def test_a_grid_comes_before_its_reading_as_a_signal_and_takes_every_colour():
    cells = pictures(120).drop(columns=["other", "y"]).set_axis(range(120), axis=1)
    frame = pd.concat([cells.add_prefix("red"), (cells**2).add_prefix("blue")], axis=1)
    assert [str(reading) for reading in readings(frame)] == [
        "a grid of 10 × 12 cells in 2 channels",
        "a signal of length 120 in 2 channels",
    ]
    assert not readings(wavy(120))


@pytest.mark.parametrize("located", [False, True])
def test_it_is_stored_served_and_exported_unchanged(located):
    assert_serves(*untrained(SHAPES, located, n_others=3))


def test_rows_run_a_few_at_a_time_have_the_same_values_and_gradients(monkeypatch):
    model, rows = untrained(SHAPES, located=True)
    whole = torch.autograd.functional.vjp(model, rows, torch.arange(10.0).view(5, 2).double())
    monkeypatch.setattr(network, "UNITS_AT_ONCE", 2 * model.size[1])
    pieces = torch.autograd.functional.vjp(model, rows, torch.arange(10.0).view(5, 2).double())
    torch.testing.assert_close(pieces, whole)


def test_padding_beyond_the_filters_reach_does_not_count():
    model, rows = untrained((CellShape(1, 256, 1, padded=True),), located=False)
    cells = rows.view(5, 256, 3)
    cells[..., 2] = (torch.arange(256) < 64) / 768**0.5
    before = model(rows)
    cells[:, 160:, 0] += 1
    torch.testing.assert_close(model(rows), before)
    cells[:, :64, 0] += 1
    assert not torch.allclose(model(rows), before)


def test_ten_times_the_length_adds_only_a_block_or_two():
    sizes = [untrained((CellShape(1, n, 1),), located=False)[0].size for n in (1000, 10_000)]
    assert sizes == [(9, 32_000, 2), (13, 320_000, 2)]


def test_a_shift_moves_each_signal_and_grid_whole_and_nothing_else():
    signal, grid = CellShape(1, 64, 1), CellShape(6, 7, 1)
    moves = shifts_of((signal, grid), 128 + 42 + 3) - np.arange(173)
    assert not moves[:, -3:].any()
    along = moves[:, 8:120]
    within = moves[:, 128:170].reshape(9, 6, 7)[:, 1:-1, 1:-1].reshape(9, -1)
    assert (np.arange(-8, 9, 2) == along.T).all()
    assert (within.T == [-8, -7, -6, -1, 0, 1, 6, 7, 8]).all()
