import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as reference

from lowfold.intervals import Averager
from lowfold.losses.poisson import PoissonDeviance
from lowfold.losses.tweedie import TweedieDeviance
from lowfold.preprocessing.targets import ClassTarget, fit_number_targets
from lowfold.supervised.assessment import SECOND_ORDER
from lowfold.supervised.comparison import compare
from lowfold.supervised.decisions import Decision
from lowfold.supervised.metrics import Observed, measure

NUMBER = fit_number_targets(pd.DataFrame({"y": [0.0, 1.0]}), ["y"])
CLASSES = ClassTarget(("y",), (0, 1))


def each_alone(n_rows, weights=None):
    return Averager(np.ones(n_rows) if weights is None else weights, np.arange(n_rows), 0.95)


def events(n_rows, random, share=0.05, copies=1):
    """Returns what was observed, and probabilities that rank the events fairly well."""
    hits = (random.random(n_rows) < share).repeat(copies)
    chance = expit(random.normal(size=n_rows).repeat(copies) + 2 * hits - 2)
    rows = Averager(np.ones(len(hits)), np.arange(n_rows).repeat(copies), 0.95)
    observed = Observed(CLASSES, hits[:, None] * 1.0, rows, decision=Decision(1, None))
    return observed, np.c_[1 - chance, chance]


def test_pairing_shows_a_lead_that_separate_intervals_hide():
    random = np.random.default_rng(0)
    truth, shared = random.normal(size=(2, 200, 1))
    better, worse = truth + shared, truth + 1.05 * shared + 0.05 * random.normal(size=(200, 1))
    observed = Observed(NUMBER, truth, each_alone(200))
    first, second = measure(observed, better), measure(observed, worse)
    difference = compare(observed, better, worse)
    assert first.rmse.upper > second.rmse.estimate
    assert difference.rmse.upper < 0 and difference.mae.upper < 0 < difference.r2.lower
    for name in ("rmse", "mae", "r2", "bias"):
        gap = getattr(first, name).estimate - getattr(second, name).estimate
        assert getattr(difference, name).estimate == pytest.approx(gap)


def test_a_paired_interval_covers_the_true_difference():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        truth, shared, own = random.normal(size=(3, 100, 1))
        observed = Observed(NUMBER, truth, each_alone(100))
        gap = compare(observed, truth + shared, truth + shared + own).rmse
        covered.append(gap.lower <= 1 - 2**0.5 <= gap.upper)
    assert 0.91 < np.mean(covered) < 0.985


def test_four_rows_won_and_none_lost_are_no_clear_lead():
    truth = np.arange(100) % 2
    right = np.eye(2)[truth] * 0.8 + 0.1
    slips = np.r_[right[:4, ::-1], right[4:]]
    gap = compare(Observed(CLASSES, truth[:, None] * 1.0, each_alone(100)), right, slips).accuracy
    assert gap.lower < 0 and gap.estimate == pytest.approx(0.04)


@pytest.mark.parametrize("positive", [0, 1])
def test_average_precision_and_the_accuracy_of_a_threshold_agree_with_scikit_learn(positive):
    random = np.random.default_rng(0)
    (given, values), weights = events(300, random, 0.3), random.uniform(0.2, 3, 300)
    values, hits = values.round(1), given.truth[:, 0] == positive
    rows, decision = each_alone(300, weights), Decision(positive, 0.2)
    ours = measure(Observed(CLASSES, given.truth, rows, decision=decision), values)
    precision = reference.average_precision_score(hits, values[:, positive], sample_weight=weights)
    accuracy = reference.accuracy_score(hits, values[:, positive] >= 0.2, sample_weight=weights)
    assert ours.average_precision.estimate == pytest.approx(precision)
    assert ours.accuracy.estimate == pytest.approx(accuracy)


@pytest.mark.parametrize("copies", [1, 4])
def test_average_precision_is_covered_with_eight_positive_groups(copies):
    random = np.random.default_rng(0)
    true = measure(*events(100_000, random)).average_precision.estimate
    found = (measure(*events(160, random, copies=copies)).average_precision for _ in range(200))
    assert np.mean([ap.lower <= true <= ap.upper for ap in found if ap]) > 0.93


@pytest.mark.parametrize("loss", [PoissonDeviance(), TweedieDeviance(1.5)])
def test_deviance_is_that_of_the_rates_weighted_by_exposure(loss):
    random = np.random.default_rng(0)
    exposure, rates = random.uniform(0.1, 2, 2000), 50 * np.exp(random.normal(size=2000) - 2.5)
    amounts = 1000.0 * random.poisson(rates * exposure / 50)
    observed = Observed(NUMBER, amounts[:, None], each_alone(2000), loss, exposure)
    values = (20 * rates * exposure)[:, None]
    ours = measure(observed, values)
    given = {"y_true": amounts / exposure, "y_pred": 20 * rates, "sample_weight": exposure}
    deviance = reference.mean_tweedie_deviance(**given, power=loss.power) * exposure.mean()
    explained = reference.d2_tweedie_score(**given, power=loss.power)
    assert ours.deviance.estimate == pytest.approx(deviance)
    assert ours.deviance_explained.estimate == pytest.approx(explained)
    guess = exposure[:, None] * amounts.sum() / exposure.sum()
    gain = compare(observed, values, guess).deviance_explained
    assert gain.lower > 0 and gain.estimate == pytest.approx(explained)


def test_r2_of_guessing_the_rows_own_mean_allows_for_that_mean_being_off():
    random, covered = np.random.default_rng(0), []
    rows = Averager(np.ones(80), np.arange(80), 0.95, slack=SECOND_ORDER)
    for truth in random.normal(size=(200, 80, 1)):
        r2 = measure(Observed(NUMBER, truth, rows), np.full((80, 1), truth.mean())).r2
        covered.append(r2.lower <= -(truth.mean() ** 2) <= r2.upper)
    assert np.mean(covered) > 0.92
