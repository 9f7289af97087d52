"""The commands that run and administer a service."""

import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, BadParameter, Option

from app.logs import configure_logging
from lowfold.errors import DiskFull, LowfoldError

if TYPE_CHECKING:
    from app.db.engine import Database
    from app.settings import Settings

keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)

DataDir = Annotated[
    Path | None,
    Option(help="Where the embedded database and broker live.", show_default="lowfold-data"),
]


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    data_dir: DataDir = None,
    workers: Annotated[int, Option(min=0, help="Local workers; 0 for an API node.")] = 1,
) -> None:
    """Migrate the database, then run the API and local workers."""
    from app import server

    configure_logging()
    with _explaining_outages():
        server.serve(_settings(data_dir), host, port, workers)


def worker(
    device: Annotated[str, Option(help="auto, cpu or cuda:N.")] = "auto",
    data_dir: DataDir = None,
    check: Annotated[
        bool, Option("--check", help="Start nothing, and fail unless one is online on this host.")
    ] = False,
) -> None:
    """Run jobs, one at a time."""
    if check:
        _require_worker_here(data_dir)
        return

    from app.server import WORKER_COMMAND

    if not re.fullmatch("auto|cpu|cuda(:[0-9]+)?", device):
        raise BadParameter("Give auto, cpu or cuda:N.", param_hint="--device")
    with _database(data_dir):
        pass
    os.execv(sys.executable, [*WORKER_COMMAND, device])


def migrate(data_dir: DataDir = None) -> None:
    """Bring the database's schema up to date."""
    with _database(data_dir):
        typer.echo("The database is up to date.")


@keys.command("create")
def create_key(
    workspace: Annotated[str, Option(help="Its workspace, which is made if new.")] = "default",
    name: Annotated[str | None, Option(help="A note of who holds it.")] = None,
    read_only: Annotated[bool, Option("--read-only", help="Only read and predict.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Make a key. It is printed last, and never shown again."""
    from app.auth import service

    secret = service.new_secret()
    with _database(data_dir) as db:
        key = service.create_key(db, workspace, secret, name=name, read_only=read_only)
    typer.echo(f"Made {key.id} in workspace {workspace!r}.", err=True)
    typer.echo(secret)


@keys.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """List every key's id, date, access, workspace and name."""
    from app.auth import service

    with _database(data_dir) as db:
        for key, workspace in service.list_keys(db):
            access = "revoked" if key.revoked_at else "read-only" if key.read_only else "full"
            holder = f"{workspace!r}  {key.name!r}" if key.name else repr(workspace)
            typer.echo(f"{key.id}  {key.created_at:%Y-%m-%d}  {access:<9}  {holder}")


@keys.command("revoke")
def revoke_key(
    key_id: Annotated[str, Argument(help="An id from `keys list`.")], data_dir: DataDir = None
) -> None:
    """Stop a key from working, at once and for good."""
    from app.auth import service

    with _database(data_dir) as db:
        service.revoke_key(db, key_id)
    typer.echo(f"Revoked {key_id}.")


def demo() -> None:
    """Fit handwritten digits on a throwaway service."""
    from app.cli.demo import run_demo

    run_demo()


def _require_worker_here(data_dir: Path | None) -> None:
    from app.db.engine import Database
    from app.jobs import fleet

    with _explaining_outages():
        if not fleet.has_worker_on(Database(_settings(data_dir)), socket.gethostname()):
            raise LowfoldError("no_worker", "No worker on this host has a recent heartbeat.")


def _settings(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from app.settings import Settings

    if data_dir:  # Through the environment, so that every child process has it too.
        os.environ["LOWFOLD_DATA_DIR"] = str(data_dir.resolve())
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"LOWFOLD_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise LowfoldError("invalid_setting", " ".join(faults)) from None


@contextmanager
def _database(data_dir: Path | None) -> Iterator["Database"]:
    from app.db.engine import Database
    from app.db.migrate import migrate

    db = Database(_settings(data_dir))
    with _explaining_outages():
        migrate(db)
        yield db
    db.engine.dispose()


@contextmanager
def _explaining_outages() -> Iterator[None]:
    from sqlalchemy.exc import OperationalError

    from app.db.errors import explain

    try:
        yield
    except OperationalError as error:
        if isinstance(full := explain(error), DiskFull):
            raise full from None
        detail = f"The database cannot be opened. Check LOWFOLD_DATABASE_URL.\n{error.orig}"
        raise LowfoldError("database_unavailable", detail) from None
