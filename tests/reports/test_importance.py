import pytest

from app.reports import contents, details
from tests.reports.names import SCRIPT
from tests.reports.test_routes import texts

pytestmark = [
    pytest.mark.parametrize("service", ["sqlite"], indirect=True),
    pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning"),
]


def entry(size, lower, kind="column", columns=("a",), **fields):
    named = {"column": columns[0], "columns": list(columns), "n_columns": len(columns)}
    return {"importance": size, "lower": lower, "upper": 2 * size, "kind": kind, **named, **fields}


def band(size, lower, start, stop):
    columns = (f"nm{start}", f"nm{stop}")
    return entry(size, lower, "band", columns, region={"profile": "nm900", "x": [start, stop]})


def effect(axis, at, **fields):
    return {"axis": axis, "at": at, "values": [5.0, 7.0], "target": "price", **fields}


SPECTRUM = {"column": "nm900", "name": "nm", "x": [900, 1300, 1700], "mean": [0.1, 0.5, 0.2]}
IMAGE = {"column": "px0", "name": "px", "x": [1, 8], "y": [1, 8], "mean": [0, 1, 2, 3]}


@pytest.fixture
def job_with(edited):
    return lambda entries, *profiles: edited(
        "regression", {"result.importance": entries, "result.profiles": list(profiles)}
    )


def drawn(job, name):
    return texts(contents.draw(contents.plot(job, name)))


def test_bands_are_named_and_drawn_by_their_wavelengths(job_with):
    bands = [band(1, 0.5, 1200, 1230), band(0.3, 0.1, 1650.04, 1700), band(0.1, -0.1, 900, 950)]
    job = job_with(bands, SPECTRUM)
    findings = contents.findings(job)
    words = "It leans most on the band 1,200 to 1,230, and then on the band 1,650 to 1,700."
    assert words in findings.summary
    assert findings.tables[-1].rows[0][:2] == ["Band 1,200 to 1,230", "nm1200 to nm1230 (2)"]
    assert {"nm", "1,200", "Average row"} <= set(drawn(job, "importance_map"))


def test_a_peak_is_listed_by_its_ends_and_noise_has_no_digits(job_with):
    peak = band(1, 0.5, 1200, 1230) | {"kind": "cluster", "n_columns": 28}
    rows = contents.findings(job_with([peak, entry(6e-7, -2e-7)], SPECTRUM)).tables[-1].rows
    assert (rows[0][1], rows[1][2]) == ("nm1200 to nm1230 (28)", "about 0")


def test_no_group_is_named_where_the_first_may_not_matter(job_with):
    findings = contents.findings(job_with([entry(1, -0.5), entry(0.5, 0.1, columns="b")]))
    assert not any("leans" in sentence for sentence in findings.summary)
    assert findings.tables[-1].caption.startswith("These rows do not show")


def test_patches_levels_and_dates_are_drawn(job_with):
    region = {"profile": "px0", "x": [1, 4], "y": [5, 8]}
    entries = [
        entry(1, 0.5, "patch", ("px32", "px33"), region=region),
        entry(0.9, 0.5, "cluster", "bcde", effect=effect("level", [0, 1], levels=[SCRIPT, None])),
        entry(0.8, 0.5, effect=effect("date", [18262, 18272])),
    ]
    job = job_with(entries, IMAGE)
    names = {"Patch at lines 5 to 8, pixels 1 to 4", "b with 3 correlated columns"}
    assert names <= set(drawn(job, "importance"))
    assert {"Line", "Pixel", "1"} <= set(drawn(job, "importance_map"))
    assert {SCRIPT, "(empty)", 'Predicted "price"'} <= set(drawn(job, "importance_effect"))
    assert {"2020-01-01", "2020-01-11"} <= set(drawn(job, "importance_effect_2"))
    [listing] = details.result_listings({"importance": entries})
    assert {len(line) for line in listing.lines} == {len(listing.headings)}


def test_a_result_of_the_first_release_is_drawn_as_what_it_measured(job_with):
    job = job_with([{"column": "size", "importance": 0.4}])
    assert "size" in drawn(job, "importance")
    assert "one column is shuffled" in contents.plot(job, "importance").caption
    assert not contents.findings(job).tables
