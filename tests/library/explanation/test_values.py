"""Contributions against Shapley values that are known, with formulas in the place of models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.shapley_problems import FORMULAS, draw
from lowfold.drift.summaries import summarise_rows
from lowfold.explanation.background import draw_background
from lowfold.explanation.fit import fit_explainer
from lowfold.explanation.rows import explain_rows
from lowfold.explanation.subjects import Subject
from lowfold.geometry.support import fit_support
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.storage import for_serving
from tests.library.tables import spectra


def subject_of(frame, formula):
    """The formula reads the number columns in their own units."""
    encoder, each = fit_encoder(frame)[0], np.arange(len(frame))
    support = for_serving(fit_support(encoder, encoder.encode(frame).matrix, each))
    numbers = for_serving(summarise_rows(encoder, frame, each, each).numbers)
    scaler = encoder.scaler

    def function(rows):
        return formula(rows[:, : len(scaler.scale)] * scaler.scale + scaler.centre)[:, None]

    return Subject(function, for_serving(encoder), support, numbers, [])


def contributions(subject, frame):
    outputs = np.zeros((len(frame), 1), dtype=np.int64)
    found = explain_rows(subject, fit_explainer(subject), frame, outputs, frame.shape[1])
    return np.take_along_axis(found.values[:, 0], found.columns[:, 0].argsort(1), axis=1)


IN_TORCH = {
    "additive": lambda x: (
        ((2 * x[0]).sin() + x[1].abs() + x[2].clamp_min(0.05).log() + 0.7 * x[3] + x[4] ** 2 / 2)
        - 0.4 * x[5]
    ),
    "pairs": lambda x: x[0] + x[0] * x[1] + x[2] * x[3] / 2 + 0.4 * x[4] ** 2 * x[5] - x[6] / 2,
    "triples": lambda x: (
        x[0] * x[1] * x[4] / 2 + 1.5 * x[[0, 4, 5]].amax(0) + (x[2] - 2 + x[3] * x[1]).tanh()
    ),
}


@pytest.mark.parametrize(
    ("name", "n_columns"), [("additive", 8), ("pairs", 8), ("triples", 8), ("pairs", 60)]
)
def test_contributions_are_the_shapley_values(name, n_columns):
    frame, y = FORMULAS[name].table(3000, n_columns, 0)
    subject = subject_of(frame, lambda rows: IN_TORCH[name](rows.T))
    rows = draw(30, n_columns, 1)
    errors = contributions(subject, pd.DataFrame(rows, columns=frame.columns))
    errors -= FORMULAS[name].shapley_values(rows)
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < 0.04 * y.std()


def test_a_linear_function_of_many_columns_is_explained_exactly():
    frame, slopes = FORMULAS["pairs"].table(400, 120, 0)[0], np.cos(np.arange(120))
    subject = subject_of(frame, lambda rows: rows @ torch.from_numpy(slopes))
    expected = (frame[:5] - frame.mean()) * slopes
    np.testing.assert_allclose(contributions(subject, frame[:5]), expected, atol=0.01)


def test_a_slope_of_a_spectrum_is_credited_to_its_stretch_and_not_to_two_opposed_cells():
    frame = spectra(200).drop(columns="y")
    subject = subject_of(frame, lambda rows: rows[:, 23] - 2 * rows[:, 24] + rows[:, 25])
    found, plain = contributions(subject, frame[:10]), (frame[:10] - frame.mean()).to_numpy()
    np.testing.assert_allclose(found.sum(1), plain[:, 23:26] @ [1, -2, 1], atol=1e-5)
    assert abs(found).sum() < 0.05 * (abs(plain[:, 23:26]) @ [1, 2, 1]).sum()
    assert abs(found[:, 10:39]).sum() > 0.95 * abs(found).sum()


def test_one_cell_of_a_spectrum_keeps_its_credit():
    frame = spectra(200).drop(columns="y")
    found = contributions(subject_of(frame, lambda rows: rows[:, 24]), frame[:10])
    np.testing.assert_allclose(found[:, 24], (frame.x24 - frame.x24.mean())[:10], atol=1e-4)


@pytest.mark.parametrize("has_summaries", [True, False])
def test_the_background_has_the_tables_levels_gaps_weekdays_and_correlations(has_summaries):
    random, n_rows = np.random.default_rng(0), 2000
    plan = random.choice(["free", "gold", "team"], n_rows, p=[0.7, 0.25, 0.05])
    frame = pd.DataFrame(
        {
            "spend": random.normal(size=n_rows) + 3 * (plan == "gold"),
            "age": np.where(random.random(n_rows) < 0.2, np.nan, random.gamma(3, 10, n_rows)),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 200, n_rows), "D"),
            "plan": plan,
        }
    )
    subject = subject_of(frame, None)
    subject = subject if has_summaries else replace(subject, numbers=None)
    made_up = draw_background(subject, torch.zeros(4, dtype=torch.bool), 2048).numpy()
    real = subject.encoder.encode(frame).matrix.numpy()
    np.testing.assert_allclose(made_up.mean(0), real.mean(0), atol=0.06)
    np.testing.assert_allclose(np.corrcoef(made_up.T), np.corrcoef(real.T), atol=0.15)
    assert (made_up[:, -3:].sum(1) == 1).all() and set(made_up[:, -4:].ravel()) == {0, 1}
    assert len(np.unique(made_up[:, 3].round(4))) == 7
