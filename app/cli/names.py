"""The commands that list and rename jobs and models."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from app.cli.options import LOCAL_URL, Url
from app.cli.terminal import aligned, printable

if TYPE_CHECKING:
    from lowfold.client import RemoteJob, RemoteModel

Limit = Annotated[int, Option("--limit", "-n", min=1, help="How many.")]
AsJson = Annotated[bool, Option("--json", help="Print all their fields.")]


def jobs(limit: Limit = 20, as_json: AsJson = False, url: Url = LOCAL_URL) -> None:
    """List the newest jobs."""
    from app.cli.session import connected

    with connected(url) as client:
        _print(client.jobs(limit=limit), "status", as_json)


def models(limit: Limit = 20, as_json: AsJson = False, url: Url = LOCAL_URL) -> None:
    """List the newest models."""
    from app.cli.session import connected

    with connected(url) as client:
        _print(client.models(limit=limit), "task", as_json)


def rename(
    job_or_model: Annotated[str, Argument(help="A job's id, a model's id, or an alias.")],
    name: Annotated[str, Argument(help="The new name. '' brings the default title back.")],
    url: Url = LOCAL_URL,
) -> None:
    """Name a job or a model, and print its title."""
    from app.cli.session import connected
    from lowfold.errors import NotFound

    with connected(url) as client:
        named: RemoteJob | RemoteModel
        try:
            named = client.model(job_or_model)
        except NotFound:
            if not job_or_model.startswith("job_"):
                raise
            named = client.job(job_or_model)
        typer.echo(printable(named.rename(name).title))


def _print(listed: "Sequence[RemoteJob | RemoteModel]", field: str, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps([item.fields for item in listed], indent=2))
        return
    rows = [[item.id, item.created_at[:10], item.fields[field], item.title] for item in listed]
    for line in aligned(rows):
        typer.echo(line)
