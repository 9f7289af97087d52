"""Whatever a job stores can be read back, and its figures are right at any scale."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from app.reports import contents
from app.tasks.registry import TASKS
from lowfold.errors import InvalidInput
from tests.tasks.jobs import run

U, V = np.random.default_rng(0).uniform(-1, 1, (2, 80))
FIT = {"features": ["u", "v"], "effort": "fast"}
REGRESSION = {"task": "regression", "target": "y", "risk_curve": False, **FIT}


def table(scale=1.0, target_scale=1.0):
    return pd.DataFrame({"u": scale * U, "v": scale * V, "y": target_scale * (3 * U - 4 * V)})


def stored(outcome):
    return json.loads(outcome.result.model_dump_json())


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_slopes_and_lengths_follow_the_features_unit_to_the_ends_of_the_floats(scale):
    result = TASKS["regression"].result.model_validate(stored(run(table(scale), **REGRESSION)))
    assert result.architecture.lipschitz.lower * scale == pytest.approx(5, rel=0.2)
    plain, scaled = (stored(run(table(s), task="geometry", **FIT)) for s in (1.0, scale))
    radii = [shape["atlas"]["charts"][0]["radius"] for shape in (plain, scaled)]
    assert radii[1] / scale == pytest.approx(radii[0])


def test_a_generators_distances_are_in_a_unit_too_large_for_single_precision():
    result = stored(run(table(1e300), task="distribution", risk_curve=False, **FIT))
    assert 0.05 < result["wasserstein"]["floor"] / 1e300 < 1


@pytest.mark.parametrize(
    ("frame", "code"),
    [(table(target_scale=1e-300), "target_too_small"), (table(1.7e308), "feature_scale")],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_scale_that_cannot_be_measured_is_refused_by_name(frame, code):
    with pytest.raises(InvalidInput) as refusal:
        run(frame, **REGRESSION)
    assert refusal.value.code == code


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)
def test_a_figure_that_was_stored_as_null_reads_as_unknown(service, edited):
    nulls = {"result.architecture.lipschitz.lower": None, "result.metrics.accuracy.estimate": None}
    job = edited("classification", nulls)
    assert math.isnan(job.result.architecture.lipschitz.lower)
    assert "unknown" in contents.findings(job).summary[0]
    assert all(map(contents.draw, contents.plots(job)))
