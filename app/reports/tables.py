"""The tables among a regression's or a classification's findings."""

from collections.abc import Iterator

from app.reports.findings.classification import ClassificationJob
from app.reports.findings.importance import importance_table
from app.reports.findings.regression import MOST_TARGETS, RegressionJob
from app.reports.schemas import FindingsTable
from app.reports.wording import count, interval, level, number, percent, quoted, visible
from lowfold.intervals import Interval
from lowfold.spelling import number_text
from lowfold.supervised.calibration.quantiles import QuantileMetrics
from lowfold.supervised.decisions import ThresholdRow
from lowfold.supervised.metrics import Metrics, RegressionMetrics

FEW_POSITIVES = 100
"""With fewer, a recall may be off by ten points or more."""


def regression_tables(job: RegressionJob) -> Iterator[FindingsTable]:
    yield from _later_rows(job)
    yield from _quantiles(job)
    yield from importance_table(job)


def classification_tables(job: ClassificationJob) -> Iterator[FindingsTable]:
    yield from _later_rows(job)
    yield from _thresholds(job)
    yield from importance_table(job)


def _thresholds(job: ClassificationJob) -> Iterator[FindingsTable]:
    result = job.result
    if not result.thresholds or result.positive is None or result.positive_share is None:
        return

    def cells(row: ThresholdRow) -> list[str]:
        threshold = number_text(row.threshold)
        if row.threshold == result.threshold:
            threshold = f"{number(row.threshold)} (the costs')"
        flagged = percent(row.share)
        if job.spec.weight is None:
            flagged += f" ({count(round(row.share * result.n_test), 'row')})"
        shares = map(percent, (row.precision, row.recall))
        return [threshold, flagged, *shares, f"{number(row.lift, -1)}×"]

    caption = (
        f"A test row is flagged when its probability of {quoted(result.positive)} reaches the "
        "threshold. Precision is how many flagged rows have that label, and recall how many rows "
        "with it are flagged. Lift is precision over that of flagging at random, which is "
        f"{percent(result.positive_share)}. To use a threshold, give it when you predict."
    )
    n_positive = sum(result.confusion.counts[result.confusion.labels.index(result.positive)])
    if n_positive < FEW_POSITIVES:
        caption += f" The label is in only {count(n_positive, 'test row')}, so these are rough."
    yield FindingsTable(
        name="thresholds",
        title="What each threshold catches",
        caption=caption + _flattery(job),
        headings=["Threshold", "Flagged", "Precision", "Recall", "Lift"],
        rows=list(map(cells, result.thresholds)),
    )


def _quantiles(job: RegressionJob) -> Iterator[FindingsTable]:
    targets = list(dict.fromkeys(entry.target for entry in job.result.quantiles))
    shown = [entry for entry in job.result.quantiles if entry.target in targets[:MOST_TARGETS]]
    if not shown:
        return
    several = len(targets) > 1
    ties = any(entry.share_below.estimate < entry.share_at_or_below.estimate for entry in shown)

    def cells(entry: QuantileMetrics) -> list[str]:
        return [
            *[visible(entry.target)] * several,
            level(entry.level),
            *[interval(entry.share_below, share=True)] * ties,
            interval(entry.share_at_or_below, share=True),
            interval(entry.pinball_loss),
        ]

    caption = (
        "How many held-out values fell below each quantile. Values often equal a quantile, so its "
        "level should lie between the two shares."
        if ties
        else "How many held-out values fell below each quantile, which should be about its level."
    )
    yield FindingsTable(
        name="quantiles",
        title="Do the quantiles hold?",
        caption=f"{caption} Pinball loss is in the target's units, and lower is better."
        + _flattery(job),
        headings=[*["Target"] * several, "Level", *["Below"] * ties, "At or below", "Pinball loss"],
        rows=list(map(cells, shown)),
    )


def _later_rows(job: RegressionJob | ClassificationJob) -> Iterator[FindingsTable]:
    if (later := job.result.later_rows) is None:
        return
    columns: dict[str, Metrics] = {"Latest rows": later.metrics, "A linear model": later.baseline}
    start = later.start if isinstance(later.start, str) else number_text(later.start)
    caption = (
        f"The model learnt from {count(later.n_learnt, 'earlier row')}, and was tested on the "
        f"{later.n_test:,} with {quoted(later.column)} from {start}. So was a linear model."
    )
    if job.spec.time is None:
        columns["Rows from all dates"] = job.result.metrics
        caption += (
            " Rows held out from all dates are usually easier, and say less about the future."
        )
    several = len(getattr(job.result, "by_target", None) or ()) > 1
    scores = [_scores(metrics, several) for metrics in columns.values()]
    yield FindingsTable(
        name="later_rows",
        title="How it does on later rows",
        caption=caption + _flattery(job),
        headings=["Figure", *columns],
        rows=[[name, *(column.get(name, "–") for column in scores)] for name in scores[0]],
    )


def _scores(metrics: Metrics, several_targets: bool) -> dict[str, str]:
    def written(measured: Interval | None, *, share: bool = False) -> str | None:
        return None if measured is None else interval(measured, share=share)

    if isinstance(metrics, RegressionMetrics):
        scores = {"Variation explained (R²)": written(metrics.r2, share=True)}
        if not several_targets:  # They may have different units.
            scores = {
                "Average error (MAE)": written(metrics.mae),
                "Root mean squared error": written(metrics.rmse),
                "Prediction less truth, on average": written(metrics.bias),
            } | scores
    else:
        scores = {
            "Average precision": written(metrics.average_precision, share=True),
            "AUC": written(metrics.auc),
            "Accuracy": written(metrics.accuracy, share=True),
            "Log loss": written(metrics.log_loss),
        }
    return {name: text for name, text in scores.items() if text}


def _flattery(job: RegressionJob | ClassificationJob) -> str:
    leaked = job.result.without_leaks is not None
    return " These figures rest on a suspected leak, and may be far too good." * leaked
