"""Dates written as whole numbers, such as 20200131 and 202001, read as days since 1970."""

from collections.abc import Collection

import numpy as np

from lowfold.arrays import Floats

MONTH_DIGITS, DAY_DIGITS = 6, 8
FIRST_YEAR, LAST_YEAR = 1900, 2099
MONTH_STARTS = (
    np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 1}-02", dtype="datetime64[M]")
    .astype("datetime64[D]")
    .astype(np.float64)
)
"""The first day of each month of those years, and of the month after them."""
FEWEST_DATES = 13
"""More than a year's months. Fewer numbers may be dates by chance, and do as well as codes."""


def digit_days(values: Floats, digits: int) -> Floats:
    """Return each number's day, or its month's first, or NaN if it is no date of so many digits."""
    values = np.where(np.abs(values) < 10**digits, values, 0)
    months, day = np.divmod(values, 100) if digits == DAY_DIGITS else (values, 1)
    year, month = np.divmod(months, 100)
    is_date = (values % 1 == 0) & (year >= FIRST_YEAR) & (year <= LAST_YEAR)
    is_date &= (month >= 1) & (month <= 12) & (day >= 1)
    at = np.where(is_date, 12 * (year - FIRST_YEAR) + month - 1, 0).astype(np.int64)
    days = MONTH_STARTS[at] + day - 1
    return np.where(is_date & (days < MONTH_STARTS[at + 1]), days, np.nan)


def date_digits(cells: Floats, codes: Collection[float] = ()) -> int:
    """Return how many digits the dates have if every cell is one, or is among `codes`, else 0."""
    values = np.setdiff1d(cells[~np.isnan(cells)], list(codes))
    if len(values) < FEWEST_DATES:
        return 0
    # Numbers that count up within one month may as well be ids.
    if np.isfinite(digit_days(values, DAY_DIGITS)).all() and np.ptp(values // 100):
        return DAY_DIGITS
    # Quarters, and postcodes or serial numbers that follow a year, seldom get past 06.
    if np.isfinite(digit_days(values, MONTH_DIGITS)).all() and (values % 100 > 6).mean() >= 1 / 3:
        return MONTH_DIGITS
    return 0
