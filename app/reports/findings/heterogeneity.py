"""Whether the effects differ between rows, and for whom they are largest."""

from collections.abc import Iterator

from app.reports.findings.policy_terms import PolicyJob, action, condition, reward
from app.reports.wording import interval, percent
from lowfold.policy.results.heterogeneity import Heterogeneity, VaryingEffect
from lowfold.policy.results.overlap import LEAST_TO_WARN


def ranked(job: PolicyJob, measured: Heterogeneity) -> list[VaryingEffect]:
    """Put first the actions that help some rows, and among those the ones given most."""
    shares = {given.action: given.share for given in job.result.shares}

    def rank(varying: VaryingEffect) -> tuple[bool, float]:
        best = varying.columns[0].best.effect if varying.columns else varying.best_third
        helps = best is not None and job.spec.goal().sign * best.estimate > 0
        return not helps, -shares[varying.action]

    return sorted(measured.actions, key=rank)


def counted_rows(varying: VaryingEffect) -> str:
    """Return a sentence that names the rows that count, unless nearly all do."""
    if varying.supported_share > 1 - LEAST_TO_WARN:
        return ""
    return (
        f" That is among the {percent(varying.supported_share)} of rows on which the log can "
        "compare the two."
    )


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
            + counted_rows(clearest)
        )
    elif clearest.best_third and clearest.worst_third:
        yield (
            f"{opening} {interval(clearest.best_third)} in the third of rows that the model finds "
            f"most promising, and by {interval(clearest.worst_third)} in the least promising; no "
            "single column clearly tells them apart." + counted_rows(clearest)
        )
