"""Data sets as the API shows them."""

from datetime import datetime

from pydantic import ConfigDict, Field

from app.datasets.synthetic import Synthetic
from app.tables.columns import Column
from app.tables.options import ReadOptions
from app.web.paging import RecordSchema
from lowfold.errors import Notice

MAX_NAME_LENGTH = 200


class ReadQuery(ReadOptions):
    """The query of a route that reads a file. A misspelt option is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")

    def for_reader(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))


class UploadOptions(ReadQuery):
    """The query of an upload."""

    name: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="A name of your own, or else the file's."
    )


class SyntheticRequest(Synthetic):
    """A table to generate."""

    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    """A name of your own, or else the problem's."""


class Dataset(RecordSchema):
    """A table that jobs can read. It never changes."""

    id: str
    """What to send as `dataset_id`."""
    name: str | None
    """The name that it was given, or its file's."""
    n_rows: int
    """How many rows it has."""
    n_columns: int
    """How many columns it has."""
    columns: list[Column]
    """How each column was read."""
    warnings: list[Notice]
    """What the reader assumed or left out."""
    synthetic: Synthetic | None
    """What it was drawn from, if it is a generated one."""
    created_at: datetime
    """When it was stored."""
