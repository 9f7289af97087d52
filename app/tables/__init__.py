"""The one reader: bytes to typed columns, and back.

Names load on first use, so that importing `app.tables.columns` does not import Arrow.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.tables.columns import Column, ColumnType
    from app.tables.isolation import read_file, read_file_to_parquet
    from app.tables.limits import Limits
    from app.tables.options import ReadOptions
    from app.tables.records import read_records
    from app.tables.stored import read_stored
    from app.tables.table import Summary, Table
    from app.tables.writing import write_csv, write_parquet
else:
    _HOMES = {
        "Column": "columns",
        "ColumnType": "columns",
        "Limits": "limits",
        "ReadOptions": "options",
        "Summary": "table",
        "Table": "table",
        "read_file": "isolation",
        "read_file_to_parquet": "isolation",
        "read_records": "records",
        "read_stored": "stored",
        "write_csv": "writing",
        "write_parquet": "writing",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


__all__ = [
    "Column",
    "ColumnType",
    "Limits",
    "ReadOptions",
    "Summary",
    "Table",
    "read_file",
    "read_file_to_parquet",
    "read_records",
    "read_stored",
    "write_csv",
    "write_parquet",
]
