"""The summary of a column, which is all that a spec is checked against."""

from pydantic import BaseModel, ConfigDict

from lowfold.card import ColumnType as ColumnType


class Column(BaseModel):
    """One column of a table."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    name: str
    """The name in the file's header."""
    type: ColumnType
    """How the cells were read."""
    n_missing: int
    """How many cells are empty."""
    n_distinct: int
    """How many different values the other cells hold."""
    block: str | None = None
    """The column of number lists that this is one position of, if it is."""
    padded: bool = False
    """Whether some rows' lists, or traces, ended before this position."""
    row_numbers: bool = False
    """Whether this is an unnamed column of row numbers, which is never a feature by default."""
