"""Real servers on free loopback ports, for tests and benchmarks. Nothing here needs pytest."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
from redis import Redis

LOWFOLD = [sys.executable, "-P", "-m", "app.cli"]


class MissingProgram(RuntimeError):
    """A server's binary is not installed."""


@dataclass(frozen=True)
class Server:
    """A running `lowfold serve`."""

    url: str
    key: str
    process: subprocess.Popen
    env: dict
    """Its environment, in which other `lowfold` commands reach the same service."""
    log: Path

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(condition, what, timeout=120):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.05)
    return value


@contextmanager
def running(command, log, *, ready=lambda: True, stop=signal.SIGTERM, **options):
    """Run a command for the length of the block, with its output appended to `log`."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )

    def started():
        if process.poll() is not None:
            raise RuntimeError(f"{command} ended at once:\n{log.read_text()}")
        return ready()

    try:
        wait_until(started, f"{command} to start")
        yield process
    finally:
        process.send_signal(stop)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Daemon:
    """A server that can be stopped, and started again on the same port and files."""

    def __init__(self, url, command, log, **options):
        self.url, self.log = url, log
        self._launch = lambda: running(command, log, **options)
        self._running = ExitStack()

    def start(self):
        self.process = self._running.enter_context(self._launch())

    def stop(self):
        self._running.close()

    @contextmanager
    def up(self):
        with self._running:
            self.start()
            yield self

    @contextmanager
    def down(self, how=signal.SIGKILL):
        """End it with this signal, and start it again after the block."""
        self.process.send_signal(how)
        self.process.wait()
        self.stop()
        try:
            yield
        finally:
            self.start()


def program(name):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    path = shutil.which(name) or shutil.which(name, path=os.pathsep.join([*debian, "/usr/sbin"]))
    if path is None:
        raise MissingProgram(f"{name} is not installed.")
    return path


def unprivileged(folder):
    """Return the options that run a server in this folder, and not as root, which it refuses."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgres_server():
    """Yield a new cluster, whose URL is that of an empty database."""
    initdb, server = program("initdb"), program("postgres")
    with tempfile.TemporaryDirectory(prefix="lowfold-postgres-") as folder:
        options = unprivileged(folder)
        create = [initdb, "-D", "data", "-U", "lowfold", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*create, "--no-locale", "--no-sync"], check=True, capture_output=True, **options
        )
        port = free_port()
        url = f"postgresql://lowfold@127.0.0.1:{port}/postgres"

        def ready():
            try:
                psycopg.connect(url).close()
            except psycopg.OperationalError:
                return False
            return True

        command = [server, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        log = Path(folder, "log")  # SIGQUIT skips the checkpoint, which can take many seconds.
        with Daemon(url, command, log, ready=ready, stop=signal.SIGQUIT, **options).up() as daemon:
            yield daemon


@contextmanager
def pgbouncer(url, pool_size):
    """Yield the URL of the same database behind a PgBouncer in transaction mode."""
    server, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="lowfold-pgbouncer-") as folder:
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user={server.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        command, log = [program("pgbouncer"), "pool.ini"], Path(folder, "log")
        options = {"stop": signal.SIGKILL, **unprivileged(folder)}
        with running(command, log, ready=lambda: is_listening(port), **options):
            yield url.replace(f":{server.port}/", f":{port}/")


@contextmanager
def redis_server(certificate=None, key=None):
    """Yield a new Redis that keeps nothing on disk. With a certificate, it speaks only TLS."""
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--save", ""]
    if certificate:
        command += ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
        command += ["--tls-cert-file", certificate, "--tls-key-file", key]
    else:
        command += ["--port", str(port)]

    url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{port}/0"
    with tempfile.TemporaryDirectory(prefix="lowfold-redis-") as folder:
        log = Path(folder, "log")
        with Daemon(url, command, log, ready=lambda: is_listening(port), cwd=folder).up() as daemon:
            yield daemon


@contextmanager
def unable_to_save(server):
    """Make a Redis refuse writes for the length of the block, as it does when its disk is full."""
    (snapshot := server.log.with_name("dump.rdb")).mkdir()
    with Redis.from_url(server.url) as store:
        store.config_set("save", "3600 1")
        store.bgsave()
        wait_until(lambda: store.info()["rdb_last_bgsave_status"] == "err", "the save to fail")
        yield
        snapshot.rmdir()
        store.save()


@contextmanager
def postgres():
    """Yield the URL of an empty database in a new cluster."""
    with postgres_server() as server:
        yield server.url


@contextmanager
def redis():
    """Yield the URL of a new Redis."""
    with redis_server() as server:
        yield server.url


def environment(**settings):
    """Return this process's environment with these as its only `LOWFOLD_*` settings."""
    return {k: v for k, v in os.environ.items() if not k.startswith("LOWFOLD_")} | settings


def api_node(data_dir, env=None, *, workers=1):
    """Return a `lowfold serve` that has yet to be started, and its environment."""
    data_dir = Path(data_dir)
    data_dir.mkdir(parents=True, exist_ok=True)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = environment(LOWFOLD_API_KEY=secrets.token_urlsafe(24)) | dict(env or {})
    env |= {"LOWFOLD_DATA_DIR": str(data_dir), "LOWFOLD_URL": url}

    def ready():
        if not is_listening(port):
            return False
        return httpx.get(f"{url}/healthz", timeout=60, trust_env=False).is_success

    command = [*LOWFOLD, "serve", "--port", str(port), "--workers", str(workers)]
    return Daemon(url, command, data_dir / "serve.log", ready=ready, env=env), env


@contextmanager
def serve(data_dir, env=None, *, workers=1):
    """Yield a `Server` once it answers. Its workers may still be warming up.

    To start it again on the same data, pass the first server's key as `LOWFOLD_API_KEY`.
    """
    node, env = api_node(data_dir, env, workers=workers)
    with node.up():
        yield Server(node.url, env["LOWFOLD_API_KEY"], node.process, env, node.log)
