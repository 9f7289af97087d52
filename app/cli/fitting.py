"""What `lowfold fit` does."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from app.cli.session import warnings_at_end
from app.cli.terminal import aligned, say
from lowfold.client import Client, RemoteJob
from lowfold.client.fields import with_column_names
from lowfold.client.guessing import guess_task
from lowfold.errors import LowfoldError


def submit(
    client: Client, path: Path, fields: Mapping[str, Any], read: Mapping[str, Any]
) -> RemoteJob:
    """Upload a table, and queue a job with these fields on it."""
    with warnings_at_end():
        dataset = client.upload(path, read=read)
    names = {column["name"] for column in dataset.columns}
    spec = with_column_names(split_at_commas(fields, names))
    if "task" not in spec:
        guess = guess_task(spec, dataset.columns, dataset.n_rows)
        say(guess.told("--task {}"))
        spec["task"] = guess.task
    try:
        return client.submit(dataset, **spec)
    except LowfoldError:
        dataset.discard()
        raise


def finish(job: RemoteJob) -> None:
    """Wait for a job, and show what it found. Ctrl-C cancels it."""
    with warnings_at_end():
        job.wait(cancel_on_interrupt=True)
        say()
        say(job.title)
        for sentence in job.findings["summary"]:
            say(sentence, style="bold")
        say()
        _say_aligned([[figure["label"], figure["text"]] for figure in job.findings["figures"]])
        for table in job.findings.get("tables", ()):
            say(table["title"], style="bold")
            say(table["caption"])
            _say_aligned([table["headings"], *table["rows"]])


def _say_aligned(rows: Sequence[Sequence[str]]) -> None:
    for line in aligned(rows):
        say(f"  {line}")
    say()


def split_at_commas(fields: Mapping[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """Split each list of columns at the commas that are in no column's own name."""
    spec = dict(fields)
    for field in ("target", "features", "exclude", "categorical", "identifiers"):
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
