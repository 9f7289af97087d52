"""What a distribution job found."""

from collections.abc import Iterator

from app.reports.findings import disclosure
from app.reports.findings.disclosure import DistributionJob as DistributionJob
from app.reports.schemas import FindingsTable
from app.reports.wording import above, below, count, interval, number, visible
from lowfold.distribution.fidelity import BesideFloor
from lowfold.errors import listed

HARD_TO_TELL, EASY_TO_TELL = 0.65, 0.8
"""Areas under the detector's ROC curve."""
MOST_RULES = 50


def summary(job: DistributionJob) -> Iterator[str]:
    result = job.result
    yield _detection(job)
    yield (
        f"Their distance from {count(result.n_test, 'row')} kept aside for testing is "
        f"{number(result.wasserstein.model)}, where a perfect generator would score about "
        f"{number(result.wasserstein.floor)}.{''.join(_rules_and_identifiers(job))}"
    )
    yield disclosure.verdict(job)


def _detection(job: DistributionJob) -> str:
    auc = job.result.detection_auc
    if above(auc, 0.5):
        verdict = (
            "are easy to tell from real ones"
            if auc.estimate >= EASY_TO_TELL
            else "resemble real ones, but can be told from them more often than by chance"
        )
    elif below(auc, HARD_TO_TELL):
        verdict = "are hard to tell from real ones"
    else:
        verdict = "may or may not differ from real ones, as the test had too few rows to be sure"
    text = (
        f"Generated rows {verdict}: a detector scores {interval(auc, job.spec.confidence)}, where "
        "0.5 is guessing and 1 is always right."
    )
    if not above(auc, 0.5) or job.result.disclosure is None:
        return text
    if columns := [detected.column for detected in job.result.detected_columns]:
        return f"{text} It tells them most by {visible(listed(columns))}."
    return f"{text} No one column stands out as the cause."


def _rules_and_identifiers(job: DistributionJob) -> Iterator[str]:
    result = job.result
    if result.rules:
        yield f" They all keep {count(len(result.rules), 'rule')} found in the table."
    if result.identifiers:
        yield f" The values of {visible(listed(result.identifiers))} are made up."
    if "id_columns" in job.warning_codes:
        yield " A warning names what was left out for holding identifiers or one-off text."


def figures(job: DistributionJob) -> Iterator[tuple[str, str]]:
    def beside(distance: BesideFloor) -> str:
        return f"{number(distance.model)} (real rows: {number(distance.floor)})"

    result = job.result
    yield "Detector's AUC (0.5 is best)", interval(result.detection_auc)
    if result.disclosure:
        yield "Membership test's AUC (0.5 is best)", interval(result.disclosure.membership_auc)
    yield "Nearer training rows (50% is best)", interval(result.copied_share, share=True)
    yield "Distance from test rows (Wasserstein)", beside(result.wasserstein)
    yield "Average error in a column's shape", beside(result.column_error)
    yield "Average error in a correlation", beside(result.correlation_error)
    yield "Rows learnt from", f"{result.n_rows:,}"
    if result.training:
        yield "Training", result.training


def tables(job: DistributionJob) -> Iterator[FindingsTable]:
    yield from disclosure.tables(job)
    if rules := job.result.rules:
        yield FindingsTable(
            name="rules",
            title="Rules that every generated row keeps",
            caption="Each was found to hold in every real row."
            + f" These are the first {MOST_RULES} of {len(rules):,}." * (len(rules) > MOST_RULES),
            headings=["Rule"],
            rows=[[visible(rule.text)] for rule in rules[:MOST_RULES]],
        )
