import numpy as np
import pytest

from lowfold.drift.histograms import count_bins, fit_histograms, sort_cells


def binned(*columns, inflation=1.0):
    ordered = sort_cells(np.column_stack(columns))
    return ordered, fit_histograms(ordered, np.full(len(columns), inflation))


def test_the_bins_keep_the_mean_and_nearly_all_the_variance():
    random = np.random.default_rng(0)
    columns = random.normal(size=3000), random.random(3000), random.gamma(3, 0.5, 3000)
    _, bins = binned(*columns)
    variances = (bins.shares * bins.means**2).sum(1).numpy() - bins.mean**2
    assert bins.mean == pytest.approx(np.mean(columns, 1), abs=1e-4)
    assert variances == pytest.approx(np.var(columns, 1), rel=0.025)


def test_a_column_of_few_values_gives_those_values_however_uneven():
    counts = [900, 6, 7, 80, 7]
    _, bins = binned(np.repeat([0.0, 0.25, 0.5, 1.0, 1.5], counts))
    assert bins.means[0, :6].tolist() == [0, 0.25, 0.5, 1, 1.5, 0]
    assert bins.shares[0, :6] * 1000 == pytest.approx([*counts, 0])


@pytest.mark.parametrize("tie", [0.0, 0.5, 1.0])
def test_a_common_value_among_others_gets_a_bin_nearly_to_itself(tie):
    _, bins = binned(np.r_[np.full(700, tie), np.random.default_rng(0).random(300)])
    assert 0.7 <= bins.shares.max() < 0.71


def test_empty_cells_are_in_no_bin():
    cells = np.where(np.arange(200) % 2, np.nan, np.arange(200) / 200)
    ordered, bins = binned(cells, np.full(200, np.nan))
    assert count_bins(ordered, bins.cuts).sum(1).tolist() == [100, 0]
    assert bins.mean == pytest.approx([np.nanmean(cells), 0])
