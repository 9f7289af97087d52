"""The plots of a construction."""

from collections.abc import Iterator

import numpy as np

from app.reports.findings.construction import ConstructionJob
from app.reports.plots.plot import BLUE, GREY, MOST_POINTS, ORANGE, Axes, Plot, thinned, wrapped
from app.reports.plots.regression import predicted
from app.reports.wording import number, quoted
from lowfold.construction.size_curve import SizeCurve

WORST_ROWS = 50
"""Rows that are shown however many others are not, since the task is about the largest error."""


def plots(job: ConstructionJob) -> Iterator[Plot]:
    yield _errors(job)
    if len(job.result.size_curve.points) > 1:
        yield _size(job.result.size_curve)
    yield predicted("predicted", job.spec.target, "", job.test_rows, job.result.n_test)


def _errors(job: ConstructionJob) -> Plot:
    def draw(axes: Axes) -> None:
        actual, value = job.test_rows(["actual", "value"]).T
        errors, epsilon = value - actual, job.spec.epsilon
        shown = np.union1d(thinned(len(errors)), np.abs(errors).argsort()[-WORST_ROWS:])
        within = np.abs(errors[shown]) <= epsilon
        for rows, mark, color, label in (
            (shown[within], "o", BLUE, "Within epsilon"),
            (shown[~within], "x", ORANGE, "Beyond it"),
        ):
            if len(rows):
                axes.plot(actual[rows], errors[rows], mark, color=color, ms=3.5, label=label)
        for limit in (-epsilon, epsilon):
            axes.axhline(limit, linestyle="--", color=GREY, linewidth=1)
        axes.set_xlabel(wrapped(f"Actual {quoted(job.spec.target)}", 32))
        axes.set_ylabel("Predicted minus actual")

    caption = (
        "Each mark is a row that was kept aside for testing. To meet epsilon, all must lie "
        "between the dashed lines."
    ) + " The worst rows are shown, with a sample of the rest." * (job.result.n_test > MOST_POINTS)
    return Plot("errors", "Errors against epsilon", caption, draw)


def _size(curve: SizeCurve) -> Plot:
    unit, grows = "Weights", "the size must grow, at least,"
    if curve.points[0].blocks:
        unit, grows = "Residual blocks", "the theorem lets the blocks grow"

    def draw(axes: Axes) -> None:
        errors, sizes = np.array([(point.epsilon, point.size) for point in curve.points]).T
        axes.plot(errors, sizes, "o-", color=BLUE, label="Built")
        axes.plot(errors[0], sizes[0], "o", color=BLUE, markersize=12, fillstyle="none")
        axes.set(xscale="log", yscale="log", xlabel="Allowed error (epsilon)", ylabel=unit)
        # The theorem's line may be far steeper, so it runs off the plot and does not squash it.
        axes.set_ylim(sizes.min() / 1.5, sizes.max() * 2)
        rise = min(curve.theory_slope * np.log(errors[-1] / errors[0]), np.log(4 * sizes.max()))
        ends = errors[-1] * np.exp([0, -rise / curve.theory_slope]), sizes[-1] * np.exp([0, rise])
        axes.plot(*ends, ":", color=GREY, linewidth=2, label="Theorem's slope")

    caption = (
        "Networks built for larger errors, beside the stored one, which is ringed. The dotted "
        f"line is how fast {grows} for the hardest target of the assumed "
        f"smoothness. Its slope is {number(curve.theory_slope)}"
    ) + ("." if curve.slope is None else f", and this target's is {number(curve.slope)}.")
    return Plot("size_curve", "What accuracy costs in size", caption, draw)
