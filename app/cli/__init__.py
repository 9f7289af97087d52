"""The `lowfold` command. Each command imports what it needs, so that `--help` is instant."""

import sys
from collections.abc import Callable

import typer

from app.cli import admin, explain, fit, judge, names, use
from app.cli.errors import CommandFailed
from app.cli.terminal import printable
from lowfold.errors import LowfoldError

cli = typer.Typer(
    help="Fit ReLU networks to wide tables.",
    epilog="Exit codes: 1 a fault on this machine, 2 usage, 3 input refused, 4 job failed, "
    "5 service unavailable, 6 key refused, 7 drift found, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_command: Callable[..., None]
for _command in (
    fit.fit,
    use.predict,
    explain.explain,
    judge.evaluate,
    judge.drift,
    use.sample,
    use.export,
    names.jobs,
    names.models,
    names.rename,
):
    cli.command(rich_help_panel="Use a service")(_command)
for _command in (admin.serve, admin.worker, admin.migrate, admin.demo):
    cli.command(rich_help_panel="Run a service")(_command)
cli.add_typer(admin.keys, name="keys", rich_help_panel="Run a service")


def main() -> None:
    try:
        cli(prog_name="lowfold")
    except (LowfoldError, OSError) as error:
        print("Error:", printable(str(error), keep="\n"), file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, CommandFailed) else 1)
