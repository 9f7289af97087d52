"""The API process's peak memory, and the time, as more rows are sampled over HTTP."""

import argparse
import re
import time
from pathlib import Path

from benchmarks.service import running_service
from benchmarks.tables import MarkdownTable
from lowfold.synthetic.generator import Generator

FORMATS = ("application/vnd.apache.parquet", "text/csv", "application/json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 1_000_000])
    options, table = (
        parser.parse_args(),
        MarkdownTable("Rows", "Format", "Seconds", "Peak memory (MiB)"),
    )
    with running_service() as service:
        dataset_id = service.upload(Generator("banana", 10).draw(1000).frame)
        job = service.run(
            task="distribution", dataset_id=dataset_id, effort="fast", risk_curve=False
        )
        for n_rows in options.rows:
            for media_type in FORMATS:
                began = time.perf_counter()
                service.sample(job["model_id"], n_rows, media_type)
                seconds, status = time.perf_counter() - began, Path(f"/proc/{service.pid}/status")
                peak = int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) // 1024
                table.row(f"{n_rows:,}", media_type, seconds, peak)


if __name__ == "__main__":
    main()
