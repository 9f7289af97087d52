"""Workspaces, keys, blobs, data sets, jobs, workers, models, aliases and idempotency receipts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)


def required(name: str, *kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, nullable=False, **options)


def workspace_id(**options: Any) -> sa.Column[Any]:
    return required("workspace_id", sa.Text, sa.ForeignKey("workspaces.id"), **options)


def resource() -> list[sa.Column[Any]]:
    return [required("id", sa.Text, primary_key=True), workspace_id(), required("created_at", TIME)]


def upgrade() -> None:
    op.create_table(
        "workspaces",
        required("id", sa.Text, primary_key=True),
        required("name", sa.Text, unique=True),
        sa.Column("served_at", TIME),
    )
    op.create_table(
        "keys",
        *resource(),
        sa.Column("name", sa.Text),
        required("digest", sa.Text, unique=True),
        required("read_only", sa.Boolean),
        sa.Column("revoked_at", TIME),
    )
    op.create_table(
        "receipts",
        workspace_id(primary_key=True),
        required("route", sa.Text, primary_key=True),
        required("key", sa.Text, primary_key=True),
        required("fingerprint", sa.Text),
        required("resource_id", sa.Text),
        required("expires_at", TIME, index=True),
    )
    op.create_table(
        "blobs",
        required("id", sa.Text, primary_key=True),
        workspace_id(),
        required("size", sa.BigInteger),
        sa.Column("expires_at", TIME, index=True),
    )
    op.create_table(
        "chunks",
        required("blob_id", sa.Text, sa.ForeignKey("blobs.id", ondelete="CASCADE")),
        required("start", sa.BigInteger),
        required("data", sa.LargeBinary),
        sa.PrimaryKeyConstraint("blob_id", "start"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Parquet and weights do not compress further, so Postgres should not try.
        op.execute("ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL")
    op.create_table(
        "datasets",
        *resource(),
        sa.Column("name", sa.Text),
        required("n_rows", sa.BigInteger),
        required("n_columns", sa.BigInteger),
        required("columns", sa.JSON),
        required("warnings", sa.JSON),
        sa.Column("synthetic", sa.JSON),
        required("blob_id", sa.Text, sa.ForeignKey("blobs.id")),
        sa.Index("ix_datasets_workspace", "workspace_id", "id"),
    )
    op.create_table(
        "jobs",
        *resource(),
        sa.Column("name", sa.Text),
        required("task", sa.Text),
        required("spec", sa.JSON),
        required("dataset_id", sa.Text),
        sa.Column("input_model_id", sa.Text),
        sa.Column("model_id", sa.Text),
        required("queue", sa.Text),
        required("status", sa.Text, index=True),
        required("progress", sa.Double),
        required("stage", sa.Text),
        required("attempt", sa.BigInteger),
        required("crashes", sa.BigInteger),
        sa.Column("worker_id", sa.Text),
        sa.Column("lease_expires_at", TIME),
        sa.Column("started_at", TIME),
        sa.Column("finished_at", TIME),
        sa.Column("result", sa.JSON),
        required("warnings", sa.JSON),
        sa.Column("error", sa.JSON),
        sa.Column("held_out_blob_id", sa.Text, sa.ForeignKey("blobs.id")),
        sa.Column("held_out_columns", sa.JSON),
        sa.Column("held_out_rows", sa.BigInteger),
        sa.Index("ix_jobs_workspace", "workspace_id", "id"),
    )
    op.create_table(
        "curve_points",
        required("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE")),
        required("attempt", sa.BigInteger),
        required("position", sa.BigInteger),
        required("step", sa.BigInteger),
        required("train", sa.Double),
        required("validation", sa.Double),
        sa.PrimaryKeyConstraint("job_id", "attempt", "position"),
    )
    op.create_table(
        "workers",
        required("id", sa.Text, primary_key=True),
        required("host", sa.Text),
        required("device", sa.Text),
        required("last_heartbeat_at", TIME),
        required("expires_at", TIME),
    )
    op.create_table(
        "models",
        *resource(),
        sa.Column("name", sa.Text),
        required("task", sa.Text),
        required("job_id", sa.Text),
        required("dataset_id", sa.Text),
        required("card", sa.JSON),
        required("description_blob_id", sa.Text, sa.ForeignKey("blobs.id")),
        required("weights_blob_id", sa.Text, sa.ForeignKey("blobs.id")),
        required("size", sa.BigInteger),
        sa.Index("ix_models_workspace", "workspace_id", "id"),
    )
    op.create_table(
        "aliases",
        *resource(),
        required("name", sa.Text),
        required("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), index=True),
        required("updated_at", TIME),
        sa.UniqueConstraint("workspace_id", "name"),
    )
