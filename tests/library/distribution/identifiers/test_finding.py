import numpy as np
import pandas as pd
import pytest

from lowfold.distribution.identifiers.find import find_identifiers
from tests.library.distribution.identifiers.columns import identifying, ordinary, visits
from tests.library.tables import codes

KINDS = identifying(300)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rows", [None, 1500])
def test_an_identifier_is_found_whatever_its_column_is_called(kind, n_rows):
    table = pd.DataFrame({"c1": KINDS[kind][0]})
    table = visits(table, n_rows)[0] if n_rows else table.assign(x=np.linspace(0, 1, 300) ** 2)
    found = find_identifiers(table)
    assert found.identifiers.names == ("c1",) and "c1" not in found.ordinary
    if n_rows:
        known = table.c1.notna()
        spread = pd.Series(found.persons)[known].groupby(table.c1[known]).nunique()
        assert "grouped" in codes(found.notices) and (spread == 1).mean() > 0.95


@pytest.mark.parametrize("n_rows", [60, 3000])
@pytest.mark.parametrize("named", [True, False])
def test_ordinary_columns_are_left_alone(n_rows, named):
    table = ordinary(n_rows)
    found = find_identifiers(table if named else table.set_axis(list("abcdefghijklmno"), axis=1))
    assert not found.notices and len(found.ordinary) == 15 and found.persons.max() == n_rows - 1


@pytest.mark.parametrize(
    ("name", "identifies"),
    [
        *[(name, True) for name in ("patient_no", "CustomerID", "Kundennummer", "acct #", "MRN")],
        *[(name, True) for name in ("numéro client", "id_paciente", "device_id")],
        *[(name, False) for name in ("account_balance", "store_id", "phone_price", "patient_age")],
        *[(name, False) for name in ("number_of_children", "customers", "zip_code", "mobile")],
    ],
)
def test_a_name_settles_short_numbers(name, identifies):
    random = np.random.default_rng(0)
    cells = random.choice(random.integers(1000, 9999, 200), 800)
    table = pd.DataFrame({name: cells, "x": random.normal(size=800)})
    assert bool(find_identifiers(table).identifiers.names) == identifies


def test_towns_named_after_saints_are_no_persons():
    towns = ["San Jose", "San Diego", "St. Louis", "Santa Ana", "San Antonio", "Austin", "Boston"]
    assert not find_identifiers(pd.DataFrame({"c": towns * 20})).notices


def test_a_column_that_only_labels_the_persons_is_an_identifier_too():
    random = np.random.default_rng(1)
    persons = pd.DataFrame(
        {
            "a": KINDS["numbered email"][0],
            "b": random.choice(np.arange(100_000, 999_999), 300, replace=False),
            "c": ["".join(random.choice(list("aeklmo"), 7)) for _ in range(300)],
            "d": random.lognormal(11, 0.5, 300).astype(int),
        }
    )
    found = find_identifiers(visits(persons, 1500)[0])
    assert found.identifiers.names == ("a", "b", "c") and found.fixed == ("d", "sex", "height")


def test_a_list_settles_doubtful_columns_but_lets_no_clear_one_through():
    table = pd.DataFrame(
        {name: KINDS[kind][0] for name, kind in [("a", "email"), ("b", "account")]}
    )
    table["c"] = np.arange(300) % 40 * 7
    found = find_identifiers(table, ["c"])
    assert found.identifiers.names == ("a", "c") and found.ordinary == ["b"]
    made_up, released = found.notices[0], found.notices[1]
    assert 'omits "a"' in made_up.message
    assert released.code == "possible_identifiers" and '"b"' in released.message
    assert find_identifiers(table, None, categorical=["a", "b"]).identifiers.names == ("a",)
    assert not find_identifiers(table, [], categorical=["a"]).identifiers.names


def test_what_has_no_shape_is_left_out_with_a_warning():
    table = pd.DataFrame({"born": pd.date_range("1970", periods=80), "x": np.arange(80) / 7})
    found = find_identifiers(table, ["born"])
    assert found.ordinary == ["x"] and not found.identifiers.names
    assert codes(found.notices) == {"id_columns"}


def test_a_key_that_is_no_person_can_be_kept_as_a_category():
    table = visits(pd.DataFrame({"part": [f"A{k}-{k % 7}" for k in range(60)]}), 600)[0]
    assert find_identifiers(table).identifiers.names == ("part",)
    found = find_identifiers(table, categorical=["part"])
    assert not found.identifiers.names and found.persons.max() == 599


@pytest.mark.parametrize("form", ["P%Y/%m", "FY%Y-%m", "M%m/%Y", "%b %Y"])
def test_a_period_beside_its_dates_is_no_person(form):
    days = pd.to_datetime(np.random.default_rng(0).integers(19_000, 20_200, 1500), unit="D")
    frame = pd.DataFrame({"per": days.strftime(form), "month": days.month, "year": days.year})
    assert not find_identifiers(frame.assign(when=days)).identifiers.names
