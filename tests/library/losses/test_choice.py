import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import mean_tweedie_deviance

from lowfold.losses.choice import choose_loss
from lowfold.losses.tweedie import TweedieDeviance
from lowfold.preprocessing.targets import fit_amount_targets, fit_number_targets

N_ROWS = 800
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(N_ROWS, 4))
NOISE, MEAN = RANDOM.normal(size=N_ROWS), np.exp(0.8 * X[:, 0] + 0.4 * np.sin(2 * X[:, 1]))


def compound(power):
    """Sums of a Poisson number of gamma amounts, whose variance is this power of `MEAN`."""
    counts = np.random.default_rng(1).poisson(MEAN ** (2 - power))
    shape = (2 - power) / (power - 1)
    return np.random.default_rng(2).gamma(shape * counts, MEAN ** (power - 1) / shape)


def chosen(values, name="auto", exposure=None):
    truth, rows = values.reshape(len(values), -1).astype(float), torch.tensor(X[: len(values)])
    return choose_loss(name, truth, exposure, rows.float(), np.ones(len(values)))


TARGETS = {
    "signed": (MEAN * np.exp(0.3 * NOISE) - 1, "squared"),
    "symmetric": (10 + 2 * X[:, 0] + NOISE, "squared"),
    "skewed with additive noise": (3 + MEAN + 0.3 * NOISE, "squared"),
    "ratings": (np.clip(3 + X[:, 0] + 0.7 * NOISE, 1, 5).round(), "squared"),
    "two values": (X[:, 0] + NOISE > 2, "squared"),
    "log-normal": (MEAN * np.exp(0.4 * NOISE), "tweedie"),
    "even with errors in proportion": ((3.5 + X[:, 0].clip(-3)) * np.exp(0.2 * NOISE), "tweedie"),
    "counts": (RANDOM.poisson(3 * MEAN), "poisson"),
    "counts with no signal": (RANDOM.poisson(2, N_ROWS), "poisson"),
    "overdispersed counts": (RANDOM.poisson(RANDOM.gamma(2, 10 * MEAN)), "tweedie"),
    "amounts with zeros": (compound(1.5), "tweedie"),
    "an amount beside a signed target": (np.column_stack([MEAN, NOISE]), "squared"),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_auto_picks_the_loss_that_suits_the_errors(kind):
    values, name = TARGETS[kind]
    assert chosen(values).name == name


@pytest.mark.parametrize("power", [1.25, 1.6])
def test_the_power_is_estimated(power):
    assert chosen(compound(power), "tweedie").power == pytest.approx(power, abs=0.15)


def test_the_choice_does_not_depend_on_the_unit():
    amounts = TARGETS["log-normal"][0]
    assert {chosen(amounts * unit).power for unit in (1e-60, 1, 1e60)} == {chosen(amounts).power}
    assert chosen(amounts).power > 1.8


def test_counts_over_unequal_exposures_are_poisson():
    years = np.random.default_rng(3).uniform(0.05, 10, N_ROWS)
    assert chosen(np.random.default_rng(4).poisson(years * MEAN), exposure=years).name == "poisson"


@pytest.mark.parametrize("name", ["squared", "absolute", "poisson", "tweedie"])
def test_a_named_loss_is_given_whatever_the_target(name):
    awkward = (NOISE, np.zeros(N_ROWS), MEAN[:10], np.arange(N_ROWS) == 7, np.ones(50))
    assert {chosen(values, name).name for values in awkward} == {name}


@pytest.mark.parametrize("power", [1.0, 1.3, 1.95])
def test_the_deviance_is_scikit_learns(power):
    truth = compound(1.5)
    losses = TweedieDeviance(power)(
        torch.tensor(np.log(MEAN))[:, None], torch.tensor(truth)[:, None]
    )
    assert float(losses.mean()) == pytest.approx(mean_tweedie_deviance(truth, MEAN, power=power))


@pytest.mark.parametrize("power", [1.0, 1.95])
def test_wild_scores_leave_the_squared_gradient_finite_in_single_precision(power):
    scores = torch.tensor([[-1e4], [-30.0], [30.0], [1e4]]).repeat(2, 1).requires_grad_()
    targets = torch.tensor([[0.0], [100.0]]).repeat_interleave(4, 0)
    (gradient,) = torch.autograd.grad(TweedieDeviance(power)(scores, targets).sum(), scores)
    assert gradient.square().isfinite().all()


def test_a_target_that_was_never_negative_stops_at_zero():
    target = fit_number_targets(pd.DataFrame({"cost": MEAN, "gain": NOISE}), ["cost", "gain"])
    cost, gain = target.decode(torch.full((1, 2), -1e9))[0]
    assert cost == 0 and gain < NOISE.min()


def test_only_a_heavy_tail_may_go_far_past_its_largest_value():
    frame = pd.DataFrame({"heavy": np.exp(2 * NOISE), "light": NOISE - NOISE.min()})
    heavy, light = fit_amount_targets(frame, list(frame)).high.numpy() / frame.max()
    assert heavy > 5 and light == pytest.approx(2, rel=0.2)
