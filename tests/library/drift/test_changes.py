"""Each kind of change is found, named first, and put in words."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.drift_tables import dated, normal, shipped, spectra, untidy
from lowfold.drift.batch_size import batch_size
from lowfold.drift.columns import compare_columns
from tests.library.drift.watched import Watched, drifted, rows


@pytest.fixture(scope="module")
def people():
    return Watched(rows(untidy, 2000, 0)), rows(untidy, 1000)


@pytest.fixture(scope="module")
def twenty():
    return Watched(rows(normal(20, 0.6), 1000, 0))


def every(n, value):
    return lambda cells: cells.mask(cells.index % n == 0, value)


def older_by(years):
    return lambda cells: cells.where(cells < 0, cells + years)


CHANGES = {
    "mean": ("age", older_by(7), r"The mean rose from 4[45]\.?\d* to 5[12]\.?\d*\.$"),
    "spread": (
        "age",
        lambda c: c.where(c < 0, 2 * c - 45),
        r"deviation rose from 1[34].* to 2[78]",
    ),
    "shape": ("age", every(4, 45.0), r"3\d% of cells are between 4.* against 1\d% in training"),
    "empty": ("income", every(8, np.nan), r"^12% of cells are empty, against none in training\.$"),
    "missing code": (
        "age",
        every(4, -999.0),
        r"^(29|30)% of cells are empty, against \d\.?\d*% in",
    ),
    "filled": (
        "score",
        lambda c: c.fillna(c.shift().bfill().ffill()),
        r"^No cell is empty, against",
    ),
    "unit": (
        "children",
        lambda c: every(5, c * 1000)(c),
        r"\d% of cells are far outside the range",
    ),
    "constant": ("version", every(2, 3.0), r"50% of cells differ from the one value"),
    "rare flag": ("fraud", every(10, 1.0), r"The mean rose from 0\.00\d+ to 0\.1"),
    "new category": ("plan", every(10, "x"), r'^New category "x" is in 10% of cells\.$'),
    "shares": ("plan", every(4, "c"), r'^"c" is in 2\d% of cells, against \d\.?\d*% in training'),
    "one of many": (
        "shop",
        every(8, "s7"),
        r'"s7" is in 13% of cells, against 0\.\d+% in training',
    ),
    "long tail": ("city", every(3, "Ur"), r'New categories "Ur", .* about 1\d% would be usual'),
    "code": ("postcode", every(5, 1500.0), r'^New or rare codes "1500", '),
    "clock": ("arrival", lambda c: "03:15", r"The mean moved from 1[23]:\d\d to 03:15"),
    "births": ("born", lambda c: c + pd.Timedelta(days=2500), r"moved from 197\d-.* to 198\d-"),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_in_one_column_is_the_only_one_found(kind, people):
    (model, batch), (name, change, sentence) = people, CHANGES[kind]
    report = model.drift(batch.assign(**{name: change(batch[name])}))
    assert report.drifted and drifted(report) == [name] == [report.columns[0].name]
    assert re.search(sentence, report.columns[0].change), report.columns[0].change
    assert report.summary.startswith(f'Column "{name}" drifted. {report.columns[0].change}')
    assert not report.lacks


@pytest.mark.parametrize("kind", ["mean", "empty", "unit", "constant", "new category"])
def test_a_model_without_summaries_finds_the_plainest_changes(kind, people):
    (model, batch), (name, change, _) = people, CHANGES[kind]
    name, change = ("children", older_by(1)) if kind == "mean" else (name, change)
    report = model.drift(batch.assign(**{name: change(batch[name])}), summaries=False)
    assert drifted(report) == [name]
    assert "Fit it again" in report.lacks[-1] and "no summaries" in report.summary


@pytest.mark.parametrize("order", ["as drawn", "sorted"])
def test_half_a_deviation_is_named_first_at_a_distance_of_a_half(order, twenty):
    for seed, name in enumerate(["x3", "x11", "x19"], 1):
        batch = rows(normal(20, 0.6), 1000, seed)
        batch = batch.sort_values("x0") if order == "sorted" else batch
        report = twenty.drift(batch.assign(**{name: batch[name] + 0.5}))
        assert drifted(report) == [name]
        assert report.columns[0].distance == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("stuck", [0.1, 0.3, 0.7, 1.3])
def test_a_stuck_column_has_no_deviation_whatever_the_rounding(stuck, twenty):
    change = twenty.drift(rows(normal(20, 0.6), 300).assign(x3=stuck)).columns[0].change
    assert re.search(r"deviation fell from \S+ to 0\.$", change), change


def test_one_row_sent_over_and_over_is_drift(twenty):
    assert twenty.drift(rows(normal(20, 0.6), 1).iloc[[0] * 1000]).drifted


@pytest.mark.parametrize(("n_rows", "summaries"), [(5100, True), (200, False)])
def test_columns_that_no_longer_go_together_are_off_the_manifold(n_rows, summaries):
    def draw(n_rows, random):
        return spectra(n_rows, random).iloc[:, np.r_[:400:20, 400]]

    model, batch = Watched(rows(draw, 300, 0)), rows(draw, n_rows)
    half = batch["nm200"].mask(batch.index % 2 == 0, batch["nm200"].to_numpy()[::-1])
    report = model.drift(batch := batch.assign(nm200=half), summaries=summaries)
    assert report.drifted and report.off_manifold_drifted and not drifted(report)
    marked = [model.support(b.matrix, b.cell_distance)[1] for b in model.encoder.batches(batch)]
    assert report.off_manifold_share == np.concatenate(marked).mean() > 0.15


@pytest.mark.parametrize(
    "term", [pd.DateOffset(months=1), pd.DateOffset(years=1), pd.offsets.QuarterEnd()]
)
def test_a_due_date_that_goes_by_the_calendar_drifts_only_when_its_term_changes(term):
    def due(first_day, n_days, n_rows):
        frame = rows(dated(lambda _: first_day, n_days), n_rows)
        return frame.assign(due=frame["date"] + term)

    model = Watched(due(0, 730, 1000))
    assert not any(model.drift(due(day, 25, 300)).drifted for day in range(730, 1100, 62))
    later = due(800, 25, 300)
    report = model.drift(later.assign(due=later["due"] + pd.Timedelta(days=200)))
    assert drifted(report) == ["due"] and report.summary.count('"due"') == 2


def test_rows_put_back_in_time_still_agree_with_themselves():
    model = Watched(rows(shipped(lambda _: 0, 730), 1000, 0))
    batch = rows(shipped(lambda _: 800, 30), 500)
    size = batch_size(batch, model.encoder, model.summaries.dependence, None)
    back = compare_columns(batch, model.encoder, model.summaries, size)[1].redrawn(batch)
    days = (back["date"] - pd.Timestamp("2021")).dt.days
    assert days.mean() == pytest.approx(365, abs=30)
    assert (back["month"] == back["date"].dt.month).all()
    assert (back["order_no"] / 1000 - days).abs().median() < 0.5
    for name in ("shipped", "joined"):
        assert (back[name] - back["date"]).dt.days.equals((batch[name] - batch["date"]).dt.days)


def test_a_later_month_is_no_drift_but_hides_none_and_a_lost_date_is():
    model = Watched(rows(dated(lambda _: 0, 730), 1000, 0))
    batch = rows(dated(lambda _: 800, 30), 500)
    report = model.drift(batch)
    assert not report.drifted and report.off_manifold_share < 0.05
    assert '"date", "month" and "order_no" run with time' in report.summary
    assert (
        not model.drift(rows(dated(lambda _: 100, 30), 500).assign(order_no=8e5)).columns[0].drifted
    )
    assert drifted(model.drift(batch.assign(x2=batch["x2"] + 0.5))) == ["x2"]
    assert drifted(model.drift(batch.assign(date=pd.Timestamp("1970")))) == ["date"]
    assert drifted(model.drift(batch.assign(date=every(5, pd.NaT)(batch["date"])))) == ["date"]


@pytest.mark.parametrize("first_day", [370, 420])
def test_a_month_that_training_never_had_is_no_drift_either(first_day):
    model = Watched(rows(dated(lambda _: 181, 180), 600, 0))
    assert not model.drift(rows(dated(lambda _: first_day, 20), 300)).drifted


def test_a_sorted_measurement_that_rises_is_drift_though_a_year_is_not():
    def draw(n_rows, random):
        frame = normal(2)(n_rows, random).sort_values("x0")
        return frame.assign(year=random.choice([2022.0, 2023.0], n_rows))

    model, batch = Watched(rows(draw, 400, 0)), rows(draw, 400)
    for year in (2023.0, 2025.0):
        assert drifted(model.drift(batch.assign(x0=batch["x0"] + 6, year=year))) == ["x0"]


def test_texts_drift_by_their_words_their_length_and_their_language():
    vocabulary = np.array(
        ["".join(w) for w in np.random.default_rng(0).choice(list("abcdefgh"), (400, 5))]
    )

    def draw(n_rows, random):
        texts = [" ".join(vocabulary[random.zipf(1.2, 9) % 400]) for _ in range(n_rows)]
        return normal(2)(n_rows, random).assign(note=pd.array(texts, "str"))

    model, batch = Watched(rows(draw, 300, 0)), rows(draw, 500)
    notes = batch["note"]
    assert not model.drift(batch).drifted
    for changed, sentence in [
        (every(4, notes.str[:-6] + " refund")(notes), 'The word "refund" is in 25% of texts'),
        (notes.str[:23], "typical text fell from 9 to 4"),
        (
            notes.str.translate(str.maketrans("abcdefgh", "stuvwxyz")),
            "words that training never saw",
        ),
    ]:
        report = model.drift(batch.assign(note=changed))
        assert drifted(report) == ["note"] and sentence in report.columns[0].change


@pytest.mark.parametrize("n_rows", [120, 1000])
def test_a_new_code_for_a_missing_value_is_named_even_beside_a_long_tail(n_rows):
    def gains(n_rows, random):
        frame = normal(30)(n_rows, random)
        return frame.assign(gain=(random.random(n_rows) < 0.3) * random.lognormal(9, 1, n_rows))

    model, batch = Watched(rows(gains, n_rows, 0)), rows(gains, n_rows)
    assert not model.drift(batch).drifted
    report = model.drift(batch.assign(gain=every(10, -999.0)(batch.gain)))
    assert drifted(report) == ["gain"]
    assert report.columns[0].change.startswith("10% of cells are -999, which looks like a code")
