"""Tables whose rows are traces, with a pattern that may come anywhere along them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.representations import memo
from lowfold.representations.convolutions import Convolutions
from lowfold.representations.features import Features
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from tests.library.tables import LOG_LOSS, SQUARED, beats, cut_short, fit, predict, rmse, spectra


def with_load(frame, seed=0):
    load = np.random.default_rng(seed).normal(size=len(frame))
    return frame.assign(load=load, spare=np.roll(load, 1), y=frame.y + load)


@pytest.fixture(scope="module")
def untidy():
    """Two channels of unequal lengths, with gaps, beside ordinary columns."""
    return fit(with_load(cut_short(beats(300, starts=(2, 44), n_channels=2), 50)))


def test_a_pattern_is_known_where_training_never_showed_it():
    frame, fresh = beats(120, starts=(2, 40)), beats(200, seed=1, starts=(50, 88))
    fitted = fit(frame.assign(y=frame.y > 0), loss=LOG_LOSS)
    assert np.mean(predict(fitted, fresh).chosen != (fresh.y > 0)) < 0.02
    assert fitted.model.blend.components[0].family == "ridge"


def test_a_pattern_is_placed_where_its_position_is_the_target():
    def placed(n_rows, seed):
        cells = beats(n_rows, seed).drop(columns="y")
        return cells.assign(y=np.abs(np.diff(cells)).argmax(1))

    assert rmse(fit(placed(200, 0)), placed(200, 1)) < 9  # The positions spread by 25.


def test_short_traces_with_gaps_are_learnt_beside_ordinary_columns(untidy):
    fresh = with_load(cut_short(beats(300, 1, starts=(2, 44), n_channels=2), 50, 1), 1)
    assert rmse(untidy, fresh) < 0.45  # Without the load it would be 1, and without the tooth 2.


def test_importance_takes_each_channel_whole(untidy):
    named = [(entry.columns[0], entry.columns[-1]) for entry in untidy.importance]
    assert named[:2] == [("b_0", "b_95"), ("load", "load")]
    assert set(named[2:]) == {("a_0", "a_95"), ("spare", "spare")}


def test_a_lone_channel_is_cut_into_stretches_that_take_their_flags_of_empty_cells():
    noise, memory = np.random.default_rng(0).normal(size=(60, 97)), np.linspace(0, 1, 60)
    frame = pd.DataFrame(noise[:, 1:] + memory[:, None] * noise[:, :-1]).add_prefix("a_")
    frame.iloc[::7, 40] = np.nan
    fitted = fit(frame.assign(y=memory))
    assert fitted.model.encoder.gaps
    bands = [entry for entry in fitted.importance if entry.kind == "band"]
    assert sorted(name for band in bands for name in band.columns) == sorted(frame.columns)


def test_events_are_counted_whatever_the_length_of_the_trace():
    def counted(n_rows, seed):
        random = np.random.default_rng(seed)
        cells = np.cumsum(random.normal(size=(n_rows, 120)), axis=1) / 20
        events = (random.random(cells.shape) < random.random((n_rows, 1))) & (
            np.arange(120) % 8 == 3
        )
        ended = np.arange(120) >= random.integers(30, 121, (n_rows, 1))
        frame = pd.DataFrame(np.where(ended, np.nan, cells + events)).add_prefix("t")
        return frame.assign(y=(events & ~ended).sum(1))

    assert rmse(fit(counted(200, 0)), counted(200, 1)) < 0.4  # The counts spread by 3.6.


def test_labels_that_are_noise_show_no_skill():
    frame = beats(150).assign(y=np.arange(150) % 2)
    assert fit(frame, loss=LOG_LOSS).metrics.accuracy.estimate < 0.62


def test_a_spectrum_is_still_read_by_position():
    fitted = fit(spectra(120))
    assert not fitted.model.blend.components[0].transform.slides
    assert sum(entry.kind == "band" for entry in fitted.importance) > 4


@pytest.mark.parametrize("room", [0, memo.MOST_OUTPUTS])
def test_remembered_outputs_are_those_worked_out_afresh(monkeypatch, room):
    monkeypatch.setattr(memo, "MOST_OUTPUTS", room)
    frame = beats(40)
    data = prepare(frame, Roles(tuple(frame.columns[:-1]), ("y",)), SQUARED)
    [representation] = Convolutions.suited(Features(data.encoder, data.rows[:30]))
    filters, rows = representation.filters, data.rows[[35, 3, 35, 29, 0]]
    torch.testing.assert_close(filters(rows), replace(filters)(rows), atol=1e-3, rtol=1e-3)
    assert len(filters._memo) == (31 if room else 30)


def test_rare_large_values_are_told_apart():
    def skewed(n_rows, seed):
        random = np.random.default_rng(seed)
        heights, offsets = np.exp(random.normal(size=n_rows)), random.uniform(-50, -10, (n_rows, 1))
        peaks = heights[:, None] * np.exp(-((np.arange(60) + offsets) ** 2) / 9)
        return (
            pd.DataFrame(peaks + random.normal(size=peaks.shape) / 20)
            .add_prefix("t")
            .assign(y=heights)
        )

    frame = skewed(200, 0)
    fresh = skewed(400, 1).query(f"y < {frame.y.max()}")
    assert rmse(fit(frame), fresh) < 0.2 * fresh.y.std()


def test_a_model_remembers_no_row(untidy):
    fronts = [
        part.transform.front for part in untidy.model.blend.components if part.transform.slides
    ]
    assert fronts and all(front._memo is None for front in fronts)
