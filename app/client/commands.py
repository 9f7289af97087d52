"""What `lowfold fit` and `lowfold predict` do."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx

from app.client.api import Client, Json, console, sending
from app.errors import LowfoldError

MAX_GUESSED_CLASSES = 12
"""An integer target with more values than this is taken for a quantity, unless told."""


def fit(
    client: Client,
    path: Path,
    targets: Sequence[str],
    fields: Mapping[str, Any],
    options: httpx.QueryParams,
) -> Json:
    """Upload a table and fit it. `fields` go into the spec, and outrank what is guessed."""
    dataset = client.upload(path, options)
    console.print(
        f"Data set {dataset['id']}: {dataset['n_rows']:,} rows, {dataset['n_columns']:,} columns"
    )
    warn(dataset["warnings"])
    job = client.run(
        {
            "task": _guess_task(dataset, targets),
            "dataset_id": dataset["id"],
            "target": targets[0] if len(targets) == 1 else targets,
            **fields,
        }
    )
    warn(job["warnings"])
    for line in _describe(job["result"]):
        console.print(line)
    return job


def predict(
    client: Client,
    model: str,
    path: Path,
    sink: IO[bytes],
    media_type: str,
    keep: Sequence[str],
    options: httpx.QueryParams,
) -> None:
    """Write a prediction for each row of a file, through a job if one request cannot."""
    accept = {"Accept": media_type}
    try:
        with sending(path) as form:
            route = f"/v1/models/{quote(model, safe='')}/predict"
            query = options.merge({"keep": list(keep)})
            warn(client.download(sink, "POST", route, params=query, files=form, headers=accept))
        return
    except LowfoldError as error:
        if error.code != "too_many_rows":
            raise
    with ExitStack() as cleanup:
        source = client.upload(path, options)["id"]
        cleanup.callback(client.call, "DELETE", f"/v1/datasets/{source}")
        spec = {"task": "prediction", "dataset_id": source, "model_id": model, "keep": list(keep)}
        job = client.run(spec)
        predictions = f"/v1/datasets/{job['result']['dataset_id']}"
        cleanup.callback(client.call, "DELETE", predictions)
        client.download(sink, "GET", f"{predictions}/rows", headers=accept)
        warn(job["warnings"])


def warn(warnings: Iterable[Json]) -> None:
    for warning in warnings:
        console.print(f"Warning: {warning['message']}", style="yellow")


def _guess_task(dataset: Json, targets: Sequence[str]) -> str:
    column = next((c for c in dataset["columns"] if [c["name"]] == list(targets)), None)
    if column is None:
        return "regression"
    few_codes = column["type"] == "integer" and column["n_distinct"] <= MAX_GUESSED_CLASSES
    labels = few_codes or column["type"] in ("category", "boolean")
    return "classification" if labels else "regression"


def _describe(result: Json) -> Iterable[str]:
    baseline = result.get("baseline") or {}
    linear = dict(_intervals(baseline.get("metrics") or baseline))
    for name, interval in _intervals(result.get("metrics") or {}):
        line = f"{name:<20} {interval['estimate']:<10.4g}"
        if None not in (interval["lower"], interval["upper"]):
            line += f" {'({lower:.4g} to {upper:.4g})'.format(**interval):<26}"
        if name in linear:
            line += f" linear baseline {linear[name]['estimate']:.4g}"
        yield line.rstrip()


def _intervals(metrics: Json, prefix: str = "") -> Iterable[tuple[str, Json]]:
    for name, value in metrics.items():
        if not isinstance(value, dict):
            continue
        if isinstance(value.get("estimate"), int | float):
            yield f"{prefix}{name}", value
        else:
            yield from _intervals(value, f"{prefix}{name} ")
