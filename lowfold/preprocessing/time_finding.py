"""Finds the dates that say when a row was made, and the columns that advance with them."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.preprocessing.repeated_times import RepeatedTime, centred_products, find_repeats
from lowfold.preprocessing.running_times import RunningTimes

FOLLOWING, STANDARD_ERRORS = 0.5, 3.0
"""A date follows another if it surely advances with it, and by more than this share of the time.
One that does not, such as a product's launch, may stand for a kind of row and must stay put."""
SLIPS = 0.01
"""The share of cells at each end of a column that may be mistyped without swaying a mean."""
LATEST = (0.85, 0.995)
"""The quantiles between which a date's end is looked at. Nearer the top, slips would count."""
EMPTY_COST = 5.0
"""An empty leader moves no follower, so a tenth of empty cells counts as a 50% thinner end."""
FEWEST_DAYS = 12
"""A date with fewer values, such as a year's first day, is among the last to lead."""
MOST_LEADERS = 8
"""Each costs a pass over every column, and a test of whether the target moves with it."""
BIRTH = re.compile(r"birth|(?<![a-z])(dob|born|bday)(?![a-z])|geburt|naissance|nacimiento", re.I)


def find_running_times(
    cells: Floats, dates: Mapping[str, int], greatest: Tensor
) -> RunningTimes | None:
    """`dates` are places among the number columns. Shapes: (rows, number columns), (those,)."""
    positions = np.array([*dates.values()])
    days = pd.DataFrame(cells[:, positions], columns=list(dates))
    tamed = without_slips(days).to_numpy()
    led_by = _leaders(tamed, _likeliest_leaders(days)[:MOST_LEADERS])
    leader_of: dict[int, int] = {}
    repeats: dict[int, RepeatedTime] = {}
    for i in (leading := np.unique(led_by[led_by >= 0])):
        if not any(_long_before(tamed[:, i], tamed[:, other]) for other in leading):
            leader_of |= dict.fromkeys(positions[led_by == i].tolist(), leader := int(positions[i]))
            found = find_repeats(cells[tamed[:, i] == cells[:, leader]], leader)
            repeats |= {repeat.column: repeat for repeat in found if repeat.column not in positions}
    if not leader_of:
        return None
    leaders = [*leader_of.values()]
    return RunningTimes((*leader_of,), (*leaders,), greatest[leaders], (*repeats.values(),))


def without_slips(days: pd.DataFrame) -> pd.DataFrame:
    """Draw in each column's few farthest cells."""
    low = days.quantile(SLIPS, interpolation="higher")
    return days.clip(low, days.quantile(1 - SLIPS, interpolation="lower"), axis=1)


def _likeliest_leaders(days: pd.DataFrame) -> Integers:
    """The date on which rows were made ends sharply, and one that is counted from it thins out."""
    empty, n_days = days.isna().mean().to_numpy(), days.round().nunique().to_numpy()
    ends = days.quantile(np.linspace(*LATEST, 16)).to_numpy()
    order = np.lexsort(((ends[-1] - ends).mean(0) * (1 + EMPTY_COST * empty), n_days < FEWEST_DAYS))
    is_birth = np.array([bool(BIRTH.search(name)) for name in days.columns])
    may_lead = (empty < 0.5) & (days.nunique().to_numpy() > 1) & ~is_birth
    return np.asarray(order[may_lead[order]])


def _leaders(days: Floats, candidates: Integers) -> Integers:
    """Return each date's leader, or -1."""
    led_by = np.full(days.shape[1], -1)
    for i in candidates:
        if led_by[i] < 0:
            led_by[(led_by < 0) & _follow(days, days[:, i])] = led_by[i] = i
    return led_by


def _follow(days: Floats, leader: Floats) -> Flags:
    counts, xx, xy, yy = centred_products(days, leader)
    return np.asarray((xy > FOLLOWING * xx) & (counts * xy**2 > STANDARD_ERRORS**2 * xx * yy))


def _long_before(days: Floats, others: Floats) -> bool:
    """Such a date describes the row, as the year of a house does beside the day of its sale."""
    spread, others_spread = (np.ptp(np.nanquantile(d, [0.1, 0.9])) for d in (days, others))
    return bool(spread > 2 * others_spread > 0 and np.mean(days > others) < 0.02)
