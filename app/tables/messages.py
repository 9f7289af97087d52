"""What the reading process is asked, and what it answers. Each is one line of JSON."""

import json
from pathlib import Path

from pydantic import BaseModel

from app.tables.columns import Column, ColumnType
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from lowfold.errors import Notice
from lowfold.frames.lengths import Padded


class ReadRequest(BaseModel):
    path: Path
    options: ReadOptions
    limits: Limits
    filename: str | None = None
    expect: dict[str, ColumnType] | None = None
    keep: list[str] = []
    optional: list[str] = []
    padded: Padded = []
    destination: Path | None = None
    """Where to write Parquet. Without it, the cells follow the reply as an Arrow stream."""

    def to_line(self) -> bytes:
        # Unlike pydantic's encoder, this one takes a file name that is not valid Unicode.
        return json.dumps(self.model_dump(), default=str).encode() + b"\n"


class Refusal(BaseModel):
    status: int
    code: str
    detail: str


class ReadReply(BaseModel):
    refusal: Refusal | None = None
    n_rows: int = 0
    warnings: list[Notice] = []
    columns: list[Column] = []
    blocks: dict[str, str] = {}
    row_numbers: set[str] = set()
    other_columns: list[str] = []
