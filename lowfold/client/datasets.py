"""A stored table."""

from contextlib import suppress
from typing import TYPE_CHECKING

from lowfold.client.connection import Call, Json, notices
from lowfold.client.files import FilePath, table_format
from lowfold.client.remote import RemoteResource
from lowfold.errors import LowfoldError, Notice, listed

if TYPE_CHECKING:
    import pandas as pd


class RemoteDataset(RemoteResource):
    """A table that jobs can read. It never changes."""

    _KIND = "datasets"

    n_rows: int
    n_columns: int
    columns: list[Json]
    synthetic: Json | None

    def __repr__(self) -> str:
        names = listed(column["name"] for column in self.columns)
        return self._describe(f"{self.n_rows:,} rows, {self.n_columns:,} columns ({names})")

    @property
    def warnings(self) -> list[Notice]:
        """What the reader assumed or left out."""
        return notices(self.fields["warnings"])

    def rows(self, *, limit: int | None = None, after: int = 0) -> "pd.DataFrame":
        """Return every row, or up to `limit` of them, having skipped `after`."""
        return self._frame(Call("GET", self._route("rows"), {"limit": limit, "after": after}))

    def download(self, path: FilePath, *, raw: bool = False) -> None:
        """Save it as `.csv` or `.parquet`. With `raw`, CSV leaves formulas as they are."""
        call = Call("GET", self._route("rows"), {"raw": raw})
        self._save(call.accepting(table_format(path)), path)

    def discard(self) -> None:
        """Delete it if that can be done, so that tidying up hides no earlier error."""
        with suppress(LowfoldError):
            self.delete()
