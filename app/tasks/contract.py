"""What the service knows about a task. Adding one means filling in a `Task`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from app.tables.columns import Column, ColumnType
from app.tables.table import Table
from lowfold.card import ModelCard, ModelColumn, SavedModel
from lowfold.control import Reporter
from lowfold.errors import Notice
from lowfold.serving.served import Served
from lowfold.spelling import Label
from lowfold.synthetic.generator import Generator

LONGEST_NAME = 200


class Schema(BaseModel):
    """A JSON object whose attribute docstrings become its OpenAPI descriptions."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Spec(Schema):
    """The fields that every job has."""

    task: str
    """What to do."""
    dataset_id: str
    """The data set to do it on."""
    name: str | None = Field(None, max_length=LONGEST_NAME)
    """A name of your own for the job and its model. `PATCH` changes it later."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to run. `auto` takes a GPU when the worker has one."""


class CardSchema(Schema):
    """A `ModelCard` as the API shows it."""

    task: str
    """The task that made it."""
    columns: list[ModelColumn]
    """The columns that it needs to predict."""
    targets: list[ModelColumn]
    """The columns that it generates, or that it predicts and `evaluate` needs as well."""
    labels: list[Label] | None = None
    """The classes of a classifier, or the actions of a policy."""
    keyed: bool = False
    """Whether each prediction's fields are keyed by target, as when `target` is a list."""
    generates: bool = False
    """Whether it generates rows, through `sample`, in place of predicting."""
    optional: list[ModelColumn] = Field([])
    """The columns of weights and of groups, which `evaluate` uses if the rows have them."""
    positive: Label | None = None
    """Of two classes, the label whose probability a `threshold` is for."""
    quantiles: list[float] = Field([])
    """The levels at which it predicts quantiles."""
    padded: list[list[str]] = Field([])
    """The columns of each channel whose traces had unequal lengths. Rows may lack its last ones."""


class PlacedPrediction(Schema):
    manifold_distance: float
    """How far the row is from the charts of the training rows. Above 1 it is off the manifold."""
    off_manifold: bool
    """True where the row lies on no chart, so that none of the reported figures covers it.
    False is no promise of accuracy."""


@dataclass(frozen=True)
class Source:
    """What a spec is checked against when it is submitted."""

    n_rows: int
    columns: Sequence[Column]
    read: Callable[[Mapping[str, ColumnType]], pd.DataFrame]
    """Load these columns. The caller waits, so a check reads few."""
    card: ModelCard | None = None
    """The card of the model in the spec's `model_id`, if it has one."""


@dataclass(frozen=True)
class Work:
    """What a running task is given."""

    columns: Sequence[Column]
    read: Callable[[Mapping[str, ColumnType]], pd.DataFrame]
    """Load these columns of the data set, each as the given type."""
    device: str
    """`cpu` or `cuda:N`, already settled between the spec and the worker."""
    report: Reporter
    model: Served | None = None
    """The model in the spec's `model_id`, if it has one."""
    truth: Generator | None = None
    """What the data set was drawn from, if it is a generated one."""
    read_as_sent: Callable[[ModelCard, Sequence[str]], Table] | None = None
    """Load a model's columns, and those to keep as they are, with a row for each of the file's."""


@dataclass(frozen=True)
class Outcome:
    """What a task hands back, to be stored in one transaction."""

    result: Schema
    warnings: Sequence[Notice] = ()
    model: SavedModel | None = None
    held_out: pd.DataFrame | None = None
    """Each row's held-out prediction, served at `/v1/jobs/{id}/predictions`."""
    dataset: pd.DataFrame | None = None
    """A new data set. Its id is written to the result's `dataset_id` when it is stored."""


@dataclass(frozen=True)
class Serving:
    """How the API shows the answers of a task's models, which `lowfold.serving` computes."""

    prediction: type[Schema]
    evaluation: type[Schema] | None = None


SpecT = TypeVar("SpecT", bound=Spec)


@dataclass(frozen=True)
class Task(Generic[SpecT]):
    """One kind of job."""

    name: str
    spec: type[SpecT]
    result: type[Schema]
    example: Mapping[str, Any]
    """A spec for OpenAPI."""
    check: Callable[[SpecT, Source], SpecT]
    """Return the spec with its defaults filled in, or raise `InvalidInput`."""
    run: Callable[[SpecT, Work], Outcome]
    serving: Serving | None = None
