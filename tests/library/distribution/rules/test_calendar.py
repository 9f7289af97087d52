import numpy as np
import pandas as pd
import pytest

from benchmarks.ruled_tables import random_dates
from lowfold.distribution.rules.cells import read_cells
from lowfold.distribution.rules.date_parts import date_part
from lowfold.distribution.rules.eager import EagerGraph
from tests.library.distribution.rules.completing import completed

TIMES = pd.Series(pd.date_range("1599-12-20", "2401-03-05", freq="211h", unit="us"))


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("hour", TIMES.dt.hour),
        ("weekday", TIMES.dt.day_of_week),
        ("month", TIMES.dt.month),
        ("year", TIMES.dt.year),
        ("day of the month", TIMES.dt.day),
        ("day of the year", TIMES.dt.day_of_year),
        ("ISO week", TIMES.dt.isocalendar().week),
    ],
)
def test_parts_are_those_of_the_gregorian_calendar(part, expected):
    graph, days = EagerGraph(), read_cells(TIMES.to_frame("t"), ["t"])["t"]
    assert (graph.array(date_part(graph.value(days), part)) == expected).all()


def test_a_dates_year_may_be_a_term_of_a_sum():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"sold": random_dates(random, 80), "built": random.integers(1900, 2020, 80)}
    )
    frame = frame.assign(year=frame.sold.dt.year, age=frame.sold.dt.year - frame.built)
    texts, rows = completed(frame)
    assert '"year" is the year of "sold".' in texts and len(rows) > 70
    assert (rows.year == rows.sold.dt.year).all() and (rows.age == rows.year - rows.built).all()


def test_a_part_that_a_category_also_determines_agrees_with_both():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"sent": random_dates(random, 400)})
    frame["year"] = frame.sent.dt.year
    frame["campaign"] = frame.year.astype(str) + random.choice(list("abc"), 400)
    rows = completed(frame)[1]
    assert len(rows) > 100 and (rows.year == rows.sent.dt.year).all()
    assert (rows.campaign.str[:4].astype(int) == rows.year).all()
