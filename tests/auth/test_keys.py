import httpx
from sqlalchemy import select

from app.auth import service as auth
from app.auth.records import Key
from tests.calls import ok, refused, sample, spec, upload


def test_every_v1_call_needs_a_key(service):
    with httpx.Client(base_url=service.url, trust_env=False) as anonymous:
        paths = ok(anonymous.get("/openapi.json"))["paths"]
        calls = [(method, path) for path in paths if "/v1/" in path for method in paths[path]]
        assert len(calls) > 20
        for method, path in calls:
            response = anonymous.request(method, path.replace("{", "").replace("}", ""))
            refused(response, 401, "missing_key")
            assert response.headers["www-authenticate"] == "Bearer"


def test_a_revoked_key_stops_working_at_once(service, service_db):
    key = auth.create_key(service_db, "revoking", secret := auth.new_secret())
    with service.client(secret) as client:
        ok(client.get("/v1/jobs"))
        auth.revoke_key(service_db, key.id)
        refused(client.get("/v1/jobs"), 401, "invalid_key")


def test_a_read_only_key_reads_and_predicts_and_changes_nothing(connect, regression):
    reader = connect("owner", read_only=True)
    job, model = f"/v1/jobs/{regression['id']}", f"/v1/models/{regression['model_id']}"
    ok(reader.get(job))
    ok(reader.post(f"{model}/predict", json={"rows": [{"x1": 0, "x2": 0}]}))
    for method, path in [
        ("POST", "/v1/datasets"),
        ("DELETE", f"/v1/datasets/{regression['spec']['dataset_id']}"),
        ("POST", "/v1/jobs"),
        ("POST", f"{job}/cancel"),
        ("DELETE", job),
        ("DELETE", model),
        ("PUT", "/v1/aliases/live"),
        ("DELETE", "/v1/aliases/live"),
    ]:
        refused(reader.request(method, path), 403, "read_only_key")


def test_what_belongs_to_another_workspace_is_not_found(client, owner, regression, classification):
    dataset_id, model_id = regression["spec"]["dataset_id"], regression["model_id"]
    dataset, job = f"/v1/datasets/{dataset_id}", f"/v1/jobs/{regression['id']}"
    model, rows = f"/v1/models/{model_id}", {"rows": sample(3).to_dict("records")}
    ok(owner.put("/v1/aliases/private", json={"model_id": model_id}))
    ok(owner.post(f"{model}/predict", json=rows))  # So that the model is in the cache.
    own_dataset = upload(client)
    prediction = {"task": "prediction", "dataset_id": own_dataset, "model_id": model_id}

    for response in [
        *map(client.get, [dataset, f"{dataset}/rows", job, f"{job}/events", f"{job}/predictions"]),
        *map(client.get, [model, f"{model}/weights", "/v1/aliases/private", "/v1/models/private"]),
        *map(client.delete, [dataset, job, model, "/v1/aliases/private"]),
        client.post(f"{job}/cancel"),
        client.post(f"{model}/predict", json=rows),
        client.post(f"{model}/evaluate", json=rows),
        client.post("/v1/jobs", json=spec(dataset_id)),
        client.post("/v1/jobs", json=prediction),
        client.put("/v1/aliases/mine", json={"model_id": model_id}),
        client.get("/v1/jobs", params={"after": ok(owner.get("/v1/jobs?limit=1"))["next"]}),
        owner.post(f"{model}/predict", json={"dataset_id": own_dataset}),
    ]:
        refused(response, 404, "not_found")
    for kind in ("jobs", "models", "aliases"):
        assert ok(client.get(f"/v1/{kind}")) == {"items": [], "next": None}


def test_the_first_key_is_stored_hashed_and_only_if_there_never_was_one(db):
    assert auth.create_first_key(db, "first secret")
    with db.read() as session:
        key = session.scalars(select(Key)).one()
    assert "first secret" not in repr(vars(key))

    auth.revoke_key(db, key.id)
    assert not auth.create_first_key(db, "first secret")
    assert auth.identify(db, "first secret") is None
