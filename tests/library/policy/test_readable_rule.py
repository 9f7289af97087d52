"""The tree and the doses are written as the log is. No test needs a fit."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lowfold.policy.actions import Arms, cut_doses
from lowfold.policy.conditions import Condition
from lowfold.policy.log import read_log
from lowfold.policy.results.tree import describe_policy
from lowfold.policy.roles import LogRoles
from lowfold.policy.rounding import as_typed

N_ROWS = 1200


@pytest.fixture(scope="module")
def log():
    random = np.random.default_rng(0)
    features = pd.DataFrame(
        {
            "age": random.integers(20, 70, N_ROWS),
            "ratio": (random.integers(1, 20, N_ROWS) / 10).astype(np.float32).astype(float),
            "score": random.normal(size=N_ROWS),
            "smoker": random.random(N_ROWS) < 0.4,
            "sex": random.choice(["f", "m"], N_ROWS),
            "town": random.choice(["a", "b", "c"], N_ROWS),
            "weight": np.where(random.random(N_ROWS) < 0.2, np.nan, random.integers(5, 9, N_ROWS)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9, N_ROWS), "D"),
        }
    )
    frame = features.assign(arm=random.choice(["x", "y"], N_ROWS), out=random.normal(size=N_ROWS))
    return read_log(frame, LogRoles(tuple(features), "arm", "out"))


def tree_of(log, treated):
    study = SimpleNamespace(log=log, actions=Arms(("none", "treat")))
    return describe_policy(study, np.asarray(treated, dtype=np.int64))


@pytest.mark.parametrize(
    ("rule", "written"),
    [
        ("age > 40.5", Condition("age", ">", 40)),
        ("ratio > 0.75", Condition("ratio", ">", 0.7)),
        ("smoker", Condition("smoker", "==", True)),
        ("sex != 'f'", Condition("sex", "==", "m")),
        ("town != 'b'", Condition("town", "!=", "b")),
        ("weight != weight", Condition("weight", "==", None)),
        ("~(weight > 6)", Condition("weight", "<=", 6, or_empty=True)),
        ("weight <= 6", Condition("weight", "<=", 6)),
        ("day > '2024-01-04'", Condition("day", ">", "2024-01-04")),
    ],
)
def test_a_condition_reads_as_its_columns_own_values_do(log, rule, written):
    treated = log.frame.eval(rule)
    tree = tree_of(log, treated)
    (leaf,) = (leaf for leaf in tree.leaves if leaf.action == "treat")
    assert leaf.conditions == [written] and tree.agreement == 1
    assert isinstance(leaf.conditions[0].value, bool) == (rule == "smoker")
    assert leaf.share == pytest.approx(treated.mean())


def test_a_threshold_in_an_unrounded_column_is_short_and_its_share_is_by_that_threshold(log):
    leaf = tree_of(log, log.frame.score > 0.123456).leaves[1]
    cut = leaf.conditions[0].value
    assert cut == round(cut, 3) == pytest.approx(0.123, abs=0.02)
    assert leaf.share == pytest.approx((log.frame.score > cut).mean())


def test_leaves_show_where_an_action_goes_though_it_is_nowhere_the_commonest(log):
    treated = (log.frame.age > 55) & (np.random.default_rng(1).random(N_ROWS) < 0.35)
    shares = {
        leaf.share: sum(given.share for given in leaf.given if given.action == "treat")
        for leaf in tree_of(log, treated).leaves
    }
    assert shares[max(shares)] < 0.01 < 0.25 < max(shares.values())
    assert sum(rows * share for rows, share in shares.items()) == pytest.approx(treated.mean())


@pytest.mark.parametrize("step", [2.5, 0.1, 0.01, 0.125, 0.0005])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_doses_are_in_the_logs_own_steps(step, precision):
    counts = np.random.default_rng(0).integers(1, 400, 500)
    logged = as_typed(pd.Series((counts * step).astype(precision).astype(float)))
    doses = cut_doses(logged, 8)
    assert {*doses.labels, *doses.edges} <= {round(count * step, 4) for count in counts.tolist()}


def test_doses_from_an_unrounded_log_are_short_and_in_their_own_intervals():
    doses = cut_doses(as_typed(pd.Series(np.random.default_rng(0).lognormal(0, 3, 500))), 12)
    assert all(dose == float(f"{dose:.5g}") for dose in doses.labels)
    assert doses.find(pd.Series(doses.labels)).tolist() == list(range(12))
