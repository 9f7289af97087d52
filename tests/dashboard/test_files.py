import re

import httpx
import pytest

from app.dashboard.routes import STATIC
from app.server import dashboard_url
from tests.calls import refused

embedded = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


@embedded
def test_every_file_is_open_to_all_under_a_strict_policy(service):
    with httpx.Client(base_url=service.url, trust_env=False) as anonymous:
        for path in ["/", *(f"/static/{file.name}" for file in STATIC.iterdir())]:
            answer = anonymous.get(path)
            assert answer.status_code == 200, path
            policy = answer.headers["content-security-policy"]
            assert policy.startswith("default-src 'none'")
            assert not re.search(r"unsafe|\*|https?:", policy)
        for tag, status in ((answer.headers["etag"], 304), ('"older"', 200)):
            assert anonymous.get(path, headers={"If-None-Match": tag}).status_code == status
        refused(anonymous.get("/static/..%2Froutes.py"), 404)
        refused(anonymous.get("/static/absent.js"), 404)


@pytest.mark.parametrize(
    ("host", "shown"),
    [("localhost", "localhost"), ("0.0.0.0", "127.0.0.1"), ("::", "[::1]"), ("::1", "[::1]")],
)
def test_the_printed_address_is_one_that_a_browser_can_open(host, shown):
    assert dashboard_url(host, 8000) == f"http://{shown}:8000/"
