import httpx
import pytest
from sqlalchemy import event, select

from app.auth import service as auth
from app.auth.records import Key
from tests.calls import ok, refused

PROBES = ("/healthz", "/readyz")


def test_every_call_but_the_probes_needs_a_key(service):
    with httpx.Client(base_url=service.url, trust_env=False) as anonymous:
        paths = ok(anonymous.get("/openapi.json"))["paths"]
        calls = [(method, path) for path in paths if path not in PROBES for method in paths[path]]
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


def test_a_revoked_key_cannot_reach_a_cached_model(service, service_db, regression):
    key = auth.create_key(service_db, "owner", secret := auth.new_secret())
    predict, body = f"/v1/models/{regression['model_id']}/predict", {"rows": [{"x1": 0, "x2": 0}]}
    with service.client(secret) as client:
        ok(client.post(predict, json=body))
        auth.revoke_key(service_db, key.id)
        for query in ("", "?gradients=true"):
            refused(client.post(predict + query, json=body), 401, "invalid_key")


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
        ("PATCH", job),
        ("PATCH", model),
        ("DELETE", job),
        ("DELETE", model),
        ("PUT", "/v1/aliases/live"),
        ("DELETE", "/v1/aliases/live"),
    ]:
        refused(reader.request(method, path), 403, "read_only_key")


def test_the_first_key_is_stored_hashed_and_only_if_there_never_was_one(db):
    assert auth.create_first_key(db, "first secret")
    with db.read() as session:
        key = session.scalars(select(Key)).one()
    assert "first secret" not in repr(vars(key))

    auth.revoke_key(db, key.id)
    assert not auth.create_first_key(db, "first secret")
    assert auth.identify(db, "first secret") is None


# On SQLite a transaction holds the one write lock from its start, so none can come between.
@pytest.mark.parametrize("empty_db", ["postgres"], indirect=True)
def test_of_two_nodes_that_both_see_no_key_only_one_stores_its_own(db):
    rival = []

    @event.listens_for(db.engine, "after_cursor_execute")
    def overtake(connection, cursor, statement, *_):
        if "FROM keys" in statement and not rival:
            rival.append("started")
            rival.append(auth.create_first_key(db, "rival's secret"))

    assert not auth.create_first_key(db, "own secret")
    assert rival == ["started", True]
    assert [key.digest for key, _ in auth.list_keys(db)] == [auth.digest("rival's secret")]
