"""How much memory a job may have, and whether the kernel has killed for want of it."""

import re
import socket
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

JOB_SHARE = 0.8
"""The rest is for the supervisor, the API, and what a job allocates between two looks at it."""

ROOT = Path("/")


@dataclass(frozen=True)
class Share:
    """The most memory that a job may have."""

    n_bytes: int
    n_workers: int = 1
    """How many workers have such a share of the same memory."""


def find_pools() -> dict[str, int]:
    """Return the bytes of the machine, and of each cgroup that limits this process, by name.

    Containers have host names and cgroup paths of their own, but see the same boot id and inodes.
    """
    machine = _text(ROOT / "proc/sys/kernel/random/boot_id").strip() or socket.gethostname()
    pools = {machine: psutil.virtual_memory().total}
    for file in _cgroup_files("memory.max", "memory.limit_in_bytes"):
        if (limit := _text(file).strip()).isdigit():
            pools[f"{machine}/{file.parent.stat().st_ino}"] = int(limit)
    return pools


def share(pools: Mapping[str, int], neighbours: Counter[str]) -> Share:
    """Divide each pool equally with the other workers in it, and return the smallest part."""
    counts = {name: neighbours[name] + 1 for name in pools}
    tightest = min(pools, key=lambda name: pools[name] / counts[name])
    return Share(int(JOB_SHARE * pools[tightest] / counts[tightest]), counts[tightest])


def count_oom_kills() -> int:
    """Count the kernel's kills for want of memory, which otherwise look like any `kill -9`."""
    # The nearest counter is the least likely to count a stranger's process.
    for file in (*_cgroup_files("memory.events", "memory.oom_control"), ROOT / "proc/vmstat"):
        if match := re.search(r"^oom_kill (\d+)", _text(file), re.MULTILINE):
            return int(match[1])
    return 0


def _cgroup_files(v2_name: str, v1_name: str) -> Iterator[Path]:
    """Yield a file of this process's memory cgroup, and then of each that encloses it."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # A container may be told its path on the host while its own cgroup is mounted as the top.
        innermost = Path(path.lstrip("/"))
        for group in (innermost, *innermost.parents):
            folder = ROOT / "sys/fs/cgroup" / controllers / group
            yield folder / (v1_name if controllers else v2_name)


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
