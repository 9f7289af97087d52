"""The plots of a regression, some of which other tasks share."""

from collections.abc import Iterator

import numpy as np

from app.reports.findings.regression import MOST_TARGETS, RegressionJob
from app.reports.finished import TestRows
from app.reports.plots import learning
from app.reports.plots.importance import importance_plots
from app.reports.plots.plot import (
    BLUE,
    GREY,
    MOST_POINTS,
    Axes,
    Plot,
    set_height,
    thinned,
    wrapped,
)
from app.reports.wording import number, quoted

CROWDED = 0.15
"""Where three rows in four lie in less than this share of the range, they cannot be told apart."""
MOST_TICKS = 6


def plots(job: RegressionJob) -> Iterator[Plot]:
    result = job.result
    for i, target in enumerate(list(result.by_target or [str(job.spec.target)])[:MOST_TARGETS]):
        name = f"predicted_{i + 1}" if i else "predicted"
        suffix = f".{target}" if result.by_target else ""
        yield predicted(name, target, suffix, job.test_rows, result.n_test)
    yield from importance_plots(result)
    yield from learning.risk_curve(result.risk_curve, "Squared error")
    yield from learning.training_curve(result.training_curve, "Squared error")


def predicted(name: str, target: str, suffix: str, test_rows: TestRows, n_test: int) -> Plot:
    def draw(axes: Axes) -> None:
        rows = test_rows([f"actual{suffix}", f"value{suffix}"])
        rows = rows[np.isfinite(rows[:, 0])]
        actual, value = rows[thinned(len(rows))].T
        ends = [min(actual.min(), value.min()), max(actual.max(), value.max())]
        axes.plot(ends, ends, "--", color=GREY, linewidth=1)
        axes.plot(actual, value, "o", color=BLUE, alpha=0.5, markersize=4.5, markeredgewidth=0)
        logarithmic = _spread_out_amounts(axes, actual, value)
        ylabel = "Predicted (both scales logarithmic)" if logarithmic else "Predicted"
        axes.set(xlabel=wrapped(f"Actual {quoted(target)}", 32), ylabel=ylabel)
        set_height(axes, 3.9)

    caption = (
        "Each dot is a row that was kept aside for testing. A perfect prediction lies on the "
        "dashed line, and one that is too high lies above it."
    ) + f" Of {n_test:,} rows, at most {MOST_POINTS:,} are shown." * (n_test > MOST_POINTS)
    return Plot(name, f"Predicted against actual {quoted(target)}", caption, draw)


def _spread_out_amounts(axes: Axes, actual: np.ndarray, value: np.ndarray) -> bool:
    """Take logarithmic axes where even ones would squeeze most rows into a corner."""
    both = np.concatenate([actual, value])
    if both.min() < 0 or np.quantile(actual, 0.75) - both.min() >= CROWDED * np.ptp(both):
        return False
    if both.min() > 0:
        axes.set(xscale="log", yscale="log")
        return True
    # Zero has no logarithm, so the axes are even up to the smallest usual amount.
    powers = np.floor(np.log10([np.quantile(both[both > 0], 0.05), both.max()])).astype(int)
    ticks = [0.0, *(10.0**power for power in range(powers[0], powers[1] + 1))]
    ticks = [0.0, *ticks[: 0 : -(len(ticks) // MOST_TICKS + 1)]]
    limits = (-0.2 * 10.0 ** powers[0], 1.5 * both.max())
    for set_scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        set_scale("symlog", linthresh=10.0 ** powers[0])
        axis.set_ticks(ticks, [number(tick) for tick in ticks])
        axis.set_ticks([], minor=True)
    axes.set(xlim=limits, ylim=limits)
    return True
