"""Runs geometry jobs."""

from typing import Literal

from app.tasks.contract import Outcome, Schema, Source, Task, Work
from app.tasks.fitting import EXAMPLE, FitSpec
from lowfold.fitting.columns import Columns
from lowfold.geometry.dimension import Scale
from lowfold.geometry.metric import Units
from lowfold.geometry.reach import Reach
from lowfold.geometry.survey import Atlas, Projection, require_different_rows, survey
from lowfold.intervals import Interval


class GeometrySpec(FitSpec):
    """Measure the manifold that a table's rows lie near."""

    task: Literal["geometry"]
    """What to do."""
    units: Literal["auto", "shared", "standardised"] = "auto"
    """How distances are measured. `shared` keeps the number columns in their own unit, as suits
    pixels, spectra and coordinates. `standardised` divides each by its spread. `auto` judges by
    the columns' names and spreads."""


class Plateau(Schema):
    """The scales over which the dimension holds steady."""

    from_radius: float
    """The radius of the finest of them."""
    to_radius: float
    """The radius of the coarsest."""


class GeometryResult(Schema):
    """The shape of a table's rows."""

    n_rows: int
    """The different rows that were measured. A large table is sampled."""
    n_table_rows: int | None = None
    """The rows of the data set. Null, like `n_copies`, in a result that 0.1.0 stored."""
    n_copies: int | None = None
    """The rows that were left out for repeating another in every measured column."""
    units: Units
    """What every length here is in. Distances are Euclidean: in the number columns' own unit if
    `shared`, and in standard deviations if `standardised`. A change of category counts as one
    column's typical deviation."""
    intrinsic_dim: Interval
    """The dimension d of the manifold that the rows lie near."""
    ambient_dim: int
    """The number of feature columns, D."""
    linear_dim: int
    """The number of principal axes that hold 99% of the variance."""
    low_dimensional: bool
    """False where d is close to D, or too high for any table to fill the manifold."""
    by_scale: list[Scale]
    """The dimension at each size of neighbourhood, finest first."""
    plateau: Plateau | None
    """Null where the dimension keeps changing with the scale."""
    reach: Reach | None
    """The reach τ, or null where it cannot be measured."""
    no_reach_reason: str | None
    """Why `reach` is null."""
    n_charts: int
    """The number of charts in `atlas`."""
    atlas: Atlas
    """The flat pieces that cover the rows."""
    projection: Projection
    """Some of the rows in two dimensions."""


def _check(spec: GeometrySpec, source: Source) -> GeometrySpec:
    Columns(source.columns, spec).features()
    require_different_rows(source.n_rows)
    return spec


def _run(spec: GeometrySpec, work: Work) -> Outcome:
    control, columns = spec.control(work), Columns(work.columns, spec)
    frame = work.read({column.name: columns.type_of(column) for column in columns.features()})
    units = None if spec.units == "auto" else spec.units
    surveyed = survey(
        frame, control, spec.confidence, columns.named(), units, columns.categorical()
    )
    plateau = None
    if surveyed.plateau:
        plateau = Plateau(
            from_radius=surveyed.plateau[0].radius, to_radius=surveyed.plateau[-1].radius
        )
    result = GeometryResult(
        n_rows=surveyed.n_rows,
        n_table_rows=len(frame),
        n_copies=surveyed.n_copies,
        units=surveyed.units,
        **vars(surveyed.summary),
        by_scale=surveyed.by_scale,
        plateau=plateau,
        reach=surveyed.reach if isinstance(surveyed.reach, Reach) else None,
        no_reach_reason=surveyed.reach if isinstance(surveyed.reach, str) else None,
        n_charts=len(surveyed.atlas.charts),
        atlas=surveyed.atlas,
        projection=surveyed.projection,
    )
    return Outcome(result, surveyed.warnings)


GEOMETRY = Task(
    name="geometry",
    spec=GeometrySpec,
    result=GeometryResult,
    example={"task": "geometry", **EXAMPLE, "exclude": ["target"]},
    check=_check,
    run=_run,
)
