"""The tables of jobs, of their training curves and of workers."""

from datetime import datetime
from typing import Literal

from sqlalchemy import JSON, ForeignKey, Index, Text, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.db.records import JsonObject, Record, Resource, Titled
from lowfold.errors import Conflict

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE = ("queued", "running")

ANY_QUEUE, CUDA_QUEUE = "any", "cuda"


class JobRecord(Titled):
    __tablename__ = "jobs"
    __table_args__ = (Index("ix_jobs_workspace", "workspace_id", "id"),)
    noun = "job"

    task: Mapped[str]
    spec: Mapped[JsonObject]
    # Not foreign keys: an ended job outlives what it read and what it made.
    dataset_id: Mapped[str]
    input_model_id: Mapped[str | None]
    model_id: Mapped[str | None]

    queue: Mapped[str]
    status: Mapped[Status] = mapped_column(Text, default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str]
    attempt: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)
    worker_id: Mapped[str | None]
    lease_expires_at: Mapped[datetime | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    result: Mapped[JsonObject | None]
    warnings: Mapped[list[JsonObject]] = mapped_column(default=list)
    error: Mapped[JsonObject | None]
    held_out_blob_id: Mapped[str | None] = mapped_column(ForeignKey("blobs.id"))
    held_out_columns: Mapped[list[JsonObject] | None]
    held_out_rows: Mapped[int | None]


class PointRecord(Record):
    __tablename__ = "curve_points"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    attempt: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    step: Mapped[int]
    train: Mapped[float]
    validation: Mapped[float]


class WorkerRecord(Record):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    device: Mapped[str]
    memory_pools: Mapped[list[str] | None] = mapped_column(JSON)
    last_heartbeat_at: Mapped[datetime]
    expires_at: Mapped[datetime]


def refuse_if_in_use(session: Session, resource: Resource) -> None:
    """Raise `Conflict` if an active job reads this data set or model."""
    reads = (JobRecord.dataset_id == resource.id) | (JobRecord.input_model_id == resource.id)
    job_id = session.scalar(select(JobRecord.id).where(JobRecord.status.in_(ACTIVE), reads))
    if job_id:
        raise Conflict(
            "in_use", f'Job "{job_id}" is using "{resource.id}". Wait for the job or cancel it.'
        )
