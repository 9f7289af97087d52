"""A client behind a proxy that loses, cuts and refuses answers."""

import os
import stat
import time
from email.utils import formatdate

import pytest

from lowfold import Client, TooLarge, TooMany
from lowfold.client import Unavailable
from tests import stack
from tests.calls import sample
from tests.client.proxy import answer_with, cut, cut_after, drop, pass_on

pytestmark = [
    pytest.mark.parametrize("service", ["sqlite"], indirect=True),
    pytest.mark.usefixtures("pauses"),
]


def test_lost_answers_make_and_delete_nothing_twice(remote, proxy):
    proxy.faults += [drop, cut, pass_on] * 3
    job = remote.submit(sample(), target="y", device="cuda")
    drawn = remote.synthetic("circle", 20)
    assert not proxy.faults
    assert remote.jobs() == [job] and remote.datasets() == [drawn, job.dataset]

    proxy.faults += [drop, pass_on] * 2
    job.cancel()
    job.delete()
    assert job.status == "cancelled" and remote.jobs() == []
    assert remote.synthetic("circle", 20) != drawn


def test_a_pause_is_as_long_as_retry_after_asks(remote, proxy, pauses):
    later = formatdate(time.time() + 45, usegmt=True)
    proxy.faults += [answer_with(429, {"Retry-After": 7}), answer_with(503, {"Retry-After": later})]
    assert remote.jobs() == []
    assert pauses[0] == 7 and 10 < pauses[1] <= 45


def test_a_longer_wait_than_a_minute_is_left_to_the_caller(remote, proxy, pauses):
    proxy.faults.append(answer_with(429, {"Retry-After": 600}))
    with pytest.raises(TooMany) as raised:
        remote.jobs()
    assert raised.value.retry_after == 600 and not pauses


@pytest.mark.parametrize(
    ("status", "kind", "n_requests"),
    [(502, Unavailable, 5), (404, Unavailable, 1), (200, Unavailable, 1), (413, TooLarge, 1)],
)
def test_only_what_may_pass_is_repeated_and_not_for_ever(remote, proxy, status, kind, n_requests):
    proxy.faults += [answer_with(status)] * 9
    with pytest.raises(kind):
        remote.jobs()
    assert len(proxy.requests) == n_requests


def test_a_stopped_service_is_named_with_the_remedy_and_without_secrets(service):
    address = f"127.0.0.1:{stack.free_port()}"
    client = Client(f"http://me:hunter2@{address}", "lf_hunter2")
    with pytest.raises(Unavailable, match=f"{address}.*lowfold serve") as raised:
        client.models()
    assert "hunter2" not in repr([client, raised.value, raised.value.__context__])


def test_waiting_outlasts_a_restart_but_not_a_service_that_stays_away(remote, proxy, pauses):
    job = remote.submit(remote.synthetic("circle", 20), task="geometry", device="cuda")
    proxy.faults += [answer_with(502)] * 20
    with pytest.raises(TimeoutError, match="still queued"):
        job.wait(timeout=0)
    pauses.clear()
    proxy.faults += [answer_with(502)] * 99
    with pytest.raises(Unavailable, match=job.id):
        job.wait()
    assert 55 < sum(pauses) <= 60


def test_a_broken_stream_is_resumed_and_gives_each_event_once(job, proxy):
    whole = [event for event in job.watch() if event.kind != "snapshot"]
    assert whole[0].kind == "point" and whole[-1].data["status"] == "succeeded"

    proxy.faults += [cut, answer_with(503), cut_after(b"event: snapshot"), cut]
    assert [event for event in job.watch() if event.kind != "snapshot"] == whole
    assert not proxy.faults


def test_a_download_replaces_its_file_whole_or_not_at_all(job, proxy, tmp_path):
    model, path, link = job.model, tmp_path / "model", tmp_path / "link"
    path.write_text("earlier")
    path.chmod(0o600)
    link.symlink_to(path)
    proxy.faults += [cut] * 6
    with pytest.raises(Unavailable):
        model.download(link)
    assert path.read_text() == "earlier" and set(tmp_path.iterdir()) == {path, link}

    model.download(link)
    model.download(unbroken := tmp_path / "unbroken")
    assert path.read_bytes() == unbroken.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_pipe_is_sent_again_and_is_written_through(remote, proxy):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        with os.fdopen(writing, "wb") as sink:
            sink.write(b"a,b\n1,x\n2,y\n")
        proxy.faults.append(answer_with(503))
        dataset = remote.upload(f"/dev/fd/{reading}")
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        with os.fdopen(writing, "wb"):
            proxy.faults.append(cut)
            dataset.download(f"/dev/fd/{writing}")
        assert pipe.read().replace(b'"', b"") == b"a,b\n1,x\n2,y\n"
