import numpy as np
import pandas as pd
import pytest

import lowfold


def visits(n_rows, seed):
    random = np.random.default_rng(seed)
    minutes = random.integers(60 * 24 * 60, size=(2, n_rows))
    arrives, opens = (pd.Timestamp("2024-01-01") + pd.to_timedelta(m, "min") for m in minutes)
    zones = random.choice(["+09:00", "+01:00", "-07:00"], n_rows)
    waves = np.sin(minutes * 2 * np.pi / (24 * 60))
    return pd.DataFrame(
        {
            "arrives": arrives.strftime("%Y-%m-%dT%H:%M:%S") + zones,
            "opens": opens.time,
            "y": waves.sum(0) + 0.05 * random.normal(size=n_rows),
        }
    )


def test_the_local_hour_and_the_time_of_day_are_learnt_through_the_service(remote, tmp_path):
    job = remote.fit(visits(150, 0), task="regression", target="y", effort="fast", risk_curve=False)
    fresh = visits(60, 1)
    answers = job.model.predict(fresh)["value"]
    job.model.download(tmp_path / "model.safetensors")
    assert (answers - fresh["y"]).std() < 0.1
    local = lowfold.load(tmp_path / "model.safetensors").predict(fresh)["value"]
    assert local.tolist() == pytest.approx(answers.tolist())
