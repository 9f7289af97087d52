"""Store, read and delete data sets."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from app.auth.service import require_unrevoked
from app.datasets.records import DatasetRecord
from app.db import blobs
from app.db.engine import Database
from app.db.idempotency import Creation
from app.db.records import DeletionCheck, JsonObject, new_id
from app.tables.assembly import Wanted
from app.tables.columns import Column, ColumnType
from app.tables.limits import Limits
from app.tables.stored import has_hidden_columns, read_for_model, read_stored
from app.tables.table import Summary, Table
from lowfold.frames.lengths import Padded


@dataclass(frozen=True)
class StoredTable:
    """A table in a Parquet blob."""

    blob_id: str
    n_rows: int
    columns: Sequence[Column]

    def read(
        self,
        db: Database,
        *,
        expect: Mapping[str, ColumnType] | None = None,
        keep: Sequence[str] = (),
        optional: Collection[str] = (),
        offset: int = 0,
        limit: int | None = None,
    ) -> Table:
        with blobs.open_blob(db, self.blob_id) as file:
            return read_stored(
                file,
                self.columns,
                expect=expect,
                keep=keep,
                optional=optional,
                offset=offset,
                limit=limit,
            )

    def read_as_sent(
        self,
        db: Database,
        limits: Limits,
        expect: Mapping[str, ColumnType],
        keep: Sequence[str] = (),
        optional: Collection[str] = (),
        padded: Padded = (),
    ) -> Table:
        """Return the rows for a model to answer: one for each row of the uploaded file."""
        limits.check_rows(self.n_rows)
        with blobs.open_blob(db, self.blob_id) as file:
            wanted = Wanted(expect, keep, optional, padded)
            return read_for_model(file, self.columns, limits, wanted)

    def has_hidden_columns(self, db: Database) -> bool:
        with blobs.open_blob(db, self.blob_id) as file:
            return has_hidden_columns(file, self.columns)


def stored(dataset: DatasetRecord) -> StoredTable:
    return StoredTable(dataset.blob_id, dataset.n_rows, [Column(**c) for c in dataset.columns])


def get(db: Database, workspace_id: str, dataset_id: str) -> DatasetRecord:
    with db.read() as session:
        return DatasetRecord.find(session, workspace_id, dataset_id)


def create(
    db: Database,
    creation: Creation,
    write: Callable[[Path], Summary],
    name: str | None,
    synthetic: JsonObject | None = None,
    scratch: Path | None = None,
) -> DatasetRecord:
    """Store the Parquet file that `write` makes, whole or not at all. It is made in `scratch`."""
    workspace_id = creation.workspace_id
    with db.read() as session:  # A repeat is spared the work.
        if earlier := creation.recall(session):
            return DatasetRecord.find(session, workspace_id, earlier)

    with tempfile.TemporaryDirectory(prefix="lowfold-table-", dir=scratch) as folder:
        parquet = Path(folder, "table.parquet")
        summary = write(parquet)
        with (
            parquet.open("rb") as file,
            blobs.staged(db, workspace_id, file) as blob_id,
            db.write() as session,
        ):
            require_unrevoked(session, creation.api_key_id)
            if earlier := creation.recall(session):
                return DatasetRecord.find(session, workspace_id, earlier)
            dataset = DatasetRecord(
                id=new_id("ds"),
                workspace_id=workspace_id,
                name=name,
                n_rows=summary.n_rows,
                n_columns=len(summary.columns),
                columns=[column.model_dump() for column in summary.columns],
                warnings=[asdict(notice) for notice in summary.warnings],
                synthetic=synthetic,
                blob_id=blob_id,
            )
            blobs.attach(session, blob_id)
            session.add(dataset)
            creation.remember(session, dataset.id)
            return dataset


def delete(db: Database, workspace_id: str, dataset_id: str, check: DeletionCheck) -> None:
    with db.write() as session:
        dataset = DatasetRecord.find(session, workspace_id, dataset_id, lock=True)
        check(session, dataset)
        session.delete(dataset)
        blobs.detach(session, dataset.blob_id)
    blobs.discard(db, dataset.blob_id)
