"""Fresh rows of the same population raise no alarm."""

import numpy as np
import pytest

from benchmarks.drift_tables import POPULATIONS, grouped, normal
from lowfold.drift.evidence import TwoSamples
from lowfold.errors import InvalidInput
from tests.library.drift.watched import Watched, drifted, rows


@pytest.mark.parametrize("name", sorted(POPULATIONS.keys() - {"noise", "twenty", "untidy"}))
def test_no_fresh_batch_drifts_with_the_summaries_or_without(name):
    population = POPULATIONS[name]
    training = rows(population.draw, population.n_training, 0).astype({"target": float})
    model = Watched(training)
    assert not model.drift(training).drifted
    for n_rows in (1, 50, 400):
        batch = rows(population.draw_batch or population.draw, n_rows, n_rows)
        for report in (model.drift(batch), model.drift(batch, summaries=False)):
            assert not report.drifted, report.summary
            assert report.summary.startswith(f"No drift was found in {n_rows} row")


def test_a_shift_too_small_to_matter_is_measured_and_raises_no_alarm():
    model, batch = Watched(rows(normal(2), 10_000, 0)), rows(normal(2), 20_000)
    report = model.drift(batch.assign(x1=batch["x1"] + 0.12))
    assert not report.drifted
    assert (report.columns[0].name, report.columns[0].distance) == (
        "x1",
        pytest.approx(0.12, abs=0.03),
    )


def test_a_batch_says_which_of_its_rows_go_together_by_the_group_column():
    def subjects(size, n_rows, seed):
        frame = rows(grouped(size, 2.0, shuffled=False), n_rows, seed)
        return frame.assign(subject=np.arange(n_rows) // size).sample(frac=1, random_state=0)

    model, batch = Watched(subjects(2, 600, 0), group="subject"), subjects(200, 600, 1)
    assert not drifted(model.drift(batch))
    assert drifted(model.drift(batch.drop(columns="subject")))


@pytest.mark.parametrize(("n_training", "n_batch", "share"), [(60, 5000, 0.02), (5000, 5, 0.01)])
def test_the_test_of_shares_keeps_its_level_on_rare_cells(n_training, n_batch, share):
    random, level = np.random.default_rng(0), 0.002
    before, now = (random.binomial(n, share, (30_000, 1)) / n for n in (n_training, n_batch))
    test = TwoSamples(np.full((1, 1), n_training), np.full((1, 1), n_batch), level)
    assert test.shares(before, now).drifted.mean() <= level
    assert test.shares(before, now + 0.6).drifted.mean() > 0.99


def test_no_rows_or_a_missing_column_is_refused():
    model, batch = Watched(rows(normal(2), 50, 0)), rows(normal(2), 5)
    with pytest.raises(InvalidInput, match="no rows"):
        model.drift(batch[:0])
    with pytest.raises(InvalidInput, match='needs "x1"'):
        model.drift(batch.drop(columns="x1"))
