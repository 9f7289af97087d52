"""The options that settle what a file leaves ambiguous."""

import io
import re
from typing import Literal, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.tables.columns import ColumnType

FileFormat = Literal["csv", "tsv", "parquet", "feather", "xlsx", "json", "jsonl", "npy"]
DecimalMark = Literal[".", ","]

_TYPE_NAMES = "|".join(get_args(ColumnType))
_TYPED_COLUMN = re.compile(rf"(.+?)[:=]({_TYPE_NAMES})(?:,|\Z)", re.DOTALL)
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class ReadOptions(BaseModel):
    """How to read a file. Whatever is left out is worked out from the file."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    format: FileFormat | None = None
    """The file's format, inside any gzip compression."""
    header: bool | None = None
    """Whether the first row holds the column names. Without one they are `column_1` and so on."""
    delimiter: str | None = None
    """The character between cells, or `tab`, `comma`, `semicolon` or `space`."""
    decimal: DecimalMark | None = None
    """The decimal mark. The other of the two is then a thousands mark."""
    encoding: str | None = Field(default=None, max_length=40)
    """The text encoding, such as `shift_jis`. UTF-8, UTF-16 and Windows-1252 need no option."""
    sheet: str | None = Field(default=None, max_length=200)
    """The sheet of a workbook, by name or by position from 1."""
    skip_rows: int | None = Field(default=None, ge=0, le=1_000_000)
    """How many lines come before the header, blank ones included."""
    skip_under_header: int | None = Field(default=None, ge=0, le=10_000)
    """How many lines to drop under the header, such as a row of units."""
    skip_footer: int | None = Field(default=None, ge=0, le=10_000)
    """How many lines to drop at the end, counted from the last that is not blank."""
    transpose: bool | None = None
    """Whether the file has a column for each sample, and the names down its first column."""
    dayfirst: bool | None = None
    """Whether 01/02/2024 is the first of February."""
    types: list[str] = []
    """A column's type as `COLUMN:TYPE`, such as `zip:category`. Repeat it for more columns."""
    missing: list[str] = []
    """A further word or number that means a missing cell, such as `-999`. Repeat it for more."""

    @property
    def column_types(self) -> dict[str, ColumnType]:
        return {
            name.strip(): cast(ColumnType, kind)
            for entry in self.types
            for name, kind in _TYPED_COLUMN.findall(entry)
        }

    @field_validator("types")
    @classmethod
    def _check_types(cls, entries: list[str]) -> list[str]:
        if not all(re.search(rf".[:=]({_TYPE_NAMES})\Z", entry) for entry in entries):
            raise ValueError(f"write COLUMN:TYPE, where TYPE is {_TYPE_NAMES.replace('|', ', ')}")
        return entries

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, given: str | None) -> str | None:
        if given is None:
            return None
        mark = _DELIMITER_NAMES.get(given, given)
        if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
            raise ValueError("give one ASCII character other than a quote or a line end")
        return mark

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=name)
        except (LookupError, ValueError):
            raise ValueError("name a text encoding, such as utf-8 or cp1250") from None
        return name
