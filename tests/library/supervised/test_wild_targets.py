import numpy as np
import pytest
import torch

from benchmarks.wild_targets import CLEAN, SLIPS, Slip, trial
from lowfold.supervised.wild_targets.find import find_wild_targets, wild_target_notices


def table(n_rows=300):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(n_rows, 4))
    return inputs, 80 + 9 * inputs[:, 0] + inputs[:, 1] ** 2 + random.normal(size=n_rows)


def wild_rows(inputs, values, groups=None):
    groups = np.arange(len(values)) if groups is None else groups
    wild = find_wild_targets(torch.from_numpy(inputs).float(), values[:, None], groups)
    return np.flatnonzero(wild).tolist()


@pytest.mark.parametrize("name", [name for name in SLIPS if "unexplained" not in name])
def test_a_slip_is_found_and_no_other_cell_is_taken(name):
    missed, alarmed = np.mean([trial(SLIPS[name], 800, seed) for seed in range(4)], axis=0)
    assert missed <= 0.25
    assert alarmed == 0


@pytest.mark.parametrize("name", CLEAN)
def test_true_extremes_are_left_alone(name):
    assert not any(trial(Slip(CLEAN[name], 1), 800, seed)[1] for seed in range(4))


def test_slips_of_different_kinds_do_not_hide_each_other():
    inputs, values = table()
    values[:6] = 10 * values[0], 1000 * values[1], -values[2], values[3] / 100, 20240115, 1e300
    assert wild_rows(inputs, values) == list(range(6))


def test_a_slip_is_found_among_twenty_rows():
    inputs, values = table(20)
    values[7] *= 10
    assert wild_rows(inputs, values) == [7]


def test_a_slip_is_found_among_far_more_columns_than_rows():
    inputs, values = table(60)
    values[7] *= 100
    assert wild_rows(
        np.hstack([inputs, np.random.default_rng(1).normal(size=(60, 3000))]), values
    ) == [7]


def test_every_slip_is_found_in_a_table_longer_than_the_sample_that_is_fitted():
    inputs, values = table(30_000)
    values[::100] *= 10
    assert wild_rows(inputs, values) == list(range(0, 30_000, 100))


@pytest.mark.parametrize("grouped", [True, False])
def test_one_slip_on_all_of_a_samples_replicates_is_found(grouped):
    inputs, values = table(80)
    values[2] *= 10
    samples = np.repeat(np.arange(80), 3)
    assert wild_rows(inputs[samples], values[samples], samples if grouped else None) == [6, 7, 8]


def test_each_of_several_targets_is_judged_on_the_cells_that_it_has():
    inputs, values = table()
    truth = np.column_stack([values, -values, np.where(np.arange(300) < 60, values, np.nan)])
    truth[[3, 4, 5], [0, 1, 2]] *= 100
    wild = find_wild_targets(torch.from_numpy(inputs).float(), truth, np.arange(300))
    assert np.argwhere(wild).tolist() == [[3, 0], [4, 1], [5, 2]]


def test_a_zero_is_no_slip():
    inputs, values = table()
    values[3] = 0
    assert wild_rows(inputs, values) == []


def test_a_key_struck_twice_in_a_rating_is_a_slip():
    ratings = np.random.default_rng(0).integers(1, 6, 300).astype(float)
    ratings[9] = 44
    assert wild_rows(table()[0], ratings) == [9]


def test_a_rare_price_on_a_price_list_is_no_slip():
    prices = np.repeat([9.5, 19.5, 195], [180, 115, 5])
    assert wild_rows(table()[0], np.random.default_rng(0).permutation(prices)) == []


def test_the_warning_names_values_and_the_rows_of_the_users_table():
    truth = np.array([[1.0, 2.0], [5551234567, 3.0], [-4.25, 4.0]])
    (notice,) = wild_target_notices(["cost", "days"], truth, abs(truth) > 4, np.array([0, 41, 50]))
    assert notice.code == "wild_target"
    assert notice.message.startswith('Target "cost" has 5551234567 in row 42 and -4.25 in row 51,')


def test_the_warning_counts_the_rows_that_it_does_not_name():
    truth = np.full((25, 1), 7.0)
    (notice,) = wild_target_notices(["y"], truth, truth > 0, np.arange(25))
    assert "7 in row 10 and 15 more such values" in notice.message
