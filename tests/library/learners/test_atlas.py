import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.learners.atlas import learner as atlas
from lowfold.learners.atlas.charts import bumps, partition_of_unity
from lowfold.learners.protocol import Candidate
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from lowfold.synthetic.generator import Generator
from tests.library.tables import DEVICE, LOG_LOSS, SQUARED

TORUS = Generator("torus", 40)
RANDOM = np.random.default_rng(0)


def fit(frame, control=None, rival_error=np.inf, loss=SQUARED, **roles):
    control = control or Control(DEVICE, effort="fast")
    features = tuple(name for name in frame if name not in ("target", "weight"))
    data = prepare(frame, Roles(features, ("target",), **roles), loss)
    sample = data.sample(np.arange(len(frame)), control)
    transform = ScaledColumns().fit(Features(data.encoder, sample.rows))
    tuned = atlas.tune_atlas(transform, sample, 2, control, rival_error)
    return data, sample, Candidate("atlas", ScaledColumns(), transform, *tuned)


def served(data, candidate, frame):
    """Return the atlas as it is served, and the frame as it reads it."""
    rows = data.encoder.encode(frame, torch.float64).matrix
    return for_serving(candidate.predictor), for_serving(candidate.transform)(rows)


def true_error(data, candidate):
    fresh = TORUS.fresh(1000)
    model, inputs = served(data, candidate, fresh.frame)
    values = data.target.decode(model(inputs)).numpy()[:, 0]
    return np.mean((values - TORUS.truth(fresh.latent)) ** 2)


@pytest.fixture(scope="module")
def torus():
    return fit(TORUS.draw(2400).frame)


def test_the_error_falls_at_least_at_the_theorems_rate(torus):
    few_data, _, few = fit(TORUS.draw(300).frame)
    assert true_error(torus[0], torus[2]) < min(true_error(few_data, few) * 8 ** (-2 / 3), 0.002)


def test_the_shares_sum_to_one_and_have_no_jumps():
    centres = torch.randn(30, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    path = torch.linspace(-3, 3, 20_000, dtype=torch.float64)[:, None] * torch.tensor([1.0, 0.3])
    nearest, closeness = bumps(path, centres, 4)
    shares = path.new_zeros(len(path), 30).scatter(1, nearest, partition_of_unity(closeness))
    assert torch.allclose(shares.sum(1), torch.ones_like(path[:, 0]))
    assert shares.diff(dim=0).abs().max() < 0.02


def test_the_gradient_is_the_slope_of_the_values(torus):
    model, inputs = served(torus[0], torus[2], TORUS.fresh(3).frame)
    assert torch.autograd.gradcheck(model, inputs.requires_grad_(), fast_mode=True)


def test_a_refit_to_the_same_rows_is_the_same_atlas(torus):
    _, sample, candidate = torus
    again, inputs = (
        candidate.configuration.fit(candidate.transform, sample, Control(), 1.0),
        candidate.transform(sample.rows),
    )
    assert torch.allclose(again(inputs), candidate.predictor(inputs), atol=1e-4)


def test_scores_out_of_fold_show_no_skill_on_noise():
    _, sample, candidate = fit(TORUS.draw(400).frame.assign(target=RANDOM.normal(size=400)))
    assert sample.validation_error(candidate.out_of_fold) > 0.97


def test_weights_decide_between_rows_that_disagree():
    x = RANDOM.uniform(size=400)
    frame = pd.DataFrame({"x": x, "target": [0.0, 1.0] * 200, "weight": [1.0, 9.0] * 200})
    data, sample, candidate = fit(frame, weight="weight")
    values = data.target.decode(candidate.predictor(candidate.transform(sample.rows)))
    assert float(values.mean()) == pytest.approx(0.9, abs=0.03)


def test_rows_beyond_those_searched_still_help_and_are_all_scored(monkeypatch):
    monkeypatch.setitem(atlas.PRESETS, "fast", replace(atlas.PRESETS["fast"], search_rows=300))
    monkeypatch.setattr(atlas, "MOST_ROWS", 2000)
    data, sample, candidate = fit(TORUS.draw(2400).frame)
    assert true_error(data, candidate) < 0.003
    assert sample.validation_error(candidate.out_of_fold) < 0.02


@pytest.mark.parametrize("late", [True, False])
def test_the_search_stops_when_late_or_outclassed(torus, late):
    control = Control(DEVICE, effort="fast", deadline=time.monotonic() if late else np.inf)
    _, _, candidate = fit(TORUS.draw(2400).frame, control, np.inf if late else 1e-3)
    assert (
        candidate.configuration.n_terms
        == atlas.PRESETS["fast"].first_terms
        < torus[2].configuration.n_terms
    )
    assert bool(control.cut_short) == late


AWKWARD = {
    "ten rows": (pd.DataFrame({"x": np.arange(10) / 3, "target": np.arange(10.0) ** 2}), SQUARED),
    "categories": (pd.DataFrame({"x": list("abcdefghijkl") * 20, "target": range(240)}), SQUARED),
    "two points": (
        pd.DataFrame({"x": [0.0, 1.0] * 100, "target": RANDOM.normal(size=200)}),
        SQUARED,
    ),
    "one point": (pd.DataFrame({"x": 1.0, "target": RANDOM.normal(size=50)}), SQUARED),
    "classes": (
        pd.DataFrame({"x": RANDOM.normal(size=300), "target": [*range(150)] * 2}),
        LOG_LOSS,
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_table_gives_finite_values_alike_alone_and_in_a_batch(name):
    frame, loss = AWKWARD[name]
    data, _, candidate = fit(frame, loss=loss)
    strange = frame[:1].assign(x="new" if name == "categories" else 1e30)
    model, inputs = served(data, candidate, pd.concat([frame[:20], strange]))
    together = model(inputs)
    assert candidate.out_of_fold.isfinite().all() and together.isfinite().all()
    assert torch.allclose(torch.cat([model(row[None]) for row in inputs]), together, atol=1e-9)
    assert model(inputs[:0]).shape == (0, together.shape[1])
