from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import policy_checks as cases
from benchmarks.policy_checks import FAULTY, HALVES, LOOKALIKES, SOUND
from lowfold.errors import InvalidInput
from lowfold.policy.checks.assignment import Assignment
from lowfold.policy.checks.balance import Terms, find_imbalances, standardised
from lowfold.policy.checks.contradictions import checked
from lowfold.policy.checks.stated import find_contradiction
from lowfold.policy.log import read_log
from tests.tasks.jobs import run, served


@pytest.fixture
def random():
    return np.random.default_rng(1)


def check(case):
    log = checked(read_log(case.frame, case.roles))
    told = {notice.code: notice.message for notice in log.warnings if notice.code in cases.CODES}
    return told, set(case.roles.features) - set(log.data.encoder.columns)


def refusal(case):
    with pytest.raises(InvalidInput) as raised:
        check(case)
    return raised.value


def counted(*counts, size=1):
    arms = np.repeat(np.arange(len(counts)), counts)
    return Assignment(tuple(range(len(counts))), arms, np.arange(len(arms)) // size)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_log_passes_untouched(name, random):
    assert check(SOUND[name](random, 1500)) == ({}, set())


@pytest.mark.parametrize(
    "name",
    [
        "Refusers",
        "Switchers both ways",
        "Switchers both ways, from `offered`",
        "Thirds stated, 40/30/30 given",
        "Halves stated, a feature chose",
        "The chance of one fixed arm",
        "Overconfident propensities",
        "Shuffled propensities, 4 arms",
        "A flat density, a feature chose",
        "Mediator unlike any feature",
    ],
)
def test_contradicted_propensities_are_refused_with_the_column_to_blame(name, random):
    case = FAULTY[name](random, 2000)
    error = refusal(case)
    assert error.code == "bad_propensity"
    assert case.culprit is None or f'"{case.culprit}"' in error.detail


@pytest.mark.parametrize(
    "name",
    [
        "Mediator",
        "Mediator of a dose",
        "Mediator, true propensities",
        "Zero under one arm",
        "The reward in other units, confounded",
        "A purchase, where the reward is a visit",
    ],
)
def test_a_feature_that_plainly_followed_the_action_is_named_first_and_left_out(name, random):
    told, dropped = check(FAULTY[name](random, 3000))
    assert told["post_action_feature"].startswith('Column "x_after"') and dropped == {"x_after"}


@pytest.mark.parametrize("name", ["Mediator, shares not stated", "Empty under one arm, confounded"])
def test_a_later_feature_is_named_but_kept_unless_the_log_is_known_to_be_randomised(name, random):
    told, dropped = check(FAULTY[name](random, 3000))
    assert told["post_action_feature"].startswith('Column "x_after"') and not dropped


@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_confounder_that_looks_like_an_effect_of_the_action_is_kept(name, random):
    assert not any(check(LOOKALIKES[name](random, 2000))[1] for _ in range(3))


def test_a_confounder_that_cancels_is_not_accused_beside_a_plain_one(random):
    frame = cases.features(random, 3000).assign(x0=lambda t: t.x0 + t.x2)
    actions = (frame.x0 - frame.x2 + frame.x3 > random.logistic(size=3000)).astype(int)
    case = cases.Case(cases.acted(random, frame, actions), None)
    assert check(case) == ({}, set())
    assert refusal(case.stating(HALVES)).code == "bad_propensity"


def test_a_feature_whose_name_says_that_it_came_first_is_not_accused(random):
    case = LOOKALIKES["Even arms, a flag bars one"](random, 1000)
    frame = case.frame.rename(columns={"x_flag": "x_prior_stroke"})
    assert check(replace(case, frame=frame)) == ({}, set())


def test_a_balanced_near_copy_of_the_reward_stays_in_a_trial(random):
    case = cases.trial(random, 1000)
    assert not check(case.adding(reward=case.frame.x0 + 0.03 * random.normal(size=1000)))[1]


def test_a_strong_flag_is_no_copy_of_a_binary_reward(random):
    ill = random.random(1500) < 0.4
    relapsed = random.random(1500) < np.where(ill, 0.5, 0.05)
    case = cases.trial(random, 1500).adding(x_ill=ill.astype(int), reward=relapsed.astype(int))
    assert check(case) == ({}, set())


def test_actions_given_one_after_another_are_doubted(random):
    case = FAULTY["Before and after a date"](random, 1000)
    months = case.frame.assign(month=case.frame.action + 3).drop(columns="at")
    assert 'along "at"' in check(case)[0]["doubtful_propensity"]
    assert 'along "month"' in check(replace(case, frame=months))[0]["doubtful_propensity"]


def test_a_column_that_only_groups_the_actions_is_not_what_was_assigned(random):
    case = cases.trial(random, 1000, (0.5, 0.25, 0.25)).stating(None)
    assert check(case.adding(allocation=case.frame.action > 0)) == ({}, set())


def test_refusers_with_a_label_of_their_own_are_warned_of(random):
    case = cases.trial(random, 1500, cases.THIRDS).stating(None)
    took = case.frame.action.where(random.random(1500) < 0.75, 3)
    told, _ = check(case.adding(randomised_to=case.frame.action, action=took))
    assert '"randomised_to" looks like what was assigned' in told["doubtful_propensity"]


def test_a_feature_that_may_have_chosen_the_action_is_named_but_kept(random):
    case = cases.trial(random, 1500, (0.1, 0.9)).stating(None)
    barred = (random.random(1500) < 0.3).astype(int)
    told, dropped = check(case.adding(x_barred=barred, action=case.frame.action * (1 - barred)))
    assert 'still use "x_barred"' in told["post_action_feature"] and not dropped


def test_a_condition_for_an_action_is_not_taken_for_its_trace(random):
    case, flags = cases.trial(random, 1500).stating(None), random.random(1500) < 0.7
    barred = case.adding(x_barred=~flags, action=case.frame.action * flags)
    insured = barred.adding(x_barred=0, x_insured=flags, action=lambda t: t.action * (t.x2 > -0.5))
    assert check(barred) == check(insured) == ({}, set())


def test_confounders_stay_when_a_later_feature_is_left_out(random):
    case = cases.after(random, cases.confounded(random, 2000), lambda frame, _: frame.reward)
    assert check(case)[1] == {"x_after"}


def test_an_earlier_measurement_of_the_reward_is_no_copy_of_it(random):
    case = cases.trial(random, 1000)
    later = 20 * case.frame.x0 + 0.5 * case.frame.action + 0.2 * random.normal(size=1000)
    assert check(case.adding(reward=later, x0=20 * case.frame.x0)) == ({}, set())


def test_features_that_add_up_to_the_reward_are_refused(random):
    error = refusal(cases.confounded(random, 500).adding(x_after=lambda t: t.x2 + t.reward))
    assert error.code == "post_action_feature" and '"x2" and "x_after"' in error.detail


def test_a_log_with_no_earlier_feature_is_refused(random):
    case = cases.after(random, cases.trial(random, 500), cases.opened)
    error = refusal(replace(case, frame=case.frame[["x_after", "action", "reward"]]))
    assert error.code == "post_action_feature"


@pytest.mark.parametrize("name", ["z", "x_offered"])
def test_refusers_are_warned_of_where_no_shares_are_stated(name, random):
    told, dropped = check(cases.refusers(random, 1500, name).stating(None))
    assert list(told) == ["doubtful_propensity"] and not dropped
    assert f'"{name}" looks like what was assigned' in told["doubtful_propensity"]


def test_an_assigned_column_among_the_features_is_suggested_and_not_left_out(random):
    error = refusal(cases.refusers(random, 2000, "x_z", both_ways=True))
    assert '"x_z" looks like what was assigned' in error.detail


@pytest.mark.parametrize(
    ("assignment", "stated", "verdict"),
    [
        (counted(333_000, 334_000, 333_000), [0.33] * 3, None),
        (counted(52_000, 48_000), [0.5, 0.5], False),
        (counted(600, 400), [0.5, 0.5], True),
        (counted(600, 400, size=50), [0.5, 0.5], None),
    ],
)
def test_shares_allow_for_rounding_attrition_and_groups(assignment, stated, verdict):
    found = find_contradiction(assignment, np.array(stated))
    assert (found and found.conclusive) is verdict


def test_two_spellings_of_one_action_are_refused(random):
    error = refusal(cases.trial(random, 200).stating({"0": 0.5, "1": 0.25, "1.0": 0.25}))
    assert error.code == "unknown_action" and '"1" and "1.0"' in error.detail


def test_a_column_of_one_value_is_read_as_stated_shares(random):
    case = cases.refusers(random, 1500, "z")
    assert refusal(case.adding(p=0.5).stating("p")).detail == refusal(case.stating(HALVES)).detail


def test_true_propensities_pass_where_tiny_or_where_rows_lack_an_action(random):
    chances = random.dirichlet(np.full(12, 0.15), 4000)
    frame = cases.features(random, 4000)
    chances[frame.x0 > 0, :3] = 0
    chances /= chances.sum(1, keepdims=True)
    actions = random.multinomial(1, chances).argmax(1)
    frame = cases.acted(random, frame, actions).assign(p=chances[np.arange(4000), actions])
    assert check(cases.Case(frame, "p")) == ({}, set())


def test_rare_levels_under_rare_actions_seldom_pass_for_imbalance(random):
    values = standardised((random.random((1000, 200)) < 0.005).astype(float))
    terms = Terms(np.arange(1000), values, np.arange(200), list(map(str, range(200))))
    assignment = counted(940, 30, 30)
    shuffled = (assignment.take(random.permutation(1000)) for _ in range(200))
    assert sum(bool(find_imbalances(terms, each)) for each in shuffled) <= 3


def test_a_job_serves_its_rule_without_the_feature_that_it_left_out(random):
    frame = cases.after(random, cases.trial(random, 400), cases.opened).frame
    frame.loc[:4, "action"] = pd.NA
    spec = {"action": "action", "reward": "reward", "effort": "fast", "risk_curve": False}
    outcome = run(frame, task="policy", features=["x0", "x1", "x_after"], propensity=HALVES, **spec)
    assert [notice.code for notice in outcome.warnings][:2] == [
        "post_action_feature",
        "missing_actions",
    ]
    assert len(served(outcome).predict(frame[["x0", "x1"]]).frame()) == 400
