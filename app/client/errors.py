"""Why a client command failed. Each kind has an exit code, for scripts to act on."""

from typing import Any, ClassVar

from lowfold.errors import LowfoldError


class ClientError(LowfoldError):
    exit_code: ClassVar[int]


class Refused(ClientError):
    """The file, the options or the model's name must change."""

    exit_code = 3


class JobFailed(ClientError):
    """The job was accepted, and then failed or was cancelled by someone else."""

    exit_code = 4

    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(
            **job["error"] or {"code": "cancelled", "detail": "The job was cancelled."}
        )
        self.job = job


class Unavailable(ClientError):
    """The same command may work later."""

    exit_code = 5


class Unauthorised(ClientError):
    """The key is absent, wrong or read-only."""

    exit_code = 6


def for_status(status: int) -> type[ClientError]:
    if status in (401, 403):
        return Unauthorised
    return Unavailable if status == 429 or status >= 500 else Refused
