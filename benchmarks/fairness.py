"""One workspace's one-row calls during another's large work, and the cost of a large answer."""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection

import numpy as np
import pandas as pd
import psutil

from benchmarks.latency import KeptConnection
from benchmarks.service import Service, running_service
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.synthetic.generator import Generator

FORMATS = ("application/json", "text/csv", "application/vnd.apache.parquet")
PAUSE_SECONDS = 0.005
"""Between one small call and the next, when idle and under load alike."""


def send(service: Service, path: str, body: bytes, accept: str = FORMATS[0]) -> int:
    """Return the length of the answer, which is thrown away as it comes."""
    connection = HTTPConnection("127.0.0.1", service.port)
    headers = {"Authorization": service.authorization, "Accept": accept}
    connection.request("POST", path, body, headers)
    response = connection.getresponse()
    if response.status >= 300:
        raise RuntimeError(response.read().decode())
    return sum(map(len, iter(lambda: response.read(2**20), b"")))


def fit(service: Service, table: pd.DataFrame, target: str | list[str], effort: str) -> str:
    """Return the path at which a new model predicts."""
    spec = {"task": "regression", "target": target, "effort": effort, "risk_curve": False}
    job = service.run(**spec, dataset_id=service.upload(table))
    return f"/v1/models/{job['model_id']}/predict"


def as_json(rows: pd.DataFrame) -> bytes:
    return f'{{"rows":{rows.to_json(orient="records", double_precision=4)}}}'.encode()


def calls_until(call: Callable[[], tuple[int, float]], done: Callable[[], bool]) -> np.ndarray:
    """Return the status and milliseconds of each call."""
    answers = [call()]
    while not done():
        time.sleep(PAUSE_SECONDS)
        answers.append(call())
    return np.array(answers)


def after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def all_done(sent: list[Future[int]]) -> Callable[[], bool]:
    return lambda: all(request.done() for request in sent)


def neighbours(options: argparse.Namespace) -> None:
    """Four large predictions and two wide uploads at once, alone and beside one-row calls."""
    generator = Generator("torus", options.columns)
    train = generator.draw(options.train_rows).frame
    rows = generator.fresh(options.rows).frame.drop(columns="target")
    # As many rows as the default limit on JSON has room for.
    n_json_rows = 30 * 2**20 // len(as_json(rows[:100])) * 100
    large = {
        "files": (len(rows), rows.to_csv(index=False, float_format="%.4f").encode()),
        "JSON": (len(rows[:n_json_rows]), as_json(rows[:n_json_rows])),
    }
    cells = np.random.default_rng(0).normal(size=(options.wide_rows, options.wide_columns))
    wide = pd.DataFrame(cells).add_prefix("x").to_csv(index=False, float_format="%.4f").encode()
    one_row = as_json(rows[:1])

    table = MarkdownTable(
        *("Predictions as", "Rows each", "Alone (s)", "Beside (s)", "One-row calls", "Failed"),
        *("Idle median (ms)", "Median (ms)", "99% (ms)", "Slowest (ms)", "99% / idle median"),
    )
    with running_service(options.embedded) as busy, busy.other_workspace() as quiet:
        busy_path, quiet_path = (fit(s, train, "target", options.effort) for s in (busy, quiet))

        def load(pool: ThreadPoolExecutor, body: bytes) -> list[Future[int]]:
            requests = [(busy_path, body)] * 4 + [("/v1/datasets", wide)] * 2
            return [pool.submit(send, busy, *request) for request in requests]

        for name, (n_rows, body) in large.items():
            with ThreadPoolExecutor(6) as pool:
                began = time.perf_counter()
                for request in load(pool, body):
                    request.result()
                alone = time.perf_counter() - began

                caller = KeptConnection(quiet.port, quiet_path, quiet.authorization)
                idle = calls_until(lambda c=caller: c.call(one_row), after(options.idle_seconds))
                began, sent = time.perf_counter(), load(pool, body)
                loaded = calls_until(lambda c=caller: c.call(one_row), all_done(sent))
                beside = time.perf_counter() - began
                for request in sent:
                    request.result()
            usual = float(np.median(idle[:, 1]))
            median, slow, slowest = map(float, np.percentile(loaded[:, 1], [50, 99, 100]))
            calls = (len(loaded), int((loaded[:, 0] != 200).sum()))
            table.row(
                name, n_rows, alone, beside, *calls, usual, median, slow, slowest, slow / usual
            )


def api_memory(service: Service) -> int:
    """Return the resident bytes of the API and of each process that it has, but for its workers."""
    api, total = psutil.Process(service.pid), 0
    for process in (api, *api.children(recursive=True)):
        with suppress(psutil.Error):
            command = process.cmdline()
            # Until a new reader has run its own program, it shows all of its parent's memory.
            is_starting = command == api.cmdline() and api.pid not in (process.pid, process.ppid())
            if not is_starting and not any(word.startswith("workers") for word in command):
                total += process.memory_info().rss
    return total


def outputs(options: argparse.Namespace) -> None:
    """Many rows to a model of many targets. Growth is from before the first prediction."""
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(rng.normal(size=(options.answer_rows, 10))).add_prefix("x")
    known = inputs[:300]
    targets = np.sin(known.to_numpy() @ rng.normal(size=(10, options.targets)) / 3)
    targets = pd.DataFrame(targets + 0.05 * rng.normal(size=targets.shape)).add_prefix("y")
    bodies = {"CSV": inputs.to_csv(index=False).encode(), "JSON": as_json(inputs)}

    table = MarkdownTable(
        "Rows as",
        "Answer as",
        "Answer (MB)",
        "Seconds",
        "API's growth (MB)",
        "Slowest /healthz (ms)",
    )
    with running_service(options.embedded) as service, ThreadPoolExecutor(2) as pool:
        path = fit(service, known.join(targets), list(targets), "fast")
        before = api_memory(service)

        def peak(done: Callable[[], bool]) -> int:
            most = api_memory(service)
            while not done():
                time.sleep(0.02)
                most = max(most, api_memory(service))
            return most

        for name, body in bodies.items():
            for accept in FORMATS:
                probe = KeptConnection(service.port, "/healthz")
                began, sent = time.perf_counter(), pool.submit(send, service, path, body, accept)
                most = pool.submit(peak, sent.done)
                probes = calls_until(lambda p=probe: p.call(None), sent.done)
                seconds, growth = time.perf_counter() - began, (most.result() - before) / 1e6
                if (probes[:, 0] != 200).any():
                    raise RuntimeError("/healthz failed.")
                table.row(name, accept, sent.result() / 1e6, seconds, growth, probes[:, 1].max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedded", action="store_true", help="SQLite, and not Postgres.")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--train-rows", type=int, default=2000)
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--wide-rows", type=int, default=200)
    parser.add_argument("--wide-columns", type=int, default=20_000)
    parser.add_argument("--idle-seconds", type=float, default=3)
    parser.add_argument("--answer-rows", type=int, default=20_000)
    parser.add_argument("--targets", type=int, default=200)
    run_studies(parser, neighbours, outputs)


if __name__ == "__main__":
    main()
