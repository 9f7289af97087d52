"""Uploads of clean CSV and Parquet, side by side with another checkout of Lowfold."""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.tables import MarkdownTable
from tests import stack


def clean_table(n_rows: int) -> pd.DataFrame:
    """Measurements in full and rounded, counts, ids, categories, booleans and dates."""
    rng = np.random.default_rng(0)
    columns = {f"x{n}": rng.normal(size=n_rows) for n in range(6)}
    columns |= {f"rounded{n}": rng.normal(size=n_rows).round(n + 1) for n in range(4)}
    return pd.DataFrame(columns).assign(
        gappy=np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
        id=np.arange(n_rows),
        visits=rng.poisson(3, n_rows),
        site=rng.choice(["north", "south", "east", "west"], n_rows),
        batch=rng.choice([f"B{n}" for n in range(200)], n_rows),
        paid=rng.random(n_rows) < 0.5,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=n_rows), "D"),
    )


def upload_seconds(client: httpx.Client, path: Path, n_rows: int) -> float:
    with path.open("rb") as file:
        began = time.perf_counter()
        dataset = client.post("/v1/datasets", content=file).raise_for_status().json()
        seconds = time.perf_counter() - began
    if dataset["n_rows"] != n_rows:
        raise SystemExit(f"{path.name} was read as {dataset['n_rows']} rows.")
    client.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, help="the other checkout's folder")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--seconds", type=float, default=30, help="to spend on each file")
    options = parser.parse_args()
    table = MarkdownTable("File", "Rows", "Uploads", "This (s)", "The other (s)", "Ratio")
    with ExitStack() as servers, tempfile.TemporaryDirectory() as folder:
        clients = []
        for checkout in (Path(__file__).parents[1], options.against):
            data = servers.enter_context(tempfile.TemporaryDirectory())
            server = stack.serve(data, {"PYTHONPATH": str(checkout.resolve())}, workers=0)
            clients.append(servers.enter_context(servers.enter_context(server).client()))
        for n_rows in options.rows:
            frame = clean_table(n_rows)
            frame.to_csv(Path(folder, "CSV"), index=False)
            frame.to_parquet(Path(folder, "Parquet"), index=False)
            for path in (Path(folder, "CSV"), Path(folder, "Parquet")):
                times: tuple[list[float], list[float]] = ([], [])
                deadline = time.monotonic() + options.seconds
                while not times[0] or time.monotonic() < deadline:
                    for side in (0, 1) if len(times[0]) % 2 else (1, 0):  # Each goes first in turn.
                        times[side].append(upload_seconds(clients[side], path, n_rows))
                this, other = map(statistics.median, times)
                table.row(path.name, f"{n_rows:,}", len(times[0]), this, other, this / other)


if __name__ == "__main__":
    main()
