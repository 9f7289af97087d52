"""Which rules are found, and which are not."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.ruled_tables import DAY, TABLES, independent, planted, random_dates
from lowfold.storage import pack
from lowfold.synthetic.generator import Generator
from tests.library.distribution.rules.completing import completed, rules_of, shuffled

N_ROWS = 600


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("n_columns", "n_tables"), [(8, 25), (30, 10), (300, 1)])
def test_small_tables_of_independent_columns_have_no_rules(random, n_columns, n_tables):
    for _ in range(n_tables):
        rules = rules_of(independent(random, 50, n_columns)).describe()
        assert {rule.kind for rule in rules} <= {"constant"}


def test_a_groups_rows_count_as_one_piece_of_evidence(random):
    people = pd.DataFrame(
        {
            "team": list("aabbcc"),
            "diet": list("xxyyxx"),
            "low": [1.5, 2.5, 4.5, 3.5, 6.5, 5.5],
            "high": [2.1, 3.7, 4.9, 6.2, 7.0, 5.8],
        }
    )
    person = np.arange(N_ROWS) % 6
    frame = people.iloc[person].reset_index(drop=True)
    assert completed(frame, person)[0] == []
    assert '"team" determines "diet".' in completed(frame)[0]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(150, 2000), (700, 400)])
def test_rules_are_found_among_many_columns(random, n_rows, n_columns):
    table = planted(random, n_rows, n_columns)
    texts, rows = completed(table.frame)
    assert len(texts) == 3 and not any(table.broken(rows).values())


def test_one_row_among_many_undoes_a_rule(random):
    a, b = random.gamma(2, 30, (2, 30_000)).round(2)
    level = random.integers(6, size=len(a))
    frame = pd.DataFrame({"a": a, "b": b, "total": a + b, "level": level, "half": level // 3 == 1})
    frame = frame.assign(
        early=(early := random.normal(size=len(a))), late=early + random.random(len(a))
    )
    kinds = {rule.kind for rule in rules_of(frame).describe()}
    assert kinds == {"identity", "lookup", "order"}
    frame.loc[12_345] = [5.0, 5.0, 1.0, 0, True, 1.0, 0.0]
    assert rules_of(frame).describe() == []


@pytest.mark.parametrize("problem", ["ring", "banana"])
@pytest.mark.parametrize(("n_columns", "decimals"), [(8, 3), (20, 15), (100, 6)])
def test_columns_in_a_subspace_are_left_as_they_are(problem, n_columns, decimals):
    frame = Generator(problem, n_columns).draw(300).frame.round(decimals)
    assert rules_of(frame).free(frame) is frame


def test_a_spectrum_is_left_alone_and_the_columns_beside_it_are_not(random):
    waves = np.sin(np.outer(np.arange(1, 4), np.linspace(0, 6, 120)))
    spectra = random.gamma(9, 1, (200, 3)) @ waves + random.normal(0, 0.2, (200, 120))
    frame = pd.DataFrame(spectra).add_prefix("nm").join(TABLES["shares"](random, 200).frame)
    assert [set(rule.columns) for rule in rules_of(frame).describe()] == [set("abcde")]


def test_a_few_amounts_and_their_sums_are_no_subspace(random):
    a, b = random.normal(size=(2, N_ROWS))
    frame = pd.DataFrame({"a": a, "b": b, "sum": a + b, "difference": a - b, "double": 2 * a})
    texts, rows = completed(frame)
    assert len(texts) == 3
    np.testing.assert_allclose(
        rows[list(frame)[2:]].T, [rows.a + rows.b, rows.a - rows.b, 2 * rows.a], atol=1e-12
    )


def test_the_total_is_derived_wherever_it_stands(random):
    a, b = random.gamma(2, 30, (2, N_ROWS))
    frame = pd.DataFrame({"total": a + b, "a": a, "b": b}).round(2)
    assert completed(frame)[0] == ['"total" = "a" + "b", to rounding.']


def test_a_ratio_is_derived_from_its_counts(random):
    views = random.integers(1, 30, N_ROWS)
    clicks = random.binomial(views, 0.3)
    frame = pd.DataFrame({"views": views, "clicks": clicks, "rate": (clicks / views).round(3)})
    rows = completed(frame)[1]
    assert (rows.rate - rows.clicks / rows.views).abs().max() <= 0.000501


def test_a_sum_holds_among_cells_that_are_empty_at_random(random):
    cells = random.gamma(2, 30, (N_ROWS, 40)).round(2)
    cells[:, 7] = (cells[:, 21] + cells[:, 33]).round(2)
    frame = pd.DataFrame(cells).add_prefix("x").mask(random.random(cells.shape) < 0.15)
    rows = completed(frame)[1]
    assert (rows.x7 - rows.x21 - rows.x33).abs().max() < 1e-9
    assert rows.isna().mean().between(0.1, 0.2).all()


@pytest.mark.parametrize("unit", ["weeks", "days", "hours", "minutes", "seconds"])
def test_a_date_plus_a_duration_is_found_in_any_unit(random, unit):
    start, length = random_dates(random, N_ROWS, "s"), random.integers(1, 50, N_ROWS)
    step = pd.Timedelta(**{unit: 1})
    frame = pd.DataFrame({"end": start + length * step, "start": start, "length": length})
    texts, rows = completed(frame)
    assert texts == [f'"end" = "start" + "length" {unit}.']
    assert (rows.end == rows.start + rows.length.to_numpy(int) * step).all()


@pytest.mark.parametrize("unit", ["h", "min"])
def test_a_duration_that_is_rounded_down_stays_so(random, unit):
    start = random_dates(random, N_ROWS, unit)
    end = start + (random_dates(random, N_ROWS, unit) - start.min() + DAY) % (20 * DAY)
    frame = pd.DataFrame({"start": start, "end": end, "days": (end - start).dt.days})
    rows = completed(frame)[1]
    assert ((rows.end - rows.start).dt.days == rows.days).all()


def test_dates_that_are_at_most_a_day_apart_are_not_made_equal(random):
    start = random_dates(random, N_ROWS)
    texts, rows = completed(
        pd.DataFrame({"a": start, "b": start + random.integers(2, size=N_ROWS) * DAY})
    )
    assert texts == ['"a" is no later than "b".']
    assert (rows.a == rows.b).mean() == pytest.approx(0.5, abs=0.06)


def test_ranges_that_do_not_overlap_make_no_order(random):
    frame = pd.DataFrame(random.integers([18, 20_000], [70, 90_000], (N_ROWS, 2)))
    assert completed(frame.set_axis(["age", "salary"], axis=1))[0] == []


def test_orders_that_correlated_columns_keep_by_luck_are_not_imposed(random):
    cells = random.normal(0, 4, (80, 1)) + random.normal(size=(80, 40)) + random.uniform(0, 5, 40)
    assert len(completed(pd.DataFrame(cells).add_prefix("x"))[0]) <= 2


def test_ties_keep_their_share(random):
    frame = TABLES["prices"](random, 2000).frame
    texts, rows = completed(frame)
    assert len(texts) == 4
    for ties in ("low == open", "high == close"):
        assert rows.eval(ties).mean() == pytest.approx(frame.eval(ties).mean(), abs=0.03)


def test_a_code_or_level_that_one_group_has_is_neither_stored_nor_generated(random):
    frame = TABLES["stays"](random, 2400).frame
    person = pd.factorize(frame.pop("email"))[0]
    frame = frame.drop(columns="phone").assign(job=np.where(person % 2, "cook", "clerk"))
    frame.loc[person == 0, ["postcode", "town", "job"]] = [98_765, "hamlet", "pilot"]
    rules = rules_of(frame, person)
    rows = rules.complete(shuffled(rules, frame))
    assert '"postcode" determines "town".' in [rule.text for rule in rules.describe()]
    for own in ("98765", "hamlet", "pilot"):
        assert own not in pack(rules)[0] and own not in rows.to_csv()


def test_counts_and_round_amounts_are_no_codes(random):
    frame = pd.DataFrame(
        {"count": random.poisson(150, 5000), "year": random.integers(1950, 2020, 5000)}
    )
    assert completed(frame.assign(salary=1000 * random.integers(20, 90, 5000)))[0] == []


def test_a_level_survives_whose_rows_have_no_key(random):
    country = random.choice(["us", "ca", "uk"], N_ROWS)
    state = pd.Series(country + random.choice(list("12345"), N_ROWS)).where(country != "uk")
    rows = completed(pd.DataFrame({"country": country, "state": state}))[1]
    assert ((rows.country == "uk") == rows.state.isna()).all() and (rows.country == "uk").any()
    assert (rows.state.str[:2] == rows.country).all()


def test_a_column_that_two_keys_determine_agrees_with_both(random):
    region = random.choice(list("abc"), N_ROWS)
    shop, boss = (region + random.choice(list("1234"), N_ROWS) for _ in range(2))
    rows = completed(pd.DataFrame({"region": region, "shop": shop, "boss": boss}))[1]
    assert (rows.shop.str[0] == rows.region).all() and (rows.boss.str[0] == rows.region).all()


def test_columns_of_extreme_sizes_are_left_alone(random):
    a, b = random.normal(size=(2, N_ROWS))
    frame = pd.DataFrame({"vast": a * 1e300, "tiny": b * 1e-300, "none": np.nan, "plain": a})
    frame = frame.assign(long=2**62 + random.integers(9, size=N_ROWS), twice=frame.tiny * 2)
    assert rules_of(frame).free(frame) is frame


def test_a_derived_date_keeps_its_weekdays_and_hours(random):
    hours = pd.date_range("2022-01-03 09:00", periods=4000, freq="bh", unit="us")
    opened = random.integers(3900, size=N_ROWS)
    frame = pd.DataFrame({"a": hours[opened], "b": hours[opened + random.poisson(6, N_ROWS)]})
    texts, rows = completed(frame)
    assert texts == ['"a" is no later than "b".'] and (rows.a <= rows.b).all()
    assert rows.b.dt.day_of_week.max() == 4 and set(rows.b.dt.hour) == set(range(9, 17))
    assert (rows.b - rows.a).median() < 3 * DAY
    frame["b"] = frame.b.mask(random.random(N_ROWS) < 0.2)
    assert completed(frame)[1].b.isna().mean() == pytest.approx(0.2, abs=0.07)


def test_an_order_between_few_values_makes_no_new_one(random):
    sizes = np.sort(random.choice([1, 6, 24, 100], (N_ROWS, 2)), axis=1)
    rows = completed(pd.DataFrame(sizes, columns=["least", "most"]))[1]
    assert (rows.least <= rows.most).all() and set(rows.most) == {1, 6, 24, 100}


def test_filling_empty_cells_repeats_nothing_that_is_a_rows_own(random):
    frame = pd.DataFrame({"pay": random.gamma(3, 900, 60).round(2), "job": ["cook", "clerk"] * 30})
    frame.loc[0, "job"] = "pilot"
    frame = frame.reindex(range(N_ROWS))
    free = rules_of(frame).free(frame)
    assert free.notna().all(axis=None) and (free.job == "pilot").sum() == 1
    assert free.pay.isin(frame.pay).sum() < 70 and (free.pay == free.pay.round(2)).all()


def test_a_sum_holds_where_a_generator_keeps_fewer_decimals_than_the_table(random):
    a, b = random.random((2, N_ROWS)).round(8)
    frame = pd.DataFrame({"a": a, "b": b, "total": (a + b).round(8)})
    rows = rules_of(frame).complete(pd.DataFrame(random.random((100, 2)), columns=["a", "b"]))
    assert len(rows) > 95 and (rows.total == rows.a + rows.b).all()


@pytest.mark.parametrize("noise", [0, 1])
def test_rules_scattered_among_many_correlated_columns_are_found(random, noise):
    cells = random.normal(size=(300, 4)) @ random.normal(size=(4, 600))
    frame = pd.DataFrame(cells + noise * random.normal(size=cells.shape)).add_prefix("x")
    tables = [TABLES[name](random, 300) for name in ("invoices", "prices", "shares")]
    frame = pd.concat([frame.assign(x5=frame.x70 + frame.x400), *(t.frame for t in tables)], axis=1)
    rows = completed(frame.sample(frac=1, axis=1, random_state=0))[1]
    assert not any(share for table in tables for share in table.broken(rows).values())
    assert not noise or (rows.x5 - rows.x70 - rows.x400).abs().max() < 1e-12


def test_orders_are_not_imposed_until_no_row_is_left(random):
    sizes = np.sort(random.choice([1, 6, 24, 100, 500], (N_ROWS, 120, 2)), axis=2)
    rules = rules_of(pd.DataFrame(sizes.reshape(N_ROWS, -1)).add_prefix("x"))
    assert 30 < len(rules.describe()) < 120


def test_two_rates_of_one_amount_each_hold_to_the_cent(random):
    net = random.lognormal(4, 1, N_ROWS).round(2)
    rates = {"tax": 0.2, "euros": 1.0837, "fee": 0.025}
    frame = pd.DataFrame({"net": net} | {n: (net * rate).round(2) for n, rate in rates.items()})
    rows = completed(frame)[1]
    assert max((rows[n] - rows.net * rate).abs().max() for n, rate in rates.items()) < 0.00501


def test_the_band_of_a_total_determines_a_grade(random):
    frame = pd.DataFrame(random.uniform(0, 50, (N_ROWS, 2)).round(1), columns=["oral", "written"])
    frame["total"] = (frame.oral + frame.written).round(1)

    def grades(rows):
        return pd.cut(rows.total, [0, 40, 60, 100], labels=list("CBA")).astype(str)

    texts, rows = completed(frame.assign(grade=grades(frame)))
    assert 'The band that "total" is in determines "grade".' in texts
    assert len(rows) > 0.9 * N_ROWS and (rows.grade == grades(rows)).all()
