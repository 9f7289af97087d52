"""Accept, find, rename and delete jobs."""

import logging
from collections.abc import Mapping

import pandas as pd
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from app.auth.service import require_unrevoked
from app.datasets import service as datasets
from app.datasets.records import DatasetRecord
from app.datasets.service import StoredTable
from app.db import blobs
from app.db.engine import Database
from app.db.idempotency import Creation
from app.db.records import Workspace, new_id
from app.jobs.fleet import waiting_stage
from app.jobs.records import ACTIVE, ANY_QUEUE, CUDA_QUEUE, JobRecord
from app.jobs.titles import default_title, opening
from app.models import service as models
from app.models.records import ModelRecord
from app.tables.columns import Column, ColumnType
from app.tables.frames import frame_of
from app.tasks.contract import Source, Spec
from app.tasks.registry import TASKS
from lowfold.card import ModelCard
from lowfold.errors import Conflict, NotFound, TooMany

log = logging.getLogger(__name__)


def submit(db: Database, creation: Creation, spec: Spec, max_queued: int) -> JobRecord:
    """Check the spec against what it will read, and commit the job."""
    workspace_id, model_id, card = creation.workspace_id, None, None
    with db.read() as session:
        if earlier := creation.recall(session):
            return JobRecord.find(session, workspace_id, earlier)
        table = datasets.stored(DatasetRecord.find(session, workspace_id, spec.dataset_id))
        if (name := getattr(spec, "model_id", None)) is not None:
            model = models.resolve(session, workspace_id, name)
            model_id, card = model.id, ModelCard.from_json(model.card)
            spec = spec.model_copy(update={"model_id": model_id})

    def read(expect: Mapping[str, ColumnType]) -> pd.DataFrame:
        return frame_of(table.read(db, expect=expect))

    # A check may read cells, which is too slow to do while others wait to write.
    spec = TASKS[spec.task].check(spec, Source(table.n_rows, table.columns, read, card))
    with db.write() as session:
        require_unrevoked(session, creation.api_key_id)
        if earlier := creation.recall(session):
            return JobRecord.find(session, workspace_id, earlier)
        _require_room(session, workspace_id, max_queued)

        # The locks make a racing delete wait, and then see this job.
        dataset = DatasetRecord.find(session, workspace_id, spec.dataset_id, lock=True)
        asked = told = spec.model_dump(mode="json")
        if model_id is not None:
            model = models.resolve(session, workspace_id, model_id, lock=True)
            told = asked | {"model_id": opening(model.title)}

        queue = CUDA_QUEUE if spec.device == "cuda" else ANY_QUEUE
        number = _next_number(session, workspace_id)
        job = JobRecord(
            id=new_id("job"),
            workspace_id=workspace_id,
            name=spec.name,
            default_title=default_title(number, spec.task, told, dataset.name),
            task=spec.task,
            spec=asked,
            dataset_id=dataset.id,
            input_model_id=model_id,
            queue=queue,
            stage=waiting_stage(session, queue),
        )
        session.add(job)
        creation.remember(session, job.id)
    log.info("The job was accepted", extra={"job_id": job.id, "attempt": job.attempt})
    return job


def _require_room(session: Session, workspace_id: str, max_queued: int) -> None:
    # Racing submissions take turns on the workspace's row, so that each counts the others.
    session.get(Workspace, workspace_id, with_for_update={"key_share": True})
    query = select(func.count(JobRecord.id)).filter_by(workspace_id=workspace_id, status="queued")
    if session.execute(query).scalar_one() >= max_queued:
        raise TooMany(
            "too_many_queued_jobs",
            f"This workspace has reached its limit of {max_queued:,} queued jobs. Wait for one to "
            "start, cancel one, or raise LOWFOLD_MAX_QUEUED_JOBS.",
        )


def _next_number(session: Session, workspace_id: str) -> int:
    session.execute(
        update(Workspace).filter_by(id=workspace_id).values(n_jobs=Workspace.n_jobs + 1)
    )
    return session.execute(select(Workspace.n_jobs).filter_by(id=workspace_id)).scalar_one()


def get(db: Database, workspace_id: str, job_id: str) -> JobRecord:
    with db.read() as session:
        return JobRecord.find(session, workspace_id, job_id)


def rename(db: Database, workspace_id: str, job_id: str, name: str | None) -> JobRecord:
    """Name the job, and its model unless that has been named otherwise."""
    with db.write() as session:
        # A worker stores the model under this same lock, so it cannot miss the name.
        job = JobRecord.find(session, workspace_id, job_id, lock=True)
        follows = ModelRecord.name.is_(None) | (ModelRecord.name == job.name)
        model = update(ModelRecord).where(ModelRecord.id == job.model_id, follows)
        session.execute(model.values(name=name))
        job.name, job.spec = name, job.spec | {"name": name}
        return job


def held_out(job: JobRecord) -> StoredTable:
    """Return the job's held-out predictions."""
    if job.status in ACTIVE:
        raise Conflict("job_active", f"The job is {job.status}. Ask again when it has succeeded.")
    if job.held_out_blob_id is None:
        raise NotFound(
            "no_predictions", "Only a job that has fitted a model has held-out predictions."
        )
    columns = [Column(**column) for column in job.held_out_columns or []]
    return StoredTable(job.held_out_blob_id, job.held_out_rows or 0, columns)


def delete(db: Database, workspace_id: str, job_id: str) -> None:
    with db.write() as session:
        job = JobRecord.find(session, workspace_id, job_id, lock=True)
        if job.status in ACTIVE:
            raise Conflict("job_active", f"The job is {job.status}. Cancel it first.")
        session.delete(job)
        if job.held_out_blob_id:
            blobs.detach(session, job.held_out_blob_id)
    if job.held_out_blob_id:
        blobs.discard(db, job.held_out_blob_id)
    db.forget_deleted()
