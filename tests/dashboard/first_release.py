"""What 0.1.0 stored, in a running service: a model of every kind, at less cost than fitting one."""

import lzma
from pathlib import Path

from app.auth.service import identify
from app.db.engine import Database
from app.db.migrate import migrate
from app.db.records import Record
from app.settings import Settings

STORED = Path(__file__).parents[1] / "formats/version_1/lowfold.db.xz"
TABLES = ["blobs", "chunks", "datasets", "jobs", "models"]


def copy_first_release(db, key, folder):
    """Give the key's workspace its data sets, jobs and models. Their ids allow this only once."""
    (folder / STORED.stem).write_bytes(lzma.decompress(STORED.read_bytes()))
    migrate(source := Database(Settings(data_dir=folder)))
    owner = {"workspace_id": identify(db, key).workspace_id}
    with source.read() as old, db.write() as new:
        for table in Record.metadata.sorted_tables:
            if table.name in TABLES:
                moved = owner if "workspace_id" in table.c else {}
                rows = old.execute(table.select()).mappings()
                new.execute(table.insert(), [{**row, **moved} for row in rows])
    source.engine.dispose()
