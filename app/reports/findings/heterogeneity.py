"""Whether the effects differ between rows, and for whom they are largest."""

from collections.abc import Iterator

from app.reports.findings.policy_terms import PolicyJob, action, condition, reward
from app.reports.wording import interval, percent
from lowfold.policy.results.heterogeneity import Heterogeneity, VaryingEffect


def ranked(job: PolicyJob, measured: Heterogeneity) -> list[VaryingEffect]:
    """Put first the actions that the policy gives to some rows, and among those the clearest."""
    given = [share.action for share in job.result.shares if share.share]
    return sorted(measured.actions, key=lambda varying: varying.action not in given)


def summary(job: PolicyJob) -> Iterator[str]:
    if (measured := job.result.heterogeneity) is None:
        return
    if not measured.differs:
        yield "The log does not show that effects differ between rows, which does not rule it out."
        return
    clearest = ranked(job, measured)[0]
    opening = (
        f"Effects differ between rows. Against {action(job, measured.baseline)}, "
        f"{action(job, clearest.action)} changes the {reward(job.spec)} by"
    )
    if clearest.columns:
        best, rest = clearest.columns[0].best, clearest.columns[0].rest
        yield (
            f"{opening} {interval(best.effect)} where {condition(best.condition)} "
            f"({percent(best.share)} of rows), and by {interval(rest.effect)} elsewhere."
        )
    elif clearest.best_third and clearest.worst_third:
        yield (
            f"{opening} {interval(clearest.best_third)} in the third of rows that the model finds "
            f"most promising, and by {interval(clearest.worst_third)} in the least promising; no "
            "single column clearly tells them apart."
        )
