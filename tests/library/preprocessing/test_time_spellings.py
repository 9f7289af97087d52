import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.frames.column_types import frame_columns, read_typed, unconverted_text
from lowfold.preprocessing.conventions import Conventions, find_conventions
from lowfold.preprocessing.encoder import fit_encoder

RANDOM = np.random.default_rng(0)
MOMENTS = pd.Timestamp("2024-03-01") + pd.to_timedelta(RANDOM.integers(10**6, size=200), "min")
DAYS = pd.date_range("1966-01-01", periods=600)
MONTHS = pd.date_range("2019-01", periods=30, freq="MS")


def typed(cells):
    frame = pd.DataFrame({"when": cells})
    return read_typed(frame, {column.name: column.type for column in frame_columns(frame)})


def conventions(cells, categorical=()):
    return find_conventions(typed(cells), ["when"], categorical, digit_dates=True)


def encoder_of(cells):
    return fit_encoder(typed(cells), (), conventions(cells))[0]


def matrix(cells):
    return encoder_of(cells).encode(typed(cells), torch.float64).matrix


@pytest.mark.parametrize(
    "spelling",
    ["%H:%M:%S+09:00", "%H:%M:%S.0-0330", "%H:%M:%SZ", "%H:%M UTC", "%H.%M.%S", "%H%M", "%H%M%S"],
)
def test_each_spelling_of_a_time_is_read_as_the_plain_one(spelling):
    assert torch.equal(matrix(MOMENTS.strftime(spelling)), matrix(MOMENTS.strftime("%H:%M")))
    assert not list(unconverted_text(typed(MOMENTS.strftime(spelling)), ["when"]))


@pytest.mark.parametrize(("spelling", "hours"), [("%H%M", 9.5), ("%H%M%S", 9.5 / 60)])
def test_a_time_that_lost_its_zeros_is_read_as_in_training(spelling, hours):
    encoder, rows = encoder_of(MOMENTS.strftime(spelling)), typed(["930", "0"])
    np.testing.assert_allclose(encoder.cells(rows)[:, 0], [hours, 0])
    assert not encoder.unseen(rows)


@pytest.mark.parametrize(
    ("dates", "spelling"), [(DAYS, "%Y%m%d"), (MONTHS, "%Y%m%d"), (MONTHS, "%Y%m")]
)
def test_dates_as_whole_numbers_are_read_as_dates(dates, spelling):
    assert torch.equal(matrix(dates.strftime(spelling).astype(int)), matrix(dates))


def test_a_code_among_such_dates_is_empty_and_the_day_that_it_counts_is_not():
    cells = [*DAYS.strftime("%Y%m%d").astype(int), *[-999] * 20, np.nan]
    assert torch.equal(matrix(cells), matrix([*DAYS, *[pd.NaT] * 21]))


@pytest.mark.parametrize("months", [MONTHS, pd.date_range("1995-03", periods=20, freq="6MS")])
def test_months_with_short_years_are_dates_where_the_column_settles_it(months):
    assert torch.equal(matrix(months.strftime("%b-%y")), matrix(months))


@pytest.mark.parametrize(
    "cells",
    [
        DAYS.strftime("%b-%d"),
        DAYS[:45].strftime("%b-%d"),
        DAYS[::7].strftime("%b-%d"),
        MONTHS[:12].strftime("%b-%y"),
        pd.date_range("1955-01", periods=300, freq="MS").strftime("%b-%y"),
        DAYS.strftime("%m%d"),
        DAYS.strftime("%m.%d.%y"),
        MONTHS.strftime("%d.%m.%y"),
        [f"{hour:02}:00-{hour + 1:02}:00" for hour in range(8, 19)],
        [f"{floor:02}{room:02}" for floor in range(1, 13) for room in range(1, 49)],
        [f"{number:04}" for number in range(60)],
        [f"{number:04}" for number in RANDOM.integers(100, 2400, 40)],
        range(20200101, 20200129),
        range(20200101, 20200301),
        [100 * year + quarter for year in range(2010, 2020) for quarter in range(1, 5)],
        [100 * year + week for year in (2020, 2021) for week in range(1, 53)],
        RANDOM.integers(190_000, 210_000, 15),
    ],
)
def test_days_ids_codes_and_amounts_are_not_taken_for_times(cells):
    assert typed(cells)["when"].dtype.kind != "M"
    assert conventions(cells) == Conventions()


def test_a_column_declared_categorical_is_no_clock():
    assert conventions(MOMENTS.strftime("%H:%M"), categorical=["when"]) == Conventions()


def test_the_fill_is_learnt_from_every_unit_of_a_panel():
    level = np.tile([0.0, 1.0], 1000)
    encoder, _ = fit_encoder(pd.DataFrame({"a": level, "b": level}))
    rows = encoder.encode(pd.DataFrame({"a": [0.0, 1.0], "b": np.nan})).matrix
    np.testing.assert_allclose(rows[:, 1], rows[:, 0], atol=0.01)
    [notice] = encoder.unseen(pd.DataFrame({"a": [np.nan], "b": np.nan}))
    assert notice.message.startswith('"a" and "b" are empty')
