from dataclasses import replace

import numpy as np
import pytest

from lowfold.policy.evaluation import goal_notices
from lowfold.policy.goal import Goal
from tests.library.policy.logs import means, offers
from tests.library.tables import codes
from tests.tasks.jobs import check, served
from tests.tasks.test_policy import SPEC, covers, decisions, judge, learn, refusal

COSTS = {"call": 0.3, "mail": 0.1}


def campaign(n_rows, seed=0):
    """Both contacts help everyone: a call most where u is high, and mail where v is."""
    log, random = offers(n_rows, seed)[["u", "v"]], np.random.default_rng([seed, 1])
    offer = random.choice(["call", "mail", "none"], n_rows)
    return log.assign(offer=offer, spend=effect(log, offer) + random.normal(0, 0.5, n_rows))


def effect(log, offer):
    return (offer == "call") * (2 + log.u) + (offer == "mail") * (2 + log.v)


@pytest.fixture(scope="module")
def budgeted():
    return learn(campaign(1500), costs=COSTS, max_share={"mail": 0.2}, budget=0.05, baseline="none")


def test_two_caps_hold_at_once_and_go_to_the_rows_that_gain_most():
    log, fresh = campaign(1500), campaign(4000, seed=1)
    outcome = learn(log, max_share={"call": 0.1, "mail": 0.1}, baseline="call", risk_curve=True)
    result = outcome.result
    assert result.qini_baseline == "none" and result.qini[-1].share == pytest.approx(0.2)
    assert result.qini[-1].gain == pytest.approx(-result.regret.references[0].estimate)
    assert [np.sum(decisions(outcome, log) == offer) for offer in COSTS] == [150, 150]
    given = decisions(outcome, fresh)
    assert [np.mean(given == offer) for offer in COSTS] == pytest.approx([0.1, 0.1], abs=0.025)
    assert fresh.u[given == "call"].mean() > 0.8 and fresh.v[given == "mail"].mean() > 0.8
    assert covers(outcome.result.value, effect(fresh, given).mean())


def test_a_budget_and_a_cap_are_both_used_up_and_neither_is_passed(budgeted):
    given, limits = decisions(budgeted, campaign(1500)), budgeted.result.limits
    assert limits.cost == pytest.approx(np.mean([COSTS.get(offer, 0) for offer in given]))
    assert 0.0495 < limits.cost <= 0.05 + 1e-12
    assert [(cap.action, cap.share) for cap in limits.caps] == [("mail", 0.2)]


def test_a_limited_rule_is_compared_only_with_rules_within_the_limits(budgeted):
    result = budgeted.result
    assert [value.within_limits for value in result.action_values] == [False, False, True]
    assert [rival.reference for rival in result.regret.references] == ["none", "random"]
    assert not result.limits.logging_within
    assert all(rival.upper < 0 for rival in result.regret.references)
    # With no limits, a rule could gain 1.4 more.
    assert result.regret.local.upper < 0.3 and result.regret.optimal.upper < 0.7


def test_the_figures_add_up(budgeted):
    result = budgeted.result
    value, nobody = result.value.estimate, result.action_values[2].estimate
    assert result.gain.estimate == pytest.approx(value - result.logging_value.estimate)
    assert result.regret.references[0].estimate == pytest.approx(nobody - value)
    assert result.qini[-1].is_policy and result.qini[-1].gain == pytest.approx(value - nobody)
    assert result.qini[-1].share == pytest.approx(1 - result.shares[2].share)


def test_the_budget_curve_rises_from_spending_nothing_through_the_rule_itself(budgeted):
    result = budgeted.result
    curve = {point.budget: point for point in result.budget_curve}
    assert curve[0.05].value == result.value
    assert curve[0].value.estimate == pytest.approx(result.action_values[2].estimate)
    assert all(point.cost <= point.budget + 1e-12 for point in curve.values())
    assert (np.diff([point.value.estimate for point in curve.values()]) > 0).all()
    assert max(curve) == pytest.approx(0.2 * 0.1 + 0.8 * 0.3, abs=0.01)


def test_a_job_at_a_budget_from_the_curve_gives_that_point(budgeted):
    point = budgeted.result.budget_curve[4]
    fields = {"costs": COSTS, "max_share": {"mail": 0.2}, "baseline": "none"}
    result = learn(campaign(1500), budget=round(point.budget, 3), **fields).result
    assert (result.limits.cost, result.value) == (point.cost, point.value)


def test_judging_a_stored_rule_by_another_goal_says_what_differs(budgeted):
    model = served(budgeted).model
    (notice,) = goal_notices(model, Goal(costs=COSTS))
    assert "may break those limits" in notice.message and "costs" not in notice.message
    (notice,) = goal_notices(model, Goal(sign=-1))
    assert "to maximize" in notice.message and "before costs" in notice.message
    free = replace(model, rule=replace(model.rule, offsets=0 * model.rule.offsets))
    assert not goal_notices(free, Goal(costs=COSTS))


def test_a_budget_of_nothing_gives_the_free_action_to_every_row_ever():
    outcome = learn(campaign(400), costs=COSTS, budget=0)
    result = outcome.result
    assert set(decisions(outcome, campaign(50).assign(u=9.0))) == {result.fixed_action} == {"none"}
    assert result.value.estimate == pytest.approx(result.action_values[2].estimate)


@pytest.mark.parametrize(
    ("fields", "code", "told"),
    [
        ({"max_share": {"call": 0.3, "mail": 0.3, "none": 0.3}}, "bad_max_share", "up to 0.9"),
        ({"max_share": {"gift": 0.3}}, "unknown_action", '"gift"'),
        ({"budget": 1}, "bad_budget", "`costs`"),
        ({"budget": -1, "costs": COSTS}, "bad_budget", "costs 0 a row"),
        (
            {"budget": 0.04, "costs": COSTS, "max_share": {"none": 0.5}},
            "bad_budget",
            'within the `max_share` of "none" costs 0.05 a row',
        ),
        ({"budget": 1, "action": "v", "action_type": "continuous"}, "not_for_doses", "`budget`"),
    ],
)
def test_limits_that_cannot_all_hold_are_refused_at_submission(fields, code, told):
    error = refusal(check, campaign(200), task="policy", **SPEC | {"features": ["u"]} | fields)
    assert error.code == code and told in error.detail


@pytest.mark.parametrize(
    "fields", [{"max_share": {"call": 0.3, "mail": 0.3}}, {"costs": COSTS, "budget": 0.05}]
)
def test_limits_that_need_a_rare_action_are_refused_at_submission_by_its_name(fields):
    log = campaign(300)
    log.loc[log.index[log.offer == "none"][5:], "spend"] = np.nan
    error = refusal(check, log, task="policy", **SPEC | fields)
    assert 'too rarely logged "none"' in error.detail


def withheld(n_rows):
    """Rows that are `barred` never got the ad."""
    log = offers(n_rows).assign(barred=lambda t: t.v > 0.4)
    log.loc[log.barred, "offer"], log.loc[log.barred, "spend"] = (
        "none",
        means(log[log.barred])[:, 1],
    )
    return log


def test_extrapolated_rows_are_counted_and_marked_and_left_out_of_the_figures():
    log, fields = withheld(2000), {"features": ["u", "v", "barred"], "unsupported": "extrapolate"}
    outcome = learn(log, **fields)
    result, answers = outcome.result, served(outcome).predict(log).frame()
    marked = answers["extrapolated"].to_numpy()
    assert (marked == (log.barred & (answers["action"] == "ad"))).all()
    assert result.extrapolation.n_rows == marked.sum() > 100
    assert answers.filter(like="lower")[marked].isna().all(axis=None)
    assert "extrapolated" in codes(outcome.warnings)
    assert result.logging_value.estimate == pytest.approx(log.spend[~marked].mean(), abs=0.01)
    assert not marked[outcome.held_out.row - 1].any()
    judged = judge(log.assign(rule="ad"), policy_column="rule", **fields).result
    assert judged.extrapolation.n_rows == log.barred.sum()


def test_an_extrapolating_rule_is_set_against_its_own_shares_of_the_rows_that_are_judged():
    log, fields = withheld(1200).query("v < 0.7"), {"unsupported": "extrapolate"}
    outcome = learn(
        log, features=["u", "v", "barred"], max_share={"ad": 0.3}, baseline="none", **fields
    )
    result, answers = outcome.result, served(outcome).predict(log).frame()
    share = (answers["action"][~answers["extrapolated"]] == "ad").mean()
    assert share < 0.29 and result.qini[-1].share == pytest.approx(share)
    at_random = [share, 1 - share] @ np.array([value.estimate for value in result.action_values])
    assert result.regret.references[-1].estimate == pytest.approx(at_random - result.value.estimate)


def test_a_cap_of_nothing_holds_even_where_the_log_supports_nothing_else():
    log = withheld(1000).query("v < 0.6")
    outcome = learn(log, features=["u", "v", "barred"], max_share={"none": 0})
    assert set(decisions(outcome, log)) == {"ad"}
    assert "unsupported_actions" in codes(outcome.warnings)
