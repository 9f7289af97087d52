"""Asking for costs and quantiles in the form, using a threshold, and deciding on a budget."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.calls import ok, upload
from tests.client.tables import policies
from tests.dashboard.workspace import newest
from tests.library.policy.logs import offers

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


def test_costs_give_a_table_of_thresholds_and_one_of_them_decides_labels(tab, client):
    page = tab.page
    tab.open(f"datasets/{upload(client, policies(400)[['age', 'fraud']])}/new")
    tab.find("radio", "Predict a label").check()
    tab.pick("Column to predict", "fraud")
    tab.find("combobox", "Effort").select_option("Fast")
    page.get_by_text("More options").click()
    tab.find("combobox", "Would more rows help?").select_option("Skip it")
    tab.find("combobox", "Kind of model").select_option("Atlas of local fits")
    tab.find("combobox", "Label to look for").fill("1")
    tab.find("spinbutton", "Cost of a miss").fill("4")
    tab.click("Start the job")
    expect(page.get_by_role("alert")).to_contain_text("Give “Cost of a false alarm” too")
    tab.find("spinbutton", "Cost of a false alarm").fill("1")
    tab.click("Start the job")
    expect(tab.find("region", "What each threshold catches")).to_contain_text("0.2 (the costs')")
    assert tab.fits_the_screen()
    spec = newest(client)["spec"]
    assert spec["positive"] == 1
    assert spec["error_costs"] == {"false_positive": 1, "false_negative": 4}

    tab.click("Predict new rows")
    tab.choose_file("new.csv", policies(60, 1).to_csv(index=False))
    expect(tab.find("region", "First predictions")).to_be_visible()
    tab.find("spinbutton", "Threshold for “1”").fill("0.05")
    page.keyboard.press("Tab")
    expect(page.get_by_text("its probability is at least 0.05")).to_be_visible()
    answers = pd.read_csv(tab.download("Download CSV"))
    assert (answers.label == (answers["probability.1"] >= 0.05)).all()


def test_a_policy_on_a_budget_shows_its_rule_and_each_rows_effects(tab, client):
    log = {"features": ["u", "v"], "action": "offer", "reward": "spend", "propensity": "p"}
    spec = {"task": "policy", "dataset_id": upload(client, offers(300)), **log}
    draft = {"costs": {"ad": 0.2}, "baseline": "none", "effort": "fast", "risk_curve": False}
    first = ok(client.post("/v1/jobs", json=spec | draft | {"device": "cuda"}), 202)
    ok(client.post(f"/v1/jobs/{first['id']}/cancel"))
    tab.open(f"datasets/{spec['dataset_id']}/new?from={first['id']}")
    tab.find("spinbutton", "Budget for each row").fill("0.04")
    tab.find("combobox", "Where the log never tried an action").select_option("Extrapolate")
    tab.find("combobox", "Run on").select_option("A CPU")
    tab.click("Start the job")
    expect(tab.find("region", "The policy in a few rules")).to_contain_text('Give "ad" where "u"')
    expect(tab.find("img", "What each budget buys")).to_be_visible()
    assert tab.fits_the_screen()
    sent = newest(client)["spec"]
    assert (sent["budget"], sent["unsupported"]) == (0.04, "extrapolate")

    tab.click("Decide for new rows")
    tab.choose_file("new.csv", "u,v\n0.8,0\n")
    shown = tab.find("region", "First predictions")
    expect(shown).to_contain_text("actionextrapolatedoff_manifoldeffect.ad")
    expect(shown.get_by_role("cell").nth(3)).to_have_text(re.compile(r"[\d.]+ \(\S+ to [\d.]+\)"))
    expect(tab.find("region", "Use it")).to_contain_text("The baseline is “none”.")


@pytest.mark.parametrize(
    "fields",
    [
        {
            "task": "regression",
            "target": "claims",
            "exposure": "years",
            "quantiles": [0.1, 0.9],
            "loss": "tweedie",
            "split": "random",
        },
        {
            "task": "classification",
            "target": "fraud",
            "positive": 0,
            "error_costs": {"false_positive": 2, "false_negative": 0.5},
        },
    ],
)
def test_running_a_job_again_keeps_what_it_aims_at(tab, client, fields):
    spec = {"dataset_id": upload(client, policies(60)), "device": "cuda", "name": "mine", **fields}
    first = ok(client.post("/v1/jobs", json=spec), 202)
    tab.open(f"datasets/{spec['dataset_id']}/new?from={first['id']}")
    tab.find("textbox", "Name").fill("mine")
    tab.click("Start the job")
    tab.shows("mine")
    again = newest(client)
    for job in (first, again):
        ok(client.post(f"/v1/jobs/{job['id']}/cancel"))
    assert again["id"] != first["id"] and again["spec"] == first["spec"]


def test_a_list_of_jobs_leads_with_a_leak_later_rows_or_precision(tab):
    tab.open()
    metrics = {"accuracy": {"estimate": 0.95}, "average_precision": {"estimate": 0.4}}
    results = [
        {"metrics": metrics, "positive_share": 0.05},
        {"metrics": {}, "positive_share": 0.5, "later_rows": {"metrics": metrics}},
        {"metrics": metrics, "without_leaks": {"leaks": [{"column": "closed_on"}]}},
    ]
    script = """(results) => import("./static/tasks.js")
        .then(({ TASKS }) => results.map(TASKS.classification.headline))"""
    assert tab.page.evaluate(script, results) == [
        "Average precision 40% (chance 5%)",
        "95% correct on later rows",
        "Suspected leak: closed_on",
    ]


def test_new_rows_are_called_worse_or_better_only_where_the_intervals_lie_apart(tab):
    tab.open()
    script = """async ([task, n, name, lower, upper]) => {
        const { againstReport } = await import("./static/scores.js");
        const metrics = (lower, upper) => ({ metrics: { [name]: { lower, upper } } });
        const result = { ...metrics(0, 0.1), later_rows: metrics(0.4, 0.6) };
        const model = { task, targets: Array(n) };
        return againstReport(model, { result }, metrics(lower, upper))?.firstChild.innerText;
    }"""
    for *case, verdict in [
        ("regression", 1, "mae", 0.7, 0.9, "Worse than in its report"),
        ("regression", 2, "r2", 0.7, 0.9, "Better than in its report"),
        ("classification", 1, "log_loss", 0.2, 0.3, "Better than in its report"),
        ("regression", 1, "mae", 0.5, 0.9, "No clear change from its report"),
        ("regression", 1, "mae", None, None, None),
    ]:
        assert tab.page.evaluate(script, case) == verdict
