"""What a regression found."""

from collections.abc import Iterator

from app.reports.findings.importance import leaning
from app.reports.findings.supervised import (
    against_linear,
    handled,
    judges,
    later_judges,
    leak_sentences,
    more_rows,
    shared_figures,
)
from app.reports.finished import Finished
from app.reports.wording import above, below, estimate, interval, level, quoted
from app.tasks.supervised.schemas import RegressionResult, RegressionSpec
from lowfold.supervised.metrics import RegressionMetrics

RegressionJob = Finished[RegressionSpec, RegressionResult]

MOST_TARGETS = 6
"""Of more, only the first have a figure and a plot of their own."""
PROMISING = 0.3
"""Explaining this share is not called useless, even where its interval reaches zero."""
LOSSES = {
    "squared": "Squared error",
    "absolute": "Absolute error: it predicts the median",
    "poisson": "Poisson deviance, for counts",
    "tweedie": "Tweedie deviance, for amounts",
}


def summary(job: RegressionJob) -> Iterator[str]:
    result = job.result
    if leaked := result.without_leaks:
        without = _achieves(job, leaked.metrics, leaked.target) if leaked.metrics else None
        yield from leak_sentences(leaked.leaks, without)
    later = result.later_rows
    rows = later_judges(later, _several(result)) if later else judges(job)
    if later and not job.spec.time:
        yield (
            f"The target moves with time. On {rows}, {_achieves(job, later.metrics)}. Expect that "
            "of rows still to come."
        )
        yield f"Within the table's own dates, on {judges(job)}, {_errors(job)}."
    else:
        yield f"On {rows}, {_errors(job)}."
    yield from _verdict(job)
    yield from _calibration(result)
    yield from leaning(result)
    yield from handled(job)


def figures(job: RegressionJob) -> Iterator[tuple[str, str]]:
    result, several = job.result, _several(job.result)
    if (leaked := result.without_leaks) and leaked.metrics:
        of = f"of {quoted(leaked.target)} " if leaked.target else ""
        yield from _headline(leaked.metrics, False, f"{of}without the suspected leak")
    if (later := result.later_rows) and not job.spec.time:
        yield from _headline(later.metrics, several, "on the latest rows")
    if several:
        for name, metrics in list((result.by_target or {}).items())[:MOST_TARGETS]:
            yield f"Average error of {quoted(name)}", interval(metrics.mae)
    else:
        yield "Average error (MAE)", interval(result.metrics.mae)
        yield "A linear model's average error", interval(result.baseline.metrics.mae)
        yield "Root mean squared error", interval(result.metrics.rmse)
    if result.metrics.r2:
        yield "Variation explained (R²)", interval(result.metrics.r2, share=True)
    if several and result.baseline.metrics.r2:
        yield "A linear model's R²", interval(result.baseline.metrics.r2, share=True)
    if result.metrics.deviance_explained:
        of = "Absolute error" if job.spec.loss == "absolute" else "Deviance"
        yield f"{of} explained", interval(result.metrics.deviance_explained, share=True)
    if result.true_error:
        yield "True squared error", interval(result.true_error)
    losses = [result.loss] if isinstance(result.loss, str) else result.loss.values()
    if set(losses) != {"squared"}:
        yield "Fitted by", "; ".join(LOSSES[name] for name in dict.fromkeys(losses))
    yield from shared_figures(result)


def _several(result: RegressionResult) -> bool:
    """Several targets may have different units, so their errors are never averaged here."""
    return len(result.by_target or {}) > 1


def _headline(metrics: RegressionMetrics, several: bool, where: str) -> Iterator[tuple[str, str]]:
    if not several:
        yield f"Average error {where}", interval(metrics.mae)
    if metrics.r2:
        yield f"R² {where}", interval(metrics.r2, share=True)


def _achieves(job: RegressionJob, metrics: RegressionMetrics, target: str | None = None) -> str:
    if _several(job.result) and metrics.r2 and target is None:
        return f"the average target's R² is {interval(metrics.r2, job.spec.confidence, share=True)}"
    of = f" of {quoted(target)}" if target else ""
    return f"predictions{of} are off by {interval(metrics.mae, job.spec.confidence)} on average"


def _errors(job: RegressionJob) -> str:
    spec, result = job.spec, job.result
    (first, errors), *others = (result.by_target or {str(spec.target): result.metrics}).items()
    told = f"{quoted(first)} are off by {interval(errors.mae, spec.confidence)} on average"
    if len(others) == 1:
        told += f", and those of {quoted(others[0][0])} by {interval(others[0][1].mae)}"
    elif others:
        told += f", and it predicts {len(others):,} more targets"
    return f"the model's predictions of {told}"


def _verdict(job: RegressionJob) -> Iterator[str]:
    result = job.result
    metrics, linear, gain = result.metrics, result.baseline.metrics, result.baseline.difference
    # A few large amounts decide R², and it gives the model credit for knowing the exposure.
    by_deviance = metrics.deviance_explained is not None
    skill = metrics.deviance_explained or metrics.r2
    of, guess = "deviance" if by_deviance else "variation", "the average"
    if job.spec.loss == "absolute":
        of, guess = "absolute error", "the median"
    guess += " rate" * bool(by_deviance and job.spec.exposure)
    if skill is None:
        yield "A target does not vary in those rows, so they cannot show whether it has any skill."
        return
    if skill.lower is None:
        yield f"Those rows are too few to say whether that is better than guessing {guess}."
    elif not above(skill, 0) and skill.estimate >= PROMISING:
        yield (
            f"It seems to explain {interval(skill, share=True)} of the {of}, but few rows, or a "
            "few large errors, leave that uncertain."
        )
    elif not above(skill, 0):
        yield f"That is not clearly better than always guessing {guess}, so do not rely on it."
    else:
        explains = f"It explains {estimate(skill, share=True)} of the {of}"
        if linear_skill := linear.deviance_explained or (_several(result) and linear.r2):
            explains += " in the average target" * _several(result)
            against = against_linear((gain.deviance_explained or gain.r2) if gain else None)
            yield f"{explains}, {against} a linear model ({estimate(linear_skill, share=True)})."
        else:
            against = against_linear(gain.mae.affine(-1) if gain else None)
            yield f"{explains}, {against} a linear model, which is off by {estimate(linear.mae)}."
        yield from more_rows(result.risk_curve, "squared error")


def _calibration(result: RegressionResult) -> Iterator[str]:
    """Values that tie with a quantile may count on either side of it."""
    strays = [
        entry
        for entry in result.quantiles
        if above(entry.share_below, entry.level) or below(entry.share_at_or_below, entry.level)
    ]
    if strays:
        first = strays[0]
        too_high = first.share_below.estimate > first.level
        share = first.share_below if too_high else first.share_at_or_below
        yield (
            f"The {level(first.level)} quantile of {quoted(first.target)} is too "
            f"{'high' if too_high else 'low'}: {interval(share, share=True)} of rows fall under it."
        )
    elif result.quantiles:
        yield "The quantiles hold at their levels, as far as those rows can tell."
