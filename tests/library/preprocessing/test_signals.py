import numpy as np
import pandas as pd
import pytest

from lowfold.errors import InvalidInput
from lowfold.preprocessing import signal_finding
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.preprocessing.series import numbered_series
from lowfold.preprocessing.signal_finding import with_signals
from tests.library.tables import beats, cut_short, spectra


def encoder_of(frame):
    return with_signals(fit_encoder(frame)[0], frame)


def channels(frame):
    encoder = encoder_of(frame)
    return [[[encoder.numbers[i] for i in run] for run in s.columns] for s in encoder.signals]


def cells_of(encoder, frame):
    """Return the number columns as the learners get them, back in their own units."""
    scaled = encoder.encode(frame).matrix[:, : len(encoder.numbers)]
    return (scaled * encoder.scaler.scale + encoder.scaler.centre).numpy()


@pytest.mark.parametrize(
    "pattern", ["{c}_{t}", "{c}[{t}]", "t{t} {c}", "ch{n}_t{t}", "{t}.5 {c}", "ch{n}.{t}"]
)
def test_channels_are_found_in_the_order_of_their_numbers_wherever_they_stand(pattern):
    names = [[pattern.format(c="ab"[n], n=n, t=t) for t in range(30)] for n in range(2)]
    frame = beats(60, length=30, starts=(2, 22), n_channels=2).drop(columns="y")
    frame = frame.set_axis(names[0] + names[1], axis=1).assign(load=range(60))
    found = channels(frame[np.random.default_rng(0).permutation(frame.columns)])
    assert [sorted(signal) for signal in found] == [names]


def test_runs_of_different_lengths_are_different_signals():
    long, short = (beats(60, length=n, starts=(2, 9)).drop(columns="y") for n in (40, 16))
    found = channels(long.join(short.add_prefix("slow_")))
    assert found == [[list(long)], [[f"slow_{name}" for name in short]]]


@pytest.mark.parametrize("pattern", ["ch{n}_{t}", "s{n}_t{t}", "time {t} lead {n}"])
def test_channels_may_outnumber_the_steps_and_differ_in_length(pattern):
    names = [[pattern.format(n=n, t=t) for t in range(13 + (n > 0))] for n in range(20)]
    found = numbered_series(dict(enumerate(columns := np.concatenate(names))), 12)
    assert [columns[run].tolist() for run in found] == names


def test_a_signal_is_found_and_held_to_the_limit_after_a_long_silence(monkeypatch):
    monkeypatch.setattr(signal_finding, "LOOKED_AT_LENGTH", 48)
    frame = pd.DataFrame(np.pad(beats(40).drop(columns="y"), [(0, 0), (96, 0)])).add_prefix("t")
    assert channels(frame) == [[list(frame)]]
    monkeypatch.setattr(signal_finding, "LONGEST_SIGNAL", 100)
    with pytest.raises(InvalidInput, match="a signal of 192 values"):
        encoder_of(frame)


@pytest.mark.parametrize("noise", [0, 1])
def test_dead_or_noisy_channels_hide_no_signal(noise):
    random = np.random.default_rng(0)
    cells = noise * random.normal(size=(60, 4, 16))
    cells[:, 0] = random.normal(size=(60, 16)).cumsum(1)
    cells[:, 0] -= cells[:, 0].mean(1, keepdims=True)
    names = [f"{channel}{i}" for channel in "abcd" for i in range(16)]
    assert channels(pd.DataFrame(cells.reshape(60, -1), columns=names))


def test_the_numbered_columns_of_an_embedding_are_no_signal():
    random = np.random.default_rng(0)
    embedding = np.tanh(random.normal(size=(200, 5)) @ random.normal(size=(5, 64)))
    assert not channels(pd.DataFrame(embedding).add_prefix("e"))


def test_a_gap_is_bridged_and_a_short_trace_holds_its_last_value():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 300)))
    smooth = noise.T.rolling(15, min_periods=1, center=True, win_type="hann").mean().T
    frame = cut_short(smooth.add_prefix("a_"), 50)
    encoder, row = encoder_of(frame), pd.DataFrame([np.arange(300) / 100], columns=frame.columns)
    row.iloc[0, 10:14], row.iloc[0, 60:] = np.nan, np.nan
    assert cells_of(encoder, row)[0] == pytest.approx(np.arange(300).clip(max=59) / 100, abs=1e-5)
    assert not encoder.gaps


def test_a_spectrum_keeps_the_imputer_that_knows_its_shape():
    frame = spectra(120).drop(columns="y")
    encoder, whole = encoder_of(frame), spectra(5, seed=1).drop(columns="y")
    cut = whole.mask(np.broadcast_to(np.arange(80) >= 70, whole.shape))
    assert not encoder.signals[0].padded
    assert cells_of(encoder, cut) == pytest.approx(whole.to_numpy(), abs=0.05)


def test_spikes_that_come_anywhere_are_not_clipped_as_slips():
    random = np.random.default_rng(0)
    cells = random.normal(size=(100, 201)) / 100
    cells = cells[:, 1:] + cells[:, :-1]
    cells[np.arange(100), random.integers(200, size=100)] = random.uniform(5, 10, 100)
    frame = pd.DataFrame(cells).add_prefix("t")
    assert cells_of(encoder_of(frame), frame).max(1) == pytest.approx(cells.max(1), rel=1e-4)


@pytest.mark.parametrize(("noise", "unit"), [(0, 1e-6), (0, 1e6), (0.02, 1)])
def test_a_pulse_is_not_clipped_where_training_never_had_one(noise, unit):
    def pulses(starts):
        since = np.arange(1000) - starts[:, None]
        errors = np.random.default_rng(0).normal(0, noise, since.shape)
        return pd.DataFrame((((since >= 0) & (since < 12)) + errors) * unit).add_prefix("t")

    encoder, fresh = encoder_of(pulses(np.arange(80) // 2)), pulses(np.array([150]))
    assert cells_of(encoder, fresh) / unit == pytest.approx(fresh.to_numpy() / unit, abs=1e-4)
    assert encoder.encode(fresh).matrix.abs().max() < 100


def test_the_end_that_one_trace_reaches_is_neither_stored_nor_flattened():
    frame = beats(60).drop(columns="y")
    frame.iloc[1:, 70:] = np.nan
    encoder, fresh = encoder_of(frame), beats(5, seed=1).drop(columns="y")
    assert len(encoder.scaler.centre[70:].unique()) == 1
    assert cells_of(encoder, fresh) == pytest.approx(fresh.to_numpy(), abs=1e-4)


@pytest.mark.parametrize("units", [1.4 ** np.arange(30), np.resize([1, 1000], 30)])
def test_related_columns_in_different_units_keep_their_own_limits(units):
    cells = np.random.default_rng(0).normal(size=(100, 31))
    frame = pd.DataFrame((cells[:, 1:] + cells[:, :-1]) * units).add_prefix("f")
    encoder = encoder_of(frame)
    assert encoder.signals and encoder.scaler.high[0] < 20


@pytest.mark.parametrize(("width", "kept"), [(1, False), (3, True)])
def test_in_a_few_rows_one_wild_cell_is_a_slip_and_a_wider_burst_a_pattern(width, kept):
    cells = np.random.default_rng(0).normal(size=(100, 201))
    cells = cells[:, 1:] + cells[:, :-1] + 50 * np.sin(np.arange(200) / 9)
    for row in range(10):
        cells[row, 15 * row : 15 * row + width] = 1000
    frame = pd.DataFrame(cells).add_prefix("t")
    assert (cells_of(encoder_of(frame), frame).max() > 100) == kept


def test_ratings_that_stop_early_keep_their_flags_of_empty_cells():
    ratings = (beats(80).drop(columns="y") * 3).round().clip(-2, 2)
    encoder = encoder_of(cut_short(ratings, 50))
    assert encoder.signals[0].padded and encoder.gaps


def test_a_signal_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(signal_finding, "LONGEST_SIGNAL", 95)
    with pytest.raises(InvalidInput, match=r'"a_0" to "a_95" are a signal of 96 .* limit is 95'):
        encoder_of(beats(40))
