from typing import get_args

import numpy as np
import pandas as pd
import pytest
from typer import BadParameter

from app.cli.fit import TaskName
from app.cli.fitting import split_at_commas
from app.cli.use import conditions
from app.tasks.registry import TASKS
from lowfold import InvalidInput
from lowfold.client.fields import read_where
from lowfold.client.guessing import guess_task

COLUMNS = [
    {"name": "price, net", "type": "number", "n_distinct": 90, "n_missing": 0},
    {"name": "grade", "type": "integer", "n_distinct": 12, "n_missing": 0},
    {"name": "2024", "type": "integer", "n_distinct": 13, "n_missing": 0},
]


def spec_for(fields):
    spec = split_at_commas(fields, [column["name"] for column in COLUMNS])
    return spec | {"task": guess_task(spec, COLUMNS, 100).task}


def test_fit_offers_every_task_that_predict_does_not():
    assert {*get_args(TaskName), "prediction"} == set(TASKS)


@pytest.mark.parametrize(
    ("given", "task", "target"),
    [
        (["price, net"], "regression", "price, net"),
        (["grade"], "classification", "grade"),
        (2024, "regression", "2024"),
        (["grade,2024", "price, net"], "regression", ["grade", "2024", "price, net"]),
    ],
)
def test_the_task_follows_from_the_target(given, task, target):
    spec = spec_for({"target": given})
    assert (spec["task"], spec["target"]) == (task, target)


def test_a_target_that_is_declared_categorical_is_classified():
    spec = spec_for({"target": ["2024"], "categorical": ["grade,2024"]})
    assert spec["task"] == "classification"


@pytest.mark.parametrize(
    ("fields", "task"),
    [
        ({"target": "grade", "loss": "poisson"}, "regression"),
        ({"target": "grade", "exposure": "2024"}, "regression"),
        ({"target": "grade", "quantiles": [0.9]}, "regression"),
        ({"target": "price, net", "positive": 1}, "classification"),
        ({"target": "price, net", "error_costs": {}}, "classification"),
    ],
)
def test_a_field_that_only_one_task_has_settles_it(fields, task):
    assert spec_for(fields)["task"] == task


def test_whole_numbers_are_told_with_the_way_to_the_other_task():
    assert guess_task({"target": "grade"}, COLUMNS, 100).told("--task {}") == (
        'Chose --task classification, because "grade" holds 12 different whole numbers. If they '
        "are counts or amounts, use --task regression."
    )
    too_few_for_classes = guess_task({"target": "grade"}, COLUMNS, 20)
    assert (too_few_for_classes.task, too_few_for_classes.other) == ("regression", "classification")


def test_conditions_are_values_or_ranges():
    given = ["a=1", "a=null", "b=-1.5..", "c=2024-01-01..2024-06-30", 'd="x..y"', "e=NaN"]
    assert conditions(given) == {
        "a": [1, None],
        "b": {"min": -1.5},
        "c": {"min": "2024-01-01", "max": "2024-06-30"},
        "d": ["x..y"],
        "e": ["NaN"],
    }
    with pytest.raises(BadParameter, match="one range"):
        conditions(["a=1..2", "a=5"])


def test_a_condition_takes_pandas_empty_cells_and_dates_but_no_tuple():
    start = np.datetime64("2024-01-31", "ns")
    where = {0: pd.NA, "plan": pd.Categorical(["gold", None]), "day": {"min": start}}
    assert read_where(where) == {"0": None, "plan": ["gold", None], "day": {"min": str(start)}}
    with pytest.raises(InvalidInput, match="values or limits"):
        read_where({"age": (18, 65)})
