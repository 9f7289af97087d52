"""What a regression or a classifier leans on, in words and as a table."""

import math
from collections.abc import Iterator
from itertools import takewhile

from app.reports.findings.supervised import SupervisedJob
from app.reports.schemas import FindingsTable
from app.reports.wording import above, capital, interval, level, quoted, visible
from app.tasks.supervised.schemas import RegressionResult, SupervisedResult
from lowfold.errors import joined
from lowfold.supervised.importance.entries import Importance, Profile, Region

MOST_NAMED, MOST_LISTED, MOST_GROUPS = 3, 8, 12
"""Groups in a sentence or columns in a name; columns in a table's cell; a table's rows."""
WORTH_NAMING, WORTH_WRITING = 0.05, 1e-4
"""As shares of the first group's importance."""


def leaning(result: SupervisedResult) -> Iterator[str]:
    """Name the first groups, as far as they clearly matter."""

    def matters(entry: Importance) -> bool:
        least = WORTH_NAMING * result.importance[0].importance
        return above(entry.interval, 0) and entry.importance >= least

    if clear := list(takewhile(matters, result.importance[:MOST_NAMED])):
        first, *others = (group_name(entry, result, in_sentence=True) for entry in clear)
        yield f"It leans most on {first}{f', and then on {joined(others)}' * bool(others)}."


def importance_table(job: SupervisedJob) -> Iterator[FindingsTable]:
    result = job.result
    if not any(entry.columns for entry in result.importance):  # As stored by 0.1.0.
        return
    finding = next(leaning(result), "These rows do not show which columns it leans on most.")
    least = WORTH_WRITING * result.importance[0].importance
    yield FindingsTable(
        name="importance",
        title="What it leans on",
        caption=f"{finding} Importance is the {added_loss(result)}, when a held-out row takes the "
        f"group from another row. Brackets hold {level(job.spec.confidence)} intervals.",
        headings=["Group", "Columns", "Importance"],
        rows=[
            [
                group_name(entry, result),
                _members(entry),
                "about 0" if abs(entry.importance) < least else interval(entry.interval),
            ]
            for entry in result.importance[:MOST_GROUPS]
        ],
    )


def added_loss(result: SupervisedResult) -> str:
    if not isinstance(result, RegressionResult):
        return "added log loss"
    losses = set(result.loss.values()) if isinstance(result.loss, dict) else {result.loss}
    if losses == {"squared"}:
        return "added squared error, as a share of the target's variance"
    return "added loss, as a share of the loss of a constant guess"


def group_name(entry: Importance, result: SupervisedResult, *, in_sentence: bool = False) -> str:
    """Name a group as its user would: a band by its wavelengths, a cluster by its columns."""
    written = quoted if in_sentence else visible
    if entry.n_columns == 1:
        return written(entry.column)
    if entry.kind == "whole":
        words = f"all of {written(entry.columns[0])} to {written(entry.columns[-1])}"
    elif region := entry.region:
        profile = profile_of(region, result)
        words = "the " * in_sentence + _place(region)
        if len(result.profiles) > 1:
            words += f" of {written(profile.name or profile.column)}"
    else:
        others = [name for name in entry.columns if name != entry.column]
        with_ = f"{entry.n_columns - 1:,} correlated columns"
        if entry.n_columns <= MOST_NAMED - in_sentence:
            with_ = joined(list(map(written, others)))
        with_ = f"with {with_}"
        return f"{written(entry.column)} {f'({with_})' if in_sentence else with_}"
    return words if in_sentence else capital(words)


def profile_of(region: Region, result: SupervisedResult) -> Profile:
    return next(profile for profile in result.profiles if profile.column == region.profile)


def _place(region: Region) -> str:
    def span(ends: list[float]) -> str:
        digits = max(1 - math.floor(math.log10(ends[1] - ends[0] or 1)), 0)
        return " to ".join(f"{round(end, digits):,.15g}" for end in ends)

    if region.y:
        return f"patch at lines {span(region.y)}, pixels {span(region.x)}"
    return f"band {span(region.x)}"


def _members(entry: Importance) -> str:
    names, n_more = list(map(visible, entry.columns)), entry.n_columns - MOST_LISTED
    if entry.kind == "whole" or (entry.region and not entry.region.y and entry.n_columns > 1):
        return f"{names[0]} to {names[-1]} ({entry.n_columns:,})"
    return ", ".join(names[:MOST_LISTED]) + f" and {n_more:,} more" * (n_more > 0)
