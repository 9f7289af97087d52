"""The tables of models and aliases."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.db.records import JsonObject, Resource, Titled

MODEL_PREFIX = "model"


class ModelRecord(Titled):
    __tablename__ = "models"
    __table_args__ = (Index("ix_models_workspace", "workspace_id", "id"),)
    noun = "model or alias"

    task: Mapped[str]
    # Not foreign keys: a model outlives its job and its data set.
    job_id: Mapped[str]
    dataset_id: Mapped[str]
    card: Mapped[JsonObject]
    description_blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"))
    weights_blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"))
    size: Mapped[int]
    """The bytes in both blobs."""


class AliasRecord(Resource):
    __tablename__ = "aliases"
    __table_args__ = (UniqueConstraint("workspace_id", "name"),)
    noun = "alias"

    name: Mapped[str]
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)
    updated_at: Mapped[datetime]
