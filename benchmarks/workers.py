"""How much sooner two one-thread workers finish a batch of jobs than one."""

import argparse
import time

import httpx

from benchmarks.tables import MarkdownTable
from tests.calls import sample, submit, succeed, upload
from tests.workers.cluster import running_cluster


def time_batch(client: httpx.Client, dataset_id: str, n_jobs: int) -> float:
    """Return the seconds from the first submission until every job has succeeded."""
    began = time.perf_counter()
    for job in [submit(client, dataset_id, seed=seed) for seed in range(n_jobs)]:
        succeed(client, job)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=24)
    parser.add_argument("--rows", type=int, default=1000)
    options = parser.parse_args()

    with running_cluster(n_nodes=1, n_workers=2) as cluster:
        client = cluster.clients[0]
        dataset_id = upload(client, sample(options.rows))
        # Two go first, so that whatever a first job costs counts against them.
        with_two = time_batch(client, dataset_id, options.jobs)
        cluster.workers[1].stop()
        if len(cluster.online()) != 1:
            raise RuntimeError("The stopped worker is still listed.")
        with_one = time_batch(client, dataset_id, options.jobs)
    table = MarkdownTable("Jobs", "Rows", "One worker (s)", "Two workers (s)", "Speed-up")
    table.row(options.jobs, options.rows, with_one, with_two, with_one / with_two)


if __name__ == "__main__":
    main()
