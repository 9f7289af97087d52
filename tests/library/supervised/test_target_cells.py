import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.errors import InvalidInput
from lowfold.fitting.plan import Plan
from lowfold.fitting.supervised import check_cells
from lowfold.learners.options import Options
from lowfold.losses.log_loss import LogLoss
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.evaluation import evaluate
from lowfold.supervised.fit import fit_supervised
from lowfold.supervised.goal import Goal
from lowfold.supervised.inspection import inspect

N = 300
ROW = np.arange(N)


def table(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(size=(N, 2)).round(3), columns=["u", "v"])
    frame["kind"] = random.choice(["pen", "ink", "desk"], N, p=[0.5, 0.44, 0.06])
    return frame.assign(y=(20 + 25 * frame.u + random.normal(0, 2, N)).round(1))


def looked_over(frame, loss="auto", **goal):
    return inspect(frame, Roles(tuple(frame.columns.drop("y")), ("y",)), loss, Goal(**goal)).data


def left_out(frame):
    return np.setdiff1d(frame.index, looked_over(frame).positions).tolist()


def with_value(frame, rows, value):
    return frame.assign(y=frame.y.mask(rows, value))


@pytest.mark.parametrize("value", [999, -50])
@pytest.mark.parametrize("rule", ["kind == 'desk'", "v > 0.95", "0.4 < v < 0.45"])
def test_a_value_that_a_feature_explains_is_real(rule, value):
    assert left_out(with_value(table(), table().eval(rule), value)) == []


@pytest.mark.parametrize("code", [-999, 99999, 1e30])
def test_an_unmistakable_code_is_missing_even_where_a_level_has_it(code):
    desks = table().kind == "desk"
    assert left_out(with_value(table(), desks, code)) == ROW[desks].tolist()


def test_empty_features_and_a_stretch_of_time_explain_no_code():
    off = (ROW >= 100) & (ROW < 120)
    frame = table().assign(day=pd.date_range("2021-03-01", periods=N), hour=ROW)
    frame["v"], frame["kind"] = frame.v.mask(off), frame.kind.mask(off)
    assert left_out(with_value(frame, off, -200)) == ROW[off].tolist()


def test_a_samples_replicates_explain_no_code():
    frame = with_value(table(), ROW == 7, -200).iloc[ROW // 6].reset_index(drop=True)
    assert left_out(frame) == list(range(42, 48))


def test_a_patient_explains_no_code():
    frame = table().assign(patient=[f"p{row // 5}" for row in ROW])
    assert left_out(with_value(frame, frame.patient == "p2", -200)) == list(range(10, 15))


def test_the_check_at_submit_tells_a_code_from_a_credit_by_the_features():
    roles, types = Roles(("u", "kind"), ("y",)), {"u": "number", "kind": "category", "y": "number"}
    plan = Plan("regression", roles, types, False, "poisson", Goal())
    check_cells(plan, lambda names: with_value(table(), ROW % 20 == 0, -50)[list(names)])
    credits = with_value(table(), table().kind == "desk", -50)
    with pytest.raises(InvalidInput, match="has -50 in row"):
        check_cells(plan, lambda names: credits[list(names)])


def test_a_code_among_classes_is_a_missing_label():
    frame = with_value(table().assign(y=ROW % 2), ROW < 12, -999)
    data = looked_over(frame, LogLoss(), positive=1)
    assert list(map(repr, data.target.labels)) == ["0", "1"]
    assert (len(data.rows), data.warnings[0].code) == (N - 12, "missing_code")


@pytest.mark.parametrize("labels", [(-1, 0, 1), (1, 2, 9, 99), (9, 99), ("-999", "0", "1")])
def test_honest_labels_stay(labels):
    assert looked_over(table().assign(y=np.resize(labels, N)), LogLoss()).target.labels == labels


def test_codes_in_a_log_are_missing_doses_and_rewards():
    frame = with_value(table(), ROW % 20 == 1, -999)
    frame["v"] = frame.v.mask(ROW % 30 == 0, -999)
    log = read_log(frame, LogRoles(("u",), "v", "y", continuous=True))
    assert (len(log.frame), log.observed.sum(), log.rewards.min()) == (N - 10, N - 25, 0)
    assert [notice.code for notice in log.warnings].count("missing_code") == 2


def test_a_fixed_penalty_is_a_reward():
    log = read_log(with_value(table(), ROW % 20 == 1, -200), LogRoles(("u",), "kind", "y"))
    assert log.observed.all()


@pytest.mark.parametrize("factor", [10, 1000, 0.001])
@pytest.mark.parametrize("rows", [ROW[40:52], ROW[::10]])
def test_a_block_in_the_wrong_unit_is_left_out(rows, factor):
    frame = table()
    frame.loc[rows, "y"] *= factor
    assert left_out(frame) == rows.tolist()


def test_dates_do_not_excuse_a_block_in_the_wrong_unit():
    frame = table().assign(day=pd.date_range("2021-03-01", periods=N))
    frame.loc[40:59, "y"] *= 1000
    assert left_out(frame) == list(range(40, 60))


@pytest.mark.parametrize(
    ("rule", "factor"), [("kind == 'desk'", 1000), ("u + v > 1.6", 100), ("index % 15 == 0", 60)]
)
def test_a_second_regime_stays(rule, factor):
    frame = table()
    assert left_out(with_value(frame, frame.eval(rule), frame.y * factor)) == []


@pytest.mark.parametrize("n_rows", [10, 15, 30])
def test_a_series_may_start_near_zero(n_rows):
    frame = table()[:n_rows].assign(day=pd.date_range("2021-03-01", periods=n_rows))
    frame["y"] = np.append(0.004, (2 * frame.index + frame.u - 0.5)[1:])
    assert left_out(frame[["day", "u", "y"]]) == []


def leaks(frame):
    roles = Roles(tuple(frame.columns.drop("y")), ("y",))
    return {leak.column for leak in inspect(frame, roles, "auto", Goal()).leaks}


@pytest.mark.parametrize(("scale", "digits"), [(5000, 0), (100, 0), (100, 12)])
def test_a_price_by_area_is_a_leak_however_it_is_rounded(scale, digits):
    random = np.random.default_rng(1)
    frame = table().assign(area=random.integers(30, 200, N))
    frame["y"] = (scale * frame.area * random.lognormal(-1, 0.3, N)).round()
    assert leaks(frame.assign(rate=(frame.y / frame.area).round(digits))) == {"area", "rate"}


def test_a_calibration_curve_is_no_leak_but_a_noisy_copy_is():
    frame = table()[["u", "v"]][:25]
    noisy = frame.u + np.random.default_rng(1).normal(0, 0.002, 25)
    assert (leaks(frame.assign(y=7 * noisy)), leaks(frame.assign(y=noisy))) == (set(), {"u"})


def orders(seed):
    frame = table(seed).assign(hours=1.0, weight=1.0)
    return with_value(frame, frame.kind == "desk", 999)


@pytest.fixture(scope="module")
def model():
    roles = Roles(("u", "kind"), ("y",), weight="weight", exposure="hours")
    control = Control(torch.device("cpu"), effort="fast")
    fit = fit_supervised(orders(0), roles, "poisson", control, Options(risk_curve=False))
    return for_serving(fit.model)


def test_evaluate_keeps_what_training_kept(model):
    frame = orders(1)
    few = pd.concat([frame[frame.kind != "desk"][:40], frame[frame.kind == "desk"][:2]])
    assert (evaluate(model, frame).n_rows, evaluate(model, few).n_rows) == (N, 42)
    assert evaluate(model, with_value(frame, ROW % 30 == 0, 999)).n_rows == N
    assert evaluate(model, with_value(frame, ROW % 30 == 0, -999)).n_rows == N - 10


def test_evaluate_counts_the_rows_without_exposure(model):
    result = evaluate(model, orders(1).assign(hours=np.minimum(ROW // 4, 1)))
    assert result.n_rows == N - 4
    assert f'Left out 4 of {N} rows: "hours" is zero.' in [w.message for w in result.warnings]


def test_evaluate_names_a_negative_amount(model):
    result = evaluate(model, with_value(orders(1), ROW % 3 == 1, -ROW / 50))
    (notice,) = (notice for notice in result.warnings if notice.code == "negative_target")
    assert "-0.02 in row 2," in notice.message
    assert result.metrics.deviance is None


@pytest.mark.parametrize(
    ("cells", "reason"), [({"weight": 0.0}, '"weight" is zero'), ({"hours": 1e308}, "in row 1,")]
)
def test_evaluate_says_why_it_refuses(model, cells, reason):
    with pytest.raises(InvalidInput, match=reason):
        evaluate(model, orders(1).assign(**cells))
