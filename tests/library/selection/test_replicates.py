import numpy as np
import pandas as pd
import pytest

from lowfold.preprocessing.column_names import Meaning, meaning_of
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.selection.replicates import find_replicates, linking
from lowfold.selection.replicates.neighbours import LEAST_SURPRISE, count_siblings
from tests.library.selection import replicate_tables as tables
from tests.library.selection.replicate_tables import levels_with_an_effect, scans, visits

CODES = np.random.default_rng(0).choice(90_000, 200, replace=False) + 10_000


def find(table, targets=("y",), named=(), known=None, **more):
    features, classifies = table.drop(columns=list(targets)), table.y.dtype.kind != "f"
    encoder, _ = fit_encoder(features, named)
    truth = pd.factorize(table.y)[0][:, None] if classifies else table[list(targets)].to_numpy()
    rows = encoder.encode(features).matrix
    known = np.arange(len(table)) if known is None else known
    return find_replicates(
        features, encoder, rows, truth.astype(float), classifies, named, known, **more
    )


def assert_recovers(found, groups):
    """No true group is parted, and few are merged."""
    assert pd.Series(found.groups).groupby(groups).nunique().max() == 1
    assert found.groups.max() >= 0.85 * groups.max()


def as_classes(table, count=2):
    return table.assign(y=pd.qcut(table.y, count, labels=False).astype(str))


@pytest.mark.parametrize("classes", [None, 2, 5])
@pytest.mark.parametrize(
    "shape",
    [
        {"each": (2, 2)},
        {"each": (10, 10)},
        {"each": (1, 10)},
        {"each": (25, 25), "samples": 60},
        {"noise": 0.3},
        {"factors": 3, "columns": 3},
        {"columns": 2000},
        {"baseline": 3.0},
    ],
    ids=str,
)
def test_scans_are_found_with_no_column_that_names_them(shape, classes):
    table, groups = scans(**shape)
    found = find(as_classes(table, classes) if classes else table)
    assert_recovers(found, groups)
    assert found.columns == ()


def test_a_few_replicated_samples_are_found_and_the_rest_left_alone():
    table, groups = scans(samples=250)
    kept = (groups < 25) | ~pd.Series(groups).duplicated().to_numpy()
    found = find(table[kept])
    assert_recovers(found, groups[kept])
    assert found.groups.max() >= 245


def test_columns_that_differ_between_scans_do_not_hide_them():
    table, groups = scans(factors=5, columns=5)
    random = np.random.default_rng(0)
    table["scan"] = table.groupby(groups).cumcount()
    table["taken"] = pd.to_datetime(random.integers(10**7, size=len(table)), unit="s")
    table[["u", "v", "w"]] = random.normal(size=(len(table), 3))
    table["y"] += random.normal(0, 0.1, len(table))
    assert_recovers(find(table), groups)


def test_equal_targets_give_away_scans_too_noisy_to_be_neighbours():
    table, groups = scans(factors=6, columns=6, noise=0.7)
    assert_recovers(find(table), groups)


def test_noisy_scans_of_few_columns_are_mostly_kept_together():
    table, groups = scans(samples=120, factors=6, columns=6, noise=0.25)
    found = find(as_classes(table))
    assert (pd.Series(found.groups).groupby(groups).nunique() == 1).mean() > 0.75


def test_one_of_several_targets_with_gaps_is_enough():
    table, groups = scans()
    table["z"] = np.random.default_rng(0).normal(size=len(table))
    table.loc[groups % 2 == 0, "y"] = np.nan
    assert_recovers(find(table, targets=("z", "y")), groups)


def test_a_large_table_is_linked_cell_by_cell(monkeypatch):
    monkeypatch.setattr(linking, "ONE_CELL_ROWS", 512)
    table, groups = scans(samples=1000, noise=0.05)
    assert_recovers(find(as_classes(table)), groups)


@pytest.mark.parametrize(
    "ids",
    [
        lambda groups: {"sample": [f"S{group}" for group in groups]},
        lambda groups: {"tube": [f"T{group}" for group in groups]},
        lambda groups: {"tube": groups + 100},
        lambda groups: {"SampleNo": CODES[groups] / 10},
        lambda groups: {"item": [f"T{group}" for group in groups]},
        lambda groups: {"lab_id": CODES[groups], "label": [f"n{group}" for group in groups]},
    ],
)
def test_columns_that_name_the_sample_stop_being_features(ids):
    table, groups = scans(noise=0.5)
    found = find(table.assign(**ids(groups)))
    assert_recovers(found, groups)
    assert set(found.columns) == set(ids(groups))


def test_an_id_that_the_user_named_stays_a_feature_and_still_groups():
    table, groups = scans(noise=3.0)
    found = find(table.assign(sample=groups), named=("sample",))
    assert_recovers(found, groups)
    assert found.columns == ()


def test_an_id_that_the_encoder_left_out_still_groups():
    table, groups = scans(samples=200, noise=3.0)
    kept = (groups < 20) | ~pd.Series(groups).duplicated().to_numpy()
    assert_recovers(find(table.assign(sample=groups.astype(str))[kept]), groups[kept])


def test_a_label_that_most_rows_lack_stays_a_feature():
    table, groups = scans()
    found = find(table.assign(cabin=pd.Series(groups.astype(str)).where(groups < 25)))
    assert_recovers(found, groups)
    assert found.columns == ()


def test_a_day_on_which_one_sample_was_scanned_stays_a_feature():
    table, groups = scans()
    found = find(table.assign(day=groups))
    assert_recovers(found, groups)
    assert found.columns == ()


@pytest.mark.parametrize(
    ("name", "each"), [("patient", (3, 8)), ("patient", (15, 25)), ("who", (3, 8)), (None, (3, 8))]
)
def test_the_visits_of_a_patient_are_found_and_fixed_attributes_stay_features(name, each):
    table, groups = visits(each=each)
    if name:
        table[name] = [f"P{group}" for group in groups]
    for found in find(table), find(as_classes(table)):
        assert_recovers(found, groups)
        assert found.columns == ((name,) if name else ())


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(lambda: levels_with_an_effect(CODES[:60], 1000), id="codes"),
        pytest.param(lambda: levels_with_an_effect(CODES.astype(str), 1000), id="many codes"),
        pytest.param(lambda: levels_with_an_effect(CODES[:50], 1000, 3), id="codes with traits"),
        pytest.param(lambda: levels_with_an_effect(CODES, 1000, 4, "store_id"), id="small stores"),
        pytest.param(
            lambda: levels_with_an_effect(pd.date_range("2020", periods=200), 1000, 3),
            id="days with their weather",
        ),
        pytest.param(tables.tight_classes, id="tight classes"),
        pytest.param(lambda: tables.design(0.0), id="design"),
        pytest.param(lambda: tables.design(0.01), id="measured design"),
        pytest.param(lambda: tables.manifold(1), id="curve"),
        pytest.param(lambda: tables.manifold(2), id="surface"),
        pytest.param(lambda: tables.grades(8, 3), id="chance ties"),
        pytest.param(lambda: tables.grades(4, 4, numbers=2), id="grades and numbers"),
        pytest.param(tables.functions_of_age, id="functions of age"),
    ],
)
def test_look_alikes_are_not_replicates(table):
    assert find(table()) is None


def test_scans_that_do_not_share_their_target_need_no_grouping():
    table, _ = scans()
    assert find(table.assign(y=np.random.default_rng(0).normal(size=len(table)))) is None


def test_nothing_is_found_where_the_known_groups_hold_the_scans_together():
    table, groups = scans()
    assert find(table, known=groups // 5) is None


def test_exact_copies_do_not_make_their_neighbours_look_like_replicates():
    table = tables.manifold(2)
    assert find(pd.concat([table] * 4), known=np.tile(np.arange(len(table)), 4)) is None


def test_the_notice_counts_the_groups_and_names_rows_as_the_user_does():
    table, groups = scans()
    table = table.assign(sample=groups).sort_values("sample")
    notice = find(table, positions=np.arange(len(table)) + 10).notice
    assert notice.code == "grouped"
    parts = ('"sample"', "80 groups of 3 rows", "rows 11 and 12", "`split: random`")
    assert all(part in notice.message for part in parts)


@pytest.mark.parametrize("dim", [1, 3, 30])
def test_independent_rows_seldom_leave_a_gap_whatever_their_dimension(dim):
    volumes = np.random.default_rng(0).exponential(size=(20_000, 64)).cumsum(1)
    counts = count_siblings(volumes ** (1 / dim))
    assert (counts == 1).mean() < 1.5 * np.exp(-LEAST_SURPRISE)
    assert (counts > 0).mean() < 0.04


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("Patient No.", Meaning.SUBJECT),
        ("subjectid", Meaning.SUBJECT),
        ("patient_age", Meaning.UNKNOWN),
        ("sample_weight", Meaning.UNKNOWN),
        ("StoreID", Meaning.SETTING),
        ("postcode", Meaning.SETTING),
        ("vial_id", Meaning.IDENTIFIER),
        ("humid", Meaning.UNKNOWN),
    ],
)
def test_a_name_is_read_by_its_last_noun(name, meaning):
    assert meaning_of(name) is meaning
