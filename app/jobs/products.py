"""What a finished job has made: staged by its process, and stored by its supervisor."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from app.datasets.records import DatasetRecord
from app.db import blobs
from app.db.records import JsonObject, new_id
from app.jobs.records import JobRecord
from app.models.records import MODEL_PREFIX, ModelRecord


@dataclass(frozen=True)
class StagedTable:
    blob_id: str
    n_rows: int
    columns: list[JsonObject]


@dataclass(frozen=True)
class StagedModel:
    card: JsonObject
    description_blob_id: str
    weights_blob_id: str
    size: int


@dataclass(frozen=True)
class Products:
    """A task's outcome, with everything bulky already in staged blobs."""

    result: JsonObject
    warnings: list[JsonObject]
    model: StagedModel | None = None
    held_out: StagedTable | None = None
    dataset: StagedTable | None = None

    @property
    def blob_ids(self) -> list[str]:
        ids = [table.blob_id for table in (self.held_out, self.dataset) if table]
        if self.model:
            ids += [self.model.description_blob_id, self.model.weights_blob_id]
        return ids

    def store(self, session: Session, job: JobRecord) -> None:
        """Add them all to the transaction that ends the job."""
        for blob_id in self.blob_ids:
            blobs.attach(session, blob_id)
        job.result, job.warnings = self.result, self.warnings
        if self.held_out:
            job.held_out_blob_id = self.held_out.blob_id
            job.held_out_columns, job.held_out_rows = self.held_out.columns, self.held_out.n_rows
        if self.model:
            job.model_id = new_id(MODEL_PREFIX)
            model = ModelRecord(
                id=job.model_id,
                workspace_id=job.workspace_id,
                name=job.name,
                default_title=job.default_title,
                task=job.task,
                job_id=job.id,
                dataset_id=job.dataset_id,
                **vars(self.model),
            )
            session.add(model)
        if self.dataset:
            dataset = DatasetRecord(
                id=new_id("ds"),
                workspace_id=job.workspace_id,
                name=job.title,
                n_columns=len(self.dataset.columns),
                warnings=[],
                **vars(self.dataset),
            )
            session.add(dataset)
            job.result = {**self.result, "dataset_id": dataset.id}
