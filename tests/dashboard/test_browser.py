"""The dashboard in headless Chromium, at a phone's width."""

import json

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.registry import TASKS
from tests.calls import ok, sample, submit
from tests.dashboard.workspace import generated, newest

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

SCRIPT, MATH, JAPANESE = "<script>alert(1)</script>", "$x^2$", "身長  cm"
CIRCLE = {"target": "target", "features": ["x"]}
LABELS = {"right": "<img src=x>", "=left": "左 & 右"}


def hostile(n_rows, seed):
    frame = sample(n_rows, seed).drop(columns="y").replace({"side": LABELS})
    return frame.rename(columns={"id": "__proto__", "x1": MATH, "x2": JAPANESE, "side": SCRIPT})


def test_a_file_with_hostile_names_becomes_a_report_and_predictions(tab, client):
    page, frame, name = tab.page, hostile(320, seed=0), "<b>身長.csv"
    tab.open()
    assert page.url == f"{tab.url}/#/"
    tab.choose_file(name, frame.to_csv(index=False))
    tab.shows(name)
    stored = [column["name"] for column in newest(client, "datasets")["columns"]]
    assert tab.find("region", "Columns").locator("bdi").all_inner_texts() == stored
    assert {SCRIPT, MATH, "__proto__"} < set(stored)
    expect(tab.find("region", "First rows")).to_contain_text("row-0-0")

    tab.click("Choose a task")
    tab.find("radio", "Predict a label").check()
    tab.pick("Column to predict", "<scr")
    tab.pick("Columns to leave out", "__proto__")
    tab.find("combobox", "Effort").select_option("Fast")
    page.get_by_text("More options").click()
    tab.find("combobox", "Would more rows help?").select_option("Skip it")
    tab.click("Start the job")
    expect(page.locator(".summary")).to_contain_text(SCRIPT)
    tab.shows(f"#1 Predict {SCRIPT} ({name}, fast effort, without __proto__)")
    job = newest(client)
    assert (job["spec"]["target"], job["spec"]["exclude"]) == (SCRIPT, ["__proto__"])
    plots = ok(client.get(f"/v1/jobs/{job['id']}/findings"))["plots"]
    expect(page.locator(".plot img")).to_have_count(len(plots))
    page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
    assert tab.fits_the_screen()
    assert MATH in tab.download("Download the report").read_text()
    weights = client.get(f"/v1/models/{job['model_id']}/weights").content
    assert tab.download("Model as safetensors").read_bytes() == weights
    assert b"lowfold" in tab.download("Model as ONNX").read_bytes().lower()

    tab.click("Predict new rows")
    tab.find("textbox", "Column to copy beside the answers").fill("__proto__")
    fresh = hostile(40, seed=1)
    tab.choose_file("new.csv", fresh.drop(columns=SCRIPT).to_csv(index=False))
    expect(tab.find("region", "First predictions")).to_contain_text("probability.<img src=x>")
    assert tab.fits_the_screen()
    answers = pd.read_csv(tab.download("Download CSV"))
    assert answers["__proto__"].equals(fresh["__proto__"])
    assert (answers["label"] == fresh[SCRIPT]).mean() > 0.8

    large = hostile(600, seed=2)  # More than one request may hold.
    tab.choose_file("large.csv", large.to_csv(index=False))
    tab.click("Predict them in a job")
    expect(tab.find("heading", "Predictions for 600 rows")).to_be_visible()
    tab.was_refused(413)
    assert pd.read_csv(tab.download("Download CSV"))["__proto__"].equals(large["__proto__"])


def test_the_keyboard_alone_signs_in_starts_cancels_and_deletes_a_job(tab, client):
    page, keys = tab.page, tab.page.keyboard

    def use(role, name, typing="", key="Enter"):
        tab.tab_to(tab.find(role, name))
        keys.type(typing)
        keys.press(key)

    dataset_id = generated(client)
    page.goto("about:blank")  # So that the link opens a new page.
    page.goto(f"{tab.url}/#/datasets/{dataset_id}/new")
    expect(page.get_by_label("API key")).to_be_focused()
    keys.insert_text(tab.key)
    keys.press("Enter")
    expect(tab.find("heading", "New job")).to_be_focused()
    use("radio", "Predict a number", key="Space")
    use("button", "Remove target")  # It was suggested.
    use("combobox", "Column to predict", "x0")
    use("combobox", "Columns to leave out", key="ArrowUp")  # The last column.
    keys.press("Enter")
    tab.tab_to(page.get_by_text("More options"))
    keys.press("Enter")
    use("combobox", "Run on", key="End")  # No worker has a GPU, so the job waits.
    use("button", "Start the job")
    expect(tab.find("progressbar", "Progress")).to_be_visible()

    page.go_back()
    page.reload()
    expect(tab.find("button", "Remove target")).to_be_visible()
    page.go_forward()
    use("button", "Cancel the job")
    expect(page.get_by_role("status")).to_have_text("The job was cancelled.")
    expect(page.locator("h1")).to_be_focused()
    job = newest(client)
    assert job["status"] == "cancelled"
    assert (job["spec"]["target"], job["spec"]["exclude"]) == ("x0", ["target"])

    use("button", f"Delete {job['title']}")
    expect(tab.find("button", "Keep it")).to_be_focused()
    use("button", "Delete")
    expect(page.get_by_text("No jobs yet.")).to_be_visible()
    use("button", "Sign out")
    tab.shows("Sign in")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_ten_thousand_columns_are_searched_and_never_all_drawn(tab, client):
    page, names = tab.page, [f"x{i}" for i in range(9_999)]
    tab.open(f"datasets/{generated(client, n_rows=12, ambient_dim=len(names))}")
    expect(page.get_by_text("The first 12 of 10,000 columns.")).to_be_visible()
    assert page.locator("*").count() < 600
    page.get_by_label("Find a column").fill("9876")
    expect(tab.find("region", "Columns").locator("bdi")).to_have_text(["x9876"])

    tab.click("Choose a task")
    tab.click("Remove target")
    tab.pick("Column to predict", "x99")
    tab.find("combobox", "Columns to leave out").fill("x1")
    tab.find("option", "Add all 1,111 that match").click()
    tab.find("combobox", "Columns to leave out").click()
    expect(page.get_by_text("50 of 8,889.")).to_be_visible()  # With `x` for them all.
    assert page.locator("*").count() < 600
    page.keyboard.press("Escape")
    page.get_by_text("More options").click()
    tab.find("combobox", "Run on").select_option("A GPU")
    tab.click("Start the job")
    tab.click("Cancel the job")
    expect(page.get_by_text("This job was cancelled")).to_be_visible()
    spec = newest(client)["spec"]
    assert spec["target"] == "x99"
    assert sorted(spec["exclude"]) == sorted(name for name in names if name.startswith("x1"))


def test_a_dropped_file_that_is_ambiguous_asks_for_the_option_that_settles_it(tab):
    tab.open()
    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "days.csv"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    tab.page.evaluate(drop, "day,id\n01/02/2024,9007199254740993\n03/04/2024,2\n")
    expect(tab.page.get_by_role("alert")).to_contain_text('Column "day"')
    tab.was_refused(422)
    expect(tab.find("combobox", "01/02/2024 means")).to_be_focused()
    tab.find("combobox", "01/02/2024 means").select_option("1 February")
    tab.click("Read days.csv again")
    expect(tab.find("region", "First rows")).to_contain_text("2024-02-019007199254740993")


def test_only_a_model_that_made_no_mistake_is_listed_as_always_right(tab):
    tab.open()
    listed = tab.page.evaluate("""import("./static/tasks.js").then(({ TASKS }) =>
        [0.958, 0.9996, 1].map((estimate) =>
            TASKS.classification.headline({ metrics: { accuracy: { estimate } } })))""")
    assert listed == ["95.8% correct", "over 99.9% correct", "100% correct"]


def test_a_listed_error_has_no_more_digits_than_its_interval_bears_out(tab):
    tab.open()
    listed = tab.page.evaluate("""import("./static/tasks.js").then(({ TASKS }) =>
        TASKS.regression.headline({
            metrics: { mae: { estimate: 17671, lower: 15800, upper: 19900 } } }))""")
    assert listed == "Average error 17,700"


def test_the_form_asks_for_every_field_of_every_task(tab):
    tab.open()
    asked = tab.page.evaluate("""import("./static/questions.js").then(({ QUESTIONS }) =>
        Object.entries(QUESTIONS).map(([task, questions]) =>
            [task, questions.flat().map((question) => question.shownAs ?? question.name)]))""")
    idle = {"construction": {"risk_curve"}, "policy_evaluation": {"risk_curve"}}
    expected = {}
    for name, task in TASKS.items():
        expected[name] = (
            set(task.spec.model_fields) - {"task", "dataset_id"} - idle.get(name, set())
        )
        if "action" in expected[name]:
            expected[name].remove("exclude")  # A policy's features must be named.
    assert {task: {name.split(".")[0] for name in names} for task, names in asked} == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"task": "policy", "features": ["x"], "max_share": {"2": 0.1}, "risk_curve": False},
        {"task": "policy_evaluation", "features": ["x0", "x1"], "policy_column": "x0"},
    ],
    ids=lambda fields: fields["task"],
)
def test_running_a_job_again_keeps_its_settings(tab, client, fields):
    spec = fields | {
        "dataset_id": generated(client, "bandit", 120, 4),
        "action": "action",
        "action_type": "discrete",
        "reward": "reward",
        "direction": "minimize",
        "propensity": dict.fromkeys("0123", 0.25),
        "costs": {"1": 0.5},
        "baseline": 0,
        "device": "cuda",
        "name": "mine",
    }
    first = ok(client.post("/v1/jobs", json=spec), 202)
    tab.open(f"datasets/{spec['dataset_id']}/new?from={first['id']}")
    assert tab.fits_the_screen()
    tab.find("textbox", "Name").fill("mine")
    tab.click("Start the job")
    tab.shows("mine")
    again = newest(client)
    for job in (first, again):
        ok(client.post(f"/v1/jobs/{job['id']}/cancel"))
    assert again["id"] != first["id"]
    assert again["spec"] == first["spec"]


def test_a_generated_table_gives_a_model_that_samples(tab, client):
    def shrink(route):
        smaller = route.request.post_data_json | {"n_rows": 100, "ambient_dim": 2}
        route.continue_(post_data=json.dumps(smaller))

    tab.page.route("**/v1/datasets/synthetic", shrink)
    tab.open()
    tab.click("Rows to imitate")
    tab.page.get_by_text("More options").click()
    tab.find("combobox", "Would more rows help?").select_option("Skip it")
    tab.find("spinbutton", "Time limit in seconds").fill("1")
    tab.click("Start the job")
    tab.click("Generate rows")
    tab.find("spinbutton", "How many rows").fill("30")
    tab.click("Generate")
    rows = pd.read_csv(tab.download("Download CSV"))
    assert len(rows) == 30
    shown = tab.find("region", "First generated rows").locator("td").first.inner_text()
    assert float(shown) == pytest.approx(rows["x0"][0], rel=1e-3)


def test_the_live_curve_is_drawn_afresh_when_a_broken_stream_comes_back(tab, client):
    job = submit(client, generated(client), **CIRCLE, device="cuda")
    lengths = iter([5])

    def stream(route):
        points = [{"step": i, "train": 1 / i, "validation": 2 / i} for i in range(1, 6)]
        events = [("snapshot", job), *(("point", point) for point in points[: next(lengths, 3)])]
        route.fulfill(body="".join(f"event: {n}\ndata: {json.dumps(d)}\n\n" for n, d in events))

    tab.page.route("**/events", stream)
    tab.open(f"jobs/{job['id']}")
    expect(tab.page.get_by_role("img", name="At step 3 the error")).to_be_visible()
    line = tab.page.locator("polyline.validation").get_attribute("points").split()
    heights = [float(point.split(",")[1]) for point in line]
    assert (len(heights), heights) == (3, sorted(heights))
    ok(client.post(f"/v1/jobs/{job['id']}/cancel"))


def test_a_wrong_key_in_a_link_is_neither_kept_nor_left_in_the_address(tab):
    tab.page.goto(f"{tab.url}/#key=lf_wrong")
    expect(tab.page.get_by_role("alert")).to_contain_text("unknown or revoked")
    tab.was_refused(401)
    assert (tab.page.url, tab.page.evaluate("sessionStorage.length")) == (f"{tab.url}/#/", 0)


def test_a_link_does_not_move_a_signed_in_tab_to_another_workspace_unasked(tab, connect):
    tab.open()
    other = connect().headers["Authorization"].split()[1]
    with tab.page.expect_event("dialog") as asked:
        tab.page.evaluate("key => { location.hash = `key=${key}`; }", other)
    asked.value.dismiss()
    expect(tab.page).to_have_url(f"{tab.url}/#/")
    assert tab.page.evaluate("Object.values(sessionStorage)") == [tab.key]
