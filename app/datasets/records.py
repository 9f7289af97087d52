"""The table of data sets."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from app.db.records import JsonObject, Resource


class DatasetRecord(Resource):
    __tablename__ = "datasets"
    __table_args__ = (Index("ix_datasets_workspace", "workspace_id", "id"),)
    noun = "data set"

    name: Mapped[str | None]
    n_rows: Mapped[int]
    n_columns: Mapped[int]
    columns: Mapped[list[JsonObject]]
    warnings: Mapped[list[JsonObject]]
    synthetic: Mapped[JsonObject | None]
    blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"))
