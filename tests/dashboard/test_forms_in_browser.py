"""What is typed or chosen in a form is what the service gets, and it gets it once."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.calls import ok, sample, submit, upload
from tests.dashboard.workspace import every, generated, newest

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

LEAVE_OUT = "Columns to leave out"


@pytest.fixture
def start(tab, client):
    """Return a function that starts the form's job and gives its spec. The job never runs."""

    def on_no_worker(route):
        route.fallback(post_data=json.dumps(route.request.post_data_json | {"device": "cuda"}))

    def start():
        tab.click("Start the job")
        expect(tab.find("progressbar", "Progress")).to_be_visible()
        return newest(client)["spec"]

    tab.page.route("**/v1/jobs", on_no_worker)
    yield start
    for job in every(client):
        client.post(f"/v1/jobs/{job['id']}/cancel")


def lose_one_answer(tab, path):
    """The service gets the next call to `path`, and the page hears nothing."""

    def lose(route):
        request = route.request
        assert tab.page.request.fetch(request, data=request.post_data_buffer).ok
        route.abort()

    tab.page.route(f"**/v1/{path}", lose, times=1)


def heard_nothing(tab):
    expect(tab.page.get_by_role("alert")).to_contain_text("Check that")
    tab.was_refused("ERR_FAILED")


def test_columns_past_the_twelfth_can_be_seen_and_removed(tab, client, start):
    page = tab.page
    tab.open(f"datasets/{generated(client, 'bandit', 120, 25)}/new")
    tab.click("Remove x")
    known = tab.find("combobox", "What was known beforehand")
    known.click()
    tab.find("option", "Add all 25").click()
    known.fill("x12")
    known.press("Enter")  # Meant to add it, which must not remove it.
    known.fill("x12")
    page.get_by_role("option", name="x12 chosen: remove it").click()
    known.fill("x2")
    tab.find("option", "Remove all 6 that match").click()
    tab.click("Show 6 more")
    tab.click("Remove x19")
    kept = [f"x{i}" for i in range(19) if i not in (2, 12)]
    assert start()["features"] == kept

    page.get_by_text("Settings", exact=True).click()
    tab.click("and 5 more")
    expect(page.locator(".settings")).to_contain_text(", ".join(kept))
    page.locator(".trail a").click()
    tab.click("Show more columns")
    expect(tab.find("region", "First rows").locator("th")).to_have_count(28)


def test_names_typed_in_a_picker_are_taken_with_the_first_click(tab, client, start):
    frame = sample().assign(size=1.5, rooms=2, **{"a, b": 3})
    tab.open(f"datasets/{upload(client, frame)}/new")
    tab.find("combobox", LEAVE_OUT).fill("a, b")
    tab.page.keyboard.press("Tab")
    tab.find("combobox", LEAVE_OUT).fill("size, Rooms; side,id")
    assert start()["exclude"] == ["a, b", "size", "rooms", "side", "id"]


def test_text_that_names_no_column_stays_and_stops_the_form(tab, client, start):
    tab.open(f"datasets/{upload(client)}/new")
    tab.find("radio", "Copy an exact function").check()
    tab.find("spinbutton", "Largest error to allow").fill("1")
    for label, typed, left, mended in (
        (LEAVE_OUT, "id, sdie", "sdie", "side"),
        ("Column to copy", "x", "x", "x1"),
    ):
        tab.find("combobox", label).fill(typed)
        tab.click("Start the job")
        expect(tab.page.get_by_text(f"“{left}” can be chosen")).to_be_visible()
        expect(tab.find("combobox", label)).to_have_value(left)
        assert every(client) == []
        tab.pick(label, mended)
    spec = start()
    assert (spec["target"], spec["exclude"]) == ("x1", ["id", "side"])


@pytest.mark.parametrize(
    ("problem", "outcomes"),
    [("circle", ["target"]), ("bandit", ["action", "reward", "propensity"])],
)
def test_only_geometry_leaves_out_what_another_task_would_predict(
    tab, client, start, problem, outcomes
):
    tab.open(f"datasets/{generated(client, problem, 40, 4)}/new")
    chips = tab.page.locator(".chip:visible")
    if problem == "bandit":
        tab.click("Remove x")
    tab.find("radio", "Generate similar rows").check()
    tab.pick(LEAVE_OUT, "x0")
    tab.find("radio", "See the shape of the data").check()
    expect(chips).to_have_text(["x0", *outcomes])
    tab.find("radio", "Generate similar rows").check()
    expect(chips).to_have_text(["x0"])
    tab.find("radio", "See the shape of the data").check()
    assert start()["exclude"] == ["x0", *outcomes]


def test_a_decimal_comma_is_for_its_file_and_not_for_the_next(tab, client):
    tab.open()
    tab.choose_file("comma.csv", 'a,b\n"2,440",1\n"3,120",2\n')
    tab.find("combobox", "Decimal mark").select_option("A comma: 1.234,5")
    expect(tab.page.get_by_role("alert")).to_contain_text(
        "“Decimal mark” option to “A point: 1,234.5” or “A comma: 1.234,5”"
    )
    tab.was_refused(422)
    tab.choose_file("point.csv", "a,b\n2.440,1\n3.120,2\n")
    tab.shows("point.csv")
    expect(tab.find("region", "First rows").locator("td").first).to_have_text("2.44")


def test_a_file_that_is_chosen_while_another_is_read_replaces_it(tab):
    tab.open()
    held = []
    tab.page.route("**/v1/datasets?name=slow.csv", lambda route: held.append(route))
    try:
        tab.choose_file("slow.csv", "a,b\n1,2\n")
        expect(tab.page.locator(".busy")).to_be_visible()
        tab.choose_file("meant.csv", "a,b\n3,4\n")
        tab.shows("meant.csv")
    finally:
        for route in held:  # The tab waits for its routes before the next test.
            route.abort()


def test_a_job_whose_answer_was_lost_is_not_started_twice(tab, client):
    tab.open(f"datasets/{generated(client)}/new")
    tab.page.get_by_text("More options").click()
    tab.find("combobox", "Run on").select_option("A GPU")

    def start_unheard():
        lose_one_answer(tab, "jobs")
        tab.click("Start the job")
        heard_nothing(tab)

    def start():
        tab.click("Start the job")
        expect(tab.find("progressbar", "Progress")).to_be_visible()
        tab.page.go_back()
        return len(every(client))

    start_unheard()
    tab.page.reload()
    assert [start(), start()] == [1, 2]  # Once it has been answered, another is meant.
    start_unheard()
    tab.find("textbox", "Name").fill("changed")
    assert start() == 4
    tab.was_refused(422)
    for job in every(client):
        ok(client.post(f"/v1/jobs/{job['id']}/cancel"))


def test_a_table_whose_answer_was_lost_is_not_stored_twice(tab, client):
    tab.open()
    lose_one_answer(tab, "datasets/synthetic")
    tab.click("Rows to imitate")
    heard_nothing(tab)
    tab.click("Rows to imitate")
    tab.shows("New job")

    def store_unheard(route):  # Chromium does not show a file's bytes to a route.
        key = {"Idempotency-Key": route.request.headers["idempotency-key"]}
        ok(client.post("/v1/datasets?name=t.csv", content="a,b\n1,2\n", headers=key), 201)
        route.abort()

    tab.open()
    tab.page.route("**/v1/datasets?name=*", store_unheard, times=1)
    tab.choose_file("t.csv", "a,b\n1,2\n")
    heard_nothing(tab)
    tab.choose_file("t.csv", "a,b\n1,2\n")
    tab.shows("t.csv")
    assert len(every(client, "datasets")) == 2


def test_a_refusal_names_fields_as_the_form_does(tab, client):
    dataset_id = generated(client)
    job = submit(client, dataset_id, target="target", features=["x"], device="cuda")
    ok(client.post(f"/v1/jobs/{job['id']}/cancel"))
    tab.open(f"datasets/{dataset_id}/new?from={job['id']}")
    tab.find("textbox", "Quantiles to predict as well").fill("5")
    tab.click("Start the job")
    expect(tab.page.get_by_role("alert")).to_have_text(re.compile("^“Quantiles to predict as"))
    tab.was_refused(422)
