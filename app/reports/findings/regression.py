"""What a regression found."""

from collections.abc import Iterator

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
from app.reports.wording import above, estimate, interval, level, quoted
from app.tasks.supervised.schemas import RegressionResult, RegressionSpec
from lowfold.supervised.metrics import RegressionMetrics

RegressionJob = Finished[RegressionSpec, RegressionResult]

MOST_TARGETS = 6
"""Of more, only the first have a figure and a plot of their own."""
MOST_QUANTILES = 5
LOSSES = {
    "squared": "Squared error",
    "absolute": "Absolute error: it predicts the median",
    "poisson": "Poisson deviance, for counts",
    "tweedie": "Tweedie deviance, for amounts",
}


def summary(job: RegressionJob) -> Iterator[str]:
    result = job.result
    if leaked := result.without_leaks:
        yield from leak_sentences(leaked.leaks, leaked.metrics and _achieves(job, leaked.metrics))
    later = result.later_rows
    if later and not job.spec.time:
        yield (
            f"The target moves with time. On {later_judges(later)}, "
            f"{_achieves(job, later.metrics)}. Expect that of rows still to come."
        )
        yield f"Within the table's own dates, on {judges(job)}, {_errors(job)}."
    else:
        yield f"On {later_judges(later) if later else judges(job)}, {_errors(job)}."
    yield from _verdict(result)
    yield from handled(job)


def figures(job: RegressionJob) -> Iterator[tuple[str, str]]:
    result, several = job.result, _several(job.result)
    if (leaked := result.without_leaks) and leaked.metrics:
        yield from _headline(leaked.metrics, several, "without the suspected leak")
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
    if len(result.quantiles) <= MOST_QUANTILES:
        for entry in result.quantiles:
            of = f" of {quoted(entry.target)}" if several else ""
            label = f"Rows at or below the {level(entry.level)} quantile{of}"
            yield label, interval(entry.share_at_or_below, share=True)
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


def _achieves(job: RegressionJob, metrics: RegressionMetrics) -> str:
    if _several(job.result) and metrics.r2:
        return f"the average target's R² is {interval(metrics.r2, job.spec.confidence, share=True)}"
    return f"predictions are off by {interval(metrics.mae, job.spec.confidence)} on average"


def _errors(job: RegressionJob) -> str:
    spec, result = job.spec, job.result
    (first, errors), *others = (result.by_target or {str(spec.target): result.metrics}).items()
    told = f"{quoted(first)} are off by {interval(errors.mae, spec.confidence)} on average"
    if len(others) == 1:
        told += f", and those of {quoted(others[0][0])} by {interval(others[0][1].mae)}"
    elif others:
        told += f", and it predicts {len(others):,} more targets"
    return f"the model's predictions of {told}"


def _verdict(result: RegressionResult) -> Iterator[str]:
    metrics, linear, gain = result.metrics, result.baseline.metrics, result.baseline.difference
    if metrics.r2 is None:
        yield "A target does not vary in those rows, so they cannot show whether it has any skill."
    elif metrics.r2.lower is None:
        yield "Those rows are too few to say whether that is better than guessing the average."
    elif not above(metrics.r2, 0):
        yield "That is not clearly better than always guessing the average, so do not rely on it."
    else:
        explains = f"It explains {estimate(metrics.r2, share=True)} of the variation"
        if _several(result) and linear.r2:
            yield (
                f"{explains} in the average target, {against_linear(gain.r2 if gain else None)} a "
                f"linear model ({estimate(linear.r2, share=True)})."
            )
        else:
            yield (
                f"{explains}, {against_linear(gain.mae.affine(-1) if gain else None)} a "
                f"linear model, which is off by {estimate(linear.mae)}."
            )
        yield from more_rows(result.risk_curve, "squared error")
