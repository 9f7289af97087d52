"""A classifier's probabilities: what each threshold catches, and whether they can be trusted."""

from collections.abc import Iterator

import numpy as np

from app.reports.findings.classification import ClassificationJob
from app.reports.plots.plot import (
    BLUE,
    GREY,
    ORANGE,
    Axes,
    Plot,
    percent_ticks,
    set_height,
    whiskers,
    wrapped,
)
from app.reports.rarity import is_for_flagging
from app.reports.wording import number, percent, quoted
from lowfold.intervals import Averager
from lowfold.serving.answers import label_text
from lowfold.spelling import Label

MOST_BINS, ROWS_PER_BIN = 10, 20
TOPS = (0.04, 0.08, 0.2, 0.4, 0.6, 0.8, 1.0)
"""Where an axis of shares may end, so that a rare label's marks do not huddle in a corner."""
SHARE_TICKS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0)


def thresholds(job: ClassificationJob) -> Iterator[Plot]:
    table, positive, chance = job.result.thresholds, job.result.positive, job.result.positive_share
    if not table or positive is None or not chance:
        return

    def draw(axes: Axes) -> None:
        points = [(row.share, row.precision, row.recall) for row in table]
        shares, precisions, recalls = np.array([*points, (1, chance, 1)]).T
        axes.axhline(chance, linestyle=":", color=GREY, linewidth=1.5)
        axes.plot(shares, precisions, "o-", color=BLUE, label="Precision")
        axes.plot(shares, recalls, "s--", color=ORANGE, label="Recall")
        axes.set(xscale="log", xlabel="Rows flagged, likeliest first", ylim=(0, 1.04))
        ticks = [tick for tick in SHARE_TICKS if tick >= shares[0] / 1.5]
        axes.set_xticks(ticks, [percent(tick) for tick in ticks])
        axes.set_xticks([], minor=True)
        percent_ticks(axes.yaxis)
        lift = axes.secondary_yaxis(
            "right", (lambda share: np.asarray(share) / chance, lambda x: np.asarray(x) * chance)
        )
        lift.yaxis.set_major_formatter(lambda times, _: f"{number(times)}×")
        lift.set_ylabel("Lift: precision over chance")

    caption = (
        f"Flag the test rows likeliest to be {quoted(positive)}. Precision is how many of them "
        "are, and recall how many of all such rows they include. Flagging at random gives the "
        "dotted line. Each mark is a row of the table of thresholds."
    ) + weighting(job)
    yield Plot("thresholds", "Precision, recall and lift", caption, draw)


def calibration(job: ClassificationJob) -> Plot:
    labels = job.result.confusion.labels
    subject = labels[1] if len(labels) == 2 else None
    if job.spec.positive is not None or is_for_flagging(job.result):
        subject = job.result.positive
    grouped = "group" in job.held_out_columns

    def draw(axes: Axes) -> None:
        probabilities, happened = _forecasts(job, subject)
        weights = np.ones(len(happened)) if job.spec.weight is None else row_weights(job)
        groups = job.test_rows(["group"])[:, 0] if grouped else np.arange(len(happened))
        n_bins = int(np.clip(len(np.unique(groups)) // ROWS_PER_BIN, 2, MOST_BINS))
        # Equal probabilities share a bin, or a table sorted by label would seem miscalibrated.
        edges = np.quantile(probabilities, np.arange(1, n_bins) / n_bins)
        bins = np.searchsorted(edges, probabilities)
        said, seen = [], []
        for rows in (bins == i for i in np.unique(bins)):
            average = Averager(weights[rows], groups[rows], job.spec.confidence)
            said.append(average.mean(probabilities[rows]))
            seen.append(average.proportion(happened[rows].astype(np.float64)))
        highest = max(*said, *(share.upper or share.estimate for share in seen))
        top = next((top for top in TOPS if top >= highest), 1.0)
        axes.plot([0, top], [0, top], "--", color=GREY, linewidth=1)
        whiskers(axes, said, seen)
        percent_ticks(axes.xaxis, top)
        percent_ticks(axes.yaxis, top)
        given_to = "its answer" if subject is None else quoted(subject)
        axes.set_xlabel(wrapped(f"Probability given to {given_to}", 32))
        axes.set_ylabel("How often it was so")
        set_height(axes, 3.9)

    caption = (
        "Test rows, grouped by the probability that the model gave. On the dashed line, what it "
        "calls 20% likely happens 20% of the time. A bar that misses the line is a sign that "
        "those probabilities are off."
    ) + " In the bars, rows that belong together count as one." * grouped
    return Plot("calibration", "Can the probabilities be trusted?", caption + weighting(job), draw)


def row_weights(job: ClassificationJob) -> np.ndarray:
    weights = job.test_rows(["weight"])[:, 0]
    return np.asarray(weights / weights.mean())


def weighting(job: ClassificationJob) -> str:
    if job.spec.weight is None:
        return ""
    return f" Rows are weighted by {quoted(job.spec.weight)}, so that the average one counts 1."


def _forecasts(job: ClassificationJob, subject: Label | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each test row's probability of `subject`, or else of its likeliest label, and
    whether it had that label."""
    labels = job.result.confusion.labels
    probabilities = job.test_rows([f"probability.{label_text(label)}" for label in labels])
    actual = job.test_rows(["actual"])[:, 0]
    picked = probabilities.argmax(1)
    if subject is not None:
        picked[:] = labels.index(subject)
    return probabilities[np.arange(len(picked)), picked], actual == np.array(labels, object)[picked]
