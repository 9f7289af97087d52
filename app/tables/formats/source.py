"""What every format's parser is given."""

from dataclasses import dataclass
from pathlib import Path

from app.errors import InvalidInput
from app.tables.assembly import Wanted
from app.tables.cells import Reading
from app.tables.limits import Limits


@dataclass
class Source:
    path: Path
    scratch: Path
    """A folder that is removed once the file is read."""
    reading: Reading
    limits: Limits
    wanted: Wanted


def damaged(kind: str) -> InvalidInput:
    return InvalidInput(
        "damaged_file",
        f"The {kind} file is truncated or damaged. Export it again, and send it as binary "
        "(with curl, `--data-binary` rather than `-d`).",
    )
