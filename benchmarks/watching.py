"""The processor seconds of `explain`, `drift` and `evaluate?against=`, by each way of calling.

Each is timed on a few rows and on many, beside the bare computation on a loaded model. HTTP and the
command line send CSV, and the client a DataFrame. It also times one-row predictions while a long
explanation runs, and the processor time that the service spends once that client has left.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

import lowfold
from benchmarks.service import running_service
from benchmarks.tables import MarkdownTable
from lowfold.client import RemoteModel
from lowfold.serving.comparing import Side, compare_served
from lowfold.serving.explaining import Question
from lowfold.serving.pieces import explain_in_pieces
from lowfold.serving.served import Served
from tests import stack

N_COLUMNS = 20
SETTLING_SECONDS = 5


def draw(n_rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (n_rows, N_COLUMNS)).round(4)
    y = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.1 * random.normal(size=n_rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y.round(4))


def processor_time(server: stack.Server) -> float:
    """Of this process and its commands, and of the service with its readers."""
    service = psutil.Process(server.process.pid)
    ours = psutil.Process().cpu_times()
    theirs = sum(sum(p.cpu_times()[:4]) for p in (service, *service.children()))
    return time.process_time() + ours.children_user + ours.children_system + theirs


def seconds(call: Callable[[], object], clock: Callable[[], float], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = clock()
        call()
        times.append(clock() - began)
    return min(times)


def ways(
    verb: str, rows: Path, server: stack.Server, models: list[RemoteModel], served: list[Served]
) -> list[Callable[[], object]]:
    frame, (model, other) = pd.read_csv(rows), models
    query = {"against": other.id} if verb == "evaluate" else {}
    bare: dict[str, Callable[[], object]] = {
        "explain": lambda: list(explain_in_pieces(served[0], frame, Question())),
        "drift": lambda: served[0].drift(frame),
        "evaluate": lambda: compare_served(*(Side(one, frame, "") for one in served)),
    }

    def by_http() -> None:
        with server.client() as http:
            path = f"/v1/models/{model.id}/{verb}"
            http.post(path, params=query, content=rows.read_bytes()).raise_for_status()

    command = [*stack.LOWFOLD, verb, model.id, str(rows), *(f"--{k}={v}" for k, v in query.items())]
    return [
        bare[verb],
        by_http,
        lambda: getattr(model, verb)(frame, **query),
        lambda: subprocess.run(command, env=server.env, check=True, capture_output=True),
    ]


def beside_an_explanation(server: stack.Server, model_id: str, n_calls: int) -> None:
    path, one = f"/v1/models/{model_id}", {"rows": draw(1, 2).to_dict("records")}
    long = draw(20_000, 3).to_parquet()

    def latency(http: httpx.Client) -> float:
        call = partial(http.post, f"{path}/predict", json=one)
        return 1000 * statistics.median(seconds(call, time.perf_counter) for _ in range(n_calls))

    with server.client() as http, server.client() as slow, ThreadPoolExecutor(1) as pool:
        idle, is_measured = latency(http), False
        with slow.stream("POST", f"{path}/explain", content=long) as answer:
            reading = pool.submit(lambda: any(is_measured for _ in answer.iter_raw()))
            busy, is_measured = latency(http), True
            assert reading.result(), "The explanation ended before the predictions did."
    time.sleep(SETTLING_SECONDS)
    after = seconds(lambda: time.sleep(SETTLING_SECONDS), partial(processor_time, server))
    table = MarkdownTable(
        "One row, idle (ms)", "One row, while explaining (ms)", "Share of a core once it has left"
    )
    table.row(idle, busy, after / SETTLING_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbs", nargs="+", default=["explain", "drift", "evaluate"])
    parser.add_argument("--training", type=int, nargs=2, default=[1000, 500], help="rows")
    parser.add_argument("--few", type=int, default=50, help="rows, or one to explain")
    parser.add_argument("--many", type=int, default=50_000, help="rows, or a hundredth to explain")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--predictions", type=int, default=100, help="0 skips the second table")
    options = parser.parse_args()
    with (
        warnings.catch_warnings(action="ignore", category=lowfold.LowfoldWarning),
        tempfile.TemporaryDirectory() as folder,
        running_service() as service,
        lowfold.Client(service.server.url, service.server.key) as client,
    ):
        server = service.server
        spec = {"task": "regression", "target": "y", "effort": "fast", "risk_curve": False}
        models, served = [client.fit(draw(n, 0), **spec).model for n in options.training], []
        for model in models:
            model.download(file := Path(folder, "model.safetensors"))
            served.append(lowfold.load(file).served)
        table = MarkdownTable("Call", "Rows", "Bare", "HTTP", "Client", "Command line")
        for verb in options.verbs:
            sizes = (1, options.many // 100) if verb == "explain" else (options.few, options.many)
            for n_rows in sizes:
                draw(n_rows, 1).to_csv(rows := Path(folder, "rows.csv"), index=False)
                calls = ways(verb, rows, server, models, served)
                times = (
                    seconds(call, partial(processor_time, server), options.repeats)
                    for call in calls
                )
                table.row(verb, f"{n_rows:,}", *times)
        if options.predictions:
            beside_an_explanation(server, models[0].id, options.predictions)


if __name__ == "__main__":
    main()
