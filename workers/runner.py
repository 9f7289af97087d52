"""Run one job's task, and stage what it makes. Of the worker's modules, only this has torch."""

import ctypes
import errno
import io
import json
import logging
import math
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import IO, TypeVar

import pandas as pd
import pyarrow as pa
import torch

from app.datasets import service as datasets
from app.datasets.records import DatasetRecord
from app.datasets.synthetic import Synthetic
from app.db import blobs
from app.db.engine import Database
from app.db.errors import OUTAGES, explain
from app.jobs.fleet import held_up_by
from app.jobs.products import Products, StagedModel, StagedTable
from app.jobs.records import JobRecord
from app.models import service as models
from app.models.records import ModelRecord
from app.settings import Settings
from app.tables.columns import ColumnType
from app.tables.frames import frame_of, table_of
from app.tables.limits import Limits
from app.tables.table import Table
from app.tables.writing import write_parquet
from app.tasks.contract import Outcome, Work
from app.tasks.registry import TASKS
from lowfold.card import ModelCard, SavedModel
from lowfold.control import Progress
from lowfold.devices import settle_device, unusable_gpu
from lowfold.errors import Conflict, LowfoldError, NotFound
from workers.outages import crashed_by, outlast
from workers.protocol import (
    FILES_EXPIRED,
    OUT_OF_MEMORY,
    Failed,
    Message,
    Report,
    Staged,
    Succeeded,
)
from workers.warmup import warm_up

ALLOCATION_FAILURES = ("DefaultCPUAllocator", "bad_alloc", "out of memory", "ALLOC_FAILED")
"""Torch raises a plain RuntimeError with these words when C++, CUDA or cuBLAS cannot allocate."""

T = TypeVar("T")

log = logging.getLogger(__name__)


class Runner:
    """Runs jobs one after another on one device."""

    def __init__(self, wanted_device: str, send: Callable[[Message], None]) -> None:
        self.device = settle_device(wanted_device)
        self._send, self._stage_name = send, ""
        self._settings = Settings()
        self._db = Database(self._settings)
        try:
            warm_up(self.device)
        except RuntimeError as error:
            if self.device == "cpu":
                raise
            raise unusable_gpu(self.device, error) from None

    def run(self, job_id: str) -> Message:
        """Run the job, and return how it ended."""
        try:
            products = self._produce(job_id)
        except Conflict:
            return FILES_EXPIRED
        except OUTAGES as outage:
            return crashed_by(outage)
        except LowfoldError as error:
            return Failed(code=error.code, detail=error.detail, reusable=True)
        except Exception as error:
            log.exception("The job raised an error")
            if _is_out_of_memory(error):
                return OUT_OF_MEMORY
            detail = (
                f"The job met a fault in Lowfold ({type(error).__name__}). See the worker's log."
            )
            return Failed(code="internal_error", detail=detail)
        torch.cuda.empty_cache()
        return Succeeded(products=products)

    def _patiently(self, call: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                return call()
            except OUTAGES as outage:
                self._report(Progress(0.0, held_up_by(explain(outage))))
                raise

        return outlast(attempt, self._settings.lease_seconds)

    def _find(self, job_id: str) -> tuple[JobRecord, DatasetRecord, ModelRecord | None]:
        with self._db.read() as session:
            job = session.get(JobRecord, job_id)
            if job is None:
                raise NotFound("not_found", "The job was cancelled and deleted as it started.")
            dataset = DatasetRecord.find(session, job.workspace_id, job.dataset_id)
            if job.input_model_id is None:
                return job, dataset, None
            return job, dataset, ModelRecord.find(session, job.workspace_id, job.input_model_id)

    def _produce(self, job_id: str) -> Products:
        _return_free_memory()
        job, dataset, model = self._patiently(lambda: self._find(job_id))
        stored = datasets.stored(dataset)

        def read(expect: Mapping[str, ColumnType]) -> pd.DataFrame:
            return frame_of(self._patiently(lambda: stored.read(self._db, expect=expect)))

        def read_as_sent(card: ModelCard, keep: Sequence[str]) -> Table:
            expect = {column.name: column.type for column in card.columns}
            return self._patiently(
                lambda: stored.read_as_sent(self._db, Limits(), expect, keep, padded=card.padded)
            )

        task = TASKS[job.task]
        spec = task.spec.model_validate_json(json.dumps(job.spec))
        work = Work(
            columns=stored.columns,
            read=read,
            device="cpu" if spec.device == "cpu" else self.device,
            report=self._report,
            model=self._patiently(lambda: models.load(self._db, model)) if model else None,
            truth=Synthetic(**dataset.synthetic).generator() if dataset.synthetic else None,
            read_as_sent=read_as_sent,
        )
        return self._stage(job.workspace_id, task.run(spec, work))

    def _report(self, progress: Progress) -> None:
        if progress.stage != self._stage_name:
            self._stage_name = progress.stage
            _return_free_memory()
        point = progress.point
        if point and not math.isfinite(point.train + point.validation):  # JSON has no NaN.
            progress = replace(progress, point=None)
        self._send(Report(progress=progress))

    def _stage(self, workspace_id: str, outcome: Outcome) -> Products:
        return Products(
            result=json.loads(outcome.result.model_dump_json()),
            warnings=[asdict(notice) for notice in outcome.warnings],
            dataset=self._stage_table(workspace_id, outcome.dataset),
            held_out=self._stage_table(workspace_id, outcome.held_out),
            model=self._stage_model(workspace_id, outcome.model) if outcome.model else None,
        )

    def _stage_table(self, workspace_id: str, frame: pd.DataFrame | None) -> StagedTable | None:
        if frame is None:
            return None
        table = table_of(frame)
        with io.BytesIO() as file:
            write_parquet(table, file)
            blob_id = self._stage_file(workspace_id, file)
        return StagedTable(blob_id, table.n_rows, [column.model_dump() for column in table.columns])

    def _stage_model(self, workspace_id: str, model: SavedModel) -> StagedModel:
        description = model.description.encode()
        return StagedModel(
            card=model.card.to_json(),
            description_blob_id=self._stage_file(workspace_id, io.BytesIO(description)),
            weights_blob_id=self._stage_file(workspace_id, io.BytesIO(model.weights)),
            size=len(description) + len(model.weights),
        )

    def _stage_file(self, workspace_id: str, file: IO[bytes]) -> str:
        blob_id = self._patiently(lambda: blobs.stage(self._db, workspace_id, file))
        self._send(Staged(blob_id=blob_id))
        return blob_id


def _is_out_of_memory(error: Exception) -> bool:
    return (
        isinstance(error, MemoryError | torch.OutOfMemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, RuntimeError) and any(w in str(error) for w in ALLOCATION_FAILURES))
    )


def _return_free_memory() -> None:
    """Allocators keep what one stage freed, in holes too small for the next stage's arrays."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
