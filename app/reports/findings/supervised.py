"""What the findings of a regression and of a classification have in common."""

from collections.abc import Iterator, Sequence
from typing import Any

from app.reports.findings.geometry import dimension_figure
from app.reports.finished import Finished
from app.reports.wording import above, below, capital, count, percent, quoted, visible
from app.tasks.supervised.schemas import SupervisedResult, SupervisedSpec
from lowfold.intervals import Interval
from lowfold.risk_curve import RiskCurve
from lowfold.supervised.forecasting.later_rows import LaterRows
from lowfold.supervised.leaks.find import Leak

SupervisedJob = Finished[SupervisedSpec, SupervisedResult]

WORTH_MORE_ROWS = 0.05
"""The least forecast fall in the risk that is called a gain."""
MOST_LEAKS = 3
HANDLED = {
    "grouped": "rows that belong together were never split, so the figures are for new groups",
    "wild_target": "target values that look like slips were left out",
    "missing_code": "numbers that stand for a missing value were read as empty cells, which in a "
    "target leaves the row out",
    "code_columns": "numbers that are codes were learnt as categories",
}


def leak_sentences(leaks: Sequence[Leak], without: str | None) -> Iterator[str]:
    """`without` says what the model achieves with no such column, if any other is left."""
    first, *others = leaks
    named = ", ".join(quoted(leak.column) for leak in others[: MOST_LEAKS - 1])
    named += f" and {len(leaks) - MOST_LEAKS:,} more" * (len(leaks) > MOST_LEAKS)
    also = f", and so may {named}" if others else ""
    column = quoted(first.column)
    yield f"Column {column} {visible(first.reason)}, so it may give the answer away{also}."
    it = "them" if others else "it"
    yield f"Without {it}, {without or 'nothing is left to learn from'}."
    yield f"The figures below use {it}, and hold only if you know {it} when you predict."


def judges(job: SupervisedJob) -> str:
    """Name the rows behind the metrics."""
    result = job.result
    if job.spec.time:
        return f"{count(result.n_test, 'later row')} kept aside for testing"
    if result.n_test >= result.n_rows:
        return f"all {count(result.n_test, 'row')}, each tested by a fit that did not learn it"
    return f"{count(result.n_test, 'row')} kept aside for testing"


def later_judges(later: LaterRows[Any], several_targets: bool = False) -> str:
    if several_targets:  # Each may be known over a period of its own.
        return "the latest rows that have each target, after learning only from earlier ones"
    start = later.start if isinstance(later.start, str) else f"{later.start:.10g}"
    return (
        f"the latest {count(later.n_test, 'row')} ({quoted(later.column)} from {start}), after "
        "learning only from earlier ones"
    )


def against_linear(gain: Interval | None) -> str:
    """`gain` is the paired difference from the linear model, of a score where more is better."""
    if gain is None:
        return "against"
    if above(gain, 0):
        return "and is clearly better than"
    return "but is clearly worse than" if below(gain, 0) else "but is not clearly better than"


def more_rows(curve: RiskCurve | None, risk: str) -> Iterator[str]:
    if curve is None or not (now := curve.points[-1].risk):
        return
    ahead = curve.forecast[1]
    fall = 1 - ahead.risk / now
    if fall >= WORTH_MORE_ROWS and ahead.upper is not None and ahead.upper < now:
        yield (
            f"More rows should help: with {ahead.n:,}, the {risk} is forecast to be roughly "
            f"{percent(fall)} lower than measured here."
        )
    else:
        yield "It is not clear that more rows of the same kind would help."


def handled(job: SupervisedJob) -> Iterator[str]:
    """Say what was done about an untidy table. The warnings name the rows and columns."""
    if done := [words for code, words in HANDLED.items() if code in job.warning_codes]:
        yield f"{capital('; '.join(done))}."


def shared_figures(result: SupervisedResult) -> Iterator[tuple[str, str]]:
    yield dimension_figure(result.geometry.intrinsic_dim, result.geometry.ambient_dim)
    yield "Rows that the final model learnt from", f"{result.n_rows:,}"
