"""What `lowfold fit` does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx
from rich.cells import cell_len, set_cell_size

from app.client.api import Client, Json
from app.client.errors import ClientError
from app.client.terminal import printable, say, warn

MAX_GUESSED_CLASSES = 12
"""An integer target with more values than this is taken for a quantity, unless told."""


def fit(client: Client, path: Path, fields: Mapping[str, Any], options: httpx.QueryParams) -> Json:
    """Upload a table, run a job with these fields on it, and show what was found."""
    dataset = client.upload(path, options)
    say(f"Data set {dataset['id']}: {dataset['n_rows']:,} rows, {dataset['n_columns']:,} columns")
    warn(dataset["warnings"])
    try:
        job = client.submit(spec_for(dataset, fields))
    except ClientError:
        client.discard(dataset["id"])
        raise
    job = client.finish(job)
    _show(client.call("GET", f"/v1/jobs/{job['id']}/findings"))
    warn(job["warnings"])
    return job


def spec_for(dataset: Json, fields: Mapping[str, Any]) -> Json:
    """Split lists of columns at their commas, and choose the task unless it is given."""
    columns, spec = {column["name"]: column for column in dataset["columns"]}, dict(fields)
    for field in ("target", "features", "exclude", "categorical"):
        if field in spec:
            entries = spec[field] if isinstance(spec[field], list) else [spec[field]]
            spec[field] = [
                name
                for entry in map(str, entries)
                for name in ([entry] if entry in columns else entry.split(","))
            ]
    target = None
    if len(spec.get("target", ())) == 1:
        spec["target"] = spec["target"][0]
        target = columns.get(spec["target"])
    return {"task": _guess_task(spec, target), "dataset_id": dataset["id"], **spec}


def _guess_task(spec: Json, target: Json | None) -> str:
    if "action" in spec:
        return "policy_evaluation" if spec.keys() & {"policy_column", "model_id"} else "policy"
    if "epsilon" in spec:
        return "construction"
    if target is None:
        return "regression"
    few_codes = target["type"] == "integer" and target["n_distinct"] <= MAX_GUESSED_CLASSES
    declared = target["name"] in spec.get("categorical", ())
    labels = few_codes or declared or target["type"] in ("category", "boolean")
    return "classification" if labels else "regression"


def _show(findings: Json) -> None:
    say()
    say(" ".join(findings["summary"]), style="bold")
    say()
    labels = [printable(figure["label"]) for figure in findings["figures"]]
    width = max(map(cell_len, labels), default=0)
    for label, figure in zip(labels, findings["figures"], strict=True):
        say(f"  {set_cell_size(label, width)}  {figure['text']}")
    say()
