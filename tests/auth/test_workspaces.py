"""Every route in OpenAPI, called with another workspace's ids. A new route joins by itself."""

import json
import re

import pytest

from tests.calls import ok, refused, sample, upload


def resources(client, job):
    ok(client.put(f"/v1/aliases/of-{job['id']}", json={"model_id": job["model_id"]}))
    return {
        "dataset_id": job["spec"]["dataset_id"],
        "job_id": job["id"],
        "model_id": job["model_id"],
        "name": f"of-{job['id']}",
    }


def bodies(operation, ids):
    """Yield a valid body for each set of ids that the operation's JSON can hold."""
    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if content is None:
        yield None
        return
    examples = [example["value"] for example in content.get("examples", {}).values()]
    fields = content["schema"].get("properties", {})
    usual = content.get("example") or {name: "" for name in fields if name in ids}
    for example in examples or [usual]:
        yield {name: ids.get(name, v) if name.endswith("_id") else v for name, v in example.items()}


@pytest.fixture
def calls(owner):
    document = ok(owner.get("/openapi.json"))
    schemas = document["components"]["schemas"]

    def inlined(part):
        return schemas[part["$ref"].rpartition("/")[2]] if "$ref" in part else part

    paths = json.loads(json.dumps(document["paths"]), object_hook=inlined)
    return [(m, path, o) for path in paths if "/v1/" in path for m, o in paths[path].items()]


@pytest.fixture
def theirs(owner, regression, classification):
    model = f"/v1/models/{regression['model_id']}"
    ok(owner.post(f"{model}/predict", json={"rows": sample(1).to_dict("records")}))  # Cached.
    resources(owner, classification)
    return resources(owner, regression)


def test_another_workspaces_id_in_a_path_is_not_found(client, calls, theirs):
    n_tried = 0
    for method, path, operation in calls:
        for ids in (theirs, theirs | {"model_id": theirs["name"]}) if "{" in path else ():
            for body in bodies(operation, ids):
                refused(client.request(method, path.format(**ids), json=body), 404, "not_found")
                n_tried += 1
    assert n_tried > 30


def test_another_workspaces_id_in_a_body_is_not_found(client, owner, calls, theirs):
    elsewhere, n_tried = upload(client), 0
    attempts = [
        (owner, "dataset_id", theirs | {"dataset_id": elsewhere}),
        (client, "model_id", theirs | {"dataset_id": elsewhere}),
        (client, "model_id", theirs | {"dataset_id": elsewhere, "model_id": theirs["name"]}),
    ]
    for method, path, operation in calls:
        for caller, field, ids in attempts:
            for body in bodies(operation, ids):
                if field in (body or {}):
                    answer = caller.request(method, path.format(**ids), json=body)
                    assert ids[field] in refused(answer, 404, "not_found")
                    n_tried += 1
    assert n_tried > 12


def test_no_list_filter_or_cursor_shows_another_workspaces_rows(client, owner, calls, theirs):
    lists = [(path, o) for method, path, o in calls if method == "get" and "{" not in path]
    n_cursors = 0
    for path, operation in lists:
        names = {parameter["name"] for parameter in operation.get("parameters", [])}
        for query in [{}, *({name: theirs[name]} for name in names & set(theirs))]:
            text = json.dumps(ok(client.get(path, params=query)))
            assert not re.search(r"\b(ws|ds|job|model|key)_[0-9a-f]{16}", text)
        if "after" in names and (cursor := ok(owner.get(path, params={"limit": 1}))["next"]):
            refused(client.get(path, params={"after": cursor}), 404, "not_found")
            n_cursors += 1
    assert n_cursors >= 4
