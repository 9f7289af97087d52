"""What a distribution job found."""

from collections.abc import Iterator

from app.reports.finished import Finished
from app.reports.wording import above, below, count, interval, number, percent
from app.tasks.distribution.schemas import DistributionResult, DistributionSpec
from lowfold.distribution.fidelity import BesideFloor

DistributionJob = Finished[DistributionSpec, DistributionResult]

HARD_TO_TELL, EASY_TO_TELL = 0.65, 0.8
"""Areas under the detector's ROC curve."""


def summary(job: DistributionJob) -> Iterator[str]:
    result, auc = job.result, job.result.detection_auc
    if above(auc, 0.5):
        verdict = (
            "are easy to tell from real ones"
            if auc.estimate >= EASY_TO_TELL
            else "resemble real ones, but can be told from them more often than by chance"
        )
    elif below(auc, HARD_TO_TELL):
        verdict = "are hard to tell from real ones"
    else:
        verdict = "were not told from real ones, though the test had too few rows to be sure"
    yield (
        f"Generated rows {verdict}: a detector scores {interval(auc, job.spec.confidence)}, where "
        "0.5 is guessing and 1 is always right."
    )
    yield (
        f"Their distance from {count(result.n_test, 'row')} kept aside for testing is "
        f"{number(result.wasserstein.model)}, where a perfect generator would score about "
        f"{number(result.wasserstein.floor)}."
    )
    copied = f"{percent(result.copied_share.estimate)} lie nearer training rows than fresh ones"
    if "near_copies" in job.warning_codes:
        yield f"They partly copy the table ({copied}, and 50% is right), so they are not anonymous."
    elif above(result.copied_share, 0.5):
        yield f"They may copy the table a little ({copied}, and 50% is right), so share with care."
    else:
        yield "No copying of the table's rows was detected, which is no guarantee of privacy."


def figures(job: DistributionJob) -> Iterator[tuple[str, str]]:
    def beside(distance: BesideFloor) -> str:
        return f"{number(distance.model)} (real rows: {number(distance.floor)})"

    result = job.result
    yield "Detector's AUC (0.5 is best)", interval(result.detection_auc)
    yield "Nearer training rows (50% is best)", interval(result.copied_share, share=True)
    yield "Distance from test rows (Wasserstein)", beside(result.wasserstein)
    yield "Average error in a column's shape", beside(result.column_error)
    yield "Average error in a correlation", beside(result.correlation_error)
    yield "Rows learnt from", f"{result.n_rows:,}"
