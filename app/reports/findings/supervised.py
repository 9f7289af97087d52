"""What a regression or a classification found."""

import math
from collections.abc import Iterator

from app.reports.findings.geometry import dimension_figure
from app.reports.finished import Finished
from app.reports.wording import above, count, estimate, interval, percent, quoted
from app.tasks.supervised.schemas import (
    ClassificationResult,
    ClassificationSpec,
    RegressionResult,
    RegressionSpec,
    SupervisedResult,
    SupervisedSpec,
)
from lowfold.intervals import Interval
from lowfold.risk_curve import RiskCurve

RegressionJob = Finished[RegressionSpec, RegressionResult]
ClassificationJob = Finished[ClassificationSpec, ClassificationResult]

MOST_TARGETS = 6
"""Of more, only the first have a figure and a plot of their own."""
WORTH_MORE_ROWS = 0.05
"""The least forecast fall in the risk that is called a gain."""


def regression_summary(job: RegressionJob) -> Iterator[str]:
    spec, result = job.spec, job.result
    metrics, linear = result.metrics, result.baseline.metrics
    # Several targets may have different units, so their errors are never averaged here.
    (first, errors), *others = (result.by_target or {str(spec.target): metrics}).items()
    told = f"{quoted(first)} are off by {interval(errors.mae, spec.confidence)} on average"
    if len(others) == 1:
        told += f", and those of {quoted(others[0][0])} by {interval(others[0][1].mae)}"
    elif others:
        told += f", and it predicts {len(others):,} more targets"
    yield f"On {_judges(spec, result)}, the model's predictions of {told}."
    if metrics.r2 is None:
        yield "A target does not vary in those rows, so they cannot show whether it has any skill."
    elif metrics.r2.lower is None:
        yield "Those rows are too few to say whether that is better than guessing the average."
    elif not above(metrics.r2, 0):
        yield "That is not clearly better than always guessing the average, so do not rely on it."
    else:
        explains = f"It explains {estimate(metrics.r2, share=True)} of the variation"
        if others and linear.r2:
            yield (
                f"{explains} in the average target, {_against_linear(metrics.r2, linear.r2)} a "
                f"linear model ({estimate(linear.r2, share=True)})."
            )
        else:
            yield (
                f"{explains}, {_against_linear(metrics.mae.affine(-1), linear.mae.affine(-1))} a "
                f"linear model, which is off by {estimate(linear.mae)}."
            )
        yield from _more_rows(result.risk_curve, "squared error")


def regression_figures(job: RegressionJob) -> Iterator[tuple[str, str]]:
    result = job.result
    several = len(by_target := result.by_target or {}) > 1
    if several:
        for name, metrics in list(by_target.items())[:MOST_TARGETS]:
            yield f"Average error of {quoted(name)}", interval(metrics.mae)
    else:
        yield "Average error (MAE)", interval(result.metrics.mae)
        yield "A linear model's average error", interval(result.baseline.metrics.mae)
        yield "Root mean squared error", interval(result.metrics.rmse)
    if result.metrics.r2:
        yield "Variation explained (R²)", interval(result.metrics.r2, share=True)
    if several and result.baseline.metrics.r2:
        yield "A linear model's R²", interval(result.baseline.metrics.r2, share=True)
    if result.true_error:
        yield "True squared error", interval(result.true_error)
    yield from _shared_figures(result)


def classification_summary(job: ClassificationJob) -> Iterator[str]:
    spec, result = job.spec, job.result
    metrics, linear = result.metrics, result.baseline.metrics
    yield (
        f"On {_judges(spec, result)}, the model gets {quoted(spec.target)} right "
        f"{interval(metrics.accuracy, spec.confidence, share=True)} of the time."
    )
    totals = [sum(row) for row in result.confusion.counts]
    commonest = result.confusion.labels[totals.index(max(totals))]
    guessing, n_present = max(totals) / sum(totals), sum(map(bool, totals))
    guess = f"always answering {quoted(commonest)} ({percent(guessing)})"
    if spec.weight is None:
        skilled = above(metrics.accuracy, guessing)
    else:
        # The confusion counts rows, so it cannot say what a fixed answer would score by weight.
        skilled, guess = above(metrics.balanced_accuracy, 1 / n_present), "chance"
    if metrics.accuracy.lower is None:
        yield f"Those rows are too few to say whether that is better than {guess}."
    elif skilled:
        yield (
            f"That beats {guess}, {_against_linear(metrics.accuracy, linear.accuracy)} a linear "
            f"model ({estimate(linear.accuracy, share=True)})."
        )
        yield from _more_rows(result.risk_curve, "error in its probabilities (log loss)")
    elif above(metrics.balanced_accuracy, 1 / n_present) or (
        metrics.auc and above(metrics.auc, 0.5)
    ):
        yield f"That is not clearly better than {guess}."
        yield "It does tell the labels apart better than chance, so use its probabilities."
    else:
        yield f"That is not clearly better than {guess}, so do not rely on it."


def classification_figures(job: ClassificationJob) -> Iterator[tuple[str, str]]:
    result, metrics = job.result, job.result.metrics
    yield "Accuracy", interval(metrics.accuracy, share=True)
    yield "Accuracy with labels counted equally", interval(metrics.balanced_accuracy, share=True)
    if metrics.auc:
        yield "AUC (0.5 is chance, 1 perfect)", interval(metrics.auc)
    yield "Log loss (lower is better)", interval(metrics.log_loss)
    yield "A linear model's accuracy", interval(result.baseline.metrics.accuracy, share=True)
    if result.true_error:
        yield "Log loss above the true probabilities'", interval(result.true_error)
    yield from _shared_figures(result)


def _judges(spec: SupervisedSpec, result: SupervisedResult) -> str:
    rows = count(result.n_test, "later row" if spec.time else "row")
    return f"{rows} kept aside for testing"


def _against_linear(score: Interval, linear: Interval) -> str:
    """Compare two scores of which the higher is the better."""
    if _leads(score, linear):
        return "and is clearly better than"
    if _leads(linear, score):
        return "but is clearly worse than"
    return "but is not clearly better than"


def _leads(first: Interval, second: Interval) -> bool:
    """Tell whether the interval for the first minus the second lies above 0.

    This is Newcombe's interval for independent estimates, which suits lopsided intervals. Two
    models tend to err on the same rows, and that makes it cautious.
    """
    if first.lower is None or second.upper is None:
        return False
    margin = math.hypot(first.estimate - first.lower, second.upper - second.estimate)
    return first.estimate - second.estimate > margin


def _more_rows(curve: RiskCurve | None, risk: str) -> Iterator[str]:
    if curve is None or not (now := curve.points[-1].risk):
        return
    ahead = curve.forecast[1]
    fall = 1 - ahead.risk / now
    if fall >= WORTH_MORE_ROWS and ahead.upper is not None and ahead.upper < now:
        yield (
            f"More rows should help: with {ahead.n:,}, the {risk} is forecast to be roughly "
            f"{percent(fall)} lower than measured here."
        )
    else:
        yield "It is not clear that more rows of the same kind would help."


def _shared_figures(result: SupervisedResult) -> Iterator[tuple[str, str]]:
    yield dimension_figure(result.geometry.intrinsic_dim, result.geometry.ambient_dim)
    yield "Rows that the final model learnt from", f"{result.n_rows:,}"
