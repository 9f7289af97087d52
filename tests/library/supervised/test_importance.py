from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.planted_spectra import planted_spectra
from lowfold.control import Control
from lowfold.preprocessing.series import series_axis
from lowfold.selection.space import SearchSpace
from lowfold.supervised.dataset import Roles
from lowfold.supervised.importance.clusters import cluster_columns
from lowfold.supervised.importance.entries import MOST_NAMES, Importance, average_importance
from lowfold.supervised.importance.layout import ColumnLayout
from lowfold.supervised.preparation import prepare
from tests.library.tables import LOG_LOSS, SQUARED, fit

LINEAR = SearchSpace(learners=())


def normal(n_rows, n_columns, seed=0):
    cells = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return pd.DataFrame(cells).add_prefix("x")


def layout_of(frame):
    data = prepare(frame.assign(y=np.arange(len(frame))), Roles(tuple(frame), ("y",)), SQUARED)
    return ColumnLayout(data.encoder, data.rows)


def clusters_of(frame):
    layout = layout_of(frame)
    columns = np.arange(len(layout.encoder.columns))
    numbers = cluster_columns(layout, columns, columns[:0])
    return {frozenset(np.array(layout.encoder.columns)[numbers == n]) for n in set(numbers)}


def spectra(n_rows=80, seed=0):
    frame, centres = planted_spectra(n_rows, 300, seed)
    return frame.rename(columns={"target": "y"}), centres


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    size, age, noise, spare = random.normal(size=(4, 300))
    city = random.choice(["Oslo", "Bergen", None], 300)
    frame = pd.DataFrame(
        {"size": 100 + 20 * size, "copy": -size, "age": age, "city": city, "spare": spare}
    )
    price = 3 * frame["size"] + 50 * (city == "Oslo") + 20 * (city == "Bergen") - 10 * age
    return frame.assign(y=price + noise)


@pytest.fixture(scope="module")
def priced(houses):
    return fit(houses, space=LINEAR).importance


def test_two_copies_of_a_column_matter_together_and_the_others_stay_alone(priced, houses):
    assert [entry.columns for entry in priced] == [["size", "copy"], ["city"], ["age"], ["spare"]]
    # Swapping an independent term adds twice its variance to the squared error.
    truth = 2 * 9 * houses["size"].var() / houses.y.var()
    assert 0.7 * truth < priced[0].lower < truth < priced[0].upper < 1.4 * truth
    assert priced[-1].lower <= 0 <= priced[-1].upper < 0.001 and priced[-1].effect is None


def test_effects_are_in_the_units_of_the_column_and_the_target(priced, houses):
    size, city, age = (entry.effect for entry in priced[:3])
    per_unit = {"size": 3, "copy": -60}[priced[0].column]
    assert np.diff(size.values) / np.diff(size.at) == pytest.approx(per_unit, rel=0.02)
    assert np.diff(age.values) / np.diff(age.at) == pytest.approx(-10, rel=0.05)
    assert np.mean(size.values) == pytest.approx(houses.y.mean(), abs=3)
    assert city.levels == ["Oslo", "Bergen", None]
    assert np.diff(city.values) == pytest.approx([-30, -20], abs=1)
    assert not np.isclose(np.array(age.at)[:, None], houses.age.to_numpy(), atol=1e-7).any()


def test_a_classifiers_effect_is_the_probability_of_the_rarer_label(houses):
    labelled = houses.assign(y=np.where(houses.y > 370, "dear", "usual"))
    first = fit(labelled.drop(columns="copy"), loss=LOG_LOSS, space=LINEAR).importance[0]
    assert (first.column, first.effect.label) == ("size", "dear")
    assert 0 <= first.effect.values[0] < 0.1 and 0.7 < first.effect.values[-1] <= 1


def test_targets_that_are_fitted_apart_share_their_groups(houses):
    frame = houses.assign(years=houses.age.where(np.arange(300) % 3 > 0))
    entries = fit(frame, ("y", "years"), space=LINEAR).importance
    assert len(entries) == 4
    targets = {entry.columns[0]: entry.effect.target for entry in entries[:2]}
    assert targets == {"age": "years", "size": "y"}


def test_heads_are_averaged_by_their_numbers_of_targets():
    first = [Importance("a", 1.0, 0.5, 1.5, columns=["a", "b"])]
    second = [Importance("b", 3.0, 2.0, 4.0, columns=["a", "b"]), Importance("c", 1.0)]
    joined, alone = average_importance([first, second], [1, 3])
    assert (joined.column, joined.importance, joined.lower, joined.upper) == (
        "b",
        2.5,
        1.625,
        3.375,
    )
    assert (alone.importance, alone.lower) == (0.75, None)


def test_useless_columns_intervals_include_zero():
    frames = [normal(100, 21, seed) for seed in range(4)]
    fits = [fit(frame.assign(y=frame.x0 + frame.pop("x20")), space=LINEAR) for frame in frames]
    assert all(each.importance[0].column == "x0" and each.importance[0].lower > 0 for each in fits)
    useless = [entry for each in fits for entry in each.importance[1:]]
    assert np.mean([entry.lower <= 0 <= entry.upper for entry in useless]) >= 0.9


def test_categories_cluster_with_what_they_stand_for():
    frame = normal(400, 2)
    grade = pd.cut(frame.x0, 6, labels=list("abcdef")).astype(str)
    others = np.random.default_rng(1).choice([f"n{i}" for i in range(60)], (2, 400))
    frame = frame.assign(grade=grade, again=grade.str.upper(), shop=others[0], maker=others[1])
    expected = [{"x0", "grade", "again"}, {"x1"}, {"shop"}, {"maker"}]
    assert clusters_of(frame) == set(map(frozenset, expected))


def test_neither_few_rows_nor_one_wild_row_joins_independent_columns():
    assert len(clusters_of(normal(24, 300))) == 300
    frame = normal(200, 3)
    frame.iloc[0] = 25.0
    assert len(clusters_of(frame)) == 3


def test_numbered_blocks_of_columns_are_clusters_and_not_a_spectrum():
    frame = 0.3 * normal(200, 40) + np.repeat(normal(200, 8, 1).to_numpy(), 5, axis=1)
    first = fit(frame.assign(y=frame.x11), space=LINEAR).importance[0]
    assert (first.column, first.columns) == ("x11", ["x10", "x11", "x12", "x13", "x14"])


def test_a_wide_tables_cluster_is_whole_and_its_entry_small():
    frame, shared = normal(120, 1500), normal(120, 1, 1).x0
    members = frame.columns[np.random.default_rng(0).choice(1499, 300, replace=False)]
    frame[members] = (0.3 * frame[members]).add(shared, axis=0)
    entries = fit(frame.copy().assign(y=shared + 0.8 * frame.x1499), space=LINEAR).importance
    assert (entries[0].n_columns, len(entries[0].columns)) == (300, MOST_NAMES)
    assert set(entries[0].columns) <= set(members) and entries[0].lower > 0
    assert entries[1].columns == ["x1499"]


def test_a_large_cluster_does_not_hide_a_weaker_one():
    factors = normal(100, 2, 1).to_numpy()
    shuffled = np.random.default_rng(0).permutation(1200) % 2
    frame = 0.1 * normal(100, 1200) + factors[:, shuffled]
    entries = fit(frame.assign(y=factors @ [3, 1]), space=LINEAR).importance
    assert [entry.n_columns for entry in entries] == [600, 600] and entries[1].lower > 0


def test_peaks_with_faint_noise_between_them_are_banded():
    peaks = np.exp(-np.square((np.arange(300) - np.array([[60], [150], [240]])) / 6))
    frame = 0.02 * normal(60, 300) + normal(60, 3, 1).to_numpy() @ peaks
    [whole] = layout_of(frame).wholes(coarse=False)
    for top in (60, 150, 240):
        assert any(band.region.x[0] < top - 3 < top + 3 < band.region.x[1] for band in whole.parts)


def test_bands_far_along_a_noisy_spectrum_have_their_places():
    peaks = np.exp(-np.square((np.arange(2000) - np.array([[1300], [1700]])) / 30))
    heights = normal(60, 2, 1).to_numpy()
    frame = 0.2 * normal(60, 2000) + heights @ peaks
    fitted = fit(frame.assign(y=heights @ [3, 1]), space=LINEAR)
    for entry, top in zip(fitted.importance, (1300, 1700), strict=False):
        assert entry.region.x == pytest.approx([top - 40, top + 40], abs=20)
    assert [profile.column for profile in fitted.profiles] == ["x0"]


def test_planted_bands_are_found_whatever_the_seed():
    frame, centres = spectra()
    fits = [fit(frame, control=Control(seed=seed, effort="fast"), space=LINEAR) for seed in (0, 1)]
    first, second = ([entry.region.x for entry in each.importance[:3]] for each in fits)
    assert sorted(first) == sorted(second)
    for (start, stop), centre in zip(sorted(first), sorted(centres), strict=True):
        assert start < centre < stop < start + 130
    [profile] = fits[0].profiles
    assert profile.name == "nm" and profile.x[0] == pytest.approx(1000, abs=4)
    assert np.mean(profile.mean) == pytest.approx(frame.drop(columns="y").mean(axis=None), rel=0.01)


def test_a_swapped_band_puts_no_step_into_a_spectrum():
    layout = layout_of(spectra()[0].drop(columns="y"))
    [whole], scale = layout.wholes(coarse=False), layout.encoder.scaler.scale
    usual = (layout.rows * scale).diff(n=2).abs().max()
    for band in whole.parts:
        rows, moved = layout.rows.clone(), band.movable(layout.rows)
        rows[:, band.inputs] += moved.roll(1, 0) - moved
        assert (rows * scale).diff(n=2).abs().max() < 1.5 * usual
        rows[:, band.inputs] = layout.rows.roll(1, 0)[:, band.inputs]
        assert (rows * scale).diff(n=2).abs().max() > 3 * usual


def test_only_a_signal_of_few_factors_is_banded_finely_whatever_the_model():
    assert layout_of(spectra()[0].drop(columns="y")).has_only_spectra
    places = np.random.default_rng(0).uniform(0, 200, (80, 1))
    pulses = pd.DataFrame(np.exp(-np.square((np.arange(200) - places) / 8))).add_prefix("t")
    assert not layout_of(pulses).has_only_spectra


def test_a_level_that_no_band_holds_is_credited_to_the_whole_spectrum():
    frame = spectra()[0].drop(columns="y")
    heat = normal(len(frame), 1, 5).x0
    entries = fit(frame.assign(y=frame.mean(axis=1) + heat, heat=heat), space=LINEAR).importance
    assert [entry.kind for entry in entries[:2]] == ["whole", "column"]


def test_the_patch_of_an_image_that_decides_is_found():
    noise = torch.randn(150, 1, 18, 18, generator=torch.Generator().manual_seed(0))
    images = torch.nn.functional.avg_pool2d(noise, 3, 1)[:, 0].numpy()
    frame = pd.DataFrame(images.reshape(150, -1)).add_prefix("px")
    fitted = fit(frame.assign(y=images[:, 5:7, 9:11].sum((1, 2))), space=LINEAR)
    first = fitted.importance[0]
    assert (first.kind, first.region.y, first.region.x) == ("patch", [5, 8], [9, 12])
    assert fitted.profiles[0].mean == pytest.approx(frame.mean().tolist(), abs=1e-5)


def test_a_signal_with_a_short_period_is_no_image():
    cycles = np.tile(normal(60, 4).to_numpy(), 60) + 0.1 * normal(60, 240, 1)
    assert layout_of(cycles).grid is None


@pytest.mark.parametrize(
    ("names", "name", "places"),
    [
        (["nm900", "nm902.5"], "nm", [900, 902.5]),
        (["ch2_t0 (ms)", "ch2_t10 (ms)"], "ch2_t ms", [0, 10]),
        (["1100", "1102"], "", [1100, 1102]),
        (["load 2020-01-01", "load 2020-01-02"], "load", [1, 2]),
    ],
)
def test_a_series_is_placed_by_the_numbers_in_its_names(names, name, places):
    found = series_axis(names)
    assert (found[0], found[1].tolist()) == (name, places)


def test_the_manuals_example_runs(capsys):
    page = (Path(__file__).parents[3] / "docs/importance.md").read_text()
    exec(page.partition("```python\n")[2].partition("```")[0], {})
    assert capsys.readouterr().out.startswith("['size', 'rooms']")
