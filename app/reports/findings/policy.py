"""What a learnt or a given policy is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.reports.findings.policy_terms import PolicyJob, action, condition, reward
from app.reports.wording import above, below, count, interval, number, percent, quoted
from app.tasks.policy.schemas import JudgedPolicy, PolicyResult
from lowfold.policy.conditions import Condition
from lowfold.policy.references import Reference

THIN_SUPPORT = frozenset({"weak_overlap", "unsupported_actions", "rare_actions"})
FEW_EFFECTIVE_ROWS = 30
MOST_SHARES = 4


@dataclass(frozen=True)
class Rules:
    lines: list[str]
    note: str


def summary(job: PolicyJob) -> Iterator[str]:
    spec, result = job.spec, job.result
    learnt = isinstance(result, PolicyResult)
    judges = count(result.n_test, "row") + " kept aside for testing" * learnt
    yield (
        f"Choosing {quoted(spec.action)} by the {'learnt' if learnt else 'given'} policy would "
        f"make the {reward(spec)} about {interval(result.value, spec.confidence)}, judging by "
        f"{judges}."
    )
    yield f"{_against_logging(job)}{_against_fixed(job)}."
    yield _caveat(job)


def figures(job: PolicyJob) -> Iterator[tuple[str, str]]:
    spec, result = job.spec, job.result
    yield f"Policy's {reward(spec)}", interval(result.value)
    yield "Gain over the logged actions (above 0 is better)", interval(result.gain)
    yield f"Logged {reward(spec)}, over all rows", interval(result.logging_value)
    if best := _best_fixed(result):
        label = f"Most it may lose to always giving {action(job, best.reference)}"
        yield label, number(best.upper) if best.upper > 0 else "Nothing"
    optimal = result.regret.optimal.upper
    bound = "No bound from these rows" if optimal is None else number(optimal)
    yield "Most it may lose to the best possible policy", bound
    for given in sorted(result.shares, key=lambda given: -given.share)[:MOST_SHARES]:
        if given.share:
            text = f"{percent(given.share)} (logged: {percent(given.logged)})"
            yield f"Rows given {action(job, given.action)}", text
    if isinstance(result, PolicyResult) and result.truth:
        yield "True loss to the best possible policy", number(result.truth.regret)


def rules(job: PolicyJob) -> Rules | None:
    tree, lines = job.result.tree, []
    if len(tree.leaves) < 2:
        return None
    for leaf in sorted(tree.leaves, key=lambda leaf: -leaf.share):
        where = " and ".join(map(condition, _without_implied(leaf.conditions)))
        lines.append(
            f"Give {action(job, leaf.action)} where {where} ({percent(leaf.share)} of rows)."
        )
    note = (
        f"These rules agree with the policy on {percent(tree.agreement)} of rows. The figures are "
        "for the policy itself."
    )
    return Rules(lines, note)


def _without_implied(path: Sequence[Condition]) -> Iterator[Condition]:
    """Drop each test that a later and so tighter test of the same column makes needless."""
    for i, test in enumerate(path):
        later = {other.operator for other in path[i + 1 :] if other.column == test.column}
        if "==" not in later and (test.operator == "!=" or test.operator not in later):
            yield test


def _against_logging(job: PolicyJob) -> str:
    gain = job.result.gain
    better, worse = ("higher", "lower") if job.spec.direction == "maximize" else ("lower", "higher")
    logged = "the actions that were logged"
    if above(gain, 0):
        return f"That is {interval(gain)} {better}, and so better, than under {logged}"
    if below(gain, 0):
        return f"That is {interval(gain.affine(-1))} {worse}, and so worse, than under {logged}"
    return f"That is not clearly better than {logged}, with a gain of {interval(gain)}"


def _against_fixed(job: PolicyJob) -> str:
    result = job.result
    if len(given := [part.action for part in result.shares if part.share]) == 1:
        return f"; the policy simply gives every row {action(job, given[0])}"
    if (best := _best_fixed(result)) is None:
        return ""
    if all(rival.upper < 0 for rival in result.regret.references if rival.kind == "action"):
        return "; it beats every fixed action that the log can judge"
    if best.estimate > 0:
        return f"; simply giving every row {action(job, best.reference)} looks at least as good"
    return f"; it is not shown to beat simply giving every row {action(job, best.reference)}"


def _best_fixed(result: JudgedPolicy) -> Reference | None:
    fixed = [rival for rival in result.regret.references if rival.kind == "action"]
    return max(fixed, key=lambda rival: rival.estimate, default=None)


def _caveat(job: PolicyJob) -> str:
    assumed = (
        "the features hold everything that affected both the action and the reward"
        if job.spec.propensity is None
        else "the probabilities that you gave for the actions are right"
    )
    if (effective := job.result.overlap.effective_n) < FEW_EFFECTIVE_ROWS:
        doubt = f"The rows that follow the policy are worth only about {round(effective)}"
    elif job.warning_codes & THIN_SUPPORT:
        doubt = "Some kinds of row almost never got some actions"
    else:
        return f"These figures assume that {assumed}."
    return f"{doubt}, so the evidence is thin, and it assumes that {assumed}."
