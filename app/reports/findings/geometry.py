"""What a geometry job found."""

from collections.abc import Iterator

from app.reports.finished import Finished
from app.reports.wording import count, interval, number
from app.tasks.geometry import GeometryResult, GeometrySpec
from lowfold.intervals import Interval

GeometryJob = Finished[GeometrySpec, GeometryResult]

UNITS = {"shared": "the columns' unit", "standardised": "standard deviations"}


def summary(job: GeometryJob) -> Iterator[str]:
    result = job.result
    yield (
        f"The rows have {count(result.ambient_dim, 'column')}, and the number of independent ways "
        f"in which they vary is about {interval(result.intrinsic_dim, job.spec.confidence)}."
    )
    if result.intrinsic_dim.upper is None:
        yield f"With only {count(result.n_rows, 'different row')}, that is a rough guess."
        return
    if result.low_dimensional:
        yield (
            "That is low for so many columns, so a model should need fewer rows than the table's "
            "width suggests."
        )
    else:
        yield "That is not low enough to make learning from this table any easier."
    if result.plateau:
        yield "The figure holds steady over several sizes of neighbourhood, which supports it."
    else:
        dims = [scale.dim.estimate for scale in result.by_scale]
        yield (
            f"Treat it as rough: it lies between {number(min(dims), -1)} and "
            f"{number(max(dims), -1)}, depending on how closely you look."
        )


def figures(job: GeometryJob) -> Iterator[tuple[str, str]]:
    result = job.result
    yield dimension_figure(result.intrinsic_dim, result.ambient_dim)
    yield "Straight axes for 99% of the variance", f"{result.linear_dim:,}"
    if result.reach:
        yield f"Tightest bend (reach), in {UNITS[result.units]}", number(result.reach.estimate)
    yield "Pieces (charts) that cover the rows", f"{result.n_charts:,}"
    yield "Rows measured", f"{result.n_rows:,}"


def dimension_figure(dim: Interval, n_columns: int) -> tuple[str, str]:
    return f"Intrinsic dimension of {count(n_columns, 'column')}", interval(dim)
