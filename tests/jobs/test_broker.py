import gc
import subprocess
from contextlib import closing

import pytest
import redis

from app.db.errors import DependencyDown
from app.jobs.broker import Broker, celery_app
from app.settings import Settings
from tests import stack
from tests.conftest import started


def test_a_burst_of_probes_does_not_use_up_the_embedded_brokers_connections(tmp_path):
    gc.disable()
    try:
        with closing(Broker(Settings(data_dir=tmp_path))) as broker:
            for _ in range(30):
                broker.require_working()
    finally:
        gc.enable()


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Yield the URL of a Redis whose certificate is its own CA and names only 127.0.0.1."""
    certificate, key = (tmp_path_factory.mktemp("tls") / name for name in ("ca.pem", "key.pem"))
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True)
    with started(stack.redis_server(certificate, key)) as server:
        yield server.url, certificate


def fault(url):
    """Return why the API cannot use this broker, or None."""
    with closing(Broker(Settings(broker_url=url))) as broker:
        try:
            broker.require_working()
            broker.remind("any")
        except DependencyDown as error:
            return error.detail


@pytest.mark.parametrize("query", ["", "?ssl_cert_reqs=REQUIRED", "?ssl_ciphers=HIGH"])
def test_neither_the_api_nor_a_worker_trusts_an_unknown_certificate(tls_redis, query):
    url = tls_redis[0] + query
    assert "certificate was not accepted (self" in fault(url)
    with (
        celery_app(Settings(broker_url=url)).connection_for_read() as workers_connection,
        pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"),
    ):
        workers_connection.ensure_connection(max_retries=0)


def test_a_private_ca_is_trusted_only_for_the_hosts_that_it_names(tls_redis):
    url, certificate = tls_redis
    trusting = f"{url}?ssl_ca_certs={certificate}"
    assert fault(trusting) is None
    assert "Hostname mismatch" in fault(trusting.replace("127.0.0.1", "localhost"))
    assert "the files in LOWFOLD_BROKER_URL" in fault(f"{trusting}.missing")


def test_a_redis_that_answers_but_cannot_write_names_the_cause_until_it_can():
    with started(stack.redis_server()) as server, redis.from_url(server.url) as store:
        store.config_set("maxmemory", 1)
        assert "memory is full" in fault(server.url)
        store.config_set("maxmemory", 0)

        with stack.unable_to_save(server):
            assert "disk is full" in fault(server.url)
        assert fault(server.url) is None
