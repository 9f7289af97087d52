"""Time and peak memory to upload, train on and predict a table, at some size and a tenth of it."""

import argparse
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.service import Service, running_service
from benchmarks.tables import MarkdownTable
from lowfold.synthetic.generator import Generator

WRITERS = {"parquet": pyarrow.parquet.write_table, "csv": pyarrow.csv.write_csv}
ROLES = {"app.tables.process": "reader", "workers.job_process": "job", "workers": "worker"}


@dataclass
class Step:
    seconds: float = 0.0
    peaks: dict[str, int] = field(default_factory=dict)
    """The most MiB that any process of each role held."""


@contextmanager
def measured(pid: int) -> Iterator[Step]:
    """Follow the kernel's high-water marks, which miss no spike between two looks."""
    api, step, done = psutil.Process(pid), Step(), threading.Event()
    for process in [api, *api.children(recursive=True)]:
        with suppress(OSError):
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Resets the mark.

    def look() -> None:
        for process in [api, *api.children(recursive=True)]:
            with suppress(OSError, psutil.Error, IndexError):  # It has just ended.
                role = next((ROLES[word] for word in process.cmdline() if word in ROLES), "API")
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024
                step.peaks[role] = max(step.peaks.get(role, 0), peak)

    def follow() -> None:
        while not done.wait(0.1):
            look()

    follower, began = threading.Thread(target=follow), time.perf_counter()
    follower.start()
    try:
        yield step
    finally:
        step.seconds = time.perf_counter() - began
        done.set()
        follower.join()
    look()


def steps(service: Service, n_rows: int, options: argparse.Namespace) -> dict[str, Step]:
    generator = Generator(options.problem, options.columns)
    with tempfile.TemporaryDirectory() as folder:
        # Five decimals keep a million rows of CSV under the default limit on an upload.
        frame = generator.draw(n_rows).frame.round(5).astype("float32")
        WRITERS[options.format](pa.Table.from_pandas(frame), path := Path(folder, "table"))
        del frame
        with measured(service.pid) as upload:
            dataset_id = service.upload_file(path)
    train_id = dataset_id
    if options.train_rows:
        train_id = service.upload(generator.draw(options.train_rows).frame)
    with measured(service.pid) as train:
        job = service.run(
            task="regression", dataset_id=train_id, target="target", effort=options.effort
        )
    with measured(service.pid) as predict:
        done = service.run(task="prediction", dataset_id=dataset_id, model_id=job["model_id"])
    if done["result"]["n_rows"] != n_rows:
        raise RuntimeError(f"Only {done['result']['n_rows']} rows were predicted.")
    return {"upload": upload, "train": train, "predict": predict}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--problem", default="torus")
    parser.add_argument("--format", choices=WRITERS, default="csv")
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--train-rows", type=int, help="Train on this many rows of another table.")
    options = parser.parse_args()
    roles, totals = ("API", "reader", "job"), []
    table = MarkdownTable("Rows", "Step", "Seconds", *(f"{r} (MiB)" for r in roles), "Limit (MiB)")
    with running_service() as service:
        for n_rows in (options.rows // 10, options.rows):
            limit = 1024 + 4 * 4 * n_rows * options.columns // 2**20
            taken = steps(service, n_rows, options)
            for name, step in taken.items():
                peaks = (step.peaks.get(role, "") for role in roles)
                table.row(f"{n_rows:,}", name, step.seconds, *peaks, limit)
            totals.append(sum(step.seconds for step in taken.values()))
    print(f"\nTen times the rows took {totals[1] / totals[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
