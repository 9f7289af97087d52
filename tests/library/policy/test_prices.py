import numpy as np
import pytest

from benchmarks.policy_limits import best_value
from lowfold.errors import InvalidInput
from lowfold.policy.limits.constraints import Limits
from lowfold.policy.limits.prices import price_actions

DITHER = 1e-3


def limited(caps, costs=(0, 0, 0), budget=None):
    return Limits(("a", "b", "c"), np.array(caps, float), np.array(costs, float), budget)


def logits_of(n_rows, spread=1.0):
    random = np.random.default_rng(0)
    noise = spread * random.normal(size=(n_rows, 3)) + DITHER * random.uniform(size=(n_rows, 3))
    return noise + np.array([2, 1, 0])


def choices(logits, limits, hashes=None):
    hashes = np.arange(len(logits)) if hashes is None else hashes
    pricing = price_actions(logits[hashes], hashes, limits, DITHER)
    return (logits[hashes] + pricing.offsets).argmax(1), pricing


@pytest.mark.parametrize("spread", [1, 0], ids=["rows differ", "all gain alike"])
@pytest.mark.parametrize(
    "limits",
    [
        limited([0.1, 0.1, 1]),
        limited([0.5, 0.3, 0.2]),
        limited([0, 1, 1]),
        limited([1, 1, 1], [3, 1, 0], 0.4),
        limited([0.05, 1, 0.6], [3, 1, 0], 0.5),
        limited([1, 1, 1], [3e9, 1e9, -1e9], -1e9),
    ],
)
def test_the_rule_is_the_best_one_within_the_limits(limits, spread):
    logits = logits_of(2000, spread)
    chosen, pricing = choices(logits, limits)
    best = best_value(logits, limits)
    assert limits.allow(limits.shares(chosen))
    assert logits[np.arange(2000), chosen].mean() == pytest.approx(best, abs=2 / 2000)
    assert (logits - pricing.prices).max(1).mean() + pricing.allowed == pytest.approx(best)


def test_no_row_is_left_so_near_a_tie_that_rounding_could_move_it():
    logits = logits_of(2000, spread=0)
    ordered = np.sort(logits + choices(logits, limited([0.1, 0.1, 1]))[1].offsets)
    assert (ordered[:, -1] - ordered[:, -2]).min() > 1e-10


@pytest.mark.parametrize("n_kinds", [5, 40, 700])
def test_caps_hold_where_rows_repeat(n_kinds):
    hashes, limits = np.random.default_rng(1).integers(n_kinds, size=2000), limited([0.1, 0.3, 1])
    chosen, pricing = choices(logits_of(n_kinds), limits, hashes)
    assert limits.allow(limits.shares(chosen))
    assert (pricing.unused > 0.05) == (n_kinds == 5)


def test_caps_that_add_up_to_one_are_met_to_within_a_few_rows():
    limits = limited([0.5, 0.25, 0.25])
    for hashes in (np.arange(4001), np.arange(4001) // 2):
        chosen, _ = choices(logits_of(4001), limits, hashes)
        assert limits.shares(chosen) == pytest.approx(limits.caps, abs=0.002)


def test_caps_that_equal_rows_cannot_meet_are_refused():
    with pytest.raises(InvalidInput, match="equal features"):
        choices(logits_of(2), limited([0.4, 0.4, 0.4]), np.arange(1000) % 2)


@pytest.mark.parametrize(
    ("closed", "limits", "told"),
    [
        ([1, 2], limited([0.2, 1, 1]), '`max_share` of "a" is 0.2, but on 30.0% of the rows'),
        ([2], limited([0.1, 0.1, 1]), '"a" and "b" leaves too little room for the 30.0%'),
        ([2], limited([1, 1, 1], [3, 1, 0], 0.2), "costs 0.3 a row"),
    ],
)
def test_limits_that_the_logs_support_defeats_are_named(closed, limits, told):
    logits = logits_of(1000)
    logits[:300, closed] = -np.inf
    with pytest.raises(InvalidInput) as raised:
        choices(logits, limits)
    assert told in raised.value.detail
