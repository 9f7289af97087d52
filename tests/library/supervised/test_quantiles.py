"""Intervals and quantiles, around predictions that are the true means."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.graph.value import joined
from lowfold.learners.options import Options, Setting
from lowfold.learners.sizing import Scaling
from lowfold.losses.pinball import Pinball
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from lowfold.storage import for_serving, pack, unpack
from lowfold.supervised.calibration.conformal import Bands, conformal_bound, fit_bands
from lowfold.supervised.calibration.quantiles import FittedQuantiles, Quantiles, fit_quantiles
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from tests.export.runtime import computed
from tests.library.tables import DEVICE, SQUARED

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
N_ROWS, N_FRESH = 2500, 20_000


def prices(random, table):
    return np.exp(5 + 3 * table.a + 0.125), random.lognormal(5 + 3 * table.a, 0.5)


def counts(random, table):
    return (mean := np.exp(1 + 3 * table.a)), random.poisson(mean)


def claims(random, table):
    rate = 0.3 * np.exp(1.5 * table.a)
    return 200 * rate, random.gamma(2.0 * random.poisson(rate * table.years), 100)


def rare_claims(random, table):
    rate = 0.02 * np.exp(2 * table.a)
    return 200 * rate, random.gamma(2.0 * random.poisson(rate), 100)


def balances(random, table):
    return table.a, random.normal(table.a * table.years, table.years**0.5)


def symmetric(random, table):
    return 10 + table.a, random.normal(10 + table.a, 0.5)


def flipping_skew(random, table):
    return table.a, table.a + np.sign(table.b) * (random.exponential(size=len(table)) - 1)


def drawn(problem, n_rows, seed):
    """Return a table, and each row's true mean for an exposure of one."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(-1, 1, (n_rows, 2)), columns=["a", "b"])
    if problem in (claims, balances):
        table["years"] = random.lognormal(0, 1, n_rows)
    rate, y = problem(random, table)
    return table.assign(y=np.asarray(y, float)), rate.to_numpy()[:, None]


@torch.no_grad()
def calibrated(table, rates, targets=("y",), levels=LEVELS):
    roles = Roles(("a", "b"), targets, exposure="years" if "years" in table else None)
    data, control = prepare(table, roles, SQUARED), Control(DEVICE, effort="fast")
    transform = ScaledColumns().fit(Features(data.encoder, data.rows.to(DEVICE)))
    validation = SimpleNamespace(
        scores=data.target.outputs(rates.copy()),
        known=np.ones(len(table), bool),
        tested=np.arange(len(table)) % 5 == 0,
        trials=[SimpleNamespace(leading_transform=transform)],
    )
    setting = Setting(data.encoder, data.target, SQUARED, Options(), Scaling(len(table), 2, 2))
    bands = for_serving(fit_bands(data, validation, 0.95, control))
    return data, bands, fit_quantiles(data, setting, validation, levels, control)


@dataclass
class Answers:
    fresh: pd.DataFrame
    given: tuple
    bands: Bands
    fitted: FittedQuantiles

    def __post_init__(self):
        self.truth, self.values = self.fresh[["y"]].to_numpy(), self.given[1].numpy()
        self.lower, self.upper = (end.numpy() for end in self.bands.ends(*self.given))
        self.inside = (self.lower <= self.truth) & (self.truth <= self.upper)
        self.quantiles = for_serving(self.fitted.quantiles)(*self.given)[:, 0].numpy()

    def by_fifth(self, marks):
        """Average within each fifth of the values, and of any exposures."""
        orders = [self.values[:, 0], *([self.fresh.years] if "years" in self.fresh else [])]
        fifths = [fifth for by in orders for fifth in np.array_split(np.argsort(by), 5)]
        return np.array([marks[fifth].mean(0) for fifth in fifths])


@pytest.fixture(scope="module")
def answers():
    def answer(problem):
        data, bands, fitted = calibrated(*drawn(problem, N_ROWS, 0))
        fresh, rates = drawn(problem, N_FRESH, 1)
        exposure = torch.tensor(fresh[["years"]].to_numpy()) if "years" in fresh else None
        values = torch.tensor(rates) * (1 if exposure is None else exposure)
        rows = data.encoder.encode(fresh).matrix.double()
        return Answers(fresh, (rows, values, exposure, data.target), bands, fitted)

    return {problem: answer(problem) for problem in (*ALIKE_IN_SHAPE, flipping_skew)}


AMOUNTS = (prices, counts, claims, rare_claims)
ALIKE_IN_SHAPE = (*AMOUNTS, balances, symmetric)


@pytest.mark.parametrize("problem", ALIKE_IN_SHAPE)
def test_intervals_hold_the_value_and_cover_all_along_the_range(answers, problem):
    given = answers[problem]
    assert (given.lower <= given.values).all() and (given.values <= given.upper).all()
    assert 0.935 <= given.inside.mean() <= 0.985
    assert given.by_fifth(given.inside).min() >= 0.91


@pytest.mark.parametrize("problem", AMOUNTS)
def test_no_end_or_quantile_of_an_amount_is_negative(answers, problem):
    assert answers[problem].lower.min() >= 0 and answers[problem].quantiles.min() >= 0


def test_intervals_of_skewed_prices_are_the_true_ones_at_both_ends(answers):
    given = answers[prices]
    for end, true in ((given.lower, -0.98), (given.upper, 0.98)):
        ratios = given.by_fifth(end / given.values) / np.exp(true - 0.125)
        np.testing.assert_allclose(ratios, 1, atol=0.15)


def test_intervals_of_normal_errors_are_no_wider_than_they_need_be(answers):
    assert (answers[symmetric].upper - answers[symmetric].lower).mean() < 1.05 * 1.96


@pytest.mark.parametrize("problem", ALIKE_IN_SHAPE)
def test_quantiles_are_calibrated_all_along_the_range(answers, problem):
    given = answers[problem]
    below, up_to = given.truth < given.quantiles, given.truth <= given.quantiles
    assert max(*(below.mean(0) - LEVELS), *(LEVELS - up_to.mean(0))) < 0.025
    assert np.maximum(given.by_fifth(below) - LEVELS, LEVELS - given.by_fifth(up_to)).max() < 0.07


def test_quantiles_follow_a_skew_that_changes_with_the_row(answers):
    given = answers[flipping_skew]
    for side in (given.fresh.b < -0.2, given.fresh.b > 0.2):
        np.testing.assert_allclose(
            (given.truth <= given.quantiles)[side].mean(0), LEVELS, atol=0.07
        )


def test_quantiles_of_counts_are_whole_and_those_in_a_pile_of_zeros_are_zero(answers):
    assert (answers[counts].quantiles % 1 == 0).all()
    assert (answers[rare_claims].quantiles[:, :3] == 0).mean() > 0.99


def test_the_reported_figures_are_those_on_new_rows(answers):
    given = answers[symmetric]
    pair = (torch.from_numpy(given.quantiles), torch.tensor(given.truth))
    losses = Pinball(torch.tensor(LEVELS)).by_output(*pair).mean(0)
    shares = (given.truth <= given.quantiles).mean(0)
    inside = [
        interval.lower <= true <= interval.upper
        for figures, *truths in zip(given.fitted.metrics, shares, losses, strict=True)
        for interval, true in zip(
            (figures.share_at_or_below, figures.pinball_loss), truths, strict=True
        )
    ]
    assert sum(inside) >= len(inside) - 1 and not given.fitted.warnings


def test_no_exposure_gives_no_amount(answers):
    given = answers[claims]
    rows, values, exposure, target = given.given
    nothing = (rows, 0 * values, 0 * exposure, target)
    for part in (*given.bands.ends(*nothing), for_serving(given.fitted.quantiles)(*nothing)):
        assert (part == 0).all()


def test_a_level_beyond_the_rows_is_named():
    fitted = calibrated(*drawn(symmetric, 60, 0), levels=[0.999, 0.5, 0.5])[2]
    (notice,) = fitted.warnings
    assert fitted.quantiles.levels == (0.5, 0.999) and notice.code == "extreme_quantile"
    assert "at 0.999 need 999 independent rows, and there are 60" in notice.message


def test_the_graph_gives_the_same_ordered_quantiles_inside_the_same_intervals_far_off_the_data():
    table, rates = drawn(claims, 600, 0)
    table["z"] = np.random.default_rng(0).poisson(table.years * np.exp(table.b)).astype(float)
    rates, levels = np.c_[rates, np.exp(table.b)], [0.01, 0.05, 0.49, 0.5, 0.51, 0.95]
    data, bands, fitted = calibrated(table, rates, ("y", "z"), levels)
    quantiles = for_serving(unpack(Quantiles, *pack(fitted.quantiles)))
    rows, exposure = (
        data.rows.double() * torch.logspace(0, 3, 600)[:, None],
        torch.tensor(table[["years"]].to_numpy()),
    )
    exposure[0] = 0
    given = (rows, torch.tensor(rates) * exposure, exposure, data.target)
    expected = quantiles(*given)
    lower, upper = quantiles.enclosed(*bands.ends(*given), expected, 0.95)
    assert (expected.diff() >= 0).all()
    assert (lower <= expected[..., 1]).all() and (expected[..., -1] <= upper).all()

    def written(cells):
        inputs = (cells.span(0, 2), cells.span(2, 4), cells.span(4, 5), data.target)
        flat = quantiles.onnx(*inputs)
        return joined([flat, *quantiles.enclosed_onnx(*bands.onnx(*inputs), flat, 0.95)])

    exported = computed(written, torch.cat(given[:3], 1), 16)
    np.testing.assert_allclose(
        exported, torch.cat([expected.flatten(1), lower, upper], 1), atol=1e-8
    )


def bounds(n_groups, n_rows_each, shared):
    """Return many bounds on standard normal errors, with this share of their variance by group."""
    random, groups = np.random.default_rng(0), np.arange(n_groups).repeat(n_rows_each)
    errors = shared**0.5 * random.normal(size=(200, n_groups))[:, groups]
    errors += (1 - shared) ** 0.5 * random.normal(size=errors.shape)
    ones = np.ones(len(groups))
    return np.array([conformal_bound(np.abs(drawn), ones, groups, 0.95) for drawn in errors])


@pytest.mark.parametrize("n_scans", [2, 10])
def test_a_bound_from_replicates_nearly_always_covers_nine_tenths_of_new_samples(n_scans):
    found = bounds(110, n_scans, shared=0.999)
    assert (found >= 1.645).mean() >= 0.99 and found.mean() < 2.4


def test_a_bound_from_very_few_samples_still_covers():
    cover = torch.erf(torch.tensor(bounds(8, 5, shared=0.999)) / 2**0.5)
    assert cover.mean() >= 0.94


def test_a_few_large_groups_that_share_no_error_count_by_their_rows():
    assert bounds(8, 100, shared=0.0).mean() == pytest.approx(1.96, abs=0.05)


def test_a_bound_covers_by_weight():
    scores, heavy = np.arange(1.0, 2001), np.arange(2000) >= 1000
    bound = conformal_bound(scores, np.where(heavy, 9.0, 1.0), np.arange(2000), 0.9)
    assert bound == pytest.approx(1889, abs=3)
