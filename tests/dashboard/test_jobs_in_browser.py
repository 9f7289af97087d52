"""Finished jobs are told apart, say what they found, and outlive what they read and made."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.calls import ok, submit, succeed, upload
from tests.dashboard.workspace import generated

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

FIRST_13 = [f"x{i}" for i in range(13)]


def run(client, dataset_id, task, **fields):
    spec = {"task": task, "dataset_id": dataset_id, "effort": "fast", **fields}
    return succeed(client, ok(client.post("/v1/jobs", json=spec), 202))


@pytest.fixture
def twins(client):
    """Two jobs whose settings differ only in the fourteenth feature."""
    dataset_id = generated(client, ambient_dim=15)
    queued = [
        submit(client, dataset_id, target="target", features=[*FIRST_13, last], network="atlas")
        for last in ("x13", "x14")
    ]
    return dataset_id, *(succeed(client, job) for job in queued)


def test_two_runs_are_told_apart_everywhere_and_can_be_renamed(tab, client, twins):
    page, (dataset_id, older, newer) = tab.page, twins
    titles = [newer["title"], older["title"]]
    assert titles[0] != titles[1]
    for path in ("models", "jobs", f"datasets/{dataset_id}"):
        tab.open(path)
        expect(page.locator("ul.list a")).to_have_text(titles)
    tab.click(f"Delete {older['title']}")
    expect(page.get_by_role("dialog")).to_contain_text(f"Delete “{older['title']}”?")
    tab.click("Keep it")

    tab.click("Compare jobs")
    table = tab.find("region", "Predict a number")
    expect(table.locator("thead a")).to_have_text(["#2 Predict target", "#1 Predict target"])
    expect(table.locator("tbody tr").first.locator("td")).to_have_text(
        [f"The 13 columns in common, and {last}" for last in ("x14", "x13")]
    )
    figures = [
        ok(client.get(f"/v1/jobs/{job['id']}/findings"))["figures"] for job in (newer, older)
    ]
    errors = [first["text"] for first, *_ in figures]
    expect(table.locator("tbody tr").nth(1).locator("td")).to_have_text(errors)
    assert tab.fits_the_screen()
    tab.click("Test #2 Predict target against #1 Predict target")
    tab.shows(newer["title"])
    rival = tab.find("combobox", "Model to compare it with")
    expect(rival.locator("option:checked")).to_contain_text(older["title"])
    page.go_back()
    page.get_by_role("checkbox").first.uncheck()

    def saved_as():
        with page.expect_download() as saved:
            tab.click("Held-out predictions")
        return saved.value.suggested_filename

    tab.click("#1 Predict target")
    tab.shows(older["title"])
    page.go_back()
    expect(table.locator("tbody tr").first.locator("td")).to_have_text(errors[1:])
    page.go_forward()
    assert saved_as().startswith("1-Predict-target")
    for typed, shown in (("<b>first", "<b>first"), (" ", older["title"]), ("best", "best")):
        tab.click("Rename")
        page.keyboard.type(f"{typed}\n")
        tab.shows(shown)
    assert saved_as() == "best-held-out.csv"
    tab.click("Change and run again")
    expect(tab.find("textbox", "Name")).to_be_empty()
    tab.open("models")
    expect(page.locator("ul.list a")).to_have_text([newer["title"], "best"])


def test_no_link_leads_to_what_has_been_deleted(tab, client, twins):
    page, (dataset_id, older, newer) = tab.page, twins

    def links():
        return " ".join(page.locator("main a").evaluate_all("all => all.map((a) => a.hash)"))

    ok(client.delete(f"/v1/models/{older['model_id']}"), 204)
    tab.open(f"datasets/{dataset_id}/new?model={older['model_id']}")
    expect(page.get_by_text("The model has been deleted.")).to_be_visible()
    tab.open(f"datasets/{dataset_id}/new?from=job_gone")
    expect(page.get_by_text("The job to run again has been deleted")).to_be_visible()

    tab.open()
    ok(client.delete(f"/v1/datasets/{dataset_id}"), 204)  # As if in another tab.
    tab.click("Delete circle")
    tab.click("Delete")
    expect(page.locator("ul.list li")).to_have_count(0)

    tab.open(f"jobs/{older['id']}")
    expect(page.locator(".deleted")).to_have_text([re.compile("data set"), re.compile("model")])
    assert links() == f"#/jobs #/datasets/{dataset_id}/compare?with={older['id']}"
    tab.click("Compare")
    tab.shows("Compare jobs")
    assert links() == f"#/jobs #/jobs/{newer['id']} #/jobs/{older['id']}"

    waiting = submit(client, generated(client), target="target", features=["x"], device="cuda")
    tab.open("jobs")

    def delete_first(route):
        ok(client.post(f"/v1/jobs/{waiting['id']}/cancel"))
        ok(client.delete(f"/v1/jobs/{waiting['id']}"), 204)
        route.continue_()

    expect(page.locator("ul.list li")).to_have_count(3)
    page.route("**/v1/jobs?*", delete_first, times=1)
    expect(page.locator("ul.list li")).to_have_count(2)
    tab.errors[:] = [line for line in tab.errors if "status of 404" not in line]


def test_a_construction_that_missed_its_error_says_so_in_the_pages_words(tab, client):
    page = tab.page
    job = run(client, generated(client), "construction", target="target", epsilon=1e-6)
    for path in ("jobs", "models", f"jobs/{job['id']}"):
        tab.open(path)
        expect(page.locator(".badge")).to_have_text("missed its error")
        assert "within" not in page.locator("h1, ul.list a").last.inner_text()
    expect(page.locator(".warning")).to_contain_text("not the “Largest error to allow” of")
    assert "`" not in page.locator("main").inner_text()
    report = client.get(f"/v1/jobs/{job['id']}/report").text
    assert "not the <code>epsilon</code> of" in report and "`" not in report


def test_a_policys_page_has_its_rule_and_no_digits_of_noise(tab, client):
    random = np.random.default_rng(0)
    log = pd.DataFrame({"age": random.uniform(20, 80, 120), "dose": np.tile([1 / 3, 2 / 3], 60)})
    dataset_id = upload(client, log.assign(relief=5.0 + (log.dose > 0.5)), params={"name": "log"})
    fields = {"action": "dose", "reward": "relief", "features": ["age"], "risk_curve": False}
    tab.open(f"jobs/{run(client, dataset_id, 'policy', **fields)['id']}")
    expect(tab.find("region", "The policy in a few rules")).to_contain_text("Give every row")
    expect(tab.page.locator(".figures")).to_contain_text("best possible policyunder 0.0")
    assert re.findall(r"\S*(?:\de-\d|\d{7})\S*", tab.page.locator("main").inner_text()) == []


def test_a_geometry_has_one_interval_and_accounts_for_every_row(tab, client):
    # A thin rod fills many dimensions close up, and few from afar.
    rows = np.random.default_rng(0).normal(size=(193, 8)) * [1, *[0.1] * 7]
    frame = pd.DataFrame([*rows, *rows[:22]]).add_prefix("x")
    tab.open(f"jobs/{run(client, upload(client, frame), 'geometry', units='shared')['id']}")
    shown = tab.page.locator("main")
    expect(shown).to_contain_text("193 of the table's 215 rows, leaving out 22 repeats")
    expect(shown).to_contain_text(re.compile(r"Treat it as rough.*nearest neighbours suggest \d"))
    assert not re.search(r"between \d", shown.inner_text())
