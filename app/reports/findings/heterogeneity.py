"""Whether the effects differ between rows, and for whom an action does best."""

from collections.abc import Iterator

from app.reports.findings.policy_terms import PolicyJob, action, condition, reward
from app.reports.wording import interval, percent


def summary(job: PolicyJob) -> Iterator[str]:
    if (measured := job.result.heterogeneity) is None:
        return
    if not measured.actions:
        yield "The log does not show that effects differ between rows, which does not rule it out."
        return
    clearest = measured.actions[0]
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
