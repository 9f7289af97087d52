"""Room on this machine's disks."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from lowfold.errors import DiskFull, full_temporary_disk

RESERVE_BYTES = 12 * 2**20
"""Erasing a chunk first writes as many zeros to SQLite's log. The rest is for the meantime."""

LARGEST_SHARE = 1 / 3
"""On a tiny disk, the reserve is cut to this share of it."""

HEADROOM_BYTES = 2**19
"""What is kept free for small writes, and so lost whenever another program fills the disk."""

PROBE_BYTES = 2**20
"""A disk on which this much cannot be written counts as full."""


def data_directory_full() -> DiskFull:
    return DiskFull(
        "disk_full",
        "The disk of the server's data directory is full. Delete data sets, models or jobs, or "
        "give it more room, and try again.",
    )


class Reserve:
    """A file that holds some of SQLite's disk back, since even deleting takes room."""

    def __init__(self, database: Path) -> None:
        self._path = database.with_suffix(".reserve")

    def balance(self, headroom: int = HEADROOM_BYTES) -> None:
        """Give up enough to leave this much free, or take back what can be spared."""
        with suppress(OSError):  # The transaction may still fit, and says so if it does not.
            held, room, whole = self._measure()
            if (wanted := min(max(room - headroom, 0), whole)) != held:
                with self._path.open("ab") as file:
                    file.truncate(min(held, wanted))
                    file.write(bytes(max(wanted - held, 0)))

    def lend(self) -> None:
        """Give it all up on a full disk, until the next transaction, for this one to delete."""
        self.balance(RESERVE_BYTES)

    def require_room(self, n_bytes: int) -> None:
        """Raise `DiskFull` unless this much can be stored without touching the reserve."""
        _, room, whole = self._measure()
        if room - n_bytes < whole + HEADROOM_BYTES:
            raise data_directory_full()

    def _measure(self) -> tuple[int, int, int]:
        """Return the bytes held, those held or free, and those of a whole reserve."""
        held = self._path.stat().st_size if self._path.exists() else 0
        total, _, free = shutil.disk_usage(self._path.parent)
        return held, held + free, min(RESERVE_BYTES, int(LARGEST_SHARE * total))


def require_temporary_room() -> None:
    try:
        with tempfile.TemporaryFile() as file:
            file.write(bytes(PROBE_BYTES))
    except OSError as error:
        raise full_temporary_disk(error) or error from None
