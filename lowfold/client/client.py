"""Where a user starts."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from lowfold.client.connection import Call, Connection, Json, route
from lowfold.client.datasets import RemoteDataset
from lowfold.client.errors import warn_caller
from lowfold.client.fields import column_names, json_body, read_query, with_column_names
from lowfold.client.files import FilePath
from lowfold.client.guessing import guess_task
from lowfold.client.jobs import RemoteJob
from lowfold.client.models import RemoteModel
from lowfold.client.sources import TableSource, upload
from lowfold.errors import InvalidInput, LowfoldError

if TYPE_CHECKING:
    import pandas as pd

LOCAL_URL = "http://127.0.0.1:8000"

log = logging.getLogger(__name__)


class Client:
    """A Lowfold service, by default the one that LOWFOLD_URL and LOWFOLD_API_KEY name.

    Threads may share it. Every listing is newest first, and fetches its own pages.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        if api_key is None:
            api_key = os.environ.get("LOWFOLD_API_KEY", "")
        url = url or os.environ.get("LOWFOLD_URL") or LOCAL_URL
        self._connection = Connection(url.strip(), api_key.strip())

    def __repr__(self) -> str:
        return f"Client(url={self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return self._connection.url

    def close(self) -> None:
        """Close its connections."""
        self._connection.close()

    def fit(
        self, source: TableSource, /, *, read: Mapping[str, Any] | None = None, **spec: Any
    ) -> RemoteJob:
        """Run a job of any task on a DataFrame, a file or a data set, and wait for it.

        `spec` is the job's fields, such as `task` and `target`. `read` says how to read a file.
        """
        return self.submit(source, read=read, **spec).wait()

    def submit(
        self, source: TableSource, /, *, read: Mapping[str, Any] | None = None, **spec: Any
    ) -> RemoteJob:
        """Queue a job as `fit` does, and return at once."""
        spec = with_column_names(spec)
        if isinstance(model := spec.get("model_id"), RemoteModel):
            spec["model_id"] = model.id
        if isinstance(source, RemoteDataset):
            if read:
                raise InvalidInput(
                    "invalid_request", "A data set has already been read. Give `read` to `upload`."
                )
            return self._queue(source, spec)
        if not isinstance(source, str | os.PathLike):
            from lowfold.client import frames

            source, spec = frames.with_roles(source, spec)
        dataset = self._upload(
            source, None, read, [*spec.get("categorical", ()), *spec.get("exclude", ())]
        )
        try:
            return self._queue(dataset, spec)
        except LowfoldError:
            dataset.discard()
            raise

    def upload(
        self,
        source: "pd.DataFrame | FilePath",
        *,
        name: str | None = None,
        read: Mapping[str, Any] | None = None,
    ) -> RemoteDataset:
        """Store a DataFrame, without its index, or a file."""
        return self._upload(source, name, read)

    def synthetic(self, problem: str, n_rows: int, **fields: Any) -> RemoteDataset:
        """Draw a table from a problem whose truth is known, such as `torus`."""
        body = json_body({"problem": problem, "n_rows": n_rows, **fields})
        call = Call("POST", "/v1/datasets/synthetic", body=body)
        return RemoteDataset(self._connection, self._connection.create(call))

    def dataset(self, dataset_id: str) -> RemoteDataset:
        return RemoteDataset.fetch(self._connection, dataset_id)

    def datasets(self, *, name: str | None = None, limit: int | None = None) -> list[RemoteDataset]:
        return RemoteDataset.listing(self._connection, limit, name=name)

    def job(self, job_id: str) -> RemoteJob:
        return RemoteJob.fetch(self._connection, job_id)

    def jobs(
        self,
        *,
        status: str | None = None,
        task: str | None = None,
        name: str | None = None,
        dataset_id: str | None = None,
        limit: int | None = None,
    ) -> list[RemoteJob]:
        filters = {"status": status, "task": task, "name": name, "dataset_id": dataset_id}
        return RemoteJob.listing(self._connection, limit, **filters)

    def model(self, id_or_alias: str) -> RemoteModel:
        return RemoteModel.fetch(self._connection, id_or_alias)

    def models(
        self,
        *,
        task: str | None = None,
        name: str | None = None,
        dataset_id: str | None = None,
        limit: int | None = None,
    ) -> list[RemoteModel]:
        filters = {"task": task, "name": name, "dataset_id": dataset_id}
        return RemoteModel.listing(self._connection, limit, **filters)

    def set_alias(self, name: str, model: RemoteModel | str) -> Json:
        """Make or move a name that works wherever a model's id does."""
        body = json_body({"model_id": model.id if isinstance(model, RemoteModel) else model})
        return self._connection.json(Call("PUT", route("aliases", name), body=body))

    def alias(self, name: str) -> Json:
        """Return its `name`, `model_id` and `updated_at`."""
        return self._connection.json(Call("GET", route("aliases", name)))

    def aliases(self, *, model_id: str | None = None, limit: int | None = None) -> list[Json]:
        return self._connection.listing("aliases", limit, model_id=model_id)

    def delete_alias(self, name: str) -> None:
        """Delete a name. Its model stays."""
        self._connection.delete(route("aliases", name))

    def workers(self) -> list[Json]:
        """List the workers that are online."""
        return self._connection.listing("workers", None)

    def health(self) -> Json:
        """Raise `Unavailable` unless the service is answering."""
        return self._connection.probe("/healthz")

    def readiness(self) -> Json:
        """Raise `Unavailable` unless its database and its broker are answering too."""
        return self._connection.probe("/readyz")

    def metrics(self) -> str:
        """Return its metrics, in Prometheus's format."""
        return self._connection.text("/metrics")

    def _upload(
        self,
        source: "pd.DataFrame | FilePath",
        name: str | None,
        read: Mapping[str, Any] | None,
        settled: Sequence[str] = (),
    ) -> RemoteDataset:
        """No warning is needed of what the text in the `settled` columns spells."""
        query = read_query(read, source)
        if not isinstance(source, str | os.PathLike):
            from lowfold.client import frames

            typed = [entry.rpartition(":")[0] for entry in column_names(query.get("types", ()))]
            warn_caller(frames.text_warnings(source, {*settled, *typed}))
        dataset = upload(self._connection, source, name, query)
        shape = f"{dataset.n_rows:,} rows, {dataset.n_columns:,} columns"
        log.info("Data set %s: %s", dataset.id, shape)
        return dataset

    def _queue(self, dataset: RemoteDataset, spec: Json) -> RemoteJob:
        if "task" not in spec:
            guess = guess_task(spec, dataset.columns, dataset.n_rows)
            log.info("%s", guess.told('task="{}"'))
            spec = {"task": guess.task, **spec}
        call = Call("POST", "/v1/jobs", body=json_body({"dataset_id": dataset.id, **spec}))
        return RemoteJob(self._connection, self._connection.create(call))
