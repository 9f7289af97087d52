"""How a policy's findings and plots name its reward, its actions and tests of a column."""

from app.reports.finished import Finished
from app.reports.wording import number, quoted
from app.tasks.policy.schemas import JudgedPolicy, LogSpec
from lowfold.policy.conditions import Condition
from lowfold.policy.rounding import is_typed
from lowfold.spelling import Label

PolicyJob = Finished[LogSpec, JudgedPolicy]

POST_ACTION = "post_action_feature"
OPERATORS = {"<=": "is at most", ">": "is over", "==": "is", "!=": "is not"}
TIME_OPERATORS = OPERATORS | {"<=": "is no later than", ">": "is after"}


def reward(spec: LogSpec) -> str:
    return f"average {quoted(spec.reward)}{' after costs' * any(spec.costs.values())}"


def action(job: PolicyJob, label: Label) -> str:
    return f"a dose of {amount(float(label))}" if job.result.dose_response else quoted(label)


def on_which_rows(job: PolicyJob) -> str:
    """Return the end of a caption, for a policy whose figures leave out some rows."""
    return " Rows on which the policy extrapolates are left out." * bool(job.result.extrapolation)


def amount(value: float) -> str:
    """Write a number with every digit that it was typed with. A computed one is rounded."""
    return f"{value:,.15g}" if is_typed(value) else number(value)


def condition(test: Condition) -> str:
    if test.value is None:
        value = "empty"
    elif isinstance(test.value, bool):
        value = "yes" if test.value else "no"
    elif isinstance(test.value, str):
        value = quoted(test.value)
    else:
        value = amount(test.value)
    operator = (TIME_OPERATORS if isinstance(test.value, str) else OPERATORS)[test.operator]
    return f"{quoted(test.column)} {operator} {value}{' (or empty)' * test.or_empty}"
