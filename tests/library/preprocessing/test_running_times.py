import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.preprocessing.encoder import fit_encoder


def dates(**days):
    start = pd.Timestamp("2022-01-01")
    return pd.DataFrame({name: start + pd.to_timedelta(cells, "D") for name, cells in days.items()})


def orders(n_rows=500):
    random = np.random.default_rng(0)
    day = random.integers(300, size=n_rows).astype(float)
    return dates(
        joined=day - random.integers(400, size=n_rows),
        launched=random.choice([-900, -500, -200], n_rows),
        ordered=day,
        returned=np.where(random.random(n_rows) < 0.2, day + 9, np.nan),
        exported=0 * day + 320,
    )


def leaders(frame):
    encoder = fit_encoder(frame)[0]
    return [encoder.numbers[i] for i in encoder.running.leaders]


def slipped(frame):
    frame.loc[[3, 4], "joined"], frame.loc[5, "ordered"] = pd.Timestamp(1900, 1, 1), pd.NaT
    frame.loc[6, "ordered"] = pd.Timestamp(2202, 1, 1)
    return frame


@pytest.mark.parametrize("frame", [orders(), slipped(orders())])
def test_dates_follow_the_one_that_they_are_counted_from(frame):
    assert leaders(frame) == ["ordered", "launched", "ordered", "ordered", "exported"]


def test_a_later_row_goes_back_to_the_last_day_with_the_dates_that_follow():
    encoder = fit_encoder(frame := orders())[0]
    last = frame[frame["ordered"] == frame["ordered"].max()]
    moved = ["joined", "ordered", "returned"]
    later = last.assign(**{name: last[name] + pd.Timedelta(days=700) for name in moved})
    given, read = (encoder.encode(rows, torch.float64) for rows in (last, later))
    assert read.matrix[:, :5] == pytest.approx(given.matrix[:, :5], abs=1e-3)
    assert not read.cell_distance.any()


def test_a_row_whose_leading_date_is_empty_keeps_its_other_dates():
    encoder = fit_encoder(frame := orders())[0]
    given, gappy = (encoder.encode(rows) for rows in (frame, frame.assign(ordered=pd.NaT)))
    assert torch.equal(given.matrix[:, :2], gappy.matrix[:, :2])
