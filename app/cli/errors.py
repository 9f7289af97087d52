"""How a command ends when it fails."""

from lowfold.errors import LowfoldError


class CommandFailed(LowfoldError):
    """A client's error, with the exit code that scripts know its kind by."""

    def __init__(self, code: str, detail: str, exit_code: int) -> None:
        super().__init__(code, detail)
        self.exit_code = exit_code
