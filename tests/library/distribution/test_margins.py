import numpy as np

from lowfold.distribution.margins import fit_margin, is_scheduled


def test_a_value_that_one_person_repeats_is_no_knot():
    heights = np.random.default_rng(0).normal(170, 10, 200)
    persons = np.repeat(np.arange(200), 10)
    margin = fit_margin(heights[persons], persons)
    assert not margin.snaps and not np.isin(margin.values, heights).any()


def test_of_few_values_one_that_a_single_person_has_is_dropped():
    cells = np.r_[np.arange(100) % 5, 87.0, 87.0]
    margin = fit_margin(cells, np.r_[np.arange(100), 100, 100])
    assert margin.snaps and margin.values.tolist() == [0, 1, 2, 3, 4]


def test_no_cell_falls_between_a_code_and_the_real_values():
    random = np.random.default_rng(0)
    cells = np.r_[random.normal(20, 4, 900), np.full(100, -999.0)]
    outputs = random.normal(size=20_000)
    mapped = np.interp(outputs, *fit_margin(cells, np.arange(1000)).knots(outputs))
    assert ((mapped == -999) | (mapped > 0)).all()
    assert abs((mapped == -999).mean() - 0.1) < 0.002


def test_amounts_beside_a_spike_are_kept_though_each_is_one_persons():
    claims = np.random.default_rng(0).lognormal(5, 1, 50)
    margin = fit_margin(np.r_[np.zeros(950), claims], np.arange(1000))
    assert abs(margin.levels[margin.values == 0].max() - 0.95) < 0.005
    assert not np.isin(margin.values, claims).any()


def test_a_few_dates_far_apart_are_no_schedule():
    assert not is_scheduled(np.array([3.0, 160, 402, 777, 1310, 2000]))
    assert is_scheduled(
        np.array(["2020-03-31", "2020-06-30", "2020-09-30", "2020-12-31"], "M8[D]").astype(float)
    )


def test_a_margin_does_not_tell_how_far_out_a_lone_outlier_is():
    cells = np.random.default_rng(0).lognormal(size=100)
    near, far = (fit_margin(np.r_[cells, x, -x], np.arange(102)).values for x in (1e3, 1e7))
    assert np.array_equal(near, far) and cells.max() / 2 < near.max() < 2 * cells.max()
