import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles

from lowfold.errors import InvalidInput
from lowfold.synthetic.generator import Generator
from tests.tasks.jobs import check, run, served

QUICK = {"task": "distribution", "effort": "fast", "risk_curve": False}


def sample(outcome, n_rows, seed=0, **where):
    return pd.concat(served(outcome).sample(n_rows, seed, where), ignore_index=True)


def customers(n_rows=2500):
    random = np.random.default_rng(0)
    age = random.integers(18, 90, n_rows)
    plan = np.where(
        random.uniform(size=n_rows) < 0.01, "gold", np.where(age > 50, "senior", "basic")
    )
    days = pd.bdate_range("2020-01-01", periods=700)
    return pd.DataFrame(
        {
            "customer_id": np.arange(n_rows) + 5000,
            "name": [f"person {i}" for i in range(n_rows)],
            "age": age,
            "plan": pd.Series(plan).mask(random.uniform(size=n_rows) < 0.05),
            "share": random.uniform(size=n_rows),
            "claims": (
                random.lognormal(5, 1.5, n_rows) * (random.uniform(size=n_rows) < 0.15)
            ).round(2),
            "pension": pd.Series(1000 + 20 * age + random.normal(0, 50, n_rows)).where(age > 60),
            "joined": days[random.integers(700, size=n_rows)],
            "active": random.uniform(size=n_rows) < 0.3,
            "pack": random.choice([1, 6, 24], n_rows),
            "year": 2024,
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return run(customers(), **QUICK | {"effort": "standard"})


@pytest.fixture(scope="module")
def rows(fitted):
    return sample(fitted, 20_000)


def test_types_and_ranges_are_kept_with_no_pile_up(rows):
    real = customers()
    assert [rows[name].dtype.kind for name in rows] == [real[name].dtype.kind for name in rows]
    for name in ("age", "share", "claims", "pension", "joined"):
        assert real[name].min() <= rows[name].min() and rows[name].max() <= real[name].max()
    assert rows.share.value_counts().max() < 10
    assert (rows.age == 89).mean() == pytest.approx((real.age == 89).mean(), abs=0.006)
    assert set(rows.pack) == {1, 6, 24} and set(rows.year) == {2024}
    assert (rows.claims.round(2) == rows.claims).all()
    assert (rows.joined.dt.normalize() == rows.joined).all()
    assert rows.joined.dt.day_of_week.max() == 4


def test_spikes_rare_levels_and_empty_cells_keep_their_frequency(rows):
    real = customers()
    assert (rows.claims == 0).mean() == pytest.approx((real.claims == 0).mean(), abs=0.015)
    assert (rows.plan == "gold").sum() / len(rows) == pytest.approx(
        (real.plan == "gold").mean(), rel=0.3
    )
    assert rows.isna().mean().to_dict() == pytest.approx(
        real[rows.columns].isna().mean().to_dict(), abs=0.015
    )


def test_columns_go_together_as_in_the_table(fitted, rows):
    assert ((rows.age > 60) == rows.pension.notna()).mean() > 0.95
    assert (rows.age[rows.plan == "senior"] > 50).mean() > 0.93
    result = fitted.result
    assert result.detection_auc.estimate < 0.75
    assert result.wasserstein.model < 1.1 * result.wasserstein.floor
    assert result.copied_share.lower < 0.55


def test_a_seed_gives_the_same_rows_however_many_are_asked_for(fitted, rows):
    pd.testing.assert_frame_equal(sample(fitted, 50), rows[:50])
    assert not sample(fitted, 50, seed=1).share.isin(rows.share).any()


def test_conditions_are_met_exactly(fitted):
    where = {
        "plan": ["gold", None],
        "age": {"min": 30, "max": 59.5},
        "joined": {"min": "2021-01-01"},
    }
    matching = sample(fitted, 100, pack=6, active=False, pension=None, **where)
    assert len(matching) == 100 and set(matching.plan.fillna("")) == {"gold", ""}
    assert matching.age.between(30, 59).all() and (matching.joined >= "2021").all()
    assert set(matching.pack) == {6} and not matching.active.any() and matching.pension.isna().all()


@pytest.mark.parametrize(
    ("where", "named"),
    [
        ({"plan": "platinum"}, '"platinum"'),
        ({"plan": {"min": "a"}}, "no order"),
        ({"share": 0.123456}, "range"),
        ({"age": "old"}, '"old"'),
        ({"Age": 30}, 'mean "age"'),
    ],
)
def test_a_condition_that_cannot_be_met_is_refused_before_any_row(fitted, where, named):
    with pytest.raises(InvalidInput, match=named):
        served(fitted).sample(10, 0, where)


def test_no_row_of_a_small_table_is_handed_back():
    random = np.random.default_rng(0)
    base = random.integers(0, 60, 80)
    table = pd.DataFrame({"a": base, "b": base + random.integers(0, 9, 80), "c": base // 3})
    assert sample(outcome := run(table, **QUICK), 5000).merge(table).empty
    assert not outcome.model.card.holds_training_rows


@pytest.mark.parametrize("structure", ["auto", "full"])
def test_both_forms_find_every_mode_of_a_ring(structure):
    generator = Generator("ring", 20)
    outcome = run(
        generator.draw(2000).frame, **QUICK | {"structure": structure, "risk_curve": True}
    )
    plane, result = generator.embedding(2)[0], outcome.result
    latent = sample(outcome, 8000).to_numpy() @ plane.T
    modes = np.round(np.arctan2(latent[:, 1], latent[:, 0]) * 4 / np.pi).astype(int) % 8
    assert np.abs(np.bincount(modes) / 1000 - 1).max() < 0.3
    assert np.median(np.abs(np.hypot(*latent.T) - 2)) < 0.12
    assert result.risk_curve.points[0].risk > result.risk_curve.points[-1].risk
    if structure == "auto":
        assert (result.structure, result.subspace_dim, result.risk_curve.theory_exponent) == (
            "subspace",
            2,
            0.25,
        )
        assert np.degrees(subspace_angles(plane.T, np.array(result.subspace.basis).T)).max() < 0.1
    else:
        assert (result.structure, result.subspace) == ("full", None)


@pytest.mark.parametrize(
    ("n_rows", "fields", "code"),
    [(30, {}, "too_few_rows"), (100, {"latent_dim": 50}, "bad_latent_dim")],
)
def test_a_spec_that_cannot_work_is_refused_at_once(n_rows, fields, code):
    with pytest.raises(InvalidInput) as raised:
        check(Generator("ring", 5).draw(n_rows).frame, **QUICK | fields)
    assert raised.value.code == code


@pytest.mark.parametrize("n_copies", [1, 3])
def test_a_table_whose_rows_repeat_by_chance_keeps_its_distribution(n_copies):
    ages = np.random.default_rng(0).integers(18, 90, 600)
    outcome = run(pd.DataFrame(dict.fromkeys("abc"[:n_copies], ages)), **QUICK)
    rows = sample(outcome, 4000)
    assert rows.a.nunique() > 50 and rows.a.std() == pytest.approx(ages.std(), rel=0.08)


def test_integers_stay_whole_and_fine_in_a_subspace_and_at_any_size():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        (1000 * random.normal(size=(400, 2)) @ random.normal(size=(2, 20))).astype(int)
    )
    table.iloc[:2] *= 3
    rows = sample(run(table.add_prefix("x").add(10**15), **QUICK), 3000) - 10**15
    assert {dtype.kind for dtype in rows.dtypes} == {"i"} and (rows.x0 % 10).nunique() == 10


def test_a_table_of_under_100_rows_in_a_subspace_is_generated_in_it():
    result = run(Generator("banana", 12).draw(80).frame, **QUICK).result
    assert (result.structure, result.subspace_dim, result.autoregressive) == ("subspace", 4, False)
