"""Every row of a small table is tested, on a choice and a fit that were made without it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.learners.linear import LinearConfiguration, LinearLearner
from lowfold.learners.options import Options
from lowfold.preprocessing import screening
from lowfold.selection.space import SearchSpace
from lowfold.selection.splits import cross, needs_every_row
from lowfold.storage import with_tensors
from tests.library.tables import DEVICE, fit, rmse, wavy

LINEAR = SearchSpace(learners=())


def plane(n_rows, seed=0, n_columns=5):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, n_columns))).add_prefix("x")
    return frame.assign(y=frame.x0 + frame.x1 + random.normal(size=n_rows))


@pytest.mark.parametrize(("n_groups", "size"), [(4, 5), (10, 1), (110, 3), (30, 200)])
def test_each_row_is_tested_once_apart_from_its_group_and_a_fifth_comes_first(n_groups, size):
    groups, random = np.arange(n_groups).repeat(size), np.random.default_rng(0)
    splits = cross(groups, random.normal(size=len(groups)), random)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(groups)))
    assert not any(np.isin(groups[split.test], groups[split.learn]).any() for split in splits)
    assert 0.2 <= len(splits[0].test) / len(groups) <= 0.25


def test_few_groups_or_few_positives_make_a_long_table_small():
    rows = np.arange(5000)
    assert needs_every_row(rows % 30, None) and needs_every_row(rows, (rows < 40).astype(int))
    assert not needs_every_row(rows, None) and not needs_every_row(rows, rows % 2)


def test_the_metrics_are_those_of_every_rows_prediction_and_hold_from_seed_to_seed():
    frame = wavy(320)
    frame.loc[:2, "y"] += 2.5
    fits = [fit(frame, control=Control(DEVICE, seed, "fast")) for seed in range(2)]
    held_out, metrics = fits[0].held_out, fits[0].metrics
    assert held_out.tested.sum() == 320
    assert metrics.mae.estimate == pytest.approx(np.abs(held_out.values - held_out.truth).mean())
    assert metrics.r2.estimate == pytest.approx(fits[1].metrics.r2.estimate, abs=0.02)
    assert fits[0].difference.mae.upper < 0


def test_intervals_cover_the_final_models_error_at_under_0_6_of_a_fifths_width():
    fits, fresh = [fit(plane(400, seed), space=LINEAR) for seed in range(12)], plane(4000, 99)
    intervals = [fitted.metrics.rmse for fitted in fits]
    errors = [rmse(fitted, fresh) for fitted in fits]
    assert sum(i.lower <= error <= i.upper for i, error in zip(intervals, errors, strict=True)) > 10
    from_a_fifth = 2 * 1.96 / (2 * 80) ** 0.5
    assert np.median([i.upper - i.lower for i in intervals]) < 0.6 * from_a_fifth


def test_columns_screened_by_chance_show_no_skill(monkeypatch):
    monkeypatch.setattr(screening, "FALSE_ALARM", 20.0)
    frame = plane(210, n_columns=2000).assign(y=np.random.default_rng(1).normal(size=210))
    fitted = fit(frame, space=LINEAR)
    assert fitted.model.blend.components[0].inputs == "the columns that bear on the target"
    assert fitted.metrics.r2.estimate < 0.1 and fitted.metrics.r2.lower < 0


def test_out_of_time_a_fifth_is_still_tested():
    fitted = fit(plane(200), control=Control(DEVICE, deadline=0.0), space=LINEAR)
    assert fitted.held_out.tested.sum() == 40 and len(fitted.held_out.positions) == 200


@dataclass(frozen=True)
class BreaksOnAllRows(LinearConfiguration):
    def fit(self, transform, sample, control, share):
        linear = super().fit(transform, sample, control, share)
        return with_tensors(linear, torch.neg) if len(sample) == 1100 else linear


class FragileLearner(LinearLearner):
    name = "feedforward"

    def tune(self, problem, control):
        return [replace(c, configuration=BreaksOnAllRows()) for c in super().tune(problem, control)]


def test_a_final_fit_that_breaks_gives_way_to_the_one_that_was_validated():
    space, options = SearchSpace(learners=(FragileLearner(),)), Options(network="feedforward")
    fitted = fit(plane(1100), space=space, options=options)
    assert rmse(fitted, plane(1000, 1)) < 1.1 and fitted.n_rows == 880
