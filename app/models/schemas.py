"""Models, aliases and predictions as the API shows them."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, create_model, model_validator

from app.datasets.schemas import ReadQuery
from app.db.records import JsonObject
from app.models.records import ModelRecord
from app.tasks.contract import CardSchema, Schema
from app.tasks.registry import TASKS
from app.web.downloads import RAW_CSV
from app.web.openapi import DocumentedAs
from app.web.paging import RecordSchema
from lowfold.card import ModelCard
from lowfold.errors import Notice

_SERVINGS = [task.serving for task in TASKS.values() if task.serving]


class Model(CardSchema):
    """A fitted model. It outlives its job and its data set."""

    id: str
    """What to send as `model_id`."""
    name: str | None
    """The name that it or its job was given, if any."""
    title: str
    """What to show: its `name`, or else its job's number with what was asked."""
    job_id: str
    """The job that made it, which holds its metrics."""
    dataset_id: str
    """The data set that it learnt from."""
    created_at: datetime
    """When it was stored."""
    holds_training_rows: bool
    """Whether rows of the table can be read back from its files, which then only a full key may
    download, with `include_training_rows`."""

    @classmethod
    def of(cls, model: ModelRecord) -> Self:
        return cls(
            **vars(ModelCard.from_json(model.card)),
            id=model.id,
            name=model.name,
            title=model.title,
            job_id=model.job_id,
            dataset_id=model.dataset_id,
            created_at=model.created_at,
        )


class AliasTarget(Schema):
    """Where an alias should point."""

    model_id: str
    """A model's id, or another alias, whose present model is taken."""


class Alias(RecordSchema):
    """A movable name that works wherever a model's id does."""

    name: str
    """The name."""
    model_id: str
    """The model that it now stands for."""
    updated_at: datetime
    """When it was last set."""


class RowSource(Schema):
    """The rows to use: `rows` or `dataset_id`."""

    rows: list[dict[str, Any]] | None = None
    """Objects keyed by column name."""
    dataset_id: str | None = None
    """A stored data set."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.rows is None) == (self.dataset_id is None):
            raise ValueError("Send either `rows` or `dataset_id`")
        return self


class AnswerOptions(ReadQuery):
    """The query of a call that answers for each row."""

    keep: list[str] = Field([], description="A column to echo in each row's answer. Repeatable.")
    raw: bool = Field(False, description=RAW_CSV)


class PredictOptions(AnswerOptions):
    """The query of a prediction."""

    gradients: bool = Field(False, description="Add each prediction's gradient in the inputs.")
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="For two classes: the probability of `positive` from which it is the `label`. "
        "It overrides the job's `error_costs`.",
    )


def _with_kept_columns(schema: type[Schema]) -> type[BaseModel]:
    return create_model(
        schema.__name__, __base__=schema, __doc__=schema.__doc__, __cls_kwargs__={"extra": "allow"}
    )


_PREDICTIONS = dict.fromkeys(serving.prediction for serving in _SERVINGS)


class Predictions(RecordSchema):
    """The answer of `predict`."""

    predictions: list[Annotated[JsonObject, DocumentedAs(map(_with_kept_columns, _PREDICTIONS))]]
    """One for each row, in the rows' order, with any columns named in `keep`."""
    warnings: list[Notice]
    """What was unusual about these rows."""
    n_off_manifold: int
    """How many of the rows are unlike the model's training rows."""
    other_columns: list[str]
    """The columns that were sent and not read."""
