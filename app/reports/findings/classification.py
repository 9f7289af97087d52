"""What a classification found."""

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
from app.reports.rarity import is_for_flagging
from app.reports.wording import above, estimate, interval, number, percent, quoted
from app.tasks.supervised.schemas import ClassificationResult, ClassificationSpec
from lowfold.spelling import number_text
from lowfold.supervised.decisions import ThresholdRow
from lowfold.supervised.metrics import ClassificationMetrics

ClassificationJob = Finished[ClassificationSpec, ClassificationResult]

USEFUL_RECALL = 0.75
RISK = "error in its probabilities (log loss)"


def summary(job: ClassificationJob) -> Iterator[str]:
    result = job.result
    if leaked := result.without_leaks:
        without = _achieves(job, leaked.metrics) if leaked.metrics else None
        yield from leak_sentences(leaked.leaks, without)
    later = result.later_rows
    rows = f"On {later_judges(later) if later else judges(job)}"
    if later and not job.spec.time:
        yield (
            f"The labels move with time. {rows}, {_achieves(job, later.metrics)}. Expect that of "
            "rows still to come."
        )
        rows = f"Within the table's own dates, on {judges(job)}"
    yield from _flagging(job, rows) if is_for_flagging(job.result) else _labelling(job, rows)
    yield from leaning(result)
    yield from handled(job)


def figures(job: ClassificationJob) -> Iterator[tuple[str, str]]:
    result, metrics, flags = job.result, job.result.metrics, is_for_flagging(job.result)
    if (leaked := result.without_leaks) and leaked.metrics:
        yield _headline(leaked.metrics, flags, "without the suspected leak")
    if (later := result.later_rows) and not job.spec.time:
        yield _headline(later.metrics, flags, "on the latest rows")
    if flags:
        first = _operating_points(result)[0]
        top = f"the top {percent(first.share)} of rows"
        yield f"Precision in {top}", percent(first.precision)
        yield f"Recall in {top}", percent(first.recall)
        yield f"Lift in {top}", f"{number(first.lift, -1)} times"
    if metrics.average_precision and result.positive_share is not None:
        label = f"Average precision ({percent(result.positive_share)} is chance)"
        ranking = [(label, interval(metrics.average_precision, share=True))]
    else:
        ranking = []
    if metrics.auc:
        ranking.append(("AUC (0.5 is chance, 1 perfect)", interval(metrics.auc)))
    labels = [
        ("Accuracy", interval(metrics.accuracy, share=True)),
        ("Accuracy with labels counted equally", interval(metrics.balanced_accuracy, share=True)),
    ]
    yield from ranking + labels if flags else labels + ranking
    yield "Log loss (lower is better)", interval(metrics.log_loss)
    linear = result.baseline.metrics
    if flags and linear.average_precision:
        yield "A linear model's average precision", interval(linear.average_precision, share=True)
    else:
        yield "A linear model's accuracy", interval(linear.accuracy, share=True)
    if result.true_error:
        yield "Log loss above the true probabilities'", interval(result.true_error)
    yield from shared_figures(result)


def _headline(metrics: ClassificationMetrics, flags: bool, where: str) -> tuple[str, str]:
    if flags and metrics.average_precision:
        return f"Average precision {where}", interval(metrics.average_precision, share=True)
    return f"Accuracy {where}", interval(metrics.accuracy, share=True)


def _achieves(job: ClassificationJob, metrics: ClassificationMetrics) -> str:
    confidence = job.spec.confidence
    if is_for_flagging(job.result) and metrics.average_precision and metrics.auc:
        precision = interval(metrics.average_precision, confidence, share=True)
        return f"the average precision is {precision}, and the AUC {interval(metrics.auc)}"
    return f"the model is right {interval(metrics.accuracy, confidence, share=True)} of the time"


def _operating_points(result: ClassificationResult) -> list[ThresholdRow]:
    """Return the model's own threshold, or one that flags as many rows as are positive, and then
    one that catches most of them."""
    rows, share = result.thresholds, result.positive_share or 0.0
    first = min(rows, key=lambda row: (row.threshold != result.threshold, abs(row.share - share)))
    wider = [row for row in rows if row.recall > first.recall and row.share < 1]
    if first.recall >= USEFUL_RECALL or not wider:
        return [first]
    return [first, min(wider, key=lambda row: abs(row.recall - USEFUL_RECALL))]


def _flagging(job: ClassificationJob, rows: str) -> Iterator[str]:
    result, metrics = job.result, job.result.metrics
    assert result.positive is not None and result.positive_share and metrics.average_precision
    positive, chance = quoted(result.positive), percent(result.positive_share)
    first, *wider = _operating_points(result)
    own = first.threshold == result.threshold
    if result.threshold is not None and not own:
        yield (
            f"At your costs a row is worth flagging from a probability of "
            f"{number(result.threshold)}, which no tested row reaches. None is called {positive}."
        )
    yield (
        f"{rows}, flagging {positive} from a probability of {_probability(first.threshold, own)}"
        f"{', as your costs call for,' * own} picks {percent(first.share)} of the rows, with a "
        f"precision of {percent(first.precision)}: a lift of {number(first.lift, -1)} times the "
        f"{chance} of all rows. That catches {percent(first.recall)} of them."
    )
    for row in wider:
        yield (
            f"From {number_text(row.threshold)} it picks {percent(row.share)} of the rows and "
            f"catches {percent(row.recall)}, with a precision of {percent(row.precision)}."
        )
    precision = interval(metrics.average_precision, job.spec.confidence, share=True)
    if not (metrics.auc and above(metrics.auc, 0.5)):
        yield (
            f"Its average precision is {precision}. It does not clearly rank rows better than "
            "chance, so do not rely on it."
        )
        return
    linear, gain = result.baseline.metrics.average_precision, result.baseline.difference
    against = against_linear(gain.average_precision if gain else None)
    yield (
        f"Its average precision is {precision}, which beats chance, {against} a linear model"
        f"{f' ({estimate(linear, share=True)})' if linear else ''}."
    )
    labelled = next((row for row in result.thresholds if row.threshold == 0.5), None)
    if result.threshold is None and (labelled is None or labelled.recall < first.recall / 2):
        yield (
            f"Few rows are more likely {positive} than not, so give a threshold when you predict, "
            "or the cost of each mistake when you fit."
        )
    yield from more_rows(result.risk_curve, RISK)


def _probability(threshold: float, own: bool) -> str:
    """A threshold from the table is typed back as it stands. The model's own need not be."""
    return number(threshold) if own else number_text(threshold)


def _labelling(job: ClassificationJob, rows: str) -> Iterator[str]:
    spec, result = job.spec, job.result
    metrics, linear, gain = result.metrics, result.baseline.metrics, result.baseline.difference
    yield (
        f"{rows}, the model gets {quoted(spec.target)} right "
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
            f"That beats {guess}, {against_linear(gain.accuracy if gain else None)} a linear "
            f"model ({estimate(linear.accuracy, share=True)})."
        )
        yield from more_rows(result.risk_curve, RISK)
    elif above(metrics.balanced_accuracy, 1 / n_present) or (
        metrics.auc and above(metrics.auc, 0.5)
    ):
        yield f"That is not clearly better than {guess}."
        yield "It does tell the labels apart better than chance, so use its probabilities."
    else:
        yield f"That is not clearly better than {guess}, so do not rely on it."
