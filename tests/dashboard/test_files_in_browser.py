"""Reading options, long answers, wide lists and guarded downloads, in headless Chromium."""

import json

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.calls import ok, sample
from tests.client.stored_models import copy_model

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


@pytest.fixture
def open_model(tab, service_db, regression):
    def open_model(**card):
        tab.open(f"models/{copy_model(service_db, regression['model_id'], tab.key, **card)}")
        tab.errors[:] = [line for line in tab.errors if "status of 404" not in line]  # Its job.

    return open_model


def test_an_errors_remedy_is_filled_in_for_its_file_and_for_no_other(tab, open_model):
    open_model()
    rows = sample(30)[["x1", "x2"]].to_csv(index=False)
    tab.choose_file("footed.csv", rows + "mean,0.5\n")
    expect(tab.find("textbox", "Lines to drop at the end")).to_have_value("1")
    tab.was_refused(422)
    tab.click("Read footed.csv again")
    expect(tab.find("heading", "Predictions for 30 rows")).to_be_visible()
    tab.choose_file("longer.csv", sample(130)[["x1", "x2"]].to_csv(index=False))
    expect(tab.find("heading", "Predictions for 130 rows")).to_be_visible()

    tab.find("textbox", "Column to copy beside the answers").fill("id")
    large = sample(600).assign(id=[f"{i}.10" for i in range(600)], side=[0.5] * 599 + ["tbd"])
    tab.choose_file("large.csv", large.to_csv(index=False))
    tab.click("Predict them in a job")
    expect(tab.find("heading", "Predictions for 600 rows")).to_be_visible()
    tab.page.evaluate("0")
    tab.errors[:] = [line for line in tab.errors if "status of 413" not in line]
    assert pd.read_csv(tab.download("Download CSV"), dtype=str)["id"].equals(large["id"])


def test_an_answer_is_counted_and_cut_short_wherever_its_pieces_end(tab):
    tab.open()
    rows = [{"id": '],"\\', "v": {"a": [i, 2]}} for i in range(5)]
    answer = {"predictions": rows, "other": {"b": [1, 2, 3]}, "warnings": [], "last": [7, 8]}
    read = """async ([text, size]) => {
        const { firstEntries } = await import("./static/entries.js");
        const bytes = new TextEncoder().encode(text);
        return firstEntries(new ReadableStream({ start(stream) {
            for (let i = 0; i < bytes.length; i += size) stream.enqueue(bytes.slice(i, i + size));
            stream.close();
        } }), 2);
    }"""
    lengths = {"predictions": 5, "warnings": 0, "last": 2}
    for size in (1, 7, 1000):
        cut = tab.page.evaluate(read, [json.dumps(answer), size])
        assert cut == answer | {"predictions": rows[:2], "lengths": lengths}


def test_lists_stay_small_beside_wide_data_sets_models_and_jobs(
    tab, client, service_db, regression
):
    asked = {"problem": "circle", "n_rows": 12, "ambient_dim": 2000}
    dataset = ok(client.post("/v1/datasets/synthetic", json=asked), 201)
    columns = [{"name": f"x{i}", "type": "number"} for i in range(2000)]
    copy_model(service_db, regression["model_id"], tab.key, columns=columns)
    spec = {"task": "geometry", "features": [c["name"] for c in columns], "device": "cuda"}
    job = ok(client.post("/v1/jobs", json=spec | {"dataset_id": dataset["id"]}), 202)
    tab.open("jobs")
    for name, kind in (("Data sets", "datasets"), ("Models", "models"), ("Jobs", "jobs")):
        with tab.page.expect_response(f"**/v1/{kind}?*") as listed:
            tab.page.locator("nav").get_by_role("link", name=name).click()
        assert len(listed.value.body()) < 3000 < len(client.get(f"/v1/{kind}").content) / 4
        expect(tab.page.locator("ul.list li")).to_have_count(1)
    ok(client.post(f"/v1/jobs/{job['id']}/cancel"))


def test_a_model_that_holds_rows_says_so_and_asks_before_a_download(tab, open_model):
    open_model(holds_training_rows=True)
    expect(tab.page.locator(".notice")).to_contain_text("hold rows of the table")
    tab.click("Model as safetensors")
    expect(tab.find("button", "Cancel")).to_be_focused()
    assert not any("/weights" in url for url in tab.requested[-5:])
    assert tab.download("Download with the rows").stat().st_size > 1000
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
