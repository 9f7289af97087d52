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
    return {encoder.numbers[i]: encoder.numbers[j] for i, j in encoder.running.leader_of.items()}


def slipped(frame):
    frame.loc[[3, 4], "joined"], frame.loc[5, "ordered"] = pd.Timestamp(1900, 1, 1), pd.NaT
    frame.loc[6, "ordered"] = pd.Timestamp(2202, 1, 1)
    return frame


@pytest.mark.parametrize("frame", [orders(), slipped(orders())])
def test_dates_follow_the_one_that_they_are_counted_from(frame):
    assert leaders(frame) == dict.fromkeys(["joined", "ordered", "returned"], "ordered")


@pytest.mark.parametrize("seed", range(5))
def test_a_date_that_thins_out_at_the_end_never_leads_the_rows_own(seed):
    random = np.random.default_rng(seed)
    day = random.integers(730, size=1000)
    gappy = np.where(random.random(1000) < 0.05, np.nan, day)
    assert leaders(dates(signup=random.random(1000) * day, day=gappy))["day"] == "day"


def test_a_number_that_repeats_a_date_goes_back_with_it_and_keeps_what_else_it_says():
    frame = orders()[["ordered"]]
    days = (frame["ordered"] - frame["ordered"].min()).dt.days
    encoder = fit_encoder(frame := frame.assign(done=24.0 * days + frame.index % 2 * 30))[0]
    last = frame[days == days.max()].iloc[[0, 0, 0]]
    later = last.assign(ordered=last["ordered"] + pd.Timedelta(days=90))
    later["done"] += [24 * 90, 24 * 90 + 30, 1e12]
    read = encoder.encode(later, torch.float64)
    hours = read.matrix[:2, 1] * encoder.scaler.scale[1] + encoder.scaler.centre[1]
    assert hours.numpy() - last["done"].iloc[0] == pytest.approx([0, 30], abs=3)
    assert (read.cell_distance[:, 0] > 1).tolist() == [False, False, True]


def test_a_later_row_goes_back_to_the_last_day_with_the_dates_that_follow():
    encoder = fit_encoder(frame := orders())[0]
    last = frame[frame["ordered"] == frame["ordered"].max()]
    moved = ["joined", "ordered", "returned"]
    later = last.assign(**{name: last[name] + pd.Timedelta(days=700) for name in moved})
    given, read = (encoder.encode(rows, torch.float64) for rows in (last, later))
    assert read.matrix[:, :5] == pytest.approx(given.matrix[:, :5], abs=1e-3)
    assert (read.cell_distance < 1).all()


def test_a_row_whose_leading_date_is_empty_keeps_its_other_dates():
    encoder = fit_encoder(frame := orders())[0]
    given, gappy = (encoder.encode(rows) for rows in (frame, frame.assign(ordered=pd.NaT)))
    assert torch.equal(given.matrix[:, :2], gappy.matrix[:, :2])
