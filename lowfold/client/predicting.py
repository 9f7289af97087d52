"""An answer for each row of a table of any length."""

import io
import logging
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeVar

from lowfold.client.connection import Call, Connection, Json, RequestBody, route
from lowfold.client.datasets import RemoteDataset
from lowfold.client.errors import KeyRefused, warn_caller
from lowfold.client.fields import json_body
from lowfold.client.files import PARQUET, FilePath, rereadable
from lowfold.client.progress import ShowProgress, progress_bar
from lowfold.client.sources import rows_body, upload
from lowfold.client.waiting import wait_for_success
from lowfold.errors import InvalidInput, Notice, TooLarge

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Taken = TypeVar("Taken")

REQUEST_ROWS, REQUEST_CELLS = 100_000, 25_000_000
"""A service's default limits for one request. Where they are lower, the slices are halved."""
EXPLAINED_ROWS = 2_000
"""A slice to explain. More would lose more work to a broken connection, and show less progress."""

_TOO_LONG = ("too_many_rows", "too_many_cells", "body_too_large", "too_large_decompressed")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RowsRequest:
    """What is asked of a model, whichever way the rows have to go."""

    connection: Connection
    model_id: str
    verb: Literal["predict", "explain"]
    columns: list[str]
    padded: list[list[str]]
    keep: list[str]
    options: Json
    """The verb's own. Those that are None are left out."""
    read: Json

    def for_frame(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """Send it in slices, which needs no worker and works with a read-only key."""
        from lowfold.client import frames

        table = frames.to_arrow(frame, frames.columns_to_send(frame, self.columns, self.padded))
        frames.require_kept(frame, self.keep)
        is_slow = self.verb == "explain"
        most_rows = EXPLAINED_ROWS if is_slow else REQUEST_ROWS
        with progress_bar() if is_slow and len(frame) > most_rows else nullcontext() as show:
            answers = self._in_slices(table, most_rows, show)
        return frames.beside(frame, self.keep, frames.to_frame(answers))

    def _in_slices(
        self, table: "pa.Table", most_rows: int, show: ShowProgress | None
    ) -> list["pa.Table"]:
        n_rows = min(most_rows, max(REQUEST_CELLS // max(table.num_columns, 1), 1))
        answers: list[pa.Table] = []
        warnings: dict[Notice, Notice] = {}
        start = 0
        while start < table.num_rows or not answers:
            if show:
                show(start / table.num_rows, "explaining")
            rows = table.slice(start, n_rows)
            # The service counts and numbers the rows of one request.
            sliced = rows.num_rows < table.num_rows
            span = f"Among rows {start + 1:,} to {start + rows.num_rows:,}: " if sliced else ""
            try:
                answer, notices = self._for_slice(rows)
            except TooLarge as error:
                if rows.num_rows <= 1 or error.code not in _TOO_LONG:
                    raise
                n_rows = (rows.num_rows + 1) // 2
                continue
            except InvalidInput as error:
                raise InvalidInput(error.code, span + error.detail) from None
            answers.append(answer)
            for notice in notices:
                warnings.setdefault(notice, Notice(notice.code, span + notice.message))
            start += rows.num_rows
        warn_caller(warnings.values())
        return answers

    def for_whole(self, source: FilePath | RemoteDataset, take: Callable[[Call], Taken]) -> Taken:
        """Give `take` the call that answers. Predictions may first take a job."""
        with ExitStack() as cleanup:
            if not isinstance(source, RemoteDataset):
                source = cleanup.enter_context(rereadable(source))
            try:
                with rows_body(source) as body:
                    return take(self._call(body, self.keep))
            except TooLarge as error:
                if error.code not in ("too_many_rows", "too_many_cells"):
                    raise
                if self.verb == "explain":
                    remedy = "In Python, a DataFrame may be of any length."
                    raise TooLarge(error.code, f"{error.detail} {remedy}") from None
                limit = error.detail.partition(". ")[0]
            try:
                job = self._queue(source, cleanup)
            except KeyRefused as error:
                if error.code != "read_only_key":
                    raise
                raise KeyRefused(
                    error.code,
                    f"{limit}. More go through a job, which a read-only key cannot start. Use a "
                    "full key, split the table, or in Python pass a DataFrame of any length.",
                ) from None
            log.info("The file has too many rows for one request, so a job will predict them.")
            wait_for_success(self.connection, job, None, cancel_on_interrupt=True)
            predictions = RemoteDataset.fetch(self.connection, job["result"]["dataset_id"])
            cleanup.callback(predictions.discard)
            return take(Call("GET", route("datasets", predictions.id, "rows")))

    def _queue(self, source: FilePath | RemoteDataset, cleanup: ExitStack) -> Json:
        if not isinstance(source, RemoteDataset):
            query = {"keep": self.keep or None, **self.read}
            path = route("models", self.model_id, "datasets")
            source = upload(self.connection, source, None, query, path)
            cleanup.callback(source.discard)
        spec = {"dataset_id": source.id, "model_id": self.model_id, "keep": self.keep}
        body = json_body({"task": "prediction", **spec, **self.options})
        return self.connection.create(Call("POST", "/v1/jobs", body=body))

    def _for_slice(self, rows: "pa.Table") -> tuple["pa.Table", list[Notice]]:
        from lowfold.client import frames

        with frames.request_body(rows) as body:
            call = self._call(body).accepting(PARQUET)
            notices = self.connection.download(call, answer := io.BytesIO())
        return frames.read_parquet(answer), notices

    def _call(self, body: bytes | RequestBody, keep: list[str] | None = None) -> Call:
        query = {"keep": keep or None, **self.options, **self.read}
        return Call("POST", route("models", self.model_id, self.verb), query, body)
