import json
import re

import httpx
import pytest

from app.tasks.registry import TASKS
from tests.calls import ok, refused
from tests.stack import wait_until


@pytest.fixture
def anonymous(service):
    with httpx.Client(base_url=service.url, trust_env=False) as client:
        yield client


def test_the_probes_need_no_key(anonymous):
    assert ok(anonymous.get("/healthz")) == ok(anonymous.get("/readyz")) == {"status": "ok"}


def test_the_docs_page_loads_nothing_from_elsewhere(anonymous):
    assets = re.findall(r'(?:src|href)="([^"]+)"', anonymous.get("/docs").text)
    assert len(assets) >= 2
    assert all(path.startswith("/") and anonymous.get(path).is_success for path in assets)


def test_openapi_is_whole_and_describes_every_field(anonymous):
    document = ok(anonymous.get("/openapi.json"))
    schemas = document["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document))) <= set(schemas)
    for task in TASKS.values():
        assert {task.spec.__name__, task.result.__name__} <= set(schemas)
    undescribed = [
        f"{name}.{field}"
        for name, schema in schemas.items()
        for field, about in schema.get("properties", {}).items()
        if "description" not in about
    ]
    assert undescribed == []
    upload = document["paths"]["/v1/datasets"]["post"]["requestBody"]["content"]
    assert "file" in upload["multipart/form-data"]["schema"]["properties"]


def test_each_task_has_a_valid_example(anonymous):
    submit = ok(anonymous.get("/openapi.json"))["paths"]["/v1/jobs"]["post"]
    examples = submit["requestBody"]["content"]["application/json"]["examples"]
    for name, task in TASKS.items():
        assert task.spec.model_validate(examples[name]["value"]).task == name


def test_the_frameworks_own_refusals_are_problems_too(client):
    refused(client.get("/v2/jobs"), 404, "not_found")
    refused(client.patch("/v1/jobs"), 405, "method_not_allowed")
    assert "limit" in refused(client.get("/v1/jobs?limit=0"), 422, "invalid_request")
    refused(client.get("/v1/jobs/a%00b"), 422, "invalid_text")
    refused(client.get("/v1/jobs?after=nonsense"), 404)


def test_a_request_is_logged_under_its_id_without_its_query(service, client):
    path = "/v1/jobs/a%0Aforged"
    answer = client.get(path, params={"key": "misplaced"}, headers={"X-Request-ID": "mine-1"})
    assert answer.headers["x-request-id"] == "mine-1"
    assert client.get(path, headers={"X-Request-ID": 'a" b'}).headers["x-request-id"].isalnum()

    def logged():
        return [line for line in service.log.read_text().splitlines() if "mine-1" in line]

    line = json.loads(wait_until(logged, "the request's line")[0])
    assert (line["status"], line["route"], line["job_id"]) == (
        404,
        "/v1/jobs/{job_id}",
        "a\nforged",
    )
    assert "misplaced" not in service.log.read_text()
