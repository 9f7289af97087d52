"""What a learnt or a given policy is worth."""

from collections.abc import Iterator

from app.reports.findings import heterogeneity
from app.reports.findings.policy_rivals import (
    Comparison,
    Rival,
    best_policy,
    caps,
    compare,
    fixed_action,
    is_limited,
    limits,
)
from app.reports.findings.policy_rules import MOST_NAMED, in_short
from app.reports.findings.policy_terms import POST_ACTION, PolicyJob, action, amount, reward
from app.reports.wording import (
    above,
    below,
    capital,
    count,
    number,
    percent,
    percents,
    quoted,
    visible,
)
from app.tasks.policy.schemas import PolicyResult
from lowfold.errors import joined
from lowfold.intervals import Interval

LEADING = (POST_ACTION, "clustered_assignment", "doubtful_propensity", "text_confounding")
"""The warnings that open the findings, in this order."""
PROVISOS = {
    POST_ACTION: "every feature in use was known before the action",
    "doubtful_propensity": "nothing unrecorded decided who got which action",
    "text_confounding": "the text misleads the models no more than the intervals allow for",
}
"""Beside these warnings an interval may be far from the truth, so no rule is called better."""
THIN_SUPPORT = frozenset({"weak_overlap", "unsupported_actions", "rare_actions"})
FEW_EFFECTIVE_ROWS = 30


def summary(job: PolicyJob) -> Iterator[str]:
    comparison = compare(job)
    for code in LEADING:
        yield from (visible(notice.message) for notice in job.warnings if notice.code == code)
    yield " ".join(_worth(job, comparison))
    if provisos := [words for code, words in PROVISOS.items() if code in job.warning_codes]:
        yield _provided(comparison, joined(provisos))
    else:
        yield " ".join(_verdicts(job, comparison))
        differ = job.result.heterogeneity and job.result.heterogeneity.actions
        aside = " These effects take no account of the limits." * bool(differ and is_limited(job))
        yield from (sentence + aside for sentence in heterogeneity.summary(job))
    yield from (notice.message for notice in job.warnings if notice.code == "different_goal")
    yield " ".join(_caveats(job))


def figures(job: PolicyJob) -> Iterator[tuple[str, str]]:
    spec, result, comparison = job.spec, job.result, compare(job)
    among = ", on supported rows" * bool(result.extrapolation)
    yield f"Policy's {reward(spec)}{among}", comparison.written(result.value)
    for rival in comparison.rivals:
        if rival.value and comparison.adds_up(rival):
            yield f"{capital(rival.name)}: {reward(spec)}", comparison.written(rival.value)
        yield f"Gain over {rival.name}", comparison.gain_over(rival)
    optimal = result.regret.optimal.upper
    bound = "No bound from these rows" if optimal is None else comparison.loss(optimal)
    yield f"Most it may lose to {best_policy(job)}{_within(job)}", bound
    yield from _shares(job)
    if (used := limits(job)) and used.budget is not None:
        yield "Average cost", f"{_cost(used.cost, used.budget)} (budget: {amount(used.budget)})"
    if guessed := result.extrapolation:
        yield "Rows extrapolated to", f"{guessed.n_rows:,} ({percent(guessed.share)})"
        gain = comparison.written(Interval(guessed.gain, None, None))
        yield "Gain for each of them, by the model alone", gain
    if isinstance(result, PolicyResult) and result.truth:
        yield "True loss to the best possible policy", comparison.loss(result.truth.regret)


def _shares(job: PolicyJob) -> Iterator[tuple[str, str]]:
    capped = caps(job)
    parts = sorted(job.result.shares, key=lambda part: -part.share)
    parts = [part for part in parts if part.share or part.action in capped]
    named = parts if len(parts) <= MOST_NAMED else parts[: MOST_NAMED - 1]
    rest = sum(part.share for part in parts[len(named) :])
    *shares, others = percents([*(part.share for part in named), rest], tenths=is_limited(job))
    logged = percents([*(part.logged for part in named), 1 - sum(part.logged for part in named)])
    for part, share, as_logged in zip(named, shares, logged, strict=False):
        cap = capped.get(part.action)
        beside = f"logged: {as_logged}" if cap is None else f"cap: {number(100 * cap)}%"
        yield f"Rows given {action(job, part.action)}", f"{share} ({beside})"
    if rest:
        yield f"Rows given another {_noun(job)}", others


def _worth(job: PolicyJob, comparison: Comparison) -> Iterator[str]:
    spec, result, own = job.spec, job.result, fixed_action(job)
    policy = f"{'learnt' if isinstance(result, PolicyResult) else 'given'} policy"
    among = " on the rows that the log supports" * bool(result.extrapolation)
    worth = (
        f"would make the {reward(spec)} about {comparison.written(result.value, spec.confidence)}"
        + among
    )
    if own is None:
        tested = f"{result.n_test:,} of " * (result.n_test < result.n_rows)
        yield (
            f"Choosing {quoted(spec.action)} by the {policy} {worth}, tested on "
            f"{tested}{count(result.n_rows, 'row')}."
        )
        yield in_short(job)
    else:
        yield f"The {policy} is one fixed action: give every row {action(job, own)}. That {worth}."
    if (used := limits(job)) and used.budget is not None:
        cost = _cost(used.cost, used.budget)
        yield f"It costs {cost} a row, of a budget of {amount(used.budget)}."
    if guessed := result.extrapolation:
        yield (
            f"On {count(guessed.n_rows, 'row')} ({percent(guessed.share)}) it extrapolates, giving "
            "an action that rows like them almost never got. The reward model alone puts their "
            f"average gain at {number(round(guessed.gain, -comparison.place))}, with no bound. "
            "Every other value and bound is of the remaining rows only."
        )


def _cost(cost: float, budget: float) -> str:
    """Rounding must not take the cost over the budget."""
    return amount(budget) if float(f"{cost:.3g}") > budget >= cost else number(cost)


def _provided(comparison: Comparison, proviso: str) -> str:
    if not (gains := [f"{comparison.gain_over(r)} over {r.name}" for r in comparison.rivals]):
        return f"That holds only if {proviso}. Check that before you act."
    return (
        f"It seems to gain {joined(gains)}, but that holds only if {proviso}. Otherwise a gain can "
        "come out of nothing, so check that before you act."
    )


def _verdicts(job: PolicyJob, comparison: Comparison) -> Iterator[str]:
    for rival in filter(None, (comparison.logged, comparison.at_random)):
        yield _against(comparison, rival)
    yield from _against_fixed(job, comparison)
    if not comparison.logged:
        yield "The logged actions break the limits, so it is not compared with them."


def _against(comparison: Comparison, rival: Rival) -> str:
    better, worse = ("higher", "lower") if comparison.sign > 0 else ("lower", "higher")
    if above(rival.gain, 0):
        return f"It is clearly better than {rival.name}: {comparison.gain_over(rival)} {better}."
    if below(rival.gain, 0):
        return f"It is clearly worse than {rival.name}: {comparison.gain_over(rival, -1)} {worse}."
    gain = comparison.gain_over(rival)
    return f"It is not clearly better or worse than {rival.name}: the gain is {gain}."


def _against_fixed(job: PolicyJob, comparison: Comparison) -> Iterator[str]:
    single = f"single {_noun(job)}{_within(job)}"
    if any(fixed.estimate is None for fixed in job.result.action_values):
        single += " that the log can judge"
    rival, is_fixed = comparison.strongest, fixed_action(job) is not None
    if rival is None:
        if is_fixed:
            yield f"It is the only {single}."
    elif below(rival.gain, 0):
        lead = comparison.gain_over(rival, -1)
        yield f"{capital(rival.name)} is clearly better than the policy, by {lead}."
    elif is_fixed and rival.gain.estimate >= 0:
        seems, clearly = ("is", "clearly") if above(rival.gain, 0) else ("seems", "not clearly")
        yield (
            f"It {seems} the best {single}, and no better. The next best, {rival.name}, is "
            f"{clearly} worse: the gain over it is {comparison.gain_over(rival)}."
        )
    elif all(above(other.gain, 0) for other in comparison.fixed):
        gain = comparison.gain_over(rival)
        yield f"It is clearly better than the best {single}, {rival.name}, by {gain}."
    else:
        yield _against(comparison, rival)


def _noun(job: PolicyJob) -> str:
    return "dose" if job.result.dose_response else "action"


def _within(job: PolicyJob) -> str:
    return " within the limits" * is_limited(job)


def _caveats(job: PolicyJob) -> Iterator[str]:
    assumed = (
        "the features hold everything that affected both the action and the reward"
        if job.spec.propensity is None
        else "the probabilities that you gave for the actions are right"
    )
    if (effective := job.result.overlap.effective_n) < FEW_EFFECTIVE_ROWS:
        doubt = f"The rows that follow the policy are worth only about {round(effective)}"
        yield f"{doubt}, so the evidence is thin."
    elif job.warning_codes & THIN_SUPPORT:
        yield "Some kinds of row almost never got some actions, so the evidence is thin."
    avoids = isinstance(job.result, PolicyResult) and job.spec.unsupported == "avoid"
    if avoids and "weak_overlap" in job.warning_codes:
        yield (
            "The policy gives no row an action that rows like it almost never got, even one that "
            "might help. To let it, with no bound for those rows, set `unsupported` to "
            '"extrapolate".'
        )
    yield f"These figures assume that {assumed}."
