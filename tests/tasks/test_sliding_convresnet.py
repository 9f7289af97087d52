"""A job that asks for a ConvResNet on a table with traces."""

import numpy as np
import pandas as pd
import pytest

from tests.export.test_fitted import assert_agrees
from tests.tasks.jobs import records, run, served


def recordings(n_rows, seed):
    """Two channels of unequal lengths, with gaps. `y` is a peak's height plus a column."""
    random, time = np.random.default_rng(seed), np.arange(40)
    height, load = random.uniform(1, 3, (2, n_rows))
    lengths = random.integers(20, 41, (n_rows, 1))
    cells = np.cumsum(random.normal(size=(2, n_rows, 40)), axis=2) / 20
    cells[0] += height[:, None] * np.exp(-(((time - random.uniform(3, lengths - 4)) / 2) ** 2))
    cells[(time >= lengths) | (random.random(cells.shape) < 0.01)] = np.nan
    channels = [pd.DataFrame(part).add_prefix(f"{n}_") for n, part in zip("ab", cells, strict=True)]
    return pd.concat(channels, axis=1).assign(load=load, y=height + load)


@pytest.fixture(scope="module")
def outcome():
    spec = {"task": "regression", "target": "y", "effort": "fast", "risk_curve": False}
    return run(recordings(1100, 0), network="convresnet", **spec)


def test_the_architecture_says_what_it_slides_along(outcome):
    architecture = outcome.result.architecture
    [part] = architecture.parts
    assert (architecture.network, part.depth, part.width) == ("convresnet", 6, 40 * 32)
    assert part.inputs == "a signal of length 40 in 2 channels and the other columns"
    assert architecture.lipschitz.upper is None


def test_it_serves_values_and_gradients(outcome):
    fresh = recordings(200, 1)
    answers = pd.DataFrame(records(served(outcome), fresh, gradients=True))
    assert np.std(answers.value - fresh.y) < 0.25  # The load alone leaves 0.58.
    assert np.median([slopes["load"] for slopes in answers.gradients]) == pytest.approx(1, abs=0.2)


def test_its_graph_gives_the_served_answers(outcome):
    assert_agrees(outcome, recordings(20, 2))
