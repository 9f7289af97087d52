"""What a stored generator gives, in the service, from its file and as a graph."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.datasets import load_iris

from app.tables.frames import frame_of, table_of
from lowfold.distribution.row_filter import row_hashes
from lowfold.errors import InvalidInput
from lowfold.serving.release import released
from lowfold.serving.served import serve
from tests.export.test_fitted import exported_from
from tests.tasks.jobs import check, run

QUICK = {"task": "distribution", "effort": "fast", "risk_curve": False, "time_budget_s": 1}
FIXED = ["age", "town", "smokes", "height"]


def sample(saved, n_rows, seed=0, **where):
    return pd.concat(serve(saved).sample(n_rows, seed, where), ignore_index=True)


def graph_rows(saved, n_draws):
    """Return every row of the graph, unfiltered, and `kept`."""
    exported, random = exported_from(saved), np.random.default_rng(0)
    outputs = exported.run(
        normal=random.normal(size=(n_draws, exported.widths["normal"])),
        uniform=random.random((n_draws, exported.widths["uniform"])),
    )
    kinds = [kind for kind in ("numbers", "categories") if kind in outputs]
    parts = [pd.DataFrame(outputs[kind], columns=exported.about[kind]) for kind in kinds]
    return pd.concat(parts, axis=1).replace("", None), outputs["kept"], exported.about


def n_real(rows, real):
    return len(rows.merge(real.drop_duplicates()))


def flowers():
    iris = load_iris(as_frame=True)
    return iris.data.assign(species=iris.target_names[iris.target])


def counts():
    """Three rows in ten are all zeros."""
    random = np.random.default_rng(0)
    cells = random.integers(1, 26, (400, 3)) * (random.random((400, 1)) < 0.7)
    return pd.DataFrame(cells).add_prefix("n")


def stays():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "age": random.integers(20, 60, 120),
            "email": [f"guest{i}@example.com" for i in range(120)],
            "town": random.choice(list("abcdef"), 120),
            "smokes": random.random(120) < 0.4,
            "height": random.integers(160, 180, 120),
        }
    )
    rows = people.iloc[random.integers(120, size=500)].reset_index(drop=True)
    minutes = pd.to_timedelta(random.integers(20 * 1440, size=500), unit="min")
    rows["booked"] = pd.Timestamp("2024-01-22") + minutes
    alarms = pd.Timestamp(0) + pd.to_timedelta(5 * random.integers(100, 200, 500), unit="min")
    rows["alarm"] = pd.Series(alarms.strftime("%H:%M")).mask(random.random(500) < 0.1)
    rows["room"], rows["meals"] = random.gamma(3, 50, (2, 500)).round(2)
    return frame_of(table_of(rows.assign(total=(rows.room + rows.meals).round(2))))


@pytest.fixture(scope="module")
def hotel():
    return run(stays(), **QUICK)


@pytest.mark.parametrize("table", [flowers, counts])
def test_a_generator_that_lands_on_real_rows_gives_none_from_any_of_its_forms(table):
    real = frame_of(table_of(table()))
    stored = run(real, **QUICK).model
    saved, own = released(stored), real[real.iloc[:, 0] > 0]
    model, rows = serve(saved).model, sample(saved, 2000)
    assert not saved.card.holds_training_rows and not len(model.withheld)
    assert n_real(model.draw(4000, np.random.default_rng(0)), own) > 5
    pd.testing.assert_frame_equal(rows[:300], sample(stored, 300))
    assert n_real(rows, own) == 0
    for name in real.select_dtypes("number"):
        assert ks_2samp(rows[name].astype(float), real[name].astype(float)).statistic < 0.12

    cells, kept, _ = graph_rows(saved, 10_000)
    assert n_real(cells, own) == 0 and cells[~kept].isna().all(axis=None)
    assert 0.06 < kept.mean() < 0.14
    for made in (rows, cells[kept]):
        assert (made.iloc[:, 0] == 0).mean() == pytest.approx(1 - len(own) / len(real), abs=0.07)
    # The graph and the library compute the same filter.
    keys = row_hashes(cells.loc[kept, list(real)], rounded=True)
    assert model.filter.passes(keys, np.zeros(len(keys))).all()


def test_no_persons_fixed_attributes_come_back_together(hotel):
    persons, saved = stays()[FIXED], released(hotel.model)
    assert n_real(serve(saved).model.draw(4000, np.random.default_rng(0)), persons) > 10
    assert n_real(sample(saved, 1500), persons) == 0
    cells, kept, _ = graph_rows(saved, 8000)
    assert kept.any() and n_real(cells[kept].astype(persons.dtypes.to_dict()), persons) == 0


def test_rows_are_whole_in_the_tables_order_and_a_longer_request_starts_with_a_shorter(hotel):
    real, rows = stays(), sample(hotel.model, 900, age={"min": 30})
    assert list(rows) == list(real) == [column.name for column in hotel.model.card.targets]
    assert rows.dtypes.to_dict() == real.dtypes.to_dict()
    assert hotel.result.identifiers == ["email"] and not rows.email.isin(real.email).any()
    pd.testing.assert_frame_equal(sample(hotel.model, 400, age={"min": 30}), rows[:400])
    assert graph_rows(hotel.model, 1)[2]["left_out"] == ["email"]
    assert "example.com" not in hotel.model.description and "encoder" not in hotel.model.description


def test_rules_hold_under_a_condition_on_a_derived_column_and_in_the_graph(hotel):
    assert [set(rule.columns) for rule in hotel.result.rules] == [{"room", "meals", "total"}]
    rows = sample(hotel.model, 100, total={"max": 250}, room={"min": 80}, meals={"min": 50})
    assert rows.total.max() <= 250 and rows.room.min() >= 80 and rows.meals.min() >= 50
    cells, kept, _ = graph_rows(hotel.model, 1000)
    for made in (rows, cells[kept]):
        assert len(made) > 50 and (made.total == (made.room + made.meals).round(2)).all()


def test_a_condition_on_an_identifier_is_refused(hotel):
    with pytest.raises(InvalidInput, match='"email" is an identifier'):
        sample(hotel.model, 1, email="guest1@example.com")


def test_an_unknown_identifier_is_refused_at_once():
    with pytest.raises(InvalidInput, match='mean "email"'):
        check(stays(), identifiers=["Email"], **QUICK)


def test_times_of_day_come_back_as_they_were_spelt_and_take_conditions(hotel):
    alarms = sample(hotel.model, 300).alarm
    assert alarms.dropna().str.fullmatch(r"[01]\d:[0-5][05]").all() and alarms.nunique() > 50
    assert alarms.isna().mean() == pytest.approx(0.1, abs=0.06)
    early = sample(hotel.model, 50, alarm={"max": "9:30 am"}).alarm
    assert "08:20" <= early.min() <= early.max() <= "09:30"
    with pytest.raises(InvalidInput, match="times of day"):
        sample(hotel.model, 1, alarm="noon")
    cells, _, about = graph_rows(hotel.model, 1000)
    assert about["clocks"] == ["alarm"] and 8 < cells.alarm.min() < cells.alarm.max() < 17
