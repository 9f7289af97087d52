import numpy as np
import pandas as pd
import pytest

from tests.library.tables import codes
from tests.tasks.jobs import run, served

QUICK = {"task": "distribution", "effort": "fast", "risk_curve": False}
N_PERSONS = 200


def visits():
    random = np.random.default_rng(0)
    persons = pd.DataFrame(
        {
            "email": [f"patient{i}@clinic.test" for i in range(N_PERSONS)],
            "phone": random.integers(5_550_000_000, 5_560_000_000, N_PERSONS),
            "born": pd.Timestamp("1940") + pd.to_timedelta(random.integers(25_000, size=200), "D"),
            "height": random.normal(170, 9, N_PERSONS).round(),
            "disease": ["kuru", *random.choice(["flu", "gout", "asthma"], N_PERSONS - 1)],
        }
    )
    table = persons.iloc[random.integers(N_PERSONS, size=1200)].reset_index(drop=True)
    return table.assign(bill=random.gamma(2, 50, 1200).round(2), visit_id=np.arange(1, 1201))


@pytest.fixture(scope="module")
def fitted():
    return run(visits(), **QUICK)


@pytest.fixture(scope="module")
def rows(fitted):
    return pd.concat(served(fitted).sample(10_000, 0, {}), ignore_index=True)


def test_identifiers_come_back_made_up_and_in_their_places(fitted, rows):
    real = visits()
    assert list(rows) == list(real)
    assert {"made_up_identifiers", "grouped"} <= codes(fitted.warnings)
    for name in ("email", "phone", "visit_id"):
        assert rows[name].is_unique and not rows[name].isin(real[name]).any()
    assert rows.email.str.fullmatch(r"patient\d+@example\.com").all()
    assert rows.phone.between(10**9, 10**10).all()


def test_nothing_of_one_person_is_in_the_model_the_result_or_the_warnings(fitted, rows):
    real = visits()
    kept = f"{fitted.model.description} {fitted.result.model_dump_json()} {fitted.warnings}"
    assert (real.disease == "kuru").sum() > 1 and "kuru" not in set(rows.disease)
    assert not any(str(value) in kept for value in ["kuru", "clinic", *real.email, *real.phone])
    for dtype in (np.int64, np.float64):
        phones = real.phone.unique().astype(dtype)
        assert not any(phone.tobytes() in fitted.model.weights for phone in phones)


def test_no_persons_fixed_attributes_come_back_together(rows):
    assert len(rows.merge(visits()[["born", "height", "disease"]].drop_duplicates())) <= 5


def test_a_stated_identifier_is_made_up_and_an_excluded_one_still_tells_the_persons():
    table = visits().drop(columns=["phone", "born"])[:400].assign(locker=np.arange(400) % 90 * 3)
    outcome = run(table, **QUICK, identifiers=["locker", "visit_id"], exclude=["email"])
    rows = next(iter(served(outcome).sample(200, 0, {})))
    assert "email" not in rows and not rows.locker.isin(table.locker).any()
    assert any(n.code == "grouped" and '"email"' in n.message for n in outcome.warnings)
