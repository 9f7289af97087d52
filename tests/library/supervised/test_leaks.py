import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from benchmarks.leaks import HONEST, LEAKS, Table, is_right
from lowfold.supervised.dataset import Roles
from lowfold.supervised.leaks.find import Leak, find_leaks, leak_notice
from lowfold.supervised.preparation import prepare
from tests.library.tables import LOG_LOSS, SQUARED


def reasons(columns, targets=("y",), **roles):
    frame = pd.DataFrame(columns)
    features = tuple(name for name in frame if name not in (*targets, *roles.values()))
    loss = SQUARED if frame[targets[0]].dtype.kind == "f" else LOG_LOSS
    data = prepare(frame, Roles(features, targets, **roles), loss)
    return {leak.column: leak.reason for leak in find_leaks(frame, data)}


@pytest.mark.parametrize("name", LEAKS)
def test_the_leaks_are_named_and_no_other_column(name):
    assert is_right(LEAKS[name], 400, seed=0)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_column_is_not_blamed(name):
    assert is_right(HONEST[name], 400, seed=0)


@pytest.mark.parametrize("n_species", [2, 3])
@pytest.mark.parametrize("per_centimetre", [1, 10])
def test_a_petal_is_no_leak(n_species, per_centimetre):
    iris = load_iris(as_frame=True)
    frame = (iris.data * per_centimetre).round(1).assign(y=iris.target)
    assert reasons(frame[frame.y < n_species]) == {}


def test_columns_that_are_empty_together_are_each_named_with_their_class():
    t = Table(200, 0)
    columns = t.churn(a=t.a, closed=t.days.where(t.left), refund=np.where(t.left, t.price, np.nan))
    assert reasons(columns) == dict.fromkeys(
        ["closed", "refund"], 'is filled only where "y" is "left"'
    )


def test_rows_without_a_label_do_not_shift_the_cells():
    t = Table(200, 0)
    assert set(reasons({"y": np.where(t.some(0.3), None, t.label), "a": t.a, "was": t.label})) == {
        "was"
    }


def test_a_leak_of_a_very_rare_class_is_found_in_a_long_table():
    t = Table(60_000, 0)
    rare = np.arange(t.n) % 5000 == 0
    columns = {"y": rare, "a": t.a, "refund": rare * t.price, "abroad": rare | t.some(0.01)}
    assert set(reasons(columns)) == {"refund"}


def test_a_copy_is_found_among_thousands_of_columns():
    t = Table(80, 0)
    frame = pd.DataFrame(t.random.normal(size=(80, 2000))).add_prefix("x")
    assert reasons(frame.assign(again=t.y, y=t.y)) == {"again": 'is a copy of "y"'}


def test_a_copy_beside_a_spectrum_is_found():
    t = Table(200, 0)
    curves = np.outer(t.y + t.noise(3), np.linspace(1, 2, 40)) + t.random.normal(size=(200, 40))
    assert set(reasons(pd.DataFrame(curves).add_prefix("nm").assign(lab=2 * t.y, y=t.y))) == {"lab"}


def test_replicates_count_as_one_row_against_chance():
    sample = np.repeat(np.arange(12), 20)
    columns = {"y": sample < 2, "batch": sample < 2, "a": Table(240, 0).a}
    assert set(reasons(columns)) == {"batch"}
    assert reasons(columns | {"sample": sample}, group="sample") == {}


def test_the_reason_names_the_target_that_is_copied():
    t = Table(100, 0)
    columns = {"y": t.y, "z": t.price, "a": t.a, "cents": 100 * t.price}
    assert reasons(columns, ("y", "z")) == {"cents": 'is "z" on another scale'}


def test_a_duration_is_given_away_by_its_two_dates():
    t = Table(300, 0)
    nights = t.random.poisson(np.exp(2 + 0.5 * t.a))
    start = t.random.permutation(t.days)
    end = start + pd.to_timedelta(nights, "D")
    assert "end" in reasons({"y": 1.0 * nights, "a": t.a, "start": start, "end": end})


def test_the_warning_names_every_leak_before_the_figure_without_them():
    leaks = [Leak(f"c{i}", 'is a copy of "y"') for i in range(9)]
    notice = leak_notice(leaks, "Without them, R² is 0.4.")
    named, _ = notice.message.split("Without them, R² is 0.4.")
    assert notice.code == "suspected_leak"
    assert named.startswith('Column "c0" is a copy of "y".')
    assert all(f'"c{i}"' in named for i in range(9))
