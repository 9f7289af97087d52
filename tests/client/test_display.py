"""What the client shows on a terminal, in a notebook, and where nobody is looking."""

import sys
from base64 import b64decode
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
import rich.console

from tests.client.tables import MARKUP

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.images = "", []
        self.feed(html)

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attributes):
        assert "onerror" not in dict(attributes)
        if tag == "img":
            self.images.append(b64decode(dict(attributes)["src"].partition(",")[2]))


def wait_briefly(client):
    job = client.submit(client.synthetic("circle", 20), task="geometry", device="cuda")
    with pytest.raises(TimeoutError):
        job.wait(timeout=0)
    return job


def test_a_job_shows_its_findings_and_plots_with_names_as_text(job):
    page = ParsedPage(job._repr_html_())
    assert MARKUP in page.text and job.summary in page.text
    assert all(figure["text"] in page.text for figure in job.findings["figures"])
    assert job.warnings[0].message in page.text
    assert len(page.images) == len(job.findings["plots"]) > 1
    assert all(b"<svg" in image for image in page.images)


def test_data_sets_and_models_say_what_they_are(job):
    assert "150 rows, 7 columns" in repr(job.dataset)
    assert all(part in repr(job.model) for part in (job.model_id, "classification", '"ward"'))


@pytest.mark.parametrize("on_a_terminal", [True, False])
def test_only_a_terminal_gets_a_bar(remote, monkeypatch, capsys, on_a_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(on_a_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    job = wait_briefly(remote)
    printed = capsys.readouterr()
    assert not printed.out
    assert job.stage in printed.err if on_a_terminal else not printed.err


def test_a_notebook_gets_a_bar_that_is_wiped(remote, monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle["text/html"]))
    monkeypatch.setattr(rich.console, "_is_jupyter", lambda: True)
    monkeypatch.setitem(
        sys.modules, "IPython.display", SimpleNamespace(display=lambda *_, **__: handle)
    )
    job = wait_briefly(remote)
    assert "<progress" in shown[0] and job.stage in shown[0] and shown[-1] == ""
    assert job.stage in ParsedPage(job._repr_html_()).text
