from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from pydantic import ValidationError

from lowfold.learners.neural import PRESETS
from tests.library.tables import ONE_FIT_ROWS, spectra, wavy
from tests.tasks.jobs import check, records, run, served

QUICK = {"target": "y", "effort": "fast", "risk_curve": False}


def regress(frame, **fields):
    return run(frame, task="regression", **QUICK | fields)


def network_weights(outcome):
    stored = safetensors.numpy.load(outcome.model.weights)
    return np.concatenate([stored[n].ravel() for n in stored if ".predictor." in n])


def values(outcome, frame):
    return served(outcome).predict(frame).frame()["value"].to_numpy()


@pytest.mark.parametrize("network", ["feedforward", "convresnet"])
def test_stored_weights_are_in_the_class_that_was_asked_for(network):
    limits = {"max_weight": 1.5, "max_nonzero": 600, "output_bound": 1.6}
    outcome = regress(wavy(ONE_FIT_ROWS), network=network, constraints=limits)
    weights, told = network_weights(outcome), outcome.result.architecture
    assert told.network == network
    assert np.abs(weights).max() == told.max_weight <= 1.5
    assert np.count_nonzero(weights) == told.n_nonzero <= 600
    assert 1.5 < np.abs(values(outcome, wavy(2000, seed=1))).max() <= told.output_bound <= 1.6
    assert outcome.result.metrics.r2.estimate > 0.9


def test_theory_sizing_gives_one_sparse_bounded_network():
    outcome = regress(wavy(ONE_FIT_ROWS), sizing="theory", intrinsic_dim=4)
    weights, (part,) = network_weights(outcome), outcome.result.architecture.parts
    assert part.n_members == 1
    assert np.count_nonzero(weights) < 0.7 * len(weights)
    assert np.abs(weights).max() <= 2
    assert outcome.result.metrics.r2.estimate > 0.9


@pytest.mark.parametrize("network", ["feedforward", "convresnet"])
def test_a_lipschitz_limit_holds_in_the_users_units(network, monkeypatch):
    # Each step works out the certificate, and the limit binds after a few.
    monkeypatch.setitem(PRESETS, "fast", replace(PRESETS["fast"], steps_per_root_row=1))
    frame = wavy(ONE_FIT_ROWS).assign(a=lambda t: 10 * t.a, y=lambda t: 100 * t.y)
    outcome = regress(frame, network=network, constraints={"lipschitz": 12})
    bounds = outcome.result.architecture.lipschitz
    assert 4 < bounds.lower <= bounds.upper <= 12
    rows = frame[list("abcd")]
    steps = np.random.default_rng(0).normal(size=rows.shape) * [1, 0.05, 0.05, 0.05]
    gradients = (values(outcome, rows + steps) - values(outcome, rows)) / np.linalg.norm(
        steps, axis=1
    )
    assert 4 < np.abs(gradients).max() <= 12


def test_a_lipschitz_limit_holds_on_rotated_columns():
    bounds = regress(
        spectra(ONE_FIT_ROWS), constraints={"lipschitz": 0.5}
    ).result.architecture.lipschitz
    assert 0 < bounds.lower <= bounds.upper <= 0.5


def test_a_convresnet_classifier_has_cut_logits():
    frame = wavy(ONE_FIT_ROWS, noise=0).assign(y=lambda t: t.a > 0)
    limits = {"output_bound": 2}
    outcome = run(frame, task="classification", network="convresnet", constraints=limits, **QUICK)
    probabilities = served(outcome).predict(frame).frame()["probability.true"]
    assert np.abs(np.log(probabilities / (1 - probabilities))).max() == pytest.approx(2)
    assert outcome.result.metrics.accuracy.estimate > 0.9


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_atlas_alone_learns(task):
    frame = wavy(600).drop(columns=["c", "d"])
    frame = frame if task == "regression" else frame.assign(y=frame.y > 0.3)
    result = run(frame, task=task, network="atlas", **QUICK).result
    assert [part.network for part in result.architecture.parts] == ["atlas"]
    assert (result.metrics.r2 if task == "regression" else result.metrics.accuracy).estimate > 0.9


def test_an_atlas_takes_no_constraints():
    with pytest.raises(ValidationError, match="closed form"):
        check(wavy(50), task="regression", target="y", network="atlas", sizing="theory")


def test_a_row_off_the_training_rows_curve_is_marked():
    def curve(turns):
        return pd.DataFrame({"u": np.cos(turns), "v": np.sin(turns), "w": np.cos(2 * turns)})

    turns = np.random.default_rng(0).uniform(0, 7, 400)
    model = served(regress(curve(turns).assign(y=np.sin(3 * turns))))
    on, off = records(model, pd.concat([curve(np.ones(1)), curve(np.ones(1)) * 0.3]))
    assert (on["off_manifold"], off["off_manifold"]) == (False, True)
    assert on["manifold_distance"] < 1 < off["manifold_distance"]


def test_the_risk_curve_falls_to_the_noise_and_shows_no_gain_on_noise():
    curve = regress(wavy(1500), risk_curve=True).result.risk_curve
    assert curve.points[0].lower > curve.points[-1].upper
    assert curve.floor.lower <= 0.1**2 <= curve.forecast[-1].upper < 0.015
    noise = wavy(1500).assign(y=np.random.default_rng(1).normal(size=1500))
    curve = regress(noise, risk_curve=True).result.risk_curve
    assert curve.forecast[-1].risk == pytest.approx(1, abs=0.15)
    assert curve.exponent.upper - curve.exponent.lower > 0.7
