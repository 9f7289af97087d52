import re

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import lowfold
from app.reports.findings.construction import figures, summary
from app.reports.finished import Finished
from app.reports.plots.construction import plots
from app.tasks.construction.schemas import ConstructionSpec
from lowfold.errors import TooLarge
from lowfold.serving.loading import LoadedModel
from lowfold.synthetic.generator import Generator
from tests.tasks.jobs import check, run, served
from tests.tasks.test_construction import MANUAL

BESOV = Generator("besov", 17, noise=0.0)
SPEC = {"task": "construction", "target": "target", "epsilon": 30.0, "network": "convresnet"}
FRAME, FRESH = (
    (draw.frame * [*np.logspace(-2, 3, 17), 100] + 50).assign(same=1.0)
    for draw in (BESOV.draw(4000), BESOV.fresh(12))
)


@pytest.fixture(scope="module")
def outcome():
    return run(FRAME, **SPEC, effort="fast")


@pytest.fixture(scope="module")
def path(outcome, tmp_path_factory):
    LoadedModel(outcome.model).save(path := tmp_path_factory.mktemp("model") / "besov.safetensors")
    return path


def test_plain_conv1d_gives_the_served_values_and_gradients_from_the_file(outcome, path):
    script, names = {}, [column.name for column in outcome.model.card.columns]
    exec(re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], script)
    frame = FRESH.assign(
        x1=FRESH.x1.mask(FRESH.index < 2, 1e9), x16=FRESH.x16 - 300 * (FRESH.index == 2)
    )
    cells = torch.tensor(frame[names].to_numpy(), requires_grad=True)
    values = script["convolve"](tensors := load_file(path), cells)
    assert tensors["model.blueprint.polynomials.signs"].any(), "The target has a kink."
    values.sum().backward()
    assert outcome.result.n_charts > 1 and outcome.result.degree > 1
    assert abs(values.detach().numpy() - frame.target)[3:].max() <= SPEC["epsilon"]
    for model in (
        served(outcome).predict(frame, gradients=True).frame(),
        lowfold.load(path).predict(frame, gradients=True),
    ):
        assert values.tolist() == pytest.approx(model.value.tolist(), abs=1e-7)
        gradients = model[[f"gradient.{name}" for name in names]].to_numpy()
        assert cells.grad.numpy() == pytest.approx(gradients, rel=1e-4, abs=1e-7)
    assert outcome.result.weights_gap < 1e-7


def test_the_architecture_is_that_of_the_file(outcome, path):
    tensors, size = load_file(path), outcome.result.architecture
    blocks = [len(tensors[f"model.network.stages.{s}.layers.0.weights"]) for s in range(4)]
    shapes, filters = [], []
    for name, tensor in tensors.items():
        if match := re.fullmatch(r"model\.network\.stages\.(\d)\..*\.(\w+)", name):
            count = blocks[int(match[1])]
            if match[2] == "shape":
                shapes += [tensor] * count
            elif match[2] != "indices":
                filters.append(tensor.expand(count, -1).flatten())
    read_out = tensors["model.network.read_out"]
    every = torch.cat([*filters, read_out.flatten(), tensors["model.network.bias"][None]])
    assert (size.network, size.blocks, size.depth) == ("convresnet", sum(blocks), len(shapes) + 1)
    assert size.blocks == 2 * outcome.result.n_charts + 2
    assert [size.channels, size.channels, size.filter_size] == torch.stack(shapes).amax(0).tolist()
    assert size.padded_channels == len(read_out) and size.filter_size == 8
    assert (size.n_nonzero, size.max_weight) == (every.count_nonzero(), every.abs().max())
    assert size.max_filter_weight == torch.cat(filters).abs().max() <= 1


def test_the_findings_and_plots_speak_of_blocks(outcome):
    spec = ConstructionSpec(dataset_id="id", **SPEC)
    job = Finished(spec, outcome.result, frozenset(), lambda columns: np.zeros((1, len(columns))))
    blocks = outcome.result.architecture.blocks
    assert f"{blocks} blocks" in " ".join(summary(job))
    assert dict(figures(job))["Residual blocks"] == str(blocks)
    assert outcome.result.size_curve.points[0].blocks == blocks
    assert "blocks" in next(plot for plot in plots(job) if plot.name == "size_curve").caption


def test_too_many_columns_are_refused_at_submission():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 10_002))).add_prefix("x")
    with pytest.raises(TooLarge, match=r"at most 10,000 .* have 10,001"):
        check(frame, **SPEC | {"target": "x0"})
