"""The plots of a classification."""

from collections.abc import Iterator, Sequence
from string import ascii_uppercase

import numpy as np

from app.reports.findings.classification import ClassificationJob
from app.reports.plots import learning
from app.reports.plots.importance import importance_plots
from app.reports.plots.plot import (
    INK,
    Axes,
    Plot,
    first_of,
    set_height,
    wrapped,
)
from app.reports.plots.probabilities import calibration, row_weights, thresholds, weighting
from app.reports.rarity import is_for_flagging
from app.reports.wording import visible
from lowfold.spelling import Label

MOST_LABELS = 10
OTHERS = "..."
LABEL_CELLS = 15
HEADING_CELLS = 34
"""The letters that fit across one line's label and all the columns'. Longer ones get a key."""


def plots(job: ClassificationJob) -> Iterator[Plot]:
    leads = is_for_flagging(job.result)
    if leads:
        yield from thresholds(job)
    yield _confusion(job)
    if not leads:
        yield from thresholds(job)
    yield calibration(job)
    yield from importance_plots(job.result)
    yield from learning.risk_curve(job.result.risk_curve, "Log loss")
    yield from learning.training_curve(job.result.training_curve, "Log loss")


def _confusion(job: ClassificationJob) -> Plot:
    labels = job.result.confusion.labels

    def draw(axes: Axes) -> None:
        names, counts = _most_confused(labels, _counts(job))
        totals, size = counts.sum(1, keepdims=True), len(names)
        shares = counts / np.where(totals, totals, 1)
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
        for (row, column), n in np.ndenumerate(counts):
            axes.text(
                column + 0.5,
                row + 0.5,
                f"{n:,.0f}" if n > 0.5 else "<1" if n else "",
                color="white" if shares[row, column] > 0.6 else INK,
                fontsize=min(11, 300 / size / max(len(f"{counts.max():,.0f}"), 3)),
                ha="center",
                va="center",
            )
        headings = names
        longest = max(map(len, names))
        crowded = (size + 1) * longest > HEADING_CELLS
        if crowded or not "".join(names).isascii():
            headings = list(ascii_uppercase[:size])
            names = [f"{key}: {name}" for key, name in zip(headings, names, strict=True)]
        names, middles = [wrapped(name, LABEL_CELLS) for name in names], np.arange(size) + 0.5
        axes.set_xticks(middles, headings)
        axes.set_yticks(middles, names)
        axes.set(xlabel="Predicted", ylabel="Actual", ylim=(size, 0), frame_on=False)
        axes.tick_params(length=0)
        axes.grid(False)
        lines = max(name.count("\n") for name in names) + 1
        set_height(axes, max(3.7, 0.8 + size * (0.15 + 0.19 * lines)))

    caption = (
        "Test rows, counted by their actual label and the one that the model gave them. The "
        "diagonal is right and the rest are mistakes. Darker is a larger share of that label."
    ) + weighting(job)
    if len(labels) > MOST_LABELS:
        caption += first_of(MOST_LABELS, len(labels), "labels in the most mistakes")
        caption += f" The rest are pooled in the last line and column ({OTHERS})."
    return Plot("confusion", "Which labels are mistaken for which", caption, draw)


def _counts(job: ClassificationJob) -> np.ndarray:
    confusion = job.result.confusion
    if job.spec.weight is None:
        return np.array(confusion.counts)
    places = {label: i for i, label in enumerate(confusion.labels)}
    actual, given = (
        [places[label] for label in side] for side in job.test_rows(["actual", "label"]).T
    )
    counts = np.zeros((len(places), len(places)))
    np.add.at(counts, (actual, given), row_weights(job))
    return counts


def _most_confused(labels: Sequence[Label], counts: np.ndarray) -> tuple[list[str], np.ndarray]:
    names = [visible(label) for label in labels]
    if len(names) <= MOST_LABELS:
        return names, counts
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_LABELS])
    pooling = np.eye(len(names), dtype=np.int64)[:, kept]
    pooling = np.column_stack([pooling, 1 - pooling.sum(1)])
    pooled = pooling.T @ counts @ pooling
    pooled[-1, -1] = 0  # It would mix hits with mistakes.
    return [*(names[i] for i in kept), OTHERS], pooled
