"""Generated requests, aimed at resources that exist. `EXAMPLES=100` makes a longer run."""

import os
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.calls import ok, sample

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = int(os.environ.get("EXAMPLES", 3))


@pytest.mark.parametrize("service", ["postgres"], indirect=True)
def test_no_request_gets_a_500_or_an_answer_outside_the_schema(service, owner, regression):
    ok(owner.put("/v1/aliases/fuzzed", json={"model_id": regression["model_id"]}))
    ids = {
        "dataset_id": regression["spec"]["dataset_id"],
        "model_id": regression["model_id"],
        "job_id": regression["id"],
    }
    roles = {"target": "y", "action": "side", "reward": "y", "features": ["x1", "x2"]}
    fresh, statuses = sample(3, seed=1).to_dict("records"), Counter()

    def aim(case):
        """Random names alone would get no further than a 404, or an unknown column."""
        if case.method != "DELETE":
            known = ids | {"name": "fuzzed"}
            case.path_parameters = {name: known[name] for name in case.path_parameters or {}}
        if isinstance(body := case.body, dict) and case.media_type == "application/json":
            body.update({name: value for name, value in (ids | roles).items() if body.get(name)})
            if isinstance(body.get("rows"), list):
                body["rows"] = [
                    row | r
                    for row, r in zip(fresh, body["rows"], strict=False)
                    if isinstance(r, dict)
                ]
            if body.get("n_rows") and isinstance(body["n_rows"], int):
                body["n_rows"] %= 50

    schema = schemathesis.openapi.from_dict(ok(owner.get("/openapi.json")))
    headers = {"Authorization": owner.headers["Authorization"], "Prefer": "wait=0"}

    def send(case):
        aim(case)
        response = case.call_and_validate(service.url, headers=headers, checks=CHECKS)
        statuses[response.status_code] += 1
        if response.status_code == 202:
            owner.post(f"{response.headers['location'][0]}/cancel")

    quick = settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    for operation in schema.get_all_operations():
        cases = operation.ok().as_strategy() | operation.ok().as_strategy(GenerationMode.NEGATIVE)
        seed(0)(quick(given(cases)(send)))()
    print(statuses)
    assert statuses[200] > 15 and statuses[422]
