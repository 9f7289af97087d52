from datetime import time

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.frames.column_types import frame_columns, read_typed
from lowfold.preprocessing.clocks import clock_digits, clock_hours
from lowfold.preprocessing.conventions import find_conventions
from lowfold.preprocessing.cycles import YEAR
from lowfold.preprocessing.encoder import fit_encoder

MOMENTS = pd.Timestamp("2024-03-01") + pd.to_timedelta(
    np.random.default_rng(0).integers(60 * 24 * 60, size=200), "min"
)
HOURS = (MOMENTS.hour + MOMENTS.minute / 60).to_numpy()
ZONES = np.resize(["+09:00", "Z", "-03:30", "+0545"], len(MOMENTS))


def encoded(cells):
    frame = pd.DataFrame({"when": cells})
    frame = read_typed(frame, {column.name: column.type for column in frame_columns(frame)})
    encoder, notices = fit_encoder(frame[["when"]], (), find_conventions(frame, ["when"]))
    assert not notices
    return encoder, encoder.encode(frame, torch.float64).matrix.numpy()


def daily_cycle(hours):
    return np.stack([np.sin(hours * np.pi / 12), np.cos(hours * np.pi / 12)], axis=1)


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS.strftime("%H:%M:%S"),
        MOMENTS.strftime("%H:%M:%S.%f"),
        MOMENTS.strftime("%-H:%M"),
        MOMENTS.strftime("%-I:%M %p"),
        MOMENTS.time,
        MOMENTS.strftime("%Y-%m-%dT%H:%M:%S") + ZONES,
        [pd.Timestamp(f"{moment}{zone}") for moment, zone in zip(MOMENTS, ZONES, strict=True)],
        MOMENTS.tz_localize("Europe/Berlin", nonexistent="raise"),
    ],
)
def test_the_hour_on_the_clock_is_a_cycle(cells):
    np.testing.assert_allclose(encoded(cells)[1][:, -2:], daily_cycle(HOURS), atol=1e-6)


def test_local_times_keep_the_order_of_their_instants():
    texts = MOMENTS.strftime("%Y-%m-%dT%H:%M:%S") + ZONES
    instants = pd.to_datetime(texts, utc=True, format="ISO8601")
    order = encoded(texts)[1][:, 0].argsort(kind="stable")
    assert instants[order].is_monotonic_increasing


def test_times_with_one_offset_are_read_in_utc():
    assert encoded(MOMENTS.strftime("%Y-%m-%dT%H:%M:%S+09:00"))[0].n_local == 0


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%YM%m"])
def test_months_are_dates_with_a_yearly_cycle(spelling):
    months = pd.date_range("2019-01", periods=40, freq="MS")
    encoder, matrix = encoded(months.strftime(spelling))
    assert (encoder.dates, encoder.cycles) == (("when",), ((0, YEAR),))
    assert np.array_equal(matrix, encoded(months)[1])


def test_a_word_among_times_is_empty_and_a_garbled_time_is_named():
    encoder, matrix = encoded([*MOMENTS.strftime("%H:%M"), "closed", None])
    assert matrix[-3:, -1].tolist() == [0, 1, 1]
    [notice] = encoder.unseen(pd.DataFrame({"when": ["closed", "13h05", "13:05"]}))
    assert (notice.code, '"13h05" in 1 of' in notice.message) == ("unread_times", True)


def test_noon_midnight_and_seconds_are_read():
    cells = pd.Series(["12:00 AM", "12:30 pm", "24:00", "0:00:36", str(time(1, 0, 1, 800_000))])
    np.testing.assert_allclose(clock_hours(cells), [0, 12.5, 24, 0.01, 1.0005])


@pytest.mark.parametrize(
    "cells",
    [
        [f"{minutes}:30" for minutes in range(15, 40)],
        [f"1:{seconds}.456" for seconds in range(20, 40)],
        [f"1:{ratio}" for ratio in (2, 5, 10, 20, 25, 30, 40, 45, 50, 55, 100)],
        ["06:00", "14:00", "22:00"] * 9,
    ],
)
def test_durations_ratios_and_a_few_shifts_stay_categories(cells):
    assert clock_digits(pd.Series(cells)) is None
