"""One-row prediction against a bare endpoint, and many clients at once while a job trains."""

import argparse
import json
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.service import Service, running_service
from benchmarks.tables import MarkdownTable
from lowfold.synthetic.generator import Generator
from tests import stack

TURN = 20
"""Requests to one side before the other's turn, so that both meet the same load."""


class KeptConnection:
    """One kept connection. The standard library's client adds least to either side's time."""

    def __init__(self, port: int, path: str, authorization: str = "") -> None:
        self._connection, self._path = HTTPConnection("127.0.0.1", port, timeout=60), path
        self._headers = {"Authorization": authorization, "Content-Type": "application/json"}

    def call(self, body: bytes | None) -> tuple[int, float]:
        """Return the status, which is 0 for a broken connection, and the milliseconds taken."""
        method = "GET" if body is None else "POST"
        began, status = time.perf_counter(), 0
        try:
            self._connection.request(method, self._path, body, self._headers)
            response = self._connection.getresponse()
            response.read()
            status = response.status
        except (OSError, HTTPException):
            self._connection.close()
        return status, 1000 * (time.perf_counter() - began)


@contextmanager
def bare_endpoint(peer: str, train: pd.DataFrame) -> Iterator[KeptConnection]:
    port = stack.free_port()

    def ready() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        train.to_parquet(table := Path(folder, "train.parquet"))
        command = [peers.PYTHON, "-P", str(peers.HERE / "endpoint.py"), peer, str(table), str(port)]
        with stack.running(command, Path(folder, "log"), ready=ready):
            yield KeptConnection(port, "/predict")


def one_at_a_time(sides: list[KeptConnection], bodies: list[bytes]) -> list[float]:
    """Return each side's median, leaving out a first turn that warms it."""
    times: list[list[float]] = [[] for _ in sides]
    for start in range(0, len(bodies), TURN):
        for side, of_side in zip(sides, times, strict=True):
            for body in bodies[start : start + TURN]:
                status, taken = side.call(body)
                if status != 200:
                    raise RuntimeError(f"A prediction was answered with {status}.")
                of_side.append(taken)
    return [float(np.median(of_side[TURN:])) for of_side in times]


def crowd(service: Service, path: str, bodies: list[bytes], options: argparse.Namespace) -> None:
    dataset_id = service.upload(Generator(options.problem, 100).draw(10 * options.rows).frame)
    spec = {"task": "regression", "dataset_id": dataset_id, "target": "target"}
    jobs = [service.submit(**spec, effort="thorough", seed=seed) for seed in range(3)]
    stack.wait_until(lambda: service.status(jobs[0]) == "running", "a job to train")
    deadline = time.monotonic() + options.seconds

    def client(_: int) -> list[tuple[int, float]]:
        caller, answers = KeptConnection(service.port, path, service.authorization), []
        while time.monotonic() < deadline:
            answers.append(caller.call(bodies[len(answers) % len(bodies)]))
        return answers

    with ThreadPoolExecutor(options.clients) as pool:
        answers = [
            answer for of_client in pool.map(client, range(options.clients)) for answer in of_client
        ]
    if "running" not in map(service.status, jobs):
        raise RuntimeError("The jobs ended before the clients did.")
    for job_id in reversed(jobs):
        service.cancel(job_id)
    statuses = Counter(status for status, _ in answers)
    median, slow = np.percentile([taken for _, taken in answers], [50, 99])
    n_faults = sum(count for status, count in statuses.items() if status >= 500)
    table = MarkdownTable("Clients", "Requests", "5xx", "Others not 200", "Median (ms)", "99% (ms)")
    others = len(answers) - statuses[200] - n_faults
    table.row(options.clients, len(answers), n_faults, others, float(median), float(slow))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problem", default="torus")
    parser.add_argument("--columns", nargs="+", type=int, default=[10, 100])
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--peer", default="lightgbm")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60, help="0 leaves the crowd out.")
    options = parser.parse_args()
    table = MarkdownTable("Columns", "Lowfold (ms)", f"Bare {options.peer} (ms)", "Ratio")
    with running_service() as service:
        for n_columns in options.columns:
            generator = Generator(options.problem, n_columns)
            train = generator.draw(options.rows).frame
            fresh = generator.fresh(TURN + options.requests).frame.drop(columns="target")
            bodies = [json.dumps({"rows": [row]}).encode() for row in fresh.to_dict("records")]
            job = service.run(
                task="regression",
                dataset_id=service.upload(train),
                target="target",
                effort=options.effort,
                risk_curve=False,
            )
            path = f"/v1/models/{job['model_id']}/predict"
            with bare_endpoint(options.peer, train) as bare:
                served = KeptConnection(service.port, path, service.authorization)
                ours, theirs = one_at_a_time([served, bare], bodies)
            table.row(n_columns, ours, theirs, ours / theirs)
        if options.seconds:
            crowd(service, path, bodies, options)


if __name__ == "__main__":
    main()
