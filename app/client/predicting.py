"""What `lowfold predict` does."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import httpx

from app.client.api import Client, model_route, sending
from app.client.errors import Refused
from app.client.saving import TableSink
from app.client.terminal import say, warn


def predict(
    client: Client,
    model: str,
    path: Path,
    table: TableSink,
    keep: Sequence[str],
    options: httpx.QueryParams,
) -> None:
    """Write a prediction for each row of a file, through a job if one request cannot."""
    try:
        with sending(path) as form:
            query = options.merge({"keep": list(keep)})
            table.fill(client, "POST", model_route(model, "predict"), query, files=form)
        return
    except Refused as error:
        if error.code != "too_many_rows":
            raise
    say("The file has too many rows for one request, so a job will predict them.")
    with ExitStack() as cleanup:
        source = client.upload(path, options)
        cleanup.callback(client.discard, source["id"])
        spec = {"task": "prediction", "dataset_id": source["id"], "model_id": model, "keep": keep}
        job = client.finish(client.submit(spec))
        cleanup.callback(client.discard, predictions := job["result"]["dataset_id"])
        table.fill(client, "GET", f"/v1/datasets/{predictions}/rows")
        warn([*source["warnings"], *job["warnings"]])
