"""What must hold in the database after any fault."""

from collections import Counter

from sqlalchemy import select

from app.datasets.records import DatasetRecord
from app.db.blobs import Blob
from app.jobs.records import JobRecord
from app.models.records import ModelRecord

OWNERS = (
    DatasetRecord.blob_id,
    JobRecord.held_out_blob_id,
    ModelRecord.description_blob_id,
    ModelRecord.weights_blob_id,
)


def unowned_blobs(db, workspace_id=None):
    """Return the blobs, staged or attached, that no row refers to."""
    query = select(Blob).where(*(Blob.id.not_in(select(c).where(c.is_not(None))) for c in OWNERS))
    if workspace_id:
        query = query.filter_by(workspace_id=workspace_id)
    with db.read() as session:
        return session.scalars(query).all()


def models_by_job(db):
    with db.read() as session:
        return Counter(session.scalars(select(ModelRecord.job_id)))


def record(db, job_id):
    with db.read() as session:
        return session.get(JobRecord, job_id)


def assert_succeeded_once(db, job_id, *, crashes):
    job = record(db, job_id)
    assert (job.status, job.crashes) == ("succeeded", crashes)
    assert models_by_job(db)[job_id] == 1
    assert unowned_blobs(db, job.workspace_id) == []
