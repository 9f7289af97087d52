"""`evaluate?against=`."""

import pytest

from tests.calls import ok, refused, sample, submit, succeed
from tests.client.stored_models import copy_model

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


def test_each_model_reads_a_column_as_its_own_type(owner, regression):
    asked = {"features": ["x2"], "categorical": ["x2"], "name": "coarse"}
    coarse = succeed(owner, submit(owner, regression["spec"]["dataset_id"], **asked))["model_id"]
    ok(owner.put("/v1/aliases/coarse", json={"model_id": coarse}))
    rows = sample(40, seed=7)
    ours, theirs = (f"/v1/models/{m}/evaluate" for m in (regression["model_id"], coarse))
    for body in (
        {"json": {"rows": rows.to_dict("records")}},
        {"content": rows.to_csv(index=False)},
    ):
        answer = ok(owner.post(ours, params={"against": "coarse"}, **body))
        assert answer["metrics"] == ok(owner.post(ours, **body))["metrics"]
        assert answer["against"] == {
            "model_id": coarse,
            "title": "coarse",
            "metrics": ok(owner.post(theirs, **body))["metrics"],
        }
        assert (answer["better"], answer["metric"]) == (regression["model_id"], "rmse")
        assert answer["difference"]["rmse"]["upper"] < 0 and '"coarse"' in answer["summary"]
    ok(owner.delete("/v1/models/coarse"), 204)


def test_the_other_model_must_be_the_callers_and_of_the_same_target(
    owner, regression, classification, connect, service_db
):
    path, body = f"/v1/models/{regression['model_id']}/evaluate", sample(9, 7).to_csv(index=False)
    other_task = {"against": classification["model_id"]}
    refused(owner.post(path, params=other_task, content=body), 422, "cannot_compare")
    key = connect().headers["Authorization"].split()[1]
    elsewhere = copy_model(service_db, regression["model_id"], key)
    refused(owner.post(path, params={"against": elsewhere}, content=body), 404, "not_found")
    reader, itself = connect("owner", read_only=True), {"against": regression["model_id"]}
    assert ok(reader.post(path, params=itself, content=body))["better"] is None
