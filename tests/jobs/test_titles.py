"""Jobs and models can be told apart, whether or not anyone names them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.jobs.titles import default_title
from tests.calls import ok, refused, sample, submit, succeed, upload


def rename(client, path, name):
    return ok(client.patch(path, json={"name": name}))


def test_jobs_with_the_same_settings_never_share_a_title(client):
    dataset_id = upload(client, params={"name": "plane.csv"})
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda _: submit(client, dataset_id, device="cuda"), range(4)))
    for job in jobs:
        ok(client.post(f"/v1/jobs/{job['id']}/cancel"))
        ok(client.delete(f"/v1/jobs/{job['id']}"), 204)
    jobs.append(submit(client, dataset_id, device="cuda"))
    ok(client.post(f"/v1/jobs/{jobs[-1]['id']}/cancel"))
    about = "Predict y (plane.csv, fast effort, from x1 and x2)"
    assert sorted(job["title"] for job in jobs) == [f"#{n} {about}" for n in range(1, 6)]
    [listed] = ok(client.get("/v1/jobs?brief=true"))["items"]
    assert (listed["name"], listed["title"]) == (None, f"#5 {about}")


@pytest.mark.parametrize(
    ("task", "spec", "title"),
    [
        ("regression", {"target": ["a", "b", "c"], "seed": 0}, "Predict a and 2 more"),
        ("classification", {"target": "y", "positive": "a\0b"}, "Predict y (positive a b)"),
        (
            "construction",
            {"target": "y", "epsilon": 0.01},
            "Approximate y (aiming for an error of 0.01)",
        ),
        (
            "policy",
            {"action": "ad", "reward": "spend", "max_share": {"call": 0.1}},
            "Choose ad for spend (max share call 0.1)",
        ),
        ("policy", {}, "Policy"),
    ],
)
def test_a_default_title_says_what_was_asked(task, spec, title):
    assert default_title(7, task, spec, None) == f"#7 {title}"


def test_a_name_follows_a_job_to_its_model_until_that_has_its_own(client):
    job = submit(client, upload(client))
    default, job_path = job["title"], f"/v1/jobs/{job['id']}"
    assert rename(client, job_path, " early ")["finished_at"] is None
    model_path = f"/v1/models/{succeed(client, job)['model_id']}"
    ok(client.post(f"{model_path}/predict", json={"rows": sample(1).to_dict("records")}))  # Cached.
    assert ok(client.get(model_path))["title"] == "early"

    hostile = 'Æ "día"\r\n/../x'
    assert rename(client, job_path, hostile)["spec"]["name"] == hostile
    assert ok(client.get(model_path))["title"] == hostile

    rename(client, model_path, "own")
    rename(client, job_path, "other")
    assert [item["title"] for item in ok(client.get("/v1/models?name=own"))["items"]] == ["own"]
    for body in ({}, {"name": "x" * 201}, {"name": "a\0"}, {"name": "x", "task": "policy"}):
        refused(client.patch(model_path, json=body), 422)

    ok(client.delete(job_path), 204)
    cleared = rename(client, model_path, " ")
    assert (cleared["name"], cleared["title"]) == (None, default)
