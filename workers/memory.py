"""How much memory a job may have, and whether the kernel has killed for want of it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

JOB_SHARE = 0.8
"""The rest is for the supervisor, the API, and what a job allocates between two looks at it."""

ROOT = Path("/")


def default_limit() -> int:
    """Return a job's share of the machine's memory, or of a tighter cgroup's."""
    limits = [int(t) for t in _read("memory.max", "memory.limit_in_bytes") if t.strip().isdigit()]
    return int(JOB_SHARE * min([psutil.virtual_memory().total, *limits]))


def count_oom_kills() -> int:
    """Count the kernel's kills for want of memory, which otherwise look like any `kill -9`."""
    # The nearest counter is the least likely to count a stranger's process.
    for text in (*_read("memory.events", "memory.oom_control"), _text(ROOT / "proc/vmstat")):
        if match := re.search(r"^oom_kill (\d+)", text, re.MULTILINE):
            return int(match[1])
    return 0


def _read(v2_name: str, v1_name: str) -> Iterator[str]:
    """Yield a file of this process's memory cgroup, and then of each that encloses it."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # A container may be told its path on the host while its own cgroup is mounted as the top.
        innermost = Path(path.lstrip("/"))
        for group in (innermost, *innermost.parents):
            folder = ROOT / "sys/fs/cgroup" / controllers / group
            yield _text(folder / (v1_name if controllers else v2_name))


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
