"""What the service knows about a task. Adding one means filling in a `Task`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar, runtime_checkable

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from app.tables.columns import Column, ColumnType
from lowfold.control import Reporter
from lowfold.errors import Notice
from lowfold.serving.card import Label, ModelCard, ModelColumn, SavedModel
from lowfold.synthetic.generator import Generator

Cell = Label | None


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
    name: str | None = Field(None, max_length=200)
    """A name of your own for the job and its model."""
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


class Predictions(Protocol):
    """One prediction for each row, in the rows' order."""

    @property
    def warnings(self) -> Sequence[Notice]: ...

    def records(self) -> list[dict[str, Any]]:
        """Return them as JSON objects, each valid under the task's `prediction` schema."""

    def frame(self) -> pd.DataFrame:
        """Return them as flat columns, for CSV, Parquet and data sets."""


@runtime_checkable
class ServedModel(Protocol):
    """A model in memory. Threads may share it, and it works through large frames in batches."""

    @property
    def card(self) -> ModelCard: ...

    def predict(self, frame: pd.DataFrame, *, gradients: bool = False) -> Predictions:
        """Predict each row. Raises `InvalidInput` naming any column that is absent."""

    def evaluate(self, frame: pd.DataFrame) -> Schema:
        """Measure the error on labelled rows, under the task's `evaluation` schema."""


class Range(Schema):
    """Limits on a number or a date. Both are included."""

    min: Cell = None
    """The least value, if there is one."""
    max: Cell = None
    """The greatest."""


Condition = Cell | list[Cell] | Range


@runtime_checkable
class Sampler(Protocol):
    """A model in memory that generates rows."""

    def sample(
        self, n_rows: int, seed: int, where: Mapping[str, Condition]
    ) -> Iterator[pd.DataFrame]:
        """Return the rows in blocks. Any `InvalidInput` is raised by this call, not by a block."""


@dataclass(frozen=True)
class Source:
    """What a spec is checked against when it is submitted."""

    n_rows: int
    columns: Sequence[Column]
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
    model: ServedModel | Sampler | None = None
    """The model in the spec's `model_id`, if it has one."""
    truth: Generator | None = None
    """What the data set was drawn from, if it is a generated one."""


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
    """How the models that a task makes are used."""

    load: Callable[[SavedModel], ServedModel | Sampler]
    prediction: type[Schema] | None = None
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
