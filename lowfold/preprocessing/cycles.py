"""The periods that a column of dates or of times of day goes round."""

import numpy as np

from lowfold.arrays import Floats
from lowfold.preprocessing.clocks import DAY_HOURS

CYCLE_DAYS = YEAR, WEEK, DAY = (365.2425, 7.0, 1.0)
SHORTEST_MONTH = 28


def is_monthly(days: Floats) -> bool:
    """Whether these different dates, in order, are all a month or more apart."""
    return bool(len(days) > 1 and np.diff(days).min() >= SHORTEST_MONTH)


def date_periods(days: Floats) -> list[float]:
    """Return the periods, in days, that the dates go all the way round at three phases or more."""
    days = np.unique(days[np.isfinite(days)])
    # The weekday on which a month starts says nothing.
    return [
        period
        for period in ((YEAR,) if is_monthly(days) else CYCLE_DAYS)
        if np.ptp(days) >= period and len(np.unique((days / period % 1 * 48).round() % 48)) >= 3
    ]


def clock_periods(hours: Floats) -> list[float]:
    """Return the day, in hours, unless the times keep to so short a stretch that none wraps."""
    hours = hours[np.isfinite(hours)]
    return [DAY_HOURS] if len(hours) and np.ptp(hours) >= DAY_HOURS / 2 else []
