"""How long importing the client takes, beside importing pandas and httpx."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.tables import MarkdownTable

ROOT = Path(__file__).parents[1]
STATEMENTS = (
    "import pandas, httpx",
    "from lowfold import Client",
    "from lowfold import Client; import lowfold.client.frames",
)
"""The baseline, the client, and the client with what its first DataFrame makes it import."""


def time_import(statement: str) -> tuple[float, float]:
    """Return the wall and CPU seconds that a statement takes in a fresh process."""
    clocks = "time.perf_counter(), time.process_time()"
    script = f"import time; before = {clocks}; {statement}; print(*before, {clocks})"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)
    wall_before, cpu_before, wall_after, cpu_after = map(float, printed.split())
    return wall_after - wall_before, cpu_after - cpu_before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    # The statements take turns, so that all meet the same load. Medians drop a cold first turn.
    turns = [[time_import(statement) for statement in STATEMENTS] for _ in range(options.repeats)]
    medians = [
        [statistics.median(clock) for clock in zip(*times, strict=True)]
        for times in zip(*turns, strict=True)
    ]
    table = MarkdownTable("Statement", "Wall (s)", "CPU (s)", "Wall ratio", "CPU ratio")
    for statement, (wall, cpu) in zip(STATEMENTS, medians, strict=True):
        table.row(f"`{statement}`", wall, cpu, wall / medians[0][0], cpu / medians[0][1])


if __name__ == "__main__":
    main()
