"""Run one job's task, and stage what it makes. Of the worker's modules, only this has torch."""

import io
import json
import logging
import math
import resource
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace

import pandas as pd
import torch

from app.datasets import service as datasets
from app.datasets.records import DatasetRecord
from app.datasets.synthetic import Synthetic
from app.db import blobs
from app.db.engine import Database
from app.db.errors import OUTAGES
from app.errors import InvalidInput, LowfoldError
from app.estimators.control import Progress
from app.estimators.warmup import warm_up
from app.jobs.products import Products, StagedModel, StagedTable
from app.jobs.records import JobRecord
from app.models import service as models
from app.models.records import ModelRecord
from app.settings import Settings
from app.tables import Table, write_parquet
from app.tables.columns import ColumnType
from app.tasks.contract import Outcome, SavedModel, Work
from app.tasks.registry import TASKS
from workers.protocol import OUT_OF_MEMORY, Crashed, Failed, Message, Report, Succeeded

RECYCLE_GROWTH_BYTES = 2**30
"""A process that has grown by more is replaced: seconds of warming against memory held idle."""

log = logging.getLogger(__name__)


class Runner:
    """Runs jobs one after another on one device."""

    def __init__(self, wanted_device: str, send: Callable[[Message], None]) -> None:
        self.device = _settle_device(wanted_device)
        self._send = send
        self._db = Database(Settings())
        warm_up(self.device)
        self._warm_bytes = _peak_bytes()

    def run(self, job_id: str) -> Message:
        """Run the job, and return how it ended."""
        try:
            products = self._produce(job_id)
        except LowfoldError as error:
            return Failed(code=error.code, detail=error.detail, reusable=self._is_lean())
        except OUTAGES:
            return Crashed(cause="it lost the database")
        except Exception as error:
            log.exception("%s raised an error", job_id)
            if _is_out_of_memory(error):
                return OUT_OF_MEMORY
            detail = (
                f"The job met a fault in Lowfold ({type(error).__name__}). See the worker's log."
            )
            return Failed(code="internal_error", detail=detail)
        torch.cuda.empty_cache()
        return Succeeded(products=products, reusable=self._is_lean())

    def _produce(self, job_id: str) -> Products:
        with self._db.read() as session:
            job = session.get_one(JobRecord, job_id)
            dataset = DatasetRecord.find(session, job.workspace_id, job.dataset_id)
            stored = datasets.stored(dataset)
            model = None
            if job.input_model_id:
                model = ModelRecord.find(session, job.workspace_id, job.input_model_id)

        def read(expect: Mapping[str, ColumnType]) -> pd.DataFrame:
            return stored.read(self._db, expect=expect).to_pandas()

        task = TASKS[job.task]
        spec = task.spec.model_validate_json(json.dumps(job.spec))
        work = Work(
            columns=stored.columns,
            read=read,
            device="cpu" if spec.device == "cpu" else self.device,
            report=self._report,
            model=models.load(self._db, model) if model else None,
            truth=Synthetic(**dataset.synthetic).generator() if dataset.synthetic else None,
        )
        return self._stage(job.workspace_id, task.run(spec, work))

    def _report(self, progress: Progress) -> None:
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
        table = Table.from_pandas(frame)
        with tempfile.TemporaryFile() as file:
            write_parquet(table, file)
            blob_id = blobs.stage(self._db, workspace_id, file)
        return StagedTable(blob_id, table.n_rows, [column.model_dump() for column in table.columns])

    def _stage_model(self, workspace_id: str, model: SavedModel) -> StagedModel:
        description = model.description.encode()
        return StagedModel(
            card=model.card.model_dump(mode="json"),
            description_blob_id=blobs.stage(self._db, workspace_id, io.BytesIO(description)),
            weights_blob_id=blobs.stage(self._db, workspace_id, io.BytesIO(model.weights)),
            size=len(description) + len(model.weights),
        )

    def _is_lean(self) -> bool:
        return _peak_bytes() - self._warm_bytes < RECYCLE_GROWTH_BYTES


def _settle_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if wanted == "auto":
        return "cuda:0" if n_gpus else "cpu"
    index = torch.device(wanted).index or 0
    if index >= n_gpus:
        raise InvalidInput(
            "no_such_device", f"There is no {wanted}: torch sees {n_gpus} GPUs. Try --device auto."
        )
    return f"cuda:{index}"


def _is_out_of_memory(error: Exception) -> bool:
    # Torch's CPU allocator raises a plain RuntimeError.
    known = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return known or "DefaultCPUAllocator" in str(error)


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
