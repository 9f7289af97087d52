"""The plots of a regression, some of which other tasks share."""

from collections.abc import Iterator, Sequence

from app.reports.findings.regression import MOST_TARGETS, RegressionJob
from app.reports.finished import TestRows
from app.reports.plots import learning
from app.reports.plots.plot import (
    BLUE,
    GREY,
    MOST_POINTS,
    MOST_ROWS,
    Axes,
    Plot,
    named_rows,
    set_height,
    thinned,
    wrapped,
)
from app.reports.wording import quoted, visible
from lowfold.supervised.importance import Importance


def plots(job: RegressionJob) -> Iterator[Plot]:
    result = job.result
    for i, target in enumerate(list(result.by_target or [str(job.spec.target)])[:MOST_TARGETS]):
        name = f"predicted_{i + 1}" if i else "predicted"
        suffix = f".{target}" if result.by_target else ""
        yield predicted(name, target, suffix, job.test_rows, result.n_test)
    yield from importance(
        result.importance, "Added squared error, as a\nshare of the target's variance"
    )
    yield from learning.risk_curve(result.risk_curve, "Squared error")
    yield from learning.training_curve(result.training_curve, "Squared error")


def predicted(name: str, target: str, suffix: str, test_rows: TestRows, n_test: int) -> Plot:
    def draw(axes: Axes) -> None:
        rows = test_rows([f"actual{suffix}", f"value{suffix}"])
        actual, value = rows[thinned(len(rows))].T
        ends = [min(actual.min(), value.min()), max(actual.max(), value.max())]
        axes.plot(ends, ends, "--", color=GREY, linewidth=1)
        axes.plot(actual, value, "o", color=BLUE, alpha=0.5, markersize=4.5, markeredgewidth=0)
        axes.set(xlabel=wrapped(f"Actual {quoted(target)}", 32), ylabel="Predicted")
        set_height(axes, 3.9)

    caption = (
        "Each dot is a row that was kept aside for testing. A perfect prediction lies on the "
        "dashed line, and one that is too high lies above it."
    ) + f" Of {n_test:,} rows, {MOST_POINTS:,} are shown." * (n_test > MOST_POINTS)
    return Plot(name, f"Predicted against actual {quoted(target)}", caption, draw)


def importance(columns: Sequence[Importance], loss: str) -> Iterator[Plot]:
    shown = columns[:MOST_ROWS]

    def draw(axes: Axes) -> None:
        places = named_rows(axes, [visible(feature.column) for feature in shown])
        axes.barh(places, [feature.importance for feature in shown], height=0.7, color=BLUE)
        axes.set_xlabel(loss)

    if shown:
        caption = (
            "How much worse the predictions get when one column is shuffled, for the columns that "
            "matter most. It shows what the model leans on, not what causes what, and columns "
            "that stand in for each other may all score low."
        )
        yield Plot("importance", "Which columns matter", caption, draw)
