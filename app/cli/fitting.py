"""What `lowfold fit` does."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rich.cells import cell_len, set_cell_size

from app.cli.session import warnings_at_end
from app.cli.terminal import printable, say
from lowfold.client import Client, RemoteJob
from lowfold.errors import LowfoldError


def submit(
    client: Client, path: Path, fields: Mapping[str, Any], read: Mapping[str, Any]
) -> RemoteJob:
    """Upload a table, and queue a job with these fields on it."""
    with warnings_at_end():
        dataset = client.upload(path, read=read)
    names = {column["name"] for column in dataset.columns}
    try:
        return client.submit(dataset, **split_at_commas(fields, names))
    except LowfoldError:
        dataset.discard()
        raise


def finish(job: RemoteJob) -> None:
    """Wait for a job, and show what it found. Ctrl-C cancels it."""
    with warnings_at_end():
        job.wait(cancel_on_interrupt=True)
        say()
        say(job.summary, style="bold")
        say()
        figures = job.findings["figures"]
        labels = [printable(figure["label"]) for figure in figures]
        width = max(map(cell_len, labels), default=0)
        for label, figure in zip(labels, figures, strict=True):
            say(f"  {set_cell_size(label, width)}  {figure['text']}")
        say()


def split_at_commas(fields: Mapping[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """Split each list of columns at the commas that are in no column's own name."""
    spec = dict(fields)
    for field in ("target", "features", "exclude", "categorical"):
        if spec.get(field) is not None:
            entries = spec[field] if isinstance(spec[field], list) else [spec[field]]
            spec[field] = [
                name
                for entry in map(str, entries)
                for name in ([entry] if entry in columns else entry.split(","))
            ]
    if len(spec.get("target") or ()) == 1:
        spec["target"] = spec["target"][0]
    return spec
