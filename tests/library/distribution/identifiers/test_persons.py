import numpy as np
import pandas as pd
import pytest

from lowfold.control import Control
from lowfold.distribution.identifiers.find import find_identifiers
from lowfold.distribution.table import Form, read_table
from lowfold.errors import InvalidInput
from lowfold.learners.options import Options
from tests.library.distribution.identifiers.columns import identifying, visits

KINDS = {kind: cells for kind, (cells, _) in identifying(200).items()}
RANDOM = np.random.default_rng(5)


def patients(n_rows=1200, n_persons=200, **columns):
    persons = pd.DataFrame({"email": KINDS["numbered email"], **columns})
    return visits(persons[:n_persons], n_rows)


def read(table, features=None, **form):
    return read_table(table, features or list(table), Form(**form), Options(), Control())


def are_same(persons, who):
    return np.array_equal(pd.factorize(persons)[0], pd.factorize(who)[0])


@pytest.mark.parametrize("name", ["doctor", "c2"])
@pytest.mark.parametrize("n_doctors", [8, 60])
@pytest.mark.parametrize("has_own", [True, False])
def test_doctors_do_not_join_their_patients(name, n_doctors, has_own):
    table, who = patients()
    seen = who % n_doctors if has_own else RANDOM.integers(n_doctors, size=len(who))
    table[name] = np.array(KINDS["name"])[seen]
    assert are_same(find_identifiers(table).persons, who)


def test_a_doctor_is_not_the_person_where_each_patient_has_one_row():
    table = pd.DataFrame({"email": KINDS["numbered email"], "b": KINDS["name"][:40] * 5})
    assert find_identifiers(table.assign(x=RANDOM.normal(size=200))).persons.max() == 199


@pytest.mark.parametrize("placeholder", ["unknown", "front.desk@example.com", None])
def test_a_placeholder_joins_nobody_and_another_identifier_fills_in(placeholder):
    table, who = patients(phone=KINDS["whole phone"])
    table.loc[who < 30, "email"] = placeholder
    table.loc[who > 160, "phone"] = 2125550100
    found = find_identifiers(table)
    assert are_same(found.persons, who) and found.fixed == ("sex", "height")


def test_a_busy_customer_is_no_placeholder():
    table, who = patients()
    busy = np.flatnonzero(who == 0)[[0] * 300]
    table = pd.concat([table, table.iloc[busy].assign(bill=RANDOM.random(300))])
    assert are_same(find_identifiers(table).persons, np.r_[who, who[busy]])


def test_orders_of_several_lines_are_joined_by_their_customer():
    table, who = patients(600)
    table = table.assign(order_id=np.arange(600) + 70_000, day=RANDOM.integers(365, size=600))
    lines = np.repeat(np.arange(600), 3)
    table = table.iloc[lines].assign(bill=RANDOM.random(1800))
    assert are_same(find_identifiers(table).persons, who[lines])
    assert are_same(
        find_identifiers(table.rename(columns={"order_id": "key_id"})).persons, who[lines]
    )


@pytest.mark.parametrize("headers", [("Vorname", "Nachname"), ("a", "b")])
@pytest.mark.parametrize("are_common", [True, False])
def test_given_and_family_names_tell_a_person_together(headers, are_common):
    names = pd.Series(KINDS["name"]).drop_duplicates().str.split(expand=True)
    names[0] += "" if are_common else "el"
    table, who = visits(names.set_axis(headers, axis=1), 900)
    found = find_identifiers(table)
    assert found.identifiers.names == headers and are_same(found.persons, who)


def test_persons_show_in_their_attributes_where_nothing_names_them():
    born = pd.Timestamp("1940") + pd.to_timedelta(RANDOM.integers(25_000, size=200), "D")
    table, who = visits(pd.DataFrame({"born": born}), 1200)
    found = find_identifiers(table)
    assert are_same(found.persons, who) and [notice.code for notice in found.notices] == ["grouped"]


def test_an_excluded_identifier_still_keeps_each_person_in_one_part():
    table, who = patients()
    read_rows = read(table, ["sex", "height", "bill"])
    learn, validation, test = (
        set(who[rows]) for rows in (read_rows.learn, read_rows.validation, read_rows.test)
    )
    assert not (learn & test or learn & validation or validation & test)
    assert read_rows.names == ("sex", "height", "bill") and read_rows.fixed == ("sex", "height")


def test_a_level_that_one_person_has_is_not_kept():
    disease = ["kuru", *RANDOM.choice(["flu", "gout"], 199)]
    table, _ = patients(disease=disease, note=[f"seen {k} times in all so far" for k in range(200)])
    read_rows = read(table)
    assert (table.disease == "kuru").sum() > 1 and "note" not in read_rows.names
    for encoder in (read_rows.encoder, read_rows.data.encoder):
        assert "kuru" not in {level for c in encoder.categories for level in c.levels}
    assert any('"note"' in notice.message for notice in read_rows.warnings)


def test_a_group_of_sites_stays_whole_and_is_still_generated():
    table, who = patients()
    read_rows = read(table.assign(site=(who % 8).astype(str)), group="site", named=["site"])
    assert are_same(read_rows.groups, who % 8) and "site" in read_rows.cells


def test_equal_rows_do_not_chain_all_persons_together():
    table, who = patients(3000)
    table = table.drop(columns="height").assign(bill=RANDOM.integers(1000, size=3000))
    assert are_same(read(table).groups, who)


def test_copies_stay_together_unless_they_are_a_spike():
    table = pd.DataFrame(RANDOM.random((300, 2)), columns=["a", "b"])
    groups = read(pd.concat([table, table[:20], 0 * table[:80]])).groups
    assert (groups[:20] == groups[300:320]).all() and len(set(groups[320:])) == 80


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("n_repeats", [4, 12, 30])
def test_one_persons_repeated_measurements_stay_together_and_zeros_do_not(n_repeats, noise):
    random = np.random.default_rng(n_repeats)
    who = np.r_[np.arange(170), np.zeros(n_repeats - 1, int)]
    cells = random.normal(size=(170, 5))[who] + random.normal(0, noise, (len(who), 5))
    cells[150:170] = 0
    assert are_same(read(pd.DataFrame(cells).add_prefix("x")).persons, who)


def test_tight_modes_are_not_taken_for_persons():
    random = np.random.default_rng(0)
    cells = random.normal(size=(10, 5)).repeat(20, 0) + random.normal(0, 0.002, (200, 5))
    assert are_same(read(pd.DataFrame(cells).add_prefix("x")).persons, np.arange(200))


def test_a_few_persons_fixed_attributes_are_left_out():
    read_rows = read(patients(400, n_persons=6)[0])
    assert "height" not in read_rows.names and read_rows.groups.max() == 5
    assert any("6 persons" in notice.message for notice in read_rows.warnings)


def test_two_persons_are_refused():
    with pytest.raises(InvalidInput, match="2 persons"):
        read(patients(400, n_persons=2)[0])
