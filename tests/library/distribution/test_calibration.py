import numpy as np
import pandas as pd
import torch

from lowfold.distribution.calibration import calibrate, prepare_rows
from lowfold.distribution.columns import decode
from lowfold.preprocessing.encoder import fit_encoder


def test_weekly_dates_keep_their_weekday_whatever_the_network_gives():
    frame = pd.DataFrame({"week": pd.date_range("2023-01-02", periods=60, freq="7D")})
    encoder, rows, random = fit_encoder(frame, ["week"])[0], np.arange(60), np.random.default_rng(0)
    data = prepare_rows(encoder, frame, encoder.encode(frame).matrix)
    outputs = torch.from_numpy(random.normal(size=(2000, data.rows.shape[1])))
    weeks = decode(calibrate(data, rows, rows, outputs), outputs, random).week
    assert set(weeks.dt.day_of_week) == {0} and weeks.nunique() > 50
