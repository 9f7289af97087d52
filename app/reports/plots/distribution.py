"""The plots of a distribution job."""

from collections.abc import Iterator, Sequence

from app.estimators.distribution.fidelity import ColumnDistance
from app.reports.findings.distribution import Distribution
from app.reports.plots import learning
from app.reports.plots.plot import BLUE, MOST_ROWS, ORANGE, Axes, Plot, first_of, paired
from app.reports.wording import visible


def plots(job: Distribution) -> Iterator[Plot]:
    result = job.result
    yield _columns(result.columns)
    yield from learning.risk_curve(result.risk_curve, "Distance from test rows")
    yield from learning.training_curve(result.training_curve, "Distance from real rows")


def _columns(columns: Sequence[ColumnDistance]) -> Plot:
    shown = columns[:MOST_ROWS]

    def draw(axes: Axes) -> None:
        floors, distances = [own.floor for own in shown], [own.distance for own in shown]
        names = [visible(own.column) for own in shown]
        paired(axes, names, ("Generated rows", distances), ("Real rows", floors))
        axes.set_xlabel("Distance from the test rows, from 0 to 1")

    caption = (
        "How far each column's values are from those of the test rows. Even real rows differ by "
        "chance, so a column is only poorly matched where its cross lies well right of its ring."
    ) + first_of(MOST_ROWS, len(columns), "worst columns")
    return Plot("columns", "How well each column is matched", caption, draw)
