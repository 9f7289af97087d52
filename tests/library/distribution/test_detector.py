import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp, norm

from lowfold.distribution.detector import detect
from lowfold.distribution.fidelity import area_under_curve, column_distances
from lowfold.distribution.samples import Sample
from lowfold.preprocessing.encoder import fit_encoder


def bills(n_rows, seed):
    random = np.random.default_rng(seed)
    room, drugs = random.lognormal(5, 0.5, (2, n_rows)).round(2)
    city = random.integers(20, size=n_rows)
    return pd.DataFrame(
        {
            "room": room,
            "drugs": drugs,
            "total": (room + drugs).round(2),
            "rent": random.lognormal(9, 0.5, n_rows).round(-1),
            "city": [f"city {i}" for i in city],
            "region": [f"region {i % 4}" for i in city],
            "day": pd.bdate_range("2015-01-01", periods=2000)[random.integers(2000, size=n_rows)],
            "pulse": pd.Series(random.normal(size=n_rows)).mask(random.random(n_rows) < 0.4),
        }
    )


def detection(generated, training, held_out, **options):
    encoder = fit_encoder(training, list(training))[0]
    frames = generated, training, held_out
    return detect(
        *(Sample(encoder, rows, np.arange(len(rows))) for rows in frames), 0.95, **options
    )


NOISE = np.random.default_rng(9).normal(size=2000)
FAULTS = {
    "sum": ({"total": lambda t: (t.total + NOISE).round(2)}, {"room", "drugs", "total"}),
    "rounding": ({"rent": lambda t: (t.rent + 3 * NOISE).round()}, {"rent"}),
    "pairs": ({"region": lambda t: t.region[::-1].to_numpy()}, {"city", "region"}),
    "weekdays": ({"day": lambda t: t.day + pd.Timedelta(days=2)}, {"day"}),
    "empty cells": ({"pulse": lambda t: t.pulse.fillna(pd.Series(NOISE))}, {"pulse"}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_seen_and_its_columns_are_named(fault):
    change, columns = FAULTS[fault]
    found = detection(bills(2000, 0).assign(**change), bills(600, 1), bills(200, 2))
    named = {detected.column for detected in found.columns}
    assert found.auc.lower > 0.6 and named and named <= columns


def test_the_faulty_column_of_a_wide_table_is_found():
    random = np.random.default_rng(0)
    made, *real = (
        pd.DataFrame(random.normal(size=(n, 900))).add_prefix("x") for n in (400, 200, 100)
    )
    found = detection(made.assign(x700=made.x700 + 2), *real)
    assert found.auc.estimate == pytest.approx(norm.cdf(2**0.5), abs=0.07)
    assert found.columns[0].column == "x700"


def test_holding_out_all_copies_of_a_row_does_not_bias_the_auc():
    random = np.random.default_rng(0)
    made, real = (
        pd.DataFrame(random.integers(18, size=(n, 2)), columns=["a", "b"]) for n in (6000, 1500)
    )
    held = random.random(18 * 18)[18 * real.a + real.b] < 0.2
    assert detection(made, real[~held], real[held]).auc.estimate == pytest.approx(0.5, abs=0.07)
    assert detection(made, real[~held], real[held], grouped=False).auc.estimate < 0.3


def test_the_interval_covers_a_half_when_a_persons_rows_score_alike():
    random, persons = np.random.default_rng(0), np.arange(30).repeat(8)
    intervals = [
        area_under_curve(random.normal(size=500), random.normal(size=30)[persons], persons, 0.95)
        for _ in range(300)
    ]
    assert 0.92 < np.mean([auc.lower < 0.5 < auc.upper for auc in intervals]) < 0.99


def test_column_distances_are_kolmogorov_smirnov_and_total_variation():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(80, 1)).round(1), random.normal(size=(50, 1)).round(1)
    assert column_distances(first, second, 1) == pytest.approx(ks_2samp(first, second).statistic)
    levels = np.array([[0, 0, 1, 3], [0, 1, 2, np.nan]])[..., None]
    assert column_distances(*levels, 0) == pytest.approx([0.5])
    assert column_distances(np.zeros((4, 1)), levels[1] * 0, 1) == pytest.approx([0.25])
