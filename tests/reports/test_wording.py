import pytest

from app.reports.wording import interval, number, percent, visible
from lowfold.intervals import Interval


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ((52_345.6, 48_123.4, 57_399.9), "52,300 (48,100 to 57,400)"),
        ((0.9999871, 0.9999802, 0.9999913), "0.999987 (0.999980 to 0.999991)"),
        ((2.04, 0.0031, 4.08), "2.0 (0.003 to 4.1)"),
        ((3.21e-9, 2.5e-9, 4.4e-9), "3.2e-09 (2.5e-09 to 4.4e-09)"),
        ((1e-17, -0.25, 0.25), "0 (-0.25 to 0.25)"),
        ((5.0, 5.0 - 1e-15, 5.0 + 1e-15), "5 (5 to 5)"),
        ((0.0, 0.0, 0.0), "0 (0 to 0)"),
        ((1.23456, None, None), "1.23 (no interval)"),
    ],
)
def test_an_interval_is_rounded_by_its_width_and_keeps_its_sign(ends, text):
    assert interval(Interval(*ends)) == text


def test_rounding_never_claims_all_or_none():
    shares = [0, 0.0004, 0.004, 0.5, 0.996, 0.9996, 1]
    texts = ["0%", "under 0.1%", "0.4%", "50%", "99.6%", "over 99.9%", "100%"]
    assert list(map(percent, shares)) == texts
    assert interval(Interval(0.9996, 0.9, 1.0), share=True).startswith("99.96%")
    assert interval(Interval(1 - 1e-15, 0.988, 1.0), share=True) == "100% (98.8% to 100%)"


def test_a_number_keeps_three_digits():
    assert list(map(number, [1200.0, -0.012345, 99.96, 1e100])) == [
        "1,200",
        "-0.0123",
        "100",
        "1e+100",
    ]


def test_labels_are_written_as_json_writes_them():
    assert list(map(visible, [True, 2, "a\nb\x00", "é 語"])) == ["true", "2", r"a\nb\u0000", "é 語"]
