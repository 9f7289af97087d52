"""Sending a table, which is given as a DataFrame, a file or a data set."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from lowfold.client.connection import Call, Connection, Json, RequestBody
from lowfold.client.datasets import RemoteDataset
from lowfold.client.errors import warn_caller
from lowfold.client.fields import json_body
from lowfold.client.files import FilePath, rereadable, sending
from lowfold.frames.lengths import Padded
from lowfold.spelling import match_names

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "pd.DataFrame | FilePath | RemoteDataset"

LONGEST_NAME = 200
"""The service's limit, to which a file's name is cut."""


def upload(
    connection: Connection,
    source: "pd.DataFrame | FilePath",
    name: str | None,
    query: Json,
    path: str = "/v1/datasets",
) -> RemoteDataset:
    if name is None and isinstance(source, str | os.PathLike):
        name = os.fsencode(Path(source).name).decode(errors="replace")[:LONGEST_NAME]
    with rows_body(source) as body:
        call = Call("POST", path, {"name": name, **query}, body)
        dataset = RemoteDataset(connection, connection.create(call))
    warn_caller(dataset.warnings)
    return dataset


@contextmanager
def rows_body(
    source: TableSource,
    needed: Sequence[str] = (),
    optional: Collection[str] = (),
    padded: Padded = (),
    may_be_json: bool = False,
) -> Iterator[bytes | RequestBody]:
    """Yield the table as a body.

    Where columns are `needed`, only they go from a DataFrame, with any `optional` ones that it has.
    A few rows `may_be_json` where a model settles their types.
    """
    if isinstance(source, RemoteDataset):
        yield json_body({"dataset_id": source.id})
    elif isinstance(source, str | os.PathLike):
        with rereadable(source) as path, path.open("rb") as file, sending(file) as body:
            yield body
    else:
        from lowfold.client import frames

        needed = frames.columns_to_send(source, needed, padded)
        if optional:
            needed = [*needed, *match_names(optional, frames.names_of(source))]
        table = frames.to_arrow(source, needed)
        with frames.request_body(table) if may_be_json else frames.parquet_body(table) as rows:
            yield rows
