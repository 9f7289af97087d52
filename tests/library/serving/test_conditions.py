from datetime import date, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from app.tasks.distribution.conditions import ColumnCondition, parse_conditions
from lowfold.card import ModelCard, ModelColumn
from lowfold.client.fields import read_where
from lowfold.distribution.identifiers.made_up import Identifiers
from lowfold.serving.conditions import read_conditions

TIMES = ["01-30 23:59", "01-31 00:00", "01-31 12:00", "01-31 23:59", "02-01 00:00", "04-01 00:00"]
CELLS = pd.Series([*(f"2024-{time}" for time in TIMES), None], dtype="datetime64[us]")
MODEL = SimpleNamespace(types={"at": "datetime"}, clocks=(), identifiers=Identifiers())
CARD = ModelCard("distribution", [], [ModelColumn("at", "datetime")], generates=True)


def as_the_service_gets(where):
    sent = TypeAdapter(dict[str, ColumnCondition]).validate_python(read_where(where))
    return parse_conditions(CARD, sent)


def met(where):
    return np.flatnonzero(read_conditions(MODEL, where)["at"].met(CELLS)).tolist()


@pytest.mark.parametrize("route", [dict, as_the_service_gets])
@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"max": "2024-01-31"}, [0, 1, 2, 3]),
        ({"min": date(2024, 1, 31), "max": date(2024, 1, 31)}, [1, 2, 3]),
        ({"max": np.datetime64("2024-01-31")}, [0, 1, 2, 3]),
        ({"max": 20240131}, [0, 1, 2, 3]),
        ({"max": "2024-01"}, [0, 1, 2, 3]),
        ({"max": "2024-Q1"}, [0, 1, 2, 3, 4]),
        ({"max": "9999-12-31"}, [0, 1, 2, 3, 4, 5]),
        ({"max": "2024-01-31T00:00"}, [0, 1]),
        ({"max": datetime(2024, 1, 31)}, [0, 1]),
        ({"max": "2024-01-31T14:00+02:00"}, [0, 1, 2]),
        ({"min": "2024-02"}, [4, 5]),
        ("2024-01-31", [1, 2, 3]),
        (pd.Period("2024-02"), [4]),
        (["2024-01-30", "2024-01-31 12:00", "2024-04", None], [0, 2, 5, 6]),
        ([], []),
    ],
)
def test_a_date_without_a_time_means_the_whole_of_it(route, wanted, expected):
    assert met(route({"at": wanted})) == expected


@pytest.mark.parametrize("day", ["31/01/2024", "31 Jan 2024", "Jan 31, 24"])
def test_so_does_a_date_as_a_file_may_spell_it(day):
    assert met(as_the_service_gets({"at": {"max": day}})) == [0, 1, 2, 3]
