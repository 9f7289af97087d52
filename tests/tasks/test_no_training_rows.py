"""Tries to get training rows back from the files of each kind of model."""

from types import SimpleNamespace

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist

from benchmarks.recovery import RECOVERED, nearness, parts
from lowfold.construction.covering import fit_projection
from lowfold.distribution.subspace import find_space
from lowfold.drift.summaries import summarise_rows
from lowfold.export.models import to_onnx
from lowfold.geometry.ellipsoids import fit_ellipsoids
from lowfold.geometry.mixing import mixed_points
from lowfold.learners.atlas.charts import cover
from lowfold.learners.kernel import Kernel
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.representations.features import Features
from lowfold.representations.pca import PrincipalAxes
from lowfold.serving.release import released
from lowfold.storage import unpack
from tests.formats.record import scattered
from tests.library.serving.models import recorded
from tests.tasks.jobs import run

FEATURES = [f"x{i}" for i in range(12)]
QUICK = {"effort": "fast", "risk_curve": False}
SPECS = {
    "kernels": {"task": "regression", "target": "y", **QUICK},
    "classes": {"task": "classification", "target": "side", **QUICK},
    "atlas": {"task": "regression", "target": "y", "network": "atlas", **QUICK},
    "policy": {"task": "policy", "action": "arm", "reward": "y", **QUICK},
    "construction": {"task": "construction", "target": "y", "epsilon": 0.01, "effort": "fast"},
    "generator": {"task": "distribution", **QUICK},
}


def people():
    """Some are measured twelve times, some are copied, and one is the greatest in every column."""
    random = np.random.default_rng(0)
    cells = random.normal(size=(150, 12))
    cells[0] = random.uniform(3.5, 4.5, 12)
    cells[1:4] *= 1.5
    person = np.r_[np.arange(150), np.repeat([1, 2], 11), np.repeat([3, 4], 11)]
    cells = cells[person] + 0.003 * random.normal(size=(len(person), 12)) * (person < 3)[:, None]
    frame = pd.DataFrame(cells, columns=FEATURES)
    arm = random.random(150)[person] < 1 / (1 + np.exp(-cells[:, 1]))
    radius = np.square(cells[:, :6]).sum(1)
    outcomes = {"y": np.sqrt(radius) + arm * cells[:, 0], "side": radius > 5.3, "arm": arm}
    return frame.assign(**outcomes), person


@pytest.mark.parametrize("kind", SPECS)
def test_no_file_gives_back_a_row_or_its_hash(kind):
    frame, person = people()
    stored = run(frame, features=FEATURES, **SPECS[kind]).model
    saved = released(stored)
    model = unpack(object, saved.description, saved.weights)
    graph = to_onnx(saved.description, saved.weights, saved.card.task, "id")
    constants = map(onnx.numpy_helper.to_array, onnx.load_from_string(graph).graph.initializer)
    assert not saved.card.holds_training_rows
    assert kind == "generator" or model.summaries.predictions
    assert nearness(model, frame, groups=person).min() > RECOVERED
    assert nearness(model, frame, list(constants), person).min() > RECOVERED
    if kind in ("kernels", "classes"):
        assert any(isinstance(part, Kernel) for part in parts(model.blend))

    def hashes(of):
        tensors = (p for p in parts(of) if isinstance(p, torch.Tensor) and p.dtype == torch.int64)
        return [value for tensor in tensors for value in tensor.flatten().tolist() if value > 2**40]

    kept_by_the_service = hashes(unpack(object, stored.description, stored.weights))
    assert kept_by_the_service and not hashes(model)
    assert not any(value.to_bytes(8, "little") in graph for value in kept_by_the_service)
    assert b"keys_int64s" not in graph
    if kind == "generator":
        real, generated = frame[FEATURES].to_numpy(), model.frame(4000, 0).to_numpy()
        apart = np.where(person[:, None] == person, np.inf, cdist(real, real)).min(1)
        assert (cdist(real, generated).min(1) / apart).min() > RECOVERED


def test_the_same_attempt_reads_every_row_from_a_model_of_version_1():
    saved = recorded("spectra").saved
    model = unpack(object, saved.description, saved.weights)
    assert saved.card.holds_training_rows
    assert (nearness(model, scattered(60, 0)) < RECOVERED).all()


def test_the_axes_of_a_wide_table_do_not_span_its_rows():
    """Or a part of a row would give the rest."""
    frame = pd.DataFrame(np.tile(np.random.default_rng(0).normal(size=(20, 90)), (5, 1)))
    encoder = fit_encoder(frame := frame.add_prefix("x"))[0]
    rows = encoder.encode(frame).matrix
    for axes in (
        encoder.imputer.loadings,
        PrincipalAxes().fit(Features(encoder, rows)).axes,
        fit_ellipsoids(rows, torch.ones(90)).axes,
        fit_projection(encoder.scaler, rows, np.arange(100)).axes,
        cover(rows, 1, 1).charts.frames[0].T,
        *(find_space(rows, *form)[0].lift for form in (("full", None), ("subspace", 20))),
    ):
        assert 5 < torch.linalg.matrix_rank(axes) <= 10


def summarised(frame, groups):
    encoder = fit_encoder(frame)[0]
    return encoder, summarise_rows(encoder, frame, np.arange(len(frame)), groups)


@pytest.mark.parametrize(("n_samples", "n_replicates"), [(10, 1), (17, 1), (200, 1), (30, 8)])
def test_no_bin_or_cut_of_parallel_spectra_is_a_row(n_samples, n_replicates):
    """Every column has its rows in one order, so its quantiles would all be of the same rows."""
    random, sample = np.random.default_rng(0), np.arange(n_samples).repeat(n_replicates)
    levels = np.arange(n_samples)[:, None] + random.uniform(-0.45, 0.45, (n_samples, 80))
    frame = pd.DataFrame(levels[sample] + 1e-3 * random.normal(size=(len(sample), 80)))
    encoder, summaries = summarised(frame := frame.add_prefix("nm"), sample)
    bins, model = summaries.numbers.histograms, SimpleNamespace(encoder=encoder)
    assert nearness(model, frame, [bins.cuts.numpy(), bins.means.numpy()], sample).min() > 0.15
    assert bins.shares[bins.shares > 0].min() * n_samples > 4.5
    quantiles = encoder.encode(frame).matrix.quantile(0.9, dim=0, interpolation="lower")
    assert nearness(model, frame, [quantiles.numpy()], sample).min() < RECOVERED


def test_a_summary_does_not_give_a_columns_one_extreme_cell():
    frame = pd.DataFrame({"bonus": np.r_[np.zeros(99), 12_345.0], "age": np.arange(100.0)})
    encoder, summaries = summarised(frame, np.arange(100))
    mean = summaries.numbers.histograms.mean * encoder.scaler.scale.numpy()
    assert 0.05 < abs(100 * mean[0] / 12_345 - 1) < 0.2


def test_a_mix_of_flags_does_not_tell_which_row_had_which():
    random = np.random.default_rng(0)
    common, own = random.random((200, 60)) < 0.4, np.eye(200, dtype=bool)
    rows = torch.from_numpy(np.hstack([common, own])).float()
    mixes = mixed_points(rows, torch.arange(200))
    # Exact sums of five weights would take at most 32 values.
    assert min(len(mix[:60].unique()) for mix in mixes) > 32
    assert float(mixes[:, 60:].max()) < 0.1


@pytest.mark.parametrize(("n_levels", "n_factors"), [(2, 8), (16, 2)])
def test_no_mix_falls_on_a_row_of_a_designed_grid(n_levels, n_factors):
    """There a row is the consensus of its neighbours, and their mean."""
    rows = torch.cartesian_prod(*[torch.arange(float(n_levels))] * n_factors)
    assert float((mixed_points(rows, torch.arange(256)) - rows).norm(dim=1).min()) > 0.3
