"""A model's page in headless Chromium: trusting it, seeing what drives it, and using it."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.calls import ok, sample, submit, succeed, upload
from tests.client.stored_models import copy_model
from tests.dashboard.first_release import copy_first_release
from tests.formats.record import curve, mixed

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

KEEP = "Column to copy beside the answers"
FIRST_RELEASE = "first release"


def key_of(client):
    return client.headers["authorization"].split()[1]


def csv(frame):
    return frame.to_csv(index=False)


@pytest.fixture
def hold(tab):
    """Return a function that keeps matching requests waiting, and returns one that frees them."""
    waiting, patterns = [], []

    def release():
        patterns.clear()
        while waiting:
            waiting.pop().continue_()

    def hold(pattern):
        patterns.append(pattern)
        tab.page.route(
            re.compile(pattern),
            lambda route: waiting.append(route) if patterns else route.continue_(),
        )
        return release

    yield hold
    release()


def steps(tab):
    """Return the chart's rows, as the first word of each label and its number."""
    body = tab.find("region", "Contributions").locator("tbody")
    labels = [label.split()[0] for label in body.locator("th").all_text_contents()]
    texts = body.locator("th + td").all_text_contents()
    numbers = [re.match(r"[-+\d.e]+", text.replace("−", "-"))[0] for text in texts]
    return dict(zip(labels, map(float, numbers), strict=True))


@pytest.fixture(autouse=True)
def blank_plots(tab):
    """They are slow to draw, and the tests of a job's page draw them."""
    blank = '<svg xmlns="http://www.w3.org/2000/svg"/>'
    tab.page.route("**/plots/*", lambda route: route.fulfill(body=blank))


@pytest.fixture
def plane(tab, connect, regression):
    """The page of a model of `2 * x1 - x2`, opened with a read-only key."""
    tab.key = key_of(connect("owner", read_only=True))
    tab.open(f"models/{regression['model_id']}")
    return regression


@pytest.fixture(scope="module")
def old_client(connect, service_db, tmp_path_factory):
    client = connect(FIRST_RELEASE)
    copy_first_release(service_db, key_of(client), tmp_path_factory.mktemp("first_release"))
    return client


@pytest.fixture
def open_old(tab, old_client):
    """Return a function that opens the oldest of 0.1.0's models that passes a test."""

    def open_old(task, suits=lambda model: True):
        models = ok(old_client.get("/v1/models", params={"task": task}))["items"]
        model = next(filter(suits, reversed(models)))
        tab.key = key_of(old_client)
        tab.open(f"models/{model['id']}")
        return model

    return open_old


def test_the_page_reads_from_trust_to_use_and_one_file_serves_it_all(tab, owner, plane):
    page, path = tab.page, f"/v1/models/{plane['model_id']}"
    expect(page.locator(".part > h2")).to_have_text(
        ["Can I trust it?", "What drives it?", "Use it"]
    )
    findings = ok(owner.get(f"/v1/jobs/{plane['id']}/findings"))
    figure = findings["figures"][0]
    expect(tab.find("region", "Can I trust it?")).to_contain_text(figure["text"])
    plots = tab.find("region", "What drives it?").locator("img")
    titles = [plot["title"] for plot in findings["plots"] if plot["name"].startswith("importance")]
    expect(plots).to_have_count(len(titles))
    assert [plot.get_attribute("alt") for plot in plots.all()] == titles != []

    rows = sample(200, seed=1).assign(x2=lambda rows: rows.x2 + 1.5, y=lambda rows: rows.y + 0.5)
    tab.choose_file("new.csv", csv(rows))
    mae = ok(owner.post(f"{path}/evaluate", content=csv(rows)))["metrics"]["mae"]
    shown = tab.find("region", "Figures on the new rows").locator("td").first.inner_text()
    written = [float(number) for number in re.findall(r"[\d.]+", shown)]
    assert written == pytest.approx([mae["estimate"], mae["lower"], mae["upper"]], rel=0.02)
    expect(page.locator(".verdict strong")).to_have_text(["Worse than in its report", "Drift"])
    covered = tab.find("region", "Figures on the new rows").locator("tr", has_text="their ranges")
    expect(covered.locator("td").last).to_have_text("95% (the aim)")
    worst = tab.find("region", "Columns that changed most").locator("tbody tr")
    expect(worst).to_contain_text([re.compile("^x2drifted"), re.compile("^x1no sign")])
    answers = pd.read_csv(tab.download("Download CSV"))
    n_off = answers.off_manifold.sum()
    assert 0 < n_off < 200
    expect(tab.find("region", "Use it")).to_contain_text(f"{n_off} of 200 rows")
    assert tab.fits_the_screen()

    tab.choose_file("unlabelled.csv", csv(sample(60, seed=2)[["x1", "x2"]]))
    expect(page.locator(".verdict strong")).to_have_text("No sign of drift")
    expect(page.get_by_text("These rows cannot show its errors")).to_be_visible()
    expect(tab.find("region", "Figures on the new rows")).to_have_count(0)


def test_a_comparison_says_which_model_is_better_and_follows_the_choice(
    tab, client, service_db, regression
):
    good, twin = (copy_model(service_db, regression["model_id"], tab.key) for _ in range(2))
    poor = succeed(client, submit(client, upload(client), features=["x2"], network="atlas"))
    ok(client.put("/v1/aliases/live", json={"model_id": good}))
    ok(client.put("/v1/aliases/twin", json={"model_id": twin}))
    tab.open(f"models/{poor['model_id']}?against={good}")
    expect(tab.find("heading", "Check it on new rows")).to_be_focused()
    tab.choose_file("new.csv", csv(sample(80, seed=1)))
    expect(tab.page.get_by_text("Better: the other model")).to_be_visible()
    figures = tab.find("region", "Figures on the new rows")
    expect(figures.locator("td").nth(2)).to_have_text(re.compile(r"\+[\d.]+ \(\+[\d.]+ to \+"))
    assert tab.fits_the_screen()
    tab.find("combobox", "Model to compare it with").select_option("None")
    expect(figures).to_contain_text("In its report")
    expect(tab.page.get_by_text("Better: the other model")).to_have_count(0)

    tab.page.goto(f"{tab.url}/#/models/{good}")
    expect(tab.page.get_by_text("Its job has been deleted")).to_be_visible()
    tab.choose_file("new.csv", csv(sample(80, seed=1)))
    for position, verdict in ((1, "Better: this model"), (2, "Too close to call")):
        tab.find("combobox", "Model to compare it with").select_option(index=position)
        expect(tab.page.locator(".verdict strong").first).to_contain_text(verdict)
    tab.errors[:] = [line for line in tab.errors if "status of 404" not in line]


def test_one_row_is_explained_alone_and_all_can_be_downloaded(tab, plane):
    rows = sample(20, seed=1)
    tab.choose_file("new.csv", csv(rows))
    with tab.page.expect_response(re.compile("/explain")) as asked:
        tab.click("Why? Explain row 3")
    assert len(asked.value.json()["explanations"]) == 1
    expect(tab.find("heading", "Row 3: Predicted y")).to_be_visible()
    expect(tab.find("region", "Contributions")).to_contain_text(f"x1 = {rows.x1[2]}")
    shown = steps(tab)
    assert shown["This"] == pytest.approx(rows.y[2], abs=0.05)
    assert shown["Base"] + shown["x1"] + shown["x2"] == pytest.approx(shown["This"], abs=0.02)
    bars = [bar.bounding_box() for bar in tab.page.locator(".track :is(.up, .down)").all()]
    small, large = sorted(abs(shown[name]) for name in ("x1", "x2"))
    assert bars[1]["width"] / bars[0]["width"] == pytest.approx(small / large, abs=0.05)
    assert tab.fits_the_screen()

    tab.find("spinbutton", "Row").fill("20")
    expect(tab.find("region", "Contributions")).to_have_count(0)
    tab.page.keyboard.press("Enter")
    expect(tab.find("heading", "Row 20: Predicted y")).to_be_visible()
    saved = pd.read_csv(tab.download("All explanations as CSV"))
    assert saved["id"].equals(rows["id"])
    assert saved["contribution.x1"][19] == pytest.approx(steps(tab)["x1"], abs=0.01)


@pytest.mark.parametrize(
    ("task", "field", "choices", "subjects"),
    [
        ("regression", "Target", ["y", "gain"], ["Predicted y", "Predicted gain"]),
        ("classification", "Probability of", ["high", "low"], ["of “high”", "of “low”"]),
        ("policy", "Action", ["ad", "none"], ["Gain of “ad” over “none”", "gains nothing"]),
    ],
)
def test_what_is_explained_can_be_chosen_for_each_kind_of_model_from_0_1_0(
    tab, old_client, open_old, task, field, choices, subjects
):
    model, rows = open_old(task), mixed(12, seed=9)
    tab.choose_file("new.csv", csv(rows))
    tab.click("Explain")
    if task == "policy":
        tab.find("combobox", "Against").select_option("none")
    for choice, subject in zip(choices, subjects, strict=True):
        tab.find("combobox", field).select_option(choice)
        expect(tab.find("region", "Use it")).to_contain_text(subject)
    tab.find("combobox", field).select_option(choices[0])
    query = {"target" if task == "regression" else "label": choices[0], "row": 1}
    query |= {"baseline": "none"} if task == "policy" else {}
    path = f"/v1/models/{model['id']}"
    (truth,) = ok(old_client.post(f"{path}/explain", params=query, content=csv(rows)))[
        "explanations"
    ]
    expect(tab.find("region", "Use it")).to_contain_text(subjects[0])
    scale = 100 if task == "classification" else 1
    assert steps(tab)["This"] == pytest.approx(scale * truth["value"], abs=0.01 * scale)
    lacks = ok(old_client.post(f"{path}/drift", content=csv(rows)))["lacks"]
    expect(tab.find("region", "Can I trust it?")).to_contain_text(lacks[0][:30])
    assert tab.fits_the_screen()


def test_a_wide_rows_small_contributions_are_charted_by_runs_of_columns(tab):
    tab.open()
    charted = """async (sizes) => {
        const { stepsOf } = await import("./static/contributions.js");
        const columns = sizes.map((_, i) => ({ name: `${i}` }));
        return stepsOf({ columns }, { ...sizes }, { 7: 2.5 })
            .map(([label, size]) => [label.textContent ?? label, size]);
    }"""
    band = [0] * 300 + [-1] * 100 + [0.125] * 1600
    first, *_, last = tab.page.evaluate(charted, band)
    assert (first, last) == (["300 to 399 100 columns", -100], ["1,000 other columns", 87.5])
    band[7] = 500
    assert tab.page.evaluate(charted, band)[0] == ["7 = 2.5", 500]


def test_a_constructed_network_is_held_to_its_error_and_tried_on_its_own_table(tab, open_old):
    open_old("construction")
    tab.choose_file("new.csv", csv(curve(30, seed=9).assign(y=lambda rows: rows.y + 2)))
    expect(tab.page.get_by_text("which is over the error allowed")).to_be_visible()
    tab.click("Try it on the table that it learnt from")
    expect(tab.page.get_by_text("These are the rows that it learnt from")).to_be_visible()
    expect(tab.find("region", "Figures on the new rows")).to_have_count(0)
    expect(tab.find("region", "First predictions")).to_be_visible()
    expect(tab.page.get_by_role("button", name="Explain")).to_have_count(0)


def test_a_policys_page_has_its_rule_and_rounds_its_doses(tab, old_client, service_db, open_old):
    model = open_old("policy", lambda model: len(model["labels"]) > 2)
    tables = ok(old_client.get(f"/v1/jobs/{model['job_id']}/findings"))["tables"]
    rule = tab.find("region", "What drives it?").get_by_role("region", name=tables[0]["title"])
    expect(rule.locator("td")).to_have_text([line for (line,) in tables[0]["rows"]])

    doses = [dose + 1 / 3e5 for dose in model["labels"]]
    rounded = """async ([model, answer]) => {
        const { firstPredictions } = await import("./static/predictions.js");
        return firstPredictions(model, answer, { keep: [] }).flat().map((e) => e?.innerText).join();
    }"""
    effects = {repr(doses[1]): {"estimate": 1 / 3, "lower": 4.51e-7, "upper": 2 / 3}}
    row = {"action": doses[0], "effects": effects, "probabilities": {repr(doses[0]): 1}}
    answer = {"predictions": [row], "warnings": [], "lengths": {"predictions": 1}}
    preview = tab.page.evaluate(rounded, [model | {"labels": doses}, answer])
    assert "0.33 (0.00 to 0.67)" in preview
    tab.page.goto(
        f"{tab.url}/#/models/{copy_model(service_db, model['id'], tab.key, labels=doses)}"
    )
    expect(tab.find("region", "Use it")).to_contain_text(f"{doses[0]:.5g}")
    assert not re.search(r"\.\d{8}|\de-\d\d", preview + tab.page.locator("main").inner_text())


def test_a_download_has_the_column_to_copy_however_late_it_was_typed(tab, plane, hold):
    rows, keep = sample(20, seed=1), tab.find("textbox", KEEP)
    tab.choose_file("new.csv", csv(rows))
    expect(keep).to_have_value("id")
    expect(tab.find("region", "First predictions")).to_contain_text("row-1-0")
    assert pd.read_csv(tab.download("Download CSV"))["id"].equals(rows["id"])
    keep.fill("y")  # The click is the first thing to leave the field.
    assert pd.read_csv(tab.download("Download CSV"))["y"].equals(rows["y"])

    release = hold("predict.*keep=side")
    tab.click("Copy side")
    expect(tab.page.get_by_text("Predicting…")).to_be_visible()
    tab.click("Download CSV")
    expect(tab.find("button", "Stop")).to_be_visible()
    keep.fill("x1")
    expect(tab.page.get_by_text("The download was stopped")).to_be_visible()
    keep.press("Enter")
    release()
    expect(tab.find("region", "First predictions").locator("thead th").nth(1)).to_have_text("x1")
    assert pd.read_csv(tab.download("Download CSV")).columns[0] == "x1"


def test_one_download_under_way_does_not_swallow_the_click_on_another(tab, plane, hold):
    hold("/onnx")
    tab.click("Model as ONNX")
    with tab.page.expect_download():
        tab.click("Model as safetensors")
    expect(tab.find("button", "Stop")).to_have_count(1)
    tab.click("Stop")
    expect(tab.page.get_by_text("Preparing the download…")).to_have_count(0)
    expect(tab.find("button", "Model as ONNX")).to_be_focused()


def test_reading_options_serve_one_file_and_a_change_withdraws_its_answers(tab, plane):
    tab.choose_file("first.csv", "x1;x2\n0,5;0,25\n")
    expect(tab.find("heading", "Predictions for 1 row")).to_be_visible()
    tab.page.get_by_text("Reading options, for one file").click()
    tab.find("combobox", "Decimal mark").select_option("A comma: 1.234,5")
    expect(tab.find("button", "Download CSV")).to_have_count(0)
    expect(tab.page.locator(".verdict")).to_have_count(0)
    with tab.page.expect_request(re.compile("/drift.*decimal=%2C")):
        tab.click("Read first.csv again")
    tab.choose_file("second.csv", "x1;x2\n0.440;0.125\n")
    expect(tab.find("region", "Use it")).to_contain_text("second.csv has 1 row")
    assert pd.read_csv(tab.download("Download CSV")).value[0] == pytest.approx(0.755, abs=0.05)


def test_a_read_only_key_is_told_what_to_do_with_too_many_rows(tab, plane):
    tab.choose_file("large.csv", csv(sample(600, seed=1)))
    expect(tab.page.get_by_text("Check a random sample of the file.")).to_be_visible()
    tab.was_refused(413)
    tab.click("Predict them in a job")
    expect(tab.page.get_by_role("alert")).to_contain_text("Use a full key, or split the file.")
    tab.was_refused(403)


def test_a_file_chosen_while_another_is_read_takes_its_place(tab, plane, hold):
    release = hold("/predict$")
    tab.choose_file("first.csv", "x1,x2\n0,0\n")
    expect(tab.page.get_by_text("Reading first.csv…")).to_be_visible()
    tab.choose_file("second.csv", "x1,x2\n0,0\n1,1\n")
    expect(tab.page.get_by_text("Reading second.csv…")).to_be_visible()
    release()
    expect(tab.find("heading", "Predictions for 2 rows")).to_be_visible()


def test_generated_rows_are_offered_only_for_a_request_that_stands_and_can_be_met(tab, open_old):
    open_old("distribution")
    size, least = tab.find("spinbutton", "How many rows"), tab.find("spinbutton", "a is at least")
    size.fill("30")
    tab.page.get_by_text("Only rows where").click()
    tab.pick("Columns with a condition", "a")
    for bound in (0, 0.5):
        least.fill(str(bound))
        expect(tab.find("button", "Download CSV")).to_have_count(0)
        tab.click("Generate")
        assert bound <= pd.read_csv(tab.download("Download CSV")).a.min() < bound + 0.25

    tab.find("spinbutton", "a is at most").fill("0.51")  # Enough for a preview, and no more.
    for n_rows, status, words in ((1_000_000, 422, "too few"), (50_000_000, 413, "10,000,000")):
        size.fill(str(n_rows))
        tab.click("Generate")
        expect(tab.page.get_by_role("alert")).to_contain_text(words)
        tab.was_refused(status)
        expect(tab.find("button", "Download CSV")).to_have_count(0)


def test_a_model_outlives_its_job_and_data_set_with_no_dead_link_and_can_be_renamed(
    tab, old_client, open_old
):
    model = open_old("regression", lambda model: len(model["columns"]) == 40)
    expect(tab.find("link", "Read its whole report")).to_be_visible()
    for path in (f"jobs/{model['job_id']}", f"datasets/{model['dataset_id']}"):
        ok(old_client.delete(f"/v1/{path}"), 204)
    tab.page.reload()
    expect(tab.page.get_by_text("Its job has been deleted")).to_be_visible()
    expect(tab.page.locator("main a")).to_have_text(["Models"])
    expect(tab.find("button", "Try it on the table that it learnt from")).to_have_count(0)
    tab.errors[:] = [line for line in tab.errors if "status of 404" not in line]

    tab.choose_file("new.csv", csv(pd.DataFrame({c["name"]: [0.5] for c in model["columns"]})))
    tab.click("Why? Explain row 1")
    expect(tab.find("region", "Contributions")).to_contain_text("other columns")
    *parts, total = steps(tab).values()
    assert (len(parts), sum(parts)) == (12, pytest.approx(total, abs=0.02))
    tab.shows(model["title"])
    tab.click("Rename")
    tab.page.keyboard.type("<b>mine\n")
    tab.shows("<b>mine")
    expect(tab.find("button", "Delete <b>mine")).to_be_visible()
    expect(tab.find("region", "Contributions")).to_be_visible()
    with tab.page.expect_download() as saved:
        tab.click("Model as safetensors")
        tab.click("Download with the rows")
    assert saved.value.suggested_filename == "b-mine.safetensors"
