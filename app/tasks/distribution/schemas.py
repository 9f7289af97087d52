"""The spec and result of the `distribution` task."""

from typing import Literal, Self

from pydantic import Field, model_validator

from app.tasks.contract import Schema
from app.tasks.fitting import SizedSpec
from lowfold.control import CurvePoint
from lowfold.distribution.detector import DetectedColumn
from lowfold.distribution.disclosure.measure import Disclosure
from lowfold.distribution.fidelity import BesideFloor, ColumnDistance, Overlay
from lowfold.distribution.report import Subspace
from lowfold.distribution.rules.protocol import RuleDescription
from lowfold.distribution.subspace import Structure
from lowfold.distribution.table import Training
from lowfold.geometry.summary import GeometrySummary
from lowfold.intervals import Interval
from lowfold.risk_curve import RiskCurve


class DistributionSpec(SizedSpec):
    """Learn to generate more rows like a table's."""

    task: Literal["distribution"]
    """What to do."""
    structure: Structure = "auto"
    """`subspace` generates rows in a learnt subspace, and `full` in all the columns. `auto` takes
    a subspace where the rows lie in a small one, or the table is very wide."""
    latent_dim: int | None = Field(None, ge=1, le=1024)
    """The subspace's dimension. By default it is estimated."""
    training: Training = "auto"
    """`transport` trains the generator on an optimal matching of draws to rows. `adversarial`
    trains all of it against a Lipschitz critic. `auto` picks what suits the table."""
    identifiers: list[str] | None = None
    """Columns that name a person or a thing, such as emails or account numbers. They come back as
    made-up values, and a person's rows are held out together. By default they are found."""

    @model_validator(mode="after")
    def _full_has_no_subspace(self) -> Self:
        if self.structure == "full" and self.latent_dim is not None:
            raise ValueError('`latent_dim` is a subspace\'s dimension, and "full" has none.')
        return self


class DistributionResult(Schema):
    """How like held-out rows the generated ones are."""

    n_rows: int
    """The rows that the generator learnt from."""
    n_test: int
    """The rows behind these figures, which took no part in training or stopping."""
    structure: Literal["subspace", "full"]
    """The form that was used."""
    training: Literal["transport", "adversarial"] | None = None
    """How the generator was trained. Null in a result from 0.1.0."""
    identifiers: list[str] | None = None
    """The columns whose values are made up. Null in a result from 0.1.0."""
    rules: list[RuleDescription] | None = None
    """What holds in every real row, and is kept in every generated one. Null from 0.1.0."""
    subspace_dim: int
    """The dimension of the latent draws: the subspace's, or in the full form the rows' rank."""
    subspace: Subspace | None
    """The learnt subspace. Null in the full form."""
    wasserstein: BesideFloor
    """The Wasserstein-1 distance, in the geometry's units."""
    mmd: BesideFloor
    """The maximum mean discrepancy, which compares smooth functions only and so is less noisy."""
    column_error: BesideFloor
    """The mean of the distances in `columns`."""
    columns: list[ColumnDistance]
    """Each column's distance, those furthest above their floor first."""
    correlation_error: BesideFloor
    """The mean absolute error in the correlations."""
    detection_auc: Interval
    """How well boosted trees tell generated rows from real ones: 0.5 is not at all, 1 always."""
    detected_columns: list[DetectedColumn] = Field(default_factory=list)
    """The columns that those trees lean on most. Empty unless they clearly beat chance."""
    disclosure: Disclosure | None = None
    """What the rows give away about the persons learnt from. Null in a job from 0.1.0."""
    copied_share: Interval
    """The share of generated rows nearer the training rows than to as many fresh ones. About 0.5
    is right, and 1 means copying."""
    projection: Overlay | None = None
    """Some real and generated rows in two dimensions, to look at."""
    autoregressive: bool = False
    """Whether rows are generated a cell at a time, each by a network of its own."""
    critic_steps: int
    """The adversarial steps that were kept. With none, the critic had no part in it."""
    training_curve: list[CurvePoint]
    """The Wasserstein-1 distance to training and validation rows, in the generator's units. For
    an autoregressive generator, it is the log loss of a cell."""
    risk_curve: RiskCurve | None
    """The Wasserstein-1 distance against the number of rows, unless it was turned off."""
    geometry: GeometrySummary
    """The intrinsic dimension of the generated columns."""
