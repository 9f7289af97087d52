"""Which of two models is better, in words."""

import math
from dataclasses import dataclass

from lowfold.errors import joined, quoted
from lowfold.intervals import Interval
from lowfold.spelling import rounded_text
from lowfold.supervised.contest import Contest

_NAMES = {
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "r2": "R²",
    "deviance": "deviance",
    "deviance_explained": "share of deviance explained",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "brier": "Brier score",
    "auc": "AUC",
    "average_precision": "average precision",
}
_ERRORS = ("rmse", "mae", "deviance", "log_loss", "brier")
_TWINS = {"r2": "rmse", "deviance_explained": "deviance"}
"""Each adds nothing to the error that it rescales."""
ROUNDING = 1e-9
"""A lead of under this share of a metric is the arithmetic's, and not the models'."""


@dataclass(frozen=True)
class Verdict:
    first_is_better: bool | None
    """None where the rows cannot tell."""
    summary: str


def give_verdict(contest: Contest, other_title: str) -> Verdict:
    """Rest it on the leading metric alone, since one of many would often lead by chance."""
    other, n_rows = quoted(other_title), contest.first.n_rows
    rows = f"{n_rows:,} row{'s' * (n_rows != 1)}"
    if contest.same_answers:
        return Verdict(None, f"This model and {other} give the same answers on {rows}.")
    leads = _leader(contest, contest.metric)
    if leads is None:
        opening = f"The rows cannot tell whether this model or {other} is better."
    else:
        opening = f"This model is {'better' if leads else 'worse'} than {other}."
    sentences = [opening, f"On {rows}, {_figures(contest)}", *_dissent(contest, leads)]
    return Verdict(leads, " ".join(sentences))


def _leader(contest: Contest, metric: str) -> bool | None:
    """Return whether the first model leads, or None if the interval holds zero."""
    gap: Interval | None = getattr(contest.difference, metric, None)
    if gap is None or gap.lower is None or gap.upper is None:
        return None
    least = ROUNDING * abs(getattr(contest.first.metrics, metric).estimate)
    if not (gap.lower > least or gap.upper < -least):
        return None
    return (gap.estimate < 0) == (metric in _ERRORS)


def _figures(contest: Contest) -> str:
    metric = contest.metric
    gap: Interval = getattr(contest.difference, metric)
    ours, theirs = (
        getattr(side.metrics, metric).estimate for side in (contest.first, contest.second)
    )
    digits = 3 if not gap.estimate or not ours else _digits_apart(ours, gap.estimate)
    both = " against ".join(rounded_text(value, digits) for value in (ours, theirs))
    text = f"its {_NAMES[metric]} is {both}"
    if gap.lower is None or gap.upper is None:
        return f"{text}. They are too few, or all of one group, to give an interval."
    if metric in _ERRORS and theirs > 0 and (percent := 100 * abs(gap.estimate) / theirs) >= 0.01:
        text += f", or {rounded_text(percent, 2)}% {'lower' if gap.estimate < 0 else 'higher'}"
    estimate, lower, upper = (rounded_text(value, 3) for value in vars(gap).values())
    level = f"{100 * contest.confidence:g}%"
    return f"{text}. The difference is {estimate} ({level} interval {lower} to {upper})."


def _dissent(contest: Contest, leads: bool | None) -> list[str]:
    """Name the other metrics that clearly favour a model that the verdict does not."""
    sentences = []
    for side, model in ((True, "this model"), (False, "the other model")):
        favouring = [name for name in _NAMES if side != leads and _leader(contest, name) == side]
        told = {contest.metric, *favouring}
        if names := [_NAMES[name] for name in favouring if _TWINS.get(name) not in told]:
            start = "Of the other metrics," if leads is None else "The metrics disagree:"
            sentences.append(f"{start} {joined(names)} favour{'s' * (len(names) == 1)} {model}.")
    return sentences


def _digits_apart(value: float, gap: float) -> int:
    return min(max(3, math.ceil(math.log10(abs(value / gap))) + 1), 9)
