"""Room on this machine's disks."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from lowfold.errors import DiskFull, full_temporary_disk

HEADROOM_BYTES = 6 * 2**20
"""What one transaction may write. Erasing a chunk first writes as many zeros to SQLite's log."""

RESERVE_BYTES = 12 * 2**20
"""More outlasts another program that goes on filling the disk, and takes more of it."""

LARGEST_SHARE = 1 / 6
"""On a tiny disk, each of the two is cut to this share of it."""

PROBE_BYTES = 2**20
"""A disk on which this much cannot be written counts as full."""


def database_disk_full(disk: str = "The disk of the server's data directory") -> DiskFull:
    remedy = "Delete data sets, models or jobs, or give it more room, and try again."
    return DiskFull("disk_full", f"{disk} is full. {remedy}")


class Reserve:
    """A file that holds some of SQLite's disk back, since even deleting takes room."""

    def __init__(self, database: Path) -> None:
        self._path = database.with_suffix(".reserve")

    def balance(self) -> None:
        """Give up as much as the next transaction needs, or take back what can be spared."""
        with suppress(OSError):  # The transaction may still fit, and says so if it does not.
            held, room, headroom, reserve = self._measure()
            if (wanted := min(max(room - headroom, 0), reserve)) != held:
                with self._path.open("ab") as file:
                    file.truncate(min(held, wanted))
                    file.write(bytes(max(wanted - held, 0)))

    def require_room(self, n_bytes: int) -> None:
        """Raise `DiskFull` unless this much can be stored without touching the reserve."""
        _, room, headroom, reserve = self._measure()
        if room - n_bytes < headroom + reserve:
            raise database_disk_full()

    def _measure(self) -> tuple[int, int, int, int]:
        """Return the bytes held, those held or free, and this disk's headroom and reserve."""
        held = self._path.stat().st_size if self._path.exists() else 0
        total, _, free = shutil.disk_usage(self._path.parent)
        most = int(LARGEST_SHARE * total)
        return held, held + free, min(HEADROOM_BYTES, most), min(RESERVE_BYTES, most)


def require_temporary_room() -> None:
    try:
        with tempfile.TemporaryFile() as file:
            file.write(bytes(PROBE_BYTES))
    except OSError as error:
        raise full_temporary_disk(error) or error from None
