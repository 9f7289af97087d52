"""What a geometry job found."""

from collections.abc import Iterator

from app.reports.finished import Finished
from app.reports.wording import count, interval, number
from app.tasks.geometry import GeometryResult, GeometrySpec
from lowfold.errors import joined
from lowfold.intervals import Interval

GeometryJob = Finished[GeometrySpec, GeometryResult]

UNITS = {"shared": "the columns' unit", "standardised": "standard deviations"}


def summary(job: GeometryJob) -> Iterator[str]:
    result = job.result
    yield (
        f"The rows have {count(result.ambient_dim, 'column')}, and the number of independent ways "
        f"in which they vary is about {interval(result.intrinsic_dim, job.spec.confidence)}."
        + _unmeasured(result)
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
        low, *_, high = sorted(result.by_scale, key=lambda scale: scale.dim.estimate)
        yield (
            "Treat it as rough, since it changes with how closely you look: each row's "
            f"{high.n_neighbours:,} nearest neighbours suggest {number(high.dim.estimate, -1)}, "
            f"and its {low.n_neighbours:,} nearest {number(low.dim.estimate, -1)}. Noise and bends "
            "distort such single readings, so they can fall outside the interval."
        )


def figures(job: GeometryJob) -> Iterator[tuple[str, str]]:
    result = job.result
    yield dimension_figure(result.intrinsic_dim, result.ambient_dim)
    yield "Straight axes for 99% of the variance", f"{result.linear_dim:,}"
    if result.reach:
        yield f"Tightest bend (reach), in {UNITS[result.units]}", number(result.reach.estimate)
    yield "Pieces (charts) that cover the rows", f"{result.n_charts:,}"
    if result.n_table_rows is None:
        yield "Different rows measured", f"{result.n_rows:,}"
    else:
        yield "Rows measured", f"{result.n_rows:,} of {result.n_table_rows:,}"


def _unmeasured(result: GeometryResult) -> str:
    """Account for the rows of the table that were not measured."""
    if result.n_table_rows is None or result.n_copies is None:
        return ""
    n_undrawn = result.n_table_rows - result.n_rows - result.n_copies
    copies = f"{count(result.n_copies, 'repeat')} of other rows"
    undrawn = f"{count(n_undrawn, 'row')} outside a random sample"
    reasons = [text for n, text in ((result.n_copies, copies), (n_undrawn, undrawn)) if n]
    if not reasons:
        return ""
    return (
        f" That is from {result.n_rows:,} of the table's {result.n_table_rows:,} rows, leaving "
        f"out {joined(reasons)}."
    )


def dimension_figure(dim: Interval, n_columns: int) -> tuple[str, str]:
    # The label is the same for every job, so that jobs line up when they are compared.
    return "Intrinsic dimension", f"{interval(dim)} in {count(n_columns, 'column')}"
