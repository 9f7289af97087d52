"""The plots of a distribution job."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.reports.findings.disclosure import DistributionJob, unit
from app.reports.plots import learning
from app.reports.plots.geometry import principal_plane
from app.reports.plots.plot import (
    BLUE,
    GREY,
    MOST_ROWS,
    ORANGE,
    Axes,
    Plot,
    first_of,
    named_rows,
    paired,
    whiskers,
)
from app.reports.wording import percent, visible
from lowfold.distribution.disclosure.inference import ColumnInference
from lowfold.distribution.fidelity import ColumnDistance, Overlay


def plots(job: DistributionJob) -> Iterator[Plot]:
    result = job.result
    if result.projection:
        yield _overlay(result.projection)
    yield _columns(result.columns)
    if result.disclosure and result.disclosure.inference:
        yield _inference(result.disclosure.inference, unit(job))
    yield from learning.risk_curve(result.risk_curve, "Distance from test rows")
    loss = "Log loss of a cell" if result.autoregressive else "Distance from real rows"
    yield from learning.training_curve(result.training_curve, loss)


def _overlay(rows: Overlay) -> Plot:
    def draw(axes: Axes) -> None:
        real, generated = np.array(rows.real).T, np.array(rows.generated).T
        axes.plot(*real, "o", color=BLUE, alpha=0.55, markersize=4, mew=0, label="Real rows")
        axes.plot(*generated, "x", color=ORANGE, alpha=0.7, markersize=3.5, label="Generated rows")
        principal_plane(axes)

    caption = (
        "Real rows and as many generated ones, seen along the two directions in which the real "
        f"ones spread most ({percent(rows.variance_share)} of the variance). The two should cover "
        "the same places, equally densely."
    )
    return Plot("real_and_generated", "Real against generated rows", caption, draw)


def _columns(columns: Sequence[ColumnDistance]) -> Plot:
    shown = columns[:MOST_ROWS]

    def draw(axes: Axes) -> None:
        floors, distances = [match.floor for match in shown], [match.distance for match in shown]
        names = [visible(match.column) for match in shown]
        paired(axes, names, ("Generated rows", distances), ("Real rows", floors))
        axes.set_xlabel("Distance from the test rows, from 0 to 1")

    caption = (
        "How far each column's values are from those of the test rows. Even real rows differ by "
        "chance, so a column is only poorly matched where its cross lies well right of its ring."
    ) + first_of(MOST_ROWS, len(columns), "worst columns")
    return Plot("columns", "How well each column is matched", caption, draw)


def _inference(guesses: Sequence[ColumnInference], person: str) -> Plot:
    shown = guesses[:MOST_ROWS]

    def draw(axes: Axes) -> None:
        names = [visible(g.column) + ", from fixed columns" * (g.known == "fixed") for g in shown]
        excesses = [guess.right.excess.affine(100) for guess in shown]
        whiskers(axes, named_rows(axes, names), excesses, across=True)
        axes.axvline(0, color=GREY, linewidth=1, zorder=0)
        axes.set_xlabel("Further right guesses in 100")

    caption = (
        f"Each column is guessed from the generated row most like what is known of a {person}. The "
        f"marks show how much more often that is right for a training {person} than for a held-out "
        "one. A bar wholly right of zero is something given away."
    ) + first_of(MOST_ROWS, len(guesses), "worst")
    return Plot("inference", "What can be inferred through generated rows", caption, draw)
