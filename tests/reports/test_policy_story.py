"""A policy's words, figures and plots agree with its result, which is made up here."""

import re
from decimal import Decimal

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer import BadParameter

from app.cli.options import by_action
from app.reports import contents
from app.reports.finished import Finished
from app.reports.wording import percents
from app.tasks.policy.schemas import PolicyResult, PolicySpec
from lowfold.errors import Notice
from lowfold.intervals import Interval
from lowfold.policy.conditions import Condition
from lowfold.policy.results.budgets import BudgetPoint, LimitsUsed
from lowfold.policy.results.extrapolation import Extrapolation
from lowfold.policy.results.gains import QiniPoint
from lowfold.policy.results.heterogeneity import Division, Heterogeneity, Subgroup, VaryingEffect
from lowfold.policy.results.overlap import Overlap
from lowfold.policy.results.references import Reference, Regret
from lowfold.policy.results.regret import LocalRegret, OptimalRegret
from lowfold.policy.results.report import ActionValue, DosePoint, Effect, Share
from lowfold.policy.results.tree import Given, Leaf, Tree

ARMS = {"none": 336.0, "call": 405.0, "mail": 372.0}
LOGGED = 371.4
OLDER, YOUNGER = Condition("age", ">", 40), Condition("age", "<=", 40)


def around(estimate, margin=10.0):
    return Interval(estimate, estimate - margin, estimate + margin)


def job(value, shares=(0.4, 0.6, 0), *, arms=ARMS, sign=1, spec=(), warnings=(), **fields):
    """Every interval is ±10, and the first arm is the baseline."""
    baseline, *others = arms
    leads = {arm: around(sign * (worth - value)) for arm, worth in arms.items()}
    result = {
        "value": around(value),
        "logging_value": around(LOGGED),
        "gain": around(sign * (value - LOGGED)),
        "shares": [Share(arm, share, 1 / 3) for arm, share in zip(arms, shares, strict=True)],
        "action_values": [ActionValue(arm, **vars(around(worth))) for arm, worth in arms.items()],
        "effects": [
            Effect(arm, **vars(around(arms[arm] - arms[baseline])), baseline=baseline)
            for arm in others
        ],
        "regret": Regret(
            [Reference(arm, "action", **vars(lead)) for arm, lead in leads.items()],
            LocalRegret(50, 4),
            OptimalRegret(None, ""),
        ),
        "overlap": Overlap([], 500, 0, []),
        "tree": Tree([Leaf([YOUNGER], baseline, 0.4), Leaf([OLDER], others[0], 0.6)], 0.9),
        "n_rows": 2000,
        "n_test": 500,
        "training_curve": [],
        **dict.fromkeys(("dose_response", "qini", "risk_curve")),
    }
    asked = {"action": "arm", "reward": "count", "direction": ("minimize", "maximize")[sign > 0]}
    return Finished(
        PolicySpec(task="policy", dataset_id="any", **asked, **dict(spec)),
        PolicyResult.model_construct(**result | fields),
        frozenset(warnings),
        None,
        warnings=[Notice(code, f"About {code}.") for code in warnings],
    )


def told(finished):
    return " ".join(contents.findings(finished).summary)


def figures(finished):
    return {figure.label: figure.text for figure in contents.findings(finished).figures}


def rules(finished):
    return [line for (line,) in contents.findings(finished).tables[0].rows]


def drawn(finished, name):
    axes = Figure().add_subplot()
    contents.plot(finished, name).draw(axes)
    return axes


def marked(finished, name):
    (line,) = (line for line in drawn(finished, name).lines if line.get_label() == "The policy")
    return line.get_xydata().tolist()


@pytest.mark.parametrize(
    ("value", "sign", "words"),
    [
        (347, 1, 'Always giving "call" is clearly better than the policy, by 58 (48 to 68)'),
        (347, 1, "clearly worse than the logged actions: 24 (14 to 34) lower"),
        (394, 1, 'Always giving "call" is clearly better'),
        (396, 1, 'not clearly better or worse than always giving "call": the gain is -9'),
        (414, 1, 'not clearly better or worse than always giving "call": the gain is 9'),
        (416, 1, 'clearly better than the best single action, always giving "call", by 11'),
        (380, 1, "not clearly better or worse than the logged actions"),
        (347, -1, "clearly better than the logged actions: 24 (14 to 34) lower"),
        (347, -1, 'Always giving "none" is clearly better than the policy, by 11'),
    ],
)
def test_a_verdict_is_clear_exactly_when_its_interval_is(value, sign, words):
    assert words in told(job(value, sign=sign))


def test_a_rule_that_is_one_fixed_action_is_called_that_and_not_compared_with_itself():
    best, worst = job(405, (0, 1, 0)), job(336, (1, 0, 0))
    assert 'one fixed action: give every row "call"' in told(best)
    assert "the best single action, and no better" in told(best)
    assert rules(best) == ['Give every row "call".']
    assert not any('giving "call"' in label for label in figures(best))
    assert "best single" not in told(worst) and '"call" is clearly better' in told(worst)


@pytest.mark.parametrize("sign", [1, -1])
def test_printed_gains_are_the_differences_of_the_printed_values(sign):
    for value, arm in np.random.default_rng(0).uniform(360, 380, (25, 2)).tolist():
        shown = figures(job(value, arms=dict.fromkeys(ARMS, arm), sign=sign)).values()
        ours, logged, gain, fixed, lead = (Decimal(text.split()[0]) for text in list(shown)[:5])
        assert (gain, lead) == (sign * (ours - logged), sign * (ours - fixed))


def test_printed_shares_add_up_to_the_whole():
    assert percents([1 / 3] * 3) == ["34%", "33%", "33%"]
    assert percents([0.996, 0.004, 0]) == ["99.6%", "0.4%", "0%"]
    assert percents([0.875, 0.125], tenths=True) == ["87.5%", "12.5%"]


CAPS = {"max_share": {"call": 0.1, "mail": 0.125}}


@pytest.mark.parametrize("used", [LimitsUsed(0, None, [], False), None], ids=["now", "0.1.0"])
def test_nothing_is_compared_with_what_a_cap_forbids(used):
    capped = job(350, (0.775, 0.1, 0.125), spec=CAPS, limits=used)
    plotted = [
        t.get_text() for name in ("action_values", "regret") for t in drawn(capped, name).texts
    ]
    everything = " ".join([told(capped), *figures(capped), *plotted])
    assert re.findall(r'(?i)always (?:giving )?"(\w+)"', everything) == ["none"] * 5
    assert everything.lower().count("logged actions") == everything.count("break the limits") == 1
    assert figures(capped)['Rows given "mail"'] == "12.5% (cap: 12.5%)"


def test_a_rule_says_where_a_cap_gives_its_action_to_only_some_rows():
    mixed = [Given("call", 0.9), Given("none", 0.1)]
    leaves = [Leaf([YOUNGER], "none", 0.89, [Given("none", 1)]), Leaf([OLDER], "call", 0.11, mixed)]
    capped, free = (job(350, tree=Tree(leaves, 0.99), spec=spec) for spec in (CAPS, ()))
    whole = 'Give "call" where "age" is over 40 (11% of rows)'
    assert rules(capped)[1] == f'{whole}, but only to 90% of them: 10% get "none".'
    assert rules(free)[1] == f"{whole}."
    assert '"call" where' in told(free) and '"call" where' not in told(capped)
    scattered = job(350, (0.9, 0.1, 0), tree=Tree([Leaf([], "none", 1)], 0.9), spec=CAPS)
    assert rules(scattered) == ['Give "none" to 90% and "call" to 10% of rows.']


def test_a_rule_leaves_out_the_tests_that_later_ones_imply():
    path = [("age", ">", 20), ("town", "!=", "a"), ("age", "<=", 60, True), ("age", ">", 40)]
    path += [("town", "==", "b"), ("smoker", "==", False), ("day", ">", "2024-01-04", True)]
    leaf = Leaf([Condition(*test) for test in path], "call", 0.5)
    assert rules(job(400, tree=Tree([leaf] * 2, 1)))[0] == (
        'Give "call" where "age" is over 40 and at most 60 and "town" is "b" and "smoker" is no '
        'and "day" is after "2024-01-04" (or empty) (50% of rows).'
    )


def test_a_dose_is_written_with_the_logs_own_digits():
    doses = {0.10000000149011612: 336.0, 1012.25: 405.0, 2000.0: 372.0}
    curve = [DosePoint(dose, around(worth), dose, dose, worth) for dose, worth in doses.items()]
    written = " ".join(rules(job(400, arms=doses, dose_response=curve)))
    assert re.findall(r"dose of (\S+)", written) == ["1,012.25", "0.1"]


def test_warnings_about_the_design_lead_and_the_rule_is_not_then_called_better():
    codes = ["weak_overlap", "doubtful_propensity", "clustered_assignment", "post_action_feature"]
    summary = contents.findings(job(450, warnings=codes)).summary
    assert summary[:3] == [f"About {code}." for code in codes[:0:-1]]
    assert "better" not in told(job(450, warnings=codes[3:]))
    assert "clearly better" in told(job(450, warnings=codes[2:3]))


def test_a_rule_that_keeps_to_the_log_is_not_said_to_be_near_the_best_possible():
    held = job(450, warnings=["weak_overlap", "different_goal"])
    assert "Most it may lose to the best policy that the log supports" in figures(held)
    assert '"extrapolate"' in told(held) and "About different_goal." in told(held)
    assert '"extrapolate"' not in told(job(450))


def test_extrapolated_rows_are_counted_and_said_to_be_left_out():
    beyond = job(450, extrapolation=Extrapolation(300, 0.15, 12.0))
    assert "On 300 rows (15%) it extrapolates" in told(beyond) and "no bound" in told(beyond)
    assert "are left out" in contents.plot(beyond, "action_values").caption


@pytest.mark.parametrize(("budget", "place"), [(0.5, 0.5), (100, 0.9)])
def test_the_budget_plot_marks_the_jobs_own_budget(budget, place):
    points = [(0, 0, 336), (0.5, 0.49, 360), (max(budget, 0.9), 0.9, 380)]
    curve = [BudgetPoint(most, cost, around(value)) for most, cost, value in points]
    own = next(point for point in curve if point.budget == budget)
    used = LimitsUsed(own.cost, budget, [], True)
    spending = job(own.value.estimate, limits=used, budget_curve=curve)
    assert marked(spending, "budget") == [[place, own.value.estimate]]
    assert f"costs {own.cost} a row, of a budget of {budget}" in told(spending)


def test_the_qini_plot_marks_the_policy_and_never_starts_from_a_forbidden_baseline():
    curve = [QiniPoint(0, 0, 0, 0), QiniPoint(0.6, 64, 54, 74, is_policy=True)]
    assert marked(job(400, qini=curve), "qini") == [[0.6, 64]]
    at_random = drawn(job(400, qini=curve), "qini").lines[1].get_xydata()[-1]
    assert at_random == pytest.approx([0.6, 0.6 * (405 - 336)])
    capped = job(400, qini=curve, spec={"max_share": {"none": 0.4}})
    assert "qini" not in [plot.name for plot in contents.plots(capped)]
    moved = job(400, qini=curve, qini_baseline="call", spec={"max_share": {"none": 0.4}})
    assert 'over giving every row "call"' in contents.plot(moved, "qini").caption
    assert drawn(moved, "qini").lines[1].get_ydata()[-1] == pytest.approx(0.4 * (336 - 405))


def test_the_effect_that_is_told_helps_someone_and_says_which_rows_count():
    def varying(arm, best, supported):
        sides = Subgroup(OLDER, 0.6, around(best)), Subgroup(YOUNGER, 0.4, around(best - 50))
        return VaryingEffect(arm, [Division(*sides)], None, None, supported)

    found = Heterogeneity(True, 0, "none", [varying("call", -20, 1), varying("mail", 30, 0.7)])
    words = told(job(400, (0.3, 0.6, 0.1), heterogeneity=found))
    assert '"mail" changes' in words and "among the 70% of rows" in words


def test_figures_stored_by_0_1_0_are_not_passed_off_as_adding_up():
    rival = Reference("call", "action", 58, 70)
    regret = Regret([rival], LocalRegret(80, 4), OptimalRegret(None, ""))
    curve = [QiniPoint(0, 0, 0, 0), QiniPoint(1, 64, 54, 74)]
    stored = job(347, gain=around(-40), regret=regret, qini=curve)
    assert figures(stored)["Gain over the logged actions"] == "-40 (-50 to -30)"
    assert 'The logged actions: average "count"' in figures(job(347)).keys() - figures(stored)
    assert "clearly better than the policy, by 58 (46 to 70)" in told(stored)
    assert "need not lie on this curve" in contents.plot(stored, "qini").caption


def test_the_command_line_takes_several_caps_whatever_the_actions_are_called():
    given = by_action(["ad=0.1, call=.2", "10,000 units=1e-2", "age>=5 mail=0.3"])
    assert given == {"ad": 0.1, "call": 0.2, "10,000 units": 0.01, "age>=5 mail": 0.3}
    with pytest.raises(BadParameter, match="ACTION=NUMBER"):
        by_action(["ad=10%"])
