import numpy as np
import pytest

from lowfold.risk_curve import RiskPoint, fit_risk_curve

SIZES = np.array([125, 250, 500, 1000, 2000])


def curve(risks, noise):
    points = [RiskPoint(int(n), risk, None, None) for n, risk in zip(SIZES, risks, strict=True)]
    return fit_risk_curve(points, np.eye(len(SIZES)) * noise**2, 0.5, 2000, 0.95)


def law(n):
    return 0.01 + 5 * n**-0.8


def test_exact_points_leave_their_law_inside_the_intervals():
    fitted = curve(law(SIZES), 0.002)
    assert fitted.exponent.lower <= 0.8 <= fitted.exponent.upper < 1.5
    assert fitted.floor.lower <= 0.01 <= fitted.floor.upper < law(2000)
    assert [point.n for point in fitted.forecast] == [4000, 8000, 20000]
    assert fitted.forecast[1].risk == pytest.approx(law(8000), rel=0.15)


def test_intervals_cover_the_exponent_and_the_forecast():
    random = np.random.default_rng(0)
    curves = [curve(law(SIZES) * np.exp(random.normal(0, 0.06, 5)), 0.06) for _ in range(60)]
    assert (
        np.mean([fitted.exponent.lower <= 0.8 <= fitted.exponent.upper for fitted in curves]) >= 0.9
    )
    ahead = [fitted.forecast[1] for fitted in curves]
    assert np.mean([point.lower <= law(8000) <= point.upper for point in ahead]) >= 0.9


def test_flat_points_do_not_determine_an_exponent():
    fitted = curve(np.ones(5), 0.05)
    assert fitted.exponent.lower < 0.1 and fitted.exponent.upper > 0.8
    assert fitted.forecast[-1].risk == pytest.approx(1, abs=0.1)


def test_a_curve_that_keeps_steepening_stays_inside_the_forecast():
    def steepening(n):
        return np.exp(-((n / 125) ** 0.5))

    ahead = curve(steepening(SIZES), 0.05).forecast[1]
    assert ahead.lower <= steepening(ahead.n) <= ahead.upper


def test_a_power_law_keeps_a_narrow_forecast():
    ahead = curve(law(SIZES), 0.002).forecast[1]
    assert ahead.upper / ahead.lower < 5
