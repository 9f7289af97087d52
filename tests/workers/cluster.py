"""Postgres, Redis, API nodes and workers as separate processes, any of which can be broken."""

import secrets
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from app.db.engine import Database
from app.settings import Settings
from tests import stack
from tests.calls import ok
from tests.stack import Daemon, wait_until


@dataclass(frozen=True)
class Cluster:
    postgres: Daemon
    redis: Daemon
    nodes: list[Daemon]
    workers: list[Daemon]
    clients: list[httpx.Client]
    """One for each node."""
    db: Database
    env: dict

    def online(self):
        return ok(self.clients[0].get("/v1/workers"))["items"]


@contextmanager
def running_cluster(n_nodes, n_workers, **settings):
    """Start every node and one-thread worker at once on an empty database, and wait for all."""
    with ExitStack() as parts:
        folder = Path(parts.enter_context(tempfile.TemporaryDirectory(prefix="lowfold-cluster-")))
        postgres = parts.enter_context(stack.postgres_server())
        redis = parts.enter_context(stack.redis_server())
        key = secrets.token_urlsafe(24)
        env = stack.environment(
            LOWFOLD_DATABASE_URL=postgres.url,
            LOWFOLD_BROKER_URL=redis.url,
            LOWFOLD_API_KEY=key,
            OMP_NUM_THREADS="1",
            **settings,
        )
        nodes = [stack.api_node(folder / f"api-{i}", env, workers=0)[0] for i in range(n_nodes)]
        command = [*stack.LOWFOLD, "worker", "--device", "cpu"]
        workers = [
            Daemon(None, command, folder / f"worker-{i}.log", env=env) for i in range(n_workers)
        ]
        # Side by side, since each takes a second or two to stop as well as to start.
        pool = parts.enter_context(ThreadPoolExecutor(n_nodes + n_workers))
        parts.callback(lambda: list(pool.map(Daemon.stop, nodes + workers)))
        for starting in [pool.submit(daemon.start) for daemon in nodes + workers]:
            starting.result()

        options = {"headers": {"Authorization": f"Bearer {key}"}, "timeout": 120}
        clients = [
            parts.enter_context(httpx.Client(base_url=node.url, trust_env=False, **options))
            for node in nodes
        ]
        db = Database(Settings(database_url=postgres.url))
        parts.callback(db.engine.dispose)
        cluster = Cluster(postgres, redis, nodes, workers, clients, db, env)
        wait_until(lambda: len(cluster.online()) == n_workers, "the workers to come online")
        yield cluster
