import numpy as np

from lowfold.distribution.margins import fit_margin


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
