import numpy as np
import pandas as pd
import pytest

from lowfold.errors import InvalidInput
from lowfold.synthetic.generator import Generator
from tests.library.policy.logs import BEST_VALUE, means, offers
from tests.library.tables import codes
from tests.tasks.jobs import check, records, run, served

SPEC = {
    "features": ["u", "v"],
    "action": "offer",
    "reward": "spend",
    "effort": "fast",
    "risk_curve": False,
    "confidence": 0.99,
}


def learn(frame, **fields):
    return run(frame, task="policy", **SPEC | fields)


def judge(frame, model=None, **fields):
    return run(frame, model, task="policy_evaluation", **SPEC | fields)


def covers(interval, truth):
    return interval.lower <= truth <= interval.upper


def decisions(outcome, frame):
    return served(outcome).predict(frame).frame()["action"].to_numpy()


def refusal(call, *args, **fields):
    with pytest.raises(InvalidInput) as raised:
        call(*args, **fields)
    return raised.value


@pytest.fixture(scope="module")
def learnt():
    return learn(offers(2000), risk_curve=True)


def test_a_confounded_log_gives_the_right_rule_value_and_effect(learnt):
    result, fresh = learnt.result, offers(2000, seed=1)
    assert np.mean((decisions(learnt, fresh) == "ad") == (fresh.u > 0.1)) > 0.96
    assert covers(result.value, BEST_VALUE) and result.gain.lower > 0
    (effect,) = result.effects
    assert covers(effect, -0.2 if effect.action == "ad" else 0.2)
    assert [regret.reference for regret in result.regret.references] == ["ad", "none", "logging"]
    assert all(regret.estimate < regret.upper < 0 for regret in result.regret.references)
    assert 0 < result.regret.local.upper <= result.regret.optimal.upper < BEST_VALUE
    balance = result.overlap.balance[0]
    assert balance.column == "u" and balance.after < 0.1 < 0.3 < balance.before
    assert result.risk_curve.points[-1].risk == pytest.approx(result.value.estimate)


def test_the_value_is_that_of_the_served_rule_on_held_out_rows(learnt):
    audit = learnt.held_out
    assert len(audit) == learnt.result.n_test == 500
    assert audit.score.mean() == pytest.approx(learnt.result.value.estimate)
    assert (decisions(learnt, offers(2000).iloc[audit.row - 1]) == audit.action).all()


def test_the_tree_speaks_in_the_users_columns(learnt):
    tree = learnt.result.tree
    largest = max(
        (leaf for leaf in tree.leaves if leaf.action == "ad"), key=lambda leaf: leaf.share
    )
    first = largest.conditions[0]
    assert (first.column, first.operator, first.value) == ("u", ">", pytest.approx(0.1, abs=0.08))
    assert tree.agreement > 0.95


def test_a_decision_has_its_rewards_and_their_gradients(learnt):
    (answer,) = records(served(learnt), pd.DataFrame({"u": [0.6], "v": [0.0]}), gradients=True)
    assert answer["action"] == "ad" and answer["probabilities"]["ad"] > 0.9
    assert answer["expected_rewards"] == pytest.approx({"ad": 2.2, "none": 1.2}, abs=0.2)
    assert answer["gradients"] == pytest.approx({"u": 4, "v": 1}, abs=0.7)


def test_direction_and_costs_keep_the_users_sign_and_units():
    log = offers(2000).assign(spend=lambda t: 1000 - 100 * t.spend)
    outcome = learn(log, direction="minimize", costs={"ad": 80}, baseline="none", propensity="p")
    result = outcome.result
    assert covers(result.value, 1000 - 100 * 0.125)
    assert covers(result.effects[0], 100) and result.shares[0].share == pytest.approx(
        0.25, abs=0.04
    )
    assert result.regret.references[0].estimate == pytest.approx(-112, abs=20)
    assert result.confounding is None


def test_number_actions_come_back_as_given_and_a_cap_holds_where_all_gain_alike():
    random = np.random.default_rng(0)
    log = offers(1500).assign(offer=random.choice([0, 1000, 2000], 1500))
    log["spend"] = log.offer / 1000 + random.normal(size=1500)
    trial = dict.fromkeys(["0", "1000", "2000"], 0.333)
    outcome = learn(log, action_type="discrete", propensity=trial, max_share={"2000": 0.3})
    assert [(part.action, round(part.share, 2)) for part in outcome.result.shares] == [
        (0, 0),
        (1000, 0.7),
        (2000, 0.3),
    ]
    assert all(covers(value, value.action / 1000) for value in outcome.result.action_values)
    fresh = [answer["action"] for answer in records(served(outcome), offers(2000, seed=1))]
    assert {type(action) for action in fresh} == {int}
    assert np.mean(np.array(fresh) == 2000) == pytest.approx(0.3, abs=0.04)


def test_rewards_of_pure_noise_show_no_gain():
    result = learn(offers(1500).assign(spend=np.random.default_rng(1).normal(size=1500))).result
    assert covers(result.value, 0) and covers(result.gain, 0)


def test_missing_rewards_are_counted_and_weighted_for():
    log = offers(3000)
    lost = (log.v > 0) & (np.random.default_rng(1).uniform(size=3000) < 0.8)
    outcome = learn(log.assign(spend=log.spend.mask(lost)))
    assert sum(action.n_missing_rewards for action in outcome.result.overlap.actions) == lost.sum()
    assert covers(outcome.result.action_values[1], 0) and log.spend[~lost].mean() < 0
    assert covers(outcome.result.logging_value, log.spend.mean())
    assert "missing_rewards" in codes(outcome.warnings)


def test_a_policy_keeps_to_actions_that_the_log_supports():
    log = offers(3000)
    never = log.v > 0.3
    log.loc[never, "offer"], log.loc[never, "spend"] = "none", means(log[never])[:, 1]
    log.loc[:2, ["offer", "spend"]] = "gift", 9.0
    outcome = learn(log)
    fresh = offers(1000, seed=1).query("v > 0.5")
    assert set(decisions(outcome, fresh)) == {"none"}
    assert [value.estimate is None for value in outcome.result.action_values] == [True, True, False]
    told = {notice.code: notice.message for notice in outcome.warnings}
    assert '"gift" has 3' in told["rare_actions"] and '"ad"' in told["weak_overlap"]
    assert refusal(judge, log.assign(rule="ad"), policy_column="rule").code == "no_overlap"


def test_a_feature_that_gives_the_action_away_is_named():
    log = offers(800).assign(opened=lambda t: t.offer == "ad")
    error = refusal(learn, log, features=["u", "v", "opened"])
    assert error.code == "no_overlap" and '"opened"' in error.detail


def test_the_chance_of_one_fixed_action_is_not_taken_for_the_logged_ones():
    log = offers(4000).assign(p=lambda t: t.p.where(t.offer == "ad", 1 - t.p))
    assert refusal(learn, log, propensity="p").code == "bad_propensity"


@pytest.mark.parametrize("known", [False, True])
def test_doses_are_chosen_and_valued_in_the_users_units(known):
    generator = Generator("dose", 6)
    log, fresh = generator.draw(2000).frame, generator.fresh(2000)
    log = log.assign(action=200 * log.action + 50, propensity=log.propensity / 200)
    fields = {"features": list(generator.features), "action": "action", "reward": "reward"}
    outcome = learn(
        log, action_type="continuous", propensity="propensity" if known else None, **fields
    )
    got = generator.rewards(
        fresh.latent, (decisions(outcome, fresh.frame).astype(float) - 50) / 200
    )
    assert (generator.best_rewards(fresh.latent) - got).mean() < 0.03
    assert covers(outcome.result.value, got.mean())
    curve = outcome.result.dose_response
    assert len(curve) >= 8 and all(point.start <= point.dose <= point.stop for point in curve)
    assert max(curve, key=lambda point: point.fitted).dose == pytest.approx(150, abs=30)


def test_a_policy_in_a_column_is_valued_four_ways():
    log = offers(2000).assign(rule=lambda t: np.where(t.u > 0.1, "ad", "none"))
    result = judge(log, policy_column="rule").result
    ways = result.estimators
    assert ways.doubly_robust == result.value and result.n_test == 2000
    assert all(
        covers(estimate, BEST_VALUE)
        for estimate in (result.value, ways.inverse_propensity, ways.self_normalised)
    )
    assert ways.direct.estimate == pytest.approx(BEST_VALUE, abs=0.1)
    assert "never logged" in refusal(judge, log.assign(rule="gift"), policy_column="rule").detail


def test_a_stored_policy_is_judged_only_on_rows_that_it_did_not_learn(learnt):
    shuffled = offers(2000).sample(frac=1, random_state=0)
    outcome = judge(shuffled, served(learnt), model_id="any")
    assert outcome.result.n_test == 500 and "training_rows" in codes(outcome.warnings)
    assert covers(outcome.result.value, BEST_VALUE)


def test_a_stored_policy_of_named_actions_is_refused_for_a_log_of_doses(learnt):
    fields = SPEC | {"model_id": "any", "action": "p", "action_type": "continuous"}
    refused = refusal(check, offers(200), served(learnt), task="policy_evaluation", **fields)
    assert refused.code == "not_for_doses"


def test_training_rows_are_found_even_where_features_repeat_by_chance():
    log = offers(1200).round({"u": 0, "v": 0})
    outcome = learn(log)
    assert judge(log, served(outcome), model_id="any").result.n_test == outcome.result.n_test


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"features": None}, "features_required"),
        ({"features": ["u", "spend"]}, "column_role_conflict"),
        ({"action": "p"}, "action_type_required"),
        ({"action": "p", "action_type": "discrete"}, "too_many_actions"),
        ({"action": "p", "action_type": "continuous", "costs": {"1": 2}}, "not_for_doses"),
        ({"action_type": "continuous"}, "wrong_column_type"),
        ({"reward": "offer", "action": "p"}, "wrong_column_type"),
    ],
)
def test_a_spec_that_cannot_work_is_refused_at_once(fields, code):
    assert refusal(check, offers(200), task="policy", **SPEC | fields).code == code


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"costs": {"gift": 1}}, '"gift"'),
        ({"max_share": {"ad": 0.3, "none": 0.3}}, "0.6"),
        ({"propensity": {"ad": 0.9, "none": 0.1}}, '"none"'),
        ({"features": ["u"], "propensity": "v"}, "in row"),
    ],
)
def test_a_spec_that_the_rows_contradict_fails_with_the_cause(fields, named):
    assert named in refusal(learn, offers(400), **fields).detail


def test_rows_whose_rewards_are_never_recorded_get_no_value():
    log = offers(800)
    error = refusal(learn, log.assign(spend=log.spend.mask(log.v > 0.2)))
    assert error.code == "no_overlap" and "reward" in error.detail


def test_a_density_on_the_wrong_scale_is_refused_and_few_doses_take_probabilities():
    random, dose = np.random.default_rng(0), {"action_type": "continuous", "propensity": "p"}
    log = offers(600).assign(offer=random.uniform(0, 100, 600), p=1.0)
    assert refusal(learn, log, **dose).code == "bad_propensity"
    log = log.assign(offer=10 * random.integers(4, size=600), p=0.25)
    result = learn(log.assign(spend=log.offer + random.normal(size=600)), **dose).result
    assert result.overlap.clipped_share == 0 and 29.5 < result.value.lower < 30 < result.value.upper


def test_an_action_capped_at_nothing_is_never_given():
    outcome = learn(
        offers(600).assign(u=lambda t: t.u / 4 - 0.5), costs={"ad": 3}, max_share={"ad": 0}
    )
    assert served(outcome).predict(offers(50)).frame()["probability.ad"].max() == 0


def test_a_boolean_policy_matches_actions_of_zero_and_one():
    log = offers(400).assign(
        offer=lambda t: (t.offer == "ad").astype(int), rule=lambda t: t.u > 0.1
    )
    on_these_rows = np.where(log.rule, *means(log).T).mean()
    assert covers(judge(log, policy_column="rule").result.value, on_these_rows)
