"""Generated rows of real tables against fresh ones, by an outside detector and beside peers."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from app.tables.frames import frame_of, table_of
from app.tasks.contract import Outcome, Work
from app.tasks.distribution.schemas import DistributionSpec
from app.tasks.distribution.task import DISTRIBUTION
from benchmarks.sampled import FRESH_ROWS, outside_auc, peer_sample, real_tables
from benchmarks.tables import MarkdownTable
from lowfold.serving.served import serve
from workers.warmup import warm_up

PEERS = {"argn": "TabularARGN", "arf": "ARF", "mixture": "Mixture"}


def run_job(frame: pd.DataFrame, **fields: object) -> tuple[Outcome, float]:
    """Return what a worker would store, and its CPU seconds with the report and the risk curve."""
    table = table_of(frame)
    stored, began = frame_of(table), time.process_time()
    work = Work(table.columns, lambda types: stored[list(types)], "cpu", lambda _: None)
    outcome = DISTRIBUTION.run(DistributionSpec(task="distribution", dataset_id="", **fields), work)
    return outcome, time.process_time() - began


def own_figures(name: str, seed: int, options: argparse.Namespace) -> list[float]:
    """Return the outside, reported and membership AUCs, the job's seconds, and rows a second."""
    train, fresh = real_tables(options.data, name, seed)
    outcome, seconds = run_job(train, seed=seed, effort=options.effort)
    served, result, began = serve(outcome.model), outcome.result, time.process_time()
    rows = pd.concat(served.sample(options.sampled, seed, {}), ignore_index=True)
    speed = len(rows) / (time.process_time() - began)
    aucs = result.detection_auc.estimate, result.disclosure.membership_auc.estimate
    return [outside_auc(rows, fresh), *aucs, seconds, speed]


def peer_figures(name: str, peer: str, options: argparse.Namespace) -> tuple[float, float]:
    """Return the outside AUC and the fit's seconds. A slow peer runs on the first seed alone."""
    runs = []
    for seed in range(options.seeds):
        train, fresh = real_tables(options.data, name, seed)
        rows, seconds = peer_sample(peer, train, seed)
        runs.append((outside_auc(rows, fresh), seconds))
        if runs[0][1] > options.slow:
            break
    return tuple(np.mean(runs, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds supervised/NAME.csv.gz")
    parser.add_argument(
        "--sets", nargs="+", default=["adult", "diamonds", "california", "satimage"]
    )
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--slow", type=float, default=60, help="seconds that leave a peer one seed")
    parser.add_argument("--sampled", type=int, default=4 * FRESH_ROWS)
    parser.add_argument("--effort", default="standard")
    options = parser.parse_args()
    warm_up("cpu")
    own = {
        name: np.mean([own_figures(name, seed, options) for seed in range(options.seeds)], 0)
        for name in options.sets
    }
    peers = {name: [peer_figures(name, p, options) for p in options.peers] for name in options.sets}
    titles = [PEERS[peer] for peer in options.peers]
    table = MarkdownTable(
        "Set", "Lowfold", *titles, "Excess over the best peer's", "Reported", "Membership"
    )
    for name, (outside, reported, membership, *_) in own.items():
        aucs = [auc for auc, _ in peers[name]]
        table.row(name, outside, *aucs, (outside - 0.5) / (min(aucs) - 0.5), reported, membership)
    table = MarkdownTable("Set", "Lowfold (CPU s)", *titles, f"Over {titles[0]}", "Rows a second")
    for name, (*_, seconds, speed) in own.items():
        times = [taken for _, taken in peers[name]]
        table.row(name, seconds, *times, seconds / times[0], speed)


if __name__ == "__main__":
    main()
