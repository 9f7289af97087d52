import secrets
from types import SimpleNamespace

import pytest

from app.auth.service import create_key, new_secret
from lowfold import Client
from lowfold.client import retries
from tests.client.proxy import proxy_to
from tests.client.tables import MARKUP, visits


@pytest.fixture(scope="session")
def new_key(service_db):
    def create(workspace=None, **options):
        create_key(service_db, workspace or secrets.token_hex(), key := new_secret(), **options)
        return key

    return create


@pytest.fixture
def proxy(service):
    with proxy_to(service.url) as server:
        yield server


@pytest.fixture
def remote(proxy, new_key):
    """A client of a new workspace, through the proxy."""
    with Client(proxy.url, new_key()) as client:
        yield client
        proxy.faults.clear()
        for job in client.jobs(status="queued"):
            job.cancel()


@pytest.fixture(scope="session")
def clinic_job(service, new_key):
    """A classifier of `visits`, in the workspace `clinic`."""
    with Client(service.url, new_key("clinic")) as client, pytest.warns(match="visit"):
        job = client.fit(visits(150), target=MARKUP, name=MARKUP, effort="fast", risk_curve=False)
    return job.id


@pytest.fixture
def clinic(clinic_job, proxy, new_key):
    """A client of that workspace, through the proxy."""
    with Client(proxy.url, new_key("clinic")) as client:
        yield client


@pytest.fixture
def job(clinic, clinic_job):
    return clinic.job(clinic_job)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between retries, which pass on a clock of their own."""
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken))
    monkeypatch.setattr(retries, "time", clock)
    return taken
