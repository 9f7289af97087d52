import numpy as np
import pandas as pd
import pytest

from tests.library.selection.replicate_tables import scans, tight_classes, visits
from tests.library.selection.test_replicates import as_classes, assert_recovers, find


def spectra(samples, each, assay_noise=0.0):
    """Four peaks on a baseline that moves from scan to scan, with a target of noise."""
    random = np.random.default_rng(0)
    groups = random.permutation(np.arange(samples).repeat(each))
    peaks = np.exp(-((np.arange(80) - np.array([[15], [30], [50], [65]])) ** 2) / 40)
    cells = (random.random((samples, 4)) @ peaks)[groups]
    cells += random.normal(0, 0.06, (len(groups), 1)) + random.normal(0, 0.004, cells.shape)
    y = random.normal(size=samples)[groups] + random.normal(0, assay_noise, len(groups))
    return pd.DataFrame(cells).add_prefix("nm").assign(y=y), groups


@pytest.mark.parametrize(("samples", "each"), [(4, 4), (6, 5), (8, 3), (12, 2), (50, 3)])
def test_the_scans_of_a_few_samples_are_found_under_a_moving_baseline(samples, each):
    table, groups = spectra(samples, each)
    for variant in table, as_classes(table), spectra(samples, each, assay_noise=0.1)[0]:
        assert_recovers(find(variant), groups)


def test_the_first_replicates_that_are_found_lead_to_the_rest():
    table, groups = scans(samples=50, factors=4, columns=12, noise=0.03)
    random = np.random.default_rng(0)
    table.iloc[:, :12] += random.normal(0, 0.5, (150, 1)) * random.normal(size=12)
    table["y"] += random.normal(0, 0.15, 150)
    assert_recovers(find(table), groups)


def test_identical_targets_make_up_for_few_columns():
    table, groups = scans(samples=6, factors=3, columns=3)
    assert_recovers(find(table), groups)


@pytest.mark.parametrize("patients", [4, 7])
def test_an_id_groups_a_few_patients(patients):
    table, groups = visits(patients, each=(4, 8))
    table["y"] += groups
    found = find(table[["pulse", "y"]].assign(mrn=groups * 37 + 500))
    assert_recovers(found, groups)
    assert found.columns == ("mrn",)


def test_a_few_school_subjects_are_not_people():
    table, groups = visits(5, each=(20, 30))
    subjects = np.array(["maths", "art", "history", "music", "physics"])
    assert find(table[["pulse", "y"]].assign(subject=subjects[groups])) is None


@pytest.mark.parametrize(("patients", "each"), [(7, (4, 6)), (12, (25, 35)), (60, (50, 60))])
def test_attributes_that_only_change_together_give_patients_away(patients, each):
    table, groups = visits(patients, each)
    found = find(table)
    assert_recovers(found, groups)
    assert found.columns == ()
    assert '"height"' in found.notice.message


@pytest.mark.parametrize("name", ["store", "kind"])
def test_attributes_of_something_with_an_id_do_not(name):
    table, groups = visits(12, (25, 35))
    assert find(table.assign(**{name: [f"K{group}" for group in groups]})) is None


def test_one_quantity_in_several_forms_is_no_set_of_attributes():
    random = np.random.default_rng(0)
    hour = random.integers(24, size=400)
    dose = random.lognormal(size=12).round(2)[hour // 2]
    noise, angle = random.normal(size=400), hour * np.pi / 12
    waves = {"sin": np.sin(angle).round(4), "cos": np.cos(angle).round(4), "late": hour // 18}
    for forms in waves, {"dose": dose, "log": np.log(dose), "squared": dose**2}:
        assert find(pd.DataFrame(forms).assign(x=noise, y=np.sin(angle) + noise)) is None


@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_a_small_design_that_was_repeated_is_not_grouped(noise):
    random = np.random.default_rng(0)
    points = np.indices((2, 2, 2)).reshape(3, -1).T.repeat(4, axis=0)
    table = pd.DataFrame(points + random.normal(0, 0.01, points.shape)).add_prefix("x")
    assert find(table.assign(y=points @ [1, 2, 4] + random.normal(0, noise, 32))) is None


def test_a_few_tight_classes_are_not_grouped():
    assert find(tight_classes(classes=5, each=6)) is None


@pytest.mark.parametrize("rows", [10, 16, 24, 40])
def test_a_few_rows_along_a_curve_are_not_grouped(rows):
    random = np.random.default_rng(rows)
    for _ in range(5):
        at = random.random((rows, 1))
        table = pd.DataFrame(np.sin(3 * at * random.normal(size=20))).add_prefix("x")
        assert find(table.assign(y=at[:, 0])) is None


def test_text_that_spells_a_quantity_is_no_id():
    random = np.random.default_rng(0)
    minutes = random.integers(1440, size=400)
    table = pd.DataFrame({"at": [f"{m // 60:02}~{m % 60:02}" for m in minutes]})
    table["x"] = random.normal(size=400)
    assert find(table.assign(y=np.sin(minutes / 229) + random.normal(0, 0.03, 400))) is None
