"""Servers that the tests share. Each test works in a workspace of its own."""

import os
import secrets
import shutil
import threading
from contextlib import ExitStack, contextmanager

import pytest

from app.imports import uncollected

BACKENDS = ["sqlite", "postgres"]
SMALL_LIMITS = {
    "LOWFOLD_LEASE_SECONDS": "4",
    "LOWFOLD_MAX_UPLOAD_BYTES": "1000000",
    "LOWFOLD_MAX_JSON_BYTES": "100000",
    "LOWFOLD_MAX_REQUEST_ROWS": "500",
    "CUDA_VISIBLE_DEVICES": "",  # So that a `cuda` job stays queued on any machine.
    "OMP_NUM_THREADS": "1",
}

# The service's packages are imported inside the fixtures, so that the estimators' tests run on
# a host that lacks them.


def pytest_configure():
    pytest.register_assert_rewrite("tests.calls")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with uncollected():
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each server's tests on one core, and each other file's, so that fixtures start once."""
    for item in items:
        shared = item.callspec.params.get("service") if hasattr(item, "callspec") else None
        item.add_marker(pytest.mark.xdist_group(shared or item.path.stem))


@pytest.fixture(scope="module", autouse=True)
def no_sweeper_outlives_its_file():
    """Its queries, logs and memory would be seen, now and then, by whichever tests came next."""
    yield
    assert "sweeper" not in [thread.name for thread in threading.enumerate()]


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"NOT TESTED: {reason}")


@contextmanager
def started(server):
    from tests.stack import MissingProgram

    with ExitStack() as stack:
        try:
            url = stack.enter_context(server)
        except MissingProgram as error:
            lacking(error)
        yield url


@pytest.fixture(scope="session")
def curl():
    return shutil.which("curl") or lacking("curl is not installed.")


@pytest.fixture(scope="session")
def new_postgres_database():
    import psycopg

    from tests import stack

    with started(stack.postgres()) as url:

        def create():
            name = f"test_{secrets.token_hex(4)}"
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{url.rpartition('/')[0]}/{name}"

        yield create


@pytest.fixture(scope="session")
def redis_url():
    from tests import stack

    with started(stack.redis()) as url:
        yield url


@pytest.fixture(params=BACKENDS)
def empty_db(request, tmp_path):
    from app.db.engine import Database
    from app.settings import Settings

    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("new_postgres_database")() if on_postgres else None
    db = Database(Settings(data_dir=tmp_path, database_url=url))
    yield db
    db.engine.dispose()


@pytest.fixture
def db(empty_db):
    """A migrated database that no server is using."""
    from app.db.migrate import migrate

    migrate(empty_db)
    return empty_db


@pytest.fixture(scope="session", params=BACKENDS)
def service(request, tmp_path_factory):
    """`lowfold serve` with one worker: embedded, or on Postgres and Redis."""
    from tests import stack

    env = dict(SMALL_LIMITS)
    if request.param == "postgres":
        env["LOWFOLD_DATABASE_URL"] = request.getfixturevalue("new_postgres_database")()
        env["LOWFOLD_BROKER_URL"] = request.getfixturevalue("redis_url")
    with stack.serve(tmp_path_factory.mktemp("service"), env) as server:
        yield server


@pytest.fixture(scope="session")
def service_db(service):
    from app.db.engine import Database
    from app.settings import Settings

    data_dir, url = service.env["LOWFOLD_DATA_DIR"], service.env.get("LOWFOLD_DATABASE_URL")
    db = Database(Settings(data_dir=data_dir, database_url=url))
    yield db
    db.engine.dispose()


@pytest.fixture(scope="session")
def connect(service, service_db):
    """Return a function that gives a client with a new key, by default in a new workspace."""
    from app.auth.service import create_key, new_secret

    with ExitStack() as clients:

        def new_client(workspace=None, *, read_only=False):
            secret = new_secret()
            create_key(service_db, workspace or secrets.token_hex(), secret, read_only=read_only)
            return clients.enter_context(service.client(secret))

        yield new_client


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture(scope="session")
def owner(connect):
    """A client of the workspace that holds `regression` and `classification`."""
    return connect("owner")


@pytest.fixture(scope="session")
def regression(owner):
    from tests.calls import submit, succeed, upload

    return succeed(owner, submit(owner, upload(owner), name="plane"))


@pytest.fixture(scope="session")
def classification(owner):
    from tests.calls import submit, succeed, upload

    return succeed(owner, submit(owner, upload(owner), task="classification", target="side"))
