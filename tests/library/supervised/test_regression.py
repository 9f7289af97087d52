from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.errors import InvalidInput
from lowfold.learners.options import Options
from lowfold.storage import for_serving, pack, with_tensors
from lowfold.supervised.architecture import describe
from lowfold.supervised.evaluation import evaluate
from lowfold.supervised.goal import Goal
from tests.library.tables import DEVICE, ONE_FIT_ROWS, codes, fit, predict, rmse, spectra, wavy

FRESH = wavy(2000, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return fit(wavy(1000))


def test_the_fit_nears_the_noise_and_reports_it_truly(fitted):
    assert rmse(fitted, FRESH) < 0.115
    assert fitted.metrics.rmse.lower < rmse(fitted, FRESH) < fitted.metrics.rmse.upper
    assert fitted.baseline.rmse.lower > 0.35


def test_the_training_curve_ends_near_the_noise():
    curve = fit(wavy(ONE_FIT_ROWS), options=Options("feedforward")).curve
    assert curve[-1].validation == pytest.approx(0.012, rel=0.4)


def test_importance_finds_the_columns_that_matter(fitted):
    assert [entry.column for entry in fitted.importance[:2]] == ["a", "b"]
    assert fitted.importance[2].importance < 0.01


def test_the_same_seed_gives_the_same_model_and_another_does_not(fitted):
    assert pack(fit(wavy(1000)).model) == pack(fitted.model)
    other = fit(wavy(1000), control=Control(DEVICE, seed=1, effort="fast"))
    assert pack(other.model) != pack(fitted.model)


def test_a_row_alone_is_predicted_as_in_a_batch(fitted):
    batch, alone = predict(fitted, FRESH), predict(fitted, FRESH[7:8])
    assert alone.values[0] == pytest.approx(batch.values[7], abs=1e-8)
    assert alone.upper[0] == pytest.approx(batch.upper[7], abs=1e-8)


def test_columns_are_matched_by_name(fitted):
    moved = FRESH[list("dcba")].assign(extra="x")
    np.testing.assert_array_equal(predict(fitted, moved).values, predict(fitted, FRESH).values)
    with pytest.raises(InvalidInput, match='"b"'):
        predict(fitted, FRESH.drop(columns="b"))


def test_a_gap_that_training_never_had_gets_a_prediction(fitted):
    assert rmse(fitted, FRESH.assign(c=np.nan)) < 0.12


def test_gradients_are_the_slopes_of_the_predictions(fitted):
    rows = FRESH[:50]
    step = predict(fitted, rows.assign(a=rows.a + 1e-5)).values - predict(fitted, rows).values
    gradients = predict(fitted, rows, gradients=True).gradients[:, :, 0]
    np.testing.assert_allclose(gradients, step / 1e-5, atol=1e-2)


def test_evaluation_leaves_out_training_rows(fitted):
    evaluation = evaluate(for_serving(fitted.model), pd.concat([wavy(1000)[:300], FRESH]))
    assert (evaluation.n_seen_in_training, evaluation.n_rows) == (300, 2000)
    assert evaluation.metrics.rmse.estimate == pytest.approx(rmse(fitted, FRESH))
    with pytest.raises(InvalidInput, match="trained on"):
        evaluate(for_serving(fitted.model), wavy(1000))


@pytest.mark.parametrize(("slope", "offset"), [(1, 1e9), (1e-9, 0)])
def test_the_targets_unit_does_not_matter(fitted, slope, offset):
    moved = fit(wavy(1000).assign(y=lambda rows: slope * rows.y + offset))
    error = rmse(moved, FRESH.assign(y=slope * FRESH.y + offset)) / slope
    assert error == pytest.approx(rmse(fitted, FRESH), rel=0.05)


def test_a_wild_feature_and_missing_targets_cost_no_accuracy(fitted):
    frame = wavy(1000)
    frame.loc[0, "a"], frame.loc[1:3, "y"] = 1e12, [np.nan, np.inf, -np.inf]
    spoilt = fit(frame)
    assert rmse(spoilt, FRESH) < 1.1 * rmse(fitted, FRESH)
    assert spoilt.n_rows == 997
    assert "3 of 1000" in spoilt.warnings[0].message


def test_intervals_follow_the_local_noise():
    def uneven(n_rows, seed):
        frame = wavy(n_rows, seed, noise=0)
        noise = np.random.default_rng(seed + 9).normal(size=n_rows)
        return frame.assign(y=frame.y + noise * (0.05 + 0.25 * (frame.a + 1) * (frame.c + 1)))

    fresh = uneven(4000, 1)
    given = predict(fit(uneven(3000, 0)), fresh)
    inside = ((given.lower[:, 0] <= fresh.y) & (fresh.y <= given.upper[:, 0])).to_numpy()
    assert 0.93 <= inside.mean() <= 0.98
    for order in (given.values[:, 0].argsort(), fresh.c.argsort()):
        assert min(fifth.mean() for fifth in np.array_split(inside[order], 5)) >= 0.88


def test_too_few_rows_for_the_confidence_give_no_interval():
    small = fit(wavy(20), options=Options(confidence=0.99))
    assert predict(small, FRESH).lower is None
    assert "no_intervals" in codes(small.warnings)
    with pytest.raises(InvalidInput, match="at least 10"):
        fit(wavy(9))


def test_noise_shows_no_skill_even_when_every_row_is_copied():
    frame = wavy(200).assign(y=np.random.default_rng(5).normal(size=200))
    r2 = fit(pd.concat([frame] * 3)).metrics.r2
    assert r2.lower < 0 and r2.upper < 0.25


def test_a_group_effect_is_not_counted_as_skill():
    sites = wavy(40).assign(y=np.random.default_rng(5).normal(size=40), site=range(40))
    frame = pd.concat([sites] * 15, ignore_index=True)
    frame[list("abcdy")] += 0.01 * np.random.default_rng(6).normal(size=(600, 5))
    assert fit(frame.drop(columns="site"), goal=Goal("random")).metrics.r2.estimate > 0.9
    assert fit(frame, goal=Goal("random"), group="site").metrics.r2.estimate < 0.2


def test_the_final_model_learns_from_the_latest_rows_that_judged_it():
    frame = wavy(600).assign(day=range(600), era=["old"] * 500 + ["new"] * 100)
    frame.loc[500:, "y"] += 3
    timed = fit(frame, time="day")
    assert timed.metrics.bias.estimate < -2
    assert rmse(timed, FRESH.assign(era="new", y=FRESH.y + 3)) < 0.6


def test_weights_decide_which_rows_are_followed():
    frame = wavy(800).assign(w=[100.0, 1.0] * 400)
    frame.loc[frame.w == 1, "y"] += 2
    weighted = fit(frame, weight="w")
    assert rmse(weighted, FRESH) < 0.16
    assert weighted.metrics.rmse.estimate < 0.3
    with pytest.raises(InvalidInput, match="has -1 in row 2"):
        fit(frame.assign(w=[1.0, -1.0] * 400), weight="w")


def test_dates_and_categories_are_learnt():
    def sales(seed):
        random = np.random.default_rng(seed)
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(1400, size=600), "D")
        shop = random.choice(["NA", "b", None], 600)
        y = np.cos(days.day_of_year / 58.1) + (days.day_of_week >= 5) + 2 * (shop == "NA")
        return pd.DataFrame({"day": days, "shop": pd.array(shop, "string"), "y": y})

    dated = fit(sales(0))
    assert rmse(dated, sales(1)) < 0.1
    assert codes(predict(dated, sales(1).assign(shop="new")).warnings) == {"unseen_category"}


def test_a_faint_peak_in_scattered_spectra_is_found():
    assert rmse(fit(spectra(320)), spectra(200, seed=1)) < 0.005


def test_a_few_relevant_columns_among_many_are_found():
    def padded(n_rows, seed):
        noise = np.random.default_rng(seed + 9).normal(size=(n_rows, 400))
        return wavy(n_rows, seed).join(pd.DataFrame(noise).add_prefix("n"))

    assert rmse(fit(padded(500, 0)), padded(300, 1)) < 0.15


def test_out_of_time_a_model_is_still_returned_and_says_so():
    reports = []
    control = replace(Control(DEVICE, deadline=0.0), report=reports.append)
    hurried = fit(wavy(1100), control=control)
    assert "time_budget" in codes(hurried.warnings)
    assert rmse(hurried, FRESH) < hurried.baseline.rmse.lower
    assert hurried.n_rows == 1100 - hurried.held_out.tested.sum() < 1100
    fractions = [report.fraction for report in reports]
    assert np.diff(fractions).min() > -1e-9


def test_an_empty_cell_where_training_had_none_is_predicted_with_a_warning(fitted):
    predicted = predict(fitted, wavy(5, seed=1).assign(a=[np.nan, 0, 0, 0, 0]))
    assert np.isfinite(predicted.values).all() and codes(predicted.warnings) == {"unseen_empty"}
    assert not predict(fitted, wavy(5, seed=1)).warnings


def test_a_column_on_the_smallest_of_scales_is_learnt_from():
    frame = wavy(40).assign(y=lambda rows: rows.a + rows.b, a=lambda rows: rows.a * 1e-308)
    fitted = fit(frame)
    assert rmse(fitted, frame) < 0.01 and fitted.lipschitz.upper is None


def test_yes_or_no_columns_that_matter_only_together_are_found():
    """They have no pieces to encode, and no kernel on their principal axes sees a parity."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(2500, 30)).astype(float)).add_prefix("flag")
    frame["y"] = (frame.flag3 + frame.flag17 + frame.flag29) % 2 + 0.2 * random.normal(size=2500)
    assert fit(frame).metrics.r2.lower > 0.65


def test_the_positions_of_an_atlass_terms_are_not_counted_as_weights():
    fitted = fit(wavy(320), options=Options(network="atlas"))
    atlas = fitted.model.blend.components[0].predictor
    unindexed = replace(atlas, monomials=with_tensors(atlas.monomials, torch.zeros_like))
    blend = replace(
        fitted.model.blend,
        components=(replace(fitted.model.blend.components[0], predictor=unindexed),),
    )
    expected = describe(replace(fitted.model, blend=blend), fitted.lipschitz)
    assert describe(fitted.model, fitted.lipschitz) == expected


def test_a_date_that_does_not_matter_leaves_later_rows_as_they_would_be_on_its_last_day():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200) % 100, "D")
    fitted, fresh = fit(wavy(200).assign(day=days)), wavy(200, 1)
    last, later = (fresh.assign(day=days.max() + pd.Timedelta(days=7 * n)) for n in (0, 8))
    assert fitted.model.forecast is None
    assert predict(fitted, later).values == pytest.approx(predict(fitted, last).values, abs=1e-3)
